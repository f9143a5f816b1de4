/* A YAML document as a tree in an arena. Every node knows where it was written, so that any later
 * check can point at the user's file. Aliases and merge keys are already expanded. */
#pragma once

#include "base/arena.h"
#include "base/status.h"
#include "base/writer.h"

enum {
    WEIR_YAML_MAX_DEPTH = 64,
    WEIR_YAML_MAX_NODES = 200000,   /* After aliases are expanded. */
    WEIR_YAML_MAX_BYTES = 16 << 20, /* Of a file, and of all its values once they are expanded. */
};

/* Lines and columns start at 1, and a column is one character. Line 0 stands for the whole file. */
typedef struct weir_position {
    const char *file;
    uint32_t line;
    uint32_t column;
} weir_position;

typedef enum weir_yaml_kind {
    WEIR_YAML_NULL,
    WEIR_YAML_SCALAR,
    WEIR_YAML_LIST,
    WEIR_YAML_MAP,
} weir_yaml_kind;

typedef struct weir_yaml {
    weir_yaml_kind kind;
    weir_position position;

    /* A scalar. It is text until an option gives it a type. */
    const char *text; /* Valid UTF-8 with no NUL inside, unless it was substituted. */
    bool quoted;      /* Written in quotes or as a block: a string, whatever it looks like. */
    bool folded;      /* Written over several lines, in a style in which YAML joins them. */
    weir_str source;  /* As it stands in the file, from `position` on. */
    /* If substitution changed `text`: what it was, in the native dialect. */
    const char *unexpanded;

    /* A list or a map: for (const weir_yaml *item = node->first; item; item = item->next) */
    struct weir_yaml *first, *last;
    size_t count;

    /* An item of a list or a map. */
    struct weir_yaml *next;
    const char *key; /* NULL except in a map. */
    weir_position key_position;
} weir_yaml;

/* Parses one document in UTF-8 or UTF-16. `file` names it in messages. The arena holds the tree
 * and copies of both arguments. An empty document gives a null node. */
WEIR_NODISCARD weir_status weir_yaml_parse(weir_str text, const char *file, weir_arena *arena,
                                           weir_yaml **out, weir_error *err);
/* Reads and parses a path, `file:PATH`, `env:VARIABLE` or `yaml:TEXT` (where `::` nests keys). */
WEIR_NODISCARD weir_status weir_yaml_load(const char *source, weir_arena *arena, weir_yaml **out,
                                          weir_error *err);

typedef enum weir_yaml_dialect {
    WEIR_YAML_NATIVE, /* ${env:NAME}, ${env:NAME:-default}, ${file:PATH} and $$. Other $s stay. */
    WEIR_YAML_COLLECTOR, /* Also ${NAME}. */
} weir_yaml_dialect;

/* Substitutes in every value under `root`. What a placeholder brings in is not looked at again,
 * even by a second call. A variable that is unset and has no default is an error. */
WEIR_NODISCARD weir_status weir_yaml_substitute(weir_yaml *root, weir_yaml_dialect dialect,
                                                weir_arena *arena, weir_error *err);

/* The value of `key`, or NULL. `map` may be NULL or of another kind. */
weir_yaml *weir_yaml_get(const weir_yaml *map, const char *key);
/* "nothing", "a single value", "a list" or "a map", for messages. */
const char *weir_yaml_kind_name(weir_yaml_kind kind);

/* Both fail with WEIR_INVALID and "file:line:column: message". */
WEIR_COLD WEIR_PRINTF(3, 4) weir_status
    weir_fail_at(weir_error *err, weir_position position, const char *format, ...);
#define weir_yaml_fail(err, node, ...) weir_fail_at(err, (node)->position, __VA_ARGS__)
/* Puts "file:line:column: " before the message in `err`, and returns `status`. */
WEIR_COLD weir_status weir_fail_within_position(weir_error *err, weir_status status,
                                                weir_position position);

/* Where in the file a character of a scalar's text stands, given its line and column in that
 * text. A character that was substituted is placed at the first placeholder. */
weir_position weir_yaml_locate(const weir_yaml *scalar, uint32_t line, uint32_t column);

/* Building. These return NULL if memory ran out, and accept NULL for any node, so that a chain of
 * calls needs one check. Text and keys are borrowed. */
weir_yaml *weir_yaml_new(weir_arena *arena, weir_yaml_kind kind, weir_position position);
weir_yaml *weir_yaml_new_scalar(weir_arena *arena, const char *text, weir_position position);
/* A deep copy that belongs to no list or map. */
weir_yaml *weir_yaml_copy(weir_arena *arena, const weir_yaml *node);
/* Appends `item`, which belongs to no list or map yet, and returns it. `key` is NULL for a list,
 * and for a map is one that it lacks. */
weir_yaml *weir_yaml_add(weir_yaml *parent, const char *key, weir_yaml *item);

/* Writes YAML that loads as the same tree. A substituted value is written as its placeholder, so
 * that secrets stay where they were. */
void weir_yaml_print(const weir_yaml *root, weir_writer *out);

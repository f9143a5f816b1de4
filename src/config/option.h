/* Option tables. One table drives the parsing of a block of YAML into a struct, its validation,
 * `weir components`, the reference docs and the JSON Schema.
 *
 *     static const weir_option batcher_options[] = {
 *         {"timeout", WEIR_FIELD(DURATION, batcher_config, timeout_ns), .default_text = "200ms",
 *          .min = "1ms", .help = "Send a partial batch after this long."},
 *         {"tls", WEIR_FIELD(BLOCK, batcher_config, tls), .table = tls_options,
 *          WEIR_PRESENT(batcher_config, has_tls), .help = "Encrypt the connection."},
 *         {WEIR_FIELD(SHARED, batcher_config, tcp), .table = tcp_options},
 *         {"load_shed", WEIR_IGNORED("the byte budget decides what is admitted")},
 *         {0},
 *     };
 *
 * A key that is absent or null takes its default, and with no default its member is zero. If a
 * name occurs twice the first entry wins, so a table can replace a key of one that it shares. */
#pragma once

#include "config/yaml.h"

#define WEIR_LIST_OF(type) \
    struct {               \
        const type *items; \
        size_t count;      \
    }

typedef struct weir_string_pair {
    const char *key;
    const char *value;
} weir_string_pair;

typedef struct weir_strings {
    const char *const *items;
    size_t count;
} weir_strings;

typedef WEIR_LIST_OF(double) weir_doubles;
typedef WEIR_LIST_OF(weir_string_pair) weir_string_map;

/* Beside each kind: the type of its member. Where a list is expected, one value will do. */
typedef enum weir_option_kind {
    WEIR_OPTION_END,
    WEIR_OPTION_BOOL,       /* bool */
    WEIR_OPTION_COUNT,      /* size_t */
    WEIR_OPTION_INT64,      /* int64_t */
    WEIR_OPTION_DOUBLE,     /* double, finite */
    WEIR_OPTION_DURATION,   /* uint64_t, in nanoseconds: 200ms, 1.5s, 1m30s */
    WEIR_OPTION_SIZE,       /* size_t, in bytes: 4096, 4MiB, 10 GiB, 1MB */
    WEIR_OPTION_STRING,     /* const char * */
    WEIR_OPTION_SECRET,     /* const char *; if written, not blank; never shown in a message */
    WEIR_OPTION_ENUM,       /* an enum or an int: the value of one of `choices` */
    WEIR_OPTION_FLAGS,      /* uint32_t: bit `1 << value` for each of a list of `choices` */
    WEIR_OPTION_STRINGS,    /* weir_strings, never shown in a message */
    WEIR_OPTION_DOUBLES,    /* weir_doubles */
    WEIR_OPTION_STRING_MAP, /* weir_string_map, in file order; values are never shown */
    WEIR_OPTION_BLOCK,      /* the struct that `table` fills; if absent it holds the defaults */
    WEIR_OPTION_BLOCKS,     /* WEIR_LIST_OF(the struct that `table` fills) */
    WEIR_OPTION_SHARED,     /* as BLOCK, but it has no name and its keys stand among ours */
    WEIR_OPTION_YAML,       /* const weir_yaml *, for the owner to read; NULL if absent or null */
    WEIR_OPTION_IGNORED,    /* none: any value is accepted, with a warning */
    WEIR_OPTION_REFUSED,    /* none: any value is an error, except `default_text` if that is set */
} weir_option_kind;

/* An array of these ends with {0}. */
typedef struct weir_choice {
    const char *name;
    int value;
} weir_choice;

#define WEIR_CHOICES(...) .choices = ((const weir_choice[]){__VA_ARGS__, {0}})

typedef struct weir_option {
    const char *name;
    weir_option_kind kind;
    size_t offset;
    size_t item_size;
    size_t present_at; /* See WEIR_PRESENT. */

    const char *alias; /* Another name for the key. */
    bool required;     /* In a block, only if the block is written. */
    /* As a user would write them. The default of a list is its items with commas between. Bounds
     * are inclusive; for DOUBLES they hold for each item, and other lists have none. */
    const char *default_text, *min, *max;
    const weir_choice *choices;
    /* On a YAML option it only documents: the value maps names to blocks with these keys. */
    const struct weir_option *table;
    /* Optional. It is given the member once a written value has been parsed into it, and its
     * message gets the key's position and name. */
    weir_status (*check)(const void *member, weir_error *err);
    const char *help; /* Whole sentences. */
} weir_option;

/* Sets the kind and the offset, and does not compile if the member has the wrong type. A BLOCK or
 * SHARED entry with `.kind` alone in place of this fills members of the same struct. */
#define WEIR_FIELD(kind_, type, member) .kind = WEIR_OPTION_##kind_, WEIR_AT_##kind_(type, member)
/* Names a bool that is set when the key is written. A null counts only for a block. */
#define WEIR_PRESENT(type, member) .present_at = (1 + WEIR_OFFSET_AS(bool, type, member))
/* A key that df_engine documents. The reason is a clause: "weir has no such queue". */
#define WEIR_IGNORED(reason) .kind = WEIR_OPTION_IGNORED, .help = (reason)
#define WEIR_REFUSED(reason) .kind = WEIR_OPTION_REFUSED, .help = (reason)

enum { WEIR_MAX_WARNINGS = 256 }; /* Later ones are dropped. */

typedef struct weir_warning {
    struct weir_warning *next;
    const void *topic;
    const char *message; /* Starts with its position. */
} weir_warning;

/* Start with {.arena = arena}, and use one for a whole file. Log `warnings` at the end. */
typedef struct weir_option_reader {
    weir_arena *arena;
    weir_warning *warnings; /* In order, and one for each ignored key however often it occurs. */
} weir_option_reader;

/* Fills the zeroed struct `out` from `block`, a map or a null node. Lists go into the reader's
 * arena, and strings point into `block` or the table. `table` may be NULL for no keys. */
WEIR_NODISCARD weir_status weir_options_parse(weir_option_reader *reader, const weir_option *table,
                                              const weir_yaml *block, void *out, weir_error *err);

/* For checks made after parsing. Fails with "file:line:column: path: message" at the value that
 * `path` names in `block`, such as "tls.cert_file" or "destinations.2.port", or else at the nearest
 * block around it that was written. */
WEIR_COLD WEIR_PRINTF(4, 5) weir_status weir_option_fail(weir_error *err, const weir_yaml *block,
                                                         const char *path, const char *format, ...);

/* Adds a warning, unless there is one on the same `topic`: any address, or NULL for none. */
WEIR_NODISCARD WEIR_PRINTF(5, 6) weir_status
    weir_option_warn(weir_option_reader *reader, weir_error *err, const void *topic,
                     weir_position position, const char *format, ...);

/* Parses one value of a kind from BOOL to FLAGS into the struct `out`, as for a command-line flag.
 * The message names the option. */
WEIR_NODISCARD weir_status weir_option_parse_text(const weir_option *option, const char *text,
                                                  void *out, weir_error *err);

/* Appends to a list with commas that is being built for a message. What does not fit is cut. */
void weir_append_name(char *list, size_t size, const char *name);

/* The workings of WEIR_FIELD. */
// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and member names.
#define WEIR_OFFSET_AS(as, type, member) _Generic(((type *)0)->member, as: offsetof(type, member))
#define WEIR_AT_BOOL(t, m) .offset = WEIR_OFFSET_AS(bool, t, m)
#define WEIR_AT_COUNT(t, m) .offset = WEIR_OFFSET_AS(size_t, t, m)
#define WEIR_AT_INT64(t, m) .offset = WEIR_OFFSET_AS(int64_t, t, m)
#define WEIR_AT_DOUBLE(t, m) .offset = WEIR_OFFSET_AS(double, t, m)
#define WEIR_AT_DURATION(t, m) .offset = WEIR_OFFSET_AS(uint64_t, t, m)
#define WEIR_AT_SIZE(t, m) .offset = WEIR_OFFSET_AS(size_t, t, m)
#define WEIR_AT_STRING(t, m) .offset = WEIR_OFFSET_AS(const char *, t, m)
#define WEIR_AT_SECRET(t, m) .offset = WEIR_OFFSET_AS(const char *, t, m)
#define WEIR_AT_ENUM(t, m) .offset = _Generic(((t *)0)->m, int: offsetof(t, m), unsigned: offsetof(t, m))
#define WEIR_AT_FLAGS(t, m) .offset = WEIR_OFFSET_AS(uint32_t, t, m)
#define WEIR_AT_STRINGS(t, m) .offset = WEIR_OFFSET_AS(weir_strings, t, m)
#define WEIR_AT_DOUBLES(t, m) .offset = WEIR_OFFSET_AS(weir_doubles, t, m)
#define WEIR_AT_STRING_MAP(t, m) .offset = WEIR_OFFSET_AS(weir_string_map, t, m)
#define WEIR_AT_BLOCK(t, m) .offset = offsetof(t, m)
#define WEIR_AT_BLOCKS(t, m) .offset = offsetof(t, m), .item_size = sizeof *((t *)0)->m.items
#define WEIR_AT_SHARED(t, m) .offset = offsetof(t, m)
#define WEIR_AT_YAML(t, m) .offset = WEIR_OFFSET_AS(const weir_yaml *, t, m)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

/* The text of a configuration file, below the level of YAML. Private to this folder. */
#pragma once

#include "config/yaml.h"

/* Reads a file, which may be a pipe, of at most WEIR_YAML_MAX_BYTES into the arena. */
WEIR_NODISCARD weir_status weir_text_read_file(const char *path, weir_arena *arena, weir_str *out,
                                               weir_error *err);

/* Copies `bytes` to the arena as UTF-8 with no byte order mark. They may be UTF-16. */
WEIR_NODISCARD weir_status weir_text_decode(weir_str bytes, weir_arena *arena, weir_str *out,
                                            weir_error *err);

/* Walks UTF-8 text, counting lines and columns as libyaml does. */
typedef struct weir_text_cursor {
    weir_str rest;
    weir_position position;
} weir_text_cursor;

/* The length of the line break that `text` starts with, or 0. */
size_t weir_text_break_length(weir_str text);
/* Passes one character or line break. `rest` is not empty. */
void weir_text_advance(weir_text_cursor *cursor);
/* Moves forward to a line and column, or to the end. */
void weir_text_seek(weir_text_cursor *cursor, size_t line, size_t column);

/* Whether YAML reads this, written without quotes, as null. */
static inline bool weir_yaml_text_is_null(weir_str text)
{
    return text.len == 0 || weir_str_is(text, "~") || weir_str_is(text, "null") ||
           weir_str_is(text, "Null") || weir_str_is(text, "NULL");
}

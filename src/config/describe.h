/* Prints option tables: for a terminal, for the reference docs and for editors. */
#pragma once

#include "config/config.h"

/* One entry for each key, with nested keys under their dotted paths. `table` may be NULL. */
void weir_describe_text(const weir_option *table, weir_writer *out);
/* Help text, indented and wrapped for a terminal. */
void weir_describe_paragraph(const char *text, weir_writer *out);

/* A type of node or extension, as far as a schema needs to know it. */
typedef struct weir_described_type {
    const char *urn;
    const char *help;
    const weir_option *options;
} weir_described_type;

/* A Markdown section for each type. A key that several share is explained once, and then linked. */
void weir_describe_reference(const weir_described_type *types, size_t count, weir_writer *out);

/* A JSON Schema (draft 7), on one line, of one type's `config` block or of a whole file. It knows
 * keys, types, choices and numeric bounds, but none of the checks that span several keys. */
void weir_describe_type_schema(const weir_described_type *type, weir_writer *out);
void weir_describe_file_schema(const weir_described_type *types, size_t count, weir_writer *out);

/* Reads an Arrow IPC stream that arrives in pieces, each holding one record batch.
 *
 * Reading a piece has two steps, since they fail differently. The first takes in its schema and
 * dictionaries, on which later pieces depend; the second reads its rows, on which nothing does. */
#pragma once

#include "arrow/ipc_body.h"

typedef struct weir_ipc_column {
    bool is_wanted;         /* The caller sets it on the leaves to read, once per schema. */
    weir_array *dictionary; /* The latest. */
} weir_ipc_column;

/* A zeroed reader is ready, and has no schema. */
typedef struct weir_ipc_reader {
    size_t field_count;
    weir_ipc_field *fields;
    weir_ipc_column *columns; /* One for each field. */
    size_t held_bytes;        /* In the schema and the dictionaries. */
} weir_ipc_reader;

/* The reader can be used again. Arrays that it returned stay valid. */
void weir_ipc_reader_release(weir_ipc_reader *reader);

/* Reads the messages at the front of `*rest`, a borrowed slice, up to and including a record batch,
 * which it opens as `*body`. A schema replaces all that came before it, and sets `*has_schema`.
 * After a failure the reader is out of step with the stream. */
WEIR_NODISCARD weir_status weir_ipc_advance(weir_ipc_reader *reader, weir_ipc_context *context,
                                            weir_slice *rest, bool *has_schema, weir_ipc_body *body,
                                            weir_error *err);

/* Whether nothing is left but, at most, the mark that ends a stream. */
bool weir_ipc_is_at_end(weir_str rest);

/* Sets `arrays[i]`, for each field, to a new reference if it is a wanted leaf that is not all null,
 * and otherwise to NULL. A leaf takes on the nulls of the structs around it. One within a list
 * becomes a list, in which null items are zeros; it must be of a fixed width, and in one list only.
 * A struct with no members may be wanted too, and reads as null doubles. After a failure all are
 * NULL. */
WEIR_NODISCARD weir_status weir_ipc_read_rows(const weir_ipc_reader *reader,
                                              weir_ipc_context *context, weir_ipc_body *body,
                                              weir_array **arrays, weir_error *err);

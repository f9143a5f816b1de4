/* Turns the buffers of one record batch into arrays. This is where untrusted bytes come to meet
 * the guarantees of arrow/array.h. */
#pragma once

#include "arrow/ipc_schema.h"

/* What reading may use. */
typedef struct weir_ipc_context {
    weir_pool *pool;
    weir_codecs *codecs;
    size_t max_bytes;   /* Of inflated data; more is WEIR_TOO_LARGE. */
    size_t spent_bytes; /* Grows as data is read. */
} weir_ipc_context;

WEIR_NODISCARD weir_status weir_ipc_spend(weir_ipc_context *context, uint64_t bytes,
                                          weir_error *err);

/* A record batch that is yet to be read. It borrows the message. */
typedef struct weir_ipc_body {
    uint32_t rows;
    weir_codec codec;
    weir_flat_vector nodes;   /* Those not yet read. */
    weir_flat_vector buffers; /* Likewise. */
    weir_slice bytes;
} weir_ipc_body;

/* Reads the header of a RecordBatch table, whose buffers are in `bytes`. */
WEIR_NODISCARD weir_status weir_ipc_body_open(weir_flat_reader *reader, weir_flat_table record,
                                              weir_slice bytes, weir_ipc_body *out,
                                              weir_error *err);

/* Reads the next field. A struct gives only its
 * validity, and a list only offsets that never fall. `dictionary` is the field's latest, if it has
 * one yet, and may be of any length and hold nulls. Of a result that is all nulls, only the counts
 * mean anything. */
WEIR_NODISCARD weir_status weir_ipc_body_read(weir_ipc_body *body, weir_ipc_context *context,
                                              const weir_ipc_field *field, weir_array *dictionary,
                                              weir_array **out, weir_error *err);
WEIR_NODISCARD weir_status weir_ipc_body_skip(weir_ipc_body *body, const weir_ipc_field *field,
                                              weir_error *err);

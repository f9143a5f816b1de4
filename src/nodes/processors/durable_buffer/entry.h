/* How the disk buffer stores one batch in a journal record. docs/storage.md gives the format. */
#pragma once

#include "base/writer.h"
#include "engine/ledger.h"

/* A stored batch. It points into the record. */
typedef struct weir_buffer_entry {
    weir_signal signal;
    uint64_t records;
    weir_str request;
} weir_buffer_entry;

/* Writes all of a record that precedes the bytes of its OTLP request. */
void weir_buffer_entry_write_head(weir_writer *head, const weir_batch *batch,
                                  const weir_captured *headers, size_t request_bytes);

/* False if the record is not a batch in this build's format. It must then be left on disk. */
WEIR_NODISCARD bool weir_buffer_entry_read(weir_str record, weir_buffer_entry *out);
/* The captured headers of a record that was read. The caller owns `*out`, which may be NULL. */
WEIR_NODISCARD weir_status weir_buffer_entry_headers(weir_str record, weir_pool *pool,
                                                     weir_captured **out, weir_error *err);

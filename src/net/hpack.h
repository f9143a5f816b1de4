/* HPACK (RFC 7541) apart from HTTP/2, for protocols that carry header blocks in their messages.
 * A peer may keep a 4096-byte table from block to block, so every block must be decoded, in order,
 * and after a failure the decoder is of no more use. */
#pragma once

#include "base/writer.h"
#include "net/headers.h"

enum { WEIR_HPACK_MAX_BYTES = 64 * 1024 }; /* Of a decoded block, counting 32 for each field. */

/* Start with {.pool = pool}; nothing is allocated until the first field. */
typedef struct weir_hpack {
    weir_pool *pool;
    struct weir_hpack_tables *tables;
} weir_hpack;

void weir_hpack_release(weir_hpack *hpack);

/* Appends one block. Names must be in lower case. It adds nothing to the table, so the block need
 * not be sent. */
WEIR_NODISCARD weir_status weir_hpack_encode(weir_hpack *hpack, weir_headers headers,
                                             weir_writer *out, weir_error *err);
/* `*out` lives in `arena`. */
WEIR_NODISCARD weir_status weir_hpack_decode(weir_hpack *hpack, weir_str block, weir_arena *arena,
                                             weir_headers *out, weir_error *err);

/* A zstd frame (RFC 8878) for a column whose values mostly repeat the one before, whole or in part:
 * ids, codes, sorted keys, timestamps. libzstd spends microseconds on each buffer, searching for
 * matches and building a Huffman code; here the only match is with the value before, which one
 * vector comparison finds, and what does not match is stored as is. Any zstd decoder reads it. */
#pragma once

#include "base/arena.h"

enum { WEIR_RUN_FRAME_MAX_INPUT = 120 << 10 }; /* What one block can hold, whatever its runs. */

/* `raw` holds values of `stride` bytes, and has WEIR_BUF_PADDING readable past its end. Sets `*out`
 * to a frame in the arena, or to nothing if that would be no smaller. False if memory ran out. */
WEIR_NODISCARD bool weir_run_frame(weir_arena *arena, weir_str raw, size_t stride, weir_str *out);

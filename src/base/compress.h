/* Compresses and decompresses whole messages. Output is always bounded by the caller, and since
 * each message is handled in one step, no input can make a context grow a window. */
#pragma once

#include "base/buf.h"
#include "base/status.h"

typedef enum weir_codec {
    WEIR_CODEC_NONE,    /* Copies. */
    WEIR_CODEC_GZIP,    /* Reads any number of members. */
    WEIR_CODEC_DEFLATE, /* Writes the zlib format; reads that, or a bare deflate stream. */
    WEIR_CODEC_ZSTD,    /* Reads any number of frames. */
    WEIR_CODEC_LZ4,     /* The frame format. Reads any number of frames. */
    WEIR_CODEC_SNAPPY,  /* Only read, as a bare block or framed. */
    WEIR_CODEC_COUNT,
} weir_codec;

/* "none", "gzip", "deflate", "zstd", "lz4" or "snappy". */
const char *weir_codec_name(weir_codec codec);

/* The libraries' contexts, each made at its first use and then reused. A zeroed one is ready.
 * It serves one thread, and a core should share one: a context can take a megabyte or two, which
 * the libraries allocate themselves. */
typedef struct weir_codecs {
    struct libdeflate_decompressor *inflater;
    struct libdeflate_compressor *deflater;
    int deflater_level;
    struct ZSTD_DCtx_s *zstd_reader;
    struct ZSTD_CCtx_s *zstd_writer;
    struct LZ4F_dctx_s *lz4_reader;
} weir_codecs;

/* Frees the contexts. `codecs` can be used again. */
void weir_codecs_release(weir_codecs *codecs);

/* The most that `size` bytes can take once compressed. */
size_t weir_compress_bound(weir_codec codec, size_t size);

/* Compresses into the caller's room, and sets `*size`. `level` is the codec's own, or 0 for a fast
 * default. WEIR_TOO_LARGE if the result does not fit, which is a cheap way to learn that
 * compressing does not pay. */
WEIR_NODISCARD weir_status weir_compress_into(weir_codecs *codecs, weir_codec codec, int level,
                                              weir_str input, char *room, size_t capacity,
                                              size_t *size, weir_error *err);
/* Compresses `parts`, joined, to a new buffer. The caller owns `*out`. */
WEIR_NODISCARD weir_status weir_compress(weir_codecs *codecs, weir_codec codec, int level,
                                         const weir_slice *parts, size_t part_count,
                                         weir_pool *pool, weir_slice *out, weir_error *err);

/* In all that follow, damaged or truncated input, or bytes after its end, are WEIR_INVALID. */

/* Into the caller's room, for input whose size is recorded beside it. Any other size is
 * WEIR_INVALID. */
WEIR_NODISCARD weir_status weir_decompress_exact(weir_codecs *codecs, weir_codec codec,
                                                 weir_str input, char *room, size_t size,
                                                 weir_error *err);

typedef struct weir_decompress_limits {
    size_t max_bytes; /* More is WEIR_TOO_LARGE. */
    /* If set, it is asked before each buffer is allocated, and false gives WEIR_FULL. */
    bool (*has_room)(void *context, size_t bytes);
    void *context;
} weir_decompress_limits;

/* Decompresses input of unknown size to a new buffer. The caller owns `*out`. */
WEIR_NODISCARD weir_status weir_decompress(weir_codecs *codecs, weir_codec codec, weir_str input,
                                           weir_decompress_limits limits, weir_pool *pool,
                                           weir_slice *out, weir_error *err);

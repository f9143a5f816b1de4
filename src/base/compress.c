/* A thin layer over libdeflate, zstd and LZ4. All three are used in their one-step modes, which
 * are the fastest and write straight to the final buffer. When the size of the output is not
 * known it is guessed, and a guess that proves too small is tried again, larger. */
#include "base/compress.h"

#include "base/bytes.h"
#include "base/snappy.h"
#include "base/writer.h"

#include <libdeflate.h>
#include <lz4frame.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    DEFAULT_DEFLATE_LEVEL = 5, /* The fastest whose output is within 5% of usual gzip's. */
    MAX_DEFLATE_LEVEL = 12,
    DEFAULT_ZSTD_LEVEL = 1,
    MAX_DEFLATE_RATIO = 1032, /* The format allows no more. */
    GUESSED_RATIO = 10,
    MIN_GUESS_BYTES = 1024,
    GUESS_GROWTH = 4,
    GZIP_FRAMING_BYTES = 18,
};

const char *weir_codec_name(weir_codec codec)
{
    static const char *const names[WEIR_CODEC_COUNT] = {"none", "gzip", "deflate",
                                                        "zstd", "lz4",  "snappy"};
    return names[codec];
}

void weir_codecs_release(weir_codecs *codecs)
{
    libdeflate_free_decompressor(codecs->inflater);
    libdeflate_free_compressor(codecs->deflater);
    ZSTD_freeDCtx(codecs->zstd_reader);
    ZSTD_freeCCtx(codecs->zstd_writer);
    LZ4F_freeDecompressionContext(codecs->lz4_reader);
    *codecs = (weir_codecs){0};
}

/* What each codec's step takes and gives. WEIR_TOO_LARGE carries no message: it is routine. */
typedef struct job {
    weir_codecs *codecs;
    weir_codec codec;
    weir_str input;
    char *room;
    size_t capacity;
    size_t size;
    weir_error *err;
} job;

static weir_status copy(job *j)
{
    if (j->input.len > j->capacity) return WEIR_TOO_LARGE;
    if (j->input.len > 0) memcpy(j->room, j->input.ptr, j->input.len);
    j->size = j->input.len;
    return WEIR_OK;
}

/* Hands the caller the first `size` bytes of `buf`, moved to a smaller buffer if most of it would
 * otherwise be held for nothing. */
static weir_slice trimmed(weir_pool *pool, weir_buf *buf, size_t size)
{
    weir_slice whole = {buf, buf->data, size}, smaller;
    if (size >= buf->capacity / 2 || !weir_slice_copy(pool, weir_slice_str(whole), &smaller))
        return whole;
    weir_buf_unref(buf);
    return smaller;
}

/* Compressing */

size_t weir_compress_bound(weir_codec codec, size_t size)
{
    switch (codec) {
    case WEIR_CODEC_GZIP:
    case WEIR_CODEC_DEFLATE: return libdeflate_gzip_compress_bound(NULL, size);
    case WEIR_CODEC_ZSTD: return ZSTD_compressBound(size);
    case WEIR_CODEC_LZ4: return LZ4F_compressFrameBound(size, NULL);
    default: return size;
    }
}

static weir_status write_deflate(job *j, int level)
{
    weir_codecs *codecs = j->codecs;
    level = level > 0 ? WEIR_MIN(level, MAX_DEFLATE_LEVEL) : DEFAULT_DEFLATE_LEVEL;
    if (codecs->deflater == NULL || codecs->deflater_level != level) {
        libdeflate_free_compressor(codecs->deflater);
        codecs->deflater = libdeflate_alloc_compressor(level);
        codecs->deflater_level = level;
        if (codecs->deflater == NULL) return weir_fail_memory(j->err);
    }
    j->size = (j->codec == WEIR_CODEC_GZIP ? libdeflate_gzip_compress : libdeflate_zlib_compress)(
        codecs->deflater, j->input.ptr, j->input.len, j->room, j->capacity);
    return j->size > 0 ? WEIR_OK : WEIR_TOO_LARGE;
}

static weir_status write_zstd(job *j, int level)
{
    weir_codecs *codecs = j->codecs;
    if (codecs->zstd_writer == NULL) codecs->zstd_writer = ZSTD_createCCtx();
    if (codecs->zstd_writer == NULL) return weir_fail_memory(j->err);

    j->size = ZSTD_compressCCtx(codecs->zstd_writer, j->room, j->capacity, j->input.ptr,
                                j->input.len, level != 0 ? level : DEFAULT_ZSTD_LEVEL);
    if (!ZSTD_isError(j->size)) return WEIR_OK;
    if (ZSTD_getErrorCode(j->size) == ZSTD_error_dstSize_tooSmall) return WEIR_TOO_LARGE;
    return weir_fail(j->err, WEIR_NO_MEMORY, "zstd: %s", ZSTD_getErrorName(j->size));
}

static weir_status write_lz4(job *j, int level)
{
    /* LZ4 wants room for its worst case before it starts. */
    if (j->capacity < weir_compress_bound(WEIR_CODEC_LZ4, j->input.len)) return WEIR_TOO_LARGE;
    j->size = LZ4F_compressFrame(j->room, j->capacity, j->input.ptr, j->input.len,
                                 &(LZ4F_preferences_t){.compressionLevel = level});
    if (!LZ4F_isError(j->size)) return WEIR_OK;
    return weir_fail(j->err, WEIR_NO_MEMORY, "lz4: %s", LZ4F_getErrorName(j->size));
}

static weir_status write_any(job *j, int level)
{
    WEIR_ASSERT(j->codec != WEIR_CODEC_SNAPPY);
    switch (j->codec) {
    case WEIR_CODEC_GZIP:
    case WEIR_CODEC_DEFLATE: return write_deflate(j, level);
    case WEIR_CODEC_ZSTD: return write_zstd(j, level);
    case WEIR_CODEC_LZ4: return write_lz4(j, level);
    default: return copy(j);
    }
}

weir_status weir_compress_into(weir_codecs *codecs, weir_codec codec, int level, weir_str input,
                               char *room, size_t capacity, size_t *size, weir_error *err)
{
    job j = {codecs, codec, input.len > 0 ? input : WEIR_STR(""), room, capacity, .err = err};
    weir_status status = write_any(&j, level);
    *size = status == WEIR_OK ? j.size : 0;
    if (status != WEIR_TOO_LARGE) return status;
    return weir_fail(err, status, "the compressed data takes more than %zu bytes", capacity);
}

weir_status weir_compress(weir_codecs *codecs, weir_codec codec, int level, const weir_slice *parts,
                          size_t part_count, weir_pool *pool, weir_slice *out, weir_error *err)
{
    *out = (weir_slice){0};
    weir_slice input;
    WEIR_TRY(weir_slices_join(pool, parts, part_count, &input, err));

    size_t size = 0;
    weir_buf *buf = weir_buf_create(pool, weir_compress_bound(codec, input.len));
    weir_status status = buf == NULL
                             ? weir_fail_memory(err)
                             : weir_compress_into(codecs, codec, level, weir_slice_str(input),
                                                  buf->data, buf->capacity, &size, err);
    weir_slice_release(&input);
    if (status == WEIR_OK)
        *out = trimmed(pool, buf, size);
    else
        weir_buf_unref(buf);
    return status;
}

/* Decompressing */

static weir_status fail_damaged(const job *j)
{
    return weir_fail(j->err, WEIR_INVALID, "the %s data is damaged or cut short",
                     weir_codec_name(j->codec));
}

/* RFC 1950, section 2.2. */
static bool has_zlib_header(weir_str input)
{
    const uint8_t *at = (const uint8_t *)input.ptr;
    return input.len >= 2 && (at[0] & 0x8f) == 8 && (at[0] << 8 | at[1]) % 31 == 0;
}

static weir_status read_deflate(job *j)
{
    weir_codecs *codecs = j->codecs;
    if (codecs->inflater == NULL) codecs->inflater = libdeflate_alloc_decompressor();
    if (codecs->inflater == NULL) return weir_fail_memory(j->err);

    __typeof__(&libdeflate_gzip_decompress_ex) read_member =
        j->codec == WEIR_CODEC_GZIP ? libdeflate_gzip_decompress_ex
        : has_zlib_header(j->input) ? libdeflate_zlib_decompress_ex
                                    : libdeflate_deflate_decompress_ex;
    weir_str rest = j->input;
    do {
        size_t read, written;
        enum libdeflate_result result =
            read_member(codecs->inflater, rest.ptr, rest.len, j->room + j->size,
                        j->capacity - j->size, &read, &written);
        if (result == LIBDEFLATE_INSUFFICIENT_SPACE) return WEIR_TOO_LARGE;
        if (result != LIBDEFLATE_SUCCESS) return fail_damaged(j);
        rest = weir_str_skip(rest, read);
        j->size += written;
    } while (rest.len > 0 && j->codec == WEIR_CODEC_GZIP);
    return rest.len == 0 ? WEIR_OK : fail_damaged(j);
}

static weir_status read_zstd(job *j)
{
    weir_codecs *codecs = j->codecs;
    if (codecs->zstd_reader == NULL) codecs->zstd_reader = ZSTD_createDCtx();
    if (codecs->zstd_reader == NULL) return weir_fail_memory(j->err);

    j->size =
        ZSTD_decompressDCtx(codecs->zstd_reader, j->room, j->capacity, j->input.ptr, j->input.len);
    if (!ZSTD_isError(j->size)) return WEIR_OK;
    if (ZSTD_getErrorCode(j->size) == ZSTD_error_dstSize_tooSmall) return WEIR_TOO_LARGE;
    return weir_fail(j->err, WEIR_INVALID, "the zstd data is damaged or cut short (%s)",
                     ZSTD_getErrorName(j->size));
}

static weir_status read_lz4(job *j)
{
    weir_codecs *codecs = j->codecs;
    if (codecs->lz4_reader == NULL &&
        LZ4F_isError(LZ4F_createDecompressionContext(&codecs->lz4_reader, LZ4F_VERSION)))
        return weir_fail_memory(j->err);

    for (weir_str rest = j->input;;) {
        size_t read = rest.len, written = j->capacity - j->size;
        size_t wanted = LZ4F_decompress(codecs->lz4_reader, j->room + j->size, &written, rest.ptr,
                                        &read, &(LZ4F_decompressOptions_t){.stableDst = 1});
        rest = weir_str_skip(rest, read);
        j->size += written;
        if (wanted == 0 && rest.len == 0) return WEIR_OK;
        if (!LZ4F_isError(wanted) && read + written > 0) continue;

        /* Resetting the context is not enough: it would remember this frame's content size. */
        LZ4F_freeDecompressionContext(codecs->lz4_reader);
        codecs->lz4_reader = NULL;
        return !LZ4F_isError(wanted) && rest.len > 0 ? WEIR_TOO_LARGE : fail_damaged(j);
    }
}

static weir_status read_snappy(job *j)
{
    weir_status status = weir_snappy_read(j->input, j->room, j->capacity, &j->size);
    return status == WEIR_INVALID ? fail_damaged(j) : status;
}

static weir_status read_any(job *j)
{
    j->size = 0;
    if (j->codec == WEIR_CODEC_NONE) return copy(j);
    if (j->input.len == 0) return fail_damaged(j);
    if (j->codec == WEIR_CODEC_ZSTD) return read_zstd(j);
    if (j->codec == WEIR_CODEC_SNAPPY) return read_snappy(j);
    return j->codec == WEIR_CODEC_LZ4 ? read_lz4(j) : read_deflate(j);
}

static weir_status fail_too_large(weir_error *err, size_t limit)
{
    return weir_fail(err, WEIR_TOO_LARGE, "the data is larger than %zu bytes once decompressed",
                     limit);
}

weir_status weir_decompress_exact(weir_codecs *codecs, weir_codec codec, weir_str input, char *room,
                                  size_t size, weir_error *err)
{
    char none;
    job j = {codecs, codec, input, size > 0 ? room : &none, size, .err = err};
    weir_status status = read_any(&j);
    if (status != WEIR_TOO_LARGE && (status != WEIR_OK || j.size == size)) return status;
    return weir_fail(err, WEIR_INVALID, "the %s data does not hold the %zu bytes that it declares",
                     weir_codec_name(codec), size);
}

/* What the input says of its own size, which may be false or cover only one of its members. */
static size_t guess_size(weir_codec codec, weir_str input)
{
    if (codec == WEIR_CODEC_NONE) return input.len;
    if (codec == WEIR_CODEC_GZIP && input.len >= GZIP_FRAMING_BYTES) {
        size_t size = weir_load_u32(input.ptr + input.len - 4);
        if (size >= input.len / 2 && size / MAX_DEFLATE_RATIO <= input.len) return size;
    }
    if (codec == WEIR_CODEC_ZSTD) {
        unsigned long long size = ZSTD_getFrameContentSize(input.ptr, input.len);
        if (size < ZSTD_CONTENTSIZE_ERROR) return size;
    }
    return WEIR_MAX(input.len * GUESSED_RATIO, MIN_GUESS_BYTES);
}

weir_status weir_decompress(weir_codecs *codecs, weir_codec codec, weir_str input,
                            weir_decompress_limits limits, weir_pool *pool, weir_slice *out,
                            weir_error *err)
{
    *out = (weir_slice){0};
    size_t guess = guess_size(codec, input);
    /* Only zstd checks the size that it declares, so only its word can save the work. */
    if (codec == WEIR_CODEC_ZSTD && guess > limits.max_bytes &&
        guess == ZSTD_getFrameContentSize(input.ptr, input.len))
        return fail_too_large(err, limits.max_bytes);

    for (;; guess = WEIR_MAX(guess * GUESS_GROWTH, MIN_GUESS_BYTES)) {
        guess = WEIR_MIN(guess, limits.max_bytes);
        if (limits.has_room != NULL && !limits.has_room(limits.context, guess))
            return weir_fail(err, WEIR_FULL, "there is no room to decompress the data now");
        weir_buf *buf = weir_buf_create(pool, guess);
        if (buf == NULL) return weir_fail_memory(err);

        guess = WEIR_MIN(buf->capacity, limits.max_bytes);
        job j = {codecs, codec, input, buf->data, guess, .err = err};
        weir_status status = read_any(&j);
        if (status == WEIR_OK) {
            *out = trimmed(pool, buf, j.size);
            return WEIR_OK;
        }
        weir_buf_unref(buf);
        if (status != WEIR_TOO_LARGE) return status;
        if (guess == limits.max_bytes) return fail_too_large(err, guess);
    }
}

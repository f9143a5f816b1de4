/* A block is its size as a varint, and then literals and copies of earlier output. A stream is
 * chunks of a type byte and a 3-byte length, whose data has a checksum in front. The specifications
 * are format_description.txt and framing_format.txt in https://github.com/google/snappy. */
#include "base/snappy.h"

#include "base/bytes.h"

#ifdef __x86_64__
#include <nmmintrin.h>
#endif

#define STREAM_START WEIR_STR("\xff\x06\0\0sNaPpY")
#define CASTAGNOLI UINT32_C(0x82f63b78)
#define CHECKSUM_MASK UINT32_C(0xa282ead8)

enum { LITERAL, SHORT_COPY, COPY, FAR_COPY };
enum { COMPRESSED_CHUNK, PLAIN_CHUNK, FIRST_SKIPPABLE_CHUNK = 0x80 };
enum { LONG_LITERAL = 60, MAX_SIZE_BITS = 35, CHECKSUM_BYTES = 4 };

/* Takes a little-endian number of `count` bytes. */
static bool take_number(weir_str *rest, size_t count, size_t *out)
{
    if (rest->len < count) return false;
    *out = 0;
    for (size_t i = 0; i < count; i++)
        *out |= (size_t)(uint8_t)rest->ptr[i] << 8 * i;
    *rest = weir_str_skip(*rest, count);
    return true;
}

static bool take_size(weir_str *rest, size_t *out)
{
    *out = 0;
    for (size_t shift = 0, byte; shift < MAX_SIZE_BITS && take_number(rest, 1, &byte); shift += 7) {
        *out |= (byte & 0x7f) << shift;
        if (byte < 0x80) return true;
    }
    return false;
}

/* Each of these two appends at `*at`, which may not pass `end`. */

static bool put_literal(size_t tag, weir_str *rest, char **at, const char *end)
{
    size_t length = tag >> 2;
    if (length >= LONG_LITERAL && !take_number(rest, length - LONG_LITERAL + 1, &length))
        return false;
    length++;
    if (length > rest->len || length > (size_t)(end - *at)) return false;
    *at = mempcpy(*at, rest->ptr, length);
    *rest = weir_str_skip(*rest, length);
    return true;
}

static bool put_copy(size_t tag, weir_str *rest, const char *start, char **at, const char *end)
{
    size_t kind = tag & 3, length = kind == SHORT_COPY ? (tag >> 2 & 7) + 4 : (tag >> 2) + 1,
           distance;
    if (!take_number(rest, kind == FAR_COPY ? 4 : kind, &distance)) return false;
    if (kind == SHORT_COPY) distance |= tag >> 5 << 8;
    if (distance == 0 || distance > (size_t)(*at - start) || length > (size_t)(end - *at))
        return false;

    /* A copy that overlaps itself is a repeating pattern, which each step doubles. */
    for (const char *from = *at - distance; length > 0;) {
        size_t step = WEIR_MIN(length, (size_t)(*at - from));
        *at = mempcpy(*at, from, step);
        length -= step;
    }
    return true;
}

static weir_status read_block(weir_str rest, char *room, size_t capacity, size_t *size)
{
    if (!take_size(&rest, size)) return WEIR_INVALID;
    if (*size > capacity) return WEIR_TOO_LARGE;
    char *at = room, *end = room + *size;
    for (size_t tag; take_number(&rest, 1, &tag);) {
        if (!((tag & 3) == LITERAL ? put_literal(tag, &rest, &at, end)
                                   : put_copy(tag, &rest, room, &at, end)))
            return WEIR_INVALID;
    }
    return at == end ? WEIR_OK : WEIR_INVALID;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t add_words(uint32_t crc, weir_str *rest)
{
    for (; rest->len >= sizeof(uint64_t); *rest = weir_str_skip(*rest, sizeof(uint64_t)))
        crc = (uint32_t)_mm_crc32_u64(crc, weir_load_u64(rest->ptr));
    return crc;
}
#endif

/* CRC-32C, masked. */
static uint32_t checksum(weir_str rest)
{
    uint32_t crc = UINT32_MAX;
#ifdef __x86_64__
    if (__builtin_cpu_supports("sse4.2")) crc = add_words(crc, &rest);
#endif
    for (size_t i = 0; i < rest.len; i++) {
        crc ^= (uint8_t)rest.ptr[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? CASTAGNOLI : 0);
    }
    return (~crc >> 15 | ~crc << 17) + CHECKSUM_MASK;
}

static weir_status read_chunk(size_t type, weir_str data, char *room, size_t capacity, size_t *size)
{
    size_t expected;
    if (type > PLAIN_CHUNK || !take_number(&data, CHECKSUM_BYTES, &expected)) return WEIR_INVALID;
    if (type == COMPRESSED_CHUNK) {
        WEIR_TRY(read_block(data, room, capacity, size));
    } else {
        if (data.len > capacity) return WEIR_TOO_LARGE;
        memcpy(room, data.ptr, data.len);
        *size = data.len;
    }
    return checksum((weir_str){room, *size}) == expected ? WEIR_OK : WEIR_INVALID;
}

weir_status weir_snappy_read(weir_str input, char *room, size_t capacity, size_t *size)
{
    if (!weir_str_starts_with(input, STREAM_START)) return read_block(input, room, capacity, size);
    *size = 0;
    for (size_t type, length; take_number(&input, 1, &type); input = weir_str_skip(input, length)) {
        if (!take_number(&input, 3, &length) || length > input.len) return WEIR_INVALID;
        if (type >= FIRST_SKIPPABLE_CHUNK) continue;
        size_t added;
        WEIR_TRY(
            read_chunk(type, weir_str_head(input, length), room + *size, capacity - *size, &added));
        *size += added;
    }
    return WEIR_OK;
}

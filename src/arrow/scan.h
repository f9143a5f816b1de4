/* The vector loops over a column's buffer. Each has a portable version and one for AVX2, and may
 * read up to WEIR_BUF_PADDING bytes past its input. */
#pragma once

#include "base/str.h"

typedef struct weir_scans {
    /* Sets bit i where element i of `a` equals element i of `b`, or its first element if
     * `b_is_constant`. `width` is 1, 2, 4 or 8. Writes whole words, with 0 past `count`. */
    void (*equal)(const void *a, const void *b, bool b_is_constant, size_t width, uint32_t count,
                  uint64_t *bits);
    /* 0 if there are none. */
    uint16_t (*largest_key)(const uint16_t *keys, uint32_t count);
    bool (*never_falls)(const uint32_t *values, uint32_t count);
    /* Copies one or more values, which are below 2^31, to elements of 2 or 4 bytes that can hold
     * them. Where bit i is set, value i is first subtracted from the next. False, with no result,
     * if that is negative. May write up to WEIR_BUF_PADDING bytes past its output. */
    bool (*subtract)(const uint32_t *values, const uint64_t *bits, uint32_t count, size_t width,
                     void *out);
} weir_scans;

extern const weir_scans weir_scans_portable;
/* The fastest that this CPU can run, chosen when the process starts. */
extern const weir_scans *weir_scan;

static inline size_t weir_bitmap_words(size_t bits)
{
    return (bits + 63) / 64;
}

/* A word of a bitmap of `bits` bits, with 0 past its end. A NULL bitmap is all ones. */
static inline uint64_t weir_bitmap_word(const void *bitmap, size_t bits, size_t word)
{
    uint64_t value = UINT64_MAX;
    if (bitmap != NULL) memcpy(&value, (const char *)bitmap + word * 8, sizeof value);
    return bits - word * 64 >= 64 ? value : value & ((UINT64_C(1) << bits % 64) - 1);
}

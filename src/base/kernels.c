/* Each AVX2 kernel takes 32 elements at a time and leaves the remainder to its portable twin. */
#include "base/kernels.h"

#include "base/bytes.h"

static void mask_and(uint8_t *out, const uint8_t *a, const uint8_t *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = a[i] & b[i];
}

static void mask_or(uint8_t *out, const uint8_t *a, const uint8_t *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = a[i] | b[i];
}

static void mask_and_not(uint8_t *out, const uint8_t *a, const uint8_t *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = a[i] & (b[i] ^ 1);
}

static size_t mask_count(const uint8_t *mask, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += mask[i];
    return total;
}

static void compare_i64(uint8_t *out, const int64_t *values, size_t count, int64_t constant,
                        unsigned outcomes)
{
    for (size_t i = 0; i < count; i++)
        out[i] = outcomes >> ((values[i] >= constant) + (values[i] > constant)) & 1;
}

static void equal_u32(uint8_t *out, const uint32_t *values, size_t count, uint32_t constant)
{
    for (size_t i = 0; i < count; i++)
        out[i] = values[i] == constant;
}

static void in_set_u8(uint8_t *out, const uint8_t *values, size_t count, uint16_t set)
{
    for (size_t i = 0; i < count; i++)
        out[i] = set >> values[i] & 1;
}

static void gather_u8(uint8_t *out, const uint8_t *table, WEIR_UNUSED size_t table_size,
                      const uint32_t *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = table[keys[i]];
}

static size_t find(weir_str text, weir_str part)
{
    if (part.len == 0) return 0;
    if (part.len > text.len) return WEIR_NOT_FOUND;
    const char *found = memmem(text.ptr, text.len, part.ptr, part.len);
    return found != NULL ? (size_t)(found - text.ptr) : WEIR_NOT_FOUND;
}

static bool has_window(weir_str text, const weir_window *window)
{
    const uint8_t *bytes = (const uint8_t *)text.ptr;
    for (size_t at = 0; at + window->length <= text.len; at++) {
        size_t i = 0;
        while (i < window->length &&
               (uint8_t)(bytes[at + i] - window->low[i]) <= window->high[i] - window->low[i])
            i++;
        if (i == window->length) return true;
    }
    return false;
}

const weir_kernel_set weir_portable_kernels = {
    mask_and,  mask_or,   mask_and_not, mask_count, compare_i64,
    equal_u32, in_set_u8, gather_u8,    find,       has_window,
};

const weir_kernel_set *weir_kernels = &weir_portable_kernels;

#if defined(__x86_64__)
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

enum { LANES = 32 };

static inline AVX2 __m256i load(const void *at)
{
    return _mm256_loadu_si256(at);
}

static inline AVX2 void store(void *at, __m256i bytes)
{
    _mm256_storeu_si256(at, bytes);
}

/* Narrows 32 words to bytes, with signed saturation. Packing works within each half of a register,
 * so a permutation restores the order. */
static inline AVX2 __m256i narrow(__m256i a, __m256i b, __m256i c, __m256i d)
{
    __m256i packed = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
    return _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

static inline AVX2 __m256i lookup_table(const uint8_t table[16])
{
    return _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table));
}

static AVX2 void mask_and_avx2(uint8_t *out, const uint8_t *a, const uint8_t *b, size_t count)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store(out + i, _mm256_and_si256(load(a + i), load(b + i)));
    if (i < count) mask_and(out + i, a + i, b + i, count - i);
}

static AVX2 void mask_or_avx2(uint8_t *out, const uint8_t *a, const uint8_t *b, size_t count)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store(out + i, _mm256_or_si256(load(a + i), load(b + i)));
    if (i < count) mask_or(out + i, a + i, b + i, count - i);
}

static AVX2 void mask_and_not_avx2(uint8_t *out, const uint8_t *a, const uint8_t *b, size_t count)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store(out + i, _mm256_andnot_si256(load(b + i), load(a + i)));
    if (i < count) mask_and_not(out + i, a + i, b + i, count - i);
}

static AVX2 size_t mask_count_avx2(const uint8_t *mask, size_t count)
{
    __m256i zero = _mm256_setzero_si256(), sums = zero;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        sums = _mm256_add_epi64(sums, _mm256_sad_epu8(load(mask + i), zero));
    uint64_t parts[4];
    store(parts, sums);
    size_t total = parts[0] + parts[1] + parts[2] + parts[3];
    return i < count ? total + mask_count(mask + i, count - i) : total;
}

static AVX2 void compare_i64_avx2(uint8_t *out, const int64_t *values, size_t count,
                                  int64_t constant, unsigned outcomes)
{
    __m256i pivot = _mm256_set1_epi64x(constant);
    unsigned if_less = outcomes & WEIR_LESS ? 15 : 0, if_equal = outcomes & WEIR_EQUAL ? 15 : 0,
             if_greater = outcomes & WEIR_GREATER ? 15 : 0;
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        __m256i four = load(values + i);
        unsigned less = _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(pivot, four)));
        unsigned greater = _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(four, pivot)));
        unsigned bits = (less & if_less) | (greater & if_greater) | (~(less | greater) & if_equal);
        weir_store_u32(out + i, bits * 0x00204081 & 0x01010101); /* Spreads 4 bits to 4 bytes. */
    }
    if (i < count) compare_i64(out + i, values + i, count - i, constant, outcomes);
}

static AVX2 void equal_u32_avx2(uint8_t *out, const uint32_t *values, size_t count,
                                uint32_t constant)
{
    __m256i wanted = _mm256_set1_epi32((int)constant);
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        __m256i equal = narrow(_mm256_cmpeq_epi32(load(values + i), wanted),
                               _mm256_cmpeq_epi32(load(values + i + 8), wanted),
                               _mm256_cmpeq_epi32(load(values + i + 16), wanted),
                               _mm256_cmpeq_epi32(load(values + i + 24), wanted));
        store(out + i, _mm256_abs_epi8(equal));
    }
    if (i < count) equal_u32(out + i, values + i, count - i, constant);
}

static AVX2 void in_set_u8_avx2(uint8_t *out, const uint8_t *values, size_t count, uint16_t set)
{
    uint8_t members[16];
    for (size_t bit = 0; bit < sizeof members; bit++)
        members[bit] = set >> bit & 1;
    __m256i table = lookup_table(members);
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store(out + i, _mm256_shuffle_epi8(table, load(values + i)));
    if (i < count) in_set_u8(out + i, values + i, count - i, set);
}

/* A table of up to 16 entries fits a shuffle. For larger ones plain loads beat the CPU's gather. */
static AVX2 void gather_u8_avx2(uint8_t *out, const uint8_t *table, size_t table_size,
                                const uint32_t *keys, size_t count)
{
    uint8_t padded[16] = {0};
    size_t i = 0;
    if (table_size <= sizeof padded && count >= LANES) {
        memcpy(padded, table, table_size);
        __m256i entries = lookup_table(padded);
        for (; i + LANES <= count; i += LANES) {
            __m256i indexes = narrow(load(keys + i), load(keys + i + 8), load(keys + i + 16),
                                     load(keys + i + 24));
            store(out + i, _mm256_shuffle_epi8(entries, indexes));
        }
    }
    if (i < count) gather_u8(out + i, table, table_size, keys + i, count - i);
}

/* Tries only the places where the part's first and last bytes both fit. Text that keeps raising
 * false hopes goes to the portable search, which is linear. */
static AVX2 size_t find_avx2(weir_str text, weir_str part)
{
    enum { MAX_FALSE_HOPES = 32 };
    if (part.len == 0 || text.len < part.len - 1 + LANES) return find(text, part);

    __m256i first = _mm256_set1_epi8(part.ptr[0]), last = _mm256_set1_epi8(part.ptr[part.len - 1]);
    size_t final = text.len - (part.len - 1) - LANES, false_hopes = 0;
    for (size_t at = 0;; at = WEIR_MIN(at + LANES, final)) {
        __m256i starts = _mm256_cmpeq_epi8(load(text.ptr + at), first);
        __m256i ends = _mm256_cmpeq_epi8(load(text.ptr + at + part.len - 1), last);
        uint32_t hopes = _mm256_movemask_epi8(_mm256_and_si256(starts, ends));
        for (; hopes != 0; hopes &= hopes - 1) {
            size_t offset = at + __builtin_ctz(hopes);
            if (memcmp(text.ptr + offset, part.ptr, part.len) == 0) return offset;
            if (++false_hopes == MAX_FALSE_HOPES) return find(text, part);
        }
        if (at == final) return WEIR_NOT_FOUND;
    }
}

/* For each of 32 bytes, how far it is outside [low, low + width]. */
static inline AVX2 __m256i outside(const char *at, __m256i low, __m256i width)
{
    return _mm256_subs_epu8(_mm256_sub_epi8(load(at), low), width);
}

static AVX2 bool has_window_avx2(weir_str text, const weir_window *window)
{
    /* A window shorter than three tests one of its bytes more than once. */
    size_t last = window->length - 1U, middle = last / 2;
    if (text.len < last + LANES) return has_window(text, window);

    const uint8_t *low = window->low, *high = window->high;
    __m256i low0 = _mm256_set1_epi8((char)low[0]), low1 = _mm256_set1_epi8((char)low[middle]),
            low2 = _mm256_set1_epi8((char)low[last]);
    __m256i width0 = _mm256_set1_epi8((char)(high[0] - low[0])),
            width1 = _mm256_set1_epi8((char)(high[middle] - low[middle])),
            width2 = _mm256_set1_epi8((char)(high[last] - low[last]));
    size_t final = text.len - last - LANES;
    for (size_t at = 0;; at = WEIR_MIN(at + LANES, final)) {
        __m256i miss = _mm256_or_si256(outside(text.ptr + at, low0, width0),
                                       outside(text.ptr + at + middle, low1, width1));
        miss = _mm256_or_si256(miss, outside(text.ptr + at + last, low2, width2));
        if (_mm256_movemask_epi8(_mm256_cmpeq_epi8(miss, _mm256_setzero_si256())) != 0) return true;
        if (at == final) return false;
    }
}

static const weir_kernel_set avx2_kernels = {
    mask_and_avx2,  mask_or_avx2,   mask_and_not_avx2, mask_count_avx2, compare_i64_avx2,
    equal_u32_avx2, in_set_u8_avx2, gather_u8_avx2,    find_avx2,       has_window_avx2,
};

__attribute__((constructor)) static void choose_kernels(void)
{
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2")) weir_kernels = &avx2_kernels;
}
#endif

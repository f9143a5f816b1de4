#include "arrow/scan.h"

static WEIR_ALWAYS_INLINE void equal_of_width(const char *a, const char *b, size_t b_step,
                                              size_t width, uint32_t count, uint64_t *bits)
{
    for (size_t first = 0; first < count; first += 64) {
        uint64_t word = 0;
        for (size_t i = first, end = WEIR_MIN(first + 64, count); i < end; i++)
            word |= (uint64_t)(memcmp(a + i * width, b + i * b_step, width) == 0) << (i - first);
        bits[first / 64] = word;
    }
}

static void equal_portable(const void *a, const void *b, bool b_is_constant, size_t width,
                           uint32_t count, uint64_t *bits)
{
    size_t b_step = b_is_constant ? 0 : width;
    switch (width) {
    case 1: equal_of_width(a, b, b_step, 1, count, bits); break;
    case 2: equal_of_width(a, b, b_step, 2, count, bits); break;
    case 4: equal_of_width(a, b, b_step, 4, count, bits); break;
    default: equal_of_width(a, b, b_step, 8, count, bits);
    }
}

static uint16_t largest_key_portable(const uint16_t *keys, uint32_t count)
{
    uint16_t largest = 0;
    for (uint32_t i = 0; i < count; i++)
        largest = WEIR_MAX(largest, keys[i]);
    return largest;
}

static bool never_falls_portable(const uint32_t *values, uint32_t count)
{
    bool falls = false;
    for (uint32_t i = 1; i < count; i++)
        falls |= values[i] < values[i - 1];
    return !falls;
}

static void put(void *out, size_t width, size_t index, uint32_t value)
{
    if (width == sizeof(uint16_t))
        ((uint16_t *)out)[index] = (uint16_t)value;
    else
        ((uint32_t *)out)[index] = value;
}

static bool subtract_portable(const uint32_t *values, const uint64_t *bits, uint32_t count,
                              size_t width, void *out)
{
    uint32_t signs = 0;
    put(out, width, 0, values[0]);
    for (size_t i = 0; i + 1 < count; i++) {
        uint32_t difference = values[i + 1] - values[i] * (uint32_t)(bits[i / 64] >> i % 64 & 1);
        put(out, width, i + 1, difference);
        signs |= difference;
    }
    return signs <= INT32_MAX;
}

const weir_scans weir_scans_portable = {equal_portable, largest_key_portable, never_falls_portable,
                                        subtract_portable};
const weir_scans *weir_scan = &weir_scans_portable;

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

static AVX2 WEIR_ALWAYS_INLINE __m256i load(const void *at)
{
    return _mm256_loadu_si256(at);
}

/* A bit for each element in 32 bytes. */
static AVX2 WEIR_ALWAYS_INLINE uint32_t equal_lanes(__m256i a, __m256i b, size_t width)
{
    if (width == 1) return _mm256_movemask_epi8(_mm256_cmpeq_epi8(a, b));
    if (width == 4) return _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(a, b)));
    if (width == 8) return _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(a, b)));
    __m256i equal = _mm256_cmpeq_epi16(a, b);
    return _mm_movemask_epi8(
        _mm_packs_epi16(_mm256_castsi256_si128(equal), _mm256_extracti128_si256(equal, 1)));
}

static AVX2 WEIR_ALWAYS_INLINE void equal_vectors(const char *a, const char *b, size_t b_step,
                                                  size_t width, uint32_t count, uint64_t *bits)
{
    for (size_t first = 0; first < count; first += 64) {
        uint64_t word = 0;
        for (size_t i = first, end = WEIR_MIN(first + 64, count); i < end; i += 32 / width)
            word |= (uint64_t)equal_lanes(load(a + i * width), load(b + i * b_step), width)
                    << (i - first);
        bits[first / 64] = word;
    }
    if (count % 64 != 0) bits[count / 64] &= (UINT64_C(1) << count % 64) - 1;
}

static AVX2 void equal_avx2(const void *a, const void *b, bool b_is_constant, size_t width,
                            uint32_t count, uint64_t *bits)
{
    char repeated[32];
    size_t b_step = b_is_constant ? 0 : width;
    if (b_is_constant) {
        for (size_t i = 0; i < sizeof repeated; i++)
            repeated[i] = ((const char *)b)[i & (width - 1)];
        b = repeated;
    }
    switch (width) {
    case 1: equal_vectors(a, b, b_step, 1, count, bits); break;
    case 2: equal_vectors(a, b, b_step, 2, count, bits); break;
    case 4: equal_vectors(a, b, b_step, 4, count, bits); break;
    default: equal_vectors(a, b, b_step, 8, count, bits);
    }
}

static AVX2 uint16_t largest_key_avx2(const uint16_t *keys, uint32_t count)
{
    uint32_t whole = count - count % 16;
    __m256i largest = _mm256_setzero_si256();
    for (uint32_t i = 0; i < whole; i += 16)
        largest = _mm256_max_epu16(largest, load(keys + i));
    uint16_t lanes[17];
    _mm256_storeu_si256((__m256i *)lanes, largest);
    lanes[16] = largest_key_portable(keys + whole, count - whole);
    return largest_key_portable(lanes, WEIR_COUNT_OF(lanes));
}

static AVX2 bool never_falls_avx2(const uint32_t *values, uint32_t count)
{
    __m256i falls = _mm256_setzero_si256();
    uint32_t i = 0;
    for (; count - i > 8; i += 8) {
        __m256i next = load(values + i + 1);
        falls = _mm256_or_si256(falls,
                                _mm256_xor_si256(_mm256_max_epu32(load(values + i), next), next));
    }
    return _mm256_testz_si256(falls, falls) && never_falls_portable(values + i, count - i);
}

static AVX2 bool subtract_avx2(const uint32_t *values, const uint64_t *bits, uint32_t count,
                               size_t width, void *out)
{
    const __m256i lanes = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
    uint32_t negative = 0;
    put(out, width, 0, values[0]);
    for (size_t i = 0; i + 1 < count; i += 8) {
        uint8_t chosen = ((const uint8_t *)bits)[i / 8];
        __m256i mask = _mm256_cmpeq_epi32(_mm256_set1_epi32(chosen) & lanes, lanes);
        __m256i result = _mm256_sub_epi32(load(values + i + 1), load(values + i) & mask);
        negative |= _mm256_movemask_ps(_mm256_castsi256_ps(result)) & chosen;
        if (width == sizeof(uint32_t))
            _mm256_storeu_si256((__m256i *)((uint32_t *)out + i + 1), result);
        else
            _mm_storeu_si128((__m128i *)((uint16_t *)out + i + 1),
                             _mm_packus_epi32(_mm256_castsi256_si128(result),
                                              _mm256_extracti128_si256(result, 1)));
    }
    return negative == 0;
}

__attribute__((constructor)) static void choose_scans(void)
{
    static const weir_scans avx2 = {equal_avx2, largest_key_avx2, never_falls_avx2, subtract_avx2};
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2")) weir_scan = &avx2;
}
#endif

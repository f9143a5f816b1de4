/* The scan that the JSON reader and writer share: most of either's time is spent within strings. */
#pragma once

#include "base/macros.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Returns the first quote, backslash or control character, or `end`. Strings are short, so an
 * inline loop on the vectors that every x86-64 has beats a call to a wider one. */
static WEIR_ALWAYS_INLINE const char *weir_json_find_special(const char *at, const char *end)
{
#ifdef __SSE2__
    for (; end - at >= (ptrdiff_t)sizeof(__m128i); at += sizeof(__m128i)) {
        __m128i bytes = _mm_loadu_si128((const void *)at);
        __m128i quotes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"'));
        __m128i backslashes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'));
        __m128i controls = _mm_cmpeq_epi8(bytes, _mm_min_epu8(bytes, _mm_set1_epi8(0x1f)));
        int found = _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(quotes, backslashes), controls));
        if (found != 0) return at + __builtin_ctz((unsigned)found);
    }
#endif
    while (at < end && *at != '"' && *at != '\\' && (uint8_t)*at >= 0x20)
        at++;
    return at;
}

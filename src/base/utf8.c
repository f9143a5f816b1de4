/* Telemetry is nearly all ASCII, so a check skips runs of it in words or vectors, and looks at
 * other characters one at a time. */
#include "base/utf8.h"

#include "base/bytes.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define HIGH_BITS UINT64_C(0x8080808080808080)

/* Follows table 3-7 of the Unicode Standard, and its practice of replacing maximal subparts. */
int weir_utf8_measure(weir_str text)
{
    const uint8_t *bytes = (const uint8_t *)text.ptr;
    uint8_t first = bytes[0];
    if (first < 0x80) return 1;
    if (first < 0xc2 || first > 0xf4) return -1;

    int length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    uint8_t low = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    uint8_t high = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    for (int i = 1; i < length; i++, low = 0x80, high = 0xbf)
        if ((size_t)i == text.len || bytes[i] < low || bytes[i] > high) return -i;
    return length;
}

static WEIR_ALWAYS_INLINE size_t skip_ascii_words(weir_str text, size_t at)
{
    while (text.len - at >= 8 && (weir_load_u64(text.ptr + at) & HIGH_BITS) == 0)
        at += 8;
    if (text.len - at < 8 && text.len >= 8 &&
        (weir_load_u64(text.ptr + text.len - 8) & HIGH_BITS) == 0)
        return text.len;
    while (at < text.len && (uint8_t)text.ptr[at] < 0x80)
        at++;
    return at;
}

/* Moves `*at` past characters that are not ASCII. False if it stops at the end or at a fault. */
static WEIR_ALWAYS_INLINE bool skip_wide(weir_str text, size_t *at)
{
    while (*at < text.len) {
        if ((uint8_t)text.ptr[*at] < 0x80) return true;
        int length = weir_utf8_measure(weir_str_skip(text, *at));
        if (length < 0) break;
        *at += (size_t)length;
    }
    return false;
}

size_t weir_utf8_valid_prefix_portable(weir_str text)
{
    size_t at = 0;
    do
        at = skip_ascii_words(text, at);
    while (skip_wide(text, &at));
    return at;
}

static size_t (*valid_prefix)(weir_str text) = weir_utf8_valid_prefix_portable;

#ifdef __x86_64__
__attribute__((target("avx2"))) static size_t valid_prefix_avx2(weir_str text)
{
    size_t at = 0;
    do {
        while (text.len - at >= sizeof(__m256i) &&
               _mm256_movemask_epi8(_mm256_loadu_si256((const void *)(text.ptr + at))) == 0)
            at += sizeof(__m256i);
        at = skip_ascii_words(text, at);
    } while (skip_wide(text, &at));
    return at;
}

__attribute__((constructor)) static void choose_kernel(void)
{
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2")) valid_prefix = valid_prefix_avx2;
}
#endif

size_t weir_utf8_valid_prefix(weir_str text)
{
    return valid_prefix(text);
}

void weir_utf8_write_repaired(weir_writer *writer, weir_str text)
{
    for (;;) {
        size_t valid = valid_prefix(text);
        weir_write(writer, text.ptr, valid);
        if (valid == text.len) return;
        text = weir_str_skip(text, valid);
        text = weir_str_skip(text, (size_t)-weir_utf8_measure(text));
        weir_write_text(writer, WEIR_UTF8_REPLACEMENT);
    }
}

char *weir_utf8_put(char *at, uint32_t code_point)
{
    static const uint8_t first_bits[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    *at++ = (char)(first_bits[more] | code_point >> 6 * more);
    while (more-- > 0)
        *at++ = (char)(0x80 | (code_point >> 6 * more & 0x3f));
    return at;
}

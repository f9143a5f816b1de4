/* A borrowed run of bytes, text or not. It has no terminator; `ptr` may be NULL when empty. */
#pragma once

#include "base/macros.h"

#include <string.h>

typedef struct weir_str {
    const char *ptr;
    size_t len;
} weir_str;

#define WEIR_STR_INIT(literal) {"" literal, sizeof(literal) - 1} /* For static tables. */
#define WEIR_STR(literal) ((weir_str)WEIR_STR_INIT(literal))
#define WEIR_STR_ARGS(s) (int)(s).len, (s).len > 0 ? (s).ptr : "" /* For "%.*s". */

/* NULL gives the empty string. */
static inline weir_str weir_str_of(const char *text)
{
    return (weir_str){text, text != NULL ? strlen(text) : 0};
}

static inline bool weir_str_equal(weir_str a, weir_str b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

static inline bool weir_str_is(weir_str s, const char *text)
{
    return weir_str_equal(s, weir_str_of(text));
}

/* The first `count` bytes, and all but those. Both stop at the end of `s`. */
static inline weir_str weir_str_head(weir_str s, size_t count)
{
    return (weir_str){s.ptr, WEIR_MIN(count, s.len)};
}

static inline weir_str weir_str_skip(weir_str s, size_t count)
{
    count = WEIR_MIN(count, s.len);
    return count == 0 ? s : (weir_str){s.ptr + count, s.len - count};
}

static inline bool weir_str_starts_with(weir_str s, weir_str prefix)
{
    return weir_str_equal(weir_str_head(s, prefix.len), prefix);
}

static inline bool weir_str_ends_with(weir_str s, weir_str suffix)
{
    return s.len >= suffix.len && weir_str_equal(weir_str_skip(s, s.len - suffix.len), suffix);
}

/* Orders bytewise, as memcmp does. */
int weir_str_compare(weir_str a, weir_str b);
/* Ignores the case of ASCII letters. */
bool weir_str_equal_nocase(weir_str a, weir_str b);
/* Without ASCII white space at either end. */
weir_str weir_str_trim(weir_str s);
/* Returns what precedes the first `separator` and leaves what follows it in `*rest`. With no
 * separator it returns everything. */
weir_str weir_str_cut(weir_str *rest, char separator);

/* Decimal digits and nothing else, after a sign for the signed one. False on overflow. */
WEIR_NODISCARD bool weir_str_to_u64(weir_str s, uint64_t *out);
WEIR_NODISCARD bool weir_str_to_i64(weir_str s, int64_t *out);

/* Finds the valid word nearest to a mistyped one. Start with {.typed = word}, offer each valid
 * word, then read `best`, which stays NULL if none is close. */
typedef struct weir_suggestion {
    weir_str typed;
    const char *best;
    size_t distance;
} weir_suggestion;

void weir_suggestion_offer(weir_suggestion *suggestion, const char *candidate);

static inline bool weir_is_line_break(char c)
{
    return c == '\n' || c == '\r';
}

/* Whether the byte at `index` is the last of a line break: LF, CR LF, or CR alone. */
static inline bool weir_str_ends_line_at(weir_str text, size_t index)
{
    return weir_is_line_break(text.ptr[index]) &&
           !weir_str_starts_with(weir_str_skip(text, index), WEIR_STR("\r\n"));
}

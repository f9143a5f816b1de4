#include "base/str.h"

enum { SUGGESTION_MAX_LENGTH = 64 };

static char lower(char c)
{
    return c >= 'A' && c <= 'Z' ? (char)(c + ('a' - 'A')) : c;
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

int weir_str_compare(weir_str a, weir_str b)
{
    size_t shared = WEIR_MIN(a.len, b.len);
    int order = shared > 0 ? memcmp(a.ptr, b.ptr, shared) : 0;
    return order != 0 ? order : (a.len > b.len) - (a.len < b.len);
}

bool weir_str_equal_nocase(weir_str a, weir_str b)
{
    if (a.len != b.len) return false;
    for (size_t i = 0; i < a.len; i++) {
        if (lower(a.ptr[i]) != lower(b.ptr[i])) return false;
    }
    return true;
}

weir_str weir_str_trim(weir_str s)
{
    while (s.len > 0 && is_space(s.ptr[0]))
        s = weir_str_skip(s, 1);
    while (s.len > 0 && is_space(s.ptr[s.len - 1]))
        s.len--;
    return s;
}

weir_str weir_str_cut(weir_str *rest, char separator)
{
    const char *at = rest->len > 0 ? memchr(rest->ptr, separator, rest->len) : NULL;
    weir_str head = {rest->ptr, at != NULL ? (size_t)(at - rest->ptr) : rest->len};
    *rest = weir_str_skip(*rest, head.len + 1);
    return head;
}

bool weir_str_to_u64(weir_str s, uint64_t *out)
{
    uint64_t value = 0;
    for (size_t i = 0; i < s.len; i++) {
        unsigned digit = (unsigned char)s.ptr[i] - (unsigned)'0';
        if (digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *out = value;
    return s.len > 0;
}

bool weir_str_to_i64(weir_str s, int64_t *out)
{
    bool negative = s.len > 0 && s.ptr[0] == '-';
    bool has_sign = negative || (s.len > 0 && s.ptr[0] == '+');
    uint64_t magnitude;
    if (!weir_str_to_u64(weir_str_skip(s, has_sign), &magnitude)) return false;
    if (magnitude > (uint64_t)INT64_MAX + negative) return false;
    *out = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

/* Levenshtein distance, ignoring case, one row at a time. */
static size_t edit_distance(weir_str a, weir_str b)
{
    size_t row[SUGGESTION_MAX_LENGTH + 1];
    for (size_t j = 0; j <= b.len; j++)
        row[j] = j;
    for (size_t i = 0; i < a.len; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.len; j++) {
            size_t replace = diagonal + (lower(a.ptr[i]) != lower(b.ptr[j]));
            size_t add_or_drop = WEIR_MIN(row[j], row[j + 1]) + 1;
            diagonal = row[j + 1];
            row[j + 1] = WEIR_MIN(replace, add_or_drop);
        }
    }
    return row[b.len];
}

void weir_suggestion_offer(weir_suggestion *suggestion, const char *candidate)
{
    weir_str typed = suggestion->typed, word = weir_str_of(candidate);
    if (typed.len > SUGGESTION_MAX_LENGTH || word.len > SUGGESTION_MAX_LENGTH) return;

    size_t distance = edit_distance(typed, word);
    bool close = distance <= (WEIR_MAX(typed.len, word.len) + 2) / 3 ||
                 (typed.len >= 4 && memmem(word.ptr, word.len, typed.ptr, typed.len) != NULL);
    if (close && (suggestion->best == NULL || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

/* The prefilter must never rule out text that PCRE2 would match. */
#include "base/random.h"
#include "opl/prefilter.h"
#include "unit/test.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

static bool rules_out(const char *pattern, const char *text)
{
    opl_prefilter prefilter = weir_opl_prefilter_for(weir_str_of(pattern));
    return !opl_may_match(&prefilter, weir_str_of(text));
}

TEST(common_patterns_get_a_useful_window)
{
    assert_true(rules_out("[0-9]+[.][0-9]+[.][0-9]+[.][0-9]+", "org.apache.v2.app took 15 ms."));
    assert_true(rules_out("\\d{3}-\\d{2}", "a-1 and 2-b"));
    assert_true(rules_out(".*password.*", "say the word"));
    assert_true(rules_out("(GET|POST) /api", "GET /cart"));
    assert_false(rules_out("(?i)password", "PASSWORD"));
    assert_false(rules_out("password|token", "token"));
}

static void append_some(weir_random *random, const char *const *parts, size_t count, size_t most,
                        char *out)
{
    *out = '\0';
    for (uint64_t n = 1 + weir_random_below(random, most); n > 0; n--)
        out = stpcpy(out, parts[weir_random_below(random, count)]);
}

TEST(random_patterns_lose_no_match)
{
    static const char *const pieces[] = {
        "b",    "b",     "c",     "c",      "1",           "-",         ".",       "\\.",  "\\d",
        "\\w",  "\\b",   "é",     "[bc]",   "[b-c]",       "[^b]",      "[-b]",    "[b-]", "[]b]",
        "[.]",  "[\\d]", "[--1]", "[b-c-]", "+",           "*",         "?",       "{2}",  "{0}",
        "{1,}", "{4}",   "{,2}",  "{0,1}",  "{",           "}",         "(",       ")",    "(b|c)",
        "(?:",  "(?i)",  "(?x) ", "(?=",    "|",           "^",         "$",       "[",    "]",
        "\\Q",  "\\E",   "\\x62", "(?#b)",  "[[:digit:]]", "(*ACCEPT)", "[b-c-1]", "\\-"};
    static const char *const letters[] = {"b", "b", "c", "c", "B", "1",
                                          "-", ".", "é", "٣", "]", "{"};

    weir_random random = {1};
    size_t matched = 0, ruled_out = 0;
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    for (size_t round = 0; round < 30000; round++) {
        char pattern[128], text[32];
        append_some(&random, pieces, WEIR_COUNT_OF(pieces), 6, pattern);
        int error;
        size_t at;
        pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                                         PCRE2_UTF | PCRE2_UCP, &error, &at, NULL);
        for (size_t i = 0; code != NULL && i < 20; i++) {
            append_some(&random, letters, WEIR_COUNT_OF(letters), 8, text);
            bool out = rules_out(pattern, text);
            bool match = pcre2_match(code, (PCRE2_SPTR)text, strlen(text), 0, 0, data, NULL) >= 0;
            if (out && match) fail_msg("%s matches %s", pattern, text);
            matched += match;
            ruled_out += out;
        }
        pcre2_code_free(code);
    }
    pcre2_match_data_free(data);
    assert_true(matched > 10000 && ruled_out > 10000);
}

TEST_MAIN(cmocka_unit_test(common_patterns_get_a_useful_window),
          cmocka_unit_test(random_patterns_lose_no_match))

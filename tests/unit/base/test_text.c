/* UTF-8, hex, base64, numbers and times. */
#include "base/bytes.h"
#include "base/encoding.h"
#include "base/number.h"
#include "base/random.h"
#include "base/time.h"
#include "base/utf8.h"
#include "unit/test.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define FFFD WEIR_UTF8_REPLACEMENT

TEST(every_scalar_value_is_valid_and_no_surrogate_is)
{
    for (uint32_t code_point = 0; code_point <= 0x110000; code_point++) {
        char bytes[WEIR_UTF8_MAX_BYTES];
        weir_str text = {bytes, (size_t)(weir_utf8_put(bytes, code_point) - bytes)};
        bool scalar = code_point < 0xd800 || (code_point > 0xdfff && code_point <= 0x10ffff);
        if (weir_utf8_is_valid(text) != scalar) fail_msg("U+%X", code_point);
    }
}

TEST(both_kernels_find_a_fault_at_every_offset)
{
    static const char *const faults[] = {"\x80",     "\xc0\xaf", "\xe0\x9f\xbf", "\xf0\x8f\xbf\xbf",
                                         "\xe2\x98", "\xff"};
    for (size_t length = 0; length < 100; length++) {
        for (size_t at = 0; at + 4 <= length; at++) {
            char text[100];
            memset(text, 'a', sizeof text);
            if (at >= 10 && length % 2) memcpy(text + at - 10, (char[]){'\xe2', '\x98', '\x83'}, 3);
            assert_true(weir_utf8_is_valid((weir_str){text, length}));
            weir_str fault = weir_str_of(faults[(at + length) % WEIR_COUNT_OF(faults)]);
            size_t place = at + 4 == length ? length - fault.len : at;
            memcpy(text + place, fault.ptr, fault.len);
            assert_int_equal(weir_utf8_valid_prefix((weir_str){text, length}), place);
            assert_int_equal(weir_utf8_valid_prefix_portable((weir_str){text, length}), place);
        }
    }
}

TEST(repair_replaces_each_maximal_subpart)
{
    weir_pool pool = {0};
    weir_writer out = weir_writer_on(&pool);
    weir_utf8_write_repaired(&out,
                             WEIR_STR("g\xf1\x80\x80\xe1\x80\xc2h\x80i\xed\xa0\x80é\xe2\x98"));
    assert_str(weir_writer_str(&out), "g" FFFD FFFD FFFD "h" FFFD "i" FFFD FFFD FFFD "é" FFFD);
    weir_writer_release(&out);
    weir_pool_finish(&pool);
}

TEST(hex_and_base64_match_rfc_4648)
{
    static const char *const encoded[] = {"",         "Zg==",     "Zm8=",    "Zm9v",
                                          "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
    char out[16];
    size_t length;
    for (size_t i = 0; i < WEIR_COUNT_OF(encoded); i++) {
        weir_base64_encode((weir_str){"foobar", i}, out);
        assert_str(((weir_str){out, weir_base64_size(i)}), encoded[i]);
        assert_true(weir_base64_decode(weir_str_of(encoded[i]), out, &length));
        assert_true(weir_str_equal((weir_str){out, length}, (weir_str){"foobar", i}));
    }
    assert_true(weir_base64_decode(WEIR_STR("-_8"), out, &length));
    assert_str(((weir_str){out, length}), "\xfb\xff");
    static const char *const malformed[] = {"Z", "Zg=", "Z===", "Zg==Zg==", "Z g="};
    for (size_t i = 0; i < WEIR_COUNT_OF(malformed); i++)
        assert_false(weir_base64_decode(weir_str_of(malformed[i]), out, &length));

    weir_hex_encode(WEIR_STR("\x01\xab"), out);
    assert_memory_equal(out, "01ab", 4);
    assert_true(weir_hex_decode(WEIR_STR("aB0F"), out));
    assert_memory_equal(out, "\xab\x0f", 2);
    assert_false(weir_hex_decode(WEIR_STR("abc"), out));
    assert_false(weir_hex_decode(WEIR_STR("0g"), out));
}

TEST(numbers_are_written_as_javascript_writes_them)
{
    static const struct {
        double value;
        const char *text;
    } cases[] = {
        {0, "0"},
        {-0.0, "-0"},
        {100, "100"},
        {-0.25, "-0.25"},
        {0.1 + 0.2, "0.30000000000000004"},
        {1e20, "100000000000000000000"},
        {1e21, "1e+21"},
        {1e-6, "0.000001"},
        {1.5e-7, "1.5e-7"},
        {1e23, "1e+23"},
        {DBL_MAX, "1.7976931348623157e+308"},
        {DBL_TRUE_MIN, "5e-324"},
        {0x1p-44, "5.684341886080802e-14"},
        {NAN, "NaN"},
        {-INFINITY, "-Infinity"},
    };
    char text[WEIR_NUMBER_SIZE];
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++)
        assert_str(((weir_str){text, weir_format_double(cases[i].value, text)}), cases[i].text);
    assert_str(((weir_str){text, weir_format_i64(INT64_MIN, text)}), "-9223372036854775808");
    assert_str(((weir_str){text, weir_format_u64(UINT64_MAX, text)}), "18446744073709551615");
}

TEST(doubles_agree_with_the_c_library_both_ways)
{
    weir_random random = {1};
    for (int i = 0; i < 20000; i++) {
        uint64_t bits = weir_random_next(&random);
        double value = i % 2 ? weir_load_double(&bits) : (double)(bits >> i % 64) / pow(10, i % 23),
               read;
        if (isnan(value)) continue;
        char text[64];
        size_t length = weir_format_double(value, text);
        assert_true(strtod(text, NULL) == value);
        assert_true(weir_parse_double((weir_str){text, length}, &read) && read == value);

        snprintf(text, sizeof text, "%.*e", i % 30, value);
        assert_true(weir_parse_double(weir_str_of(text), &read) && read == strtod(text, NULL));
    }
}

TEST(a_digit_far_past_a_tie_decides_the_rounding)
{
    char text[1024];
    double value;
    snprintf(text, sizeof text, "9007199254740993.%0900d", 0);
    assert_true(weir_parse_double(weir_str_of(text), &value) && value == 0x1p53);
    snprintf(text, sizeof text, "9007199254740993.%0900d", 1);
    assert_true(weir_parse_double(weir_str_of(text), &value) && value == 0x1p53 + 2);

    assert_true(weir_parse_double(WEIR_STR("-1e99999999999999999999"), &value) &&
                value == -INFINITY);
    static const char *const malformed[] = {"",   ".",    "-",   "1e",      "1,5",
                                            " 1", "0x10", "+-1", "infinite"};
    for (size_t i = 0; i < WEIR_COUNT_OF(malformed); i++)
        assert_false(weir_parse_double(weir_str_of(malformed[i]), &value));
}

TEST(scaled_numbers_are_exact)
{
    weir_scaled number;
    assert_true(weir_parse_scaled(WEIR_STR("1.700000000123456789e9"), 9, &number) && number.exact);
    assert_int_equal(number.magnitude, 1700000000123456789);
    assert_true(weir_parse_scaled(WEIR_STR("-2.59"), 1, &number) && number.negative &&
                !number.exact);
    assert_int_equal(number.magnitude, 25);
    assert_true(weir_parse_scaled(WEIR_STR("0e999999999"), 0, &number) && number.magnitude == 0);
    assert_true(weir_parse_scaled(WEIR_STR("18446744073709551615"), 0, &number));
    assert_false(weir_parse_scaled(WEIR_STR("18446744073709551616"), 0, &number));
}

TEST(times_agree_with_the_c_library_over_their_whole_range)
{
    weir_random random = {2};
    for (int i = 0; i < 20000; i++) {
        int64_t unix_ns = i == 0   ? INT64_MIN
                          : i == 1 ? INT64_MAX
                                   : (int64_t)weir_random_next(&random),
                read;
        time_t seconds = unix_ns / 1000000000 - (unix_ns % 1000000000 < 0);
        char text[WEIR_TIME_SIZE], expected[WEIR_TIME_SIZE];
        size_t length = weir_time_format(unix_ns, text);
        assert_memory_equal(
            text, expected,
            strftime(expected, sizeof expected, "%FT%T", gmtime_r(&seconds, &(struct tm){0})));
        assert_true(weir_time_parse((weir_str){text, length}, &read) && read == unix_ns);
    }
}

TEST(times_are_read_in_their_common_forms)
{
    static const char *const forms[][2] = {
        {"2024-02-29T12:00:00.50+05:30", "2024-02-29T06:30:00.5Z"},
        {"2024-02-29 12:00:00-0100", "2024-02-29T13:00:00Z"},
        {"2016-12-31t23:59:60z", "2017-01-01T00:00:00Z"},
        {"1969-12-31T23:59:59.9999999999", "1969-12-31T23:59:59.999999999Z"},
        {"2000-02-29", "2000-02-29T00:00:00Z"},
    };
    int64_t unix_ns;
    char text[WEIR_TIME_SIZE];
    for (size_t i = 0; i < WEIR_COUNT_OF(forms); i++) {
        assert_true(weir_time_parse(weir_str_of(forms[i][0]), &unix_ns));
        assert_str(((weir_str){text, weir_time_format(unix_ns, text)}), forms[i][1]);
    }
    static const char *const malformed[] = {"",
                                            "1900-02-29",
                                            "2024-13-01",
                                            "2024-01-01T24:00:00Z",
                                            "2024-01-01T00:00:00.Z",
                                            "2024-01-01T00:00:00+01:",
                                            "2024-01-01T00:00:00Zx",
                                            "2262-04-11T23:47:16.854775808Z"};
    for (size_t i = 0; i < WEIR_COUNT_OF(malformed); i++)
        assert_false(weir_time_parse(weir_str_of(malformed[i]), &unix_ns));
}

TEST_MAIN(cmocka_unit_test(every_scalar_value_is_valid_and_no_surrogate_is),
          cmocka_unit_test(both_kernels_find_a_fault_at_every_offset),
          cmocka_unit_test(repair_replaces_each_maximal_subpart),
          cmocka_unit_test(hex_and_base64_match_rfc_4648),
          cmocka_unit_test(numbers_are_written_as_javascript_writes_them),
          cmocka_unit_test(doubles_agree_with_the_c_library_both_ways),
          cmocka_unit_test(a_digit_far_past_a_tie_decides_the_rounding),
          cmocka_unit_test(scaled_numbers_are_exact),
          cmocka_unit_test(times_agree_with_the_c_library_over_their_whole_range),
          cmocka_unit_test(times_are_read_in_their_common_forms))

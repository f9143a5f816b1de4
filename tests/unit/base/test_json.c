#include "base/json_reader.h"
#include "base/json_writer.h"
#include "base/utf8.h"
#include "unit/test.h"

#include <math.h>

static weir_status read_whole(const char *text, uint32_t max_depth, weir_json_value *value,
                              weir_error *err)
{
    weir_json_reader reader = weir_json_reader_on(weir_str_of(text), max_depth);
    if (weir_json_read(&reader, value)) weir_json_skip(&reader, value);
    return weir_json_finish(&reader, err);
}

static weir_json_value value_of(const char *text)
{
    weir_error err;
    weir_json_value value;
    assert_ok(read_whole(text, 8, &value, &err), err);
    return value;
}

TEST(members_are_pulled_and_values_may_follow_each_other)
{
    weir_json_reader reader =
        weir_json_reader_on(WEIR_STR(" {\"a\" : [ {}, [1] ], \"b\":-1.5e3}{}\r\ntrue "), 3);
    weir_json_value key, value;
    assert_true(weir_json_read(&reader, &value) && value.kind == WEIR_JSON_OBJECT);
    assert_true(weir_json_next_member(&reader, &key, &value));
    weir_json_skip(&reader, &value);
    assert_str(key.text, "a");
    assert_str(value.text, "[ {}, [1] ]");
    assert_true(weir_json_next_member(&reader, &key, &value) && !value.integral);
    assert_str(value.text, "-1.5e3");
    assert_false(weir_json_next_member(&reader, &key, &value));

    assert_true(weir_json_more(&reader) && weir_json_read(&reader, &value));
    assert_false(weir_json_next_member(&reader, &key, &value));
    assert_true(weir_json_read(&reader, &value) && value.kind == WEIR_JSON_TRUE);
    assert_false(weir_json_more(&reader));
    assert_int_equal(weir_json_finish(&reader, NULL), WEIR_OK);
}

TEST(a_fault_has_a_place_and_a_cause)
{
    static const char *const cases[][2] = {
        {"", "line 1, column 1: the text ends too soon"},
        {"{\"é\":1,\n  }", "line 2, column 3: expected a key"},
        {"[\"é\" 2]", "line 1, column 6: expected ',' or ']'"},
        {"[1,]", "expected a value"},
        {"[,1]", "expected a value"},
        {"[{}{}]", "expected ','"},
        {"{\"a\" 1}", "expected ':'"},
        {"{\"a\":1]", "expected ',' or '}'"},
        {"01", "invalid number"},
        {"-", "invalid number"},
        {"1.", "invalid number"},
        {"1e+", "invalid number"},
        {"nul", "expected a value"},
        {"1 2", "unexpected text"},
        {"\"a\nb\"", "control character"},
        {"\"\\x\"", "invalid escape"},
        {"\"\\u12\"", "invalid escape"},
        {"\"more than sixteen bytes", "ends too soon"},
        {"[[[[]]]]", "column 4: arrays and objects are nested too deeply; the limit is 3"},
    };
    weir_error err;
    weir_json_value value;
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++) {
        assert_int_equal(read_whole(cases[i][0], 3, &value, &err), WEIR_INVALID);
        assert_contains(err.message, cases[i][1]);
    }
    assert_ok(read_whole("[[[]]]", 3, &value, &err), err);
}

TEST(escapes_and_surrogates_are_decoded)
{
    weir_json_value value =
        value_of("\"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u00e9\\ud83d\\uDE00 \\ud83d\\u0041\\ude00\"");
    char text[64];
    assert_str(((weir_str){text, weir_json_unescape(&value, text)}),
               "\"\\/\b\f\n\r\té😀 " WEIR_UTF8_REPLACEMENT "A" WEIR_UTF8_REPLACEMENT);
}

static bool is_i64(const char *text, int64_t *out)
{
    weir_json_value value = value_of(text);
    return weir_json_to_i64(&value, out);
}

TEST(integers_are_exact_to_64_bits)
{
    int64_t number;
    assert_true(is_i64("9223372036854775807", &number) && number == INT64_MAX);
    assert_true(is_i64("\"-9223372036854775808\"", &number) && number == INT64_MIN);
    assert_true(is_i64("1.700000000000000001e18", &number) && number == 1700000000000000001);
    assert_false(is_i64("9223372036854775808", &number));
    assert_false(is_i64("1.5", &number));
    assert_false(is_i64("\"\"", &number));
    assert_false(is_i64("true", &number));

    uint64_t natural;
    weir_json_value largest = value_of("18446744073709551615"), negative = value_of("-1");
    assert_true(weir_json_to_u64(&largest, &natural) && natural == UINT64_MAX);
    assert_false(weir_json_to_u64(&negative, &natural));
}

TEST(the_writer_places_commas_and_keeps_any_bytes_within_their_string)
{
    weir_pool pool = {0};
    weir_writer out = weir_writer_on(&pool);
    weir_write_byte(&out, '{');
    weir_json_write_key(&out, WEIR_STR("{"));
    weir_json_write_string(&out, WEIR_STR("\"\\\n\0é\xe2\x98\"["));
    weir_json_write_key(&out, WEIR_STR("list"));
    weir_write_byte(&out, '[');
    for (int i = 0; i < 2; i++) {
        weir_json_write_comma(&out);
        weir_json_write_double(&out, i == 0 ? 0.5 : NAN);
    }
    weir_write_text(&out, "]}");
    assert_str(weir_writer_str(&out), "{\"{\":\"\\\"\\\\\\n\\u0000é" WEIR_UTF8_REPLACEMENT
                                      "\\\"[\",\"list\":[0.5,\"NaN\"]}");
    weir_writer_release(&out);
    weir_pool_finish(&pool);
}

TEST_MAIN(cmocka_unit_test(members_are_pulled_and_values_may_follow_each_other),
          cmocka_unit_test(a_fault_has_a_place_and_a_cause),
          cmocka_unit_test(escapes_and_surrogates_are_decoded),
          cmocka_unit_test(integers_are_exact_to_64_bits),
          cmocka_unit_test(the_writer_places_commas_and_keeps_any_bytes_within_their_string))

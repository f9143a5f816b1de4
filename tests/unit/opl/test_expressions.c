/* What expressions give, as a value and as a condition, on one log record in both forms. */
#include "pdata/text.h"
#include "unit/opl/harness.h"
#include "unit/pdata/sample.h"
#include "unit/test.h"

#include <math.h>

static const char record[] =
    "{'resourceLogs':[{'resource':{'attributes':[{'key':'r','value':{'intValue':3}}]},"
    "'scopeLogs':[{'scope':{'name':'lib'},'logRecords':[{'timeUnixNano':5,'severityNumber':9,"
    "'traceId':'0102030405060708090a0b0c0d0e0f10','body':{'stringValue':'Hello, wörld'},"
    "'attributes':[{'key':'i','value':{'intValue':7}},{'key':'d','value':{'doubleValue':7.5}},"
    "{'key':'s','value':{'stringValue':'6.7'}},{'key':'b','value':{'boolValue':true}},"
    "{'key':'z','value':{'intValue':0}},{'key':'e','value':{}},"
    "{'key':'y','value':{'bytesValue':'Yf9i'}},"
    "{'key':'m','value':{'kvlistValue':{'values':[{'key':'k','value':{'arrayValue':{'values':"
    "[{'intValue':1},{'stringValue':'two'},{}]}}}]}}}]}]}]}]}";

/* In both texts ' stands for ", and @x for attributes["x"]. A result of "!" is null and a fault. */
typedef struct example {
    const char *expression, *json;
} example;

static const char *expand(weir_arena *arena, const char *text)
{
    weir_writer out = weir_writer_on(arena->pool);
    for (; *text != '\0'; text++) {
        if (*text == '@')
            weir_write_format(&out, "attributes[\"%c\"]", *++text);
        else
            weir_write_byte(&out, *text == '\'' ? '"' : *text);
    }
    const char *kept = weir_arena_copy(arena, weir_writer_str(&out));
    weir_writer_release(&out);
    return kept;
}

static void check_example(weir_batch *batch, example e)
{
    weir_pool *pool = batch->pool;
    weir_arena arena = weir_arena_on(pool);
    weir_writer json = weir_writer_on(pool);
    weir_error err;
    weir_opl_plan *plan;
    weir_opl_state *state;
    weir_vector values;
    weir_opl_selection selection;
    assert_ok(weir_opl_compile_expression(weir_str_of(expand(&arena, e.expression)),
                                          (weir_opl_subject){1 << WEIR_LOGS}, pool, &plan, NULL,
                                          &err),
              err);
    assert_ok(weir_opl_state_create(plan, &(weir_opl_extensions){.clock = {harness_now}}, pool,
                                    &state, &err),
              err);
    assert_ok(weir_opl_evaluate(state, batch, &arena, &values, &err), err);
    weir_value value = weir_vector_row(&values, 0);
    if (weir_opl_state_totals(state).faults == 1) weir_write_byte(&json, '!');
    if (json.len == 0 || value.type > WEIR_TYPE_EMPTY) weir_value_write_json(&json, value);
    if (!weir_str_is(weir_writer_str(&json), expand(&arena, e.json)))
        fail_msg("%s gives %.*s, not %s", e.expression, WEIR_STR_ARGS(weir_writer_str(&json)),
                 e.json);

    assert_ok(weir_opl_select(state, batch, &arena, &selection, &err), err);
    if (selection.chosen != (value.type == WEIR_TYPE_BOOL && value.word.integer))
        fail_msg("%s differs as a condition", e.expression);
    weir_writer_release(&json);
    weir_arena_release(&arena);
    weir_opl_state_destroy(state);
    weir_opl_plan_destroy(plan);
}

static void check_examples(const example *examples, size_t count)
{
    weir_pool pool = {0};
    weir_batch *bytes = sample_from_json(&pool, WEIR_LOGS, record);
    weir_batch *tables = harness_convert(bytes, WEIR_FORM_OTAP);
    for (size_t i = 0; i < count; i++) {
        check_example(bytes, examples[i]);
        check_example(tables, examples[i]);
    }
    weir_batch_unref(bytes);
    weir_batch_unref(tables);
    weir_pool_finish(&pool);
}

#define CHECK(...) \
    check_examples((example[]){__VA_ARGS__}, WEIR_COUNT_OF(((example[]){__VA_ARGS__})))

// clang-format off
TEST(null_is_missing_or_empty_and_logic_has_two_values)
{
    CHECK({"@x == null", "true"}, {"@e == null", "true"}, {"@z == null", "false"},
          {"@x == @e", "true"}, {"null == @x", "true"}, {"@x != 1", "true"}, {"@x < 1", "false"},
          {"@x <= @e", "false"}, {"not(@x > 1)", "true"}, {"@x is Null", "false"},
          {"@e is Null", "true"}, {"severity_text is Null", "true"}, {"exists(@e)", "true"},
          {"exists(@x)", "false"}, {"contains(@x, '')", "false"}, {"@x + 1", "null"},
          {"severity_text is String", "false"}, {"severity_number is Integer", "true"},
          {"severity_text == 'A' or severity_number == 9", "true"}, {"@x as Boolean", "null"},
          {"coalesce(@x, @e, @z, 1)", "0"}, {"@x in (1, null)", "true"}, {"@b and not @x", "true"});
}

TEST(only_what_is_needed_can_fault)
{
    CHECK({"@i is String and contains(@i, 'x')", "false"}, {"@b or 1 / 0 > 1", "true"},
          {"coalesce(@i, 1 / 0)", "7"}, {"coalesce(@x, 1 / 0)", "!"},
          {"not(contains(@i, 'x'))", "!true"}, {"@i or @b", "!true"},
          {"any(attributes, value is String and contains(value, '.'))", "true"},
          {"any(attributes, contains(value, '.'))", "!true"},
          {"lower_case(resource.attributes['r'])", "!"});
}

TEST(numbers_compare_exactly_by_value)
{
    CHECK({"@d > 7", "true"}, {"@i == 7.0", "true"}, {"7 < @d", "true"}, {"8 <= @i", "false"},
          {"@z == 0", "true"}, {"@i == '7'", "false"}, {"@s > 1", "false"}, {"@b == 1", "false"},
          {"9007199254740993 > 9007199254740992.0", "true"}, {"-1 > -1.5", "true"},
          {"9223372036854775807 < 9223372036854775808.0", "true"}, {"0.0 == -0.0", "true"},
          {"0.0 / 0 == 0.0 / 0", "false"}, {"0.0 / 0 >= 0", "false"}, {"0.0 / 0 in (1, 2)", "false"},
          {"@d in (1, 'a', 7.5, true)", "true"}, {"@i in (7.0)", "true"}, {"@i in ()", "false"},
          {"@m not in (1, 'a')", "true"}, {"time_unix_nano > 4", "true"},
          {"time_unix_nano == timestamp'1970-01-01T00:00:00.000000005Z'", "true"},
          {"@m == parse_json('{\\'k\\': [1.0, \\'two\\', null]}')", "true"},
          {"@m == parse_json('{\\'k\\': [1, \\'two\\']}')", "false"},
          {"'HELLO, WÖRLD' =~ body", "true"}, {"body =~ 'hello%'", "false"}, {"@i !~ 'a'", "true"});
}

TEST(arithmetic_wraps_promotes_and_binds_as_usual)
{
    CHECK({"1 + 2 * 3 - 4", "3"}, {"10 - 3 - 2", "5"}, {"-7 / 2", "-3"}, {"-7 % 2", "-1"},
          {"@d * 2", "15"}, {"@d % 2", "1.5"}, {"- -@i", "7"}, {"@i / @z", "!"}, {"@i % 0", "!"},
          {"@s + 1", "!"}, {"9223372036854775807 + 1", "-9223372036854775808"},
          {"-9223372036854775808 / -1", "-9223372036854775808"}, {"-9223372036854775808 % -1", "0"},
          {"severity_number * 1.5", "13.5"}, {"1e3 + .5", "1000.5"}, {"1 + 2 as String", "'3'"},
          {"time_unix_nano + 1", "'1970-01-01T00:00:00.000000006Z'"},
          {"now() - time_unix_nano is TimeSpan", "true"}, {"true or false and false", "true"},
          {"@i + resource.attributes['r']", "10"});
}

TEST(casts_convert_or_fault)
{
    CHECK({"@s as Integer", "!"}, {"@s as Double", "6.7"}, {"-6.9 as Integer", "-6"},
          {"1e19 as Integer", "!"}, {"@b as Integer", "1"}, {"@d as Boolean", "true"},
          {"'5' as Boolean", "!"}, {"'No' as Boolean", "false"}, {"2.0 as String", "'2.0'"},
          {"time_unix_nano as String", "'1970-01-01T00:00:00.000000005Z'"}, {"@y as String", "!"},
          {"now() as Integer", "1780315200123456789"}, {"@m as String", "!"}, {"'' as Double", "!"});
}

TEST(text_functions_count_characters)
{
    CHECK({"upper_case(body)", "'HELLO, WÖRLD'"}, {"substring(body, 8)", "'örld'"},
          {"lower_case('?AZ[`az{ÀAZ[`az{AZ')", "'?az[`az{àaz[`az{az'"},
          {"upper_case('AZ[`az{0az')", "'AZ[`AZ{0AZ'"},
          {"substring(body, 8, 1)", "'ö'"}, {"substring(body, 99, 1)", "''"},
          {"substring(body, -@i)", "!"}, {"replace('aaa', 'aa', 'b')", "'ba'"},
          {"replace('a', '', 'b')", "'a'"}, {"ltrim('ööaö', 'ö')", "'aö'"},
          {"rtrim('öaöö', 'ö')", "'öa'"}, {"rtrim('aö', 'ä')", "'aö'"}, {"rtrim('  ')", "''"},
          {"concat()", "''"}, {"concat(@b, @d, @x)", "'true7.5'"}, {"concat('a', @m)", "!"},
          {"join(@x, 'a')", "null"}, {"join(', ')", "''"}, {"'\\ud83d\\ude00'", "'😀'"},
          {"encode(trace_id, 'hex')", "'0102030405060708090a0b0c0d0e0f10'"},
          {"encode(upper_case('a\xff" "b'), 'hex')", "'41ff42'"},
          {"encode(substring('a\xc3" "b', 1, 1), 'hex')", "'c3'"});
}

TEST(patterns_search_and_stop_at_their_limit)
{
    CHECK({"matches(body, r'w\\w{4}$')", "true"}, {"matches(body, '^ello')", "false"},
          {"matches('a\\n', 'a$')", "false"}, {"matches('a1', r'\\\\d')", "true"},
          {"matches('', '^$')", "true"}, {"matches('x\xff" "1.2', r'\\d[.]\\d')", "true"},
          {"matches('a\xff" "b', 'a.b')", "false"}, {"matches('٣.٣', r'\\d[.]\\d')", "true"},
          {"matches('aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!', r'^(\\w+\\s?)*$')", "!"},
          {"regexp_replace('aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!', r'^(\\w+\\s?)*$', '')", "!"},
          {"regexp_capture('ab', '(x)?(b)', 1)", "null"}, {"regexp_capture('ab', 'b', 0)", "'b'"},
          {"regexp_capture('ab', '(b)', @i)", "!"}, {"regexp_substr(body, r'\\w+', 9)", "'örld'"},
          {"regexp_substr(body, 'l', 1, 4)", "null"}, {"regexp_substr(body, 'l', @z)", "!"},
          {"regexp_replace('aöb', '', '-')", "'-a-ö-b-'"},
          {"regexp_replace('ab', '(a)', '$$$1$2$')", "'$a$b'"});
}

/* The digests are those that FIPS 180 and the algorithms' own test vectors give. */
TEST(hashes_match_their_published_values)
{
    CHECK({"sha256('abc')", "'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad'"},
          {"substring(encode(sha512('abc'), 'hex'), 0, 32)", "'ddaf35a193617abacc417349ae204131'"},
          {"xxh128('')", "'99aa06d3014798d86001c324468d497f'"}, {"murmur3('')", "0"},
          {"murmur3('The quick brown fox jumps over the lazy dog')", "776992547"},
          {"md5('')", "'d41d8cd98f00b204e9800998ecf8427e'"}, {"sha256(@i)", "!"},
          {"sha256(@x)", "null"});
}

TEST(times_format_in_utc)
{
    CHECK({"format_datetime(now(), '%Y/%-m/%e %I%p %j %U %% %s%.f %6f %:z')",
           "'2026/6/ 1 12PM 152 22 % 1780315200.123456789 123456 +00:00'"},
          {"format_datetime(timestamp'1969-12-31T23:59:59.5Z', '%A %s%.f')", "'Wednesday -1.500'"},
          {"format_datetime(timestamp'2024-12-31', '%j %G-%V%.f')", "'366 2025-01'"},
          {"substring(uuidv7(), 0, 15)", "'019e830e-1a7b-7'"},
          {"matches(uuid(), '^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$')",
           "true"}, {"uuid() == uuid()", "false"});
}

TEST(paths_and_json_reach_into_values)
{
    CHECK({"@m.k[1]", "'two'"}, {"@m['k']", "[1,'two',null]"}, {"@m.k[3]", "null"},
          {"@m.k[2] is Null", "true"}, {"@m[0]", "null"}, {"@i.k", "null"}, {"body.k", "null"},
          {"attributes.i", "7"}, {"instrumentation_scope['name']", "'lib'"},
          {"parse_json(' {\\'a\\\\n\\': {\\'b\\': [true, \\'\\\\u00e9\\']}} ')", "{'a\\n':{'b':[true,'é']}}"},
          {"parse_json('9223372036854775808') is Double", "true"}, {"parse_json('null')", "null"},
          {"parse_json('\\'x\\'')", "'x'"}, {"parse_json('{')", "!"}, {"parse_json('1 2')", "!"},
          {"parse_json('')", "!"});
}
// clang-format on

static void check_round_trip(weir_batch *batch, weir_value value)
{
    weir_writer text = weir_writer_on(batch->pool);
    weir_arena arena = weir_arena_on(batch->pool);
    weir_error err;
    weir_opl_plan *plan;
    weir_opl_state *state;
    weir_vector values;
    weir_opl_write_value(&text, value);
    assert_ok(weir_opl_compile_expression(weir_writer_str(&text), (weir_opl_subject){1},
                                          batch->pool, &plan, NULL, &err),
              err);
    assert_ok(weir_opl_state_create(plan, NULL, batch->pool, &state, &err), err);
    assert_ok(weir_opl_evaluate(state, batch, &arena, &values, &err), err);

    weir_value read = weir_vector_row(&values, 0);
    assert_int_equal(read.type, value.type);
    if (value.type == WEIR_TYPE_STRING)
        assert_true(weir_str_equal(weir_value_str(read), weir_value_str(value)));
    else
        assert_int_equal(read.word.integer, value.word.integer);
    weir_opl_state_destroy(state);
    weir_opl_plan_destroy(plan);
    weir_arena_release(&arena);
    weir_writer_release(&text);
}

TEST(a_written_value_reads_back_as_itself)
{
    weir_pool pool = {0};
    weir_batch *batch = sample_from_json(&pool, WEIR_LOGS, record);
    char every_byte[256];
    for (size_t i = 0; i < sizeof every_byte; i++)
        every_byte[i] = (char)i;
    check_round_trip(batch, weir_value_bytes(WEIR_TYPE_STRING, (weir_str){every_byte, 256}));
    check_round_trip(batch, weir_value_bytes(WEIR_TYPE_STRING, WEIR_STR("\" or true //\\u0041\\")));
    check_round_trip(batch, weir_value_integer(WEIR_TYPE_INT, INT64_MIN));
    check_round_trip(batch, weir_value_integer(WEIR_TYPE_BOOL, 1));
    check_round_trip(batch, (weir_value){WEIR_TYPE_EMPTY});
    static const double reals[] = {3, -0.0, 1e21, 5e-324, -INFINITY};
    for (size_t i = 0; i < WEIR_COUNT_OF(reals); i++)
        check_round_trip(batch, weir_value_double(reals[i]));
    weir_batch_unref(batch);
    weir_pool_finish(&pool);
}

TEST_MAIN(cmocka_unit_test(null_is_missing_or_empty_and_logic_has_two_values),
          cmocka_unit_test(only_what_is_needed_can_fault),
          cmocka_unit_test(numbers_compare_exactly_by_value),
          cmocka_unit_test(arithmetic_wraps_promotes_and_binds_as_usual),
          cmocka_unit_test(casts_convert_or_fault),
          cmocka_unit_test(text_functions_count_characters),
          cmocka_unit_test(patterns_search_and_stop_at_their_limit),
          cmocka_unit_test(hashes_match_their_published_values),
          cmocka_unit_test(times_format_in_utc), cmocka_unit_test(paths_and_json_reach_into_values),
          cmocka_unit_test(a_written_value_reads_back_as_itself))

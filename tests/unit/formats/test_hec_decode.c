/* HEC bodies to batches, and the small messages. In the JSON here, ' stands for ". */
#include "unit/formats/hec_configs.h"
#include "unit/pdata/dump.h"
#include "unit/pdata/sample.h"
#include "unit/test.h"

#include <stdio.h>

#define LOGS(resource, records) \
    "{'resource':{'attributes':[" resource "]},'scopeLogs':[{'logRecords':[" records "]}]}"
#define TEXT(text) "{'stringValue':'" text "'}"
#define PAIR(key, value) "{'key':'" key "','value':" value "}"
#define BODY(text) "{'body':" TEXT(text) "}"

static weir_pool pool;
static weir_arena arena;
static weir_hec_decode_config config;
static weir_hec_decoded decoded;
static weir_error err;

static void forget(void)
{
    weir_batch_unref(decoded.logs);
    weir_batch_unref(decoded.metrics);
    decoded = (weir_hec_decoded){0};
}

static int set_up(WEIR_UNUSED void **state)
{
    arena = weir_arena_on(&pool);
    config = hec_test_decoding;
    return 0;
}

static int tear_down(WEIR_UNUSED void **state)
{
    forget();
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
    return 0;
}

static weir_str quoted(const char *text)
{
    char *copy = weir_arena_copy(&arena, weir_str_of(text));
    for (char *at = copy; (at = strchr(at, '\'')) != NULL;)
        *at = '"';
    return weir_str_of(copy);
}

static void decode(const char *body)
{
    forget();
    assert_ok(weir_hec_decode_events(quoted(body), &config, &pool, &decoded, &err), err);
}

static void decode_raw(weir_str body, bool split_lines)
{
    forget();
    assert_ok(weir_hec_decode_raw(body, split_lines, &config, &pool, &decoded, &err), err);
}

static void expect(weir_batch *actual, const char *key, const char *groups)
{
    assert_non_null(actual);
    weir_batch *expected = sample_from_json(&pool, actual->signal,
                                            weir_arena_format(&arena, "{'%s':[%s]}", key, groups));
    assert_same_records(actual, expected, 0);
    weir_batch_unref(expected);
}

static void expect_logs(const char *groups)
{
    expect(decoded.logs, "resourceLogs", groups);
}

TEST(an_event_keeps_its_structure_its_64_bit_integers_and_its_nanoseconds)
{
    decode("{'fields':{'n':9007199254740993,'list':[1,'x'],'deep':{'a':null}},'unknown':[{}],"
           "'event':{'big':18446744073709551615,'low':-9223372036854775808,'x':0.5,'ok':true,"
           "'t\\u00e9':'a\\n\\'b'},'time':1700000000.123456789,'host':'h\\u0031','index':''}");
    // clang-format off
    expect_logs(LOGS(PAIR("host.name", TEXT("h1")),
        "{'timeUnixNano':'1700000000123456789','body':{'kvlistValue':{'values':["
            PAIR("big", TEXT("18446744073709551615")) ","
            PAIR("low", "{'intValue':'-9223372036854775808'}") ","
            PAIR("x", "{'doubleValue':0.5}") ","
            PAIR("ok", "{'boolValue':true}") ","
            PAIR("t\xc3\xa9", TEXT("a\\n\\'b")) "]}},'attributes':["
            PAIR("n", "{'intValue':'9007199254740993'}") ","
            PAIR("list", "{'arrayValue':{'values':[{'intValue':1}," TEXT("x") "]}}") ","
            PAIR("deep", "{'kvlistValue':{'values':[" PAIR("a", "{}") "]}}") "]}"));
    // clang-format on
}

TEST(the_size_of_a_time_tells_its_unit)
{
    static const struct {
        const char *text;
        uint64_t ns;
    } cases[] = {
        {"1700000000", UINT64_C(1700000000000000000)},
        {"1700000000.000000001", UINT64_C(1700000000000000001)},
        {"0.5", 500000000},
        {"1.7e9", UINT64_C(1700000000000000000)},
        {"1700000000.0000000019", UINT64_C(1700000000000000001)},
        {"9999999999", UINT64_C(9999999999000000000)},
        {"10000000000", UINT64_C(10000000000000000)},
        {"1700000000123.5", UINT64_C(1700000000123500000)},
        {"1700000000123456", UINT64_C(1700000000123456000)},
        {"1700000000123456789", UINT64_C(1700000000123456789)},
        {"-1", 0},
    };
    uint64_t ns;
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++) {
        assert_true(weir_hec_parse_time(weir_str_of(cases[i].text), &ns));
        assert_int_equal(ns, cases[i].ns);
    }
    assert_false(weir_hec_parse_time(WEIR_STR("1e30"), &ns));
    assert_false(weir_hec_parse_time(WEIR_STR("1.2.3"), &ns));
    assert_false(weir_hec_parse_time(WEIR_STR(""), &ns));
    assert_false(weir_hec_parse_time(WEIR_STR("yesterday"), &ns));
}

TEST(events_gather_under_their_resources_and_defaults_fill_the_gaps)
{
    config.defaults[WEIR_HEC_HOST] = WEIR_STR("d");
    config.default_time_ns = 5;
    config.token = WEIR_STR("secret");
    decode("{'event':'1'}{'event':'2','host':'b','time':'2.5'}{'event':'3','host':'d'}");
#define RESOURCE(host) \
    PAIR("host.name", TEXT(host)) "," PAIR(WEIR_HEC_TOKEN_ATTRIBUTE, TEXT("secret"))
#define AT(time, text) "{'timeUnixNano':" time ",'body':" TEXT(text) "}"
    expect_logs(LOGS(RESOURCE("d"), AT("5", "1") "," AT("5", "3")) "," LOGS(RESOURCE("b"),
                                                                            AT("2500000000", "2")));
    weir_rows resources;
    assert_ok(weir_batch_rows(decoded.logs, WEIR_LEVEL_RESOURCE, &arena, &resources, &err), err);
    assert_int_equal(resources.count, 2);
}

TEST(bodies_as_people_write_them_give_the_same_records)
{
    static const char *const bodies[] = {
        "{'event':'a'}{'event':'b'}",
        "\xef\xbb\xbf{'event':'a'}\r\n\r\n{'event':'b'}\r\n",
        "\xef\xbb\xbf{'event':'a'}\n\xef\xbb\xbf{'event':'b'}\n\xef\xbb\xbf",
        "\n{\n\t'event' : 'a'\n}\n\n{\r\n  'event': 'b'\r\n}",
        "[\n  {'event':'a'},\n  {'event':'b'}\n]\n",
        "[{'event':'a'}] [] {'\\u0065vent':'b','time':null,'host':null,'fields':null}",
        "{'event':'x','fields':{'k':1},'event':'a','fields':{}}{'event':'b'}",
        "{'event':'a'}{'fields':{'k':1},'event':[1],'fields':null,'event':'b'}",
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(bodies); i++) {
        decode(bodies[i]);
        assert_int_equal(decoded.code, WEIR_HEC_SUCCESS);
        expect_logs(LOGS("", BODY("a") "," BODY("b")));
    }
    static const char *const lines[] = {"a\nb", "a\nb\n", "\357\273\277a\r\n\r\n\nb\r\n\r\n"};
    for (size_t i = 0; i < WEIR_COUNT_OF(lines); i++) {
        decode_raw(weir_str_of(lines[i]), true);
        expect_logs(LOGS("", BODY("a") "," BODY("b")));
    }
}

TEST(a_bad_event_gets_its_code_and_index_and_only_those_before_it_are_kept)
{
    static const struct {
        const char *event;
        weir_hec_code code;
        const char *cause;
    } cases[] = {
        {"{'event':'cut", WEIR_HEC_INVALID_FORMAT, "invalid JSON at line 2"},
        {",", WEIR_HEC_INVALID_FORMAT, "expected a value"},
        {"'text'", WEIR_HEC_INVALID_FORMAT, "must be a JSON object"},
        {"[[]]", WEIR_HEC_INVALID_FORMAT, "must be a JSON object"},
        {"{'event':'x','time':'noon'}", WEIR_HEC_INVALID_FORMAT, "'time'"},
        {"{'event':'x','time':{}}", WEIR_HEC_INVALID_FORMAT, "'time'"},
        {"{'event':'x','host':7}", WEIR_HEC_INVALID_FORMAT, "must be strings"},
        {"{'message':'x'}", WEIR_HEC_EVENT_REQUIRED, "no 'event'"},
        {"{'event':null}", WEIR_HEC_EVENT_REQUIRED, "no 'event'"},
        {"{'event':''}", WEIR_HEC_EVENT_BLANK, "empty"},
        {"{'event':'x','fields':[]}", WEIR_HEC_INVALID_FIELDS, "'fields'"},
        {"{'fields':{'metric_name:a':1,'metric_name:b':'high'}}", WEIR_HEC_INVALID_FIELDS, "'b'"},
        {"{'fields':{'metric_name':'a'}}", WEIR_HEC_INVALID_FIELDS, "not a number"},
        {"{'fields':{'metric_name':7,'_value':1}}", WEIR_HEC_INVALID_FIELDS, "name must be text"},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++) {
        decode(weir_arena_format(&arena, "{'event':'a'}\n%s{'event':'c'}", cases[i].event));
        assert_int_equal(decoded.code, cases[i].code);
        assert_int_equal(decoded.events, 1);
        assert_contains(err.message, "event 1: ");
        assert_contains(err.message, cases[i].cause);
        expect_logs(LOGS("", BODY("a")));
        assert_null(decoded.metrics);
    }
}

TEST(a_body_with_no_events_is_no_data)
{
    static const char *const bodies[] = {"", " \r\n", "[]", "\xef\xbb\xbf"};
    for (size_t i = 0; i < WEIR_COUNT_OF(bodies); i++) {
        decode(bodies[i]);
        assert_int_equal(decoded.code, WEIR_HEC_NO_DATA);
        assert_null(decoded.logs);
    }
    decode_raw(WEIR_STR("\n\r\n"), true);
    assert_int_equal(decoded.code, WEIR_HEC_NO_DATA);
}

TEST(metrics_of_both_forms_become_gauges_and_a_log_with_such_a_field_stays_a_log)
{
    decode("{'time':1,'event':'metric','fields':{'metric_name':'one','_value':'1.5','cpu':0}}"
           "{'event':'text','fields':{'metric_name':'x'}}"
           "{'fields':{'metric_name:a b':2,'no':null,'up':true,'metric_name:c':9007199254740993}}");
#define GAUGE(name, point) "{'name':'" name "','gauge':{'dataPoints':[{" point "}]}}"
#define UP "'attributes':[" PAIR("up", TEXT("true")) "]"
    // clang-format off
    expect(decoded.metrics, "resourceMetrics", "{'scopeMetrics':[{'metrics':["
        GAUGE("one", "'timeUnixNano':1000000000,'asDouble':1.5,'attributes':["
                     PAIR("cpu", TEXT("0")) "]") ","
        GAUGE("a b", "'asDouble':2," UP) ","
        GAUGE("c", "'asInt':'9007199254740993'," UP) "]}]}");
    // clang-format on
    expect_logs(
        LOGS("", "{'body':" TEXT("text") ",'attributes':[" PAIR("metric_name", TEXT("x")) "]}"));
    assert_int_equal(decoded.events, 3);
}

TEST(a_long_raw_line_is_kept_whole_and_splitting_can_be_turned_off)
{
    size_t length = 3 * WEIR_MIB;
    char *text = weir_arena_alloc(&arena, length + 2, 1);
    memset(text, 'x', length + 2);
    text[length] = '\n';
    decode_raw((weir_str){text, length + 2}, true);
    weir_vector bodies;
    weir_path path = {WEIR_LEVEL_RECORD, WEIR_FIELD_BODY};
    assert_ok(weir_batch_project(decoded.logs, &path, 1, &arena, &bodies, &err), err);
    assert_int_equal(bodies.rows, 2);
    assert_int_equal(weir_vector_row(&bodies, 0).length, length);

    decode_raw(WEIR_STR("a\r\nb\n"), false);
    expect_logs(LOGS("", BODY("a\\r\\nb\\n")));
}

TEST(bytes_that_are_not_utf8_are_replaced)
{
    config.defaults[WEIR_HEC_HOST] = WEIR_STR("\xff");
    decode("{'event':'caf\xe9'}");
    assert_true(decoded.repaired);
    expect_logs(LOGS(PAIR("host.name", TEXT("\\ufffd")), BODY("caf\\ufffd")));
}

TEST(nesting_and_growth_have_limits)
{
    config.max_depth = 2;
    decode("{'event':[[1]]}[{'event':[[1]]},{'event':[[[1]]]}]");
    assert_int_equal(decoded.events, 2);
    assert_contains(err.message, "nested too deeply");
    forget();

    config.max_bytes = 400; /* Each measurement repeats the long dimension. */
    weir_str body = quoted(weir_arena_format(
        &arena, "{'fields':{'d':'%0100d','metric_name:a':1,'metric_name:b':1,'metric_name:c':1}}",
        0));
    assert_int_equal(weir_hec_decode_events(body, &config, &pool, &decoded, &err), WEIR_TOO_LARGE);
    assert_null(decoded.metrics);
}

static bool countdown(void *left)
{
    return --*(int *)left == 0;
}

TEST(every_failed_allocation_fails_the_whole_body)
{
    weir_str body = quoted("{'event':{'a':'\xff'},'host':'\\n'}{'event':'b','host':'x'}"
                           "{'fields':{'metric_name:a':1,'d':2}}{'event':'c','host':'\\n'}");
    for (int nth = 1;; nth++) {
        int left = nth;
        pool.should_fail = countdown;
        pool.should_fail_context = &left;
        weir_status status = weir_hec_decode_events(body, &config, &pool, &decoded, &err);
        pool.should_fail = NULL;
        assert_int_equal(status, left > 0 ? WEIR_OK : WEIR_NO_MEMORY);
        if (left > 0) break;
        assert_true(decoded.logs == NULL && decoded.metrics == NULL);
    }
    assert_int_equal(decoded.events, 4);
}

TEST(a_poll_lists_each_id_once_and_an_answer_is_trusted_only_in_its_exact_form)
{
    weir_hec_acks acks;
    assert_ok(weir_hec_read_poll(quoted("{'x':[],'acks':[7,'3',7]}"), &arena, &acks, &err), err);
    acks.items[1].done = true;
    weir_writer out = weir_writer_on(&pool);
    weir_hec_write_answer(&out, acks);
    weir_hec_write_poll(&out, acks);
    assert_str(weir_writer_str(&out), quoted("{'acks':{'3':false,'7':true}}{'acks':[3,7]}").ptr);
    weir_writer_release(&out);

    static const char *const polls[] = {"", "{}", "{'acks':[-1]}", "{'acks':[[1]]}", "{'acks':[1]"};
    for (size_t i = 0; i < WEIR_COUNT_OF(polls); i++)
        assert_int_equal(weir_hec_read_poll(quoted(polls[i]), &arena, &acks, &err), WEIR_INVALID);
    static const char *const answers[] = {"{'acks':{'1':'true'}}", "{'acks':{'1':true}", "<html>",
                                          "{'text':'Success','code':0}"};
    for (size_t i = 0; i < WEIR_COUNT_OF(answers); i++)
        assert_int_equal(weir_hec_read_answer(quoted(answers[i]), &arena, &acks, &err),
                         WEIR_INVALID);

    weir_hec_reply reply;
    assert_true(weir_hec_read_reply(quoted("{'text':'Success','code':0,'ackID':0}"), &reply));
    assert_true(reply.has_ack_id);
    assert_false(weir_hec_read_reply(quoted("'OK'"), &reply));
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
TEST_MAIN(CASE(an_event_keeps_its_structure_its_64_bit_integers_and_its_nanoseconds),
          CASE(the_size_of_a_time_tells_its_unit),
          CASE(events_gather_under_their_resources_and_defaults_fill_the_gaps),
          CASE(bodies_as_people_write_them_give_the_same_records),
          CASE(a_bad_event_gets_its_code_and_index_and_only_those_before_it_are_kept),
          CASE(a_body_with_no_events_is_no_data),
          CASE(metrics_of_both_forms_become_gauges_and_a_log_with_such_a_field_stays_a_log),
          CASE(a_long_raw_line_is_kept_whole_and_splitting_can_be_turned_off),
          CASE(bytes_that_are_not_utf8_are_replaced), CASE(nesting_and_growth_have_limits),
          CASE(every_failed_allocation_fails_the_whole_body),
          CASE(a_poll_lists_each_id_once_and_an_answer_is_trusted_only_in_its_exact_form))

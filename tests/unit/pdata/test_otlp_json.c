/* OTLP JSON, and responses in both encodings. */
#include "pdata/otlp/json.h"
#include "pdata/otlp/response.h"
#include "unit/pdata/dump.h"
#include "unit/pdata/sample.h"
#include "unit/test.h"

#define LOGS(records) \
    "{'resourceLogs':[{'resource':{},'scopeLogs':[{'scope':{},'logRecords':[" records "]}]}]}"

static weir_pool pool;
static weir_arena arena = {.pool = &pool};
static weir_error err;

/* The text with " for each '. */
static char *quoted(const char *text)
{
    char *copy = weir_arena_copy(&arena, weir_str_of(text));
    for (char *at = copy; (at = strchr(at, '\'')) != NULL;)
        *at = '"';
    return copy;
}

static weir_repairs assert_rewritten(weir_signal signal, const char *input, const char *expected)
{
    weir_batch *batch = sample_from_json(&pool, signal, input);
    weir_writer out = weir_writer_on(&pool);
    weir_repairs repairs = {0};
    assert_ok(weir_batch_write_json(batch, &out, &repairs, &err), err);
    assert_str(weir_writer_str(&out), quoted(expected));
    weir_writer_release(&out);
    weir_batch_unref(batch);
    return repairs;
}

TEST(json_is_read_as_sdks_write_it_and_written_as_the_collector_does)
{
    assert_rewritten(WEIR_LOGS,
                     "\xef\xbb\xbf{'resource_logs':[{'resource':null,'later':[{}],'scope_logs':[{'"
                     "log\\u0052ecords':[{"
                     "'time_unix_nano':1700000000000000001,'observedTimeUnixNano':'1e3','"
                     "severityNumber':'SEVERITY_NUMBER_ERROR2',"
                     "'traceId':'0123456789ABCDEF0123456789abcdef','spanId':'','flags':'1','"
                     "eventName':null,'droppedAttributesCount':0,"
                     "'attributes':[{'value':{'arrayValue':{'values':[{'intValue':-1},null,{'"
                     "doubleValue':'-Infinity'},{'bytesValue':'-_8'},"
                     "{'stringValue':''},{'boolValue':false}]}},'key':'k'}]}]}]}]}",
                     LOGS("{'timeUnixNano':'1700000000000000001','severityNumber':18,'body':{},'"
                          "attributes':[{'key':'k','value':{'arrayValue':"
                          "{'values':[{'intValue':'-1'},{},{'doubleValue':'-Infinity'},{'"
                          "bytesValue':'+/8='},{'stringValue':''},{'boolValue':false}]}}}],"
                          "'flags':1,'traceId':'0123456789abcdef0123456789abcdef','"
                          "observedTimeUnixNano':'1000'}"));

    const char *metric = "{'resourceMetrics':[{'resource':{},'scopeMetrics':[{'scope':{},'metrics':"
                         "[{'exponentialHistogram':{'dataPoints':["
                         "{'sum':0,'scale':-2,'positive':{'offset':-1,'bucketCounts':['0','"
                         "18446744073709551615']},'negative':{}}]}}]}]}]}";
    assert_rewritten(WEIR_METRICS, metric, metric);
    assert_rewritten(WEIR_TRACES, " \r\n", "{}");
}

TEST(bad_text_and_ids_are_repaired_and_counted)
{
    weir_repairs repairs = assert_rewritten(
        WEIR_LOGS, LOGS("{'severityText':'x\xff','traceId':'abcd','spanId':'0000000000000000'}"),
        LOGS("{'severityText':'x\xef\xbf\xbd','body':{}}"));
    assert_int_equal(repairs.invalid_utf8, 1);
    assert_int_equal(repairs.invalid_ids, 1);
}

TEST(a_refusal_names_the_field)
{
    static const char *const cases[][2] = {
        {LOGS("{},{'traceId':'W47/95gDgQPSabYzgT/GDA=='}"),
         "at resourceLogs[0].scopeLogs[0].logRecords[1].traceId: expected an id in hex"},
        {LOGS("{'timeUnixNano':-1}"),
         "timeUnixNano: expected an unsigned 64-bit integer, not '-1'"},
        {LOGS("{'flags':4294967296}"), "flags: expected an unsigned 32-bit integer"},
        {LOGS("{'severityNumber':'LOUD'}"),
         "severityNumber: expected the number or name of an enum value, not 'LOUD'"},
        {LOGS("{'body':'text'}"), "body: expected an object, not a string"},
        {LOGS("{'body':{'stringValue':[]}}"), "body.stringValue: expected a string, not an array"},
        {LOGS("{'body':{'bytesValue':'!'}}"), "body.bytesValue: expected valid base64"},
        {LOGS("{'attributes':{}}"), "logRecords[0].attributes: expected an array, not an object"},
        {LOGS("{'body':{'arrayValue':{'values':[{'arrayValue':{}}]}}}"),
         "nested more than 1 levels"},
        {"{'resourceLogs':[{", "invalid JSON at line 1, column 19: the text ends too soon"},
        {"{}{}", "unexpected text after the value"},
        {"[]", "invalid OTLP logs request: expected an object, not an array"},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++) {
        weir_batch *batch;
        assert_int_equal(weir_batch_from_json(&pool, WEIR_LOGS, weir_str_of(quoted(cases[i][0])), 1,
                                              &batch, &err),
                         WEIR_INVALID);
        assert_contains(err.message, cases[i][1]);
    }
}

TEST(data_of_every_shape_survives_json)
{
    weir_random random = {9};
    for (int round = 0; round < 60; round++) {
        weir_signal signal = round % WEIR_SIGNAL_COUNT, told;
        weir_batch *batch = sample_batch(&pool, &random, signal, 10, SAMPLE_ANYTHING), *read;
        weir_writer json = weir_writer_on(&pool);
        assert_ok(weir_batch_write_json(batch, &json, NULL, &err), err);
        assert_true(weir_otlp_json_signal(weir_writer_str(&json), &told) && told == signal);
        assert_ok(weir_batch_from_json(&pool, signal, weir_writer_str(&json), 64, &read, &err),
                  err);
        assert_same_dump(dump_batch(&arena, read, 0), dump_batch(&arena, batch, DUMP_REPAIRED));
        weir_writer_release(&json);
        weir_batch_unref(read);
        weir_batch_unref(batch);
    }
    weir_arena_release(&arena);
    assert_int_equal(pool.used_bytes, 0);
}

TEST(responses_have_their_standard_encodings)
{
    weir_str encoded[][2] = {
        {WEIR_STR(""), WEIR_STR("{}")},
        {WEIR_STR("\x0a\x07\x08\x03\x12\x03n\"o"),
         WEIR_STR("{\"partialSuccess\":{\"rejectedSpans\":\"3\",\"errorMessage\":\"n\\\"o\"}}")},
    };
    weir_otlp_response responses[] = {{0}, {3, WEIR_STR("n\"o")}}, read;
    for (size_t i = 0; i < 4; i++) {
        weir_writer out = weir_writer_on(&pool);
        weir_otlp_response_write(&out, i % 2, WEIR_TRACES, &responses[i / 2]);
        assert_true(weir_str_equal(weir_writer_str(&out), encoded[i / 2][i % 2]));
        assert_ok(weir_otlp_response_read(encoded[i / 2][i % 2], i % 2, &arena, &read, &err), err);
        assert_true(read.rejected == responses[i / 2].rejected &&
                    weir_str_equal(read.message, responses[i / 2].message));
        weir_writer_release(&out);
    }
    assert_ok(weir_otlp_response_read(
                  weir_str_of(quoted("{'partial_success':{'rejected_log_records':2}}")),
                  WEIR_OTLP_JSON, &arena, &read, &err),
              err);
    assert_int_equal(read.rejected, 2);
    assert_int_equal(
        weir_otlp_response_read(WEIR_STR("<html>"), WEIR_OTLP_JSON, &arena, &read, &err),
        WEIR_INVALID);
    assert_int_equal(
        weir_otlp_response_read(WEIR_STR("\x0a\x01\x08"), WEIR_OTLP_PROTOBUF, &arena, &read, &err),
        WEIR_INVALID);
}

TEST_MAIN(cmocka_unit_test(json_is_read_as_sdks_write_it_and_written_as_the_collector_does),
          cmocka_unit_test(bad_text_and_ids_are_repaired_and_counted),
          cmocka_unit_test(a_refusal_names_the_field),
          cmocka_unit_test(data_of_every_shape_survives_json),
          cmocka_unit_test(responses_have_their_standard_encodings))

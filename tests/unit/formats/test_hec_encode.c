/* Batches to HEC bodies. In the JSON here, ' stands for ". */
#include "base/json_reader.h"
#include "unit/formats/hec_configs.h"
#include "unit/pdata/sample.h"
#include "unit/test.h"

#define TEXT(text) "{'stringValue':'" text "'}"
#define PAIR(key, value) "{'key':'" key "','value':" value "}"
#define BODY(text) "{'body':" TEXT(text) "}"
#define LOGS(resource, records) \
    "{'resource':{'attributes':[" resource "]},'scopeLogs':[{'logRecords':[" records "]}]}"
#define METRICS(metrics) "{'resourceMetrics':[{'scopeMetrics':[{'metrics':[" metrics "]}]}]}"
#define MEASURED(type, members) \
    "{'event':'metric','fields':{'metric_type':'" type "'," members "}}\n"

static weir_pool pool;
static weir_hec_encode_config config;
static weir_hec_encoded encoded;
static weir_error err;

static int set_up(WEIR_UNUSED void **state)
{
    config = hec_test_encoding;
    return 0;
}

static int tear_down(WEIR_UNUSED void **state)
{
    weir_hec_encoded_release(&encoded);
    weir_pool_finish(&pool);
    return 0;
}

static void encode(weir_signal signal, const char *json)
{
    weir_hec_encoded_release(&encoded);
    weir_batch *batch = sample_from_json(&pool, signal, json);
    assert_ok(weir_hec_encode(batch, &config, &encoded, &err), err);
    weir_batch_unref(batch);
}

static void expect_body(size_t index, uint32_t items, const char *text)
{
    char expected[2048];
    for (size_t i = 0; i == 0 || text[i - 1] != '\0'; i++)
        expected[i] = text[i] == '\'' ? '"' : text[i];
    assert_in_range(index, 0, encoded.count - 1);
    assert_str(encoded.bodies[index].bytes, expected);
    assert_int_equal(encoded.bodies[index].items, items);
}

TEST(a_log_has_flat_fields_in_which_its_own_attributes_win)
{
    config.defaults[WEIR_HEC_SOURCE] = WEIR_STR("default");
    // clang-format off
    encode(WEIR_LOGS, "{'resourceLogs':[" LOGS(
        PAIR("host.name", TEXT("h")) "," PAIR("both", TEXT("resource")) ","
        PAIR("zone", "{'intValue':'9007199254740993'}") "," PAIR(WEIR_HEC_TOKEN_ATTRIBUTE, TEXT("t")),
        "{'observedTimeUnixNano':'1700000000012000000','severityText':'WARN','severityNumber':13,"
        "'spanId':'0102030405060708','body':{'kvlistValue':{'values':["
            PAIR("b", "{'bytesValue':'AQI='}") "," PAIR("i", "{'doubleValue':'-Infinity'}") "]}},"
        "'attributes':[" PAIR("both", TEXT("record")) "," PAIR("index", TEXT("main")) ","
            PAIR("m", "{'kvlistValue':{'values':[" PAIR("k", "{'arrayValue':{'values':["
                TEXT("x") "]}}") "," PAIR("none", "{}") "]}}") ","
            PAIR("deep", "{'arrayValue':{'values':[{'arrayValue':{'values':[" TEXT("x") "]}}]}}")
        "]}") "]}");
    // clang-format on
    expect_body(0, 1,
                "{'time':1700000000.012,'host':'h','source':'default','index':'main',"
                "'event':{'b':'AQI=','i':'-Inf'},'fields':{'zone':9007199254740993,"
                "'span_id':'0102030405060708','level':'WARN','number':13,'both':'record',"
                "'m.k':['x'],'deep':'[[\\'x\\']]'}}\n");
    assert_str(encoded.bodies[0].token, "t");
    assert_true(encoded.chose_index);
}

TEST(bodies_end_at_their_size_or_a_new_token_and_what_cannot_be_sent_is_counted)
{
    config.raw = true;
    config.max_body_bytes = 4;
    config.max_event_bytes = 6;
    // clang-format off
    encode(WEIR_LOGS, "{'resourceLogs':["
        LOGS("", BODY("a") ",{}," BODY("b") "," BODY("c") "," BODY("") "," BODY("toobig") ","
                 BODY("alone") "," BODY("d")) ","
        LOGS(PAIR(WEIR_HEC_TOKEN_ATTRIBUTE, TEXT("t")), "{'body':{'intValue':7}}") "]}");
    // clang-format on
    assert_int_equal(encoded.count, 5);
    expect_body(0, 2, "a\nb\n");
    expect_body(1, 1, "c\n");
    expect_body(2, 1, "alone\n");
    expect_body(3, 1, "d\n");
    expect_body(4, 1, "7\n");
    assert_int_equal(encoded.rejected, 3);
    assert_contains(encoded.rejection_reason, "max_event_size");
}

TEST(a_span_is_an_object_with_the_collectors_keys)
{
    // clang-format off
    encode(WEIR_TRACES, "{'resourceSpans':[{'resource':{'attributes':[" PAIR("r", TEXT("x")) "]},"
        "'scopeSpans':[{'spans':[{'traceId':'000102030405060708090a0b0c0d0e0f',"
            "'spanId':'0102030405060708','name':'get','kind':2,'startTimeUnixNano':1000000001,"
            "'endTimeUnixNano':2000000000,'status':{'code':2,'message':'no'},"
            "'attributes':[" PAIR("a", "{'boolValue':true}") "],"
            "'events':[{'name':'e','timeUnixNano':5},{}],'links':[{'traceState':'s'}]}]}]}]}");
    // clang-format on
    expect_body(0, 1,
                "{'time':1.000000001,'event':{'trace_id':'000102030405060708090a0b0c0d0e0f',"
                "'span_id':'0102030405060708','parent_span_id':'','name':'get',"
                "'kind':'SPAN_KIND_SERVER','start_time':1000000001,'end_time':2000000000,"
                "'status':{'message':'no','code':'STATUS_CODE_ERROR'},'attributes':{'a':true},"
                "'events':[{'name':'e','timestamp':5},{'name':'','timestamp':0}],"
                "'links':[{'trace_id':'','span_id':'','trace_state':'s'}]},'fields':{'r':'x'}}\n");
}

TEST(histograms_and_summaries_become_cumulative_series)
{
    // clang-format off
    encode(WEIR_METRICS, METRICS(
        "{'name':'h','histogram':{'dataPoints':[{'count':3,'sum':4.5,'explicitBounds':[0.5],"
            "'bucketCounts':[1,2]}]}},"
        "{'name':'e','exponentialHistogram':{'dataPoints':[{'count':10,'scale':0,'zeroCount':1,"
            "'negative':{'offset':1,'bucketCounts':[2,3]},"
            "'positive':{'offset':-1,'bucketCounts':[0,4]}}]}},"
        "{'name':'s','summary':{'dataPoints':[{'count':1,'quantileValues':"
            "[{'quantile':0.9,'value':7}]}]}}"));
    expect_body(0, 3,
        MEASURED("Histogram", "'metric_name:h_sum':4.5")
        MEASURED("Histogram", "'metric_name:h_count':3")
        MEASURED("Histogram", "'le':'0.5','metric_name:h_bucket':1")
        MEASURED("Histogram", "'le':'+Inf','metric_name:h_bucket':3")
        MEASURED("Histogram", "'metric_name:e_count':10")
        MEASURED("Histogram", "'le':'-2','metric_name:e_bucket':5")
        MEASURED("Histogram", "'le':'-4','metric_name:e_bucket':3")
        MEASURED("Histogram", "'le':'0','metric_name:e_bucket':6")
        MEASURED("Histogram", "'le':'2','metric_name:e_bucket':10")
        MEASURED("Histogram", "'le':'+Inf','metric_name:e_bucket':10")
        MEASURED("Summary", "'metric_name:s_sum':0")
        MEASURED("Summary", "'metric_name:s_count':1")
        MEASURED("Summary", "'qt':'0.9','metric_name:s_0.9':7"));
    // clang-format on
}

TEST(measurements_share_an_event_only_if_all_else_is_equal_and_their_names_differ)
{
    config.multi_metric = true;
    // clang-format off
    encode(WEIR_METRICS, METRICS(
        "{'name':'a','gauge':{'dataPoints':[{'asInt':'9007199254740993'},"
            "{'asDouble':'NaN','attributes':[" PAIR("cpu", "{'intValue':1}") "]}]}},"
        "{'name':'b','gauge':{'dataPoints':[{'asInt':2},{'asInt':3}]}}"));
    expect_body(0, 4,
        MEASURED("Gauge", "'metric_name:a':9007199254740993,'metric_name:b':2")
        "{'event':'metric','fields':{'cpu':'1','metric_type':'Gauge','metric_name:a':'NaN'}}\n"
        MEASURED("Gauge", "'metric_name:b':3"));
    // clang-format on
}

static void check_accounts(const weir_batch *batch)
{
    uint32_t items = encoded.rejected;
    for (size_t i = 0; i < encoded.count; i++) {
        items += encoded.bodies[i].items;
        weir_json_reader reader = weir_json_reader_on(encoded.bodies[i].bytes, 100);
        for (weir_json_value event; weir_json_more(&reader) && weir_json_read(&reader, &event);) {
            weir_json_skip(&reader, &event);
            assert_in_range(event.text.len, 2, config.max_event_bytes - 1);
        }
        assert_ok(weir_json_finish(&reader, &err), err);
    }
    assert_int_equal(items, batch->items);
}

static bool one_in_ten(void *random)
{
    return weir_random_below(random, 10) == 0;
}

TEST(any_batch_gives_json_and_every_item_is_sent_or_rejected)
{
    weir_random random = {1};
    for (int round = 0; round < 600; round++) {
        weir_batch *batch = sample_batch(&pool, &random, round % 3, 10, SAMPLE_ANYTHING);
        config.multi_metric = round % 2 == 0;
        config.max_event_bytes = 100 + weir_random_below(&random, 1000);
        config.max_body_bytes = weir_random_below(&random, 3000);
        pool.should_fail = round % 5 == 0 ? one_in_ten : NULL;
        pool.should_fail_context = &random;
        weir_status status = weir_hec_encode(batch, &config, &encoded, &err);
        if (status == WEIR_OK)
            check_accounts(batch);
        else
            assert_true(status == WEIR_NO_MEMORY && pool.should_fail != NULL);
        pool.should_fail = NULL;
        weir_hec_encoded_release(&encoded);
        weir_batch_unref(batch);
    }
}

TEST(a_batch_that_grows_too_much_is_too_large)
{
    config.max_total_bytes = 50;
    weir_batch *batch = sample_from_json(
        &pool, WEIR_LOGS, "{'resourceLogs':[" LOGS("", BODY("a") "," BODY("b")) "]}");
    assert_int_equal(weir_hec_encode(batch, &config, &encoded, &err), WEIR_TOO_LARGE);
    weir_batch_unref(batch);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
TEST_MAIN(CASE(a_log_has_flat_fields_in_which_its_own_attributes_win),
          CASE(bodies_end_at_their_size_or_a_new_token_and_what_cannot_be_sent_is_counted),
          CASE(a_span_is_an_object_with_the_collectors_keys),
          CASE(histograms_and_summaries_become_cumulative_series),
          CASE(measurements_share_an_event_only_if_all_else_is_equal_and_their_names_differ),
          CASE(any_batch_gives_json_and_every_item_is_sent_or_rejected),
          CASE(a_batch_that_grows_too_much_is_too_large))

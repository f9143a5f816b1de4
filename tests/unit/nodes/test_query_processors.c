/* The processors that write their own queries. Each case runs on both forms of a batch. */
#include "pdata/otlp/json.h"
#include "unit/nodes/sim.h"
#include "unit/pdata/dump.h"
#include "unit/test.h"

#define NODE(type, config)                                           \
    "nodes: {in: {type: receiver:sim}, out: {type: exporter:sim},\n" \
    "  p: {type: processor:" type ", config: {" config "}}}\n"       \
    "connections: [{from: in, to: p}, {from: p, to: out}]"
#define ROUTER(type, first, second, keys, config)                                           \
    "nodes: {in: {type: receiver:sim}, a: {type: exporter:sim}, b: {type: exporter:sim},\n" \
    "  p: {type: processor:" type ", " keys "config: {" config "}}}\n"                      \
    "connections: [{from: in, to: p}, {from: 'p[\"" first "\"]', to: a},\n"                 \
    "  {from: 'p[\"" second "\"]', to: b}]"

/* OTLP JSON, with ' for ". */
#define PAIR(key, type, value) "{'key':'" key "','value':{'" type "Value':" value "}}"
#define TEXT(key, value) PAIR(key, "string", "'" value "'")
#define WITH(pairs) "'attributes':[" pairs "]"
#define GROUP(pairs, records) \
    "{'resource':{" WITH(pairs) "},'scopeLogs':[{'logRecords':[" records "]}]}"
#define GROUPS(groups) "{'resourceLogs':[" groups "]}"
#define LOGS(records) GROUPS(GROUP("", records))
#define LOG(pairs) LOGS("{" WITH(pairs) "}")
#define SPANS(records) "{'resourceSpans':[{'scopeSpans':[{'spans':[" records "]}]}]}"
#define METRICS(records) "{'resourceMetrics':[{'scopeMetrics':[{'metrics':[" records "]}]}]}"

static weir_batch *batch_of(sim *s, const char *json, weir_form form)
{
    char text[4096];
    size_t length = strlen(json);
    assert_true(length < sizeof text);
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(json[i] == '\'' ? '"' : json[i]);
    weir_signal signal;
    weir_batch *parsed, *batch;
    weir_error err;
    assert_true(weir_otlp_json_signal((weir_str){text, length}, &signal));
    assert_ok(weir_batch_from_json(&s->cores[0].pool, signal, (weir_str){text, length},
                                   WEIR_DEFAULT_MAX_DEPTH, &parsed, &err),
              err);
    assert_ok(weir_batch_convert(parsed, form, NULL, &batch, &err), err);
    weir_batch_unref(parsed);
    return batch;
}

static sim_request *send_json(sim *s, const char *json, weir_form form)
{
    return sim_send(s, batch_of(s, json, form), (sim_sending){0});
}

/* Also acks them. */
static void assert_holds(sim *s, const char *exporter, const char *json)
{
    assert_int_equal(sim_held(s, exporter), json != NULL);
    if (json == NULL) return;
    weir_batch *expected = batch_of(s, json, WEIR_FORM_OTLP);
    assert_same_records(sim_parcel_at(s, exporter, 0)->message.batch, expected, DUMP_SORTED);
    weir_batch_unref(expected);
    sim_answer(s, exporter, 0, WEIR_ACK);
}

static void assert_gives(const char *pipeline, const char *input, const char *output)
{
    sim *s = sim_start(pipeline);
    for (weir_form form = WEIR_FORM_OTLP; form <= WEIR_FORM_OTAP; form++) {
        sim_request *request = send_json(s, input, form);
        assert_holds(s, "out", output);
        assert_verdict(request, WEIR_ACK);
    }
    sim_finish(s);
}

/* ---- attribute ---- */

#define ACTIONS(list) NODE("attribute", "actions: [" list "]")
#define ABC_HASH "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

TEST(insert_update_and_upsert_differ_in_what_must_be_there)
{
    assert_gives(
        ACTIONS("{action: insert, key: a, value: new}, {action: insert, key: b, value: 7},"
                "{action: update, key: c, value: true}, {action: update, key: d, value: x},"
                "{action: upsert, key: e, value: '7'}, {action: upsert, key: f, value: .5}"),
        LOG(TEXT("a", "old") "," TEXT("c", "old") "," TEXT("e", "old")),
        LOG(TEXT("a", "old") "," PAIR("b", "int", "7") "," PAIR("c", "bool", "true") "," TEXT(
            "e", "7") "," PAIR("f", "double", "0.5")));
}

TEST(actions_on_one_key_run_in_order)
{
    assert_gives(ACTIONS("{action: delete, key: a}, {action: insert, key: a, value: bc},"
                         "{action: upsert, key: plain, from_attribute: a},"
                         "{action: upsert, key: none, from_attribute: missing},"
                         "{action: hash, key: a, salt: a}, {action: hash, key: missing},"
                         "{action: rename, source_key: a, destination_key: b},"
                         "{action: rename, source_key: b, destination_key: c}"),
                 LOG(TEXT("a", "old") "," TEXT("c", "old")),
                 LOG(TEXT("c", ABC_HASH) "," TEXT("plain", "bc")));
}

TEST(a_value_that_cannot_be_hashed_is_emptied)
{
    assert_gives(ACTIONS("{action: hash, key: a}"),
                 LOG(PAIR("a", "array", "{'values':[{'stringValue':'secret'}]}")),
                 LOG("{'key':'a','value':{}}"));
}

TEST(an_empty_value_does_not_hide_an_earlier_one_from_hash)
{
    assert_gives(ACTIONS("{action: hash, key: a}"), LOG(TEXT("a", "secret") ",{'key':'a'}"),
                 LOG("{'key':'a'}"));
}

TEST(patterns_choose_keys_and_extract_values)
{
    assert_gives(
        ACTIONS("{action: delete, pattern: ^tmp, key: x}, {action: hash, pattern: ^h, key: h},"
                "{action: extract, key: url, pattern: '^(?P<url>\\w+)(?<=\\w)/(?<id>\\d+)'},"
                "{action: convert, key: id, converted_type: int},"
                "{action: convert, key: url, converted_type: double}"),
        LOG(TEXT("tmp.1", "") "," TEXT("x", "") "," TEXT("h", "abc") "," TEXT("url", "cart/12")),
        LOG(TEXT("h", ABC_HASH) "," TEXT("url", "cart") "," PAIR("id", "int", "12")));
}

#define K TEXT("k", "abc")
#define HASHED TEXT("k", ABC_HASH)
#define HASH_IN(owners) NODE("attribute", "actions: [{action: hash, key: k}], apply_to: " owners)
#define SPAN(resource, scope, own, children)                                            \
    "{'resourceSpans':[{'resource':{" WITH(resource) "},'scopeSpans':[{'scope':{" WITH( \
        scope) "},'spans':[{'name':'bare'},{" WITH(own) ",'events':[{'name':'bare'},{" WITH(children) "}],'links':[{" WITH(children) "}]}]}]}]}"
#define METRIC(metadata, point) \
    METRICS("{'metadata':[" metadata "],'sum':{'dataPoints':[{'asInt':1," WITH(point) "}]}}")

TEST(apply_to_chooses_the_owners)
{
    assert_gives(HASH_IN("null"), SPAN(K, K, K, K), SPAN(K, K, HASHED, HASHED));
    assert_gives(HASH_IN("[]"), SPAN(K, K, K, K), SPAN(K, K, HASHED, HASHED));
    assert_gives(HASH_IN("[items]"), SPAN(K, K, K, K), SPAN(K, K, HASHED, K));
    assert_gives(HASH_IN("[items, signal]"), SPAN(K, K, K, K), SPAN(K, K, HASHED, HASHED));
    assert_gives(HASH_IN("[resource, scope]"), SPAN(K, K, K, K), SPAN(HASHED, HASHED, K, K));
    assert_gives(HASH_IN("[signal]"), METRIC(K, K), METRIC(HASHED, HASHED));
    assert_gives(HASH_IN("[items]"), METRIC(K, K), METRIC(K, HASHED));
    assert_gives(ACTIONS("{action: delete, pattern: k}"), SPAN(K, K, K, K), SPAN(K, K, "", ""));
    assert_gives(ACTIONS("{action: insert, key: k, value: abc}"), SPANS("{'events':[{}]}"),
                 SPANS("{" WITH(K) ",'events':[{" WITH(K) "}]}"));
    assert_gives(ACTIONS(""), LOG(K), LOG(K));
}

/* Each kind of point has its exemplars under another field number, and in another table. */
#define POINTS(kind, pairs)                                                                        \
    "{'" kind "':{'dataPoints':[{'flags':1},{'exemplars':[{'asInt':1,'filteredAttributes':[" pairs \
    "]}]}]}}"
#define EXEMPLARS(pairs)                                                                      \
    METRICS(POINTS("exponentialHistogram", pairs) ",{'summary':{'dataPoints':[{}]}}," POINTS( \
        "histogram", pairs) "," POINTS("gauge", pairs))

TEST(signal_reaches_the_exemplars_of_every_kind_of_point)
{
    assert_gives(HASH_IN("[signal]"), EXEMPLARS(K), EXEMPLARS(HASHED));
    assert_gives(HASH_IN("[items]"), EXEMPLARS(K), EXEMPLARS(K));
    assert_gives(ACTIONS("{action: hash, pattern: k}"), EXEMPLARS(K), EXEMPLARS(HASHED));
    assert_gives(ACTIONS("{action: delete, key: k}"), EXEMPLARS(K), EXEMPLARS(""));
    assert_gives(ACTIONS("{action: delete, pattern: k}"), EXEMPLARS(K), EXEMPLARS(""));
    assert_gives(ACTIONS("{action: rename, source_key: k, destination_key: j}"), EXEMPLARS(K),
                 EXEMPLARS(TEXT("j", "abc")));
}

TEST(exemplars_are_chosen_with_their_metric)
{
#define TWO(first, second)                                                                        \
    METRICS("{'name':'a','gauge':{'dataPoints':[{'exemplars':[{'filteredAttributes':[" first      \
            "]}]}]}},"                                                                            \
            "{'name':'b','histogram':{'dataPoints':[{'exemplars':[{'filteredAttributes':[" second \
            "]}]}]}}")
    assert_gives(
        NODE("attribute", "actions: [{action: hash, key: k}], include: {metric_names: [b]}"),
        TWO(K, K), TWO(K, HASHED));
}

TEST(keys_and_values_stay_text)
{
    assert_gives(ACTIONS("{action: upsert, key: '\"] | drop //%k', value: '\\%s'}"), LOGS("{}"),
                 LOG(TEXT("\\'] | drop //%k", "\\\\%s")));
}

TEST(an_incomplete_action_is_refused_and_no_error_shows_the_salt)
{
    assert_contains(sim_load_error(ACTIONS("{action: delte, key: a}")), "choose from: delete");
    assert_contains(sim_load_error(ACTIONS("{action: insert, key: a}")), "value or from_attribute");
    assert_contains(sim_load_error(ACTIONS("{action: insert, key: a, value: [1]}")), "not a list");
    assert_contains(sim_load_error(ACTIONS("{action: extract, key: a, pattern: (x)}")), "a group");
    const char *message = sim_load_error(ACTIONS("{action: hash, pattern: (, salt: pepper}"));
    assert_contains(message, "sim.yaml:2:");
    assert_null(strstr(message, "pepper"));
}

/* ---- filter ---- */

#define FILTER(config) NODE("filter", config)
#define ERROR_LOG "{'severityText':'ERROR','severityNumber':17,'body':{'stringValue':'disk full'}}"
#define INFO_LOG "{'severityText':'INFO','severityNumber':9,'body':{'intValue':7}," WITH(K) "}"
#define BARE_LOG "{'eventName':'bare'}"
#define THREE_LOGS LOGS(ERROR_LOG "," INFO_LOG "," BARE_LOG)

TEST(a_log_is_included_if_every_key_matches)
{
    assert_gives(FILTER(""), THREE_LOGS, THREE_LOGS);
    assert_gives(FILTER("logs: {include: {severity_texts: [WARN, ERROR]}, log_record: []}"),
                 THREE_LOGS, LOGS(ERROR_LOG));
    assert_gives(FILTER("logs: {include: {severity_texts: [INFO, ERROR], bodies: [7, x]}}"),
                 THREE_LOGS, LOGS(INFO_LOG));
    assert_gives(FILTER("logs: {include: {match_type: regexp, bodies: ['k f']}}"), THREE_LOGS,
                 LOGS(ERROR_LOG));
    assert_gives(FILTER("logs: {include: {severity_number: {min: 10, match_undefined: true}}}"),
                 THREE_LOGS, LOGS(ERROR_LOG "," BARE_LOG));
    assert_gives(
        FILTER("logs: {include: {record_attributes: [{key: j, value: 1}, {key: k, value: abc}]}}"),
        THREE_LOGS, LOGS(INFO_LOG));
    assert_gives(FILTER("logs: {include: {bodies: ['7']}}"), THREE_LOGS, NULL);
}

TEST(a_resource_must_have_every_attribute)
{
    assert_gives(
        FILTER(
            "logs: {include: {resource_attributes: [{key: k, value: abc}, {key: j, value: x}]}}"),
        GROUPS(GROUP(K, ERROR_LOG) "," GROUP(K "," TEXT("j", "x"), INFO_LOG)),
        GROUPS(GROUP(K "," TEXT("j", "x"), INFO_LOG)));
}

TEST(a_log_is_excluded_by_its_fields_together_or_by_an_attribute)
{
    assert_gives(FILTER("logs: {exclude: {severity_texts: [ERROR], bodies: [7]}}"), THREE_LOGS,
                 THREE_LOGS);
    assert_gives(FILTER("logs: {exclude: {severity_texts: [ERROR], record_attributes: [{key: k, "
                        "value: abc}]}}"),
                 THREE_LOGS, LOGS(BARE_LOG));
    assert_gives(FILTER("logs: {include: {severity_number: {min: 1}}, exclude: {bodies: [7]}}"),
                 THREE_LOGS, LOGS(ERROR_LOG));
}

#define PAY "{'name':'pay','events':[{'name':'retry'},{'name':'exception'," WITH(K) "}]}"
#define BROWSE "{'name':'browse'," WITH(K) ",'links':[{" WITH(K) "}]}"
#define ABC "[{key: k, value: abc}]"

TEST(spans_and_metrics_have_filters_of_their_own)
{
    const char *both = SPANS(PAY "," BROWSE);
    assert_gives(FILTER("traces: {include: {span_names: [pay]}}"), both, SPANS(PAY));
    assert_gives(FILTER("traces: {include: {span_names: [pay]}}"), THREE_LOGS, THREE_LOGS);
    assert_gives(FILTER("traces: {include: {span_attributes: " ABC "}}"), both, SPANS(BROWSE));
    assert_gives(FILTER("traces: {exclude: {link_attributes: " ABC "}}"), both, SPANS(PAY));
    assert_gives(FILTER("traces: {exclude: {event_names: [retry]}}"), both, SPANS(BROWSE));
    assert_gives(FILTER("traces: {include: {event_names: [exception], event_attributes: " ABC "}}"),
                 both, SPANS(PAY));
    assert_gives(FILTER("traces: {include: {event_names: [retry], event_attributes: " ABC "}}"),
                 both, NULL);
    assert_gives(FILTER("metrics: {exclude: {match_type: regexp, metric_names: ['^go\\.']}}"),
                 METRICS("{'name':'go.gc'},{'name':'cargo.kg'}"), METRICS("{'name':'cargo.kg'}"));
}

TEST(a_filter_that_cannot_work_is_refused)
{
    assert_contains(sim_load_error(FILTER("logs: {include: {match_type: regexp, bodies: ['[a']}}")),
                    "\"[a\"");
    assert_contains(sim_load_error(FILTER("logs: {log_record: [x]}")), "transform");
}

/* ---- log_sampling ---- */

static uint32_t kept_of(sim *s, uint32_t count)
{
    sim_request *request = sim_send_logs(s, 0, count, (sim_sending){0});
    uint32_t kept = request->answered ? 0 : sim_parcel_at(s, "out", 0)->message.batch->records;
    if (kept > 0) sim_answer(s, "out", 0, WEIR_ACK);
    assert_verdict(request, WEIR_ACK);
    return kept;
}

TEST(a_ratio_holds_across_batches)
{
    sim *s = sim_start(NODE("log_sampling", "policy: {ratio: {emit: 2, out_of: 7}}"));
    assert_int_equal(kept_of(s, 8), 3);
    assert_int_equal(kept_of(s, 3), 1);
    send_json(s, SPANS(PAY "," BROWSE), WEIR_FORM_OTLP);
    assert_holds(s, "out", SPANS(PAY "," BROWSE));
    assert_int_equal(kept_of(s, 3), 0);
    assert_int_equal(kept_of(s, 7), 2);
    sim_finish(s);
}

TEST(zip_keeps_the_first_of_each_interval)
{
    sim *s = sim_start(NODE("log_sampling", "policy: {zip: {interval: 1s, max_items: 5}}"));
    assert_int_equal(kept_of(s, 3), 3);
    assert_int_equal(kept_of(s, 3), 2);
    sim_advance(s, SECONDS(1) - 1);
    assert_int_equal(kept_of(s, 3), 0);
    sim_advance(s, 1);
    assert_int_equal(kept_of(s, 9), 5);
    sim_finish(s);

    assert_contains(sim_load_error(NODE("log_sampling", "policy: {}")), "one of zip and ratio");
    assert_contains(sim_load_error(NODE("log_sampling", "policy: {ratio: {emit: 3, out_of: 2}}")),
                    "at most out_of");
}

/* ---- The routers ---- */

TEST(a_signal_goes_to_its_port_or_else_the_default_one)
{
    sim *s = sim_start(ROUTER("type_router", "traces", "rest", "default_output: rest, ", ""));
    send_json(s, SPANS(PAY), WEIR_FORM_OTAP);
    send_json(s, THREE_LOGS, WEIR_FORM_OTLP);
    assert_holds(s, "a", SPANS(PAY));
    assert_holds(s, "b", THREE_LOGS);
    sim_finish(s);

    s = sim_start(ROUTER("type_router", "traces", "logs", "", ""));
    send_json(s, THREE_LOGS, WEIR_FORM_OTLP);
    assert_holds(s, "b", THREE_LOGS);
    assert_verdict(send_json(s, METRIC(K, K), WEIR_FORM_OTLP), WEIR_RETRYABLE);
    assert_int_equal(sim_tally(s, "p", WEIR_REFUSED), 1);
    sim_finish(s);
}

#define BY_TEAM(keys, config) \
    ROUTER("content_router", "a", "b", keys, "routing_key: {resource_attribute: team}, " config)
#define RED GROUP(TEXT("team", "red"), ERROR_LOG)
#define BLUE GROUP(TEXT("team", "Blue"), INFO_LOG)
#define STRAYS GROUP(PAIR("team", "int", "7"), BARE_LOG) "," GROUP("", BARE_LOG)

TEST(a_mixed_batch_is_split_by_its_resources)
{
    sim *s = sim_start(BY_TEAM("", "routes: {red: a, BLUE: a, 7: a}, default_output: b, "
                                   "case_sensitive: false"));
    for (weir_form form = WEIR_FORM_OTLP; form <= WEIR_FORM_OTAP; form++) {
        sim_request *request = send_json(s, GROUPS(RED "," STRAYS "," BLUE), form);
        assert_holds(s, "a", GROUPS(RED "," BLUE));
        assert_false(request->answered);
        assert_holds(s, "b", GROUPS(STRAYS));
        assert_verdict(request, WEIR_ACK);
    }
    assert_int_equal(sim_metric(s, "p", "query_faults"), 0);
    sim_finish(s);
}

TEST(what_matches_no_route_is_rejected_and_the_rest_is_delivered)
{
    sim *s = sim_start(BY_TEAM("default_output: a, ", "routes: {red: a, blue: b}"));
    sim_request *request = send_json(s, GROUPS(RED "," STRAYS "," BLUE), WEIR_FORM_OTLP);
    assert_holds(s, "a", GROUPS(RED));
    assert_verdict(request, WEIR_PARTIAL);
    assert_int_equal(request->outcome.rejected, 3);
    assert_int_equal(sim_tally(s, "p", WEIR_REFUSED), 3);
    assert_verdict(send_json(s, GROUPS(BLUE), WEIR_FORM_OTLP), WEIR_PERMANENT);

    request = send_json(s, GROUPS(RED "," BLUE), WEIR_FORM_OTLP);
    sim_answer(s, "a", 0, WEIR_RETRYABLE);
    assert_verdict(request, WEIR_RETRYABLE);
    request = send_json(s, GROUPS(RED "," BLUE), WEIR_FORM_OTLP);
    assert_holds(s, "a", GROUPS(RED));
    assert_verdict(request, WEIR_PARTIAL);
    sim_finish(s);

    assert_contains(sim_load_error(BY_TEAM("", "routes: {red: c}")), "choose from: a, b");
}

TEST_MAIN(cmocka_unit_test(insert_update_and_upsert_differ_in_what_must_be_there),
          cmocka_unit_test(actions_on_one_key_run_in_order),
          cmocka_unit_test(a_value_that_cannot_be_hashed_is_emptied),
          cmocka_unit_test(an_empty_value_does_not_hide_an_earlier_one_from_hash),
          cmocka_unit_test(patterns_choose_keys_and_extract_values),
          cmocka_unit_test(apply_to_chooses_the_owners),
          cmocka_unit_test(signal_reaches_the_exemplars_of_every_kind_of_point),
          cmocka_unit_test(exemplars_are_chosen_with_their_metric),
          cmocka_unit_test(keys_and_values_stay_text),
          cmocka_unit_test(an_incomplete_action_is_refused_and_no_error_shows_the_salt),
          cmocka_unit_test(a_log_is_included_if_every_key_matches),
          cmocka_unit_test(a_resource_must_have_every_attribute),
          cmocka_unit_test(a_log_is_excluded_by_its_fields_together_or_by_an_attribute),
          cmocka_unit_test(spans_and_metrics_have_filters_of_their_own),
          cmocka_unit_test(a_filter_that_cannot_work_is_refused),
          cmocka_unit_test(a_ratio_holds_across_batches),
          cmocka_unit_test(zip_keeps_the_first_of_each_interval),
          cmocka_unit_test(a_signal_goes_to_its_port_or_else_the_default_one),
          cmocka_unit_test(a_mixed_batch_is_split_by_its_resources),
          cmocka_unit_test(what_matches_no_route_is_rejected_and_the_rest_is_delivered))

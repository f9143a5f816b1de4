/* Runs: what the property test's model leaves out, what a run costs, and how it fails. */
#include "pdata/batch_ops.h"
#include "unit/opl/harness.h"
#include "unit/pdata/dump.h"
#include "unit/pdata/sample.h"
#include "unit/test.h"

static weir_pool pool;

#define LOGS(records) "{'resourceLogs':[{'scopeLogs':[{'logRecords':[" records "]}]}]}"
#define SPANS(records) "{'resourceSpans':[{'scopeSpans':[{'spans':[" records "]}]}]}"
#define METRICS(records) "{'resourceMetrics':[{'scopeMetrics':[{'metrics':[" records "]}]}]}"
#define BODY(number) "{'body':{'intValue':" #number "}}"
#define PAIR(key, number) "{'key':'" key "','value':{'intValue':" #number "}}"
#define THREE_LOGS LOGS(BODY(1) "," BODY(2) "," BODY(3))

static weir_batch *batch_of(const char *json)
{
    weir_signal signal = strstr(json, "Spans")  ? WEIR_TRACES
                         : strstr(json, "Logs") ? WEIR_LOGS
                                                : WEIR_METRICS;
    return sample_from_json(&pool, signal, json);
}

/* In both forms, the default port gets `expected` and nothing goes elsewhere. */
static void check_with(weir_opl_options options, const char *query, const char *input,
                       const char *expected, uint64_t faults)
{
    weir_arena arena = weir_arena_on(&pool);
    weir_batch *in = batch_of(input), *out = batch_of(expected);
    for (weir_form form = WEIR_FORM_OTLP; form <= WEIR_FORM_OTAP; form++) {
        harness h;
        harness_start(&h, &pool, query, options);
        weir_batch *batch = harness_convert(in, form);
        harness_run(&h, batch);
        assert_int_equal(h.output_count, out->records > 0);
        assert_same_dump(harness_dump(&h, &arena, "default", 0), dump_batch(&arena, out, 0));
        assert_int_equal(weir_opl_state_totals(h.state).faults, faults);
        weir_batch_unref(batch);
        harness_finish(&h);
    }
    weir_batch_unref(in);
    weir_batch_unref(out);
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
}

static void check(const char *query, const char *input, const char *expected, uint64_t faults)
{
    check_with((weir_opl_options){0}, query, input, expected, faults);
}

TEST(a_field_takes_only_what_fits_and_is_otherwise_cleared)
{
    check("logs | set severity_number = body * 1000000000, time_unix_nano = body - 2",
          LOGS("{'severityNumber':9,'timeUnixNano':7,'body':{'intValue':1}},"
               "{'severityNumber':9,'body':{'intValue':3}}"),
          LOGS("{'severityNumber':1000000000,'body':{'intValue':1}},"
               "{'timeUnixNano':1,'body':{'intValue':3}}"),
          2);
    check("logs | set trace_id = xxh128(''), span_id = xxh128(''), body = time_unix_nano",
          LOGS("{'spanId':'0102030405060708','timeUnixNano':7}"),
          LOGS("{'traceId':'99aa06d3014798d86001c324468d497f','timeUnixNano':7,"
               "'body':{'intValue':7}}"),
          1);
    check("traces | set start_time_unix_nano = start_time_unix_nano + duration_time_unix_nano",
          SPANS("{'startTimeUnixNano':10,'endTimeUnixNano':13}"),
          SPANS("{'startTimeUnixNano':13,'endTimeUnixNano':16}"), 0);
    check("sums | set is_monotonic = true | apply data_points { set value = value / 2.0 }",
          METRICS("{'sum':{'dataPoints':[{'asInt':3}]}},{'gauge':{'dataPoints':[{'asInt':3}]}}"),
          METRICS("{'sum':{'isMonotonic':true,'dataPoints':[{'asDouble':1.5}]}},"
                  "{'gauge':{'dataPoints':[{'asInt':3}]}}"),
          0);
}

TEST(a_query_of_all_signals_skips_what_a_signal_lacks)
{
    const char *query = "signals | set severity_text = 'A' | scale_metric 2 | apply data_points "
                        "{ drop } | if (is Span and body == null) { set name = 'span' }";
    check(query, SPANS("{}"), SPANS("{'name':'span'}"), 0);
    check(query, LOGS("{}"), LOGS("{'severityText':'A'}"), 0);
    check("traces | drop", THREE_LOGS, THREE_LOGS, 0);
    check("signals | where is Gauge or is Span", THREE_LOGS, LOGS(""), 0);
    check("logs | set body = 1", LOGS(""), LOGS(""), 0);
}

TEST(scaling_leaves_what_it_cannot_scale_and_counts_it)
{
    check("metrics | scale_metric 0.5 's'",
          METRICS("{'unit':'ms','gauge':{'dataPoints':[{'asInt':3}]}},"
                  "{'unit':'ms','exponentialHistogram':{'dataPoints':[{'sum':4}]}}"),
          METRICS("{'unit':'s','gauge':{'dataPoints':[{'asInt':1}]}},"
                  "{'unit':'ms','exponentialHistogram':{'dataPoints':[{'sum':4}]}}"),
          1);
}

TEST(a_nested_edit_leaves_no_old_value_under_an_equal_key)
{
    check("logs | set body = parse_json(body), body.a.pin = 0, body.x.y = 1, body.l[1] = 2 "
          "| remove body.l[0] | where body == parse_json('{\"a\":{\"pin\":0,\"n\":4},\"l\":[]}') "
          "| set body = 1",
          LOGS("{'body':{'stringValue':'{\\'a\\':{\\'pin\\':1},"
               "\\'a\\':{\\'pin\\':2,\\'n\\':4,\\'pin\\':3},\\'l\\':[5]}'}}"),
          LOGS(BODY(1)), 0);
}

TEST(a_group_with_no_records_does_not_escape_an_edit)
{
    static const char *const queries[] = {
        "logs | if (exists(resource.attributes['k'])) { set resource.attributes['k'] = 0 }",
        "logs | if (exists(instrumentation_scope.attributes['k'])) "
        "{ apply instrumentation_scope.attributes { drop } }"};
    static const char *const inputs[] = {
        "{'resourceLogs':[{'resource':{'attributes':[" PAIR(
            "k", 1) "]}},"
                    "{'scopeLogs':[{'logRecords':[{}]}]}]}",
        "{'resourceLogs':[{'scopeLogs':[{'scope':{'attributes':[" PAIR(
            "k", 1) "]}},"
                    "{'logRecords':[{}]}]}]}"};
    weir_arena arena = weir_arena_on(&pool);
    for (size_t i = 0; i < 2 * WEIR_COUNT_OF(queries); i++) {
        weir_batch *bytes = batch_of(inputs[i / 2]), *batch = harness_convert(bytes, i % 2);
        harness h;
        harness_start(&h, &pool, queries[i / 2], (weir_opl_options){0});
        harness_run(&h, batch);
        assert_string_equal(harness_text(&h, &arena, true), "--- default\nresource\nscope\nlog\n");
        harness_finish(&h);
        weir_batch_unref(batch);
        weir_batch_unref(bytes);
    }
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
}

TEST(keys_can_ignore_case_when_read_but_not_when_written)
{
    weir_opl_options options = {.keys_ignore_case = true};
    const char *two = LOGS("{'attributes':[" PAIR("kEY", 1) "," PAIR("Key", 2) "]}");
    check_with(options, "logs | where attributes['key'] == 1 and 2 == attributes['key']", two, two,
               0);
    check_with(options, "logs | where attributes['key'] != 1", two, LOGS(""), 0);
    check_with(options, "logs | where attributes['key'] == null", two, LOGS(""), 0);
    check_with(
        options,
        "logs | set attributes['key'] = attributes['key'] * 10 + attributes['kEY'] "
        "| remove attributes['Key'] | set body = attributes['Key']",
        two, LOGS("{'body':{'intValue':1},'attributes':[" PAIR("kEY", 1) "," PAIR("key", 21) "]}"),
        0);
}

TEST(kql_is_another_spelling)
{
    check_with((weir_opl_options){WEIR_LANGUAGE_KQL},
               "logs | where severity_text == string(null) and body !contains 'z' "
               "and body matches regex '^a' and time_unix_nano < datetime(1970-01-01 00:00:01.1) "
               "| extend body = strcat_delim('-', replace_string(body, 'b', 'c'), real(1)) "
               "| project-rename attributes['new'] = attributes['old'];",
               LOGS("{'body':{'stringValue':'ab'},'attributes':[" PAIR(
                   "old", 1) "]},"
                             "{'body':{'stringValue':'az'}}"),
               LOGS("{'body':{'stringValue':'ac-1.0'},'attributes':[" PAIR("new", 1) "]}"), 0);
}

TEST(copies_are_of_the_moment_and_counted)
{
    harness h;
    weir_arena arena = weir_arena_on(&pool);
    weir_batch *batch = batch_of(THREE_LOGS);
    harness_start(&h, &pool,
                  "logs | if (body == 2) { copy_to 'p' } else { copy_to 'p' } "
                  "| fork { set body = 6 / (body - 1) } { where body == 3 | route_to 'p' }",
                  (weir_opl_options){0});
    harness_run(&h, batch);
    assert_string_equal(harness_text(&h, &arena, false),
                        "--- default\nlog\nlog body=6\nlog body=3\n"
                        "--- p\nlog body=1\nlog body=2\nlog body=3\nlog body=3\n");

    static const weir_opl_counters expected[] = {{3, 1},    {1, 1}, {2, 2}, {2, 2}, {3, 3},
                                                 {3, 3, 1}, {3, 3}, {3, 1}, {1, 1}};
    assert_int_equal(weir_opl_stage_count(h.plan), WEIR_COUNT_OF(expected));
    for (size_t i = 0; i < WEIR_COUNT_OF(expected); i++) {
        weir_opl_counters counters = weir_opl_stage_counters(h.state, i);
        assert_memory_equal(&counters, &expected[i], sizeof counters);
    }
    weir_opl_totals totals = weir_opl_state_totals(h.state);
    assert_true(totals.copied == 6 && totals.dropped == 2 && totals.faults == 1);
    harness_finish(&h);
    weir_batch_unref(batch);
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
}

TEST(a_sequence_counts_only_the_rows_that_ask_and_spans_batches)
{
    harness h;
    weir_arena arena = weir_arena_on(&pool);
    weir_batch *batch = batch_of(THREE_LOGS);
    harness_start(&h, &pool, "logs | where body > 1 and sequence() % 3 == 0",
                  (weir_opl_options){0});
    for (int i = 0; i < 3; i++)
        harness_run(&h, batch);
    assert_int_equal(h.router_calls, 3);
    assert_string_equal(harness_text(&h, &arena, false),
                        "--- default\nlog body=2\n--- default\nlog body=3\n");
    harness_finish(&h);
    weir_batch_unref(batch);
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
}

/* Each stage halves the pieces' resources, until there are more pieces than a run keeps apart. */
TEST(splitting_a_resource_many_times_keeps_every_record_right)
{
    enum { RECORDS = 100, BITS = 7 };
    weir_random random = {1};
    weir_batch *batch = sample_batch(&pool, &random, WEIR_LOGS, RECORDS, 0);
    weir_writer query = weir_writer_on(&pool);
    weir_write_text(&query, "logs | set body = sequence(), resource.attributes['n'] = 0");
    for (int bit = 0; bit < BITS; bit++)
        weir_write_format(&query,
                          "| if (body / %d %% 2 == 1) "
                          "{ set resource.attributes['n'] = resource.attributes['n'] + %d }",
                          1 << bit, 1 << bit);
    weir_write_text(&query, "| where body == resource.attributes['n']");
    weir_write_byte(&query, 0);

    harness h;
    harness_start(&h, &pool, weir_writer_str(&query).ptr, (weir_opl_options){0});
    harness_run(&h, batch);
    assert_int_equal(h.outputs[0].batch->records, RECORDS);
    harness_finish(&h);
    weir_writer_release(&query);
    weir_batch_unref(batch);
    weir_pool_finish(&pool);
}

static const struct weir_batch_ops *real_ops;
static size_t projections, edits, largest_edit;

static weir_status counted_project(weir_batch *batch, const weir_path *paths, size_t count,
                                   weir_arena *arena, weir_vector *out, weir_error *err)
{
    projections++;
    return real_ops->project(batch, paths, count, arena, out, err);
}

static weir_status counted_edit(weir_batch *batch, const weir_edit *list, size_t count,
                                weir_batch **out, weir_error *err)
{
    edits++;
    largest_edit = WEIR_MAX(largest_edit, count);
    return real_ops->edit(batch, list, count, out, err);
}

TEST(a_stage_projects_once_and_independent_edits_go_together)
{
    weir_batch *batch = batch_of(THREE_LOGS);
    real_ops = batch->ops;
    struct weir_batch_ops counted = *real_ops;
    counted.project = counted_project;
    counted.edit = counted_edit;
    batch->ops = &counted;

    harness h;
    harness_start(&h, &pool,
                  "logs | if (body == 1 or flags == 1) { set attributes['a'] = body } "
                  "else if (event_name == null) { set attributes['a'] = flags } "
                  "| remove attributes['b'] | rename attributes 'c' as 'd'",
                  (weir_opl_options){0});
    harness_run(&h, batch);
    assert_true(projections == 1 && edits == 1 && largest_edit == 4);
    harness_finish(&h);

    harness_start(&h, &pool, "logs | where body > 0 | route_to 'p'", (weir_opl_options){0});
    harness_run(&h, batch);
    assert_ptr_equal(h.outputs[0].batch, batch);
    harness_finish(&h);
    weir_batch_unref(batch);
    weir_pool_finish(&pool);
}

TEST(a_long_list_of_alternatives_takes_little_memory)
{
    weir_random random = {1};
    weir_batch *batch = sample_batch(&pool, &random, WEIR_LOGS, 1000, 0);
    weir_writer query = weir_writer_on(&pool);
    weir_write_text(&query, "logs | where false");
    for (int i = 0; i < 1000; i++)
        weir_write_format(&query, " or event_name == 'name %d'", i);
    weir_write_byte(&query, 0);

    harness h;
    harness_start(&h, &pool, weir_writer_str(&query).ptr, (weir_opl_options){0});
    size_t before = pool.peak_bytes = pool.used_bytes;
    harness_run(&h, batch);
    assert_in_range(pool.peak_bytes - before, 1, WEIR_MIB);
    harness_finish(&h);
    weir_writer_release(&query);
    weir_batch_unref(batch);
    weir_pool_finish(&pool);
}

TEST(amplification_is_bounded_for_a_value_and_for_a_run)
{
#define TIMES_16 "| set body = replace(body, 'a', 'aaaaaaaaaaaaaaaa')"
#define A_MEBIBYTE "logs | set body = 'a'" TIMES_16 TIMES_16 TIMES_16 TIMES_16 TIMES_16
    check(A_MEBIBYTE "| set body = concat(replace(body, 'a', 'aaaaaaaaaaaaaaaa'), 'a')", LOGS("{}"),
          LOGS("{'body':{}}"), 1);

    weir_random random = {1};
    weir_batch *batch = sample_batch(&pool, &random, WEIR_LOGS, 200, 0);
    harness h;
    weir_error err;
    harness_start(
        &h, &pool,
        "logs | set body = replace(replace(replace(replace(replace('a', 'a', 'aaaaaaaaaaaaaaaa'), "
        "'a', 'aaaaaaaaaaaaaaaa'), 'a', 'aaaaaaaaaaaaaaaa'), 'a', 'aaaaaaaaaaaaaaaa'), "
        "'a', 'aaaaaaaaaaaaaaaa')",
        (weir_opl_options){0});
    assert_int_equal(weir_opl_run(h.state, batch, &err), WEIR_TOO_LARGE);
    assert_contains(err.message, "MiB allowed");
    assert_int_equal(h.router_calls, 0);
    harness_finish(&h);
    weir_batch_unref(batch);
    weir_pool_finish(&pool);
}

TEST(a_search_of_a_long_text_is_limited_as_a_whole)
{
#define WORDS "logs | set body = 'a '" TIMES_WORDS TIMES_WORDS TIMES_WORDS TIMES_WORDS
#define TIMES_WORDS "| set body = replace(body, 'a', 'a a a a a a a a a a a a a a a a')"
    /* Each place stays below PCRE2's own limit, and all together would take minutes. */
    check(WORDS "| set body = matches(body, r'a.*(\\d|x)')", LOGS("{}"), LOGS("{'body':{}}"), 1);
    /* One place may still backtrack over all of the text. */
    check(WORDS "| set body = regexp_capture(concat('b7', body), r'b.*(\\d|x)', 1)", LOGS("{}"),
          LOGS("{'body':{'stringValue':'7'}}"), 0);
}

static bool fails_at_zero(void *countdown)
{
    return --*(int64_t *)countdown == 0;
}

/* Fails each allocation in turn. After a failure the same state must give the usual result. */
static void check_failures(weir_signal signal, weir_form form, const char *query)
{
    weir_random random = {2};
    weir_arena arena = weir_arena_on(&pool);
    weir_batch *sample = sample_batch(&pool, &random, signal, 6, 0);
    weir_batch *batch = harness_convert(sample, form);
    harness h;
    harness_start(&h, &pool, query, (weir_opl_options){0});
    harness_run(&h, batch);
    const char *expected[] = {harness_dump(&h, &arena, "default", 0),
                              harness_dump(&h, &arena, "p", 0)};
    assert_true(*expected[0] != '\0' && *expected[1] != '\0');
    harness_finish(&h);

    int64_t countdown = 0;
    pool.should_fail = fails_at_zero;
    pool.should_fail_context = &countdown;
    for (int64_t nth = 1, left = 0; left <= 0; nth++) {
        weir_error err;
        countdown = nth;
        weir_status status =
            harness_try_start(&h, &pool, weir_str_of(query), (weir_opl_options){0}, &err);
        if (status == WEIR_OK) status = weir_opl_run(h.state, batch, &err);
        left = countdown;
        countdown = 0;
        if (status != WEIR_OK) assert_int_equal(status, WEIR_NO_MEMORY);
        if (status != WEIR_OK && h.state != NULL) {
            assert_int_equal(h.router_calls + weir_opl_stage_counters(h.state, 0).in, 0);
            harness_run(&h, batch);
        }
        if (h.state != NULL) {
            assert_same_dump(harness_dump(&h, &arena, "default", 0), expected[0]);
            assert_same_dump(harness_dump(&h, &arena, "p", 0), expected[1]);
        }
        harness_finish(&h);
    }
    pool.should_fail = NULL;
    weir_batch_unref(sample);
    weir_batch_unref(batch);
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
}

TEST(a_failed_allocation_sends_nothing_and_leaves_no_trace)
{
    for (weir_form form = WEIR_FORM_OTLP; form <= WEIR_FORM_OTAP; form++) {
        check_failures(WEIR_LOGS, form,
                       "logs | if (sequence() % 2 == 0) { set resource.attributes['n'] = 1 | "
                       "route_to 'p' } | fork { set body = parse_json('{}'), body.a = md5(concat("
                       "severity_text, 1)) } { apply attributes { where not(matches(key, '^a')) | "
                       "if (value is String) { set value = upper_case(value) } } } | copy_to 'p'");
        check_failures(WEIR_METRICS, form,
                       "metrics | copy_to 'p' | apply data_points { where sequence() % 3 > 0 | "
                       "set attributes['n'] = name } | scale_metric 2 'u'");
    }
}

TEST_MAIN(cmocka_unit_test(a_field_takes_only_what_fits_and_is_otherwise_cleared),
          cmocka_unit_test(a_query_of_all_signals_skips_what_a_signal_lacks),
          cmocka_unit_test(scaling_leaves_what_it_cannot_scale_and_counts_it),
          cmocka_unit_test(a_nested_edit_leaves_no_old_value_under_an_equal_key),
          cmocka_unit_test(a_group_with_no_records_does_not_escape_an_edit),
          cmocka_unit_test(keys_can_ignore_case_when_read_but_not_when_written),
          cmocka_unit_test(kql_is_another_spelling),
          cmocka_unit_test(copies_are_of_the_moment_and_counted),
          cmocka_unit_test(a_sequence_counts_only_the_rows_that_ask_and_spans_batches),
          cmocka_unit_test(splitting_a_resource_many_times_keeps_every_record_right),
          cmocka_unit_test(a_stage_projects_once_and_independent_edits_go_together),
          cmocka_unit_test(a_long_list_of_alternatives_takes_little_memory),
          cmocka_unit_test(amplification_is_bounded_for_a_value_and_for_a_run),
          cmocka_unit_test(a_search_of_a_long_text_is_limited_as_a_whole),
          cmocka_unit_test(a_failed_allocation_sends_nothing_and_leaves_no_trace))

/* The nodes for trying a pipeline out: traffic_generator, delay, debug and perf. */
#include "pdata/text.h"
#include "unit/nodes/sim.h"
#include "unit/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define GENERATOR_TO(exporter, traffic, keys)                                                \
    "nodes: {out: {type: exporter:" exporter "},\n"                                          \
    "  in: {type: receiver:traffic_generator, config: {traffic_config: {" traffic "}, " keys \
    "}}}\n"                                                                                  \
    "connections: [{from: in, to: out}]\n"
#define GENERATOR(traffic, keys) GENERATOR_TO("sim", traffic, keys)
#define NODE(type, config)                                           \
    "nodes: {in: {type: receiver:sim}, out: {type: exporter:sim},\n" \
    "  p: {type: processor:" type ", config: {" config "}}}\n"       \
    "connections: [{from: in, to: p}, {from: p, to: out}]"

static const sim_sending plainly = {0};

static weir_batch *batch_at(const sim *s, const char *exporter, size_t index)
{
    return sim_parcel_at(s, exporter, index)->message.batch;
}

static uint64_t items_held(const sim *s, weir_signal signal)
{
    uint64_t items = 0;
    for (size_t i = 0; i < sim_held(s, "out"); i++)
        if (batch_at(s, "out", i)->signal == signal) items += batch_at(s, "out", i)->items;
    return items;
}

/* It lasts until the next call. */
static const char *text_at(const sim *s, size_t index)
{
    static char text[4096];
    weir_batch *batch = batch_at(s, "out", index);
    weir_writer writer = weir_writer_on(batch->pool);
    weir_error err;
    assert_ok(weir_batch_write_text(batch, WEIR_TEXT_PRETTY, &writer, &err), err);
    snprintf(text, sizeof text, "%.*s", WEIR_STR_ARGS(weir_writer_str(&writer)));
    weir_writer_release(&writer);
    return text;
}

/* ---- traffic_generator ---- */

TEST(smooth_traffic_is_spread_over_the_second_and_ends_at_its_count)
{
    sim *s = sim_start(GENERATOR(
        "log_weight: 1, signals_per_second: 100, max_batch_size: 10, max_signal_count: 205", ""));
    sim_advance(s, MS(100) - 1);
    assert_int_equal(items_held(s, WEIR_LOGS), 10);
    sim_advance(s, 1);
    assert_int_equal(items_held(s, WEIR_LOGS), 20);
    sim_advance(s, SECONDS(60));
    assert_int_equal(items_held(s, WEIR_LOGS), 205);
    sim_finish(s);
}

TEST(open_traffic_comes_at_the_start_of_each_second_in_its_shares)
{
    sim *s = sim_start(GENERATOR("log_weight: 5, trace_weight: 3, metric_weight: 2, "
                                 "signals_per_second: 100, production_mode: open",
                                 ""));
    for (uint64_t second = 1; second <= 3; second++) {
        assert_int_equal(sim_held(s, "out"), 3 * second);
        sim_advance(s, SECONDS(1) - 1);
        assert_int_equal(items_held(s, WEIR_LOGS), 50 * second);
        assert_int_equal(items_held(s, WEIR_TRACES), 30 * second);
        assert_int_equal(items_held(s, WEIR_METRICS), 20 * second);
        sim_advance(s, 1);
    }
    sim_drain(s);
    sim_advance(s, SECONDS(2));
    assert_int_equal(sim_held(s, "out"), 12);
    sim_finish(s);
}

TEST(unlimited_traffic_waits_for_room)
{
    sim *s = sim_start(GENERATOR_TO("sim, config: {capacity: 2}",
                                    "log_weight: 1, signals_per_second: null, max_batch_size: 1",
                                    "") "policies: {channel_capacity: {pdata: 3}}");
    sim_advance(s, MS(10));
    assert_int_equal(sim_tally(s, "in", WEIR_DELIVERED), 5);
    sim_answer(s, "out", 0, WEIR_ACK);
    assert_int_equal(sim_tally(s, "in", WEIR_DELIVERED), 6); /* No time has passed. */
    sim_drain(s);
    for (int left = 5; left > 0; left--) /* The room that this makes wakes nothing. */
        sim_answer(s, "out", 0, WEIR_ACK);
    assert_int_equal(sim_held(s, "out"), 0);
    sim_finish(s);
}

TEST(batches_take_resources_in_turn_and_have_the_shape_and_headers_asked_for)
{
    sim *s = sim_start(GENERATOR(
        "log_weight: 1, max_batch_size: 1, log_body_size_bytes: 1, num_log_attributes: 1, "
        "use_trace_context: true",
        "resource_attributes: [{attrs: {service.name: a}, weight: 2}, {service.name: b}], "
        "transport_headers: {x-tenant: acme, x-id: null}"));
    sim_advance(s, SECONDS(1));
    for (size_t i = 0; i < 6; i++) {
        const char *text = text_at(s, i), *name = strstr(text, "service.name");
        assert_contains(name, i % 3 < 2 ? "service.name\":\"a\"" : "service.name\":\"b\"");
        assert_null(strstr(name + 1, "service.name"));
        assert_memory_equal(strstr(text, "body=\"") + strlen("body=\"G"), "\" trace_id=", 11);
        assert_contains(text, "attributes={\"attribute.0\":");
        assert_null(strstr(text, "attribute.1"));
    }
    const weir_captured *headers =
        weir_ticket_origin(sim_parcel_at(s, "out", 0)->message.ticket)->headers;
    assert_str(headers->items[0].value, "acme");
    assert_int_equal(headers->items[1].value.len, 16);
    sim_finish(s);
}

TEST(a_pre_generated_batch_is_sent_again)
{
    sim *s = sim_start(GENERATOR("metric_weight: 1, signals_per_second: 600, "
                                 "num_data_points_per_metric: 200, num_metric_attributes: 0",
                                 "generation_strategy: pre_generated"));
    sim_advance(s, SECONDS(1));
    assert_ptr_equal(batch_at(s, "out", 0), batch_at(s, "out", 1));
    assert_int_equal(batch_at(s, "out", 0)->records, 3);
    assert_null(strstr(text_at(s, 0), "http.route"));
    sim_finish(s);
}

TEST(a_generator_says_what_it_cannot_do)
{
    assert_contains(sim_load_error(GENERATOR("", "")), "log_weight");
    assert_contains(sim_load_error(GENERATOR("log_weight: 1", "transport_headers: {a b: c}")),
                    "transport_headers");
    sim *s = sim_start(GENERATOR("log_weight: 1", "registry_path: somewhere"));
    assert_contains(s->current->reader.warnings->message, "fetches no semantic conventions");
    assert_null(s->current->reader.warnings->next);
    sim_finish(s);
}

/* ---- perf ---- */

TEST(perf_reports_the_rate_of_all_cores)
{
    sim *s = sim_create(1);
    sim_load(s, 2,
             "nodes: {in: {type: receiver:sim}, out: {type: exporter:perf,\n"
             "  config: {frequency: 500, smoothing_factor: 0.25}}}\n"
             "connections: [{from: in, to: out}]");
    assert_verdict(sim_send_logs(s, 0, 30, plainly), WEIR_ACK);
    assert_verdict(sim_send_logs(s, 0, 20, (sim_sending){.core = 1}), WEIR_ACK);
    sim_advance(s, MS(500));
    assert_int_equal(sim_metric(s, "out", "perf_items_per_second"), 100);
    sim_advance(s, MS(500));
    assert_int_equal(sim_metric(s, "out", "perf_items_per_second"), 75);
    sim_finish(s);
}

/* ---- delay ---- */

TEST(batches_are_delayed_one_after_another_until_a_drain)
{
    sim *s = sim_start(NODE("delay", "delay: 1s"));
    sim_request *first = sim_send_logs(s, 0, 1, plainly);
    for (int i = 0; i < 3; i++)
        sim_send_logs(s, 0, 1, plainly);
    sim_advance(s, SECONDS(2) - 1);
    assert_int_equal(sim_held(s, "out"), 1);
    assert_false(first->answered);
    sim_advance(s, 1);
    assert_int_equal(sim_held(s, "out"), 2);
    sim_drain(s);
    assert_int_equal(sim_held(s, "out"), 4);
    sim_answer(s, "out", 0, WEIR_PERMANENT);
    assert_verdict(first, WEIR_PERMANENT);
    sim_finish(s);
}

TEST(a_delayed_batch_whose_sender_has_gone_is_dropped)
{
    sim *s = sim_start(NODE("delay", "delay: 2s"));
    sim_request *request = sim_send_logs(s, 0, 1, (sim_sending){.timeout_ns = SECONDS(1)});
    sim_advance(s, SECONDS(2));
    assert_verdict(request, WEIR_RETRYABLE);
    assert_int_equal(sim_held(s, "out"), 0);
    sim_finish(s);
}

/* ---- debug ---- */

/* What a node with these keys prints for two batches. It lasts until the next call. */
static const char *printed(const char *keys)
{
    static char text[4096];
    char path[] = "/tmp/weir-debug-XXXXXX";
    int fd = mkstemp(path);
    snprintf(text, sizeof text, NODE("debug", "output: %s, %s"), path, keys);
    sim *s = sim_start(text);
    for (size_t i = 0; i < 2; i++) {
        sim_request *request = sim_send_logs(s, 1 + 2 * (int64_t)i, 2, plainly);
        assert_int_equal(batch_at(s, "out", 0)->records, 2);
        assert_false(request->answered);
        sim_answer(s, "out", 0, WEIR_ACK);
        assert_verdict(request, WEIR_ACK);
    }
    sim_finish(s);
    ssize_t length = read(fd, text, sizeof text - 1);
    assert_true(length >= 0);
    text[length] = '\0';
    close(fd);
    unlink(path);
    return text;
}

TEST(debug_prints_as_much_as_it_is_asked_to)
{
    assert_string_equal(printed("verbosity: basic"), "p: logs records=2\np: logs records=2\n");
    assert_string_equal(printed("signals: [spans]"), "");
    assert_contains(printed(""), "    log severity_text=\"ERROR\" body=3\n");
    assert_contains(printed("mode: signal"), "\n{\"severity_text\":\"ERROR\",\"body\":3,");
    assert_contains(printed("verbosity: detailed"), "\"body\":{\"intValue\":\"3\"}");
    assert_string_equal(
        printed("verbosity: basic, sampling: {type: zap_sampling, sampling_initial: 1}"),
        "p: logs records=2\n");
}

#define WITH_TAP(config)                                                                        \
    "nodes: {in: {type: receiver:sim}, out: {type: exporter:sim}, tap: {type: exporter:sim},\n" \
    "  t: {type: processor:transform, config: {opl_query: 'logs | set attributes[\"n\"] = "     \
    "body'}},\n"                                                                                \
    "  p: {type: processor:debug, config: {" config "}}}\n"                                     \
    "connections: [{from: in, to: t}, {from: t, to: p}, {from: p, to: out},\n"                  \
    "  {from: 'p[\"tap\"]', to: tap}]"

static void assert_tapped(sim *s, const int64_t *expected, size_t count)
{
    int64_t bodies[8];
    sim_request *request = sim_send_logs(s, 1, 8, plainly);
    assert_int_equal(batch_at(s, "out", 0)->records, 8);
    assert_int_equal(batch_at(s, "tap", 0)->records, count);
    sim_bodies(s, batch_at(s, "tap", 0), bodies);
    assert_memory_equal(bodies, expected, count * sizeof *bodies);
    sim_answer(s, "out", 0, WEIR_ACK);
    assert_false(request->answered);
    sim_answer(s, "tap", 0, WEIR_ACK);
    assert_verdict(request, WEIR_ACK);
}

TEST(debug_filters_and_samples_what_its_ports_get)
{
    sim *s = sim_start(
        WITH_TAP("output: [tap], filters: ["
                 "{mode: include, predicate: {field: attribute, value: [{key: n, value: 2}, {key: "
                 "n, value: 5}]}},"
                 "{mode: exclude, predicate: {field: attribute, value: [{key: n, value: 2}]}}]"));
    assert_tapped(s, (int64_t[]){5}, 1);
    sim_finish(s);

    s = sim_start(WITH_TAP("output: [tap], mode: signal, sampling: {type: zap_sampling, "
                           "sampling_initial: 2, sampling_thereafter: 4, sampling_interval: 3}"));
    assert_tapped(s, (int64_t[]){1, 2, 6}, 3);
    sim_advance(s, SECONDS(3) - 1);
    assert_tapped(s, (int64_t[]){2, 6}, 2);
    sim_advance(s, 1);
    assert_tapped(s, (int64_t[]){1, 2, 6}, 3);
    sim_finish(s);

    assert_contains(sim_load_error(WITH_TAP("output: [tap, tap]")), "already");
}

TEST_MAIN(cmocka_unit_test(smooth_traffic_is_spread_over_the_second_and_ends_at_its_count),
          cmocka_unit_test(open_traffic_comes_at_the_start_of_each_second_in_its_shares),
          cmocka_unit_test(unlimited_traffic_waits_for_room),
          cmocka_unit_test(batches_take_resources_in_turn_and_have_the_shape_and_headers_asked_for),
          cmocka_unit_test(a_pre_generated_batch_is_sent_again),
          cmocka_unit_test(a_generator_says_what_it_cannot_do),
          cmocka_unit_test(perf_reports_the_rate_of_all_cores),
          cmocka_unit_test(batches_are_delayed_one_after_another_until_a_drain),
          cmocka_unit_test(a_delayed_batch_whose_sender_has_gone_is_dropped),
          cmocka_unit_test(debug_prints_as_much_as_it_is_asked_to),
          cmocka_unit_test(debug_filters_and_samples_what_its_ports_get))

/* What asap_sketches puts in which window and series. */
#include "nodes/processors/asap_sketches/parts.h"
#include "unit/nodes/sketching.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define ABSORBING(config) SKETCH_PIPELINE(MAXIMUM "ack: absorbed, window_size: 1s, " config)
#define expect_after(s, ms, lines) \
    (sim_advance(s, MS(ms)), assert_string_equal(take_output(s), lines))
#define counted(s, name) sim_metric(s, "sketch", name)

static sim *start_on(size_t cores, const char *pipeline)
{
    sim *s = sim_create(1);
    sim_load(s, cores, pipeline);
    return s;
}

TEST(a_window_closes_at_its_end_and_points_go_by_their_own_time)
{
    sim *s = sim_start(ABSORBING(""));
    send_points(s, {0, 1}, {999, 2}, {1000, 3}, {3500, 4});
    expect_after(s, 999, "");
    expect_after(s, 1, "0..1000 o |n=2 2\n");
    expect_after(s, 1000, "1000..2000 o |n=1 3\n");
    expect_after(s, 1000, "");
    expect_after(s, 1000, "3000..4000 o |n=1 4\n");
    sim_finish(s);
}

TEST(lateness_keeps_a_window_open_and_later_points_are_dropped)
{
    sim *s = sim_start(ABSORBING("window: {allowed_lateness: 500}"));
    expect_after(s, 1499, "");
    send_points(s, {10, 1});
    expect_after(s, 1, "0..1000 o |n=1 1\n");
    assert_verdict(send_points(s, {999, 9}, {1000, 2}), WEIR_ACK);
    expect_after(s, 1000, "1000..2000 o |n=1 2\n");
    assert_int_equal(counted(s, "dropped_late"), 1);
    sim_finish(s);
}

TEST(with_no_lateness_a_late_point_joins_the_open_window)
{
    sim *s = sim_start(ABSORBING(""));
    expect_after(s, 5000, "");
    send_points(s, {4999, 9}, {-86400000, 1}, {5000, 2});
    expect_after(s, 1000, "5000..6000 o |n=3 9\n");
    assert_int_equal(counted(s, "joined_late"), 2);
    sim_finish(s);
}

TEST(batch_mode_goes_by_arrival)
{
    sim *s = sim_start(ABSORBING("mode: Batch"));
    send_points(s, {-5000, 1}, {999999999, 2});
    expect_after(s, 1000, "0..1000 o |n=2 2\n");
    sim_finish(s);
}

TEST(a_point_is_in_every_sliding_window_that_is_still_open)
{
    sim *s =
        sim_start(SKETCH_PIPELINE(MAXIMUM "ack: absorbed, mode: Sliding,"
                                          "window: {size: 3s, slide: 1s, allowed_lateness: 1}"));
    send_points(s, {500, 7}, {1500, 3});
    expect_after(s, 2001, "-2000..1000 o |n=1 7\n-1000..2000 o |n=2 7\n");
    send_points(s, {600, 8}, {-1, 9});
    expect_after(s, 5000, "0..3000 o |n=3 8\n1000..4000 o |n=1 3\n");
    assert_int_equal(counted(s, "dropped_late"), 1);
    sim_finish(s);
}

TEST(metrics_resources_and_look_alike_labels_stay_apart)
{
    sim *s = sim_start(ABSORBING(""));
    send_points(s, {0, 1, "a=1,b=2"}, {0, 2, "b=2,a=1"}, {0, 3, "a=1;b=2"}, {0, 4, "a=1,b=2", "x"},
                {0, 5, "a=1,b=2", .resource = "host=h"}, {0, 6, "quantile=q"});
    expect_after(s, 1000,
                 "0..1000 o |a=1,b=2,n=2 2\n0..1000 o |a=1;b=2,n=1 3\n"
                 "0..1000 o |exported_quantile=q,n=1 6\n0..1000 o |a=1,b=2,source_metric=x,n=1 4\n"
                 "0..1000 o host=h|a=1,b=2,n=1 5\n");
    sim_finish(s);
}

/* The first time, each is found by its key. After that it is found by its fingerprint. */
TEST(look_alike_series_stay_apart_when_they_come_again)
{
    static const char *const pipelines[] = {
        ABSORBING(""), ABSORBING("aggregate_by: [a, b]"),
        ABSORBING("aggregate_by: [a], group_by: {b: 'attributes[\"b\"]'}")};
    for (size_t i = 0; i < WEIR_COUNT_OF(pipelines); i++) {
        sim *s = sim_start(pipelines[i]);
        for (int round = 0; round < 3; round++)
            send_points(s, {0, 1, "a=1,b=2"}, {0, 2, "a=2,b=1"}, {0, 3, "a=1"}, {0, 4, "b=1"},
                        {0, 5, "a=3,a=4"}, {0, 6, "a=4,a=3"}, {0, 7, "a=1", "x"},
                        {0, 8, "a=1", .resource = "a=1"}, {0, 9, "a="}, {0, 10});
        sim_advance(s, SECONDS(1));
        const char *lines = take_output(s);
        for (int value = 1; value <= 10; value++) {
            char ending[16];
            (void)snprintf(ending, sizeof ending, "n=3 %d\n", value);
            assert_contains(lines, ending);
        }
        sim_finish(s);
    }
}

TEST(grouping_keys_merge_series)
{
    static const struct {
        const char *pipeline, *lines;
    } cases[] = {
        {ABSORBING("aggregate_by: [a, z]"), "0..1000 o r=1|a=1,n=2 2\n0..1000 o r=2|a=1,n=1 3\n"},
        {ABSORBING("aggregate_by: [a], omit_resource_attrs: true"), "0..1000 o |a=1,n=3 3\n"},
        {ABSORBING("global_aggregation: true"), "0..1000 o |n=3 3\n"},
        {ABSORBING("omit_resource_attrs: true, value: value * 10, where: value < 3,"
                   "group_by: {g: 'resource.attributes[\"r\"]'}"),
         "..0 m r=2|a=1,b=1 3\n0..1000 o |g=1,n=2 20\n"},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++) {
        sim *s = sim_start(cases[i].pipeline);
        send_points(s, {0, 1, "a=1,b=1", .resource = "r=1"}, {0, 2, "a=1,b=2", .resource = "r=1"},
                    {0, 3, "a=1,b=1", .resource = "r=2"});
        expect_after(s, 1000, cases[i].lines);
        sim_finish(s);
    }
}

TEST(what_does_not_match_passes_through)
{
    sim *s = sim_start(ABSORBING("matchers: [{value: x}, {name: a, value: '1', op: NotEqual}]"));
    send_points(s, {0, 1, "a=1", "x"}, {0, 2, "a=2", "x"}, {0, 3, "", "x"}, {0, 4, "a=2", "y"});
    expect_after(s, 0, "..0 x |a=1 1\n..0 y |a=2 4\n");
    sim_request *logs = sim_send_logs(s, 1, 3, (sim_sending){0});
    sim_answer(s, "out", 0, WEIR_ACK);
    assert_verdict(logs, WEIR_ACK);
    expect_after(s, 1000, "0..1000 o |n=1 3\n0..1000 o |a=2,n=1 2\n");
    sim_finish(s);
}

TEST(a_histogram_passes_through_unless_an_expression_gives_it_something_to_count)
{
#define DISTINCT(config) \
    SKETCH_PIPELINE("sketch_type: hll, window_size: 1s, transmit_sketch: false, " config)
    static const char *const cases[][2] = {
        {DISTINCT("aggregate_by: [a]"), "..0 m |a=1,b=2 0\n"},
        {DISTINCT("aggregate_by: [a], item: 'attributes[\"b\"]'"), "0..1000 o |a=1 1\n"},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++) {
        sim *s = sim_start(cases[i][0]);
        send_points(s, {0, .labels = "a=1,b=2", .histogram = true});
        expect_after(s, 1000, cases[i][1]);
        sim_finish(s);
    }
}

TEST(the_series_cap_holds_across_cores_and_loses_nothing)
{
    sim *s = start_on(2, ABSORBING("max_series: 2"));
    send_on(s, 0, {0, 1, "k=a"}, {0, 2, "k=b"}, {0, 3, "k=c"});
    send_on(s, 1, {0, 4, "k=d"}, {0, 5, "k=c"}, {0, 6, "k=a"});
    expect_after(s, 1000,
                 "0..1000 o |k=a,n=2 6\n0..1000 o |k=b,n=1 2\n"
                 "0..1000 o |otel.metric.overflow=true,n=3 5\n");
    assert_int_equal(counted(s, "overflowed"), 3);
    sim_finish(s);
}

/* An SDK marks its own overflow so. A gateway would take that series for the edge's. */
TEST(a_label_of_the_data_is_not_taken_for_the_mark_of_overflow)
{
    sim *s = sim_start(ABSORBING("max_series: 1"));
    send_points(s, {0, 1, "otel.metric.overflow=true"}, {0, 2, "k=a"});
    expect_after(s, 1000,
                 "0..1000 o |exported_otel.metric.overflow=true,n=1 1\n"
                 "0..1000 o |otel.metric.overflow=true,n=1 2\n");
    sim_finish(s);
}

TEST(evict_oldest_moves_the_idlest_series_into_the_overflow)
{
    sim *s = sim_start(ABSORBING("max_series: 2, on_overflow: EvictOldest"));
    send_points(s, {0, 1, "k=a"}, {0, 2, "k=b"}, {0, 3, "k=a"}, {0, 4, "k=c"});
    expect_after(s, 1000,
                 "0..1000 o |k=a,n=2 3\n0..1000 o |k=c,n=1 4\n"
                 "0..1000 o |otel.metric.overflow=true,n=1 2\n");
    assert_int_equal(counted(s, "evicted_series"), 1);
    sim_finish(s);
}

TEST(active_series_are_those_of_open_windows_under_either_policy)
{
    static const char *const pipelines[] = {
        SKETCH_PIPELINE(MAXIMUM "ack: absorbed, window_size: 5s"),
        SKETCH_PIPELINE(MAXIMUM "ack: absorbed, window_size: 5s, on_overflow: EvictOldest"),
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(pipelines); i++) {
        sim *s = start_on(2, pipelines[i]);
        send_on(s, 0, {0, 1, "k=a"}, {0, 2, "k=b"}, {0, 3, "k=a"});
        send_on(s, 1, {0, 4, "k=c"});
        expect_after(s, 2000, "");
        assert_int_equal(counted(s, "active_series"), 3);
        expect_after(s, 4000, "0..5000 o |k=a,n=2 3\n0..5000 o |k=b,n=1 2\n0..5000 o |k=c,n=1 4\n");
        assert_int_equal(counted(s, "active_series"), 0);
        sim_finish(s);
    }
}

TEST(past_its_memory_a_window_takes_new_series_into_the_overflow)
{
    /* Each of these sketches takes a sixteenth of the memory. */
    sim *s = start_on(2, SKETCH_PIPELINE("sketch_type: hll, sketch_params: {precision: 16},"
                                         "max_memory: 1MiB, window_size: 1s,"
                                         "transmit_sketch: false, emit_window_stats: true"));
    char labels[20][8];
    test_point points[WEIR_COUNT_OF(labels)];
    for (size_t i = 0; i < WEIR_COUNT_OF(labels); i++) {
        (void)snprintf(labels[i], sizeof labels[i], "k=%zu", i);
        points[i] = (test_point){0, 1, labels[i]};
    }
    sim_request *request =
        sim_send(s, points_batch(s, 0, points, WEIR_COUNT_OF(points)), (sim_sending){0});
    sim_advance(s, SECONDS(1));
    assert_contains(take_output(s), "otel.metric.overflow=true");
    assert_in_range(counted(s, "output_series") - 1, 9, 12);
    assert_int_equal(counted(s, "input_observations"), 20);
    assert_verdict(request, WEIR_ACK);
    sim_finish(s);
}

/* Two numbers far apart make a DDSketch of half a mebibyte. */
TEST(sketches_that_outgrow_the_memory_cost_only_the_inputs_that_need_more)
{
    static const char *const labels[] = {"k=0", "k=1", "k=2", "k=3", "k=4", "k=5", "k=6", "k=7"};
    enum { SERIES = WEIR_COUNT_OF(labels) };
    weir_str wide =
        frame_with(weir_sketch_defaults(WEIR_DDSKETCH), WEIR_PROTO_DELTA, (double[]){1e300}, 1);
    for (int as_envelopes = 0; as_envelopes < 2; as_envelopes++) {
        sim *s = sim_start(SKETCH_PIPELINE("sketch_type: ddsketch, max_memory: 1MiB,"
                                           "window_size: 1s, ack: absorbed"));
        weir_str narrow = frame_with(weir_sketch_defaults(WEIR_DDSKETCH), WEIR_PROTO_DELTA,
                                     (double[]){1e-300}, 1);
        test_point points[2 * SERIES];
        for (size_t i = 0; i < WEIR_COUNT_OF(points); i++)
            points[i] = (test_point){999, i < SERIES ? 1e-300 : 1e300, labels[i % SERIES],
                                     .frame = i < SERIES ? narrow : wide,
                                     .encoding = as_envelopes ? "PROTO_DELTA" : NULL};
        sim_request *request =
            sim_send(s, points_batch(s, 0, points, WEIR_COUNT_OF(points)), (sim_sending){0});
        assert_verdict(request, WEIR_PARTIAL);
        assert_int_equal(request->outcome.rejected, SERIES - 2);
        assert_contains(request->outcome.reason, "max_memory");
        sim_advance(s, SECONDS(2));
        assert_contains(take_output(s), "..1000 o |k=0");
        assert_verdict(send_points(s, {2000, 1}), WEIR_ACK);
        sim_finish(s);
    }
}

TEST(overflow_series_are_limited_too_and_none_is_lost_between_cores)
{
    enum { METRICS = WEIR_PANE_MAX_OVERFLOW_SERIES + 2 };
    static char names[METRICS][16];
    static test_point points[METRICS];
    sim *s = start_on(2, ABSORBING("max_series: 1"));
    for (size_t core = 0; core < 2; core++) {
        for (size_t i = 0; i < METRICS; i++) {
            (void)snprintf(names[i], sizeof names[i], "%zu.%zu", core, i);
            points[i] = (test_point){0, 1, .metric = names[i]};
        }
        sim_request *request =
            sim_send(s, points_batch(s, core, points, METRICS), (sim_sending){core});
        assert_verdict(request, WEIR_PARTIAL);
        assert_int_equal(request->outcome.rejected, 1 + core);
    }
    sim_advance(s, SECONDS(1));
    assert_int_equal(counted(s, "dropped_overflow"), 3);
    assert_int_equal(counted(s, "output_series"), 2 * METRICS - 3);
    sim_finish(s);
}

TEST(cumulative_sums_become_increases_on_whichever_core)
{
    sim *s = start_on(2, ABSORBING(""));
#define TOTAL(ms, value, start) {ms, value, .cumulative = true, .start_ms = (start)}
    send_on(s, 0, TOTAL(100, 1000, -60000));
    send_on(s, 1, TOTAL(300, 1007, -60000));
    send_on(s, 0, TOTAL(200, 1003, -60000), TOTAL(1100, 1012, -60000));
    send_on(s, 1, TOTAL(2100, 2, -60000));
    send_on(s, 0, TOTAL(3100, 30, 3000), {4100, 6, "k=new", .cumulative = true, .start_ms = 4000});
    expect_after(s, 5000,
                 "0..1000 o |n=1 7\n1000..2000 o |n=1 5\n2000..3000 o |n=1 2\n"
                 "3000..4000 o |n=1 30\n4000..5000 o |k=new,n=1 6\n");
    assert_int_equal(counted(s, "cumulative_baselines"), 1);
    assert_int_equal(counted(s, "cumulative_stale"), 1);
    sim_finish(s);
}

TEST(streams_that_are_grouped_together_keep_their_own_totals)
{
    sim *s = sim_start(ABSORBING("aggregate_by: [a]"));
#define STREAM(ms, value, labels) {ms, value, labels, .cumulative = true, .start_ms = -60000}
    send_points(s, STREAM(100, 10, "a=1,b=1"), STREAM(100, 500, "a=1,b=2"));
    send_points(s, STREAM(200, 13, "a=1,b=1"), STREAM(200, 504, "a=1,b=2"));
    expect_after(s, 1000, "0..1000 o |a=1,n=2 4\n");
    sim_finish(s);
}

TEST(bad_points_are_rejected_alone_and_stall_nothing)
{
    sim *s = sim_start(SKETCH_PIPELINE(MAXIMUM "window_size: 1s"));
    sim_request *request =
        send_points(s, {86400000, 9}, {0, NAN}, {0, INFINITY}, {0, -INFINITY}, {5001, 9}, {0, 1});
    expect_after(s, 1000, "0..1000 o |n=1 1\n");
    assert_verdict(request, WEIR_PARTIAL);
    assert_int_equal(request->outcome.rejected, 5);
    assert_int_equal(counted(s, "rejected_values"), 3);
    assert_int_equal(counted(s, "rejected_future"), 2);
    sim_finish(s);
}

TEST(logs_give_distinct_counts_and_weighted_top_items)
{
#define OF_LOGS(config) \
    SKETCH_PIPELINE("signal: logs, window_size: 1s, transmit_sketch: false, " config)
    sim *s = sim_start(OF_LOGS("sketch_type: hll, item: body, group_by: {level: severity_text}"));
    sim_send_logs(s, 1, 9, (sim_sending){0});
    sim_send_logs(s, 1, 9, (sim_sending){0});
    expect_after(s, 1000, "0..1000 o |level=INFO 6.004\n0..1000 o |level=ERROR 3.001\n");
    sim_finish(s);

    s = sim_start(OF_LOGS("sketch_type: countsketch, item: severity_text, value: body, top_k: 2"));
    sim_send_logs(s, 1, 9, (sim_sending){0});
    expect_after(s, 1000, "0..1000 o |item=INFO 27\n0..1000 o |item=ERROR 18\n");
    sim_finish(s);
}

TEST(a_series_sends_deltas_after_its_first_frame)
{
    sim *s = sim_start(SKETCH_PIPELINE("sketch_type: ddsketch, window_size: 1s, encoding: Msgpack,"
                                       "delta_transmission: true"));
    send_points(s, {0, 1, "k=a"}, {0, -1, "k=a"}, {0, 0, "k=a"}, {1000, 1, "k=a"},
                {1000, 1, "k=b"});
    expect_after(s, 2000,
                 "..1000 o |k=a,_asap_encoding=MSGPACK 0\n"
                 "..2000 o |k=a,_asap_encoding=MSGPACK_DELTA 0\n"
                 "..2000 o |k=b,_asap_encoding=MSGPACK 0\n");
    assert_int_equal(counted(s, "not_in_frames"), 2);
    sim_finish(s);
}

TEST(envelopes_merge_into_their_own_window)
{
    sim *s = start_on(2, ABSORBING("window: {allowed_lateness: 2s}, matchers: [{value: other}]"));
    expect_after(s, 2100, "");
    send_on(s, 0, ENVELOPE(1000, 1), ENVELOPE(2000, 5));
    send_on(s, 1, ENVELOPE(1000, 2));
    expect_after(s, 900, "0..1000 o |n=2 2\n");
    send_on(s, 1, ENVELOPE(1000, 9));
    expect_after(s, 1000, "1000..2000 o |n=1 5\n");
    assert_int_equal(counted(s, "dropped_late"), 1);
    sim_finish(s);
}

TEST(with_no_lateness_envelopes_still_get_one_answer_for_their_own_window)
{
    sim *s = start_on(2, ABSORBING(""));
    expect_after(s, 990, "");
    send_on(s, 0, ENVELOPE(1000, 1));
    expect_after(s, 20, "");
    send_on(s, 1, ENVELOPE(1000, 2));
    expect_after(s, 1000, "0..1000 o |n=2 2\n");
    send_on(s, 1, ENVELOPE(2000, 3), ENVELOPE(1000, 4));
    expect_after(s, 2000, "1000..2000 o |n=1 3\n2000..3000 o |n=1 4\n");
    assert_int_equal(counted(s, "joined_late"), 1);
    sim_finish(s);
}

TEST(bad_envelopes_are_rejected_and_those_of_other_plans_pass)
{
    sim *s = sim_start(ABSORBING("agg_id: 7"));
    weir_str good = frame_of(200, 1);
    sim_request *request = send_points(
        s, {1000, .frame = frame_of(100, 9), .encoding = "PROTO_FULL"},
        {1000, .frame = weir_str_head(good, 9), .encoding = "PROTO_FULL"},
        {1000, .frame = good, .encoding = "MSGPACK"}, {1000, .frame = good, .encoding = "CBOR"},
        {1000, .frame = good, .encoding = "PROTO_FULL", .type = "TDigest"},
        {99000000, .frame = good, .encoding = "PROTO_FULL"},
        {1001, .frame = good, .encoding = "PROTO_FULL", .agg_id = 8},
        {1002, .frame = good, .encoding = "PROTO_FULL", .type = "HLLSketch"},
        {1003, .encoding = "UNSPECIFIED"}, ENVELOPE(1000, 2));
    expect_after(s, 2000,
                 "..1001 o |_asap_encoding=PROTO_FULL 0\n..1002 o |_asap_encoding=PROTO_FULL 0\n"
                 "..1003 o |_asap_encoding=UNSPECIFIED 0\n0..1000 o |n=1 2\n");
    assert_verdict(request, WEIR_PARTIAL);
    assert_int_equal(request->outcome.rejected, 6);
    assert_contains(request->outcome.reason, "its k is 100, not 200");
    assert_int_equal(counted(s, "rejected_envelopes"), 5);
    sim_finish(s);
}

/* The same seeded points, spread over the cores at random. */
static char *run_spread(size_t cores, const char *pipeline)
{
    static const char *const labels[] = {"k=a", "k=b", "k=c,j=1", "k=c,j=2", "k=d", ""};
    sim *s = start_on(cores, pipeline);
    weir_random data = {42};
    for (int64_t now_ms = 0; now_ms < 4000; now_ms += 50) {
        test_point points[20];
        for (size_t i = 0; i < WEIR_COUNT_OF(points); i++)
            points[i] = (test_point){now_ms - (int64_t)weir_random_below(&data, 700),
                                     (double)weir_random_below(&data, 500) - 20,
                                     labels[weir_random_below(&data, WEIR_COUNT_OF(labels))]};
        size_t core = weir_random_below(&s->random, cores);
        sim_send(s, points_batch(s, core, points, WEIR_COUNT_OF(points)), (sim_sending){core});
        sim_advance(s, MS(50));
    }
    sim_advance(s, SECONDS(3));
    char *lines = strdup(take_output(s));
    sim_finish(s);
    return lines;
}

TEST(one_core_and_several_give_the_same_windows)
{
#define SPREAD(config) \
    SKETCH_PIPELINE("ack: absorbed, transmit_sketch: false, emit_window_stats: true, " config)
    static const char *const pipelines[] = {
        SPREAD("sketch_type: ddsketch, window_size: 1s, max_series: 4"),
        SPREAD("sketch_type: kll, window: {size: 1s, allowed_lateness: 300}"),
        SPREAD("sketch_type: hll, mode: Sliding, window: {size: 2s, slide: 500}"),
        SPREAD("sketch_type: countsketch, window_size: 1s, aggregate_by: [j]"),
        SPREAD("sketch_type: countminsketch, window_size: 1s, global_aggregation: true"),
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(pipelines); i++) {
        char *one = run_spread(1, pipelines[i]);
        assert_contains(one, "..4000 o ");
        for (size_t cores = 2; cores <= 3; cores++) {
            char *several = run_spread(cores, pipelines[i]);
            assert_string_equal(several, one);
            free(several);
        }
        free(one);
    }
}

/* Does what the controller does with an answer. It needs the node, so it is called on a parcel. */
static weir_status offer_plan(sim *s, const char *json, uint64_t *from_ns, weir_error *err)
{
    sim_send_logs(s, 1, 1, (sim_sending){0});
    weir_node *out = sim_parcel_at(s, "out", 0)->node;
    const weir_component *component = out->component->pipeline->components;
    while (strcmp(component->spec->id, "sketch") != 0)
        component++;
    weir_node *node = weir_node_of(out, component);
    weir_arena arena = weir_arena_on(node->pool);
    weir_plan_update update;
    weir_status status = weir_plan_read_update(weir_str_of(json), component->spec->config, 0,
                                               &((const weir_asap_config *)node->config)->limits,
                                               &arena, &update, err);
    if (status == WEIR_OK) status = weir_asap_install(node, &update, from_ns, err);
    weir_arena_release(&arena);
    sim_answer(s, "out", 0, WEIR_ACK);
    return status;
}

TEST(a_plan_takes_over_at_the_next_edge_while_old_windows_finish)
{
    sim *s = start_on(2, SKETCH_PIPELINE(MAXIMUM "window: {size: 1s, allowed_lateness: 500}"));
    sim_advance(s, MS(1400));
    uint64_t from_ns = 0;
    weir_error err;
    assert_int_equal(
        offer_plan(s, "{\"version\": 1, \"configs\": [{\"window_size\": \"9s\"}]}", &from_ns, &err),
        WEIR_INVALID);
    assert_contains(err.message, "ack: absorbed");
    assert_ok(offer_plan(s,
                         "{\"version\": 2, \"configs\": [{\"metric_name\": \"p\", \"sketch_type\": "
                         "\"HLLSketch\", \"window\": {\"size\": 2000}}]}",
                         &from_ns, &err),
              err);
    assert_int_equal(from_ns, SIM_EPOCH_NS + SECONDS(2));
    const char *third = "{\"version\": 3, \"configs\": [{}]}";
    assert_int_equal(offer_plan(s, third, &from_ns, &err), WEIR_FULL);

    sim_advance(s, MS(800));
    sim_request *both = send_on(s, 1, {1999, 7}, {2000, 8}, {2100, 8});
    expect_after(s, 300, "1000..2000 o |n=1 7\n");
    assert_false(both->answered);
    expect_after(s, 1500, "2000..4000 p |n=2 1\n");
    assert_verdict(both, WEIR_ACK);
    assert_ok(offer_plan(s, third, &from_ns, &err), err);
    sim_finish(s);
}

TEST(each_plan_reads_its_own_attributes_of_a_batch_that_spans_both)
{
    sim *s = sim_start(ABSORBING("aggregate_by: [a], matchers: [{name: b, value: '1'}]"));
    weir_error err;
    assert_ok(offer_plan(s,
                         "{version: 1, configs: [{aggregate_by: [c, b],"
                         " matchers: [{value: m}, {name: a, value: '2'}]}]}",
                         &(uint64_t){0}, &err),
              err);
    send_points(s, {0, 1, "a=1,b=1,c=1"}, {1000, 2, "a=2,b=2,c=2"}, {0, 3, "a=2,b=2"},
                {1000, 4, "a=1,b=1"}, {0, 5, "a=1,b=1,c=2"});
    expect_after(s, 2000,
                 "..0 m |a=2,b=2 3\n..1000 m |a=1,b=1 4\n"
                 "0..1000 o |a=1,n=2 5\n1000..2000 o |b=2,c=2,n=1 2\n");
    sim_finish(s);
}

TEST(a_plan_sizes_its_windows_as_a_configuration_does)
{
    static const char *const cases[][2] = {
        {"{version: 1, configs: [{window_size: 2s}]}", "1000..2000 o |n=1 7\n"},
        {"{version: 1, configs: [{window_size: 2s, window: {size: 3s}}]}", "1000..3000 o |n=1 7\n"},
        {"{version: 1, configs: [{window_size: 4s, window: {size: 0}}]}", "1000..4000 o |n=1 7\n"},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++) {
        sim *s = sim_start(SKETCH_PIPELINE(MAXIMUM "ack: absorbed, window: {size: 500}"));
        sim_advance(s, MS(600));
        weir_error err;
        assert_ok(offer_plan(s, cases[i][0], &(uint64_t){0}, &err), err);
        send_points(s, {1000, 7});
        expect_after(s, 4000, cases[i][1]);
        sim_finish(s);
    }
}

TEST(mistakes_are_errors_at_load)
{
#define LOADING(config) SKETCH_PIPELINE("window_size: 1s, " config)
    static const char *const cases[][2] = {
        {SKETCH_PIPELINE("sketch_type: kll, window_size: 3001ms"), "`ack: absorbed`"},
        {SKETCH_PIPELINE("sketch_type: kll"), "window_size"},
        {SKETCH_PIPELINE("sketch_type: kll, window_size: 0s"), "window_size"},
        {LOADING("sketch_type: tdigest"), "ddsketch"},
        {LOADING("sketch_type: ddsketch, sketch_params: {relative_accuracy: 1}"), "0.999"},
        {LOADING("sketch_type: kll, sketch_params: {k: 7}"), "k"},
        {LOADING("sketch_type: kll, sketch_params: {k: 8.5}"), "whole number"},
        {LOADING("sketch_type: hll, sketch_params: {precision: 19}"), "18"},
        {LOADING("sketch_type: countsketch, sketch_params: {depth: 6}"), "at most 5"},
        {LOADING("sketch_type: kll, quantiles: [99]"), "quantiles"},
        {LOADING("sketch_type: kll, mode: Sliding"), "window.slide"},
        {LOADING("sketch_type: kll, mode: Sliding, window: {slide: 300}"), "must divide"},
        {LOADING("sketch_type: kll, window: {slide: 500}"), "mode: Sliding"},
        {LOADING("sketch_type: kll, window: {allowed_lateness: soon}"), "allowed_lateness"},
        {LOADING("sketch_type: kll, window: {allowed_lateness: 24h}"), "open at once"},
        {LOADING("sketch_type: kll, signal: traces"), "set value"},
        {LOADING("sketch_type: kll, item: name"), "use value"},
        {LOADING("sketch_type: kll, value: valu"), "did you mean"},
        {LOADING("sketch_type: hll, exponential_histogram: true"), "ddsketch or kll"},
        {LOADING("sketch_type: kll, controller_url: 'ftp://host'"), "controller_url"},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++)
        assert_contains(sim_load_error(cases[i][0]), cases[i][1]);
    sim_finish(sim_start(SKETCH_PIPELINE("sketch_type: KLL, window_size: 3s")));
}

TEST_MAIN(
    cmocka_unit_test(a_window_closes_at_its_end_and_points_go_by_their_own_time),
    cmocka_unit_test(lateness_keeps_a_window_open_and_later_points_are_dropped),
    cmocka_unit_test(with_no_lateness_a_late_point_joins_the_open_window),
    cmocka_unit_test(batch_mode_goes_by_arrival),
    cmocka_unit_test(a_point_is_in_every_sliding_window_that_is_still_open),
    cmocka_unit_test(metrics_resources_and_look_alike_labels_stay_apart),
    cmocka_unit_test(look_alike_series_stay_apart_when_they_come_again),
    cmocka_unit_test(grouping_keys_merge_series),
    cmocka_unit_test(what_does_not_match_passes_through),
    cmocka_unit_test(a_histogram_passes_through_unless_an_expression_gives_it_something_to_count),
    cmocka_unit_test(the_series_cap_holds_across_cores_and_loses_nothing),
    cmocka_unit_test(a_label_of_the_data_is_not_taken_for_the_mark_of_overflow),
    cmocka_unit_test(evict_oldest_moves_the_idlest_series_into_the_overflow),
    cmocka_unit_test(active_series_are_those_of_open_windows_under_either_policy),
    cmocka_unit_test(past_its_memory_a_window_takes_new_series_into_the_overflow),
    cmocka_unit_test(sketches_that_outgrow_the_memory_cost_only_the_inputs_that_need_more),
    cmocka_unit_test(overflow_series_are_limited_too_and_none_is_lost_between_cores),
    cmocka_unit_test(cumulative_sums_become_increases_on_whichever_core),
    cmocka_unit_test(streams_that_are_grouped_together_keep_their_own_totals),
    cmocka_unit_test(bad_points_are_rejected_alone_and_stall_nothing),
    cmocka_unit_test(logs_give_distinct_counts_and_weighted_top_items),
    cmocka_unit_test(a_series_sends_deltas_after_its_first_frame),
    cmocka_unit_test(envelopes_merge_into_their_own_window),
    cmocka_unit_test(with_no_lateness_envelopes_still_get_one_answer_for_their_own_window),
    cmocka_unit_test(bad_envelopes_are_rejected_and_those_of_other_plans_pass),
    cmocka_unit_test(one_core_and_several_give_the_same_windows),
    cmocka_unit_test(a_plan_takes_over_at_the_next_edge_while_old_windows_finish),
    cmocka_unit_test(each_plan_reads_its_own_attributes_of_a_batch_that_spans_both),
    cmocka_unit_test(a_plan_sizes_its_windows_as_a_configuration_does),
    cmocka_unit_test(mistakes_are_errors_at_load))

/* What an ack from asap_sketches means, through failures, shutdowns and reloads. */
#include "unit/nodes/sketching.h"

#include <stdlib.h>

#define EMITTING(config) SKETCH_PIPELINE(MAXIMUM "window_size: 1s, " config)

TEST(a_sender_is_acked_when_every_window_it_fed_is_delivered)
{
    sim *s = sim_create(1);
    sim_load(s, 2, EMITTING(""));
    sim_request *first = send_on(s, 0, {0, 1}), *both = send_on(s, 1, {0, 2}, {1000, 3});
    sim_advance(s, SECONDS(2));
    assert_int_equal(sim_held(s, "out"), 2);
    sim_answer(s, "out", 1, WEIR_ACK);
    assert_false(first->answered || both->answered);
    assert_string_equal(take_output(s), "0..1000 o |n=2 2\n");
    assert_verdict(first, WEIR_ACK);
    assert_verdict(both, WEIR_ACK);
    sim_finish(s);
}

TEST(a_sliding_point_waits_for_its_last_window)
{
    sim *s = sim_start(EMITTING("mode: Sliding, window: {slide: 500ms}"));
    sim_request *request = send_points(s, {0, 1});
    sim_advance(s, MS(500));
    assert_string_equal(take_output(s), "-500..500 o |n=1 1\n");
    assert_false(request->answered);
    sim_advance(s, MS(500));
    assert_string_equal(take_output(s), "0..1000 o |n=1 1\n");
    assert_verdict(request, WEIR_ACK);
    sim_finish(s);
}

TEST(absorbed_acks_at_once)
{
    sim *s = sim_start(EMITTING("ack: absorbed"));
    assert_verdict(send_points(s, {0, 1}), WEIR_ACK);
    assert_int_equal(sim_tally(s, "sketch", WEIR_ABSORBED), 1);
    sim_advance(s, SECONDS(1));
    assert_string_equal(take_output(s), "0..1000 o |n=1 1\n");
    sim_finish(s);
}

TEST(a_nacked_window_is_sent_again_unchanged)
{
    sim *s = sim_start(EMITTING(""));
    sim_request *request = send_points(s, {0, 1}, {0, 2});
    sim_advance(s, SECONDS(1));
    for (int i = 0; i < 10; i++) {
        assert_int_equal(sim_held(s, "out"), 1);
        sim_answer(s, "out", 0, WEIR_RETRYABLE);
        assert_int_equal(sim_held(s, "out"), 0);
        sim_advance(s, SECONDS(5));
    }
    assert_false(request->answered);
    assert_string_equal(take_output(s), "0..1000 o |n=2 2\n");
    assert_verdict(request, WEIR_ACK);
    assert_int_equal(sim_metric(s, "sketch", "window_retries"), 10);
    sim_finish(s);
}

TEST(a_window_that_is_refused_for_good_fails_only_those_who_fed_it)
{
    sim *s = sim_start(EMITTING(""));
    sim_request *first = send_points(s, {0, 1}), *second = send_points(s, {1000, 2});
    sim_request *both = send_points(s, {0, 1}, {1000, 2});
    sim_advance(s, SECONDS(2));
    sim_answer(s, "out", 0, WEIR_PERMANENT);
    sim_answer(s, "out", 0, WEIR_ACK);
    assert_verdict(first, WEIR_PERMANENT);
    assert_verdict(both, WEIR_PERMANENT);
    assert_verdict(second, WEIR_ACK);
    sim_finish(s);
}

TEST(a_retry_for_the_part_that_passed_through_is_not_counted_again)
{
    sim *s = sim_create(1);
    sim_load(s, 2, EMITTING("ack: absorbed, matchers: [{value: m}]"));
    for (size_t attempt = 0; attempt < 3; attempt++) {
        sim_request *request = send_on(s, attempt % 2, {0, 1}, {0, 2, .metric = "other"});
        weir_verdict verdict = attempt < 2 ? WEIR_RETRYABLE : WEIR_ACK;
        sim_answer(s, "out", 0, verdict);
        assert_verdict(request, verdict);
    }
    sim_advance(s, SECONDS(1));
    assert_string_equal(take_output(s), "0..1000 o |n=1 1\n");
    sim_finish(s);
}

#define GATEWAY EMITTING("window: {allowed_lateness: 1s}")

TEST(envelopes_that_are_sent_again_merge_once_and_are_acked_no_sooner)
{
    sim *s = sim_create(1);
    sim_load(s, 2, GATEWAY);
    sim_request *first = send_on(s, 0, ENVELOPE(1000, 7, .request_id = 1));
    assert_verdict(send_on(s, 1, ENVELOPE(1000, 7, .request_id = 1)), WEIR_RETRYABLE);
    sim_advance(s, SECONDS(2));
    assert_string_equal(take_output(s), "0..1000 o |n=1 7\n");
    assert_verdict(first, WEIR_ACK);
    assert_verdict(send_on(s, 1, ENVELOPE(1000, 7, .request_id = 1)), WEIR_ACK);
    assert_int_equal(sim_metric(s, "sketch", "repeated_requests"), 2);

    send_points(s, ENVELOPE(2000, 7, .request_id = 2));
    sim_advance(s, SECONDS(1));
    sim_answer(s, "out", 0, WEIR_PERMANENT);
    assert_verdict(send_points(s, ENVELOPE(2000, 7, .request_id = 2)), WEIR_PERMANENT);
    sim_finish(s);
}

TEST(equal_envelopes_from_other_edges_and_halves_of_one_request_all_count)
{
    sim *s = sim_start(GATEWAY);
    send_points(s, ENVELOPE(1000, 7, .request_id = 1));
    send_points(s, ENVELOPE(1000, 7, .request_id = 1, .labels = "k=b"));
    send_points(s, ENVELOPE(1000, 7, .request_id = 2));
    send_points(s, ENVELOPE(1000, 7));
    send_points(s, ENVELOPE(1000, 7));
    sim_advance(s, SECONDS(2));
    assert_string_equal(take_output(s), "0..1000 o |n=4 7\n0..1000 o |k=b,n=1 7\n");
    sim_finish(s);
}

TEST(tenants_never_share_a_sketch_or_a_request)
{
    sim *s = sim_start(EMITTING(""));
    sim_request *a = sim_send(s, points_batch(s, 0, POINTS({0, 1})), (sim_sending){.tenant = "a"});
    sim_send(s, points_batch(s, 0, POINTS({0, 2})), (sim_sending){.tenant = "b"});
    sim_advance(s, SECONDS(1));
    for (size_t i = 0; i < 2; i++)
        assert_str(
            weir_ticket_origin(sim_parcel_at(s, "out", i)->message.ticket)->headers->items[0].value,
            i == 0 ? "a" : "b");
    assert_string_equal(take_output(s), "0..1000 o |n=1 1\n0..1000 o |n=1 2\n");
    assert_verdict(a, WEIR_ACK);
    sim_finish(s);
}

TEST(a_backlog_of_windows_holds_input_back)
{
    sim *s = sim_start(EMITTING("ack: absorbed, max_backlog: 1"));
    send_points(s, {0, 1});
    sim_advance(s, SECONDS(1));
    sim_request *held = send_points(s, {1000, 2});
    assert_false(held->answered);
    sim_answer(s, "out", 0, WEIR_ACK);
    assert_verdict(held, WEIR_ACK);
    sim_finish(s);
}

TEST(shutdown_sends_the_open_windows_once_and_retries_them)
{
    sim *s = sim_create(1);
    sim_load(s, 2, SKETCH_PIPELINE(MAXIMUM "window_size: 1h, ack: emitted"));
    sim_request *a = send_on(s, 0, {0, 1}), *b = send_on(s, 1, {0, 2});
    sim_drain(s);
    sim_advance(s, MS(100));
    sim_answer(s, "out", 0, WEIR_RETRYABLE);
    sim_advance(s, SECONDS(1));
    assert_false(a->answered || b->answered || sim_is_stopped(s));
    assert_string_equal(take_output(s), "0..3600000 o |n=2 2\n");
    assert_verdict(a, WEIR_ACK);
    assert_verdict(b, WEIR_ACK);
    assert_true(sim_is_stopped(s));
    sim_finish(s);
}

TEST(senders_are_nacked_if_shutdown_cannot_deliver_their_window)
{
    sim *s = sim_start(EMITTING(""));
    sim_request *request = send_points(s, {0, 1});
    sim_drain(s);
    sim_advance(s, SECONDS(120));
    assert_true(sim_is_stopped(s));
    assert_verdict(request, WEIR_RETRYABLE);
    sim_finish(s);
}

TEST(a_reload_keeps_the_open_window_unless_the_settings_change)
{
    sim *s = sim_start(EMITTING(""));
    sim_request *before = send_points(s, {0, 1});
    sim_load(s, 1, EMITTING(""));
    sim_advance(s, MS(500));
    sim_request *after = send_points(s, {500, 2});
    sim_advance(s, MS(500));
    assert_string_equal(take_output(s), "0..1000 o |n=2 2\n");
    assert_verdict(before, WEIR_ACK);
    assert_verdict(after, WEIR_ACK);

    before = send_points(s, {1000, 3});
    sim_load(s, 1, EMITTING("max_series: 5"));
    sim_advance(s, MS(100));
    assert_string_equal(take_output(s), "1000..2000 o |n=1 3\n");
    assert_verdict(before, WEIR_ACK);
    sim_finish(s);
}

TEST(a_setting_changes_with_what_its_placeholder_holds)
{
    const char *pipeline = SKETCH_PIPELINE(MAXIMUM "window_size: '${env:WEIR_WINDOW}'");
    setenv("WEIR_WINDOW", "1s", 1);
    sim *s = sim_start(pipeline);
    setenv("WEIR_WINDOW", "2s", 1);
    sim_load(s, 1, pipeline);
    send_points(s, {0, 1});
    sim_advance(s, SECONDS(2));
    assert_string_equal(take_output(s), "0..2000 o |n=1 1\n");
    sim_finish(s);
}

/* Refuses some windows for now, and adds up the samples of those that it takes. */
static void flaky_destination(sim *s, sim_parcel *parcel)
{
    if (weir_random_below(&s->random, 3) == 0) {
        sim_settle(parcel, &(weir_outcome){WEIR_RETRYABLE});
        return;
    }
    char text[4096] = "";
    describe_points(parcel->message.batch, text, sizeof text);
    for (const char *at = text; (at = strstr(at, "n=")) != NULL; at++)
        *(uint64_t *)s->context += strtoull(at + 2, NULL, 10);
    sim_settle(parcel, &weir_acked);
}

TEST(exactly_the_accepted_points_arrive_whatever_fails)
{
    for (uint64_t seed = 0; seed < 30; seed++) {
        uint64_t delivered = 0, accepted = 0;
        sim *s = sim_create(seed);
        const char *pipeline = seed % 2 == 0 ? EMITTING("max_series: 2")
                                             : EMITTING("max_series: 2, on_overflow: EvictOldest");
        sim_load(s, 3, pipeline);
        s->on_parcel = flaky_destination;
        s->context = &delivered;
        for (int64_t ms = 0; ms < 6000; ms += 100) {
            s->alloc_fail_rate = ms == 3000 ? 0 : 0.01;
            if (ms == 3000) sim_load(s, 3, pipeline);
            send_on(s, (size_t)ms / 100 % 3, {ms, 1, "k=a"}, {ms - 900, 2, "k=b"},
                    {ms + 900, 3, "k=c"});
            sim_advance(s, MS(100));
        }
        s->alloc_fail_rate = 0;
        sim_drain(s);
        sim_advance(s, SECONDS(60));
        for (const sim_request *r = s->requests; r != NULL; r = r->older)
            if (r->outcome.verdict <= WEIR_PARTIAL) accepted += 3 - r->outcome.rejected;
        assert_in_range(accepted, 60, 179);
        assert_int_equal(delivered, accepted);
        sim_finish(s);
    }
}

TEST_MAIN(cmocka_unit_test(a_sender_is_acked_when_every_window_it_fed_is_delivered),
          cmocka_unit_test(a_sliding_point_waits_for_its_last_window),
          cmocka_unit_test(absorbed_acks_at_once),
          cmocka_unit_test(a_nacked_window_is_sent_again_unchanged),
          cmocka_unit_test(a_window_that_is_refused_for_good_fails_only_those_who_fed_it),
          cmocka_unit_test(a_retry_for_the_part_that_passed_through_is_not_counted_again),
          cmocka_unit_test(envelopes_that_are_sent_again_merge_once_and_are_acked_no_sooner),
          cmocka_unit_test(equal_envelopes_from_other_edges_and_halves_of_one_request_all_count),
          cmocka_unit_test(tenants_never_share_a_sketch_or_a_request),
          cmocka_unit_test(a_backlog_of_windows_holds_input_back),
          cmocka_unit_test(shutdown_sends_the_open_windows_once_and_retries_them),
          cmocka_unit_test(senders_are_nacked_if_shutdown_cannot_deliver_their_window),
          cmocka_unit_test(a_reload_keeps_the_open_window_unless_the_settings_change),
          cmocka_unit_test(a_setting_changes_with_what_its_placeholder_holds),
          cmocka_unit_test(exactly_the_accepted_points_arrive_whatever_fails))

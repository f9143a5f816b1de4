#include "unit/nodes/sim.h"
#include "unit/test.h"

#define PIPELINE(config)                                                                        \
    "policies: {channel_capacity: {pdata: 2}}\n"                                                \
    "nodes: {in: {type: receiver:sim}, a: {type: exporter:sim}, b: {type: exporter:sim},\n"     \
    "  c: {type: exporter:sim, config: {capacity: 1}}, fan: {type: processor:fanout, config: "  \
    "{" config "}}}\n"                                                                          \
    "connections: [{from: in, to: fan}, {from: 'fan[\"a\"]', to: a}, {from: 'fan[\"b\"]', to: " \
    "b},\n"                                                                                     \
    "  {from: 'fan[\"c\"]', to: c}]"

#define A_AND_B "destinations: [{port: a}, {port: b}]"

static const sim_sending plainly = {0};

TEST(by_default_the_sender_waits_for_all_and_nothing_is_copied)
{
    sim *s = sim_start(PIPELINE(A_AND_B));
    sim_request *request = sim_send_logs(s, 0, 3, plainly);
    assert_ptr_equal(sim_parcel_at(s, "a", 0)->message.batch,
                     sim_parcel_at(s, "b", 0)->message.batch);
    sim_answer(s, "a", 0, WEIR_ACK);
    assert_false(request->answered);
    sim_answer(s, "b", 0, WEIR_PERMANENT);
    assert_verdict(request, WEIR_PERMANENT);
    sim_finish(s);
}

TEST(a_fallback_takes_what_fails_or_times_out)
{
    sim *s = sim_start(PIPELINE("destinations: [{port: a, timeout: 1s}, {port: b, fallback_for: "
                                "a}, {port: c, fallback_for: b}]"));
    sim_request *request = sim_send_logs(s, 0, 3, plainly);
    sim_advance(s, SECONDS(1) - 1);
    assert_int_equal(sim_held(s, "b"), 0);
    sim_advance(s, 1);
    sim_answer(s, "a", 0, WEIR_ACK); /* Too late to count. */
    sim_answer(s, "b", 0, WEIR_RETRYABLE);
    assert_false(request->answered);
    sim_answer(s, "c", 0, WEIR_ACK);
    assert_verdict(request, WEIR_ACK);
    assert_int_equal(sim_metric(s, "fan", "fallbacks"), 2);
    sim_finish(s);
}

TEST(a_route_fails_for_good_only_if_all_of_its_destinations_do)
{
    sim *s = sim_start(PIPELINE("destinations: [{port: a}, {port: b, fallback_for: a}]"));
    for (weir_verdict first = WEIR_PERMANENT; first <= WEIR_RETRYABLE; first++) {
        for (weir_verdict second = WEIR_PERMANENT; second <= WEIR_RETRYABLE; second++) {
            sim_request *request = sim_send_logs(s, 0, 3, plainly);
            sim_answer(s, "a", 0, first);
            sim_answer(s, "b", 0, second);
            assert_verdict(request, WEIR_MAX(first, second));
            assert_contains(request->outcome.reason, "b said no");
        }
    }
    sim_finish(s);
}

TEST(only_the_awaited_copies_expire_when_their_sender_leaves)
{
    sim *s = sim_start(PIPELINE(A_AND_B ", await_ack: primary"));
    sim_request *request = sim_send_logs(s, 0, 3, plainly);
    const weir_ticket *awaited = sim_parcel_at(s, "a", 0)->message.ticket;
    const weir_ticket *unawaited = sim_parcel_at(s, "b", 0)->message.ticket;
    assert_false(weir_ticket_is_expired(awaited, s->now_ns));
    weir_waiter_cancel(&request->waiter);
    request->answered = true;
    assert_true(weir_ticket_is_expired(awaited, s->now_ns));
    assert_false(weir_ticket_is_expired(unawaited, s->now_ns));
    sim_finish(s);
}

TEST(timeouts_still_fire_during_a_drain)
{
    sim *s =
        sim_start(PIPELINE("destinations: [{port: a, timeout: 1s}, {port: b, fallback_for: a}]"));
    sim_request *request = sim_send_logs(s, 0, 3, plainly);
    sim_drain(s);
    sim_advance(s, SECONDS(1));
    sim_answer(s, "b", 0, WEIR_ACK);
    assert_verdict(request, WEIR_ACK);
    sim_finish(s);
}

TEST(sequential_mode_stops_at_a_failure_and_goes_on_past_the_primary)
{
    sim *s = sim_start(PIPELINE("mode: sequential, await_ack: primary, destinations: [{port: a}, "
                                "{port: b, primary: true}]"));
    sim_request *failed = sim_send_logs(s, 0, 1, plainly);
    sim_answer(s, "b", 0, WEIR_RETRYABLE);
    assert_verdict(failed, WEIR_RETRYABLE);
    assert_int_equal(sim_held(s, "a"), 0);

    sim_request *request = sim_send_logs(s, 1, 1, plainly);
    sim_answer(s, "b", 0, WEIR_ACK);
    assert_verdict(request, WEIR_ACK);
    assert_int_equal(sim_held(s, "a"), 1);
    sim_finish(s);
}

TEST(a_stalled_unawaited_destination_holds_up_no_one)
{
    sim *s = sim_start(PIPELINE(
        "await_ack: primary, unawaited_budget: 200, destinations: [{port: a}, {port: c}]"));
    for (int i = 0; i < 50; i++) {
        sim_request *request = sim_send_logs(s, 1, 1, plainly);
        sim_answer(s, "a", 0, WEIR_ACK);
        assert_verdict(request, WEIR_ACK);
    }
    size_t kept = 200 / sim_parcel_at(s, "c", 0)->message.batch->bytes;
    assert_int_equal(sim_tally(s, "c", WEIR_RECEIVED), kept);
    assert_int_equal(sim_metric(s, "fan", "unawaited_records_lost"), 50 - kept);
    sim_finish(s);
}

TEST(with_none_awaited_the_sender_is_answered_once_and_at_once)
{
    sim *s = sim_start(PIPELINE("await_ack: none, " A_AND_B));
    assert_verdict(sim_send_logs(s, 0, 3, plainly), WEIR_ACK);
    sim_answer(s, "a", 0, WEIR_ACK);
    sim_answer(s, "b", 0, WEIR_RETRYABLE);
    assert_int_equal(sim_metric(s, "fan", "unawaited_records_lost"), 3);
    sim_finish(s);
}

TEST(mistakes_are_refused_at_load)
{
    assert_contains(sim_load_error(PIPELINE("destinations: [{port: d}]")), "choose from: a, b, c");
    assert_contains(sim_load_error(PIPELINE("destinations: [{port: a}, {port: a}]")),
                    "listed twice");
    assert_contains(sim_load_error(PIPELINE("destinations: [{port: a, fallback_for: a}]")),
                    "circle");
    assert_contains(sim_load_error(PIPELINE(
                        "destinations: [{port: a, primary: true}, {port: b, primary: true}]")),
                    "only one");
}

TEST_MAIN(cmocka_unit_test(by_default_the_sender_waits_for_all_and_nothing_is_copied),
          cmocka_unit_test(a_fallback_takes_what_fails_or_times_out),
          cmocka_unit_test(a_route_fails_for_good_only_if_all_of_its_destinations_do),
          cmocka_unit_test(only_the_awaited_copies_expire_when_their_sender_leaves),
          cmocka_unit_test(timeouts_still_fire_during_a_drain),
          cmocka_unit_test(sequential_mode_stops_at_a_failure_and_goes_on_past_the_primary),
          cmocka_unit_test(a_stalled_unawaited_destination_holds_up_no_one),
          cmocka_unit_test(with_none_awaited_the_sender_is_answered_once_and_at_once),
          cmocka_unit_test(mistakes_are_refused_at_load))

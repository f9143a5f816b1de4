#include "unit/nodes/sim.h"
#include "unit/pdata/dump.h"
#include "unit/test.h"

#define PIPELINE(config)                                                                     \
    "nodes: {in: {type: receiver:sim}, out: {type: exporter:sim},\n"                         \
    "  retry: {type: processor:retry, config: {initial_interval: 1s, multiplier: 2, " config \
    "}}}\n"                                                                                  \
    "connections: [{from: in, to: retry}, {from: retry, to: out}]"

#define WITH_DEAD_LETTERS(config)                                                                \
    "nodes: {in: {type: receiver:sim}, out: {type: exporter:sim}, dead: {type: exporter:sim},\n" \
    "  retry: {type: processor:retry, config: {" config "}}}\n"                                  \
    "connections: [{from: in, to: retry}, {from: retry, to: out},\n"                             \
    "  {from: 'retry[\"dead_letter\"]', to: dead}]"

static const sim_sending plainly = {0};

TEST(waits_grow_and_lie_in_the_upper_half_of_the_interval)
{
    sim *s = sim_start(PIPELINE("max_interval: 4s"));
    sim_request *request = sim_send_logs(s, 1, 5, plainly);
    const uint64_t intervals_ms[] = {1000, 2000, 4000, 4000};
    for (size_t i = 0; i < WEIR_COUNT_OF(intervals_ms); i++) {
        sim_answer(s, "out", 0, WEIR_RETRYABLE);
        sim_advance(s, MS(intervals_ms[i] / 2));
        assert_int_equal(sim_held(s, "out"), 0);
        sim_advance(s, MS(intervals_ms[i] / 2));
        assert_int_equal(sim_held(s, "out"), 1);
        assert_int_equal(sim_parcel_at(s, "out", 0)->message.batch->records, 5);
        assert_false(request->answered);
    }
    sim_answer(s, "out", 0, WEIR_ACK);
    assert_verdict(request, WEIR_ACK);
    assert_int_equal(sim_metric(s, "retry", "retries"), 4);
    sim_finish(s);
}

TEST(the_delay_that_a_server_asks_for_is_honoured)
{
    sim *s = sim_start(PIPELINE("max_interval: 2s"));
    sim_send_logs(s, 1, 1, plainly);
    sim_settle(sim_parcel_at(s, "out", 0),
               &(weir_outcome){WEIR_RETRYABLE, .retry_after_ns = SECONDS(20)});
    sim_advance(s, SECONDS(20) - 1);
    assert_int_equal(sim_held(s, "out"), 0);
    sim_advance(s, 1);
    assert_int_equal(sim_held(s, "out"), 1);
    sim_finish(s);
}

TEST(a_server_cannot_hold_a_batch_back_for_more_than_five_minutes)
{
    sim *s = sim_start(PIPELINE("max_elapsed_time: 1h"));
    sim_send_logs(s, 1, 1, plainly);
    sim_settle(sim_parcel_at(s, "out", 0),
               &(weir_outcome){WEIR_RETRYABLE, .retry_after_ns = SECONDS(86400)});
    sim_advance(s, SECONDS(300) - 1);
    assert_int_equal(sim_held(s, "out"), 0);
    sim_advance(s, 1);
    assert_int_equal(sim_held(s, "out"), 1);
    sim_finish(s);
}

TEST(permanent_and_partial_outcomes_are_passed_on_and_not_retried)
{
    sim *s = sim_start(PIPELINE(""));
    sim_request *refused = sim_send_logs(s, 1, 2, plainly),
                *in_part = sim_send_logs(s, 3, 2, plainly);
    sim_answer(s, "out", 0, WEIR_PERMANENT);
    sim_answer(s, "out", 0, WEIR_PARTIAL);
    assert_verdict(refused, WEIR_PERMANENT);
    assert_string_equal(refused->outcome.reason, "out said no");
    assert_verdict(in_part, WEIR_PARTIAL);
    assert_int_equal(in_part->outcome.rejected, 1);
    sim_advance(s, SECONDS(60));
    assert_int_equal(sim_held(s, "out"), 0);
    sim_finish(s);
}

static void refuse(WEIR_UNUSED sim *s, sim_parcel *parcel)
{
    if (strcmp(parcel->node->component->name, "out") != 0) return;
    weir_outcome outcome = weir_nack(WEIR_RETRYABLE, "down");
    sim_settle(parcel, &outcome);
}

TEST(a_sender_hears_the_real_cause_before_its_deadline)
{
    sim *s = sim_start(PIPELINE("exhaustion_action: mark_permanent"));
    s->on_parcel = refuse;
    sim_request *request = sim_send_logs(s, 1, 1, (sim_sending){.timeout_ns = SECONDS(10)});
    sim_advance(s, SECONDS(10) - 1);
    assert_verdict(request, WEIR_RETRYABLE); /* Its deadline is not max_elapsed_time. */
    assert_string_equal(request->outcome.reason, "down");
    sim_finish(s);
}

TEST(running_out_of_time_is_retryable_unless_configured_otherwise)
{
    const char *const pipelines[] = {
        PIPELINE("max_elapsed_time: 9s"),
        PIPELINE("max_elapsed_time: 9s, exhaustion_action: mark_permanent")};
    for (size_t i = 0; i < 2; i++) {
        sim *s = sim_start(pipelines[i]);
        s->on_parcel = refuse;
        sim_request *request = sim_send_logs(s, 1, 1, plainly);
        sim_advance(s, SECONDS(9));
        assert_verdict(request, i == 0 ? WEIR_RETRYABLE : WEIR_PERMANENT);
        sim_finish(s);
    }
}

TEST(when_full_it_pushes_back_and_loses_nothing)
{
    sim *s = sim_start("policies: {channel_capacity: {pdata: 3}}\n" PIPELINE("max_waiting: 2"));
    s->on_parcel = refuse;
    sim_request *requests[6];
    for (int i = 0; i < 6; i++)
        requests[i] = sim_send_logs(s, i, 1, plainly);
    assert_verdict(requests[5], WEIR_RETRYABLE);
    assert_int_equal(requests[5]->outcome.cause, WEIR_CAUSE_FULL);

    s->on_parcel = NULL;
    sim_advance(s, SECONDS(1));
    for (int i = 0; i < 5; i++)
        sim_answer(s, "out", 0, WEIR_ACK);
    for (int i = 0; i < 5; i++)
        assert_verdict(requests[i], WEIR_ACK);
    sim_finish(s);
}

TEST(retries_go_on_during_a_drain_and_are_nacked_at_its_deadline)
{
    sim *s = sim_start(PIPELINE("max_interval: 1s"));
    sim_request *lucky = sim_send_logs(s, 1, 1, plainly),
                *unlucky = sim_send_logs(s, 2, 1, plainly);
    sim_answer(s, "out", 0, WEIR_RETRYABLE);
    sim_drain(s);
    sim_advance(s, SECONDS(1));
    sim_answer(s, "out", 1, WEIR_ACK);
    assert_verdict(lucky, WEIR_ACK);
    sim_advance(s, SECONDS(24) - 1);
    assert_false(unlucky->answered);
    sim_advance(s, 1);
    assert_verdict(unlucky, WEIR_RETRYABLE);
    assert_true(sim_is_stopped(s));
    sim_finish(s);
}

TEST(what_fails_for_good_is_acked_only_once_its_dead_letter_is_delivered)
{
    sim *s = sim_start(WITH_DEAD_LETTERS(""));
    sim_request *request = sim_send_logs(s, 1, 2, plainly);
    sim_answer(s, "out", 0, WEIR_PERMANENT);
    assert_false(request->answered);

    weir_arena arena = weir_arena_on(&s->cores[0].pool);
    const char *letter = dump_batch(&arena, sim_parcel_at(s, "dead", 0)->message.batch, 0);
    assert_contains(letter, "weir.dead_letter.reason");
    assert_contains(letter, "out said no");
    weir_arena_release(&arena);
    sim_answer(s, "dead", 0, WEIR_ACK);
    assert_verdict(request, WEIR_ACK);
    sim_finish(s);
}

TEST(a_dead_letter_port_alone_is_refused_at_load)
{
    assert_contains(
        sim_load_error(
            "nodes: {in: {type: receiver:sim}, dead: {type: exporter:sim},\n"
            "  retry: {type: processor:retry}}\n"
            "connections: [{from: in, to: retry}, {from: 'retry[\"dead_letter\"]', to: dead}]"),
        "connect its default port too");
}

TEST_MAIN(cmocka_unit_test(waits_grow_and_lie_in_the_upper_half_of_the_interval),
          cmocka_unit_test(the_delay_that_a_server_asks_for_is_honoured),
          cmocka_unit_test(a_server_cannot_hold_a_batch_back_for_more_than_five_minutes),
          cmocka_unit_test(permanent_and_partial_outcomes_are_passed_on_and_not_retried),
          cmocka_unit_test(a_sender_hears_the_real_cause_before_its_deadline),
          cmocka_unit_test(running_out_of_time_is_retryable_unless_configured_otherwise),
          cmocka_unit_test(when_full_it_pushes_back_and_loses_nothing),
          cmocka_unit_test(retries_go_on_during_a_drain_and_are_nacked_at_its_deadline),
          cmocka_unit_test(what_fails_for_good_is_acked_only_once_its_dead_letter_is_delivered),
          cmocka_unit_test(a_dead_letter_port_alone_is_refused_at_load))

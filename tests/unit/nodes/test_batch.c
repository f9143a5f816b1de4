#include "unit/nodes/sim.h"
#include "unit/test.h"

#define PIPELINE(config)                                             \
    "nodes: {in: {type: receiver:sim}, out: {type: exporter:sim},\n" \
    "  batch: {type: processor:batch, config: {" config "}}}\n"      \
    "connections: [{from: in, to: batch}, {from: batch, to: out}]"

#define TENS "otlp: {sizer: items, min_size: 10, max_size: 10}"

static const sim_sending plainly = {0};

static void assert_parcel(sim *s, size_t index, int64_t first, uint32_t count)
{
    weir_batch *batch = sim_parcel_at(s, "out", index)->message.batch;
    int64_t bodies[64];
    assert_int_equal(batch->records, count);
    sim_bodies(s, batch, bodies);
    for (uint32_t i = 0; i < count; i++)
        assert_int_equal(bodies[i], first + i);
}

TEST(a_partial_batch_is_held_until_its_timeout)
{
    sim *s = sim_start(PIPELINE(TENS));
    sim_request *a = sim_send_logs(s, 0, 3, plainly);
    sim_advance(s, MS(199));
    sim_request *b = sim_send_logs(s, 3, 4, plainly);
    assert_int_equal(sim_held(s, "out"), 0);
    sim_advance(s, MS(1));
    assert_parcel(s, 0, 0, 7);
    assert_false(a->answered || b->answered);
    sim_answer(s, "out", 0, WEIR_RETRYABLE);
    assert_verdict(a, WEIR_RETRYABLE);
    assert_verdict(b, WEIR_RETRYABLE);
    sim_finish(s);
}

TEST(an_input_is_not_acked_while_its_remainder_is_held)
{
    const char *const pipelines[] = {PIPELINE(TENS),
                                     PIPELINE("format: otap, otap: {sizer: items, max_size: 10}")};
    for (weir_form form = WEIR_FORM_OTLP; form <= WEIR_FORM_OTAP; form++) {
        sim *s = sim_start(pipelines[form]);
        sim_request *small = sim_send_logs(s, 0, 4, plainly),
                    *large = sim_send_logs(s, 4, 19, plainly);
        assert_int_equal(sim_held(s, "out"), 2);
        assert_int_equal(sim_parcel_at(s, "out", 0)->message.batch->form, form);
        assert_parcel(s, 0, 0, 10);
        assert_parcel(s, 1, 10, 10);
        sim_answer(s, "out", 0, WEIR_ACK);
        sim_answer(s, "out", 0, WEIR_ACK);
        assert_verdict(small, WEIR_ACK);
        assert_false(large->answered);

        sim_advance(s, MS(200));
        assert_parcel(s, 0, 20, 3);
        sim_answer(s, "out", 0, WEIR_RETRYABLE);
        assert_verdict(large, WEIR_RETRYABLE);
        sim_finish(s);
    }
}

TEST(no_batch_is_over_the_size_in_bytes)
{
    sim *s = sim_start(PIPELINE("otlp: {sizer: bytes, min_size: 150, max_size: 200}"));
    for (int i = 0; i < 10; i++)
        sim_send_logs(s, 0, 1 + 3 * i, plainly);
    sim_advance(s, MS(200));
    uint32_t records = 0;
    for (size_t i = 0; i < sim_held(s, "out"); i++) {
        assert_in_range(sim_parcel_at(s, "out", i)->message.batch->bytes, 1, 200);
        records += sim_parcel_at(s, "out", i)->message.batch->records;
    }
    assert_int_equal(records, 145);
    sim_finish(s);
}

TEST(one_senders_poison_fails_only_that_sender)
{
    sim *s = sim_start(PIPELINE(TENS));
    sim_request *innocent = sim_send_logs(s, 0, 5, plainly),
                *guilty = sim_send_logs(s, 5, 5, plainly);
    sim_answer(s, "out", 0, WEIR_PERMANENT);
    assert_parcel(s, 0, 0, 5);
    assert_parcel(s, 1, 5, 5);
    sim_answer(s, "out", 1, WEIR_PERMANENT);
    sim_answer(s, "out", 0, WEIR_ACK);
    assert_verdict(innocent, WEIR_ACK);
    assert_verdict(guilty, WEIR_PERMANENT);
    sim_finish(s);
}

TEST(tenants_are_never_merged)
{
    sim *s = sim_start(PIPELINE(TENS));
    sim_send_logs(s, 0, 5, (sim_sending){.tenant = "a"});
    sim_send_logs(s, 100, 5, (sim_sending){.tenant = "b"});
    sim_send_logs(s, 200, 5, plainly);
    sim_send_logs(s, 5, 5, (sim_sending){.tenant = "a"});
    assert_int_equal(sim_held(s, "out"), 1);
    assert_parcel(s, 0, 0, 10);
    assert_str(
        weir_ticket_origin(sim_parcel_at(s, "out", 0)->message.ticket)->headers->items[0].value,
        "a");
    sim_finish(s);
}

TEST(what_its_sender_gave_up_on_is_left_out)
{
    sim *s = sim_start(PIPELINE(TENS));
    sim_request *impatient = sim_send_logs(s, 0, 2, (sim_sending){.timeout_ns = MS(100)});
    sim_send_logs(s, 2, 2, plainly);
    sim_advance(s, MS(200));
    assert_verdict(impatient, WEIR_RETRYABLE);
    assert_parcel(s, 0, 2, 2);
    sim_finish(s);
}

TEST(a_retry_in_front_gets_its_data_back)
{
    sim *s = sim_start(
        "nodes: {in: {type: receiver:sim}, out: {type: exporter:sim}, retry: {type: "
        "processor:retry},\n"
        "  batch: {type: processor:batch, config: {" TENS "}}}\n"
        "connections: [{from: in, to: retry}, {from: retry, to: batch}, {from: batch, to: out}]");
    sim_request *request = sim_send_logs(s, 0, 4, plainly);
    sim_advance(s, MS(200));
    sim_answer(s, "out", 0, WEIR_RETRYABLE);
    sim_advance(s, SECONDS(6));
    assert_parcel(s, 0, 0, 4);
    sim_answer(s, "out", 0, WEIR_ACK);
    assert_verdict(request, WEIR_ACK);
    sim_finish(s);
}

TEST(with_no_room_ahead_it_neither_nacks_nor_repeats)
{
    sim *s = sim_start(
        "policies: {channel_capacity: {pdata: 1}}\n"
        "nodes: {in: {type: receiver:sim}, out: {type: exporter:sim, config: {capacity: 1}},\n"
        "  batch: {type: processor:batch, config: {" TENS "}}}\n"
        "connections: [{from: in, to: batch}, {from: batch, to: out}]");
    sim_request *large = sim_send_logs(s, 0, 40, plainly);
    sim_request *queued = sim_send_logs(s, 40, 10, plainly);
    assert_verdict(sim_send_logs(s, 50, 10, plainly), WEIR_RETRYABLE);
    for (int64_t first = 0; first < 50; first += 10) {
        assert_false(queued->answered);
        assert_parcel(s, 0, first, 10);
        sim_answer(s, "out", 0, WEIR_ACK);
    }
    assert_verdict(large, WEIR_ACK);
    assert_verdict(queued, WEIR_ACK);
    assert_int_equal(sim_held(s, "out"), 0);
    sim_finish(s);
}

TEST(shutdown_flushes_at_once)
{
    sim *s = sim_start(PIPELINE(TENS));
    sim_request *request = sim_send_logs(s, 0, 2, plainly);
    sim_drain(s);
    sim_answer(s, "out", 0, WEIR_ACK);
    assert_verdict(request, WEIR_ACK);
    assert_true(sim_is_stopped(s));
    sim_finish(s);
}

TEST(sizes_that_contradict_are_refused_at_load)
{
    assert_contains(sim_load_error(PIPELINE("otap: {sizer: items, min_size: 9, max_size: 8}")),
                    "greater than max_size");
    assert_contains(sim_load_error(PIPELINE("otap: {sizer: items}")), "needs min_size");
}

TEST_MAIN(cmocka_unit_test(a_partial_batch_is_held_until_its_timeout),
          cmocka_unit_test(an_input_is_not_acked_while_its_remainder_is_held),
          cmocka_unit_test(no_batch_is_over_the_size_in_bytes),
          cmocka_unit_test(one_senders_poison_fails_only_that_sender),
          cmocka_unit_test(tenants_are_never_merged),
          cmocka_unit_test(what_its_sender_gave_up_on_is_left_out),
          cmocka_unit_test(a_retry_in_front_gets_its_data_back),
          cmocka_unit_test(with_no_room_ahead_it_neither_nacks_nor_repeats),
          cmocka_unit_test(shutdown_flushes_at_once),
          cmocka_unit_test(sizes_that_contradict_are_refused_at_load))

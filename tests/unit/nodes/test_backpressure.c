#include "engine/graph.h"
#include "unit/nodes/sim.h"
#include "unit/test.h"

static const char router[] = "policies: {channel_capacity: {pdata: 2}}\n"
                             "nodes: {in: {type: receiver:sim}, rest: {type: exporter:sim}, "
                             "errors: {type: exporter:sim, config: {capacity: 1}},\n"
                             "  opl: {type: processor:transform, config: {opl_query: 'logs | if "
                             "(severity_text == \"ERROR\") { route_to \"errors\" }'}}}\n"
                             "connections: [{from: in, to: opl}, {from: opl, to: rest}, {from: "
                             "'opl[\"errors\"]', to: errors}]";

/* The exporter holds one, its inbox two, and the router's inbox two. */
enum { ADMITTED = 5 };

TEST(a_full_port_makes_a_router_wait_and_then_the_receiver_refuse)
{
    sim *s = sim_start(router);
    sim_request *requests[ADMITTED + 1];
    for (int i = 0; i <= ADMITTED; i++)
        requests[i] = sim_send_logs(s, 0, 1, (sim_sending){0});
    assert_verdict(requests[ADMITTED], WEIR_RETRYABLE);
    for (int i = 0; i < ADMITTED; i++) {
        assert_false(requests[i]->answered);
        sim_answer(s, "errors", 0, WEIR_ACK);
        assert_verdict(requests[i], WEIR_ACK);
    }
    sim_finish(s);
}

TEST(a_receiver_that_awaits_room_is_woken_once_when_port_and_budget_have_it)
{
    sim *s = sim_start(router);
    for (int i = 0; i < ADMITTED; i++)
        sim_send_logs(s, 0, 1, (sim_sending){0});
    weir_node *receiver = sim_parcel_at(s, "errors", 0)->node->graph->nodes;
    receiver->awaits_room = true;
    sim_advance(s, SECONDS(1));
    assert_int_equal(s->receiver_wakes, 0);

    receiver->pool->budget_bytes = 1;
    sim_answer(s, "errors", 0, WEIR_ACK);
    assert_true(weir_node_has_room(receiver));
    assert_int_equal(s->receiver_wakes, 0);

    receiver->pool->budget_bytes = 0;
    sim_answer(s, "errors", 0, WEIR_ACK);
    sim_answer(s, "errors", 0, WEIR_ACK);
    assert_int_equal(s->receiver_wakes, 1);
    sim_finish(s);
}

TEST(a_hung_destination_blocks_the_others_only_until_its_senders_give_up)
{
    sim *s = sim_start(router);
    for (int i = 0; i < ADMITTED; i++)
        sim_send_logs(s, 0, 1, (sim_sending){.timeout_ns = SECONDS(1)});
    sim_advance(s, MS(1100));
    sim_request *request = sim_send_logs(s, 1, 1, (sim_sending){0});
    sim_answer(s, "rest", 0, WEIR_ACK);
    assert_verdict(request, WEIR_ACK);
    assert_int_equal(sim_tally(s, "errors", WEIR_REFUSED) + sim_tally(s, "opl", WEIR_REFUSED),
                     ADMITTED - 1);
    sim_finish(s);
}

TEST(the_targets_of_one_port_share_its_batches)
{
    sim *s = sim_start(
        "nodes: {in: {type: receiver:sim}, a: {type: exporter:sim}, b: {type: exporter:sim}}\n"
        "connections: [{from: in, to: [a, b]}]");
    for (int i = 0; i < 6; i++)
        sim_send_logs(s, i, 1, (sim_sending){0});
    assert_int_equal(sim_held(s, "a"), 3);
    assert_int_equal(sim_held(s, "b"), 3);
    sim_finish(s);
}

TEST(a_flood_of_outcomes_needs_no_queue_and_no_memory)
{
    sim *s = sim_start("policies: {channel_capacity: {pdata: 1}}\n"
                       "nodes: {in: {type: receiver:sim}, retry: {type: processor:retry}, out: "
                       "{type: exporter:sim}}\n"
                       "connections: [{from: in, to: retry}, {from: retry, to: out}]");
    for (int i = 0; i < 2000; i++)
        assert_false(sim_send_logs(s, i, 1, (sim_sending){0})->answered);
    s->alloc_fail_rate = 1;
    s->inside = true;
    WEIR_LIST_EACH (link, &s->parcels)
        sim_settle(WEIR_CONTAINER_OF(link, sim_parcel, link), &weir_acked);
    sim_advance(s, 0);
    for (const sim_request *request = s->requests; request != NULL; request = request->older)
        assert_verdict(request, WEIR_ACK);
    sim_finish(s);
}

TEST_MAIN(cmocka_unit_test(a_full_port_makes_a_router_wait_and_then_the_receiver_refuse),
          cmocka_unit_test(a_receiver_that_awaits_room_is_woken_once_when_port_and_budget_have_it),
          cmocka_unit_test(a_hung_destination_blocks_the_others_only_until_its_senders_give_up),
          cmocka_unit_test(the_targets_of_one_port_share_its_batches),
          cmocka_unit_test(a_flood_of_outcomes_needs_no_queue_and_no_memory))

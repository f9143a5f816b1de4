/* processor:transform in a pipeline. The language has its own tests. */
#include "unit/nodes/sim.h"
#include "unit/test.h"

#define WITH(keys, config)                                                                  \
    "nodes: {in: {type: receiver:sim}, a: {type: exporter:sim}, b: {type: exporter:sim},\n" \
    "  t: {type: processor:transform, " keys "config: {\n" config "}}}\n"                   \
    "connections: [{from: in, to: t}, {from: 't[\"a\"]', to: a}, {from: 't[\"b\"]', to: b}]"
#define PIPELINE(config) WITH("default_output: a, ", config)
#define QUERY(text) PIPELINE("opl_query: '" text "'")

static void assert_bodies(sim *s, const char *exporter, const int64_t *expected, size_t count)
{
    assert_int_equal(sim_held(s, exporter), 1);
    weir_batch *batch = sim_parcel_at(s, exporter, 0)->message.batch;
    int64_t bodies[8];
    assert_int_equal(batch->records, count);
    sim_bodies(s, batch, bodies);
    assert_memory_equal(bodies, expected, count * sizeof *bodies);
}

#define ASSERT_BODIES(s, exporter, ...) \
    assert_bodies(s, exporter, (int64_t[]){__VA_ARGS__}, WEIR_COUNT_OF(((int64_t[]){__VA_ARGS__})))

TEST(each_port_gets_one_batch_and_the_sender_waits_for_all)
{
    sim *s = sim_start(QUERY("logs | where body < 5 | if (severity_text == \"ERROR\") "
                             "{ route_to \"b\" } else if (body == 2) { route_to \"a\" }"));
    sim_request *request = sim_send_logs(s, 0, 6, (sim_sending){0});
    ASSERT_BODIES(s, "a", 1, 2, 4);
    ASSERT_BODIES(s, "b", 0, 3);
    sim_answer(s, "a", 0, WEIR_ACK);
    assert_false(request->answered);
    sim_answer(s, "b", 0, WEIR_ACK);
    assert_verdict(request, WEIR_ACK);

    assert_verdict(sim_send_logs(s, 5, 2, (sim_sending){0}), WEIR_ACK);
    assert_int_equal(sim_tally(s, "t", WEIR_FILTERED), 3);
    sim_finish(s);
}

TEST(faults_are_counted_and_time_is_the_hosts)
{
    sim *s = sim_start(QUERY("logs | where 1 / body >= 0 | set body = now() / 1000000000"));
    sim_send_logs(s, 0, 2, (sim_sending){0});
    ASSERT_BODIES(s, "a", SIM_EPOCH_NS / SECONDS(1));
    assert_int_equal(sim_metric(s, "t", "query_faults"), 1);
    sim_finish(s);
}

TEST(the_other_languages_and_keys_work)
{
    static const char *const pipelines[] = {
        PIPELINE("kql_query: 'logs | extend body = body + 6', inbound_request_limit: 1"),
        PIPELINE("ottl: {log_statements: ['set(flags, 7) // first', 'set(body, flags)']}"),
        PIPELINE("filter_attribute_keys_case_sensitive: false, opl_query: "
                 "'logs | set attributes[\"K\"] = 7 | set body = attributes[\"k\"]'"),
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(pipelines); i++) {
        sim *s = sim_start(pipelines[i]);
        sim_send_logs(s, 1, 1, (sim_sending){0});
        ASSERT_BODIES(s, "a", 7);
        sim_finish(s);
    }
}

TEST(mistakes_are_refused_at_load_with_their_place_in_the_file)
{
    assert_contains(sim_load_error(QUERY("logs | route_to \"c\"")), ":29: line 1, column 17: ");
    assert_contains(
        sim_load_error(PIPELINE("ottl: {log_statements: ['set(body, 1)', 'set(x, 1)']}")),
        ":46: line 1, column 5: logs have no field");
    assert_contains(sim_load_error(PIPELINE("")), "exactly one of");
    assert_contains(sim_load_error(PIPELINE("opl_query: a, kql_query: b")), "exactly one of");
    assert_contains(sim_load_error(WITH("", "opl_query: 'logs | copy_to \"a\"'")),
                    "default_output");
    sim_finish(sim_start(WITH("", "opl_query: 'logs | route_to \"a\"'")));
}

TEST_MAIN(cmocka_unit_test(each_port_gets_one_batch_and_the_sender_waits_for_all),
          cmocka_unit_test(faults_are_counted_and_time_is_the_hosts),
          cmocka_unit_test(the_other_languages_and_keys_work),
          cmocka_unit_test(mistakes_are_refused_at_load_with_their_place_in_the_file))

/* A sender's retry, through both kinds of node that split. */
#include "engine/resend.h"
#include "unit/nodes/sim.h"
#include "unit/test.h"

#define THROUGH(node)                                                                   \
    "nodes: {in: {type: receiver:sim}, other: {type: receiver:sim}, split: " node ",\n" \
    "  a: {type: exporter:sim}, b: {type: exporter:sim}, c: {type: exporter:sim}}\n"    \
    "connections: [{from: [in, other], to: split}, {from: 'split[\"a\"]', to: a},\n"    \
    "  {from: 'split[\"b\"]', to: b}, {from: 'split[\"c\"]', to: c}]"

#define QUERY(first)                                                                            \
    THROUGH("{type: processor:transform, default_output: c, config: {opl_query: 'logs | " first \
            "if (body < 2) { route_to \"a\" } else if (body < 4) { route_to \"b\" }'}}")

static const char *const pipelines[] = {
    QUERY(""),
    THROUGH("{type: processor:fanout, config: {destinations: [{port: a}, {port: b}, {port: c}]}}"),
};

static const sim_sending usual = {.receiver = "in", .token = "key", .tenant = "t"};

/* Sends the same six records. `answers` has, for a, b and c: A to ack, R to nack as retryable, or -
 * if nothing may arrive there. */
static weir_verdict attempt(sim *s, sim_sending how, const char answers[3])
{
    sim_request *request = sim_send_logs(s, 0, 6, how);
    for (int i = 0; i < 3; i++) {
        const char exporter[] = {(char)('a' + i), '\0'};
        assert_int_equal(sim_held(s, exporter), answers[i] != '-');
        if (answers[i] != '-')
            sim_answer(s, exporter, 0, answers[i] == 'A' ? WEIR_ACK : WEIR_RETRYABLE);
    }
    assert_true(request->answered);
    return request->outcome.verdict;
}

TEST(a_retry_on_any_core_goes_only_to_the_ports_that_have_not_acked)
{
    for (size_t i = 0; i < WEIR_COUNT_OF(pipelines); i++) {
        sim *s = sim_create(1);
        sim_load(s, 2, pipelines[i]);
        sim_sending second_core = usual;
        second_core.core = 1;
        assert_int_equal(attempt(s, usual, "ARR"), WEIR_RETRYABLE);
        assert_int_equal(attempt(s, second_core, "-AR"), WEIR_RETRYABLE);
        assert_int_equal(attempt(s, usual, "--R"), WEIR_RETRYABLE);
        assert_int_equal(attempt(s, second_core, "--A"), WEIR_ACK);
        assert_int_equal(attempt(s, usual, "AAA"), WEIR_ACK); /* The entry served once. */
        sim_finish(s);
    }
}

TEST(in_doubt_a_duplicate_is_sent)
{
    for (size_t i = 0; i < WEIR_COUNT_OF(pipelines); i++) {
        sim *s = sim_start(pipelines[i]);
        attempt(s, usual, "ARA");
        attempt(s, (sim_sending){.receiver = "other", .token = "key", .tenant = "t"}, "AAA");
        attempt(s, (sim_sending){.receiver = "in", .token = "another", .tenant = "t"}, "AAA");
        attempt(s, (sim_sending){.receiver = "in", .token = "key", .tenant = "u"}, "AAA");
        sim_advance(s, WEIR_RESEND_LIFETIME_NS - 1);
        attempt(s, usual, "-R-");
        sim_advance(s, WEIR_RESEND_LIFETIME_NS);
        attempt(s, usual, "ARA");
        sim_load(s, 1, pipelines[i]);
        attempt(s, usual, "AAA");
        sim_finish(s);
    }
}

TEST(other_content_is_not_mistaken_for_a_retry)
{
    sim *s = sim_start(pipelines[0]);
    attempt(s, usual, "ARA");
    sim_send_logs(s, 1, 6, usual); /* It has the same size. */
    assert_int_equal(sim_held(s, "a"), 1);
    sim_finish(s);
}

/* The test holds the lock, and still does afterwards unless the node has used and released it. */
static bool takes_the_lock(sim *s, uint32_t records)
{
    pthread_mutex_t *lock = &s->current->resends.lock;
    *lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    pthread_mutex_lock(lock);
    sim_send_logs(s, 0, records, usual);
    return pthread_mutex_unlock(lock) != 0;
}

TEST(only_a_batch_of_the_size_of_an_awaited_retry_is_looked_up)
{
    for (size_t i = 0; i < WEIR_COUNT_OF(pipelines); i++) {
        sim *s = sim_start(pipelines[i]);
        attempt(s, usual, "ARA");
        assert_false(takes_the_lock(s, 7));
        assert_true(takes_the_lock(s, 6));
        assert_false(takes_the_lock(s, 6));
        sim_finish(s);
    }
}

TEST(a_query_that_is_not_deterministic_remembers_nothing)
{
    sim *s = sim_start(QUERY("set event_name = uuid() | "));
    attempt(s, usual, "ARA");
    attempt(s, usual, "AAA");
    sim_finish(s);
}

TEST_MAIN(cmocka_unit_test(a_retry_on_any_core_goes_only_to_the_ports_that_have_not_acked),
          cmocka_unit_test(in_doubt_a_duplicate_is_sent),
          cmocka_unit_test(other_content_is_not_mistaken_for_a_retry),
          cmocka_unit_test(only_a_batch_of_the_size_of_an_awaited_retry_is_looked_up),
          cmocka_unit_test(a_query_that_is_not_deterministic_remembers_nothing))

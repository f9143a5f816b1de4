/* The engine through the public API alone, with real threads on both sides. Only the main thread
 * asserts; the others count what went wrong. */
#include "unit/test.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <weir/weir.h>

enum { CORES = 2, SENDERS = 4, REQUESTS = 400, PATIENCE_MS = 60000 };

#define CONFIG(engine, pipeline)                              \
    "yaml:{version: otel_dataflow/v1, engine: {" engine "}, " \
    "groups: {g: {pipelines: {p: {" pipeline "}}}}}"

#define EMBEDDED_TO(type)                                       \
    "nodes: {in: {type: 'receiver:embedded'}, out: " type "}, " \
    "connections: [{from: in, to: out}]"

/* By request: how often it came to the exporters `a` and `b`. */
static atomic_int arrivals[2][REQUESTS];
static atomic_int next_request, faults;
static libweir_engine *engine;
static libweir_error err;

/* ---- Requests, each a log that holds its number ---- */

typedef struct numbered {
    char json[128];
    libweir_request request;
} numbered;

static const libweir_request *write_request(numbered *n, int number)
{
    int size = snprintf(n->json, sizeof n->json,
                        "{\"resourceLogs\":[{\"scopeLogs\":[{\"logRecords\":"
                        "[{\"body\":{\"stringValue\":\"#%d\"}}]}]}]}",
                        number);
    n->request = (libweir_request){LIBWEIR_LOGS, LIBWEIR_JSON, n->json, size};
    return &n->request;
}

static libweir_outcome send_number(int number)
{
    numbered n;
    return libweir_engine_send(engine, "in", write_request(&n, number), PATIENCE_MS);
}

static int number_of(const libweir_message *message)
{
    libweir_bytes json;
    if (libweir_batch_to_otlp(libweir_message_batch(message), LIBWEIR_JSON, &json, NULL)) abort();
    int number = (int)strtol((const char *)memchr(json.data, '#', json.size) + 1, NULL, 10);
    libweir_bytes_release(&json);
    return number;
}

/* ---- Nodes ---- */

/* Gives each request one of the four verdicts, and its number as the reason. */
static void judge(WEIR_UNUSED libweir_node *node, WEIR_UNUSED void *own, libweir_message *message)
{
    int number = number_of(message);
    libweir_outcome outcome = {(libweir_verdict)(number % 4), .rejected = 1};
    snprintf(outcome.reason, sizeof outcome.reason, "#%d.", number);
    arrivals[0][number]++;
    libweir_message_settle(message, &outcome);
}

/* As `b`, it refuses each request the first time. */
static void record(libweir_node *node, WEIR_UNUSED void *own, libweir_message *message)
{
    bool is_b = strcmp(libweir_node_setting(node, "name"), "b") == 0;
    bool refuses = arrivals[is_b][number_of(message)]++ == 0 && is_b;
    libweir_message_settle(message, &(libweir_outcome){refuses ? LIBWEIR_RETRYABLE : LIBWEIR_ACK});
}

static void copy(WEIR_UNUSED libweir_node *node, WEIR_UNUSED void *own, libweir_message *message)
{
    libweir_batch *batch = libweir_message_batch(message);
    libweir_message_forward(message, (libweir_output[]){{"a", batch}, {"b", batch}}, 2);
}

static sem_t happened;

static void keep(WEIR_UNUSED libweir_node *node, WEIR_UNUSED void *own,
                 WEIR_UNUSED libweir_message *message)
{
    sem_post(&happened);
}

/* A receiver that submits the next number whenever it is woken. */
static libweir_node *_Atomic sources[CORES];
static atomic_int source_count, verdicts[REQUESTS];

static libweir_status enlist(libweir_node *node, WEIR_UNUSED void **own,
                             WEIR_UNUSED libweir_error *cause)
{
    sources[source_count++] = node;
    return LIBWEIR_OK;
}

static void note_verdict(void *verdict, const libweir_outcome *outcome)
{
    *(atomic_int *)verdict = (int)outcome->verdict;
    sem_post(&happened);
}

static void produce(libweir_node *node, WEIR_UNUSED void *own)
{
    numbered n;
    int number = next_request++;
    libweir_batch *batch;
    if (libweir_batch_from_otlp(libweir_node_pool(node), write_request(&n, number), &batch, NULL) ||
        libweir_node_submit(node, batch, PATIENCE_MS, note_verdict, &verdicts[number], NULL))
        abort();
    libweir_batch_unref(batch);
}

static libweir_status refuse_to_start(WEIR_UNUSED libweir_node *node, WEIR_UNUSED void **own,
                                      libweir_error *cause)
{
    *cause = (libweir_error){"there is no database"};
    return LIBWEIR_UNAVAILABLE;
}

static const char *const record_keys[] = {"name", NULL};
static const libweir_node_type types[] = {
    {"urn:test:exporter:judge", .receive = judge},
    {"urn:test:exporter:record", record_keys, .receive = record},
    {"urn:test:exporter:keep", .receive = keep},
    {"urn:test:exporter:broken", .start = refuse_to_start, .receive = keep},
    {"urn:test:processor:copy", .receive = copy},
    {"urn:test:receiver:source", .start = enlist, .wake = produce},
};

/* ---- Running ---- */

static libweir_status try_start(const char *config)
{
    memset(arrivals, 0, sizeof arrivals);
    next_request = faults = source_count = 0;
    sem_init(&happened, 0, 0);
    libweir_engine_options options = {types, WEIR_COUNT_OF(types), CORES};
    return libweir_engine_start(config, &options, &engine, &err);
}

static void start(const char *config)
{
    if (try_start(config) != LIBWEIR_OK) fail_msg("%s", err.message);
}

/* Has the senders share out the requests, and meanwhile reloads `config`, unless it is NULL. */
static void run_senders(void *(*sender)(void *), const char *config)
{
    pthread_t threads[SENDERS];
    for (size_t i = 0; i < SENDERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, sender, NULL), 0);
    for (int i = 0; config != NULL && i < 5; i++)
        faults += libweir_engine_reload(engine, config, &err) != LIBWEIR_OK;
    for (size_t i = 0; i < SENDERS; i++)
        pthread_join(threads[i], NULL);
    libweir_engine_destroy(engine);
    assert_int_equal(faults, 0);
}

static void *expect_verdicts(WEIR_UNUSED void *unused)
{
    for (int number; (number = next_request++) < REQUESTS;) {
        libweir_outcome outcome = send_number(number);
        char reason[16];
        snprintf(reason, sizeof reason, "#%d.", number);
        faults += (int)outcome.verdict != number % 4;
        faults += outcome.verdict != LIBWEIR_ACK && strstr(outcome.reason, reason) == NULL;
    }
    return NULL;
}

#define JUDGED CONFIG("", EMBEDDED_TO("{type: 'urn:test:exporter:judge'}"))

TEST(each_sender_gets_its_own_outcome_through_reloads)
{
    start(JUDGED);
    run_senders(expect_verdicts, JUDGED);
    for (size_t i = 0; i < REQUESTS; i++)
        assert_int_equal(arrivals[0][i], 1);
}

static void *succeed_at_the_second_try(WEIR_UNUSED void *unused)
{
    for (int number; (number = next_request++) < REQUESTS;) {
        faults += send_number(number).verdict != LIBWEIR_RETRYABLE;
        faults += send_number(number).verdict != LIBWEIR_ACK;
    }
    return NULL;
}

#define SPLIT_BY(splitter)                                                            \
    CONFIG("", "nodes: {in: {type: 'receiver:embedded'}, split: " splitter ", "       \
               "a: {type: 'urn:test:exporter:record', config: {name: a}}, "           \
               "b: {type: 'urn:test:exporter:record', config: {name: b}}}, "          \
               "connections: [{from: in, to: split}, {from: 'split[\"a\"]', to: a}, " \
               "{from: 'split[\"b\"]', to: b}]")

/* The cores take requests in turns, so many a retry meets the entry that the other core made. */
TEST(a_retry_on_another_core_skips_the_port_that_has_acked)
{
    start(SPLIT_BY("{type: 'processor:fanout', config: {destinations: [{port: a}, {port: b}]}}"));
    run_senders(succeed_at_the_second_try, NULL);
    for (size_t i = 0; i < REQUESTS; i++) {
        assert_int_equal(arrivals[0][i], 1);
        assert_int_equal(arrivals[1][i], 2);
    }
}

TEST(a_programs_processor_is_acked_only_when_all_its_outputs_are)
{
    start(SPLIT_BY("{type: 'urn:test:processor:copy', outputs: [a, b]}"));
    run_senders(succeed_at_the_second_try, NULL);
    for (size_t i = 0; i < REQUESTS; i++)
        assert_int_equal(arrivals[1][i], 2);
}

TEST(a_programs_receiver_is_woken_on_its_core_and_hears_each_outcome)
{
    start(CONFIG("", "nodes: {in: {type: 'urn:test:receiver:source'}, "
                     "out: {type: 'urn:test:exporter:judge'}}, "
                     "connections: [{from: in, to: out}]"));
    assert_int_equal(source_count, CORES);
    for (int i = 0; i < 16; i++) {
        libweir_node_wake(sources[i % CORES]);
        sem_wait(&happened);
        assert_int_equal(verdicts[i], i % 4);
    }
    libweir_engine_destroy(engine);
}

static void *send_one(void *outcome)
{
    *(libweir_outcome *)outcome = send_number(0);
    return NULL;
}

TEST(a_message_that_a_node_forgets_is_nacked_at_the_stop)
{
    start(CONFIG("drain_timeout: 1ms", EMBEDDED_TO("{type: 'urn:test:exporter:keep'}")));
    libweir_outcome outcome = {LIBWEIR_ACK};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, send_one, &outcome), 0);
    sem_wait(&happened);
    libweir_engine_stop(engine);
    pthread_join(thread, NULL);
    assert_int_equal(outcome.verdict, LIBWEIR_RETRYABLE);

    outcome = send_number(3);
    assert_int_equal(outcome.verdict, LIBWEIR_RETRYABLE);
    assert_contains(outcome.reason, "no receiver:embedded named 'in' is running");
    libweir_engine_destroy(engine);
}

TEST(a_failed_start_names_its_cause_and_a_failed_reload_changes_nothing)
{
    const char *broken = CONFIG("", EMBEDDED_TO("{type: 'urn:test:exporter:broken'}"));
    assert_int_equal(try_start(broken), LIBWEIR_UNAVAILABLE);
    assert_null(engine);
    assert_contains(err.message, "there is no database");
    assert_int_equal(
        try_start(CONFIG("", EMBEDDED_TO("{type: 'urn:test:exporter:record', config: {nme: a}}"))),
        LIBWEIR_INVALID);
    assert_contains(err.message, "did you mean \"name\"");

    start(JUDGED);
    assert_int_equal(libweir_engine_reload(engine, broken, &err), LIBWEIR_UNAVAILABLE);
    for (int i = 0; i < CORES; i++)
        assert_int_equal(send_number(3).verdict, LIBWEIR_ACK);
    libweir_request garbled = {LIBWEIR_LOGS, LIBWEIR_PROTOBUF, "\x0a\x7f", 2};
    assert_int_equal(libweir_engine_send(engine, "g/p/in", &garbled, PATIENCE_MS).verdict,
                     LIBWEIR_PERMANENT);
    libweir_engine_destroy(engine);
}

#define RECORDED_AS(name) \
    "{" EMBEDDED_TO("{type: 'urn:test:exporter:record', config: {name: " name "}}") "}"

TEST(an_id_that_two_pipelines_have_reaches_neither)
{
    start("yaml:{version: otel_dataflow/v1, groups: {g/h: {pipelines: "
          "{p: " RECORDED_AS("a") ", q: " RECORDED_AS("b") "}}}}");
    libweir_outcome outcome = send_number(0);
    assert_int_equal(outcome.verdict, LIBWEIR_RETRYABLE);
    assert_contains(outcome.reason, "several receivers are named 'in'");

    numbered n;
    outcome = libweir_engine_send(engine, "g/h/p/in", write_request(&n, 0), PATIENCE_MS);
    assert_int_equal(outcome.verdict, LIBWEIR_ACK);
    libweir_engine_destroy(engine);
    assert_true(arrivals[0][0] == 1 && arrivals[1][0] == 0);
}

TEST_MAIN(cmocka_unit_test(each_sender_gets_its_own_outcome_through_reloads),
          cmocka_unit_test(a_retry_on_another_core_skips_the_port_that_has_acked),
          cmocka_unit_test(a_programs_processor_is_acked_only_when_all_its_outputs_are),
          cmocka_unit_test(a_programs_receiver_is_woken_on_its_core_and_hears_each_outcome),
          cmocka_unit_test(a_message_that_a_node_forgets_is_nacked_at_the_stop),
          cmocka_unit_test(a_failed_start_names_its_cause_and_a_failed_reload_changes_nothing),
          cmocka_unit_test(an_id_that_two_pipelines_have_reaches_neither))

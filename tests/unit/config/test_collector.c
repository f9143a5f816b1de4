#include "config/collector/collector.h"
#include "unit/config/fixture.h"

#define EXAMPLE(name) WEIR_SOURCE_DIR "/tests/fuzz/corpus/collector/" name ".yaml"
#define NODES "groups.collector.pipelines.main.nodes."

static weir_translation translation;

static void translate(weir_yaml *root)
{
    assert_ok(weir_collector_translate(&reader, root, &translation, &err), err);
}

static weir_yaml *load(const char *path)
{
    weir_yaml *root;
    assert_ok(weir_yaml_load(path, &arena, &root, &err), err);
    return root;
}

static const weir_yaml *node_at(const char *path)
{
    const weir_yaml *node = translation.document;
    for (weir_str rest = weir_str_of(path); rest.len > 0;)
        node = weir_yaml_get(node, weir_arena_copy(&arena, weir_str_cut(&rest, '.')));
    return node;
}

static void expect(const char *path, const char *text)
{
    const weir_yaml *node = node_at(path);
    assert_string_equal(node != NULL ? node->text : path, text);
}

TEST(kafka_gets_the_collectors_defaults_and_only_the_signals_in_use)
{
    translate(load(EXAMPLE("kafka")));
    expect(NODES "receiver/kafka.config.traces.topics", "otlp_spans");
    expect(NODES "receiver/kafka.config.logs.encoding", "plaintext");
    expect(NODES "receiver/kafka.config.session_timeout_ms", "12000");
    expect(NODES "receiver/kafka.config.tls.insecure_skip_verify", "true");
    expect(NODES "exporter/kafka.config.brokers", "localhost:9092");
    expect(NODES "exporter/kafka.config.required_acks", "all");
    expect(NODES "exporter/kafka.config.auth.sasl.mechanism", "PLAIN");
    expect(NODES "exporter/kafka.config.traces.partition_by", "trace_id");
    assert_null(node_at(NODES "exporter/kafka.config.metrics"));
    assert_null(node_at(NODES "exporter/kafka.config.tls"));
}

TEST(the_lowest_limit_and_the_smallest_queue_count)
{
    translate(
        parse("receivers: {otlp: {protocols: {grpc: }}}\n"
              "processors:\n"
              "  memory_limiter/a: {limit_mib: 1000}\n"
              "  memory_limiter/b: {limit_mib: 2000, spike_limit_mib: 1500}\n"
              "exporters:\n"
              "  otlp/a: {endpoint: 'a:1', tls: {ca_pem: x}, sending_queue: {queue_size: 7}}\n"
              "  otlp/b: {endpoint: 'b:1', sending_queue: {queue_size: 9}}\n"
              "service:\n"
              "  pipelines:\n"
              "    logs: {receivers: [otlp], exporters: [otlp/a, otlp/b],\n"
              "           processors: [memory_limiter/a, memory_limiter/b]}\n"));
    expect("policies.resources.memory_limiter.soft_limit", "800MiB");
    expect("policies.resources.memory_limiter.hard_limit", "1000MiB");
    expect("policies.channel_capacity.pdata", "7");
    expect(NODES "retry/otlp/b.config.max_waiting", "9");
    expect(NODES "exporter/otlp/a.config.tls.include_system_ca_certs_pool", "false");
}

TEST(a_blank_does_not_turn_a_guard_off)
{
    static const struct {
        const char *receiver, *opening, *key, *closing;
    } guards[] = {
        {"otlp", "protocols: {grpc: {", "auth", "}}"},
        {"otlp", "protocols: {http: {", "tls", "}}"},
        {"splunk_hec", "tls: {cert_file: c, key_file: k, ", "client_ca_file", "}"},
        {"syslog", "tcp: {", "tls", "}"},
        {"kafka", "", "tls", ""},
        {"kafka", "auth: {", "tls", "}"},
    };
    static const char *const blanks[] = {"", "[]", "'${env:WEIR_UNSET:-}'"};
    for (size_t i = 0; i < WEIR_COUNT_OF(guards); i++) {
        for (size_t k = 0; k < WEIR_COUNT_OF(blanks); k++) {
            weir_yaml *root = parse(weir_arena_format(
                &arena,
                "receivers: {%s: {%s%s: %s %s}}\n"
                "exporters: {debug: }\n"
                "service: {pipelines: {logs: {receivers: [%s], exporters: [debug]}}}",
                guards[i].receiver, guards[i].opening, guards[i].key, blanks[k], guards[i].closing,
                guards[i].receiver));
            assert_contains(failure(weir_collector_translate(&reader, root, &translation, &err)),
                            weir_arena_format(&arena, "%s is empty", guards[i].key));
        }
    }
}

TEST(a_short_list_of_problems_is_the_error_itself)
{
    weir_yaml *root =
        parse("receivers: {zipkin: }\n"
              "exporters: {debug: {verbosty: basic}}\n"
              "service: {pipelines: {logs: {receivers: [zipkin], exporters: [debug]}}}");
    assert_string_equal(failure(weir_collector_translate(&reader, root, &translation, &err)),
                        "cannot run this Collector configuration:\n"
                        "  t.yaml:1:13: the receiver zipkin is not supported\n"
                        "  t.yaml:2:21: exporter debug: unknown key \"verbosty\"; did you mean "
                        "\"verbosity\"?");
}

/* Counts `*index` down over the tree, and returns the node at which it reaches 0. */
static weir_yaml *nth_node(weir_yaml *node, size_t *index)
{
    weir_yaml *found = (*index)-- == 0 ? node : NULL;
    for (weir_yaml *item = node->first; item != NULL && found == NULL; item = item->next)
        found = nth_node(item, index);
    return found;
}

/* False past the last node. */
static bool translate_with_one_value_replaced(const char *path, size_t index, const char *text)
{
    weir_yaml *root = load(path), *node = nth_node(root, &index), *other = parse(text);
    if (node != NULL) {
        other->key = node->key;
        other->next = node->next;
        *node = *other;
        weir_config config;
        weir_status status = weir_collector_translate(&reader, root, &translation, &err);
        if (status == WEIR_OK)
            status = weir_config_read(&reader, translation.document, &config, &err);
        assert_true(status == WEIR_OK || status == WEIR_INVALID);
    }
    weir_arena_release(&arena);
    reader.warnings = NULL;
    return node != NULL;
}

TEST(any_value_may_have_any_shape)
{
    const char *paths[] = {EXAMPLE("gateway"), EXAMPLE("kafka")};
    const char *shapes[] = {"null", "''", "x", "[x, [], {}, null]", "{x: y}"};
    for (size_t p = 0; p < WEIR_COUNT_OF(paths); p++) {
        for (size_t s = 0; s < WEIR_COUNT_OF(shapes); s++) {
            size_t index = 1;
            while (translate_with_one_value_replaced(paths[p], index, shapes[s]))
                index++;
            assert_true(index > 50);
        }
    }
}

static bool arena_is_full(WEIR_UNUSED void *context)
{
    return arena.room < 512;
}

/* The arena is given ever more room, and no further chunk. */
TEST(memory_may_run_out_anywhere)
{
    enum { STEP = 176, MOST = 1 << 20 };
    weir_status status = WEIR_NO_MEMORY;
    for (size_t room = 0; status == WEIR_NO_MEMORY; room += STEP) {
        assert_true(room < MOST);
        weir_yaml *root = load(EXAMPLE("gateway"));
        char *space = weir_arena_alloc(&arena, room + 1, 1);
        arena.next = space;
        arena.room = room;
        pool.should_fail = arena_is_full;
        status = weir_collector_translate(&reader, root, &translation, &err);
        pool.should_fail = NULL;
        if (status == WEIR_OK) expect(NODES "exporter/splunk_hec.config.index", "main");
        weir_arena_release(&arena);
        reader.warnings = NULL;
        assert_int_equal(pool.used_bytes, 0);
    }
    assert_ok(status, err);
}

TEST_MAIN(CASE(kafka_gets_the_collectors_defaults_and_only_the_signals_in_use),
          CASE(the_lowest_limit_and_the_smallest_queue_count),
          CASE(a_blank_does_not_turn_a_guard_off),
          CASE(a_short_list_of_problems_is_the_error_itself), CASE(any_value_may_have_any_shape),
          CASE(memory_may_run_out_anywhere))

#include "unit/config/fixture.h"

#define VERSION "version: otel_dataflow/v1\n"
#define IN_OUT "in: {type: receiver:otlp}, out: {type: exporter:noop}"
#define PLAIN "nodes: {" IN_OUT "}, connections: [{from: in, to: out}]"
#define GROUPS "groups: {g: {pipelines: {p: {" PLAIN "}}}}\n"
#define FULL_EXAMPLE "file:" WEIR_SOURCE_DIR "/tests/fuzz/corpus/config/full.yaml"

static weir_config config;

static weir_status read_graph(const char *nodes, const char *connections)
{
    const char *text = weir_arena_format(
        &arena, VERSION "groups: {g: {pipelines: {p: {\nnodes: {%s},\nconnections: [%s]}}}}", nodes,
        connections);
    return weir_config_read(&reader, parse(text), &config, &err);
}

static weir_status read_full_example(void)
{
    weir_yaml *root;
    WEIR_TRY(weir_yaml_load(FULL_EXAMPLE, &arena, &root, &err));
    WEIR_TRY(weir_yaml_substitute(root, WEIR_YAML_NATIVE, &arena, &err));
    return weir_config_read(&reader, root, &config, &err);
}

/* The first pipeline as "id(port>target,target ...) ...", with a * on the default port. */
static const char *shape(void)
{
    const weir_pipeline_config *pipeline = &config.pipelines.items[0];
    weir_writer out = weir_writer_on(&pool);
    for (size_t n = 0; n < pipeline->nodes.count; n++) {
        const weir_node_config *node = &pipeline->nodes.items[n];
        weir_write_format(&out, "%s%s", n > 0 ? " " : "", node->id);
        for (size_t p = 0; p < node->ports.count; p++) {
            const weir_port_config *port = &node->ports.items[p];
            weir_write_format(&out, "(%s%s", p == node->default_port ? "*" : "", port->name);
            for (size_t t = 0; t < port->targets.count; t++)
                weir_write_format(&out, ">%s", pipeline->nodes.items[port->targets.items[t]].id);
            weir_write_byte(&out, ')');
        }
    }
    const char *text = weir_arena_copy(&arena, weir_writer_str(&out));
    weir_writer_release(&out);
    return text;
}

TEST(a_full_file_is_read)
{
    assert_ok(read_full_example(), err);
    assert_string_equal(shape(),
                        "in(*default>route) route(errors>alerts)(*rest>a>b)(spare) a b alerts");
    assert_string_equal(config.engine.admin_address, "127.0.0.1:9000");
    assert_string_equal(config.engine.admin_token, "example");
    assert_true(config.engine.log_json && config.engine.log_level == WEIR_LOG_WARN);
    assert_int_equal(config.engine.drain_timeout_ns, 25 * WEIR_SECOND_NS);
    assert_true(config.memory_limiter.present && !config.memory_limiter.observe_only);
    assert_int_equal(config.memory_limiter.hard_limit_bytes, WEIR_GIB);
    assert_int_equal(warning_count(), 2);

    const weir_pipeline_config *pipeline = &config.pipelines.items[0];
    const weir_node_config *in = &pipeline->nodes.items[0];
    assert_string_equal(in->urn, "urn:otel:receiver:otlp");
    assert_int_equal(in->config->kind, WEIR_YAML_NULL);
    assert_string_equal(pipeline->extensions.items[in->capabilities.items[0].extension].urn,
                        "urn:acme:extension:tokens");
}

TEST(headers_follow_the_nearest_policy)
{
    assert_ok(read_full_example(), err);
    const weir_node_config *nodes = config.pipelines.items[0].nodes.items;
    const weir_header_capture *capture = &nodes[0].header_capture;
    assert_string_equal(weir_header_capture_rule(capture, WEIR_STR("X-Tenant"))->store_as,
                        "tenant");
    assert_null(weir_header_capture_rule(capture, WEIR_STR("cookie")));
    assert_int_equal(capture->max_entries, 32);

    weir_str wire = WEIR_STR("x-tenant"), stored = WEIR_STR("tenant"), key = WEIR_STR("x-key");
    const weir_header_propagation *inherited = &nodes[2].header_propagation;
    const weir_header_propagation *own = &nodes[4].header_propagation;
    assert_str(weir_header_outbound_name(inherited, wire, stored), "x-tenant");
    assert_str(weir_header_outbound_name(inherited, key, key), "");
    assert_str(weir_header_outbound_name(own, wire, stored), "tenant");
    assert_str(weir_header_outbound_name(own, key, key), "");
    assert_str(weir_header_outbound_name(&(weir_header_propagation){0}, wire, stored), "");
}

TEST(each_family_of_policies_is_inherited_on_its_own)
{
    const weir_yaml *root = parse(
        VERSION "policies: {channel_capacity: {pdata: 7}}\n"
                "groups:\n"
                "  a: {pipelines: {p: {" PLAIN "}, q: {policies: {channel_capacity: {}}, " PLAIN
                "}}}\n"
                "  b: {policies: {resources: {core_allocation: {type: core_count, count: 2}}},\n"
                "      pipelines: {p: {" PLAIN "}}}\n");
    assert_ok(weir_config_read(&reader, root, &config, &err), err);
    const weir_pipeline_config *p = config.pipelines.items;
    assert_int_equal(config.pipelines.count, 3);
    assert_true(p[0].channel_capacity == 7 && p[1].channel_capacity == 128);
    assert_true(p[0].cores_from_root && p[0].cores.policy == WEIR_CORES_ALL);
    assert_true(!p[2].cores_from_root && p[2].cores.count == 2 && p[2].channel_capacity == 7);
    assert_string_equal(p[2].group, "b");
}

TEST(pruning_repeats_and_does_not_move_the_default_port)
{
    assert_ok(read_graph(IN_OUT
                         ", a: {type: processor:x}, b: {type: processor:x}, c: {type: exporter:x}",
                         "{from: in, to: a}, {from: a, to: b}, {from: \"in['e']\", to: out}"),
              err);
    assert_string_equal(shape(), "in(*default)(e>out) out");
    assert_int_equal(warning_count(), 3);
    assert_contains(reader.warnings->message, "\"b\" is left out: it leads to no exporter");
}

TEST(without_a_name_only_a_lone_port_is_the_default)
{
    assert_ok(read_graph(IN_OUT, "{from: \"in['x']\", to: out}"), err);
    assert_string_equal(shape(), "in(*x>out) out");
    assert_ok(read_graph(IN_OUT, "{from: [\"in['x']\", \"in['y']\"], to: out}"), err);
    assert_string_equal(shape(), "in(x>out)(y>out) out");
}

TEST(a_bad_graph_is_refused)
{
    static const char *const cases[][3] = {
        {"", "{from: in, to: outs}",
         "t.yaml:4:30: no node is named \"outs\"; did you mean \"out\"?"},
        {"", "{from: out, to: out}", "\"out\" is an exporter"},
        {"", "{from: in, to: in}", "\"in\" is a receiver"},
        {"", "{from: 'in[x]', to: out}", "name a port in quotes"},
        {"", "{from: in, to: [out, out]}", "also on line 4"},
        {"", "{from: in, to: []}", "to is empty"},
        {"", "", "connections is empty"},
        {"a: {type: processor:x}", "{from: in, to: a}", "no path from a receiver to an exporter"},
        {"a: {type: processor:x}, b: {type: processor:x}, c: {type: processor:x}",
         "{from: a, to: b}, {from: b, to: c}, {from: c, to: a}", "cycle: b -> c -> a -> b"},
        {"a: {type: processor:x}", "{from: a, to: a}", "cycle: a -> a"},
        {"a: {type: processor:x, outputs: [x, y]}", "{from: a, to: out}",
         "\"a\" has no port \"default\"; its outputs are: x, y"},
        {"a: {type: processor:x, default_output: z}", "{from: a, to: out}", "no port \"z\""},
        {"a: {type: exporter:x}",
         "{from: in, to: out, policies: {dispatch: broadcast}}, {from: in, to: a}",
         "processor:fanout"},
        {"a: {type: otlp}", "{from: in, to: out}", "expected KIND:NAME"},
        {"a: {type: urn:otel:otlp:receiver}", "{from: in, to: out}", "its kind must be"},
        {"a: {type: extension:x}", "{from: in, to: out}", "belongs under `extensions`"},
        {"a: {type: exporter:x, header_capture: {}}", "{from: in, to: out}", "only a receiver"},
        {"a: {type: exporter:x, header_propagation: {set: [{name: x y, from: z}]}}",
         "{from: in, to: out}", "set: a header's name is empty or has a character such as a space"},
        {"a: {type: exporter:x, header_propagation: {set: [{name: x, from: z, default: \"\\n\"}]}}",
         "{from: in, to: out}", "set: the value of the header 'x' has a line break"},
        {"a: {type: exporter:x, capabilities: {c: e}}", "{from: in, to: out}",
         "no extension is named"},
        {"\"a\\n\": {type: exporter:x}", "{from: in, to: out}", "control character"},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++) {
        const char *nodes = weir_arena_format(&arena, IN_OUT ", %s", cases[i][0]);
        assert_contains(failure(read_graph(nodes, cases[i][1])), cases[i][2]);
    }
}

TEST(a_bad_file_is_refused)
{
    static const char *const cases[][2] = {
        {"", "the configuration is empty"},
        {"receivers: {}", "needs `version: otel_dataflow/v1`"},
        {"x: 1\nversion: v2", "t.yaml:2:10: version is \"v2\"; weir reads otel_dataflow/v1"},
        {VERSION "groups: {}", "no group has a pipeline"},
        {VERSION "groups: [a]", "expected a map by id"},
        {VERSION "groups: {system: {}}", "reserved"},
        {VERSION "groups: {g: {policies: {resources: {memory_limiter: {mode: enforce}}}}}",
         "top-level"},
        {VERSION GROUPS "topics: {t: {}}", "topics is not supported"},
        {VERSION GROUPS "engine: {telemetry: {logs: {level: loud}}}", "choose from: debug"},
        {VERSION GROUPS "policies: {resources: {core_allocation: {count: 2}}}", "go together"},
        {VERSION GROUPS "policies: {resources: {memory_limiter: {mode: enforce, soft_limit: 2GB, "
                        "hard_limit: 1GB}}}",
         "above hard_limit"},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++)
        assert_contains(failure(weir_config_read(&reader, parse(cases[i][0]), &config, &err)),
                        cases[i][1]);
}

TEST(core_ranges_are_inclusive)
{
    weir_core_allocation cores;
    assert_ok(weir_core_ranges_parse("0-3, 5,6..7,8..=1023", &arena, &cores, &err), err);
    const weir_core_range expected[] = {{0, 3}, {5, 5}, {6, 7}, {8, 1023}};
    assert_true(cores.policy == WEIR_CORES_SET && cores.set.count == 4);
    assert_memory_equal(cores.set.items, expected, sizeof expected);

    const char *bad[] = {"", "1,", "-1", "3-1", "0-2,2", "1024", "a"};
    for (size_t i = 0; i < WEIR_COUNT_OF(bad); i++)
        assert_int_equal(weir_core_ranges_parse(bad[i], &arena, &cores, &err), WEIR_INVALID);
}

static bool count_down(void *remaining)
{
    return (*(long *)remaining)-- == 0;
}

TEST(any_allocation_may_fail)
{
    long remaining = -1;
    pool.should_fail = count_down;
    pool.should_fail_context = &remaining;
    for (long allowed = 0; remaining < 0; allowed++) {
        remaining = allowed;
        weir_status status = read_full_example();
        assert_int_equal(status, remaining < 0 ? WEIR_NO_MEMORY : WEIR_OK);
        weir_arena_release(&arena);
        reader.warnings = NULL;
        assert_int_equal(pool.used_bytes, 0);
    }
    pool.should_fail = NULL;
}

TEST_MAIN(CASE(a_full_file_is_read), CASE(headers_follow_the_nearest_policy),
          CASE(each_family_of_policies_is_inherited_on_its_own),
          CASE(pruning_repeats_and_does_not_move_the_default_port),
          CASE(without_a_name_only_a_lone_port_is_the_default), CASE(a_bad_graph_is_refused),
          CASE(a_bad_file_is_refused), CASE(core_ranges_are_inclusive),
          CASE(any_allocation_may_fail))

#include "config/describe.h"
#include "unit/config/fixture.h"

typedef struct endpoint {
    const char *host;
    size_t port;
} endpoint;

typedef struct settings {
    bool on, has_tls;
    int64_t shift;
    double ratio;
    uint64_t timeout_ns;
    size_t bytes;
    const char *token;
    enum { FAST = 3, SAFE = 5 } mode;
    uint32_t modes;
    weir_strings names;
    weir_doubles quantiles;
    weir_string_map headers;
    endpoint tls, local;
    WEIR_LIST_OF(endpoint) peers;
    const weir_yaml *raw;
} settings;

static weir_status check_port(const void *member, weir_error *error)
{
    return *(const size_t *)member != 22 ? WEIR_OK : weir_fail(error, WEIR_INVALID, "taken");
}

static const weir_option endpoint_options[] = {
    {"host", WEIR_FIELD(STRING, endpoint, host), .required = true, .help = "A <name> | `a<b`."},
    {"port", WEIR_FIELD(COUNT, endpoint, port), .default_text = "80", .min = "1", .max = "65535",
     .check = check_port, .help = "A port."},
    {"linger", WEIR_IGNORED("there is no queue")},
    {0},
};

static const weir_choice modes[] = {{"fast", FAST}, {"safe", SAFE}, {0}};

static const weir_option options[] = {
    {"on", WEIR_FIELD(BOOL, settings, on), .default_text = "true"},
    {"shift", WEIR_FIELD(INT64, settings, shift), .min = "-5"},
    {"ratio", WEIR_FIELD(DOUBLE, settings, ratio)},
    {"timeout", WEIR_FIELD(DURATION, settings, timeout_ns), .default_text = "1s", .alias = "wait"},
    {"bytes", WEIR_FIELD(SIZE, settings, bytes)},
    {"token", WEIR_FIELD(SECRET, settings, token)},
    {"mode", WEIR_FIELD(ENUM, settings, mode), .choices = modes, .default_text = "safe"},
    {"modes", WEIR_FIELD(FLAGS, settings, modes), .choices = modes, .default_text = "fast, safe"},
    {"names", WEIR_FIELD(STRINGS, settings, names)},
    {"quantiles", WEIR_FIELD(DOUBLES, settings, quantiles), .default_text = "0.5,0.9", .max = "1"},
    {"headers", WEIR_FIELD(STRING_MAP, settings, headers)},
    {"tls", WEIR_FIELD(BLOCK, settings, tls), .table = endpoint_options,
     WEIR_PRESENT(settings, has_tls)},
    {"peers", WEIR_FIELD(BLOCKS, settings, peers), .table = endpoint_options},
    {"raw", WEIR_FIELD(YAML, settings, raw)},
    {"insecure", WEIR_REFUSED("it is unsafe"), .default_text = "false"},
    {"host", WEIR_FIELD(STRING, settings, local.host), .default_text = "localhost"},
    {WEIR_FIELD(SHARED, settings, local), .table = endpoint_options},
    {0},
};

static settings read_settings(const char *text)
{
    settings out = {0};
    assert_ok(weir_options_parse(&reader, options, parse(text), &out, &err), err);
    return out;
}

TEST(absent_and_null_keys_take_their_defaults)
{
    settings s = read_settings("timeout:");
    assert_true(s.on && !s.has_tls && s.mode == SAFE && s.token == NULL && s.raw == NULL);
    assert_int_equal(s.timeout_ns, WEIR_SECOND_NS);
    assert_int_equal(s.modes, 1 << FAST | 1 << SAFE);
    assert_true(s.quantiles.count == 2 && s.quantiles.items[1] == 0.9);
    assert_true(s.tls.port == 80 && s.local.port == 80);
    assert_string_equal(s.local.host, "localhost");
    assert_int_equal(warning_count(), 0);
}

TEST(every_kind_is_stored)
{
    settings s =
        read_settings("{on: false, shift: -5, ratio: '2.5', wait: 2s, token: t, mode: fast,"
                      " modes: [safe], names: one, quantiles: [1], headers: {a: b, c: 1},"
                      " tls: {host: h}, peers: [{host: p}, {host: q, port: 65535}],"
                      " raw: [1, 2], port: 1, insecure: false}");
    assert_true(!s.on && s.shift == -5 && s.ratio == 2.5 && s.timeout_ns == 2 * WEIR_SECOND_NS);
    assert_true(s.mode == FAST && s.modes == 1 << SAFE && s.raw->count == 2 && s.local.port == 1);
    assert_true(s.names.count == 1 && s.quantiles.count == 1 && s.headers.count == 2 && s.has_tls);
    assert_string_equal(s.token, "t");
    assert_string_equal(s.names.items[0], "one");
    assert_string_equal(s.headers.items[1].value, "1");
    assert_string_equal(s.peers.items[1].host, "q");
    assert_true(s.peers.items[0].port == 80 && s.peers.items[1].port == 65535);
}

TEST(durations_and_sizes_are_exact)
{
    assert_int_equal(read_settings("timeout: 0").timeout_ns, 0);
    assert_int_equal(read_settings("timeout: 1m30s").timeout_ns, 90 * WEIR_SECOND_NS);
    assert_int_equal(read_settings("timeout: 1 hour 5µs").timeout_ns, 3600000005000);
    assert_int_equal(read_settings("timeout: 1.000000001s").timeout_ns, 1000000001);
    assert_int_equal(read_settings("bytes: 4096").bytes, 4096);
    assert_int_equal(read_settings("bytes: 10 GiB").bytes, 10 * WEIR_GIB);
    assert_int_equal(read_settings("bytes: 1.5kib").bytes, 1536);
    assert_int_equal(read_settings("bytes: 4MB").bytes, 4000000);
}

TEST(a_bad_value_says_where_and_what_would_work)
{
    static const char *const cases[][2] = {
        {"timeout: 5", "1:10: timeout is \"5\"; add a unit, such as ms, s or m"},
        {"timeout: 1m30", "1:10: timeout is \"1m30\"; expected a duration"},
        {"timeout: -1s", "expected a duration"},
        {"timeout: 600000000h", "expected a duration"},
        {"bytes: 1,5MB", "expected a size"},
        {"bytes: 99999999TiB", "expected a size"},
        {"port: 0", "1:7: port is \"0\"; it must be at least 1"},
        {"port: 65536", "it must be at most 65535"},
        {"port: 22", "1:7: port: taken"},
        {"shift: -6", "at least -5"},
        {"ratio: nan", "expected a number"},
        {"on: yes", "expected true or false"},
        {"modes: [fast, slow]", "1:15: modes is \"slow\"; choose from: fast, safe"},
        {"quantiles: [0, 1.1]", "1:16: quantiles is \"1.1\"; it must be at most 1"},
        {"token: ''", "token is empty"},
        {"token:", "token has no value"},
        {"token: [hunter2]", "token: expected a single value, not a list"},
        {"headers: hunter2", "headers: expected a map, not a single value"},
        {"{token:hunter2}", "write a colon and a space after \"token\""},
        {"on: true\ntls:", "2:1: tls needs the key host"},
        {"peers: [{port: 1}]", "1:9: this block needs the key host"},
        {"timeout: 1s\nwait: 2s", "2:1: wait is another name for timeout"},
        {"insecure: true", "1:1: insecure is not supported: it is unsafe"},
        {"on: true\ntimeuot: 1s", "t.yaml:2:1: unknown key \"timeuot\"; did you mean \"timeout\"?"},
        {"tls: {certificate: x}", "unknown key \"certificate\"; the keys here are: host, port"},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++) {
        weir_status status =
            weir_options_parse(&reader, options, parse(cases[i][0]), &(settings){0}, &err);
        assert_contains(failure(status), cases[i][1]);
        assert_null(strstr(err.message, "hunter2"));
    }
}

TEST(an_ignored_key_warns_once)
{
    read_settings("linger: 1\ntls: {host: h, linger: 2}");
    read_settings("linger: 3");
    assert_int_equal(warning_count(), 1);
    assert_string_equal(reader.warnings->message,
                        "t.yaml:1:1: linger has no effect: there is no queue");
}

TEST(a_later_check_points_at_its_key_or_the_block_around_it)
{
    const weir_yaml *block = parse("on: true\npeers:\n- host: a\n- host: b\n");
    weir_option_fail(&err, block, "peers.1.host", "no such %s", "host");
    assert_string_equal(err.message, "t.yaml:4:9: peers.1.host: no such host");
    weir_option_fail(&err, block, "peers.2.host", "missing");
    assert_string_equal(err.message, "t.yaml:2:1: peers.2.host: missing");
}

TEST(a_table_describes_itself)
{
    weir_writer out = weir_writer_on(&pool);
    weir_describe_reference(
        &(weir_described_type){"urn:otel:exporter:x", "Sends.", endpoint_options}, 1, &out);
    assert_str(weir_writer_str(&out), "## `exporter:x`\n\nSends.\n\n"
                                      "| Key | Type | Default | Meaning |\n|---|---|---|---|\n"
                                      "| `host` | text | required | A \\<name> \\| `a<b`. |\n"
                                      "| `port` | count, 1 to 65535 | `80` | A port. |\n"
                                      "| `linger` | no effect |  | there is no queue |\n");
    out.len = 0;
    weir_describe_text(options, &out);
    const char *text = weir_arena_copy(&arena, weir_writer_str(&out));
    assert_contains(text, "\n  peers[].port (count, 1 to 65535; default 80)\n      A port.\n");
    assert_contains(text, "\n  mode (one of fast, safe; default safe)\n");

    out.len = 0;
    weir_describe_type_schema(&(weir_described_type){"urn:otel:exporter:x", "", options}, &out);
    const weir_yaml *keys =
        weir_yaml_get(parse(weir_arena_copy(&arena, weir_writer_str(&out))), "properties");
    assert_string_equal(weir_yaml_get(weir_yaml_get(keys, "port"), "maximum")->text, "65535");
    assert_string_equal(weir_yaml_get(weir_yaml_get(keys, "wait"), "default")->text, "1s");
    assert_string_equal(weir_yaml_get(weir_yaml_get(keys, "tls"), "required")->first->text, "host");
    weir_writer_release(&out);
}

TEST_MAIN(CASE(absent_and_null_keys_take_their_defaults), CASE(every_kind_is_stored),
          CASE(durations_and_sizes_are_exact), CASE(a_bad_value_says_where_and_what_would_work),
          CASE(an_ignored_key_warns_once),
          CASE(a_later_check_points_at_its_key_or_the_block_around_it),
          CASE(a_table_describes_itself))

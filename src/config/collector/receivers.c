/* The Collector's receivers. */
#include "config/collector/translator.h"

/* ---- otlp and otelarrow ---- */

static const weir_rule grpc_rules[] = {
    {"endpoint", .to = "listening_addr", .fallback = "localhost:4317"},
    {WEIR_SHARED(weir_grpc_server_rules)},
    {0},
};

static const weir_rule http_rules[] = {
    {"endpoint", .to = "listening_addr", .fallback = "localhost:4318"},
    {"logs_url_path"},
    {"traces_url_path"},
    {"metrics_url_path"},
    {WEIR_SHARED(weir_http_server_rules)},
    {0},
};

static const weir_rule otlp_rules[] = {
    {"protocols", WEIR_BLOCK(WEIR_RULES({"grpc", WEIR_BLOCK(grpc_rules), .even_if_empty = true},
                                        {"http", WEIR_BLOCK(http_rules), .even_if_empty = true}))},
    {0},
};

static void serve_used_signals(weir_translator *t, const weir_part *part, weir_yaml *server)
{
    if (part->signals == (1U << WEIR_SIGNAL_COUNT) - 1) return;
    weir_yaml *signals = weir_open(t, server, "signals", WEIR_YAML_LIST);
    for (weir_signal i = 0; i < WEIR_SIGNAL_COUNT; i++)
        if (part->signals & 1U << i) weir_push(t, signals, weir_make_text(t, weir_signal_name(i)));
}

static void finish_otlp(weir_translator *t, weir_part *part)
{
    weir_yaml *server = weir_first(weir_setting(part->config, "protocols"));
    if (server == NULL) weir_problem(t, t->position, "protocols needs grpc, http or both");
    for (; server != NULL; server = server->next)
        serve_used_signals(t, part, server);
}

#define BUDGET_DECIDES "the byte budget bounds what is admitted"

static const weir_rule otelarrow_rules[] = {
    {"protocols", WEIR_FLATTEN(WEIR_RULES({"grpc", WEIR_FLATTEN(weir_grpc_server_rules)},
                                          {"arrow", WEIR_WARN(BUDGET_DECIDES)}))},
    {"admission", WEIR_WARN(BUDGET_DECIDES)},
    {0},
};

static void finish_otelarrow(weir_translator *t, weir_part *part)
{
    if (weir_setting(part->config, "listening_addr") == NULL)
        weir_put_text(t, part->config, "listening_addr", "0.0.0.0:4317");
    serve_used_signals(t, part, part->config);
}

/* ---- splunk_hec ---- */

static void check_ack(weir_translator *t, const weir_yaml *id, weir_yaml *to)
{
    if (weir_find_extension(t, id, "ack") != NULL) weir_put(t, to, "extension", id);
}

static const weir_rule hec_rules[] = {
    {"endpoint", .fallback = "localhost:8088"},
    {"access_token_passthrough"},
    {"raw_path"},
    {"health_path"},
    {"splitting", WEIR_CHOICE("line none")},
    {"hec_metadata_to_otel_attrs", WEIR_BLOCK(weir_hec_metadata_rules)},
    {"ack", WEIR_BLOCK(WEIR_RULES({"extension", WEIR_CALL(check_ack)}, {"path"}))},
    {WEIR_SHARED(weir_http_server_rules)},
    {0},
};

const weir_rule weir_hec_metadata_rules[] = {{"host"}, {"source"}, {"sourcetype"}, {"index"}, {0}};

/* ---- syslog ---- */

#define ONE_MESSAGE "a message ends where its framing says, and keeps its own white space"

static const weir_rule syslog_listener_rules[] = {
    {"listen_address", .to = "listening_addr"},
    {"encoding", WEIR_REFUSE("weir reads UTF-8"), .unless = "utf-8 utf8 ascii"},
    {"add_attributes", WEIR_REFUSE("weir does not record a sender's address"), .unless = "false"},
    {"multiline", WEIR_REFUSE(ONE_MESSAGE)},
    {"preserve_leading_whitespaces", WEIR_REFUSE(ONE_MESSAGE), .unless = "false"},
    {"preserve_trailing_whitespaces", WEIR_REFUSE(ONE_MESSAGE), .unless = "false"},
    {0},
};

static const weir_rule syslog_tcp_rules[] = {
    {"max_log_size", .to = "max_message_size", .fallback = "1MiB", WEIR_UNLESS_ZERO},
    {"tls", WEIR_BLOCK(weir_server_tls_rules), .is_guard = true},
    {"one_log_per_packet", WEIR_REFUSE(ONE_MESSAGE), .unless = "false"},
    {WEIR_SHARED(syslog_listener_rules)},
    {0},
};

static const weir_rule syslog_udp_rules[] = {
    {"one_log_per_packet", WEIR_PASS},
    {"async", WEIR_PASS},
    {WEIR_SHARED(syslog_listener_rules)},
    {0},
};

/* `attributes` and `resource` give fixed strings, which a parsed message outranks. */
static void add_constants(weir_translator *t, const weir_yaml *map, WEIR_UNUSED weir_yaml *to)
{
    if (!weir_expect(t, map, WEIR_YAML_MAP)) return;
    weir_yaml *config = weir_add_stage(t, t->part->after, map->key, "processor:attribute");
    weir_put_text(t, config, "apply_to", strcmp(map->key, "resource") == 0 ? "resource" : "items");
    weir_yaml *actions = weir_open(t, config, "actions", WEIR_YAML_LIST);
    for (const weir_yaml *item = map->first; item != NULL; item = item->next) {
        if (!weir_expect(t, item, WEIR_YAML_SCALAR)) continue;
        if (strstr(item->text, "EXPR(") != NULL)
            weir_problem(t, item->position, "EXPR() is not supported: weir has no such language");
        weir_yaml *action = weir_push(t, actions, weir_make(t, WEIR_YAML_MAP));
        weir_put_text(t, action, "action", "insert");
        weir_put_text(t, action, "key", item->key);
        weir_yaml *value = weir_put(t, action, "value", item);
        if (value != NULL) value->quoted = true;
    }
}

static const weir_rule syslog_rules[] = {
    {"tcp", WEIR_BLOCK(syslog_tcp_rules), .to = "protocol/tcp"},
    {"udp", WEIR_BLOCK(syslog_udp_rules), .to = "protocol/udp"},
    {"location", WEIR_CHOICE("UTC=utc Etc/UTC=utc Local=local"), .to = "time_zone",
     .fallback = "utc"},
    {"attributes", WEIR_CALL(add_constants)},
    {"resource", WEIR_CALL(add_constants)},
    {"protocol", WEIR_PASS},
    {"allow_skip_pri_header", WEIR_PASS},
    {"enable_octet_counting", WEIR_PASS},
    {"non_transparent_framing_trailer", WEIR_PASS},
    {"id", WEIR_PASS},
    {"max_octets", WEIR_WARN("tcp.max_log_size bounds a message"), WEIR_UNLESS_ZERO},
    {"retry_on_failure", WEIR_WARN("a batch is always kept until it is delivered")},
    {"storage", WEIR_WARN("the receiver has nothing to store")},
    {"on_error", WEIR_REFUSE("a line that does not parse is kept"), .unless = "send send_quiet"},
    {"operators", WEIR_REFUSE("write them in OPL, in the native form")},
    {0},
};

static void finish_syslog(weir_translator *t, weir_part *part)
{
    weir_put_text(t, part->config, "attribute_names", "collector");
    weir_yaml *tcp = weir_setting(part->config, "protocol/tcp");
    const weir_yaml *trailer = weir_setting(part->settings, "non_transparent_framing_trailer");
    if (weir_setting(part->config, "protocol") == NULL)
        weir_problem(t, t->position, "needs tcp or udp");
    if (trailer != NULL && !weir_is_among(trailer, "LF NUL"))
        weir_problem(t, trailer->position, "%s is LF or NUL", trailer->key);
    if (weir_read_flag(t, weir_setting(part->settings, "enable_octet_counting"), false))
        weir_put_text(t, tcp, "framing", "octet_counting");
    else if (weir_is_among(trailer, "NUL"))
        weir_put_text(t, tcp, "framing", "nul");
}

const weir_part_type weir_collector_receivers[] = {
    {"kafka", "receiver:kafka", weir_kafka_receiver_rules, weir_finish_kafka_receiver,
     .waiter = "an offset is committed after"},
    {"nop"},
    {"otelarrow", "receiver:otap", otelarrow_rules, finish_otelarrow},
    {"otlp", "receiver:otlp", otlp_rules, finish_otlp},
    {"splunk_hec", "receiver:splunk_hec", hec_rules,
     .signals = 1U << WEIR_LOGS | 1U << WEIR_METRICS,
     .waiter = "senders, or the ack ids that they poll, wait for"},
    {"syslog", "receiver:syslog_cef", syslog_rules, finish_syslog, .signals = 1U << WEIR_LOGS,
     .waiter = "senders get no answer, and weir keeps their messages in memory for"},
    {0},
};

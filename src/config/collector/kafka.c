/* The Collector's kafka receiver and exporter. */
#include "config/collector/translator.h"

static const char *const default_topics[WEIR_SIGNAL_COUNT] = {
    [WEIR_LOGS] = "otlp_logs", [WEIR_TRACES] = "otlp_spans", [WEIR_METRICS] = "otlp_metrics"};

/* ---- Both ---- */

#define NO_SUCH_MECHANISM "weir has PLAIN and SCRAM"

static const weir_rule sasl_rules[] = {
    {"mechanism", WEIR_CHOICE("PLAIN SCRAM-SHA-256 SCRAM-SHA-512")},
    {"username"},
    {"password"},
    {"version", WEIR_PASS},
    {"aws_msk", WEIR_REFUSE(NO_SUCH_MECHANISM)},
    {0},
};

static const weir_rule auth_rules[] = {
    {"sasl", WEIR_BLOCK(sasl_rules), .to = "auth/sasl"},
    {"plain_text",
     WEIR_BLOCK(WEIR_RULES({"mechanism", .fallback = "PLAIN"}, {"username"}, {"password"})),
     .to = "auth/sasl"},
    {"kerberos", WEIR_REFUSE(NO_SUCH_MECHANISM)},
    {"tls", WEIR_PASS, .is_guard = true},
    {0},
};

static const weir_rule tls_rules[] = {
    {"server_name_override", WEIR_REFUSE("a broker's certificate must have the broker's name")},
    {"include_system_ca_certs_pool", WEIR_REFUSE("ca_file replaces the system's authorities"),
     .unless = "false"},
    {"reload_interval", WEIR_WARN("the files are read at the start and at SIGHUP"),
     WEIR_UNLESS_ZERO},
    {WEIR_SHARED(weir_client_tls_rules)},
    {0},
};

/* What librdkafka reads by name goes under "library" until the node's own key is known. */
static const weir_rule metadata_rules[] = {
    {"refresh_interval", WEIR_MILLISECONDS("library/topic.metadata.refresh.interval.ms")},
    {"full", WEIR_PASS},
    {"retry", WEIR_WARN("weir keeps asking for metadata")},
    {0},
};

static const weir_rule client_rules[] = {
    {"brokers", .fallback = "localhost:9092"},
    {"client_id", .fallback = "otel-collector"},
    {"auth", WEIR_FLATTEN(auth_rules)},
    {"tls", WEIR_PASS, .is_guard = true},
    {"rack_id", .to = "library/client.rack"},
    {"conn_idle_timeout", WEIR_MILLISECONDS("library/connections.max.idle.ms")},
    {"metadata", WEIR_FLATTEN(metadata_rules)},
    {"protocol_version", WEIR_WARN("weir asks each broker for its versions")},
    {"resolve_canonical_bootstrap_servers_only", WEIR_WARN("brokers keep their names"),
     .unless = "false"},
    {"use_leader_epoch", WEIR_PASS},
    {"profiles", WEIR_PASS},
    {"logs", WEIR_PASS},
    {"traces", WEIR_PASS},
    {"metrics", WEIR_PASS},
    {"topic", WEIR_PASS},
    {"encoding", WEIR_PASS},
    {0},
};

/* A signal's block is read after the older keys at the top, which it outranks. */
static void read_signals(weir_translator *t, weir_part *part, const weir_rule *rules,
                         const char *topic_key)
{
    weir_yaml *older = weir_make(t, WEIR_YAML_MAP);
    weir_put(t, older, "topic", weir_setting(part->settings, "topic"));
    weir_put(t, older, "encoding", weir_setting(part->settings, "encoding"));
    for (weir_signal i = 0; i < WEIR_SIGNAL_COUNT; i++) {
        const char *name = weir_signal_name(i);
        if ((part->signals & 1U << i) == 0) {
            weir_remove(part->config, weir_yaml_get(part->config, name));
            continue;
        }
        weir_yaml *signal = weir_open(t, part->config, name, WEIR_YAML_MAP);
        weir_put_text(t, signal, topic_key, default_topics[i]);
        weir_apply_rules(t, rules, older, signal);
        weir_apply_rules(t, rules, weir_setting(part->settings, name), signal);
    }
}

static void finish_client(weir_translator *t, weir_part *part, const char *library_key)
{
    const weir_yaml *tls = weir_setting(part->settings, "tls");
    if (tls == NULL) tls = weir_setting(part->settings, "auth/tls");
    bool secure = tls != NULL && !weir_is_plaintext(t, tls);
    weir_apply_rules(t, tls_rules, tls,
                     secure ? weir_open(t, part->config, "tls", WEIR_YAML_MAP) : NULL);

    const weir_yaml *library = weir_yaml_get(part->config, "library");
    weir_remove(part->config, library);
    weir_put(t, part->config, library_key, library);
}

/* ---- The receiver ---- */

#define SETTLED_ONLY "an offset is committed once its data is delivered or refused for good"

static const weir_rule consumed_signal_rules[] = {
    {"topic", .to = "topics"},
    {"topics"},
    {"exclude_topic", .to = "exclude_topics"},
    {"exclude_topics"},
    {"encoding", WEIR_CHOICE("otlp_proto otlp_json raw text=plaintext text_utf-8=plaintext")},
    {0},
};

static const weir_rule backoff_rules[] = {
    {"initial_interval", WEIR_MILLISECONDS("transient_nack/initial_backoff_ms"), WEIR_UNLESS_ZERO},
    {"max_interval", WEIR_MILLISECONDS("transient_nack/max_backoff_ms"), WEIR_UNLESS_ZERO},
    {"enabled", WEIR_WARN(SETTLED_ONLY), .unless = "true"},
    {"max_elapsed_time", WEIR_WARN(SETTLED_ONLY), WEIR_UNLESS_ZERO},
    {"multiplier", WEIR_PASS},
    {"randomization_factor", WEIR_PASS},
    {0},
};

static void extract_headers(weir_translator *t, const weir_yaml *block, weir_yaml *to)
{
    weir_apply_rules(t, WEIR_RULES({"extract_headers", WEIR_PASS}, {"headers", WEIR_PASS}), block,
                     NULL);
    const weir_yaml *names = weir_setting(block, "headers");
    if (!weir_read_flag(t, weir_setting(block, "extract_headers"), false) ||
        !weir_expect(t, names, WEIR_YAML_LIST))
        return;
    weir_yaml *attributes = weir_open(t, to, "resource_attrs_from_headers", WEIR_YAML_MAP);
    for (const weir_yaml *name = names->first; name != NULL; name = name->next) {
        if (weir_expect(t, name, WEIR_YAML_SCALAR))
            weir_put(t, weir_put_key(t, attributes, name->text, weir_make(t, WEIR_YAML_MAP)), "key",
                     weir_join(t, weir_make_text(t, "kafka.header."), name));
    }
}

const weir_rule weir_kafka_receiver_rules[] = {
    {"group_id", .fallback = "otel-collector"},
    {"group_instance_id"},
    {"initial_offset", WEIR_CHOICE("latest earliest"), .to = "auto_offset_reset",
     .fallback = "latest"},
    {"session_timeout", WEIR_MILLISECONDS("session_timeout_ms")},
    {"heartbeat_interval", WEIR_MILLISECONDS("heartbeat_interval_ms")},
    {"max_fetch_wait", WEIR_MILLISECONDS("max_fetch_wait_ms")},
    {"min_fetch_size", .to = "min_fetch_bytes"},
    {"max_fetch_size", .to = "max_fetch_bytes", WEIR_UNLESS_ZERO},
    {"max_partition_fetch_size", .to = "max_partition_fetch_bytes", WEIR_UNLESS_ZERO},
    {"group_rebalance_strategy", .to = "rebalance_strategy",
     WEIR_CHOICE("cooperative-sticky=cooperative_sticky range roundrobin=round_robin")},
    {"autocommit", WEIR_FLATTEN(WEIR_RULES({"interval", WEIR_MILLISECONDS("commit/interval_ms")},
                                           {"enable", WEIR_PASS}))},
    {"message_marking", WEIR_WARN(SETTLED_ONLY)},
    {"error_backoff", WEIR_FLATTEN(backoff_rules)},
    {"header_extraction", WEIR_CALL(extract_headers)},
    {"telemetry", WEIR_WARN("weir's metrics are on its admin port")},
    {WEIR_SHARED(client_rules)},
    {0},
};

/* A record's headers are always metadata to the Collector. */
void weir_finish_kafka_receiver(weir_translator *t, weir_part *part)
{
    read_signals(t, part, consumed_signal_rules, "topics");
    finish_client(t, part, "consumer_config");
    weir_capture_needed_headers(t, part);
}

/* ---- The exporter ---- */

static void take_topic_from_header(weir_translator *t, const weir_yaml *name, weir_yaml *to)
{
    weir_need_headers(t, name, NULL);
    weir_put(t, to, "topic_from_transport_header", name);
}

static const weir_rule produced_signal_rules[] = {
    {"topic"},
    {"topic_from_metadata_key", WEIR_CALL(take_topic_from_header)},
    {"encoding", WEIR_CHOICE("otlp_proto otlp_json")},
    {0},
};

static const weir_rule producer_rules[] = {
    {"max_message_bytes"},
    {"required_acks", WEIR_CHOICE("all -1=all 1=one 0=none")},
    {"compression", WEIR_CHOICE("none gzip snappy lz4 zstd")},
    {"compression_params",
     WEIR_FLATTEN(WEIR_RULES({"level", .to = "library/compression.level", .unless = "-1 0"}))},
    {"flush_max_messages", .to = "library/batch.num.messages", WEIR_UNLESS_ZERO},
    {"allow_auto_topic_creation", .to = "allow_auto_create_topics"},
    {"linger", WEIR_MILLISECONDS("linger_ms")},
    {0},
};

#define PARTITION(key, signal, by) \
    {key, WEIR_CHOICE("true=" by), .to = signal "/partition_by", .unless = "false"}

const weir_rule weir_kafka_exporter_rules[] = {
    {"timeout", WEIR_MILLISECONDS("timeout_ms"), WEIR_UNLESS_ZERO},
    {"producer", WEIR_FLATTEN(producer_rules)},
    {"include_metadata_keys", WEIR_CALL(weir_forward_headers)},
    {"topic_from_attribute",
     WEIR_REFUSE("route to an exporter for each topic, in the native form")},
    PARTITION("partition_traces_by_id", "traces", "trace_id"),
    PARTITION("partition_logs_by_trace_id", "logs", "trace_id"),
    PARTITION("partition_logs_by_resource_attributes", "logs", "resource"),
    PARTITION("partition_metrics_by_resource_attributes", "metrics", "resource"),
    {WEIR_SHARED(client_rules)},
    {WEIR_SHARED(weir_queue_and_retry_rules)},
    {0},
};

void weir_finish_kafka_exporter(weir_translator *t, weir_part *part)
{
    read_signals(t, part, produced_signal_rules, "topic");
    finish_client(t, part, "producer_config");
    weir_add_queue(t, part, true);
}

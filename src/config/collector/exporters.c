/* The Collector's exporters. */
#include "config/collector/translator.h"

/* ---- otlp_grpc, otlp_http and otelarrow ---- */

static const weir_rule otlp_grpc_rules[] = {
    {"compression", WEIR_CHOICE("none gzip zstd"), .fallback = "gzip"},
    {WEIR_SHARED(weir_grpc_client_rules)},
    {0},
};

static const weir_rule otlp_http_rules[] = {
    {"endpoint"},
    {"logs_endpoint"},
    {"traces_endpoint"},
    {"metrics_endpoint"},
    {"profiles_endpoint", WEIR_PASS},
    {"encoding", WEIR_CHOICE("proto json")},
    {"compression", WEIR_CHOICE("none gzip zstd zlib=deflate deflate"), .fallback = "gzip"},
    {WEIR_SHARED(weir_http_client_rules)},
    {0},
};

/* The native node has the client's settings in a block of their own. */
static void finish_otlp_http(weir_translator *t, weir_part *part)
{
    weir_yaml *client = weir_open(t, part->config, "http", WEIR_YAML_MAP);
    for (const weir_yaml *item = part->config->first; client != NULL && item != client;
         item = item->next) {
        if (weir_str_ends_with(weir_str_of(item->key), WEIR_STR("endpoint")) ||
            strcmp(item->key, "encoding") == 0)
            continue;
        weir_put_key(t, client, item->key, item);
        weir_remove(part->config, item);
    }
    for (weir_signal i = 0; i < WEIR_SIGNAL_COUNT; i++) {
        if (part->signals & 1U << i &&
            !weir_setting(part->config, weir_words(t, "%s_endpoint", weir_signal_name(i))))
            weir_require(t, part->settings, "endpoint");
    }
    weir_finish_http_client(t, part, client);
}

static const weir_rule arrow_rules[] = {
    {"num_streams", .to = "streams_per_signal"},
    {"max_stream_lifetime", .to = "arrow/max_stream_lifetime"},
    {"payload_compression", WEIR_CHOICE("none zstd"), .to = "arrow/payload_compression"},
    {"disable_downgrade", .to = "arrow/disable_downgrade"},
    {"disabled", WEIR_PASS},
    {"zstd", WEIR_WARN("weir chooses zstd's settings")},
    {"prioritizer", WEIR_WARN("streams are used in turn")},
    {0},
};

/* Its tables are compressed already, so the Collector's second zstd is not a default here. */
static const weir_rule otelarrow_rules[] = {
    {"arrow", WEIR_FLATTEN(arrow_rules)},
    {"metadata_keys", WEIR_CALL(weir_forward_headers)},
    {"metadata_cardinality_limit", WEIR_WARN("headers go with each batch, on the same streams")},
    {WEIR_SHARED(weir_grpc_client_rules)},
    {0},
};

static void finish_otelarrow(weir_translator *t, weir_part *part)
{
    if (weir_read_flag(t, weir_setting(part->settings, "arrow/disabled"), false)) {
        weir_put_text(t, part->node, "type", "exporter:otlp_grpc");
        weir_remove(part->config, weir_yaml_get(part->config, "arrow"));
        weir_remove(part->config, weir_yaml_get(part->config, "streams_per_signal"));
    }
    weir_finish_grpc_client(t, part);
}

/* ---- splunk_hec ---- */

static const weir_rule hec_rules[] = {
    {"endpoint"},
    {"token"},
    {"source"},
    {"sourcetype"},
    {"index"},
    {"log_data_enabled"},
    {"profiling_data_enabled"},
    {"disable_compression"},
    {"max_content_length_logs"},
    {"max_content_length_metrics"},
    {"max_content_length_traces"},
    {"max_event_size", WEIR_UNLESS_ZERO},
    {"splunk_app_name"},
    {"splunk_app_version"},
    {"export_raw"},
    {"use_multi_metric_format"},
    {"idle_conn_timeout", WEIR_UNLESS_ZERO},
    {"otel_attrs_to_hec_metadata", WEIR_BLOCK(weir_hec_metadata_rules)},
    {"hec_metadata_to_otel_attrs", WEIR_BLOCK(weir_hec_metadata_rules),
     .to = "otel_attrs_to_hec_metadata"},
    {"otel_to_hec_fields", WEIR_BLOCK(WEIR_RULES({"severity_text"}, {"severity_number"}))},
    {"cookies", WEIR_PASS},
    {"health_path", WEIR_PASS},
    {"health_check_enabled", WEIR_WARN("weir starts before its destinations"), .unless = "false"},
    {"telemetry", WEIR_WARN("weir's metrics are on its admin port")},
    {"batcher", WEIR_WARN("sending_queue.batch or a batch processor makes larger batches")},
    {"heartbeat", WEIR_BLOCK(WEIR_RULES({"interval", WEIR_UNLESS_ZERO}, {"startup"}))},
    {WEIR_SHARED(weir_http_client_rules)},
    {0},
};

static void finish_hec(weir_translator *t, weir_part *part)
{
    weir_require(t, part->settings, "endpoint");
    weir_require(t, part->settings, "token");
    weir_finish_http_client(t, part, part->config);
}

/* ---- file and debug ---- */

static const weir_rule file_rules[] = {
    {"path"},
    {"format", WEIR_CHOICE("json=otlp_json proto=otlp_proto")},
    {"append", WEIR_CHOICE("true=append false=truncate"), .to = "open_mode",
     .fallback = "truncate"},
    {"create_directory", .to = "create_directories"},
    {"flush_interval", WEIR_PASS},
    {"directory_permissions", WEIR_REFUSE("make the directory before weir starts")},
    {"rotation", WEIR_REFUSE("weir writes one file"), .even_if_empty = true},
    {"compression", WEIR_REFUSE("weir writes plain files")},
    {"encoding", WEIR_REFUSE("weir has no encoding extensions")},
    {"group_by",
     WEIR_FLATTEN(WEIR_RULES({"enabled", WEIR_REFUSE("weir writes one file"), .unless = "false"},
                             {"resource_attribute", WEIR_PASS}, {"max_open_files", WEIR_PASS}))},
    {0},
};

static const weir_rule debug_rules[] = {
    {"verbosity", WEIR_CHOICE("basic normal detailed"), .fallback = "basic"},
    {"sampling_initial", .to = "sampling/sampling_initial"},
    {"sampling_thereafter", .to = "sampling/sampling_thereafter"},
    {"use_internal_logger", WEIR_PASS},
    {"output_paths", WEIR_REFUSE("weir prints on standard output")},
    {"sending_queue", WEIR_PASS},
    {0},
};

/* The settings are for a processor that prints, in front of an exporter that acks. */
static void finish_debug(weir_translator *t, weir_part *part)
{
    weir_add_queue(t, part, false);
    weir_yaml *sampling = weir_setting(part->config, "sampling");
    weir_put_text(t, sampling, "type", "zap_sampling");
    if (weir_setting(sampling, "sampling_thereafter") == NULL)
        weir_put_text(t, sampling, "sampling_thereafter", "1");
    weir_add_stage(t, part->before, "print", "processor:debug");
    weir_put(t, part->before, "print/config", part->config);
    weir_remove(part->node, part->config);
}

const weir_part_type weir_collector_exporters[] = {
    {"debug", "exporter:noop", debug_rules, finish_debug},
    {"file", "exporter:file", file_rules},
    {"kafka", "exporter:kafka", weir_kafka_exporter_rules, weir_finish_kafka_exporter},
    {"nop", "exporter:noop"},
    {"otelarrow", "exporter:otap", otelarrow_rules, finish_otelarrow},
    {"otlp", "exporter:otlp_grpc", otlp_grpc_rules, weir_finish_grpc_client},
    {"otlp_grpc", "exporter:otlp_grpc", otlp_grpc_rules, weir_finish_grpc_client},
    {"otlp_http", "exporter:otlp_http", otlp_http_rules, finish_otlp_http},
    {"otlphttp", "exporter:otlp_http", otlp_http_rules, finish_otlp_http},
    {"splunk_hec", "exporter:splunk_hec", hec_rules, finish_hec},
    {0},
};

#include "nodes/exporters/splunk_hec/config.h"

#include "net/url.h"

/* Of one batch, beyond one event. A larger one is halved. */
#define MAX_TEXT_BYTES (16 * WEIR_MIB)

typedef weir_hec_exporter_config exporter_config;

static const weir_option ack_options[] = {
    {"enabled", WEIR_FIELD(BOOL, exporter_config, acks_enabled), .default_text = "false",
     .alias = "indexer_acknowledgements_enabled",
     .help = "Settle a batch only when the destination has said `true` for its ack ids."},
    {"query_interval", WEIR_FIELD(DURATION, exporter_config, polling.interval_ns),
     .default_text = "500ms", .min = "1ms", .max = "1h", .help = "The time between polls."},
    {"timeout", WEIR_FIELD(DURATION, exporter_config, ack_timeout_ns), .default_text = "5m",
     .min = "1ms", .max = "24h",
     .help =
         "Nack a batch whose ids have not read true in this time, or by its sender's deadline."},
    {"max_pending_acks", WEIR_FIELD(COUNT, exporter_config, max_waiting), .default_text = "1024",
     .min = "1", .max = "100000", .help = "The batches that may wait for their ids on each core."},
    {"path", WEIR_FIELD(STRING, exporter_config, polling.path), .check = weir_check_path,
     .default_text = WEIR_HEC_PATH "/ack", .help = "Where to poll."},
    {0},
};

static const weir_option field_options[] = {
    {"severity_text", WEIR_FIELD(STRING, exporter_config, severity_text),
     .default_text = "otel.log.severity.text", .help = "The field for a log's severity as text."},
    {"severity_number", WEIR_FIELD(STRING, exporter_config, severity_number),
     .default_text = "otel.log.severity.number", .help = "The field for its number."},
    {0},
};

#define BODY_LIMIT(signal)                                                             \
    WEIR_FIELD(SIZE, exporter_config, max_body_bytes[signal]), .default_text = "2MiB", \
        .max = "800MiB", .help = "The largest body, before compression; 0 for no limit."

const weir_option weir_hec_exporter_options[] = {
    {"endpoint", WEIR_FIELD(STRING, exporter_config, http.url), .required = true,
     .help = "The destination, such as https://splunk.example:8088. With no path, " WEIR_HEC_PATH
             " or its /raw."},
    {"token", WEIR_FIELD(SECRET, exporter_config, token), .required = true,
     .help = "The token for data whose resource has no " WEIR_HEC_TOKEN_ATTRIBUTE "."},
    {"source", WEIR_FIELD(STRING, exporter_config, defaults[WEIR_HEC_SOURCE]),
     .help = "The source of data that has no attribute for it."},
    {"sourcetype", WEIR_FIELD(STRING, exporter_config, defaults[WEIR_HEC_SOURCETYPE]),
     .help = "Likewise its sourcetype."},
    {"index", WEIR_FIELD(STRING, exporter_config, defaults[WEIR_HEC_INDEX]),
     .help = "Likewise its index."},
    {"host", WEIR_FIELD(STRING, exporter_config, defaults[WEIR_HEC_HOST]),
     .default_text = "unknown", .help = "Likewise its host."},
    {"acknowledgements", .kind = WEIR_OPTION_BLOCK, .table = ack_options, .alias = "ack",
     .help = "Indexer acknowledgement, which the destination's token must have turned on."},
    {"otel_attrs_to_hec_metadata", WEIR_FIELD(BLOCK, exporter_config, names),
     .alias = "hec_metadata_to_otel_attrs", .table = weir_hec_name_option_table,
     .help = "The attributes that give an event's metadata."},
    {"otel_to_hec_fields", .kind = WEIR_OPTION_BLOCK, .table = field_options,
     .help = "The names of the fields that are not attributes."},
    {"export_raw", WEIR_FIELD(BOOL, exporter_config, encoding.raw), .default_text = "false",
     .help = "Send only the body of each log, as a line of text."},
    {"use_multi_metric_format", WEIR_FIELD(BOOL, exporter_config, encoding.multi_metric),
     .default_text = "false", .help = "Put measurements with equal dimensions into one event."},
    {"log_data_enabled", WEIR_FIELD(BOOL, exporter_config, log_data_enabled),
     .default_text = "true", .help = "If false, logs are dropped, except profiles."},
    {"profiling_data_enabled", WEIR_FIELD(BOOL, exporter_config, profiling_data_enabled),
     .default_text = "true",
     .help = "If false, logs of the scope " WEIR_HEC_PROFILING_SCOPE " are dropped."},
    {"max_content_length_logs", BODY_LIMIT(WEIR_LOGS)},
    {"max_content_length_metrics", BODY_LIMIT(WEIR_METRICS)},
    {"max_content_length_traces", BODY_LIMIT(WEIR_TRACES)},
    {"max_event_size", WEIR_FIELD(SIZE, exporter_config, encoding.max_event_bytes),
     .default_text = "5MiB", .min = "1", .max = "800MiB", .help = "A larger event is rejected."},
    {"max_in_flight", WEIR_FIELD(COUNT, exporter_config, max_in_flight), .default_text = "8",
     .min = "1", .max = "1024", .help = "The requests under way on each core."},
    {"timeout", WEIR_FIELD(DURATION, exporter_config, http.timeout_ns), .default_text = "10s",
     .min = "1ms", .max = "24h", .help = "Nack a batch if a request gets no answer in this time."},
    {"compression", WEIR_FIELD(STRING, exporter_config, http.client.compression),
     .default_text = "gzip", .help = "How requests are compressed. Splunk takes gzip and none."},
    {"disable_compression", WEIR_FIELD(BOOL, exporter_config, disable_compression),
     .default_text = "false", .help = "The same as `compression: none`."},
    {"idle_conn_timeout", WEIR_FIELD(DURATION, exporter_config, http.client.idle_timeout_ns),
     .default_text = "10s", .min = "1ms",
     .help = "Close a connection that is unused for this long."},
    {"splunk_app_name", WEIR_FIELD(STRING, exporter_config, app_name),
     .help = "Sent as the header __splunk_app_name."},
    {"splunk_app_version", WEIR_FIELD(STRING, exporter_config, app_version),
     .help = "Sent as the header __splunk_app_version."},
    {"heartbeat", WEIR_FIELD(BLOCK, exporter_config, heartbeat),
     .table = weir_hec_heartbeat_option_table,
     .help = "Events for the index _internal that show that weir is running."},
    {WEIR_FIELD(SHARED, exporter_config, http), .table = weir_client_option_table},
    {"max_idle_conns", .alias = "max_connections", WEIR_IGNORED("max_in_flight bounds them")},
    {"max_idle_conns_per_host", WEIR_IGNORED("max_in_flight bounds them")},
    {"health_check_enabled", WEIR_IGNORED("weir starts before its destinations")},
    {"health_path", WEIR_IGNORED("weir starts before its destinations")},
    {"telemetry", WEIR_IGNORED("weir's metrics are on its admin port")},
    {"retry_on_failure",
     WEIR_IGNORED("senders are told to retry, unless a processor:retry comes first")},
    {"sending_queue", WEIR_IGNORED("senders wait, unless a processor:durable_buffer comes first")},
    {0},
};

size_t weir_hec_write_token_headers(const exporter_config *config, weir_str token,
                                    weir_arena *arena, weir_header *headers)
{
    if (token.len == 0) token = weir_str_of(config->token);
    const char *authorization = weir_arena_format(arena, "Splunk %.*s", WEIR_STR_ARGS(token));
    if (authorization == NULL) return 0;
    size_t count = 0;
    headers[count++] = weir_header_of("authorization", authorization);
    if (config->app_name != NULL)
        headers[count++] = weir_header_of("__splunk_app_name", config->app_name);
    if (config->app_version != NULL)
        headers[count++] = weir_header_of("__splunk_app_version", config->app_version);
    return count;
}

static weir_status check_header(const weir_component *component, const char *key, const char *value,
                                weir_error *err)
{
    if (value == NULL ||
        weir_header_check((weir_header){weir_str_of(key), weir_str_of(value)}, err) == WEIR_OK)
        return WEIR_OK;
    return weir_component_fail(err, component, key,
                               "must have no control character, and no space at either end");
}

weir_status weir_hec_exporter_check(weir_component *component, weir_option_reader *reader,
                                    weir_error *err)
{
    exporter_config *config = component->config;
    WEIR_TRY(check_header(component, "token", config->token, err));
    WEIR_TRY(check_header(component, "splunk_app_name", config->app_name, err));
    WEIR_TRY(check_header(component, "splunk_app_version", config->app_version, err));
    if (!config->log_data_enabled && !config->profiling_data_enabled)
        return weir_component_fail(err, component, "log_data_enabled",
                                   "this or profiling_data_enabled must be true");
    if (config->disable_compression) config->http.client.compression = "none";
    config->http.client.max_connections = config->max_in_flight + 1; /* One more, for polls. */
    config->polling.call_timeout_ns = config->http.timeout_ns;
    WEIR_TRY(weir_client_settings_check(&config->http, component->spec->config, "endpoint",
                                        reader->arena, err));

    weir_url url;
    WEIR_TRY(weir_url_parse(weir_str_of(config->http.url), &url, err));
    if (url.path.len <= 1)
        url.path = weir_str_of(config->encoding.raw ? WEIR_HEC_PATH "/raw" : WEIR_HEC_PATH);
    config->target =
        weir_str_of(weir_arena_format(reader->arena, "%.*s%s%.*s", WEIR_STR_ARGS(url.path),
                                      url.query.len > 0 ? "?" : "", WEIR_STR_ARGS(url.query)));

    weir_hec_encode_config *encoding = &config->encoding;
    for (int i = 0; i < WEIR_HEC_METADATA_COUNT; i++) {
        encoding->attributes[i] = weir_str_of(config->names.of[i]);
        encoding->defaults[i] = weir_str_of(config->defaults[i]);
    }
    encoding->severity_text_field = weir_str_of(config->severity_text);
    encoding->severity_number_field = weir_str_of(config->severity_number);
    encoding->max_total_bytes = MAX_TEXT_BYTES + encoding->max_event_bytes;

    weir_hec_heartbeat_settings *heartbeat = &config->heartbeat;
    heartbeat->target = config->target;
    heartbeat->is_raw = encoding->raw;
    heartbeat->timeout_ns = config->http.timeout_ns;
    heartbeat->header_count =
        weir_hec_write_token_headers(config, (weir_str){0}, reader->arena, heartbeat->headers);
    return config->target.ptr != NULL && heartbeat->header_count > 0 ? WEIR_OK
                                                                     : weir_fail_memory(err);
}

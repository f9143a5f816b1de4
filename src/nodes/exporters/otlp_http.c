/* exporter:otlp_http */
#include "base/json_reader.h"
#include "net/url.h"
#include "nodes/common/otel_paths.h"
#include "nodes/common/otlp_client.h"
#include "nodes/common/repairs.h"
#include "pdata/otlp/json.h"

enum { MAX_STATUS_DEPTH = 32 };

typedef struct http_config {
    weir_client_settings client;
    const char *signal_urls[WEIR_SIGNAL_COUNT];
    weir_export_limits limits;
    weir_otlp_encoding encoding;

    weir_client_settings routes[WEIR_SIGNAL_COUNT]; /* `client`, with each signal's URL. */
    const char *targets[WEIR_SIGNAL_COUNT];         /* NULL for a signal that has no URL. */
} http_config;

static const char *const url_keys[WEIR_SIGNAL_COUNT] = {[WEIR_LOGS] = "logs_endpoint",
                                                        [WEIR_TRACES] = "traces_endpoint",
                                                        [WEIR_METRICS] = "metrics_endpoint"};

static const weir_option options[] = {
    {"endpoint", WEIR_FIELD(STRING, http_config, client.url),
     .help = "The destination's URL, to which /v1/logs, /v1/traces or /v1/metrics is added."},
    {"logs_endpoint", WEIR_FIELD(STRING, http_config, signal_urls[WEIR_LOGS]),
     .help = "The whole URL for logs."},
    {"traces_endpoint", WEIR_FIELD(STRING, http_config, signal_urls[WEIR_TRACES]),
     .help = "The whole URL for traces."},
    {"metrics_endpoint", WEIR_FIELD(STRING, http_config, signal_urls[WEIR_METRICS]),
     .help = "The whole URL for metrics."},
    {"encoding", WEIR_FIELD(ENUM, http_config, encoding), .default_text = "proto",
     WEIR_CHOICES({"proto", WEIR_OTLP_PROTOBUF}, {"json", WEIR_OTLP_JSON}),
     .help = "The form of requests."},
    {WEIR_FIELD(SHARED, http_config, limits), .table = weir_export_limit_option_table},
    {"max_response_body_length", WEIR_FIELD(SIZE, http_config, client.client.max_response_bytes),
     .default_text = "10MiB", .min = "1", .help = "A longer answer is a retryable failure."},
    {"http", WEIR_FIELD(BLOCK, http_config, client), .table = weir_client_option_table,
     .help = "How requests are made."},
    {"client_pool_size", WEIR_IGNORED("weir opens a connection for each request in flight")},
    {0},
};

static const weir_metric metrics[] = {WEIR_REPAIR_METRICS, {0}};

typedef struct http_state {
    weir_outbox outbox;
    weir_http_client *clients[WEIR_SIGNAL_COUNT];
} http_state;

/* The message of a google.rpc.Status in JSON, with its escapes; or else the whole body. */
static weir_str json_message(weir_str body)
{
    weir_json_reader reader = weir_json_reader_on(body, MAX_STATUS_DEPTH);
    weir_json_value key, value;
    if (!weir_json_read(&reader, &value) || value.kind != WEIR_JSON_OBJECT) return body;
    while (weir_json_next_member(&reader, &key, &value)) {
        if (weir_str_is(key.text, "message") && value.kind == WEIR_JSON_STRING) return value.text;
        weir_json_skip(&reader, &value);
    }
    return body;
}

static void call_done(void *context, const weir_http_result *result)
{
    weir_shipment *shipment = context;
    weir_str body = weir_slice_str(result->body);
    bool is_protobuf = weir_content_type_is(result->headers, "application/x-protobuf") ||
                       weir_content_type_is(result->headers, "application/protobuf");
    bool is_json = weir_content_type_is(result->headers, "application/json");
    bool succeeded = result->fault == WEIR_FAULT_NONE && result->status / 100 == 2;

    /* Servers do answer a bare "OK", but a page of HTML comes from something in the way. */
    if (succeeded && (body.len == 0 || !weir_content_type_is(result->headers, "text/html"))) {
        /* A rejection counts under any content type, since a server may forget to set one. */
        bool claims_otlp = is_protobuf || is_json;
        if (!claims_otlp) is_json = weir_str_starts_with(weir_str_trim(body), WEIR_STR("{"));
        weir_otlp_accepted(shipment, body, is_json ? WEIR_OTLP_JSON : WEIR_OTLP_PROTOBUF,
                           claims_otlp);
        return;
    }
    weir_grpc_status status;
    if (is_protobuf && weir_grpc_status_decode(body, &status)) body = status.message;
    if (is_json) body = json_message(body);
    weir_refused refused =
        weir_refused_http_call(result, body, weir_node_wall_time(shipment->outbox->node));
    weir_shipment_refused(shipment, &refused);
}

static weir_status encode_json(const weir_shipment *shipment, size_t max_bytes, weir_slice *out,
                               weir_error *err)
{
    weir_writer json = weir_writer_on(shipment->outbox->node->pool);
    weir_repairs repairs = {0};
    weir_status status = weir_batch_write_json(shipment->message.batch, &json, &repairs, err);
    if (status == WEIR_OK && json.len > max_bytes)
        status = weir_fail(err, WEIR_TOO_LARGE, "%zu bytes, and max_message_size is %zu", json.len,
                           max_bytes);
    if (status == WEIR_OK) status = weir_writer_finish(&json, out, err);
    if (status == WEIR_OK) weir_count_repairs(shipment->outbox->node, &repairs);
    weir_writer_release(&json);
    return status;
}

/* Makes the call, with the shipment's batch as its body. */
static weir_status post(const weir_shipment *shipment, weir_http_client *client,
                        weir_http_call_config call, weir_error *err)
{
    const http_config *config = shipment->outbox->node->config;
    size_t max_bytes = config->limits.max_message_bytes;
    weir_slice json = {0};
    weir_otlp_body body = {.parts = &json, .count = 1};
    weir_status status = config->encoding == WEIR_OTLP_JSON
                             ? encode_json(shipment, max_bytes, &json, err)
                             : weir_otlp_request_of(shipment, max_bytes, &body, err);
    call.body = body.parts;
    call.body_count = body.count;
    if (status == WEIR_OK) status = weir_http_client_call(client, &call, NULL, err);
    weir_batch_unref(body.owner);
    weir_slice_release(&json);
    return status;
}

static void ship(weir_shipment *shipment)
{
    const weir_node *node = shipment->outbox->node;
    const http_config *config = node->config;
    weir_signal signal = shipment->message.batch->signal;
    weir_http_client *client = ((http_state *)node->state)->clients[signal];
    weir_http_call_config call = {
        .target = weir_str_of(config->targets[signal]),
        .content_type =
            config->encoding == WEIR_OTLP_JSON ? "application/json" : "application/x-protobuf",
        .timeout_ns = weir_shipment_timeout(shipment, config->client.timeout_ns),
        .on_done = call_done,
        .context = shipment,
    };
    weir_arena arena = weir_arena_on(node->pool);
    weir_error err;
    weir_status status =
        client != NULL ? WEIR_OK
                       : weir_fail(&err, WEIR_UNAVAILABLE, "set endpoint or %s", url_keys[signal]);
    if (status == WEIR_OK)
        status = weir_shipment_headers(shipment, config->routes[signal].client.headers, &arena,
                                       &call.headers, &err);
    if (status == WEIR_OK) status = post(shipment, client, call, &err);
    weir_arena_release(&arena);
    if (status != WEIR_OK) weir_shipment_fail(shipment, status, &err);
}

static weir_status check_route(weir_component *component, weir_signal signal, weir_arena *arena,
                               weir_error *err)
{
    http_config *config = component->config;
    weir_client_settings *route = &config->routes[signal];
    bool is_whole = config->signal_urls[signal] != NULL;
    *route = config->client;
    if (is_whole) route->url = config->signal_urls[signal];
    if (route->url == NULL) return WEIR_OK;

    weir_url url;
    const char *key = is_whole ? url_keys[signal] : "endpoint";
    if (weir_url_parse(weir_str_of(route->url), &url, err) != WEIR_OK)
        return weir_component_fail(err, component, key, "%s", err->message);
    const weir_yaml *block = weir_yaml_get(component->spec->config, "http");
    route->client.max_connections = config->limits.max_in_flight;
    WEIR_TRY(weir_client_settings_check(route, block != NULL ? block : component->spec->config, key,
                                        arena, err));

    if (!is_whole && weir_str_ends_with(url.path, WEIR_STR("/"))) url.path.len--;
    const char *suffix = !is_whole           ? weir_otel_paths_of(signal)->otlp_http
                         : url.path.len == 0 ? "/"
                                             : "";
    config->targets[signal] =
        weir_arena_format(arena, "%.*s%s%s%.*s", WEIR_STR_ARGS(url.path), suffix,
                          url.query.len > 0 ? "?" : "", WEIR_STR_ARGS(url.query));
    return config->targets[signal] != NULL ? WEIR_OK : weir_fail_memory(err);
}

static weir_status check(weir_component *component, weir_option_reader *reader, weir_error *err)
{
    const http_config *config = component->config;
    bool any = false;
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        WEIR_TRY(check_route(component, signal, reader->arena, err));
        any |= config->targets[signal] != NULL;
    }
    return any ? WEIR_OK : weir_component_fail(err, component, "endpoint", "is required");
}

static weir_status start(weir_node *node, weir_error *err)
{
    const http_config *config = node->config;
    http_state *state = node->state;
    state->outbox = (weir_outbox){node, config->limits.max_in_flight, sizeof(weir_shipment), ship};
    weir_outbox_init(&state->outbox);
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        if (config->targets[signal] == NULL) continue;
        WEIR_TRY(weir_http_client_create(node->host->loop, node->pool,
                                         &config->routes[signal].client, &state->clients[signal],
                                         err));
    }
    return WEIR_OK;
}

static void receive(weir_node *node, weir_message message)
{
    weir_outbox_push(&((http_state *)node->state)->outbox, &message);
}

static void stop(weir_node *node)
{
    http_state *state = node->state;
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++)
        weir_http_client_close(state->clients[signal]);
    weir_outbox_abort(&state->outbox);
}

const weir_node_type weir_otlp_http_exporter = {
    .urn = "urn:otel:exporter:otlp_http",
    .summary = "Sends OTLP over HTTP, in protobuf or JSON.",
    .options = options,
    .metrics = metrics,
    .config_size = sizeof(http_config),
    .state_size = sizeof(http_state),
    .check = check,
    .start = start,
    .receive = receive,
    .stop = stop,
};

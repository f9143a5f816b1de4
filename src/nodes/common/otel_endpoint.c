#include "nodes/common/otel_endpoint.h"

#include "nodes/common/otel_paths.h"

#define SETTING(kind, member) WEIR_FIELD(kind, weir_endpoint_settings, member)

static const weir_option common_options[] = {
    {"wait_for_result", SETTING(BOOL, wait_for_result), .default_text = "true",
     .help = "Answer with the outcome of delivery. If false, a sender hears success at once, and "
             "what then fails is lost."},
    {"timeout", SETTING(DURATION, timeout_ns), .default_text = "30s", .min = "1ms", .max = "24h",
     .help = "Answer with a retryable error after this long, or at the sender's own deadline."},
    {"max_concurrent_requests", SETTING(COUNT, max_waiting), .default_text = "0",
     .help = "How many batches may await an outcome on each core. With 0, the queues and the byte "
             "budget decide."},
    {"max_nesting_depth", SETTING(COUNT, max_depth), .default_text = "64", .min = "1", .max = "256",
     .help = "Refuse a request with maps or arrays nested deeper than this."},
    {"signals", SETTING(FLAGS, signals), .default_text = "logs,traces,metrics",
     WEIR_CHOICES({"logs", WEIR_LOGS}, {"traces", WEIR_TRACES}, {"metrics", WEIR_METRICS}),
     .help = "The signals to serve."},
    {"bearer_tokens", SETTING(STRINGS, bearer_tokens),
     .help = "If set, a request needs the header `Authorization: Bearer` with one of these."},
    {"token_scheme", SETTING(STRING, token_scheme), .default_text = "Bearer",
     .help = "The word before the token in that header."},
    {SETTING(SHARED, server), .table = weir_server_option_table},
    {0},
};

const weir_option weir_grpc_endpoint_option_table[] = {
    {"listening_addr", SETTING(STRING, server.address_text), .default_text = "127.0.0.1:4317",
     .help = "An IP address and port."},
    {"max_decoding_message_size", SETTING(SIZE, server.http.max_message_bytes),
     .default_text = "64MiB", .min = "1", .max = "1GiB",
     .help = "The largest message, before and after decompression."},
    {"request_compression", SETTING(FLAGS, grpc_codecs), .alias = "compression_method",
     .default_text = "gzip,deflate,zstd,snappy",
     WEIR_CHOICES({"none", WEIR_CODEC_NONE}, {"gzip", WEIR_CODEC_GZIP},
                  {"deflate", WEIR_CODEC_DEFLATE}, {"zstd", WEIR_CODEC_ZSTD},
                  {"snappy", WEIR_CODEC_SNAPPY}),
     .help = "The compression that senders may use."},
    {"max_concurrent_streams", SETTING(COUNT, server.http.max_streams), .default_text = "256",
     .help = "How many calls one connection may have open."},
    {.kind = WEIR_OPTION_SHARED, .table = common_options},
    {SETTING(SHARED, server.http.http2), .table = weir_http2_option_table},
    {"response_compression", WEIR_IGNORED("weir's answers are a few bytes")},
    {"transport_concurrency_limit",
     WEIR_IGNORED("max_concurrent_streams bounds a connection's calls")},
    {"load_shed",
     WEIR_IGNORED("a message waits a moment for room, and is then refused as retryable")},
    {0},
};

const weir_option weir_http_endpoint_option_table[] = {
    {"listening_addr", SETTING(STRING, server.address_text), .default_text = "127.0.0.1:4318",
     .help = "An IP address and port."},
    {"max_request_body_size", SETTING(SIZE, server.http.max_message_bytes), .default_text = "64MiB",
     .min = "1", .max = "1GiB", .help = "The largest body, before and after decompression."},
    {"accept_compressed_requests", SETTING(BOOL, http_compression), .default_text = "true",
     .help = "Accept gzip, deflate, zstd, snappy and lz4."},
    {"logs_url_path", SETTING(STRING, http_paths[WEIR_LOGS]), .default_text = "/v1/logs",
     .check = weir_check_path, .help = "Where senders post logs."},
    {"traces_url_path", SETTING(STRING, http_paths[WEIR_TRACES]), .default_text = "/v1/traces",
     .check = weir_check_path, .help = "Where senders post traces."},
    {"metrics_url_path", SETTING(STRING, http_paths[WEIR_METRICS]), .default_text = "/v1/metrics",
     .check = weir_check_path, .help = "Where senders post metrics."},
    {.kind = WEIR_OPTION_SHARED, .table = common_options},
    {0},
};

const weir_metric weir_endpoint_metrics[] = {
    [WEIR_METRIC_BAD_REQUESTS] = {"bad_requests", "Messages refused as malformed or too large."},
    [WEIR_METRIC_BUSY_REQUESTS] = {"busy_requests", "Messages refused for lack of room or time."},
    [WEIR_METRIC_UNAUTHORIZED_REQUESTS] = {"unauthorized_requests",
                                           "Requests with no valid credential."},
    {0},
};

weir_status weir_endpoint_settings_check(weir_endpoint_settings *settings, const weir_yaml *block,
                                         weir_error *err)
{
    WEIR_TRY(weir_tokens_check(settings->bearer_tokens, block, "bearer_tokens", err));
    if (settings->bearer_tokens.count > 0 && settings->server.htpasswd.count > 0)
        return weir_option_fail(err, block, "bearer_tokens",
                                "no request can pass both these and htpasswd; remove one");

    unsigned accepted = settings->http_compression ? ~0U : settings->grpc_codecs;
    settings->server.http.refused_codecs = ~(accepted | 1U << WEIR_CODEC_NONE);
    return weir_server_settings_check(&settings->server, block, "listening_addr", err);
}

static void turn_away(weir_server *server, weir_http_request *request, int http_status,
                      weir_grpc_code code, const char *message)
{
    weir_otlp_refuse(server->node->pool, request, http_status,
                     &(weir_grpc_status){code, weir_str_of(message)});
}

typedef void service(weir_otel_endpoint *endpoint, weir_http_request *request, weir_signal signal);

static service *route(const weir_endpoint_settings *settings, const weir_http_request *request,
                      weir_signal signal)
{
    const weir_otel_paths *paths = weir_otel_paths_of(signal);
    if ((settings->signals & 1U << signal) == 0) return NULL;
    if (!request->is_grpc)
        return settings->serves_http && weir_str_is(request->path, settings->http_paths[signal])
                   ? weir_otlp_serve
                   : NULL;
    if (settings->serves_grpc && weir_str_is(request->path, paths->otlp_grpc))
        return weir_otlp_serve;
    return settings->serves_otap && weir_str_is(request->path, paths->otap) ? weir_otap_serve
                                                                            : NULL;
}

static void on_request(weir_server *server, weir_http_request *request)
{
    weir_otel_endpoint *endpoint = WEIR_CONTAINER_OF(server, weir_otel_endpoint, server);
    const weir_endpoint_settings *settings = endpoint->settings;
    if (settings->bearer_tokens.count > 0 &&
        !weir_secret_is_among(weir_authorization(request->headers, settings->token_scheme),
                              settings->bearer_tokens)) {
        weir_counter_add(weir_node_metric(server->node, WEIR_METRIC_UNAUTHORIZED_REQUESTS), 1);
        turn_away(server, request, 401, WEIR_GRPC_UNAUTHENTICATED,
                  "a valid bearer token is required");
        return;
    }
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        service *serve = route(settings, request, signal);
        if (serve == NULL) continue;
        serve(endpoint, request, signal);
        return;
    }
    bool wrong_protocol = request->is_grpc ? !settings->serves_grpc : !settings->serves_http;
    turn_away(server, request, 404, WEIR_GRPC_UNIMPLEMENTED,
              !wrong_protocol    ? "no signal is served at this path"
              : request->is_grpc ? "this port serves OTLP over HTTP, not gRPC"
                                 : "this port serves gRPC, not OTLP over HTTP");
}

static bool has_room(weir_server *server, WEIR_UNUSED const weir_http_request *request)
{
    const weir_otel_endpoint *endpoint = WEIR_CONTAINER_OF(server, weir_otel_endpoint, server);
    size_t most = endpoint->settings->max_waiting;
    return (most == 0 || endpoint->waiting < most) && weir_node_has_room(server->node);
}

weir_status weir_endpoint_start(weir_otel_endpoint *endpoint, weir_node *node,
                                const weir_endpoint_settings *settings, weir_error *err)
{
    endpoint->settings = settings;
    endpoint->server = (weir_server){
        .on_request = on_request,
        .has_room = has_room,
        .wrong_passwords = weir_node_metric(node, WEIR_METRIC_UNAUTHORIZED_REQUESTS),
    };
    weir_list_init(&endpoint->calls);
    return weir_server_start(&endpoint->server, node, &settings->server, err);
}

void weir_endpoint_stop(weir_otel_endpoint *endpoint)
{
    if (endpoint->settings == NULL) return;
    weir_server_stop(&endpoint->server);
    WEIR_LIST_EACH (link, &endpoint->calls) {
        weir_endpoint_call *call = WEIR_CONTAINER_OF(link, weir_endpoint_call, link);
        call->destroy(call);
    }
}

static uint64_t deadline_of(const weir_endpoint_call *call, weir_headers headers)
{
    uint64_t timeout_ns = call->endpoint->settings->timeout_ns,
             asked_ns = call->request->timeout_ns;
    uint64_t own_ns;
    if (weir_grpc_timeout_parse(weir_headers_get(headers, "grpc-timeout"), &own_ns))
        asked_ns = own_ns;
    if (asked_ns > 0) timeout_ns = WEIR_MIN(timeout_ns, asked_ns);
    return weir_node_now(call->endpoint->server.node) + timeout_ns;
}

bool weir_endpoint_submit(const weir_endpoint_call *call, weir_batch *batch, weir_headers headers,
                          weir_waiter *waiter, weir_outcome *outcome)
{
    weir_otel_endpoint *endpoint = call->endpoint;
    weir_node *node = endpoint->server.node;
    bool waits = endpoint->settings->wait_for_result;
    weir_origin origin = {
        .deadline_ns = waits ? deadline_of(call, headers) : WEIR_NEVER,
        .sender = waits ? weir_node_sender(
                              node, weir_headers_get(call->request->headers, "authorization"))
                        : 0,
    };
    bool submitted = weir_capture_headers(node, headers, call->request->headers, &origin.headers) &&
                     weir_node_submit(node, weir_batch_ref(batch), &origin, waits ? waiter : NULL);
    weir_batch_unref(batch);
    weir_captured_unref(origin.headers);
    if (submitted && waits) {
        endpoint->waiting++;
        return true;
    }
    *outcome = submitted ? weir_acked : weir_nack_for(WEIR_CAUSE_FULL, "out of memory");
    return false;
}

void weir_endpoint_note_refusal(const weir_otel_endpoint *endpoint, weir_status status,
                                const char *reason)
{
    weir_node *node = endpoint->server.node;
    size_t metric =
        weir_status_is_transient(status) ? WEIR_METRIC_BUSY_REQUESTS : WEIR_METRIC_BAD_REQUESTS;
    weir_counter_add(weir_node_metric(node, metric), 1);
    weir_node_log(node, WEIR_LOG_WARN, "refused a request: %s", reason);
}

/* receiver:otap */
#include "nodes/common/otel_endpoint.h"

static const weir_option options[] = {
    {.kind = WEIR_OPTION_SHARED, .table = weir_grpc_endpoint_option_table},
    {"max_concurrent_requests_per_stream",
     WEIR_FIELD(COUNT, weir_endpoint_settings, max_waiting_per_stream), .default_text = "64",
     .min = "1", .help = "Stop reading a stream while this many of its batches await an outcome."},
    {"max_dictionary_size", WEIR_FIELD(SIZE, weir_endpoint_settings, max_dictionary_bytes),
     .default_text = "64MiB", .min = "1KiB", .max = "1GiB",
     .help = "End a stream whose dictionaries grow past this. Its sender opens another."},
    {"response_stream_channel_size", WEIR_IGNORED("statuses are written as they arrive")},
    {0},
};

static weir_status check(weir_component *component, WEIR_UNUSED weir_option_reader *reader,
                         weir_error *err)
{
    weir_endpoint_settings *settings = component->config;
    settings->serves_grpc = settings->serves_otap = true;
    return weir_endpoint_settings_check(settings, component->spec->config, err);
}

static weir_status start(weir_node *node, weir_error *err)
{
    return weir_endpoint_start(node->state, node, node->config, err);
}

static void drain(weir_node *node)
{
    weir_server_drain(&((weir_otel_endpoint *)node->state)->server);
}

static bool busy(const weir_node *node)
{
    return weir_server_busy(&((const weir_otel_endpoint *)node->state)->server);
}

static void stop(weir_node *node)
{
    weir_endpoint_stop(node->state);
}

const weir_node_type weir_otap_receiver = {
    .urn = "urn:otel:receiver:otap",
    .summary = "Takes OTAP streams, and OTLP over gRPC on the same port.",
    .options = options,
    .metrics = weir_endpoint_metrics,
    .config_size = sizeof(weir_endpoint_settings),
    .state_size = sizeof(weir_otel_endpoint),
    .check = check,
    .start = start,
    .drain = drain,
    .busy = busy,
    .stop = stop,
};

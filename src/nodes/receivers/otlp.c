/* receiver:otlp */
#include "nodes/common/otel_endpoint.h"

enum { GRPC, HTTP, PROTOCOL_COUNT };

typedef struct otlp_config {
    weir_endpoint_settings protocols[PROTOCOL_COUNT];
} otlp_config;

typedef struct otlp_state {
    weir_otel_endpoint endpoints[PROTOCOL_COUNT];
} otlp_state;

static const weir_option protocol_options[] = {
    [GRPC] = {"grpc", WEIR_FIELD(BLOCK, otlp_config, protocols[GRPC]),
              .table = weir_grpc_endpoint_option_table,
              WEIR_PRESENT(otlp_config, protocols[GRPC].serves_grpc),
              .help = "Serve OTLP over gRPC."},
    [HTTP] = {"http", WEIR_FIELD(BLOCK, otlp_config, protocols[HTTP]),
              .table = weir_http_endpoint_option_table,
              WEIR_PRESENT(otlp_config, protocols[HTTP].serves_http),
              .help = "Serve OTLP over HTTP, in protobuf and JSON."},
    {0},
};

static const weir_option options[] = {
    {"protocols", .kind = WEIR_OPTION_BLOCK, .table = protocol_options, .required = true,
     .help = "One protocol or both."},
    {0},
};

static bool is_on(const weir_endpoint_settings *settings)
{
    return settings->serves_grpc || settings->serves_http;
}

static weir_status check(weir_component *component, WEIR_UNUSED weir_option_reader *reader,
                         weir_error *err)
{
    otlp_config *config = component->config;
    const weir_yaml *protocols = weir_yaml_get(component->spec->config, "protocols");
    if (!is_on(&config->protocols[GRPC]) && !is_on(&config->protocols[HTTP]))
        return weir_component_fail(err, component, "protocols", "needs grpc, http or both");
    for (size_t i = 0; i < PROTOCOL_COUNT; i++) {
        const weir_yaml *block = weir_yaml_get(protocols, protocol_options[i].name);
        if (is_on(&config->protocols[i]))
            WEIR_TRY(weir_endpoint_settings_check(&config->protocols[i], block, err));
    }
    return WEIR_OK;
}

static weir_status start(weir_node *node, weir_error *err)
{
    const otlp_config *config = node->config;
    otlp_state *state = node->state;
    for (size_t i = 0; i < PROTOCOL_COUNT; i++) {
        if (is_on(&config->protocols[i]))
            WEIR_TRY(weir_endpoint_start(&state->endpoints[i], node, &config->protocols[i], err));
    }
    return WEIR_OK;
}

static void drain(weir_node *node)
{
    otlp_state *state = node->state;
    for (size_t i = 0; i < PROTOCOL_COUNT; i++)
        weir_server_drain(&state->endpoints[i].server);
}

static bool busy(const weir_node *node)
{
    const otlp_state *state = node->state;
    return weir_server_busy(&state->endpoints[GRPC].server) ||
           weir_server_busy(&state->endpoints[HTTP].server);
}

static void stop(weir_node *node)
{
    otlp_state *state = node->state;
    for (size_t i = 0; i < PROTOCOL_COUNT; i++)
        weir_endpoint_stop(&state->endpoints[i]);
}

const weir_node_type weir_otlp_receiver = {
    .urn = "urn:otel:receiver:otlp",
    .summary = "Takes OTLP over gRPC and HTTP.",
    .options = options,
    .metrics = weir_endpoint_metrics,
    .config_size = sizeof(otlp_config),
    .state_size = sizeof(otlp_state),
    .check = check,
    .start = start,
    .drain = drain,
    .busy = busy,
    .stop = stop,
};

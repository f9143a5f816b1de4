/* exporter:otlp_grpc */
#include "nodes/common/otlp_client.h"

enum { MAX_CONNECTIONS = 64 };

typedef struct grpc_config {
    weir_client_settings client;
    weir_export_limits limits;
    size_t connections;
} grpc_config;

static const weir_option options[] = {
    {WEIR_FIELD(SHARED, grpc_config, client), .table = weir_grpc_client_option_table},
    {WEIR_FIELD(SHARED, grpc_config, limits), .table = weir_export_limit_option_table},
    {"num_connections", WEIR_FIELD(COUNT, grpc_config, connections), .default_text = "1",
     .min = "1", .max = "64", .help = "How many connections each core uses in turn."},
    {0},
};

typedef struct grpc_state {
    weir_outbox outbox;
    weir_grpc_channel *channels[MAX_CONNECTIONS];
    size_t calls;
} grpc_state;

static void ship(weir_shipment *shipment)
{
    const weir_node *node = shipment->outbox->node;
    const grpc_config *config = node->config;
    grpc_state *state = node->state;
    weir_otlp_ship_by_grpc(shipment, state->channels[state->calls++ % config->connections],
                           &config->client, config->limits.max_message_bytes);
}

static weir_status check(weir_component *component, weir_option_reader *reader, weir_error *err)
{
    grpc_config *config = component->config;
    return weir_client_settings_check(&config->client, component->spec->config, "grpc_endpoint",
                                      reader->arena, err);
}

static weir_status start(weir_node *node, weir_error *err)
{
    const grpc_config *config = node->config;
    grpc_state *state = node->state;
    state->outbox = (weir_outbox){node, config->limits.max_in_flight, sizeof(weir_shipment), ship};
    weir_outbox_init(&state->outbox);
    for (size_t i = 0; i < config->connections; i++)
        WEIR_TRY(weir_grpc_channel_create(node->host->loop, node->pool, &config->client.client,
                                          &state->channels[i], err));
    return WEIR_OK;
}

static void receive(weir_node *node, weir_message message)
{
    weir_outbox_push(&((grpc_state *)node->state)->outbox, &message);
}

static void stop(weir_node *node)
{
    grpc_state *state = node->state;
    for (size_t i = 0; i < MAX_CONNECTIONS; i++)
        weir_grpc_channel_close(state->channels[i]);
    weir_outbox_abort(&state->outbox);
}

const weir_node_type weir_otlp_grpc_exporter = {
    .urn = "urn:otel:exporter:otlp_grpc",
    .summary = "Sends OTLP over gRPC.",
    .options = options,
    .config_size = sizeof(grpc_config),
    .state_size = sizeof(grpc_state),
    .check = check,
    .start = start,
    .receive = receive,
    .stop = stop,
};

/* exporter:error */
#include "engine/node.h"

typedef struct error_config {
    const char *message;
    bool permanent;
} error_config;

static const weir_option options[] = {
    {"message", WEIR_FIELD(STRING, error_config, message), .required = true,
     .help = "The reason that senders are given."},
    {"permanent", WEIR_FIELD(BOOL, error_config, permanent), .default_text = "false",
     .help = "Refuse for good, as if the data were at fault."},
    {0},
};

static void receive(weir_node *node, weir_message message)
{
    const error_config *config = node->config;
    weir_outcome outcome =
        weir_nack(config->permanent ? WEIR_PERMANENT : WEIR_RETRYABLE, "%s", config->message);
    weir_node_settle(node, &message, &outcome);
}

const weir_node_type weir_error_exporter = {
    .urn = "urn:otel:exporter:error",
    .summary = "Nacks everything, to try out how a pipeline and its senders handle failure.",
    .options = options,
    .config_size = sizeof(error_config),
    .receive = receive,
};

/* exporter:noop */
#include "engine/node.h"

static void receive(weir_node *node, weir_message message)
{
    weir_node_settle(node, &message, &weir_acked);
}

const weir_node_type weir_noop_exporter = {
    .urn = "urn:otel:exporter:noop",
    .summary = "Acks everything and keeps nothing.",
    .receive = receive,
};

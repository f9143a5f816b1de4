/* processor:delay. It holds one batch at a time, and so acts as a slow stage would. */
#include "engine/node.h"

typedef struct delay_config {
    uint64_t delay_ns;
} delay_config;

static const weir_option options[] = {
    {"delay", WEIR_FIELD(DURATION, delay_config, delay_ns), .required = true, .max = "24h",
     .help = "How long each batch is held. The next one waits its turn."},
    {0},
};

typedef struct delay_state {
    weir_node *node;
    weir_message held; /* While the node is paused. */
    weir_timer timer;
} delay_state;

static void let_go(weir_node *node)
{
    delay_state *state = node->state;
    if (!node->paused) return;
    node->paused = false;
    weir_timer_stop(&state->timer);
    if (!weir_node_drop_if_expired(node, &state->held))
        weir_node_send(node, node->default_port, &state->held);
}

static void time_is_up(weir_timer *timer)
{
    let_go(WEIR_CONTAINER_OF(timer, delay_state, timer)->node);
}

static void receive(weir_node *node, weir_message message)
{
    const delay_config *config = node->config;
    delay_state *state = node->state;
    state->node = node;
    state->held = message;
    node->paused = true;
    if (node->draining)
        let_go(node);
    else
        weir_node_after(node, &state->timer, config->delay_ns, time_is_up);
}

static weir_status check(weir_component *component, WEIR_UNUSED weir_option_reader *reader,
                         weir_error *err)
{
    return weir_component_need_default_port(component, err);
}

const weir_node_type weir_delay_processor = {
    .urn = "urn:otel:processor:delay",
    .summary = "Holds each batch for a while, to try out a slow destination.",
    .options = options,
    .config_size = sizeof(delay_config),
    .state_size = sizeof(delay_state),
    .check = check,
    .receive = receive,
    .drain = let_go,
};

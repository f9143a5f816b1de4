#include "engine/graph.h"

#define SWEEP_INTERVAL_NS (100 * WEIR_MILLISECOND_NS)
#define ANSWER_TIMEOUT_NS WEIR_SECOND_NS

static weir_node_kind kind_of(const weir_node *node)
{
    return node->component->spec->kind;
}

static weir_node *nodes_end(const weir_graph *graph)
{
    return graph->nodes + graph->pipeline->component_count;
}

static uint64_t now(const weir_graph *graph)
{
    return graph->ledger.host->now_ns(graph->ledger.host);
}

/* ---- Starting ---- */

static bool init_node(weir_graph *graph, size_t index, size_t core)
{
    const weir_component *component = &graph->pipeline->components[index];
    weir_node *node = &graph->nodes[index];
    *node = (weir_node){
        .component = component,
        .config = component->config,
        .shared = component->shared,
        .state = weir_arena_zeroed(&graph->arena, 1, component->type->state_size),
        .host = graph->ledger.host,
        .pool = graph->ledger.host->pool,
        .ledger = &graph->ledger,
        .stats = component->stats[core],
        .core = core,
        .default_port = component->spec->default_port,
        .graph = graph,
        .ports = weir_arena_zeroed(&graph->arena, component->spec->ports.count, sizeof(weir_port)),
    };
    weir_queue_init(&node->inbox);
    return node->state != NULL && node->ports != NULL;
}

weir_graph *weir_graph_create(const weir_pipeline *pipeline, size_t core, weir_host *host,
                              weir_timers *timers)
{
    weir_graph *graph = WEIR_NEW(host->pool, weir_graph);
    if (graph == NULL) return NULL;
    graph->pipeline = pipeline;
    graph->arena = weir_arena_on(host->pool);
    weir_ledger_init(&graph->ledger, host, timers);

    graph->nodes = WEIR_ARENA_ARRAY(&graph->arena, weir_node, pipeline->component_count);
    bool made = graph->nodes != NULL;
    for (size_t i = 0; made && i < pipeline->component_count; i++)
        made = init_node(graph, i, core);
    if (made) return graph;
    weir_graph_destroy(graph);
    return NULL;
}

/* Backwards, the extensions come first and every node comes after its targets. */
weir_status weir_graph_start(weir_graph *graph, weir_error *err)
{
    for (weir_node *node = nodes_end(graph); node-- > graph->nodes;) {
        const weir_component *component = node->component;
        node->phase = WEIR_NODE_RUNNING;
        weir_status status =
            component->type->start != NULL ? component->type->start(node, err) : WEIR_OK;
        if (status == WEIR_OK) continue;
        node->phase = WEIR_NODE_STOPPING;
        return weir_fail_within(err, status, "%s", component->name);
    }
    return WEIR_OK;
}

void weir_graph_destroy(weir_graph *graph)
{
    WEIR_ASSERT(graph->ledger.open == 0);
    weir_timer_stop(&graph->sweep);
    weir_timer_stop(&graph->phase_deadline);
    weir_arena_release(&graph->arena);
    weir_free(graph);
}

/* ---- Running ---- */

static bool is_held_back(weir_node *node)
{
    for (size_t i = 0; node->congested_ports > 0; i++) {
        if (!node->ports[i].congested) continue;
        if (!weir_node_port_has_room(node, i)) return true;
        node->ports[i].congested = false;
        node->congested_ports--;
    }
    return node->paused;
}

/* Whatever makes room happens on this core, which takes a turn before it sleeps. */
static bool is_woken(weir_node *node)
{
    if (node->awaits_room && weir_node_can_admit(node)) {
        node->awaits_room = false;
        return true;
    }
    return atomic_load_explicit(&node->woken, memory_order_relaxed) &&
           atomic_exchange(&node->woken, false);
}

/* Gives a node one thing to do, if there is one. */
static bool step(weir_node *node)
{
    if (node->phase != WEIR_NODE_RUNNING) return false;
    const weir_node_type *type = node->component->type;
    if (is_woken(node)) {
        type->wake(node);
        return true;
    }
    weir_message message;
    if (node->inbox.count == 0 || is_held_back(node) || !weir_queue_pop(&node->inbox, &message))
        return false;
    if (!weir_node_drop_if_expired(node, &message)) type->receive(node, message);
    return true;
}

/* Frees the room that expired messages take in the inboxes of stalled nodes. */
static void sweep_inboxes(weir_timer *timer)
{
    weir_graph *graph = WEIR_CONTAINER_OF(timer, weir_graph, sweep);
    for (weir_node *node = graph->nodes; node < nodes_end(graph); node++) {
        weir_message message;
        for (size_t left = node->inbox.count; left > 0 && weir_queue_pop(&node->inbox, &message);
             left--) {
            if (!weir_node_drop_if_expired(node, &message)) weir_queue_push(&node->inbox, &message);
        }
    }
}

/* ---- Stopping ---- */

/* A phase's deadline has passed once its timer is no longer running. */
static void deadline_passed(WEIR_UNUSED weir_timer *timer)
{
}

static void enter_phase(weir_graph *graph, weir_graph_phase phase, uint64_t timeout_ns)
{
    graph->phase = phase;
    weir_timers_start(graph->ledger.timers, &graph->phase_deadline,
                      weir_time_after(now(graph), timeout_ns), deadline_passed);
}

void weir_graph_drain(weir_graph *graph, uint64_t timeout_ns)
{
    if (graph->phase == WEIR_GRAPH_DRAINING && weir_timer_is_running(&graph->phase_deadline) &&
        weir_time_after(now(graph), timeout_ns) < graph->phase_deadline.due_ns)
        enter_phase(graph, WEIR_GRAPH_DRAINING, timeout_ns);
    if (graph->phase != WEIR_GRAPH_RUNNING) return;

    enter_phase(graph, WEIR_GRAPH_DRAINING, timeout_ns);
    for (weir_node *node = graph->nodes; node < nodes_end(graph); node++) {
        const weir_node_type *type = node->component->type;
        node->draining = true;
        if (node->phase == WEIR_NODE_RUNNING && type->drain != NULL) type->drain(node);
        node->host->unlisten(node->host, node);
    }
}

static bool any_busy(const weir_graph *graph)
{
    for (const weir_node *node = graph->nodes; node < nodes_end(graph); node++) {
        const weir_node_type *type = node->component->type;
        if (node->phase != WEIR_NODE_RUNNING) continue;
        if (node->jobs > 0 || (type->busy != NULL && type->busy(node))) return true;
    }
    return false;
}

/* Stops the nodes of one kind, each after its targets and after it has heard their last outcomes.
 * False while one has a job running. */
static bool stop_all(weir_graph *graph, weir_node_kind kind)
{
    for (weir_node *node = nodes_end(graph); node-- > graph->nodes;) {
        if (kind_of(node) != kind || node->phase == WEIR_NODE_NEW ||
            node->phase == WEIR_NODE_STOPPED)
            continue;
        node->phase = WEIR_NODE_STOPPING;
        weir_node_abort_queue(node, &node->inbox);
        weir_ledger_run(&graph->ledger);
        if (node->jobs > 0) return false;
        if (node->component->type->stop != NULL) node->component->type->stop(node);
        node->phase = WEIR_NODE_STOPPED;
        weir_ledger_run(&graph->ledger);
    }
    return true;
}

/* Moves to the next phase if this one is over. */
static bool advance(weir_graph *graph)
{
    bool in_time = weir_timer_is_running(&graph->phase_deadline);
    switch (graph->phase) {
    case WEIR_GRAPH_DRAINING:
        if (in_time && (graph->ledger.open > 0 || any_busy(graph))) return false;
        graph->phase = WEIR_GRAPH_STOPPING;
        return true;
    case WEIR_GRAPH_STOPPING:
        if (!stop_all(graph, WEIR_EXPORTER) || !stop_all(graph, WEIR_PROCESSOR)) return false;
        enter_phase(graph, WEIR_GRAPH_ANSWERING, ANSWER_TIMEOUT_NS);
        return true;
    case WEIR_GRAPH_ANSWERING:
        if (in_time && any_busy(graph)) return false;
        graph->phase = WEIR_GRAPH_CLOSING;
        return true;
    case WEIR_GRAPH_CLOSING:
        if (!stop_all(graph, WEIR_RECEIVER) || !stop_all(graph, WEIR_EXTENSION)) return false;
        graph->phase = WEIR_GRAPH_FINISHED;
        return true;
    case WEIR_GRAPH_RUNNING:
    case WEIR_GRAPH_FINISHED: break;
    }
    return false;
}

/* Each pass takes one message from each inbox in the order of the graph, so a batch goes all the
 * way through while it is in the cache. */
bool weir_graph_run(weir_graph *graph)
{
    bool moved = false;
    for (bool moving = true; moving; moved |= moving) {
        moving = weir_ledger_run(&graph->ledger);
        for (weir_node *node = graph->nodes; node < nodes_end(graph); node++)
            moving |= step(node);
        moving = moving || advance(graph);
    }
    for (weir_node *node = graph->nodes; node < nodes_end(graph); node++) {
        weir_counter_set(&node->stats->queued, node->inbox.count);
        if (node->inbox.count > 0 && !weir_timer_is_running(&graph->sweep))
            weir_node_after(node, &graph->sweep, SWEEP_INTERVAL_NS, sweep_inboxes);
    }
    return moved;
}

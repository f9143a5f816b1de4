#include "engine/node.h"

#include "base/hash.h"
#include "engine/graph.h"
#include "engine/tap.h"

const weir_outcome weir_shutting_down = {
    .verdict = WEIR_RETRYABLE,
    .cause = WEIR_CAUSE_SHUTDOWN,
    .reason = "the pipeline is shutting down",
};

static void tally(weir_node *node, weir_tally what, const weir_batch *batch)
{
    weir_node_tally(node, what, batch->signal, batch->records);
}

/* The port's target with the shortest inbox, or NULL. Equal ones take turns. */
static weir_node *next_target(const weir_node *node, size_t port)
{
    if (port == WEIR_NO_PORT) return NULL;
    const weir_port_config *spec = &node->component->spec->ports.items[port];
    weir_node *best = NULL;
    for (size_t i = 0; i < spec->targets.count; i++) {
        size_t turn = (node->ports[port].sent + i) % spec->targets.count;
        weir_node *target = &node->graph->nodes[spec->targets.items[turn]];
        if (best == NULL || target->inbox.count < best->inbox.count) best = target;
    }
    return best;
}

bool weir_node_port_has_room(const weir_node *node, size_t port)
{
    const weir_node *target = next_target(node, port);
    return target == NULL || target->inbox.count < node->graph->pipeline->spec->channel_capacity;
}

bool weir_node_has_room(const weir_node *node)
{
    return weir_node_port_has_room(node, node->default_port);
}

bool weir_node_can_admit(const weir_node *node)
{
    return weir_node_has_room(node) && weir_pool_has_room(node->pool, 0);
}

void weir_node_send_unpaced(weir_node *node, size_t port, weir_message *message)
{
    const weir_batch *batch = message->batch;
    weir_node *target = next_target(node, port);
    if (target == NULL) {
        weir_outcome outcome = weir_nack(WEIR_RETRYABLE, "no port is connected for these %s",
                                         weir_signal_name(batch->signal));
        weir_node_settle(node, message, &outcome);
        return;
    }
    if (target->phase != WEIR_NODE_RUNNING) {
        weir_node_settle(node, message, &weir_shutting_down);
        return;
    }
    weir_flow *flow = &node->stats->flows[port][batch->signal];
    if (!weir_ticket_watch(&message->ticket, flow)) {
        weir_node_fail_memory(node, message);
        return;
    }
    weir_counter_add(&flow->batches, 1);
    weir_counter_add(&flow->records, batch->records);
    weir_counter_add(&flow->bytes, batch->bytes);
    tally(node, WEIR_DELIVERED, batch);
    tally(target, WEIR_RECEIVED, batch);
    for (weir_tap *tap = node->host->taps; WEIR_UNLIKELY(tap != NULL); tap = tap->next)
        tap->see(tap, node, port, target, message->batch);
    weir_queue_push(&target->inbox, message);
    node->ports[port].sent++;
}

void weir_node_send(weir_node *node, size_t port, weir_message *message)
{
    weir_node_send_unpaced(node, port, message);
    if (weir_node_port_has_room(node, port) || node->ports[port].congested) return;
    node->ports[port].congested = true;
    node->congested_ports++;
}

uint64_t weir_node_sender(const weir_node *node, weir_str token)
{
    return (weir_hash(token) + weir_hash(weir_str_of(node->component->name)) * 3) | 1;
}

bool weir_node_submit(weir_node *node, weir_batch *batch, const weir_origin *origin,
                      weir_waiter *waiter)
{
    return weir_node_submit_to(node, node->default_port, batch, origin, waiter);
}

bool weir_node_submit_to(weir_node *node, size_t port, weir_batch *batch, const weir_origin *origin,
                         weir_waiter *waiter)
{
    tally(node, WEIR_RECEIVED, batch);
    weir_message message = {batch, weir_ticket_open(node->ledger, origin, batch->items, waiter)};
    if (message.ticket == NULL) {
        tally(node, WEIR_REFUSED, batch);
        weir_batch_unref(batch);
        return false;
    }
    if (batch->records == 0)
        weir_message_settle(&message, &weir_acked);
    else
        weir_node_send(node, port, &message);
    return true;
}

bool weir_node_divide(weir_node *node, weir_message *message, weir_batch *const *batches,
                      size_t count, weir_message *parts)
{
    weir_ticket **tickets = weir_alloc(node->pool, count * sizeof *tickets);
    bool split = tickets != NULL && weir_ticket_split(&message->ticket, count, tickets);
    uint64_t before = message->batch->records, after = 0;
    for (size_t i = 0; i < count; i++) {
        after += batches[i]->records;
        if (split)
            parts[i] = (weir_message){batches[i], tickets[i]};
        else
            weir_batch_unref(batches[i]);
    }
    weir_free(tickets);
    if (!split) {
        weir_node_fail_memory(node, message);
        return false;
    }
    weir_node_tally(node, after > before ? WEIR_CREATED : WEIR_FILTERED, message->batch->signal,
                    after > before ? after - before : before - after);
    weir_batch_unref(message->batch);
    message->batch = NULL;
    return true;
}

void weir_node_settle(weir_node *node, weir_message *message, const weir_outcome *outcome)
{
    const weir_batch *batch = message->batch;
    uint64_t refused = outcome->verdict == WEIR_ACK ? 0
                       : outcome->verdict == WEIR_PARTIAL
                           ? WEIR_MIN(outcome->rejected, batch->records)
                           : batch->records;
    weir_node_tally(node, WEIR_REFUSED, batch->signal, refused);
    weir_node_tally(node, WEIR_DELIVERED, batch->signal, batch->records - refused);
    if (outcome->verdict != WEIR_ACK) {
        weir_node_log(node, WEIR_LOG_WARN, "%s not delivered (%s): %s",
                      weir_signal_name(batch->signal),
                      outcome->verdict == WEIR_RETRYABLE ? "retryable"
                      : outcome->verdict == WEIR_PARTIAL ? "in part"
                                                         : "permanent",
                      outcome->reason);
    }
    weir_message_settle(message, outcome);
}

void weir_node_fail(weir_node *node, weir_message *message, weir_status status,
                    const weir_error *err)
{
    weir_outcome outcome = weir_nack_of(status, err);
    weir_node_settle(node, message, &outcome);
}

void weir_node_fail_memory(weir_node *node, weir_message *message)
{
    weir_error err;
    weir_node_fail(node, message, weir_fail_memory(&err), &err);
}

bool weir_node_drop_if_expired(weir_node *node, weir_message *message)
{
    if (!weir_ticket_is_expired(message->ticket, weir_node_now(node))) return false;
    weir_outcome outcome = weir_nack_for(WEIR_CAUSE_EXPIRED, "the sender stopped waiting");
    weir_node_settle(node, message, &outcome);
    return true;
}

void weir_node_abort_queue(weir_node *node, weir_queue *queue)
{
    for (weir_message message; weir_queue_pop(queue, &message);)
        weir_node_settle(node, &message, &weir_shutting_down);
}

void weir_node_after(weir_node *node, weir_timer *timer, uint64_t delay_ns, weir_timer_fn *fire)
{
    uint64_t due_ns = weir_time_after(weir_node_now(node), delay_ns);
    weir_timers_start(node->ledger->timers, timer, due_ns, fire);
}

void weir_node_offload(weir_node *node, weir_job *job)
{
    job->node = node;
    node->jobs++;
    node->host->offload(node->host, job);
}

void weir_job_finished(weir_job *job)
{
    job->node->jobs--;
    job->done(job);
}

void weir_node_wake(weir_node *node)
{
    if (!atomic_exchange(&node->woken, true)) node->host->wake(node->host);
}

weir_status weir_node_listen(weir_node *node, const struct sockaddr *address, int type, int *fd,
                             weir_error *err)
{
    return node->host->listen(node->host, node, address, type, fd, err);
}

weir_node *weir_node_of(const weir_node *node, const weir_component *component)
{
    return &node->graph->nodes[component - node->graph->pipeline->components];
}

/* A component as it runs on one core, and all that it may ask of the engine.
 *
 * A node accounts for every record that it receives by sending it on, settling it or dropping it
 * through these calls, which keep its counters. A call that is given a `weir_message *` takes the
 * message and clears it. None of them calls back into any node.
 *
 * Backpressure: sending never fails or blocks. A node that has filled the inbox behind one of its
 * ports is given no more input until there is room, so its own inbox fills in turn, and in the end
 * weir_node_has_room tells the receivers. An inbox can thus pass its capacity only by what its
 * senders already held. */
#pragma once

#include "base/log.h"
#include "engine/component.h"

struct weir_node {
    const weir_component *component;
    const void *config; /* The component's. */
    void *shared;       /* The component's. */
    void *state;        /* This core's own. */
    weir_host *host;
    weir_pool *pool;
    weir_ledger *ledger;
    weir_node_stats *stats;
    size_t core; /* From 0 to the pipeline's `core_count`. */
    size_t default_port;
    bool draining;
    enum { WEIR_NODE_NEW, WEIR_NODE_RUNNING, WEIR_NODE_STOPPING, WEIR_NODE_STOPPED } phase;
    bool paused; /* The node sets this while it has no room, and is then given no messages. */
    /* A receiver sets this to be woken, once, when its port and the byte budget have room. */
    bool awaits_room;

    /* The rest belongs to the engine. */
    struct weir_graph *graph;
    weir_queue inbox;
    struct weir_port *ports;
    size_t congested_ports;
    size_t jobs;
    atomic_bool woken;
};

/* ---- Receivers ---- */

/* Whether the default port can take a message now. The byte budget is the pool's to answer. */
bool weir_node_has_room(const weir_node *node);
/* Whether both have room, for a receiver that does not yet know the size of what it would take. */
bool weir_node_can_admit(const weir_node *node);

/* A value for weir_origin.sender. `token` is the sender's credential, and may be empty. */
uint64_t weir_node_sender(const weir_node *node, weir_str token);

/* Takes `batch`, opens a ticket and sends both to the default port; an empty batch is acked.
 * `waiter`, unless it is NULL, is answered later. False if memory ran out: it is then not. */
WEIR_NODISCARD bool weir_node_submit(weir_node *node, weir_batch *batch, const weir_origin *origin,
                                     weir_waiter *waiter);
/* The same for another port. */
WEIR_NODISCARD bool weir_node_submit_to(weir_node *node, size_t port, weir_batch *batch,
                                        const weir_origin *origin, weir_waiter *waiter);

/* ---- Passing messages on ---- */

bool weir_node_port_has_room(const weir_node *node, size_t port);

/* If the message cannot be sent, as when the graph is stopping, it is nacked as retryable. */
void weir_node_send(weir_node *node, size_t port, weir_message *message);
/* The same, but a full port does not hold the node back. It must bound what it sends this way. */
void weir_node_send_unpaced(weir_node *node, size_t port, weir_message *message);

typedef struct weir_output {
    size_t port;
    weir_batch *batch;           /* Not empty. */
    const weir_outcome *refusal; /* If set, the port is WEIR_NO_PORT and this settles the batch. */
} weir_output;

/* Replaces a message by `count` outputs, whose batches it takes: all are sent, or none and the
 * message is nacked. With no outputs it is acked. There is at most one output for each port.
 *
 * `repeatable` says that the same input always gives the same outputs. Then, if some ports ack and
 * others nack, the sender's retry goes only to the others. */
void weir_node_split(weir_node *node, weir_message *message, const weir_output *outputs,
                     size_t count, bool repeatable);

/* Replaces a message by `count` that the node now holds, and takes their batches. False if memory
 * ran out: the message has then been nacked. */
WEIR_NODISCARD bool weir_node_divide(weir_node *node, weir_message *message,
                                     weir_batch *const *batches, size_t count, weir_message *parts);

/* ---- Ending messages ---- */

/* An ack counts as delivered. Anything else counts as refused, and is logged. To pass on the
 * outcome of what was already sent, use weir_message_settle, which counts nothing. */
void weir_node_settle(weir_node *node, weir_message *message, const weir_outcome *outcome);
/* Nacks as retryable or permanent, by the status of a call that failed. */
void weir_node_fail(weir_node *node, weir_message *message, weir_status status,
                    const weir_error *err);
void weir_node_fail_memory(weir_node *node, weir_message *message);
/* Nacks the message and returns true if its senders have all given up. */
WEIR_NODISCARD bool weir_node_drop_if_expired(weir_node *node, weir_message *message);
/* Nacks all of a queue, for `stop`. */
void weir_node_abort_queue(weir_node *node, weir_queue *queue);
/* The outcome for whatever else a node holds when it stops. */
extern const weir_outcome weir_shutting_down;

/* For records that the calls above do not see: data that came back by subscription and is held
 * again (WEIR_CREATED), or that goes into a summary or onto disk (WEIR_ABSORBED). */
static inline void weir_node_tally(weir_node *node, weir_tally tally, weir_signal signal,
                                   uint64_t records)
{
    weir_counter_add(&node->stats->tally[signal][tally], records);
}

/* One of the type's own metrics, by its index in `metrics`. */
static inline weir_counter *weir_node_metric(const weir_node *node, size_t index)
{
    return &node->stats->metrics[index];
}

/* ---- The world ---- */

static inline uint64_t weir_node_now(const weir_node *node)
{
    return node->host->now_ns(node->host);
}

static inline uint64_t weir_node_wall_time(const weir_node *node)
{
    return node->host->wall_ns(node->host);
}

/* Has `timer` fire once, after `delay_ns`. */
void weir_node_after(weir_node *node, weir_timer *timer, uint64_t delay_ns, weir_timer_fn *fire);

/* Runs `job->work` off the loop and then `job->done` on it. The node is not stopped in between. */
void weir_node_offload(weir_node *node, weir_job *job);

/* Has the type's `wake` called on the node's core, once for any number of calls. Any thread may
 * call this until the node stops, so a node puts itself into shared state, under its lock, at
 * `start` and takes itself out at `stop`. */
void weir_node_wake(weir_node *node);

/* Opens this core's socket on a port that all cores share. `type` is SOCK_STREAM, which is already
 * listening, or SOCK_DGRAM. The node owns `*fd`, and closes it when it drains. The socket outlives
 * a reload that keeps the address, so no connection is refused meanwhile. */
WEIR_NODISCARD weir_status weir_node_listen(weir_node *node, const struct sockaddr *address,
                                            int type, int *fd, weir_error *err);

/* This core's node of another component of the pipeline, such as an extension. */
weir_node *weir_node_of(const weir_node *node, const weir_component *component);

#define weir_node_log(node, level, ...) weir_log(level, (node)->component->name, __VA_ARGS__)

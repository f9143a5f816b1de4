/* The ledger: who is waiting for what.
 *
 * Every batch in flight has a ticket, and a ticket settles exactly once. Tickets form a graph whose
 * roots are senders' requests: a split gives one parent several children, a merge gives several
 * parents one child. A parent is in nobody's hands, and settles when its children have.
 *
 * A function that is given a `weir_ticket **` takes the ticket, and clears or replaces the pointer.
 * One that returns false ran out of memory and changed nothing. Waiters and subscribers are called
 * only from weir_ledger_run, never from inside another call, so no node is ever re-entered.
 * A ledger and its tickets stay on one core. */
#pragma once

#include "base/list.h"
#include "engine/captured.h"
#include "engine/host.h"
#include "engine/stats.h"
#include "engine/timer.h"
#include "pdata/batch.h"

typedef struct weir_ticket weir_ticket;

/* A batch and its ticket, both owned by the holder. */
typedef struct weir_message {
    weir_batch *batch;
    weir_ticket *ticket;
} weir_message;

typedef struct weir_ledger {
    weir_host *host;
    weir_timers *timers;
    weir_link settled; /* Tickets whose waiter or subscriber has yet to be told. */
    size_t open;       /* Tickets that exist. A graph must end with none. */
} weir_ledger;

void weir_ledger_init(weir_ledger *ledger, weir_host *host, weir_timers *timers);
/* Tells waiters and subscribers of what has settled, and says whether there was anything. */
bool weir_ledger_run(weir_ledger *ledger);

/* What a ticket carries of the request that it serves. */
typedef struct weir_origin {
    uint64_t deadline_ns;   /* When the sender gives up, or WEIR_NEVER. */
    weir_captured *headers; /* The ticket takes a reference of its own. */
    uint64_t sender; /* A hash of the receiver and token; 0 for data with no single sender. */
} weir_origin;

/* Waits for a root ticket. It lives inside its owner, which sets `answer` and zeroes the rest.
 * `answer` is called once: with the outcome, or with a retryable nack at the deadline. It may free
 * the waiter. */
typedef struct weir_waiter {
    void (*answer)(struct weir_waiter *waiter, const weir_outcome *outcome);
    /* Optional: a ticket that the owner holds all through the wait, and does this work for. The
     * work expires when that ticket does. */
    const weir_ticket *serves;
    weir_ticket *ticket; /* NULL when it is not waiting. */
    weir_timer deadline;
} weir_waiter;

/* Opens a root ticket for `items` items, or returns NULL. `waiter` may be NULL. */
WEIR_NODISCARD weir_ticket *weir_ticket_open(weir_ledger *ledger, const weir_origin *origin,
                                             uint32_t items, weir_waiter *waiter);
/* The sender has gone: `answer` will not be called, and the work expires. Does nothing to a waiter
 * that is not waiting. */
void weir_waiter_cancel(weir_waiter *waiter);

const weir_origin *weir_ticket_origin(const weir_ticket *ticket);
/* True when every sender that this ticket serves has given up, and so will send its data again. */
bool weir_ticket_is_expired(const weir_ticket *ticket, uint64_t now_ns);

void weir_ticket_settle(weir_ticket **ticket, const weir_outcome *outcome);

/* Exchanges a ticket for `count` children, all or none. With no children it is acked. */
WEIR_NODISCARD bool weir_ticket_split(weir_ticket **parent, size_t count, weir_ticket **children);
/* Returns one more ticket that must settle before the request behind `*ticket` does, or NULL.
 * It serves where the number of parts is not known at first. */
WEIR_NODISCARD weir_ticket *weir_ticket_branch(weir_ticket **ticket);

/* Exchanges one or more tickets for a child whose outcome goes to each. The child has the first
 * parent's headers and the latest deadline. */
WEIR_NODISCARD bool weir_ticket_merge(weir_ticket **parents, size_t count, weir_ticket **child);
/* Undoes a merge, whose child has come back by subscription. */
void weir_ticket_unmerge(weir_ticket **child, weir_ticket **parents);

/* Is given the outcome of the work, and gets back the original ticket to settle or send again,
 * with the batch if it asked for that. */
typedef void weir_subscriber(void *context, weir_message returned, const weir_outcome *outcome);

/* Replaces `*ticket` with one whose outcome goes to `subscriber`. `keep`, unless it is NULL, gains
 * a reference and comes back with the outcome. */
WEIR_NODISCARD bool weir_ticket_subscribe(weir_ticket **ticket, weir_batch *keep,
                                          weir_subscriber *subscriber, void *context);
/* Has the outcome of `*ticket`, and the time it takes, counted in `flow`. */
WEIR_NODISCARD bool weir_ticket_watch(weir_ticket **ticket, weir_flow *flow);

/* Settles the ticket and drops the batch, if any. It counts nothing: see engine/node.h. */
void weir_message_settle(weir_message *message, const weir_outcome *outcome);

/* Messages, first in and first out. Their tickets link them, so pushing cannot fail. */
typedef struct weir_queue {
    weir_link tickets;
    size_t count;
    size_t bytes;
} weir_queue;

/* A queue must not move. */
void weir_queue_init(weir_queue *queue);
void weir_queue_push(weir_queue *queue, weir_message *message);
/* False if the queue is empty. */
WEIR_NODISCARD bool weir_queue_pop(weir_queue *queue, weir_message *out);
/* Borrows the first message of a queue that has one. */
weir_message weir_queue_peek(const weir_queue *queue);

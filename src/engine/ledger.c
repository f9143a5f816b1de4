#include "engine/ledger.h"

struct weir_ticket {
    weir_ledger *ledger;
    weir_origin origin;

    /* A ticket is in a queue, or among the ledger's settled ones, or in neither. */
    weir_link link;
    weir_batch *queued;

    size_t unsettled_children;
    weir_outcome outcome; /* So far. */

    weir_flow *flow;
    uint64_t watched_since_ns;

    weir_subscriber *subscriber;
    void *context;
    weir_batch *kept;

    weir_waiter *waiter; /* These three are for roots. */
    uint32_t items;
    bool sender_left;

    bool is_branch; /* It may give its parent more children. */
    size_t parent_count;
    weir_ticket *parents[];
};

static weir_ticket *create(weir_ledger *ledger, const weir_origin *origin, size_t parent_count)
{
    size_t size = sizeof(weir_ticket) + parent_count * sizeof(weir_ticket *);
    weir_ticket *ticket = weir_alloc(ledger->host->pool, size);
    if (ticket == NULL) return NULL;
    *ticket = (weir_ticket){.ledger = ledger, .origin = *origin, .parent_count = parent_count};
    weir_captured_ref(origin->headers);
    ledger->open++;
    return ticket;
}

static void destroy(weir_ticket *ticket)
{
    ticket->ledger->open--;
    weir_captured_unref(ticket->origin.headers);
    weir_free(ticket);
}

static weir_ticket *create_child(weir_ticket *parent)
{
    weir_ticket *child = create(parent->ledger, &parent->origin, 1);
    if (child == NULL) return NULL;
    child->parents[0] = parent;
    parent->unsettled_children++;
    return child;
}

/* Puts a child in the holder's hands, in place of the ticket. */
static bool descend(weir_ticket **ticket)
{
    weir_ticket *child = create_child(*ticket);
    if (child != NULL) *ticket = child;
    return child != NULL;
}

/* Detaches a parent from its only child, unsettled, so that a node can hold it again. */
static weir_ticket *reclaim_parent(const weir_ticket *child, size_t index)
{
    weir_ticket *parent = child->parents[index];
    WEIR_ASSERT(parent->unsettled_children == 1);
    parent->unsettled_children = 0;
    return parent;
}

static weir_ticket *take(weir_ticket **ticket)
{
    weir_ticket *taken = *ticket;
    *ticket = NULL;
    return taken;
}

/* ---- Settling ---- */

/* Passes a ticket's final outcome to its parents. The chain of last parents, which can be as long
 * as a ticket's history, is followed by the loop; only merges recurse. */
static void conclude(weir_ticket *ticket)
{
    while (ticket != NULL) {
        weir_ledger *ledger = ticket->ledger;
        if (ticket->flow != NULL) {
            uint64_t elapsed_ns = ledger->host->now_ns(ledger->host) - ticket->watched_since_ns;
            weir_flow_settled(ticket->flow, &ticket->outcome, elapsed_ns);
        }
        if (ticket->subscriber != NULL || ticket->waiter != NULL) {
            if (ticket->waiter != NULL) weir_timer_stop(&ticket->waiter->deadline);
            weir_list_append(&ledger->settled, &ticket->link);
            return;
        }
        weir_ticket *complete = NULL;
        for (size_t i = 0; i < ticket->parent_count; i++) {
            weir_ticket *parent = ticket->parents[i];
            weir_outcome_add(&parent->outcome, &ticket->outcome);
            if (--parent->unsettled_children > 0) continue;
            conclude(complete);
            complete = parent;
        }
        destroy(ticket);
        ticket = complete;
    }
}

void weir_ticket_settle(weir_ticket **ticket, const weir_outcome *outcome)
{
    weir_ticket *settled = take(ticket);
    WEIR_ASSERT(settled->unsettled_children == 0 && !weir_link_is_listed(&settled->link));
    weir_outcome_add(&settled->outcome, outcome);
    conclude(settled);
}

void weir_message_settle(weir_message *message, const weir_outcome *outcome)
{
    weir_ticket_settle(&message->ticket, outcome);
    weir_batch_unref(message->batch);
    message->batch = NULL;
}

void weir_ledger_init(weir_ledger *ledger, weir_host *host, weir_timers *timers)
{
    *ledger = (weir_ledger){.host = host, .timers = timers};
    weir_list_init(&ledger->settled);
}

bool weir_ledger_run(weir_ledger *ledger)
{
    bool any = !weir_list_is_empty(&ledger->settled);
    for (weir_link *link; (link = weir_list_pop(&ledger->settled)) != NULL;) {
        weir_ticket *ticket = WEIR_CONTAINER_OF(link, weir_ticket, link);
        if (ticket->subscriber != NULL) {
            weir_message returned = {ticket->kept, reclaim_parent(ticket, 0)};
            ticket->subscriber(ticket->context, returned, &ticket->outcome);
        } else if (ticket->waiter != NULL) {
            /* Copies and merges can each report the same items as rejected. */
            ticket->outcome.rejected = WEIR_MIN(ticket->outcome.rejected, ticket->items);
            ticket->waiter->ticket = NULL;
            ticket->waiter->answer(ticket->waiter, &ticket->outcome);
        }
        destroy(ticket);
    }
    return any;
}

/* ---- Roots ---- */

static void deadline_passed(weir_timer *timer)
{
    weir_waiter *waiter = WEIR_CONTAINER_OF(timer, weir_waiter, deadline);
    weir_outcome outcome =
        weir_nack_for(WEIR_CAUSE_EXPIRED, "delivery was not confirmed before the deadline");
    weir_waiter_cancel(waiter);
    waiter->answer(waiter, &outcome);
}

weir_ticket *weir_ticket_open(weir_ledger *ledger, const weir_origin *origin, uint32_t items,
                              weir_waiter *waiter)
{
    weir_ticket *ticket = create(ledger, origin, 0);
    if (ticket == NULL || waiter == NULL) return ticket;

    WEIR_ASSERT(waiter->ticket == NULL);
    ticket->items = items;
    ticket->waiter = waiter;
    waiter->ticket = ticket;
    if (origin->deadline_ns != WEIR_NEVER)
        weir_timers_start(ledger->timers, &waiter->deadline, origin->deadline_ns, deadline_passed);
    return ticket;
}

void weir_waiter_cancel(weir_waiter *waiter)
{
    weir_ticket *ticket = take(&waiter->ticket);
    if (ticket == NULL) return;
    weir_timer_stop(&waiter->deadline);
    ticket->waiter = NULL;
    ticket->sender_left = true;
}

const weir_origin *weir_ticket_origin(const weir_ticket *ticket)
{
    return &ticket->origin;
}

bool weir_ticket_is_expired(const weir_ticket *ticket, uint64_t now_ns)
{
    if (now_ns >= ticket->origin.deadline_ns) return true;
    while (ticket->parent_count == 1)
        ticket = ticket->parents[0];
    for (size_t i = 0; i < ticket->parent_count; i++) {
        if (!weir_ticket_is_expired(ticket->parents[i], now_ns)) return false;
    }
    if (ticket->waiter != NULL && ticket->waiter->serves != NULL)
        return weir_ticket_is_expired(ticket->waiter->serves, now_ns);
    return ticket->parent_count > 0 || ticket->sender_left;
}

/* ---- Splits, merges and subscriptions ---- */

bool weir_ticket_split(weir_ticket **parent, size_t count, weir_ticket **children)
{
    if (count == 0) {
        weir_ticket_settle(parent, &weir_acked);
        return true;
    }
    if (count == 1) {
        children[0] = take(parent);
        return true;
    }
    for (size_t made = 0; made < count; made++) {
        children[made] = create_child(*parent);
        if (children[made] != NULL) continue;
        while (made > 0)
            destroy(take(&children[--made]));
        (*parent)->unsettled_children = 0;
        return false;
    }
    *parent = NULL;
    return true;
}

weir_ticket *weir_ticket_branch(weir_ticket **ticket)
{
    if (!(*ticket)->is_branch || (*ticket)->flow != NULL) {
        if (!descend(ticket)) return NULL;
        (*ticket)->is_branch = true;
    }
    return create_child((*ticket)->parents[0]);
}

bool weir_ticket_merge(weir_ticket **parents, size_t count, weir_ticket **child)
{
    WEIR_ASSERT(count > 0);
    weir_origin origin = parents[0]->origin;
    for (size_t i = 1; i < count; i++) {
        origin.deadline_ns = WEIR_MAX(origin.deadline_ns, parents[i]->origin.deadline_ns);
        if (parents[i]->origin.sender != origin.sender) origin.sender = 0;
    }
    weir_ticket *merged = create(parents[0]->ledger, &origin, count);
    if (merged == NULL) return false;

    for (size_t i = 0; i < count; i++) {
        parents[i]->unsettled_children = 1;
        merged->parents[i] = take(&parents[i]);
    }
    *child = merged;
    return true;
}

void weir_ticket_unmerge(weir_ticket **child, weir_ticket **parents)
{
    weir_ticket *merged = take(child);
    for (size_t i = 0; i < merged->parent_count; i++)
        parents[i] = reclaim_parent(merged, i);
    destroy(merged);
}

bool weir_ticket_subscribe(weir_ticket **ticket, weir_batch *keep, weir_subscriber *subscriber,
                           void *context)
{
    if (!descend(ticket)) return false;
    (*ticket)->subscriber = subscriber;
    (*ticket)->context = context;
    (*ticket)->kept = keep != NULL ? weir_batch_ref(keep) : NULL;
    return true;
}

bool weir_ticket_watch(weir_ticket **ticket, weir_flow *flow)
{
    if ((*ticket)->flow != NULL && !descend(ticket)) return false;
    weir_host *host = (*ticket)->ledger->host;
    (*ticket)->flow = flow;
    (*ticket)->watched_since_ns = host->now_ns(host);
    return true;
}

/* ---- Queues ---- */

void weir_queue_init(weir_queue *queue)
{
    *queue = (weir_queue){0};
    weir_list_init(&queue->tickets);
}

void weir_queue_push(weir_queue *queue, weir_message *message)
{
    queue->count++;
    queue->bytes += message->batch->bytes;
    message->ticket->queued = message->batch;
    weir_list_append(&queue->tickets, &message->ticket->link);
    *message = (weir_message){0};
}

weir_message weir_queue_peek(const weir_queue *queue)
{
    WEIR_ASSERT(queue->count > 0);
    weir_ticket *ticket = WEIR_CONTAINER_OF(queue->tickets.next, weir_ticket, link);
    return (weir_message){ticket->queued, ticket};
}

bool weir_queue_pop(weir_queue *queue, weir_message *out)
{
    if (queue->count == 0) return false;
    *out = weir_queue_peek(queue);
    weir_list_remove(&out->ticket->link);
    queue->count--;
    queue->bytes -= out->batch->bytes;
    return true;
}

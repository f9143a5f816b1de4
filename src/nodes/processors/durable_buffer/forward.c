/* A stored batch is tried until it is delivered, refused for good or too old. It keeps only its
 * stored bytes between attempts, and each attempt is a request of its own with no deadline. */
#include "nodes/common/dead_letter.h"
#include "nodes/processors/durable_buffer/buffer.h"
#include "nodes/processors/durable_buffer/entry.h"
#include "pdata/otlp/check.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct delivery {
    weir_forwarder *forwarder;
    weir_loan *loan;
    weir_buffer_entry entry;
    unsigned failures;
    bool is_dead_letter;
    char reason[WEIR_REASON_SIZE];
    weir_waiter waiter;
    weir_timer timer;
    weir_link link;
} delivery;

static void end(delivery *d, void (*give_up_loan)(weir_buffer_store *store, weir_loan *loan))
{
    weir_forwarder *forwarder = d->forwarder;
    forwarder->count--;
    forwarder->bytes -= d->loan->size;
    give_up_loan(forwarder->node->shared, d->loan);
    weir_timer_stop(&d->timer);
    weir_list_remove(&d->link);
    weir_free(d);
    forwarder->on_room(forwarder->node);
}

static void attempt(weir_timer *timer);

/* The batch goes to the dead-letter port, if there is one and it has not been refused there too. */
static void fail_for_good(delivery *d, size_t metric, const char *reason)
{
    weir_node *node = d->forwarder->node;
    if (!d->is_dead_letter && weir_dead_letter_port(node->component) != WEIR_NO_PORT) {
        weir_counter_add(weir_node_metric(node, WEIR_BUFFER_DEAD_LETTERS), 1);
        snprintf(d->reason, sizeof d->reason, "%.*s", WEIR_REASON_SIZE - 1, reason);
        d->is_dead_letter = true;
        d->failures = 0;
        attempt(&d->timer);
        return;
    }
    weir_counter_add(weir_node_metric(node, metric), d->entry.records);
    weir_node_log(node, WEIR_LOG_ERROR, "dropped %" PRIu64 " stored records: %s", d->entry.records,
                  reason);
    end(d, weir_buffer_store_finish);
}

static void answered(weir_waiter *waiter, const weir_outcome *outcome)
{
    delivery *d = WEIR_CONTAINER_OF(waiter, delivery, waiter);
    weir_node *node = d->forwarder->node;
    const weir_buffer_config *config = node->config;
    if (outcome->verdict == WEIR_PERMANENT) {
        fail_for_good(d, WEIR_BUFFER_REJECTED, outcome->reason);
    } else if (outcome->verdict != WEIR_RETRYABLE) {
        weir_counter_add(weir_node_metric(node, WEIR_BUFFER_REJECTED), outcome->rejected);
        end(d, weir_buffer_store_finish);
    } else if (node->draining) {
        end(d, weir_buffer_store_hand_back);
    } else {
        weir_counter_add(weir_node_metric(node, WEIR_BUFFER_RETRIES), 1);
        weir_node_after(
            node, &d->timer,
            weir_backoff_delay(&config->backoff, ++d->failures, outcome, &node->host->random),
            attempt);
    }
}

static weir_status open_message(delivery *d, weir_message *out, weir_error *err)
{
    weir_node *node = d->forwarder->node;
    weir_origin origin = {WEIR_NEVER, .sender = weir_node_sender(node, (weir_str){0})};
    weir_slice request;
    if (!weir_slice_copy(node->pool, d->entry.request, &request)) return weir_fail_memory(err);
    weir_status status = weir_batch_from_otlp(node->pool, d->entry.signal, request,
                                              WEIR_OTLP_MAX_DEPTH, &out->batch, err);
    weir_slice_release(&request);
    WEIR_TRY(status);

    status = weir_buffer_entry_headers((weir_str){d->loan->bytes, d->loan->size}, node->pool,
                                       &origin.headers, err);
    if (status == WEIR_OK) {
        out->ticket = weir_ticket_open(node->ledger, &origin, out->batch->items, &d->waiter);
        if (out->ticket == NULL) status = weir_fail_memory(err);
    }
    weir_captured_unref(origin.headers);
    if (status != WEIR_OK) weir_batch_unref(out->batch);
    return status;
}

static void attempt(weir_timer *timer)
{
    delivery *d = WEIR_CONTAINER_OF(timer, delivery, timer);
    weir_node *node = d->forwarder->node;
    uint64_t max_age_ns = ((const weir_buffer_config *)node->config)->max_age_ns;
    if (!d->is_dead_letter && max_age_ns > 0 &&
        weir_node_wall_time(node) > weir_time_after(d->loan->stored_ns, max_age_ns)) {
        fail_for_good(d, WEIR_BUFFER_EXPIRED, "older than max_age");
        return;
    }
    weir_message message;
    weir_error err;
    weir_status status = open_message(d, &message, &err);
    if (status != WEIR_OK) {
        weir_outcome outcome = weir_nack_of(status, &err);
        answered(&d->waiter, &outcome);
        return;
    }
    weir_node_tally(node, WEIR_CREATED, message.batch->signal, message.batch->records);
    size_t port = node->default_port;
    if (d->is_dead_letter) port = weir_dead_letter_mark(node, &message.batch, d->reason);
    weir_node_send_unpaced(node, port, &message); /* A slow destination must not stop the intake. */
}

bool weir_forwarder_take(weir_forwarder *forwarder, weir_loan *loan)
{
    weir_node *node = forwarder->node;
    delivery *d = WEIR_NEW(node->pool, delivery);
    if (d == NULL) {
        weir_buffer_store_hand_back(node->shared, loan);
        return false;
    }
    *d = (delivery){forwarder, loan, .waiter.answer = answered};
    weir_list_append(&forwarder->deliveries, &d->link);
    forwarder->count++;
    forwarder->bytes += loan->size;

    if (node->draining) {
        end(d, weir_buffer_store_hand_back);
    } else if (!weir_buffer_entry_read((weir_str){loan->bytes, loan->size}, &d->entry)) {
        weir_node_log(node, WEIR_LOG_ERROR,
                      "a stored record is not in this version's format, and is left untouched");
        end(d, weir_buffer_store_pass_over);
    } else {
        attempt(&d->timer);
    }
    return true;
}

void weir_forwarder_drain(weir_forwarder *forwarder)
{
    WEIR_LIST_EACH (link, &forwarder->deliveries) {
        delivery *d = WEIR_CONTAINER_OF(link, delivery, link);
        if (weir_timer_is_running(&d->timer)) end(d, weir_buffer_store_hand_back);
    }
}

/* Closed windows on their way out, and the tickets that wait for them.
 *
 * A window is written once, and the same bytes are sent until they are acked or refused for good,
 * so a retry counts nothing twice. Any core may send a parcel, which is how one outlives a reload.
 * Cores read outcomes in the order of the parcels, so a ticket is done at the last parcel of the
 * last window that it fed. */
#include "engine/resend.h"
#include "nodes/common/backoff.h"
#include "nodes/processors/asap_sketches/parts.h"
#include "nodes/processors/asap_sketches/render.h"

enum { MAX_PARCELS_OUT = 64, MAX_WAITS = 65536 }; /* On each core. */

static const weir_backoff backoff = {200 * WEIR_MILLISECOND_NS, 5 * WEIR_SECOND_NS, 2};

static void update_pause(weir_node *node)
{
    const weir_asap_state *state = node->state;
    node->paused = state->backlogged || state->wait_count >= MAX_WAITS;
}

/* ---- Tickets ---- */

/* When the part of a message that passes through is nacked, its sender sends all of it again. The
 * engine's table of such messages, which is kept by port, says not to count it again. */
typedef struct weir_receipt {
    weir_node *node;
    bool counted;
} weir_receipt;

static void receipt_settled(void *context, weir_message returned, const weir_outcome *outcome)
{
    weir_receipt *receipt = context;
    if (receipt->counted && outcome->verdict == WEIR_RETRYABLE)
        weir_resend_remember(receipt->node, returned, &(weir_port_set){{1}});
    weir_free(receipt);
    weir_message_settle(&returned, outcome);
}

static weir_receipt *issue_receipt(weir_node *node, weir_message *message, bool counted)
{
    weir_receipt *receipt = weir_alloc(node->pool, sizeof *receipt);
    if (receipt == NULL) return NULL;
    *receipt = (weir_receipt){node, counted};
    if (weir_ticket_subscribe(&message->ticket, message->batch, receipt_settled, receipt))
        return receipt;
    weir_free(receipt);
    return NULL;
}

bool weir_asap_was_counted(weir_node *node, weir_message *message)
{
    weir_port_set counted = weir_resend_recall(node, *message);
    if (weir_port_set_is_empty(&counted)) return false;
    issue_receipt(node, message, true); /* Without it, a further retry is counted twice. */
    return true;
}

weir_wait *weir_wait_create(weir_node *node, weir_message *message, bool has_rest)
{
    weir_wait *wait = WEIR_NEW(node->pool, weir_wait);
    if (wait == NULL) return NULL;
    if (!has_rest) {
        wait->ticket = message->ticket;
        message->ticket = NULL;
        return wait;
    }
    wait->receipt = issue_receipt(node, message, false);
    if (wait->receipt != NULL) wait->ticket = weir_ticket_branch(&message->ticket);
    if (wait->ticket != NULL) return wait;
    weir_free(wait);
    return NULL;
}

static void settle(weir_node *node, weir_wait *wait)
{
    ((weir_asap_state *)node->state)->wait_count -= weir_link_is_listed(&wait->link);
    weir_list_remove(&wait->link);
    if (wait->receipt != NULL) wait->receipt->counted = wait->outcome.verdict <= WEIR_PARTIAL;
    if (wait->fingerprint != 0)
        weir_repeats_settle(&((weir_asap_shared *)node->shared)->repeats, wait->fingerprint,
                            &wait->outcome);
    weir_ticket_settle(&wait->ticket, &wait->outcome);
    weir_free(wait);
}

static bool is_waiting(const weir_wait *wait)
{
    return wait->fed[0].term != 0 || wait->fed[1].term != 0;
}

void weir_wait_begin(weir_node *node, weir_wait *wait)
{
    weir_asap_state *state = node->state;
    if (((const weir_asap_config *)node->config)->ack == WEIR_ACK_ABSORBED || !is_waiting(wait)) {
        settle(node, wait);
        return;
    }
    weir_list_append(&state->waits, &wait->link);
    state->wait_count++;
    update_pause(node);
}

void weir_waits_abort(weir_node *node)
{
    WEIR_LIST_EACH (link, &((weir_asap_state *)node->state)->waits) {
        weir_wait *wait = WEIR_CONTAINER_OF(link, weir_wait, link);
        wait->outcome = weir_shutting_down;
        settle(node, wait);
    }
}

static void tell_waits(weir_node *node, const weir_parcel *parcel)
{
    WEIR_LIST_EACH (link, &((weir_asap_state *)node->state)->waits) {
        weir_wait *wait = WEIR_CONTAINER_OF(link, weir_wait, link);
        for (weir_fed *fed = wait->fed; fed < wait->fed + WEIR_MAX_TERMS; fed++) {
            if (fed->term != parcel->term || parcel->serial < wait->first_parcel ||
                parcel->window_end_ns < fed->first_ns)
                continue;
            if (parcel->window_end_ns <= fed->last_ns)
                weir_outcome_add(&wait->outcome, &parcel->outcome);
            if (parcel->window_end_ns >= fed->last_ns && parcel->ends_window) *fed = (weir_fed){0};
        }
        if (!is_waiting(wait)) settle(node, wait);
    }
}

/* ---- Origins. Each header is two labels: its two names, then its value. ---- */

void weir_origin_write(weir_writer *writer, const weir_captured *headers)
{
    for (size_t i = 0; headers != NULL && i < headers->count; i++) {
        const weir_captured_header *header = &headers->items[i];
        weir_label pair[] = {{header->name, header->wire_name}, {.value = header->value}};
        weir_labels_write(writer, pair, WEIR_COUNT_OF(pair));
    }
}

static bool read_origin(weir_pool *pool, weir_str origin, weir_captured **out)
{
    weir_captured_header *items = NULL;
    size_t count = 0, capacity = 0;
    bool ok = true;
    for (weir_label names, value;
         ok && weir_labels_next(&origin, &names) && weir_labels_next(&origin, &value);) {
        ok = WEIR_RESERVE(pool, items, capacity, count + 1);
        if (ok) items[count++] = (weir_captured_header){names.name, names.value, value.value};
    }
    *out = ok && count > 0 ? weir_captured_create(pool, items, count) : NULL;
    weir_free(items);
    return ok && (count == 0 || *out != NULL);
}

/* ---- Parcels ---- */

static weir_parcel *parcel_of(weir_link *link)
{
    return WEIR_CONTAINER_OF(link, weir_parcel, link);
}

static size_t size_of(const weir_parcel *parcel)
{
    return sizeof *parcel + parcel->request.len;
}

static void destroy_parcel(weir_parcel *parcel)
{
    weir_list_remove(&parcel->link);
    weir_slice_release(&parcel->origin);
    weir_slice_release(&parcel->request);
    weir_free(parcel);
}

void weir_parcels_release(weir_link *parcels)
{
    WEIR_LIST_EACH (link, parcels)
        destroy_parcel(parcel_of(link));
}

static bool render_parcel(weir_pool *pool, weir_rendering *rendering, weir_link *list)
{
    weir_parcel *parcel = WEIR_NEW(pool, weir_parcel);
    if (parcel == NULL) return false;
    weir_list_append(list, &parcel->link);
    weir_writer request = weir_writer_on(pool);
    weir_str origin = weir_render_request(rendering, &request);
    parcel->ends_window = rendering->next == rendering->window->count;
    return weir_writer_finish(&request, &parcel->request, NULL) == WEIR_OK &&
           weir_slice_copy(pool, origin, &parcel->origin);
}

bool weir_parcels_add(weir_node *node, const weir_term *term, const weir_window *window)
{
    weir_asap_shared *shared = node->shared;
    weir_rendering rendering = {&term->plan, window};
    weir_link made;
    weir_list_init(&made);
    do {
        rendering.request_id = weir_random_next(&node->host->random);
        if (!render_parcel(shared->pool, &rendering, &made)) {
            weir_parcels_release(&made);
            return false;
        }
    } while (rendering.next < window->count);

    for (weir_link *link; (link = weir_list_pop(&made)) != NULL;) {
        weir_parcel *parcel = parcel_of(link);
        parcel->serial = shared->next_parcel++;
        parcel->term = term->serial;
        parcel->window_end_ns = window->end_ns;
        shared->backlog_bytes += size_of(parcel);
        weir_list_append(&shared->parcels, link);
    }
    weir_asap_count(node, WEIR_ASAP_WINDOWS, 1);
    weir_asap_count(node, WEIR_ASAP_OUTPUT_SERIES, rendering.series_written);
    weir_asap_count(node, WEIR_ASAP_UNWRITABLE, rendering.unwritable);
    weir_asap_wake_all(shared);
    return true;
}

static void record_outcome(weir_node *node, weir_parcel *parcel, const weir_outcome *outcome)
{
    weir_asap_shared *shared = node->shared;
    weir_asap_wake_all(shared);
    if (outcome->verdict == WEIR_RETRYABLE) {
        uint64_t delay_ns =
            weir_backoff_delay(&backoff, ++parcel->failures, outcome, &node->host->random);
        parcel->not_before_ns = weir_time_after(weir_node_now(node), delay_ns);
        parcel->phase = WEIR_PARCEL_WAITING;
        return;
    }
    if (outcome->verdict != WEIR_ACK) { /* Nobody can tell whose records the rejected part held. */
        parcel->outcome = weir_nack(WEIR_PERMANENT, "a window was rejected: %s", outcome->reason);
        weir_node_log(node, WEIR_LOG_ERROR, "%s", parcel->outcome.reason);
        weir_asap_count(node, WEIR_ASAP_REJECTED, 1);
    }
    shared->backlog_bytes -= size_of(parcel);
    weir_slice_release(&parcel->request);
    parcel->phase = WEIR_PARCEL_CONCLUDED;
}

static void parcel_settled(void *context, weir_message returned, const weir_outcome *outcome)
{
    weir_parcel *parcel = context;
    weir_node *node = parcel->sender;
    weir_asap_shared *shared = node->shared;
    ((weir_asap_state *)node->state)->parcels_out--;
    pthread_mutex_lock(&shared->lock);
    record_outcome(node, parcel, outcome);
    pthread_mutex_unlock(&shared->lock);
    weir_message_settle(&returned, outcome);
}

/* Batches stay on one core, so the bytes are copied to this one. */
static weir_status open_message(weir_node *node, const weir_parcel *parcel, weir_message *out,
                                weir_error *err)
{
    weir_slice request;
    if (!weir_slice_copy(node->pool, weir_slice_str(parcel->request), &request))
        return weir_fail_memory(err);
    weir_status status =
        weir_batch_from_otlp(node->pool, WEIR_METRICS, request, UINT32_MAX, &out->batch, err);
    weir_slice_release(&request);
    if (status != WEIR_OK) return status;

    weir_origin origin = {.deadline_ns = WEIR_NEVER};
    if (read_origin(node->pool, weir_slice_str(parcel->origin), &origin.headers))
        out->ticket = weir_ticket_open(node->ledger, &origin, out->batch->items, NULL);
    weir_captured_unref(origin.headers);
    return out->ticket != NULL ? WEIR_OK : weir_fail_memory(err);
}

static void send_parcel(weir_node *node, weir_parcel *parcel)
{
    if (parcel->request.len == 0) {
        record_outcome(node, parcel, &weir_acked);
        return;
    }
    weir_message message = {0};
    weir_error err;
    weir_status status = open_message(node, parcel, &message, &err);
    if (status == WEIR_OK && !weir_ticket_subscribe(&message.ticket, NULL, parcel_settled, parcel))
        status = weir_fail_memory(&err);
    if (status != WEIR_OK) {
        weir_outcome outcome = weir_nack_of(status, &err);
        if (message.ticket != NULL) weir_ticket_settle(&message.ticket, &outcome);
        weir_batch_unref(message.batch);
        record_outcome(node, parcel, &outcome);
        return;
    }
    parcel->phase = WEIR_PARCEL_SENT;
    parcel->sender = node;
    ((weir_asap_state *)node->state)->parcels_out++;
    weir_asap_count(node, WEIR_ASAP_RETRIES, parcel->failures > 0);
    weir_node_tally(node, WEIR_CREATED, WEIR_METRICS, message.batch->records);
    size_t port = ((const weir_asap_config *)node->config)->summary_port;
    weir_node_send(node, port != WEIR_NO_PORT ? port : node->default_port, &message);
}

static uint64_t send_due(weir_node *node)
{
    weir_asap_shared *shared = node->shared;
    const weir_asap_state *state = node->state;
    uint64_t now_ns = weir_node_now(node), next_ns = WEIR_NEVER;
    /* After a reload, the new nodes may have a better destination. */
    if (state->draining && !weir_asap_all_draining(shared)) return next_ns;
    WEIR_LIST_EACH (link, &shared->parcels) {
        weir_parcel *parcel = parcel_of(link);
        if (state->parcels_out == MAX_PARCELS_OUT) break;
        if (parcel->phase != WEIR_PARCEL_WAITING) continue;
        if (parcel->not_before_ns <= now_ns)
            send_parcel(node, parcel);
        else
            next_ns = WEIR_MIN(next_ns, parcel->not_before_ns);
    }
    return next_ns;
}

static void read_outcomes(weir_node *node)
{
    weir_asap_shared *shared = node->shared;
    weir_asap_state *state = node->state;
    uint64_t unread_by_others = UINT64_MAX;
    WEIR_LIST_EACH (link, &shared->members) {
        const weir_asap_state *member = WEIR_CONTAINER_OF(link, weir_asap_state, link);
        if (member != state) unread_by_others = WEIR_MIN(unread_by_others, member->unread_parcel);
    }
    WEIR_LIST_EACH (link, &shared->parcels) {
        weir_parcel *parcel = parcel_of(link);
        bool unread = parcel->serial >= state->unread_parcel;
        if (parcel->phase != WEIR_PARCEL_CONCLUDED) {
            if (unread) return;
            continue;
        }
        if (unread) {
            tell_waits(node, parcel);
            state->unread_parcel = parcel->serial + 1;
        }
        if (parcel->serial < unread_by_others) destroy_parcel(parcel);
    }
}

uint64_t weir_parcels_turn(weir_node *node)
{
    const weir_asap_config *config = node->config;
    const weir_asap_shared *shared = node->shared;
    uint64_t next_ns = send_due(node);
    read_outcomes(node);
    ((weir_asap_state *)node->state)->backlogged =
        shared->backlog_bytes > config->max_backlog_bytes;
    update_pause(node);
    return next_ns;
}

#include "nodes/common/outbox.h"

#include "pdata/split.h"

/* A shipment that ends inside `ship` leaves the next to this loop, so calls never nest. */
static void ship_backlog(weir_outbox *outbox)
{
    if (outbox->shipping) return;
    outbox->shipping = true;
    weir_node *node = outbox->node;
    weir_message message;
    while (outbox->in_flight < outbox->max_in_flight &&
           weir_queue_pop(&outbox->backlog, &message)) {
        if (weir_node_drop_if_expired(node, &message)) continue;
        weir_shipment *shipment = weir_alloc_zeroed(node->pool, 1, outbox->shipment_size);
        if (shipment == NULL) {
            weir_node_fail_memory(node, &message);
            continue;
        }
        *shipment = (weir_shipment){.outbox = outbox, .message = message};
        weir_list_append(&outbox->shipments, &shipment->link);
        outbox->in_flight++;
        outbox->ship(shipment);
    }
    node->paused = outbox->in_flight >= outbox->max_in_flight;
    outbox->shipping = false;
}

static void end(weir_shipment *shipment)
{
    weir_outbox *outbox = shipment->outbox;
    weir_list_remove(&shipment->link);
    weir_free(shipment);
    outbox->in_flight--;
    ship_backlog(outbox);
}

void weir_outbox_init(weir_outbox *outbox)
{
    weir_queue_init(&outbox->backlog);
    weir_list_init(&outbox->shipments);
}

void weir_outbox_push(weir_outbox *outbox, weir_message *message)
{
    weir_queue_push(&outbox->backlog, message);
    ship_backlog(outbox);
}

void weir_outbox_resume(weir_outbox *outbox)
{
    ship_backlog(outbox);
}

void weir_outbox_abort(weir_outbox *outbox)
{
    weir_node_abort_queue(outbox->node, &outbox->backlog);
    WEIR_LIST_EACH (link, &outbox->shipments)
        weir_shipment_settle(WEIR_CONTAINER_OF(link, weir_shipment, link), &weir_shutting_down);
}

void weir_shipment_settle(weir_shipment *shipment, const weir_outcome *outcome)
{
    weir_node_settle(shipment->outbox->node, &shipment->message, outcome);
    end(shipment);
}

void weir_shipment_repeat(weir_shipment *shipment)
{
    weir_queue_push(&shipment->outbox->backlog, &shipment->message);
    end(shipment);
}

void weir_shipment_divide(weir_shipment *shipment, weir_batch *const *pieces, size_t count)
{
    weir_outbox *outbox = shipment->outbox;
    weir_message *parts = weir_alloc(outbox->node->pool, count * sizeof *parts);
    if (parts == NULL) {
        for (size_t i = 0; i < count; i++)
            weir_batch_unref(pieces[i]);
        weir_node_fail_memory(outbox->node, &shipment->message);
    } else if (weir_node_divide(outbox->node, &shipment->message, pieces, count, parts)) {
        for (size_t i = 0; i < count; i++)
            weir_queue_push(&outbox->backlog, &parts[i]);
    }
    weir_free(parts);
    end(shipment);
}

static void halve(weir_shipment *shipment, const char *reason)
{
    weir_batch *halves[2];
    weir_error err;
    weir_status status = weir_batch_halve(shipment->message.batch, halves, &err);
    if (status == WEIR_OK) {
        weir_shipment_divide(shipment, halves, 2);
        return;
    }
    if (status == WEIR_TOO_LARGE) weir_fail(&err, status, "one record is too large: %s", reason);
    weir_node_fail(shipment->outbox->node, &shipment->message, status, &err);
    end(shipment);
}

void weir_shipment_fail(weir_shipment *shipment, weir_status status, const weir_error *err)
{
    weir_refused refused = {weir_nack_of(status, err), .too_large = status == WEIR_TOO_LARGE};
    weir_shipment_refused(shipment, &refused);
}

void weir_shipment_refused(weir_shipment *shipment, const weir_refused *refused)
{
    if (refused->misconfigured) {
        weir_node_log(shipment->outbox->node, WEIR_LOG_ERROR,
                      "check the endpoint, its credentials and TLS: %s", refused->outcome.reason);
    }
    if (refused->too_large)
        halve(shipment, refused->outcome.reason);
    else
        weir_shipment_settle(shipment, &refused->outcome);
}

uint64_t weir_shipment_timeout(const weir_shipment *shipment, uint64_t timeout_ns)
{
    uint64_t deadline_ns = weir_ticket_origin(shipment->message.ticket)->deadline_ns;
    uint64_t now_ns = weir_node_now(shipment->outbox->node);
    return deadline_ns > now_ns ? WEIR_MIN(timeout_ns, deadline_ns - now_ns) : 1;
}

static weir_str value_of(const weir_header_setter *setter, const weir_captured *captured)
{
    for (size_t i = 0; captured != NULL && i < captured->count; i++) {
        if (weir_str_equal_nocase(captured->items[i].name, weir_str_of(setter->from)))
            return captured->items[i].value;
    }
    return weir_str_of(setter->fallback);
}

weir_status weir_shipment_headers(const weir_shipment *shipment, weir_headers fixed,
                                  weir_arena *arena, weir_headers *out, weir_error *err)
{
    const weir_header_propagation *policy =
        &shipment->outbox->node->component->spec->header_propagation;
    const weir_captured *captured = weir_ticket_origin(shipment->message.ticket)->headers;
    size_t most = policy->setters.count + (captured != NULL ? captured->count : 0);
    *out = (weir_headers){0};
    if (most == 0) return WEIR_OK;

    weir_header *items = WEIR_ARENA_ARRAY(arena, weir_header, most);
    if (items == NULL) return weir_fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < policy->setters.count; i++) {
        const weir_header_setter *setter = &policy->setters.items[i];
        items[count] = (weir_header){weir_str_of(setter->name), value_of(setter, captured)};
        if (items[count].value.len > 0 && !weir_headers_have(fixed, items[count].name))
            WEIR_TRY(weir_header_check(items[count++], err));
    }
    weir_headers set = {items, count};
    for (size_t i = 0; captured != NULL && i < captured->count; i++) {
        const weir_captured_header *header = &captured->items[i];
        weir_str name = weir_header_outbound_name(policy, header->wire_name, header->name);
        if (name.len == 0 || weir_headers_have(fixed, name) || weir_headers_have(set, name))
            continue;
        items[count] = (weir_header){name, header->value};
        WEIR_TRY(weir_header_check(items[count++], err));
    }
    return weir_headers_copy(arena, (weir_headers){items, count}, out) ? WEIR_OK
                                                                       : weir_fail_memory(err);
}

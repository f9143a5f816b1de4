/* What an exporter has on its way to a destination. The outbox bounds how much that is, pauses the
 * node when it is full, and cuts in half what turns out to be too large. */
#pragma once

#include "engine/node.h"
#include "nodes/common/verdicts.h"

typedef struct weir_outbox weir_outbox;

/* One message on its way. An exporter's own record of it begins with this one. */
typedef struct weir_shipment {
    weir_outbox *outbox;
    weir_message message;
    weir_link link;
} weir_shipment;

/* It lives inside its owner, which sets the first four members and calls weir_outbox_init. */
struct weir_outbox {
    weir_node *node;
    size_t max_in_flight;
    size_t shipment_size;
    /* Sends a shipment, zeroed past its first member, and ends it now or later. */
    void (*ship)(weir_shipment *shipment);

    weir_queue backlog;
    weir_link shipments;
    size_t in_flight;
    bool shipping;
};

void weir_outbox_init(weir_outbox *outbox);
void weir_outbox_push(weir_outbox *outbox, weir_message *message);
/* Call after raising `max_in_flight`. */
void weir_outbox_resume(weir_outbox *outbox);
/* Nacks everything, once nothing else can end a shipment. */
void weir_outbox_abort(weir_outbox *outbox);

/* Each of these ends and frees a shipment, and may ship the next before it returns. */
void weir_shipment_settle(weir_shipment *shipment, const weir_outcome *outcome);
/* Both send its halves instead, if size was the trouble and it has more than one item. */
void weir_shipment_fail(weir_shipment *shipment, weir_status status, const weir_error *err);
void weir_shipment_refused(weir_shipment *shipment, const weir_refused *refused);
/* It goes again as it is. */
void weir_shipment_repeat(weir_shipment *shipment);
/* These pieces of its batch go instead, and are taken. */
void weir_shipment_divide(weir_shipment *shipment, weir_batch *const *pieces, size_t count);

/* `timeout_ns`, or less if the shipment's sender will not wait that long. */
uint64_t weir_shipment_timeout(const weir_shipment *shipment, uint64_t timeout_ns);
/* The captured headers that the node's `header_propagation` policy sends on, in lower case. One
 * that is also among `fixed`, the exporter's own, is left out. */
WEIR_NODISCARD weir_status weir_shipment_headers(const weir_shipment *shipment, weir_headers fixed,
                                                 weir_arena *arena, weir_headers *out,
                                                 weir_error *err);

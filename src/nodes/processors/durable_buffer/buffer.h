/* processor:durable_buffer, as its two halves see it: node.c takes messages in and runs errands,
 * and forward.c sends on what the errands read. */
#pragma once

#include "nodes/common/backoff.h"
#include "nodes/processors/durable_buffer/store.h"

typedef struct weir_buffer_config {
    const char *path;
    size_t max_bytes;
    enum { WEIR_BUFFER_PUSH_BACK, WEIR_BUFFER_DROP_OLDEST } when_full;
    uint64_t max_age_ns;
    weir_backoff backoff;
    size_t max_in_flight;
} weir_buffer_config;

enum {
    WEIR_BUFFER_DISK_BYTES,
    WEIR_BUFFER_PENDING_BYTES,
    WEIR_BUFFER_RETRIES,
    WEIR_BUFFER_REJECTED,
    WEIR_BUFFER_EXPIRED,
    WEIR_BUFFER_EVICTED,
    WEIR_BUFFER_DEAD_LETTERS,
    WEIR_BUFFER_DAMAGED_BYTES,
};

/* One core's stored batches that are being sent, or wait to be sent again. */
typedef struct weir_forwarder {
    weir_node *node;
    void (*on_room)(weir_node *node); /* One has gone. */
    weir_link deliveries;
    size_t count, bytes;
} weir_forwarder;

/* Takes the loan. False if memory ran out, and it was handed back. */
WEIR_NODISCARD bool weir_forwarder_take(weir_forwarder *forwarder, weir_loan *loan);
/* Hands back those that are waiting. While the node drains, no others start to wait. */
void weir_forwarder_drain(weir_forwarder *forwarder);

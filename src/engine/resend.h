/* Spares healthy destinations the duplicates of a sender's retry.
 *
 * When some ports of a split ack and another nacks as retryable, the sender will send everything
 * again. This table remembers which ports had acked, under a keyed 128-bit hash of the records, the
 * splitting node, the sender and its headers. An entry serves once. A retry can arrive on any core,
 * so all share the table, under its lock. It belongs to one generation of the configuration.
 * Whatever it forgets is merely sent twice.
 *
 * Hashing a batch costs more than routing it, and a retry that never comes leaves its entry for
 * minutes. So entries are also counted by the size of their batch, and a batch of a size that has
 * none is not hashed and takes no lock. */
#pragma once

#include "engine/node.h"

#include <pthread.h>

enum { WEIR_RESEND_ENTRIES = 16384, WEIR_RESEND_SIZE_CLASSES = 512 };
#define WEIR_RESEND_LIFETIME_NS (600 * WEIR_SECOND_NS)

typedef struct weir_port_set {
    uint64_t bits[WEIR_MAX_PORTS / 64];
} weir_port_set;

static inline void weir_port_set_add(weir_port_set *set, size_t port)
{
    set->bits[port / 64] |= UINT64_C(1) << port % 64;
}

static inline bool weir_port_set_has(const weir_port_set *set, size_t port)
{
    return (set->bits[port / 64] >> port % 64 & 1) != 0;
}

static inline bool weir_port_set_is_empty(const weir_port_set *set)
{
    return memcmp(set, &(weir_port_set){0}, sizeof *set) == 0;
}

typedef struct weir_resend_table {
    uint8_t secret[16];
    /* When the last entry of each class expires; 0 if it has none. Read without the lock. */
    _Atomic uint64_t occupied_until_ns[WEIR_RESEND_SIZE_CLASSES];
    uint32_t counts[WEIR_RESEND_SIZE_CLASSES]; /* Some of those counted may have expired. */
    pthread_mutex_t lock;
    weir_pool pool;
    struct weir_resend_entry *entries; /* Allocated at the first failure. */
} weir_resend_table;

void weir_resend_table_init(weir_resend_table *table);
void weir_resend_table_finish(weir_resend_table *table);

/* Takes out and returns the ports of `node` that already have this message. */
weir_port_set weir_resend_recall(weir_node *node, weir_message message);
/* Call before the retryable nack of `message` is passed on. */
void weir_resend_remember(weir_node *node, weir_message message, const weir_port_set *acked);

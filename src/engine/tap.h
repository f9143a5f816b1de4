/* A tap is shown each batch that passes between two nodes of one core. A core with no tap pays one
 * branch for each batch. Only that core may attach or detach one. */
#pragma once

#include "engine/node.h"

/* It lives inside its owner. */
typedef struct weir_tap {
    /* Borrows the batch until it returns. It must not call the engine. */
    void (*see)(struct weir_tap *tap, const weir_node *from, size_t port, const weir_node *to,
                weir_batch *batch);
    struct weir_tap *next;
} weir_tap;

static inline void weir_tap_attach(weir_host *host, weir_tap *tap)
{
    tap->next = host->taps;
    host->taps = tap;
}

static inline void weir_tap_detach(weir_host *host, const weir_tap *tap)
{
    weir_tap **at = &host->taps;
    while (*at != tap)
        at = &(*at)->next;
    *at = tap->next;
}

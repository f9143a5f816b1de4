/* receiver:embedded, by which a program's threads hand requests to the cores. */
#pragma once

#include "api/node.h"

#include <pthread.h>

/* The type, and those of its nodes that take requests now. It must not move. */
typedef struct weir_feed {
    weir_node_type type;
    pthread_mutex_t lock;
    weir_link inlets; /* The one that was used longest ago is first. */
} weir_feed;

void weir_feed_init(weir_feed *feed);
/* Waits for the outcome. Any thread but a core's may call it. */
libweir_outcome weir_feed_send(weir_feed *feed, const char *receiver,
                               const libweir_request *request, uint32_t timeout_ms);

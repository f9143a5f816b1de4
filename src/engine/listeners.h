/* The process's listening sockets: one for each address and core, which share a port through
 * SO_REUSEPORT. A socket stays open while any node claims it, so during a reload connections wait
 * in its backlog instead of being refused. Cores share this table under its lock. */
#pragma once

#include "engine/node.h"

#include <pthread.h>

typedef struct weir_listeners {
    pthread_mutex_t lock;
    weir_pool pool;
    weir_link claims;
} weir_listeners;

/* The table must not move. */
void weir_listeners_init(weir_listeners *listeners);
void weir_listeners_finish(weir_listeners *listeners);

/* These implement a host's `listen` and `unlisten`. */
WEIR_NODISCARD weir_status weir_listeners_claim(weir_listeners *listeners, const weir_node *owner,
                                                const struct sockaddr *address, int type, int *fd,
                                                weir_error *err);
void weir_listeners_release(weir_listeners *listeners, const weir_node *owner);

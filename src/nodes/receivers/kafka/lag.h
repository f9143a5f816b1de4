/* A consumer's lag: for its partitions, the brokers' end offsets less the group's committed ones.
 *
 * Fetches tell the end offsets too, but stop just when lag matters, as when the destination is
 * down. So the brokers are asked. librdkafka can only do that by blocking, which is done on a
 * thread of its own. */
#pragma once

#include "engine/node.h"
#include "nodes/receivers/kafka/config.h"

#include <pthread.h>

/* Zeroed, it is stopped. */
typedef struct weir_lag_watch {
    weir_node *node;
    rd_kafka_t *client;
    bool started;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_bool cancelled, finished;
    _Atomic uint64_t messages; /* The last answer. */
} weir_lag_watch;

/* Wakes the node after each attempt, and when it has finished. */
WEIR_NODISCARD weir_status weir_lag_watch_start(weir_lag_watch *watch, weir_node *node,
                                                rd_kafka_t *client, weir_error *err);
/* Asks the thread to finish, and says whether it has. */
bool weir_lag_watch_cancel(weir_lag_watch *watch);
/* Waits for it, which takes at most a second. */
void weir_lag_watch_stop(weir_lag_watch *watch);

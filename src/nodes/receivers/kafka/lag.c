#include "nodes/receivers/kafka/lag.h"

#include <errno.h>

enum { QUERY_TIMEOUT_MS = 1000 };

typedef rd_kafka_topic_partition_list_t partition_list;

/* Sets each partition's offset to that of its RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END. */
static bool ask_for_edge(weir_lag_watch *watch, partition_list *list, int64_t edge)
{
    for (int i = 0; i < list->cnt; i++)
        list->elems[i].offset = edge;
    return !atomic_load(&watch->cancelled) &&
           weir_rd.offsets_for_times(watch->client, list, QUERY_TIMEOUT_MS) == 0;
}

/* Keeps the last answer if the brokers give none. */
static void measure(weir_lag_watch *watch, partition_list *committed)
{
    const weir_consumer_config *config = watch->node->config;
    partition_list *starts = weir_rd.topic_partition_list_copy(committed);
    partition_list *ends = weir_rd.topic_partition_list_copy(committed);
    bool known = committed->cnt == 0 ||
                 (weir_rd.committed(watch->client, committed, QUERY_TIMEOUT_MS) == 0 &&
                  ask_for_edge(watch, starts, RD_KAFKA_OFFSET_BEGINNING) &&
                  ask_for_edge(watch, ends, RD_KAFKA_OFFSET_END));

    uint64_t lag = 0;
    for (int i = 0; known && i < committed->cnt; i++) {
        int64_t from = committed->elems[i].offset, end = ends->elems[i].offset;
        weir_signal signal;
        known = end >= 0 &&
                weir_consumer_signal(config, ends->elems[i].topic, &signal, NULL) == WEIR_OK;
        if (!known || signal == WEIR_SIGNAL_COUNT) continue;
        if (from < 0 && config->offset_reset == WEIR_RESET_LATEST) continue;
        from = WEIR_MAX(from, starts->elems[i].offset);
        if (end > from) lag += (uint64_t)(end - from);
    }
    if (known) atomic_store(&watch->messages, lag);
    weir_rd.topic_partition_list_destroy(starts);
    weir_rd.topic_partition_list_destroy(ends);
}

/* False once it is cancelled. */
static bool rest(weir_lag_watch *watch)
{
    const weir_consumer_config *config = watch->node->config;
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    uint64_t ns = (uint64_t)until.tv_nsec + config->lag_interval_ms * WEIR_MILLISECOND_NS;
    until.tv_sec += (time_t)(ns / WEIR_SECOND_NS);
    until.tv_nsec = (long)(ns % WEIR_SECOND_NS);

    pthread_mutex_lock(&watch->lock);
    while (!atomic_load(&watch->cancelled) &&
           pthread_cond_timedwait(&watch->changed, &watch->lock, &until) != ETIMEDOUT) {
    }
    pthread_mutex_unlock(&watch->lock);
    return !atomic_load(&watch->cancelled);
}

static void *run(void *context)
{
    weir_lag_watch *watch = context;
    while (rest(watch)) {
        partition_list *assigned;
        if (weir_rd.assignment(watch->client, &assigned) == RD_KAFKA_RESP_ERR_NO_ERROR) {
            measure(watch, assigned);
            weir_rd.topic_partition_list_destroy(assigned);
        }
        weir_node_wake(watch->node);
    }
    atomic_store(&watch->finished, true);
    weir_node_wake(watch->node);
    return NULL;
}

static void release(weir_lag_watch *watch)
{
    pthread_cond_destroy(&watch->changed);
    pthread_mutex_destroy(&watch->lock);
    *watch = (weir_lag_watch){0};
}

weir_status weir_lag_watch_start(weir_lag_watch *watch, weir_node *node, rd_kafka_t *client,
                                 weir_error *err)
{
    *watch = (weir_lag_watch){node, client, .started = true, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&watch->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);

    int code = pthread_create(&watch->thread, NULL, run, watch);
    if (code == 0) return WEIR_OK;
    release(watch);
    errno = code;
    return weir_fail_errno(err, "cannot start a thread");
}

bool weir_lag_watch_cancel(weir_lag_watch *watch)
{
    if (!watch->started) return true;
    pthread_mutex_lock(&watch->lock);
    atomic_store(&watch->cancelled, true);
    pthread_cond_signal(&watch->changed);
    pthread_mutex_unlock(&watch->lock);
    return atomic_load(&watch->finished);
}

void weir_lag_watch_stop(weir_lag_watch *watch)
{
    if (!watch->started) return;
    weir_lag_watch_cancel(watch);
    pthread_join(watch->thread, NULL);
    release(watch);
}

#include "nodes/common/kafka/client.h"

#include <pthread.h>
#include <stdlib.h>
#include <syslog.h>

static void write_log(const rd_kafka_t *client, int level, const char *facility, const char *text)
{
    /* Its failed connections come as events too, and are logged from there. */
    if (level <= LOG_ERR && strcmp(facility, "FAIL") == 0) return;
    weir_log_level ours = level <= LOG_ERR       ? WEIR_LOG_ERROR
                          : level == LOG_WARNING ? WEIR_LOG_WARN
                                                 : WEIR_LOG_INFO;
    weir_log(ours, weir_rd.opaque(client), "librdkafka: %s: %s", facility, text);
}

weir_status weir_kafka_client_create(const weir_node *node, rd_kafka_type_t type,
                                     rd_kafka_conf_t *properties, rd_kafka_t **out, weir_error *err)
{
    char cause[WEIR_ERROR_SIZE / 2] = "out of memory";
    char *name = strdup(node->component->name); /* It may outlive the core's pool. */
    weir_rd.conf_set_opaque(properties, name);
    weir_rd.conf_set_log_cb(properties, write_log);
    *out = name != NULL ? weir_rd.new(type, properties, cause, sizeof cause) : NULL;
    if (*out != NULL) return WEIR_OK;
    weir_rd.conf_destroy(properties);
    free(name);
    return weir_fail(err, WEIR_UNAVAILABLE, "%s", cause);
}

void weir_kafka_client_destroy(rd_kafka_t *client)
{
    char *name = weir_rd.opaque(client);
    weir_rd.destroy_flags(client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    free(name);
}

static void *destroy_elsewhere(void *client)
{
    weir_kafka_client_destroy(client);
    return NULL;
}

void weir_kafka_client_abandon(rd_kafka_t *client)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, destroy_elsewhere, client) != 0) {
        weir_kafka_client_destroy(client);
        return;
    }
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec++;
    if (pthread_timedjoin_np(thread, NULL, &until) != 0) pthread_detach(thread);
}

/* The list is never read: it shows a leak checker that these are kept on purpose. */
void weir_kafka_client_park(rd_kafka_t *client)
{
    typedef struct parked {
        struct parked *next;
        rd_kafka_t *client;
    } parked;
    static _Atomic(parked *) all;
    parked *entry = malloc(sizeof *entry);
    if (entry == NULL) return;
    entry->client = client;
    entry->next = atomic_exchange(&all, entry);
}

static void wake_node(WEIR_UNUSED rd_kafka_t *client, void *node)
{
    weir_node_wake(node);
}

rd_kafka_queue_t *weir_kafka_queue_watch(rd_kafka_queue_t *queue, weir_node *node)
{
    weir_rd.queue_cb_event_enable(queue, wake_node, node);
    weir_node_wake(node); /* For what is already there. */
    return queue;
}

void weir_kafka_queue_close(rd_kafka_queue_t *queue)
{
    weir_rd.queue_cb_event_enable(queue, NULL, NULL);
    weir_rd.queue_destroy(queue);
}

bool weir_kafka_report(weir_node *node, rd_kafka_event_t *event)
{
    const char *text = weir_rd.event_error_string(event);
    rd_kafka_resp_err_t code = weir_rd.event_error(event);
    if (code == RD_KAFKA_RESP_ERR__FATAL || weir_rd.event_error_is_fatal(event)) {
        weir_node_log(node, WEIR_LOG_ERROR, "starting a new client, since this one failed: %s",
                      text);
        return true;
    }
    switch (code) {
    case RD_KAFKA_RESP_ERR__SSL:
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
        weir_node_log(node, WEIR_LOG_ERROR, "check the credentials and TLS: %s", text);
        break;
    default: weir_node_log(node, WEIR_LOG_WARN, "%s", text);
    }
    return false;
}

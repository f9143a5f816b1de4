/* A core's librdkafka client. The library's threads put events in queues and wake the node, which
 * takes them on its own core, so no callback of theirs touches a batch or a ticket. */
#pragma once

#include "engine/node.h"
#include "nodes/common/kafka/config.h"

/* Takes `properties`, on failure too. The client logs under the node's name. */
WEIR_NODISCARD weir_status weir_kafka_client_create(const weir_node *node, rd_kafka_type_t type,
                                                    rd_kafka_conf_t *properties, rd_kafka_t **out,
                                                    weir_error *err);
/* Returns when the library's threads have ended. Its queues must have been closed. */
void weir_kafka_client_destroy(rd_kafka_t *client);
/* The same for a consumer, which can wait a minute for a broker that hangs. This returns within a
 * second, and the rest then happens in the background. */
void weir_kafka_client_abandon(rd_kafka_t *client);
/* Leaves a closed client that cannot be destroyed idle, for the life of the process. */
void weir_kafka_client_park(rd_kafka_t *client);

/* Has the node woken when the queue stops being empty. Returns `queue`. */
rd_kafka_queue_t *weir_kafka_queue_watch(rd_kafka_queue_t *queue, weir_node *node);
/* Stops that, and releases the queue. */
void weir_kafka_queue_close(rd_kafka_queue_t *queue);

/* Logs an RD_KAFKA_EVENT_ERROR. True if it is fatal, and the client must be replaced. */
bool weir_kafka_report(weir_node *node, rd_kafka_event_t *event);

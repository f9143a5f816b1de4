/* A Kafka message to a batch. Results never point into the message. */
#pragma once

#include "engine/node.h"
#include "nodes/receivers/kafka/config.h"

/* `*out` is NULL on failure. A message with no value gives an empty batch. */
WEIR_NODISCARD weir_status weir_kafka_decode(weir_node *node, const rd_kafka_message_t *message,
                                             weir_signal signal, weir_batch **out, weir_error *err);

/* For a message that cannot be decoded: one log record with its bytes and where they were. */
WEIR_NODISCARD weir_status weir_kafka_wrap(weir_node *node, const rd_kafka_message_t *message,
                                           weir_batch **out, weir_error *err);

/* The headers that the node's `header_capture` policy names. `*out` may be NULL. */
WEIR_NODISCARD weir_status weir_kafka_capture(weir_node *node, const rd_kafka_message_t *message,
                                              weir_captured **out, weir_error *err);

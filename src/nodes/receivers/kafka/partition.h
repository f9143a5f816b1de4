/* One assigned partition, and its messages from when they are read until they are settled.
 *
 * A message is decoded, sent, and sent again after each retryable nack. One that is undecodable or
 * refused for good becomes a dead letter, which takes the same path to the other port, or else is
 * skipped. As the run of settled offsets grows, its end is stored for librdkafka to commit. */
#pragma once

#include "engine/node.h"
#include "nodes/receivers/kafka/config.h"
#include "nodes/receivers/kafka/offsets.h"

enum {
    WEIR_CONSUMER_MESSAGES,
    WEIR_CONSUMER_BYTES,
    WEIR_CONSUMER_LAG,
    WEIR_CONSUMER_PARTITIONS,
    WEIR_CONSUMER_PAUSED,
    WEIR_CONSUMER_IN_FLIGHT,
    WEIR_CONSUMER_RETRIES,
    WEIR_CONSUMER_DEAD_LETTERS,
    WEIR_CONSUMER_SKIPPED,
    WEIR_CONSUMER_REJECTED,
    WEIR_CONSUMER_REBALANCES,
    WEIR_CONSUMER_COMMIT_FAILURES,
};

/* What the partitions of one core share. It lives inside its owner, which sets the first three. */
typedef struct weir_kafka_intake {
    weir_node *node;
    rd_kafka_t *client;
    void (*on_room)(struct weir_kafka_intake *intake); /* A message has ended. */
    size_t in_flight, paused;
    struct weir_flight *spare;
} weir_kafka_intake;

typedef struct weir_kafka_partition {
    weir_kafka_intake *intake;
    weir_link link;                          /* For the owner. */
    rd_kafka_topic_partition_list_t *handle; /* It names this partition alone. */
    weir_signal signal;                      /* WEIR_SIGNAL_COUNT if its topic is excluded. */
    weir_offsets offsets;
    int64_t stored;
    weir_link flights;
    size_t failing;  /* Messages that have failed and are not yet settled. */
    size_t failures; /* Since there were none. */
    bool paused, leaving;
} weir_kafka_partition;

/* Makes sure that the next message can be taken, since one cannot be put back. False if memory ran
 * out. */
WEIR_NODISCARD bool weir_kafka_intake_prepare(weir_kafka_intake *intake);
void weir_kafka_intake_release(weir_kafka_intake *intake);

/* NULL if memory ran out. */
WEIR_NODISCARD weir_kafka_partition *weir_kafka_partition_create(weir_kafka_intake *intake,
                                                                 const char *topic, int32_t number);
/* Abandons what is in flight. */
void weir_kafka_partition_destroy(weir_kafka_partition *partition);

bool weir_kafka_partition_is(const weir_kafka_partition *partition, const char *topic,
                             int32_t number);

/* Takes `event`, which holds `message`. The intake is prepared. */
void weir_kafka_partition_take(weir_kafka_partition *partition, rd_kafka_event_t *event,
                               const rd_kafka_message_t *message);

/* Every message before `end` has been taken. The commit can then pass the gap that a transaction
 * leaves at the end, and a partition that started from "latest" keeps its place while idle. */
void weir_kafka_partition_reach(weir_kafka_partition *partition, int64_t end);

/* The partition is going to another consumer, so from now on nothing is taken or retried. Once
 * `flights` is empty, all that can be committed is stored. */
void weir_kafka_partition_leave(weir_kafka_partition *partition);

/* The settings of receiver:kafka. */
#pragma once

#include "nodes/common/kafka/config.h"
#include "nodes/common/kafka/topics.h"

/* Where one signal comes from. */
typedef struct weir_kafka_source {
    weir_strings topics, excluded_topics;
    weir_kafka_encoding encoding;

    weir_topic_set included, excluded;
} weir_kafka_source;

/* A header that becomes a resource attribute. */
typedef struct weir_header_attribute {
    const char *header;
    const char *key;
    weir_type type;
} weir_header_attribute;

typedef enum weir_offset_reset {
    WEIR_RESET_EARLIEST,
    WEIR_RESET_LATEST,
    WEIR_RESET_ERROR,
} weir_offset_reset;

typedef struct weir_consumer_config {
    weir_kafka_config kafka;
    const char *group_id, *instance_id;
    weir_kafka_source sources[WEIR_SIGNAL_COUNT];
    weir_offset_reset offset_reset;
    enum { WEIR_COMMIT_SETTLED, WEIR_COMMIT_READ } commit_mode;
    enum { WEIR_NACK_REPLAY, WEIR_NACK_SKIP } nack_mode;
    size_t commit_interval_ms, initial_backoff_ms, max_backoff_ms, pause_after;
    size_t timeout_ms, revoke_timeout_ms, lag_interval_ms;
    size_t max_in_flight, prefetch_bytes;
    size_t session_timeout_ms, heartbeat_interval_ms, max_fetch_wait_ms;
    size_t min_fetch_bytes, max_fetch_bytes, max_partition_fetch_bytes;
    int isolation, strategy;
    const weir_yaml *attributes_yaml;

    WEIR_LIST_OF(weir_header_attribute) attributes;
} weir_consumer_config;

extern const weir_option weir_consumer_options[];

/* The node type's `check` and `release`. */
weir_status weir_consumer_check(weir_component *component, weir_option_reader *reader,
                                weir_error *err);
void weir_consumer_release(void *memory);

/* The first signal whose source has this topic, or WEIR_SIGNAL_COUNT. */
WEIR_NODISCARD weir_status weir_consumer_signal(const weir_consumer_config *config,
                                                const char *topic, weir_signal *out,
                                                weir_error *err);

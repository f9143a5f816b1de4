/* The settings of exporter:kafka. */
#pragma once

#include "nodes/common/kafka/config.h"
#include "nodes/common/kafka/topics.h"
#include "nodes/exporters/kafka/partition.h"

/* Where one signal goes. */
typedef struct weir_kafka_route {
    const char *topic; /* NULL for a signal that is not configured. */
    weir_kafka_encoding encoding;
    weir_partition_by partition_by;
    const char *key_text;
    bool partition_by_headers;
    const char *topic_header;
    weir_strings allowed_names, allowed_patterns;

    weir_opl_plan *key;
    weir_topic_set allowed;
} weir_kafka_route;

typedef struct weir_producer_config {
    weir_kafka_config kafka;
    weir_kafka_route routes[WEIR_SIGNAL_COUNT];
    int required_acks, compression;
    size_t timeout_ms, linger_ms;
    size_t max_message_bytes, max_in_flight;
    bool create_topics;
} weir_producer_config;

extern const weir_option weir_producer_options[];

/* The node type's `check` and `release`. */
weir_status weir_producer_check(weir_component *component, weir_option_reader *reader,
                                weir_error *err);
void weir_producer_release(void *memory);

/* librdkafka, loaded when a configuration first names a Kafka node. A weir that has none thus
 * neither maps it nor needs it installed. `weir_rd.NAME` is the library's rd_kafka_NAME. */
#pragma once

#include "base/status.h"

#include <librdkafka/rdkafka.h>

// clang-format off
#define WEIR_RDKAFKA_FUNCTIONS(X) \
    X(version) X(new) X(destroy_flags) X(err2str) X(error_code) X(error_destroy) \
    X(conf_new) X(conf_dup) X(conf_destroy) X(conf_set) X(conf_set_events) X(conf_set_log_cb) \
    X(conf_set_opaque) X(conf_get_default_topic_conf) X(opaque) \
    X(queue_new) X(queue_destroy) X(queue_poll) X(queue_forward) X(queue_cb_event_enable) \
    X(queue_get_main) X(queue_get_consumer) X(queue_get_partition) \
    X(event_type) X(event_destroy) X(event_error) X(event_error_string) X(event_error_is_fatal) \
    X(event_message_next) X(event_message_count) X(event_topic_partition_list) \
    X(event_topic_partition) X(topic_partition_destroy) \
    X(topic_name) X(topic_conf_set_partitioner_cb) X(msg_partitioner_random) \
    X(topic_partition_list_copy) X(topic_partition_list_destroy) \
    X(topic_partition_list_new) X(topic_partition_list_add) X(topic_partition_list_find) \
    X(headers_new) X(headers_destroy) X(header_add) \
    X(message_headers) X(header_get_all) X(header_get_last) \
    X(produceva) X(purge) \
    X(poll_set_consumer) X(subscribe) X(rebalance_protocol) X(assignment) X(assignment_lost) \
    X(assign) X(incremental_assign) X(incremental_unassign) \
    X(pause_partitions) X(resume_partitions) X(offsets_store) X(committed) X(offsets_for_times) \
    X(consumer_close_queue) X(consumer_closed)
// clang-format on

typedef struct weir_rdkafka {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name.
#define WEIR_RDKAFKA_MEMBER(name) __typeof__(rd_kafka_##name) *name;
    WEIR_RDKAFKA_FUNCTIONS(WEIR_RDKAFKA_MEMBER)
#undef WEIR_RDKAFKA_MEMBER
} weir_rdkafka;

extern weir_rdkafka weir_rd;

/* Fills `weir_rd`, once for the life of the process. Any thread may call it. */
WEIR_NODISCARD weir_status weir_rdkafka_load(weir_error *err);

#include "nodes/registry.h"

/* A type is listed here and nowhere else: `weir_NAME`, which its own file defines. */
// clang-format off
#define NODE_TYPES(X) \
    X(otap_receiver) \
    X(otlp_receiver) \
    X(syslog_cef_receiver) \
    X(traffic_generator_receiver) \
    X(attribute_processor) \
    X(batch_processor) \
    X(content_router_processor) \
    X(debug_processor) \
    X(delay_processor) \
    X(durable_buffer_processor) \
    X(fanout_processor) \
    X(filter_processor) \
    X(log_sampling_processor) \
    X(asap_sketches_processor) \
    X(retry_processor) \
    X(transform_processor) \
    X(type_router_processor) \
    X(console_exporter) \
    X(error_exporter) \
    X(file_exporter) \
    X(noop_exporter) \
    X(otap_exporter) \
    X(otlp_grpc_exporter) \
    X(otlp_http_exporter) \
    X(perf_exporter) \
    X(splunk_hec_receiver) \
    X(splunk_hec_exporter) \
    X(kafka_receiver) \
    X(kafka_exporter) \
    X(ack_extension) \
    X(file_storage_extension) \
    X(health_check_extension) \
    /* end */
// clang-format on

#define DECLARE(name) extern const weir_node_type weir_##name;
#define ADDRESS(name) &weir_##name,

NODE_TYPES(DECLARE)

#ifdef WEIR_WITHOUT_KAFKA
#define NO_KAFKA "Absent: this weir was built without librdkafka."
const weir_node_type weir_kafka_receiver = {"urn:otel:receiver:kafka", NO_KAFKA, .is_absent = true};
const weir_node_type weir_kafka_exporter = {"urn:otel:exporter:kafka", NO_KAFKA, .is_absent = true};
#endif

weir_registry weir_builtin_nodes(void)
{
    static const weir_node_type *const types[] = {NODE_TYPES(ADDRESS)};
    return (weir_registry){types, WEIR_COUNT_OF(types)};
}

#include "pdata/otlp/schema.h"

#include <stdio.h>

/* clang-format off */
#define SHAPED(number, json, label_, kind_, shape_, ...)                                      \
    .fields[WEIR_##number] = {                                                                \
        .tag = WEIR_PB_TAG(WEIR_##number, WEIR_OTLP_##label_ == WEIR_OTLP_PACKED              \
                                              ? WEIR_PB_BYTES                                 \
                                              : WEIR_OTLP_WIRE_TYPE(WEIR_OTLP_##kind_)),      \
        .kind = WEIR_OTLP_##kind_,                                                            \
        .label = WEIR_OTLP_##label_,                                                          \
        .once = WEIR_OTLP_##label_ == WEIR_OTLP_REPEATED ? 0                                  \
                : WEIR_OTLP_##label_ == WEIR_OTLP_ONEOF  ? 1 : 1 << WEIR_##number,            \
        .shape = (shape_),                                                                    \
        .name = WEIR_STR_INIT(json),                                                          \
        __VA_ARGS__}
#define FIELD(number, json, label, kind, ...)                                                 \
    SHAPED(number, json, label, kind,                                                         \
           WEIR_OTLP_##label == WEIR_OTLP_PACKED   ? WEIR_OTLP_SHAPE_OTHER                    \
           : WEIR_OTLP_##kind < WEIR_OTLP_FIXED32  ? WEIR_OTLP_SHAPE_VARINT                   \
           : WEIR_OTLP_##kind == WEIR_OTLP_FIXED32 ? WEIR_OTLP_SHAPE_FIXED32                  \
           : WEIR_OTLP_##kind < WEIR_OTLP_STRING   ? WEIR_OTLP_SHAPE_FIXED64                  \
                                                   : WEIR_OTLP_SHAPE_BYTES, __VA_ARGS__)
#define NESTED(number, json, label, type, ...) \
    SHAPED(number, json, label, MESSAGE, WEIR_OTLP_SHAPE_OTHER, .message = &(type), __VA_ARGS__)
#define VALUE(number, json, label, ...)                                                       \
    SHAPED(number, json, label, MESSAGE, WEIR_OTLP_SHAPE_VALUE,                               \
           .message = &weir_otlp_any_value, __VA_ARGS__)
#define KEY_VALUES(number, json, ...)                                                         \
    SHAPED(number, json, REPEATED, MESSAGE, WEIR_OTLP_SHAPE_ATTRIBUTES,                       \
           .message = &weir_otlp_key_value, __VA_ARGS__)

#define BIT(field) WEIR_FIELD_BIT(WEIR_FIELD_##field)
#define IS(field) .serves = BIT(field)
#define MEASURES .measures = true
#define PLAIN .serves = 0

#define ATTRIBUTES_NAMED(number, json) \
    .attributes = WEIR_##number, KEY_VALUES(number, json, IS(ATTRIBUTE))
#define ATTRIBUTES(number) ATTRIBUTES_NAMED(number, "attributes")
#define DROPPED_ATTRIBUTES(number) \
    FIELD(number, "droppedAttributesCount", SINGLE, UINT32, IS(DROPPED_ATTRIBUTES))

/* ---- Values ---- */

static const weir_otlp_message array_value = {
    .is_container = true,
    VALUE(LIST_VALUES, "values", REPEATED, PLAIN),
};

static const weir_otlp_message key_value_list = {
    .is_container = true,
    KEY_VALUES(LIST_VALUES, "values", PLAIN),
};

const weir_otlp_message weir_otlp_any_value = {
    FIELD(ANY_STRING, "stringValue", ONEOF, STRING, PLAIN),
    FIELD(ANY_BOOL, "boolValue", ONEOF, BOOL, PLAIN),
    FIELD(ANY_INT, "intValue", ONEOF, INT64, PLAIN),
    FIELD(ANY_DOUBLE, "doubleValue", ONEOF, DOUBLE, PLAIN),
    NESTED(ANY_ARRAY, "arrayValue", ONEOF, array_value, PLAIN),
    NESTED(ANY_MAP, "kvlistValue", ONEOF, key_value_list, PLAIN),
    FIELD(ANY_BYTES, "bytesValue", ONEOF, BYTES, PLAIN),
};

const weir_otlp_message weir_otlp_key_value = {
    FIELD(KEY_VALUE_KEY, "key", SINGLE, STRING, PLAIN),
    VALUE(KEY_VALUE_VALUE, "value", SINGLE, PLAIN),
};

/* ---- Logs ---- */

static const char *const severities[] = {
    "SEVERITY_NUMBER_UNSPECIFIED",
#define FOUR(name) name, name "2", name "3", name "4"
    FOUR("SEVERITY_NUMBER_TRACE"), FOUR("SEVERITY_NUMBER_DEBUG"), FOUR("SEVERITY_NUMBER_INFO"),
    FOUR("SEVERITY_NUMBER_WARN"), FOUR("SEVERITY_NUMBER_ERROR"), FOUR("SEVERITY_NUMBER_FATAL"),
    NULL,
};

static const weir_otlp_message log_record = {
    .is_record = true,
    .is_item = true,
    FIELD(LOG_RECORD_TIME, "timeUnixNano", SINGLE, FIXED64, IS(TIME)),
    FIELD(LOG_RECORD_SEVERITY_NUMBER, "severityNumber", SINGLE, ENUM, IS(SEVERITY_NUMBER),
          .enum_names = severities),
    FIELD(LOG_RECORD_SEVERITY_TEXT, "severityText", SINGLE, STRING, IS(SEVERITY_TEXT)),
    VALUE(LOG_RECORD_BODY, "body", SINGLE, IS(BODY)),
    ATTRIBUTES(LOG_RECORD_ATTRIBUTES),
    DROPPED_ATTRIBUTES(LOG_RECORD_DROPPED_ATTRIBUTES),
    FIELD(LOG_RECORD_FLAGS, "flags", SINGLE, FIXED32, IS(FLAGS)),
    FIELD(LOG_RECORD_TRACE_ID, "traceId", SINGLE, TRACE_ID, IS(TRACE_ID)),
    FIELD(LOG_RECORD_SPAN_ID, "spanId", SINGLE, SPAN_ID, IS(SPAN_ID)),
    FIELD(LOG_RECORD_OBSERVED_TIME, "observedTimeUnixNano", SINGLE, FIXED64, IS(OBSERVED_TIME)),
    FIELD(LOG_RECORD_EVENT_NAME, "eventName", SINGLE, STRING, IS(EVENT_NAME)),
};

/* ---- Traces ---- */

static const char *const span_kinds[] = {
    "SPAN_KIND_UNSPECIFIED", "SPAN_KIND_INTERNAL", "SPAN_KIND_SERVER", "SPAN_KIND_CLIENT",
    "SPAN_KIND_PRODUCER", "SPAN_KIND_CONSUMER", NULL,
};

static const char *const status_codes[] = {
    "STATUS_CODE_UNSET", "STATUS_CODE_OK", "STATUS_CODE_ERROR", NULL,
};

static const weir_otlp_message span_event = {
    FIELD(EVENT_TIME, "timeUnixNano", SINGLE, FIXED64, IS(TIME)),
    FIELD(EVENT_NAME, "name", SINGLE, STRING, IS(NAME)),
    ATTRIBUTES(EVENT_ATTRIBUTES),
    DROPPED_ATTRIBUTES(EVENT_DROPPED_ATTRIBUTES),
};

static const weir_otlp_message span_link = {
    FIELD(LINK_TRACE_ID, "traceId", SINGLE, TRACE_ID, IS(TRACE_ID)),
    FIELD(LINK_SPAN_ID, "spanId", SINGLE, SPAN_ID, IS(SPAN_ID)),
    FIELD(LINK_TRACE_STATE, "traceState", SINGLE, STRING, IS(TRACE_STATE)),
    ATTRIBUTES(LINK_ATTRIBUTES),
    DROPPED_ATTRIBUTES(LINK_DROPPED_ATTRIBUTES),
    FIELD(LINK_FLAGS, "flags", SINGLE, FIXED32, IS(FLAGS)),
};

static const weir_otlp_message span_status = {
    FIELD(SPAN_STATUS_MESSAGE, "message", SINGLE, STRING, IS(STATUS_MESSAGE)),
    FIELD(SPAN_STATUS_CODE, "code", SINGLE, ENUM, IS(STATUS_CODE), .enum_names = status_codes),
};

static const weir_otlp_message span = {
    .is_record = true,
    .is_item = true,
    FIELD(SPAN_TRACE_ID, "traceId", SINGLE, TRACE_ID, IS(TRACE_ID)),
    FIELD(SPAN_SPAN_ID, "spanId", SINGLE, SPAN_ID, IS(SPAN_ID)),
    FIELD(SPAN_TRACE_STATE, "traceState", SINGLE, STRING, IS(TRACE_STATE)),
    FIELD(SPAN_PARENT_SPAN_ID, "parentSpanId", SINGLE, SPAN_ID, IS(PARENT_SPAN_ID)),
    FIELD(SPAN_NAME, "name", SINGLE, STRING, IS(NAME)),
    FIELD(SPAN_KIND, "kind", SINGLE, ENUM, IS(KIND), .enum_names = span_kinds),
    FIELD(SPAN_START_TIME, "startTimeUnixNano", SINGLE, FIXED64, .serves = WEIR_OTLP_SPAN_TIMES),
    FIELD(SPAN_END_TIME, "endTimeUnixNano", SINGLE, FIXED64, .serves = WEIR_OTLP_SPAN_TIMES),
    ATTRIBUTES(SPAN_ATTRIBUTES),
    DROPPED_ATTRIBUTES(SPAN_DROPPED_ATTRIBUTES),
    NESTED(SPAN_EVENTS, "events", REPEATED, span_event, PLAIN),
    FIELD(SPAN_DROPPED_EVENTS, "droppedEventsCount", SINGLE, UINT32, IS(DROPPED_EVENTS)),
    NESTED(SPAN_LINKS, "links", REPEATED, span_link, PLAIN),
    FIELD(SPAN_DROPPED_LINKS, "droppedLinksCount", SINGLE, UINT32, IS(DROPPED_LINKS)),
    NESTED(SPAN_STATUS, "status", SINGLE, span_status,
           .serves = BIT(STATUS_CODE) | BIT(STATUS_MESSAGE)),
    FIELD(SPAN_FLAGS, "flags", SINGLE, FIXED32, IS(FLAGS)),
};

/* ---- Metrics ---- */

static const char *const temporalities[] = {
    "AGGREGATION_TEMPORALITY_UNSPECIFIED", "AGGREGATION_TEMPORALITY_DELTA",
    "AGGREGATION_TEMPORALITY_CUMULATIVE", NULL,
};

static const weir_otlp_message exemplar = {
    .is_exemplar = true,
    FIELD(EXEMPLAR_TIME, "timeUnixNano", SINGLE, FIXED64, IS(TIME)),
    FIELD(EXEMPLAR_AS_DOUBLE, "asDouble", ONEOF, DOUBLE, IS(VALUE), MEASURES),
    FIELD(EXEMPLAR_SPAN_ID, "spanId", SINGLE, SPAN_ID, IS(SPAN_ID)),
    FIELD(EXEMPLAR_TRACE_ID, "traceId", SINGLE, TRACE_ID, IS(TRACE_ID)),
    FIELD(EXEMPLAR_AS_INT, "asInt", ONEOF, SFIXED64, IS(VALUE), MEASURES),
    ATTRIBUTES_NAMED(EXEMPLAR_ATTRIBUTES, "filteredAttributes"),
};

#define EXEMPLARS(number, ...) \
    .exemplars = WEIR_##number, NESTED(number, "exemplars", REPEATED, exemplar, __VA_ARGS__)

#define POINT(type)                                                                \
    .is_item = true,                                                               \
    FIELD(POINT_START_TIME, "startTimeUnixNano", SINGLE, FIXED64, IS(START_TIME)), \
    FIELD(POINT_TIME, "timeUnixNano", SINGLE, FIXED64, IS(TIME)),                  \
    FIELD(type##_POINT_FLAGS, "flags", SINGLE, UINT32, IS(FLAGS)),                 \
    ATTRIBUTES(type##_POINT_ATTRIBUTES)

static const weir_otlp_message number_point = {
    POINT(NUMBER),
    FIELD(NUMBER_POINT_AS_DOUBLE, "asDouble", ONEOF, DOUBLE, IS(VALUE), MEASURES),
    EXEMPLARS(NUMBER_POINT_EXEMPLARS, MEASURES),
    FIELD(NUMBER_POINT_AS_INT, "asInt", ONEOF, SFIXED64, IS(VALUE), MEASURES),
};

static const weir_otlp_message histogram_point = {
    POINT(HISTOGRAM),
    FIELD(HISTOGRAM_POINT_COUNT, "count", SINGLE, FIXED64, PLAIN),
    FIELD(HISTOGRAM_POINT_SUM, "sum", OPTIONAL, DOUBLE, MEASURES),
    FIELD(HISTOGRAM_POINT_BUCKET_COUNTS, "bucketCounts", PACKED, FIXED64, PLAIN),
    FIELD(HISTOGRAM_POINT_EXPLICIT_BOUNDS, "explicitBounds", PACKED, DOUBLE, MEASURES),
    EXEMPLARS(HISTOGRAM_POINT_EXEMPLARS, MEASURES),
    FIELD(HISTOGRAM_POINT_MIN, "min", OPTIONAL, DOUBLE, MEASURES),
    FIELD(HISTOGRAM_POINT_MAX, "max", OPTIONAL, DOUBLE, MEASURES),
};

static const weir_otlp_message buckets = {
    FIELD(BUCKETS_OFFSET, "offset", SINGLE, SINT32, PLAIN),
    FIELD(BUCKETS_COUNTS, "bucketCounts", PACKED, UINT64, PLAIN),
};

static const weir_otlp_message exponential_point = {
    POINT(EXPONENTIAL),
    FIELD(EXPONENTIAL_POINT_COUNT, "count", SINGLE, FIXED64, PLAIN),
    FIELD(EXPONENTIAL_POINT_SUM, "sum", OPTIONAL, DOUBLE, PLAIN),
    FIELD(EXPONENTIAL_POINT_SCALE, "scale", SINGLE, SINT32, PLAIN),
    FIELD(EXPONENTIAL_POINT_ZERO_COUNT, "zeroCount", SINGLE, FIXED64, PLAIN),
    NESTED(EXPONENTIAL_POINT_POSITIVE, "positive", SINGLE, buckets, PLAIN),
    NESTED(EXPONENTIAL_POINT_NEGATIVE, "negative", SINGLE, buckets, PLAIN),
    EXEMPLARS(EXPONENTIAL_POINT_EXEMPLARS, PLAIN),
    FIELD(EXPONENTIAL_POINT_MIN, "min", OPTIONAL, DOUBLE, PLAIN),
    FIELD(EXPONENTIAL_POINT_MAX, "max", OPTIONAL, DOUBLE, PLAIN),
    FIELD(EXPONENTIAL_POINT_ZERO_THRESHOLD, "zeroThreshold", SINGLE, DOUBLE, PLAIN),
};

static const weir_otlp_message quantile = {
    FIELD(QUANTILE_QUANTILE, "quantile", SINGLE, DOUBLE, PLAIN),
    FIELD(QUANTILE_VALUE, "value", SINGLE, DOUBLE, MEASURES),
};

static const weir_otlp_message summary_point = {
    POINT(SUMMARY),
    FIELD(SUMMARY_POINT_COUNT, "count", SINGLE, FIXED64, PLAIN),
    FIELD(SUMMARY_POINT_SUM, "sum", SINGLE, DOUBLE, MEASURES),
    NESTED(SUMMARY_POINT_QUANTILES, "quantileValues", REPEATED, quantile, MEASURES),
};

#define POINTS(type, point) \
    .metric_type = WEIR_METRIC_##type, NESTED(DATA_POINTS, "dataPoints", REPEATED, point, MEASURES)
#define TEMPORALITY_FIELD                                                            \
    FIELD(DATA_TEMPORALITY, "aggregationTemporality", SINGLE, ENUM, IS(TEMPORALITY), \
          .enum_names = temporalities)

static const weir_otlp_message gauge = {POINTS(GAUGE, number_point)};
static const weir_otlp_message sum = {
    POINTS(SUM, number_point),
    TEMPORALITY_FIELD,
    FIELD(DATA_IS_MONOTONIC, "isMonotonic", SINGLE, BOOL, IS(IS_MONOTONIC)),
};
static const weir_otlp_message histogram = {POINTS(HISTOGRAM, histogram_point), TEMPORALITY_FIELD};
static const weir_otlp_message exponential_histogram = {
    POINTS(EXPONENTIAL_HISTOGRAM, exponential_point),
    TEMPORALITY_FIELD,
};
static const weir_otlp_message summary = {POINTS(SUMMARY, summary_point)};

#define DATA(type, json, message, fields) \
    NESTED(METRIC_DATA_##type, json, ONEOF, message, .serves = BIT(METRIC_TYPE) | (fields), MEASURES)

static const weir_otlp_message metric = {
    .is_record = true,
    FIELD(METRIC_NAME, "name", SINGLE, STRING, IS(NAME)),
    FIELD(METRIC_DESCRIPTION, "description", SINGLE, STRING, IS(DESCRIPTION)),
    FIELD(METRIC_UNIT, "unit", SINGLE, STRING, IS(UNIT)),
    DATA(GAUGE, "gauge", gauge, 0),
    DATA(SUM, "sum", sum, BIT(TEMPORALITY) | BIT(IS_MONOTONIC)),
    DATA(HISTOGRAM, "histogram", histogram, BIT(TEMPORALITY)),
    DATA(EXPONENTIAL_HISTOGRAM, "exponentialHistogram", exponential_histogram, BIT(TEMPORALITY)),
    DATA(SUMMARY, "summary", summary, 0),
    ATTRIBUTES_NAMED(METRIC_METADATA, "metadata"),
};

/* ---- The envelope ---- */

static const weir_otlp_message entity_ref = {
    FIELD(ENTITY_REF_SCHEMA_URL, "schemaUrl", SINGLE, STRING, PLAIN),
    FIELD(ENTITY_REF_TYPE, "type", SINGLE, STRING, PLAIN),
    FIELD(ENTITY_REF_ID_KEYS, "idKeys", REPEATED, STRING, PLAIN),
    FIELD(ENTITY_REF_DESCRIPTION_KEYS, "descriptionKeys", REPEATED, STRING, PLAIN),
};

static const weir_otlp_message resource = {
    ATTRIBUTES(RESOURCE_ATTRIBUTES),
    DROPPED_ATTRIBUTES(RESOURCE_DROPPED_ATTRIBUTES),
    NESTED(RESOURCE_ENTITY_REFS, "entityRefs", REPEATED, entity_ref, PLAIN),
};

static const weir_otlp_message scope = {
    FIELD(SCOPE_NAME, "name", SINGLE, STRING, IS(NAME)),
    FIELD(SCOPE_VERSION, "version", SINGLE, STRING, IS(VERSION)),
    ATTRIBUTES(SCOPE_ATTRIBUTES),
    DROPPED_ATTRIBUTES(SCOPE_DROPPED_ATTRIBUTES),
};

#define DEFINE_REQUEST(record, resources, scopes, records)                                        \
    static const weir_otlp_message record##_scope_group = {                                       \
        NESTED(SCOPE_GROUP_SCOPE, "scope", SINGLE, scope,                                         \
               .serves = BIT(NAME) | BIT(VERSION) | BIT(ATTRIBUTE) | BIT(DROPPED_ATTRIBUTES)),    \
        NESTED(SCOPE_GROUP_RECORDS, records, REPEATED, record, PLAIN),                            \
        FIELD(SCOPE_GROUP_SCHEMA_URL, "schemaUrl", SINGLE, STRING, IS(SCHEMA_URL)),               \
    };                                                                                            \
    static const weir_otlp_message record##_resource_group = {                                    \
        .is_resource_group = true,                                                                \
        NESTED(RESOURCE_GROUP_RESOURCE, "resource", SINGLE, resource,                             \
               .serves = BIT(ATTRIBUTE) | BIT(DROPPED_ATTRIBUTES)),                               \
        NESTED(RESOURCE_GROUP_SCOPES, scopes, REPEATED, record##_scope_group, PLAIN),             \
        FIELD(RESOURCE_GROUP_SCHEMA_URL, "schemaUrl", SINGLE, STRING, IS(SCHEMA_URL)),            \
    };                                                                                            \
    static const weir_otlp_message record##_request = {                                           \
        NESTED(REQUEST_RESOURCES, resources, REPEATED, record##_resource_group, PLAIN),           \
    }

DEFINE_REQUEST(log_record, "resourceLogs", "scopeLogs", "logRecords");
DEFINE_REQUEST(span, "resourceSpans", "scopeSpans", "spans");
DEFINE_REQUEST(metric, "resourceMetrics", "scopeMetrics", "metrics");
/* clang-format on */

const weir_otlp_message *weir_otlp_request(weir_signal signal)
{
    static const weir_otlp_message *const requests[WEIR_SIGNAL_COUNT] = {
        &log_record_request, &span_request, &metric_request};
    return requests[signal];
}

bool weir_otlp_next_packed(weir_otlp_kind kind, weir_str *rest, uint64_t *bits)
{
    size_t size = sizeof *bits;
    if (WEIR_OTLP_WIRE_TYPE(kind) == WEIR_PB_FIXED64) {
        if (rest->len < size) return false;
        *bits = weir_load_u64(rest->ptr);
    } else {
        const char *next = weir_pb_read_varint(rest->ptr, rest->ptr + rest->len, bits);
        if (next == NULL) return false;
        size = (size_t)(next - rest->ptr);
    }
    *rest = weir_str_skip(*rest, size);
    return true;
}

void weir_otlp_write_bits(weir_writer *writer, weir_pb_type type, uint64_t bits)
{
    if (type == WEIR_PB_VARINT)
        weir_pb_write_raw_varint(writer, bits);
    else
        weir_write(writer, &bits, type == WEIR_PB_FIXED32 ? sizeof(uint32_t) : sizeof(uint64_t));
}

void weir_otlp_write_field(weir_writer *writer, weir_pb_field field)
{
    if ((field.tag & 7) == WEIR_PB_BYTES) {
        weir_pb_write_bytes(writer, field.tag >> 3, field.bytes);
    } else {
        weir_pb_write_raw_varint(writer, field.tag);
        weir_otlp_write_bits(writer, field.tag & 7, field.value);
    }
}

weir_status weir_otlp_fail_at(const weir_otlp_trail *trail, weir_signal signal, weir_error *err)
{
    char place[WEIR_OTLP_TRAIL_STEPS * 64] = ""; /* No name and index are longer than that. */
    char *at = place;
    for (size_t i = 0; i < WEIR_MIN(trail->count, WEIR_OTLP_TRAIL_STEPS); i++) {
        struct weir_otlp_step step = trail->steps[(trail->count - 1 - i) % WEIR_OTLP_TRAIL_STEPS];
        at = stpcpy(stpcpy(at, i == 0 ? " at " : "."), step.field->name.ptr);
        if (step.index != WEIR_OTLP_NO_INDEX) at += sprintf(at, "[%zu]", step.index);
    }
    return weir_fail_within(err, WEIR_INVALID, "invalid OTLP %s request%s%s",
                            weir_signal_name(signal), place,
                            trail->count > WEIR_OTLP_TRAIL_STEPS ? "..." : "");
}

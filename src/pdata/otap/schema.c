/* The tables of otel-arrow's docs/otap-spec.md, with the field numbers of opentelemetry-proto. */
#include "pdata/otap/schema.h"

enum {
    REQUIRED = WEIR_OTAP_REQUIRED,
    DICTIONARY = WEIR_OTAP_DICTIONARY,
    PRESENCE = WEIR_OTAP_PRESENCE,
    EQUALITY = WEIR_OTAP_EQUALITY,
    LIST = WEIR_OTAP_LIST,
    ITEM = WEIR_OTAP_ITEM,
    CBOR = WEIR_OTAP_CBOR,
    MEASURE = WEIR_OTAP_MEASURE,
    DATA = WEIR_OTAP_WITHIN_DATA,
};

#define WEIR_FIELD_NONE WEIR_FIELD_COUNT
#define WEIR_LEVEL_NONE WEIR_LEVEL_COUNT

#define MEMBER(group, name, type, flags, within, number, coding, field) \
    {group,  name,   WEIR_OTAP_##type,      flags,                      \
     within, number, WEIR_OTAP_AS_##coding, WEIR_FIELD_##field}
#define COLUMN(name, type, flags, number, coding, field) \
    MEMBER(NULL, name, type, flags, 0, number, coding, field)

#define ANY_VALUE(group, within, field)                                         \
    MEMBER(group, "type", U8, REQUIRED, within, 0, ANY_VALUE, field),           \
        MEMBER(group, "str", UTF8, DICTIONARY, within, 1, ANY_VALUE, NONE),     \
        MEMBER(group, "int", I64, DICTIONARY, within, 3, ANY_VALUE, NONE),      \
        MEMBER(group, "double", F64, 0, within, 4, ANY_VALUE, NONE),            \
        MEMBER(group, "bool", BOOL, 0, within, 2, ANY_VALUE, NONE),             \
        MEMBER(group, "bytes", BINARY, DICTIONARY, within, 7, ANY_VALUE, NONE), \
        MEMBER(group, "ser", BINARY, DICTIONARY | CBOR, within, 0, ANY_VALUE, NONE)

#define DROPPED_ATTRIBUTES(number) \
    COLUMN("dropped_attributes_count", U32, 0, number, VARINT, DROPPED_ATTRIBUTES)

#define POINT_TIMES                                                       \
    COLUMN("start_time_unix_nano", TIMESTAMP, 0, 2, FIXED64, START_TIME), \
        COLUMN("time_unix_nano", TIMESTAMP, 0, 3, FIXED64, TIME)

#define BUCKETS(group, within)                                \
    MEMBER(group, "offset", I32, 0, within, 1, ZIGZAG, NONE), \
        MEMBER(group, "bucket_counts", U64, LIST, within, 2, VARINT, NONE)

static const weir_otap_column_schema resources[] = {
    MEMBER("resource", "dropped_attributes_count", U32, 0, 1, 2, VARINT, DROPPED_ATTRIBUTES),
    MEMBER("resource", "schema_url", UTF8, DICTIONARY, 0, 3, BYTES, SCHEMA_URL),
};

static const weir_otap_column_schema scopes[] = {
    MEMBER("scope", "name", UTF8, DICTIONARY, 1, 1, BYTES, NAME),
    MEMBER("scope", "version", UTF8, DICTIONARY, 1, 2, BYTES, VERSION),
    MEMBER("scope", "dropped_attributes_count", U32, 0, 1, 4, VARINT, DROPPED_ATTRIBUTES),
    COLUMN("schema_url", UTF8, DICTIONARY, 3, BYTES, SCHEMA_URL),
};

static const weir_otap_column_schema attributes[] = {
    ANY_VALUE(NULL, 2, NONE),
    COLUMN("key", UTF8, REQUIRED | DICTIONARY, 1, BYTES, NONE),
};

static const weir_otap_column_schema logs[] = {
    ANY_VALUE("body", 5, BODY),
    COLUMN("time_unix_nano", TIMESTAMP, 0, 1, FIXED64, TIME),
    COLUMN("severity_number", I32, DICTIONARY, 2, VARINT, SEVERITY_NUMBER),
    COLUMN("severity_text", UTF8, DICTIONARY, 3, BYTES, SEVERITY_TEXT),
    DROPPED_ATTRIBUTES(7),
    COLUMN("flags", U32, 0, 8, FIXED32, FLAGS),
    COLUMN("trace_id", TRACE_ID, DICTIONARY, 9, BYTES, TRACE_ID),
    COLUMN("span_id", SPAN_ID, DICTIONARY, 10, BYTES, SPAN_ID),
    COLUMN("observed_time_unix_nano", TIMESTAMP, 0, 11, FIXED64, OBSERVED_TIME),
    COLUMN("event_name", UTF8, DICTIONARY, 12, BYTES, EVENT_NAME),
};

static const weir_otap_column_schema spans[] = {
    COLUMN("trace_id", TRACE_ID, REQUIRED, 1, BYTES, TRACE_ID),
    COLUMN("span_id", SPAN_ID, REQUIRED, 2, BYTES, SPAN_ID),
    COLUMN("trace_state", UTF8, DICTIONARY, 3, BYTES, TRACE_STATE),
    COLUMN("parent_span_id", SPAN_ID, 0, 4, BYTES, PARENT_SPAN_ID),
    COLUMN("name", UTF8, REQUIRED | DICTIONARY, 5, BYTES, NAME),
    COLUMN("kind", I32, DICTIONARY, 6, VARINT, KIND),
    COLUMN("start_time_unix_nano", TIMESTAMP, REQUIRED, 7, FIXED64, START_TIME),
    COLUMN("duration_time_unix_nano", DURATION, REQUIRED | DICTIONARY, 8, END_TIME, DURATION),
    DROPPED_ATTRIBUTES(10),
    COLUMN("dropped_events_count", U32, 0, 12, VARINT, DROPPED_EVENTS),
    COLUMN("dropped_links_count", U32, 0, 14, VARINT, DROPPED_LINKS),
    MEMBER("status", "status_message", UTF8, DICTIONARY, 15, 2, BYTES, STATUS_MESSAGE),
    MEMBER("status", "code", I32, DICTIONARY, 15, 3, VARINT, STATUS_CODE),
    COLUMN("flags", U32, 0, 16, FIXED32, FLAGS),
};

static const weir_otap_column_schema events[] = {
    COLUMN("time_unix_nano", TIMESTAMP, 0, 1, FIXED64, TIME),
    COLUMN("name", UTF8, REQUIRED | DICTIONARY | EQUALITY, 2, BYTES, NAME),
    DROPPED_ATTRIBUTES(4),
};

static const weir_otap_column_schema links[] = {
    COLUMN("trace_id", TRACE_ID, REQUIRED | DICTIONARY | EQUALITY, 1, BYTES, TRACE_ID),
    COLUMN("span_id", SPAN_ID, REQUIRED | DICTIONARY, 2, BYTES, SPAN_ID),
    COLUMN("trace_state", UTF8, DICTIONARY, 3, BYTES, TRACE_STATE),
    DROPPED_ATTRIBUTES(5),
    COLUMN("flags", U32, 0, 6, FIXED32, FLAGS),
};

static const weir_otap_column_schema metrics[] = {
    COLUMN("metric_type", U8, REQUIRED, 0, METRIC_TYPE, METRIC_TYPE),
    COLUMN("name", UTF8, REQUIRED | DICTIONARY, 1, BYTES, NAME),
    COLUMN("description", UTF8, DICTIONARY, 2, BYTES, DESCRIPTION),
    COLUMN("unit", UTF8, DICTIONARY, 3, BYTES, UNIT),
    MEMBER(NULL, "aggregation_temporality", I32, DICTIONARY, DATA, 2, VARINT, TEMPORALITY),
    MEMBER(NULL, "is_monotonic", BOOL, 0, DATA, 3, VARINT, IS_MONOTONIC),
};

static const weir_otap_column_schema number_points[] = {
    COLUMN("int_value", I64, PRESENCE | MEASURE, 6, FIXED64, VALUE),
    COLUMN("double_value", F64, PRESENCE | MEASURE, 4, FIXED64, VALUE),
    POINT_TIMES,
    COLUMN("flags", U32, 0, 8, VARINT, FLAGS),
};

static const weir_otap_column_schema histogram_points[] = {
    POINT_TIMES,
    COLUMN("count", U64, 0, 4, FIXED64, NONE),
    COLUMN("sum", F64, PRESENCE | MEASURE, 5, FIXED64, NONE),
    COLUMN("bucket_counts", U64, LIST, 6, FIXED64, NONE),
    COLUMN("explicit_bounds", F64, LIST | MEASURE, 7, FIXED64, NONE),
    COLUMN("flags", U32, 0, 10, VARINT, FLAGS),
    COLUMN("min", F64, PRESENCE | MEASURE, 11, FIXED64, NONE),
    COLUMN("max", F64, PRESENCE | MEASURE, 12, FIXED64, NONE),
};

static const weir_otap_column_schema exponential_points[] = {
    POINT_TIMES,
    COLUMN("count", U64, 0, 4, FIXED64, NONE),
    COLUMN("sum", F64, PRESENCE, 5, FIXED64, NONE),
    COLUMN("scale", I32, 0, 6, ZIGZAG, NONE),
    COLUMN("zero_count", U64, 0, 7, FIXED64, NONE),
    BUCKETS("positive", 8),
    BUCKETS("negative", 9),
    COLUMN("flags", U32, 0, 10, VARINT, FLAGS),
    COLUMN("min", F64, PRESENCE, 12, FIXED64, NONE),
    COLUMN("max", F64, PRESENCE, 13, FIXED64, NONE),
    COLUMN("zero_threshold", F64, 0, 14, FIXED64, NONE),
};

static const weir_otap_column_schema summary_points[] = {
    POINT_TIMES,
    COLUMN("count", U64, 0, 4, FIXED64, NONE),
    COLUMN("sum", F64, MEASURE, 5, FIXED64, NONE),
    MEMBER("quantile", "quantile", F64, ITEM, 6, 1, FIXED64, NONE),
    MEMBER("quantile", "value", F64, ITEM | MEASURE, 6, 2, FIXED64, NONE),
    COLUMN("flags", U32, 0, 8, VARINT, FLAGS),
};

static const weir_otap_column_schema exemplars[] = {
    COLUMN("int_value", I64, PRESENCE | EQUALITY | MEASURE, 6, FIXED64, VALUE),
    COLUMN("double_value", F64, PRESENCE | EQUALITY | MEASURE, 3, FIXED64, VALUE),
    COLUMN("time_unix_nano", TIMESTAMP, REQUIRED, 2, FIXED64, TIME),
    COLUMN("span_id", SPAN_ID, REQUIRED | DICTIONARY, 4, BYTES, SPAN_ID),
    COLUMN("trace_id", TRACE_ID, REQUIRED | DICTIONARY, 5, BYTES, TRACE_ID),
};

enum {
    IN_LOGS = 1 << WEIR_LOGS,
    IN_TRACES = 1 << WEIR_TRACES,
    IN_METRICS = 1 << WEIR_METRICS,
    IN_ALL = IN_LOGS | IN_TRACES | IN_METRICS,
};

#define TABLE(id, name, payload_type, kind, signals, parent, attrs, level, id_bytes, within, \
              number, columns)                                                               \
    [WEIR_OTAP_##id] = {name,                                                                \
                        payload_type,                                                        \
                        WEIR_OTAP_KIND_##kind,                                               \
                        IN_##signals,                                                        \
                        WEIR_OTAP_##parent,                                                  \
                        WEIR_OTAP_##attrs,                                                   \
                        WEIR_LEVEL_##level,                                                  \
                        id_bytes,                                                            \
                        within,                                                              \
                        number,                                                              \
                        WEIR_COUNT_OF(columns),                                              \
                        columns}
#define ATTRS(id, name, payload_type, signals, parent, within, number)                            \
    TABLE(id, name, payload_type, ATTRIBUTES, signals, parent, NO_TABLE, NONE, 0, within, number, \
          attributes)
#define POINTS(prefix, name, payload_type, columns)                                                \
    TABLE(prefix##_POINTS, name, payload_type, POINTS, METRICS, METRICS, prefix##_ATTRS, POINT, 4, \
          DATA, 1, columns)
#define EXEMPLARS(prefix, name, payload_type, number)                                \
    TABLE(prefix##_EXEMPLARS, name, payload_type, DETAILS, METRICS, prefix##_POINTS, \
          prefix##_EXEMPLAR_ATTRS, EXEMPLAR, 4, 0, number, exemplars)

const weir_otap_table_schema weir_otap_schemas[WEIR_OTAP_TABLE_COUNT] = {
    TABLE(RESOURCES, "resource", 0, GROUP, ALL, NO_TABLE, RESOURCE_ATTRS, RESOURCE, 2, 0, 1,
          resources),
    ATTRS(RESOURCE_ATTRS, "RESOURCE_ATTRS", 1, ALL, RESOURCES, 1, 1),
    TABLE(SCOPES, "scope", 0, GROUP, ALL, RESOURCES, SCOPE_ATTRS, SCOPE, 2, 0, 2, scopes),
    ATTRS(SCOPE_ATTRS, "SCOPE_ATTRS", 2, ALL, SCOPES, 1, 3),

    TABLE(LOGS, "LOGS", 30, ROOT, LOGS, SCOPES, LOG_ATTRS, RECORD, 2, 0, 2, logs),
    ATTRS(LOG_ATTRS, "LOG_ATTRS", 31, LOGS, LOGS, 0, 6),

    TABLE(SPANS, "SPANS", 40, ROOT, TRACES, SCOPES, SPAN_ATTRS, RECORD, 2, 0, 2, spans),
    ATTRS(SPAN_ATTRS, "SPAN_ATTRS", 41, TRACES, SPANS, 0, 9),
    TABLE(EVENTS, "SPAN_EVENTS", 42, DETAILS, TRACES, SPANS, EVENT_ATTRS, EVENT, 4, 0, 11, events),
    ATTRS(EVENT_ATTRS, "SPAN_EVENT_ATTRS", 44, TRACES, EVENTS, 0, 3),
    TABLE(LINKS, "SPAN_LINKS", 43, DETAILS, TRACES, SPANS, LINK_ATTRS, LINK, 4, 0, 13, links),
    ATTRS(LINK_ATTRS, "SPAN_LINK_ATTRS", 45, TRACES, LINKS, 0, 4),

    TABLE(METRICS, "UNIVARIATE_METRICS", 10, ROOT, METRICS, SCOPES, METRIC_ATTRS, RECORD, 2, 0, 2,
          metrics),
    ATTRS(METRIC_ATTRS, "METRIC_ATTRS", 26, METRICS, METRICS, 0, 12),

    POINTS(NUMBER, "NUMBER_DATA_POINTS", 11, number_points),
    ATTRS(NUMBER_ATTRS, "NUMBER_DP_ATTRS", 15, METRICS, NUMBER_POINTS, 0, 7),
    EXEMPLARS(NUMBER, "NUMBER_DP_EXEMPLARS", 19, 5),
    ATTRS(NUMBER_EXEMPLAR_ATTRS, "NUMBER_DP_EXEMPLAR_ATTRS", 22, METRICS, NUMBER_EXEMPLARS, 0, 7),

    POINTS(HISTOGRAM, "HISTOGRAM_DATA_POINTS", 13, histogram_points),
    ATTRS(HISTOGRAM_ATTRS, "HISTOGRAM_DP_ATTRS", 17, METRICS, HISTOGRAM_POINTS, 0, 9),
    EXEMPLARS(HISTOGRAM, "HISTOGRAM_DP_EXEMPLARS", 20, 8),
    ATTRS(HISTOGRAM_EXEMPLAR_ATTRS, "HISTOGRAM_DP_EXEMPLAR_ATTRS", 23, METRICS, HISTOGRAM_EXEMPLARS,
          0, 7),

    POINTS(EXPONENTIAL, "EXP_HISTOGRAM_DATA_POINTS", 14, exponential_points),
    ATTRS(EXPONENTIAL_ATTRS, "EXP_HISTOGRAM_DP_ATTRS", 18, METRICS, EXPONENTIAL_POINTS, 0, 1),
    EXEMPLARS(EXPONENTIAL, "EXP_HISTOGRAM_DP_EXEMPLARS", 21, 11),
    ATTRS(EXPONENTIAL_EXEMPLAR_ATTRS, "EXP_HISTOGRAM_DP_EXEMPLAR_ATTRS", 24, METRICS,
          EXPONENTIAL_EXEMPLARS, 0, 7),

    POINTS(SUMMARY, "SUMMARY_DATA_POINTS", 12, summary_points),
    ATTRS(SUMMARY_ATTRS, "SUMMARY_DP_ATTRS", 16, METRICS, SUMMARY_POINTS, 0, 7),
};

_Static_assert(WEIR_COUNT_OF(logs) == WEIR_OTAP_MAX_COLUMNS, "logs have the most columns");

weir_otap_table_id weir_otap_find_table(weir_signal signal, uint64_t payload_type)
{
    for (weir_otap_table_id id = WEIR_OTAP_LOGS; id < WEIR_OTAP_TABLE_COUNT; id++)
        if (weir_otap_schemas[id].payload_type == payload_type && weir_otap_signal_has(signal, id))
            return id;
    return WEIR_OTAP_NO_TABLE;
}

weir_otap_table_id weir_otap_level_table(weir_signal signal, weir_level level, unsigned id)
{
    while (id < WEIR_OTAP_TABLE_COUNT &&
           (weir_otap_schemas[id].level != level || !weir_otap_signal_has(signal, id)))
        id++;
    return id;
}

int weir_otap_find_column(const weir_otap_table_schema *schema, weir_str group, weir_str name)
{
    for (int i = 0; i < schema->column_count; i++) {
        const weir_otap_column_schema *column = &schema->columns[i];
        if (weir_str_is(name, column->name) && weir_str_is(group, column->group)) return i;
    }
    return -1;
}

int weir_otap_field_column(const weir_otap_table_schema *schema, weir_field field)
{
    for (int i = 0; i < schema->column_count; i++)
        if (schema->columns[i].field == field) return i;
    return -1;
}

const weir_otap_metric_schema *weir_otap_metric(uint64_t metric_type)
{
    static const weir_otap_metric_schema types[] = {
        [WEIR_METRIC_EMPTY] = {0, WEIR_OTAP_NO_TABLE, false, false},
        [WEIR_METRIC_GAUGE] = {5, WEIR_OTAP_NUMBER_POINTS, false, false},
        [WEIR_METRIC_SUM] = {7, WEIR_OTAP_NUMBER_POINTS, true, true},
        [WEIR_METRIC_HISTOGRAM] = {9, WEIR_OTAP_HISTOGRAM_POINTS, true, false},
        [WEIR_METRIC_EXPONENTIAL_HISTOGRAM] = {10, WEIR_OTAP_EXPONENTIAL_POINTS, true, false},
        [WEIR_METRIC_SUMMARY] = {11, WEIR_OTAP_SUMMARY_POINTS, false, false},
    };
    return &types[metric_type < WEIR_COUNT_OF(types) ? metric_type : WEIR_METRIC_EMPTY];
}

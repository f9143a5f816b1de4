#include "opl/names.h"

enum {
    LOGS = 1 << WEIR_LOGS,
    TRACES = 1 << WEIR_TRACES,
    METRICS = 1 << WEIR_METRICS,
    ALL = WEIR_OPL_ALL_SIGNALS,
};

#define FIELD(name, level, signals, field, ...) \
    {name, WEIR_LEVEL_##level, signals, WEIR_FIELD_##field, __VA_ARGS__}

/* Children come first, so that their fields hide their record's. */
static const opl_field fields[] = {
    FIELD("time_unix_nano", POINT, METRICS, TIME, OPL_TIMESTAMP, INT64_MAX),
    FIELD("start_time_unix_nano", POINT, METRICS, START_TIME, OPL_TIMESTAMP, INT64_MAX),
    FIELD("flags", POINT, METRICS, FLAGS, OPL_INT, UINT32_MAX),
    FIELD("value", POINT, METRICS, VALUE, OPL_INT | OPL_DOUBLE),

    FIELD("name", EVENT, TRACES, NAME, OPL_STRING),
    FIELD("time_unix_nano", EVENT, TRACES, TIME, OPL_TIMESTAMP),
    FIELD("dropped_attributes_count", EVENT, TRACES, DROPPED_ATTRIBUTES, OPL_INT),

    FIELD("trace_id", LINK, TRACES, TRACE_ID, OPL_BYTES),
    FIELD("span_id", LINK, TRACES, SPAN_ID, OPL_BYTES),
    FIELD("trace_state", LINK, TRACES, TRACE_STATE, OPL_STRING),
    FIELD("flags", LINK, TRACES, FLAGS, OPL_INT),
    FIELD("dropped_attributes_count", LINK, TRACES, DROPPED_ATTRIBUTES, OPL_INT),

    FIELD("time_unix_nano", RECORD, LOGS, TIME, OPL_TIMESTAMP, INT64_MAX),
    FIELD("observed_time_unix_nano", RECORD, LOGS, OBSERVED_TIME, OPL_TIMESTAMP, INT64_MAX),
    FIELD("severity_text", RECORD, LOGS, SEVERITY_TEXT, OPL_STRING),
    FIELD("severity_number", RECORD, LOGS, SEVERITY_NUMBER, OPL_INT, INT32_MAX),
    FIELD("body", RECORD, LOGS, BODY, OPL_STORED),
    FIELD("event_name", RECORD, LOGS, EVENT_NAME, OPL_STRING),
    FIELD("trace_id", RECORD, LOGS | TRACES, TRACE_ID, OPL_BYTES, 16),
    FIELD("span_id", RECORD, LOGS | TRACES, SPAN_ID, OPL_BYTES, 8),
    FIELD("flags", RECORD, LOGS | TRACES, FLAGS, OPL_INT, UINT32_MAX),
    FIELD("dropped_attributes_count", RECORD, LOGS | TRACES, DROPPED_ATTRIBUTES, OPL_INT,
          UINT32_MAX),
    FIELD("name", RECORD, TRACES | METRICS, NAME, OPL_STRING),
    FIELD("parent_span_id", RECORD, TRACES, PARENT_SPAN_ID, OPL_BYTES, 8),
    FIELD("trace_state", RECORD, TRACES, TRACE_STATE, OPL_STRING),
    FIELD("kind", RECORD, TRACES, KIND, OPL_INT, INT32_MAX),
    FIELD("start_time_unix_nano", RECORD, TRACES, START_TIME, OPL_TIMESTAMP, INT64_MAX),
    FIELD("duration_time_unix_nano", RECORD, TRACES, DURATION, OPL_DURATION, INT64_MAX),
    FIELD("status.code", RECORD, TRACES, STATUS_CODE, OPL_INT, INT32_MAX),
    FIELD("status.message", RECORD, TRACES, STATUS_MESSAGE, OPL_STRING),
    FIELD("dropped_events_count", RECORD, TRACES, DROPPED_EVENTS, OPL_INT, UINT32_MAX),
    FIELD("dropped_links_count", RECORD, TRACES, DROPPED_LINKS, OPL_INT, UINT32_MAX),
    FIELD("description", RECORD, METRICS, DESCRIPTION, OPL_STRING),
    FIELD("unit", RECORD, METRICS, UNIT, OPL_STRING),
    FIELD("metric_type", RECORD, METRICS, METRIC_TYPE, OPL_INT, .read_only = true),
    FIELD("aggregation_temporality", RECORD, METRICS, TEMPORALITY, OPL_INT, INT32_MAX),
    FIELD("is_monotonic", RECORD, METRICS, IS_MONOTONIC, OPL_BOOL),

    FIELD("schema_url", SCOPE, ALL, SCHEMA_URL, OPL_STRING),
    FIELD("instrumentation_scope.name", SCOPE, ALL, NAME, OPL_STRING),
    FIELD("instrumentation_scope.version", SCOPE, ALL, VERSION, OPL_STRING),
    FIELD("instrumentation_scope.dropped_attributes_count", SCOPE, ALL, DROPPED_ATTRIBUTES, OPL_INT,
          UINT32_MAX),
    FIELD("resource.schema_url", RESOURCE, ALL, SCHEMA_URL, OPL_STRING),
    FIELD("resource.dropped_attributes_count", RESOURCE, ALL, DROPPED_ATTRIBUTES, OPL_INT,
          UINT32_MAX),
};

const opl_field *weir_opl_field_named(weir_str name, weir_level level, unsigned signals,
                                      weir_suggestion *suggestion)
{
    for (const opl_field *field = fields; field < fields + WEIR_COUNT_OF(fields); field++) {
        if ((field->signals & signals) == 0) continue;
        if (field->level > WEIR_LEVEL_RECORD && field->level != level) continue;
        if (weir_str_is(name, field->name)) return field;
        if (suggestion != NULL) weir_suggestion_offer(suggestion, field->name);
    }
    return NULL;
}

bool weir_opl_rows_named(weir_str name, weir_level level, unsigned signals,
                         weir_suggestion *suggestion, opl_rows *out)
{
    const struct {
        const char *name;
        unsigned signals;
        opl_rows rows;
    } all[] = {
        {"attributes", ALL, {level, true}},
        {"resource.attributes", ALL, {WEIR_LEVEL_RESOURCE, true}},
        {"instrumentation_scope.attributes", ALL, {WEIR_LEVEL_SCOPE, true}},
        {"data_points", METRICS, {WEIR_LEVEL_POINT}},
        {"events", TRACES, {WEIR_LEVEL_EVENT}},
        {"links", TRACES, {WEIR_LEVEL_LINK}},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(all); i++) {
        if ((all[i].signals & signals) == 0) continue;
        if (weir_str_is(name, all[i].name)) {
            *out = all[i].rows;
            return true;
        }
        if (suggestion != NULL) weir_suggestion_offer(suggestion, all[i].name);
    }
    return false;
}

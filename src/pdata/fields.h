/* The OpenTelemetry data model as a batch offers it: levels of rows, and their fields. */
#pragma once

#include "base/str.h"

typedef enum weir_signal { WEIR_LOGS, WEIR_TRACES, WEIR_METRICS, WEIR_SIGNAL_COUNT } weir_signal;

/* Resources hold scopes, which hold records: log records, spans or metrics. A metric holds points,
 * of whatever type, and a point holds exemplars. A span holds events and links. */
typedef enum weir_level {
    WEIR_LEVEL_RESOURCE,
    WEIR_LEVEL_SCOPE,
    WEIR_LEVEL_RECORD,
    WEIR_LEVEL_POINT,
    WEIR_LEVEL_EVENT,
    WEIR_LEVEL_LINK,
    WEIR_LEVEL_EXEMPLAR,
    WEIR_LEVEL_COUNT,
} weir_level;

/* Of any level but that of resources. */
static inline weir_level weir_level_parent(weir_level level)
{
    if (level == WEIR_LEVEL_EXEMPLAR) return WEIR_LEVEL_POINT;
    return level > WEIR_LEVEL_RECORD ? WEIR_LEVEL_RECORD : (weir_level)(level - 1);
}

typedef enum weir_metric_type {
    WEIR_METRIC_EMPTY,
    WEIR_METRIC_GAUGE,
    WEIR_METRIC_SUM,
    WEIR_METRIC_HISTOGRAM,
    WEIR_METRIC_EXPONENTIAL_HISTOGRAM,
    WEIR_METRIC_SUMMARY,
} weir_metric_type;

/* Neither form can tell an unset scalar from a zero one, so both read as missing: 0, false, "",
 * and an id that is all zeros or of the wrong length. The exceptions are marked "always". A field
 * that a level does not have is missing too. */
typedef enum weir_field {
    WEIR_FIELD_ATTRIBUTE, /* Any level, by key; a metric's are its metadata. Of equal keys, the
                             last. */
    WEIR_FIELD_DROPPED_ATTRIBUTES, /* Always. Resource, scope, log, span, event, link. */
    WEIR_FIELD_SCHEMA_URL,         /* Resource, scope. */
    WEIR_FIELD_NAME,               /* Scope, span, metric, event. */
    WEIR_FIELD_VERSION,            /* Scope. */
    WEIR_FIELD_TIME,               /* Always. Log, point, event, exemplar. */
    WEIR_FIELD_OBSERVED_TIME,      /* Always. Log. */
    WEIR_FIELD_START_TIME,         /* Always. Span, point. */
    WEIR_FIELD_DURATION,           /* Always. Span. Setting the start time keeps it. */
    WEIR_FIELD_TRACE_ID,           /* Log, span, link, exemplar. */
    WEIR_FIELD_SPAN_ID,            /* Log, span, link, exemplar. */
    WEIR_FIELD_PARENT_SPAN_ID,     /* Span. */
    WEIR_FIELD_TRACE_STATE,        /* Span, link. */
    WEIR_FIELD_FLAGS,              /* Log, span, point, link. */
    WEIR_FIELD_SEVERITY_NUMBER,    /* Log. */
    WEIR_FIELD_SEVERITY_TEXT,      /* Log. */
    WEIR_FIELD_EVENT_NAME,         /* Log. */
    WEIR_FIELD_BODY,               /* Log. Any type; an unset or empty body is WEIR_TYPE_EMPTY. */
    WEIR_FIELD_KIND,               /* Span. */
    WEIR_FIELD_STATUS_CODE,        /* Span. */
    WEIR_FIELD_STATUS_MESSAGE,     /* Span. */
    WEIR_FIELD_DROPPED_EVENTS,     /* Always. Span. */
    WEIR_FIELD_DROPPED_LINKS,      /* Always. Span. */
    WEIR_FIELD_DESCRIPTION,        /* Metric. */
    WEIR_FIELD_UNIT,               /* Metric. */
    WEIR_FIELD_METRIC_TYPE,        /* Always. Metric; cannot be set. */
    WEIR_FIELD_TEMPORALITY,        /* Sums and both histograms. */
    WEIR_FIELD_IS_MONOTONIC,       /* Always, for sums. */
    WEIR_FIELD_VALUE,              /* Number point, exemplar: int or double, zero included. */
    WEIR_FIELD_COUNT,
} weir_field;

/* Something that can be read or set on each row of a level. */
typedef struct weir_path {
    weir_level level;
    weir_field field;
    weir_str key; /* For WEIR_FIELD_ATTRIBUTE. */
} weir_path;

/* "logs", "traces" or "metrics". */
static inline const char *weir_signal_name(weir_signal signal)
{
    return signal == WEIR_LOGS ? "logs" : signal == WEIR_TRACES ? "traces" : "metrics";
}

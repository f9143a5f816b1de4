/* The field numbers of OTLP's messages (https://github.com/open-telemetry/opentelemetry-proto).
 * A comment gives the wire encoding where it is not length-delimited. */
#pragma once

/* The envelope, which is the same for all three signals. */
enum { WEIR_REQUEST_RESOURCES = 1 };

enum { /* ResourceLogs, ResourceSpans, ResourceMetrics. */
       WEIR_RESOURCE_GROUP_RESOURCE = 1,
       WEIR_RESOURCE_GROUP_SCOPES = 2,
       WEIR_RESOURCE_GROUP_SCHEMA_URL = 3,
       WEIR_RESOURCE_GROUP_LEGACY_SCOPES = 1000, /* Where the scopes were before OTLP 0.15. */
};

enum { /* ScopeLogs, ScopeSpans, ScopeMetrics. */
       WEIR_SCOPE_GROUP_SCOPE = 1,
       WEIR_SCOPE_GROUP_RECORDS = 2,
       WEIR_SCOPE_GROUP_SCHEMA_URL = 3,
};

enum {
    WEIR_RESOURCE_ATTRIBUTES = 1,
    WEIR_RESOURCE_DROPPED_ATTRIBUTES = 2, /* varint */
    WEIR_RESOURCE_ENTITY_REFS = 3,
};

enum {
    WEIR_ENTITY_REF_SCHEMA_URL = 1,
    WEIR_ENTITY_REF_TYPE = 2,
    WEIR_ENTITY_REF_ID_KEYS = 3,
    WEIR_ENTITY_REF_DESCRIPTION_KEYS = 4,
};

enum {
    WEIR_SCOPE_NAME = 1,
    WEIR_SCOPE_VERSION = 2,
    WEIR_SCOPE_ATTRIBUTES = 3,
    WEIR_SCOPE_DROPPED_ATTRIBUTES = 4, /* varint */
};

enum { WEIR_KEY_VALUE_KEY = 1, WEIR_KEY_VALUE_VALUE = 2 };

enum {
    WEIR_ANY_STRING = 1,
    WEIR_ANY_BOOL = 2,   /* varint */
    WEIR_ANY_INT = 3,    /* varint */
    WEIR_ANY_DOUBLE = 4, /* fixed64 */
    WEIR_ANY_ARRAY = 5,
    WEIR_ANY_MAP = 6,
    WEIR_ANY_BYTES = 7,
};

enum { WEIR_LIST_VALUES = 1 }; /* ArrayValue and KeyValueList. */

enum { WEIR_TRACE_ID_BYTES = 16, WEIR_SPAN_ID_BYTES = 8 };

enum {
    WEIR_LOG_RECORD_TIME = 1,            /* fixed64 */
    WEIR_LOG_RECORD_SEVERITY_NUMBER = 2, /* varint */
    WEIR_LOG_RECORD_SEVERITY_TEXT = 3,
    WEIR_LOG_RECORD_BODY = 5,
    WEIR_LOG_RECORD_ATTRIBUTES = 6,
    WEIR_LOG_RECORD_DROPPED_ATTRIBUTES = 7, /* varint */
    WEIR_LOG_RECORD_FLAGS = 8,              /* fixed32 */
    WEIR_LOG_RECORD_TRACE_ID = 9,
    WEIR_LOG_RECORD_SPAN_ID = 10,
    WEIR_LOG_RECORD_OBSERVED_TIME = 11, /* fixed64 */
    WEIR_LOG_RECORD_EVENT_NAME = 12,
};

enum {
    WEIR_SPAN_TRACE_ID = 1,
    WEIR_SPAN_SPAN_ID = 2,
    WEIR_SPAN_TRACE_STATE = 3,
    WEIR_SPAN_PARENT_SPAN_ID = 4,
    WEIR_SPAN_NAME = 5,
    WEIR_SPAN_KIND = 6,       /* varint */
    WEIR_SPAN_START_TIME = 7, /* fixed64 */
    WEIR_SPAN_END_TIME = 8,   /* fixed64 */
    WEIR_SPAN_ATTRIBUTES = 9,
    WEIR_SPAN_DROPPED_ATTRIBUTES = 10, /* varint */
    WEIR_SPAN_EVENTS = 11,
    WEIR_SPAN_DROPPED_EVENTS = 12, /* varint */
    WEIR_SPAN_LINKS = 13,
    WEIR_SPAN_DROPPED_LINKS = 14, /* varint */
    WEIR_SPAN_STATUS = 15,
    WEIR_SPAN_FLAGS = 16, /* fixed32 */
};

enum {
    WEIR_EVENT_TIME = 1, /* fixed64 */
    WEIR_EVENT_NAME = 2,
    WEIR_EVENT_ATTRIBUTES = 3,
    WEIR_EVENT_DROPPED_ATTRIBUTES = 4, /* varint */
};

enum {
    WEIR_LINK_TRACE_ID = 1,
    WEIR_LINK_SPAN_ID = 2,
    WEIR_LINK_TRACE_STATE = 3,
    WEIR_LINK_ATTRIBUTES = 4,
    WEIR_LINK_DROPPED_ATTRIBUTES = 5, /* varint */
    WEIR_LINK_FLAGS = 6,              /* fixed32 */
};

enum {
    WEIR_SPAN_STATUS_MESSAGE = 2,
    WEIR_SPAN_STATUS_CODE = 3, /* varint */
};

enum {
    WEIR_METRIC_NAME = 1,
    WEIR_METRIC_DESCRIPTION = 2,
    WEIR_METRIC_UNIT = 3,
    WEIR_METRIC_DATA_GAUGE = 5,
    WEIR_METRIC_DATA_SUM = 7,
    WEIR_METRIC_DATA_HISTOGRAM = 9,
    WEIR_METRIC_DATA_EXPONENTIAL_HISTOGRAM = 10,
    WEIR_METRIC_DATA_SUMMARY = 11,
    WEIR_METRIC_METADATA = 12,
};

enum { /* Gauge, Sum, Histogram, ExponentialHistogram, Summary. */
       WEIR_DATA_POINTS = 1,
       WEIR_DATA_TEMPORALITY = 2,  /* varint; sums and both histograms */
       WEIR_DATA_IS_MONOTONIC = 3, /* varint; sums */
};

enum {                            /* Every kind of point has these two. */
       WEIR_POINT_START_TIME = 2, /* fixed64 */
       WEIR_POINT_TIME = 3,       /* fixed64 */
};

enum {
    WEIR_NUMBER_POINT_AS_DOUBLE = 4, /* fixed64 */
    WEIR_NUMBER_POINT_EXEMPLARS = 5,
    WEIR_NUMBER_POINT_AS_INT = 6, /* fixed64 */
    WEIR_NUMBER_POINT_ATTRIBUTES = 7,
    WEIR_NUMBER_POINT_FLAGS = 8, /* varint */
};

enum {
    WEIR_HISTOGRAM_POINT_COUNT = 4,           /* fixed64 */
    WEIR_HISTOGRAM_POINT_SUM = 5,             /* fixed64, written even when 0 */
    WEIR_HISTOGRAM_POINT_BUCKET_COUNTS = 6,   /* packed fixed64 */
    WEIR_HISTOGRAM_POINT_EXPLICIT_BOUNDS = 7, /* packed fixed64 */
    WEIR_HISTOGRAM_POINT_EXEMPLARS = 8,
    WEIR_HISTOGRAM_POINT_ATTRIBUTES = 9,
    WEIR_HISTOGRAM_POINT_FLAGS = 10, /* varint */
    WEIR_HISTOGRAM_POINT_MIN = 11,   /* fixed64, written even when 0 */
    WEIR_HISTOGRAM_POINT_MAX = 12,   /* fixed64, written even when 0 */
};

enum {
    WEIR_EXPONENTIAL_POINT_ATTRIBUTES = 1,
    WEIR_EXPONENTIAL_POINT_COUNT = 4,      /* fixed64 */
    WEIR_EXPONENTIAL_POINT_SUM = 5,        /* fixed64, written even when 0 */
    WEIR_EXPONENTIAL_POINT_SCALE = 6,      /* zigzag varint */
    WEIR_EXPONENTIAL_POINT_ZERO_COUNT = 7, /* fixed64 */
    WEIR_EXPONENTIAL_POINT_POSITIVE = 8,
    WEIR_EXPONENTIAL_POINT_NEGATIVE = 9,
    WEIR_EXPONENTIAL_POINT_FLAGS = 10, /* varint */
    WEIR_EXPONENTIAL_POINT_EXEMPLARS = 11,
    WEIR_EXPONENTIAL_POINT_MIN = 12,            /* fixed64, written even when 0 */
    WEIR_EXPONENTIAL_POINT_MAX = 13,            /* fixed64, written even when 0 */
    WEIR_EXPONENTIAL_POINT_ZERO_THRESHOLD = 14, /* fixed64 */
};

enum {
    WEIR_BUCKETS_OFFSET = 1, /* zigzag varint */
    WEIR_BUCKETS_COUNTS = 2, /* packed varint */
};

enum {
    WEIR_SUMMARY_POINT_COUNT = 4, /* fixed64 */
    WEIR_SUMMARY_POINT_SUM = 5,   /* fixed64 */
    WEIR_SUMMARY_POINT_QUANTILES = 6,
    WEIR_SUMMARY_POINT_ATTRIBUTES = 7,
    WEIR_SUMMARY_POINT_FLAGS = 8, /* varint */
};

enum {
    WEIR_QUANTILE_QUANTILE = 1, /* fixed64 */
    WEIR_QUANTILE_VALUE = 2,    /* fixed64 */
};

enum {
    WEIR_EXEMPLAR_TIME = 2,      /* fixed64 */
    WEIR_EXEMPLAR_AS_DOUBLE = 3, /* fixed64 */
    WEIR_EXEMPLAR_SPAN_ID = 4,
    WEIR_EXEMPLAR_TRACE_ID = 5,
    WEIR_EXEMPLAR_AS_INT = 6, /* fixed64 */
    WEIR_EXEMPLAR_ATTRIBUTES = 7,
};

enum { WEIR_RESPONSE_PARTIAL_SUCCESS = 1 };

enum {
    WEIR_PARTIAL_SUCCESS_REJECTED = 1, /* varint */
    WEIR_PARTIAL_SUCCESS_MESSAGE = 2,
};

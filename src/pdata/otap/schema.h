/* Every OTAP table and column, and the OTLP field that each stands for, described once. The stream
 * decoder and encoder, both converters and the query operations are all driven by it.
 *
 * The tables of a signal form a tree, in which a row stands for one OTLP message and its parent row
 * for the message that holds it. Resources and scopes are tables too, although on the wire their
 * columns are repeated on each row of the root table. The `id` and `parent_id` columns only link
 * rows, so they are described with their table and are not among its columns. */
#pragma once

#include "pdata/fields.h"

/* A table comes after its parent. */
typedef enum weir_otap_table_id {
    WEIR_OTAP_RESOURCES,
    WEIR_OTAP_SCOPES,
    WEIR_OTAP_LOGS,
    WEIR_OTAP_SPANS,
    WEIR_OTAP_METRICS,
    WEIR_OTAP_RESOURCE_ATTRS,
    WEIR_OTAP_SCOPE_ATTRS,
    WEIR_OTAP_LOG_ATTRS,
    WEIR_OTAP_SPAN_ATTRS,
    WEIR_OTAP_EVENTS,
    WEIR_OTAP_EVENT_ATTRS,
    WEIR_OTAP_LINKS,
    WEIR_OTAP_LINK_ATTRS,
    WEIR_OTAP_METRIC_ATTRS,
    WEIR_OTAP_NUMBER_POINTS,
    WEIR_OTAP_NUMBER_ATTRS,
    WEIR_OTAP_NUMBER_EXEMPLARS,
    WEIR_OTAP_NUMBER_EXEMPLAR_ATTRS,
    WEIR_OTAP_HISTOGRAM_POINTS,
    WEIR_OTAP_HISTOGRAM_ATTRS,
    WEIR_OTAP_HISTOGRAM_EXEMPLARS,
    WEIR_OTAP_HISTOGRAM_EXEMPLAR_ATTRS,
    WEIR_OTAP_EXPONENTIAL_POINTS,
    WEIR_OTAP_EXPONENTIAL_ATTRS,
    WEIR_OTAP_EXPONENTIAL_EXEMPLARS,
    WEIR_OTAP_EXPONENTIAL_EXEMPLAR_ATTRS,
    WEIR_OTAP_SUMMARY_POINTS,
    WEIR_OTAP_SUMMARY_ATTRS,
    WEIR_OTAP_TABLE_COUNT,
    WEIR_OTAP_NO_TABLE = WEIR_OTAP_TABLE_COUNT,
} weir_otap_table_id;

enum {
    WEIR_OTAP_MAX_COLUMNS = 16,
    WEIR_OTAP_MAX_ROOT_ROWS = 65535, /* Also the most resources and scopes: their ids are u16. */
};

/* The Arrow type of a column, or of its items if it is a list. */
typedef enum weir_otap_type {
    WEIR_OTAP_BOOL,
    WEIR_OTAP_U8,
    WEIR_OTAP_I32,
    WEIR_OTAP_U32,
    WEIR_OTAP_I64,
    WEIR_OTAP_U64,
    WEIR_OTAP_F64,
    WEIR_OTAP_TIMESTAMP, /* Nanoseconds, in the zone "UTC". */
    WEIR_OTAP_DURATION,  /* Nanoseconds. */
    WEIR_OTAP_SPAN_ID,   /* FixedSizeBinary(8). */
    WEIR_OTAP_TRACE_ID,  /* FixedSizeBinary(16). */
    WEIR_OTAP_UTF8,
    WEIR_OTAP_BINARY,
} weir_otap_type;

/* The bytes of one value; 0 for booleans, which are bits, and for UTF8 and BINARY. */
static inline size_t weir_otap_type_width(weir_otap_type type)
{
    static const uint8_t widths[] = {0, 1, 4, 4, 8, 8, 8, 8, 8, 8, 16, 0, 0};
    return widths[type];
}

enum {
    WEIR_OTAP_REQUIRED = 1 << 0,   /* Always sent, without nulls; a missing one is still read. */
    WEIR_OTAP_DICTIONARY = 1 << 1, /* May be sent as a dictionary. Any column is read as one. */
    WEIR_OTAP_PRESENCE = 1 << 2,   /* Null or absent means unset. In other columns it means zero. */
    WEIR_OTAP_EQUALITY = 1 << 3,   /* Compared with the row before, for a quasi-delta parent id. */
    WEIR_OTAP_LIST = 1 << 4,       /* A list of `type`; packed in OTLP. */
    /* `group` is a list of structs, and this is one of their members. Such columns are adjacent,
     * and their lists have the same lengths. In OTLP `within` is a repeated message. */
    WEIR_OTAP_ITEM = 1 << 5,
    WEIR_OTAP_CBOR = 1 << 6,
    WEIR_OTAP_MEASURE = 1 << 7, /* It is in the metric's unit, so WEIR_EDIT_SCALE changes it. */
};

/* How OTLP holds a column's value. */
typedef enum weir_otap_coding {
    WEIR_OTAP_AS_VARINT,
    WEIR_OTAP_AS_ZIGZAG,
    WEIR_OTAP_AS_FIXED32,
    WEIR_OTAP_AS_FIXED64,
    WEIR_OTAP_AS_BYTES,
    WEIR_OTAP_AS_END_TIME,    /* A fixed64 that is this column plus the one before it. */
    WEIR_OTAP_AS_METRIC_TYPE, /* Which member of Metric.data is set. */
    WEIR_OTAP_AS_ANY_VALUE,   /* One of the columns of the AnyValue `within`. */
} weir_otap_coding;

/* As `within`: the member of Metric.data that the row's metric_type names. */
enum { WEIR_OTAP_WITHIN_DATA = 31 };

typedef struct weir_otap_column_schema {
    const char *group; /* The enclosing Arrow struct, or NULL. Its columns are adjacent. */
    const char *name;
    weir_otap_type type;
    uint8_t flags;
    uint8_t within; /* The field of the row's OTLP message that holds `number`; 0 if it does. */
    uint8_t number;
    weir_otap_coding coding;
    weir_field field; /* What a query calls it, or WEIR_FIELD_COUNT. */
} weir_otap_column_schema;

/* An AnyValue is seven adjacent columns: a type code, then a column for each kind of value. */
enum {
    WEIR_OTAP_VALUE_TYPE,
    WEIR_OTAP_VALUE_STR,
    WEIR_OTAP_VALUE_INT,
    WEIR_OTAP_VALUE_DOUBLE,
    WEIR_OTAP_VALUE_BOOL,
    WEIR_OTAP_VALUE_BYTES,
    WEIR_OTAP_VALUE_SER,
    WEIR_OTAP_VALUE_COLUMNS,
};

typedef enum weir_otap_value_code {
    WEIR_OTAP_CODE_EMPTY,
    WEIR_OTAP_CODE_STR,
    WEIR_OTAP_CODE_INT,
    WEIR_OTAP_CODE_DOUBLE,
    WEIR_OTAP_CODE_BOOL,
    WEIR_OTAP_CODE_MAP,
    WEIR_OTAP_CODE_SLICE,
    WEIR_OTAP_CODE_BYTES,
    WEIR_OTAP_CODE_COUNT,
} weir_otap_value_code;

/* Which of the seven holds a value with this type code. For an empty value or an unknown code it
 * is WEIR_OTAP_VALUE_TYPE, which is 0. */
static inline unsigned weir_otap_value_column(unsigned code)
{
    static const uint8_t columns[WEIR_OTAP_CODE_COUNT] = {
        WEIR_OTAP_VALUE_TYPE, WEIR_OTAP_VALUE_STR, WEIR_OTAP_VALUE_INT, WEIR_OTAP_VALUE_DOUBLE,
        WEIR_OTAP_VALUE_BOOL, WEIR_OTAP_VALUE_SER, WEIR_OTAP_VALUE_SER, WEIR_OTAP_VALUE_BYTES};
    return code < WEIR_OTAP_CODE_COUNT ? columns[code] : WEIR_OTAP_VALUE_TYPE;
}

/* The columns that code names. An AnyValue comes first in the tables that have one. */
enum {
    WEIR_OTAP_ATTR_KEY = WEIR_OTAP_VALUE_COLUMNS,
    WEIR_OTAP_METRIC_TYPE = 0,
    WEIR_OTAP_NUMBER_INT = 0, /* These two, in number points and in exemplars. */
    WEIR_OTAP_NUMBER_DOUBLE = 1,
};

typedef enum weir_otap_table_kind {
    WEIR_OTAP_KIND_GROUP, /* Resources and scopes, which travel within the root table. */
    WEIR_OTAP_KIND_ROOT,
    WEIR_OTAP_KIND_POINTS,     /* `parent_id` is a delta from the row before. */
    WEIR_OTAP_KIND_DETAILS,    /* It is a delta if the EQUALITY columns equal the row before's. */
    WEIR_OTAP_KIND_ATTRIBUTES, /* It is a delta if the type, key and value equal the row before's,
                                  unless the value is empty, a map or a slice. */
} weir_otap_table_kind;

typedef struct weir_otap_table_schema {
    const char *name;     /* Its ArrowPayloadType; for a group, the struct that holds its `id`. */
    uint8_t payload_type; /* 0 for a group. */
    weir_otap_table_kind kind;
    uint8_t signals; /* A bit for each weir_signal that has it. */
    weir_otap_table_id parent;
    weir_otap_table_id attributes;
    weir_level level; /* WEIR_LEVEL_COUNT for attributes. */
    uint8_t id_bytes; /* The width of `id`, always a delta, and of its children's `parent_id`. */
    uint8_t within;   /* Where the parent's OTLP message holds these rows, as for a column. */
    uint8_t number;
    uint8_t column_count;
    const weir_otap_column_schema *columns;
} weir_otap_table_schema;

extern const weir_otap_table_schema weir_otap_schemas[WEIR_OTAP_TABLE_COUNT];

static inline weir_otap_table_id weir_otap_root(weir_signal signal)
{
    return (weir_otap_table_id)(WEIR_OTAP_LOGS + (int)signal);
}

static inline bool weir_otap_signal_has(weir_signal signal, weir_otap_table_id table)
{
    return (weir_otap_schemas[table].signals >> signal & 1) != 0;
}

/* The first table from `id` on that holds rows of the level, or WEIR_OTAP_NO_TABLE. */
weir_otap_table_id weir_otap_level_table(weir_signal signal, weir_level level, unsigned id);

/* Loops over a level's tables, whose rows are theirs in this order. Only points and
 * exemplars have several. */
#define WEIR_OTAP_EACH_TABLE(id, signal, level)                           \
    for (weir_otap_table_id id = weir_otap_level_table(signal, level, 0); \
         (id) != WEIR_OTAP_NO_TABLE; (id) = weir_otap_level_table(signal, level, (id) + 1))

/* Whether the table's first seven columns are an AnyValue. */
static inline bool weir_otap_has_value(const weir_otap_table_schema *schema)
{
    return schema->columns[0].coding == WEIR_OTAP_AS_ANY_VALUE;
}

/* WEIR_OTAP_NO_TABLE if the signal has no table of that ArrowPayloadType. */
weir_otap_table_id weir_otap_find_table(weir_signal signal, uint64_t payload_type);

/* The index of the column `group`.`name`, or -1. `group` is empty at the top level. */
int weir_otap_find_column(const weir_otap_table_schema *schema, weir_str group, weir_str name);

/* The index of the first column that serves `field`, or -1. */
int weir_otap_field_column(const weir_otap_table_schema *schema, weir_field field);

/* What each type of metric holds. */
typedef struct weir_otap_metric_schema {
    uint8_t number; /* Its member of Metric.data; 0 for a metric with no type. */
    weir_otap_table_id points;
    bool has_temporality;
    bool has_monotonic;
} weir_otap_metric_schema;

/* An unknown type is WEIR_METRIC_EMPTY. */
const weir_otap_metric_schema *weir_otap_metric(uint64_t metric_type);

/* Whether a metric of this type has the field. */
static inline bool weir_otap_metric_has(const weir_otap_metric_schema *metric, weir_field field)
{
    if (field == WEIR_FIELD_TEMPORALITY) return metric->has_temporality;
    return field != WEIR_FIELD_IS_MONOTONIC || metric->has_monotonic;
}

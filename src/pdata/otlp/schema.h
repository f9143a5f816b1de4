/* OTLP's messages, described once. Checking, projection, editing and JSON all follow this table,
 * so none of them has a copy for each signal. */
#pragma once

#include "base/protobuf.h"
#include "pdata/fields.h"
#include "pdata/otlp/proto.h"

/* In order of wire type. */
typedef enum weir_otlp_kind {
    WEIR_OTLP_UNKNOWN,
    WEIR_OTLP_BOOL,
    WEIR_OTLP_ENUM,
    WEIR_OTLP_UINT32,
    WEIR_OTLP_SINT32,
    WEIR_OTLP_INT64,
    WEIR_OTLP_UINT64,
    WEIR_OTLP_FIXED32,
    WEIR_OTLP_FIXED64,
    WEIR_OTLP_SFIXED64,
    WEIR_OTLP_DOUBLE,
    WEIR_OTLP_STRING,
    WEIR_OTLP_BYTES,
    WEIR_OTLP_TRACE_ID,
    WEIR_OTLP_SPAN_ID,
    WEIR_OTLP_MESSAGE,
} weir_otlp_kind;

#define WEIR_OTLP_WIRE_TYPE(kind)                    \
    ((kind) < WEIR_OTLP_FIXED32    ? WEIR_PB_VARINT  \
     : (kind) == WEIR_OTLP_FIXED32 ? WEIR_PB_FIXED32 \
     : (kind) < WEIR_OTLP_STRING   ? WEIR_PB_FIXED64 \
                                   : WEIR_PB_BYTES)

typedef enum weir_otlp_label {
    WEIR_OTLP_SINGLE,   /* Its default and its absence mean the same. */
    WEIR_OTLP_OPTIONAL, /* They do not. */
    WEIR_OTLP_ONEOF,    /* Optional too. No message has more than one oneof. */
    WEIR_OTLP_REPEATED,
    WEIR_OTLP_PACKED,
} weir_otlp_label;

/* What the check must know of a field to pass over it. */
typedef enum weir_otlp_shape {
    WEIR_OTLP_SHAPE_OTHER,
    WEIR_OTLP_SHAPE_VARINT,
    WEIR_OTLP_SHAPE_FIXED32,
    WEIR_OTLP_SHAPE_FIXED64,
    WEIR_OTLP_SHAPE_BYTES,
    WEIR_OTLP_SHAPE_VALUE,
    WEIR_OTLP_SHAPE_ATTRIBUTES,
} weir_otlp_shape;

enum { WEIR_OTLP_MAX_NUMBER = 16 };

/* A set of weir_field. */
#define WEIR_FIELD_BIT(field) (UINT32_C(1) << (field))
_Static_assert(WEIR_FIELD_COUNT <= 32, "a set of fields is 32 bits");

/* What a span's start and end both serve: either is needed to read or set the duration. */
#define WEIR_OTLP_SPAN_TIMES \
    (WEIR_FIELD_BIT(WEIR_FIELD_START_TIME) | WEIR_FIELD_BIT(WEIR_FIELD_DURATION))

typedef struct weir_otlp_field {
    uint8_t tag; /* As plain bytes have it; 0 for an unknown field. */
    uint8_t kind;
    uint8_t label;
    bool measures;   /* It is, or holds, numbers in the metric's unit. */
    uint32_t once;   /* A bit that it shares only with the rest of its oneof; 0 if it may repeat. */
    uint32_t serves; /* The fields of its row that it is, holds or is needed for. */
    uint8_t shape;
    const struct weir_otlp_message *message;
    weir_str name;                 /* As in JSON. */
    const char *const *enum_names; /* By value, ending in NULL. */
} weir_otlp_field;

typedef struct weir_otlp_message {
    weir_otlp_field fields[WEIR_OTLP_MAX_NUMBER + 1]; /* By number. The first is unknown. */
    uint8_t attributes;                               /* The number of its attributes, or 0. */
    uint8_t exemplars;                                /* Likewise. */
    bool is_resource_group;
    bool is_record;
    bool is_item;
    bool is_exemplar;
    bool is_container;            /* An array or map, which counts toward the nesting limit. */
    weir_metric_type metric_type; /* Of a Gauge, a Sum and so on. */
} weir_otlp_message;

extern const weir_otlp_message weir_otlp_any_value, weir_otlp_key_value;

const weir_otlp_message *weir_otlp_request(weir_signal signal);

static inline const weir_otlp_field *weir_otlp_field_of(const weir_otlp_message *message,
                                                        uint32_t tag)
{
    return &message->fields[tag >> 3 <= WEIR_OTLP_MAX_NUMBER ? tag >> 3 : 0];
}

static inline uint32_t weir_otlp_number(const weir_otlp_field *field)
{
    return field->tag >> 3;
}

/* Whether a field is a message that holds more fields of the same row, as a span's status does. */
static inline bool weir_otlp_is_part(const weir_otlp_field *field)
{
    return field->serves != 0 && field->message != NULL && field->message != &weir_otlp_any_value &&
           field->message != &weir_otlp_key_value;
}

/* The length that a field of one of the two kinds of id should have. */
static inline size_t weir_otlp_id_bytes(weir_otlp_kind kind)
{
    return kind == WEIR_OTLP_TRACE_ID ? WEIR_TRACE_ID_BYTES : WEIR_SPAN_ID_BYTES;
}

/* An id that is all zeros means that there is none. */
static inline bool weir_otlp_id_is_set(weir_otlp_kind kind, weir_str id)
{
    return id.len == weir_otlp_id_bytes(kind) &&
           (weir_load_u64(id.ptr) | weir_load_u64(id.ptr + id.len - 8)) != 0;
}

/* What the bits of a number on the wire mean: sign-extended, cut to 32 bits and so on. A double
 * keeps its bits. */
static inline uint64_t weir_otlp_decode(weir_otlp_kind kind, uint64_t bits)
{
    switch (kind) {
    case WEIR_OTLP_BOOL: return bits != 0;
    case WEIR_OTLP_ENUM: return (uint64_t)(int32_t)bits;
    case WEIR_OTLP_UINT32: return (uint32_t)bits;
    case WEIR_OTLP_SINT32: return (uint64_t)weir_pb_unzigzag((uint32_t)bits);
    default: return bits;
    }
}

/* Takes the next number of a packed field. False at the end, or at a number that is cut short. */
bool weir_otlp_next_packed(weir_otlp_kind kind, weir_str *rest, uint64_t *bits);

/* Appends a number with no tag, and a whole field in its shortest form. */
void weir_otlp_write_bits(weir_writer *writer, weir_pb_type type, uint64_t bits);
void weir_otlp_write_field(weir_writer *writer, weir_pb_field field);

/* Where in a request a fault lies. It is filled from the inside out, as a failure returns. */
enum { WEIR_OTLP_TRAIL_STEPS = 12 };
#define WEIR_OTLP_NO_INDEX SIZE_MAX

typedef struct weir_otlp_trail {
    size_t count;
    struct weir_otlp_step {
        const weir_otlp_field *field;
        size_t index;
    } steps[WEIR_OTLP_TRAIL_STEPS]; /* A ring that keeps the outermost. */
} weir_otlp_trail;

static inline void weir_otlp_trail_add(weir_otlp_trail *trail, const weir_otlp_field *field,
                                       size_t index)
{
    trail->steps[trail->count++ % WEIR_OTLP_TRAIL_STEPS] = (struct weir_otlp_step){field, index};
}

/* Puts the place, such as resourceLogs[0].scopeLogs[2], before the cause that `err` holds. */
weir_status weir_otlp_fail_at(const weir_otlp_trail *trail, weir_signal signal, weir_error *err);

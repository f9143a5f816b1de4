/* What the encoders of the three signals share. encode.c walks the resources and cuts the bodies;
 * encode_logs.c, encode_spans.c and encode_metrics.c write the events of one record, from the
 * parts in encode_event.c. */
#pragma once

#include "base/json_writer.h"
#include "base/map.h"
#include "formats/hec/encode.h"
#include "pdata/any_value.h"

/* A resource attribute, already written as members of `fields`. */
typedef struct weir_hec_shared_field {
    weir_str key;
    size_t start, end; /* In `shared_text`. */
} weir_hec_shared_field;

typedef struct weir_hec_encoder {
    const weir_hec_encode_config *config;
    weir_pool *pool;
    weir_hec_encoded *result;
    size_t body_capacity;
    weir_writer out;
    weir_writer scratch, name; /* For the encoder of a signal, and for dotted keys. */
    bool failed;               /* Memory ran out, other than in a writer. */

    size_t item_start; /* Where the events of the item being written start in `out`. */
    bool item_too_large;

    /* Of the current resource. */
    weir_str metadata[WEIR_HEC_METADATA_COUNT];
    weir_str token;
    weir_hec_shared_field *shared;
    size_t shared_count, shared_capacity;
    weir_writer shared_text;

    /* Its measurements that wait to share an event. */
    weir_arena arena;
    weir_map series_by_head;
    struct weir_hec_series *first_series, *last_series;
    size_t waiting_bytes;
} weir_hec_encoder;

/* Each takes one LogRecord, Span or Metric message. */
void weir_hec_encode_log(weir_hec_encoder *encoder, weir_str log);
void weir_hec_encode_span(weir_hec_encoder *encoder, weir_str span);
void weir_hec_encode_metric(weir_hec_encoder *encoder, weir_str metric);
/* Writes the measurements that are waiting. */
void weir_hec_flush_series(weir_hec_encoder *encoder);

/* ---- Reading OTLP ---- */

enum { WEIR_HEC_MAX_FIELD_NUMBER = 15 };

/* A message's fields by number; of a repeated one, the last. An absent field is all zeros. */
typedef struct weir_hec_message {
    weir_pb_field at[WEIR_HEC_MAX_FIELD_NUMBER + 1];
} weir_hec_message;

void weir_hec_message_read(weir_str bytes, weir_hec_message *out);

/* Yields each length-delimited field that has this number. */
static inline bool weir_hec_next_of(weir_pb_reader *reader, uint32_t number, weir_str *bytes)
{
    for (weir_pb_field field; weir_pb_next(reader, &field);) {
        *bytes = field.bytes;
        if (field.tag == WEIR_PB_TAG(number, WEIR_PB_BYTES)) return true;
    }
    return false;
}

/* The attributes of a message, which are its fields of one number. */
typedef struct weir_hec_attributes {
    weir_str message;
    uint32_t number;
    uint64_t key_bits; /* One for each key, so that most searches end at once. */
} weir_hec_attributes;

weir_hec_attributes weir_hec_attributes_of(weir_str message, uint32_t number);
/* Missing if there is no such key; of equal keys, the last. */
weir_value weir_hec_attribute(const weir_hec_attributes *attributes, weir_str key);

/* ---- Writing events ---- */

/* Takes the metadata, token and shared fields of the events that follow from a Resource message. */
void weir_hec_enter_resource(weir_hec_encoder *encoder, weir_str resource, bool as_text);

/* Writes the start of an event, up to where the value of "event" belongs. Metadata among `own`
 * replaces the resource's. */
void weir_hec_open_event(weir_hec_encoder *encoder, weir_writer *out, uint64_t time_ns,
                         const weir_hec_attributes *own);
/* Opens "fields", and writes the resource's attributes that are not among `own`. */
void weir_hec_open_fields(weir_hec_encoder *encoder, weir_writer *out,
                          const weir_hec_attributes *own);
/* Writes `own` into them. With `as_text`, every value is a string, as a metric's dimensions are. */
void weir_hec_write_own_fields(weir_hec_encoder *encoder, weir_writer *out,
                               const weir_hec_attributes *own, bool as_text);
void weir_hec_write_value(weir_writer *out, weir_value value);
/* The JSON for NaN or an infinity, which is a string. */
const char *weir_hec_non_finite(double value);

/* ---- Bodies ---- */

/* True once memory has run out or the text is too large. Loops that write events ask this. */
bool weir_hec_should_stop(const weir_hec_encoder *encoder);
/* Call after each event, which starts at `start` in the encoder's `out`. */
void weir_hec_end_event(weir_hec_encoder *encoder, size_t start);
/* Gives the events since the last call to a body, or rejects their items if one is too large. */
void weir_hec_end_items(weir_hec_encoder *encoder, uint32_t items);
/* Takes back those events. */
void weir_hec_reject(weir_hec_encoder *encoder, uint32_t items, const char *reason);

/* What the files of the OTLP form share: its structure, its index and its operations.
 *
 * The index says where each row lies in the bytes. A tier of it is built when first needed, and
 * kept, so a batch that is only forwarded never has one. */
#pragma once

#include "pdata/any_value.h"
#include "pdata/otlp/otlp_batch.h"
#include "pdata/otlp/schema.h"

/* The tiers are the levels, and one more between a metric and its points: the Gauge, Sum or the
 * like. That has a row for every metric, which is empty and has no tag if it has no data. */
enum { WEIR_OTLP_TIER_DATA = WEIR_LEVEL_COUNT, WEIR_OTLP_TIER_COUNT };

/* Offsets in the request of a row's tag, its content and its end. */
typedef struct weir_otlp_row {
    uint32_t start, content, end;
} weir_otlp_row;

/* Rows are in the order of their bytes, and so of their parents. */
typedef struct weir_otlp_tier {
    bool built;
    uint32_t count;
    weir_otlp_row *rows;
    uint32_t *parents;
    const weir_otlp_message *message; /* Of every row; for data and points, that of a gauge. */
} weir_otlp_tier;

typedef struct weir_otlp_batch {
    weir_batch base;
    weir_slice bytes; /* Empty while there are parts. */
    weir_slice *parts;
    size_t part_count;
    weir_otlp_tier tiers[WEIR_OTLP_TIER_COUNT];
} weir_otlp_batch;

static inline weir_otlp_batch *weir_otlp_batch_of(weir_batch *batch)
{
    return WEIR_CONTAINER_OF(batch, weir_otlp_batch, base);
}

/* A batch of logs or spans that shares these parts, in place of one run of bytes. */
WEIR_NODISCARD weir_status weir_otlp_batch_of_parts(const weir_batch *source,
                                                    const weir_slice *parts, size_t count,
                                                    uint32_t records, weir_batch **out,
                                                    weir_error *err);

/* ---- index.c ---- */

/* Joins the batch's parts, and builds a tier and those above it. One that the signal does not have
 * is empty. */
WEIR_NODISCARD weir_status weir_otlp_index(weir_otlp_batch *batch, unsigned tier, weir_error *err);
void weir_otlp_count(weir_signal signal, weir_str request, uint32_t *records, uint32_t *items);

/* A walk in the order of the bytes, from the resources down to the rows of one level. */
typedef struct weir_otlp_cursor {
    unsigned tier;
    uint32_t next; /* The first row that has not been visited. */
} weir_otlp_cursor;

typedef struct weir_otlp_descent {
    weir_otlp_cursor cursors[WEIR_OTLP_TIER_COUNT]; /* By height above that level. */
    unsigned top;                                   /* The height of the resources. */
} weir_otlp_descent;

weir_otlp_descent weir_otlp_descent_to(weir_level level);

/* Visits the cursor's next row, if that lies within `parent`. */
static inline bool weir_otlp_next_child(const weir_otlp_batch *batch, weir_otlp_cursor *cursor,
                                        weir_otlp_row parent, weir_otlp_row *out)
{
    const weir_otlp_tier *tier = &batch->tiers[cursor->tier];
    if (cursor->next == tier->count || tier->rows[cursor->next].end > parent.end) return false;
    *out = tier->rows[cursor->next++];
    return true;
}

static inline weir_str weir_otlp_row_bytes(const weir_otlp_batch *batch, unsigned tier,
                                           uint32_t row)
{
    weir_otlp_row at = batch->tiers[tier].rows[row];
    return (weir_str){batch->bytes.ptr + at.content, at.end - at.content};
}

static inline const weir_otlp_message *weir_otlp_row_message(const weir_otlp_batch *batch,
                                                             unsigned tier, uint32_t row)
{
    if (tier != WEIR_LEVEL_POINT) return batch->tiers[tier].message;
    weir_otlp_row data = batch->tiers[WEIR_OTLP_TIER_DATA].rows[batch->tiers[tier].parents[row]];
    const weir_otlp_field *type = weir_otlp_field_of(batch->tiers[WEIR_LEVEL_RECORD].message,
                                                     (uint8_t)batch->bytes.ptr[data.start]);
    return type->message->fields[WEIR_DATA_POINTS].message;
}

/* Reads the field at `at` of plain bytes, and returns the byte after it. It checks nothing, which
 * is what makes it quicker than weir_pb_next. */
static WEIR_ALWAYS_INLINE const char *weir_otlp_read(const char *at, weir_pb_field *field)
{
    uint64_t tag = 0, length = 0;
    at = weir_pb_read_varint(at, at + WEIR_PB_MAX_VARINT, &tag);
    *field = (weir_pb_field){.tag = (uint32_t)tag};
    if ((tag & 7) == WEIR_PB_BYTES) {
        at = weir_pb_read_varint(at, at + WEIR_PB_MAX_VARINT, &length);
        field->bytes = (weir_str){at, length};
        return at + length;
    }
    if ((tag & 7) == WEIR_PB_VARINT) {
        uint64_t value = 0; /* Lending the field's own address would keep all of it in memory. */
        at = weir_pb_read_varint(at, at + WEIR_PB_MAX_VARINT, &value);
        field->value = value;
        return at;
    }
    if ((tag & 7) == WEIR_PB_FIXED64) {
        field->value = weir_load_u64(at);
        return at + sizeof(uint64_t);
    }
    field->value = weir_load_u32(at);
    return at + sizeof(uint32_t);
}

/* Whether the field at `at` has this tag, which is one byte, and a length of one byte. */
static WEIR_ALWAYS_INLINE bool weir_otlp_is_short(const char *at, uint32_t tag)
{
    return (weir_load_u16(at) & 0x80ff) == tag;
}

/* Finds the key of a plain KeyValue without a walk, and returns its tag, which one byte of length
 * follows. NULL if the key is absent or long, or follows anything but a short value. */
static WEIR_ALWAYS_INLINE const char *weir_otlp_short_key(weir_str key_value)
{
    const char *at = key_value.ptr, *end = at + key_value.len;
    if (weir_otlp_is_short(at, WEIR_PB_TAG(WEIR_KEY_VALUE_VALUE, WEIR_PB_BYTES)))
        at += 2 + (uint8_t)at[1];
    return at < end && weir_otlp_is_short(at, WEIR_PB_TAG(WEIR_KEY_VALUE_KEY, WEIR_PB_BYTES))
               ? at
               : NULL;
}

static WEIR_ALWAYS_INLINE weir_str weir_otlp_key(weir_str key_value)
{
    const char *tag = weir_otlp_short_key(key_value);
    return tag != NULL ? (weir_str){tag + 2, (uint8_t)tag[1]}
                       : weir_key_value_split(key_value, &(weir_str){0});
}

/* A search for keys keeps a set of their lengths, modulo 64, which rules out most attributes. */
static inline uint64_t weir_otlp_length_bit(size_t key_length)
{
    return UINT64_C(1) << key_length % 64;
}

/* Passes over a run of short attributes whose keys have none of those lengths. */
static WEIR_ALWAYS_INLINE const char *
weir_otlp_skip_attributes(const char *at, const char *end, uint32_t number, uint64_t key_lengths)
{
    while (at < end && weir_otlp_is_short(at, WEIR_PB_TAG(number, WEIR_PB_BYTES))) {
        weir_str key_value = {at + 2, (uint8_t)at[1]};
        const char *key = weir_otlp_short_key(key_value);
        if (key == NULL || (key_lengths & weir_otlp_length_bit((uint8_t)key[1]))) break;
        at = key_value.ptr + key_value.len;
    }
    return at;
}

/* ---- splice.c ---- */

/* Appends the new content of a row. */
typedef void weir_otlp_rewriter(void *context, uint32_t row, weir_writer *writer);

/* Copies a batch, with the chosen rows of an indexed level rewritten in order. A mask of NULL
 * chooses all. */
WEIR_NODISCARD weir_status weir_otlp_rewrite(weir_otlp_batch *batch, weir_level level,
                                             const uint8_t *mask, weir_otlp_rewriter *rewriter,
                                             void *context, weir_batch **out, weir_error *err);

/* ---- The operations of pdata/batch_ops.h ---- */

weir_status weir_otlp_project(weir_batch *batch, const weir_path *paths, size_t count,
                              weir_arena *arena, weir_vector *out, weir_error *err);
weir_status weir_otlp_attributes(weir_batch *base, weir_level level, weir_arena *arena,
                                 weir_attributes *out, weir_error *err);
weir_status weir_otlp_take(weir_batch *base, weir_level level, const uint8_t *mask,
                           weir_batch **out, weir_error *err);
weir_status weir_otlp_edit(weir_batch *batch, const weir_edit *edits, size_t count,
                           weir_batch **out, weir_error *err);
/* For an edit of the kind WEIR_EDIT_SCALE, whose level is indexed. */
weir_status weir_otlp_scale(weir_otlp_batch *batch, const weir_edit *edit, weir_batch **out,
                            weir_error *err);

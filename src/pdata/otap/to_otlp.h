/* What the parts of the conversion to OTLP share, and no other file includes: fields, and the two
 * passes that measure and then write them. A "mark" is, for each row, the size of its message so
 * far; and once that has been placed, the offset at which its next field goes. */
#pragma once

#include "pdata/any_value.h"
#include "pdata/otap/tables.h"

/* A protobuf field, or nothing if `tag` is 0. For WEIR_PB_BYTES, `word` is the length. */
typedef struct field {
    uint32_t tag;
    uint64_t word;
    const char *bytes;
} field;

static inline field bytes_field(uint32_t number, weir_str bytes)
{
    return (field){WEIR_PB_TAG(number, WEIR_PB_BYTES), bytes.len, bytes.ptr};
}

static inline size_t varint_size(uint64_t value)
{
    return value < 0x80 ? 1 : weir_pb_varint_size(value);
}

static inline size_t message_size(uint32_t number, size_t length)
{
    return varint_size(WEIR_PB_TAG(number, WEIR_PB_BYTES)) + varint_size(length) + length;
}

static inline char *put_header(char *at, uint32_t number, size_t length)
{
    return weir_pb_put_varint(weir_pb_put_varint(at, WEIR_PB_TAG(number, WEIR_PB_BYTES)), length);
}

/* memcpy without the call, for the sizes that most fields have. The bytes after a field may already
 * be another's, so it overlaps its moves instead of rounding up. */
static WEIR_ALWAYS_INLINE void copy(char *to, const char *from, size_t size)
{
    if (size > 64) {
        memcpy(to, from, size);
    } else if (size > 32) {
        memcpy(to, from, 32);
        memcpy(to + size - 32, from + size - 32, 32);
    } else if (size >= 16) {
        memcpy(to, from, 16);
        memcpy(to + size - 16, from + size - 16, 16);
    } else if (size >= 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else {
        for (size_t i = 0; i < size; i++)
            to[i] = from[i];
    }
}

static WEIR_ALWAYS_INLINE size_t field_size(field f)
{
    if (f.tag == 0) return 0;
    switch (f.tag & 7) {
    case WEIR_PB_FIXED64: return varint_size(f.tag) + 8;
    case WEIR_PB_FIXED32: return varint_size(f.tag) + 4;
    case WEIR_PB_VARINT: return varint_size(f.tag) + varint_size(f.word);
    default: return varint_size(f.tag) + varint_size(f.word) + f.word;
    }
}

static WEIR_ALWAYS_INLINE char *put_field(char *at, field f)
{
    if (f.tag == 0) return at;
    at = weir_pb_put_varint(at, f.tag);
    switch (f.tag & 7) {
    case WEIR_PB_FIXED64: weir_store_u64(at, f.word); return at + 8;
    case WEIR_PB_FIXED32: weir_store_u32(at, (uint32_t)f.word); return at + 4;
    case WEIR_PB_VARINT: return weir_pb_put_varint(at, f.word);
    default:
        at = weir_pb_put_varint(at, f.word);
        if (f.bytes != NULL) copy(at, f.bytes, f.word);
        return at + f.word;
    }
}

/* The one field of an AnyValue. */
static inline field value_field(weir_value value)
{
    static const uint8_t tags[] = {[WEIR_TYPE_BOOL] = WEIR_PB_TAG(WEIR_ANY_BOOL, WEIR_PB_VARINT),
                                   [WEIR_TYPE_INT] = WEIR_PB_TAG(WEIR_ANY_INT, WEIR_PB_VARINT),
                                   [WEIR_TYPE_DOUBLE] =
                                       WEIR_PB_TAG(WEIR_ANY_DOUBLE, WEIR_PB_FIXED64),
                                   [WEIR_TYPE_STRING] = WEIR_PB_TAG(WEIR_ANY_STRING, WEIR_PB_BYTES),
                                   [WEIR_TYPE_BYTES] = WEIR_PB_TAG(WEIR_ANY_BYTES, WEIR_PB_BYTES),
                                   [WEIR_TYPE_ARRAY] = WEIR_PB_TAG(WEIR_ANY_ARRAY, WEIR_PB_BYTES),
                                   [WEIR_TYPE_MAP] = WEIR_PB_TAG(WEIR_ANY_MAP, WEIR_PB_BYTES)};
    if (value.type >= WEIR_TYPE_STRING)
        return (field){tags[value.type], value.length, value.word.ptr};
    return (field){tags[value.type], (uint64_t)value.word.integer, NULL};
}

/* A loop works on a copy, which can stay in registers. */
typedef struct pass {
    char *out;            /* NULL in the first pass. */
    uint64_t total_bytes; /* Marks may wrap if this is past the limit, but are then not used. */
} pass;

static WEIR_ALWAYS_INLINE void add_field(pass *p, uint32_t *mark, field f)
{
    if (p->out != NULL) {
        *mark = (uint32_t)(put_field(p->out + *mark, f) - p->out);
    } else {
        size_t size = field_size(f);
        *mark += (uint32_t)size;
        p->total_bytes += size;
    }
}

/* Adds the header of a message, and leaves room for `length` bytes. Returns their offset. */
static WEIR_ALWAYS_INLINE uint32_t add_message(pass *p, uint32_t *mark, uint32_t number,
                                               size_t length)
{
    size_t size = message_size(number, length);
    if (p->out != NULL) put_header(p->out + *mark, number, length);
    p->total_bytes += size - length;
    *mark += (uint32_t)size;
    return *mark - (uint32_t)length;
}

static inline const weir_otap_metric_schema *metric_of(const weir_otap_table *metrics, uint32_t row)
{
    return weir_otap_metric(weir_array_word(metrics->columns[WEIR_OTAP_METRIC_TYPE], row));
}

/* ---- These add fields to the messages that `marks` stands for, one for each row. ---- */

/* The column at `index`, which is neither part of an AnyValue nor WEIR_OTAP_ITEM. */
void weir_otap_add_column(pass *p, const weir_otap_table *table,
                          const weir_otap_column_schema *column, size_t index, uint32_t *marks);
/* A list of structs with two members, each a list of its own. */
void weir_otap_add_items(pass *p, const weir_otap_column_schema *columns, weir_array *const *arrays,
                         uint32_t rows, uint32_t *marks);
/* An AnyValue for each row, as the field `number`. */
void weir_otap_add_values(pass *shared, uint32_t number, weir_vector values, uint32_t *marks);

/* Lists the first row of each of the `*count` runs of equal attributes, and then the number of
 * rows. NULL if memory ran out. */
WEIR_NODISCARD uint32_t *weir_otap_find_runs(weir_arena *arena, const weir_otap_table *table,
                                             uint32_t *count);
/* `values` has one for each run, and `marks` one for each parent. */
void weir_otap_add_attributes(pass *p, const weir_otap_table *table, const uint32_t *runs,
                              weir_vector values, uint32_t number, uint32_t *marks);

/* Builds arrays a value at a time. A failed allocation is remembered and reported once, at the
 * finish, so that loops need no checks. */
#pragma once

#include "arrow/array.h"
#include "base/writer.h"

/* Numbers distinct values 0, 1, 2... in the order of their first appearance, and keeps copies of
 * them laid out as an Arrow array. The type is text, binary or of any fixed width. */
typedef struct weir_interner {
    weir_arrow_type type;
    uint32_t count;
    bool failed;
    weir_writer offsets; /* Unused for fixed widths. */
    weir_writer bytes;
    uint64_t *slots; /* A hash above, and an entry's number plus one below. */
    uint32_t slot_count;
} weir_interner;

/* Allocates nothing until first used. */
static inline weir_interner weir_interner_on(weir_pool *pool, weir_arrow_type type)
{
    return (weir_interner){
        .type = type, .offsets = weir_writer_on(pool), .bytes = weir_writer_on(pool)};
}

/* Makes room for `entries` in all, which only saves the work of growing. */
void weir_interner_reserve(weir_interner *interner, uint32_t entries);
/* Returns the value's number, or 0 after setting `failed`. */
uint32_t weir_interner_add(weir_interner *interner, weir_str value);

/* Valid until the next addition. */
static inline weir_str weir_interner_entry(const weir_interner *interner, uint32_t entry)
{
    const char *bytes = interner->bytes.buf->data;
    size_t width = weir_arrow_width(interner->type);
    if (width != 0) return (weir_str){bytes + entry * width, width};
    const uint32_t *offsets = (const uint32_t *)interner->offsets.buf->data + entry;
    return (weir_str){bytes + offsets[0], offsets[1] - offsets[0]};
}

/* The interner can be used again. */
void weir_interner_release(weir_interner *interner);

/* Builds one column. Rows are set by number, each at most once, and those never set are null.
 * Plain text, binary and lists must be set in rising order of rows; the others in any order. */
typedef struct weir_builder {
    weir_arrow_type type; /* For a list, of its items. */
    uint8_t layout;
    uint8_t width; /* Of a slot in `values`. */
    bool failed;
    uint32_t capacity; /* The rows that `validity` and `values` have room for. */
    uint32_t expected_rows;
    uint32_t ended_rows; /* The rows whose end offset is written. */
    weir_buf *validity;
    weir_buf *values;
    weir_interner entries; /* Of a plain layout, only its `bytes` are used. */
} weir_builder;

typedef enum weir_layout {
    WEIR_LAYOUT_PLAIN,
    WEIR_LAYOUT_DICTIONARY, /* Turns out plain if there are too many distinct values. */
    WEIR_LAYOUT_LIST,       /* Of fixed-width items. */
} weir_layout;

/* Allocates nothing until a row is set, and then room for `expected_rows`, a guess. */
weir_builder weir_builder_on(weir_pool *pool, weir_arrow_type type, weir_layout layout,
                             uint32_t expected_rows);

/* A builder for values like those of `array`, in its layout. */
static inline weir_builder weir_builder_like(weir_pool *pool, const weir_array *array,
                                             uint32_t expected_rows)
{
    if (array->items != NULL)
        return weir_builder_on(pool, array->items->type, WEIR_LAYOUT_LIST, expected_rows);
    weir_layout layout = array->dictionary != NULL ? WEIR_LAYOUT_DICTIONARY : WEIR_LAYOUT_PLAIN;
    return weir_builder_on(pool, array->type, layout, expected_rows);
}

bool weir_builder_grow(weir_builder *builder, uint32_t row);

/* Marks a row as not null. False if memory ran out. */
static WEIR_ALWAYS_INLINE bool weir_builder_claim(weir_builder *builder, uint32_t row)
{
    if (WEIR_UNLIKELY(row >= builder->capacity) && !weir_builder_grow(builder, row)) return false;
    weir_bit_set(builder->validity->data, row);
    return true;
}

/* Sets a row of a dictionary column to an entry that weir_interner_add(&builder->entries, ...)
 * returned, so that a value known to repeat is hashed once. */
static WEIR_ALWAYS_INLINE void weir_builder_set_entry(weir_builder *builder, uint32_t row,
                                                      uint32_t entry)
{
    if (weir_builder_claim(builder, row)) ((uint32_t *)builder->values->data)[row] = entry;
}

/* Sets a bool, or a value of up to 8 bytes from the low bits of `word`. */
static WEIR_ALWAYS_INLINE void weir_builder_set_word(weir_builder *builder, uint32_t row,
                                                     uint64_t word)
{
    if (builder->layout == WEIR_LAYOUT_DICTIONARY) {
        weir_str value = {(const char *)&word, weir_arrow_width(builder->type)};
        weir_builder_set_entry(builder, row, weir_interner_add(&builder->entries, value));
        return;
    }
    if (!weir_builder_claim(builder, row)) return;
    char *values = builder->values->data;
    switch (builder->width) {
    case 8: weir_store_u64(values + (size_t)row * 8, word); break;
    case 4: weir_store_u32(values + (size_t)row * 4, (uint32_t)word); break;
    case 2: weir_store_u16(values + (size_t)row * 2, (uint16_t)word); break;
    case 1: values[row] = (char)word; break;
    default:
        if (word != 0) weir_bit_set(values, row);
    }
}

/* Sets text or binary, or a fixed-width value from exactly its bytes. For a list it adds whole
 * items, and may be called again for the same row to add more. */
void weir_builder_set_str(weir_builder *builder, uint32_t row, weir_str value);
/* Sets a row to row `from` of an array of the builder's type, unless that is null or absent. */
void weir_builder_copy(weir_builder *builder, uint32_t row, const weir_array *array, uint32_t from);

/* Hands over an array of `rows` rows, or NULL if no row was set, and empties the builder, on
 * failure too. */
WEIR_NODISCARD weir_status weir_builder_finish(weir_builder *builder, uint32_t rows,
                                               weir_array **out, weir_error *err);
/* The builder can be used again. Accepts a zeroed one. */
void weir_builder_release(weir_builder *builder);

/* A batch's attributes as the labels of series keys. */
#pragma once

#include "pdata/batch.h"
#include "sketch/key.h"

/* Labels are short, so a call of the hash would cost as much as its work. */
#define WEIR_WITH_HASH_INLINED __attribute__((flatten))

/* A label's type is a weir_type, and a number is the bytes of its weir_word. */
static inline weir_value weir_label_value(const weir_label *label)
{
    if (label->type >= WEIR_TYPE_STRING) return weir_value_bytes(label->type, label->value);
    return weir_value_integer(label->type,
                              label->value.len > 0 ? (int64_t)weir_load_u64(label->value.ptr) : 0);
}

/* The label borrows from the vector. */
static inline weir_label weir_label_at(weir_str name, const weir_vector *values, uint32_t row)
{
    uint32_t entry = values->keys != NULL ? values->keys[row] : row;
    uint8_t type = values->types[entry];
    const weir_word *word = &values->words[entry];
    if (type >= WEIR_TYPE_STRING)
        return (weir_label){name, {word->ptr, values->lengths[entry]}, type};
    return (weir_label){
        name, {(const char *)word, type > WEIR_TYPE_EMPTY ? sizeof *word : 0}, type};
}

/* Appends a string as it is, a number or boolean as it is spelled, and anything else in hex. */
void weir_label_write_text(weir_writer *writer, const weir_label *label);

/* The attributes of one level of a batch, row by row. */
typedef struct weir_row_labels {
    weir_label *labels;
    uint32_t *starts; /* Row i has those from starts[i] up to starts[i + 1]. */
} weir_row_labels;

WEIR_NODISCARD weir_status weir_row_labels_read(weir_batch *batch, weir_level level, uint32_t rows,
                                                weir_arena *arena, weir_row_labels *out,
                                                weir_error *err);

static inline weir_label *weir_labels_of(const weir_row_labels *all, uint32_t row, size_t *count)
{
    *count = all->starts[row + 1] - all->starts[row];
    return all->labels + all->starts[row];
}

/* Names are a few words long, so a call of memcmp would cost more than comparing them. */
static WEIR_ALWAYS_INLINE bool weir_names_equal(weir_str a, weir_str b)
{
    enum { WORD = sizeof(uint64_t), HALF = sizeof(uint32_t) };
    if (a.len != b.len) return false;
    if (a.len < HALF) return weir_str_equal(a, b);
    if (a.len < WORD)
        return weir_load_u32(a.ptr) == weir_load_u32(b.ptr) &&
               weir_load_u32(a.ptr + a.len - HALF) == weir_load_u32(b.ptr + a.len - HALF);
    size_t last = a.len - WORD;
    uint64_t difference = weir_load_u64(a.ptr + last) ^ weir_load_u64(b.ptr + last);
    for (size_t at = 0; at < last; at += WORD)
        difference |= weir_load_u64(a.ptr + at) ^ weir_load_u64(b.ptr + at);
    return difference == 0;
}

/* The last label with this name, or NULL. */
static inline const weir_label *weir_labels_find(const weir_label *labels, size_t count,
                                                 weir_str name)
{
    while (count-- > 0)
        if (weir_names_equal(labels[count].name, name)) return &labels[count];
    return NULL;
}

#include "nodes/processors/asap_sketches/labels.h"

#include "base/encoding.h"
#include "base/number.h"

void weir_label_write_text(weir_writer *writer, const weir_label *label)
{
    weir_value value = weir_label_value(label);
    char number[WEIR_NUMBER_SIZE];
    if (value.type == WEIR_TYPE_STRING) {
        weir_write_str(writer, label->value);
    } else if (value.type == WEIR_TYPE_BOOL) {
        weir_write_text(writer, value.word.integer != 0 ? "true" : "false");
    } else if (value.type == WEIR_TYPE_DOUBLE) {
        weir_write(writer, number, weir_format_double(value.word.real, number));
    } else if (value.type > WEIR_TYPE_EMPTY && value.type < WEIR_TYPE_STRING) {
        weir_write(writer, number, weir_format_i64(value.word.integer, number));
    } else {
        char *room = weir_writer_reserve(writer, 2 * label->value.len);
        if (room == NULL) return;
        weir_hex_encode(label->value, room);
        writer->len += 2 * label->value.len;
    }
}

static WEIR_ALWAYS_INLINE weir_label label_of(const weir_attributes *all, uint32_t i)
{
    return weir_label_at(weir_value_str(weir_vector_row(&all->keys, i)), &all->values, i);
}

/* False if it finds that the attributes are not in the order of their rows. */
static bool take_in_order(weir_attributes all, uint32_t rows, weir_row_labels out)
{
    uint32_t row = 0;
    for (uint32_t i = 0; i < all.rows.count; i++) {
        uint32_t parent = all.rows.parents[i];
        if (parent < row) return false;
        while (row < parent)
            out.starts[++row] = i;
        out.labels[i] = label_of(&all, i);
    }
    while (row < rows)
        out.starts[++row] = all.rows.count;
    return true;
}

/* A counting sort, which keeps each row's attributes in their order. */
static void sort_by_row(weir_attributes all, uint32_t rows, weir_row_labels out)
{
    uint32_t *next = out.starts + 1;
    memset(next, 0, ((size_t)rows + 1) * sizeof *next);
    for (uint32_t i = 0; i < all.rows.count; i++)
        next[all.rows.parents[i] + 1]++;
    for (uint32_t row = 0; row < rows; row++)
        next[row + 1] += next[row];
    for (uint32_t i = 0; i < all.rows.count; i++)
        out.labels[next[all.rows.parents[i]]++] = label_of(&all, i);
}

weir_status weir_row_labels_read(weir_batch *batch, weir_level level, uint32_t rows,
                                 weir_arena *arena, weir_row_labels *out, weir_error *err)
{
    weir_attributes all;
    WEIR_TRY(weir_batch_attributes(batch, level, arena, &all, err));
    out->labels = WEIR_ARENA_ARRAY(arena, weir_label, all.rows.count);
    out->starts = WEIR_ARENA_ARRAY(arena, uint32_t, (size_t)rows + 2);
    if (out->labels == NULL || out->starts == NULL) return weir_fail_memory(err);
    out->starts[0] = 0;
    if (!take_in_order(all, rows, *out)) sort_by_row(all, rows, *out);
    return WEIR_OK;
}

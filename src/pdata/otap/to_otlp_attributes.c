/* A table of attributes to KeyValue messages. Every encoder puts equal attributes together, so a
 * run of them is encoded once and copied. */
#include "arrow/scan.h"
#include "pdata/otap/to_otlp.h"

/* Sets the bit of each row whose own bit differs from that of the row before. */
static void flag_bit_changes(const void *bits, uint32_t rows, uint64_t *changes)
{
    uint64_t carry = 0;
    for (size_t i = 0; i < weir_bitmap_words(rows); i++) {
        uint64_t word = weir_bitmap_word(bits, rows, i);
        changes[i] |= word ^ (word << 1 | carry);
        carry = word >> 63;
    }
}

/* The same for a whole array. `equal` is room for as many words as `changes` has. */
static void flag_changes(const weir_array *array, uint64_t *equal, uint64_t *changes)
{
    uint32_t rows = array->length;
    size_t width = array->dictionary != NULL ? sizeof(uint16_t) : weir_arrow_width(array->type);
    if (array->null_count > 0) flag_bit_changes(array->validity.ptr, rows, changes);
    if (width > 0) {
        /* Each row is compared with the next, so the bits are then moved up by one. */
        weir_scan->equal(array->values.ptr, array->values.ptr + width, false, width, rows - 1,
                         equal);
        for (size_t i = 0; i < weir_bitmap_words(rows); i++)
            changes[i] |= ~(equal[i] << 1 | (i > 0 ? equal[i - 1] >> 63 : 0));
    } else if (array->type == WEIR_ARROW_BOOL) {
        flag_bit_changes(array->values.ptr, rows, changes);
    } else {
        for (uint32_t row = 1; row < rows; row++)
            if (!weir_str_equal(weir_array_entry(array, row - 1), weir_array_entry(array, row)))
                weir_bit_set(changes, row);
    }
}

uint32_t *weir_otap_find_runs(weir_arena *arena, const weir_otap_table *table, uint32_t *count)
{
    size_t words = weir_bitmap_words(table->rows);
    uint64_t *changes = weir_arena_zeroed(arena, 2 * words, sizeof *changes);
    uint32_t *runs = WEIR_ARENA_ARRAY(arena, uint32_t, (size_t)table->rows + 1);
    if (changes == NULL || runs == NULL) return NULL;
    changes[0] = 1;
    for (size_t i = 0; i <= WEIR_OTAP_ATTR_KEY; i++)
        if (table->columns[i] != NULL) flag_changes(table->columns[i], changes + words, changes);

    uint32_t found = 0;
    for (size_t i = 0; i < words; i++)
        for (uint64_t bits = weir_bitmap_word(changes, table->rows, i); bits != 0; bits &= bits - 1)
            runs[found++] = (uint32_t)i * 64 + __builtin_ctzll(bits);
    runs[found] = table->rows;
    *count = found;
    return runs;
}

void weir_otap_add_attributes(pass *shared, const weir_otap_table *table, const uint32_t *runs,
                              weir_vector values, uint32_t number, uint32_t *marks)
{
    pass p = *shared;
    const uint32_t *parents = weir_otap_parents(table);
    for (uint32_t run = 0; run < values.rows; run++) {
        uint32_t row = runs[run], end = runs[run + 1];
        field key = bytes_field(WEIR_KEY_VALUE_KEY,
                                weir_array_str(table->columns[WEIR_OTAP_ATTR_KEY], row));
        field value = value_field(weir_vector_row(&values, run));
        size_t value_size = field_size(value);
        size_t length = field_size(key) + message_size(WEIR_KEY_VALUE_VALUE, value_size);
        size_t size = message_size(number, length);

        if (p.out == NULL) {
            p.total_bytes += size * (end - row);
            for (; row < end; row++)
                marks[parents[row]] += (uint32_t)size;
            continue;
        }
        char *first = p.out + marks[parents[row]];
        put_field(put_header(put_field(put_header(first, number, length), key),
                             WEIR_KEY_VALUE_VALUE, value_size),
                  value);
        marks[parents[row]] += (uint32_t)size;
        while (++row < end) {
            uint32_t *mark = &marks[parents[row]];
            copy(p.out + *mark, first, size);
            *mark += (uint32_t)size;
        }
    }
    *shared = p;
}

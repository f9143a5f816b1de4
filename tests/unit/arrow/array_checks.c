#include "unit/arrow/array_checks.h"

static void check_bitmap(weir_slice bits, uint32_t length)
{
    WEIR_ASSERT(bits.len == weir_bitmap_size(length));
    for (size_t i = length; i < bits.len * 8; i++)
        WEIR_ASSERT(!weir_bit(bits.ptr, i));
}

static void check_plain(const weir_array *array, size_t length)
{
    check_array(array);
    WEIR_ASSERT(array->dictionary == NULL && array->null_count == 0 && array->length >= length);
}

static void check_offsets(const weir_array *array)
{
    const uint32_t *offsets = weir_array_offsets(array);
    WEIR_ASSERT(array->values.len == (array->length + 1) * sizeof *offsets && offsets[0] == 0);
    for (uint32_t row = 0; row < array->length; row++)
        WEIR_ASSERT(weir_array_is_valid(array, row) ? offsets[row] <= offsets[row + 1]
                                                    : offsets[row] == offsets[row + 1]);
    if (array->type == WEIR_ARROW_LIST) check_plain(array->items, 0);
    WEIR_ASSERT(offsets[array->length] ==
                (array->items != NULL ? array->items->length : array->bytes.len));
}

void check_array(const weir_array *array)
{
    static const char zeros[16];
    if (array == NULL) return;
    WEIR_ASSERT(((uintptr_t)array->validity.ptr | (uintptr_t)array->values.ptr) % 8 == 0);
    check_bitmap(array->validity, array->null_count > 0 ? array->length : 0);

    size_t width = array->dictionary != NULL ? sizeof(uint16_t) : weir_arrow_width(array->type);
    if (width != 0)
        WEIR_ASSERT(array->values.len == array->length * width);
    else if (array->type == WEIR_ARROW_BOOL)
        check_bitmap(array->values, array->length);
    else
        check_offsets(array);

    uint32_t nulls = 0, entries = 0;
    for (uint32_t row = 0; row < array->length; row++) {
        if (array->dictionary != NULL)
            entries = WEIR_MAX(entries, weir_array_keys(array)[row] + 1U);
        if (weir_array_is_valid(array, row)) continue;
        nulls++;
        WEIR_ASSERT(array->type == WEIR_ARROW_BOOL
                        ? !weir_bit(array->values.ptr, row)
                        : memcmp(array->values.ptr + row * width, zeros, width) == 0);
    }
    WEIR_ASSERT(nulls == array->null_count);
    if (array->dictionary != NULL) check_plain(array->dictionary, entries);
}

void check_same_row(const weir_array *a, uint32_t a_row, const weir_array *b, uint32_t b_row)
{
    WEIR_ASSERT(weir_array_is_valid(a, a_row) == weir_array_is_valid(b, b_row));
    if (!weir_array_is_valid(a, a_row)) return;
    WEIR_ASSERT(a->type == b->type);
    if (a->type == WEIR_ARROW_BOOL)
        WEIR_ASSERT(weir_array_word(a, a_row) == weir_array_word(b, b_row));
    else if (a->type == WEIR_ARROW_LIST)
        WEIR_ASSERT(weir_str_equal(weir_array_list(a, a_row), weir_array_list(b, b_row)));
    else
        WEIR_ASSERT(weir_str_equal(weir_array_str(a, a_row), weir_array_str(b, b_row)));
}

/* A column to a field of each row's message, with a loop for each way in which OTLP holds one. */
#include "arrow/scan.h"
#include "pdata/otap/column_read.h"
#include "pdata/otap/to_otlp.h"

/* Text and ids. Only the rows that are not null are visited. */
static void add_strings(pass *shared, const weir_otap_column_schema *column,
                        const weir_array *array, uint32_t *marks)
{
    pass p = *shared;
    bool is_id = column->type != WEIR_OTAP_UTF8;
    uint32_t number = column->number;
    const uint16_t *keys = array->dictionary != NULL ? weir_array_keys(array) : NULL;
    const weir_array entries = keys != NULL ? *array->dictionary : *array;
    for (size_t word = 0; word < weir_bitmap_words(array->length); word++) {
        uint64_t valid = weir_bitmap_word(array->validity.ptr, array->length, word);
        for (; valid != 0; valid &= valid - 1) {
            uint32_t row = (uint32_t)word * 64 + __builtin_ctzll(valid);
            weir_str bytes = weir_array_entry(&entries, keys != NULL ? keys[row] : row);
            if (is_id ? !weir_otap_id_is_zero(bytes) : bytes.len > 0)
                add_field(&p, &marks[row], bytes_field(number, bytes));
        }
    }
    *shared = p;
}

/* Times and counts, the commonest fields: a plain array, and a tag of one byte. */
static void add_fixed64s(pass *shared, uint32_t number, const weir_array *array, uint32_t *marks)
{
    pass p = *shared;
    const char *words = array->values.ptr;
    uint32_t tag =
        WEIR_PB_TAG(number % 16, WEIR_PB_FIXED64); /* The compiler can see it is short. */
    for (size_t row = 0, rows = array->length; row < rows; row++) {
        uint64_t word = weir_load_u64(words + row * 8);
        if (word != 0) add_field(&p, &marks[row], (field){tag, word, NULL});
    }
    *shared = p;
}

/* The numbers that take no more than a test for zero. */
static void add_numbers(pass *shared, uint32_t tag, const weir_array *array, uint32_t *marks)
{
    pass p = *shared;
    uint32_t rows = array->length;
    for (uint32_t row = 0; row < rows; row++) {
        uint64_t word = weir_array_word(array, row);
        if (word != 0) add_field(&p, &marks[row], (field){tag, word, NULL});
    }
    *shared = p;
}

/* The numbers that have presence, a coding of their own, or depend on another column. */
static void add_special_numbers(pass *p, const weir_otap_table *table,
                                const weir_otap_column_schema *column, size_t index, uint32_t tag,
                                uint32_t *marks)
{
    const weir_array *array = table->columns[index];
    /* A point that has both kinds of value keeps the integer. */
    bool yields = column->field == WEIR_FIELD_VALUE && index == WEIR_OTAP_NUMBER_DOUBLE;
    for (uint32_t row = 0; row < table->rows; row++) {
        uint64_t word = weir_array_word(array, row);
        if (column->coding == WEIR_OTAP_AS_ZIGZAG) word = weir_pb_zigzag((int64_t)word);
        if (column->coding == WEIR_OTAP_AS_END_TIME)
            word += weir_array_word(table->columns[index - 1], row);

        if ((column->flags & WEIR_OTAP_PRESENCE) != 0 ? !weir_array_is_valid(array, row)
                                                      : word == 0)
            continue;
        if (yields && weir_array_is_valid(table->columns[WEIR_OTAP_NUMBER_INT], row)) continue;
        if (column->within == WEIR_OTAP_WITHIN_DATA &&
            !weir_otap_metric_has(metric_of(table, row), column->field))
            continue;
        add_field(p, &marks[row], (field){tag, word, NULL});
    }
}

static void add_lists(pass *p, const weir_otap_column_schema *column, const weir_array *array,
                      uint32_t *marks)
{
    for (uint32_t row = 0; row < array->length; row++) {
        weir_str items = weir_array_list(array, row);
        if (items.len == 0) continue;
        if (column->coding == WEIR_OTAP_AS_FIXED64) {
            add_field(p, &marks[row], bytes_field(column->number, items));
            continue;
        }
        size_t length = 0;
        for (size_t at = 0; at < items.len; at += 8)
            length += varint_size(weir_load_u64(items.ptr + at));
        uint32_t offset = add_message(p, &marks[row], column->number, length);
        p->total_bytes += length;
        for (size_t at = 0; p->out != NULL && at < items.len; at += 8)
            offset = (uint32_t)(weir_pb_put_varint(p->out + offset, weir_load_u64(items.ptr + at)) -
                                p->out);
    }
}

void weir_otap_add_items(pass *p, const weir_otap_column_schema *columns, weir_array *const *arrays,
                         uint32_t rows, uint32_t *marks)
{
    for (uint32_t row = 0; row < rows; row++) {
        weir_str lists[2] = {weir_array_list(arrays[0], row), weir_array_list(arrays[1], row)};
        for (size_t at = 0; at < WEIR_MAX(lists[0].len, lists[1].len); at += 8) {
            field members[2] = {0};
            for (size_t i = 0; i < 2; i++) {
                uint64_t word = at < lists[i].len ? weir_load_u64(lists[i].ptr + at) : 0;
                if (word != 0)
                    members[i] =
                        (field){WEIR_PB_TAG(columns[i].number, WEIR_PB_FIXED64), word, NULL};
            }
            uint32_t mark = add_message(p, &marks[row], columns->within,
                                        field_size(members[0]) + field_size(members[1]));
            add_field(p, &mark, members[0]);
            add_field(p, &mark, members[1]);
        }
    }
}

void weir_otap_add_values(pass *shared, uint32_t number, weir_vector values, uint32_t *marks)
{
    pass p = *shared;
    for (uint32_t row = 0; row < values.rows; row++) {
        field value = value_field(weir_vector_row(&values, row));
        if (value.tag == 0) continue;
        uint32_t mark = add_message(&p, &marks[row], number, field_size(value));
        add_field(&p, &mark, value);
    }
    *shared = p;
}

void weir_otap_add_column(pass *p, const weir_otap_table *table,
                          const weir_otap_column_schema *column, size_t index, uint32_t *marks)
{
    static const uint8_t wire_types[] = {
        [WEIR_OTAP_AS_VARINT] = WEIR_PB_VARINT,   [WEIR_OTAP_AS_ZIGZAG] = WEIR_PB_VARINT,
        [WEIR_OTAP_AS_FIXED32] = WEIR_PB_FIXED32, [WEIR_OTAP_AS_FIXED64] = WEIR_PB_FIXED64,
        [WEIR_OTAP_AS_BYTES] = WEIR_PB_BYTES,     [WEIR_OTAP_AS_END_TIME] = WEIR_PB_FIXED64};
    const weir_array *array = table->columns[index];
    if (column->number == 0 || (array == NULL && column->coding != WEIR_OTAP_AS_END_TIME)) return;

    uint32_t tag = WEIR_PB_TAG(column->number, wire_types[column->coding]);
    if ((column->flags & WEIR_OTAP_LIST) != 0)
        add_lists(p, column, array, marks);
    else if (column->coding == WEIR_OTAP_AS_BYTES)
        add_strings(p, column, array, marks);
    else if (column->coding == WEIR_OTAP_AS_ZIGZAG || column->coding == WEIR_OTAP_AS_END_TIME ||
             column->within == WEIR_OTAP_WITHIN_DATA || (column->flags & WEIR_OTAP_PRESENCE) != 0)
        add_special_numbers(p, table, column, index, tag, marks);
    else if (column->coding == WEIR_OTAP_AS_FIXED64 && column->number < 16 &&
             array->dictionary == NULL)
        add_fixed64s(p, column->number, array, marks);
    else
        add_numbers(p, tag, array, marks);
}

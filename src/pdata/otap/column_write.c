#include "pdata/otap/column_write.h"

#include "arrow/builder.h"
#include "pdata/otap/cbor.h"
#include "pdata/otap/column_read.h"

/* A set of types has a bit for each weir_type. */
#define TYPE_BIT(name) (1U << WEIR_TYPE_##name)

static inline bool has_type(unsigned types, weir_type type)
{
    return (types >> type & 1) != 0;
}

weir_otap_value_code weir_otap_value_code_of(weir_type type)
{
    static const uint8_t codes[] = {
        [WEIR_TYPE_BOOL] = WEIR_OTAP_CODE_BOOL,     [WEIR_TYPE_INT] = WEIR_OTAP_CODE_INT,
        [WEIR_TYPE_DOUBLE] = WEIR_OTAP_CODE_DOUBLE, [WEIR_TYPE_TIMESTAMP] = WEIR_OTAP_CODE_INT,
        [WEIR_TYPE_DURATION] = WEIR_OTAP_CODE_INT,  [WEIR_TYPE_STRING] = WEIR_OTAP_CODE_STR,
        [WEIR_TYPE_BYTES] = WEIR_OTAP_CODE_BYTES,   [WEIR_TYPE_ARRAY] = WEIR_OTAP_CODE_SLICE,
        [WEIR_TYPE_MAP] = WEIR_OTAP_CODE_MAP};
    return codes[type];
}

static unsigned types_held_by(const weir_otap_column_schema *column)
{
    if ((column->flags & WEIR_OTAP_CBOR) != 0) return TYPE_BIT(ARRAY) | TYPE_BIT(MAP);
    switch (column->type) {
    case WEIR_OTAP_BOOL: return TYPE_BIT(BOOL);
    case WEIR_OTAP_F64: return TYPE_BIT(DOUBLE);
    case WEIR_OTAP_UTF8: return TYPE_BIT(STRING);
    case WEIR_OTAP_SPAN_ID:
    case WEIR_OTAP_TRACE_ID:
    case WEIR_OTAP_BINARY: return TYPE_BIT(BYTES);
    default: return TYPE_BIT(INT) | TYPE_BIT(TIMESTAMP) | TYPE_BIT(DURATION);
    }
}

static weir_status write_codes(weir_otap_work *work, const weir_vector *values, weir_array **out)
{
    void *room;
    *out = weir_array_fixed(work->pool, WEIR_ARROW_U8, values->rows, &room);
    if (*out == NULL) return weir_fail_memory(work->err);
    weir_vector cells = *values;
    for (uint32_t row = 0; row < cells.rows; row++)
        ((uint8_t *)room)[row] =
            (uint8_t)weir_otap_value_code_of(weir_vector_row(&cells, row).type);
    return WEIR_OK;
}

/* For the columns in which zero means unset, which therefore need no nulls. */
static weir_status write_numbers(weir_otap_work *work, const weir_otap_column_schema *column,
                                 const weir_vector *values, weir_array **out)
{
    void *room;
    weir_array *array =
        weir_array_fixed(work->pool, weir_otap_arrow_type(column->type), values->rows, &room);
    if (array == NULL) return weir_fail_memory(work->err);

    size_t width = weir_otap_type_width(column->type);
    uint64_t kept_bits = UINT64_MAX >> (64 - 8 * width), used_bits = 0;
    unsigned types = types_held_by(column);
    weir_vector cells = *values;
    for (uint32_t row = 0; row < cells.rows; row++) {
        weir_value value = weir_vector_row(&cells, row);
        uint64_t word = has_type(types, value.type) ? (uint64_t)value.word.integer & kept_bits : 0;
        weir_store_u64((char *)room + row * width, word); /* The excess lands in the padding. */
        used_bits |= word;
    }
    if (used_bits == 0)
        weir_array_unref(array);
    else
        *out = array;
    return WEIR_OK;
}

static weir_status write_nullable(weir_otap_work *work, const weir_otap_column_schema *column,
                                  const weir_vector *values, weir_array **out)
{
    weir_builder builder = weir_builder_on(work->pool, weir_otap_arrow_type(column->type),
                                           WEIR_LAYOUT_PLAIN, values->rows);
    unsigned types = types_held_by(column);
    weir_vector cells = *values;
    for (uint32_t row = 0; row < cells.rows; row++) {
        weir_value value = weir_vector_row(&cells, row);
        if (!has_type(types, value.type)) continue;
        if (value.type != WEIR_TYPE_BYTES)
            weir_builder_set_word(&builder, row, (uint64_t)value.word.integer);
        else if (value.length != weir_otap_type_width(column->type))
            work->repairs.invalid_ids += value.length != 0;
        else if (!weir_otap_id_is_zero(weir_value_str(value)))
            weir_builder_set_str(&builder, row, weir_value_str(value));
    }
    return weir_builder_finish(&builder, cells.rows, out, work->err);
}

/* Text, bytes and nested values. */
static weir_status write_bytes(weir_otap_work *work, const weir_otap_column_schema *column,
                               const weir_vector *values, weir_array **out)
{
    weir_builder builder = weir_builder_on(work->pool, weir_otap_arrow_type(column->type),
                                           WEIR_LAYOUT_DICTIONARY, values->rows);
    weir_interner_reserve(&builder.entries, WEIR_MIN(values->rows, WEIR_OTAP_EXPECTED_DISTINCT));
    weir_writer scratch = weir_writer_on(work->pool);
    unsigned types = types_held_by(column);
    bool too_deep = false;
    weir_vector cells = *values;
    for (uint32_t row = 0; row < cells.rows; row++) {
        weir_value value = weir_vector_row(&cells, row);
        if (!has_type(types, value.type)) continue;
        weir_str bytes = weir_value_str(value);
        if (WEIR_UNLIKELY(value.type >= WEIR_TYPE_ARRAY)) {
            scratch.len = 0;
            too_deep |= !weir_cbor_from_value(value, NULL, &scratch);
            bytes = weir_writer_str(&scratch);
        }
        weir_builder_set_entry(&builder, row, weir_interner_add(&builder.entries, bytes));
    }
    builder.failed |= scratch.failed;
    weir_writer_release(&scratch);
    WEIR_TRY(weir_builder_finish(&builder, cells.rows, out, work->err));
    if (!too_deep) return WEIR_OK;
    return weir_fail(work->err, WEIR_INVALID, "OTAP cannot hold a value nested more than %d deep",
                     WEIR_CBOR_MAX_DEPTH);
}

static weir_status write_column(weir_otap_work *work, const weir_otap_column_schema *column,
                                const weir_vector *values, weir_array **out)
{
    switch (column->type) {
    case WEIR_OTAP_UTF8:
    case WEIR_OTAP_BINARY: return write_bytes(work, column, values, out);
    case WEIR_OTAP_BOOL:
    case WEIR_OTAP_SPAN_ID:
    case WEIR_OTAP_TRACE_ID: return write_nullable(work, column, values, out);
    default:
        if ((column->flags & WEIR_OTAP_PRESENCE) != 0 || column->coding == WEIR_OTAP_AS_ANY_VALUE)
            return write_nullable(work, column, values, out);
        return write_numbers(work, column, values, out);
    }
}

weir_status weir_otap_write_columns(weir_otap_work *work, const weir_otap_column_schema *columns,
                                    size_t count, const weir_vector *values, weir_array **out)
{
    unsigned types = count > 1 ? 0 : ~0U;
    for (uint32_t entry = 0; count > 1 && entry < values->size; entry++)
        types |= 1U << values->types[entry];

    for (size_t i = 0; i < count && values->rows > 0; i++) {
        const weir_otap_column_schema *column = &columns[i];
        if (column->coding == WEIR_OTAP_AS_ANY_VALUE && column->type == WEIR_OTAP_U8)
            WEIR_TRY(write_codes(work, values, &out[i]));
        else if ((types & types_held_by(column)) != 0)
            WEIR_TRY(write_column(work, column, values, &out[i]));
    }
    return WEIR_OK;
}

weir_status weir_otap_swap_dictionary(weir_pool *pool, weir_array **column, weir_array *dictionary,
                                      weir_error *err)
{
    weir_array *swapped = weir_array_clone(pool, *column);
    if (swapped == NULL) {
        weir_array_unref(dictionary);
        return weir_fail_memory(err);
    }
    weir_array_replace(&swapped->dictionary, dictionary);
    weir_array_replace(column, swapped);
    return WEIR_OK;
}

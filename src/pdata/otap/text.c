#include "pdata/otap/text.h"

#include "arrow/builder.h"
#include "arrow/select.h"
#include "base/utf8.h"
#include "pdata/any_value.h"
#include "pdata/otap/cbor.h"
#include "pdata/otap/column_write.h"

/* All entries are valid exactly when their joined bytes are, and none starts within a character. */
static bool is_all_text(const weir_array *plain)
{
    const uint32_t *offsets = weir_array_offsets(plain);
    bool is_cut = false;
    for (uint32_t i = 1; i < plain->length && offsets[i] < plain->bytes.len; i++)
        is_cut |= (plain->bytes.ptr[offsets[i]] & 0xc0) == 0x80;
    return !is_cut && weir_utf8_is_valid(weir_slice_str(plain->bytes));
}

static bool is_all_nested_text(const weir_array *plain)
{
    for (uint32_t i = 0; i < plain->length; i++)
        if (!weir_cbor_has_valid_text(weir_array_entry(plain, i))) return false;
    return true;
}

/* Writes the entry anew, and returns how many strings in it needed repair. */
static uint32_t repair_entry(weir_str entry, bool is_cbor, weir_writer *out)
{
    if (!is_cbor) {
        weir_utf8_write_repaired(out, entry);
        return !weir_utf8_is_valid(entry);
    }
    weir_repairs repairs = {0};
    weir_writer any_value = weir_writer_on(out->pool);
    weir_cbor_to_any_value(entry, &any_value);
    if (any_value.failed ||
        !weir_cbor_from_value(weir_any_value_read(weir_writer_str(&any_value)), &repairs, out))
        out->failed = true;
    weir_writer_release(&any_value);
    return (uint32_t)repairs.invalid_utf8;
}

/* `counts` gets the repairs made to each entry. */
static weir_status repair_entries(weir_pool *pool, const weir_array *plain, bool is_cbor,
                                  uint32_t *counts, weir_array **out, weir_error *err)
{
    weir_builder builder = weir_builder_on(pool, plain->type, WEIR_LAYOUT_PLAIN, plain->length);
    weir_writer repaired = weir_writer_on(pool);
    for (uint32_t i = 0; i < plain->length; i++) {
        if (!weir_array_is_valid(plain, i)) continue;
        repaired.len = 0;
        counts[i] = repair_entry(weir_array_entry(plain, i), is_cbor, &repaired);
        weir_builder_set_str(&builder, i, weir_writer_str(&repaired));
    }
    builder.failed |= repaired.failed;
    weir_writer_release(&repaired);
    return weir_builder_finish(&builder, plain->length, out, err);
}

/* Repairs a dictionary's entries rather than its rows, of which there may be very many more. */
static weir_status repair(weir_pool *pool, bool is_cbor, weir_array **column, weir_repairs *repairs,
                          weir_error *err)
{
    weir_array *old = *column, *repaired;
    const weir_array *plain = old->dictionary != NULL ? old->dictionary : old;
    uint32_t *counts = weir_alloc_zeroed(pool, plain->length, sizeof *counts);
    if (counts == NULL) return weir_fail_memory(err);
    weir_status status = repair_entries(pool, plain, is_cbor, counts, &repaired, err);
    for (uint32_t row = 0; row < old->length; row++)
        if (weir_array_is_valid(old, row))
            repairs->invalid_utf8 += counts[plain != old ? weir_array_keys(old)[row] : row];
    weir_free(counts);
    WEIR_TRY(status);

    if (plain != old) return weir_otap_swap_dictionary(pool, column, repaired, err);
    weir_array_replace(column, repaired);
    return WEIR_OK;
}

weir_status weir_otap_repair_column(weir_pool *pool, const weir_otap_column_schema *schema,
                                    weir_array **column, weir_repairs *repairs, weir_error *err)
{
    bool is_cbor = (schema->flags & WEIR_OTAP_CBOR) != 0;
    if (*column == NULL || (!is_cbor && schema->type != WEIR_OTAP_UTF8)) return WEIR_OK;

    /* A stream's dictionary can be far larger than the batch, and its unused CBOR is unchecked. */
    weir_array *old = *column;
    if (old->dictionary != NULL && (is_cbor || old->dictionary->length > old->length)) {
        weir_status status = weir_array_compact(pool, old, column, err);
        weir_array_unref(old);
        if (*column == NULL) return status;
    }
    const weir_array *plain = (*column)->dictionary != NULL ? (*column)->dictionary : *column;
    if (is_cbor ? is_all_nested_text(plain) : is_all_text(plain)) return WEIR_OK;
    return repair(pool, is_cbor, column, repairs, err);
}

weir_status weir_otap_repair_batch(weir_otap_batch *batch, weir_repairs *repairs, weir_error *err)
{
    for (size_t id = 0; id < WEIR_OTAP_TABLE_COUNT; id++) {
        const weir_otap_table_schema *schema = &weir_otap_schemas[id];
        weir_otap_table *table = &batch->tables[id];
        for (size_t i = 0; i < schema->column_count && table->rows > 0; i++)
            WEIR_TRY(weir_otap_repair_column(batch->base.pool, &schema->columns[i],
                                             &table->columns[i], repairs, err));
    }
    return WEIR_OK;
}

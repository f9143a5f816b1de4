/* Every number in a metric's unit is 8 bytes wide, so scaling changes a copy in place. */
#include "pdata/batch_ops.h"
#include "pdata/otlp/internal.h"

static void scale_message(const weir_otlp_message *message, char *at, size_t length, double factor)
{
    for (const char *end = at + length; at < end;) {
        weir_pb_field field;
        at += weir_otlp_read(at, &field) - at;
        const weir_otlp_field *known = weir_otlp_field_of(message, field.tag);
        if (!known->measures) continue;

        size_t size = (field.tag & 7) == WEIR_PB_BYTES ? field.bytes.len : sizeof(double);
        if (known->message != NULL)
            scale_message(known->message, at - size, size, factor);
        else if (known->kind == WEIR_OTLP_SFIXED64)
            weir_store_u64(at - size, (uint64_t)weir_scale_integer((int64_t)field.value, factor));
        else
            for (char *number = at - size; number < at; number += sizeof(double))
                weir_store_double(number, weir_load_double(number) * factor);
    }
}

weir_status weir_otlp_scale(weir_otlp_batch *batch, const weir_edit *edit, weir_batch **out,
                            weir_error *err)
{
    const weir_batch *base = &batch->base;
    weir_level level = edit->path.level;
    weir_writer copy = weir_writer_on(base->pool);
    weir_write_str(&copy, weir_slice_str(batch->bytes));
    for (uint32_t i = 0; !copy.failed && i < batch->tiers[level].count; i++) {
        weir_otlp_row row = batch->tiers[level].rows[i];
        if (edit->mask == NULL || edit->mask[i])
            scale_message(weir_otlp_row_message(batch, level, i), copy.buf->data + row.content,
                          row.end - row.content, edit->factor);
    }
    return weir_otlp_batch_finish_counted(&copy, base->signal, base->records, base->items, out,
                                          err);
}

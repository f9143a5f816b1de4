/* Builds a request from another by rewriting rows of one level. Everything between two such rows is
 * copied in one run, whatever it is, so unknown fields survive and nothing is decoded. Only the
 * length prefixes of the rows' ancestors are written anew. */
#include "pdata/otlp/internal.h"

typedef struct splicer {
    const weir_otlp_batch *batch;
    const uint8_t *mask;
    weir_otlp_rewriter *rewriter;
    void *context;
    weir_writer writer;
    weir_otlp_descent descent;
} splicer;

static WEIR_ALWAYS_INLINE void copy(splicer *s, uint32_t from, uint32_t to)
{
    weir_write(&s->writer, s->batch->bytes.ptr + from, to - from);
}

static size_t begin_row(splicer *s, weir_otlp_row row)
{
    uint32_t number = (uint8_t)s->batch->bytes.ptr[row.start] >> 3;
    return weir_pb_begin_expecting(&s->writer, number, row.end - row.content);
}

/* These write the content of `parent`, whose children are the next rows of their tier that lie
 * within it. */

static void rewrite_rows(splicer *s, weir_otlp_row parent)
{
    weir_otlp_cursor *cursor = &s->descent.cursors[0];
    const weir_otlp_tier *tier = &s->batch->tiers[cursor->tier];
    uint32_t from = parent.content, row = cursor->next;
    for (; row < tier->count && tier->rows[row].start < parent.end; row++) {
        if (s->mask != NULL && !s->mask[row]) continue;
        copy(s, from, tier->rows[row].start);
        size_t mark = begin_row(s, tier->rows[row]);
        s->rewriter(s->context, row, &s->writer);
        weir_pb_end(&s->writer, mark);
        from = tier->rows[row].end;
    }
    copy(s, from, parent.end);
    cursor->next = row;
}

static void splice(splicer *s, unsigned height, weir_otlp_row parent)
{
    if (height == 0) {
        rewrite_rows(s, parent);
        return;
    }
    uint32_t from = parent.content;
    for (weir_otlp_row row;
         weir_otlp_next_child(s->batch, &s->descent.cursors[height], parent, &row);) {
        if (row.start == row.end) continue; /* A metric with no data. */
        copy(s, from, row.start);
        from = row.end;
        size_t mark = begin_row(s, row);
        splice(s, height - 1, row);
        weir_pb_end(&s->writer, mark);
    }
    copy(s, from, parent.end);
}

weir_status weir_otlp_rewrite(weir_otlp_batch *batch, weir_level level, const uint8_t *mask,
                              weir_otlp_rewriter *rewriter, void *context, weir_batch **out,
                              weir_error *err)
{
    const weir_batch *base = &batch->base;
    splicer s = {
        batch, mask, rewriter, context, weir_writer_on(base->pool), weir_otlp_descent_to(level)};
    weir_writer_reserve(&s.writer, base->bytes + base->bytes / 4 + 2 * WEIR_PB_MAX_VARINT);
    splice(&s, s.descent.top, (weir_otlp_row){.end = (uint32_t)base->bytes});
    return weir_otlp_batch_finish_counted(&s.writer, base->signal, base->records, base->items, out,
                                          err);
}

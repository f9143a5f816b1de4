/* Builds a request from another by dropping or rewriting rows of one level. Everything between two
 * such rows is copied in one run, whatever it is, so unknown fields survive and nothing is decoded.
 * Only the length prefixes of the rows' ancestors are written anew. */
#include "pdata/otlp/internal.h"

enum { MAX_CHAIN = 6 }; /* Resource, scope, record, data, point, exemplar. */

weir_otlp_mark weir_otlp_begin(weir_writer *writer, uint32_t tag, size_t expected)
{
    size_t length_bytes = weir_pb_varint_size(expected);
    char *room = weir_writer_reserve(writer, 2 * WEIR_PB_MAX_VARINT);
    if (room != NULL) writer->len += (size_t)(weir_pb_put_varint(room, tag) - room) + length_bytes;
    return (weir_otlp_mark){writer->len, length_bytes};
}

void weir_otlp_end(weir_writer *writer, weir_otlp_mark mark)
{
    if (WEIR_UNLIKELY(writer->failed)) return;
    size_t length = writer->len - mark.content, length_bytes = weir_pb_varint_size(length);
    size_t prefix = mark.content - mark.length_bytes;
    if (WEIR_UNLIKELY(length_bytes != mark.length_bytes)) {
        if (weir_writer_reserve(writer, WEIR_PB_MAX_VARINT) == NULL) return;
        memmove(writer->buf->data + prefix + length_bytes, writer->buf->data + mark.content,
                length);
        writer->len = prefix + length_bytes + length;
    }
    weir_pb_put_varint(writer->buf->data + prefix, length);
}

typedef struct splicer {
    const weir_otlp_batch *batch;
    const uint8_t *mask;
    weir_otlp_rewriter *rewriter; /* If there is none, rows that are not chosen are dropped. */
    void *context;
    weir_writer writer;
    unsigned chain[MAX_CHAIN]; /* The tiers, from the one whose rows are chosen up to resources. */
    uint32_t next[MAX_CHAIN];  /* The first row of each that has not been visited. */
    unsigned top;
} splicer;

static WEIR_ALWAYS_INLINE void copy(splicer *s, uint32_t from, uint32_t to)
{
    weir_write(&s->writer, s->batch->bytes.ptr + from, to - from);
}

static weir_otlp_mark begin_row(splicer *s, weir_otlp_row row)
{
    return weir_otlp_begin(&s->writer, (uint8_t)s->batch->bytes.ptr[row.start],
                           row.end - row.content);
}

/* These write the content of `parent`, whose children are the next rows of their tier that lie
 * within it. They return whether it should stay. */

static bool drop_rows(splicer *s, weir_otlp_row parent)
{
    const weir_otlp_tier *tier = &s->batch->tiers[s->chain[0]];
    uint32_t from = parent.content, first = s->next[0], row = first, dropped = 0;
    for (; row < tier->count && tier->rows[row].start < parent.end; row++) {
        if (s->mask[row]) continue;
        copy(s, from, tier->rows[row].start);
        from = tier->rows[row].end;
        dropped++;
    }
    copy(s, from, parent.end);
    s->next[0] = row;
    return dropped < row - first || (dropped == 0 && s->chain[0] == WEIR_LEVEL_POINT);
}

static bool rewrite_rows(splicer *s, weir_otlp_row parent)
{
    const weir_otlp_tier *tier = &s->batch->tiers[s->chain[0]];
    uint32_t from = parent.content, row = s->next[0];
    for (; row < tier->count && tier->rows[row].start < parent.end; row++) {
        if (s->mask != NULL && !s->mask[row]) continue;
        copy(s, from, tier->rows[row].start);
        weir_otlp_mark mark = begin_row(s, tier->rows[row]);
        s->rewriter(s->context, row, &s->writer);
        weir_otlp_end(&s->writer, mark);
        from = tier->rows[row].end;
    }
    copy(s, from, parent.end);
    s->next[0] = row;
    return true;
}

static bool splice(splicer *s, unsigned link, weir_otlp_row parent)
{
    if (link == 0) return s->rewriter != NULL ? rewrite_rows(s, parent) : drop_rows(s, parent);

    const weir_otlp_tier *tier = &s->batch->tiers[s->chain[link]];
    bool stays = s->rewriter != NULL;
    uint32_t from = parent.content;
    for (; s->next[link] < tier->count && tier->rows[s->next[link]].end <= parent.end;
         s->next[link]++) {
        weir_otlp_row row = tier->rows[s->next[link]];
        if (row.start == row.end) { /* A metric with no data. */
            stays = true;
            continue;
        }
        copy(s, from, row.start);
        from = row.end;
        size_t before = s->writer.len;
        weir_otlp_mark mark = begin_row(s, row);
        if (splice(s, link - 1, row)) {
            weir_otlp_end(&s->writer, mark);
            stays = true;
        } else {
            s->writer.len = before;
        }
    }
    copy(s, from, parent.end);
    return stays;
}

static void splice_request(splicer *s, weir_level level, size_t expected_bytes)
{
    for (s->chain[0] = level; s->chain[s->top] != WEIR_LEVEL_RESOURCE; s->top++)
        s->chain[s->top + 1] = weir_otlp_parent_tier(s->chain[s->top]);
    s->writer = weir_writer_on(s->batch->base.pool);
    weir_writer_reserve(&s->writer, expected_bytes + 2 * WEIR_PB_MAX_VARINT);
    splice(s, s->top, (weir_otlp_row){.end = (uint32_t)s->batch->bytes.len});
}

weir_status weir_otlp_take(weir_batch *base, weir_level level, const uint8_t *mask,
                           weir_batch **out, weir_error *err)
{
    weir_otlp_batch *batch = weir_otlp_batch_of(base);
    WEIR_TRY(weir_otlp_index(batch, level, err));
    const weir_otlp_tier *tier = &batch->tiers[level];
    uint32_t kept = 0, dropped_bytes = 0;
    for (uint32_t row = 0; row < tier->count; row++) {
        kept += mask[row];
        dropped_bytes += (tier->rows[row].end - tier->rows[row].start) & (mask[row] - 1u);
    }

    splicer s = {.batch = batch, .mask = mask};
    splice_request(&s, level, batch->bytes.len - dropped_bytes);
    if (base->signal == WEIR_METRICS)
        return weir_otlp_batch_finish(&s.writer, base->signal, out, err);
    return weir_otlp_batch_finish_counted(&s.writer, base->signal, kept, kept, out, err);
}

weir_status weir_otlp_rewrite(weir_otlp_batch *batch, weir_level level, const uint8_t *mask,
                              weir_otlp_rewriter *rewriter, void *context, weir_batch **out,
                              weir_error *err)
{
    const weir_batch *base = &batch->base;
    splicer s = {.batch = batch, .mask = mask, .rewriter = rewriter, .context = context};
    splice_request(&s, level, base->bytes + base->bytes / 4);
    return weir_otlp_batch_finish_counted(&s.writer, base->signal, base->records, base->items, out,
                                          err);
}

/* Drops rows from a request. What is left is a list of parts: the runs between the dropped rows,
 * whatever they hold, and a new tag and length for each ancestor. So nothing is decoded, and
 * unknown fields survive. Short runs are then copied together; long ones can go to a socket where
 * they lie. */
#include "pdata/otlp/internal.h"

enum {
    MAX_HEAD_BYTES = 1 + 5, /* A tag of one byte, and a length below 2^32. */
    PARTS_PER_ANCESTOR = 3, /* What comes before it, its head, and what follows its last child. */
    MIN_MEAN_PART_BYTES = 1024, /* Below this a copy costs less than handling each part. */
};

typedef struct taker {
    const weir_otlp_batch *batch;
    const uint8_t *mask;
    weir_otlp_descent descent;
    weir_slice *parts; /* They hold no references. */
    size_t count;
    size_t bytes;
    weir_buf *heads;
    size_t head_bytes;
    uint32_t dropped_rows;
} taker;

static WEIR_ALWAYS_INLINE void keep(taker *t, uint32_t from, uint32_t to)
{
    if (from == to) return;
    t->parts[t->count++] = (weir_slice){t->batch->bytes.buf, t->batch->bytes.ptr + from, to - from};
    t->bytes += to - from;
}

static weir_slice make_head(taker *t, weir_otlp_row row, size_t length)
{
    char *head = t->heads->data + t->head_bytes;
    head[0] = t->batch->bytes.ptr[row.start];
    size_t size = (size_t)(weir_pb_put_varint(head + 1, length) - head);
    t->head_bytes += size;
    t->bytes += size;
    return (weir_slice){t->heads, head, size};
}

/* These add the content of `parent`, whose children are the next rows of their tier that lie within
 * it. They return whether it should stay. */

static bool take_rows(taker *t, weir_otlp_row parent)
{
    weir_otlp_cursor *cursor = &t->descent.cursors[0];
    const weir_otlp_tier *tier = &t->batch->tiers[cursor->tier];
    uint32_t from = parent.content, first = cursor->next, row = first, dropped = 0;
    for (; row < tier->count && tier->rows[row].start < parent.end; row++) {
        if (t->mask[row]) continue;
        keep(t, from, tier->rows[row].start);
        from = tier->rows[row].end;
        dropped++;
    }
    keep(t, from, parent.end);
    cursor->next = row;
    t->dropped_rows += dropped;
    return dropped < row - first || (dropped == 0 && cursor->tier == WEIR_LEVEL_POINT);
}

static bool take_within(taker *t, unsigned height, weir_otlp_row parent)
{
    if (height == 0) return take_rows(t, parent);

    bool stays = false;
    uint32_t from = parent.content;
    for (weir_otlp_row row;
         weir_otlp_next_child(t->batch, &t->descent.cursors[height], parent, &row);) {
        if (row.start == row.end) { /* A metric with no data. */
            stays = true;
            continue;
        }
        keep(t, from, row.start);
        from = row.end;
        size_t head = t->count++, before = t->bytes;
        if (take_within(t, height - 1, row)) {
            t->parts[head] = make_head(t, row, t->bytes - before);
            stays = true;
        } else {
            t->count = head;
            t->bytes = before;
        }
    }
    keep(t, from, parent.end);
    return stays;
}

/* Parts keep the whole of their source in memory, so they must be most of it. */
static weir_status finish(const taker *t, weir_batch **out, weir_error *err)
{
    const weir_batch *source = &t->batch->base;
    uint32_t kept = source->records - t->dropped_rows;
    bool is_counted = source->signal != WEIR_METRICS;
    if (is_counted && t->bytes > source->bytes / 2 && t->bytes >= t->count * MIN_MEAN_PART_BYTES)
        return weir_otlp_batch_of_parts(source, t->parts, t->count, kept, out, err);

    weir_writer request = weir_writer_on(source->pool);
    weir_write_slices(&request, t->parts, t->count);
    if (!is_counted) return weir_otlp_batch_finish(&request, source->signal, out, err);
    return weir_otlp_batch_finish_counted(&request, source->signal, kept, kept, out, err);
}

weir_status weir_otlp_take(weir_batch *base, weir_level level, const uint8_t *mask,
                           weir_batch **out, weir_error *err)
{
    weir_otlp_batch *batch = weir_otlp_batch_of(base);
    WEIR_TRY(weir_otlp_index(batch, level, err));
    taker t = {batch, mask, weir_otlp_descent_to(level)};
    size_t ancestors = 0;
    for (unsigned height = 1; height <= t.descent.top; height++)
        ancestors += batch->tiers[t.descent.cursors[height].tier].count;

    size_t most_parts = 1 + batch->tiers[level].count + ancestors * PARTS_PER_ANCESTOR;
    t.parts = weir_alloc(base->pool, most_parts * sizeof *t.parts);
    t.heads = weir_buf_create(base->pool, ancestors * MAX_HEAD_BYTES);
    bool has_room = t.parts != NULL && t.heads != NULL;
    if (has_room)
        take_within(&t, t.descent.top, (weir_otlp_row){.end = (uint32_t)batch->bytes.len});
    weir_status status = has_room ? finish(&t, out, err) : weir_fail_memory(err);
    weir_buf_unref(t.heads);
    weir_free(t.parts);
    return status;
}

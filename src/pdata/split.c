/* Splitting needs nothing of a batch but weir_batch_take. A take costs as much as its source has
 * rows, so a batch is cut in two again and again, at a multiple of the size of a piece, rather than
 * once for each piece. Sizes in bytes are known only after a cut: the rows that fit are estimated
 * from the average, and a piece that comes out too large is cut again. */
#include "pdata/split.h"

#include "base/arena.h"

void weir_pieces_release(weir_pieces *pieces)
{
    for (size_t i = 0; i < pieces->count; i++)
        weir_batch_unref(pieces->batches[i]);
    weir_free(pieces->batches);
    *pieces = (weir_pieces){0};
}

/* Takes the rows of a level that come before `first_after`, or else all the others. */
static weir_status take_side(weir_batch *batch, weir_level level, uint32_t first_after, bool before,
                             weir_batch **out, weir_error *err)
{
    uint32_t rows = level == WEIR_LEVEL_RECORD ? batch->records : batch->items;
    uint8_t *mask = weir_alloc(batch->pool, rows);
    if (mask == NULL) return weir_fail_memory(err);
    memset(mask, before, first_after);
    memset(mask + first_after, !before, rows - first_after);
    weir_status status = weir_batch_take(batch, level, mask, out, err);
    weir_free(mask);
    return status;
}

static void release_halves(weir_batch *halves[2])
{
    weir_batch_unref(halves[0]);
    weir_batch_unref(halves[1]);
    halves[0] = halves[1] = NULL;
}

static weir_status cut_rows(weir_batch *batch, weir_level level, uint32_t first_after,
                            weir_batch *halves[2], weir_error *err)
{
    weir_status status = take_side(batch, level, first_after, true, &halves[0], err);
    if (status == WEIR_OK) status = take_side(batch, level, first_after, false, &halves[1], err);
    if (status != WEIR_OK) release_halves(halves);
    return status;
}

/* One side of a cut through metrics. `within` points of the metric `record` go before the cut.
 * Records are taken first, since a take of points would keep, on both sides, each metric that has
 * none. The points of one metric are in order, but those of different metrics need not be. */
static weir_status take_metrics_side(weir_batch *batch, uint32_t record, uint32_t within,
                                     bool before, weir_arena *arena, weir_batch **out,
                                     weir_error *err)
{
    weir_batch *records = NULL;
    WEIR_TRY(take_side(batch, WEIR_LEVEL_RECORD, record + before, before, &records, err));
    weir_rows points;
    uint8_t *mask = WEIR_ARENA_ARRAY(arena, uint8_t, records->items);
    weir_status status = mask != NULL
                             ? weir_batch_rows(records, WEIR_LEVEL_POINT, arena, &points, err)
                             : weir_fail_memory(err);
    if (status == WEIR_OK) {
        for (uint32_t i = 0, seen = 0; i < points.count; i++)
            mask[i] = points.parents[i] != (before ? record : 0) || (seen++ < within) == before;
        status = weir_batch_take(records, WEIR_LEVEL_POINT, mask, out, err);
    }
    weir_batch_unref(records);
    return status;
}

static weir_status cut_metrics(weir_batch *batch, uint32_t items, weir_arena *arena,
                               weir_batch *halves[2], weir_error *err)
{
    weir_rows points;
    WEIR_TRY(weir_batch_rows(batch, WEIR_LEVEL_POINT, arena, &points, err));
    uint32_t *sizes = weir_arena_zeroed(arena, batch->records, sizeof *sizes);
    if (sizes == NULL) return weir_fail_memory(err);
    for (uint32_t i = 0; i < points.count; i++)
        sizes[points.parents[i]]++;

    uint32_t record = 0;
    for (; items >= sizes[record]; record++)
        items -= sizes[record];
    if (items == 0) return cut_rows(batch, WEIR_LEVEL_RECORD, record, halves, err);
    WEIR_TRY(take_metrics_side(batch, record, items, true, arena, &halves[0], err));
    return take_metrics_side(batch, record, items, false, arena, &halves[1], err);
}

/* Puts `items` items, which is some but not all, in the first half. */
static weir_status cut_items(weir_batch *batch, uint32_t items, weir_batch *halves[2],
                             weir_error *err)
{
    if (batch->signal != WEIR_METRICS)
        return cut_rows(batch, WEIR_LEVEL_RECORD, items, halves, err);
    weir_arena arena = weir_arena_on(batch->pool);
    weir_status status = cut_metrics(batch, items, &arena, halves, err);
    weir_arena_release(&arena);
    if (status != WEIR_OK) release_halves(halves);
    return status;
}

static bool can_be_cut(const weir_batch *batch)
{
    return batch->records > 1 || batch->items > 1;
}

weir_status weir_batch_halve(weir_batch *batch, weir_batch *halves[2], weir_error *err)
{
    halves[0] = halves[1] = NULL;
    if (!can_be_cut(batch))
        return weir_fail(err, WEIR_TOO_LARGE, "a single item of %zu bytes cannot be cut smaller",
                         batch->bytes);
    if (batch->records > 1)
        return cut_rows(batch, WEIR_LEVEL_RECORD, batch->records / 2, halves, err);
    return cut_rows(batch, WEIR_LEVEL_POINT, batch->items / 2, halves, err);
}

/* The middle of the cuts that would divide `rows` into pieces of `piece_rows`, which is fewer. */
static uint32_t middle_cut(uint32_t rows, uint32_t piece_rows)
{
    uint32_t pieces = (rows - 1) / piece_rows + 1;
    return pieces / 2 * piece_rows;
}

static weir_status cut_bytes(weir_batch *batch, size_t max_bytes, weir_batch *halves[2],
                             weir_error *err)
{
    weir_level level = batch->records > 1 ? WEIR_LEVEL_RECORD : WEIR_LEVEL_POINT;
    uint32_t rows = batch->records > 1 ? batch->records : batch->items;

    /* Pieces are planned equal, which leaves them room to vary, and at most 7/8 full. That also
     * keeps a cut near the middle, and so bounds the recursion. */
    size_t pieces = batch->bytes / (max_bytes - max_bytes / 8) + 1;
    uint32_t first_after = (uint32_t)((uint64_t)rows * (pieces / 2) / pieces);
    return cut_rows(batch, level, WEIR_MAX(first_after, 1), halves, err);
}

static weir_status split_into(weir_batch *batch, weir_split_limits limits, weir_pieces *out,
                              weir_error *err)
{
    weir_batch *halves[2] = {0};
    if (limits.max_items != 0 && batch->items > limits.max_items) {
        WEIR_TRY(cut_items(batch, middle_cut(batch->items, limits.max_items), halves, err));
    } else if (limits.max_bytes != 0 && batch->bytes > limits.max_bytes && can_be_cut(batch)) {
        WEIR_TRY(cut_bytes(batch, limits.max_bytes, halves, err));
    } else {
        if (!WEIR_RESERVE(batch->pool, out->batches, out->capacity, out->count + 1))
            return weir_fail_memory(err);
        out->batches[out->count++] = weir_batch_ref(batch);
        return WEIR_OK;
    }

    weir_status status = WEIR_OK;
    for (int i = 0; i < 2; i++) {
        if (status == WEIR_OK) status = split_into(halves[i], limits, out, err);
        weir_batch_unref(halves[i]);
    }
    return status;
}

weir_status weir_batch_split(weir_batch *batch, weir_split_limits limits, weir_pieces *out,
                             weir_error *err)
{
    *out = (weir_pieces){0};
    weir_status status = split_into(batch, limits, out, err);
    if (status != WEIR_OK) weir_pieces_release(out);
    return status;
}

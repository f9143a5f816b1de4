#include "opl/piece.h"

#include "opl/functions.h"

weir_status weir_opl_piece_create(opl_run *run, weir_batch *batch, opl_piece **out)
{
    size_t slots = run->state->plan->column_count;
    opl_piece *piece = WEIR_ARENA_NEW(&run->arena, opl_piece);
    if (piece == NULL) return weir_fail_memory(run->err);
    piece->columns = WEIR_ARENA_ARRAY(&run->arena, weir_vector, slots);
    piece->freshness = weir_arena_zeroed(&run->arena, slots, 1);
    if (piece->columns == NULL || piece->freshness == NULL) return weir_fail_memory(run->err);

    piece->older = run->pieces;
    piece->run = run;
    piece->number = run->pieces != NULL ? run->pieces->number + 1 : 0;
    piece->batch = weir_batch_ref(batch);
    piece->own_arena = weir_arena_on(run->state->pool);
    piece->arena = &piece->own_arena;
    *out = run->pieces = piece;
    return WEIR_OK;
}

weir_status weir_opl_piece_clone(opl_piece *piece, opl_piece **out)
{
    WEIR_TRY(weir_opl_piece_settle(piece));
    WEIR_TRY(weir_opl_piece_create(piece->run, piece->batch, out));
    (*out)->live_points = piece->live_points;
    return WEIR_OK;
}

void weir_opl_piece_release(opl_piece *piece)
{
    weir_batch_unref(piece->batch);
    weir_arena_release(&piece->own_arena);
    weir_free(piece->edits);
}

weir_status weir_opl_piece_settle(opl_piece *piece)
{
    if (piece->edit_count == 0) return WEIR_OK;
    weir_batch *edited;
    WEIR_TRY(
        weir_batch_edit(piece->batch, piece->edits, piece->edit_count, &edited, piece->run->err));
    weir_batch_unref(piece->batch);
    piece->batch = edited;

    piece->edit_count = piece->edit_bytes = 0;
    weir_arena_release(&piece->own_arena);
    memset(piece->freshness, OPL_UNREAD, piece->run->state->plan->column_count);
    memset(piece->rows, 0, sizeof piece->rows);
    memset(piece->attributes, 0, sizeof piece->attributes);
    return WEIR_OK;
}

weir_status weir_opl_piece_attributes(opl_piece *piece, weir_level level,
                                      const weir_attributes **out)
{
    if (piece->attributes[level] == NULL) {
        weir_attributes *attributes = WEIR_ARENA_NEW(piece->arena, weir_attributes);
        if (attributes == NULL) return weir_fail_memory(piece->run->err);
        WEIR_TRY(
            weir_batch_attributes(piece->batch, level, piece->arena, attributes, piece->run->err));
        piece->attributes[level] = attributes;
    }
    *out = piece->attributes[level];
    return WEIR_OK;
}

weir_status weir_opl_piece_rows(opl_piece *piece, opl_rows rows, weir_rows *out)
{
    if (rows.attributes) {
        const weir_attributes *attributes;
        WEIR_TRY(weir_opl_piece_attributes(piece, rows.level, &attributes));
        *out = attributes->rows;
        return WEIR_OK;
    }
    if (piece->rows[rows.level] == NULL) {
        weir_rows *found = WEIR_ARENA_NEW(piece->arena, weir_rows);
        if (found == NULL) return weir_fail_memory(piece->run->err);
        WEIR_TRY(weir_batch_rows(piece->batch, rows.level, piece->arena, found, piece->run->err));
        piece->rows[rows.level] = found;
    }
    *out = *piece->rows[rows.level];
    return WEIR_OK;
}

/* Of several spellings the exact one wins, and otherwise the first in byte order. */
static weir_status read_ignoring_case(opl_piece *piece, weir_path path, weir_vector *out)
{
    const weir_attributes *all;
    weir_rows owners;
    WEIR_TRY(weir_opl_piece_attributes(piece, path.level, &all));
    WEIR_TRY(weir_opl_piece_rows(piece, (opl_rows){path.level}, &owners));
    weir_str *best = WEIR_ARENA_ARRAY(piece->arena, weir_str, owners.count);
    if (best == NULL || !weir_vector_create(piece->arena, owners.count, out))
        return weir_fail_memory(piece->run->err);

    for (uint32_t i = 0; i < all->rows.count; i++) {
        weir_str key = weir_value_str(weir_vector_row(&all->keys, i));
        if (!weir_opl_equal_no_case(key, path.key)) continue;
        uint32_t owner = all->rows.parents[i];
        if (out->types[owner] != WEIR_TYPE_MISSING && !weir_str_equal(key, path.key) &&
            (weir_str_equal(best[owner], path.key) || weir_str_compare(best[owner], key) < 0))
            continue;
        best[owner] = key;
        weir_vector_set(out, owner, weir_vector_row(&all->values, i));
    }
    return WEIR_OK;
}

weir_status weir_opl_piece_read(opl_piece *piece, const opl_reads *reads)
{
    bool stale = reads->all_attributes, unread = false;
    for (uint32_t i = 0; i < reads->count; i++) {
        stale |= piece->freshness[reads->slots[i]] == OPL_STALE;
        unread |= piece->freshness[reads->slots[i]] == OPL_UNREAD;
    }
    if (!stale && !unread) return WEIR_OK;
    if (stale) WEIR_TRY(weir_opl_piece_settle(piece));

    uint32_t *slots = WEIR_ARENA_ARRAY(piece->arena, uint32_t, reads->count);
    weir_path *paths = WEIR_ARENA_ARRAY(piece->arena, weir_path, reads->count);
    weir_vector *vectors = WEIR_ARENA_ARRAY(piece->arena, weir_vector, reads->count);
    if (slots == NULL || paths == NULL || vectors == NULL) return weir_fail_memory(piece->run->err);

    size_t count = 0;
    for (uint32_t i = 0; i < reads->count; i++) {
        uint32_t slot = reads->slots[i];
        const opl_column *column = &piece->run->state->plan->columns[slot];
        if (piece->freshness[slot] == OPL_FRESH) continue;
        piece->freshness[slot] = OPL_FRESH;
        if (column->ignores_case) {
            WEIR_TRY(read_ignoring_case(piece, column->path, &piece->columns[slot]));
        } else {
            slots[count] = slot;
            paths[count++] = column->path;
        }
    }
    if (count == 0) return WEIR_OK;
    WEIR_TRY(weir_opl_run_afford(piece->run, count * piece->batch->items * sizeof(weir_value)));
    WEIR_TRY(
        weir_batch_project(piece->batch, paths, count, piece->arena, vectors, piece->run->err));
    for (size_t i = 0; i < count; i++)
        piece->columns[slots[i]] = vectors[i];
    return WEIR_OK;
}

/* What an edit can add to the batch. One long value can be set on every row, so this is checked
 * before the edit is made. */
static size_t growth_bytes(const weir_edit *edit, uint32_t rows)
{
    enum { FRAMING_BYTES = 16 };
    size_t total = 0, each = FRAMING_BYTES + edit->path.key.len + edit->text.len;
    if (edit->kind == WEIR_EDIT_RENAME) return each * rows;
    for (uint32_t i = 0; i < edit->values.rows; i++)
        if (edit->mask[i]) total += each + weir_vector_row(&edit->values, i).length;
    return total;
}

weir_status weir_opl_piece_edit(opl_piece *piece, const weir_edit *edit)
{
    opl_run *run = piece->run;
    piece->edit_bytes += growth_bytes(edit, piece->batch->items);
    WEIR_TRY(weir_opl_run_afford(run, piece->edit_bytes));
    if (!WEIR_RESERVE(run->state->pool, piece->edits, piece->edit_capacity, piece->edit_count + 1))
        return weir_fail_memory(run->err);
    piece->edits[piece->edit_count++] = *edit;
    return WEIR_OK;
}

static weir_status take_records(opl_run *run, weir_batch *batch, const uint8_t *mask,
                                uint32_t count, weir_batch **out)
{
    if (count < batch->records)
        return weir_batch_take(batch, WEIR_LEVEL_RECORD, mask, out, run->err);
    *out = weir_batch_ref(batch);
    return WEIR_OK;
}

weir_status weir_opl_piece_take(opl_piece *piece, const uint8_t *mask, uint32_t count,
                                weir_batch **out)
{
    opl_run *run = piece->run;
    *out = NULL;
    WEIR_TRY(weir_opl_piece_settle(piece));
    WEIR_TRY(weir_opl_run_afford(run, 0));
    if (piece->live_points == NULL) return take_records(run, piece->batch, mask, count, out);

    /* Taking the live points removes each metric that had only dead ones; so must the mask. */
    enum { HAS_DEAD = 1, HAS_LIVE = 2 };
    weir_rows points;
    uint8_t *shorter;
    WEIR_TRY(weir_opl_piece_rows(piece, (opl_rows){WEIR_LEVEL_POINT}, &points));
    WEIR_TRY(opl_new_mask(piece->arena, piece->batch->records, 0, &shorter, run->err));
    for (uint32_t i = 0; i < points.count; i++)
        shorter[points.parents[i]] |= piece->live_points[i] ? HAS_LIVE : HAS_DEAD;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < piece->batch->records; i++)
        if (shorter[i] != HAS_DEAD) shorter[kept++] = mask[i];

    weir_batch *pruned;
    WEIR_TRY(
        weir_batch_take(piece->batch, WEIR_LEVEL_POINT, piece->live_points, &pruned, run->err));
    WEIR_ASSERT(pruned->records == kept);
    weir_status status = take_records(run, pruned, shorter, count, out);
    weir_batch_unref(pruned);
    return status;
}

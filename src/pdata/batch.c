/* Hands each operation to the batch's form, once the cases that need no work are out of the way. */
#include "pdata/batch_ops.h"
#include "pdata/otlp/otlp_batch.h"

void weir_batch_unref(weir_batch *batch)
{
    if (batch != NULL && --batch->refs == 0) batch->ops->destroy(batch);
}

static weir_status unchanged(weir_batch *batch, weir_batch **out)
{
    *out = weir_batch_ref(batch);
    return WEIR_OK;
}

/* No operation adds an exemplar. `*out` is read only after a success. */
static weir_status derived(weir_status status, const weir_batch *from, weir_batch *const *out)
{
    if (status == WEIR_OK) (*out)->lacks_exemplars |= from->lacks_exemplars;
    return status;
}

weir_status weir_batch_convert(weir_batch *batch, weir_form form, weir_repairs *repairs,
                               weir_batch **out, weir_error *err)
{
    *out = NULL;
    if (batch->form == WEIR_FORM_OTLP) WEIR_TRY(weir_otlp_batch_join(batch, err));
    if (batch->form == form) return unchanged(batch, out);
    weir_repairs uncounted = {0};
    if (repairs == NULL) repairs = &uncounted;
    return derived(batch->ops->convert(batch, repairs, out, err), batch, out);
}

weir_status weir_batch_to_otlp(weir_batch *batch, weir_slice *out, weir_error *err)
{
    *out = (weir_slice){0};
    weir_batch *converted;
    WEIR_TRY(weir_batch_convert(batch, WEIR_FORM_OTLP, NULL, &converted, err));
    *out = weir_slice_ref(weir_otlp_batch_bytes(converted));
    weir_batch_unref(converted);
    return WEIR_OK;
}

weir_status weir_batch_rows(weir_batch *batch, weir_level level, weir_arena *arena, weir_rows *out,
                            weir_error *err)
{
    return batch->ops->rows(batch, level, arena, out, err);
}

weir_status weir_batch_project(weir_batch *batch, const weir_path *paths, size_t count,
                               weir_arena *arena, weir_vector *out, weir_error *err)
{
    return count == 0 ? WEIR_OK : batch->ops->project(batch, paths, count, arena, out, err);
}

weir_status weir_batch_attributes(weir_batch *batch, weir_level level, weir_arena *arena,
                                  weir_attributes *out, weir_error *err)
{
    return batch->ops->attributes(batch, level, arena, out, err);
}

weir_status weir_batch_take(weir_batch *batch, weir_level level, const uint8_t *mask,
                            weir_batch **out, weir_error *err)
{
    WEIR_ASSERT(level == WEIR_LEVEL_RECORD || level == WEIR_LEVEL_POINT);
    uint32_t points = batch->signal == WEIR_METRICS ? batch->items : 0;
    uint32_t rows = level == WEIR_LEVEL_RECORD ? batch->records : points;
    if (rows == 0 || memchr(mask, 0, rows) == NULL) return unchanged(batch, out);
    *out = NULL;
    return derived(batch->ops->take(batch, level, mask, out, err), batch, out);
}

/* Sets `*found` if a row of the level above `level` has no children. */
static weir_status find_childless(weir_batch *batch, weir_level level, weir_arena *arena,
                                  bool *found, weir_error *err)
{
    weir_rows parents, children;
    WEIR_TRY(weir_batch_rows(batch, weir_level_parent(level), arena, &parents, err));
    WEIR_TRY(weir_batch_rows(batch, level, arena, &children, err));
    uint8_t *has_child = weir_arena_zeroed(arena, parents.count, 1);
    if (has_child == NULL) return weir_fail_memory(err);
    for (uint32_t i = 0; i < children.count; i++)
        has_child[children.parents[i]] = 1;
    *found |= memchr(has_child, 0, parents.count) != NULL;
    return WEIR_OK;
}

static weir_status drop_empty_groups(weir_batch *batch, weir_arena *arena, weir_batch **out,
                                     weir_error *err)
{
    bool found = false;
    WEIR_TRY(find_childless(batch, WEIR_LEVEL_SCOPE, arena, &found, err));
    WEIR_TRY(find_childless(batch, WEIR_LEVEL_RECORD, arena, &found, err));
    if (!found) return unchanged(batch, out);

    uint8_t *all = WEIR_ARENA_ARRAY(arena, uint8_t, batch->records);
    if (all == NULL) return weir_fail_memory(err);
    memset(all, 1, batch->records);
    return derived(batch->ops->take(batch, WEIR_LEVEL_RECORD, all, out, err), batch, out);
}

weir_status weir_batch_drop_empty_groups(weir_batch *batch, weir_batch **out, weir_error *err)
{
    *out = NULL;
    weir_arena arena = weir_arena_on(batch->pool);
    weir_status status = drop_empty_groups(batch, &arena, out, err);
    weir_arena_release(&arena);
    return status;
}

static weir_status concat_as(weir_form form, weir_batch *const *batches, size_t count,
                             weir_batch **out, weir_error *err)
{
    weir_batch **converted = weir_alloc_zeroed(batches[0]->pool, count, sizeof *converted);
    if (converted == NULL) return weir_fail_memory(err);
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < count && status == WEIR_OK; i++)
        status = weir_batch_convert(batches[i], form, NULL, &converted[i], err);
    if (status == WEIR_OK) status = converted[0]->ops->concat(converted, count, out, err);
    for (size_t i = 0; i < count; i++)
        weir_batch_unref(converted[i]);
    weir_free(converted);
    return status;
}

weir_status weir_batch_concat(weir_batch *const *batches, size_t count, weir_batch **out,
                              weir_error *err)
{
    WEIR_ASSERT(count > 0);
    if (count == 1) return unchanged(batches[0], out);
    bool lack_exemplars = true;
    for (size_t i = 0; i < count; i++) {
        WEIR_ASSERT(batches[i]->signal == batches[0]->signal);
        lack_exemplars &= batches[i]->lacks_exemplars;
    }

    *out = NULL;
    weir_status status = concat_as(batches[0]->form, batches, count, out, err);
    if (status == WEIR_TOO_LARGE && batches[0]->form == WEIR_FORM_OTAP)
        status = concat_as(WEIR_FORM_OTLP, batches, count, out, err);
    if (status == WEIR_OK) (*out)->lacks_exemplars |= lack_exemplars;
    return status;
}

weir_status weir_batch_edit(weir_batch *batch, const weir_edit *edits, size_t count,
                            weir_batch **out, weir_error *err)
{
    if (count == 0) return unchanged(batch, out);
    *out = NULL;
    return derived(batch->ops->edit(batch, edits, count, out, err), batch, out);
}

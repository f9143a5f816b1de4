#include "pdata/batch_ops.h"
#include "pdata/otap/convert.h"
#include "pdata/otlp/check.h"
#include "pdata/otlp/internal.h"

static void release_parts(weir_otlp_batch *batch)
{
    while (batch->part_count > 0)
        weir_slice_release(&batch->parts[--batch->part_count]);
    weir_free(batch->parts);
    batch->parts = NULL;
}

static void destroy(weir_batch *base)
{
    weir_otlp_batch *batch = weir_otlp_batch_of(base);
    for (unsigned tier = 0; tier < WEIR_OTLP_TIER_COUNT; tier++) {
        weir_free(batch->tiers[tier].rows);
        weir_free(batch->tiers[tier].parents);
    }
    release_parts(batch);
    weir_slice_release(&batch->bytes);
    weir_free(batch);
}

static weir_status rows(weir_batch *base, weir_level level, WEIR_UNUSED weir_arena *arena,
                        weir_rows *out, weir_error *err)
{
    weir_otlp_batch *batch = weir_otlp_batch_of(base);
    WEIR_TRY(weir_otlp_index(batch, level, err));
    const weir_otlp_tier *tier = &batch->tiers[level];
    *out = (weir_rows){tier->count, level == WEIR_LEVEL_RESOURCE ? NULL : tier->parents};
    return WEIR_OK;
}

static weir_status check_size(size_t bytes, weir_error *err)
{
    if (bytes <= WEIR_OTLP_MAX_BYTES) return WEIR_OK;
    return weir_fail(err, WEIR_TOO_LARGE,
                     "a request of %zu bytes is over protobuf's limit of 2 GiB", bytes);
}

/* Requests that follow each other are one request. */
static weir_status concat(weir_batch *const *batches, size_t count, weir_batch **out,
                          weir_error *err)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += batches[i]->bytes;
    WEIR_TRY(check_size(bytes, err));

    weir_writer writer = weir_writer_on(batches[0]->pool);
    weir_writer_reserve(&writer, bytes);
    uint32_t records = 0, items = 0;
    for (size_t i = 0; i < count; i++) {
        weir_write_str(&writer, weir_slice_str(weir_otlp_batch_bytes(batches[i])));
        records += batches[i]->records;
        items += batches[i]->items;
    }
    return weir_otlp_batch_finish_counted(&writer, batches[0]->signal, records, items, out, err);
}

static const weir_batch_ops otlp_ops = {
    .destroy = destroy,
    .rows = rows,
    .project = weir_otlp_project,
    .attributes = weir_otlp_attributes,
    .take = weir_otlp_take,
    .concat = concat,
    .edit = weir_otlp_edit,
    .convert = weir_otap_from_otlp,
};

/* Shares the buffer of `bytes`. */
static weir_status create(weir_pool *pool, weir_signal signal, weir_slice bytes, uint32_t records,
                          uint32_t items, weir_batch **out, weir_error *err)
{
    WEIR_TRY(check_size(bytes.len, err));
    weir_otlp_batch *batch = WEIR_NEW(pool, weir_otlp_batch);
    if (batch == NULL) return weir_fail_memory(err);
    batch->base = (weir_batch){.ops = &otlp_ops,
                               .pool = pool,
                               .refs = 1,
                               .form = WEIR_FORM_OTLP,
                               .signal = signal,
                               .records = records,
                               .items = items,
                               .bytes = bytes.len};
    batch->bytes = weir_slice_ref(bytes);
    *out = &batch->base;
    return WEIR_OK;
}

weir_status weir_otlp_batch_finish_counted(weir_writer *request, weir_signal signal,
                                           uint32_t records, uint32_t items, weir_batch **out,
                                           weir_error *err)
{
    *out = NULL;
    weir_slice bytes;
    WEIR_TRY(weir_writer_finish(request, &bytes, err));
    weir_status status = create(request->pool, signal, bytes, records, items, out, err);
    weir_slice_release(&bytes);
    return status;
}

weir_status weir_otlp_batch_finish(weir_writer *request, weir_signal signal, weir_batch **out,
                                   weir_error *err)
{
    uint32_t records = 0, items = 0;
    if (!request->failed) weir_otlp_count(signal, weir_writer_str(request), &records, &items);
    return weir_otlp_batch_finish_counted(request, signal, records, items, out, err);
}

weir_status weir_otlp_batch_of_parts(const weir_batch *source, const weir_slice *parts,
                                     size_t count, uint32_t records, weir_batch **out,
                                     weir_error *err)
{
    WEIR_TRY(create(source->pool, source->signal, (weir_slice){0}, records, records, out, err));
    weir_otlp_batch *batch = weir_otlp_batch_of(*out);
    batch->parts = weir_alloc(source->pool, count * sizeof *parts);
    if (batch->parts == NULL) {
        destroy(*out);
        *out = NULL;
        return weir_fail_memory(err);
    }
    for (; batch->part_count < count; parts++) {
        batch->parts[batch->part_count++] = weir_slice_ref(*parts);
        batch->base.bytes += parts->len;
    }
    return WEIR_OK;
}

const weir_slice *weir_otlp_batch_parts(const weir_batch *batch, size_t *count)
{
    WEIR_ASSERT(batch->form == WEIR_FORM_OTLP);
    const weir_otlp_batch *own = WEIR_CONTAINER_OF(batch, const weir_otlp_batch, base);
    *count = own->parts != NULL ? own->part_count : 1;
    return own->parts != NULL ? own->parts : &own->bytes;
}

weir_status weir_otlp_batch_join(weir_batch *batch, weir_error *err)
{
    weir_otlp_batch *own = weir_otlp_batch_of(batch);
    if (own->parts == NULL) return WEIR_OK;
    WEIR_TRY(weir_slices_join(batch->pool, own->parts, own->part_count, &own->bytes, err));
    release_parts(own);
    return WEIR_OK;
}

weir_slice weir_otlp_batch_bytes(const weir_batch *batch)
{
    size_t count;
    const weir_slice *parts = weir_otlp_batch_parts(batch, &count);
    WEIR_ASSERT(count == 1);
    return parts[0];
}

weir_status weir_batch_from_otlp(weir_pool *pool, weir_signal signal, weir_slice request,
                                 uint32_t max_depth, weir_batch **out, weir_error *err)
{
    *out = NULL;
    weir_writer plain = weir_writer_on(pool);
    if (request.len == 0) return weir_otlp_batch_finish(&plain, signal, out, err);
    WEIR_ASSERT(request.buf != NULL); /* Readers rely on its padding. */
    WEIR_TRY(check_size(request.len, err));

    weir_otlp_summary summary;
    WEIR_TRY(weir_otlp_check(signal, weir_slice_str(request), max_depth, &summary, err));
    if (summary.plain) {
        WEIR_TRY(create(pool, signal, request, summary.records, summary.items, out, err));
        (*out)->lacks_exemplars = summary.exemplars == 0;
        return WEIR_OK;
    }
    weir_writer_reserve(&plain, request.len);
    weir_otlp_normalize(&plain, signal, weir_slice_str(request));
    return weir_otlp_batch_finish(&plain, signal, out, err);
}

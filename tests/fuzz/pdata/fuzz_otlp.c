/* Takes the input as a protobuf request of each signal, and puts what passes the check through
 * every operation. Each result must pass the check too, as plain bytes with the right counts. */
#include "fuzz/fuzz.h"
#include "pdata/otlp/check.h"
#include "pdata/otlp/json.h"
#include "pdata/otlp/otlp_batch.h"
#include "pdata/otlp/response.h"
#include "pdata/split.h"

#define MUST(call) WEIR_ASSERT((call) == WEIR_OK)

enum { MAX_DEPTH = 8 };

static void check_and_release(weir_batch *batch)
{
    weir_otlp_summary summary;
    MUST(weir_otlp_batch_join(batch, NULL));
    MUST(weir_otlp_check(batch->signal, weir_slice_str(weir_otlp_batch_bytes(batch)), MAX_DEPTH,
                         &summary, NULL));
    WEIR_ASSERT(summary.plain && summary.records == batch->records &&
                summary.items == batch->items);
    WEIR_ASSERT(!batch->lacks_exemplars || summary.exemplars == 0);
    weir_batch_unref(batch);
}

static void edit(weir_batch *batch, const weir_edit *edits, size_t count)
{
    weir_batch *edited;
    MUST(weir_batch_edit(batch, edits, count, &edited, NULL));
    check_and_release(edited);
}

static void use_level(weir_batch *batch, weir_level level, weir_arena *arena)
{
    weir_attributes attributes;
    MUST(weir_batch_attributes(batch, level, arena, &attributes, NULL));
    weir_str key = attributes.rows.count > 0 ? weir_value_str(weir_vector_row(&attributes.keys, 0))
                                             : WEIR_STR("");

    weir_path paths[WEIR_FIELD_COUNT];
    weir_vector vectors[WEIR_FIELD_COUNT];
    weir_edit edits[WEIR_FIELD_COUNT];
    for (weir_field field = 0; field < WEIR_FIELD_COUNT; field++)
        paths[field] = (weir_path){level, field, key};
    MUST(weir_batch_project(batch, paths, WEIR_FIELD_COUNT, arena, vectors, NULL));
    if (vectors[0].rows == 0) return;
    for (weir_field field = 0; field < WEIR_FIELD_COUNT; field++)
        edits[field] = (weir_edit){WEIR_EDIT_SET, paths[field], .values = vectors[field]};
    edits[WEIR_FIELD_METRIC_TYPE] = (weir_edit){WEIR_EDIT_RENAME, paths[0], .text = WEIR_STR("b")};
    edit(batch, edits, WEIR_FIELD_COUNT);
    edit(batch, &edits[WEIR_FIELD_METRIC_TYPE], 1);
    edit(batch, &(weir_edit){WEIR_EDIT_SET_EACH, paths[0], .values = attributes.keys}, 1);
    if (level == WEIR_LEVEL_RECORD)
        edit(batch, &(weir_edit){WEIR_EDIT_SCALE, paths[0], .factor = 1e10}, 1);
}

static void use(weir_batch *batch, weir_arena *arena)
{
    for (weir_level level = 0; level < WEIR_LEVEL_COUNT; level++)
        use_level(batch, level, arena);

    weir_pieces pieces;
    weir_batch *made;
    MUST(weir_batch_split(batch, (weir_split_limits){2, batch->bytes / 2}, &pieces, NULL));
    MUST(weir_batch_concat(pieces.batches, pieces.count, &made, NULL));
    WEIR_ASSERT(made->items == batch->items && made->records >= batch->records);
    check_and_release(made);
    weir_pieces_release(&pieces);

    weir_writer json = weir_writer_on(batch->pool);
    MUST(weir_batch_write_json(batch, &json, NULL, NULL));
    MUST(weir_batch_from_json(batch->pool, batch->signal, weir_writer_str(&json), MAX_DEPTH, &made,
                              NULL));
    WEIR_ASSERT(made->items == batch->items && made->records == batch->records);
    check_and_release(made);
    weir_writer_release(&json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    weir_pool pool = {0};
    weir_arena arena = weir_arena_on(&pool);
    weir_error err;
    weir_slice bytes;
    WEIR_ASSERT(weir_slice_copy(&pool, (weir_str){(const char *)data, size}, &bytes));
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        weir_batch *batch;
        if (weir_batch_from_otlp(&pool, signal, bytes, MAX_DEPTH, &batch, &err) != WEIR_OK)
            continue;
        use(batch, &arena);
        check_and_release(batch);
    }
    weir_str body = {(const char *)data, size};
    WEIR_ASSERT(weir_otlp_response_read(body, WEIR_OTLP_PROTOBUF, &arena, &(weir_otlp_response){0},
                                        &err) <= WEIR_INVALID);
    weir_slice_release(&bytes);
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
    return 0;
}

#include "admin/sample.h"

enum { MAX_TRIES = 24 };

static weir_status select_records(weir_batch *batch, const weir_opl_plan *filter, weir_arena *arena,
                                  weir_opl_selection *out)
{
    *out = (weir_opl_selection){.rows = batch->records, .chosen = batch->records};
    if (filter == NULL) return WEIR_OK;
    weir_opl_state *state;
    WEIR_TRY(weir_opl_state_create(filter, NULL, batch->pool, &state, NULL));
    weir_status status = weir_opl_select(state, batch, arena, out, NULL);
    weir_opl_state_destroy(state);
    return status;
}

static bool is_chosen(weir_opl_selection selection, uint32_t row)
{
    return selection.mask == NULL || selection.mask[row] != 0;
}

/* Replaces `*batch` by `most` of its chosen rows, from `first` on. */
static weir_status narrow(weir_batch **batch, weir_level level, weir_opl_selection selection,
                          uint32_t first, uint32_t most, weir_arena *arena)
{
    uint8_t *mask = weir_arena_zeroed(arena, selection.rows, 1);
    if (mask == NULL) return WEIR_NO_MEMORY;
    for (uint32_t row = first; row < selection.rows && most > 0; row++) {
        mask[row] = is_chosen(selection, row);
        most -= mask[row];
    }
    weir_batch *part;
    WEIR_TRY(weir_batch_take(*batch, level, mask, &part, NULL));
    weir_batch_unref(*batch);
    *batch = part;
    return WEIR_OK;
}

/* The result is OTLP, since the size of tables includes the dictionaries of the whole batch. */
static weir_status take_sample(weir_batch *batch, weir_opl_selection selection, uint32_t first,
                               uint32_t most, weir_arena *arena, weir_batch **out)
{
    weir_batch *part = weir_batch_ref(batch);
    weir_status status = narrow(&part, WEIR_LEVEL_RECORD, selection, first, most, arena);
    if (status == WEIR_OK && part->items > most)
        status = narrow(&part, WEIR_LEVEL_POINT, (weir_opl_selection){.rows = part->items}, 0, most,
                        arena);
    if (status == WEIR_OK) status = weir_batch_convert(part, WEIR_FORM_OTLP, NULL, out, NULL);
    weir_batch_unref(part);
    return status;
}

/* A sample that is too large is halved, and a record that is too large alone is passed over. */
static weir_status write_sample(weir_batch *batch, const weir_opl_plan *filter, uint32_t most,
                                weir_text_style style, weir_arena *arena, weir_writer *out,
                                uint32_t *written)
{
    weir_opl_selection selection;
    WEIR_TRY(select_records(batch, filter, arena, &selection));
    uint32_t first = 0, wanted = most;
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        while (first < selection.rows && !is_chosen(selection, first))
            first++;
        if (first == selection.rows) break;

        weir_batch *sample;
        WEIR_TRY(take_sample(batch, selection, first, wanted, arena, &sample));
        if (sample->bytes <= WEIR_MAX_SAMPLE_BYTES) {
            weir_status status = weir_batch_write_text(sample, style, out, NULL);
            *written = sample->items;
            weir_batch_unref(sample);
            return status;
        }
        first += sample->items <= 1;
        wanted = sample->items <= 1 ? most : sample->items / 2;
        weir_batch_unref(sample);
    }
    return WEIR_OK;
}

weir_status weir_sample_write(weir_batch *batch, const weir_opl_plan *filter, uint32_t most,
                              weir_text_style style, weir_writer *out, uint32_t *written)
{
    *written = 0;
    weir_arena arena = weir_arena_on(batch->pool);
    weir_status status = write_sample(batch, filter, most, style, &arena, out, written);
    weir_arena_release(&arena);
    return status;
}

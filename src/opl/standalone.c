/* Expressions that stand alone: a run of one piece, whose results go to the caller's arena. */
#include "base/kernels.h"
#include "opl/evaluate.h"

/* Fills whichever of `value` and `selection` is not NULL. */
static weir_status ask(opl_run *run, weir_batch *batch, weir_arena *arena, weir_vector *value,
                       weir_opl_selection *selection)
{
    const opl_stage *stage = run->state->plan->stages;
    opl_piece *piece;
    opl_frame frame;
    uint8_t *all, *passed;
    WEIR_TRY(weir_opl_piece_create(run, batch, &piece));
    piece->arena = arena;
    WEIR_TRY(weir_opl_piece_read(piece, &stage->reads));
    WEIR_TRY(weir_opl_frame_open(piece, stage->rows, arena, &frame));
    WEIR_TRY(opl_new_mask(arena, frame.count, 1, &all, run->err));

    uint32_t matched = frame.count;
    if (value != NULL) {
        WEIR_TRY(weir_opl_value_of(&frame, stage->expr, all, value));
    } else {
        WEIR_TRY(weir_opl_test(&frame, stage->expr, all, &passed));
        matched = (uint32_t)weir_kernels->mask_count(passed, frame.count);
        *selection = (weir_opl_selection){passed, frame.count, matched};
    }
    run->counters[0] = (weir_opl_counters){frame.count, matched, weir_opl_frame_faults(&frame)};
    return WEIR_OK;
}

static weir_status run_once(weir_opl_state *state, weir_batch *batch, weir_arena *arena,
                            weir_vector *value, weir_opl_selection *selection, weir_error *err)
{
    WEIR_ASSERT(state->plan->standalone);
    opl_run run;
    weir_status status = weir_opl_run_begin(&run, state, batch, err);
    if (status == WEIR_OK) status = ask(&run, batch, arena, value, selection);
    if (status == WEIR_OK) weir_opl_run_commit(&run);
    weir_opl_run_end(&run);
    return status;
}

weir_status weir_opl_evaluate(weir_opl_state *state, weir_batch *batch, weir_arena *arena,
                              weir_vector *out, weir_error *err)
{
    return run_once(state, batch, arena, out, NULL, err);
}

bool weir_opl_is_own_attribute(const weir_opl_plan *plan, weir_str *key)
{
    WEIR_ASSERT(plan->standalone);
    const opl_expr *expr = plan->stages->expr;
    const weir_path *path = &expr->column.path;
    *key = path->key;
    return expr->kind == OPL_READ && path->field == WEIR_FIELD_ATTRIBUTE &&
           path->level == plan->stages->rows.level && !expr->column.ignores_case;
}

weir_status weir_opl_select(weir_opl_state *state, weir_batch *batch, weir_arena *arena,
                            weir_opl_selection *out, weir_error *err)
{
    return run_once(state, batch, arena, NULL, out, err);
}

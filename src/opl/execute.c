/* Runs a query. Stages pass masks to each other, and a branch is only a narrower mask, so no record
 * is copied until the end, when each port's records are taken once. */
#include "base/kernels.h"
#include "opl/edits.h"

/* Stages that split resources again and again make many small pieces; past this many they are
 * joined. */
enum { MAX_PARTS = 2 * WEIR_OPL_MAX_COPIES };

typedef struct opl_executor {
    opl_run run;
    weir_arena scratch; /* For testing one condition. */
    opl_part **ports;   /* What each has been given. The default port comes first. */
} opl_executor;

static weir_status run_stages(opl_executor *executor, const opl_stage *stage, opl_part **parts);

/* The rows of `part` that pass the stage's condition, as a part in no list. */
static weir_status filter(opl_executor *executor, const opl_stage *stage, const opl_part *part,
                          opl_part **out)
{
    opl_frame frame;
    uint8_t *passed;
    WEIR_TRY(weir_opl_part_frame(part, stage->rows, &stage->reads, &executor->scratch, &frame));
    WEIR_TRY(weir_opl_test(&frame, stage->expr, part->mask, &passed));
    WEIR_TRY(weir_opl_part_create(part->piece, passed, part->rows, out));
    executor->run.counters[stage->number].faulted += weir_opl_frame_faults(&frame);
    weir_arena_release(&executor->scratch);
    return WEIR_OK;
}

/* Moves the rows that pass the stage's condition, or all if it has none, to the list `*out`. */
static weir_status divert(opl_executor *executor, const opl_stage *stage, opl_part **parts,
                          opl_part **out)
{
    weir_opl_counters *counters = &executor->run.counters[stage->number];
    counters->in += weir_opl_parts_chosen(*parts);
    *out = NULL;
    if (stage->expr == NULL) {
        *out = *parts;
        *parts = NULL;
    }
    for (opl_part *part = *parts, *passed; part != NULL; part = part->next) {
        WEIR_TRY(filter(executor, stage, part, &passed));
        weir_opl_part_subtract(part, passed->mask);
        weir_opl_parts_merge(out, passed);
    }
    weir_opl_parts_tidy(parts);
    counters->matched += weir_opl_parts_chosen(*out);
    return WEIR_OK;
}

static weir_status run_where(opl_executor *executor, const opl_stage *stage, opl_part **parts)
{
    opl_part *failed = *parts;
    return divert(executor, stage, &failed, parts);
}

/* Every condition is tested first, so that all share one projection. */
static weir_status run_if(opl_executor *executor, const opl_stage *stage, opl_part **parts)
{
    size_t count = 0, i = 0;
    for (const opl_stage *arm = stage->body; arm != NULL; arm = arm->next)
        count++;
    opl_part **taken = WEIR_ARENA_ARRAY(&executor->run.arena, opl_part *, count);
    if (taken == NULL) return weir_fail_memory(executor->run.err);

    for (opl_part *part = *parts; part != NULL; part = part->next)
        WEIR_TRY(weir_opl_piece_read(part->piece, &stage->reads));
    for (const opl_stage *arm = stage->body; arm != NULL; arm = arm->next)
        WEIR_TRY(divert(executor, arm, parts, &taken[i++]));
    for (const opl_stage *arm = stage->body; arm != NULL; arm = arm->next, taken++) {
        WEIR_TRY(run_stages(executor, arm->body, taken));
        weir_opl_parts_merge(parts, *taken);
    }
    return WEIR_OK;
}

static weir_status clone_part(const opl_part *part, opl_part **out)
{
    opl_piece *piece;
    WEIR_TRY(weir_opl_piece_clone(part->piece, &piece));
    return weir_opl_part_create(piece, part->mask, part->rows, out);
}

static weir_status run_fork(opl_executor *executor, const opl_stage *stage, opl_part **parts)
{
    const opl_part *input = *parts;
    *parts = NULL;
    for (const opl_stage *arm = stage->body; arm != NULL; arm = arm->next) {
        opl_part *copies = NULL, *copy, *branch;
        for (const opl_part *part = input; part != NULL; part = part->next) {
            WEIR_TRY(clone_part(part, &copy));
            weir_opl_parts_merge(&copies, copy);
        }
        if (arm != stage->body) executor->run.totals.copied += weir_opl_parts_chosen(input);
        WEIR_TRY(divert(executor, arm, &copies, &branch));
        WEIR_TRY(run_stages(executor, arm->body, &branch));
        weir_opl_parts_merge(parts, branch);
    }
    return WEIR_OK;
}

static opl_part **port_of(opl_executor *executor, const opl_stage *stage)
{
    return &executor->ports[stage->port == WEIR_OPL_DEFAULT_PORT ? 0 : stage->port + 1];
}

/* Whether `part` is of the very batch that `earlier` was copied from, with none of its rows. */
static bool extends_copy(const opl_part *earlier, const opl_part *part)
{
    const opl_piece *a = earlier->piece, *b = part->piece;
    if (!a->frozen || a->batch != b->batch || a->live_points != b->live_points) return false;
    for (uint32_t i = 0; i < part->rows; i++)
        if (earlier->mask[i] & part->mask[i]) return false;
    return true;
}

static weir_status copy_part(opl_executor *executor, const opl_stage *stage, const opl_part *part)
{
    opl_part **port = port_of(executor, stage), *earlier = *port, *copy;
    WEIR_TRY(weir_opl_piece_settle(part->piece));
    while (earlier != NULL && !extends_copy(earlier, part))
        earlier = earlier->next;
    WEIR_TRY(earlier != NULL ? weir_opl_part_create(earlier->piece, part->mask, part->rows, &copy)
                             : clone_part(part, &copy));
    copy->piece->frozen = true;
    executor->run.totals.copied += copy->chosen;
    weir_opl_parts_merge(port, copy);
    return WEIR_OK;
}

static weir_status apply_to_part(opl_executor *executor, const opl_stage *stage, opl_part *part)
{
    opl_part *entered, *flowing;
    WEIR_TRY(weir_opl_apply_begin(stage, part, &entered));
    if (entered->chosen == 0) return WEIR_OK;
    WEIR_TRY(weir_opl_part_create(entered->piece, entered->mask, entered->rows, &flowing));
    WEIR_TRY(run_stages(executor, stage->body, &flowing));
    if (flowing != NULL) weir_opl_part_subtract(entered, flowing->mask);
    return weir_opl_apply_end(stage, part, entered);
}

/* A metric that cannot be scaled is a fault, and goes on as it is. */
static weir_status scale_part(opl_executor *executor, const opl_stage *stage, const opl_part *part)
{
    if (executor->run.signal != WEIR_METRICS) return WEIR_OK;
    opl_part *scalable;
    WEIR_TRY(filter(executor, stage, part, &scalable));
    executor->run.counters[stage->number].faulted += part->chosen - scalable->chosen;
    return scalable->chosen > 0 ? weir_opl_scale(stage, scalable) : WEIR_OK;
}

static weir_status run_on_part(opl_executor *executor, const opl_stage *stage, opl_part *part)
{
    switch (stage->kind) {
    case OPL_EDIT: return weir_opl_edit(stage, part);
    case OPL_APPLY: return apply_to_part(executor, stage, part);
    case OPL_SCALE: return scale_part(executor, stage, part);
    default: return copy_part(executor, stage, part);
    }
}

static weir_status run_stage(opl_executor *executor, const opl_stage *stage, opl_part **parts)
{
    if (stage->kind == OPL_WHERE) return run_where(executor, stage, parts);
    if (stage->kind == OPL_IF) return run_if(executor, stage, parts);
    if (stage->kind == OPL_FORK) return run_fork(executor, stage, parts);

    weir_opl_counters *counters = &executor->run.counters[stage->number];
    counters->in += weir_opl_parts_chosen(*parts);
    counters->matched = counters->in;
    if (stage->kind == OPL_ROUTE) weir_opl_parts_merge(port_of(executor, stage), *parts);
    if (stage->kind == OPL_ROUTE || stage->kind == OPL_DROP) *parts = NULL;

    for (opl_part *part = *parts; part != NULL; part = part->next)
        WEIR_TRY(run_on_part(executor, stage, part));
    weir_opl_parts_tidy(parts);
    return WEIR_OK;
}

static weir_status run_stages(opl_executor *executor, const opl_stage *stage, opl_part **parts)
{
    for (; stage != NULL && *parts != NULL; stage = stage->next) {
        WEIR_TRY(run_stage(executor, stage, parts));
        WEIR_TRY(weir_opl_run_afford(&executor->run, 0));
        size_t count = 0;
        for (const opl_part *part = *parts; part != NULL; part = part->next)
            count++;
        if (count > MAX_PARTS) WEIR_TRY(weir_opl_parts_isolate(*parts));
    }
    return WEIR_OK;
}

/* A resource or scope is edited for the records that reach a stage. One that has no records would
 * escape the edit, so it is left out. */
static weir_status first_piece(opl_run *run, weir_batch *batch, opl_piece **out)
{
    const weir_opl_plan *plan = run->state->plan;
    if (!plan->edits_groups || !weir_opl_reads_signal(plan, batch->signal))
        return weir_opl_piece_create(run, batch, out);
    weir_batch *pruned;
    WEIR_TRY(weir_batch_drop_empty_groups(batch, &pruned, run->err));
    weir_status status = weir_opl_piece_create(run, pruned, out);
    weir_batch_unref(pruned);
    return status;
}

/* Fills `outputs`, whose batches the caller releases even after a failure. */
static weir_status execute(opl_executor *executor, weir_batch *batch, weir_opl_output *outputs,
                           size_t *count)
{
    opl_run *run = &executor->run;
    const weir_opl_plan *plan = run->state->plan;
    executor->ports = weir_arena_zeroed(&run->arena, plan->port_count + 1, sizeof(opl_part *));
    if (executor->ports == NULL) return weir_fail_memory(run->err);

    opl_piece *piece;
    opl_part *parts;
    WEIR_TRY(first_piece(run, batch, &piece));
    WEIR_TRY(weir_opl_part_create(piece, NULL, batch->records, &parts));
    weir_opl_parts_tidy(&parts);
    if (weir_opl_reads_signal(plan, batch->signal))
        WEIR_TRY(run_stages(executor, plan->stages, &parts));
    weir_opl_parts_merge(&executor->ports[0], parts);

    run->totals.dropped = batch->records + run->totals.copied;
    for (uint32_t i = 0; i <= plan->port_count; i++) {
        if (executor->ports[i] == NULL) continue;
        weir_opl_output *output = &outputs[*count];
        output->port = i == 0 ? WEIR_OPL_DEFAULT_PORT : i - 1;
        WEIR_TRY(weir_opl_parts_take(executor->ports[i], &output->batch));
        run->totals.dropped -= output->batch->records;
        ++*count;
    }
    return WEIR_OK;
}

weir_status weir_opl_run(weir_opl_state *state, weir_batch *batch, weir_error *err)
{
    weir_opl_router router = state->extensions.router;
    WEIR_ASSERT(!state->plan->standalone && router.route != NULL);
    weir_opl_output *outputs =
        weir_alloc(state->pool, (state->plan->port_count + 1) * sizeof *outputs);
    if (outputs == NULL) return weir_fail_memory(err);

    size_t count = 0;
    opl_executor executor = {.scratch = weir_arena_on(state->pool)};
    weir_status status = weir_opl_run_begin(&executor.run, state, batch, err);
    if (status == WEIR_OK) status = execute(&executor, batch, outputs, &count);
    if (status == WEIR_OK) weir_opl_run_commit(&executor.run);
    weir_arena_release(&executor.scratch);
    weir_opl_run_end(&executor.run);

    if (status == WEIR_OK) status = router.route(router.context, outputs, count, err);
    for (size_t i = 0; i < count; i++)
        weir_batch_unref(outputs[i].batch);
    weir_free(outputs);
    return status;
}

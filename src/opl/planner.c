/* The planner numbers what a run keeps in arrays (columns, ports and counters), lists the columns
 * that each stage reads so that one projection serves it, and bounds the copies of a record. */
#include "base/map.h"
#include "opl/compiler.h"

#include <stdio.h>

typedef struct opl_planner {
    opl_compiler *compiler;
    weir_opl_plan *plan;
    weir_pool *pool;
    weir_map columns; /* From a column's description to the first read of it. */

    uint32_t *slots; /* The reads of the stages that are open, outermost first. */
    size_t slot_count, slot_capacity;
    bool all_attributes;

    uint32_t offset; /* Of the last stage that was numbered, and its place. */
    weir_opl_place place;
} opl_planner;

static bool number_column(opl_planner *planner, opl_expr *read)
{
    weir_opl_plan *plan = planner->plan;
    weir_path path = read->column.path;
    char header[] = {(char)path.level, (char)path.field, (char)read->column.ignores_case};
    char *bytes = weir_opl_new(planner->compiler, sizeof header + path.key.len, 1);
    if (bytes == NULL) return false;
    memcpy(bytes, header, sizeof header);
    if (path.key.len > 0) memcpy(bytes + sizeof header, path.key.ptr, path.key.len);
    weir_str description = {bytes, sizeof header + path.key.len};

    const opl_expr *first = weir_map_get(&planner->columns, description);
    if (first != NULL) {
        read->slot = first->slot;
        return true;
    }
    if (!WEIR_RESERVE(planner->pool, plan->columns, plan->column_capacity,
                      plan->column_count + 1) ||
        !weir_map_put(&planner->columns, description, read))
        return weir_opl_out_of_memory(planner->compiler);
    read->slot = (uint32_t)plan->column_count;
    plan->columns[plan->column_count++] = read->column;
    return true;
}

static bool note_reads(opl_planner *planner, opl_expr *expr)
{
    if (expr->column.ignores_case || (expr->kind == OPL_ANY && expr->rows.attributes))
        planner->all_attributes = true;
    if (expr->kind == OPL_READ) {
        if (!number_column(planner, expr)) return false;
        if (!WEIR_RESERVE(planner->pool, planner->slots, planner->slot_capacity,
                          planner->slot_count + 1))
            return weir_opl_out_of_memory(planner->compiler);
        planner->slots[planner->slot_count++] = expr->slot;
    }
    for (uint32_t i = 0; i < expr->count; i++)
        if (!note_reads(planner, expr->args[i])) return false;
    return true;
}

/* Lists the reads that were noted since there were `mark` of them. */
static bool list_reads(opl_planner *planner, size_t mark, opl_reads *out)
{
    size_t count = planner->slot_count - mark;
    uint32_t *slots = weir_opl_new(planner->compiler, count, sizeof *slots);
    if (slots == NULL) return false;
    if (count > 0) memcpy(slots, planner->slots + mark, count * sizeof *slots);
    *out = (opl_reads){slots, (uint32_t)count, planner->all_attributes};
    return true;
}

static bool plan_action(opl_planner *planner, opl_action *action)
{
    size_t mark = planner->slot_count;
    if (action->target->kind == OPL_READ) {
        if (!number_column(planner, action->target)) return false;
        planner->plan->edits_groups |= action->target->column.path.level < WEIR_LEVEL_RECORD;
    }
    if (action->kind == WEIR_EDIT_RENAME) return number_column(planner, action->value);
    if (action->kind == WEIR_EDIT_REMOVE) return true;
    return note_reads(planner, action->value) && list_reads(planner, mark, &action->reads);
}

static bool add_port(opl_planner *planner, weir_str name)
{
    weir_opl_plan *plan = planner->plan;
    const char *copy = weir_arena_copy(&plan->arena, name);
    if (copy == NULL ||
        !WEIR_RESERVE(planner->pool, plan->ports, plan->port_capacity, plan->port_count + 1))
        return weir_opl_out_of_memory(planner->compiler);
    plan->ports[plan->port_count++] = (opl_port){copy};
    return true;
}

static bool refuse_port(opl_planner *planner, const opl_expr *name)
{
    const weir_opl_plan *plan = planner->plan;
    weir_suggestion suggestion = {.typed = weir_value_str(name->literal)};
    char choices[200] = "no port has a name";
    size_t used = 0;
    for (size_t i = 0; i < plan->port_count; i++) {
        weir_suggestion_offer(&suggestion, plan->ports[i].name);
        if (used < sizeof choices)
            used += snprintf(choices + used, sizeof choices - used, "%s\"%s\"",
                             i == 0 ? "choose from " : ", ", plan->ports[i].name);
    }
    return weir_opl_refuse_word(planner->compiler, name->offset, "there is no port", &suggestion,
                                choices);
}

static bool plan_port(opl_planner *planner, opl_stage *stage)
{
    weir_opl_plan *plan = planner->plan;
    const weir_opl_options *options = planner->compiler->options;
    weir_str name = weir_value_str(stage->expr->literal);
    if (options->default_port != NULL && weir_str_is(name, options->default_port)) {
        stage->port = WEIR_OPL_DEFAULT_PORT;
        plan->uses_default_port = true;
        return true;
    }

    while (stage->port < plan->port_count && !weir_str_is(name, plan->ports[stage->port].name))
        stage->port++;
    if (stage->port == plan->port_count) {
        if (!options->any_port) return refuse_port(planner, stage->expr);
        if (!add_port(planner, name)) return false;
    }
    plan->ports[stage->port].used = true;
    return true;
}

static bool number_stage(opl_planner *planner, opl_stage *stage, uint32_t depth)
{
    weir_opl_plan *plan = planner->plan;
    if (!WEIR_RESERVE(planner->pool, plan->infos, plan->info_capacity, plan->info_count + 1))
        return weir_opl_out_of_memory(planner->compiler);

    /* Stages come in the order of the text, but for the branches of a fork, which share a place. */
    if (stage->offset < planner->offset) {
        planner->offset = 0;
        planner->place = (weir_opl_place){1, 1};
    }
    weir_str before = weir_str_skip(weir_str_head(plan->text, stage->offset), planner->offset);
    planner->place = weir_opl_place_after(planner->place, before);
    planner->offset = stage->offset;

    weir_str text = weir_str_skip(weir_str_head(plan->text, stage->end), stage->offset);
    stage->number = (uint32_t)plan->info_count;
    plan->infos[plan->info_count++] = (weir_opl_stage_info){planner->place, depth, text};
    return true;
}

static bool plan_stages(opl_planner *planner, opl_stage *stage, uint32_t depth);

static bool plan_stage(opl_planner *planner, opl_stage *stage, uint32_t depth)
{
    bool has_arms = stage->kind == OPL_IF || stage->kind == OPL_FORK;
    if (!has_arms && !number_stage(planner, stage, depth++)) return false;
    if (stage->kind == OPL_ROUTE || stage->kind == OPL_COPY) return plan_port(planner, stage);
    if (stage->kind == OPL_APPLY)
        planner->plan->edits_groups |= stage->body_rows.level < WEIR_LEVEL_RECORD;

    size_t mark = planner->slot_count;
    planner->all_attributes = false;
    if (stage->kind == OPL_IF) { /* All of its conditions are tested before any arm runs. */
        for (opl_stage *arm = stage->body; arm != NULL; arm = arm->next)
            if (arm->expr != NULL && !note_reads(planner, arm->expr)) return false;
    } else if (stage->kind != OPL_ARM && stage->expr != NULL) {
        if (!note_reads(planner, stage->expr)) return false;
    }
    for (opl_action *action = stage->actions; action != NULL; action = action->next)
        if (!plan_action(planner, action)) return false;

    bool listed = list_reads(planner, mark, &stage->reads);
    planner->slot_count = mark;
    return listed && plan_stages(planner, stage->body, depth);
}

static bool plan_stages(opl_planner *planner, opl_stage *stage, uint32_t depth)
{
    for (; stage != NULL; stage = stage->next)
        if (!plan_stage(planner, stage, depth)) return false;
    return true;
}

/* The most copies of one record: those that go on, and all there have been, wherever they went. */
typedef struct opl_copies {
    uint32_t flowing, made;
} opl_copies;

static bool count_copies(opl_compiler *compiler, const opl_stage *stage, opl_copies *copies);

static bool count_copies_in_arms(opl_compiler *compiler, const opl_stage *stage, opl_copies *copies)
{
    opl_copies before = *copies, after = {0, before.made};
    for (const opl_stage *arm = stage->body; arm != NULL; arm = arm->next) {
        opl_copies in_arm = before;
        if (stage->kind == OPL_FORK)
            in_arm.made = after.made + (arm != stage->body ? before.flowing : 0);
        if (!count_copies(compiler, arm->body, &in_arm)) return false;

        after.made = WEIR_MAX(after.made, in_arm.made);
        if (stage->kind == OPL_FORK)
            after.flowing += in_arm.flowing;
        else
            after.flowing = WEIR_MAX(after.flowing, in_arm.flowing);
        if (stage->kind == OPL_IF && arm->next == NULL && arm->expr != NULL)
            after.flowing = WEIR_MAX(after.flowing, before.flowing);
    }
    *copies = after;
    return true;
}

static bool count_copies(opl_compiler *compiler, const opl_stage *stage, opl_copies *copies)
{
    for (; stage != NULL; stage = stage->next) {
        if (stage->kind == OPL_DROP || stage->kind == OPL_ROUTE) copies->flowing = 0;
        if (stage->kind == OPL_COPY) copies->made += copies->flowing;
        if ((stage->kind == OPL_IF || stage->kind == OPL_FORK) &&
            !count_copies_in_arms(compiler, stage, copies))
            return false;
        if (copies->made > WEIR_OPL_MAX_COPIES)
            return weir_opl_refuse(compiler, stage->offset,
                                   "by here fork and copy_to could make more than %d copies of a "
                                   "record",
                                   WEIR_OPL_MAX_COPIES);
    }
    return true;
}

bool weir_opl_lay_out(opl_compiler *compiler)
{
    weir_opl_plan *plan = compiler->plan;
    weir_pool *pool = plan->arena.pool;
    opl_planner planner = {compiler, plan, pool, weir_map_on(pool), .place = {1, 1}};
    opl_copies copies = {1, 1};

    bool done = true;
    for (size_t i = 0; done && i < compiler->options->port_count; i++)
        done = add_port(&planner, weir_str_of(compiler->options->ports[i]));
    done = done && plan_stages(&planner, plan->stages, 0) &&
           count_copies(compiler, plan->stages, &copies);
    if (copies.flowing > 0) plan->uses_default_port = true;

    weir_map_release(&planner.columns);
    weir_free(planner.slots);
    return done;
}

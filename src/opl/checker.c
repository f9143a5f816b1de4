/* The checker refuses at load whatever could never run. Here it checks where each stage stands and
 * what it edits; check_expression.c has the expressions. */
#include "opl/checker.h"

#include "opl/functions.h"
#include "opl/names.h"

static bool is_attribute(const opl_expr *expr)
{
    return expr->kind == OPL_READ && expr->field == NULL;
}

/* Checks what an action edits, and returns the read or the `value` that holds it. */
static opl_expr *check_target(const opl_context *context, opl_expr *target)
{
    opl_context exact = *context;
    exact.exact_keys = true;
    if (!weir_opl_check_expression(&exact, target)) return NULL;
    opl_expr *root = target->kind == OPL_CALL ? target->args[0] : target;

    const char *fault = NULL;
    if (context->rows.attributes) {
        if (root->kind != OPL_VALUE) fault = "inside this apply, only \"value\" can be edited";
    } else if (context->rows.level == WEIR_LEVEL_POINT &&
               root->column.path.level != WEIR_LEVEL_POINT) {
        fault = "inside apply data_points, only the point can be edited";
    } else if (context->rows.level > WEIR_LEVEL_POINT &&
               (root->column.path.level != context->rows.level || root->field != NULL)) {
        fault = "inside apply events or links, only their attributes can be edited";
    } else if (root->field != NULL && root->field->read_only) {
        fault = "this field cannot be changed";
    }
    if (fault == NULL) return root;
    weir_opl_refuse(context->compiler, target->offset, "%s", fault);
    return NULL;
}

/* An edit below an attribute or the body sets the whole of it to a changed copy. */
static void make_nested(opl_action *action, opl_expr *root)
{
    opl_expr *copy = action->target;
    copy->function = action->value != NULL ? &weir_opl_set_nested : &weir_opl_remove_nested;
    if (action->value != NULL) {
        /* The array of arguments still has the room that the last step took. */
        copy->args[copy->count++] = action->value;
        copy->tier = WEIR_MAX(copy->tier, action->value->tier);
    }
    *action = (opl_action){action->next, WEIR_EDIT_SET, root, copy, .nested = true};
}

static bool check_fit(opl_compiler *compiler, const opl_field *field, const opl_expr *value)
{
    opl_types wanted = field->types & OPL_WHOLE ? field->types | OPL_INT : field->types;
    if (!weir_opl_need_type(compiler, value, wanted, field->name)) return false;
    if (value->kind == OPL_LITERAL && opl_is(value->literal, OPL_WHOLE) && field->limit > 0 &&
        (value->literal.word.integer < 0 || value->literal.word.integer > field->limit))
        return weir_opl_refuse(compiler, value->offset, "%s must be from 0 to %lld", field->name,
                               (long long)field->limit);
    return true;
}

static bool check_set(const opl_context *context, opl_action *action, opl_expr *root)
{
    opl_context inner = *context;
    if (root->kind == OPL_READ) inner.rows = (opl_rows){root->column.path.level};
    opl_expr *value = action->value;
    if (!weir_opl_check_expression(&inner, value)) return false;
    if (root != action->target) {
        make_nested(action, root);
        return true;
    }

    bool typed = root->field != NULL && root->field->types != OPL_STORED;
    if (typed && !check_fit(context->compiler, root->field, value)) return false;
    /* Later stages read `value` back as it was set, so there a missing one must become empty. */
    opl_types unfit = OPL_TIMESTAMP | OPL_DURATION | (root->kind == OPL_VALUE ? OPL_NULL : 0);
    if (!typed && (value->types & unfit) == 0) return true;
    action->value =
        weir_opl_unary(context->compiler, &weir_opl_operators[OPL_FIT], value->offset, value);
    if (action->value == NULL) return false;
    action->value->field = typed ? root->field : NULL;
    action->value->tier = value->tier;
    return true;
}

static bool same_attribute(const opl_expr *a, const opl_expr *b)
{
    return a->column.path.level == b->column.path.level &&
           weir_str_equal(a->column.path.key, b->column.path.key);
}

static bool check_rename(const opl_context *context, const opl_stage *stage, opl_action *action)
{
    const opl_expr *from = action->target, *to = action->value;
    if (is_attribute(from) && check_target(context, action->value) == NULL) return false;
    if (!is_attribute(from) || !is_attribute(to) || from->tier != to->tier)
        return weir_opl_refuse(context->compiler, from->offset,
                               "only an attribute can be renamed, and it keeps its owner");

    bool repeated = same_attribute(from, to);
    for (const opl_action *other = stage->actions; other != action && !repeated;
         other = other->next)
        repeated = same_attribute(other->target, from) || same_attribute(other->target, to) ||
                   same_attribute(other->value, from) || same_attribute(other->value, to);
    return !repeated || weir_opl_refuse(context->compiler, to->offset,
                                        "duplicate key in rename target: one rename can use each "
                                        "key only once");
}

static bool check_action(const opl_context *context, const opl_stage *stage, opl_action *action)
{
    opl_expr *root = check_target(context, action->target);
    if (root == NULL) return false;
    if (action->kind == WEIR_EDIT_SET) return check_set(context, action, root);
    if (action->kind == WEIR_EDIT_RENAME) return check_rename(context, stage, action);
    if (root != action->target) {
        make_nested(action, root);
        return true;
    }
    return is_attribute(root) ||
           weir_opl_refuse(context->compiler, root->offset, "%s",
                           root->kind == OPL_VALUE
                               ? "inside apply, use drop or where to remove attributes"
                               : "a field cannot be removed; set it to null to clear it");
}

static bool check_stages(const opl_context *context, opl_stage *stage);

static bool check_apply(const opl_context *context, opl_stage *stage)
{
    opl_context inner;
    if (!weir_opl_open_rows(context, stage->expr, &inner)) return false;
    weir_level owner = opl_parent_rows(inner.rows).level;
    if (context->rows.attributes ||
        (context->rows.level >= WEIR_LEVEL_POINT && owner != context->rows.level))
        return weir_opl_refuse(context->compiler, stage->offset,
                               "this apply cannot be inside the other");
    stage->body_rows = inner.rows;
    stage->expr = NULL;
    return check_stages(&inner, stage->body);
}

static bool check_stage(const opl_context *context, opl_stage *stage)
{
    opl_compiler *compiler = context->compiler;
    opl_stage_kind kind = stage->kind;
    stage->rows = context->rows;
    bool in_apply = context->rows.attributes || context->rows.level != WEIR_LEVEL_RECORD;
    if (in_apply &&
        (kind == OPL_FORK || kind == OPL_ROUTE || kind == OPL_COPY || kind == OPL_SCALE))
        return weir_opl_refuse(compiler, stage->offset,
                               "this works on whole records, so it cannot be inside apply");
    if (context->rows.level > WEIR_LEVEL_POINT && !context->rows.attributes &&
        (kind == OPL_WHERE || kind == OPL_DROP))
        return weir_opl_refuse(compiler, stage->offset, "events and links cannot be dropped");
    if (kind == OPL_SCALE && (compiler->plan->signals & 1 << WEIR_METRICS) == 0)
        return weir_opl_refuse(compiler, stage->offset, "scale_metric works only on metrics");

    if (kind == OPL_APPLY) return check_apply(context, stage);
    if (kind == OPL_ROUTE || kind == OPL_COPY) return true;
    if (stage->expr != NULL &&
        !weir_opl_check_condition(context, stage->expr, kind == OPL_WHERE ? "where" : "if"))
        return false;
    for (opl_action *action = stage->actions; action != NULL; action = action->next)
        if (!check_action(context, stage, action)) return false;
    return check_stages(context, stage->body);
}

static bool check_stages(const opl_context *context, opl_stage *stage)
{
    for (; stage != NULL; stage = stage->next)
        if (!check_stage(context, stage)) return false;
    return true;
}

bool weir_opl_check(opl_compiler *compiler)
{
    opl_context context = {compiler, {WEIR_LEVEL_RECORD}, WEIR_LEVEL_RECORD};
    return check_stages(&context, compiler->plan->stages);
}

bool weir_opl_check_standalone(opl_compiler *compiler, weir_opl_subject subject)
{
    weir_level level = subject.data_points ? WEIR_LEVEL_POINT : WEIR_LEVEL_RECORD;
    opl_context context = {compiler, {level}, level};
    opl_stage *stage = compiler->plan->stages;
    stage->rows = context.rows;
    return subject.condition ? weir_opl_check_condition(&context, stage->expr, "a condition")
                             : weir_opl_check_expression(&context, stage->expr);
}

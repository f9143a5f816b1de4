/* Checks expressions: resolves names and works out types. Types are sets, since an attribute can
 * hold anything: an expression is refused only if none of its possible types would do. */
#include "opl/checker.h"
#include "opl/functions.h"
#include "opl/names.h"

#include <stdio.h>

static const char *type_phrase(opl_types types)
{
    static const struct {
        opl_types types;
        const char *phrase;
    } phrases[] = {
        {0, "null"},
        {OPL_BOOL, "a boolean"},
        {OPL_INT, "an integer"},
        {OPL_DOUBLE, "a double"},
        {OPL_TIMESTAMP, "a timestamp"},
        {OPL_DURATION, "a duration"},
        {OPL_STRING, "a string"},
        {OPL_BYTES, "bytes"},
        {OPL_TIMESTAMP | OPL_INT, "a timestamp or an integer"},
        {OPL_DURATION | OPL_INT, "a duration or an integer"},
        {OPL_INT | OPL_STRING, "an integer or a string"},
        {OPL_NUMBER, "a number"},
        {OPL_STRING | OPL_BYTES, "a string or bytes"},
        {OPL_CONTAINER, "a map or an array"},
        {OPL_SCALAR, "a string, number or boolean"},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(phrases); i++)
        if ((types & ~OPL_NULL & ~phrases[i].types) == 0) return phrases[i].phrase;
    return "a value";
}

static const char *level_phrase(weir_level level)
{
    static const char *const phrases[WEIR_LEVEL_COUNT] = {
        "a resource", "a scope", "a record", "a data point", "an event", "a link", "an exemplar"};
    return phrases[level];
}

static bool is_null(const opl_expr *expr)
{
    return (expr->types & ~OPL_NULL) == 0;
}

bool weir_opl_need_type(opl_compiler *compiler, const opl_expr *expr, opl_types wanted,
                        const char *user)
{
    if (is_null(expr) || (expr->types & wanted & ~OPL_NULL) != 0) return true;
    return weir_opl_refuse(compiler, expr->offset, "%s needs %s here, but this is %s", user,
                           type_phrase(wanted), type_phrase(expr->types));
}

static bool need_visible(const opl_context *context, weir_level level, uint32_t offset)
{
    weir_level own = context->rows.level;
    weir_level above = own;
    while (above > level)
        above = weir_level_parent(above);
    if (above == level) return true;
    return weir_opl_refuse(context->compiler, offset,
                           "this belongs to %s, so it has no single value for %s",
                           level_phrase(level), level_phrase(own));
}

static bool become_read(const opl_context *context, opl_expr *expr, weir_path path, opl_types types)
{
    expr->kind = OPL_READ;
    expr->count = 0;
    expr->column.path = path;
    expr->types = types | OPL_NULL;
    expr->tier = opl_tier((opl_rows){path.level});
    return need_visible(context, path.level, expr->offset);
}

static bool refuse_name(const opl_context *context, const opl_expr *expr)
{
    opl_compiler *compiler = context->compiler;
    unsigned signals = compiler->plan->signals;
    weir_suggestion suggestion = {.typed = expr->name};
    opl_rows rows;
    if (weir_opl_rows_named(expr->name, context->level, signals, &suggestion, &rows))
        return weir_opl_refuse(compiler, expr->offset,
                               rows.attributes ? "say which attribute, as in %.*s[\"key\"]"
                                               : "test these with any(%.*s, condition)",
                               WEIR_STR_ARGS(expr->name));

    weir_opl_field_named(expr->name, context->level, signals, &suggestion);
    const char *hint = "write attributes[\"key\"] for an attribute, and \"text\" for a string";
    if (weir_str_is(expr->name, "value") || weir_str_is(expr->name, "key")) {
        suggestion.best = NULL;
        hint = "it has a meaning only inside apply or any";
    }
    const char *owner = "records";
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++)
        if (signals == 1U << signal) owner = weir_signal_name(signal);
    char what[32];
    snprintf(what, sizeof what, "%s have no field", owner);
    return weir_opl_refuse_word(compiler, expr->offset, what, &suggestion, hint);
}

static bool check_name(const opl_context *context, opl_expr *expr)
{
    bool key = weir_str_is(expr->name, "key");
    if (context->rows.attributes && (key || weir_str_is(expr->name, "value"))) {
        expr->kind = key ? OPL_KEY : OPL_VALUE;
        expr->types = key ? OPL_STRING : OPL_STORED | OPL_NULL;
        expr->tier = opl_tier(context->rows);
        return true;
    }
    if (expr->field == NULL)
        expr->field = weir_opl_field_named(expr->name, context->level,
                                           context->compiler->plan->signals, NULL);
    const opl_field *field = expr->field;
    if (field == NULL) return refuse_name(context, expr);
    return become_read(context, expr, (weir_path){field->level, field->field}, field->types);
}

/* The attributes that `expr` names as a whole, if it does. */
static bool names_attributes(const opl_context *context, const opl_expr *expr, opl_rows *out)
{
    return expr->kind == OPL_NAME &&
           weir_opl_rows_named(expr->name, context->level, WEIR_OPL_ALL_SIGNALS, NULL, out) &&
           out->attributes;
}

/* A chain of members becomes a read, or one call that has every step below the read. */
static bool check_member(const opl_context *context, opl_expr *expr)
{
    opl_compiler *compiler = context->compiler;
    opl_rows rows;
    if (names_attributes(context, expr->args[0], &rows)) {
        const opl_expr *key = expr->args[1];
        if (!weir_opl_need_literal(compiler, key, "an attribute's key")) return false;
        expr->column.ignores_case = compiler->options->keys_ignore_case && !context->exact_keys;
        weir_path path = {rows.level, WEIR_FIELD_ATTRIBUTE, weir_value_str(key->literal)};
        return become_read(context, expr, path, OPL_STORED);
    }

    opl_expr *base = expr->args[0];
    if (!weir_opl_check_expression(context, base) ||
        !weir_opl_need_type(compiler, base, OPL_CONTAINER, "a path"))
        return false;
    uint32_t earlier = base->function == &weir_opl_get_nested ? base->list_count : 0;
    weir_value *steps = weir_opl_new(compiler, earlier + 1, sizeof *steps);
    if (steps == NULL) return false;
    if (earlier > 0) {
        memcpy(steps, base->list, earlier * sizeof *steps);
        expr->args[0] = base->args[0];
    }
    steps[earlier] = expr->args[1]->literal;
    expr->kind = OPL_CALL;
    expr->function = &weir_opl_get_nested;
    expr->count = 1;
    expr->list = steps;
    expr->list_count = earlier + 1;
    expr->types = OPL_STORED | OPL_NULL;
    expr->tier = base->tier;
    return true;
}

bool weir_opl_check_condition(const opl_context *context, opl_expr *expr, const char *user)
{
    return weir_opl_check_expression(context, expr) &&
           weir_opl_need_type(context->compiler, expr, OPL_BOOL, user);
}

bool weir_opl_open_rows(const opl_context *context, const opl_expr *name, opl_context *out)
{
    *out = *context;
    weir_suggestion suggestion = {.typed = name->name};
    if (name->kind != OPL_NAME)
        return weir_opl_refuse(context->compiler, name->offset,
                               "expected attributes, resource.attributes, data_points or the like");
    if (context->compiler->options->written_by_host && weir_str_is(name->name, "exemplars"))
        out->rows = (opl_rows){WEIR_LEVEL_EXEMPLAR};
    else if (!weir_opl_rows_named(name->name, context->level, context->compiler->plan->signals,
                                  &suggestion, &out->rows))
        return weir_opl_refuse_word(context->compiler, name->offset, "these records have no",
                                    &suggestion,
                                    "all have attributes, metrics have data_points, and spans "
                                    "have events and links");
    if (!out->rows.attributes) out->level = out->rows.level;
    return need_visible(context, opl_parent_rows(out->rows).level, name->offset);
}

static bool check_any(const opl_context *context, opl_expr *expr)
{
    if (expr->count != 2)
        return weir_opl_refuse(context->compiler, expr->offset,
                               "write this as in any(events, name == \"exception\")");
    opl_context inner;
    if (!weir_opl_open_rows(context, expr->args[0], &inner)) return false;
    expr->kind = OPL_ANY;
    expr->args[0] = expr->args[1];
    expr->count = 1;
    expr->rows = inner.rows;
    expr->types = OPL_BOOL;
    expr->tier = opl_tier(inner.rows) - 1;
    return weir_opl_check_condition(&inner, expr->args[0], "any");
}

static bool check_arity(opl_compiler *compiler, const opl_expr *call)
{
    const opl_function *function = call->function;
    unsigned least = function->min_arguments, most = function->max_arguments;
    if (function == &weir_opl_operators[OPL_IN] || (call->count >= least && call->count <= most))
        return true;
    if (least == most)
        return weir_opl_refuse(compiler, call->offset, "%s takes %u argument%s, not %u",
                               function->name, least, least == 1 ? "" : "s", call->count);
    return weir_opl_refuse(compiler, call->offset, "%s takes %u to %u arguments, not %u",
                           function->name, least, most, call->count);
}

static bool check_comparable(opl_compiler *compiler, const opl_expr *a, const opl_expr *b,
                             uint32_t offset)
{
    opl_types wanted = a->types & OPL_NUMBER ? a->types | OPL_NUMBER : a->types;
    if (is_null(a) || is_null(b) || (wanted & b->types & ~OPL_NULL) != 0) return true;
    bool ids = ((a->types | b->types) & ~OPL_NULL) == (OPL_BYTES | OPL_STRING);
    return weir_opl_refuse(compiler, offset, "%s cannot be compared with %s%s",
                           type_phrase(a->types), type_phrase(b->types),
                           ids ? "; use encode(id, \"hex\")" : "");
}

/* With keys that ignore case, a test of one attribute against literals passes if any attribute
 * with such a key does: `any(attributes, key =~ "k" and test(value))`. */
static bool widen_to_all_spellings(opl_compiler *compiler, opl_expr *test)
{
    if (test->types != OPL_BOOL || test->count == 0 || !test->args[0]->column.ignores_case)
        return true;
    for (uint32_t i = 1; i < test->count; i++)
        if (test->args[i]->kind != OPL_LITERAL || is_null(test->args[i])) return true;
    for (uint32_t i = 0; i < test->list_count; i++)
        if (opl_is(test->list[i], OPL_NULL)) return true;

    opl_expr *read = test->args[0];
    uint32_t offset = test->offset;
    opl_rows rows = {read->column.path.level, true};
    opl_expr *key = weir_opl_leaf(compiler, OPL_KEY, offset);
    opl_expr *same_key =
        weir_opl_binary(compiler, &weir_opl_operators[OPL_EQUAL_NO_CASE], offset, key,
                        weir_opl_literal(compiler, opl_string(read->column.path.key), offset));
    opl_expr *inner = weir_opl_leaf(compiler, OPL_CALL, offset);
    opl_expr *both = weir_opl_append(compiler, weir_opl_leaf(compiler, OPL_AND, offset), same_key);
    both = weir_opl_append(compiler, both, inner);
    opl_expr *any = weir_opl_append(compiler, weir_opl_leaf(compiler, OPL_ANY, offset), both);
    if (any == NULL) return false;

    *inner = *test;
    *read = (opl_expr){.kind = OPL_VALUE, .types = read->types};
    key->tier = same_key->tier = read->tier = inner->tier = both->tier = opl_tier(rows);
    any->types = OPL_BOOL;
    any->tier = test->tier;
    any->rows = rows;
    *test = *any;
    return true;
}

static bool check_call(const opl_context *context, opl_expr *call)
{
    opl_compiler *compiler = context->compiler;
    if (call->function == NULL) {
        if (weir_str_is(call->name, "any")) return check_any(context, call);
        weir_suggestion suggestion = {.typed = call->name};
        call->function = weir_opl_function_named(call->name, &suggestion);
        if (call->function == NULL)
            return weir_opl_refuse_word(compiler, call->offset, "there is no function", &suggestion,
                                        NULL);
    }
    const opl_function *function = call->function;
    if (!check_arity(compiler, call)) return false;

    for (uint32_t i = 0; i < call->count; i++) {
        opl_expr *argument = call->args[i];
        if (!weir_opl_check_expression(context, argument) ||
            !weir_opl_need_type(compiler, argument, opl_parameter(function, i), function->name))
            return false;
        if (i > 0 && (function->traits & OPL_COMPARES) != 0 &&
            !check_comparable(compiler, call->args[0], argument, call->offset))
            return false;
        call->tier = WEIR_MAX(call->tier, argument->tier);
    }
    if (function->traits & OPL_VOLATILE) compiler->plan->deterministic = false;
    if (function->traits & OPL_PER_ROW) call->tier = opl_tier(context->rows);
    call->types = function->result == OPL_BOOL ? OPL_BOOL : function->result | OPL_NULL;
    if (function->prepare != NULL && !function->prepare(compiler, call)) return false;
    return widen_to_all_spellings(compiler, call);
}

static bool check_logic(const opl_context *context, opl_expr *expr)
{
    const char *user = expr->kind == OPL_AND ? "and" : expr->kind == OPL_OR ? "or" : "not";
    expr->types = OPL_BOOL;
    for (uint32_t i = 0; i < expr->count; i++) {
        if (!weir_opl_check_condition(context, expr->args[i], user)) return false;
        expr->tier = WEIR_MAX(expr->tier, expr->args[i]->tier);
    }
    return true;
}

bool weir_opl_check_expression(const opl_context *context, opl_expr *expr)
{
    switch (expr->kind) {
    case OPL_LITERAL: expr->types = (opl_types)(1 << expr->literal.type); return true;
    case OPL_NAME: return check_name(context, expr);
    case OPL_MEMBER: return check_member(context, expr);
    case OPL_CALL: return check_call(context, expr);
    default: return check_logic(context, expr);
    }
}

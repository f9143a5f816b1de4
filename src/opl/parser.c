/* Sources, lists of stages, and OPL's operators. */
#include "opl/parser.h"

#include "base/number.h"
#include "base/utf8.h"
#include "opl/functions.h"

#include <math.h>
#include <stdio.h>

bool weir_opl_unexpected(opl_parser *parser, const char *wanted)
{
    static const struct {
        const char *typed, *meant;
    } habits[] = {{"=", "=="},    {"&&", "and"}, {"||", "or"}, {"!", "not"},
                  {"AND", "and"}, {"OR", "or"},  {"IN", "in"}};

    opl_token token = parser->token;
    if (token.kind == OPL_TOKEN_END)
        return weir_opl_refuse(parser->compiler, token.offset, "expected %s, but the text ends",
                               wanted);
    weir_suggestion suggestion = {.typed = token.text};
    for (size_t i = 0; i < WEIR_COUNT_OF(habits); i++)
        if (opl_at(parser, habits[i].typed)) suggestion.best = habits[i].meant;

    if (token.kind == OPL_TOKEN_STRING)
        return weir_opl_refuse(parser->compiler, token.offset, "expected %s, not a string", wanted);
    char what[128];
    snprintf(what, sizeof what, "expected %s, not", wanted);
    return weir_opl_refuse_word(parser->compiler, token.offset, what, &suggestion, NULL);
}

bool weir_opl_expect(opl_parser *parser, const char *text)
{
    if (opl_accept(parser, text)) return true;
    char quoted[16];
    snprintf(quoted, sizeof quoted, "\"%s\"", text);
    return weir_opl_unexpected(parser, quoted);
}

opl_stage *weir_opl_new_stage(opl_parser *parser, opl_stage_kind kind, uint32_t offset)
{
    opl_stage *stage = weir_opl_new(parser->compiler, 1, sizeof *stage);
    if (stage != NULL) *stage = (opl_stage){.kind = kind, .offset = offset};
    return stage;
}

bool weir_opl_add_action(opl_parser *parser, opl_action ***tail, weir_edit_kind kind,
                         opl_expr *target, opl_expr *value)
{
    if (target == NULL || (value == NULL && kind != WEIR_EDIT_REMOVE)) return false;
    opl_action *action = weir_opl_new(parser->compiler, 1, sizeof *action);
    if (action == NULL) return false;
    *action = (opl_action){.kind = kind, .target = target, .value = value};
    **tail = action;
    *tail = &action->next;
    return true;
}

opl_stage *weir_opl_guard(opl_parser *parser, opl_expr *condition, opl_stage *body)
{
    if (condition == NULL || body == NULL) return NULL;
    opl_stage *choice = weir_opl_new_stage(parser, OPL_IF, body->offset);
    opl_stage *arm = weir_opl_new_stage(parser, OPL_ARM, body->offset);
    if (choice == NULL || arm == NULL) return NULL;
    arm->end = body->end;
    arm->expr = condition;
    arm->body = body;
    choice->body = arm;
    return choice;
}

static opl_stage *parse_stages(opl_parser *parser);

/* Parses `{ stages }` into the body of `stage`, whose own text ends before it. */
static bool parse_block(opl_parser *parser, opl_stage *stage)
{
    stage->end = parser->end;
    if (parser->open_blocks == WEIR_OPL_MAX_NESTING)
        return weir_opl_refuse_nesting(parser->compiler, parser->token.offset);
    if (!weir_opl_expect(parser, "{")) return false;
    parser->open_blocks++;
    stage->body = parse_stages(parser);
    parser->open_blocks--;
    if (stage->body == NULL) return false;
    return opl_accept(parser, "}") || weir_opl_unexpected(parser, "\"|\" or \"}\"");
}

bool weir_opl_parse_where(opl_parser *parser, opl_stage *stage)
{
    stage->expr = weir_opl_parse_expression(parser);
    return stage->expr != NULL;
}

bool weir_opl_parse_set(opl_parser *parser, opl_stage *stage)
{
    opl_action **tail = &stage->actions;
    do {
        opl_expr *target = weir_opl_parse_path(parser);
        if (!weir_opl_expect(parser, "=")) return false;
        opl_expr *value = weir_opl_parse_expression(parser);
        if (!weir_opl_add_action(parser, &tail, WEIR_EDIT_SET, target, value)) return false;
    } while (opl_accept(parser, ","));
    return true;
}

bool weir_opl_parse_remove(opl_parser *parser, opl_stage *stage)
{
    opl_action **tail = &stage->actions;
    do {
        if (!weir_opl_add_action(parser, &tail, WEIR_EDIT_REMOVE, weir_opl_parse_path(parser),
                                 NULL))
            return false;
    } while (opl_accept(parser, ","));
    return true;
}

/* A quoted key, as the attribute of `owner` that it names. */
static opl_expr *parse_key(opl_parser *parser, opl_expr *owner)
{
    opl_expr *member = weir_opl_leaf(parser->compiler, OPL_MEMBER, parser->token.offset);
    member = weir_opl_append(parser->compiler, member, owner);
    return weir_opl_append(parser->compiler, member,
                           weir_opl_parse_string(parser, "a key in quotes"));
}

static bool parse_rename(opl_parser *parser, opl_stage *stage)
{
    opl_expr *owner = parser->token.kind == OPL_TOKEN_WORD ? weir_opl_parse_path(parser) : NULL;
    if (owner == NULL || owner->kind != OPL_NAME)
        return weir_opl_refuse(parser->compiler, stage->offset,
                               "write this as: rename attributes \"old\" as \"new\"");
    opl_action **tail = &stage->actions;
    do {
        opl_expr *from = parse_key(parser, owner);
        if (!weir_opl_expect(parser, "as")) return false;
        if (!weir_opl_add_action(parser, &tail, WEIR_EDIT_RENAME, from, parse_key(parser, owner)))
            return false;
    } while (opl_accept(parser, ","));
    return true;
}

static bool parse_if(opl_parser *parser, opl_stage *stage)
{
    uint32_t offset = stage->offset;
    bool conditional = true;
    for (opl_stage **tail = &stage->body;; tail = &(*tail)->next) {
        opl_stage *arm = *tail = weir_opl_new_stage(parser, OPL_ARM, offset);
        if (arm == NULL) return false;
        if (conditional && !(weir_opl_expect(parser, "(") && weir_opl_parse_where(parser, arm) &&
                             weir_opl_expect(parser, ")")))
            return false;
        if (!parse_block(parser, arm)) return false;

        offset = parser->token.offset;
        if (!conditional || !opl_accept(parser, "else")) return true;
        conditional = opl_accept(parser, "if");
    }
}

static bool parse_fork(opl_parser *parser, opl_stage *stage)
{
    uint32_t keyword_end = parser->end;
    opl_stage **tail = &stage->body;
    do {
        opl_stage *arm = *tail = weir_opl_new_stage(parser, OPL_ARM, stage->offset);
        if (arm == NULL || !parse_block(parser, arm)) return false;
        arm->end = keyword_end;
        tail = &arm->next;
    } while (opl_at(parser, "{"));
    return true;
}

static bool parse_apply(opl_parser *parser, opl_stage *stage)
{
    stage->expr = weir_opl_parse_path(parser);
    return stage->expr != NULL && parse_block(parser, stage);
}

static bool parse_port(opl_parser *parser, opl_stage *stage)
{
    stage->expr = weir_opl_parse_string(parser, "a port's name in quotes");
    return stage->expr != NULL;
}

static bool parse_scale(opl_parser *parser, opl_stage *stage)
{
    opl_compiler *compiler = parser->compiler;
    opl_token factor = parser->token;
    if ((factor.kind != OPL_TOKEN_INTEGER && factor.kind != OPL_TOKEN_DOUBLE) ||
        !weir_parse_double(factor.text, &stage->factor) || stage->factor <= 0 ||
        !isfinite(stage->factor))
        return weir_opl_refuse(compiler, factor.offset,
                               "the factor must be a finite number above 0, such as 0.001");
    opl_advance(parser);

    static const weir_metric_type scalable[] = {WEIR_METRIC_SUM, WEIR_METRIC_HISTOGRAM,
                                                WEIR_METRIC_SUMMARY};
    stage->expr = weir_opl_metric_type_test(compiler, OPL_IN, WEIR_METRIC_GAUGE, stage->offset);
    for (size_t i = 0; i < WEIR_COUNT_OF(scalable); i++) {
        weir_value type = weir_value_integer(WEIR_TYPE_INT, scalable[i]);
        stage->expr =
            weir_opl_append(compiler, stage->expr, weir_opl_literal(compiler, type, stage->offset));
    }
    if (stage->expr == NULL) return false;
    if (parser->token.kind != OPL_TOKEN_STRING) return true;

    opl_action **tail = &stage->actions;
    opl_expr *unit = weir_opl_name(compiler, WEIR_STR("unit"), parser->token.offset);
    return weir_opl_add_action(parser, &tail, WEIR_EDIT_SET, unit,
                               weir_opl_parse_string(parser, "a unit"));
}

static const opl_syntax opl_syntaxes[] = {
    {"where", OPL_WHERE, weir_opl_parse_where},
    {"drop", OPL_DROP, NULL},
    {"set", OPL_EDIT, weir_opl_parse_set},
    {"extend", OPL_EDIT, weir_opl_parse_set},
    {"remove", OPL_EDIT, weir_opl_parse_remove},
    {"project-away", OPL_EDIT, weir_opl_parse_remove},
    {"rename", OPL_EDIT, parse_rename},
    {"if", OPL_IF, parse_if},
    {"fork", OPL_FORK, parse_fork},
    {"apply", OPL_APPLY, parse_apply},
    {"route_to", OPL_ROUTE, parse_port},
    {"copy_to", OPL_COPY, parse_port},
    {"scale_metric", OPL_SCALE, parse_scale},
    {0},
};

static bool refuse_operator(opl_parser *parser, const opl_syntax *syntax)
{
    if (parser->token.kind != OPL_TOKEN_WORD)
        return weir_opl_unexpected(parser, "an operator such as \"where\"");
    weir_suggestion suggestion = {.typed = parser->token.text};
    char choices[192] = "the operators are";
    for (const char *separator = " "; syntax->keyword != NULL; syntax++, separator = ", ") {
        weir_suggestion_offer(&suggestion, syntax->keyword);
        size_t used = strlen(choices);
        snprintf(choices + used, sizeof choices - used, "%s%s", separator, syntax->keyword);
    }
    return weir_opl_refuse_word(parser->compiler, parser->token.offset, "there is no operator",
                                &suggestion, choices);
}

static opl_stage *parse_stage(opl_parser *parser)
{
    const opl_syntax *all =
        parser->language == WEIR_LANGUAGE_KQL ? weir_opl_kql_syntax : opl_syntaxes;
    uint32_t offset = parser->token.offset;
    for (const opl_syntax *syntax = all; syntax->keyword != NULL; syntax++) {
        if (!opl_accept(parser, syntax->keyword)) continue;
        opl_stage *stage = weir_opl_new_stage(parser, syntax->kind, offset);
        if (stage == NULL || (syntax->parse != NULL && !syntax->parse(parser, stage))) return NULL;
        if (stage->end == 0) stage->end = parser->end;
        return stage;
    }
    refuse_operator(parser, all);
    return NULL;
}

static opl_stage *parse_stages(opl_parser *parser)
{
    opl_stage *first = NULL, **tail = &first;
    do {
        *tail = parse_stage(parser);
        if (*tail == NULL) return NULL;
        tail = &(*tail)->next;
    } while (opl_accept(parser, "|"));
    return first;
}

static const struct opl_source {
    const char *name;
    unsigned signals;
    weir_metric_type only;
} sources[] = {
    {"logs", 1 << WEIR_LOGS},
    {"traces", 1 << WEIR_TRACES},
    {"metrics", 1 << WEIR_METRICS},
    {"signals", WEIR_OPL_ALL_SIGNALS},
    {"gauges", 1 << WEIR_METRICS, WEIR_METRIC_GAUGE},
    {"sums", 1 << WEIR_METRICS, WEIR_METRIC_SUM},
    {"histograms", 1 << WEIR_METRICS, WEIR_METRIC_HISTOGRAM},
    {"exponential_histograms", 1 << WEIR_METRICS, WEIR_METRIC_EXPONENTIAL_HISTOGRAM},
    {"summaries", 1 << WEIR_METRICS, WEIR_METRIC_SUMMARY},
};

static const struct opl_source *parse_source(opl_parser *parser)
{
    weir_suggestion suggestion = {.typed = parser->token.text};
    for (size_t i = 0; i < WEIR_COUNT_OF(sources); i++) {
        if (opl_accept(parser, sources[i].name)) return &sources[i];
        weir_suggestion_offer(&suggestion, sources[i].name);
    }
    if (parser->token.kind != OPL_TOKEN_WORD)
        weir_opl_unexpected(parser, "logs, traces, metrics or signals");
    weir_opl_refuse_word(parser->compiler, parser->token.offset, "there is no source", &suggestion,
                         "a query starts with logs, traces, metrics or signals");
    return NULL;
}

static bool parse_pipeline(opl_parser *parser)
{
    weir_opl_plan *plan = parser->compiler->plan;
    uint32_t offset = parser->token.offset;
    const struct opl_source *source = parse_source(parser);
    uint32_t end = parser->end;
    if (source == NULL || !weir_opl_expect(parser, "|")) return false;

    plan->signals = source->signals;
    plan->stages = parse_stages(parser);
    if (source->only != WEIR_METRIC_EMPTY) {
        plan->stages = weir_opl_guard(
            parser, weir_opl_metric_type_test(parser->compiler, OPL_EQUAL, source->only, offset),
            plan->stages);
        if (plan->stages == NULL) return false;
        plan->stages->body->offset = offset;
        plan->stages->body->end = end;
    }
    if (parser->language == WEIR_LANGUAGE_KQL) opl_accept(parser, ";");
    return parser->token.kind == OPL_TOKEN_END ||
           weir_opl_unexpected(parser, "\"|\" or the end of the query");
}

static opl_parser start(opl_compiler *compiler)
{
    opl_parser parser = {.compiler = compiler, .language = compiler->options->language};
    if (weir_str_starts_with(compiler->plan->text, WEIR_STR(WEIR_UTF8_BOM)))
        parser.token.text = WEIR_STR(WEIR_UTF8_BOM);
    opl_advance(&parser);
    return parser;
}

bool weir_opl_parse(opl_compiler *compiler)
{
    opl_parser parser = start(compiler);
    bool parsed = parser.language == WEIR_LANGUAGE_OTTL ? weir_opl_parse_ottl(&parser)
                                                        : parse_pipeline(&parser);
    return parsed && compiler->status == WEIR_OK;
}

bool weir_opl_parse_standalone(opl_compiler *compiler)
{
    opl_parser parser = start(compiler);
    opl_stage *stage = weir_opl_new_stage(&parser, OPL_WHERE, parser.token.offset);
    if (stage == NULL || !weir_opl_parse_where(&parser, stage)) return false;
    stage->end = parser.end;
    compiler->plan->stages = stage;
    if (parser.token.kind != OPL_TOKEN_END)
        return weir_opl_unexpected(&parser, "the end of the expression");
    return compiler->status == WEIR_OK;
}

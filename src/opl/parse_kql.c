/* The subset of KQL that df_engine runs: its own spellings of things that OPL has. */
#include "base/time.h"
#include "opl/functions.h"
#include "opl/parser.h"

/* `project-rename attributes["new"] = attributes["old"]` */
static bool parse_rename(opl_parser *parser, opl_stage *stage)
{
    opl_action **tail = &stage->actions;
    do {
        opl_expr *to = weir_opl_parse_path(parser);
        if (!weir_opl_expect(parser, "=")) return false;
        if (!weir_opl_add_action(parser, &tail, WEIR_EDIT_RENAME, weir_opl_parse_path(parser), to))
            return false;
    } while (opl_accept(parser, ","));
    return true;
}

const opl_syntax weir_opl_kql_syntax[] = {
    {"where", OPL_WHERE, weir_opl_parse_where},
    {"extend", OPL_EDIT, weir_opl_parse_set},
    {"project-away", OPL_EDIT, weir_opl_parse_remove},
    {"project-rename", OPL_EDIT, parse_rename},
    {0},
};

opl_expr *weir_opl_parse_kql_test(opl_parser *parser, opl_expr *left)
{
    uint32_t offset = parser->token.offset;
    bool negated = opl_accept(parser, "!");
    const char *function = "contains";
    if (opl_accept(parser, "matches")) {
        if (!weir_opl_expect(parser, "regex")) return NULL;
        function = "matches";
    } else if (!opl_accept(parser, "contains") && !opl_accept(parser, "contains_cs") &&
               !opl_accept(parser, "has") && !opl_accept(parser, "has_cs")) {
        if (!negated) return left;
        weir_opl_unexpected(parser, "\"contains\" or \"has\"");
        return NULL;
    }
    opl_expr *test =
        weir_opl_binary(parser->compiler, weir_opl_function_named(weir_str_of(function), NULL),
                        offset, left, weir_opl_parse_operand(parser));
    return negated ? weir_opl_negation(parser->compiler, offset, test) : test;
}

/* The time in `datetime(2026-06-01 12:00:00)` has no quotes, so it is not read as tokens. */
static opl_expr *parse_datetime(opl_parser *parser, uint32_t offset)
{
    weir_str rest = weir_str_skip(parser->compiler->plan->text, parser->token.offset + 1);
    weir_str inside = weir_str_cut(&rest, ')');
    weir_value time = {.type = WEIR_TYPE_TIMESTAMP};
    if (weir_str_is(weir_str_trim(inside), "null")) {
        time = OPL_NULL_VALUE;
    } else if (!weir_time_parse(weir_str_trim(inside), &time.word.integer)) {
        weir_opl_refuse(parser->compiler, parser->token.offset + 1,
                        "this is not a time such as 2026-06-01 12:00:00, from 1678 to 2261");
        return NULL;
    }
    parser->token.text.len += inside.len;
    opl_advance(parser);
    if (!weir_opl_expect(parser, ")")) return NULL;
    return weir_opl_literal(parser->compiler, time, offset);
}

bool weir_opl_parse_kql_literal(opl_parser *parser, opl_token name, opl_expr **out)
{
    static const struct {
        const char *name;
        opl_operator cast;
    } types[] = {{"string", OPL_AS_STRING}, {"int", OPL_AS_INTEGER},   {"long", OPL_AS_INTEGER},
                 {"real", OPL_AS_DOUBLE},   {"double", OPL_AS_DOUBLE}, {"bool", OPL_AS_BOOLEAN}};

    if (weir_str_is(name.text, "datetime")) {
        *out = parse_datetime(parser, name.offset);
        return true;
    }
    for (size_t i = 0; i < WEIR_COUNT_OF(types); i++) {
        if (!weir_str_is(name.text, types[i].name)) continue;
        opl_advance(parser);
        *out = weir_opl_parse_expression(parser);
        if (*out != NULL && !((*out)->kind == OPL_LITERAL && opl_is((*out)->literal, OPL_NULL)))
            *out = weir_opl_unary(parser->compiler, &weir_opl_operators[types[i].cast], name.offset,
                                  *out);
        if (!weir_opl_expect(parser, ")")) *out = NULL;
        return true;
    }
    return false;
}

void weir_opl_translate_kql_call(opl_expr *call)
{
    static const struct {
        const char *kql, *opl;
    } names[] = {{"strcat", "concat"},
                 {"strcat_delim", "concat_ws"},
                 {"replace_string", "replace"},
                 {"extract", "regexp_capture"}};

    if (weir_str_is(call->name, "extract") && call->count == 3) { /* The text comes last. */
        opl_expr *text = call->args[2];
        call->args[2] = call->args[1];
        call->args[1] = call->args[0];
        call->args[0] = text;
    }
    for (size_t i = 0; i < WEIR_COUNT_OF(names); i++)
        if (weir_str_is(call->name, names[i].kql)) call->name = weir_str_of(names[i].opl);
}

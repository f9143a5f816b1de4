/* OTTL's log statements, as far as df_engine runs them: `set(target, value)`, to which weir adds
 * `where`. The expressions are OPL's, with `nil` for null. */
#include "opl/parser.h"

static opl_stage *parse_statement(opl_parser *parser)
{
    opl_stage *stage = weir_opl_new_stage(parser, OPL_EDIT, parser->token.offset);
    if (stage == NULL) return NULL;
    if (!opl_accept(parser, "set")) {
        weir_opl_unexpected(parser, "\"set\", the only OTTL statement that weir runs (use OPL)");
        return NULL;
    }
    if (!weir_opl_expect(parser, "(")) return NULL;
    opl_expr *target = weir_opl_parse_path(parser);
    if (!weir_opl_expect(parser, ",")) return NULL;

    opl_action **tail = &stage->actions;
    if (!weir_opl_add_action(parser, &tail, WEIR_EDIT_SET, target,
                             weir_opl_parse_expression(parser)) ||
        !weir_opl_expect(parser, ")"))
        return NULL;
    stage->end = parser->end;

    if (!opl_accept(parser, "where")) return stage;
    opl_stage *choice = weir_opl_guard(parser, weir_opl_parse_expression(parser), stage);
    if (choice != NULL) choice->body->end = parser->end;
    return choice;
}

bool weir_opl_parse_ottl(opl_parser *parser)
{
    weir_opl_plan *plan = parser->compiler->plan;
    plan->signals = 1 << WEIR_LOGS;
    for (opl_stage **tail = &plan->stages; parser->token.kind != OPL_TOKEN_END;
         tail = &(*tail)->next) {
        *tail = parse_statement(parser);
        if (*tail == NULL) return false;
    }
    return true;
}

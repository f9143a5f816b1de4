/* Recursive descent with one token of lookahead. The three languages share the expression grammar
 * and the list of stages; each has its own operators. */
#pragma once

#include "opl/lexer.h"

typedef struct opl_parser {
    opl_compiler *compiler;
    weir_opl_language language;
    opl_token token;
    uint32_t end; /* Of the token before it. */
    uint32_t open_blocks, open_expressions;
} opl_parser;

static inline void opl_advance(opl_parser *parser)
{
    parser->end = parser->token.offset + (uint32_t)parser->token.text.len;
    parser->token = weir_opl_token_at(parser->compiler, parser->end);
}

/* Whether the token is this word or symbol. */
static inline bool opl_at(const opl_parser *parser, const char *text)
{
    return parser->token.kind != OPL_TOKEN_END && weir_str_is(parser->token.text, text);
}

static inline bool opl_accept(opl_parser *parser, const char *text)
{
    if (!opl_at(parser, text)) return false;
    opl_advance(parser);
    return true;
}

/* Refuses the token, saying what was `wanted` instead. */
WEIR_COLD bool weir_opl_unexpected(opl_parser *parser, const char *wanted);
bool weir_opl_expect(opl_parser *parser, const char *text);

opl_expr *weir_opl_parse_expression(opl_parser *parser);
/* A sum, which is what stands on each side of a comparison. */
opl_expr *weir_opl_parse_operand(opl_parser *parser);
/* A name, and the keys and indexes that follow it. */
opl_expr *weir_opl_parse_path(opl_parser *parser);
/* A string literal. `wanted` names it in the error. */
opl_expr *weir_opl_parse_string(opl_parser *parser, const char *wanted);

/* An operator's parser starts after its keyword, and fills in a stage. */
typedef struct opl_syntax {
    const char *keyword;
    opl_stage_kind kind;
    bool (*parse)(opl_parser *parser, opl_stage *stage);
} opl_syntax;

/* These are used by more than one language. */
bool weir_opl_parse_where(opl_parser *parser, opl_stage *stage);
bool weir_opl_parse_set(opl_parser *parser, opl_stage *stage);
bool weir_opl_parse_remove(opl_parser *parser, opl_stage *stage);
opl_stage *weir_opl_new_stage(opl_parser *parser, opl_stage_kind kind, uint32_t offset);
/* Links a new action at `*tail`, and moves `*tail` on. */
bool weir_opl_add_action(opl_parser *parser, opl_action ***tail, weir_edit_kind kind,
                         opl_expr *target, opl_expr *value);
/* `if (condition) { body }`, with the place and text of `body`. */
opl_stage *weir_opl_guard(opl_parser *parser, opl_expr *condition, opl_stage *body);

/* KQL's operators, up to one with no keyword, and what it adds to expressions. */
extern const opl_syntax weir_opl_kql_syntax[];
/* Returns `left` if no operator such as `contains` follows it. */
opl_expr *weir_opl_parse_kql_test(opl_parser *parser, opl_expr *left);
/* The token is the "(" after `name`. False if it is a call; otherwise `*out` is the literal. */
bool weir_opl_parse_kql_literal(opl_parser *parser, opl_token name, opl_expr **out);
/* Turns a call of one of KQL's functions into a call of OPL's. */
void weir_opl_translate_kql_call(opl_expr *call);

bool weir_opl_parse_ottl(opl_parser *parser);

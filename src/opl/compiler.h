/* What the passes share: the plan being built, the first error, and ways to make nodes.
 *
 * A function here that fails records why and returns NULL or false. Those that make nodes also
 * accept a NULL node and pass the failure on, so that calls can be nested. */
#pragma once

#include "opl/tree.h"

typedef struct opl_compiler {
    weir_opl_plan *plan;
    const weir_opl_options *options;
    weir_status status;
    weir_opl_place place;
    weir_error *err;
} opl_compiler;

/* Records an error at an offset of the text, unless there is one already, and returns false. */
WEIR_COLD WEIR_PRINTF(3, 4) bool weir_opl_refuse(opl_compiler *compiler, uint32_t offset,
                                                 const char *format, ...);
/* The same for a word that is not known: `what` "word", then the suggestion if there is one, or
 * else `otherwise`, which may be NULL. */
WEIR_COLD bool weir_opl_refuse_word(opl_compiler *compiler, uint32_t offset, const char *what,
                                    const weir_suggestion *suggestion, const char *otherwise);
WEIR_COLD bool weir_opl_refuse_nesting(opl_compiler *compiler, uint32_t offset);
WEIR_COLD bool weir_opl_out_of_memory(opl_compiler *compiler);

/* The place that follows `text`, which starts at `from`. */
weir_opl_place weir_opl_place_after(weir_opl_place from, weir_str text);

/* Zeroed memory that lasts as long as the plan. */
void *weir_opl_new(opl_compiler *compiler, size_t count, size_t size);

opl_expr *weir_opl_leaf(opl_compiler *compiler, opl_expr_kind kind, uint32_t offset);
opl_expr *weir_opl_literal(opl_compiler *compiler, weir_value value, uint32_t offset);
opl_expr *weir_opl_name(opl_compiler *compiler, weir_str name, uint32_t offset);
/* Adds an argument and returns `parent`. */
opl_expr *weir_opl_append(opl_compiler *compiler, opl_expr *parent, opl_expr *argument);
opl_expr *weir_opl_unary(opl_compiler *compiler, const struct opl_function *function,
                         uint32_t offset, opl_expr *operand);
opl_expr *weir_opl_binary(opl_compiler *compiler, const struct opl_function *function,
                          uint32_t offset, opl_expr *left, opl_expr *right);
opl_expr *weir_opl_negation(opl_compiler *compiler, uint32_t offset, opl_expr *operand);

/* The passes. */
bool weir_opl_parse(opl_compiler *compiler);
bool weir_opl_parse_standalone(opl_compiler *compiler);
bool weir_opl_check(opl_compiler *compiler);
bool weir_opl_check_standalone(opl_compiler *compiler, weir_opl_subject subject);
bool weir_opl_lay_out(opl_compiler *compiler);

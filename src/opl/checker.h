/* What the checking of stages needs from that of expressions. A function that returns false has
 * given the compiler its error. */
#pragma once

#include "opl/compiler.h"

/* Where an expression or a stage stands. */
typedef struct opl_context {
    opl_compiler *compiler;
    opl_rows rows;    /* It can read these rows and their ancestors. */
    weir_level level; /* Whose fields and attributes plain names mean. */
    bool exact_keys;
} opl_context;

/* Resolves the names in `expr` and gives it its types and its tier, in place. */
bool weir_opl_check_expression(const opl_context *context, opl_expr *expr);
/* The same, for what must be a boolean. `user` names, in the error, whatever needs that. */
bool weir_opl_check_condition(const opl_context *context, opl_expr *expr, const char *user);
/* Passes a checked expression that is null, or that may have one of the `wanted` types. */
bool weir_opl_need_type(opl_compiler *compiler, const opl_expr *expr, opl_types wanted,
                        const char *user);
/* The context inside an `apply` or `any` that opens `name`. */
bool weir_opl_open_rows(const opl_context *context, const opl_expr *name, opl_context *out);

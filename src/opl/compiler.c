#include "opl/compiler.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MAX_REASON_BYTES = 400,
    MAX_WORD_BYTES = 64,
    CONTEXT_BYTES = 60, /* Of a long line, on each side of the caret. */
};

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

weir_opl_place weir_opl_place_after(weir_opl_place from, weir_str text)
{
    for (size_t i = 0; i < text.len; i++) {
        if (weir_str_ends_line_at(text, i))
            from = (weir_opl_place){from.line + 1, 1};
        else if (!continues_character(text.ptr[i]))
            from.column++;
    }
    return from;
}

/* Copies the line around `offset`, with no control characters, and returns the caret's indent. */
static int excerpt(weir_str text, size_t offset, char line[2 * CONTEXT_BYTES + 1])
{
    size_t start = offset, end = offset;
    while (start > 0 && offset - start < CONTEXT_BYTES && !weir_is_line_break(text.ptr[start - 1]))
        start--;
    while (start < offset && continues_character(text.ptr[start]))
        start++;
    while (end < text.len && end - offset < CONTEXT_BYTES && !weir_is_line_break(text.ptr[end]))
        end++;
    while (end > offset && end < text.len && continues_character(text.ptr[end]))
        end--;

    int indent = 0;
    for (size_t i = start; i < end; i++) {
        char byte = text.ptr[i];
        *line++ = (uint8_t)byte < ' ' || byte == 0x7f ? ' ' : byte;
        indent += i < offset && !continues_character(byte);
    }
    *line = '\0';
    return indent;
}

bool weir_opl_refuse(opl_compiler *compiler, uint32_t offset, const char *format, ...)
{
    if (compiler->status != WEIR_OK) return false;

    char reason[MAX_REASON_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);

    weir_str text = compiler->plan->text;
    char line[2 * CONTEXT_BYTES + 1];
    int indent = excerpt(text, offset, line);
    compiler->place = weir_opl_place_after((weir_opl_place){1, 1}, weir_str_head(text, offset));
    compiler->status =
        weir_fail(compiler->err, WEIR_INVALID, "line %u, column %u: %s\n  %s\n  %*s^",
                  compiler->place.line, compiler->place.column, reason, line, indent, "");
    return false;
}

bool weir_opl_refuse_word(opl_compiler *compiler, uint32_t offset, const char *what,
                          const weir_suggestion *suggestion, const char *otherwise)
{
    weir_str word = weir_str_head(suggestion->typed, MAX_WORD_BYTES);
    if (suggestion->best != NULL)
        return weir_opl_refuse(compiler, offset, "%s \"%.*s\"; did you mean \"%s\"?", what,
                               WEIR_STR_ARGS(word), suggestion->best);
    return weir_opl_refuse(compiler, offset, "%s \"%.*s\"%s%s", what, WEIR_STR_ARGS(word),
                           otherwise != NULL ? "; " : "", otherwise != NULL ? otherwise : "");
}

bool weir_opl_refuse_nesting(opl_compiler *compiler, uint32_t offset)
{
    return weir_opl_refuse(compiler, offset, "this is nested more than %d deep",
                           WEIR_OPL_MAX_NESTING);
}

bool weir_opl_out_of_memory(opl_compiler *compiler)
{
    if (compiler->status == WEIR_OK) compiler->status = weir_fail_memory(compiler->err);
    return false;
}

void *weir_opl_new(opl_compiler *compiler, size_t count, size_t size)
{
    void *memory = weir_arena_zeroed(&compiler->plan->arena, count, size);
    if (memory == NULL) weir_opl_out_of_memory(compiler);
    return memory;
}

opl_expr *weir_opl_leaf(opl_compiler *compiler, opl_expr_kind kind, uint32_t offset)
{
    opl_expr *expr = weir_opl_new(compiler, 1, sizeof *expr);
    if (expr != NULL) *expr = (opl_expr){.kind = kind, .offset = offset};
    return expr;
}

opl_expr *weir_opl_literal(opl_compiler *compiler, weir_value value, uint32_t offset)
{
    opl_expr *expr = weir_opl_leaf(compiler, OPL_LITERAL, offset);
    if (expr != NULL) expr->literal = value;
    return expr;
}

opl_expr *weir_opl_name(opl_compiler *compiler, weir_str name, uint32_t offset)
{
    opl_expr *expr = weir_opl_leaf(compiler, OPL_NAME, offset);
    if (expr != NULL) expr->name = name;
    return expr;
}

opl_expr *weir_opl_append(opl_compiler *compiler, opl_expr *parent, opl_expr *argument)
{
    if (parent == NULL || argument == NULL) return NULL;
    parent->height = WEIR_MAX(parent->height, argument->height + 1);
    if (parent->height > WEIR_OPL_MAX_NESTING) {
        weir_opl_refuse_nesting(compiler, parent->offset);
        return NULL;
    }

    uint32_t count = parent->count;
    if ((count & (count - 1)) == 0) { /* The array is full at each power of two. */
        opl_expr **args = weir_opl_new(compiler, WEIR_MAX(2 * count, 1), sizeof *args);
        if (args == NULL) return NULL;
        if (count > 0) memcpy(args, parent->args, count * sizeof *args);
        parent->args = args;
    }
    parent->args[parent->count++] = argument;
    return parent;
}

opl_expr *weir_opl_unary(opl_compiler *compiler, const struct opl_function *function,
                         uint32_t offset, opl_expr *operand)
{
    opl_expr *call = weir_opl_leaf(compiler, OPL_CALL, offset);
    if (call != NULL) call->function = function;
    return weir_opl_append(compiler, call, operand);
}

opl_expr *weir_opl_binary(opl_compiler *compiler, const struct opl_function *function,
                          uint32_t offset, opl_expr *left, opl_expr *right)
{
    return weir_opl_append(compiler, weir_opl_unary(compiler, function, offset, left), right);
}

opl_expr *weir_opl_negation(opl_compiler *compiler, uint32_t offset, opl_expr *operand)
{
    return weir_opl_append(compiler, weir_opl_leaf(compiler, OPL_NOT, offset), operand);
}

/* Finding a function, what all routines share, and the functions that belong to no family. */
#include "opl/functions.h"

#include "base/number.h"
#include "base/time.h"
#include "opl/run.h"

#include <math.h>

const opl_function *weir_opl_function_named(weir_str name, weir_suggestion *suggestion)
{
    static const opl_function *const families[] = {
        weir_opl_general_functions, weir_opl_text_functions, weir_opl_regex_functions,
        weir_opl_hash_functions,    weir_opl_time_functions, weir_opl_json_functions,
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(families); i++) {
        for (const opl_function *function = families[i]; function->name != NULL; function++) {
            if (weir_str_is(name, function->name)) return function;
            if (suggestion != NULL) weir_suggestion_offer(suggestion, function->name);
        }
    }
    return NULL;
}

bool weir_opl_need_literal(opl_compiler *compiler, const opl_expr *argument, const char *what)
{
    if (argument->kind == OPL_LITERAL && argument->literal.type == WEIR_TYPE_STRING) return true;
    return weir_opl_refuse(compiler, argument->offset, "%s must be written as a string in quotes",
                           what);
}

bool weir_opl_need_at_least(opl_compiler *compiler, const opl_expr *call, uint32_t position,
                            int least)
{
    if (position >= call->count) return true;
    const opl_expr *argument = call->args[position];
    if (argument->kind != OPL_LITERAL || argument->literal.type != WEIR_TYPE_INT ||
        argument->literal.word.integer >= least)
        return true;
    return weir_opl_refuse(compiler, argument->offset, "%s needs a number from %d up here",
                           call->function->name, least);
}

char *weir_opl_make(opl_call *call, weir_type type, size_t length, weir_value *out)
{
    *out = OPL_NULL_VALUE;
    if (length > WEIR_OPL_MAX_VALUE_BYTES) {
        opl_fault(call);
        return NULL;
    }
    call->status = weir_opl_run_afford(call->run, length);
    if (call->status != WEIR_OK) return NULL;
    char *bytes = weir_arena_alloc(call->arena, length, 1);
    if (bytes == NULL)
        call->status = weir_fail_memory(call->run->err);
    else
        *out = weir_value_bytes(type, (weir_str){bytes, length});
    return bytes;
}

weir_value weir_opl_make_copy(opl_call *call, weir_type type, weir_str bytes)
{
    weir_value result;
    char *room = weir_opl_make(call, type, bytes.len, &result);
    if (room != NULL && bytes.len > 0) memcpy(room, bytes.ptr, bytes.len);
    return result;
}

weir_writer *weir_opl_start_writing(opl_call *call)
{
    weir_writer *writer = &call->run->state->writer;
    writer->len = 0;
    return writer;
}

weir_value weir_opl_finish_writing(opl_call *call, weir_type type)
{
    const weir_writer *writer = &call->run->state->writer;
    if (!writer->failed) return weir_opl_make_copy(call, type, weir_writer_str(writer));
    call->status = weir_fail_memory(call->run->err);
    return OPL_NULL_VALUE;
}

void weir_opl_write_scalar(weir_writer *writer, weir_value value)
{
    char text[WEIR_MAX((size_t)WEIR_NUMBER_SIZE, (size_t)WEIR_TIME_SIZE)];
    switch (value.type) {
    case WEIR_TYPE_STRING: weir_write_str(writer, weir_value_str(value)); break;
    case WEIR_TYPE_BOOL: weir_write_text(writer, value.word.integer ? "true" : "false"); break;
    case WEIR_TYPE_TIMESTAMP:
        weir_write(writer, text, weir_time_format(value.word.integer, text));
        break;
    case WEIR_TYPE_DOUBLE:
        weir_write(writer, text, weir_format_double(value.word.real, text));
        if (text[strspn(text, "-0123456789")] == '\0') weir_write_text(writer, ".0");
        break;
    default: weir_write(writer, text, weir_format_i64(value.word.integer, text));
    }
}

static weir_value coalesce(opl_call *call, const weir_value *args)
{
    for (uint32_t i = 0; i < call->expr->count; i++)
        if (!opl_is(args[i], OPL_NULL)) return args[i];
    return OPL_NULL_VALUE;
}

static bool prepare_coalesce(WEIR_UNUSED opl_compiler *compiler, opl_expr *call)
{
    call->types = OPL_NULL;
    for (uint32_t i = 0; i < call->count; i++)
        call->types |= call->args[i]->types;
    return true;
}

static weir_value exists(WEIR_UNUSED opl_call *call, const weir_value *args)
{
    return opl_boolean(args[0].type != WEIR_TYPE_MISSING);
}

static weir_value logarithm(WEIR_UNUSED opl_call *call, const weir_value *args)
{
    return weir_value_double(log10(opl_real_of(args[0])));
}

static weir_value sequence(opl_call *call, WEIR_UNUSED const weir_value *args)
{
    return weir_value_integer(WEIR_TYPE_INT, (int64_t)call->run->sequence++);
}

const opl_function weir_opl_general_functions[] = {
    {"coalesce",
     2,
     OPL_MAX_ARGUMENTS,
     {OPL_ANYTHING},
     OPL_ANYTHING,
     coalesce,
     prepare_coalesce,
     OPL_LAZY},
    {"exists", 1, 1, {OPL_ANYTHING}, OPL_BOOL, exists},
    {"log10", 1, 1, {OPL_NUMBER}, OPL_DOUBLE, logarithm},
    {"sequence", 0, 0, {0}, OPL_INT, sequence, NULL, OPL_VOLATILE | OPL_PER_ROW},
    {0},
};

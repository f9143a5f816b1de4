/* Functions and operators. Each is a row of a table and a routine that works on single values; the
 * evaluator maps it over vectors, after dealing with nulls and wrong types as the row says. */
#pragma once

#include "opl/compiler.h"

enum { OPL_MAX_ARGUMENTS = 64, OPL_MAX_PARAMETERS = 6 };

#define OPL_NULL_VALUE ((weir_value){.type = WEIR_TYPE_EMPTY})

/* One function being applied to the rows of a batch. */
typedef struct opl_call {
    struct opl_run *run;
    const opl_expr *expr;
    weir_arena *arena;  /* For results. */
    bool faulted;       /* On the row at hand. */
    weir_status status; /* A failure of the whole run, which only lack of memory can be. */
} opl_call;

typedef enum opl_trait {
    OPL_VOLATILE = 1, /* The same arguments can give another result. */
    OPL_PER_ROW = 2,  /* Even within a run. */
    OPL_LAZY = 4,     /* An argument matters only where those before it are null. */
    OPL_COMPARES = 8, /* Its arguments must be of types that can be compared. */
} opl_trait;

typedef struct opl_function {
    const char *name;
    uint8_t min_arguments, max_arguments;
    /* The last one stands for any that follow. Unless a parameter takes null, a null argument gives
     * null, or false if the result is boolean. An argument of another wrong type is a fault. */
    opl_types parameters[OPL_MAX_PARAMETERS];
    opl_types result;
    weir_value (*apply)(opl_call *call, const weir_value *args);
    /* Optional. Checks what types cannot, and does what can be done once. */
    bool (*prepare)(opl_compiler *compiler, opl_expr *call);
    uint8_t traits;
    uint8_t variant; /* Tells apart functions that share a routine. */
} opl_function;

static inline opl_types opl_parameter(const opl_function *function, size_t index)
{
    index = WEIR_MIN(index, OPL_MAX_PARAMETERS - 1U);
    while (index > 0 && function->parameters[index] == 0)
        index--;
    return function->parameters[index];
}

/* NULL if there is none. `suggestion` may be NULL. */
const opl_function *weir_opl_function_named(weir_str name, weir_suggestion *suggestion);

/* The tables that it searches. Each ends with an empty row. */
extern const opl_function weir_opl_general_functions[], weir_opl_text_functions[],
    weir_opl_regex_functions[], weir_opl_hash_functions[], weir_opl_time_functions[],
    weir_opl_json_functions[];

typedef enum opl_operator {
    OPL_EQUAL, /* The variant of these five is their set of outcomes, as in base/kernels.h. */
    OPL_LESS,
    OPL_AT_MOST,
    OPL_GREATER,
    OPL_AT_LEAST,
    OPL_EQUAL_NO_CASE,
    OPL_IN,
    OPL_ADD,
    OPL_SUBTRACT,
    OPL_MULTIPLY,
    OPL_DIVIDE,
    OPL_REMAINDER,
    OPL_NEGATE,
    OPL_IS_TYPE,   /* Its second argument is an opl_types. */
    OPL_IS_SIGNAL, /* Its argument is a weir_signal. */
    OPL_AS_STRING,
    OPL_AS_INTEGER,
    OPL_AS_DOUBLE,
    OPL_AS_BOOLEAN,
    OPL_FIT, /* Makes a value fit its expression's `field`, or an attribute if it has none. */
    OPL_OPERATOR_COUNT,
} opl_operator;

extern const opl_function weir_opl_operators[OPL_OPERATOR_COUNT];

/* `metric_type` against a type, in a query of any signal. */
opl_expr *weir_opl_metric_type_test(opl_compiler *compiler, opl_operator test, unsigned type,
                                    uint32_t offset);

/* These take a map or array, and follow the steps in their expression's `list`. The last two give
 * a changed copy, or a missing value if there is nothing to change. */
extern const opl_function weir_opl_get_nested, weir_opl_set_nested, weir_opl_remove_nested;

/* ---- For the routines ---- */

static inline weir_value opl_fault(opl_call *call)
{
    call->faulted = true;
    return OPL_NULL_VALUE;
}

static inline weir_value opl_boolean(bool truth)
{
    return weir_value_integer(WEIR_TYPE_BOOL, truth);
}

/* A number or a boolean, as a double. */
static inline double opl_real_of(weir_value number)
{
    return number.type == WEIR_TYPE_DOUBLE ? number.word.real : (double)number.word.integer;
}

static inline weir_value opl_string(weir_str text)
{
    return weir_value_bytes(WEIR_TYPE_STRING, text);
}

/* Sets `*out` to a new value of `length` bytes, and returns them to be filled. If that is too long
 * or memory has run out, it records which, sets `*out` to null and returns NULL. */
char *weir_opl_make(opl_call *call, weir_type type, size_t length, weir_value *out);
weir_value weir_opl_make_copy(opl_call *call, weir_type type, weir_str bytes);

/* For results of unknown length: the state's writer, emptied, and then a copy of what it holds. A
 * loop that can amplify must stop once opl_overflowed. */
weir_writer *weir_opl_start_writing(opl_call *call);
weir_value weir_opl_finish_writing(opl_call *call, weir_type type);

static inline bool opl_overflowed(const weir_writer *writer)
{
    return writer->failed || writer->len > WEIR_OPL_MAX_VALUE_BYTES;
}

/* Appends an OPL_SCALAR as `as String` gives it. */
void weir_opl_write_scalar(weir_writer *writer, weir_value value);

/* Equal but for the case of letters, in any script. */
bool weir_opl_equal_no_case(weir_str a, weir_str b);
/* The offset after the first `count` characters, or the length if there are fewer. */
size_t weir_opl_skip_characters(weir_str text, uint64_t count);

/* For `prepare`: refuses an argument that is not a string literal. */
bool weir_opl_need_literal(opl_compiler *compiler, const opl_expr *argument, const char *what);
/* Likewise for an integer literal that is too low, if the call has an argument there. */
bool weir_opl_need_at_least(opl_compiler *compiler, const opl_expr *call, uint32_t position,
                            int least);

/* Comparisons, arithmetic, type tests and casts. Integers, doubles, timestamps and durations are
 * all numbers, the last two in nanoseconds, and they compare exactly by value. */
#include "base/kernels.h"
#include "base/number.h"
#include "base/utf8.h"
#include "opl/functions.h"
#include "opl/names.h"
#include "opl/run.h"
#include "pdata/any_value.h"

#include <math.h>
#include <stdlib.h>

enum { UNORDERED = 0 };

#define OUTCOME(a, b) ((a) < (b) ? WEIR_LESS : (a) > (b) ? WEIR_GREATER : WEIR_EQUAL)

static unsigned mirrored(unsigned outcomes)
{
    return (outcomes & WEIR_EQUAL) | (outcomes & WEIR_LESS ? WEIR_GREATER : 0) |
           (outcomes & WEIR_GREATER ? WEIR_LESS : 0);
}

/* Converting either side would round it. */
static unsigned order_integer_and_double(int64_t integer, double real)
{
    if (isnan(real)) return UNORDERED;
    if (real >= 0x1p63) return WEIR_LESS;
    if (real < -0x1p63) return WEIR_GREATER;
    int64_t whole = (int64_t)real;
    return integer != whole ? OUTCOME(integer, whole) : OUTCOME((double)whole, real);
}

static unsigned order(weir_value a, weir_value b)
{
    if (opl_is(a, OPL_WHOLE) && b.type == WEIR_TYPE_DOUBLE)
        return order_integer_and_double(a.word.integer, b.word.real);
    if (a.type == WEIR_TYPE_DOUBLE && opl_is(b, OPL_WHOLE)) return mirrored(order(b, a));
    if (opl_is(a, OPL_WHOLE) && opl_is(b, OPL_WHOLE))
        return OUTCOME(a.word.integer, b.word.integer);
    if (a.type != b.type) return UNORDERED;

    if (a.type == WEIR_TYPE_BOOL) return OUTCOME(a.word.integer, b.word.integer);
    if (a.type == WEIR_TYPE_DOUBLE)
        return isunordered(a.word.real, b.word.real) ? UNORDERED
                                                     : OUTCOME(a.word.real, b.word.real);
    if (!opl_is(a, OPL_STRING | OPL_BYTES)) return UNORDERED;
    int difference = weir_str_compare(weir_value_str(a), weir_value_str(b));
    return OUTCOME(difference, 0);
}

/* Maps and arrays are equal member by member, since one value has many encodings. */
static bool are_equal(weir_value a, weir_value b)
{
    if (opl_is(a, OPL_NULL)) return opl_is(b, OPL_NULL);
    if (!opl_is(a, OPL_CONTAINER) || a.type != b.type) return order(a, b) == WEIR_EQUAL;

    weir_type type = a.type;
    weir_pb_reader in_a = weir_pb_reader_on(weir_value_str(a));
    weir_pb_reader in_b = weir_pb_reader_on(weir_value_str(b));
    for (weir_str key_a = {0}, key_b = {0};;) {
        bool more_a = weir_members_next(&in_a, type, &key_a, &a);
        bool more_b = weir_members_next(&in_b, type, &key_b, &b);
        if (!more_a || !more_b) return more_a == more_b;
        if (!weir_str_equal(key_a, key_b) || !are_equal(a, b)) return false;
    }
}

static weir_value equal(WEIR_UNUSED opl_call *call, const weir_value *args)
{
    return opl_boolean(are_equal(args[0], args[1]));
}

static weir_value compare(opl_call *call, const weir_value *args)
{
    return opl_boolean((order(args[0], args[1]) & call->expr->function->variant) != 0);
}

static weir_value equal_no_case(opl_call *call, const weir_value *args)
{
    if (args[0].type != WEIR_TYPE_STRING || args[1].type != WEIR_TYPE_STRING)
        return equal(call, args);
    return opl_boolean(weir_opl_equal_no_case(weir_value_str(args[0]), weir_value_str(args[1])));
}

/* Puts the side that varies less on the right, where the evaluator looks for a constant. */
static bool prepare_comparison(opl_compiler *compiler, opl_expr *call)
{
    opl_expr *left = call->args[0], *right = call->args[1];
    unsigned outcomes = call->function->variant;
    if (outcomes != 0 && outcomes != WEIR_EQUAL &&
        ((left->types & ~OPL_NULL) == 0 || (right->types & ~OPL_NULL) == 0))
        return weir_opl_refuse(compiler, call->offset, "null has no order; test it with == or !=");
    if (left->tier >= right->tier) return true;

    call->args[0] = right;
    call->args[1] = left;
    for (opl_operator i = OPL_LESS; i <= OPL_AT_LEAST; i++)
        if (weir_opl_operators[i].variant == mirrored(outcomes))
            call->function = &weir_opl_operators[i];
    return true;
}

/* A total order over literals and everything that can equal one, for searching a list. */
static int rank_members(const void *a_at, const void *b_at)
{
    weir_value a = *(const weir_value *)a_at, b = *(const weir_value *)b_at;
    int kind_a = opl_is(a, OPL_NULL) ? 0 : opl_is(a, OPL_NUMBER) ? WEIR_TYPE_INT : (int)a.type;
    int kind_b = opl_is(b, OPL_NULL) ? 0 : opl_is(b, OPL_NUMBER) ? WEIR_TYPE_INT : (int)b.type;
    if (kind_a != kind_b || kind_a == 0) return kind_a - kind_b;
    unsigned outcome = order(a, b);
    return outcome == WEIR_EQUAL ? 0 : outcome == WEIR_LESS ? -1 : 1;
}

static weir_value is_member(opl_call *call, const weir_value *args)
{
    const opl_expr *expr = call->expr;
    return opl_boolean(bsearch(args, expr->list, expr->list_count, sizeof *args, rank_members));
}

static bool prepare_members(opl_compiler *compiler, opl_expr *call)
{
    uint32_t count = call->count - 1;
    weir_value *members = weir_opl_new(compiler, count, sizeof *members);
    if (members == NULL) return false;
    for (uint32_t i = 0; i < count; i++) {
        const opl_expr *member = call->args[i + 1];
        if (member->kind != OPL_LITERAL)
            return weir_opl_refuse(compiler, member->offset,
                                   "the list of \"in\" holds only literals; use == and \"or\"");
        members[i] = member->literal;
    }
    qsort(members, count, sizeof *members, rank_members);
    call->list = members;
    call->list_count = count;
    call->count = 1;
    return true;
}

/* ---- Arithmetic ---- */

/* Adding to a time or a duration keeps its type, and two times differ by a duration. */
static weir_type result_type(char sign, weir_type a, weir_type b)
{
    if (a == WEIR_TYPE_DOUBLE || b == WEIR_TYPE_DOUBLE) return WEIR_TYPE_DOUBLE;
    if (sign != '+' && sign != '-') return WEIR_TYPE_INT;
    if (a == WEIR_TYPE_TIMESTAMP && b == WEIR_TYPE_TIMESTAMP)
        return sign == '-' ? WEIR_TYPE_DURATION : WEIR_TYPE_INT;
    if (a == WEIR_TYPE_TIMESTAMP || (b == WEIR_TYPE_TIMESTAMP && sign == '+'))
        return WEIR_TYPE_TIMESTAMP;
    return a == WEIR_TYPE_DURATION || b == WEIR_TYPE_DURATION ? WEIR_TYPE_DURATION : WEIR_TYPE_INT;
}

static double real_arithmetic(char sign, double a, double b)
{
    switch (sign) {
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '/': return a / b;
    default: return fmod(a, b);
    }
}

/* Integers wrap. */
static weir_value arithmetic(opl_call *call, const weir_value *args)
{
    char sign = call->expr->function->name[0];
    weir_type type = result_type(sign, args[0].type, args[1].type);
    if (type == WEIR_TYPE_DOUBLE)
        return weir_value_double(real_arithmetic(sign, opl_real_of(args[0]), opl_real_of(args[1])));

    int64_t a = args[0].word.integer, b = args[1].word.integer;
    switch (sign) {
    case '+': return weir_value_integer(type, (int64_t)((uint64_t)a + (uint64_t)b));
    case '-': return weir_value_integer(type, (int64_t)((uint64_t)a - (uint64_t)b));
    case '*': return weir_value_integer(type, (int64_t)((uint64_t)a * (uint64_t)b));
    }
    if (b == 0) return opl_fault(call);
    if (b == -1) return weir_value_integer(type, sign == '/' ? (int64_t)(0 - (uint64_t)a) : 0);
    return weir_value_integer(type, sign == '/' ? a / b : a % b);
}

static bool prepare_arithmetic(WEIR_UNUSED opl_compiler *compiler, opl_expr *call)
{
    call->types = OPL_NULL;
    for (weir_type a = WEIR_TYPE_INT; a <= WEIR_TYPE_DURATION; a++)
        for (weir_type b = WEIR_TYPE_INT; b <= WEIR_TYPE_DURATION; b++)
            if (call->args[0]->types >> a & call->args[1]->types >> b & 1)
                call->types |= (opl_types)(1 << result_type(call->function->name[0], a, b));
    return true;
}

static weir_value negate(WEIR_UNUSED opl_call *call, const weir_value *args)
{
    if (args[0].type == WEIR_TYPE_DOUBLE) return weir_value_double(-args[0].word.real);
    return weir_value_integer(WEIR_TYPE_INT, (int64_t)(0 - (uint64_t)args[0].word.integer));
}

/* ---- Types ---- */

static weir_value is_type(WEIR_UNUSED opl_call *call, const weir_value *args)
{
    return opl_boolean(opl_is(args[0], (opl_types)args[1].word.integer));
}

/* `is Null` tells an empty attribute from a missing one. A field has no such difference. */
static bool prepare_is_type(WEIR_UNUSED opl_compiler *compiler, opl_expr *call)
{
    int64_t *types = &call->args[1]->literal.word.integer;
    if (call->args[0]->field != NULL && (*types & OPL_NULL) != 0) *types = OPL_NULL;
    return true;
}

static weir_value is_signal(opl_call *call, const weir_value *args)
{
    return opl_boolean(call->run->signal == args[0].word.integer);
}

opl_expr *weir_opl_metric_type_test(opl_compiler *compiler, opl_operator test, unsigned type,
                                    uint32_t offset)
{
    opl_expr *read = weir_opl_name(compiler, WEIR_STR("metric_type"), offset);
    if (read == NULL) return NULL;
    read->field = weir_opl_field_named(read->name, WEIR_LEVEL_RECORD, WEIR_OPL_ALL_SIGNALS, NULL);
    return weir_opl_binary(
        compiler, &weir_opl_operators[test], offset, read,
        weir_opl_literal(compiler, weir_value_integer(WEIR_TYPE_INT, type), offset));
}

static weir_value as_string(opl_call *call, const weir_value *args)
{
    if (args[0].type == WEIR_TYPE_STRING) return args[0];
    if (args[0].type == WEIR_TYPE_BYTES) {
        weir_str bytes = weir_value_str(args[0]);
        return weir_utf8_is_valid(bytes) ? opl_string(bytes) : opl_fault(call);
    }
    weir_opl_write_scalar(weir_opl_start_writing(call), args[0]);
    return weir_opl_finish_writing(call, WEIR_TYPE_STRING);
}

static weir_value as_integer(opl_call *call, const weir_value *args)
{
    int64_t integer = args[0].word.integer;
    if (args[0].type == WEIR_TYPE_STRING && !weir_str_to_i64(weir_value_str(args[0]), &integer))
        return opl_fault(call);
    if (args[0].type == WEIR_TYPE_DOUBLE) {
        if (!(args[0].word.real >= -0x1p63 && args[0].word.real < 0x1p63)) return opl_fault(call);
        integer = (int64_t)args[0].word.real;
    }
    return weir_value_integer(WEIR_TYPE_INT, integer);
}

static weir_value as_double(opl_call *call, const weir_value *args)
{
    if (args[0].type != WEIR_TYPE_STRING) return weir_value_double(opl_real_of(args[0]));
    double real;
    return weir_parse_double(weir_value_str(args[0]), &real) ? weir_value_double(real)
                                                             : opl_fault(call);
}

static weir_value as_boolean(opl_call *call, const weir_value *args)
{
    static const char *const words[] = {"false", "true", "f",   "t",  "no", "yes",
                                        "n",     "y",    "off", "on", "0",  "1"};
    if (args[0].type != WEIR_TYPE_STRING) return opl_boolean(opl_real_of(args[0]) != 0);
    weir_str word = weir_str_trim(weir_value_str(args[0]));
    for (size_t i = 0; i < WEIR_COUNT_OF(words); i++)
        if (weir_str_equal_nocase(word, weir_str_of(words[i]))) return opl_boolean(i % 2);
    return opl_fault(call);
}

static weir_value fit(opl_call *call, const weir_value *args)
{
    const opl_field *field = call->expr->field;
    weir_value value = args[0];
    if (field == NULL) {
        if (opl_is(value, OPL_WHOLE)) value.type = WEIR_TYPE_INT;
        return value;
    }

    if (value.type == WEIR_TYPE_INT && (field->types & OPL_WHOLE) != 0)
        value.type = (weir_type)__builtin_ctz(field->types & OPL_WHOLE);
    bool fits = opl_is(value, field->types);
    if (fits && field->limit > 0)
        fits = value.type == WEIR_TYPE_BYTES
                   ? value.length == field->limit
                   : value.word.integer >= 0 && value.word.integer <= field->limit;
    return fits ? value : opl_fault(call);
}

#define COMPARISON(name, routine, outcomes) \
    {name, 2, 2, {OPL_ANYTHING}, OPL_BOOL, routine, prepare_comparison, OPL_COMPARES, outcomes}
#define ARITHMETIC(name) {name, 2, 2, {OPL_NUMBER}, OPL_NUMBER, arithmetic, prepare_arithmetic}

const opl_function weir_opl_operators[OPL_OPERATOR_COUNT] = {
    [OPL_EQUAL] = COMPARISON("==", equal, WEIR_EQUAL),
    [OPL_LESS] = COMPARISON("<", compare, WEIR_LESS),
    [OPL_AT_MOST] = COMPARISON("<=", compare, WEIR_LESS | WEIR_EQUAL),
    [OPL_GREATER] = COMPARISON(">", compare, WEIR_GREATER),
    [OPL_AT_LEAST] = COMPARISON(">=", compare, WEIR_GREATER | WEIR_EQUAL),
    [OPL_EQUAL_NO_CASE] = COMPARISON("=~", equal_no_case, 0),
    [OPL_IN] = {"in", 1, 1, {OPL_ANYTHING}, OPL_BOOL, is_member, prepare_members, OPL_COMPARES},
    [OPL_ADD] = ARITHMETIC("+"),
    [OPL_SUBTRACT] = ARITHMETIC("-"),
    [OPL_MULTIPLY] = ARITHMETIC("*"),
    [OPL_DIVIDE] = ARITHMETIC("/"),
    [OPL_REMAINDER] = ARITHMETIC("%"),
    [OPL_NEGATE] = {"-", 1, 1, {OPL_NUMBER}, OPL_INT | OPL_DOUBLE, negate},
    [OPL_IS_TYPE] = {"is", 2, 2, {OPL_ANYTHING}, OPL_BOOL, is_type, prepare_is_type},
    [OPL_IS_SIGNAL] = {"is", 1, 1, {OPL_INT}, OPL_BOOL, is_signal},
    [OPL_AS_STRING] = {"as String", 1, 1, {OPL_SCALAR | OPL_BYTES}, OPL_STRING, as_string},
    [OPL_AS_INTEGER] = {"as Integer", 1, 1, {OPL_SCALAR}, OPL_INT, as_integer},
    [OPL_AS_DOUBLE] = {"as Double", 1, 1, {OPL_SCALAR}, OPL_DOUBLE, as_double},
    [OPL_AS_BOOLEAN] = {"as Boolean", 1, 1, {OPL_SCALAR}, OPL_BOOL | OPL_NULL, as_boolean},
    [OPL_FIT] = {"set", 1, 1, {OPL_ANYTHING & ~OPL_NULL}, OPL_ANYTHING, fit},
};

/* Expressions. From loosest to tightest: or; and; as; is; comparisons and in; + -; * / %; not and
 * signs; paths and calls. */
#include "base/number.h"
#include "base/time.h"
#include "opl/functions.h"
#include "opl/parser.h"

typedef struct opl_spelling {
    const char *text;
    unsigned meaning;
} opl_spelling;

/* Takes the token if it is one of `spellings`, which end with an empty one. */
static const opl_spelling *accept_one_of(opl_parser *parser, const opl_spelling *spellings)
{
    for (; spellings->text != NULL; spellings++)
        if (opl_accept(parser, spellings->text)) return spellings;
    return NULL;
}

/* The same for the name of a type, which it refuses if it is none of them. */
static const opl_spelling *expect_type(opl_parser *parser, const opl_spelling *types,
                                       const char *choices)
{
    const opl_spelling *found = accept_one_of(parser, types);
    if (found != NULL) return found;
    weir_suggestion suggestion = {.typed = parser->token.text};
    for (; types->text != NULL; types++)
        weir_suggestion_offer(&suggestion, types->text);
    weir_opl_refuse_word(parser->compiler, parser->token.offset, "this cannot be the type",
                         &suggestion, choices);
    return NULL;
}

static opl_expr *integer(opl_parser *parser, int64_t value, uint32_t offset)
{
    return weir_opl_literal(parser->compiler, weir_value_integer(WEIR_TYPE_INT, value), offset);
}

/* The sign is part of the literal, or the least integer could not be written. */
static opl_expr *parse_number(opl_parser *parser, bool negative, uint32_t offset)
{
    opl_token token = parser->token;
    opl_advance(parser);
    double real;
    if (token.kind == OPL_TOKEN_DOUBLE && weir_parse_double(token.text, &real))
        return weir_opl_literal(parser->compiler, weir_value_double(negative ? -real : real),
                                offset);

    uint64_t magnitude;
    if (!weir_str_to_u64(token.text, &magnitude) || magnitude > (uint64_t)INT64_MAX + negative) {
        weir_opl_refuse(parser->compiler, offset,
                        "this integer does not fit in 64 bits; add .0 to make it a double");
        return NULL;
    }
    return integer(parser, (int64_t)(negative ? 0 - magnitude : magnitude), offset);
}

opl_expr *weir_opl_parse_string(opl_parser *parser, const char *wanted)
{
    opl_token token = parser->token;
    if (token.kind != OPL_TOKEN_STRING) {
        weir_opl_unexpected(parser, wanted);
        return NULL;
    }
    opl_advance(parser);
    return weir_opl_literal(parser->compiler, weir_value_bytes(WEIR_TYPE_STRING, token.content),
                            token.offset);
}

static opl_expr *parse_timestamp(opl_parser *parser, uint32_t offset)
{
    int64_t unix_ns;
    if (!weir_time_parse(parser->token.content, &unix_ns)) {
        weir_opl_refuse(parser->compiler, parser->token.offset,
                        "this is not a time such as \"2026-06-01T12:00:00Z\", from 1678 to 2261");
        return NULL;
    }
    opl_advance(parser);
    return weir_opl_literal(parser->compiler, weir_value_integer(WEIR_TYPE_TIMESTAMP, unix_ns),
                            offset);
}

/* What follows "." or "[". */
static opl_expr *parse_step(opl_parser *parser, bool dotted)
{
    opl_token token = parser->token;
    if (dotted) {
        if (token.kind != OPL_TOKEN_WORD) {
            weir_opl_unexpected(parser, "a name after the dot");
            return NULL;
        }
        opl_advance(parser);
        return weir_opl_literal(parser->compiler, weir_value_bytes(WEIR_TYPE_STRING, token.text),
                                token.offset);
    }
    opl_expr *step = token.kind == OPL_TOKEN_INTEGER
                         ? parse_number(parser, false, token.offset)
                         : weir_opl_parse_string(parser, "a key in quotes, or an index");
    return weir_opl_expect(parser, "]") ? step : NULL;
}

/* `resource.schema_url` is one name, not a member of a value. */
static bool is_qualifier(const opl_expr *expr)
{
    return expr->kind == OPL_NAME &&
           (weir_str_is(expr->name, "resource") || weir_str_is(expr->name, "status") ||
            weir_str_is(expr->name, "instrumentation_scope"));
}

static opl_expr *qualify(opl_compiler *compiler, opl_expr *qualifier, weir_str member)
{
    char *name = weir_arena_format(&compiler->plan->arena, "%.*s.%.*s",
                                   WEIR_STR_ARGS(qualifier->name), WEIR_STR_ARGS(member));
    if (name == NULL) {
        weir_opl_out_of_memory(compiler);
        return NULL;
    }
    qualifier->name = weir_str_of(name);
    return qualifier;
}

static opl_expr *parse_steps(opl_parser *parser, opl_expr *base)
{
    opl_compiler *compiler = parser->compiler;
    while (base != NULL && (opl_at(parser, ".") || opl_at(parser, "["))) {
        bool dotted = opl_at(parser, ".");
        opl_advance(parser);
        opl_expr *step = parse_step(parser, dotted);
        if (step == NULL) return NULL;
        if (is_qualifier(base) && step->literal.type == WEIR_TYPE_STRING) {
            base = qualify(compiler, base, weir_value_str(step->literal));
        } else {
            opl_expr *member = weir_opl_leaf(compiler, OPL_MEMBER, base->offset);
            base = weir_opl_append(compiler, weir_opl_append(compiler, member, base), step);
        }
    }
    return base;
}

opl_expr *weir_opl_parse_path(opl_parser *parser)
{
    opl_token token = parser->token;
    if (token.kind != OPL_TOKEN_WORD) {
        weir_opl_unexpected(parser, "a field or an attribute, such as attributes[\"key\"]");
        return NULL;
    }
    opl_advance(parser);
    return parse_steps(parser, weir_opl_name(parser->compiler, token.text, token.offset));
}

/* Adds a list in parentheses to the arguments of `call`. */
static opl_expr *parse_arguments(opl_parser *parser, opl_expr *call)
{
    if (!weir_opl_expect(parser, "(")) return NULL;
    if (opl_accept(parser, ")")) return call;
    do {
        call = weir_opl_append(parser->compiler, call, weir_opl_parse_expression(parser));
    } while (call != NULL && opl_accept(parser, ","));
    if (opl_accept(parser, ")")) return call;
    weir_opl_unexpected(parser, "\",\" or \")\"");
    return NULL;
}

static opl_expr *parse_call(opl_parser *parser, opl_token name)
{
    bool kql = parser->language == WEIR_LANGUAGE_KQL;
    opl_expr *call = NULL;
    if (kql && weir_opl_parse_kql_literal(parser, name, &call)) return call;

    call = parse_arguments(parser, weir_opl_leaf(parser->compiler, OPL_CALL, name.offset));
    if (call == NULL) return NULL;
    call->name = name.text;
    if (kql) weir_opl_translate_kql_call(call);
    return call;
}

static opl_expr *parse_word(opl_parser *parser)
{
    opl_compiler *compiler = parser->compiler;
    opl_token word = parser->token;
    bool truth = opl_at(parser, "true");
    if (opl_accept(parser, "true") || opl_accept(parser, "false"))
        return weir_opl_literal(compiler, weir_value_integer(WEIR_TYPE_BOOL, truth), word.offset);
    if (opl_accept(parser, parser->language == WEIR_LANGUAGE_OTTL ? "nil" : "null"))
        return weir_opl_literal(compiler, OPL_NULL_VALUE, word.offset);

    opl_advance(parser);
    if (opl_at(parser, "(")) return parse_call(parser, word);
    if (parser->token.kind != OPL_TOKEN_STRING)
        return weir_opl_name(compiler, word.text, word.offset);
    if (weir_str_is(word.text, "timestamp")) return parse_timestamp(parser, word.offset);
    if (parser->token.offset != parser->end) return weir_opl_name(compiler, word.text, word.offset);
    weir_opl_refuse(compiler, word.offset, "a string can be tagged only with r or timestamp");
    return NULL;
}

static opl_expr *parse_primary(opl_parser *parser)
{
    if (parser->token.kind == OPL_TOKEN_WORD) return parse_steps(parser, parse_word(parser));
    if (!opl_accept(parser, "(")) return weir_opl_parse_string(parser, "a value");
    opl_expr *inner = weir_opl_parse_expression(parser);
    return weir_opl_expect(parser, ")") ? inner : NULL;
}

/* Every cycle of the grammar passes through here, which bounds the recursion. */
static opl_expr *descend(opl_parser *parser, opl_expr *(*parse)(opl_parser *))
{
    if (parser->open_expressions == WEIR_OPL_MAX_NESTING) {
        weir_opl_refuse_nesting(parser->compiler, parser->token.offset);
        return NULL;
    }
    parser->open_expressions++;
    opl_expr *expr = parse(parser);
    parser->open_expressions--;
    return expr;
}

static opl_expr *parse_unary(opl_parser *parser)
{
    uint32_t offset = parser->token.offset;
    if (opl_accept(parser, "not"))
        return weir_opl_negation(parser->compiler, offset, descend(parser, parse_unary));

    bool negative = opl_accept(parser, "-");
    if (!negative) opl_accept(parser, "+");
    if (parser->token.kind == OPL_TOKEN_INTEGER || parser->token.kind == OPL_TOKEN_DOUBLE)
        return parse_number(parser, negative, offset);
    if (!negative) return parse_primary(parser);
    return weir_opl_unary(parser->compiler, &weir_opl_operators[OPL_NEGATE], offset,
                          descend(parser, parse_unary));
}

static opl_expr *parse_left_to_right(opl_parser *parser, const opl_spelling *operators,
                                     opl_expr *(*parse)(opl_parser *))
{
    opl_expr *left = parse(parser);
    while (left != NULL) {
        uint32_t offset = parser->token.offset;
        const opl_spelling *found = accept_one_of(parser, operators);
        if (found == NULL) break;
        left = weir_opl_binary(parser->compiler, &weir_opl_operators[found->meaning], offset, left,
                               parse(parser));
    }
    return left;
}

static opl_expr *parse_product(opl_parser *parser)
{
    static const opl_spelling operators[] = {
        {"*", OPL_MULTIPLY}, {"/", OPL_DIVIDE}, {"%", OPL_REMAINDER}, {0}};
    return parse_left_to_right(parser, operators, parse_unary);
}

opl_expr *weir_opl_parse_operand(opl_parser *parser)
{
    static const opl_spelling operators[] = {{"+", OPL_ADD}, {"-", OPL_SUBTRACT}, {0}};
    return parse_left_to_right(parser, operators, parse_product);
}

/* One that starts with "!" is the negation of its meaning. */
static const opl_spelling comparisons[] = {
    {"==", OPL_EQUAL},         {"!=", OPL_EQUAL},         {"<", OPL_LESS},
    {"<=", OPL_AT_MOST},       {">", OPL_GREATER},        {">=", OPL_AT_LEAST},
    {"=~", OPL_EQUAL_NO_CASE}, {"!~", OPL_EQUAL_NO_CASE}, {0},
};

static opl_expr *parse_comparison(opl_parser *parser)
{
    opl_compiler *compiler = parser->compiler;
    opl_expr *left = weir_opl_parse_operand(parser), *test;
    if (left == NULL) return NULL;

    uint32_t offset = parser->token.offset;
    const opl_spelling *found = accept_one_of(parser, comparisons);
    bool negated = found != NULL ? found->text[0] == '!' : opl_accept(parser, "not");
    if (found != NULL) {
        test = weir_opl_binary(compiler, &weir_opl_operators[found->meaning], offset, left,
                               weir_opl_parse_operand(parser));
    } else if (negated || opl_at(parser, "in")) {
        if (!weir_opl_expect(parser, "in")) return NULL;
        test = parse_arguments(parser,
                               weir_opl_unary(compiler, &weir_opl_operators[OPL_IN], offset, left));
    } else {
        return parser->language == WEIR_LANGUAGE_KQL ? weir_opl_parse_kql_test(parser, left) : left;
    }
    return negated ? weir_opl_negation(compiler, offset, test) : test;
}

/* `is Log`, `is Gauge` and their kin, after the `is`. */
static opl_expr *parse_record_test(opl_parser *parser, uint32_t offset)
{
    enum { METRIC_TYPES = WEIR_SIGNAL_COUNT };
    static const opl_spelling kinds[] = {
        {"Log", WEIR_LOGS},
        {"Span", WEIR_TRACES},
        {"Metric", WEIR_METRICS},
        {"Gauge", METRIC_TYPES + WEIR_METRIC_GAUGE},
        {"Sum", METRIC_TYPES + WEIR_METRIC_SUM},
        {"Histogram", METRIC_TYPES + WEIR_METRIC_HISTOGRAM},
        {"ExponentialHistogram", METRIC_TYPES + WEIR_METRIC_EXPONENTIAL_HISTOGRAM},
        {"Summary", METRIC_TYPES + WEIR_METRIC_SUMMARY},
        {0},
    };
    const opl_spelling *kind =
        expect_type(parser, kinds,
                    "a record is a Log, Span, Metric, Gauge, Sum, Histogram, ExponentialHistogram "
                    "or Summary");
    if (kind == NULL) return NULL;
    if (kind->meaning >= METRIC_TYPES)
        return weir_opl_metric_type_test(parser->compiler, OPL_EQUAL, kind->meaning - METRIC_TYPES,
                                         offset);
    return weir_opl_unary(parser->compiler, &weir_opl_operators[OPL_IS_SIGNAL], offset,
                          integer(parser, kind->meaning, offset));
}

static opl_expr *parse_type_test(opl_parser *parser)
{
    static const opl_spelling types[] = {
        {"String", OPL_STRING},
        {"Integer", OPL_INT},
        {"Double", OPL_DOUBLE},
        {"Boolean", OPL_BOOL},
        {"Bytes", OPL_BYTES},
        {"Array", OPL_ARRAY},
        {"Map", OPL_MAP},
        {"DateTime", OPL_TIMESTAMP},
        {"TimeSpan", OPL_DURATION},
        {"Null", 1 << WEIR_TYPE_EMPTY},
        {0},
    };
    uint32_t offset = parser->token.offset;
    if (opl_accept(parser, "is")) return parse_record_test(parser, offset);

    opl_expr *operand = parse_comparison(parser);
    offset = parser->token.offset;
    if (operand == NULL || !opl_accept(parser, "is")) return operand;
    const opl_spelling *type =
        expect_type(parser, types,
                    "a value is a String, Integer, Double, Boolean, Bytes, Array, Map, DateTime, "
                    "TimeSpan or Null");
    if (type == NULL) return NULL;
    return weir_opl_binary(parser->compiler, &weir_opl_operators[OPL_IS_TYPE], offset, operand,
                           integer(parser, type->meaning, offset));
}

static opl_expr *parse_cast(opl_parser *parser)
{
    static const opl_spelling casts[] = {{"String", OPL_AS_STRING},
                                         {"Integer", OPL_AS_INTEGER},
                                         {"Double", OPL_AS_DOUBLE},
                                         {"Boolean", OPL_AS_BOOLEAN},
                                         {0}};
    opl_expr *operand = parse_type_test(parser);
    uint32_t offset = parser->token.offset;
    bool cast = false;
    for (; operand != NULL && opl_accept(parser, "as"); cast = true) {
        const opl_spelling *type =
            expect_type(parser, casts, "cast to String, Integer, Double or Boolean");
        if (type == NULL) return NULL;
        operand =
            weir_opl_unary(parser->compiler, &weir_opl_operators[type->meaning], offset, operand);
    }

    offset = parser->token.offset;
    if (accept_one_of(parser, comparisons) == NULL) return operand;
    weir_opl_refuse(parser->compiler, offset, "%s",
                    cast ? "put the cast in parentheses, as in (x as Integer) > 6"
                         : "comparisons cannot be chained; join them with \"and\"");
    return NULL;
}

/* A chain is one node, so that a long list of alternatives is not deep. */
static opl_expr *parse_chain(opl_parser *parser, const char *word, opl_expr_kind kind,
                             opl_expr *(*parse)(opl_parser *))
{
    opl_expr *first = parse(parser);
    if (first == NULL || !opl_at(parser, word)) return first;
    opl_expr *chain = weir_opl_leaf(parser->compiler, kind, parser->token.offset);
    chain = weir_opl_append(parser->compiler, chain, first);
    while (chain != NULL && opl_accept(parser, word))
        chain = weir_opl_append(parser->compiler, chain, parse(parser));
    return chain;
}

static opl_expr *parse_conjunction(opl_parser *parser)
{
    return parse_chain(parser, "and", OPL_AND, parse_cast);
}

static opl_expr *parse_disjunction(opl_parser *parser)
{
    return parse_chain(parser, "or", OPL_OR, parse_conjunction);
}

opl_expr *weir_opl_parse_expression(opl_parser *parser)
{
    return descend(parser, parse_disjunction);
}

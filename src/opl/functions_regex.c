/* Functions that take a pattern, which is always their second argument and a literal. */
#include "opl/functions.h"
#include "opl/regex.h"
#include "opl/run.h"

/* Goes through the matches in a text, which do not overlap. */
typedef struct opl_search {
    opl_call *call;
    weir_str text;
    size_t from;
    weir_str match;
    uint64_t steps;
} opl_search;

static opl_search search_in(opl_call *call, weir_value text)
{
    return (opl_search){call, text.length > 0 ? weir_value_str(text) : WEIR_STR("")};
}

static weir_str group_of(const opl_search *search, int group)
{
    return weir_opl_matcher_group(search->call->run->state->matcher, search->text, group);
}

/* False if there is none, or if the search failed, which it records in the call. */
static bool find(opl_search *search)
{
    opl_call *call = search->call;
    opl_match outcome = weir_opl_regex_search(call->expr->regex, call->run->state->matcher,
                                              search->text, search->from, &search->steps);
    if (outcome == OPL_PAST_LIMIT) opl_fault(call);
    if (outcome == OPL_NO_MEMORY) call->status = weir_fail_memory(call->run->err);
    return outcome == OPL_MATCH;
}

static bool next_match(opl_search *search)
{
    if (search->from > search->text.len || !find(search)) return false;
    search->match = group_of(search, 0);
    if (search->match.ptr == NULL || search->match.ptr < search->text.ptr + search->from) {
        opl_fault(search->call); /* Only \K in a look-around can do this. */
        return false;
    }
    search->from = search->match.ptr + search->match.len - search->text.ptr;
    if (search->match.len == 0) {
        size_t step = weir_opl_skip_characters(weir_str_skip(search->text, search->from), 1);
        search->from += WEIR_MAX(step, 1U);
    }
    return true;
}

static weir_value matches(opl_call *call, const weir_value *args)
{
    opl_search search = search_in(call, args[0]);
    bool found = find(&search);
    return call->faulted ? OPL_NULL_VALUE : opl_boolean(found);
}

static weir_value capture(opl_search *search, int64_t occurrence, weir_value which)
{
    int group = weir_opl_regex_group(search->call->expr->regex, which);
    if (group < 0 || occurrence < 1) return opl_fault(search->call);
    for (; occurrence > 0; occurrence--)
        if (!next_match(search)) return OPL_NULL_VALUE;
    weir_str captured = group_of(search, group);
    return captured.ptr != NULL ? opl_string(captured) : OPL_NULL_VALUE;
}

static weir_value regexp_capture(opl_call *call, const weir_value *args)
{
    opl_search search = search_in(call, args[0]);
    return capture(&search, 1, args[2]);
}

enum { START = 2, OCCURRENCE, FLAGS, GROUP }; /* The optional arguments of regexp_substr. */

static weir_value regexp_substr(opl_call *call, const weir_value *args)
{
    uint32_t count = call->expr->count;
    int64_t start = count > START ? args[START].word.integer : 1;
    if (start < 1) return opl_fault(call);
    opl_search search = search_in(call, args[0]);
    search.text = weir_str_skip(search.text, weir_opl_skip_characters(search.text, start - 1));
    return capture(&search, count > OCCURRENCE ? args[OCCURRENCE].word.integer : 1,
                   count > GROUP ? args[GROUP] : weir_value_integer(WEIR_TYPE_INT, 0));
}

/* In the replacement, $0 to $9 are groups and $$ is a dollar sign. */
static void write_replacement(weir_writer *writer, const opl_search *search, weir_str replacement)
{
    for (size_t i = 0; i < replacement.len && !opl_overflowed(writer); i++) {
        char c = replacement.ptr[i];
        char next = c == '$' && i + 1 < replacement.len ? replacement.ptr[i + 1] : '\0';
        bool group = next >= '0' && next <= '9';
        if (group)
            weir_write_str(writer, group_of(search, next - '0'));
        else
            weir_write_byte(writer, c);
        i += group || next == '$';
    }
}

static weir_value regexp_replace(opl_call *call, const weir_value *args)
{
    opl_search search = search_in(call, args[0]);
    if (!next_match(&search)) return call->faulted ? OPL_NULL_VALUE : args[0];

    weir_writer *writer = weir_opl_start_writing(call);
    const char *done = search.text.ptr;
    do {
        weir_write(writer, done, search.match.ptr - done);
        write_replacement(writer, &search, weir_value_str(args[2]));
        done = search.match.ptr + search.match.len;
    } while (!opl_overflowed(writer) && next_match(&search));
    if (call->faulted || call->status != WEIR_OK) return OPL_NULL_VALUE;
    weir_write(writer, done, search.text.ptr + search.text.len - done);
    return weir_opl_finish_writing(call, WEIR_TYPE_STRING);
}

static bool prepare_flags(opl_compiler *compiler, const opl_expr *argument, weir_str *out)
{
    if (!weir_opl_need_literal(compiler, argument, "the flags")) return false;
    *out = weir_value_str(argument->literal);
    for (size_t i = 0; i < out->len; i++)
        if (out->ptr[i] != 'i' && out->ptr[i] != 'm' && out->ptr[i] != 's')
            return weir_opl_refuse(compiler, argument->offset, "the flags are i, m and s");
    return true;
}

/* The variant is the position of the argument that names a group, if the function has one. */
static bool prepare(opl_compiler *compiler, opl_expr *call)
{
    weir_str flags = {0};
    if (!weir_opl_need_literal(compiler, call->args[1], "a pattern") ||
        (call->count > FLAGS && !prepare_flags(compiler, call->args[FLAGS], &flags)))
        return false;
    if (call->function->variant == GROUP &&
        (!weir_opl_need_at_least(compiler, call, START, 1) ||
         !weir_opl_need_at_least(compiler, call, OCCURRENCE, 1)))
        return false;
    call->regex = weir_opl_regex_compile(compiler, call->args[1], flags);
    if (call->regex == NULL) return false;

    uint32_t position = call->function->variant;
    const opl_expr *group = position > 0 && position < call->count ? call->args[position] : NULL;
    if (group == NULL || group->kind != OPL_LITERAL || opl_is(group->literal, OPL_NULL) ||
        weir_opl_regex_group(call->regex, group->literal) >= 0)
        return true;
    return weir_opl_refuse(compiler, group->offset, "the pattern has no such group");
}

enum { GROUP_TYPES = OPL_INT | OPL_STRING };

const opl_function weir_opl_regex_functions[] = {
    {"matches", 2, 2, {OPL_STRING}, OPL_BOOL, matches, prepare},
    {"regexp_capture",
     3,
     3,
     {OPL_STRING, OPL_STRING, GROUP_TYPES},
     OPL_STRING,
     regexp_capture,
     prepare,
     .variant = 2},
    {"regexp_substr",
     2,
     6,
     {OPL_STRING, OPL_STRING, OPL_INT, OPL_INT, OPL_STRING, GROUP_TYPES},
     OPL_STRING,
     regexp_substr,
     prepare,
     .variant = GROUP},
    {"regexp_replace", 3, 3, {OPL_STRING}, OPL_STRING, regexp_replace, prepare},
    {0},
};

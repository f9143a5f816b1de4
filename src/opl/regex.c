/* PCRE2's match limit starts afresh at each place where a match could begin, so by itself it lets a
 * search take time that grows with the square of the text. A long text therefore gets a lower limit
 * for each place. If that is passed, the search is repeated with a slower copy of the pattern,
 * whose callouts count the steps of the whole search. No clock is read, so a result is always the
 * same. */
#include "opl/regex.h"

#include "opl/prefilter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    MAX_STACK_BYTES = 1 << 20,
    MAX_NAME_BYTES = 128,
    STEPS_FROM_ONE_PLACE = 1000 * 1000,
    QUICK_STEPS = 1 << 28, /* Shared out among the places of a text. */
    COUNTED_STEPS = 1 << 24,
    STEPS_PER_BYTE = 64, /* Either way, a text is allowed this many. */
};

typedef struct program {
    pcre2_code *code;
    bool jit; /* False where the system forbids executable memory. */
} program;

struct opl_regex {
    struct opl_regex *next;
    program quick;
    program counted; /* It has no code if the callouts make the pattern too large. */
    uint32_t groups;
    opl_prefilter prefilter;
};

struct opl_matcher {
    pcre2_match_context *context;
    pcre2_match_data *data;
    pcre2_jit_stack *stack;
    int groups_set; /* By the last match. */
};

static void *allocate(size_t size, void *pool)
{
    return weir_alloc(pool, size);
}

static void release(void *block, WEIR_UNUSED void *pool)
{
    weir_free(block);
}

/* False if it has refused the query. */
static bool compile(opl_compiler *compiler, const opl_expr *pattern, uint32_t options, program *out)
{
    pcre2_general_context *memory =
        pcre2_general_context_create(allocate, release, compiler->plan->arena.pool);
    pcre2_compile_context *context = memory != NULL ? pcre2_compile_context_create(memory) : NULL;
    int error = PCRE2_ERROR_HEAP_FAILED;
    size_t at = 0, jit_bytes = 0;
    if (context != NULL)
        out->code = pcre2_compile((PCRE2_SPTR)pattern->literal.word.ptr, pattern->literal.length,
                                  options, &error, &at, context);
    pcre2_compile_context_free(context);
    pcre2_general_context_free(memory);
    if (out->code != NULL) {
        if (pcre2_jit_compile(out->code, PCRE2_JIT_COMPLETE) == 0)
            pcre2_pattern_info(out->code, PCRE2_INFO_JITSIZE, &jit_bytes);
        out->jit = jit_bytes > 0;
        return true;
    }
    if (error == PCRE2_ERROR_HEAP_FAILED) {
        weir_opl_out_of_memory(compiler);
        return false;
    }
    if (options & PCRE2_AUTO_CALLOUT) return true;

    PCRE2_UCHAR reason[200];
    pcre2_get_error_message(error, reason, sizeof reason);
    return weir_opl_refuse(compiler, pattern->offset,
                           "this pattern is not valid at its byte %zu: %s", at,
                           (const char *)reason);
}

const opl_regex *weir_opl_regex_compile(opl_compiler *compiler, const opl_expr *pattern,
                                        weir_str flags)
{
    uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF | PCRE2_DOLLAR_ENDONLY |
                       PCRE2_NEVER_BACKSLASH_C;
    for (size_t i = 0; i < flags.len; i++)
        options |= flags.ptr[i] == 'i'   ? PCRE2_CASELESS
                   : flags.ptr[i] == 'm' ? PCRE2_MULTILINE
                                         : PCRE2_DOTALL;
    opl_regex *regex = weir_opl_new(compiler, 1, sizeof *regex);
    if (regex == NULL) return NULL;
    regex->next = compiler->plan->regexes;
    compiler->plan->regexes = regex;
    if (!compile(compiler, pattern, options, &regex->quick) ||
        !compile(compiler, pattern, options | PCRE2_AUTO_CALLOUT, &regex->counted))
        return NULL;

    pcre2_pattern_info(regex->quick.code, PCRE2_INFO_CAPTURECOUNT, &regex->groups);
    if (regex->groups > OPL_MAX_GROUPS) {
        weir_opl_refuse(compiler, pattern->offset,
                        "a pattern can capture at most %d groups; write the others as (?:...)",
                        OPL_MAX_GROUPS);
        return NULL;
    }
    if ((options & PCRE2_CASELESS) == 0)
        regex->prefilter = weir_opl_prefilter_for(weir_value_str(pattern->literal));
    return regex;
}

void weir_opl_regexes_destroy(opl_regex *list)
{
    for (; list != NULL; list = list->next) {
        pcre2_code_free(list->quick.code);
        pcre2_code_free(list->counted.code);
    }
}

int weir_opl_regex_group(const opl_regex *regex, weir_value group)
{
    if (group.type == WEIR_TYPE_INT)
        return (uint64_t)group.word.integer <= regex->groups ? (int)group.word.integer : -1;

    char name[MAX_NAME_BYTES + 1] = {0};
    if (group.length == 0 || group.length > MAX_NAME_BYTES) return -1;
    memcpy(name, group.word.ptr, group.length);
    int number = pcre2_substring_number_from_name(regex->quick.code, (PCRE2_SPTR)name);
    return number > 0 ? number : -1;
}

opl_matcher *weir_opl_matcher_create(weir_pool *pool)
{
    opl_matcher *matcher = WEIR_NEW(pool, opl_matcher);
    pcre2_general_context *memory = pcre2_general_context_create(allocate, release, pool);
    uint32_t has_jit = 0;
    pcre2_config(PCRE2_CONFIG_JIT, &has_jit);
    if (matcher != NULL && memory != NULL) {
        matcher->context = pcre2_match_context_create(memory);
        matcher->data = pcre2_match_data_create(OPL_MAX_GROUPS + 1, memory);
        matcher->stack = pcre2_jit_stack_create(32 * WEIR_KIB, MAX_STACK_BYTES, memory);
    }
    pcre2_general_context_free(memory);
    if (matcher == NULL || matcher->context == NULL || matcher->data == NULL ||
        (has_jit && matcher->stack == NULL)) {
        weir_opl_matcher_destroy(matcher);
        return NULL;
    }
    pcre2_jit_stack_assign(matcher->context, NULL, matcher->stack);
    pcre2_set_heap_limit(matcher->context, MAX_STACK_BYTES / WEIR_KIB);
    return matcher;
}

void weir_opl_matcher_destroy(opl_matcher *matcher)
{
    if (matcher == NULL) return;
    pcre2_match_context_free(matcher->context);
    pcre2_match_data_free(matcher->data);
    pcre2_jit_stack_free(matcher->stack);
    weir_free(matcher);
}

static int run(program p, opl_matcher *matcher, weir_str text, size_t from, size_t limit)
{
    pcre2_set_match_limit(matcher->context, (uint32_t)limit);
    return (p.jit ? pcre2_jit_match : pcre2_match)(p.code, (PCRE2_SPTR)text.ptr, text.len, from, 0,
                                                   matcher->data, matcher->context);
}

typedef struct meter {
    uint64_t steps, limit;
    size_t position;
} meter;

/* A step is an item of the pattern, or a byte that a repeat has run over. */
static int count_steps(pcre2_callout_block *block, void *context)
{
    meter *m = context;
    m->steps += 1 + block->current_position - WEIR_MIN(m->position, block->current_position);
    m->position = block->current_position;
    return m->steps <= m->limit ? 0 : PCRE2_ERROR_MATCHLIMIT;
}

static int search(const opl_regex *regex, opl_matcher *matcher, weir_str text, size_t from,
                  uint64_t *steps)
{
    if (text.len <= QUICK_STEPS / STEPS_FROM_ONE_PLACE || regex->counted.code == NULL)
        return run(regex->quick, matcher, text, from, STEPS_FROM_ONE_PLACE);
    size_t share = WEIR_MAX(QUICK_STEPS / text.len, (size_t)STEPS_PER_BYTE);
    int result = run(regex->quick, matcher, text, from, share);
    if (result != PCRE2_ERROR_MATCHLIMIT) return result;

    meter m = {*steps, COUNTED_STEPS + (uint64_t)text.len * STEPS_PER_BYTE, from};
    pcre2_set_callout(matcher->context, count_steps, &m);
    result = run(regex->counted, matcher, text, from, STEPS_FROM_ONE_PLACE);
    pcre2_set_callout(matcher->context, NULL, NULL);
    *steps = m.steps;
    return result;
}

opl_match weir_opl_regex_search(const opl_regex *regex, opl_matcher *matcher, weir_str text,
                                size_t from, uint64_t *steps)
{
    if (from == 0 && !opl_may_match(&regex->prefilter, text)) return OPL_NO_MATCH;
    int result = search(regex, matcher, text, from, steps);
    matcher->groups_set = result;
    if (result >= 0) return OPL_MATCH;
    if (result == PCRE2_ERROR_NOMATCH) return OPL_NO_MATCH;
    return result == PCRE2_ERROR_NOMEMORY ? OPL_NO_MEMORY : OPL_PAST_LIMIT;
}

weir_str weir_opl_matcher_group(const opl_matcher *matcher, weir_str text, int group)
{
    const size_t *span = pcre2_get_ovector_pointer(matcher->data) + 2 * group;
    if (group >= matcher->groups_set || span[0] == PCRE2_UNSET || span[1] < span[0])
        return (weir_str){0};
    return (weir_str){text.ptr + span[0], span[1] - span[0]};
}

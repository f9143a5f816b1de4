#include "opl/regex.h"

#include "opl/prefilter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { MAX_STACK_BYTES = 1 << 20, MAX_NAME_BYTES = 128 };

struct opl_regex {
    struct opl_regex *next;
    pcre2_code *code;
    bool jit; /* False where the system forbids executable memory. */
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

static pcre2_code *compile(opl_compiler *compiler, const opl_expr *pattern, uint32_t options)
{
    pcre2_general_context *memory =
        pcre2_general_context_create(allocate, release, compiler->plan->arena.pool);
    pcre2_compile_context *context = memory != NULL ? pcre2_compile_context_create(memory) : NULL;
    pcre2_code *code = NULL;
    int error = PCRE2_ERROR_HEAP_FAILED;
    size_t at = 0;
    if (context != NULL)
        code = pcre2_compile((PCRE2_SPTR)pattern->literal.word.ptr, pattern->literal.length,
                             options, &error, &at, context);
    pcre2_compile_context_free(context);
    pcre2_general_context_free(memory);
    if (code != NULL) return code;

    PCRE2_UCHAR reason[200];
    pcre2_get_error_message(error, reason, sizeof reason);
    if (error == PCRE2_ERROR_HEAP_FAILED)
        weir_opl_out_of_memory(compiler);
    else
        weir_opl_refuse(compiler, pattern->offset, "this pattern is not valid at its byte %zu: %s",
                        at, (const char *)reason);
    return NULL;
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
    regex->code = compile(compiler, pattern, options);
    if (regex->code == NULL) return NULL;
    regex->next = compiler->plan->regexes;
    compiler->plan->regexes = regex;

    pcre2_pattern_info(regex->code, PCRE2_INFO_CAPTURECOUNT, &regex->groups);
    if (regex->groups > OPL_MAX_GROUPS) {
        weir_opl_refuse(compiler, pattern->offset,
                        "a pattern can capture at most %d groups; write the others as (?:...)",
                        OPL_MAX_GROUPS);
        return NULL;
    }
    size_t jit_bytes = 0;
    if (pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE) == 0)
        pcre2_pattern_info(regex->code, PCRE2_INFO_JITSIZE, &jit_bytes);
    regex->jit = jit_bytes > 0;
    if ((options & PCRE2_CASELESS) == 0)
        regex->prefilter = weir_opl_prefilter_for(weir_value_str(pattern->literal));
    return regex;
}

void weir_opl_regexes_destroy(opl_regex *list)
{
    for (; list != NULL; list = list->next)
        pcre2_code_free(list->code);
}

int weir_opl_regex_group(const opl_regex *regex, weir_value group)
{
    if (group.type == WEIR_TYPE_INT)
        return (uint64_t)group.word.integer <= regex->groups ? (int)group.word.integer : -1;

    char name[MAX_NAME_BYTES + 1] = {0};
    if (group.length == 0 || group.length > MAX_NAME_BYTES) return -1;
    memcpy(name, group.word.ptr, group.length);
    int number = pcre2_substring_number_from_name(regex->code, (PCRE2_SPTR)name);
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
    pcre2_set_match_limit(matcher->context, OPL_MATCH_LIMIT);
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

opl_match weir_opl_regex_search(const opl_regex *regex, opl_matcher *matcher, weir_str text,
                                size_t from)
{
    if (from == 0 && !opl_may_match(&regex->prefilter, text)) return OPL_NO_MATCH;
    int result = (regex->jit ? pcre2_jit_match : pcre2_match)(
        regex->code, (PCRE2_SPTR)text.ptr, text.len, from, 0, matcher->data, matcher->context);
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

#include "nodes/common/kafka/topics.h"

#include "nodes/common/kafka/config.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

typedef struct weir_topic_rule {
    struct weir_topic_rule *next;
    const char *name;
    pcre2_code *pattern; /* NULL for a name. */
} weir_topic_rule;

static weir_status compile(weir_topic_rule *rule, uint32_t flags, weir_error *err)
{
    int code;
    PCRE2_SIZE offset;
    rule->pattern =
        pcre2_compile((PCRE2_SPTR)rule->name, PCRE2_ZERO_TERMINATED, flags, &code, &offset, NULL);
    if (rule->pattern != NULL) return WEIR_OK;
    PCRE2_UCHAR cause[WEIR_REASON_SIZE];
    pcre2_get_error_message(code, cause, sizeof cause);
    return weir_fail(err, WEIR_INVALID, "%s", (const char *)cause);
}

weir_status weir_topic_set_add(weir_topic_set *set, weir_strings texts, weir_topic_syntax syntax,
                               weir_arena *arena, weir_error *err)
{
    for (size_t i = 0; i < texts.count; i++) {
        const char *text = texts.items[i];
        weir_topic_rule *rule = WEIR_ARENA_NEW(arena, weir_topic_rule);
        if (rule == NULL) return weir_fail_memory(err);
        *rule = (weir_topic_rule){set->rules, text};
        set->rules = rule;

        bool is_name =
            syntax == WEIR_TOPIC_NAME || (syntax == WEIR_TOPIC_SUBSCRIPTION && text[0] != '^');
        uint32_t flags =
            syntax == WEIR_TOPIC_WHOLE_PATTERN ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0;
        weir_status status =
            is_name ? weir_kafka_topic_check(weir_str_of(text), err) : compile(rule, flags, err);
        if (status != WEIR_OK) return weir_fail_within(err, status, "\"%s\"", text);
    }
    return WEIR_OK;
}

void weir_topic_set_release(weir_topic_set *set)
{
    for (; set->rules != NULL; set->rules = set->rules->next)
        pcre2_code_free(set->rules->pattern);
}

weir_status weir_topic_set_has(const weir_topic_set *set, weir_str topic, bool *out,
                               weir_error *err)
{
    *out = false;
    for (const weir_topic_rule *rule = set->rules; rule != NULL && !*out; rule = rule->next) {
        if (rule->pattern == NULL) {
            *out = weir_str_is(topic, rule->name);
            continue;
        }
        pcre2_match_data *match = pcre2_match_data_create(1, NULL);
        if (match == NULL) return weir_fail_memory(err);
        int result =
            pcre2_match(rule->pattern, (PCRE2_SPTR)topic.ptr, topic.len, 0, 0, match, NULL);
        pcre2_match_data_free(match);
        if (result == PCRE2_ERROR_NOMEMORY) return weir_fail_memory(err);
        *out = result >= 0;
    }
    return WEIR_OK;
}

/* Runs a table of rules over a block. A key that no rule knows is a problem. */
#include "config/collector/translator.h"
#include "config/option_keys.h"

#include <inttypes.h>

static bool is_end(const weir_rule *rule)
{
    return rule == NULL || (rule->key == NULL && rule->table == NULL);
}

static const char *target_of(const weir_rule *rule)
{
    return rule->to != NULL ? rule->to : rule->key;
}

/* Offers `nearest` the keys on the way. */
static const weir_rule *find_rule(const weir_rule *rule, weir_suggestion *nearest)
{
    for (; !is_end(rule); rule++) {
        if (rule->kind == WEIR_RULE_SHARED) {
            const weir_rule *found = find_rule(rule->table, nearest);
            if (found != NULL) return found;
        } else if (weir_str_is(nearest->typed, rule->key)) {
            return rule;
        } else {
            weir_suggestion_offer(nearest, rule->key);
        }
    }
    return NULL;
}

static void refuse_key(weir_translator *t, const weir_yaml *item, const char *nearest)
{
    weir_error err;
    weir_fail_unknown_key(&err, item->key, nearest, "");
    weir_problem(t, item->key_position, "%s", err.message);
}

static bool is_unset(const weir_rule *rule, const weir_yaml *value)
{
    if (value == NULL) return true;
    if (rule->even_if_empty) return false;
    if (value->kind == WEIR_YAML_MAP) return value->count == 0 && rule->kind != WEIR_RULE_BLOCK;
    return weir_is_blank(value) || weir_is_among(value, rule->unless);
}

/* A scalar of other text in the same place. */
static void put_instead(weir_translator *t, const weir_rule *rule, const weir_yaml *value,
                        const char *text, weir_yaml *to)
{
    weir_yaml made = {WEIR_YAML_SCALAR, value->position, text, .key_position = value->key_position};
    weir_put(t, to, target_of(rule), strcmp(text, value->text) == 0 ? value : &made);
}

static void choose(weir_translator *t, const weir_rule *rule, const weir_yaml *value, weir_yaml *to)
{
    char names[WEIR_ERROR_SIZE] = "";
    for (weir_str rest = weir_str_of(rule->choices); rest.len > 0;) {
        weir_str native = weir_str_cut(&rest, ' '), name = weir_str_cut(&native, '=');
        const char *text = weir_words(t, "%.*s", WEIR_STR_ARGS(name));
        if (weir_is_among(value, text)) {
            put_instead(t, rule, value,
                        native.len > 0 ? weir_words(t, "%.*s", WEIR_STR_ARGS(native)) : text, to);
            return;
        }
        weir_append_name(names, sizeof names, text);
    }
    weir_problem(t, value->position, "this %s is not supported; choose from: %s", value->key,
                 names);
}

static void copy(weir_translator *t, const weir_rule *rule, const weir_yaml *value, weir_yaml *to)
{
    if (rule->suffix != NULL) value = weir_join(t, value, weir_make_text(t, rule->suffix));
    weir_put(t, to, target_of(rule), value);
}

static void put_milliseconds(weir_translator *t, const weir_rule *rule, const weir_yaml *value,
                             weir_yaml *to)
{
    if (!weir_expect(t, value, WEIR_YAML_SCALAR)) return;
    uint64_t ns = weir_read_duration_ns(t, value, 0);
    uint64_t ms = ns / WEIR_MILLISECOND_NS + (ns % WEIR_MILLISECOND_NS != 0);
    put_instead(t, rule, value, weir_words(t, "%" PRIu64, ms), to);
}

static void apply(weir_translator *t, const weir_rule *rule, const weir_yaml *value, weir_yaml *to)
{
    weir_position at = value->key_position, outer = t->position;
    t->position = at;
    switch (rule->kind) {
    case WEIR_RULE_COPY: copy(t, rule, value, to); break;
    case WEIR_RULE_CHOICE: choose(t, rule, value, to); break;
    case WEIR_RULE_MILLISECONDS: put_milliseconds(t, rule, value, to); break;
    case WEIR_RULE_BLOCK:
        weir_apply_rules(t, rule->table, value, weir_open(t, to, target_of(rule), WEIR_YAML_MAP));
        break;
    case WEIR_RULE_FLATTEN: weir_apply_rules(t, rule->table, value, to); break;
    case WEIR_RULE_CALL: rule->call(t, value, to); break;
    case WEIR_RULE_WARN:
        weir_caution(t, at, "%s has no effect: %s", rule->key, rule->reason);
        break;
    case WEIR_RULE_REFUSE:
        weir_problem(t, at, "%s is not supported: %s", rule->key, rule->reason);
        break;
    case WEIR_RULE_SHARED:
    case WEIR_RULE_PASS: break;
    }
    t->position = outer;
}

static void put_fallbacks(weir_translator *t, const weir_rule *rule, weir_yaml *to)
{
    for (; !is_end(rule); rule++) {
        if (rule->kind == WEIR_RULE_SHARED) put_fallbacks(t, rule->table, to);
        if (rule->fallback != NULL && weir_setting(to, target_of(rule)) == NULL)
            weir_put_text(t, to, target_of(rule), rule->fallback);
    }
}

void weir_apply_rules(weir_translator *t, const weir_rule *table, const weir_yaml *block,
                      weir_yaml *to)
{
    bool has_keys =
        block != NULL && block->kind != WEIR_YAML_NULL && weir_expect(t, block, WEIR_YAML_MAP);
    for (const weir_yaml *item = has_keys ? block->first : NULL; item != NULL; item = item->next) {
        weir_suggestion nearest = {.typed = weir_str_of(item->key)};
        const weir_rule *rule = find_rule(table, &nearest);
        if (rule == NULL)
            refuse_key(t, item, nearest.best);
        else if (rule->is_guard && weir_is_blank(item))
            weir_problem(t, item->key_position,
                         "%s is empty; fill it in, or remove it to go without", item->key);
        else if (!is_unset(rule, item))
            apply(t, rule, item, to);
    }
    put_fallbacks(t, table, to);
}

void weir_apply_rules_to_each(weir_translator *t, const weir_rule *table, const weir_yaml *list,
                              weir_yaml *to)
{
    if (!weir_expect(t, list, WEIR_YAML_LIST)) return;
    weir_position outer = t->position;
    for (const weir_yaml *item = list->first; item != NULL; item = item->next) {
        t->position = item->position;
        weir_apply_rules(t, table, item, weir_push(t, to, weir_make(t, WEIR_YAML_MAP)));
    }
    t->position = outer;
}

/* The Collector's processors. */
#include "config/collector/translator.h"

/* ---- batch ---- */

/* A sender waits while its data is batched, and most send one request at a time. */
#define MAX_BATCH_WAIT_NS (200 * WEIR_MILLISECOND_NS)

void weir_size_batches(weir_translator *t, const weir_yaml *timeout, weir_yaml *sizes,
                       weir_yaml *config)
{
    if (weir_read_duration_ns(t, timeout, 0) <= MAX_BATCH_WAIT_NS || t->part->stores)
        weir_put(t, config, "max_batch_duration", timeout);
    else
        weir_caution(t, timeout->key_position,
                     "%s is shortened to 200ms, since senders wait while their data is batched",
                     timeout->key);
    weir_put(t, config, "otlp", sizes);
    weir_put(t, config, "otap", sizes);
}

static const weir_rule batch_rules[] = {
    {"timeout", WEIR_PASS},
    {"send_batch_size", .to = "otlp/min_size", .fallback = "8192"},
    {"send_batch_max_size", .to = "otlp/max_size", WEIR_UNLESS_ZERO},
    {"metadata_keys", WEIR_CALL(weir_need_headers)},
    {"metadata_cardinality_limit", WEIR_WARN("the byte budget bounds what is being batched")},
    {0},
};

static void finish_batch(weir_translator *t, weir_part *part)
{
    weir_yaml *sizes = weir_setting(part->config, "otlp");
    weir_put_text(t, sizes, "sizer", "items");
    weir_size_batches(t, weir_setting(part->settings, "timeout"), sizes, part->config);
}

/* ---- memory_limiter ---- */

#define SHARE_OF_CGROUP "without limit_mib, the byte budget is at most 80% of the cgroup's limit"

static const weir_rule memory_limiter_rules[] = {
    {"limit_mib", WEIR_PASS},
    {"spike_limit_mib", WEIR_PASS},
    {"limit_percentage", WEIR_WARN(SHARE_OF_CGROUP), WEIR_UNLESS_ZERO},
    {"spike_limit_percentage", WEIR_PASS},
    {"check_interval", WEIR_PASS},
    {"min_gc_interval_when_soft_limited", WEIR_PASS},
    {"min_gc_interval_when_hard_limited", WEIR_PASS},
    {0},
};

/* It limits the whole process, so the lowest of several counts. */
static void limit_memory(weir_translator *t, weir_part *part)
{
    const weir_yaml *spike_setting = weir_setting(part->settings, "spike_limit_mib");
    size_t limit = weir_read_count(t, weir_setting(part->settings, "limit_mib"), 0);
    size_t spike = weir_read_count(t, spike_setting, 0);
    if (limit > 0 && spike >= limit)
        weir_problem(t, spike_setting->position, "spike_limit_mib must be less than limit_mib");
    if (limit == 0 && weir_setting(part->settings, "limit_percentage") == NULL)
        weir_problem(t, t->position, "needs limit_mib or limit_percentage");

    weir_yaml *policy =
        weir_open(t, t->document, "policies/resources/memory_limiter", WEIR_YAML_MAP);
    weir_put_text(t, policy, "mode", "enforce");
    if (limit == 0 || (t->memory_limit_mib > 0 && t->memory_limit_mib < limit)) return;
    t->memory_limit_mib = limit;
    weir_put_text(t, policy, "soft_limit",
                  weir_words(t, "%zuMiB", limit - (spike ? spike : limit / 5)));
    weir_put_text(t, policy, "hard_limit", weir_words(t, "%zuMiB", limit));
}

/* ---- attributes and resource ---- */

/* The Collector gives a type to what a lone placeholder brings in, in quotes or not, and to no
 * other text that has a placeholder. */
static void copy_typed(weir_translator *t, const weir_yaml *value, weir_yaml *to)
{
    if (value->kind == WEIR_YAML_NULL || !weir_expect(t, value, WEIR_YAML_SCALAR)) return;
    weir_yaml *copy = weir_put(t, to, "value", value);
    const char *written = value->unexpanded, *end = written ? strchr(written, '}') : NULL;
    if (copy != NULL && end != NULL)
        copy->quoted = strncmp(written, "${", 2) != 0 || end[1] != '\0';
}

static const weir_rule action_rules[] = {
    {"action", WEIR_CHOICE("insert update upsert delete hash extract convert")},
    {"key"},
    {"value", WEIR_CALL(copy_typed), .even_if_empty = true},
    {"pattern"},
    {"from_attribute"},
    {"converted_type", WEIR_CHOICE("int double string")},
    {"from_context", WEIR_REFUSE("a request's headers cannot become attributes")},
    {"default_value", WEIR_REFUSE("follow the action with an insert")},
    {0},
};

static void list_actions(weir_translator *t, const weir_yaml *list, weir_yaml *to)
{
    weir_apply_rules_to_each(t, action_rules, list, weir_open(t, to, "actions", WEIR_YAML_LIST));
}

static const weir_rule attribute_match_rules[] = {
    {"key"},
    {"value", WEIR_CALL(copy_typed), .even_if_empty = true},
    {0},
};

static void list_matches(weir_translator *t, const weir_yaml *list, weir_yaml *to)
{
    weir_apply_rules_to_each(t, attribute_match_rules, list,
                             weir_open(t, to, list->key, WEIR_YAML_LIST));
}

static const weir_rule match_rules[] = {
    {"match_type", WEIR_CHOICE("strict regexp")},
    {"regexp", WEIR_PASS},
    {"services"},
    {"span_names"},
    {"span_kinds"},
    {"metric_names"},
    {"log_bodies"},
    {"log_severity_texts"},
    {"log_severity_number", WEIR_BLOCK(WEIR_RULES({"min"}, {"match_undefined"}))},
    {"attributes", WEIR_CALL(list_matches)},
    {"resources", WEIR_CALL(list_matches)},
    {"libraries", WEIR_REFUSE("test instrumentation_scope in OPL, in the native form")},
    {0},
};

static const weir_rule attributes_rules[] = {
    {"actions", WEIR_CALL(list_actions)},
    {"include", WEIR_BLOCK(match_rules)},
    {"exclude", WEIR_BLOCK(match_rules)},
    {0},
};

static void apply_to_items(weir_translator *t, weir_part *part)
{
    weir_put_text(t, part->config, "apply_to", "items");
}

static void apply_to_resource(weir_translator *t, weir_part *part)
{
    weir_put_text(t, part->config, "apply_to", "resource");
}

const weir_part_type weir_collector_processors[] = {
    {"attributes", "processor:attribute", attributes_rules, apply_to_items},
    {"batch", "processor:batch", batch_rules, finish_batch},
    {"memory_limiter", NULL, memory_limiter_rules, limit_memory},
    {"resource", "processor:attribute", WEIR_RULES({"attributes", WEIR_CALL(list_actions)}),
     apply_to_resource},
    {0},
};

/* An exporter's `sending_queue` and `retry_on_failure` become nodes in front of it:
 *
 *     with storage:  queue/ID (durable_buffer, which also retries) -> batch/ID -> exporter/ID
 *     without:                                          batch/ID -> retry/ID -> exporter/ID
 *
 * A queue in memory gets no node, since it would answer senders for data that a crash loses. Its
 * sizes only bound what is in flight. */
#include "config/collector/translator.h"

const weir_rule weir_queue_and_retry_rules[] = {
    {"sending_queue", WEIR_PASS},
    {"retry_on_failure", WEIR_PASS},
    {0},
};

static const weir_rule queue_rules[] = {
    {"enabled", WEIR_PASS},         {"storage", WEIR_PASS},
    {"queue_size", WEIR_PASS},      {"num_consumers", WEIR_PASS},
    {"batch", WEIR_PASS},           {"sizer", WEIR_CHOICE("requests items bytes")},
    {"wait_for_result", WEIR_PASS}, {"block_on_overflow", WEIR_PASS},
    {"blocking", WEIR_PASS},        {0},
};

static const weir_rule batch_rules[] = {
    {"flush_timeout", WEIR_PASS},
    {"sizer", WEIR_CHOICE("items bytes")},
    {"min_size", .fallback = "8192"},
    {"max_size", WEIR_UNLESS_ZERO},
    {0},
};

static const weir_rule retry_rules[] = {
    {"enabled", WEIR_PASS},
    {"initial_interval", WEIR_UNLESS_ZERO},
    {"max_interval", WEIR_UNLESS_ZERO},
    {"multiplier", WEIR_UNLESS_ZERO},
    {"max_elapsed_time", WEIR_UNLESS_ZERO},
    {"randomization_factor", WEIR_WARN("each wait is shortened at random by up to half"),
     .unless = "0.5"},
    {0},
};

#define KEPT_ON_DISK "a disk buffer retries until the data is delivered"

static const weir_rule stored_retry_rules[] = {
    {"enabled", WEIR_WARN(KEPT_ON_DISK), .unless = "true"},
    {"max_elapsed_time", WEIR_WARN(KEPT_ON_DISK), WEIR_UNLESS_ZERO},
    {"initial_interval", .to = "initial_retry_interval", WEIR_UNLESS_ZERO},
    {"max_interval", .to = "max_retry_interval", WEIR_UNLESS_ZERO},
    {"multiplier", .to = "retry_multiplier", WEIR_UNLESS_ZERO},
    {WEIR_SHARED(retry_rules)},
    {0},
};

static void add_disk_buffer(weir_translator *t, weir_part *part, const weir_yaml *queue)
{
    part->stores = true;
    weir_yaml *config = weir_add_stage(t, part->before, "queue", "processor:durable_buffer");
    const weir_part *storage =
        weir_find_extension(t, weir_setting(queue, "storage"), "file_storage");
    char *name = weir_arena_format(t->arena, "/exporter_%s", part->id);
    t->out_of_memory |= name == NULL;
    if (storage != NULL && name != NULL) {
        for (char *slash = name + 1; (slash = strchr(slash, '/')) != NULL;)
            *slash = '~';
        weir_put(t, config, "path",
                 weir_join(t, weir_setting(storage->config, "directory"), weir_make_text(t, name)));
    }
    const weir_yaml *size = weir_setting(queue, "queue_size");
    if (weir_is_among(weir_setting(queue, "sizer"), "bytes"))
        weir_put(t, config, "retention_size_cap", size);
    else if (size != NULL)
        weir_caution(t, size->key_position,
                     "queue_size has no effect: a disk buffer holds 10 GiB, or with `sizer: bytes` "
                     "that many");
    weir_apply_rules(t, stored_retry_rules, weir_setting(part->settings, "retry_on_failure"),
                     config);
}

static void add_batch(weir_translator *t, weir_part *part, const weir_yaml *queue)
{
    const weir_yaml *batch = weir_yaml_get(queue, "batch");
    if (batch == NULL || batch->kind == WEIR_YAML_NULL) return;
    weir_yaml *sizes = weir_make(t, WEIR_YAML_MAP);
    weir_put_text(t, sizes, "sizer",
                  weir_is_among(weir_setting(queue, "sizer"), "bytes") ? "bytes" : "items");
    weir_apply_rules(t, batch_rules, batch, sizes);
    weir_size_batches(t, weir_setting(batch, "flush_timeout"), sizes,
                      weir_add_stage(t, part->before, "batch", "processor:batch"));
}

/* Every node's inbox has one size, so the smallest queue sets it. */
static void bound_inboxes(weir_translator *t, const weir_yaml *queue, weir_yaml *retry)
{
    const weir_yaml *size = weir_setting(queue, "queue_size");
    if (size == NULL) return;
    if (weir_is_among(weir_setting(queue, "sizer"), "items bytes")) {
        weir_caution(t, size->key_position,
                     "queue_size has no effect: only `sizer: requests` and the byte budget bound a "
                     "queue in memory");
        return;
    }
    size_t count = weir_read_count(t, size, 0);
    if (t->queue_size == 0 || count < t->queue_size) {
        t->queue_size = count;
        weir_put(t, t->document, "policies/channel_capacity/pdata", size);
    }
    weir_put(t, retry, "max_waiting", size);
}

void weir_add_queue(weir_translator *t, weir_part *part, bool remote)
{
    const weir_yaml *queue = weir_setting(part->settings, "sending_queue");
    const weir_yaml *retry = weir_setting(part->settings, "retry_on_failure");
    weir_apply_rules(t, queue_rules, queue, NULL);
    if (!weir_read_flag(t, weir_setting(queue, "enabled"), true)) queue = NULL;

    if (remote) weir_put(t, part->config, "max_in_flight", weir_setting(queue, "num_consumers"));
    if (weir_setting(queue, "storage") != NULL) add_disk_buffer(t, part, queue);
    add_batch(t, part, queue);
    if (part->stores) return;

    weir_yaml *config = NULL;
    if (remote && weir_read_flag(t, weir_setting(retry, "enabled"), true))
        config = weir_add_stage(t, part->before, "retry", "processor:retry");
    weir_apply_rules(t, retry_rules, retry, config);
    bound_inboxes(t, queue, config);
}

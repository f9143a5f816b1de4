#include "nodes/receivers/kafka/config.h"

#include "nodes/common/dead_letter.h"

static const weir_choice resets[] = {{"earliest", WEIR_RESET_EARLIEST},
                                     {"latest", WEIR_RESET_LATEST},
                                     {"error", WEIR_RESET_ERROR},
                                     {0}};
static const weir_choice isolations[] = {{"read_uncommitted", 0}, {"read_committed", 1}, {0}};

static const weir_option source_options[] = {
    {"topics", WEIR_FIELD(STRINGS, weir_kafka_source, topics), .required = true,
     .help = "The topics to read. One that starts with ^ is a regular expression."},
    {"exclude_topics", WEIR_FIELD(STRINGS, weir_kafka_source, excluded_topics),
     .help = "Regular expressions for those among them to leave unread."},
    {"encoding", WEIR_FIELD(ENUM, weir_kafka_source, encoding), .default_text = "otlp_proto",
     WEIR_CHOICES(WEIR_KAFKA_BATCH_ENCODINGS, {"plaintext", WEIR_KAFKA_TEXT},
                  {"raw", WEIR_KAFKA_RAW}, {"syslog", WEIR_KAFKA_SYSLOG}),
     .help = "The form of messages whose header names none. The last three are for logs, and make "
             "one record of each message."},
    {0},
};

static const weir_option commit_options[] = {
    {"mode", WEIR_FIELD(ENUM, weir_consumer_config, commit_mode), .default_text = "manual",
     WEIR_CHOICES({"manual", WEIR_COMMIT_SETTLED}, {"auto", WEIR_COMMIT_READ}),
     .help = "Commit a message once it is settled, or with `auto` once it is read, so that a crash "
             "loses it."},
    {"interval_ms", WEIR_FIELD(COUNT, weir_consumer_config, commit_interval_ms),
     .default_text = "1000", .min = "1", .max = "86400000",
     .help = "How often progress is committed. A crash repeats about this much."},
    {0},
};

static const weir_option nack_options[] = {
    {"mode", WEIR_FIELD(ENUM, weir_consumer_config, nack_mode), .default_text = "replay",
     WEIR_CHOICES({"replay", WEIR_NACK_REPLAY}, {"commit_and_skip", WEIR_NACK_SKIP}),
     .help = "Send the message again until it is delivered, or treat it as refused for good."},
    {"initial_backoff_ms", WEIR_FIELD(COUNT, weir_consumer_config, initial_backoff_ms),
     .default_text = "1000", .min = "1", .max = "86400000",
     .help = "The wait after the first failure. It doubles with each."},
    {"max_backoff_ms", WEIR_FIELD(COUNT, weir_consumer_config, max_backoff_ms),
     .default_text = "30000", .min = "1", .max = "86400000", .help = "The longest wait."},
    {"pause_after", WEIR_FIELD(COUNT, weir_consumer_config, pause_after), .default_text = "4",
     .min = "1",
     .help = "Pause a partition after this many failures, until all that failed is delivered."},
    {0},
};

static const weir_option attribute_options[] = {
    {"key", WEIR_FIELD(STRING, weir_header_attribute, key), .required = true,
     .help = "The attribute to set."},
    {"value_type", WEIR_FIELD(ENUM, weir_header_attribute, type), .default_text = "string",
     WEIR_CHOICES({"string", WEIR_TYPE_STRING}, {"bool", WEIR_TYPE_BOOL}, {"int", WEIR_TYPE_INT},
                  {"float", WEIR_TYPE_DOUBLE}),
     .help = "A value that is not of this type is left out."},
    {0},
};

const weir_option weir_consumer_options[] = {
    {WEIR_FIELD(SHARED, weir_consumer_config, kafka), .table = weir_kafka_option_table},
    {"group_id", WEIR_FIELD(STRING, weir_consumer_config, group_id), .required = true,
     .help = "The consumer group. Each core is one member."},
    {"logs", WEIR_FIELD(BLOCK, weir_consumer_config, sources[WEIR_LOGS]), .table = source_options,
     .help = "Where logs come from."},
    {"traces", WEIR_FIELD(BLOCK, weir_consumer_config, sources[WEIR_TRACES]),
     .table = source_options, .help = "Where traces come from."},
    {"metrics", WEIR_FIELD(BLOCK, weir_consumer_config, sources[WEIR_METRICS]),
     .table = source_options, .help = "Where metrics come from."},
    {"auto_offset_reset", WEIR_FIELD(ENUM, weir_consumer_config, offset_reset),
     .default_text = "earliest", .choices = resets,
     .help = "Where to start in a partition for which the group has no valid offset."},
    {"commit", .kind = WEIR_OPTION_BLOCK, .table = commit_options,
     .help = "How offsets are committed."},
    {"transient_nack", .kind = WEIR_OPTION_BLOCK, .table = nack_options,
     .help = "What happens after a retryable failure."},
    {"max_in_flight", WEIR_FIELD(COUNT, weir_consumer_config, max_in_flight),
     .default_text = "4096", .min = "1",
     .help = "How many messages each core has read and not yet settled."},
    {"timeout_ms", WEIR_FIELD(COUNT, weir_consumer_config, timeout_ms), .default_text = "300000",
     .min = "1", .max = "86400000", .help = "Send a message again if it has no outcome by then."},
    {"revoke_timeout_ms", WEIR_FIELD(COUNT, weir_consumer_config, revoke_timeout_ms),
     .default_text = "10000", .max = "240000",
     .help = "How long a rebalance or a shutdown waits for messages in flight."},
    {"lag_refresh_interval_ms", WEIR_FIELD(COUNT, weir_consumer_config, lag_interval_ms),
     .default_text = "5000", .min = "10", .max = "120000",
     .help = "How often the brokers are asked for the lag."},
    {"resource_attrs_from_headers", WEIR_FIELD(YAML, weir_consumer_config, attributes_yaml),
     .table = attribute_options, .help = "Headers to copy to every resource, by their names."},
    {"group_instance_id", WEIR_FIELD(STRING, weir_consumer_config, instance_id),
     .help = "Makes a static member, which can restart without a rebalance. With several cores, "
             "each adds its number."},
    {"rebalance_strategy", WEIR_FIELD(ENUM, weir_consumer_config, strategy),
     .default_text = "cooperative_sticky",
     WEIR_CHOICES({"cooperative_sticky", 0}, {"range", 1}, {"round_robin", 2}),
     .help = "How the group divides partitions. All of its members must agree."},
    {"session_timeout_ms", WEIR_FIELD(COUNT, weir_consumer_config, session_timeout_ms),
     .default_text = "10000", .min = "1", .max = "300000",
     .help = "A silent member loses its partitions after this long."},
    {"heartbeat_interval_ms", WEIR_FIELD(COUNT, weir_consumer_config, heartbeat_interval_ms),
     .default_text = "3000", .min = "1", .max = "300000", .help = "The time between heartbeats."},
    {"isolation_level", WEIR_FIELD(ENUM, weir_consumer_config, isolation),
     .default_text = "read_uncommitted", .choices = isolations,
     .help = "Whether to read messages of open and aborted transactions."},
    {"prefetch_size", WEIR_FIELD(SIZE, weir_consumer_config, prefetch_bytes),
     .default_text = "64MiB", .min = "1KiB", .max = "1GiB",
     .help = "How much librdkafka reads ahead for each core, outside the byte budget."},
    {"min_fetch_bytes", WEIR_FIELD(SIZE, weir_consumer_config, min_fetch_bytes),
     .default_text = "1", .min = "1", .max = "100000000",
     .help = "A broker waits until it has this much to answer."},
    {"max_fetch_wait_ms", WEIR_FIELD(COUNT, weir_consumer_config, max_fetch_wait_ms),
     .default_text = "250", .max = "300000", .help = "The longest that it waits."},
    {"max_fetch_bytes", WEIR_FIELD(SIZE, weir_consumer_config, max_fetch_bytes),
     .default_text = "1MiB", .min = "1000", .max = "1000000000",
     .help = "The size of a broker's answer, unless one message is larger."},
    {"max_partition_fetch_bytes", WEIR_FIELD(SIZE, weir_consumer_config, max_partition_fetch_bytes),
     .default_text = "1MiB", .min = "1", .max = "1000000000",
     .help = "The same for one partition."},
    {"consumer_config", WEIR_FIELD(STRING_MAP, weir_consumer_config, kafka.overrides),
     .help = "librdkafka's own properties, which override what the other keys set."},
    {"enable_idempotency",
     WEIR_IGNORED("weir retries from memory, and reads no offset twice itself")},
    {0},
};

weir_status weir_consumer_signal(const weir_consumer_config *config, const char *topic,
                                 weir_signal *out, weir_error *err)
{
    for (*out = 0; *out < WEIR_SIGNAL_COUNT; ++*out) {
        const weir_kafka_source *source = &config->sources[*out];
        bool included, excluded;
        WEIR_TRY(weir_topic_set_has(&source->included, weir_str_of(topic), &included, err));
        WEIR_TRY(weir_topic_set_has(&source->excluded, weir_str_of(topic), &excluded, err));
        if (included && !excluded) break;
    }
    return WEIR_OK;
}

static weir_status check_source(weir_consumer_config *config, weir_signal signal,
                                const weir_yaml *block, weir_arena *arena, weir_error *err)
{
    weir_kafka_source *source = &config->sources[signal];
    if (signal != WEIR_LOGS && source->encoding >= WEIR_KAFKA_TEXT)
        return weir_option_fail(err, block, "encoding", "that one is only for logs");
    if (weir_topic_set_add(&source->included, source->topics, WEIR_TOPIC_SUBSCRIPTION, arena,
                           err) != WEIR_OK)
        return weir_option_fail(err, block, "topics", "%s", err->message);
    if (weir_topic_set_add(&source->excluded, source->excluded_topics, WEIR_TOPIC_PATTERN, arena,
                           err) != WEIR_OK)
        return weir_option_fail(err, block, "exclude_topics", "%s", err->message);

    for (size_t i = 0; i < source->topics.count; i++) {
        weir_signal first;
        WEIR_TRY(weir_consumer_signal(config, source->topics.items[i], &first, err));
        if (first < signal && source->topics.items[i][0] != '^')
            return weir_option_fail(err, block, "topics", "%s is already read as %s",
                                    source->topics.items[i], weir_signal_name(first));
    }
    return WEIR_OK;
}

static weir_status read_attributes(weir_consumer_config *config, weir_option_reader *reader,
                                   weir_error *err)
{
    const weir_yaml *map = config->attributes_yaml;
    if (map == NULL) return WEIR_OK;
    if (map->kind != WEIR_YAML_MAP)
        return weir_yaml_fail(err, map, "resource_attrs_from_headers must be a map, not %s",
                              weir_yaml_kind_name(map->kind));
    weir_header_attribute *items = weir_arena_zeroed(reader->arena, map->count, sizeof *items);
    if (items == NULL) return weir_fail_memory(err);
    config->attributes.items = items;
    for (const weir_yaml *entry = map->first; entry != NULL; entry = entry->next) {
        weir_header_attribute *item = &items[config->attributes.count++];
        item->header = entry->key;
        WEIR_TRY(weir_options_parse(reader, attribute_options, entry, item, err));
    }
    return WEIR_OK;
}

static weir_status check_properties(weir_component *component, weir_option_reader *reader,
                                    weir_error *err)
{
    static const char *const strategies[] = {"cooperative-sticky", "range", "roundrobin"};
    weir_consumer_config *config = component->config;
    const weir_kafka_property properties[] = {
        {"group.id", config->group_id},
        {"auto.offset.reset", resets[config->offset_reset].name, .reserved = true},
        {"partition.assignment.strategy", strategies[config->strategy]},
        {"session.timeout.ms", .number = config->session_timeout_ms},
        {"heartbeat.interval.ms", .number = config->heartbeat_interval_ms},
        {"isolation.level", isolations[config->isolation].name},
        {"fetch.min.bytes", .number = config->min_fetch_bytes},
        {"fetch.wait.max.ms", .number = config->max_fetch_wait_ms},
        {"fetch.max.bytes", .number = config->max_fetch_bytes},
        {"message.max.bytes", .number = config->max_fetch_bytes}, /* It may not be larger. */
        {"max.partition.fetch.bytes", .number = config->max_partition_fetch_bytes},
        {"queued.max.messages.kbytes", .number = config->prefetch_bytes / WEIR_KIB},
        {"fetch.queue.backoff.ms", "10", .optional = true},
        {"topic.metadata.refresh.interval.ms", "30000"}, /* New topics are found this soon. */
        /* The library commits only offsets that we have stored, and holds back while the group is
         * rebalancing, when a commit of our own would cost the member its partitions. */
        {"enable.auto.offset.store", "false", .reserved = true},
        {"enable.auto.commit", "true", .reserved = true},
        {"auto.commit.enable", "", .reserved = true},
        {"enable.partition.eof", "true", .reserved = true},
        {"auto.commit.interval.ms", .number = config->commit_interval_ms},
        {0},
    };
    return weir_kafka_config_check(&config->kafka, component, properties, "consumer_config", reader,
                                   err);
}

weir_status weir_consumer_check(weir_component *component, weir_option_reader *reader,
                                weir_error *err)
{
    weir_consumer_config *config = component->config;
    size_t topics = 0;
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        const weir_yaml *block = weir_yaml_get(component->spec->config, weir_signal_name(signal));
        WEIR_TRY(check_source(config, signal, block, reader->arena, err));
        topics += config->sources[signal].topics.count;
    }
    if (topics == 0)
        return weir_fail_at(err, component->spec->position,
                            "%s needs topics under logs, traces or metrics", component->name);
    if (config->group_id[0] == '\0')
        return weir_component_fail(err, component, "group_id", "it is empty");
    if (config->heartbeat_interval_ms >= config->session_timeout_ms)
        return weir_component_fail(err, component, "heartbeat_interval_ms",
                                   "it must be less than session_timeout_ms");
    WEIR_TRY(read_attributes(config, reader, err));
    WEIR_TRY(weir_dead_letter_check(component, err));
    return check_properties(component, reader, err);
}

void weir_consumer_release(void *memory)
{
    weir_consumer_config *config = memory;
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        weir_topic_set_release(&config->sources[signal].included);
        weir_topic_set_release(&config->sources[signal].excluded);
    }
    weir_kafka_config_release(&config->kafka);
}

#include "nodes/exporters/kafka/config.h"

enum { ACKS_NONE, ACKS_ONE, ACKS_ALL };

static const weir_choice compressions[] = {{"none", 0}, {"gzip", 1}, {"snappy", 2},
                                           {"lz4", 3},  {"zstd", 4}, {0}};

static weir_status check_topic(const void *member, weir_error *err)
{
    return weir_kafka_topic_check(weir_str_of(*(const char *const *)member), err);
}

static const weir_option route_options[] = {
    {"topic", WEIR_FIELD(STRING, weir_kafka_route, topic), .required = true, .check = check_topic,
     .help = "The topic to write to."},
    {"encoding", WEIR_FIELD(ENUM, weir_kafka_route, encoding), .default_text = "otlp_proto",
     WEIR_CHOICES(WEIR_KAFKA_BATCH_ENCODINGS), .help = "The form of messages."},
    {"partition_by", WEIR_FIELD(ENUM, weir_kafka_route, partition_by), .default_text = "none",
     WEIR_CHOICES({"none", WEIR_PARTITION_ANY}, {"trace_id", WEIR_PARTITION_BY_TRACE},
                  {"resource", WEIR_PARTITION_BY_RESOURCE}),
     .help = "Keep the records of one trace, or with equal resource attributes, in one partition."},
    {"partition_key", WEIR_FIELD(STRING, weir_kafka_route, key_text),
     .help =
         "Keep the records, or a metric's points, for which this OPL expression is equal in one "
         "partition."},
    {"partition_by_transport_headers", WEIR_FIELD(BOOL, weir_kafka_route, partition_by_headers),
     .default_text = "false", .help = "Keep batches with equal captured headers in one partition."},
    {"topic_from_transport_header", WEIR_FIELD(STRING, weir_kafka_route, topic_header),
     .help = "A captured header that names the topic, in the batches that have it."},
    {"allowed_topics", WEIR_FIELD(STRINGS, weir_kafka_route, allowed_names),
     .help = "The topics that the header may name. With neither list, it may name any."},
    {"allowed_topics_regex", WEIR_FIELD(STRINGS, weir_kafka_route, allowed_patterns),
     .help = "More of them, as patterns that must match the whole name."},
    {0},
};

const weir_option weir_producer_options[] = {
    {WEIR_FIELD(SHARED, weir_producer_config, kafka), .table = weir_kafka_option_table},
    {"logs", WEIR_FIELD(BLOCK, weir_producer_config, routes[WEIR_LOGS]), .table = route_options,
     .help = "Where logs go."},
    {"traces", WEIR_FIELD(BLOCK, weir_producer_config, routes[WEIR_TRACES]), .table = route_options,
     .help = "Where traces go."},
    {"metrics", WEIR_FIELD(BLOCK, weir_producer_config, routes[WEIR_METRICS]),
     .table = route_options, .help = "Where metrics go."},
    {"required_acks", WEIR_FIELD(ENUM, weir_producer_config, required_acks), .default_text = "all",
     WEIR_CHOICES({"all", ACKS_ALL}, {"one", ACKS_ONE}, {"none", ACKS_NONE}),
     .help = "Which replicas must have a message before it is acked. Only `all` is idempotent, and "
             "survives the loss of a broker."},
    {"timeout_ms", WEIR_FIELD(COUNT, weir_producer_config, timeout_ms), .default_text = "20000",
     .min = "1", .max = "900000", .help = "Nack a message that is not written after this long."},
    {"compression", WEIR_FIELD(ENUM, weir_producer_config, compression), .default_text = "none",
     .choices = compressions, .help = "Kafka's own compression. OTAP is compressed already."},
    {"max_message_bytes", WEIR_FIELD(SIZE, weir_producer_config, max_message_bytes),
     .default_text = "1000000", .min = "1000", .max = "1000000000",
     .help = "Split a batch whose message would be larger, before Kafka's compression."},
    {"linger_ms", WEIR_FIELD(COUNT, weir_producer_config, linger_ms), .default_text = "5",
     .max = "900000", .help = "How long a message waits for others to share its request."},
    {"max_in_flight", WEIR_FIELD(COUNT, weir_producer_config, max_in_flight), .default_text = "256",
     .min = "1", .max = "100000", .help = "How many messages each core has awaiting a report."},
    {"allow_auto_create_topics", WEIR_FIELD(BOOL, weir_producer_config, create_topics),
     .default_text = "true", .help = "Ask the broker to create a topic that is missing."},
    {"producer_config", WEIR_FIELD(STRING_MAP, weir_producer_config, kafka.overrides),
     .help = "librdkafka's own properties, which override what the other keys set."},
    {"partitioning_strategy",
     WEIR_IGNORED("messages have no key, and weir picks their partitions")},
    {0},
};

static weir_status compile_key(weir_kafka_route *route, weir_signal signal, const weir_yaml *block,
                               weir_pool *pool, weir_error *err)
{
    const weir_yaml *scalar = weir_yaml_get(block, "partition_key");
    weir_opl_subject subject = {1U << signal, .data_points = signal == WEIR_METRICS};
    weir_opl_place place;
    weir_status status = weir_opl_compile_expression(weir_str_of(route->key_text), subject, pool,
                                                     &route->key, &place, err);
    if (status == WEIR_INVALID)
        return weir_fail_within_position(err, status,
                                         weir_yaml_locate(scalar, place.line, place.column));
    if (status != WEIR_OK || weir_opl_is_deterministic(route->key)) return status;
    return weir_option_fail(err, block, "partition_key",
                            "it must depend on the record alone, not on the time or chance");
}

static weir_status check_allowed_topics(weir_kafka_route *route, const weir_yaml *block,
                                        weir_arena *arena, weir_error *err)
{
    const struct {
        const char *key;
        weir_strings texts;
        weir_topic_syntax syntax;
    } lists[] = {{"allowed_topics", route->allowed_names, WEIR_TOPIC_NAME},
                 {"allowed_topics_regex", route->allowed_patterns, WEIR_TOPIC_WHOLE_PATTERN}};
    bool allows_any = route->topic_header != NULL &&
                      route->allowed_names.count + route->allowed_patterns.count == 0;
    for (size_t i = 0; i < WEIR_COUNT_OF(lists); i++) {
        if (allows_any && weir_yaml_get(block, lists[i].key) != NULL)
            return weir_option_fail(err, block, lists[i].key,
                                    "is empty; fill it in, or remove it to allow any topic");
        if (weir_topic_set_add(&route->allowed, lists[i].texts, lists[i].syntax, arena, err) !=
            WEIR_OK)
            return weir_option_fail(err, block, lists[i].key, "%s", err->message);
    }
    return WEIR_OK;
}

static weir_status check_route(weir_kafka_route *route, weir_signal signal, const weir_yaml *block,
                               weir_arena *arena, weir_error *err)
{
    bool by_field = route->partition_by != WEIR_PARTITION_ANY, by_key = route->key_text != NULL;
    if (by_field + by_key + route->partition_by_headers > 1)
        return weir_yaml_fail(err, block,
                              "choose one of partition_by, partition_key and "
                              "partition_by_transport_headers");
    if (signal == WEIR_METRICS && route->partition_by == WEIR_PARTITION_BY_TRACE)
        return weir_option_fail(err, block, "partition_by", "metrics have no trace id");
    if (route->partition_by_headers) route->partition_by = WEIR_PARTITION_BY_HEADERS;
    if (by_key) {
        route->partition_by = WEIR_PARTITION_BY_KEY;
        WEIR_TRY(compile_key(route, signal, block, arena->pool, err));
    }
    return check_allowed_topics(route, block, arena, err);
}

weir_status weir_producer_check(weir_component *component, weir_option_reader *reader,
                                weir_error *err)
{
    weir_producer_config *config = component->config;
    bool any = false;
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        if (config->routes[signal].topic == NULL) continue;
        const weir_yaml *block = weir_yaml_get(component->spec->config, weir_signal_name(signal));
        WEIR_TRY(check_route(&config->routes[signal], signal, block, reader->arena, err));
        any = true;
    }
    if (!any)
        return weir_fail_at(err, component->spec->position,
                            "%s needs a topic under logs, traces or metrics", component->name);
    if (config->linger_ms >= config->timeout_ms)
        return weir_component_fail(err, component, "linger_ms", "it must be less than timeout_ms");

    static const char *const acks[] = {[ACKS_NONE] = "0", [ACKS_ONE] = "1", [ACKS_ALL] = "all"};
    const weir_kafka_property properties[] = {
        {"request.required.acks", acks[config->required_acks], .reserved = true},
        {"acks", "", .reserved = true},
        {"enable.idempotence", config->required_acks == ACKS_ALL ? "true" : "false"},
        {"message.timeout.ms", .number = config->timeout_ms},
        {"compression.codec", compressions[config->compression].name},
        {"message.max.bytes", .number = config->max_message_bytes},
        {"batch.size", .number = config->max_message_bytes},
        {"linger.ms", .number = config->linger_ms},
        {"allow.auto.create.topics", config->create_topics ? "true" : "false"},
        /* Or the library would place messages that have no key without asking. */
        {"sticky.partitioning.linger.ms", "0", .reserved = true},
        {"partitioner", "", .reserved = true},
        {"delivery.report.only.error", "", .reserved = true},
        {"transactional.id", "", .reserved = true},
        {0},
    };
    return weir_kafka_config_check(&config->kafka, component, properties, "producer_config", reader,
                                   err);
}

void weir_producer_release(void *memory)
{
    weir_producer_config *config = memory;
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        weir_opl_plan_destroy(config->routes[signal].key);
        weir_topic_set_release(&config->routes[signal].allowed);
    }
    weir_kafka_config_release(&config->kafka);
}

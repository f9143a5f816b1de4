/* receiver:traffic_generator. Each core makes one batch whenever its timer fires, of the signal
 * that is furthest behind its share. It is a sender like any other: it waits while there is no
 * room, and does not make up more than a second of what it missed. */
#include "engine/node.h"
#include "net/headers.h"
#include "pdata/generate.h"

#include <inttypes.h>

#define MEMORY_WAIT_NS WEIR_MILLISECOND_NS
#define MAX_BACKLOG_NS WEIR_SECOND_NS

enum { BYTES_PER_ITEM = 256 }; /* About right, for asking the byte budget. */

typedef struct resource_set {
    weir_string_map attributes;
    size_t weight;
    weir_generator_shape shape;
} resource_set;

typedef struct generator_config {
    size_t rate; /* Items in a second on each core, or 0 for no limit. */
    size_t max_items, max_batch_items, weights[WEIR_SIGNAL_COUNT];
    bool has_max_items;
    enum { SMOOTH, OPEN } pacing;
    weir_generator_shape shape;
    enum { SEMANTIC_CONVENTIONS, SYNTHETIC } data_source;
    enum { FRESH, PRE_GENERATED } strategy;
    const weir_yaml *registry_path, *resource_attributes, *transport_headers;
    bool counts_acks;

    resource_set *resources; /* At least one. */
    size_t resource_count, resource_weight;
} generator_config;

#define WEIGHT(name, signal, items)                                                   \
    {name, WEIR_FIELD(COUNT, generator_config, weights[signal]), .default_text = "0", \
     .max = "1000000", .help = "The share of " items ". At least one weight must be above 0."}

static const weir_option traffic_options[] = {
    {"signals_per_second", WEIR_FIELD(COUNT, generator_config, rate), .default_text = "30",
     .min = "1", .max = "1000000000",
     .help = "Items in a second, on each core. With null, as many as the pipeline takes."},
    {"max_signal_count", WEIR_FIELD(COUNT, generator_config, max_items),
     WEIR_PRESENT(generator_config, has_max_items), .help = "Each core stops after this many."},
    {"max_batch_size", WEIR_FIELD(COUNT, generator_config, max_batch_items), .default_text = "1000",
     .min = "1", .max = "1000000", .help = "The most items in a batch."},
    WEIGHT("log_weight", WEIR_LOGS, "log records"),
    WEIGHT("trace_weight", WEIR_TRACES, "spans"),
    WEIGHT("metric_weight", WEIR_METRICS, "data points"),
    {"production_mode", WEIR_FIELD(ENUM, generator_config, pacing), .default_text = "smooth",
     WEIR_CHOICES({"smooth", SMOOTH}, {"open", OPEN}),
     .help = "Spread each second's batches over it, or send them all at its start."},
    {"log_body_size_bytes", WEIR_FIELD(SIZE, generator_config, shape.body_bytes), .max = "1MiB",
     WEIR_PRESENT(generator_config, shape.has_body_bytes),
     .help = "The size of each log record's body; 0 leaves it out."},
    {"num_log_attributes", WEIR_FIELD(COUNT, generator_config, shape.log_attributes), .max = "1000",
     WEIR_PRESENT(generator_config, shape.has_log_attributes),
     .help = "Give each log record this many strings in place of its usual attributes."},
    {"num_metric_attributes", WEIR_FIELD(COUNT, generator_config, shape.point_attributes),
     .max = "1000", WEIR_PRESENT(generator_config, shape.has_point_attributes),
     .help = "The same for each data point."},
    {"num_data_points_per_metric", WEIR_FIELD(COUNT, generator_config, shape.points_per_metric),
     .default_text = "1", .min = "1", .max = "1000000", .help = "The points in each metric."},
    {"use_trace_context", WEIR_FIELD(BOOL, generator_config, shape.all_logs_traced),
     .default_text = "false", .help = "Give every log record a trace id, and not one in four."},
    {0},
};

static weir_status check_headers(const void *member, weir_error *err)
{
    const weir_yaml *map = *(const weir_yaml *const *)member;
    for (const weir_yaml *h = map->first; map->kind == WEIR_YAML_MAP && h != NULL; h = h->next) {
        if (h->kind > WEIR_YAML_SCALAR)
            return weir_fail(err, WEIR_INVALID, "%s must have a single value, or none", h->key);
        WEIR_TRY(weir_header_check(weir_header_of(h->key, h->text), err));
    }
    return map->kind == WEIR_YAML_MAP ? WEIR_OK : weir_fail(err, WEIR_INVALID, "expected a map");
}

static const weir_option options[] = {
    {"traffic_config", .kind = WEIR_OPTION_BLOCK, .table = traffic_options, .required = true,
     .help = "What to send, and how fast."},
    {"data_source", WEIR_FIELD(ENUM, generator_config, data_source),
     .default_text = "semantic_conventions",
     WEIR_CHOICES({"semantic_conventions", SEMANTIC_CONVENTIONS}, {"synthetic", SYNTHETIC}),
     .help = "Both give the telemetry of an imaginary web shop; the first also warns of that."},
    {"registry_path", WEIR_FIELD(YAML, generator_config, registry_path),
     .help = "Not used: nothing is fetched."},
    {"generation_strategy", WEIR_FIELD(ENUM, generator_config, strategy), .default_text = "fresh",
     WEIR_CHOICES({"fresh", FRESH}, {"pre_generated", PRE_GENERATED}),
     .help = "Make each batch anew, or send each signal's first batch again and again."},
    {"enable_ack_nack", WEIR_FIELD(BOOL, generator_config, counts_acks),
     .help = "Not needed: every port counts its acks and nacks."},
    {"resource_attributes", WEIR_FIELD(YAML, generator_config, resource_attributes),
     .help =
         "A map of strings to put on every resource, or a list of such maps, which batches take "
         "in turn. An item of the form {attrs: MAP, weight: N} serves N batches in a row."},
    {"transport_headers", WEIR_FIELD(YAML, generator_config, transport_headers),
     .check = check_headers,
     .help = "A map of request headers for each batch to carry. One with no value gets a random "
             "one."},
    {0},
};

typedef struct generator_state {
    weir_node *node;
    weir_generator generator;
    weir_captured *headers;
    weir_batch *repeated[WEIR_SIGNAL_COUNT];
    weir_timer timer;
    uint64_t made[WEIR_SIGNAL_COUNT], items, batches;
    uint64_t origin_ns; /* When the first item was due, were nothing missed. */
} generator_state;

static weir_signal next_signal(const generator_config *config, const generator_state *state)
{
    weir_signal best = WEIR_SIGNAL_COUNT;
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        if (config->weights[signal] == 0) continue;
        if (best == WEIR_SIGNAL_COUNT ||
            (__uint128_t)state->made[signal] * config->weights[best] <
                (__uint128_t)state->made[best] * config->weights[signal])
            best = signal;
    }
    return best;
}

/* No batch holds more than its signal's share of a second. */
static uint32_t next_size(const generator_config *config, const generator_state *state,
                          weir_signal signal)
{
    size_t size = config->max_batch_items, weight = 0;
    for (weir_signal each = 0; each < WEIR_SIGNAL_COUNT; each++)
        weight += config->weights[each];
    if (config->rate > 0) {
        size_t share = config->rate * config->weights[signal] / weight;
        size = WEIR_MIN(size, WEIR_MAX(share, 1));
    }
    if (config->has_max_items) size = WEIR_MIN(size, config->max_items - state->items);
    return (uint32_t)size;
}

static const resource_set *next_resource(const generator_config *config, uint64_t batches)
{
    const resource_set *set = config->resources;
    if (config->strategy == PRE_GENERATED) return set;
    for (size_t turn = batches % config->resource_weight; turn >= set->weight; set++)
        turn -= set->weight;
    return set;
}

static weir_status make_batch(generator_state *state, weir_signal signal, uint32_t items,
                              weir_batch **out, weir_error *err)
{
    weir_node *node = state->node;
    const generator_config *config = node->config;
    weir_batch **repeated = &state->repeated[signal];
    if (*repeated != NULL && (*repeated)->items == items) {
        *out = weir_batch_ref(*repeated);
        return WEIR_OK;
    }
    state->generator.shape = &next_resource(config, state->batches)->shape;
    WEIR_TRY(weir_generate(&state->generator, node->pool, signal, items, weir_node_wall_time(node),
                           out, err));
    if (config->strategy == PRE_GENERATED && *repeated == NULL) *repeated = weir_batch_ref(*out);
    return WEIR_OK;
}

static uint64_t wait_for_next(generator_state *state)
{
    const generator_config *config = state->node->config;
    if (config->rate == 0) return 0;
    uint64_t items = state->items - (config->pacing == OPEN ? state->items % config->rate : 0);
    uint64_t due_ns =
        state->origin_ns + (uint64_t)((__uint128_t)items * WEIR_SECOND_NS / config->rate);
    uint64_t now_ns = weir_node_now(state->node);
    if (now_ns > due_ns + MAX_BACKLOG_NS) state->origin_ns += now_ns - due_ns - MAX_BACKLOG_NS;
    return due_ns > now_ns ? due_ns - now_ns : 0;
}

static void send_next(weir_timer *timer)
{
    generator_state *state = WEIR_CONTAINER_OF(timer, generator_state, timer);
    weir_node *node = state->node;
    const generator_config *config = node->config;
    weir_signal signal = next_signal(config, state);
    uint32_t items = next_size(config, state, signal);
    if (items == 0) return;
    node->awaits_room = !weir_node_can_admit(node);
    if (node->awaits_room) return;
    /* The engine knows of no size, so room for a large batch must be looked for. */
    if (!weir_pool_has_room(node->pool, items * (BYTES_PER_ITEM + config->shape.body_bytes))) {
        weir_node_after(node, timer, MEMORY_WAIT_NS, send_next);
        return;
    }

    weir_batch *batch;
    weir_error err;
    weir_status status = make_batch(state, signal, items, &batch, &err);
    if (status == WEIR_OK &&
        !weir_node_submit(node, batch, &(weir_origin){WEIR_NEVER, state->headers}, NULL))
        status = weir_fail_memory(&err);
    if (status != WEIR_OK) {
        weir_node_log(node, WEIR_LOG_WARN, "cannot make a batch: %s", err.message);
        if (weir_status_is_transient(status))
            weir_node_after(node, timer, MEMORY_WAIT_NS, send_next);
        return;
    }
    state->made[signal] += items;
    state->items += items;
    state->batches++;
    weir_node_after(node, timer, wait_for_next(state), send_next);
}

static void wake(weir_node *node)
{
    send_next(&((generator_state *)node->state)->timer);
}

/* ---- Settings ---- */

static weir_status read_resource(const weir_yaml *item, weir_option_reader *reader,
                                 resource_set *set, weir_error *err)
{
    static const weir_option weighted[] = {
        {"attrs", WEIR_FIELD(STRING_MAP, resource_set, attributes)},
        {"weight", WEIR_FIELD(COUNT, resource_set, weight), .default_text = "1", .min = "1",
         .max = "1000000"},
        {0},
    };
    const weir_yaml *inner = weir_yaml_get(item, "attrs");
    if (inner == NULL || inner->kind != WEIR_YAML_MAP) {
        weir_yaml *wrapped = weir_yaml_new(reader->arena, WEIR_YAML_MAP, item->position);
        if (weir_yaml_add(wrapped, "attrs", weir_yaml_copy(reader->arena, item)) == NULL)
            return weir_fail_memory(err);
        item = wrapped;
    }
    WEIR_TRY(weir_options_parse(reader, weighted, item, set, err));

    weir_generator_attribute *attributes =
        WEIR_ARENA_ARRAY(reader->arena, weir_generator_attribute, set->attributes.count);
    if (attributes == NULL) return weir_fail_memory(err);
    for (size_t i = 0; i < set->attributes.count; i++)
        attributes[i] = (weir_generator_attribute){set->attributes.items[i].key,
                                                   set->attributes.items[i].value};
    set->shape.resource_attributes = attributes;
    set->shape.resource_attribute_count = set->attributes.count;
    return WEIR_OK;
}

static weir_status read_resources(generator_config *config, weir_option_reader *reader,
                                  weir_error *err)
{
    const weir_yaml *item = config->resource_attributes;
    config->resource_count = 1;
    if (item != NULL && item->kind == WEIR_YAML_LIST) {
        config->resource_count = WEIR_MAX(item->count, 1);
        item = item->first;
    }
    config->resources = WEIR_ARENA_ARRAY(reader->arena, resource_set, config->resource_count);
    if (config->resources == NULL) return weir_fail_memory(err);

    for (size_t i = 0; i < config->resource_count; i++) {
        resource_set *set = &config->resources[i];
        *set = (resource_set){.weight = 1, .shape = config->shape};
        if (item != NULL) {
            WEIR_TRY(read_resource(item, reader, set, err));
            item = item->next;
        }
        config->resource_weight += set->weight;
    }
    return WEIR_OK;
}

static weir_status check(weir_component *component, weir_option_reader *reader, weir_error *err)
{
    generator_config *config = component->config;
    const weir_node_config *spec = component->spec;
    if (next_signal(config, &(generator_state){0}) == WEIR_SIGNAL_COUNT)
        return weir_component_fail(err, component, "traffic_config",
                                   "set log_weight, trace_weight or metric_weight above 0");
    const weir_yaml *rate =
        weir_yaml_get(weir_yaml_get(spec->config, "traffic_config"), "signals_per_second");
    if (rate != NULL && rate->kind == WEIR_YAML_NULL) config->rate = 0;

    if (config->data_source == SEMANTIC_CONVENTIONS)
        WEIR_TRY(weir_option_warn(reader, err, options, spec->position,
                                  "weir fetches no semantic conventions, and sends its own "
                                  "synthetic data; set data_source: synthetic to say so"));
    return read_resources(config, reader, err);
}

/* ---- Starting and stopping ---- */

static weir_captured *make_headers(weir_node *node, const weir_yaml *map, weir_arena *arena)
{
    weir_captured_header *items = WEIR_ARENA_ARRAY(arena, weir_captured_header, map->count);
    if (items == NULL) return NULL;
    size_t count = 0;
    for (const weir_yaml *h = map->first; h != NULL; h = h->next) {
        const char *value =
            h->kind == WEIR_YAML_SCALAR
                ? h->text
                : weir_arena_format(arena, "%016" PRIx64, weir_random_next(&node->host->random));
        if (value == NULL) return NULL;
        weir_str name = weir_str_of(h->key);
        items[count++] = (weir_captured_header){name, name, weir_str_of(value)};
    }
    return weir_captured_create(node->pool, items, count);
}

static weir_status start(weir_node *node, weir_error *err)
{
    const generator_config *config = node->config;
    generator_state *state = node->state;
    state->node = node;
    state->generator = weir_generator_on(weir_random_next(&node->host->random));
    state->origin_ns = weir_node_now(node);
    if (config->transport_headers != NULL) {
        weir_arena arena = weir_arena_on(node->pool);
        state->headers = make_headers(node, config->transport_headers, &arena);
        weir_arena_release(&arena);
        if (state->headers == NULL) return weir_fail_memory(err);
    }
    weir_node_after(node, &state->timer, 0, send_next);
    return WEIR_OK;
}

static void drain(weir_node *node)
{
    node->awaits_room = false;
    weir_timer_stop(&((generator_state *)node->state)->timer);
}

static void stop(weir_node *node)
{
    generator_state *state = node->state;
    weir_timer_stop(&state->timer);
    weir_captured_unref(state->headers);
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++)
        weir_batch_unref(state->repeated[signal]);
}

const weir_node_type weir_traffic_generator_receiver = {
    .urn = "urn:otel:receiver:traffic_generator",
    .summary = "Makes up telemetry at a steady rate, for trials and load tests.",
    .options = options,
    .config_size = sizeof(generator_config),
    .state_size = sizeof(generator_state),
    .check = check,
    .start = start,
    .wake = wake,
    .drain = drain,
    .stop = stop,
};

#include "nodes/processors/asap_sketches/plan.h"

#include "base/number.h"

#include <math.h>

#define MIN_SLIDE_NS (10 * WEIR_MILLISECOND_NS)

enum { MAX_PANES_IN_WINDOW = 360, MAX_OPEN_PANES = 16384, MAX_QUANTILES = 128 };
enum { DEFAULT_MAX_SERIES = 100000, DEFAULT_TOP = 10 };

#define UNREAD WEIR_IGNORED("ASAP does not read it either; set width and depth")

static const weir_option param_options[] = {
    {"relative_accuracy", WEIR_FIELD(DOUBLE, weir_plan, params.relative_accuracy),
     .default_text = "0.01", .min = "0.0001", .max = "0.999",
     .help = "DDSketch: the greatest relative error of a quantile."},
    {"k", WEIR_FIELD(DOUBLE, weir_plan, params.k), .default_text = "200", .min = "8",
     .max = "26602", .help = "KLL: the size of its top level."},
    {"seed", WEIR_FIELD(DOUBLE, weir_plan, params.seed), .default_text = "0",
     .help = "KLL: makes its choices repeatable. With 0 they are random."},
    {"precision", WEIR_FIELD(DOUBLE, weir_plan, params.precision), .default_text = "12", .min = "4",
     .max = "18", .help = "HLL: it has 2^precision registers."},
    {"width", WEIR_FIELD(DOUBLE, weir_plan, params.width), .default_text = "2048", .min = "1",
     .max = "1048576", .help = "Counting sketches: columns, rounded up to a power of two."},
    {"depth", WEIR_FIELD(DOUBLE, weir_plan, params.depth), .default_text = "4", .min = "1",
     .max = "64", .help = "Counting sketches: rows, at most 64 / log2(width)."},
    {"epsilon", UNREAD},
    {"delta", UNREAD},
    {"rows", UNREAD},
    {"columns", UNREAD},
    {0},
};

static const weir_option window_options[] = {
    {"size", WEIR_FIELD(YAML, weir_plan, window.size),
     .help = "Replaces window_size, unless it is 0."},
    {"slide", WEIR_FIELD(YAML, weir_plan, window.slide),
     .help = "For sliding windows: the time between their ends. It must divide the size."},
    {"allowed_lateness", WEIR_FIELD(YAML, weir_plan, window.allowed_lateness),
     .help = "How long a window stays open after its end. Later points are dropped. With 0 they "
             "join the open window."},
    {0},
};

static const weir_option matcher_options[] = {
    {"name", WEIR_FIELD(STRING, weir_matcher, name), .default_text = "",
     .help = "An attribute of the point or record. If empty, the metric's or span's name."},
    {"value", WEIR_FIELD(STRING, weir_matcher, value), .default_text = "",
     .help = "The text to compare with."},
    {"op", WEIR_FIELD(ENUM, weir_matcher, op), .default_text = "Equal",
     WEIR_CHOICES({"Equal", WEIR_MATCH_EQUAL}, {"NotEqual", WEIR_MATCH_NOT_EQUAL}),
     .help = "An absent attribute equals nothing."},
    {0},
};

const weir_option weir_plan_option_table[] = {
    {"sketch_type", WEIR_FIELD(ENUM, weir_plan, type), .required = true,
     WEIR_CHOICES({"ddsketch", WEIR_DDSKETCH}, {"kll", WEIR_KLL}, {"hll", WEIR_HLL},
                  {"countsketch", WEIR_COUNT_SKETCH}, {"countminsketch", WEIR_COUNT_MIN},
                  {"KLLSketch", WEIR_KLL}, {"HLLSketch", WEIR_HLL}),
     .help = "The first two give quantiles, hll distinct counts, and the next two frequencies."},
    {"sketch_params", .kind = WEIR_OPTION_BLOCK, .table = param_options,
     .help = "The sketch's size and accuracy."},
    {"window_size", WEIR_FIELD(DURATION, weir_plan, window_size_ns), .min = "10ms", .max = "24h",
     .help = "The length of a window. This or window.size is required."},
    {"mode", WEIR_FIELD(ENUM, weir_plan, mode), .default_text = "Tumbling",
     WEIR_CHOICES({"Tumbling", WEIR_TUMBLING}, {"Sliding", WEIR_SLIDING},
                  {"Batch", WEIR_BY_ARRIVAL}),
     .help = "Batch is Tumbling by the time of arrival, whatever the timestamps."},
    {"window", .kind = WEIR_OPTION_BLOCK, .table = window_options,
     .help = "Each of these is a duration, or a number of milliseconds."},
    {"output_metric_name", WEIR_FIELD(STRING, weir_plan, output_metric_name),
     .help = "The name of every output point. This or metric_name is required."},
    {"metric_name", WEIR_FIELD(STRING, weir_plan, metric_name),
     .help = "Replaces output_metric_name, unless it is empty."},
    {"agg_id", WEIR_FIELD(COUNT, weir_plan, agg_id), .default_text = "0",
     .help =
         "Ties a plan to its envelopes. Those with another id pass through, unless either is 0."},
    {"matchers", WEIR_FIELD(BLOCKS, weir_plan, matchers), .table = matcher_options,
     .help = "Summarise only what passes all of these. The rest passes through."},
    {"aggregate_by", WEIR_FIELD(STRINGS, weir_plan, aggregate_by),
     .help = "The attributes that tell series apart. By default all do, unless group_by is set."},
    {"omit_resource_attrs", WEIR_FIELD(BOOL, weir_plan, omit_resource_attrs),
     .default_text = "false", .help = "Merge across resources, and report none."},
    {"global_aggregation", WEIR_FIELD(BOOL, weir_plan, global_aggregation), .default_text = "false",
     .help = "Merge everything that matches, of whatever metric, into one series with no labels."},
    {"max_series", WEIR_FIELD(COUNT, weir_plan, panes.max_series), .default_text = "0",
     .help = "The most series in a window, or in a slide. With 0 it is 100000."},
    {"on_overflow", WEIR_FIELD(ENUM, weir_plan, on_overflow), .default_text = "Drop",
     WEIR_CHOICES({"Drop", WEIR_OVERFLOW_NEW}, {"Block", WEIR_OVERFLOW_NEW},
                  {"EvictOldest", WEIR_OVERFLOW_OLDEST}),
     .help = "What goes into the overflow series: new series, or with EvictOldest the least "
             "recently fed."},
    {"default_key", WEIR_FIELD(STRING, weir_plan, default_key),
     .help = "CountSketch's item for a point with no attributes. By default, the output's name."},
    {"transmit_sketch", WEIR_FIELD(BOOL, weir_plan, transmit_sketch), .default_text = "true",
     .help = "Send envelopes, which another tier can merge. If false, send estimates."},
    {"encoding", WEIR_FIELD(ENUM, weir_plan, encoding), .default_text = "ProtoFull",
     WEIR_CHOICES({"ProtoFull", WEIR_PROTO_FULL}, {"ProtoDelta", WEIR_PROTO_FULL},
                  {"Unspecified", WEIR_PROTO_FULL}, {"Msgpack", WEIR_MSGPACK_FULL},
                  {"MsgpackDelta", WEIR_MSGPACK_FULL}),
     .help = "Chooses protobuf or MessagePack. Only delta_transmission turns deltas on."},
    {"delta_transmission", WEIR_FIELD(BOOL, weir_plan, delta_transmission), .default_text = "false",
     .help = "After a series' first window, send only its non-zero buckets. Not for KLL."},
    {"delta_threshold", WEIR_FIELD(COUNT, weir_plan, delta_threshold), .default_text = "0",
     .help = "Leave smaller counts out of a delta, and so lose them. Not for HLL."},
    {"quantiles", WEIR_FIELD(DOUBLES, weir_plan, quantiles), .min = "0", .max = "1",
     .help = "The quantiles to estimate. By default 0.5, 0.9 and 0.99."},
    {"exponential_histogram", WEIR_FIELD(BOOL, weir_plan, histogram), .default_text = "false",
     .help =
         "Send the estimate of a DDSketch or KLL as an ExponentialHistogram, not as quantiles."},
    {"temporality", WEIR_FIELD(COUNT, weir_plan, temporality), .default_text = "1", .max = "2",
     .help = "With 2, histograms are marked cumulative, restarting at each window; else delta."},
    {"top_k", WEIR_FIELD(COUNT, weir_plan, top_k), WEIR_PRESENT(weir_plan, has_top_k), .min = "1",
     .max = "256",
     .help = "How many frequent items a counting sketch reports: by default 10. Envelopes name "
             "their items only if this is set."},
    {"emit_window_stats", WEIR_FIELD(BOOL, weir_plan, emit_window_stats), .default_text = "false",
     .help = "Add the labels sample_count and window_duration_seconds."},
    {0},
};

/* ---- Checking ---- */

static weir_status read_span(const weir_yaml *value, uint64_t *out_ns, weir_error *err)
{
    if (value == NULL) return WEIR_OK;
    const weir_option as_duration = {value->key, WEIR_OPTION_DURATION, .max = "24h"};
    char text[WEIR_NUMBER_SIZE + sizeof "ms"];
    const char *written = value->kind == WEIR_YAML_SCALAR ? value->text : "";
    uint64_t milliseconds;
    if (weir_str_to_u64(weir_str_of(written), &milliseconds)) {
        memcpy(text + weir_format_u64(milliseconds, text), "ms", sizeof "ms");
        written = text;
    }
    uint64_t span_ns = 0;
    weir_status status = weir_option_parse_text(&as_duration, written, &span_ns, err);
    if (status != WEIR_OK) return weir_fail_within_position(err, status, value->position);
    if (span_ns > 0) *out_ns = span_ns;
    return WEIR_OK;
}

static weir_status check_windows(weir_plan *plan, const weir_plan_limits *limits,
                                 const weir_yaml *block, weir_error *err)
{
    uint64_t size_ns = plan->window_size_ns, slide_ns = 0;
    WEIR_TRY(read_span(plan->window.size, &size_ns, err));
    WEIR_TRY(read_span(plan->window.slide, &slide_ns, err));
    WEIR_TRY(read_span(plan->window.allowed_lateness, &plan->lateness_ns, err));
    if (size_ns == 0)
        return weir_option_fail(err, block, "window_size", "this is required; try 10s");
    if (plan->mode == WEIR_SLIDING && slide_ns == 0)
        return weir_option_fail(err, block, "mode", "Sliding needs window.slide");
    if (slide_ns == 0) slide_ns = size_ns;
    if (plan->mode != WEIR_SLIDING && slide_ns != size_ns)
        return weir_option_fail(err, block, "window.slide", "this needs mode: Sliding");

    const char *key = plan->mode == WEIR_SLIDING  ? "window.slide"
                      : plan->window.size != NULL ? "window.size"
                                                  : "window_size";
    if (slide_ns < MIN_SLIDE_NS || slide_ns % WEIR_MILLISECOND_NS != 0)
        return weir_option_fail(err, block, key, "it must be 10ms or more, in whole milliseconds");
    if (size_ns % slide_ns != 0 || size_ns / slide_ns > MAX_PANES_IN_WINDOW)
        return weir_option_fail(err, block, key, "it must divide the size into at most %d parts",
                                MAX_PANES_IN_WINDOW);
    if ((plan->lateness_ns + limits->max_clock_skew_ns) / slide_ns > MAX_OPEN_PANES)
        return weir_option_fail(err, block, key,
                                "more than %d windows could be open at once; lengthen this, or "
                                "shorten window.allowed_lateness or max_clock_skew",
                                MAX_OPEN_PANES);
    if (size_ns > WEIR_MAX_WINDOW_FOR_DEFAULT_ACK_NS && !limits->ack_was_chosen)
        return weir_option_fail(
            err, block, "ack",
            "a window longer than 3s needs a choice. `ack: absorbed` answers senders at once, and "
            "a crash loses the open window. `ack: emitted` answers when the window is delivered, "
            "so senders must wait that long: one that times out and resends is counted twice");
    plan->panes.size_ns = size_ns;
    plan->panes.slide_ns = slide_ns;
    return WEIR_OK;
}

static weir_status read_whole(double value, const char *path, const weir_yaml *block, uint32_t *out,
                              weir_error *err)
{
    *out = (uint32_t)value;
    return value == floor(value) ? WEIR_OK
                                 : weir_option_fail(err, block, path, "it must be a whole number");
}

static weir_status check_sketch(weir_plan *plan, const weir_yaml *block, weir_error *err)
{
    weir_sketch_params *sketch = &plan->panes.sketch;
    *sketch = (weir_sketch_params){plan->type, plan->params.relative_accuracy};
    sketch->seed = weir_load_u64(&plan->params.seed); /* ASAP seeds with the double's bits. */
    WEIR_TRY(read_whole(plan->params.k, "sketch_params.k", block, &sketch->k, err));
    WEIR_TRY(read_whole(plan->params.precision, "sketch_params.precision", block,
                        &sketch->precision, err));
    WEIR_TRY(read_whole(plan->params.width, "sketch_params.width", block, &sketch->width, err));
    WEIR_TRY(read_whole(plan->params.depth, "sketch_params.depth", block, &sketch->depth, err));
    uint32_t max_depth = weir_sketch_max_depth(sketch->width);
    if (weir_sketch_has_frequencies(plan->type) && sketch->depth > max_depth)
        return weir_option_fail(err, block, "sketch_params.depth",
                                "a width of %u allows a depth of at most %u", sketch->width,
                                max_depth);
    sketch->top = plan->has_top_k ? (uint32_t)plan->top_k : plan->transmit_sketch ? 0 : DEFAULT_TOP;
    return WEIR_OK;
}

/* The last quarter of the memory is for overflow series, and for sketches to grow into. */
static void set_caps(weir_plan *plan, const weir_plan_limits *limits)
{
    plan->panes.evict = plan->on_overflow == WEIR_OVERFLOW_OLDEST;
    if (plan->panes.max_series == 0) plan->panes.max_series = DEFAULT_MAX_SERIES;
    plan->panes.max_bytes = limits->max_memory_bytes / 4 * 3;
}

static weir_status check_input(weir_plan *plan, const weir_plan_limits *limits,
                               const weir_yaml *block, weir_error *err)
{
    bool has_quantiles = weir_sketch_has_quantiles(plan->type);
    if (has_quantiles && limits->has_item)
        return weir_option_fail(err, block, "item", "a %s summarises numbers; use value",
                                weir_sketch_type_name(plan->type));
    if (plan->type == WEIR_HLL && limits->has_item && limits->has_value)
        return weir_option_fail(err, block, "value", "hll counts an item or a value, not both");
    if (limits->signal != WEIR_METRICS && !weir_sketch_has_frequencies(plan->type) &&
        !limits->has_value && !limits->has_item)
        return weir_option_fail(err, block, "signal", "%s have no value of their own; set %s",
                                weir_signal_name(limits->signal), has_quantiles ? "value" : "item");
    if (plan->aggregate_by.count > WEIR_KEY_MAX_LABELS)
        return weir_option_fail(err, block, "aggregate_by", "it may list at most %d attributes",
                                WEIR_KEY_MAX_LABELS);
    for (size_t i = 0; i < plan->matchers.count; i++)
        plan->one_metric |=
            *plan->matchers.items[i].name == '\0' && plan->matchers.items[i].op == WEIR_MATCH_EQUAL;
    return WEIR_OK;
}

static weir_status check_output(weir_plan *plan, const weir_yaml *block, weir_error *err)
{
    static const double usual[] = {0.5, 0.9, 0.99};
    plan->name =
        weir_str_of(plan->metric_name).len > 0 ? plan->metric_name : plan->output_metric_name;
    if (weir_str_of(plan->name).len == 0)
        return weir_option_fail(err, block, "output_metric_name", "this is required");
    if (plan->default_key == NULL) plan->default_key = plan->name;
    if (plan->quantiles.count == 0) plan->quantiles = (weir_doubles){usual, WEIR_COUNT_OF(usual)};
    if (plan->quantiles.count > MAX_QUANTILES)
        return weir_option_fail(err, block, "quantiles", "it may list at most %d", MAX_QUANTILES);
    if (plan->histogram && (plan->transmit_sketch || !weir_sketch_has_quantiles(plan->type)))
        return weir_option_fail(err, block, "exponential_histogram",
                                "this needs transmit_sketch: false, and ddsketch or kll");
    return WEIR_OK;
}

weir_status weir_plan_check(weir_plan *plan, const weir_plan_limits *limits, const weir_yaml *block,
                            weir_error *err)
{
    set_caps(plan, limits);
    WEIR_TRY(check_sketch(plan, block, err));
    WEIR_TRY(check_output(plan, block, err));
    WEIR_TRY(check_input(plan, limits, block, err));
    return check_windows(plan, limits, block, err);
}

/* ---- Copying ---- */

static bool detach_text(const char **text, weir_arena *arena)
{
    *text = weir_arena_copy(arena, weir_str_of(*text));
    return *text != NULL;
}

static void *copy_array(weir_arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = weir_arena_alloc(arena, count, size);
    if (copy != NULL && count > 0) memcpy(copy, items, count * size);
    return copy;
}

bool weir_plan_detach(weir_plan *plan, weir_arena *arena)
{
    plan->window.size = plan->window.slide = plan->window.allowed_lateness = NULL;
    plan->output_metric_name = plan->metric_name = NULL;
    weir_matcher *matchers =
        copy_array(arena, plan->matchers.items, plan->matchers.count, sizeof *matchers);
    weir_str *names = WEIR_ARENA_ARRAY(arena, weir_str, plan->aggregate_by.count);
    plan->matchers.items = matchers;
    plan->kept = names;
    plan->quantiles.items =
        copy_array(arena, plan->quantiles.items, plan->quantiles.count, sizeof(double));

    bool ok = matchers != NULL && names != NULL && plan->quantiles.items != NULL &&
              detach_text(&plan->name, arena) && detach_text(&plan->default_key, arena);
    for (size_t i = 0; ok && i < plan->matchers.count; i++)
        ok = detach_text(&matchers[i].name, arena) && detach_text(&matchers[i].value, arena);
    for (size_t i = 0; ok && i < plan->aggregate_by.count; i++) {
        const char *name = plan->aggregate_by.items[i];
        ok = detach_text(&name, arena);
        names[i] = weir_str_of(name);
    }
    plan->aggregate_by.items = NULL;
    return ok;
}

/* ---- Updates ---- */

static bool read_u64(const weir_yaml *map, const char *key, uint64_t *out)
{
    const weir_yaml *value = weir_yaml_get(map, key);
    return value != NULL && value->kind == WEIR_YAML_SCALAR &&
           weir_str_to_u64(weir_str_of(value->text), out);
}

static weir_yaml *choose_config(const weir_yaml *configs, uint64_t agg_id)
{
    uint64_t id;
    for (weir_yaml *config = configs->first; config != NULL; config = config->next)
        if (read_u64(config, "agg_id", &id) && id == agg_id) return config;
    return configs->first;
}

/* Whether a config replaces this key of the node's. Its name does so under either of its keys. */
static bool is_hidden(const weir_yaml *config, const char *key)
{
    if (strcmp(key, "metric_name") == 0 && weir_yaml_get(config, "output_metric_name") != NULL)
        return true;
    return weir_yaml_get(config, key) != NULL;
}

/* JSON is YAML, so the node's own tables read it. Nothing in it is substituted. */
weir_status weir_plan_read_update(weir_str json, const weir_yaml *settings, uint64_t agg_id,
                                  const weir_plan_limits *limits, weir_arena *arena,
                                  weir_plan_update *out, weir_error *err)
{
    *out = (weir_plan_update){0};
    weir_yaml *root;
    WEIR_TRY(weir_yaml_parse(json, "plan", arena, &root, err));
    const weir_yaml *configs = weir_yaml_get(root, "configs");
    if (!read_u64(root, "version", &out->version) || configs == NULL ||
        configs->kind != WEIR_YAML_LIST)
        return weir_yaml_fail(err, root, "expected a whole number `version` and a list `configs`");
    weir_yaml *config = choose_config(configs, agg_id);
    if (config == NULL) return WEIR_OK;
    if (config->kind != WEIR_YAML_MAP) return weir_yaml_fail(err, config, "expected an object");

    /* Its window_size hides the size in the node's `window`, but not that in its own. */
    bool resized =
        weir_yaml_get(config, "window_size") != NULL && weir_yaml_get(config, "window") == NULL;
    for (const weir_option *option = weir_plan_option_table; option->name != NULL; option++) {
        const weir_yaml *own = weir_yaml_get(settings, option->name);
        if (own != NULL && !is_hidden(config, option->name) &&
            weir_yaml_add(config, option->name, weir_yaml_copy(arena, own)) == NULL)
            return weir_fail_memory(err);
    }
    WEIR_TRY(weir_options_parse(&(weir_option_reader){.arena = arena}, weir_plan_option_table,
                                config, &out->plan, err));
    if (resized) out->plan.window.size = NULL;
    out->has_plan = true;
    return weir_plan_check(&out->plan, limits, config, err);
}

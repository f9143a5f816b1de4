#include "nodes/processors/asap_sketches/render.h"

#include "base/number.h"
#include "nodes/processors/asap_sketches/carrier.h"
#include "pdata/any_value.h"
#include "sketch/histogram.h"

#define SCOPE_NAME "asap_sketches"

enum { SCHEMA_VERSION = 1, DELTA = 1, CUMULATIVE = 2 };
#define KLL_HISTOGRAM_ACCURACY 0.01

/* One series on its way out. */
typedef struct subject {
    weir_rendering *rendering;
    const weir_plan *plan;
    const weir_series *series;
    weir_writer *out;
    weir_arena *arena;
} subject;

static void write_text(weir_writer *out, uint32_t field, const char *name, weir_str text)
{
    weir_key_value_write(out, field, weir_str_of(name), weir_value_bytes(WEIR_TYPE_STRING, text));
}

static void write_integer(weir_writer *out, const char *name, uint64_t value)
{
    weir_key_value_write(out, WEIR_NUMBER_POINT_ATTRIBUTES, weir_str_of(name),
                         weir_value_integer(WEIR_TYPE_INT, (int64_t)value));
}

static void write_decimal(weir_writer *out, uint32_t field, const char *name, uint64_t value)
{
    char text[WEIR_NUMBER_SIZE];
    write_text(out, field, name, (weir_str){text, weir_format_u64(value, text)});
}

/* Whether the node's output gives this name a meaning of its own. */
static bool is_reserved(const weir_plan *plan, const weir_key_parts *key, weir_str name)
{
    return weir_str_is(name, WEIR_LABEL_OVERFLOW) ||
           (key->metric.len > 0 && weir_str_is(name, WEIR_LABEL_METRIC)) ||
           ((plan->emit_window_stats || plan->transmit_sketch) && weir_envelope_owns(name));
}

/* A label that has the name of one of ours is kept under another, as Prometheus does. */
static void write_labels(const subject *s, uint32_t field, const char *own_name)
{
    weir_key_parts key = weir_key_split(s->series->key);
    for (weir_label label; weir_labels_next(&key.labels, &label);) {
        if (is_reserved(s->plan, &key, label.name) ||
            (own_name != NULL && weir_str_is(label.name, own_name))) {
            label.name = weir_str_of(
                weir_arena_format(s->arena, "exported_%.*s", WEIR_STR_ARGS(label.name)));
            s->out->failed |= label.name.len == 0;
        }
        weir_key_value_write(s->out, field, label.name, weir_label_value(&label));
    }
    if (key.metric.len > 0) write_text(s->out, field, WEIR_LABEL_METRIC, key.metric);
    if (weir_key_is_overflow(s->series->key))
        weir_key_value_write(s->out, field, WEIR_STR(WEIR_LABEL_OVERFLOW),
                             weir_value_integer(WEIR_TYPE_BOOL, true));
    if (s->plan->emit_window_stats) {
        write_decimal(s->out, field, WEIR_ATTRIBUTE_SAMPLES, s->series->samples);
        write_decimal(s->out, field, WEIR_ATTRIBUTE_SECONDS,
                      s->plan->panes.size_ns / WEIR_SECOND_NS);
    }
}

static size_t begin_point(const subject *s)
{
    const weir_window *window = s->rendering->window;
    size_t point = weir_pb_begin(s->out, WEIR_DATA_POINTS);
    if (!s->plan->transmit_sketch)
        weir_pb_write_fixed64(s->out, WEIR_POINT_START_TIME, window->start_ns);
    weir_pb_write_fixed64(s->out, WEIR_POINT_TIME, window->end_ns);
    return point;
}

/* `name` and `text` are one more label, unless the name is NULL. */
static void write_estimate(const subject *s, double value, const char *name, weir_str text)
{
    size_t point = begin_point(s);
    weir_pb_write_double(s->out, WEIR_NUMBER_POINT_AS_DOUBLE, value);
    write_labels(s, WEIR_NUMBER_POINT_ATTRIBUTES, name);
    if (name != NULL) write_text(s->out, WEIR_NUMBER_POINT_ATTRIBUTES, name, text);
    weir_pb_end(s->out, point);
}

static void write_top(const subject *s)
{
    weir_frequent top[WEIR_SKETCH_MAX_CANDIDATES];
    size_t count = weir_sketch_candidates(s->series->sketch, top);
    for (size_t i = 0; i < count && i < s->plan->panes.sketch.top; i++)
        write_estimate(s, top[i].frequency, "item", top[i].item);
}

static void write_quantiles(const subject *s, const weir_distribution *distribution)
{
    for (size_t i = 0; i < s->plan->quantiles.count; i++) {
        double q = s->plan->quantiles.items[i];
        char text[WEIR_NUMBER_SIZE];
        write_estimate(s, weir_distribution_quantile(distribution, q), "quantile",
                       (weir_str){text, weir_format_double(q, text)});
    }
}

static void write_buckets(weir_writer *out, uint32_t field, const weir_buckets *buckets)
{
    size_t message = weir_pb_begin(out, field);
    if (buckets->length > 0) {
        weir_pb_write_varint(out, WEIR_BUCKETS_OFFSET, weir_pb_zigzag(buckets->offset));
        size_t counts = weir_pb_begin(out, WEIR_BUCKETS_COUNTS);
        for (size_t i = 0; i < buckets->length; i++)
            weir_pb_write_raw_varint(out, buckets->counts[i]);
        weir_pb_end(out, counts);
    }
    weir_pb_end(out, message);
}

static void write_histogram(const subject *s, const weir_distribution *distribution)
{
    const weir_sketch *sketch = s->series->sketch;
    double accuracy =
        s->plan->type == WEIR_KLL ? KLL_HISTOGRAM_ACCURACY : sketch->params.relative_accuracy;
    weir_writer *out = s->out;
    weir_histogram histogram;
    if (!weir_histogram_of(distribution, accuracy, s->arena, &histogram)) {
        out->failed = true;
        return;
    }
    size_t point = begin_point(s);
    write_labels(s, WEIR_EXPONENTIAL_POINT_ATTRIBUTES, NULL);
    weir_pb_write_fixed64(out, WEIR_EXPONENTIAL_POINT_COUNT, distribution->weight);
    weir_pb_write_double(out, WEIR_EXPONENTIAL_POINT_SUM,
                         sketch->exact ? sketch->sum : histogram.sum);
    weir_pb_write_varint(out, WEIR_EXPONENTIAL_POINT_SCALE, weir_pb_zigzag(histogram.scale));
    weir_pb_write_fixed64(out, WEIR_EXPONENTIAL_POINT_ZERO_COUNT, histogram.zeros);
    write_buckets(out, WEIR_EXPONENTIAL_POINT_POSITIVE, &histogram.positive);
    write_buckets(out, WEIR_EXPONENTIAL_POINT_NEGATIVE, &histogram.negative);
    if (sketch->exact) {
        weir_pb_write_double(out, WEIR_EXPONENTIAL_POINT_MIN, sketch->min);
        weir_pb_write_double(out, WEIR_EXPONENTIAL_POINT_MAX, sketch->max);
    }
    weir_pb_end(out, point);
}

static void write_estimates(const subject *s)
{
    weir_distribution distribution;
    if (s->plan->type == WEIR_HLL)
        write_estimate(s, weir_sketch_cardinality(s->series->sketch), NULL, WEIR_STR(""));
    else if (weir_sketch_has_frequencies(s->plan->type))
        write_top(s);
    else if (!weir_sketch_distribution(s->series->sketch, s->arena, &distribution))
        s->out->failed = true;
    else if (distribution.count > 0)
        (s->plan->histogram ? write_histogram : write_quantiles)(s, &distribution);
}

/* Opens an attribute whose value is written in place. */
typedef struct open_attribute {
    size_t pair, value, content;
} open_attribute;

static open_attribute begin_attribute(weir_writer *out, const char *name, uint32_t type_field)
{
    open_attribute marks = {.pair = weir_pb_begin(out, WEIR_NUMBER_POINT_ATTRIBUTES)};
    weir_pb_write_bytes(out, WEIR_KEY_VALUE_KEY, weir_str_of(name));
    marks.value = weir_pb_begin(out, WEIR_KEY_VALUE_VALUE);
    marks.content = weir_pb_begin(out, type_field);
    return marks;
}

static void end_attribute(weir_writer *out, open_attribute marks)
{
    weir_pb_end(out, marks.content);
    weir_pb_end(out, marks.value);
    weir_pb_end(out, marks.pair);
}

static void write_candidates(const subject *s)
{
    weir_frequent items[WEIR_SKETCH_MAX_CANDIDATES];
    size_t count = weir_sketch_candidates(s->series->sketch, items);
    if (count == 0) return;
    open_attribute marks = begin_attribute(s->out, WEIR_ATTRIBUTE_CANDIDATES, WEIR_ANY_ARRAY);
    for (size_t i = 0; i < count; i++)
        weir_any_value_write(s->out, WEIR_LIST_VALUES,
                             weir_value_bytes(WEIR_TYPE_STRING, items[i].item));
    end_attribute(s->out, marks);
}

static void write_supplement(const subject *s)
{
    uint64_t count = weir_sketch_unwritable(s->series->sketch);
    if (count == 0) return;
    s->rendering->unwritable += count;
    open_attribute marks = begin_attribute(s->out, WEIR_ATTRIBUTE_SUPPLEMENT, WEIR_ANY_BYTES);
    weir_sketch_write_supplement(s->series->sketch, s->out);
    end_attribute(s->out, marks);
}

static void write_envelope(const subject *s)
{
    const weir_plan *plan = s->plan;
    const weir_window *window = s->rendering->window;
    const weir_sketch *sketch = s->series->sketch;
    weir_writer *out = s->out;
    weir_sketch_encoding encoding = plan->encoding;
    if (plan->delta_transmission && plan->type != WEIR_KLL &&
        weir_window_continues(window, s->series))
        encoding = encoding == WEIR_PROTO_FULL ? WEIR_PROTO_DELTA : WEIR_MSGPACK_DELTA;

    size_t point = begin_point(s);
    weir_pb_write_double(out, WEIR_NUMBER_POINT_AS_DOUBLE, 0);
    write_labels(s, WEIR_NUMBER_POINT_ATTRIBUTES, NULL);
    open_attribute marks = begin_attribute(out, WEIR_ATTRIBUTE_ENVELOPE, WEIR_ANY_BYTES);
    weir_sketch_write(sketch, encoding, plan->delta_threshold, out);
    end_attribute(out, marks);
    write_text(out, WEIR_NUMBER_POINT_ATTRIBUTES, WEIR_ATTRIBUTE_TYPE,
               weir_str_of(weir_sketch_type_name(plan->type)));
    write_text(out, WEIR_NUMBER_POINT_ATTRIBUTES, WEIR_ATTRIBUTE_ENCODING,
               weir_str_of(weir_sketch_encoding_name(encoding)));
    write_integer(out, WEIR_ATTRIBUTE_AGG_ID, plan->agg_id);
    write_integer(out, WEIR_ATTRIBUTE_VERSION, SCHEMA_VERSION);
    write_integer(out, WEIR_ATTRIBUTE_START, window->start_ns / WEIR_MILLISECOND_NS);
    write_integer(out, WEIR_ATTRIBUTE_END, window->end_ns / WEIR_MILLISECOND_NS);
    if (weir_sketch_has_frequencies(plan->type)) write_candidates(s);
    write_supplement(s);
    weir_pb_end(out, point);
}

/* Whether the next series belongs in this request, and if `resource` is not NULL, in that one. */
static bool next_fits(const weir_rendering *r, const weir_writer *out, weir_str origin,
                      const weir_str *resource)
{
    if (r->next == r->window->count || out->failed || out->len >= WEIR_RENDER_REQUEST_BYTES)
        return false;
    weir_key_parts key = weir_key_split(r->window->series[r->next]->key);
    return weir_str_equal(key.origin, origin) &&
           (resource == NULL || weir_str_equal(key.resource, *resource));
}

/* Returns whether it wrote a point. */
static bool write_metric(weir_rendering *r, weir_key_parts key, weir_writer *out)
{
    const weir_plan *plan = r->plan;
    size_t metric = weir_pb_begin(out, WEIR_SCOPE_GROUP_RECORDS);
    weir_pb_write_bytes(out, WEIR_METRIC_NAME, weir_str_of(plan->name));
    size_t data = weir_pb_begin(out, plan->histogram ? WEIR_METRIC_DATA_EXPONENTIAL_HISTOGRAM
                                                     : WEIR_METRIC_DATA_GAUGE);
    weir_arena arena = weir_arena_on(out->pool);
    do {
        subject s = {r, plan, r->window->series[r->next++], out, &arena};
        size_t before = out->len;
        (plan->transmit_sketch ? write_envelope : write_estimates)(&s);
        r->series_written += out->len > before;
        weir_arena_release(&arena);
    } while (next_fits(r, out, key.origin, &key.resource));

    bool any = out->len > data;
    if (plan->histogram)
        weir_pb_write_varint(out, WEIR_DATA_TEMPORALITY,
                             plan->temporality == CUMULATIVE ? CUMULATIVE : DELTA);
    weir_pb_end(out, data);
    weir_pb_end(out, metric);
    return any;
}

static void write_resource(weir_rendering *r, weir_writer *out)
{
    weir_key_parts key = weir_key_split(r->window->series[r->next]->key);
    size_t before = out->len, group = weir_pb_begin(out, WEIR_REQUEST_RESOURCES);
    size_t resource = weir_pb_begin(out, WEIR_RESOURCE_GROUP_RESOURCE);
    weir_label label;
    for (weir_str labels = key.resource; weir_labels_next(&labels, &label);)
        weir_key_value_write(out, WEIR_RESOURCE_ATTRIBUTES, label.name, weir_label_value(&label));
    weir_pb_end(out, resource);

    size_t scopes = weir_pb_begin(out, WEIR_RESOURCE_GROUP_SCOPES);
    size_t scope = weir_pb_begin(out, WEIR_SCOPE_GROUP_SCOPE);
    weir_pb_write_bytes(out, WEIR_SCOPE_NAME, WEIR_STR(SCOPE_NAME));
    if (r->plan->transmit_sketch)
        weir_key_value_write(out, WEIR_SCOPE_ATTRIBUTES, WEIR_STR(WEIR_ATTRIBUTE_REQUEST_ID),
                             weir_value_integer(WEIR_TYPE_INT, (int64_t)r->request_id));
    weir_pb_end(out, scope);
    bool any = write_metric(r, key, out);
    weir_pb_end(out, scopes);
    weir_pb_end(out, group);
    if (!any && !out->failed) out->len = before;
}

weir_str weir_render_request(weir_rendering *rendering, weir_writer *out)
{
    if (rendering->next == rendering->window->count) return WEIR_STR("");
    weir_str origin = weir_key_split(rendering->window->series[rendering->next]->key).origin;
    while (next_fits(rendering, out, origin, NULL))
        write_resource(rendering, out);
    return origin;
}

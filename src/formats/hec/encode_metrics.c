/* A point becomes one or more measurements, named as Prometheus would name them. A measurement's
 * event is a head, which is everything but its name and value, and then that one member. */
#include "formats/hec/encoder.h"

#include "base/number.h"

#include <math.h>

enum { MAX_MEMBERS_PER_EVENT = 200 };

typedef struct point {
    weir_hec_encoder *encoder;
    weir_str name, bytes;
    weir_hec_message fields;
    size_t head_length;             /* Of the head in the encoder's `scratch`, before any label. */
    struct weir_hec_series *joined; /* The last shared event that it went into, if any. */
} point;

/* ---- Events that several measurements share ---- */

typedef struct member {
    struct member *next;
    weir_str text;
    size_t key_length;
} member;

typedef struct weir_hec_series {
    struct weir_hec_series *next;
    weir_str head;
    member *first, *last;
    size_t members, bytes;
    uint32_t items;
} series;

static bool can_join(const series *event, weir_str text, size_t key_length, size_t max_bytes)
{
    if (event->members == MAX_MEMBERS_PER_EVENT || event->bytes + text.len > max_bytes)
        return false;
    for (const member *each = event->first; each != NULL; each = each->next)
        if (weir_str_equal(weir_str_head(each->text, each->key_length),
                           weir_str_head(text, key_length)))
            return false;
    return true;
}

static series *begin_series(weir_hec_encoder *encoder, weir_str head)
{
    series *event = WEIR_ARENA_NEW(&encoder->arena, series);
    head.ptr = weir_arena_copy(&encoder->arena, head);
    if (event == NULL || head.ptr == NULL || !weir_map_put(&encoder->series_by_head, head, event))
        return NULL;
    *event = (series){.head = head, .bytes = head.len + strlen("}}\n")};
    encoder->waiting_bytes += event->bytes;
    *(encoder->last_series != NULL ? &encoder->last_series->next : &encoder->first_series) = event;
    return encoder->last_series = event;
}

static bool add_to_series(point *p, weir_str head, weir_str text, size_t key_length)
{
    weir_hec_encoder *encoder = p->encoder;
    series *event = weir_map_get(&encoder->series_by_head, head);
    if (event == NULL || !can_join(event, text, key_length, encoder->config->max_event_bytes))
        event = begin_series(encoder, head);
    member *added = WEIR_ARENA_NEW(&encoder->arena, member);
    text.ptr = weir_arena_copy(&encoder->arena, text);
    if (event == NULL || added == NULL || text.ptr == NULL) return false;

    *added = (member){.text = text, .key_length = key_length};
    *(event->last != NULL ? &event->last->next : &event->first) = added;
    event->last = added;
    event->members++;
    event->bytes += text.len;
    encoder->waiting_bytes += text.len;
    p->joined = event;
    return true;
}

void weir_hec_flush_series(weir_hec_encoder *encoder)
{
    for (const series *event = encoder->first_series; event != NULL; event = event->next) {
        weir_write_str(&encoder->out, event->head);
        for (const member *each = event->first; each != NULL; each = each->next)
            weir_write_str(&encoder->out, each->text);
        weir_write_text(&encoder->out, "}}\n");
        weir_hec_end_items(encoder, event->items);
    }
    encoder->first_series = encoder->last_series = NULL;
    encoder->waiting_bytes = 0;
    weir_map_release(&encoder->series_by_head);
    weir_arena_release(&encoder->arena);
}

/* ---- Measurements ---- */

/* Adds a dimension to the next measurement. */
static void label(point *p, const char *key, double value)
{
    char digits[WEIR_NUMBER_SIZE];
    weir_format_double(value, digits);
    const char *text = !isinf(value) ? digits : value > 0 ? "+Inf" : "-Inf";
    weir_json_write_key(&p->encoder->scratch, weir_str_of(key));
    weir_json_write_string(&p->encoder->scratch, weir_str_of(text));
}

/* `number` is the value, as JSON. */
static void measure(point *p, const char *suffix, const char *number)
{
    weir_hec_encoder *encoder = p->encoder;
    weir_writer *event = &encoder->scratch, *name = &encoder->name;
    weir_write_text(name, "metric_name:");
    weir_write_str(name, p->name);
    weir_write_text(name, suffix);
    size_t head_length = event->len;
    weir_json_write_key(event, weir_writer_str(name));
    size_t key_length = event->len - head_length;
    weir_write_text(event, number);

    weir_str text = weir_writer_str(event);
    name->len = 0;
    event->len = p->head_length;
    if (text.len + strlen("}}\n") > encoder->config->max_event_bytes)
        encoder->item_too_large = true;
    if (encoder->item_too_large || weir_hec_should_stop(encoder)) return;

    if (encoder->config->multi_metric) {
        encoder->failed |= !add_to_series(p, weir_str_head(text, head_length),
                                          weir_str_skip(text, head_length), key_length);
    } else {
        weir_write_str(&encoder->out, text);
        weir_write_text(&encoder->out, "}}\n");
    }
}

static void measure_count(point *p, const char *suffix, uint64_t count)
{
    char digits[WEIR_NUMBER_SIZE];
    weir_format_u64(count, digits);
    measure(p, suffix, digits);
}

static void measure_double(point *p, const char *suffix, double value)
{
    char digits[WEIR_NUMBER_SIZE];
    weir_format_double(value, digits);
    measure(p, suffix, isfinite(value) ? digits : weir_hec_non_finite(value));
}

static double double_at(const weir_hec_message *message, uint32_t number)
{
    return weir_load_double(&message->at[number].value);
}

/* ---- Points ---- */

/* A point with no value marks a gap in its series, as NaN does in Prometheus. */
static void write_number(point *p)
{
    if (p->fields.at[WEIR_NUMBER_POINT_AS_INT].tag != 0) {
        char digits[WEIR_NUMBER_SIZE];
        weir_format_i64((int64_t)p->fields.at[WEIR_NUMBER_POINT_AS_INT].value, digits);
        measure(p, "", digits);
    } else {
        bool has_value = p->fields.at[WEIR_NUMBER_POINT_AS_DOUBLE].tag != 0;
        measure_double(p, "", has_value ? double_at(&p->fields, WEIR_NUMBER_POINT_AS_DOUBLE) : NAN);
    }
}

static void write_totals(point *p, uint32_t sum_number, uint32_t count_number, bool always_has_sum)
{
    if (always_has_sum || p->fields.at[sum_number].tag != 0)
        measure_double(p, "_sum", double_at(&p->fields, sum_number));
    measure_count(p, "_count", p->fields.at[count_number].value);
}

static void write_bucket(point *p, double upper_bound, uint64_t cumulative_count)
{
    label(p, "le", upper_bound);
    measure_count(p, "_bucket", cumulative_count);
}

static void write_histogram(point *p)
{
    write_totals(p, WEIR_HISTOGRAM_POINT_SUM, WEIR_HISTOGRAM_POINT_COUNT, false);
    weir_str counts = p->fields.at[WEIR_HISTOGRAM_POINT_BUCKET_COUNTS].bytes;
    weir_str bounds = p->fields.at[WEIR_HISTOGRAM_POINT_EXPLICIT_BOUNDS].bytes;
    uint64_t total = 0;
    for (size_t at = 0; at < counts.len; at += sizeof total) {
        total += weir_load_u64(counts.ptr + at);
        bool is_last = at + sizeof total >= counts.len;
        if (is_last || at < bounds.len)
            write_bucket(p, is_last ? INFINITY : weir_load_double(bounds.ptr + at), total);
    }
}

/* The buckets on one side of zero, from zero outward. Bucket i is from base^i to base^(i + 1). */
typedef struct side {
    const char *at, *end;
    int64_t index;
} side;

static side side_of(weir_str message)
{
    weir_hec_message fields;
    weir_hec_message_read(message, &fields);
    weir_pb_reader counts = weir_pb_reader_on(fields.at[WEIR_BUCKETS_COUNTS].bytes);
    return (side){counts.at, counts.end,
                  weir_pb_unzigzag((uint32_t)fields.at[WEIR_BUCKETS_OFFSET].value) - 1};
}

static bool next_bucket(side *buckets, uint64_t *count)
{
    buckets->at = weir_pb_read_varint(buckets->at, buckets->end, count);
    buckets->index++;
    return buckets->at != NULL;
}

static void write_exponential_histogram(point *p)
{
    const weir_pb_field *fields = p->fields.at;
    write_totals(p, WEIR_EXPONENTIAL_POINT_SUM, WEIR_EXPONENTIAL_POINT_COUNT, false);
    double log2_base =
        exp2(-(double)weir_pb_unzigzag((uint32_t)fields[WEIR_EXPONENTIAL_POINT_SCALE].value));

    uint64_t count, total = 0;
    side negative = side_of(fields[WEIR_EXPONENTIAL_POINT_NEGATIVE].bytes);
    for (side each = negative; next_bucket(&each, &count);)
        total += count;
    for (uint64_t below = total; next_bucket(&negative, &count); below -= count)
        if (count > 0) write_bucket(p, -exp2((double)negative.index * log2_base), below);

    total += fields[WEIR_EXPONENTIAL_POINT_ZERO_COUNT].value;
    write_bucket(p, double_at(&p->fields, WEIR_EXPONENTIAL_POINT_ZERO_THRESHOLD), total);
    for (side positive = side_of(fields[WEIR_EXPONENTIAL_POINT_POSITIVE].bytes);
         next_bucket(&positive, &count);) {
        total += count;
        if (count > 0) write_bucket(p, exp2((double)(positive.index + 1) * log2_base), total);
    }
    write_bucket(p, INFINITY, total);
}

static void write_summary(point *p)
{
    write_totals(p, WEIR_SUMMARY_POINT_SUM, WEIR_SUMMARY_POINT_COUNT, true);
    weir_pb_reader reader = weir_pb_reader_on(p->bytes);
    for (weir_str bytes; weir_hec_next_of(&reader, WEIR_SUMMARY_POINT_QUANTILES, &bytes);) {
        weir_hec_message quantile;
        weir_hec_message_read(bytes, &quantile);
        char suffix[1 + WEIR_NUMBER_SIZE] = "_";
        weir_format_double(double_at(&quantile, WEIR_QUANTILE_QUANTILE), suffix + 1);
        label(p, "qt", double_at(&quantile, WEIR_QUANTILE_QUANTILE));
        measure_double(p, suffix, double_at(&quantile, WEIR_QUANTILE_VALUE));
    }
}

static const struct metric_kind {
    uint32_t data_number, attributes_number;
    const char *type;
    void (*write)(point *p);
} kinds[] = {
    {WEIR_METRIC_DATA_GAUGE, WEIR_NUMBER_POINT_ATTRIBUTES, "Gauge", write_number},
    {WEIR_METRIC_DATA_SUM, WEIR_NUMBER_POINT_ATTRIBUTES, "Sum", write_number},
    {WEIR_METRIC_DATA_HISTOGRAM, WEIR_HISTOGRAM_POINT_ATTRIBUTES, "Histogram", write_histogram},
    {WEIR_METRIC_DATA_EXPONENTIAL_HISTOGRAM, WEIR_EXPONENTIAL_POINT_ATTRIBUTES, "Histogram",
     write_exponential_histogram},
    {WEIR_METRIC_DATA_SUMMARY, WEIR_SUMMARY_POINT_ATTRIBUTES, "Summary", write_summary},
};

static void write_point(weir_hec_encoder *encoder, const struct metric_kind *kind, weir_str name,
                        weir_str bytes)
{
    if (name.len == 0) {
        weir_hec_reject(encoder, 1, "a metric has no name");
        return;
    }
    point p = {.encoder = encoder, .name = name, .bytes = bytes};
    weir_hec_message_read(bytes, &p.fields);
    weir_hec_attributes own = weir_hec_attributes_of(bytes, kind->attributes_number);

    weir_writer *head = &encoder->scratch;
    head->len = 0;
    weir_hec_open_event(encoder, head, p.fields.at[WEIR_POINT_TIME].value, &own);
    weir_write_text(head, "\"metric\"");
    weir_hec_open_fields(encoder, head, &own);
    weir_hec_write_own_fields(encoder, head, &own, true);
    if (weir_hec_attribute(&own, WEIR_STR("metric_type")).type == WEIR_TYPE_MISSING) {
        weir_json_write_key(head, WEIR_STR("metric_type"));
        weir_json_write_string(head, weir_str_of(kind->type));
    }
    p.head_length = head->len;

    kind->write(&p);
    if (encoder->item_too_large || p.joined == NULL)
        weir_hec_end_items(encoder, 1);
    else
        p.joined->items++;
}

void weir_hec_encode_metric(weir_hec_encoder *encoder, weir_str metric)
{
    weir_hec_message fields;
    weir_hec_message_read(metric, &fields);
    for (size_t i = 0; i < WEIR_COUNT_OF(kinds); i++) {
        weir_pb_reader points = weir_pb_reader_on(fields.at[kinds[i].data_number].bytes);
        for (weir_str bytes;
             !weir_hec_should_stop(encoder) && weir_hec_next_of(&points, WEIR_DATA_POINTS, &bytes);)
            write_point(encoder, &kinds[i], fields.at[WEIR_METRIC_NAME].bytes, bytes);
    }
}

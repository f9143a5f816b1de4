#include "pdata/generate.h"

#include "pdata/any_value.h"
#include "pdata/otlp/otlp_batch.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    ITEMS_PER_RESOURCE = 128,
    ITEM_INTERVAL_NS = 1000,
    SPANS_PER_TRACE = 4,
    POINTS_PER_METRIC = 8,
    ONE_ERROR_IN = 20,
    SPAN_KIND_SERVER = 2,
    SPAN_KIND_CLIENT = 3,
    STATUS_CODE_ERROR = 2,
    TEMPORALITY_DELTA = 1,
};

static const char *const services[] = {"frontend", "cart",    "checkout",
                                       "catalog",  "payment", "shipping"};
static const char *const routes[POINTS_PER_METRIC] = {
    "/", "/cart", "/cart/items", "/checkout", "/products", "/products/{id}", "/search", "/login"};
static const char *const methods[] = {"GET", "GET", "GET", "POST"};
static const char *const failures[] = {"connection refused by the database",
                                       "timeout waiting for the payment provider",
                                       "stock could not be reserved"};
static const double duration_bounds[] = {0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5};

typedef struct maker {
    weir_generator *generator;
    weir_writer out;
    uint64_t time_ns;
    weir_generator_shape shape;
} maker;

/* One request to the shop. */
typedef struct visit {
    const char *method, *route;
    const char *failure; /* Or NULL. */
    int status;
    uint32_t user;
    uint64_t duration_ns;
} visit;

static uint32_t below(maker *m, size_t bound)
{
    return (uint32_t)weir_random_below(&m->generator->random, bound);
}

#define PICK(m, choices) (choices)[below(m, WEIR_COUNT_OF(choices))]

/* From 1 ms to 1 s, with a long tail. */
static uint64_t draw_duration_ns(maker *m)
{
    uint64_t scale = WEIR_MILLISECOND_NS << below(m, 4);
    scale <<= below(m, 4);
    scale <<= below(m, 4);
    return scale + below(m, scale);
}

static visit draw_visit(maker *m)
{
    visit v = {.status = 200};
    v.method = PICK(m, methods);
    v.route = PICK(m, routes);
    v.user = 1000 + below(m, 9000);
    v.duration_ns = draw_duration_ns(m);
    uint32_t luck = below(m, ONE_ERROR_IN);
    if (luck == 0) v.failure = PICK(m, failures);
    if (luck <= 2) v.status = luck == 0 ? 500 : 404;
    return v;
}

static void write_text(maker *m, uint32_t number, const char *text)
{
    weir_pb_write_bytes(&m->out, number, weir_str_of(text));
}

static void write_text_attribute(maker *m, uint32_t number, const char *key, const char *text)
{
    weir_key_value_write(&m->out, number, weir_str_of(key),
                         weir_value_bytes(WEIR_TYPE_STRING, weir_str_of(text)));
}

static void write_int_attribute(maker *m, uint32_t number, const char *key, uint64_t value)
{
    weir_key_value_write(&m->out, number, weir_str_of(key),
                         weir_value_integer(WEIR_TYPE_INT, (int64_t)value));
}

static void write_visit_attributes(maker *m, uint32_t number, const visit *v)
{
    write_text_attribute(m, number, "http.request.method", v->method);
    write_text_attribute(m, number, "http.route", v->route);
    write_int_attribute(m, number, "http.response.status_code", (uint64_t)v->status);
    write_int_attribute(m, number, "user.id", v->user);
}

/* An id that depends only on the seed and the item's number, and differs for each item. */
static void write_id(maker *m, uint32_t number, size_t bytes, uint64_t item)
{
    weir_random of_seed = {m->generator->seed};
    weir_random of_item = {weir_random_next(&of_seed) + item};
    if (bytes == WEIR_TRACE_ID_BYTES) weir_random_next(&of_item);
    uint64_t words[2];
    for (size_t i = 0; i < WEIR_COUNT_OF(words); i++)
        words[i] = weir_random_next(&of_item);
    weir_pb_write_bytes(&m->out, number, (weir_str){(const char *)words, bytes});
}

static void write_numbered_attributes(maker *m, uint32_t number, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char key[32];
        snprintf(key, sizeof key, "attribute.%zu", i);
        write_text_attribute(m, number, key, PICK(m, routes));
    }
}

/* The text, cut or repeated to the size that the shape asks for. */
static void write_body(maker *m, weir_str text)
{
    size_t bytes = m->shape.has_body_bytes ? m->shape.body_bytes : text.len;
    if (bytes == 0) return;
    size_t body = weir_pb_begin(&m->out, WEIR_LOG_RECORD_BODY);
    weir_pb_write_prefix(&m->out, WEIR_ANY_STRING, bytes);
    for (size_t done = 0; done < bytes; done += text.len)
        weir_write_str(&m->out, weir_str_head(text, bytes - done));
    weir_pb_end(&m->out, body);
}

static uint64_t next_item(maker *m)
{
    m->time_ns += ITEM_INTERVAL_NS;
    return m->generator->items++;
}

static void write_log(maker *m)
{
    visit v = draw_visit(m);
    uint64_t time_ns = m->time_ns, item = next_item(m);
    weir_pb_write_fixed64(&m->out, WEIR_LOG_RECORD_TIME, time_ns);
    weir_pb_write_varint(&m->out, WEIR_LOG_RECORD_SEVERITY_NUMBER,
                         v.status == 500   ? 17
                         : v.status == 404 ? 13
                                           : 9);
    write_text(m, WEIR_LOG_RECORD_SEVERITY_TEXT,
               v.status == 500   ? "ERROR"
               : v.status == 404 ? "WARN"
                                 : "INFO");

    char text[160];
    uint64_t duration_ms = v.duration_ns / WEIR_MILLISECOND_NS;
    snprintf(text, sizeof text, "%s %s for user %" PRIu32 " returned %d after %" PRIu64 " ms%s%s",
             v.method, v.route, v.user, v.status, duration_ms, v.failure != NULL ? ": " : "",
             v.failure != NULL ? v.failure : "");
    write_body(m, weir_str_of(text));
    if (m->shape.has_log_attributes) {
        write_numbered_attributes(m, WEIR_LOG_RECORD_ATTRIBUTES, m->shape.log_attributes);
    } else {
        snprintf(text, sizeof text, "%" PRIu64 "-%" PRIu64, m->generator->seed, item);
        write_text_attribute(m, WEIR_LOG_RECORD_ATTRIBUTES, "log.record.uid", text);
        write_visit_attributes(m, WEIR_LOG_RECORD_ATTRIBUTES, &v);
        write_int_attribute(m, WEIR_LOG_RECORD_ATTRIBUTES, "duration_ms", duration_ms);
    }
    if (below(m, 4) == 0 || m->shape.all_logs_traced) {
        write_id(m, WEIR_LOG_RECORD_TRACE_ID, WEIR_TRACE_ID_BYTES, item - item % SPANS_PER_TRACE);
        write_id(m, WEIR_LOG_RECORD_SPAN_ID, WEIR_SPAN_ID_BYTES, item);
    }
    weir_pb_write_fixed64(&m->out, WEIR_LOG_RECORD_OBSERVED_TIME,
                          time_ns + below(m, WEIR_MILLISECOND_NS));
}

static void write_span(maker *m)
{
    visit v = draw_visit(m);
    uint64_t start_ns = m->time_ns, item = next_item(m), root = item - item % SPANS_PER_TRACE;
    write_id(m, WEIR_SPAN_TRACE_ID, WEIR_TRACE_ID_BYTES, root);
    write_id(m, WEIR_SPAN_SPAN_ID, WEIR_SPAN_ID_BYTES, item);
    if (item != root) write_id(m, WEIR_SPAN_PARENT_SPAN_ID, WEIR_SPAN_ID_BYTES, root);
    char name[64];
    snprintf(name, sizeof name, "%s %s", v.method, v.route);
    write_text(m, WEIR_SPAN_NAME, name);
    weir_pb_write_varint(&m->out, WEIR_SPAN_KIND,
                         item == root ? SPAN_KIND_SERVER : SPAN_KIND_CLIENT);
    weir_pb_write_fixed64(&m->out, WEIR_SPAN_START_TIME, start_ns);
    weir_pb_write_fixed64(&m->out, WEIR_SPAN_END_TIME, start_ns + v.duration_ns);
    write_visit_attributes(m, WEIR_SPAN_ATTRIBUTES, &v);
    if (v.failure == NULL) return;

    size_t event = weir_pb_begin(&m->out, WEIR_SPAN_EVENTS);
    weir_pb_write_fixed64(&m->out, WEIR_EVENT_TIME, start_ns + v.duration_ns);
    write_text(m, WEIR_EVENT_NAME, "exception");
    write_text_attribute(m, WEIR_EVENT_ATTRIBUTES, "exception.message", v.failure);
    weir_pb_end(&m->out, event);
    size_t status = weir_pb_begin(&m->out, WEIR_SPAN_STATUS);
    write_text(m, WEIR_SPAN_STATUS_MESSAGE, v.failure);
    weir_pb_write_varint(&m->out, WEIR_SPAN_STATUS_CODE, STATUS_CODE_ERROR);
    weir_pb_end(&m->out, status);
}

static void write_durations(maker *m)
{
    uint64_t buckets[WEIR_COUNT_OF(duration_bounds) + 1] = {0};
    uint32_t count = 1 + below(m, 16);
    double sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        double seconds = (double)draw_duration_ns(m) / (double)WEIR_SECOND_NS;
        size_t bucket = 0;
        while (bucket < WEIR_COUNT_OF(duration_bounds) && seconds > duration_bounds[bucket])
            bucket++;
        buckets[bucket]++;
        sum += seconds;
    }
    weir_pb_write_fixed64(&m->out, WEIR_HISTOGRAM_POINT_COUNT, count);
    weir_pb_write_double(&m->out, WEIR_HISTOGRAM_POINT_SUM, sum);
    weir_pb_write_bytes(&m->out, WEIR_HISTOGRAM_POINT_BUCKET_COUNTS,
                        (weir_str){(const char *)buckets, sizeof buckets});
    weir_pb_write_bytes(&m->out, WEIR_HISTOGRAM_POINT_EXPLICIT_BOUNDS,
                        (weir_str){(const char *)duration_bounds, sizeof duration_bounds});
}

static void write_point(maker *m, uint32_t data, const char *route)
{
    size_t point = weir_pb_begin(&m->out, WEIR_DATA_POINTS);
    if (data != WEIR_METRIC_DATA_GAUGE)
        weir_pb_write_fixed64(&m->out, WEIR_POINT_START_TIME,
                              m->time_ns - WEIR_MIN(m->time_ns, WEIR_SECOND_NS));
    weir_pb_write_fixed64(&m->out, WEIR_POINT_TIME, m->time_ns);
    next_item(m);
    if (data == WEIR_METRIC_DATA_HISTOGRAM)
        write_durations(m);
    else if (data == WEIR_METRIC_DATA_SUM)
        weir_pb_write_fixed64(&m->out, WEIR_NUMBER_POINT_AS_INT, below(m, 500));
    else
        weir_pb_write_double(&m->out, WEIR_NUMBER_POINT_AS_DOUBLE, below(m, 1000) / 1000.0);
    uint32_t attributes = data == WEIR_METRIC_DATA_HISTOGRAM ? WEIR_HISTOGRAM_POINT_ATTRIBUTES
                                                             : WEIR_NUMBER_POINT_ATTRIBUTES;
    if (m->shape.has_point_attributes)
        write_numbered_attributes(m, attributes, m->shape.point_attributes);
    else
        write_text_attribute(m, attributes, "http.route", route);
    weir_pb_end(&m->out, point);
}

static void write_metric(maker *m, uint32_t points)
{
    static const struct metric {
        const char *name, *unit;
        uint32_t data;
    } metrics[] = {
        {"http.server.request.count", "{request}", WEIR_METRIC_DATA_SUM},
        {"http.server.request.duration", "s", WEIR_METRIC_DATA_HISTOGRAM},
        {"shop.cache.hit_ratio", "1", WEIR_METRIC_DATA_GAUGE},
    };
    struct metric metric =
        metrics[m->generator->items / m->shape.points_per_metric % WEIR_COUNT_OF(metrics)];
    write_text(m, WEIR_METRIC_NAME, metric.name);
    write_text(m, WEIR_METRIC_UNIT, metric.unit);
    size_t data = weir_pb_begin(&m->out, metric.data);
    for (uint32_t i = 0; i < points; i++)
        write_point(m, metric.data, routes[i % WEIR_COUNT_OF(routes)]);
    if (metric.data != WEIR_METRIC_DATA_GAUGE)
        weir_pb_write_varint(&m->out, WEIR_DATA_TEMPORALITY, TEMPORALITY_DELTA);
    if (metric.data == WEIR_METRIC_DATA_SUM)
        weir_pb_write_varint(&m->out, WEIR_DATA_IS_MONOTONIC, true);
    weir_pb_end(&m->out, data);
}

static void write_usual_resource_attribute(maker *m, const char *key, const char *value)
{
    for (size_t i = 0; i < m->shape.resource_attribute_count; i++)
        if (strcmp(m->shape.resource_attributes[i].key, key) == 0) return;
    write_text_attribute(m, WEIR_RESOURCE_ATTRIBUTES, key, value);
}

static void write_resource(maker *m, weir_signal signal, uint32_t items)
{
    char host[32];
    snprintf(host, sizeof host, "node-%02" PRIu32 ".example.net", below(m, 16));
    size_t resource_group = weir_pb_begin(&m->out, WEIR_REQUEST_RESOURCES);
    size_t resource = weir_pb_begin(&m->out, WEIR_RESOURCE_GROUP_RESOURCE);
    write_usual_resource_attribute(m, "service.name", PICK(m, services));
    write_usual_resource_attribute(m, "host.name", host);
    write_usual_resource_attribute(m, "k8s.namespace.name", below(m, 4) ? "production" : "staging");
    for (size_t i = 0; i < m->shape.resource_attribute_count; i++)
        write_text_attribute(m, WEIR_RESOURCE_ATTRIBUTES, m->shape.resource_attributes[i].key,
                             m->shape.resource_attributes[i].value);
    weir_pb_end(&m->out, resource);

    size_t scope_group = weir_pb_begin(&m->out, WEIR_RESOURCE_GROUP_SCOPES);
    size_t scope = weir_pb_begin(&m->out, WEIR_SCOPE_GROUP_SCOPE);
    write_text(m, WEIR_SCOPE_NAME, "weir.generator");
    weir_pb_end(&m->out, scope);
    for (uint64_t end = m->generator->items + items; m->generator->items < end;) {
        size_t record = weir_pb_begin(&m->out, WEIR_SCOPE_GROUP_RECORDS);
        if (signal == WEIR_LOGS)
            write_log(m);
        else if (signal == WEIR_TRACES)
            write_span(m);
        else
            write_metric(m,
                         (uint32_t)WEIR_MIN(end - m->generator->items, m->shape.points_per_metric));
        weir_pb_end(&m->out, record);
    }
    weir_pb_end(&m->out, scope_group);
    weir_pb_end(&m->out, resource_group);
}

weir_status weir_generate(weir_generator *generator, weir_pool *pool, weir_signal signal,
                          uint32_t items, uint64_t time_unix_ns, weir_batch **out, weir_error *err)
{
    maker m = {generator, weir_writer_on(pool), time_unix_ns};
    if (generator->shape != NULL) m.shape = *generator->shape;
    if (m.shape.points_per_metric == 0) m.shape.points_per_metric = POINTS_PER_METRIC;
    size_t metrics = WEIR_MAX(ITEMS_PER_RESOURCE / m.shape.points_per_metric, 1);
    size_t most = signal == WEIR_METRICS ? metrics * m.shape.points_per_metric : ITEMS_PER_RESOURCE;
    while (items > 0 && !m.out.failed && m.out.len <= WEIR_OTLP_MAX_BYTES) {
        uint32_t count = (uint32_t)WEIR_MIN(items, most);
        write_resource(&m, signal, count);
        items -= count;
    }
    return weir_otlp_batch_finish(&m.out, signal, out, err);
}

#include "unit/nodes/sketching.h"

#include "nodes/processors/asap_sketches/carrier.h"
#include "pdata/any_value.h"

#include <stdio.h>

static uint64_t time_at(int64_t ms)
{
    return SIM_EPOCH_NS + (uint64_t)ms * WEIR_MILLISECOND_NS;
}

static void write_labels(weir_writer *out, uint32_t field, const char *labels)
{
    for (weir_str rest = weir_str_of(labels); rest.len > 0;) {
        weir_str value = weir_str_cut(&rest, ','), name = weir_str_cut(&value, '=');
        weir_key_value_write(out, field, name, weir_value_bytes(WEIR_TYPE_STRING, value));
    }
}

static void write_attribute(weir_writer *out, const char *name, weir_value value)
{
    weir_key_value_write(out, WEIR_NUMBER_POINT_ATTRIBUTES, weir_str_of(name), value);
}

static void write_point(weir_writer *out, const test_point *p)
{
    size_t point = weir_pb_begin(out, WEIR_DATA_POINTS);
    if (p->cumulative) weir_pb_write_fixed64(out, WEIR_POINT_START_TIME, time_at(p->start_ms));
    weir_pb_write_fixed64(out, WEIR_POINT_TIME, time_at(p->ms));
    if (!p->histogram) weir_pb_write_double(out, WEIR_NUMBER_POINT_AS_DOUBLE, p->value);
    write_labels(out, p->histogram ? WEIR_HISTOGRAM_POINT_ATTRIBUTES : WEIR_NUMBER_POINT_ATTRIBUTES,
                 p->labels);
    if (p->encoding != NULL) {
        int64_t end_ms = (int64_t)(time_at(p->ms) / WEIR_MILLISECOND_NS);
        write_attribute(out, "_asap_envelope", weir_value_bytes(WEIR_TYPE_BYTES, p->frame));
        write_attribute(out, "_asap_encoding",
                        weir_value_bytes(WEIR_TYPE_STRING, weir_str_of(p->encoding)));
        write_attribute(out, "_asap_sketch_type",
                        weir_value_bytes(WEIR_TYPE_STRING, weir_str_of(p->type)));
        write_attribute(out, "_asap_agg_id", weir_value_integer(WEIR_TYPE_INT, (int64_t)p->agg_id));
        write_attribute(out, "_asap_window_start_ms",
                        weir_value_integer(WEIR_TYPE_INT, end_ms - 1000));
        write_attribute(out, "_asap_window_end_ms", weir_value_integer(WEIR_TYPE_INT, end_ms));
    }
    weir_pb_end(out, point);
}

weir_batch *points_batch(sim *s, size_t core, const test_point *points, size_t count)
{
    weir_pool *pool = &s->cores[core].pool;
    weir_writer out = weir_writer_on(pool);
    for (const test_point *p = points; p < points + count; p++) {
        size_t group = weir_pb_begin(&out, WEIR_REQUEST_RESOURCES);
        size_t resource = weir_pb_begin(&out, WEIR_RESOURCE_GROUP_RESOURCE);
        write_labels(&out, WEIR_RESOURCE_ATTRIBUTES, p->resource);
        weir_pb_end(&out, resource);
        size_t scope = weir_pb_begin(&out, WEIR_RESOURCE_GROUP_SCOPES);
        size_t identity = weir_pb_begin(&out, WEIR_SCOPE_GROUP_SCOPE);
        if (p->request_id != 0)
            weir_key_value_write(&out, WEIR_SCOPE_ATTRIBUTES, WEIR_STR("_asap_request_id"),
                                 weir_value_integer(WEIR_TYPE_INT, p->request_id));
        weir_pb_end(&out, identity);
        size_t metric = weir_pb_begin(&out, WEIR_SCOPE_GROUP_RECORDS);
        const char *name = p->metric != NULL ? p->metric : p->encoding != NULL ? "o" : "m";
        weir_pb_write_bytes(&out, WEIR_METRIC_NAME, weir_str_of(name));
        size_t data = weir_pb_begin(&out, p->histogram    ? WEIR_METRIC_DATA_HISTOGRAM
                                          : p->cumulative ? WEIR_METRIC_DATA_SUM
                                                          : WEIR_METRIC_DATA_GAUGE);
        write_point(&out, p);
        if (p->cumulative) {
            weir_pb_write_varint(&out, WEIR_DATA_TEMPORALITY, 2);
            weir_pb_write_varint(&out, WEIR_DATA_IS_MONOTONIC, 1);
        }
        weir_pb_end(&out, data);
        weir_pb_end(&out, metric);
        weir_pb_end(&out, scope);
        weir_pb_end(&out, group);
    }
    weir_slice request;
    weir_batch *batch;
    weir_error err;
    assert_ok(weir_writer_finish(&out, &request, &err), err);
    assert_ok(weir_batch_from_otlp(pool, WEIR_METRICS, request, 8, &batch, &err), err);
    weir_slice_release(&request);
    return batch;
}

weir_str frame_with(weir_sketch_params params, weir_sketch_encoding encoding, const double *values,
                    size_t count)
{
    static char frames[8][128];
    static size_t next;
    weir_pool pool = {0};
    weir_writer out = weir_writer_on(&pool);
    weir_sketch *sketch = weir_sketch_create(&pool, &params);
    assert_true(weir_sketch_add_numbers(sketch, values, count));
    weir_sketch_write(sketch, encoding, 0, &out);
    assert_true(out.len <= sizeof *frames);
    weir_str frame = {memcpy(frames[next++ % WEIR_COUNT_OF(frames)], out.buf->data, out.len),
                      out.len};
    weir_sketch_destroy(sketch);
    weir_writer_release(&out);
    weir_pool_finish(&pool);
    return frame;
}

static void describe_labels(weir_writer *out, const weir_row_labels *all, uint32_t row)
{
    size_t count, before = out->len;
    const weir_label *labels = weir_labels_of(all, row, &count);
    for (const weir_label *label = labels; label < labels + count; label++) {
        if ((weir_envelope_owns(label->name) && !weir_str_is(label->name, "sample_count") &&
             !weir_str_is(label->name, "_asap_encoding")) ||
            (weir_str_is(label->name, "quantile") && weir_str_is(label->value, "1")) ||
            (weir_str_is(label->name, "source_metric") && weir_str_is(label->value, "m")))
            continue;
        weir_str name = weir_str_is(label->name, "sample_count") ? WEIR_STR("n") : label->name;
        weir_write_format(out, "%s%.*s=", out->len > before ? "," : "", WEIR_STR_ARGS(name));
        weir_label_write_text(out, label);
    }
}

static long long relative_ms(weir_value time)
{
    return (time.word.integer - (int64_t)SIM_EPOCH_NS) / (int64_t)WEIR_MILLISECOND_NS;
}

void describe_points(weir_batch *batch, char *text, size_t size)
{
    bool (*should_fail)(void *) = batch->pool->should_fail;
    batch->pool->should_fail = NULL;
    weir_arena arena = weir_arena_on(batch->pool);
    weir_writer out = weir_writer_on(batch->pool);
    weir_error err;
    weir_rows rows[WEIR_LEVEL_POINT + 1];
    weir_row_labels labels[WEIR_LEVEL_POINT + 1];
    for (weir_level level = 0; level <= WEIR_LEVEL_POINT; level++) {
        assert_ok(weir_batch_rows(batch, level, &arena, &rows[level], &err), err);
        assert_ok(
            weir_row_labels_read(batch, level, rows[level].count, &arena, &labels[level], &err),
            err);
    }
    const weir_path paths[] = {{WEIR_LEVEL_RECORD, WEIR_FIELD_NAME},
                               {WEIR_LEVEL_POINT, WEIR_FIELD_START_TIME},
                               {WEIR_LEVEL_POINT, WEIR_FIELD_TIME},
                               {WEIR_LEVEL_POINT, WEIR_FIELD_VALUE}};
    weir_vector columns[4];
    assert_ok(weir_batch_project(batch, paths, 4, &arena, columns, &err), err);
    for (uint32_t point = 0; point < rows[WEIR_LEVEL_POINT].count; point++) {
        uint32_t metric = rows[WEIR_LEVEL_POINT].parents[point];
        weir_value start = weir_vector_row(&columns[1], point);
        weir_str name = weir_value_str(weir_vector_row(&columns[0], metric));
        if (start.word.integer != 0) weir_write_format(&out, "%lld", relative_ms(start));
        weir_write_format(&out, "..%lld %.*s ", relative_ms(weir_vector_row(&columns[2], point)),
                          WEIR_STR_ARGS(name));
        describe_labels(&out, &labels[WEIR_LEVEL_RESOURCE],
                        rows[WEIR_LEVEL_SCOPE].parents[rows[WEIR_LEVEL_RECORD].parents[metric]]);
        weir_write_byte(&out, '|');
        describe_labels(&out, &labels[WEIR_LEVEL_POINT], point);
        weir_write_format(&out, " %.4g\n", weir_vector_row(&columns[3], point).word.real);
    }
    size_t used = strlen(text);
    assert_true(used + out.len < size);
    (void)snprintf(text + used, size - used, "%.*s", WEIR_STR_ARGS(weir_writer_str(&out)));
    weir_writer_release(&out);
    weir_arena_release(&arena);
    batch->pool->should_fail = should_fail;
}

const char *take_output(sim *s)
{
    static char text[1 << 18];
    text[0] = '\0';
    while (sim_held(s, "out") > 0) {
        describe_points(sim_parcel_at(s, "out", 0)->message.batch, text, sizeof text);
        sim_answer(s, "out", 0, WEIR_ACK);
    }
    return text;
}

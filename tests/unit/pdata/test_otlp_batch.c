/* The operations of a batch, on OTLP bytes. */
#include "pdata/any_value.h"
#include "pdata/otlp/check.h"
#include "pdata/otlp/json.h"
#include "pdata/otlp/otlp_batch.h"
#include "pdata/split.h"
#include "unit/pdata/dump.h"
#include "unit/pdata/sample.h"
#include "unit/test.h"

#define LOGS(records) "{'resourceLogs':[{'scopeLogs':[{'logRecords':[" records "]}]}]}"
#define SPANS(records) "{'resourceSpans':[{'scopeSpans':[{'spans':[" records "]}]}]}"
#define METRICS(records) "{'resourceMetrics':[{'scopeMetrics':[{'metrics':[" records "]}]}]}"
#define INT(key, value) "{'key':'" key "','value':{'intValue':" #value "}}"
#define PATH(level, field) ((weir_path){WEIR_LEVEL_##level, WEIR_FIELD_##field})
#define KEY(level, key) ((weir_path){WEIR_LEVEL_##level, WEIR_FIELD_ATTRIBUTE, WEIR_STR(key)})

static weir_pool pool;
static weir_arena arena = {.pool = &pool};
static weir_error err;

static void assert_all_freed(void)
{
    weir_arena_release(&arena);
    assert_int_equal(pool.used_bytes, 0);
}

static weir_vector project(weir_batch *batch, weir_path path)
{
    weir_vector vector;
    assert_ok(weir_batch_project(batch, &path, 1, &arena, &vector, &err), err);
    return vector;
}

static weir_rows rows_of(weir_batch *batch, weir_level level)
{
    weir_rows rows;
    assert_ok(weir_batch_rows(batch, level, &arena, &rows, &err), err);
    return rows;
}

static bool same_value(weir_value a, weir_value b)
{
    if (a.type != b.type) return false;
    if (a.type >= WEIR_TYPE_STRING) return weir_str_equal(weir_value_str(a), weir_value_str(b));
    return a.type <= WEIR_TYPE_EMPTY || a.word.integer == b.word.integer;
}

static weir_value integer(weir_type type, int64_t value)
{
    return weir_value_integer(type, value);
}

static weir_value text(const char *value)
{
    return weir_value_bytes(WEIR_TYPE_STRING, weir_str_of(value));
}

static void assert_reads(weir_batch *batch, weir_path path, uint32_t row, weir_value expected)
{
    weir_vector vector = project(batch, path);
    if (!same_value(weir_vector_row(&vector, row), expected))
        fail_msg("field %d of row %u", path.field, row);
}

/* What an operation made must pass the check as it is, and have the counts that it claims. */
static void assert_sound(weir_batch *batch)
{
    weir_otlp_summary summary;
    assert_ok(weir_otlp_batch_join(batch, &err), err);
    assert_ok(weir_otlp_check(batch->signal, weir_slice_str(weir_otlp_batch_bytes(batch)), 64,
                              &summary, &err),
              err);
    assert_true(summary.plain);
    assert_int_equal(summary.records, batch->records);
    assert_int_equal(summary.items, batch->items);
    assert_int_equal(summary.exemplars, rows_of(batch, WEIR_LEVEL_EXEMPLAR).count);
}

/* Releases `actual`. */
static void assert_is(weir_batch *actual, const char *json)
{
    weir_batch *expected = sample_from_json(&pool, actual->signal, json);
    assert_sound(actual);
    assert_same_records(actual, expected, 0);
    weir_batch_unref(expected);
    weir_batch_unref(actual);
}

static weir_batch *edited(weir_signal signal, const char *json, const weir_edit *edits,
                          size_t count)
{
    weir_batch *batch = sample_from_json(&pool, signal, json), *out;
    assert_ok(weir_batch_edit(batch, edits, count, &out, &err), err);
    weir_batch_unref(batch);
    return out;
}

static weir_edit set(weir_path path, weir_value value)
{
    static const uint32_t zeros[1024];
    weir_edit edit = {WEIR_EDIT_SET, path};
    assert_true(weir_vector_create(&arena, 1, &edit.values));
    weir_vector_set(&edit.values, 0, value);
    edit.values.keys = zeros;
    return edit;
}

static uint8_t *random_mask(weir_random *random, uint32_t rows)
{
    uint8_t *mask = WEIR_ARENA_ARRAY(&arena, uint8_t, rows);
    for (uint32_t i = 0; i < rows; i++)
        mask[i] = (uint8_t)weir_random_below(random, 2);
    return mask;
}

TEST(unset_fields_are_missing_unless_they_always_have_a_value)
{
    const weir_value missing = {0};
    weir_batch *logs = sample_from_json(
        &pool, WEIR_LOGS,
        LOGS("{'severityNumber':0,'severityText':'','traceId':'abcd','spanId':'0000000000000000'},"
             "{'severityNumber':-1,'timeUnixNano':5,'flags':4294967295,'body':{'boolValue':false},"
             " 'attributes':[" INT("k", 1) "," INT("x", 2) "," INT("k", 3) ",{'key':'empty'}]}"));
    assert_reads(logs, PATH(RECORD, SEVERITY_NUMBER), 0, missing);
    assert_reads(logs, PATH(RECORD, SEVERITY_TEXT), 0, missing);
    assert_reads(logs, PATH(RECORD, TRACE_ID), 0, missing);
    assert_reads(logs, PATH(RECORD, SPAN_ID), 0, missing);
    assert_reads(logs, PATH(RECORD, DURATION), 0, missing);
    assert_reads(logs, PATH(RECORD, TIME), 0, integer(WEIR_TYPE_TIMESTAMP, 0));
    assert_reads(logs, PATH(RECORD, BODY), 0, (weir_value){WEIR_TYPE_EMPTY});
    assert_reads(logs, PATH(RESOURCE, DROPPED_ATTRIBUTES), 0, integer(WEIR_TYPE_INT, 0));
    assert_reads(logs, KEY(RECORD, "k"), 0, missing);
    assert_reads(logs, PATH(RECORD, SEVERITY_NUMBER), 1, integer(WEIR_TYPE_INT, -1));
    assert_reads(logs, PATH(RECORD, FLAGS), 1, integer(WEIR_TYPE_INT, UINT32_MAX));
    assert_reads(logs, PATH(RECORD, BODY), 1, integer(WEIR_TYPE_BOOL, 0));
    assert_reads(logs, KEY(RECORD, "k"), 1, integer(WEIR_TYPE_INT, 3));
    assert_reads(logs, KEY(RECORD, "empty"), 1, (weir_value){WEIR_TYPE_EMPTY});
    assert_int_equal(project(logs, PATH(POINT, TIME)).rows, 0);
    weir_batch_unref(logs);

    weir_batch *metrics = sample_from_json(
        &pool, WEIR_METRICS,
        METRICS(
            "{},{'sum':{'aggregationTemporality':2,'dataPoints':[{'asInt':0},{'asDouble':0.5}]}},"
            "{'histogram':{'dataPoints':[{'count':4,'flags':1}]}}"));
    assert_reads(metrics, PATH(RECORD, METRIC_TYPE), 0, integer(WEIR_TYPE_INT, WEIR_METRIC_EMPTY));
    assert_reads(metrics, PATH(RECORD, METRIC_TYPE), 2,
                 integer(WEIR_TYPE_INT, WEIR_METRIC_HISTOGRAM));
    assert_reads(metrics, PATH(RECORD, TEMPORALITY), 1, integer(WEIR_TYPE_INT, 2));
    assert_reads(metrics, PATH(RECORD, IS_MONOTONIC), 1, integer(WEIR_TYPE_BOOL, 0));
    assert_reads(metrics, PATH(RECORD, IS_MONOTONIC), 2, missing);
    assert_reads(metrics, PATH(POINT, VALUE), 0, integer(WEIR_TYPE_INT, 0));
    assert_reads(metrics, PATH(POINT, VALUE), 1, weir_value_double(0.5));
    assert_reads(metrics, PATH(POINT, VALUE), 2, missing);
    assert_reads(metrics, PATH(POINT, FLAGS), 2, integer(WEIR_TYPE_INT, 1));
    assert_memory_equal(rows_of(metrics, WEIR_LEVEL_POINT).parents, ((uint32_t[]){1, 1, 2}), 12);
    weir_batch_unref(metrics);
    assert_all_freed();
}

TEST(paths_read_the_same_together_as_alone_and_keys_as_in_the_list_of_attributes)
{
    enum { PER_LEVEL = WEIR_FIELD_COUNT + SAMPLE_KEY_COUNT, COUNT = WEIR_LEVEL_COUNT * PER_LEVEL };
    weir_path paths[COUNT];
    for (unsigned i = 0; i < COUNT; i++) {
        unsigned field = i / WEIR_LEVEL_COUNT;
        paths[i] = (weir_path){i % WEIR_LEVEL_COUNT,
                               field < WEIR_FIELD_COUNT ? field : WEIR_FIELD_ATTRIBUTE,
                               weir_str_of(sample_keys[field % SAMPLE_KEY_COUNT])};
    }
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        weir_batch *batch =
            sample_batch(&pool, &(weir_random){signal}, signal, 40, SAMPLE_ANYTHING);
        weir_vector together[COUNT];
        assert_ok(weir_batch_project(batch, paths, COUNT, &arena, together, &err), err);
        for (unsigned i = 0; i < COUNT; i++) {
            weir_vector alone = project(batch, paths[i]);
            for (uint32_t row = 0; row < alone.rows; row++)
                assert_true(
                    same_value(weir_vector_row(&alone, row), weir_vector_row(&together[i], row)));
            if (paths[i].field != WEIR_FIELD_ATTRIBUTE) continue;

            weir_attributes all;
            weir_vector listed;
            assert_ok(weir_batch_attributes(batch, paths[i].level, &arena, &all, &err), err);
            assert_true(weir_vector_create(&arena, alone.rows, &listed));
            for (uint32_t at = 0; at < all.rows.count; at++)
                if (weir_str_equal(weir_value_str(weir_vector_row(&all.keys, at)), paths[i].key))
                    weir_vector_set(&listed, all.rows.parents[at],
                                    weir_vector_row(&all.values, at));
            for (uint32_t row = 0; row < alone.rows; row++)
                assert_true(
                    same_value(weir_vector_row(&alone, row), weir_vector_row(&listed, row)));
        }
        weir_batch_unref(batch);
    }
    assert_all_freed();
}

static char *chosen_lines(const char *lines, const uint8_t *mask)
{
    char *chosen = weir_arena_copy(&arena, weir_str_of(lines)), *at = chosen;
    for (; *lines != '\0'; mask += *lines++ == '\n')
        if (*mask) *at++ = *lines;
    *at = '\0';
    return chosen;
}

TEST(take_keeps_exactly_the_chosen_records_and_concat_joins_them)
{
    weir_random random = {5};
    for (uint32_t round = 0; round < 60; round++) {
        weir_batch *pair[2] = {sample_batch(&pool, &random, round % WEIR_SIGNAL_COUNT, round / 3,
                                            SAMPLE_ANYTHING)},
                   *joined;
        uint8_t *mask = random_mask(&random, pair[0]->records);
        assert_ok(weir_batch_take(pair[0], WEIR_LEVEL_RECORD, mask, &pair[1], &err), err);
        assert_sound(pair[1]);
        assert_same_dump(dump_batch(&arena, pair[1], 0),
                         chosen_lines(dump_batch(&arena, pair[0], 0), mask));

        assert_ok(weir_batch_concat(pair, 2, &joined, &err), err);
        assert_sound(joined);
        assert_same_dump(dump_batch(&arena, joined, 0), dump_batches(&arena, pair, 2, 0));
        weir_batch_unref(joined);
        weir_batch_unref(pair[0]);
        weir_batch_unref(pair[1]);
    }
    assert_all_freed();
}

static size_t part_count(const weir_batch *batch)
{
    size_t count;
    weir_otlp_batch_parts(batch, &count);
    return count;
}

/* Logs in two resources, whose 40 records each have a body of 1,000 bytes. */
static weir_batch *long_logs(void)
{
    weir_batch *halves[2], *both;
    for (int half = 0; half < 2; half++) {
        const char *records = "";
        for (int i = 0; i < 20; i++)
            records = weir_arena_format(&arena, "%s%s{'body':{'stringValue':'%01000d'}}", records,
                                        i > 0 ? "," : "", half * 20 + i);
        halves[half] =
            sample_from_json(&pool, WEIR_LOGS, weir_arena_format(&arena, LOGS("%s"), records));
    }
    assert_ok(weir_batch_concat(halves, 2, &both, &err), err);
    weir_batch_unref(halves[0]);
    weir_batch_unref(halves[1]);
    return both;
}

static weir_status read_in_one_way(int way, weir_batch *batch, weir_batch **out)
{
    static const weir_edit edit = {WEIR_EDIT_REMOVE, {WEIR_LEVEL_RECORD, WEIR_FIELD_ATTRIBUTE}};
    switch (way) {
    case 0: return weir_batch_convert(batch, WEIR_FORM_OTLP, NULL, out, &err);
    case 1: return weir_batch_convert(batch, WEIR_FORM_OTAP, NULL, out, &err);
    case 2: return weir_batch_edit(batch, &edit, 1, out, &err);
    default: return weir_batch_drop_empty_groups(batch, out, &err);
    }
}

TEST(long_runs_are_not_copied_until_they_are_read_and_outlive_their_source)
{
    uint8_t mask[40];
    memset(mask, 1, sizeof mask);
    mask[3] = mask[17] = mask[39] = 0;
    for (int way = 0; way < 4; way++) {
        weir_batch *source = long_logs(), *taken, *read;
        char *expected = chosen_lines(dump_batch(&arena, source, 0), mask);
        size_t before = pool.used_bytes;
        assert_ok(weir_batch_take(source, WEIR_LEVEL_RECORD, mask, &taken, &err), err);
        assert_in_range(pool.used_bytes - before, 1, taken->bytes / 10);
        weir_batch_unref(source);

        size_t count;
        const weir_slice *parts = weir_otlp_batch_parts(taken, &count);
        weir_writer sent = weir_writer_on(&pool);
        weir_write_slices(&sent, parts, count);
        assert_int_equal(sent.len, taken->bytes);

        assert_ok(read_in_one_way(way, taken, &read), err);
        assert_true(
            weir_str_equal(weir_slice_str(weir_otlp_batch_bytes(taken)), weir_writer_str(&sent)));
        assert_sound(taken);
        assert_same_dump(dump_batch(&arena, read, 0), expected);
        weir_writer_release(&sent);
        weir_batch_unref(read);
        weir_batch_unref(taken);
    }
    assert_all_freed();
}

TEST(a_small_share_is_copied_so_that_it_does_not_hold_its_source)
{
    weir_batch *source = long_logs(), *taken;
    for (size_t kept = 19; kept <= 21; kept += 2) {
        uint8_t mask[40] = {0};
        memset(mask, 1, kept);
        assert_ok(weir_batch_take(source, WEIR_LEVEL_RECORD, mask, &taken, &err), err);
        assert_int_equal(part_count(taken) > 1, kept == 21);
        weir_batch_unref(taken);
    }
    weir_batch_unref(source);
    assert_all_freed();
}

TEST(a_parent_goes_with_its_last_child_but_a_metric_that_had_no_points_stays)
{
    weir_batch *batch =
                   sample_from_json(&pool, WEIR_METRICS,
                                    "{'resourceMetrics':[{'schemaUrl':'secret','scopeMetrics':[{'"
                                    "metrics':[{'gauge':{'dataPoints':[{}]}}]}]},"
                                    "{'scopeMetrics':[{'metrics':[{'name':'none'},{'name':'empty','"
                                    "sum':{}},{'name':'secret','summary':{'dataPoints':[{}]}},"
                                    "{'sum':{'dataPoints':[{'asInt':1},{'asInt':2}],'isMonotonic':"
                                    "true}},{'name':'last'}]}]}]}"),
               *taken;
    assert_ok(weir_batch_take(batch, WEIR_LEVEL_POINT, (uint8_t[]){0, 0, 0, 1}, &taken, &err), err);
    weir_slice bytes = weir_otlp_batch_bytes(taken);
    assert_null(memmem(bytes.ptr, bytes.len, "secret", 6));
    assert_is(taken, METRICS("{'name':'none'},{'name':'empty','sum':{}},{'sum':{'dataPoints':[{'"
                             "asInt':2}],'isMonotonic':true}},{'name':'last'}"));

    assert_ok(weir_batch_take(batch, WEIR_LEVEL_RECORD, (uint8_t[6]){0}, &taken, &err), err);
    assert_int_equal(taken->bytes, 0);
    weir_batch_unref(taken);
    weir_batch_unref(batch);
    assert_all_freed();
}

TEST(a_batch_is_known_to_lack_exemplars_until_it_is_joined_with_some)
{
    weir_batch *pair[2], *tables, *joined;
    pair[0] = edited(WEIR_METRICS, METRICS("{'gauge':{'dataPoints':[{}]}}"),
                     &(weir_edit){WEIR_EDIT_REMOVE, KEY(POINT, "a")}, 1);
    pair[1] = sample_from_json(&pool, WEIR_METRICS,
                               METRICS("{'sum':{'dataPoints':[{'exemplars':[{},{}]}]}}"));
    for (int i = 0; i < 2; i++) {
        assert_ok(weir_batch_convert(pair[i], WEIR_FORM_OTAP, NULL, &tables, &err), err);
        assert_int_equal(pair[i]->lacks_exemplars, i == 0);
        assert_int_equal(tables->lacks_exemplars, i == 0);
        weir_batch_unref(tables);
    }
    assert_ok(weir_batch_concat(pair, 2, &joined, &err), err);
    assert_memory_equal(rows_of(joined, WEIR_LEVEL_EXEMPLAR).parents, ((uint32_t[]){1, 1}), 8);
    weir_batch_unref(joined);
    weir_batch_unref(pair[0]);
    weir_batch_unref(pair[1]);
    assert_all_freed();
}

TEST(attribute_edits_act_in_order_and_leave_no_equal_keys)
{
    weir_edit edits[] = {
        {WEIR_EDIT_RENAME, KEY(RECORD, "a"), .text = WEIR_STR("b")},
        set(KEY(RECORD, "a"), (weir_value){0}),
        {WEIR_EDIT_RENAME, KEY(RECORD, "a"), .text = WEIR_STR("a")},
        {WEIR_EDIT_REMOVE, KEY(RECORD, "c"), .mask = (uint8_t[]){1, 0}},
        set(KEY(RESOURCE, "r"), integer(WEIR_TYPE_INT, 9)),
        set(PATH(SCOPE, NAME), text("s")),
    };
    assert_is(
        edited(WEIR_LOGS,
               LOGS("{'attributes':[" INT("b", 1) "," INT("a", 2) "," INT("c", 3) "," INT(
                   "a", 4) "," INT("c", 5) "]},"
                                           "{'attributes':[" INT("b", 6) "," INT("c", 7) "]}"),
               edits, WEIR_COUNT_OF(edits)),
        "{'resourceLogs':[{'resource':{'attributes':[" INT(
            "r", 9) "]},'scopeLogs':[{'scope':{'name':'s'},'logRecords':["
                    "{'attributes':[" INT("b", 4) ",{'key':'a'}]},{'attributes':[" INT(
                        "b", 6) "," INT("c", 7) ",{'key':'a'}]}]}]}]}");
    assert_all_freed();
}

TEST(fields_are_set_and_cleared_wherever_they_lie)
{
    weir_edit span_edits[] = {set(PATH(RECORD, START_TIME), integer(WEIR_TYPE_TIMESTAMP, 100)),
                              set(PATH(RECORD, STATUS_CODE), integer(WEIR_TYPE_INT, 2)),
                              set(PATH(RECORD, NAME), (weir_value){0}),
                              set(PATH(RECORD, FLAGS), integer(WEIR_TYPE_INT, 1)),
                              set(PATH(EVENT, NAME), text("e"))};
    assert_is(edited(WEIR_TRACES,
                     SPANS("{'name':'n','startTimeUnixNano':10,'endTimeUnixNano':15,'status':{'"
                           "message':'m'}},{'events':[{}]}"),
                     span_edits, WEIR_COUNT_OF(span_edits)),
              SPANS("{'flags':1,'startTimeUnixNano':100,'endTimeUnixNano':105,'status':{'message':'"
                    "m','code':2}},"
                    "{'flags':1,'startTimeUnixNano':100,'endTimeUnixNano':100,'status':{'code':2},'"
                    "events':[{'name':'e'}]}"));

    weir_edit metric_edits[] = {set(PATH(RECORD, TEMPORALITY), integer(WEIR_TYPE_INT, 1)),
                                set(PATH(POINT, VALUE), weir_value_double(0))};
    assert_is(edited(WEIR_METRICS,
                     METRICS("{},{'gauge':{'dataPoints':[{'asInt':3}]}},{'histogram':{'dataPoints':"
                             "[{'count':3}]}}"),
                     metric_edits, 2),
              METRICS("{},{'gauge':{'dataPoints':[{'asDouble':0}]}},{'histogram':{'"
                      "aggregationTemporality':1,'dataPoints':[{'count':3}]}}"));
    assert_all_freed();
}

TEST(edits_of_each_attribute_follow_the_list_of_attributes)
{
    const char *json = "{'resourceLogs':[{'resource':{'attributes':[" INT("a", 1) "," INT(
        "b", 2) "]},'scopeLogs':[{'logRecords':[{}]}]}]}";
    weir_edit edit = set(PATH(RESOURCE, ATTRIBUTE), integer(WEIR_TYPE_INT, 7));
    edit.kind = WEIR_EDIT_SET_EACH;
    edit.mask = (uint8_t[]){0, 1};
    assert_is(edited(WEIR_LOGS, json, &edit, 1),
              "{'resourceLogs':[{'resource':{'attributes':[" INT("a", 1) "," INT(
                  "b", 7) "]},'scopeLogs':[{'logRecords':[{}]}]}]}");
    edit.kind = WEIR_EDIT_REMOVE_EACH;
    assert_is(edited(WEIR_LOGS, json, &edit, 1),
              "{'resourceLogs':[{'resource':{'attributes':[" INT(
                  "a", 1) "]},'scopeLogs':[{'logRecords':[{}]}]}]}");
    assert_all_freed();
}

TEST(scaling_changes_measurements_and_no_counts)
{
#define UNCHANGED \
    "{'exponentialHistogram':{'dataPoints':[{'sum':2}]}},{'gauge':{'dataPoints':[{'asInt':2}]}}"
    weir_edit edit = {
        WEIR_EDIT_SCALE, {WEIR_LEVEL_RECORD}, (uint8_t[]){1, 1, 1, 1, 0}, .factor = 1.5};
    assert_is(
        edited(
            WEIR_METRICS,
            METRICS(
                "{'sum':{'dataPoints':[{'asInt':-3,'exemplars':[{'asDouble':2}]},{'asInt':9e18}]}},"
                "{'histogram':{'dataPoints':[{'count':2,'sum':2,'min':2,'max':4,'bucketCounts':[2],"
                "'explicitBounds':[2,4]}]}},"
                "{'summary':{'dataPoints':[{'sum':2,'quantileValues':[{'quantile':0.5,'value':2}]}]"
                "}}," UNCHANGED),
            &edit, 1),
        METRICS("{'sum':{'dataPoints':[{'asInt':-4,'exemplars':[{'asDouble':3}]},{'asInt':"
                "9223372036854775807}]}},"
                "{'histogram':{'dataPoints':[{'count':2,'sum':3,'min':3,'max':6,'bucketCounts':[2],"
                "'explicitBounds':[3,6]}]}},"
                "{'summary':{'dataPoints':[{'sum':3,'quantileValues':[{'quantile':0.5,'value':3}]}]"
                "}}," UNCHANGED));
    assert_all_freed();
}

/* Sets a field to what it holds in other rows, or edits an attribute. */
static weir_edit random_edit(weir_random *random, weir_batch *batch)
{
    weir_path path = {.key = weir_str_of(sample_keys[weir_random_below(random, SAMPLE_KEY_COUNT)])};
    do
        path.level = (weir_level)weir_random_below(random, WEIR_LEVEL_COUNT);
    while (rows_of(batch, path.level).count == 0);
    if (weir_random_below(random, 2))
        path.field = (weir_field)weir_random_below(random, WEIR_FIELD_COUNT);
    if (path.field == WEIR_FIELD_METRIC_TYPE) path.field = WEIR_FIELD_ATTRIBUTE;
    weir_vector held = project(batch, path);
    uint32_t *keys = WEIR_ARENA_ARRAY(&arena, uint32_t, held.rows);
    for (uint32_t i = 0; i < held.rows; i++)
        keys[i] = (uint32_t)weir_random_below(random, held.rows);
    held.keys = keys;
    weir_edit edit = {WEIR_EDIT_SET, path, random_mask(random, held.rows), held};
    if (path.field == WEIR_FIELD_ATTRIBUTE)
        edit.kind = (weir_edit_kind)weir_random_below(random, WEIR_EDIT_RENAME + 1);
    edit.text = weir_str_of(sample_keys[weir_random_below(random, SAMPLE_KEY_COUNT)]);
    return edit;
}

TEST(edits_in_one_pass_equal_edits_one_by_one)
{
    weir_random random = {11};
    for (int round = 0; round < 90; round++) {
        weir_batch *batch = sample_batch(&pool, &random, round % WEIR_SIGNAL_COUNT, 6,
                                         SAMPLE_ANYTHING & ~SAMPLE_EQUAL_KEYS);
        weir_batch *stepwise = weir_batch_ref(batch), *next, *at_once;
        weir_edit edits[24];
        for (size_t i = 0; i < WEIR_COUNT_OF(edits); i++, stepwise = next) {
            edits[i] = random_edit(&random, batch);
            assert_ok(weir_batch_edit(stepwise, &edits[i], 1, &next, &err), err);
            weir_batch_unref(stepwise);
        }
        assert_ok(weir_batch_edit(batch, edits, WEIR_COUNT_OF(edits), &at_once, &err), err);
        assert_sound(at_once);
        assert_same_records(at_once, stepwise, 0);
        for (weir_level level = 0; level < WEIR_LEVEL_COUNT; level++)
            assert_int_equal(rows_of(at_once, level).count, rows_of(batch, level).count);
        weir_batch_unref(at_once);
        weir_batch_unref(stepwise);
        weir_batch_unref(batch);
        assert_all_freed();
    }
}

static bool count_down(void *remaining)
{
    return --*(int *)remaining == 0;
}

/* Uses every operation, each on the result of the one before. */
static weir_status run_everything(weir_str json, const weir_edit edits[2], weir_batch *made[5])
{
    weir_vector vector;
    weir_attributes attributes;
    weir_pieces pieces;
    WEIR_TRY(weir_batch_from_json(&pool, WEIR_METRICS, json, 64, &made[0], &err));
    WEIR_TRY(weir_batch_project(made[0], &edits[0].path, 1, &arena, &vector, &err));
    WEIR_TRY(weir_batch_attributes(made[0], WEIR_LEVEL_POINT, &arena, &attributes, &err));
    WEIR_TRY(weir_batch_edit(made[0], edits, 2, &made[1], &err));
    WEIR_TRY(weir_batch_edit(made[1],
                             &(weir_edit){WEIR_EDIT_SCALE, {WEIR_LEVEL_RECORD}, .factor = 2}, 1,
                             &made[2], &err));
    WEIR_TRY(weir_batch_edit(made[2], &(weir_edit){WEIR_EDIT_REMOVE_EACH, {WEIR_LEVEL_SCOPE}}, 1,
                             &made[3], &err));
    WEIR_TRY(weir_batch_split(made[3], (weir_split_limits){.max_items = 2}, &pieces, &err));
    weir_status status = weir_batch_concat(pieces.batches, pieces.count, &made[4], &err);
    weir_pieces_release(&pieces);
    return status;
}

TEST(parts_survive_a_failure_to_join_them)
{
    weir_batch *source = long_logs(), *taken = NULL, *joined = NULL;
    uint8_t mask[40];
    memset(mask, 1, sizeof mask);
    mask[7] = 0;
    char *expected = chosen_lines(dump_batch(&arena, source, 0), mask);
    for (int fail_at = 1, remaining; joined == NULL; fail_at++) {
        remaining = fail_at;
        pool.should_fail = count_down;
        pool.should_fail_context = &remaining;
        weir_status status = taken == NULL
                                 ? weir_batch_take(source, WEIR_LEVEL_RECORD, mask, &taken, &err)
                                 : weir_batch_convert(taken, WEIR_FORM_OTLP, NULL, &joined, &err);
        pool.should_fail = NULL;
        if (status == WEIR_OK)
            fail_at = 0;
        else
            assert_int_equal(status, WEIR_NO_MEMORY);
    }
    assert_same_dump(dump_batch(&arena, joined, 0), expected);
    weir_batch_unref(joined);
    weir_batch_unref(taken);
    weir_batch_unref(source);
    assert_all_freed();
}

TEST(any_allocation_may_fail)
{
    weir_batch *sample = sample_batch(&pool, &(weir_random){4}, WEIR_METRICS, 5, 0);
    weir_writer json = weir_writer_on(&pool);
    assert_ok(weir_batch_write_json(sample, &json, NULL, &err), err);
    json.len--; /* Adds a key that comes twice, so that the request is rewritten. */
    weir_write_text(
        &json,
        ",\"resourceMetrics\":[{\"resource\":{\"droppedAttributesCount\":1},\"resource\":{}}]}");
    weir_edit edits[] = {{WEIR_EDIT_RENAME, KEY(POINT, "a"), .text = WEIR_STR("z")},
                         {WEIR_EDIT_REMOVE, KEY(RESOURCE, "b")}};

    weir_batch *expected = NULL;
    for (int fail_at = 0, remaining = 0; remaining <= 0; fail_at++) {
        weir_batch *made[5] = {0};
        remaining = fail_at;
        pool.should_fail = count_down;
        pool.should_fail_context = &remaining;
        weir_status status = run_everything(weir_writer_str(&json), edits, made);
        pool.should_fail = NULL;
        if (fail_at == 0) expected = weir_batch_ref(made[4]);
        if (status == WEIR_OK)
            assert_same_records(made[4], expected, 0);
        else
            assert_int_equal(status, WEIR_NO_MEMORY);
        for (size_t i = 0; i < WEIR_COUNT_OF(made); i++)
            weir_batch_unref(made[i]);
        weir_arena_release(&arena);
    }
    weir_writer_release(&json);
    weir_batch_unref(expected);
    weir_batch_unref(sample);
    assert_all_freed();
}

TEST_MAIN(
    cmocka_unit_test(unset_fields_are_missing_unless_they_always_have_a_value),
    cmocka_unit_test(paths_read_the_same_together_as_alone_and_keys_as_in_the_list_of_attributes),
    cmocka_unit_test(take_keeps_exactly_the_chosen_records_and_concat_joins_them),
    cmocka_unit_test(long_runs_are_not_copied_until_they_are_read_and_outlive_their_source),
    cmocka_unit_test(a_small_share_is_copied_so_that_it_does_not_hold_its_source),
    cmocka_unit_test(a_parent_goes_with_its_last_child_but_a_metric_that_had_no_points_stays),
    cmocka_unit_test(a_batch_is_known_to_lack_exemplars_until_it_is_joined_with_some),
    cmocka_unit_test(attribute_edits_act_in_order_and_leave_no_equal_keys),
    cmocka_unit_test(fields_are_set_and_cleared_wherever_they_lie),
    cmocka_unit_test(edits_of_each_attribute_follow_the_list_of_attributes),
    cmocka_unit_test(scaling_changes_measurements_and_no_counts),
    cmocka_unit_test(edits_in_one_pass_equal_edits_one_by_one),
    cmocka_unit_test(parts_survive_a_failure_to_join_them),
    cmocka_unit_test(any_allocation_may_fail))

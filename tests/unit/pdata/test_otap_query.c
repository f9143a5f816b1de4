/* Tables must read and edit exactly as OTLP bytes do. */
#include "pdata/otap/tables.h"
#include "unit/pdata/dump.h"
#include "unit/pdata/otap_support.h"
#include "unit/pdata/sample.h"
#include "unit/test.h"

#include <stdlib.h>

static weir_pool pool;
static weir_arena arena = {.pool = &pool};
static weir_error err;

/* The same records in both forms. */
typedef struct twins {
    weir_random random;
    weir_batch *bytes, *tables;
    weir_rows rows[WEIR_LEVEL_COUNT];       /* Of the bytes. */
    uint32_t *table_rows[WEIR_LEVEL_COUNT]; /* For each of those, the tables' row. */
} twins;

static uint32_t below(twins *t, uint64_t bound)
{
    return (uint32_t)weir_random_below(&t->random, bound);
}

/* The bytes hold a level's rows by parent, and within a parent in the order of the tables. */
static void match_rows(twins *t, weir_level level)
{
    weir_rows rows, *expected = &t->rows[level];
    assert_ok(weir_batch_rows(t->bytes, level, &arena, expected, &err), err);
    assert_ok(weir_batch_rows(t->tables, level, &arena, &rows, &err), err);
    assert_int_equal(rows.count, expected->count);
    uint32_t *matches = t->table_rows[level] = WEIR_ARENA_ARRAY(&arena, uint32_t, rows.count);
    for (uint32_t row = 0; row < rows.count; row++) {
        matches[row] = row;
        if (level == WEIR_LEVEL_RESOURCE) continue;
        uint32_t parent = t->table_rows[weir_level_parent(level)][expected->parents[row]];
        uint32_t match = row > 0 && expected->parents[row - 1] == expected->parents[row]
                             ? matches[row - 1] + 1
                             : 0;
        while (match < rows.count && rows.parents[match] != parent)
            match++;
        assert_in_range(match, 0, rows.count - 1);
        matches[row] = match;
    }
}

static twins make_twins(uint64_t seed, unsigned flags)
{
    twins t = {.random = {seed}};
    weir_batch *source = sample_batch(&pool, &t.random, (weir_signal)below(&t, WEIR_SIGNAL_COUNT),
                                      1 + below(&t, 12), flags);
    weir_batch *tables = converted(source, WEIR_FORM_OTAP);
    t.tables = seed % 3 == 0   ? weir_batch_ref(tables)
               : seed % 3 == 1 ? without_dictionaries(tables)
                               : through_stream(tables);
    t.bytes = converted(t.tables, WEIR_FORM_OTLP);
    weir_batch_unref(tables);
    weir_batch_unref(source);
    for (weir_level level = 0; level < WEIR_LEVEL_COUNT; level++)
        match_rows(&t, level);
    return t;
}

static void release_twins(twins *t)
{
    weir_batch_unref(t->bytes);
    weir_batch_unref(t->tables);
    weir_arena_release(&arena);
    assert_int_equal(pool.used_bytes, 0);
}

static const char *show(weir_value value)
{
    if (value.type <= WEIR_TYPE_EMPTY) return value.type == WEIR_TYPE_EMPTY ? "empty" : "missing";
    if (value.type < WEIR_TYPE_STRING)
        return weir_arena_format(&arena, "%d:%lld", value.type, (long long)value.word.integer);
    char *hex = weir_arena_zeroed(&arena, 2 * (size_t)value.length + 1, 1);
    for (size_t i = 0; i < 2 * (size_t)value.length; i++)
        hex[i] = "0123456789abcdef"[(uint8_t)value.word.ptr[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return weir_arena_format(&arena, "%d:%s", value.type, hex);
}

static void assert_same_projection(const twins *t, weir_path path)
{
    weir_vector expected, actual;
    assert_ok(weir_batch_project(t->bytes, &path, 1, &arena, &expected, &err), err);
    assert_ok(weir_batch_project(t->tables, &path, 1, &arena, &actual, &err), err);
    assert_int_equal(actual.rows, expected.rows);
    assert_in_range(actual.size, 0, actual.rows + 1);
    for (uint32_t row = 0; row < expected.rows; row++) {
        const char *got = show(weir_vector_row(&actual, t->table_rows[path.level][row]));
        const char *wanted = show(weir_vector_row(&expected, row));
        if (strcmp(got, wanted) != 0)
            fail_msg("level %d, field %d, row %u: %s is not %s", path.level, path.field, row, got,
                     wanted);
    }
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Sorted lines. `renumber`, unless it is NULL, gives the number to show for each parent. */
static char **list_attributes(weir_batch *batch, weir_level level, const uint32_t *renumber,
                              uint32_t *count)
{
    weir_attributes all;
    assert_ok(weir_batch_attributes(batch, level, &arena, &all, &err), err);
    char **lines = WEIR_ARENA_ARRAY(&arena, char *, all.rows.count);
    for (uint32_t i = 0; i < all.rows.count; i++) {
        uint32_t parent = renumber != NULL ? renumber[all.rows.parents[i]] : all.rows.parents[i];
        lines[i] =
            weir_arena_format(&arena, "%u %s %s", parent, show(weir_vector_row(&all.keys, i)),
                              show(weir_vector_row(&all.values, i)));
    }
    qsort(lines, all.rows.count, sizeof *lines, compare_lines);
    *count = all.rows.count;
    return lines;
}

TEST(every_field_and_attribute_reads_alike)
{
    for (uint64_t seed = 0; seed < 120; seed++) {
        twins t = make_twins(seed, SAMPLE_ANYTHING);
        for (weir_level level = 0; level < WEIR_LEVEL_COUNT; level++) {
            for (weir_field field = 0; field < WEIR_FIELD_COUNT; field++)
                assert_same_projection(&t, (weir_path){level, field, WEIR_STR("absent")});
            for (size_t key = 0; key < SAMPLE_KEY_COUNT; key++)
                assert_same_projection(
                    &t, (weir_path){level, WEIR_FIELD_ATTRIBUTE, weir_str_of(sample_keys[key])});

            uint32_t count, expected_count;
            char **actual = list_attributes(t.tables, level, NULL, &count);
            char **expected = list_attributes(t.bytes, level, t.table_rows[level], &expected_count);
            assert_int_equal(count, expected_count);
            for (uint32_t i = 0; i < count; i++)
                assert_string_equal(actual[i], expected[i]);
        }
        release_twins(&t);
    }
}

/* ---- Edits ---- */

enum { MAX_EDITS = 4, CHOICES = 5 };

static weir_value random_value(twins *t, weir_field field)
{
    static const weir_value anything[] = {{WEIR_TYPE_BOOL, 0, {1}},
                                          {WEIR_TYPE_BOOL},
                                          {WEIR_TYPE_INT},
                                          {WEIR_TYPE_INT, 0, {-7}},
                                          {WEIR_TYPE_DOUBLE, 0, {.real = 2.5}},
                                          {WEIR_TYPE_DOUBLE},
                                          {WEIR_TYPE_STRING},
                                          {WEIR_TYPE_STRING, 3, {.ptr = "new"}},
                                          {WEIR_TYPE_BYTES, 2, {.ptr = "\xff\x01"}},
                                          {WEIR_TYPE_ARRAY, 4, {.ptr = "\x0a\x02\x18\x01"}},
                                          {WEIR_TYPE_MAP}};
    if (below(t, 5) == 0)
        return (weir_value){.type = below(t, 2) ? WEIR_TYPE_EMPTY : WEIR_TYPE_MISSING};
    switch (field) {
    case WEIR_FIELD_ATTRIBUTE:
    case WEIR_FIELD_BODY: return anything[below(t, WEIR_COUNT_OF(anything))];
    case WEIR_FIELD_VALUE: return anything[2 + below(t, 4)];
    case WEIR_FIELD_IS_MONOTONIC: return anything[below(t, 2)];
    case WEIR_FIELD_TIME:
    case WEIR_FIELD_OBSERVED_TIME:
    case WEIR_FIELD_START_TIME:
        return weir_value_integer(WEIR_TYPE_TIMESTAMP, (int64_t)below(t, 3) << 40);
    case WEIR_FIELD_DURATION:
        return weir_value_integer(WEIR_TYPE_DURATION, (int64_t)below(t, 3) - 1);
    case WEIR_FIELD_TRACE_ID:
        return weir_value_bytes(WEIR_TYPE_BYTES, WEIR_STR("0123456789abcdef"));
    case WEIR_FIELD_SPAN_ID:
    case WEIR_FIELD_PARENT_SPAN_ID: return weir_value_bytes(WEIR_TYPE_BYTES, WEIR_STR("01234567"));
    case WEIR_FIELD_SCHEMA_URL:
    case WEIR_FIELD_NAME:
    case WEIR_FIELD_VERSION:
    case WEIR_FIELD_TRACE_STATE:
    case WEIR_FIELD_SEVERITY_TEXT:
    case WEIR_FIELD_EVENT_NAME:
    case WEIR_FIELD_STATUS_MESSAGE:
    case WEIR_FIELD_DESCRIPTION:
    case WEIR_FIELD_UNIT: return anything[6 + below(t, 2)];
    default: return weir_value_integer(WEIR_TYPE_INT, below(t, 3));
    }
}

/* Gives each of `rows` rows one of the choices, or leaves it out of the mask, by its draw. */
static void fill_edit(weir_edit *edit, const weir_value *choices, const uint32_t *draws,
                      uint32_t rows, bool masked, bool keyed)
{
    uint8_t *mask = WEIR_ARENA_ARRAY(&arena, uint8_t, rows);
    uint32_t *keys = WEIR_ARENA_ARRAY(&arena, uint32_t, rows);
    assert_true(weir_vector_create(&arena, keyed ? CHOICES : rows, &edit->values));
    for (uint32_t row = 0; row < rows; row++) {
        mask[row] = draws[row] / CHOICES % 2;
        keys[row] = draws[row] % CHOICES;
    }
    for (uint32_t entry = 0; entry < edit->values.size; entry++)
        weir_vector_set(&edit->values, entry, choices[keyed ? entry : keys[entry]]);
    edit->values.rows = rows;
    edit->values.keys = keyed ? keys : NULL;
    edit->mask = masked ? mask : NULL;
}

/* The forms list attributes in different orders, so each one's draw comes from its key. */
static uint32_t *draw_by_key(weir_batch *batch, weir_level level, uint32_t salt, uint32_t *count)
{
    weir_attributes all;
    assert_ok(weir_batch_attributes(batch, level, &arena, &all, &err), err);
    uint32_t *draws = WEIR_ARENA_ARRAY(&arena, uint32_t, all.rows.count);
    for (uint32_t i = 0; i < all.rows.count; i++) {
        weir_str key = weir_value_str(weir_vector_row(&all.keys, i));
        draws[i] = salt + (key.len > 0 ? (uint32_t)key.len + (uint8_t)key.ptr[0] : 0);
    }
    *count = all.rows.count;
    return draws;
}

static weir_path random_path(twins *t, weir_edit_kind kind)
{
    weir_path path = {.key = weir_str_of(sample_keys[below(t, SAMPLE_KEY_COUNT)])};
    do
        path.level =
            kind == WEIR_EDIT_SCALE ? WEIR_LEVEL_RECORD : (weir_level)below(t, WEIR_LEVEL_COUNT);
    while (t->rows[path.level].count == 0);
    if (kind != WEIR_EDIT_SET || below(t, 3) == 0) return path;

    const weir_otap_table_schema *schema =
        &weir_otap_schemas[weir_otap_level_table(t->bytes->signal, path.level, 0)];
    do
        path.field = (weir_field)below(t, WEIR_FIELD_COUNT);
    while (path.field == WEIR_FIELD_METRIC_TYPE || weir_otap_field_column(schema, path.field) < 0);
    return path;
}

static void random_edit(twins *t, weir_edit_kind kind, weir_edit *on_bytes, weir_edit *on_tables)
{
    static const double factors[] = {0.001, 3, 1e300};
    *on_bytes = *on_tables = (weir_edit){
        kind, random_path(t, kind), .text = weir_str_of(sample_keys[below(t, SAMPLE_KEY_COUNT)]),
        .factor = factors[below(t, WEIR_COUNT_OF(factors))]};
    weir_level level = on_bytes->path.level;
    weir_value choices[CHOICES];
    for (size_t i = 0; i < CHOICES; i++)
        choices[i] = random_value(t, on_bytes->path.field);

    uint32_t rows = t->rows[level].count, *draws, *table_draws;
    if (kind == WEIR_EDIT_SET_EACH || kind == WEIR_EDIT_REMOVE_EACH) {
        uint32_t salt = below(t, 100);
        draws = draw_by_key(t->bytes, level, salt, &rows);
        table_draws = draw_by_key(t->tables, level, salt, &rows);
    } else {
        draws = WEIR_ARENA_ARRAY(&arena, uint32_t, rows);
        table_draws = WEIR_ARENA_ARRAY(&arena, uint32_t, rows);
        for (uint32_t row = 0; row < rows; row++)
            table_draws[t->table_rows[level][row]] = draws[row] = below(t, 100);
    }
    bool masked = below(t, 3) != 0, keyed = below(t, 2);
    fill_edit(on_bytes, choices, draws, rows, masked, keyed);
    fill_edit(on_tables, choices, table_draws, rows, masked, keyed);
}

typedef struct edit_list {
    weir_edit edits[MAX_EDITS];
    size_t count;
} edit_list;

static weir_status apply(weir_batch *batch, const void *context, weir_batch **out)
{
    const edit_list *list = context;
    return weir_batch_edit(batch, list->edits, list->count, out, &err);
}

static void check_edits(uint64_t seed, bool fail_allocations)
{
    twins t = make_twins(seed, 0);
    weir_edit_kind first =
        (weir_edit_kind)below(&t, WEIR_EDIT_SCALE + (t.bytes->signal == WEIR_METRICS));
    edit_list on_bytes, on_tables;
    on_bytes.count = on_tables.count = first > WEIR_EDIT_RENAME ? 1 : 1 + below(&t, MAX_EDITS);
    for (size_t i = 0; i < on_bytes.count; i++) {
        weir_edit_kind kind = i == 0 ? first : below(&t, 4) == 0 ? WEIR_EDIT_RENAME : WEIR_EDIT_SET;
        random_edit(&t, kind, &on_bytes.edits[i], &on_tables.edits[i]);
    }

    weir_batch *expected, *actual;
    assert_ok(apply(t.bytes, &on_bytes, &expected), err);
    if (fail_allocations)
        actual = survive_failed_allocations(t.tables, apply, &on_tables);
    else
        assert_ok(apply(t.tables, &on_tables, &actual), err);
    assert_same_records(actual, expected, 0);
    if (seed % 4 == 0) {
        weir_batch *received = through_stream(actual);
        assert_same_records(received, expected, DUMP_SORTED | DUMP_UNSIGNED_ZERO);
        assert_same_records(t.tables, t.bytes, 0); /* The input is as it was. */
        weir_batch_unref(received);
    }
    weir_batch_unref(actual);
    weir_batch_unref(expected);
    release_twins(&t);
}

TEST(edits_give_the_same_records)
{
    for (uint64_t seed = 0; seed < 500; seed++)
        check_edits(seed, false);
}

static weir_status read_everything(weir_batch *batch, WEIR_UNUSED const void *context,
                                   WEIR_UNUSED weir_batch **out)
{
    weir_arena scratch = weir_arena_on(&pool);
    weir_status status = WEIR_OK;
    for (weir_level level = 0; level < WEIR_LEVEL_COUNT && status == WEIR_OK; level++) {
        weir_path paths[] = {{level, WEIR_FIELD_ATTRIBUTE, weir_str_of(sample_keys[0])},
                             {level, WEIR_FIELD_NAME},
                             {level, WEIR_FIELD_BODY}};
        weir_vector vectors[WEIR_COUNT_OF(paths)];
        status = weir_batch_project(batch, paths, WEIR_COUNT_OF(paths), &scratch, vectors, NULL);
        if (status == WEIR_OK)
            status = weir_batch_rows(batch, level, &scratch, &(weir_rows){0}, NULL);
        if (status == WEIR_OK)
            status = weir_batch_attributes(batch, level, &scratch, &(weir_attributes){0}, NULL);
    }
    weir_arena_release(&scratch);
    return status;
}

TEST(every_failed_allocation_is_reported)
{
    for (uint64_t seed = 1000; seed < 1060; seed++)
        check_edits(seed, true);
    for (uint64_t seed = 0; seed < 6; seed++) {
        twins t = make_twins(seed, 0);
        survive_failed_allocations(t.tables, read_everything, NULL);
        release_twins(&t);
    }
}

#define ATTRIBUTE(key, number) "{'key':'" key "','value':{'intValue':" #number "}}"
#define LOGS(attributes)                                                                       \
    "{'resourceLogs':[{'scopeLogs':[{'logRecords':[{'eventName':'e','attributes':[" attributes \
    "]}]}]}]}"

static weir_batch *tables_from(const char *json)
{
    weir_batch *bytes = sample_from_json(&pool, WEIR_LOGS, json),
               *tables = converted(bytes, WEIR_FORM_OTAP);
    weir_batch_unref(bytes);
    return tables;
}

static const weir_edit rename_a_to_b = {
    WEIR_EDIT_RENAME,
    {WEIR_LEVEL_RECORD, WEIR_FIELD_ATTRIBUTE, WEIR_STR_INIT("a")},
    .text = WEIR_STR_INIT("b")};

TEST(renaming_in_all_rows_replaces_only_the_dictionary)
{
    weir_batch *before = tables_from(LOGS(ATTRIBUTE("a", 1) "," ATTRIBUTE("c", 2))), *after;
    assert_ok(weir_batch_edit(before, &rename_a_to_b, 1, &after, &err), err);
    for (size_t id = 0; id < WEIR_OTAP_TABLE_COUNT; id++) {
        const weir_otap_table *old = &weir_otap_batch_of(before)->tables[id],
                              *new = &weir_otap_batch_of(after)->tables[id];
        assert_ptr_equal(new->parents, old->parents);
        for (size_t i = 0; i < WEIR_OTAP_MAX_COLUMNS; i++) {
            if (id != WEIR_OTAP_LOG_ATTRS || i != WEIR_OTAP_ATTR_KEY) {
                assert_ptr_equal(new->columns[i], old->columns[i]);
                continue;
            }
            assert_ptr_equal(new->columns[i]->values.ptr, old->columns[i]->values.ptr);
            assert_str(weir_array_str(new->columns[i], 0), "b");
        }
    }
    weir_batch_unref(after);
    weir_batch_unref(before);
}

TEST(renaming_equal_keys_leaves_only_the_last)
{
    weir_batch *before = tables_from(
        LOGS(ATTRIBUTE("a", 1) "," ATTRIBUTE("a", 2) "," ATTRIBUTE("b", 3) "," ATTRIBUTE("b", 4)));
    weir_batch *expected = tables_from(LOGS(ATTRIBUTE("b", 2))), *after;
    assert_ok(weir_batch_edit(before, &rename_a_to_b, 1, &after, &err), err);
    assert_int_equal(weir_otap_batch_of(after)->tables[WEIR_OTAP_LOG_ATTRS].rows, 1);
    assert_same_records(after, expected, 0);
    weir_batch_unref(after);
    weir_batch_unref(expected);
    weir_batch_unref(before);
    weir_pool_finish(&pool);
}

TEST_MAIN(cmocka_unit_test(every_field_and_attribute_reads_alike),
          cmocka_unit_test(edits_give_the_same_records),
          cmocka_unit_test(every_failed_allocation_is_reported),
          cmocka_unit_test(renaming_in_all_rows_replaces_only_the_dictionary),
          cmocka_unit_test(renaming_equal_keys_leaves_only_the_last))

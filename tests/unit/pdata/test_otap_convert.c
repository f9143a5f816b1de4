#include "arrow/builder.h"
#include "pdata/any_value.h"
#include "pdata/otap/convert.h"
#include "pdata/otap/tables.h"
#include "pdata/otlp/otlp_batch.h"
#include "unit/pdata/dump.h"
#include "unit/pdata/otap_support.h"
#include "unit/pdata/sample.h"
#include "unit/test.h"

#include <stdio.h>

enum {
    CONVERTIBLE = SAMPLE_ANYTHING & ~SAMPLE_UNKNOWN_FIELDS
}; /* OTAP has no entity references. */

static weir_pool pool;

static const weir_otap_table *table_of(weir_batch *tables, weir_otap_table_id id)
{
    return &weir_otap_batch_of(tables)->tables[id];
}

/* Compares the tables with `source`, by way of bytes that must pass the check of any request. */
static void assert_stands_for(weir_batch *tables, weir_batch *source, unsigned flags)
{
    weir_error err;
    weir_slice bytes;
    weir_batch *checked;
    assert_ok(weir_batch_to_otlp(tables, &bytes, &err), err);
    assert_ok(
        weir_batch_from_otlp(&pool, tables->signal, bytes, WEIR_DEFAULT_MAX_DEPTH, &checked, &err),
        err);
    /* They needed no rewriting. */
    assert_true(bytes.len == 0 || weir_otlp_batch_bytes(checked).ptr == bytes.ptr);
    assert_int_equal(tables->records, source->records);
    assert_int_equal(tables->items, source->items);

    weir_arena arena = weir_arena_on(&pool);
    assert_same_dump(dump_batch(&arena, checked, flags),
                     dump_batch(&arena, source, flags | DUMP_REPAIRED));
    weir_arena_release(&arena);
    weir_batch_unref(checked);
    weir_slice_release(&bytes);
}

TEST(data_of_every_shape_survives_the_round_trip)
{
    for (uint64_t seed = 0; seed < 240; seed++) {
        weir_random random = {seed};
        weir_signal signal = (weir_signal)(seed % WEIR_SIGNAL_COUNT);
        uint32_t records = (uint32_t)weir_random_below(&random, seed % 10 == 0 ? 150 : 12);
        weir_batch *source =
            sample_batch(&pool, &random, signal, records, seed % 2 ? CONVERTIBLE : 0);
        weir_batch *tables = converted(source, WEIR_FORM_OTAP),
                   *plain = without_dictionaries(tables);
        unsigned flags = signal == WEIR_LOGS ? 0 : DUMP_SORTED;
        assert_stands_for(tables, source, flags);
        assert_stands_for(plain, source, flags);
        if (records > 0) {
            weir_batch *received = through_stream(tables);
            assert_stands_for(received, source, DUMP_SORTED | DUMP_UNSIGNED_ZERO);
            weir_batch_unref(received);
        }
        weir_batch_unref(plain);
        weir_batch_unref(tables);
        weir_batch_unref(source);
    }
    assert_int_equal(pool.used_bytes, 0);
}

static weir_status convert_to_other_form(weir_batch *batch, WEIR_UNUSED const void *context,
                                         weir_batch **out)
{
    return weir_batch_convert(
        batch, batch->form == WEIR_FORM_OTLP ? WEIR_FORM_OTAP : WEIR_FORM_OTLP, NULL, out, NULL);
}

TEST(every_failed_allocation_is_reported)
{
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        weir_batch *source = sample_batch(&pool, &(weir_random){7}, signal, 8, CONVERTIBLE);
        weir_batch *tables = survive_failed_allocations(source, convert_to_other_form, NULL);
        weir_batch *bytes = survive_failed_allocations(tables, convert_to_other_form, NULL);
        assert_stands_for(bytes, source, DUMP_SORTED);
        weir_batch_unref(bytes);
        weir_batch_unref(tables);
        weir_batch_unref(source);
    }
}

/* One scope, whose records `write_record` fills in. */
static weir_batch *logs_of(uint32_t records,
                           void (*write_record)(weir_writer *out, uint32_t record))
{
    weir_writer out = weir_writer_on(&pool);
    size_t resource = weir_pb_begin(&out, WEIR_REQUEST_RESOURCES);
    size_t scope = weir_pb_begin(&out, WEIR_RESOURCE_GROUP_SCOPES);
    for (uint32_t record = 0; record < records; record++) {
        size_t mark = weir_pb_begin(&out, WEIR_SCOPE_GROUP_RECORDS);
        if (write_record != NULL) write_record(&out, record);
        weir_pb_end(&out, mark);
    }
    weir_pb_end(&out, scope);
    weir_pb_end(&out, resource);
    weir_error err;
    weir_batch *batch;
    assert_ok(weir_otlp_batch_finish(&out, WEIR_LOGS, &batch, &err), err);
    return batch;
}

static void write_attribute(weir_writer *out, const char *key, const char *text)
{
    weir_key_value_write(out, WEIR_LOG_RECORD_ATTRIBUTES, weir_str_of(key),
                         weir_value_bytes(WEIR_TYPE_STRING, weir_str_of(text)));
}

static void write_damaged(weir_writer *out, uint32_t record)
{
    /* Side by side in a dictionary, these two halves would make a valid character. */
    weir_pb_write_bytes(out, WEIR_LOG_RECORD_SEVERITY_TEXT,
                        record == 0 ? WEIR_STR("\xc3") : WEIR_STR("\xa9"));
    weir_pb_write_bytes(out, WEIR_LOG_RECORD_TRACE_ID,
                        record == 0 ? WEIR_STR("short") : WEIR_STR(""));
    write_attribute(out, "same", "\xff");
}

TEST(each_repair_is_counted)
{
    weir_error err;
    weir_repairs repairs = {.invalid_utf8 = 100};
    weir_batch *source = logs_of(3, write_damaged), *tables;
    assert_ok(weir_batch_convert(source, WEIR_FORM_OTAP, &repairs, &tables, &err), err);
    assert_int_equal(repairs.invalid_utf8, 106);
    assert_int_equal(repairs.invalid_ids, 1);
    assert_stands_for(tables, source, 0);
    weir_batch_unref(tables);
    weir_batch_unref(source);
}

TEST(invalid_text_in_tables_is_repaired_on_the_way_to_otlp)
{
    static const weir_value values[] = {{WEIR_TYPE_STRING, 2, {.ptr = "a\xff"}},
                                        {WEIR_TYPE_ARRAY, 5, {.ptr = "\x0a\x03\x0a\x01\xff"}}};
    weir_batch *source = logs_of(3, NULL), *tables = converted(source, WEIR_FORM_OTAP);
    for (size_t i = 0; i < 2 * WEIR_COUNT_OF(values); i++) {
        weir_value value = values[i / 2];
        weir_edit set = {
            WEIR_EDIT_SET,
            {WEIR_LEVEL_RECORD, WEIR_FIELD_ATTRIBUTE, WEIR_STR("\xfe")},
            (uint8_t[]){1, 0, 1},
            {3, 1, (uint32_t[3]){0}, &(uint8_t){(uint8_t)value.type}, &value.length, &value.word}};
        weir_error err;
        weir_repairs repairs = {0};
        weir_batch *expected, *keyed, *bytes;
        assert_ok(weir_batch_edit(source, &set, 1, &expected, &err), err);
        assert_ok(weir_batch_edit(tables, &set, 1, &keyed, &err), err);
        weir_batch *damaged = i % 2 ? without_dictionaries(keyed) : weir_batch_ref(keyed);
        assert_ok(weir_batch_convert(damaged, WEIR_FORM_OTLP, &repairs, &bytes, &err), err);
        assert_int_equal(repairs.invalid_utf8, 4);
        assert_stands_for(bytes, expected, 0);
        weir_batch *used[] = {expected, keyed, damaged, bytes};
        for (size_t k = 0; k < WEIR_COUNT_OF(used); k++)
            weir_batch_unref(used[k]);
    }
    weir_batch_unref(tables);
    weir_batch_unref(source);
}

static void write_equal_keys(weir_writer *out, uint32_t record)
{
    static const char *const orders[][3] = {{"a", "b", "c"}, {"c", "b", "a"}, {"a", "c", "b"}};
    for (size_t i = 0; i < 3; i++)
        write_attribute(out, "k", orders[record][i]);
}

TEST(of_equal_keys_the_last_stays_last)
{
    weir_batch *source = logs_of(3, write_equal_keys), *tables = converted(source, WEIR_FORM_OTAP);
    weir_batch *forms[] = {converted(tables, WEIR_FORM_OTLP), through_stream(tables), tables};
    for (size_t i = 0; i < WEIR_COUNT_OF(forms); i++) {
        weir_error err;
        weir_arena arena = weir_arena_on(&pool);
        weir_vector values;
        weir_path path = {WEIR_LEVEL_RECORD, WEIR_FIELD_ATTRIBUTE, WEIR_STR("k")};
        assert_ok(weir_batch_project(forms[i], &path, 1, &arena, &values, &err), err);
        assert_str(weir_value_str(weir_vector_row(&values, 0)), "c");
        assert_str(weir_value_str(weir_vector_row(&values, 1)), "a");
        assert_str(weir_value_str(weir_vector_row(&values, 2)), "b");
        weir_arena_release(&arena);
        weir_batch_unref(forms[i]);
    }
    weir_batch_unref(source);
}

static void write_two_attributes(weir_writer *out, uint32_t record)
{
    weir_key_value_write(out, WEIR_LOG_RECORD_ATTRIBUTES, WEIR_STR("n"),
                         weir_value_integer(WEIR_TYPE_INT, 1));
    write_attribute(out, "s", record % 2 ? "odd" : "even");
}

TEST(attributes_are_grouped_by_type_key_and_value)
{
    weir_batch *source = logs_of(4, write_two_attributes),
               *tables = converted(source, WEIR_FORM_OTAP);
    static const uint32_t parents[] = {0, 2, 1, 3, 0, 1, 2, 3};
    const weir_otap_table *attributes = table_of(tables, WEIR_OTAP_LOG_ATTRS);
    assert_int_equal(attributes->rows, WEIR_COUNT_OF(parents));
    assert_memory_equal(weir_otap_parents(attributes), parents, sizeof parents);
    assert_int_equal(attributes->columns[WEIR_OTAP_VALUE_STR]->dictionary->length, 2);
    assert_null(attributes->columns[WEIR_OTAP_VALUE_DOUBLE]);
    weir_batch_unref(tables);
    weir_batch_unref(source);
}

#define GROUP(url, scopes, records) "{'schemaUrl':'" url "','" scopes "':[{'" records "':[{}]}]}"
#define GROUPS(resources, scopes, records)                                                   \
    "{'" resources "':[" GROUP("a", scopes, records) "," GROUP(                              \
        "a", scopes, records) ",{'schemaUrl':'none'}," GROUP("b", scopes,                    \
                                                             records) "," GROUP("a", scopes, \
                                                                                records) "]}"

TEST(equal_groups_are_merged_unless_that_would_reorder_logs)
{
    weir_batch *sources[] = {
        sample_from_json(&pool, WEIR_LOGS, GROUPS("resourceLogs", "scopeLogs", "logRecords")),
        sample_from_json(&pool, WEIR_TRACES, GROUPS("resourceSpans", "scopeSpans", "spans"))};
    for (size_t i = 0; i < WEIR_COUNT_OF(sources); i++) {
        weir_batch *tables = converted(sources[i], WEIR_FORM_OTAP);
        assert_int_equal(table_of(tables, WEIR_OTAP_RESOURCES)->rows, i == 0 ? 3 : 2);
        assert_int_equal(table_of(tables, WEIR_OTAP_SCOPES)->rows, i == 0 ? 3 : 2);
        assert_stands_for(tables, sources[i], i == 0 ? 0 : DUMP_SORTED);
        weir_batch_unref(tables);
        weir_batch_unref(sources[i]);
    }
}

TEST(records_stop_at_what_ids_can_number)
{
    weir_error err;
    weir_batch *most = logs_of(WEIR_OTAP_MAX_ROOT_ROWS, NULL),
               *tables = converted(most, WEIR_FORM_OTAP);
    assert_int_equal(tables->records, WEIR_OTAP_MAX_ROOT_ROWS);
    weir_batch_unref(tables);
    weir_batch_unref(most);

    weir_batch *more = logs_of(WEIR_OTAP_MAX_ROOT_ROWS + 1, NULL);
    assert_int_equal(weir_batch_convert(more, WEIR_FORM_OTAP, NULL, &tables, &err), WEIR_TOO_LARGE);
    assert_contains(err.message, "65536 records");
    weir_batch_unref(more);
}

static void write_distinct(weir_writer *out, uint32_t record)
{
    for (uint32_t i = 0; i < 70; i++) {
        char text[16];
        snprintf(text, sizeof text, "%u", record * 70 + i);
        write_attribute(out, text, text);
    }
}

TEST(more_keys_and_values_than_a_dictionary_holds_become_plain)
{
    weir_batch *source = logs_of(1000, write_distinct), *tables = converted(source, WEIR_FORM_OTAP);
    assert_null(table_of(tables, WEIR_OTAP_LOG_ATTRS)->columns[WEIR_OTAP_ATTR_KEY]->dictionary);
    assert_stands_for(tables, source, 0);
    weir_batch_unref(tables);
    weir_batch_unref(source);
}

TEST(tables_that_stand_for_a_huge_request_are_refused_before_it_is_allocated)
{
    /* 32,768 times 128 KiB is also just past what 32 bits can count. */
    enum { RECORDS = 32768 };
    static const char text[128 * 1024];
    static const uint32_t keys[RECORDS];
    weir_vector constant = {RECORDS,
                            1,
                            keys,
                            (uint8_t[]){WEIR_TYPE_STRING},
                            (uint32_t[]){sizeof text},
                            (weir_word[]){{.ptr = text}}};
    static const weir_field fields[] = {WEIR_FIELD_BODY, WEIR_FIELD_EVENT_NAME,
                                        WEIR_FIELD_ATTRIBUTE};

    weir_batch *source = logs_of(RECORDS, NULL), *tables = converted(source, WEIR_FORM_OTAP);
    for (size_t i = 0; i < WEIR_COUNT_OF(fields); i++) {
        weir_error err;
        weir_edit set = {
            WEIR_EDIT_SET, {WEIR_LEVEL_RECORD, fields[i], WEIR_STR("k")}, .values = constant};
        weir_batch *huge, *bytes;
        assert_ok(weir_batch_edit(tables, &set, 1, &huge, &err), err);
        pool.peak_bytes = 0;
        assert_int_equal(weir_batch_convert(huge, WEIR_FORM_OTLP, NULL, &bytes, &err),
                         WEIR_TOO_LARGE);
        assert_contains(err.message, "the limit is 268435456");
        assert_in_range(pool.peak_bytes, 1, 8 * WEIR_MIB);
        weir_batch_unref(huge);
    }
    weir_batch_unref(tables);
    weir_batch_unref(source);
}

static void set_words(weir_otap_table *table, size_t column, weir_arrow_type type,
                      const uint64_t *words)
{
    weir_error err;
    weir_builder builder = weir_builder_on(&pool, type, WEIR_LAYOUT_PLAIN, table->rows);
    for (uint32_t row = 0; row < table->rows; row++)
        weir_builder_set_word(&builder, row, words[row]);
    weir_array_unref(table->columns[column]);
    assert_ok(weir_builder_finish(&builder, table->rows, &table->columns[column], &err), err);
}

TEST(a_missing_value_column_reads_as_zero_and_an_unknown_type_as_empty)
{
    static const uint64_t codes[] = {
        WEIR_OTAP_CODE_STR,   WEIR_OTAP_CODE_INT, WEIR_OTAP_CODE_DOUBLE, WEIR_OTAP_CODE_BOOL,
        WEIR_OTAP_CODE_BYTES, WEIR_OTAP_CODE_MAP, WEIR_OTAP_CODE_COUNT};
    weir_batch *source = logs_of(WEIR_COUNT_OF(codes), NULL),
               *tables = converted(source, WEIR_FORM_OTAP);
    set_words(&weir_otap_batch_of(tables)->tables[WEIR_OTAP_LOGS], WEIR_OTAP_VALUE_TYPE,
              WEIR_ARROW_U8, codes);
    weir_batch *expected = sample_from_json(
        &pool, WEIR_LOGS,
        "{'resourceLogs':[{'scopeLogs':[{'logRecords':[{'body':{'stringValue':''}},"
        "{'body':{'intValue':0}},{'body':{'doubleValue':0}},{'body':{'boolValue':false}},"
        "{'body':{'bytesValue':''}},{},{}]}]}]}");
    assert_stands_for(tables, expected, 0);
    weir_batch_unref(expected);
    weir_batch_unref(tables);
    weir_batch_unref(source);
}

TEST(cells_that_a_metric_cannot_have_are_ignored)
{
    weir_batch *source = sample_from_json(&pool, WEIR_METRICS,
                                          "{'resourceMetrics':[{'scopeMetrics':[{'metrics':[{'"
                                          "gauge':{'dataPoints':[{'asInt':0}]}},{}]}]}]}");
    weir_batch *tables = converted(source, WEIR_FORM_OTAP);
    weir_otap_table *all = weir_otap_batch_of(tables)->tables;
    const weir_otap_table_schema *schema = &weir_otap_schemas[WEIR_OTAP_METRICS];
    static const uint64_t ones[] = {1, 1};
    set_words(&all[WEIR_OTAP_METRICS], weir_otap_field_column(schema, WEIR_FIELD_TEMPORALITY),
              WEIR_ARROW_I32, ones);
    set_words(&all[WEIR_OTAP_METRICS], weir_otap_field_column(schema, WEIR_FIELD_IS_MONOTONIC),
              WEIR_ARROW_BOOL, ones);
    set_words(&all[WEIR_OTAP_NUMBER_POINTS], WEIR_OTAP_NUMBER_DOUBLE, WEIR_ARROW_F64, ones);
    assert_stands_for(tables, source, 0);
    weir_batch *bytes = converted(tables, WEIR_FORM_OTLP);
    assert_int_equal(bytes->bytes, source->bytes);
    weir_batch_unref(bytes);
    weir_batch_unref(tables);
    weir_batch_unref(source);
    weir_pool_finish(&pool);
}

TEST_MAIN(cmocka_unit_test(data_of_every_shape_survives_the_round_trip),
          cmocka_unit_test(every_failed_allocation_is_reported),
          cmocka_unit_test(each_repair_is_counted),
          cmocka_unit_test(invalid_text_in_tables_is_repaired_on_the_way_to_otlp),
          cmocka_unit_test(of_equal_keys_the_last_stays_last),
          cmocka_unit_test(attributes_are_grouped_by_type_key_and_value),
          cmocka_unit_test(equal_groups_are_merged_unless_that_would_reorder_logs),
          cmocka_unit_test(records_stop_at_what_ids_can_number),
          cmocka_unit_test(more_keys_and_values_than_a_dictionary_holds_become_plain),
          cmocka_unit_test(tables_that_stand_for_a_huge_request_are_refused_before_it_is_allocated),
          cmocka_unit_test(a_missing_value_column_reads_as_zero_and_an_unknown_type_as_empty),
          cmocka_unit_test(cells_that_a_metric_cannot_have_are_ignored))

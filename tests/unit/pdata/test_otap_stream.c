#include "pdata/generate.h"
#include "pdata/otap/cells.h"
#include "pdata/otap/export.h"
#include "pdata/otap/stream.h"
#include "pdata/otap/tables.h"
#include "unit/arrow/array_checks.h"
#include "unit/pdata/dump.h"
#include "unit/pdata/otap_support.h"
#include "unit/pdata/sample.h"
#include "unit/test.h"

#include <stdio.h>

enum { AS_SENT = DUMP_SORTED | DUMP_UNSIGNED_ZERO | DUMP_REPAIRED };
enum { CONVERTIBLE = SAMPLE_ANYTHING & ~SAMPLE_UNKNOWN_FIELDS };

static weir_pool pool;
static weir_codecs codecs;
static weir_error err;

/* Both ends of a stream, and the last message between them. */
typedef struct stream {
    weir_otap_encoder *encoder;
    weir_otap_decoder *decoder;
    weir_slice message;
    weir_otap_losses losses;
} stream;

static stream open_stream(weir_signal signal, weir_otap_encoding encoding, weir_otap_limits limits)
{
    return (stream){weir_otap_encoder_create(&pool, &codecs, encoding),
                    weir_otap_decoder_create(&pool, &codecs, signal, limits)};
}

static stream open_plain_stream(weir_signal signal)
{
    return open_stream(signal, (weir_otap_encoding){.is_extended = true}, (weir_otap_limits){0});
}

static void close_stream(stream *s)
{
    weir_slice_release(&s->message);
    weir_otap_encoder_destroy(s->encoder);
    weir_otap_decoder_destroy(s->decoder);
    weir_codecs_release(&codecs);
}

static weir_status encode(stream *s, weir_batch *batch)
{
    weir_slice_release(&s->message);
    return weir_otap_encode(s->encoder, batch, 7, WEIR_STR("hpack"), &s->losses, &s->message, &err);
}

static weir_batch *pass(stream *s, weir_batch *batch)
{
    weir_otap_received received;
    assert_ok(encode(s, batch), err);
    assert_ok(weir_otap_decode(s->decoder, s->message, &received, &err), err);
    assert_int_equal(received.batch_id, 7);
    assert_str(received.headers, "hpack");
    for (size_t id = 0; id < WEIR_OTAP_TABLE_COUNT; id++)
        for (size_t i = 0; i < WEIR_OTAP_MAX_COLUMNS; i++)
            check_array(weir_otap_batch_of(received.batch)->tables[id].columns[i]);
    return received.batch;
}

/* Releases `actual`. */
static void assert_same(weir_batch *actual, weir_batch *expected)
{
    assert_int_equal(actual->items, expected->items);
    assert_same_records(actual, expected, AS_SENT);
    weir_batch_unref(actual);
}

static bool has_text(const stream *s, const char *text)
{
    return memmem(s->message.ptr, s->message.len, text, strlen(text)) != NULL;
}

static weir_batch *sample(weir_random *random, weir_signal signal, uint32_t most_records)
{
    uint32_t records = 1 + (uint32_t)weir_random_below(random, most_records);
    return sample_batch(&pool, random, signal, records, CONVERTIBLE);
}

TEST(batches_of_every_shape_cross_two_streams_unchanged)
{
    static const weir_codec choices[] = {WEIR_CODEC_NONE, WEIR_CODEC_ZSTD, WEIR_CODEC_LZ4};
    for (uint64_t seed = 0; seed < 18; seed++) {
        weir_random random = {seed};
        weir_signal signal = (weir_signal)(seed % 3);
        weir_otap_encoding encoding = {choices[seed / 3 % 3], .is_extended = true};
        stream first = open_stream(signal, encoding, (weir_otap_limits){0});
        stream second = open_stream(signal, encoding, (weir_otap_limits){0});
        for (int i = 0; i < 6; i++) {
            weir_batch *source = sample(&random, signal, i == 3 ? 60 : 6),
                       *arrived = pass(&first, source);
            assert_same(pass(&second, arrived), source);
            assert_same(arrived, source);
            weir_batch_unref(source);
        }
        close_stream(&first);
        close_stream(&second);
    }
    assert_int_equal(pool.used_bytes, 0);
}

/* The same tables with the rows of each one in reverse. */
static weir_batch *reversed(weir_batch *tables)
{
    const weir_otap_table *from = weir_otap_batch_of(tables)->tables;
    weir_otap_batch *out = weir_otap_batch_create(&pool, tables->signal);
    weir_arena arena = weir_arena_on(&pool);
    uint32_t *orders[WEIR_OTAP_TABLE_COUNT + 1] = {0};
    for (size_t id = 0; id < WEIR_OTAP_TABLE_COUNT; id++) {
        orders[id] = WEIR_ARENA_ARRAY(&arena, uint32_t, from[id].rows);
        for (uint32_t row = 0; row < from[id].rows; row++)
            orders[id][row] = from[id].rows - 1 - row;
        assert_ok(weir_otap_table_take(&pool, &from[id], orders[id], from[id].rows,
                                       orders[weir_otap_schemas[id].parent], &out->tables[id],
                                       &err),
                  err);
    }
    weir_arena_release(&arena);
    return weir_otap_batch_seal(out);
}

TEST(rows_in_any_order_keep_their_parents)
{
    for (uint64_t seed = 0; seed < 30; seed++) {
        weir_random random = {seed};
        weir_batch *source =
            sample_batch(&pool, &random, (weir_signal)(seed % 3), 20, SAMPLE_EMPTY_GROUPS);
        weir_batch *tables = converted(source, WEIR_FORM_OTAP), *backwards = reversed(tables);
        assert_same(through_stream(backwards), source);
        weir_batch_unref(backwards);
        weir_batch_unref(tables);
        weir_batch_unref(source);
    }
    assert_int_equal(pool.used_bytes, 0);
}

static uint32_t count_rows(weir_batch *batch, weir_level level)
{
    return level == WEIR_LEVEL_POINT ? batch->items : batch->records;
}

/* Chooses by what rows hold, since the two forms may number them differently. */
static weir_batch *take_by(weir_batch *batch, weir_path path, uint64_t salt)
{
    weir_arena arena = weir_arena_on(&pool);
    weir_vector values;
    assert_ok(weir_batch_project(batch, &path, 1, &arena, &values, &err), err);
    uint8_t *mask = weir_arena_alloc(&arena, values.rows, 1);
    assert_int_equal(values.rows, count_rows(batch, path.level));
    for (uint32_t row = 0; row < values.rows; row++) {
        weir_value value = weir_vector_row(&values, row);
        uint64_t content =
            value.type == WEIR_TYPE_STRING ? value.length : (uint64_t)value.word.integer;
        mask[row] = weir_random_next(&(weir_random){content + salt}) % 2;
    }
    weir_batch *taken;
    assert_ok(weir_batch_take(batch, path.level, mask, &taken, &err), err);
    weir_arena_release(&arena);
    return taken;
}

TEST(take_and_concat_give_the_same_records_in_both_forms)
{
    static const weir_path paths[] = {{WEIR_LEVEL_RECORD, WEIR_FIELD_TIME},
                                      {WEIR_LEVEL_RECORD, WEIR_FIELD_NAME},
                                      {WEIR_LEVEL_RECORD, WEIR_FIELD_NAME},
                                      {WEIR_LEVEL_POINT, WEIR_FIELD_TIME}};
    for (uint64_t seed = 0; seed < 48; seed++) {
        weir_random random = {seed};
        weir_signal signal = (weir_signal)WEIR_MIN(seed % 4, WEIR_METRICS);
        weir_batch *parts[2][3], *joined[2];
        for (size_t i = 0; i < 3; i++) {
            weir_batch *bytes = sample_batch(&pool, &random, signal, 8, SAMPLE_EMPTY_GROUPS);
            weir_batch *tables = i == 1 ? through_stream(bytes) : converted(bytes, WEIR_FORM_OTAP);
            parts[0][i] = take_by(bytes, paths[seed % 4], seed);
            parts[1][i] = take_by(tables, paths[seed % 4], seed);
            weir_batch_unref(tables);
            weir_batch_unref(bytes);
        }
        for (size_t form = 0; form < 2; form++) {
            assert_ok(weir_batch_concat(parts[form], 3, &joined[form], &err), err);
            for (size_t i = 0; i < 3; i++)
                weir_batch_unref(parts[form][i]);
        }
        if (joined[1]->records > 0) assert_same(through_stream(joined[1]), joined[0]);
        assert_same(joined[1], joined[0]);
        weir_batch_unref(joined[0]);
    }
    assert_int_equal(pool.used_bytes, 0);
}

static weir_batch *two_logs(const char *first_body, const char *second_body)
{
    char json[512];
    snprintf(json, sizeof json,
             "{'resourceLogs': [{'scopeLogs': [{'logRecords': ["
             "{'body': {'stringValue': '%s'}}, {'body': {'stringValue': '%s'}}]}]}]}",
             first_body, second_body);
    return sample_from_json(&pool, WEIR_LOGS, json);
}

TEST(what_was_taken_out_is_not_sent_then_or_later)
{
    stream in = open_plain_stream(WEIR_LOGS), out = open_plain_stream(WEIR_LOGS);
    weir_batch *sources[] = {two_logs("a secret", "first"), two_logs("first", "second")};
    for (size_t i = 0; i < 2; i++) {
        weir_batch *arrived = pass(&in, sources[i]), *taken;
        const weir_array *bodies =
            weir_otap_batch_of(arrived)->tables[WEIR_OTAP_LOGS].columns[WEIR_OTAP_VALUE_STR];
        assert_str(weir_array_entry(bodies->dictionary, 0), "a secret");
        assert_ok(weir_batch_take(arrived, WEIR_LEVEL_RECORD, (uint8_t[]){i == 1, 1}, &taken, &err),
                  err);
        assert_same(pass(&out, taken), taken);
        assert_false(has_text(&out, "secret"));
        assert_int_equal(has_text(&out, "first"), i == 0); /* The peer has it by then. */
        weir_batch_unref(taken);
        weir_batch_unref(arrived);
        weir_batch_unref(sources[i]);
    }
    close_stream(&in);
    close_stream(&out);
    assert_int_equal(pool.used_bytes, 0);
}

/* Whether a body that is this number, in a dictionary, still has one after crossing the stream. */
static bool keeps_its_dictionary(stream *s, size_t number)
{
    char json[512];
    snprintf(
        json, sizeof json,
        "{'resourceLogs': [{'scopeLogs': [{'logRecords': [{}, {'body': {'intValue': %zu}}]}]}]}",
        number);
    weir_batch *source = sample_from_json(&pool, WEIR_LOGS, json);
    weir_batch *tables = converted(source, WEIR_FORM_OTAP);
    weir_otap_table *logs = &weir_otap_batch_of(tables)->tables[WEIR_OTAP_LOGS];
    assert_ok(weir_otap_intern_column(&pool, &logs->columns[WEIR_OTAP_VALUE_INT], &err), err);

    weir_batch *arrived = pass(s, tables);
    logs = &weir_otap_batch_of(arrived)->tables[WEIR_OTAP_LOGS];
    bool has_dictionary = logs->columns[WEIR_OTAP_VALUE_INT]->dictionary != NULL;
    assert_same(arrived, source);
    weir_batch_unref(tables);
    weir_batch_unref(source);
    return has_dictionary;
}

TEST(numbers_lose_their_dictionary_only_if_most_batches_add_to_it)
{
    stream s = open_stream(WEIR_LOGS, (weir_otap_encoding){WEIR_CODEC_ZSTD}, (weir_otap_limits){0});
    for (size_t i = 0; i < 40; i++)
        assert_true(keeps_its_dictionary(&s, i / 2));
    for (size_t i = 0; i < 12; i++)
        assert_int_equal(keeps_its_dictionary(&s, 100 + i), i < 8);
    close_stream(&s);
    assert_int_equal(pool.used_bytes, 0);
}

TEST(a_cell_that_its_type_does_not_select_is_not_sent)
{
    weir_batch *source = two_logs("a secret", "public"),
               *tables = converted(source, WEIR_FORM_OTAP);
    weir_otap_batch *edited = weir_otap_batch_clone(weir_otap_batch_of(tables));
    weir_array **types = &edited->tables[WEIR_OTAP_LOGS].columns[WEIR_OTAP_VALUE_TYPE];
    void *codes;
    weir_array_unref(*types);
    *types = weir_array_fixed(&pool, WEIR_ARROW_U8, 2, &codes);
    memcpy(codes, (uint8_t[]){WEIR_OTAP_CODE_INT, WEIR_OTAP_CODE_STR}, 2);

    stream s = open_plain_stream(WEIR_LOGS);
    assert_same(pass(&s, weir_otap_batch_seal(edited)), &edited->base);
    assert_true(has_text(&s, "public") && !has_text(&s, "secret"));
    close_stream(&s);
    weir_batch_unref(&edited->base);
    weir_batch_unref(tables);
    weir_batch_unref(source);
}

TEST(text_that_arrived_invalid_is_repaired_and_counted)
{
    weir_batch *source = two_logs("aZ", "Zb"), *expected = two_logs("a\\ufffd", "\\ufffdb");
    stream in = open_plain_stream(WEIR_LOGS), out = open_plain_stream(WEIR_LOGS);
    assert_ok(encode(&in, source), err);
    /* Together the two halves are a valid character. */
    memcpy((char *)memmem(in.message.ptr, in.message.len, "aZZb", 4) + 1, "\xc3\xa9", 2);
    weir_otap_received received;
    assert_ok(weir_otap_decode(in.decoder, in.message, &received, &err), err);
    assert_same(pass(&out, received.batch), expected);
    assert_true(has_text(&out, "a\xef\xbf\xbd\xef\xbf\xbd"
                               "b"));
    assert_int_equal(out.losses.repairs.invalid_utf8, 2);
    weir_batch_unref(received.batch);
    weir_batch_unref(expected);
    weir_batch_unref(source);
    close_stream(&in);
    close_stream(&out);
}

static weir_batch *generated(weir_signal signal, uint64_t seed, uint32_t items)
{
    weir_generator generator = weir_generator_on(seed);
    weir_batch *batch;
    assert_ok(weir_generate(&generator, &pool, signal, items, WEIR_SECOND_NS, &batch, &err), err);
    return batch;
}

TEST(the_stream_goes_on_after_a_message_past_the_limit)
{
    stream s = open_stream(WEIR_LOGS, (weir_otap_encoding){.max_message_bytes = 10000},
                           (weir_otap_limits){0});
    weir_batch *small = generated(WEIR_LOGS, 1, 5), *large = generated(WEIR_LOGS, 2, 500),
               *part = generated(WEIR_LOGS, 2, 5);
    assert_same(pass(&s, small), small);
    assert_int_equal(encode(&s, large), WEIR_TOO_LARGE);
    assert_contains(err.message, "the limit is 10000");
    assert_same(pass(&s, part), part);
    weir_batch_unref(part);
    weir_batch_unref(large);
    weir_batch_unref(small);
    close_stream(&s);
    assert_int_equal(pool.used_bytes, 0);
}

TEST(only_a_self_contained_message_can_be_read_out_of_its_place)
{
    weir_batch *batch = generated(WEIR_TRACES, 1, 20);
    for (int is_alone = 0; is_alone < 2; is_alone++) {
        weir_otap_encoding encoding = {WEIR_CODEC_ZSTD, .is_self_contained = is_alone};
        stream s = open_stream(WEIR_TRACES, encoding, (weir_otap_limits){0});
        assert_ok(encode(&s, batch), err);
        assert_ok(encode(&s, batch), err);
        for (int time = 0; time < 2; time++) {
            weir_otap_received received;
            weir_status status = weir_otap_decode(s.decoder, s.message, &received, &err);
            assert_int_equal(status, is_alone    ? WEIR_OK
                                     : time == 0 ? WEIR_INVALID
                                                 : WEIR_UNAVAILABLE);
            assert_int_equal(received.is_stream_broken, !is_alone);
            assert_true(received.has_id);
            if (is_alone) assert_same(received.batch, batch);
        }
        close_stream(&s);
    }
    weir_batch_unref(batch);
    assert_int_equal(pool.used_bytes, 0);
}

TEST(a_batch_past_its_limit_is_lost_alone_and_dictionaries_past_theirs_end_the_stream)
{
    weir_batch *large = generated(WEIR_LOGS, 1, 1000), *small = generated(WEIR_LOGS, 1, 10);
    weir_otap_received received;
    stream s = open_stream(WEIR_LOGS, (weir_otap_encoding){0},
                           (weir_otap_limits){.max_batch_bytes = 100000});
    assert_ok(encode(&s, large), err);
    assert_int_equal(weir_otap_decode(s.decoder, s.message, &received, &err), WEIR_TOO_LARGE);
    assert_false(received.is_stream_broken);
    assert_same(pass(&s, small), small);
    close_stream(&s);

    s = open_stream(WEIR_LOGS, (weir_otap_encoding){0},
                    (weir_otap_limits){.max_dictionary_bytes = 1000});
    assert_ok(encode(&s, large), err);
    assert_int_equal(weir_otap_decode(s.decoder, s.message, &received, &err), WEIR_TOO_LARGE);
    assert_contains(err.message, "dictionaries have grown past 1000 bytes");
    assert_true(received.is_stream_broken);
    close_stream(&s);
    weir_batch_unref(small);
    weir_batch_unref(large);
    assert_int_equal(pool.used_bytes, 0);
}

static weir_batch *nested_body(int depth)
{
    weir_writer json = weir_writer_on(&pool);
    weir_write_text(&json, "{'resourceLogs': [{'scopeLogs': [{'logRecords': [{'body': ");
    for (int i = 0; i < depth * 2 + 1; i++)
        weir_write_text(&json, i < depth    ? "{'arrayValue': {'values': ["
                               : i == depth ? "{}"
                                            : "]}}");
    weir_write_text(&json, "}]}]}]}");
    weir_write_byte(&json, 0);
    weir_batch *batch = sample_from_json(&pool, WEIR_LOGS, weir_writer_str(&json).ptr);
    weir_writer_release(&json);
    return batch;
}

TEST(what_a_collector_cannot_take_is_sent_only_to_an_extended_peer)
{
    weir_batch *deepest = nested_body(32), *deeper = nested_body(33);
    weir_batch *metric = sample_from_json(&pool, WEIR_METRICS,
                                          "{'resourceMetrics': [{'scopeMetrics': [{'metrics': "
                                          "[{'metadata': [{'key': 'origin'}]}]}]}]}");
    for (int is_extended = 0; is_extended < 2; is_extended++) {
        weir_otap_encoding encoding = {.is_extended = is_extended};
        stream logs = open_stream(WEIR_LOGS, encoding, (weir_otap_limits){0});
        stream metrics = open_stream(WEIR_METRICS, encoding, (weir_otap_limits){0});
        assert_same(pass(&logs, deepest), deepest);
        assert_int_equal(encode(&logs, deeper), is_extended ? WEIR_OK : WEIR_TOO_LARGE);
        assert_ok(encode(&metrics, metric), err);
        assert_int_equal(has_text(&metrics, "origin"), is_extended);
        assert_int_equal(metrics.losses.metric_metadata, !is_extended);
        close_stream(&logs);
        close_stream(&metrics);
    }
    weir_batch_unref(metric);
    weir_batch_unref(deeper);
    weir_batch_unref(deepest);
}

static void release_exported(weir_otap_exported *tables, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        tables[i].schema.release(&tables[i].schema);
        tables[i].array.release(&tables[i].array);
    }
}

/* Two messages on a stream, a take, a concat and an export. */
static weir_status do_everything(weir_batch *batch, WEIR_UNUSED const void *context,
                                 weir_batch **out)
{
    stream s =
        open_stream(batch->signal, (weir_otap_encoding){WEIR_CODEC_ZSTD}, (weir_otap_limits){0});
    weir_status status = s.encoder != NULL && s.decoder != NULL ? WEIR_OK : WEIR_NO_MEMORY;
    weir_otap_received received[2] = {0};
    for (size_t i = 0; i < 2 && status == WEIR_OK; i++) {
        status = encode(&s, batch);
        if (status == WEIR_OK) status = weir_otap_decode(s.decoder, s.message, &received[i], &err);
    }
    weir_otap_exported tables[WEIR_OTAP_TABLE_COUNT];
    size_t count = 0;
    weir_batch *parts[] = {received[0].batch, NULL};
    if (status == WEIR_OK) status = weir_otap_export(batch, tables, &count, &err);
    if (status == WEIR_OK)
        status = weir_batch_take(received[1].batch, WEIR_LEVEL_RECORD, (uint8_t[]){1, 0}, &parts[1],
                                 &err);
    if (status == WEIR_OK) status = weir_otap_concat(parts, 2, out, &err);
    release_exported(tables, count);
    weir_batch_unref(parts[0]);
    weir_batch_unref(parts[1]);
    weir_batch_unref(received[1].batch);
    weir_slice_release(&s.message);
    weir_otap_encoder_destroy(s.encoder);
    weir_otap_decoder_destroy(s.decoder);
    return status;
}

TEST(every_failed_allocation_is_reported)
{
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        weir_batch *source = sample_batch(&pool, &(weir_random){3}, signal, 2, 0);
        weir_batch *tables = converted(source, WEIR_FORM_OTAP);
        weir_batch *result = survive_failed_allocations(tables, do_everything, NULL);
        assert_int_equal(result->records, 3);
        weir_batch_unref(result);
        weir_batch_unref(tables);
        weir_batch_unref(source);
    }
    weir_codecs_release(&codecs);
    assert_int_equal(pool.used_bytes, 0);
}

static size_t child_named(const struct ArrowSchema *schema, const char *name)
{
    size_t i = 0;
    while (strcmp(schema->children[i]->name, name) != 0)
        assert_true(++i < (size_t)schema->n_children);
    return i;
}

TEST(an_exported_column_holds_only_what_was_kept_and_outlives_its_table)
{
    weir_batch *source = two_logs("a secret", "public"),
               *tables = converted(source, WEIR_FORM_OTAP), *taken;
    assert_ok(weir_batch_take(tables, WEIR_LEVEL_RECORD, (uint8_t[]){0, 1}, &taken, &err), err);
    weir_otap_exported exported[WEIR_OTAP_TABLE_COUNT];
    size_t count;
    assert_ok(weir_otap_export(taken, exported, &count, &err), err);
    weir_batch_unref(taken);
    weir_batch_unref(tables);
    weir_batch_unref(source);

    assert_int_equal(count, 1);
    assert_string_equal(exported->name, "LOGS");
    const struct ArrowSchema *root = &exported->schema;
    assert_memory_equal(root->children[child_named(root, "id")]->metadata,
                        "\1\0\0\0\10\0\0\0encoding\5\0\0\0plain", 25);
    size_t body = child_named(root, "body"), text = child_named(root->children[body], "str");
    assert_string_equal(root->children[body]->children[text]->format, "S");
    assert_string_equal(root->children[body]->children[text]->dictionary->format, "u");

    struct ArrowArray *source_column = exported->array.children[body]->children[text],
                      moved = *source_column;
    source_column->release = NULL;
    release_exported(exported, count);
    assert_true(moved.length == 1 && moved.dictionary->length == 1);
    assert_memory_equal(moved.dictionary->buffers[1], ((uint32_t[]){0, 6}), 8);
    assert_memory_equal(moved.dictionary->buffers[2], "public", 6);
    moved.release(&moved);
    assert_int_equal(pool.used_bytes, 0);
}

TEST(a_batch_status_has_the_bytes_that_protobuf_gives_it)
{
    weir_writer out = weir_writer_on(&pool);
    weir_otap_status_write(&(weir_otap_status){0}, &out);
    assert_int_equal(out.len, 0);
    weir_otap_status_write(&(weir_otap_status){300, 14, WEIR_STR("no\xff")}, &out);
    assert_str(weir_writer_str(&out), "\x08\xac\x02\x10\x0e\x1a\x05no\xef\xbf\xbd");

    weir_otap_status status;
    assert_ok(weir_otap_status_read(weir_writer_str(&out), &status, &err), err);
    assert_true(status.batch_id == 300 && status.code == 14 && status.message.len == 5);
    out.len--;
    assert_int_equal(weir_otap_status_read(weir_writer_str(&out), &status, &err), WEIR_INVALID);
    weir_writer_release(&out);
}

TEST_MAIN(cmocka_unit_test(batches_of_every_shape_cross_two_streams_unchanged),
          cmocka_unit_test(rows_in_any_order_keep_their_parents),
          cmocka_unit_test(take_and_concat_give_the_same_records_in_both_forms),
          cmocka_unit_test(what_was_taken_out_is_not_sent_then_or_later),
          cmocka_unit_test(numbers_lose_their_dictionary_only_if_most_batches_add_to_it),
          cmocka_unit_test(a_cell_that_its_type_does_not_select_is_not_sent),
          cmocka_unit_test(text_that_arrived_invalid_is_repaired_and_counted),
          cmocka_unit_test(the_stream_goes_on_after_a_message_past_the_limit),
          cmocka_unit_test(only_a_self_contained_message_can_be_read_out_of_its_place),
          cmocka_unit_test(
              a_batch_past_its_limit_is_lost_alone_and_dictionaries_past_theirs_end_the_stream),
          cmocka_unit_test(what_a_collector_cannot_take_is_sent_only_to_an_extended_peer),
          cmocka_unit_test(every_failed_allocation_is_reported),
          cmocka_unit_test(an_exported_column_holds_only_what_was_kept_and_outlives_its_table),
          cmocka_unit_test(a_batch_status_has_the_bytes_that_protobuf_gives_it))

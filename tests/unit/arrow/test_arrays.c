#include "arrow/builder.h"
#include "arrow/ipc_reader.h"
#include "arrow/ipc_writer.h"
#include "arrow/select.h"
#include "arrow/shared_dictionary.h"
#include "base/random.h"
#include "unit/arrow/array_checks.h"
#include "unit/test.h"

enum { MAX_ROWS = 200, SEEDS = 600 };

static weir_pool pool;
static weir_codecs codecs;
static weir_error err;

/* Rows with few distinct values and some share of nulls. NULL if they all are. */
static weir_array *random_array(weir_random *random, weir_arrow_type type, weir_layout layout,
                                uint32_t rows)
{
    static const char source[] = "Bytes that are cut into values of every length and width, and "
                                 "repeated often enough to share a dictionary's entries.";
    weir_builder builder =
        weir_builder_on(&pool, type, layout, (uint32_t)weir_random_below(random, 9));
    uint64_t null_eighths = weir_random_below(random, 3) * weir_random_below(random, 5);
    for (uint32_t row = 0; row < rows; row++) {
        if (weir_random_below(random, 8) < null_eighths) continue;
        size_t pick = weir_random_below(random, 20), size = weir_arrow_width(type);
        if (layout == WEIR_LAYOUT_LIST) size *= pick % 4;
        if (type == WEIR_ARROW_BOOL)
            weir_builder_set_word(&builder, row, pick % 2);
        else
            weir_builder_set_str(
                &builder, row,
                (weir_str){source + pick, weir_arrow_has_bytes(type) ? pick * 4 : size});
    }
    weir_array *array;
    assert_ok(weir_builder_finish(&builder, rows, &array, &err), err);
    check_array(array);
    return array;
}

static weir_arrow_type type_for(uint64_t seed)
{
    return (weir_arrow_type)(seed % WEIR_ARROW_LIST);
}

static weir_layout random_layout(weir_random *random, weir_arrow_type type, bool is_list)
{
    if (is_list && weir_arrow_width(type) != 0) return WEIR_LAYOUT_LIST;
    return type != WEIR_ARROW_BOOL && weir_random_below(random, 2) ? WEIR_LAYOUT_DICTIONARY
                                                                   : WEIR_LAYOUT_PLAIN;
}

static void assert_same_rows(weir_array *made, const weir_array *expected, uint32_t rows)
{
    check_array(made);
    for (uint32_t row = 0; row < rows; row++)
        check_same_row(made, row, expected, row);
    weir_array_unref(made);
}

TEST(taken_rows_keep_their_values_through_compacting_and_expanding)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        weir_random random = {seed};
        uint32_t length = 1 + (uint32_t)weir_random_below(&random, MAX_ROWS), rows[MAX_ROWS];
        uint32_t count = (uint32_t)weir_random_below(&random, seed % 2 ? 10 : MAX_ROWS);
        weir_layout layout = random_layout(&random, type_for(seed), seed % 5 == 0);
        weir_array *array = random_array(&random, type_for(seed), layout, length), *taken, *made;
        for (uint32_t i = 0; i < count; i++)
            rows[i] = (uint32_t)(i > 0 && seed % 3 ? rows[i - 1] + 1 + (i % 7 == 0)
                                                   : weir_random_next(&random) % length) %
                      length;

        assert_ok(weir_array_take(&pool, array, rows, count, &taken, &err), err);
        check_array(taken);
        for (uint32_t i = 0; i < count; i++)
            check_same_row(taken, i, array, rows[i]);

        assert_ok(weir_array_compact(&pool, taken, &made, &err), err);
        for (uint32_t entry = 0;
             made != NULL && made->dictionary != NULL && entry < made->dictionary->length;
             entry++) {
            bool is_used = false;
            for (uint32_t i = 0; i < count; i++)
                is_used |= weir_array_is_valid(made, i) && weir_array_keys(made)[i] == entry;
            assert_true(is_used);
        }
        assert_same_rows(made, taken, count);
        assert_ok(weir_array_expand(&pool, taken, &made, &err), err);
        assert_true(made == NULL || made->dictionary == NULL);
        assert_same_rows(made, taken, count);
        weir_array_unref(taken);
        weir_array_unref(array);
    }
    assert_int_equal(pool.used_bytes, 0);
}

TEST(arrays_of_mixed_layouts_are_joined_in_order)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        weir_random random = {seed};
        weir_array *parts[3], *joined;
        uint32_t lengths[3], at = 0;
        for (size_t i = 0; i < 3; i++) {
            lengths[i] = (uint32_t)weir_random_below(&random, MAX_ROWS);
            parts[i] =
                random_array(&random, type_for(seed),
                             random_layout(&random, type_for(seed), seed % 5 == 0), lengths[i]);
        }
        assert_ok(
            weir_array_concat(&pool, (const weir_array *const *)parts, lengths, 3, &joined, &err),
            err);
        check_array(joined);
        for (size_t i = 0; i < 3; i++) {
            for (uint32_t row = 0; row < lengths[i]; row++)
                check_same_row(joined, at++, parts[i], row);
            weir_array_unref(parts[i]);
        }
        weir_array_unref(joined);
    }
    assert_int_equal(pool.used_bytes, 0);
}

static weir_array *numbers(uint64_t first, uint32_t count, weir_layout layout)
{
    weir_builder builder = weir_builder_on(&pool, WEIR_ARROW_I64, layout, count);
    for (uint32_t row = 0; row < count; row++)
        weir_builder_set_word(&builder, row, first + row);
    weir_array *array;
    assert_ok(weir_builder_finish(&builder, count, &array, &err), err);
    return array;
}

TEST(a_dictionary_turns_plain_at_one_entry_too_many)
{
    for (uint32_t extra = 0; extra < 2; extra++) {
        weir_array *array = numbers(5, WEIR_DICTIONARY_MAX_ENTRIES + extra, WEIR_LAYOUT_DICTIONARY);
        check_array(array);
        assert_int_equal(array->dictionary == NULL, extra);
        assert_int_equal(weir_array_word(array, array->length - 1), array->length + 4);
        weir_array_unref(array);
    }
}

/* ---- IPC ---- */

/* Reads a piece of a stream whose last field is its only leaf, and releases what was written. */
static weir_status read_piece(weir_ipc_reader *reader, weir_writer *written, size_t max_bytes,
                              weir_array **leaf)
{
    weir_slice piece;
    assert_ok(weir_writer_finish(written, &piece, &err), err);
    weir_ipc_context context = {&pool, &codecs, max_bytes};
    weir_slice rest = piece;
    weir_ipc_body body;
    weir_array *arrays[2] = {0};
    bool has_schema;
    weir_status status = weir_ipc_advance(reader, &context, &rest, &has_schema, &body, &err);
    if (status == WEIR_OK) {
        reader->columns[reader->field_count - 1].is_wanted = true;
        status = weir_ipc_read_rows(reader, &context, &body, arrays, &err);
    }
    *leaf = arrays[0] != NULL ? arrays[0] : arrays[1];
    weir_slice_release(&piece);
    return status;
}

static void write_keyed(const weir_ipc_writer *writer, const weir_ipc_field *field,
                        weir_shared_dictionary *shared, weir_array *column)
{
    weir_dictionary_update update;
    assert_ok(weir_shared_dictionary_update(shared, column, writer->codec, &update, &err), err);
    if (update.entries != NULL)
        weir_ipc_write_dictionary(writer, field, 0, update.entries, update.is_delta);
    weir_ipc_write_record(writer, field, (const weir_array *[]){update.keys}, 1, column->length);
    weir_array_unref(update.keys);
    weir_array_unref(update.entries);
}

TEST(every_type_and_layout_is_read_as_it_was_written)
{
    static const weir_codec choices[] = {WEIR_CODEC_NONE, WEIR_CODEC_ZSTD, WEIR_CODEC_LZ4};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        weir_random random = {seed};
        weir_arrow_type type = type_for(seed);
        weir_layout layout = random_layout(&random, type, seed % 5 == 0);
        bool is_list = layout == WEIR_LAYOUT_LIST, has_keys = layout == WEIR_LAYOUT_DICTIONARY;
        weir_ipc_field fields[] = {{WEIR_STR_INIT("column"), is_list ? WEIR_ARROW_LIST : type,
                                    .key_bytes = has_keys ? 1 + (seed % 4 < 2) : 0},
                                   {WEIR_STR_INIT("item"), type, .depth = 1}};
        weir_writer out = weir_writer_on(&pool);
        weir_ipc_writer writer = {&out, &codecs, choices[seed % 3], (weir_ipc_habits[2]){0}};
        weir_shared_dictionary shared = weir_shared_dictionary_on(&pool, type);
        weir_ipc_reader reader = {0};
        weir_ipc_write_schema(&writer, fields, 1 + is_list);

        for (int piece = 0; piece < 3; piece++) {
            uint32_t rows = 1 + (uint32_t)weir_random_below(&random, piece == 0 ? 8 : MAX_ROWS);
            weir_array *sent = random_array(&random, type, layout, rows), *received;
            if (is_list && sent == NULL) continue;
            if (has_keys && sent != NULL)
                write_keyed(&writer, fields, &shared, sent);
            else
                weir_ipc_write_record(&writer, fields,
                                      (const weir_array *[]){sent, is_list ? sent->items : NULL},
                                      1 + is_list, rows);
            assert_ok(read_piece(&reader, &out, WEIR_MIB, &received), err);
            assert_same_rows(received, sent, rows);
            weir_array_unref(sent);
        }
        weir_writer_release(&out);
        weir_shared_dictionary_forget(&shared);
        weir_ipc_reader_release(&reader);
    }
    weir_codecs_release(&codecs);
    assert_int_equal(pool.used_bytes, 0);
}

static const weir_ipc_field keyed_field = {WEIR_STR_INIT("n"), WEIR_ARROW_I64, .key_bytes = 2};

TEST(a_delta_neither_copies_nor_changes_the_dictionary_of_earlier_batches)
{
    enum { PIECES = 256, ROWS = 10 };
    weir_writer out = weir_writer_on(&pool);
    weir_ipc_writer writer = {&out, &codecs, WEIR_CODEC_NONE, &(weir_ipc_habits){0}};
    weir_shared_dictionary shared = weir_shared_dictionary_on(&pool, WEIR_ARROW_I64);
    weir_ipc_reader reader = {0};
    weir_ipc_write_schema(&writer, &keyed_field, 1);

    weir_array *held[PIECES];
    size_t moves = 0;
    for (size_t i = 0; i < PIECES; i++) {
        weir_array *sent = numbers(i * ROWS / 2, ROWS, WEIR_LAYOUT_DICTIONARY);
        write_keyed(&writer, &keyed_field, &shared, sent);
        weir_array_unref(sent);
        assert_ok(read_piece(&reader, &out, WEIR_MIB, &held[i]), err);
        moves += i > 0 && held[i]->dictionary->values.ptr != held[i - 1]->dictionary->values.ptr;
    }
    assert_in_range(moves, 1, 8);
    weir_shared_dictionary_forget(&shared);
    weir_ipc_reader_release(&reader);
    for (size_t i = 0; i < PIECES; i++) {
        assert_int_equal(held[i]->dictionary->length, (i + 2) * ROWS / 2);
        for (uint32_t row = 0; row < ROWS; row++)
            assert_int_equal(weir_array_word(held[i], row), i * ROWS / 2 + row);
        weir_array_unref(held[i]);
    }
    assert_int_equal(pool.used_bytes, 0);
}

/* Two values in turn, as if both the keys and the dictionary had come in zstd frames. */
static weir_array *arrived_pair(uint64_t first, uint64_t second)
{
    enum { ROWS = 512 };
    weir_builder builder = weir_builder_on(&pool, WEIR_ARROW_I64, WEIR_LAYOUT_DICTIONARY, ROWS);
    for (uint32_t row = 0; row < ROWS; row++)
        weir_builder_set_word(&builder, row, row % 2 ? second : first);
    weir_array *column;
    assert_ok(weir_builder_finish(&builder, ROWS, &column, &err), err);
    for (weir_array *array = column; array != NULL; array = array->dictionary)
        array->arrived[WEIR_BUFFER_VALUES] =
            (weir_arrived){weir_slice_ref(array->values), .codec = WEIR_CODEC_ZSTD};
    return column;
}

TEST(a_small_dictionary_is_sent_again_only_to_spare_the_frames_of_its_keys)
{
    static const struct {
        uint64_t first, second;
        bool sends_entries;
    } batches[] = {{1, 2, true}, {1, 2, false}, {2, 1, true}};

    weir_shared_dictionary shared = weir_shared_dictionary_on(&pool, WEIR_ARROW_I64);
    for (size_t i = 0; i < WEIR_COUNT_OF(batches); i++) {
        weir_array *column = arrived_pair(batches[i].first, batches[i].second);
        weir_dictionary_update update;
        assert_ok(weir_shared_dictionary_update(&shared, column, WEIR_CODEC_ZSTD, &update, &err),
                  err);
        assert_int_equal(update.entries != NULL, batches[i].sends_entries);
        assert_ptr_equal(update.keys, column);
        weir_array_unref(update.keys);
        weir_array_unref(update.entries);
        weir_array_unref(column);
    }
    weir_shared_dictionary_forget(&shared);
    assert_int_equal(pool.used_bytes, 0);
}

/* Writes one piece of one field, and reads it with a new reader. */
static weir_status send_alone(const weir_ipc_field *field, const weir_array *column,
                              const weir_array *entries, size_t max_bytes, weir_array **out)
{
    weir_writer written = weir_writer_on(&pool);
    weir_ipc_writer writer = {&written, &codecs, WEIR_CODEC_ZSTD, &(weir_ipc_habits){0}};
    weir_ipc_write_schema(&writer, field, 1);
    if (entries != NULL) weir_ipc_write_dictionary(&writer, field, 0, entries, false);
    weir_ipc_write_record(&writer, field, &column, 1, column->length);
    weir_ipc_reader reader = {0};
    weir_status status = read_piece(&reader, &written, max_bytes, out);
    weir_ipc_reader_release(&reader);
    weir_codecs_release(&codecs);
    return status;
}

TEST(a_key_past_its_dictionary_is_refused)
{
    weir_array *column = numbers(0, 100, WEIR_LAYOUT_DICTIONARY),
               *fewer = numbers(0, 99, WEIR_LAYOUT_PLAIN), *read;
    assert_ok(send_alone(&keyed_field, column, column->dictionary, WEIR_MIB, &read), err);
    weir_array_unref(read);
    assert_int_equal(send_alone(&keyed_field, column, fewer, WEIR_MIB, &read), WEIR_INVALID);
    assert_contains(err.message, "column 'n': a key is outside its dictionary of 99 entries");
    assert_int_equal(send_alone(&keyed_field, column, NULL, WEIR_MIB, &read), WEIR_INVALID);
    weir_array_unref(fewer);
    weir_array_unref(column);
    assert_int_equal(pool.used_bytes, 0);
}

TEST(inflating_stops_at_the_limit_and_what_lies_under_a_null_is_erased)
{
    static const weir_ipc_field field = {WEIR_STR_INIT("n"), WEIR_ARROW_I64};
    weir_array *column = numbers(1000, 800, WEIR_LAYOUT_PLAIN), *read;
    weir_slice validity = {0};
    memset(weir_array_buffer(&pool, 100, &validity), 0x55, 100);
    weir_array_set_validity(column, &validity);

    assert_int_equal(send_alone(&field, column, NULL, 6499, &read), WEIR_TOO_LARGE);
    assert_ok(send_alone(&field, column, NULL, 6500, &read), err);
    assert_null(read->arrived[WEIR_BUFFER_VALUES].frame.buf);
    assert_non_null(read->arrived[WEIR_BUFFER_VALIDITY].frame.buf);
    assert_same_rows(read, column, column->length);
    weir_array_unref(column);
    assert_int_equal(pool.used_bytes, 0);
}

TEST_MAIN(cmocka_unit_test(taken_rows_keep_their_values_through_compacting_and_expanding),
          cmocka_unit_test(arrays_of_mixed_layouts_are_joined_in_order),
          cmocka_unit_test(a_dictionary_turns_plain_at_one_entry_too_many),
          cmocka_unit_test(every_type_and_layout_is_read_as_it_was_written),
          cmocka_unit_test(a_delta_neither_copies_nor_changes_the_dictionary_of_earlier_batches),
          cmocka_unit_test(a_small_dictionary_is_sent_again_only_to_spare_the_frames_of_its_keys),
          cmocka_unit_test(a_key_past_its_dictionary_is_refused),
          cmocka_unit_test(inflating_stops_at_the_limit_and_what_lies_under_a_null_is_erased))

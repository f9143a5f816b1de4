#include "pdata/generate.h"
#include "pdata/record_file.h"
#include "unit/pdata/dump.h"
#include "unit/test.h"

#include <stdlib.h>
#include <unistd.h>

#define ONE_LOG \
    "{\"resourceLogs\":[{\"scopeLogs\":[{\"logRecords\":[{\"eventName\":\"}\\\"{\\\\\"}]}]}]}"

static weir_pool pool;
static weir_error err;

static weir_record_reader *reader_of(weir_str content, weir_record_options options)
{
    char path[] = "/tmp/weir-records-XXXXXX";
    int fd = mkstemp(path);
    assert_int_equal(write(fd, content.ptr, content.len), content.len);
    weir_record_reader *reader;
    assert_ok(weir_record_reader_open(&pool, path, options, &reader, &err), err);
    close(fd);
    unlink(path);
    return reader;
}

/* The number of records in the file, or -1 if it is refused. */
static int count_records(weir_str content, weir_record_options options)
{
    weir_record_reader *reader = reader_of(content, options);
    int records = 0;
    weir_batch *batch;
    weir_status status;
    while ((status = weir_record_reader_next(reader, &batch, &err)) == WEIR_OK && batch != NULL) {
        records += (int)batch->records;
        weir_batch_unref(batch);
    }
    weir_record_reader_close(reader);
    return status == WEIR_OK ? records : -1;
}

TEST(both_formats_give_back_each_signal_that_was_written)
{
    for (weir_record_format format = WEIR_RECORDS_PROTOBUF; format <= WEIR_RECORDS_JSON; format++) {
        weir_generator generator = weir_generator_on(format);
        weir_writer file = weir_writer_on(&pool);
        weir_batch *written[6], *read;
        for (uint32_t i = 0; i < WEIR_COUNT_OF(written); i++) {
            assert_ok(weir_generate(&generator, &pool, i % WEIR_SIGNAL_COUNT, 1 + 60 * i,
                                    WEIR_SECOND_NS, &written[i], &err),
                      err);
            assert_ok(weir_record_file_append(&file, format, written[i], NULL, &err), err);
        }
        weir_record_reader *reader = reader_of(weir_writer_str(&file), (weir_record_options){0});
        for (size_t i = 0; i < WEIR_COUNT_OF(written); i++) {
            assert_ok(weir_record_reader_next(reader, &read, &err), err);
            assert_int_equal(read->signal, written[i]->signal);
            assert_same_records(read, written[i], 0);
            weir_batch_unref(read);
            weir_batch_unref(written[i]);
        }
        assert_ok(weir_record_reader_next(reader, &read, &err), err);
        assert_null(read);
        weir_record_reader_close(reader);
        weir_writer_release(&file);
    }
    assert_int_equal(pool.used_bytes, 0);
}

TEST(files_are_read_as_editors_and_other_tools_leave_them)
{
    weir_record_options any = {0};
    assert_int_equal(count_records(WEIR_STR(""), any), 0);
    assert_int_equal(count_records(WEIR_STR("\n\n"), any), 0);
    assert_int_equal(count_records(WEIR_STR("\xef\xbb\xbf" ONE_LOG "\r\n\r\n{}\r\n" ONE_LOG), any),
                     2);
    assert_int_equal(count_records(WEIR_STR("\n{\n  \"resourceSpans\": [\n{\"scopeSpans\": "
                                            "[{\"spans\": [{}]}]}\n]\n}\n" ONE_LOG),
                                   any),
                     2);
    assert_int_equal(count_records(WEIR_STR("\x0a\x06\x12\x04\x12\x00\x12\x00"), any), 2);

    /* A bare request that starts with a newline, a brace, a newline and a quote. */
    char bare[2 + '{'] = "\n{\n\"\x0a\x20\x0a\x1e";
    memcpy(bare + 38, (char[]){0x12, 2, 0x12, 0, 0x1a, sizeof bare - 44}, 6);
    assert_int_equal(count_records((weir_str){bare, sizeof bare}, any), 1);
}

TEST(an_error_names_the_request_and_the_cause)
{
    static const struct {
        weir_str content;
        const char *message;
        weir_record_options options;
    } cases[] = {
        {WEIR_STR_INIT("\0\0\0\0\0\0\0\x09\x0a"),
         "request 2: the file ends after 1 of its 9 bytes"},
        {WEIR_STR_INIT("\0\0"), "the file ends within its length"},
        {WEIR_STR_INIT("\x05\0\0\0"), "larger than the limit of 67108864 bytes"},
        {WEIR_STR_INIT("\0\0\0\x01\x0a"), "not valid as traces or metrics, nor as logs"},
        {WEIR_STR_INIT("\x28\xb5\x2f\xfd"), "decompress it first"},
        {WEIR_STR_INIT(ONE_LOG "\n{\"resourceLogs\":["), "request 2: invalid JSON"},
        {WEIR_STR_INIT("{\"resourceLo\n" ONE_LOG), "request 1: invalid JSON at line 1, column 13"},
        {WEIR_STR_INIT("{\"message\":\"hello\"}"), "it is not OTLP"},
        {WEIR_STR_INIT(ONE_LOG),
         "it holds logs, not traces",
         {.has_signal = true, .signal = WEIR_TRACES}},
        {WEIR_STR_INIT(ONE_LOG), "larger than the limit of 20 bytes", {.max_request_bytes = 20}},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++) {
        assert_int_equal(count_records(cases[i].content, cases[i].options), -1);
        assert_contains(err.message, cases[i].message);
        assert_contains(err.message, "/tmp/weir-records-");
    }
}

TEST(memory_does_not_grow_with_the_file)
{
    weir_pool other = {0};
    weir_writer file = weir_writer_on(&other);
    for (int i = 0; i < 20000; i++)
        weir_write_text(&file, ONE_LOG "\n");
    pool.peak_bytes = 0;
    assert_int_equal(count_records(weir_writer_str(&file), (weir_record_options){0}), 20000);
    assert_in_range(pool.peak_bytes, 1, file.len / 4);
    weir_writer_release(&file);
    weir_pool_finish(&other);
}

TEST_MAIN(cmocka_unit_test(both_formats_give_back_each_signal_that_was_written),
          cmocka_unit_test(files_are_read_as_editors_and_other_tools_leave_them),
          cmocka_unit_test(an_error_names_the_request_and_the_cause),
          cmocka_unit_test(memory_does_not_grow_with_the_file))

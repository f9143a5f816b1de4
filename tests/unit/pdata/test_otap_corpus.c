/* Streams recorded from the Collector's encoder and df_engine's, against the requests that they
 * were made from. The recordings are in the corpus, and without it these tests are skipped. */
#include "base/bytes.h"
#include "pdata/otap/stream.h"
#include "unit/corpus.h"
#include "unit/pdata/dump.h"
#include "unit/test.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static weir_pool pool;
static weir_codecs codecs;
static weir_error err;

static weir_slice read_file(const char *path)
{
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    weir_writer content = weir_writer_on(&pool);
    for (size_t count = 1; count > 0; content.len += count)
        count = fread(weir_writer_reserve(&content, WEIR_MIB), 1, WEIR_MIB, file);
    assert_int_equal(fclose(file), 0);
    weir_slice bytes;
    assert_ok(weir_writer_finish(&content, &bytes, &err), err);
    return bytes;
}

static weir_slice read_compressed(const char *path)
{
    if (access(path, R_OK) != 0) skip();
    weir_slice packed = read_file(path), bytes;
    assert_ok(weir_decompress(&codecs, WEIR_CODEC_ZSTD, weir_slice_str(packed),
                              (weir_decompress_limits){64 * WEIR_MIB}, &pool, &bytes, &err),
              err);
    weir_slice_release(&packed);
    return bytes;
}

static weir_slice make_logs(void)
{
    char *script = corpus_path("make_logs.py"), path[] = "/tmp/weir-logs-XXXXXX";
    if (access(script, R_OK) != 0) skip();
    assert_int_equal(close(mkstemp(path)), 0);
    char *arguments[] = {"python3", script, path, "--requests=20", NULL};
    pid_t child;
    int status;
    assert_int_equal(posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    weir_slice bytes = read_file(path);
    assert_int_equal(unlink(path), 0);
    return bytes;
}

/* The next of a file's length-prefixed messages, borrowed. */
static weir_slice next_message(weir_slice *rest)
{
    assert_in_range(rest->len, 4, SIZE_MAX);
    weir_slice message = {rest->buf, rest->ptr + 4, weir_load_be32(rest->ptr)};
    assert_in_range(message.len, 0, rest->len - 4);
    *rest = (weir_slice){rest->buf, message.ptr + message.len, rest->len - 4 - message.len};
    return message;
}

/* The Collector's encoder drops it. Takes `metrics`. */
static weir_batch *without_metadata(weir_batch *metrics)
{
    weir_batch *stripped;
    weir_edit remove_all = {WEIR_EDIT_REMOVE_EACH, {WEIR_LEVEL_RECORD}};
    assert_ok(weir_batch_edit(metrics, &remove_all, 1, &stripped, &err), err);
    weir_batch_unref(metrics);
    return stripped;
}

static void check_recording(const char *path, weir_signal signal, weir_slice requests, size_t count)
{
    weir_slice recording = read_file(path), rest = recording;
    weir_otap_decoder *decoder =
        weir_otap_decoder_create(&pool, &codecs, signal, (weir_otap_limits){0});
    for (size_t i = 0; i < count; i++) {
        weir_otap_received received;
        weir_batch *source;
        assert_ok(weir_otap_decode(decoder, next_message(&rest), &received, &err), err);
        assert_ok(weir_batch_from_otlp(&pool, signal, next_message(&requests),
                                       WEIR_DEFAULT_MAX_DEPTH, &source, &err),
                  err);
        if (signal == WEIR_METRICS && strstr(path, "/go-") != NULL)
            source = without_metadata(source);
        assert_same_records(received.batch, source, DUMP_SORTED);
        weir_batch_unref(source);
        weir_batch_unref(received.batch);
    }
    assert_int_equal(rest.len, 0);
    weir_otap_decoder_destroy(decoder);
    weir_slice_release(&recording);
}

TEST(recorded_logs_equal_their_source)
{
    weir_slice requests = make_logs();
    check_recording(corpus_path("otap/go-logs.otap"), WEIR_LOGS, requests, 20);
    check_recording(corpus_path("otap/df_engine-logs.otap"), WEIR_LOGS, requests, 20);
    weir_slice_release(&requests);
}

TEST(recorded_traces_equal_their_source)
{
    weir_slice requests = read_compressed(corpus_path("otlp/astronomy-oteltraces.pb.zst"));
    check_recording(corpus_path("otap/go-traces.otap"), WEIR_TRACES, requests, 2);
    check_recording(corpus_path("otap/df_engine-traces.otap"), WEIR_TRACES, requests, 2);
    weir_slice_release(&requests);
}

TEST(recorded_metrics_equal_their_source)
{
    weir_slice requests = read_compressed(corpus_path("otlp/hostandcollector-otelmetrics.pb.zst"));
    check_recording(corpus_path("otap/df_engine-metrics.otap"), WEIR_METRICS, requests, 60);
    check_recording(corpus_path("otap/go-metrics.otap"), WEIR_METRICS, requests, 60);
    weir_slice_release(&requests);
    weir_codecs_release(&codecs);
    weir_pool_finish(&pool);
}

TEST_MAIN(cmocka_unit_test(recorded_logs_equal_their_source),
          cmocka_unit_test(recorded_traces_equal_their_source),
          cmocka_unit_test(recorded_metrics_equal_their_source))

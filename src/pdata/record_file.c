/* The first byte tells the format. A length prefix starts with a byte below 9 for any request under
 * 144 MiB, and JSON with a brace, a byte order mark or white space. A bare request starts with the
 * tag 0x0a, which is also a newline: such a file is JSON if it goes on as JSON does. */
#include "pdata/record_file.h"

#include "base/bytes.h"
#include "base/json_reader.h"
#include "base/json_scan.h"
#include "base/utf8.h"
#include "pdata/otlp/json.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum { PREFIX_BYTES = 4, READ_BYTES = 64 * 1024, SNIFF_BYTES = 256 };

#define DEFAULT_MAX_REQUEST_BYTES (64 * WEIR_MIB)

static weir_status append_protobuf(weir_writer *writer, weir_batch *batch, weir_error *err)
{
    weir_slice request;
    WEIR_TRY(weir_batch_to_otlp(batch, &request, err));
    char prefix[PREFIX_BYTES];
    weir_store_be32(prefix, (uint32_t)request.len);
    weir_write(writer, prefix, sizeof prefix);
    weir_write_str(writer, weir_slice_str(request));
    weir_slice_release(&request);
    return WEIR_OK;
}

weir_status weir_record_file_append(weir_writer *writer, weir_record_format format,
                                    weir_batch *batch, weir_repairs *repairs, weir_error *err)
{
    size_t before = writer->len;
    weir_status status = format == WEIR_RECORDS_JSON
                             ? weir_batch_write_json(batch, writer, repairs, err)
                             : append_protobuf(writer, batch, err);
    if (format == WEIR_RECORDS_JSON) weir_write_byte(writer, '\n');
    if (status == WEIR_OK && writer->failed) status = weir_fail_memory(err);
    if (status != WEIR_OK) writer->len = before;
    return status;
}

typedef enum layout { UNDETECTED, PREFIXED, BARE, JSON, FINISHED } layout;

struct weir_record_reader {
    weir_record_options options;
    int fd;
    bool at_end;
    layout layout;
    size_t requests; /* Started so far. */
    weir_writer buffer;
    size_t consumed; /* Of the buffer. */
    char path[];
};

weir_status weir_record_reader_open(weir_pool *pool, const char *path, weir_record_options options,
                                    weir_record_reader **out, weir_error *err)
{
    *out = NULL;
    if (options.max_request_bytes == 0) options.max_request_bytes = DEFAULT_MAX_REQUEST_BYTES;
    if (options.max_depth == 0) options.max_depth = WEIR_DEFAULT_MAX_DEPTH;
    bool is_stdin = strcmp(path, "-") == 0;
    if (is_stdin) path = "standard input";

    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return weir_fail_errno(err, "cannot open %s", path);
    size_t path_size = strlen(path) + 1;
    *out = weir_alloc(pool, sizeof **out + path_size);
    if (*out == NULL) {
        close(fd);
        return weir_fail_memory(err);
    }
    **out = (weir_record_reader){.options = options, .fd = fd, .buffer = weir_writer_on(pool)};
    memcpy((*out)->path, path, path_size);
    return WEIR_OK;
}

void weir_record_reader_close(weir_record_reader *reader)
{
    if (reader == NULL) return;
    close(reader->fd);
    weir_writer_release(&reader->buffer);
    weir_free(reader);
}

static weir_str unread(const weir_record_reader *reader)
{
    return weir_str_skip(weir_writer_str(&reader->buffer), reader->consumed);
}

/* Reads until `bytes` are unread, or the file ends. */
static weir_status fill(weir_record_reader *reader, size_t bytes, weir_error *err)
{
    weir_writer *buffer = &reader->buffer;
    while (unread(reader).len < bytes && !reader->at_end) {
        if (reader->consumed > 0) {
            buffer->len -= reader->consumed;
            memmove(buffer->buf->data, buffer->buf->data + reader->consumed, buffer->len);
            reader->consumed = 0;
        }
        char *room = weir_writer_reserve(buffer, READ_BYTES);
        if (room == NULL) return weir_fail_memory(err);
        ssize_t count = read(reader->fd, room, READ_BYTES);
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) return weir_fail_errno(err, "cannot read");
        buffer->len += (size_t)count;
        reader->at_end = count == 0;
    }
    return WEIR_OK;
}

static bool starts_as_json(weir_str text)
{
    weir_json_reader json = weir_json_reader_on(text, 1);
    if (!weir_json_more(&json)) return true;
    if (*json.at++ != '{') return false;

    /* A request's length can be a brace, but then 0x0a and another length follow, which can be a
     * quote. After that comes a tag, and not a letter. */
    if (!weir_json_more(&json) || *json.at == '}') return true;
    return json.end - json.at > 1 && json.at[0] == '"' && json.at[1] > ' ';
}

static weir_status fail_unknown(weir_str start, weir_error *err)
{
    static const struct {
        const char *magic, *advice;
    } known[] = {
        {"\x1f\x8b", "it is compressed with gzip; decompress it first"},
        {"\x28\xb5\x2f\xfd", "it is compressed with zstd; decompress it first"},
        {"\xff\xfe", "it is UTF-16; save it as UTF-8"},
        {"\xfe\xff", "it is UTF-16; save it as UTF-8"},
        {"[", "it is a JSON array; write the requests one after another, with no commas"},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(known); i++) {
        if (weir_str_starts_with(start, weir_str_of(known[i].magic)))
            return weir_fail(err, WEIR_INVALID, "%s", known[i].advice);
    }
    return weir_fail(err, WEIR_INVALID,
                     "it starts neither with '{', as OTLP JSON does, nor as protobuf does");
}

static weir_status detect(weir_record_reader *reader, weir_error *err)
{
    WEIR_TRY(fill(reader, PREFIX_BYTES, err));
    weir_str text = unread(reader);
    if (weir_str_starts_with(text, WEIR_STR(WEIR_UTF8_BOM))) {
        reader->consumed += strlen(WEIR_UTF8_BOM);
        reader->layout = JSON;
    } else if (text.len == 0 || (uint8_t)text.ptr[0] < '\t') {
        reader->layout = PREFIXED;
    } else if (text.ptr[0] == '\n') {
        WEIR_TRY(fill(reader, SNIFF_BYTES, err));
        reader->layout = starts_as_json(unread(reader)) ? JSON : BARE;
    } else if (starts_as_json(weir_str_head(text, 1))) {
        reader->layout = JSON;
    } else {
        return fail_unknown(text, err);
    }
    return WEIR_OK;
}

static weir_status fail_too_large(const weir_record_reader *reader, weir_error *err)
{
    return weir_fail(err, WEIR_TOO_LARGE, "it is larger than the limit of %zu bytes",
                     reader->options.max_request_bytes);
}

/* A log record's first field has another wire type than a metric's or a span's. A metric can pass
 * for a span, but a span with a start time cannot pass for a metric. Hence the order. */
static weir_status from_unknown_signal(weir_pool *pool, weir_slice bytes, uint32_t max_depth,
                                       weir_batch **out, weir_error *err)
{
    weir_status status = weir_batch_from_otlp(pool, WEIR_LOGS, bytes, max_depth, out, err);
    if (status == WEIR_INVALID)
        status = weir_batch_from_otlp(pool, WEIR_METRICS, bytes, max_depth, out, NULL);
    if (status == WEIR_INVALID)
        status = weir_batch_from_otlp(pool, WEIR_TRACES, bytes, max_depth, out, NULL);
    if (status == WEIR_NO_MEMORY) return weir_fail_memory(err);
    return status == WEIR_OK
               ? WEIR_OK
               : weir_fail_within(err, status, "it is not valid as traces or metrics, nor as logs");
}

static weir_status next_protobuf(weir_record_reader *reader, weir_batch **out, weir_error *err)
{
    weir_record_options options = reader->options;
    size_t length;
    if (reader->layout == BARE) {
        WEIR_TRY(fill(reader, options.max_request_bytes + 1, err));
        length = unread(reader).len;
        reader->layout = FINISHED;
    } else {
        WEIR_TRY(fill(reader, PREFIX_BYTES, err));
        if (unread(reader).len == 0) return WEIR_OK;
        if (unread(reader).len < PREFIX_BYTES)
            return weir_fail(err, WEIR_INVALID, "the file ends within its length");
        length = weir_load_be32(unread(reader).ptr);
        reader->consumed += PREFIX_BYTES;
    }
    if (length > options.max_request_bytes) return fail_too_large(reader, err);
    WEIR_TRY(fill(reader, length, err));
    if (unread(reader).len < length)
        return weir_fail(err, WEIR_INVALID, "the file ends after %zu of its %zu bytes",
                         unread(reader).len, length);

    weir_pool *pool = reader->buffer.pool;
    weir_slice bytes;
    if (!weir_slice_copy(pool, weir_str_head(unread(reader), length), &bytes))
        return weir_fail_memory(err);
    reader->consumed += length;
    weir_status status =
        options.has_signal
            ? weir_batch_from_otlp(pool, options.signal, bytes, options.max_depth, out, err)
            : from_unknown_signal(pool, bytes, options.max_depth, out, err);
    weir_slice_release(&bytes);
    return status;
}

/* Finds where a JSON value ends, by its braces alone, while its text is still arriving. */
typedef struct framer {
    size_t length;
    size_t depth;
    bool in_string;
} framer;

static bool frame(framer *f, weir_str text)
{
    while (f->length < text.len) {
        if (f->in_string) {
            f->length = (size_t)(weir_json_find_special(text.ptr + f->length, text.ptr + text.len) -
                                 text.ptr);
            if (f->length == text.len) break;
        }
        char c = text.ptr[f->length++];
        if (c == '"') {
            f->in_string = !f->in_string;
        } else if (f->in_string) {
            if (c != '\\') return true; /* A line that was cut short; the parser will say so. */
            f->length++;
        } else {
            f->depth += (c == '{') - (c == '}');
            if (f->depth == 0) return true;
        }
    }
    return false;
}

static weir_status next_json(weir_record_reader *reader, weir_batch **out, weir_error *err)
{
    for (bool found = false; !found;) {
        WEIR_TRY(fill(reader, 1, err));
        if (unread(reader).len == 0) return WEIR_OK;
        weir_json_reader json = weir_json_reader_on(unread(reader), 0);
        found = weir_json_more(&json);
        reader->consumed += (size_t)(json.at - json.start);
    }
    if (unread(reader).ptr[0] != '{') return weir_fail(err, WEIR_INVALID, "expected a JSON object");

    weir_record_options options = reader->options;
    framer f = {0};
    while (!frame(&f, unread(reader)) && !reader->at_end && f.length <= options.max_request_bytes)
        WEIR_TRY(fill(reader, f.length + 1, err));
    if (f.length > options.max_request_bytes) return fail_too_large(reader, err);
    weir_str text = weir_str_head(unread(reader), f.length);
    reader->consumed += text.len;

    /* Read as another signal, a request would seem empty. */
    weir_signal signal = options.signal;
    bool named = weir_otlp_json_signal(text, &signal);
    if (options.has_signal && signal != options.signal)
        return weir_fail(err, WEIR_INVALID, "it holds %s, not %s", weir_signal_name(signal),
                         weir_signal_name(options.signal));
    WEIR_TRY(weir_batch_from_json(reader->buffer.pool, signal, text, options.max_depth, out, err));
    if (named || memchr(text.ptr, '"', text.len) == NULL) return WEIR_OK;
    weir_batch_unref(*out);
    *out = NULL;
    return weir_fail(err, WEIR_INVALID,
                     "it is not OTLP: it has no resourceLogs, resourceSpans or resourceMetrics");
}

bool weir_record_reader_is_ready(weir_record_reader *reader)
{
    for (;;) {
        weir_json_reader json = weir_json_reader_on(unread(reader), 0);
        bool has_begun = reader->layout == JSON ? weir_json_more(&json) : unread(reader).len > 0;
        if (has_begun || reader->at_end || reader->layout == FINISHED) return true;
        reader->consumed += unread(reader).len;
        if (poll(&(struct pollfd){reader->fd, POLLIN}, 1, 0) == 0) return false;
        if (fill(reader, 1, NULL) != WEIR_OK) return true; /* The next read will say why. */
    }
}

weir_status weir_record_reader_next(weir_record_reader *reader, weir_batch **out, weir_error *err)
{
    *out = NULL;
    reader->requests++;
    weir_status status = reader->layout == UNDETECTED ? detect(reader, err) : WEIR_OK;
    if (status == WEIR_OK && reader->layout != FINISHED)
        status =
            reader->layout == JSON ? next_json(reader, out, err) : next_protobuf(reader, out, err);
    if (status == WEIR_OK) return WEIR_OK;
    reader->layout = FINISHED;
    return weir_fail_within(err, status, "%s: request %zu", reader->path, reader->requests);
}

#include "pdata/otlp/response.h"

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "base/number.h"
#include "base/protobuf.h"
#include "base/utf8.h"
#include "pdata/otlp/proto.h"

#include <inttypes.h>

/* The fields of google.rpc.Status, and of the messages within its details. */
enum { STATUS_CODE = 1, STATUS_MESSAGE = 2, STATUS_DETAILS = 3 };
enum { DETAIL_TYPE_URL = 1, DETAIL_VALUE = 2 };
enum { RETRY_INFO_DELAY = 1 };
enum { DURATION_SECONDS = 1, DURATION_NANOS = 2 };

enum { MAX_JSON_DEPTH = 32 };

#define RETRY_INFO_TYPE "/google.rpc.RetryInfo"
#define RETRY_INFO_URL "type.googleapis.com" RETRY_INFO_TYPE

/* ---- Writing ---- */

static void write_text_field(weir_writer *writer, uint32_t number, weir_str text)
{
    if (text.len == 0) return;
    size_t mark = weir_pb_begin(writer, number);
    weir_utf8_write_repaired(writer, text);
    weir_pb_end(writer, mark);
}

static void write_text_member(weir_writer *writer, weir_str key, weir_str text)
{
    if (text.len == 0) return;
    weir_json_write_key(writer, key);
    weir_json_write_string(writer, text);
}

void weir_otlp_response_write(weir_writer *writer, weir_otlp_encoding encoding, weir_signal signal,
                              const weir_otlp_response *response)
{
    static const char *const keys[WEIR_SIGNAL_COUNT] = {"rejectedLogRecords", "rejectedSpans",
                                                        "rejectedDataPoints"};
    if (response->rejected == 0 && response->message.len == 0) {
        if (encoding == WEIR_OTLP_JSON) weir_write_text(writer, "{}");
    } else if (encoding == WEIR_OTLP_JSON) {
        weir_write_text(writer, "{\"partialSuccess\":{");
        if (response->rejected != 0)
            weir_write_format(writer, "\"%s\":\"%" PRIu64 "\"", keys[signal], response->rejected);
        write_text_member(writer, WEIR_STR("errorMessage"), response->message);
        weir_write_text(writer, "}}");
    } else {
        size_t mark = weir_pb_begin(writer, WEIR_RESPONSE_PARTIAL_SUCCESS);
        if (response->rejected != 0)
            weir_pb_write_varint(writer, WEIR_PARTIAL_SUCCESS_REJECTED, response->rejected);
        write_text_field(writer, WEIR_PARTIAL_SUCCESS_MESSAGE, response->message);
        weir_pb_end(writer, mark);
    }
}

void weir_rpc_status_write(weir_writer *writer, weir_otlp_encoding encoding,
                           const weir_rpc_status *status)
{
    uint64_t seconds = status->retry_delay_ns / WEIR_SECOND_NS,
             nanos = status->retry_delay_ns % WEIR_SECOND_NS;
    if (encoding == WEIR_OTLP_JSON) {
        weir_write_format(writer, "{\"code\":%" PRId32, status->code);
        write_text_member(writer, WEIR_STR("message"), status->message);
        if (status->has_retry_info) {
            weir_write_format(
                writer, ",\"details\":[{\"@type\":\"" RETRY_INFO_URL "\",\"retryDelay\":\"%" PRIu64,
                seconds);
            if (nanos != 0) weir_write_format(writer, ".%09" PRIu64, nanos);
            weir_write_text(writer, "s\"}]");
        }
        weir_write_byte(writer, '}');
        return;
    }
    if (status->code != 0) weir_pb_write_varint(writer, STATUS_CODE, (uint64_t)status->code);
    write_text_field(writer, STATUS_MESSAGE, status->message);
    if (!status->has_retry_info) return;
    size_t detail = weir_pb_begin(writer, STATUS_DETAILS);
    weir_pb_write_bytes(writer, DETAIL_TYPE_URL, WEIR_STR(RETRY_INFO_URL));
    size_t info = weir_pb_begin(writer, DETAIL_VALUE);
    size_t delay = weir_pb_begin(writer, RETRY_INFO_DELAY);
    if (seconds != 0) weir_pb_write_varint(writer, DURATION_SECONDS, seconds);
    if (nanos != 0) weir_pb_write_varint(writer, DURATION_NANOS, nanos);
    weir_pb_end(writer, delay);
    weir_pb_end(writer, info);
    weir_pb_end(writer, detail);
}

/* ---- Reading protobuf ---- */

static weir_status reader_status(const weir_pb_reader *reader, weir_error *err)
{
    return reader->fault == NULL
               ? WEIR_OK
               : weir_fail(err, WEIR_INVALID, "invalid protobuf: %s", reader->fault);
}

/* Each of these messages has at most two fields that matter, numbered 1 and 2. */
static weir_status read_pair(weir_str message, weir_pb_field by_number[3], weir_error *err)
{
    weir_pb_reader reader = weir_pb_reader_on(message);
    for (weir_pb_field field; weir_pb_next(&reader, &field);)
        if (field.tag >> 3 <= 2) by_number[field.tag >> 3] = field;
    return reader_status(&reader, err);
}

static uint64_t not_below_zero(int64_t value)
{
    return value < 0 ? 0 : (uint64_t)value;
}

static weir_status read_response(weir_str body, weir_otlp_response *out, weir_error *err)
{
    weir_pb_field partial[3] = {0};
    weir_pb_reader reader = weir_pb_reader_on(body);
    for (weir_pb_field field; weir_pb_next(&reader, &field);)
        if (field.tag >> 3 == WEIR_RESPONSE_PARTIAL_SUCCESS)
            WEIR_TRY(read_pair(field.bytes, partial, err));
    out->rejected = not_below_zero((int64_t)partial[WEIR_PARTIAL_SUCCESS_REJECTED].value);
    out->message = partial[WEIR_PARTIAL_SUCCESS_MESSAGE].bytes;
    return reader_status(&reader, err);
}

static weir_status read_detail(weir_str bytes, weir_rpc_status *out, weir_error *err)
{
    weir_pb_field detail[3] = {0}, info[3] = {0}, delay[3] = {0};
    WEIR_TRY(read_pair(bytes, detail, err));
    if (!weir_str_ends_with(detail[DETAIL_TYPE_URL].bytes, WEIR_STR(RETRY_INFO_TYPE)))
        return WEIR_OK;
    WEIR_TRY(read_pair(detail[DETAIL_VALUE].bytes, info, err));
    WEIR_TRY(read_pair(info[RETRY_INFO_DELAY].bytes, delay, err));
    uint64_t seconds = not_below_zero((int64_t)delay[DURATION_SECONDS].value);
    out->has_retry_info = true;
    out->retry_delay_ns = WEIR_MIN(seconds, INT64_MAX / WEIR_SECOND_NS) * WEIR_SECOND_NS +
                          not_below_zero((int32_t)delay[DURATION_NANOS].value);
    return WEIR_OK;
}

static weir_status read_status(weir_str body, weir_rpc_status *out, weir_error *err)
{
    weir_pb_reader reader = weir_pb_reader_on(body);
    for (weir_pb_field field; weir_pb_next(&reader, &field);) {
        if (field.tag >> 3 == STATUS_CODE) out->code = (int32_t)field.value;
        if (field.tag >> 3 == STATUS_MESSAGE) out->message = field.bytes;
        if (field.tag >> 3 == STATUS_DETAILS) WEIR_TRY(read_detail(field.bytes, out, err));
    }
    return reader_status(&reader, err);
}

/* ---- Reading JSON ---- */

static bool is_key(const weir_json_value *key, const char *camel_case, const char *snake_case)
{
    return weir_str_is(key->text, camel_case) || weir_str_is(key->text, snake_case);
}

static weir_status open_object(weir_json_reader *reader, weir_str body, weir_error *err)
{
    *reader = weir_json_reader_on(body, MAX_JSON_DEPTH);
    weir_json_value top;
    if (!weir_json_read(reader, &top)) return weir_json_status(reader, err);
    if (top.kind == WEIR_JSON_OBJECT) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID, "expected a JSON object, not %s",
                     weir_json_kind_name(top.kind));
}

static weir_status read_text(const weir_json_value *value, weir_arena *arena, weir_str *out,
                             weir_error *err)
{
    if (value->kind != WEIR_JSON_STRING) return WEIR_OK;
    char *room = WEIR_ARENA_ARRAY(arena, char, value->text.len);
    if (room == NULL) return weir_fail_memory(err);
    *out = (weir_str){room, weir_json_unescape(value, room)};
    return WEIR_OK;
}

static weir_status read_json_partial(weir_json_reader *reader, weir_arena *arena,
                                     weir_otlp_response *out, weir_error *err)
{
    for (weir_json_value key, value; weir_json_next_member(reader, &key, &value);) {
        weir_json_skip(reader, &value);
        if (is_key(&key, "errorMessage", "error_message"))
            WEIR_TRY(read_text(&value, arena, &out->message, err));
        if (!weir_str_starts_with(key.text, WEIR_STR("rejected")) || value.kind == WEIR_JSON_NULL)
            continue;
        int64_t rejected;
        if (!weir_json_to_i64(&value, &rejected))
            return weir_fail(err, WEIR_INVALID, "the count of rejected items is not an integer");
        out->rejected = not_below_zero(rejected);
    }
    return WEIR_OK;
}

static void read_json_detail(weir_json_reader *reader, weir_rpc_status *out)
{
    bool is_retry_info = false;
    weir_scaled delay = {0};
    for (weir_json_value key, value; weir_json_next_member(reader, &key, &value);) {
        weir_json_skip(reader, &value);
        if (weir_str_is(key.text, "@type"))
            is_retry_info = weir_str_ends_with(value.text, WEIR_STR(RETRY_INFO_TYPE));
        if (is_key(&key, "retryDelay", "retry_delay") &&
            weir_str_ends_with(value.text, WEIR_STR("s")) &&
            !weir_parse_scaled(weir_str_head(value.text, value.text.len - 1), 9, &delay))
            delay = (weir_scaled){0};
    }
    if (!is_retry_info) return;
    out->has_retry_info = true;
    out->retry_delay_ns = delay.negative ? 0 : WEIR_MIN(delay.magnitude, INT64_MAX);
}

static void read_json_details(weir_json_reader *reader, weir_rpc_status *out)
{
    for (weir_json_value detail; weir_json_next_element(reader, &detail);) {
        if (detail.kind == WEIR_JSON_OBJECT)
            read_json_detail(reader, out);
        else
            weir_json_skip(reader, &detail);
    }
}

weir_status weir_otlp_response_read(weir_str body, weir_otlp_encoding encoding, weir_arena *arena,
                                    weir_otlp_response *out, weir_error *err)
{
    *out = (weir_otlp_response){0};
    if (encoding == WEIR_OTLP_PROTOBUF || body.len == 0) return read_response(body, out, err);

    weir_json_reader reader;
    WEIR_TRY(open_object(&reader, body, err));
    for (weir_json_value key, value; weir_json_next_member(&reader, &key, &value);) {
        if (is_key(&key, "partialSuccess", "partial_success") && value.kind == WEIR_JSON_OBJECT)
            WEIR_TRY(read_json_partial(&reader, arena, out, err));
        else
            weir_json_skip(&reader, &value);
    }
    return weir_json_finish(&reader, err);
}

weir_status weir_rpc_status_read(weir_str body, weir_otlp_encoding encoding, weir_arena *arena,
                                 weir_rpc_status *out, weir_error *err)
{
    *out = (weir_rpc_status){0};
    if (encoding == WEIR_OTLP_PROTOBUF || body.len == 0) return read_status(body, out, err);

    weir_json_reader reader;
    WEIR_TRY(open_object(&reader, body, err));
    for (weir_json_value key, value; weir_json_next_member(&reader, &key, &value);) {
        if (weir_str_is(key.text, "details") && value.kind == WEIR_JSON_ARRAY) {
            read_json_details(&reader, out);
            continue;
        }
        weir_json_skip(&reader, &value);
        int64_t code;
        if (weir_str_is(key.text, "code") && weir_json_to_i64(&value, &code))
            out->code = (int32_t)code;
        if (weir_str_is(key.text, "message"))
            WEIR_TRY(read_text(&value, arena, &out->message, err));
    }
    return weir_json_finish(&reader, err);
}

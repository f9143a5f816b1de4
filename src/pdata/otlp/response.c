#include "pdata/otlp/response.h"

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "base/protobuf.h"
#include "base/utf8.h"
#include "pdata/otlp/proto.h"

#include <inttypes.h>

enum { MAX_JSON_DEPTH = 32 };

static void write_json(weir_writer *writer, weir_signal signal, const weir_otlp_response *response)
{
    static const char *const keys[WEIR_SIGNAL_COUNT] = {"rejectedLogRecords", "rejectedSpans",
                                                        "rejectedDataPoints"};
    weir_write_text(writer, "{\"partialSuccess\":{");
    if (response->rejected != 0)
        weir_write_format(writer, "\"%s\":\"%" PRIu64 "\"", keys[signal], response->rejected);
    if (response->message.len > 0) {
        weir_json_write_key(writer, WEIR_STR("errorMessage"));
        weir_json_write_string(writer, response->message);
    }
    weir_write_text(writer, "}}");
}

static void write_protobuf(weir_writer *writer, const weir_otlp_response *response)
{
    size_t partial = weir_pb_begin(writer, WEIR_RESPONSE_PARTIAL_SUCCESS);
    if (response->rejected != 0)
        weir_pb_write_varint(writer, WEIR_PARTIAL_SUCCESS_REJECTED, response->rejected);
    if (response->message.len > 0) {
        size_t message = weir_pb_begin(writer, WEIR_PARTIAL_SUCCESS_MESSAGE);
        weir_utf8_write_repaired(writer, response->message);
        weir_pb_end(writer, message);
    }
    weir_pb_end(writer, partial);
}

void weir_otlp_response_write(weir_writer *writer, weir_otlp_encoding encoding, weir_signal signal,
                              const weir_otlp_response *response)
{
    if (response->rejected == 0 && response->message.len == 0)
        weir_write_text(writer, encoding == WEIR_OTLP_JSON ? "{}" : "");
    else if (encoding == WEIR_OTLP_JSON)
        write_json(writer, signal, response);
    else
        write_protobuf(writer, response);
}

static weir_status read_protobuf(weir_str body, weir_otlp_response *out, weir_error *err)
{
    weir_pb_reader reader = weir_pb_reader_on(body);
    for (weir_pb_field field; reader.fault == NULL && weir_pb_next(&reader, &field);) {
        if (field.tag != WEIR_PB_TAG(WEIR_RESPONSE_PARTIAL_SUCCESS, WEIR_PB_BYTES)) continue;
        weir_pb_reader partial = weir_pb_reader_on(field.bytes);
        while (weir_pb_next(&partial, &field)) {
            if (field.tag == WEIR_PB_TAG(WEIR_PARTIAL_SUCCESS_REJECTED, WEIR_PB_VARINT))
                out->rejected = (uint64_t)WEIR_MAX((int64_t)field.value, 0);
            if (field.tag == WEIR_PB_TAG(WEIR_PARTIAL_SUCCESS_MESSAGE, WEIR_PB_BYTES))
                out->message = field.bytes;
        }
        reader.fault = partial.fault;
    }
    return reader.fault == NULL
               ? WEIR_OK
               : weir_fail(err, WEIR_INVALID, "invalid protobuf: %s", reader.fault);
}

static bool is_key(const weir_json_value *key, const char *camel_case, const char *snake_case)
{
    return weir_str_is(key->text, camel_case) || weir_str_is(key->text, snake_case);
}

static weir_status read_json_partial(weir_json_reader *reader, weir_arena *arena,
                                     weir_otlp_response *out, weir_error *err)
{
    for (weir_json_value key, value; weir_json_next_member(reader, &key, &value);) {
        weir_json_skip(reader, &value);
        if (is_key(&key, "errorMessage", "error_message") && value.kind == WEIR_JSON_STRING) {
            char *room = WEIR_ARENA_ARRAY(arena, char, value.text.len);
            if (room == NULL) return weir_fail_memory(err);
            out->message = (weir_str){room, weir_json_unescape(&value, room)};
        } else if (weir_str_starts_with(key.text, WEIR_STR("rejected")) &&
                   value.kind != WEIR_JSON_NULL) {
            int64_t rejected;
            if (!weir_json_to_i64(&value, &rejected))
                return weir_fail(err, WEIR_INVALID,
                                 "the count of rejected items is not an integer");
            out->rejected = (uint64_t)WEIR_MAX(rejected, 0);
        }
    }
    return WEIR_OK;
}

static weir_status read_json(weir_str body, weir_arena *arena, weir_otlp_response *out,
                             weir_error *err)
{
    weir_json_reader reader = weir_json_reader_on(body, MAX_JSON_DEPTH);
    weir_json_value key, value;
    if (weir_json_read(&reader, &value) && value.kind != WEIR_JSON_OBJECT)
        return weir_fail(err, WEIR_INVALID, "expected a JSON object, not %s",
                         weir_json_kind_name(value.kind));
    while (weir_json_next_member(&reader, &key, &value)) {
        if (is_key(&key, "partialSuccess", "partial_success") && value.kind == WEIR_JSON_OBJECT)
            WEIR_TRY(read_json_partial(&reader, arena, out, err));
        else
            weir_json_skip(&reader, &value);
    }
    return weir_json_finish(&reader, err);
}

weir_status weir_otlp_response_read(weir_str body, weir_otlp_encoding encoding, weir_arena *arena,
                                    weir_otlp_response *out, weir_error *err)
{
    *out = (weir_otlp_response){0};
    if (body.len == 0) return WEIR_OK;
    return encoding == WEIR_OTLP_JSON ? read_json(body, arena, out, err)
                                      : read_protobuf(body, out, err);
}

/* See "gRPC over HTTP2" (doc/PROTOCOL-HTTP2.md in the gRPC repository). */
#include "net/grpc.h"

#include "base/protobuf.h"
#include "base/utf8.h"

enum { MAX_MESSAGE_TEXT_BYTES = 1024, MAX_TIMEOUT_VALUE = 99999999, MAX_ARROW_LEVEL = 10 };

/* Field numbers of google.rpc.Status, Any, google.rpc.RetryInfo and Duration. */
enum { STATUS_CODE = 1, STATUS_MESSAGE = 2, STATUS_DETAILS = 3 };
enum { ANY_TYPE = 1, ANY_VALUE = 2, RETRY_DELAY = 1, DURATION_SECONDS = 1, DURATION_NANOS = 2 };

const char *weir_grpc_code_name(weir_grpc_code code)
{
    static const char *const names[] = {
        "OK",
        "CANCELLED",
        "UNKNOWN",
        "INVALID_ARGUMENT",
        "DEADLINE_EXCEEDED",
        "NOT_FOUND",
        "ALREADY_EXISTS",
        "PERMISSION_DENIED",
        "RESOURCE_EXHAUSTED",
        "FAILED_PRECONDITION",
        "ABORTED",
        "OUT_OF_RANGE",
        "UNIMPLEMENTED",
        "INTERNAL",
        "UNAVAILABLE",
        "DATA_LOSS",
        "UNAUTHENTICATED",
    };
    return names[(size_t)code < WEIR_COUNT_OF(names) ? code : WEIR_GRPC_UNKNOWN];
}

void weir_grpc_status_encode(const weir_grpc_status *status, weir_writer *out)
{
    if (status->code != WEIR_GRPC_OK) weir_pb_write_varint(out, STATUS_CODE, status->code);
    if (status->message.len > 0) {
        size_t text = weir_pb_begin(out, STATUS_MESSAGE);
        weir_utf8_write_repaired(out, status->message);
        weir_pb_end(out, text);
    }
    if (!status->has_retry_delay) return;

    size_t any = weir_pb_begin(out, STATUS_DETAILS);
    weir_pb_write_bytes(out, ANY_TYPE, WEIR_STR("type.googleapis.com/google.rpc.RetryInfo"));
    size_t info = weir_pb_begin(out, ANY_VALUE);
    size_t delay = weir_pb_begin(out, RETRY_DELAY);
    weir_pb_write_varint(out, DURATION_SECONDS, status->retry_delay_ns / WEIR_SECOND_NS);
    weir_pb_write_varint(out, DURATION_NANOS, status->retry_delay_ns % WEIR_SECOND_NS);
    weir_pb_end(out, delay);
    weir_pb_end(out, info);
    weir_pb_end(out, any);
}

/* The last field with this tag, or a zeroed one. */
static weir_pb_field find_field(weir_str message, uint32_t number, weir_pb_type type)
{
    weir_pb_reader reader = weir_pb_reader_on(message);
    weir_pb_field field, found = {0};
    while (weir_pb_next(&reader, &field))
        if (field.tag == WEIR_PB_TAG(number, type)) found = field;
    return found;
}

static void read_detail(weir_str any, weir_grpc_status *out)
{
    if (!weir_str_ends_with(find_field(any, ANY_TYPE, WEIR_PB_BYTES).bytes,
                            WEIR_STR("/google.rpc.RetryInfo")))
        return;
    weir_str info = find_field(any, ANY_VALUE, WEIR_PB_BYTES).bytes;
    weir_str delay = find_field(info, RETRY_DELAY, WEIR_PB_BYTES).bytes;
    int64_t seconds = (int64_t)find_field(delay, DURATION_SECONDS, WEIR_PB_VARINT).value;
    int32_t nanos = (int32_t)find_field(delay, DURATION_NANOS, WEIR_PB_VARINT).value;
    out->has_retry_delay = true;
    out->retry_delay_ns =
        seconds < 0 || nanos < 0 ? 0 : WEIR_MIN(seconds, INT32_MAX) * WEIR_SECOND_NS + nanos;
}

bool weir_grpc_status_decode(weir_str bytes, weir_grpc_status *out)
{
    *out = (weir_grpc_status){0};
    weir_pb_reader reader = weir_pb_reader_on(bytes);
    for (weir_pb_field field; weir_pb_next(&reader, &field);) {
        switch (field.tag) {
        case WEIR_PB_TAG(STATUS_CODE, WEIR_PB_VARINT):
            out->code = field.value <= WEIR_GRPC_UNAUTHENTICATED ? (weir_grpc_code)field.value
                                                                 : WEIR_GRPC_UNKNOWN;
            break;
        case WEIR_PB_TAG(STATUS_MESSAGE, WEIR_PB_BYTES): out->message = field.bytes; break;
        case WEIR_PB_TAG(STATUS_DETAILS, WEIR_PB_BYTES): read_detail(field.bytes, out); break;
        }
    }
    return reader.fault == NULL;
}

bool weir_encoding_parse(weir_str name, weir_codec *codec, int *level)
{
    static const struct {
        weir_str name;
        weir_codec codec;
    } known[] = {
        {WEIR_STR_INIT(""), WEIR_CODEC_NONE},
        {WEIR_STR_INIT("identity"), WEIR_CODEC_NONE},
        {WEIR_STR_INIT("gzip"), WEIR_CODEC_GZIP},
        {WEIR_STR_INIT("x-gzip"), WEIR_CODEC_GZIP},
        {WEIR_STR_INIT("zstd"), WEIR_CODEC_ZSTD},
        {WEIR_STR_INIT("deflate"), WEIR_CODEC_DEFLATE},
        {WEIR_STR_INIT("zlib"), WEIR_CODEC_DEFLATE},
        {WEIR_STR_INIT("lz4"), WEIR_CODEC_LZ4},
        {WEIR_STR_INIT("snappy"), WEIR_CODEC_SNAPPY},
        {WEIR_STR_INIT("x-snappy-framed"), WEIR_CODEC_SNAPPY},
    };
    *level = 0;
    for (size_t i = 0; i < WEIR_COUNT_OF(known); i++) {
        *codec = known[i].codec;
        if (weir_str_equal_nocase(name, known[i].name)) return true;
    }
    const weir_str arrow = WEIR_STR("zstdarrow");
    uint64_t number;
    if (!weir_str_starts_with(name, arrow) ||
        !weir_str_to_u64(weir_str_skip(name, arrow.len), &number) || number < 1 ||
        number > MAX_ARROW_LEVEL)
        return false;
    *codec = WEIR_CODEC_ZSTD;
    *level = (int)number;
    return true;
}

static const struct {
    char letter;
    uint64_t ns;
} units[] = {{'n', 1},
             {'u', 1000},
             {'m', WEIR_MILLISECOND_NS},
             {'S', WEIR_SECOND_NS},
             {'M', 60 * WEIR_SECOND_NS},
             {'H', 3600 * WEIR_SECOND_NS}};

bool weir_grpc_timeout_parse(weir_str text, uint64_t *timeout_ns)
{
    uint64_t value;
    if (text.len < 2 || !weir_str_to_u64(weir_str_head(text, text.len - 1), &value) ||
        value > MAX_TIMEOUT_VALUE)
        return false;
    for (size_t i = 0; i < WEIR_COUNT_OF(units); i++) {
        if (units[i].letter != text.ptr[text.len - 1]) continue;
        /* The cap lets a caller add the result to any time of day. */
        *timeout_ns = WEIR_MIN(value, INT64_MAX / 2 / units[i].ns) * units[i].ns;
        return true;
    }
    return false;
}

weir_str weir_grpc_timeout_format(uint64_t timeout_ns, char text[WEIR_GRPC_TIMEOUT_TEXT_SIZE])
{
    size_t unit = 0;
    while (timeout_ns / units[unit].ns >= MAX_TIMEOUT_VALUE)
        unit++;
    uint64_t value = timeout_ns / units[unit].ns + (timeout_ns % units[unit].ns != 0);

    char *end = text + WEIR_GRPC_TIMEOUT_TEXT_SIZE, *at = end;
    *--at = units[unit].letter;
    do
        *--at = (char)('0' + value % 10);
    while ((value /= 10) > 0);
    return (weir_str){at, end - at};
}

void weir_grpc_message_encode(weir_str message, weir_writer *out)
{
    size_t start = out->len;
    for (size_t i = 0; i < message.len; i++) {
        uint8_t byte = (uint8_t)message.ptr[i];
        size_t written = out->len - start;
        bool inside_character = (byte & 0xc0) == 0x80 && written < MAX_MESSAGE_TEXT_BYTES + 9;
        if (written >= MAX_MESSAGE_TEXT_BYTES && !inside_character) break;
        /* HTTP/2 forbids a space at either end of a value. */
        bool at_edge = i == 0 || i + 1 == message.len || written + 1 >= MAX_MESSAGE_TEXT_BYTES;
        if (byte < ' ' || byte > '~' || byte == '%' || (byte == ' ' && at_edge))
            weir_write_format(out, "%%%02X", byte);
        else
            weir_write_byte(out, byte);
    }
}

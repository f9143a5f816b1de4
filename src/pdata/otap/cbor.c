/* libcbor's streaming decoder reports one item head per call. Its callbacks fill in a token, and a
 * recursive descent over the tokens writes OTLP. Checking is the same descent with nowhere to
 * write, so whatever passes the check can be converted. */
#include "pdata/otap/cbor.h"

#include "base/utf8.h"
#include "pdata/any_value.h"

#include <cbor.h>

enum { MAX_HEAD_BYTES = 9, PORTABLE_DEPTH = 32, PORTABLE_MEMBERS = 131072 };

typedef struct token {
    weir_value value; /* Missing for the break that ends an item of indefinite length. */
    bool indefinite;
    size_t items; /* Of an array or map of definite length. */
} token;

typedef struct cbor_reader {
    weir_str rest;
    token token;
    const char *fault;   /* NULL when the fault is the depth. */
    size_t most_members; /* Of any array or map so far. */
} cbor_reader;

static void on_unsigned(void *context, uint64_t value)
{
    cbor_reader *reader = context;
    if (value > INT64_MAX) reader->fault = "an integer does not fit in 64 bits";
    reader->token.value = weir_value_integer(WEIR_TYPE_INT, (int64_t)value);
}

static void on_negative(void *context, uint64_t value)
{
    on_unsigned(context, value);
    ((cbor_reader *)context)->token.value.word.integer = (int64_t)~value;
}

static void on_tag(void *context, WEIR_UNUSED uint64_t tag)
{
    ((cbor_reader *)context)->fault = "OTLP has no tagged values";
}

#define NARROW_INTEGERS(bits)                                          \
    static void on_unsigned##bits(void *context, uint##bits##_t value) \
    {                                                                  \
        on_unsigned(context, value);                                   \
    }                                                                  \
    static void on_negative##bits(void *context, uint##bits##_t value) \
    {                                                                  \
        on_negative(context, value);                                   \
    }

NARROW_INTEGERS(8)
NARROW_INTEGERS(16)
NARROW_INTEGERS(32)

/* Defines a callback whose token has the members that follow its parameters. */
#define ON(name, parameters, ...)                               \
    static void on_##name parameters                            \
    {                                                           \
        ((cbor_reader *)context)->token = (token){__VA_ARGS__}; \
    }

// clang-format off
ON(null, (void *context), .value.type = WEIR_TYPE_EMPTY)
ON(bool, (void *context, bool value), .value = weir_value_integer(WEIR_TYPE_BOOL, value))
ON(float, (void *context, float value), .value = weir_value_double(value))
ON(double, (void *context, double value), .value = weir_value_double(value))
ON(text, (void *context, cbor_data ptr, size_t len),
   .value = weir_value_bytes(WEIR_TYPE_STRING, (weir_str){(const char *)ptr, len}))
ON(bytes, (void *context, cbor_data ptr, size_t len),
   .value = weir_value_bytes(WEIR_TYPE_BYTES, (weir_str){(const char *)ptr, len}))
ON(array, (void *context, size_t items), .value.type = WEIR_TYPE_ARRAY, .items = items)
ON(map, (void *context, size_t items), .value.type = WEIR_TYPE_MAP, .items = items)
ON(open_text, (void *context), .value.type = WEIR_TYPE_STRING, .indefinite = true)
ON(open_bytes, (void *context), .value.type = WEIR_TYPE_BYTES, .indefinite = true)
ON(open_array, (void *context), .value.type = WEIR_TYPE_ARRAY, .indefinite = true)
ON(open_map, (void *context), .value.type = WEIR_TYPE_MAP, .indefinite = true)
ON(break, (void *context), .value.type = WEIR_TYPE_MISSING)

static const struct cbor_callbacks callbacks = {
    .uint8 = on_unsigned8,   .uint16 = on_unsigned16,   .uint32 = on_unsigned32,
    .negint8 = on_negative8, .negint16 = on_negative16, .negint32 = on_negative32,
    .uint64 = on_unsigned,   .negint64 = on_negative,   .boolean = on_bool,
    .float2 = on_float,      .float4 = on_float,        .float8 = on_double,
    .null = on_null,         .undefined = on_null,      .tag = on_tag,
    .string = on_text,       .string_start = on_open_text,
    .byte_string = on_bytes, .byte_string_start = on_open_bytes,
    .array_start = on_array, .indef_array_start = on_open_array,
    .map_start = on_map,     .indef_map_start = on_open_map,
    .indef_break = on_break,
};
// clang-format on

static bool stop(cbor_reader *reader, const char *fault)
{
    reader->fault = fault;
    return false;
}

static bool next_token(cbor_reader *reader)
{
    if (reader->rest.len == 0) return stop(reader, "it is cut short");
    reader->token = (token){0};
    struct cbor_decoder_result result =
        cbor_stream_decode((cbor_data)reader->rest.ptr, reader->rest.len, &callbacks, reader);
    if (result.status == CBOR_DECODER_ERROR) return stop(reader, "an item has an unknown type");
    if (result.status != CBOR_DECODER_FINISHED) return stop(reader, "it is cut short");
    reader->rest = weir_str_skip(reader->rest, result.read);
    return reader->fault == NULL;
}

/* Reads the head of the next member of `container`. False at its end, or at a fault. */
static bool next_member(cbor_reader *reader, token *container)
{
    if (!container->indefinite && container->items-- == 0) return false;
    if (!next_token(reader)) return false;
    return !container->indefinite || reader->token.value.type != WEIR_TYPE_MISSING;
}

/* Writes the string whose head has just been read as the field `number`. */
static bool write_string(cbor_reader *reader, uint32_t number, weir_writer *out)
{
    token string = reader->token;
    if (!string.indefinite) {
        weir_pb_write_bytes(out, number, weir_value_str(string.value));
        return true;
    }
    size_t mark = weir_pb_begin(out, number);
    while (next_member(reader, &string)) {
        if (reader->token.value.type != string.value.type || reader->token.indefinite)
            return stop(reader, "a string has a piece of another type");
        weir_write_str(out, weir_value_str(reader->token.value));
    }
    weir_pb_end(out, mark);
    return reader->fault == NULL;
}

static bool write_item(cbor_reader *reader, uint32_t depth, weir_writer *out);

static bool write_member(cbor_reader *reader, uint32_t number, uint32_t depth, weir_writer *out)
{
    size_t mark = weir_pb_begin(out, number);
    if (!write_item(reader, depth, out)) return false;
    weir_pb_end(out, mark);
    return true;
}

static bool write_pair(cbor_reader *reader, uint32_t depth, weir_writer *out)
{
    size_t mark = weir_pb_begin(out, WEIR_LIST_VALUES);
    if (reader->token.value.type == WEIR_TYPE_STRING) {
        if (!write_string(reader, WEIR_KEY_VALUE_KEY, out)) return false;
    } else if (reader->token.value.type != WEIR_TYPE_EMPTY) {
        return stop(reader, "a map has a key that is not text");
    }
    if (!next_token(reader) || !write_member(reader, WEIR_KEY_VALUE_VALUE, depth, out))
        return false;
    weir_pb_end(out, mark);
    return true;
}

/* Writes the members of the array or map whose head has just been read. */
static bool write_container(cbor_reader *reader, uint32_t depth, weir_writer *out)
{
    if (depth == 0) return false;
    token container = reader->token;
    bool is_map = container.value.type == WEIR_TYPE_MAP;
    size_t mark = weir_pb_begin(out, is_map ? WEIR_ANY_MAP : WEIR_ANY_ARRAY);
    size_t members = 0;
    for (; next_member(reader, &container); members++) {
        bool written = is_map ? write_pair(reader, depth - 1, out)
                              : write_member(reader, WEIR_LIST_VALUES, depth - 1, out);
        if (!written) return false;
    }
    reader->most_members = WEIR_MAX(reader->most_members, members);
    weir_pb_end(out, mark);
    return reader->fault == NULL;
}

/* Writes the fields of an AnyValue, which may open `depth` more maps and arrays. */
static bool write_item(cbor_reader *reader, uint32_t depth, weir_writer *out)
{
    weir_word word = reader->token.value.word;
    switch (reader->token.value.type) {
    case WEIR_TYPE_BOOL: weir_pb_write_varint(out, WEIR_ANY_BOOL, word.integer); return true;
    case WEIR_TYPE_INT: weir_pb_write_varint(out, WEIR_ANY_INT, word.integer); return true;
    case WEIR_TYPE_DOUBLE: weir_pb_write_double(out, WEIR_ANY_DOUBLE, word.real); return true;
    case WEIR_TYPE_MISSING: return stop(reader, "a break stands where a value should");
    case WEIR_TYPE_STRING: return write_string(reader, WEIR_ANY_STRING, out);
    case WEIR_TYPE_BYTES: return write_string(reader, WEIR_ANY_BYTES, out);
    case WEIR_TYPE_ARRAY:
    case WEIR_TYPE_MAP: return write_container(reader, depth, out);
    default: return true;
    }
}

static weir_status check(weir_str cbor, uint32_t max_depth, size_t max_members, weir_error *err)
{
    weir_writer nowhere = {.failed = true};
    cbor_reader reader = {.rest = cbor};
    if (next_token(&reader) && write_item(&reader, max_depth, &nowhere)) {
        if (reader.most_members > max_members)
            return weir_fail(err, WEIR_INVALID, "a map or array has more than %zu members",
                             max_members);
        if (reader.rest.len == 0) return WEIR_OK;
        reader.fault = "bytes follow the value";
    }
    if (reader.fault != NULL) return weir_fail(err, WEIR_INVALID, "invalid CBOR: %s", reader.fault);
    return weir_fail(err, WEIR_INVALID, "a value is nested more than %u deep", max_depth);
}

weir_status weir_cbor_check(weir_str cbor, uint32_t max_depth, weir_error *err)
{
    if (cbor.len == 0) return WEIR_OK;
    return check(cbor, WEIR_MIN(max_depth, WEIR_CBOR_MAX_DEPTH), SIZE_MAX, err);
}

weir_status weir_cbor_check_portable(weir_str cbor, weir_error *err)
{
    /* Each level and each member takes a byte. */
    if (cbor.len <= PORTABLE_DEPTH || check(cbor, PORTABLE_DEPTH, PORTABLE_MEMBERS, err) == WEIR_OK)
        return WEIR_OK;
    return weir_fail_within(err, WEIR_TOO_LARGE, "a Collector could not read it");
}

void weir_cbor_to_any_value(weir_str cbor, weir_writer *out)
{
    cbor_reader reader = {.rest = cbor};
    if (next_token(&reader)) write_item(&reader, WEIR_CBOR_MAX_DEPTH, out);
}

bool weir_cbor_has_valid_text(weir_str cbor)
{
    for (cbor_reader reader = {.rest = cbor}; next_token(&reader);) {
        weir_value value = reader.token.value;
        if (value.type == WEIR_TYPE_STRING && !weir_utf8_is_valid(weir_value_str(value)))
            return false;
    }
    return true;
}

/* Appends the head of an item. `encode` is a call of one of libcbor's encoders, on `head`. */
#define PUT_HEAD(out, encode)               \
    do {                                    \
        unsigned char head[MAX_HEAD_BYTES]; \
        size_t head_bytes = (encode);       \
        weir_write(out, head, head_bytes);  \
    } while (0)

static void put_text(weir_str text, weir_repairs *repairs, weir_writer *out)
{
    weir_writer repaired = weir_writer_on(out->pool);
    if (repairs != NULL && !weir_utf8_is_valid(text)) {
        repairs->invalid_utf8++;
        weir_utf8_write_repaired(&repaired, text);
        out->failed |= repaired.failed;
        text = weir_writer_str(&repaired);
    }
    PUT_HEAD(out, cbor_encode_string_start(text.len, head, sizeof head));
    weir_write_str(out, text);
    weir_writer_release(&repaired);
}

static void put_scalar(weir_value value, weir_repairs *repairs, weir_writer *out)
{
    int64_t integer = value.word.integer;
    switch (value.type) {
    case WEIR_TYPE_BOOL: PUT_HEAD(out, cbor_encode_bool(integer != 0, head, sizeof head)); break;
    case WEIR_TYPE_DOUBLE:
        PUT_HEAD(out, cbor_encode_double(value.word.real, head, sizeof head));
        break;
    case WEIR_TYPE_STRING: put_text(weir_value_str(value), repairs, out); break;
    case WEIR_TYPE_BYTES:
        PUT_HEAD(out, cbor_encode_bytestring_start(value.length, head, sizeof head));
        weir_write_str(out, weir_value_str(value));
        break;
    case WEIR_TYPE_INT:
        PUT_HEAD(out, integer >= 0 ? cbor_encode_uint((uint64_t)integer, head, sizeof head)
                                   : cbor_encode_negint(~(uint64_t)integer, head, sizeof head));
        break;
    default: PUT_HEAD(out, cbor_encode_null(head, sizeof head));
    }
}

static bool put_value(weir_value value, uint32_t depth, weir_repairs *repairs, weir_writer *out)
{
    bool is_map = value.type == WEIR_TYPE_MAP;
    if (!is_map && value.type != WEIR_TYPE_ARRAY) {
        put_scalar(value, repairs, out);
        return true;
    }
    if (depth == 0) return false;

    PUT_HEAD(out, is_map ? cbor_encode_indef_map_start(head, sizeof head)
                         : cbor_encode_indef_array_start(head, sizeof head));
    weir_pb_reader reader = weir_pb_reader_on(weir_value_str(value));
    weir_str key;
    weir_value member;
    while (weir_members_next(&reader, value.type, &key, &member)) {
        if (is_map) put_text(key, repairs, out);
        if (!put_value(member, depth - 1, repairs, out)) return false;
    }
    PUT_HEAD(out, cbor_encode_break(head, sizeof head));
    return true;
}

bool weir_cbor_from_value(weir_value value, weir_repairs *repairs, weir_writer *out)
{
    return put_value(value, WEIR_CBOR_MAX_DEPTH, repairs, out);
}

/* Reads OTLP JSON by writing it out as protobuf, which then passes the same check as any request.
 * So a key that comes twice follows protobuf's rules, and there is one nesting limit. */
#include "base/encoding.h"
#include "base/json_reader.h"
#include "base/utf8.h"
#include "pdata/otlp/check.h"
#include "pdata/otlp/internal.h"
#include "pdata/otlp/json.h"

enum {
    ENVELOPE_DEPTH = 32, /* More arrays and objects than lie above any attribute. */
    DEPTH_PER_MAP = 4,   /* {"kvlistValue": {"values": [{"value": */
    MAX_KEY_BYTES = 192, /* The longest name, were each letter escaped. */
    MAX_QUOTED_BYTES = 64,
};

typedef struct parser {
    weir_json_reader reader;
    weir_writer writer;
    weir_error *err;
    weir_otlp_trail trail;
    weir_str stray_list; /* The first unknown key that held a list of objects. */
} parser;

static const weir_otlp_field *find_exactly(const weir_otlp_message *message, weir_str name)
{
    for (uint32_t number = 1; number <= WEIR_OTLP_MAX_NUMBER && name.len > 0; number++)
        if (weir_str_equal(message->fields[number].name, name)) return &message->fields[number];
    return NULL;
}

/* NULL for an unknown key. */
static const weir_otlp_field *find_field(const weir_otlp_message *message,
                                         const weir_json_value *key)
{
    const weir_otlp_field *field = find_exactly(message, key->text);
    if (WEIR_LIKELY(field != NULL) || key->text.len > MAX_KEY_BYTES) return field;

    char name[MAX_KEY_BYTES];
    size_t length = weir_json_unescape(key, name), kept = 0;
    for (size_t i = 0; i < length; i++) {
        bool starts_word =
            name[i] == '_' && i + 1 < length && name[i + 1] >= 'a' && name[i + 1] <= 'z';
        if (starts_word) name[++i] -= 'a' - 'A';
        name[kept++] = name[i];
    }
    return find_exactly(message, (weir_str){name, kept});
}

/* It does not quote a string, which may be a secret, unless `quote` says that it cannot be. */
static WEIR_COLD bool expected(parser *p, const char *what, const weir_json_value *found,
                               bool quote)
{
    if (found->kind == WEIR_JSON_NUMBER || (found->kind == WEIR_JSON_STRING && quote)) {
        weir_str text = weir_str_head(found->text, MAX_QUOTED_BYTES);
        weir_fail(p->err, WEIR_INVALID, "expected %s, not '%.*s'", what, WEIR_STR_ARGS(text));
    } else {
        weir_fail(p->err, WEIR_INVALID, "expected %s, not %s", what,
                  weir_json_kind_name(found->kind));
    }
    return false;
}

static bool read_i32(const weir_json_value *value, int64_t *out)
{
    return weir_json_to_i64(value, out) && *out >= INT32_MIN && *out <= INT32_MAX;
}

static bool read_enum(const weir_otlp_field *field, const weir_json_value *value, int64_t *out)
{
    if (read_i32(value, out)) return true;
    for (*out = 0; field->enum_names[*out] != NULL; ++*out)
        if (weir_str_is(value->text, field->enum_names[*out])) return true;
    return false;
}

/* Gives the number as it goes on the wire. */
static bool read_bits(parser *p, const weir_otlp_field *field, const weir_json_value *value,
                      uint64_t *bits)
{
    int64_t integer = 0;
    double real;
    switch (field->kind) {
    case WEIR_OTLP_BOOL:
        *bits = weir_str_is(value->text, "true");
        return *bits || weir_str_is(value->text, "false") ||
               expected(p, "true or false", value, false);
    case WEIR_OTLP_DOUBLE:
        if (!weir_json_to_double(value, &real)) return expected(p, "a number", value, false);
        *bits = weir_load_u64(&real);
        return true;
    case WEIR_OTLP_UINT32:
    case WEIR_OTLP_FIXED32:
        return (weir_json_to_u64(value, bits) && *bits <= UINT32_MAX) ||
               expected(p, "an unsigned 32-bit integer", value, false);
    case WEIR_OTLP_UINT64:
    case WEIR_OTLP_FIXED64:
        return weir_json_to_u64(value, bits) ||
               expected(p, "an unsigned 64-bit integer", value, false);
    case WEIR_OTLP_ENUM:
        if (!read_enum(field, value, &integer))
            return expected(p, "the number or name of an enum value", value, true);
        break;
    case WEIR_OTLP_SINT32:
        if (!read_i32(value, &integer)) return expected(p, "a 32-bit integer", value, false);
        integer = (int64_t)weir_pb_zigzag(integer);
        break;
    default:
        if (!weir_json_to_i64(value, &integer))
            return expected(p, "a 64-bit integer", value, false);
    }
    *bits = (uint64_t)integer;
    return true;
}

/* Hex and base64 are decoded where they lie, in the writer. */
static bool read_string(parser *p, weir_otlp_kind kind, const weir_json_value *value)
{
    const char *what = kind == WEIR_OTLP_STRING ? "a string"
                       : kind == WEIR_OTLP_BYTES
                           ? "base64"
                           : "an id in hex (OTLP does not use base64 for ids)";
    if (value->kind != WEIR_JSON_STRING) return expected(p, what, value, false);
    char *room = weir_writer_reserve(&p->writer, value->text.len);
    if (room == NULL) return true; /* The writer reports it. */

    weir_str text = {room, weir_json_unescape(value, room)};
    size_t length = text.len;
    if (kind == WEIR_OTLP_BYTES) {
        if (!weir_base64_decode(text, room, &length)) {
            weir_fail(p->err, WEIR_INVALID, "expected valid base64");
            return false;
        }
    } else if (kind != WEIR_OTLP_STRING) {
        if (!weir_hex_decode(text, room)) return expected(p, what, value, true);
        length /= 2;
    }
    p->writer.len += length;
    return true;
}

static bool read_message(parser *p, const weir_otlp_message *message,
                         const weir_json_value *object);

static bool read_one(parser *p, const weir_otlp_field *field, const weir_json_value *value)
{
    if (field->kind < WEIR_OTLP_STRING) {
        uint64_t bits;
        if (!read_bits(p, field, value, &bits)) return false;
        if (field->label != WEIR_OTLP_PACKED) weir_pb_write_raw_varint(&p->writer, field->tag);
        weir_otlp_write_bits(&p->writer, WEIR_OTLP_WIRE_TYPE(field->kind), bits);
        return true;
    }
    size_t mark = weir_pb_begin_expecting(&p->writer, weir_otlp_number(field), value->text.len);
    bool read = value->kind == WEIR_JSON_NULL ||
                (field->message != NULL ? read_message(p, field->message, value)
                                        : read_string(p, field->kind, value));
    weir_pb_end(&p->writer, mark);
    return read;
}

/* On failure, `*index` is that of the element at fault, if there is one. */
static bool read_list(parser *p, const weir_otlp_field *field, const weir_json_value *array,
                      size_t *index)
{
    if (array->kind != WEIR_JSON_ARRAY) return expected(p, "an array", array, false);
    bool packed = field->label == WEIR_OTLP_PACKED;
    size_t mark = packed ? weir_pb_begin(&p->writer, weir_otlp_number(field)) : 0;
    weir_json_value element;
    for (*index = 0; weir_json_next_element(&p->reader, &element); ++*index)
        if (!read_one(p, field, &element)) return false;
    if (packed) weir_pb_end(&p->writer, mark);
    return true;
}

static void skip(parser *p, const weir_json_value *key, weir_json_value *value)
{
    if (p->stray_list.ptr == NULL && value->kind == WEIR_JSON_ARRAY && weir_json_more(&p->reader) &&
        *p->reader.at == '{')
        p->stray_list = key->text;
    weir_json_skip(&p->reader, value);
}

/* A fault in the JSON itself stays in the reader, and ends every loop. */
static bool read_message(parser *p, const weir_otlp_message *message, const weir_json_value *object)
{
    if (object->kind != WEIR_JSON_OBJECT) return expected(p, "an object", object, false);
    for (weir_json_value key, value; weir_json_next_member(&p->reader, &key, &value);) {
        const weir_otlp_field *field = find_field(message, &key);
        size_t index = WEIR_OTLP_NO_INDEX;
        if (field == NULL || value.kind == WEIR_JSON_NULL) {
            skip(p, &key, &value);
        } else if (!(field->label >= WEIR_OTLP_REPEATED ? read_list(p, field, &value, &index)
                                                        : read_one(p, field, &value))) {
            weir_otlp_trail_add(&p->trail, field, index);
            return false;
        }
    }
    return true;
}

static weir_json_reader reader_on(weir_str text, uint32_t max_depth)
{
    text = weir_utf8_skip_bom(text);
    return weir_json_reader_on(text, ENVELOPE_DEPTH +
                                         DEPTH_PER_MAP * WEIR_MIN(max_depth, WEIR_OTLP_MAX_DEPTH));
}

static weir_status read_request(parser *p, weir_signal signal)
{
    weir_json_value top;
    if (weir_json_more(&p->reader) && weir_json_read(&p->reader, &top) &&
        !read_message(p, weir_otlp_request(signal), &top))
        return weir_otlp_fail_at(&p->trail, signal, p->err);
    return weir_json_finish(&p->reader, p->err);
}

weir_status weir_batch_from_json(weir_pool *pool, weir_signal signal, weir_str text,
                                 uint32_t max_depth, weir_batch **out, weir_error *err)
{
    *out = NULL;
    parser p = {reader_on(text, max_depth), weir_writer_on(pool), err};
    weir_writer_reserve(&p.writer, text.len / 2);
    weir_slice bytes = {0};
    weir_status status = read_request(&p, signal);
    if (status == WEIR_OK) status = weir_writer_finish(&p.writer, &bytes, err);
    if (status == WEIR_OK) status = weir_batch_from_otlp(pool, signal, bytes, max_depth, out, err);
    weir_slice_release(&bytes);
    weir_writer_release(&p.writer);
    if (status != WEIR_OK || (*out)->records > 0 || p.stray_list.ptr == NULL) return status;

    /* Another signal, or the names of an early draft: success would lose all that it holds. */
    weir_batch_unref(*out);
    *out = NULL;
    return weir_fail(
        err, WEIR_INVALID, "the request has no %s, only a list under the unknown key '%.*s'",
        weir_signal_name(signal), WEIR_STR_ARGS(weir_str_head(p.stray_list, MAX_QUOTED_BYTES)));
}

bool weir_otlp_json_signal(weir_str text, weir_signal *out)
{
    weir_json_reader reader = reader_on(text, WEIR_DEFAULT_MAX_DEPTH);
    weir_json_value key, value;
    if (!weir_json_read(&reader, &value) || value.kind != WEIR_JSON_OBJECT) return false;
    while (weir_json_next_member(&reader, &key, &value)) {
        for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
            if (find_field(weir_otlp_request(signal), &key) == NULL) continue;
            *out = signal;
            return true;
        }
        weir_json_skip(&reader, &value);
    }
    return false;
}

/* Every byte that weir forwards passes through here, so the loop is built for the usual case.
 * Most fields of a request are within attributes, and nearly every attribute has one shape: a short
 * key and one scalar. That shape is recognised from a few bytes, without a walk. Whatever does
 * not match it takes the general path, which alone decides what is a fault. */
#include "pdata/otlp/check.h"

#include "pdata/otlp/internal.h"

typedef struct checker {
    weir_otlp_summary summary;
    uint32_t depth, max_depth;
    weir_error *err;
    weir_otlp_trail trail;
} checker;

/* The two shortcuts may look a few bytes past the message, but never accept it for those. */

static WEIR_ALWAYS_INLINE bool is_simple_value(const uint8_t *at, size_t length)
{
    if (WEIR_LIKELY(at[0] == WEIR_PB_TAG(WEIR_ANY_STRING, WEIR_PB_BYTES))) {
        if (WEIR_LIKELY(at[1] < 0x80)) return length == 2u + at[1];
        return at[2] < 0x80 && length == 3u + (at[1] & 0x7f) + (at[2] << 7);
    }
    if (at[0] == WEIR_PB_TAG(WEIR_ANY_DOUBLE, WEIR_PB_FIXED64)) return length == 1 + sizeof(double);
    if (at[0] != WEIR_PB_TAG(WEIR_ANY_INT, WEIR_PB_VARINT) &&
        at[0] != WEIR_PB_TAG(WEIR_ANY_BOOL, WEIR_PB_VARINT))
        return false;
    uint64_t last_bytes = ~weir_load_u64(at + 1) & UINT64_C(0x8080808080808080);
    return last_bytes != 0 && length == 2 + (size_t)__builtin_ctzll(last_bytes) / 8;
}

/* The Collector writes fields from last to first, so the value is as likely to lead as the key. */
static WEIR_ALWAYS_INLINE bool is_simple_attribute(const uint8_t *at, size_t length)
{
    enum {
        KEY = WEIR_PB_TAG(WEIR_KEY_VALUE_KEY, WEIR_PB_BYTES),
        VALUE = WEIR_PB_TAG(WEIR_KEY_VALUE_VALUE, WEIR_PB_BYTES),
    };
    if (4u + at[1] > length) return false;
    const uint8_t *second = at + 2 + at[1];
    if ((at[1] | second[1]) >= 0x80 || 4u + at[1] + second[1] != length) return false;
    if (at[0] == KEY && second[0] == VALUE) return is_simple_value(second + 2, second[1]);
    return at[0] == VALUE && second[0] == KEY && is_simple_value(at + 2, at[1]);
}

/* Passes over a run of simple attributes that have this tag and a length of one byte. */
static WEIR_ALWAYS_INLINE const char *skip_simple_attributes(const char *at, const char *end,
                                                             uint8_t tag)
{
    while (weir_otlp_is_short(at, tag)) {
        size_t length = (uint8_t)at[1];
        if (at + 2 + length > end || !is_simple_attribute((const uint8_t *)at + 2, length)) break;
        at += 2 + length;
    }
    return at;
}

static WEIR_COLD bool fail(checker *c, const char *cause)
{
    weir_fail(c->err, WEIR_INVALID, "%s", cause);
    return false;
}

/* Adds to the trail the field that starts at `start`, within a message that starts at `first`. */
static WEIR_COLD bool fail_within(checker *c, const weir_otlp_field *field, const char *first,
                                  const char *start)
{
    if (field->kind == WEIR_OTLP_UNKNOWN) return false;
    size_t index = 0;
    weir_pb_reader before = {first, start};
    for (weir_pb_field earlier; weir_pb_next(&before, &earlier);)
        index += earlier.tag == field->tag;
    weir_otlp_trail_add(&c->trail, field,
                        field->label == WEIR_OTLP_REPEATED ? index : WEIR_OTLP_NO_INDEX);
    return false;
}

static bool check_packed(checker *c, weir_otlp_kind kind, weir_str numbers)
{
    if (WEIR_OTLP_WIRE_TYPE(kind) == WEIR_PB_FIXED64) numbers.len %= sizeof(uint64_t);
    for (uint64_t bits; weir_otlp_next_packed(kind, &numbers, &bits);)
        continue;
    return numbers.len == 0 || fail(c, "the last number of a packed list is cut short");
}

static bool check_message(checker *c, const weir_otlp_message *message, weir_str bytes);

static WEIR_ALWAYS_INLINE bool check_content(checker *c, const weir_otlp_field *field,
                                             weir_str bytes)
{
    const weir_otlp_message *message = field->message;
    const uint8_t *at = (const uint8_t *)bytes.ptr;
    if (message == &weir_otlp_key_value && WEIR_LIKELY(is_simple_attribute(at, bytes.len)))
        return true;
    if (message == NULL)
        return field->label != WEIR_OTLP_PACKED || check_packed(c, field->kind, bytes);
    if (message == &weir_otlp_any_value && is_simple_value(at, bytes.len)) return true;
    return check_message(c, message, bytes);
}

/* For a field that is cut short, or whose first byte is not the whole tag of a known one. Moves the
 * reader past it, and sets `*known` to what it is, on failure too. */
static WEIR_NOINLINE bool check_unusual(checker *c, const weir_otlp_message *message,
                                        weir_pb_reader *reader, const weir_otlp_field **known)
{
    uint64_t tag = 0;
    const char *start = reader->at, *after_tag = weir_pb_read_varint(start, reader->end, &tag);
    const weir_otlp_field *field = *known = weir_otlp_field_of(message, (uint32_t)tag);
    weir_pb_field read;
    if (!weir_pb_next(reader, &read)) return fail(c, reader->fault);
    if ((size_t)(after_tag - start) != weir_pb_varint_size(tag)) c->summary.plain = false;

    if (message->is_resource_group &&
        tag == WEIR_PB_TAG(WEIR_RESOURCE_GROUP_LEGACY_SCOPES, WEIR_PB_BYTES)) {
        c->summary.plain = false;
        return check_content(c, &message->fields[WEIR_RESOURCE_GROUP_SCOPES], read.bytes);
    }
    if (field->kind == WEIR_OTLP_UNKNOWN) return true;
    if (tag == field->tag) return (tag & 7) != WEIR_PB_BYTES || check_content(c, field, read.bytes);
    if (field->label == WEIR_OTLP_PACKED && (tag & 7) == WEIR_OTLP_WIRE_TYPE(field->kind)) {
        c->summary.plain = false;
        return true;
    }
    weir_fail(c->err, WEIR_INVALID, "wire type %u where %u was expected", read.tag & 7,
              field->tag & 7u);
    return false;
}

/* Returns the end of the field at `at`, whose tag is one byte, or NULL if it is cut short. */
static WEIR_ALWAYS_INLINE const char *measure(const char *at, const char *end, weir_str *content)
{
    weir_pb_type type = *at++ & 7;
    uint64_t size = type == WEIR_PB_FIXED64 ? sizeof(uint64_t) : sizeof(uint32_t);
    if (type == WEIR_PB_VARINT) return weir_pb_read_varint(at, end, &size);
    if (type == WEIR_PB_BYTES) at = weir_pb_read_varint(at, end, &size);
    if (WEIR_UNLIKELY(at == NULL || size > (size_t)(end - at))) return NULL;
    *content = (weir_str){at, size};
    return at + size;
}

static WEIR_ALWAYS_INLINE bool check_fields(checker *c, const weir_otlp_message *message,
                                            weir_str bytes)
{
    uint32_t seen = 0, seen_twice = 0;
    for (const char *at = bytes.ptr, *end = at + bytes.len, *next; at < end; at = next) {
        uint8_t tag = (uint8_t)*at;
        const weir_otlp_field *field = &message->fields[tag >> 3 & 0xf];
        if (field->message == &weir_otlp_key_value) {
            next = skip_simple_attributes(at, end, field->tag);
            if (WEIR_LIKELY(next != at)) continue;
        }
        weir_str content = {0};
        next = WEIR_LIKELY(tag == field->tag && tag != 0) ? measure(at, end, &content) : NULL;
        if (WEIR_UNLIKELY(next == NULL)) {
            weir_pb_reader reader = {at, end};
            const weir_otlp_field *known;
            if (!check_unusual(c, message, &reader, &known))
                return fail_within(c, known, bytes.ptr, at);
            field = known;
            next = reader.at;
        } else if ((tag & 7) == WEIR_PB_BYTES && !check_content(c, field, content)) {
            return fail_within(c, field, bytes.ptr, at);
        }
        seen_twice |= seen & field->once;
        seen |= field->once;
    }
    if (WEIR_UNLIKELY(seen_twice != 0)) c->summary.plain = false;
    return true;
}

static bool check_message(checker *c, const weir_otlp_message *message, weir_str bytes)
{
    c->summary.records += message->is_record;
    c->summary.items += message->is_item;
    c->summary.exemplars += message->is_exemplar;
    c->depth += message->is_container;
    if (WEIR_UNLIKELY(c->depth > c->max_depth)) {
        weir_fail(c->err, WEIR_INVALID, "a value is nested more than %u levels deep", c->max_depth);
        return false;
    }
    bool valid = check_fields(c, message, bytes);
    c->depth -= message->is_container;
    return valid;
}

weir_status weir_otlp_check(weir_signal signal, weir_str request, uint32_t max_depth,
                            weir_otlp_summary *out, weir_error *err)
{
    checker c = {
        .summary.plain = true, .max_depth = WEIR_MIN(max_depth, WEIR_OTLP_MAX_DEPTH), .err = err};
    if (!check_message(&c, weir_otlp_request(signal), request))
        return weir_otlp_fail_at(&c.trail, signal, err);
    *out = c.summary;
    return WEIR_OK;
}

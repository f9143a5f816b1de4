/* Every byte that weir forwards passes through here, so there are two paths. The quick one passes
 * over fields of the usual shapes: a scalar, a string, or an attribute with a short key and one
 * scalar. It makes no call, so it runs in registers. It stops at anything else, and that field
 * takes the general path, which alone descends, and alone decides what is a fault. */
#include "pdata/otlp/check.h"

#include "pdata/otlp/internal.h"

typedef struct checker {
    weir_otlp_summary summary;
    uint32_t depth, max_depth;
    weir_error *err;
    weir_otlp_trail trail;
} checker;

/* ---- The quick path. It may look a few bytes past a message, but accepts none for those. ---- */

enum {
    KEY_TAG = WEIR_PB_TAG(WEIR_KEY_VALUE_KEY, WEIR_PB_BYTES),
    VALUE_TAG = WEIR_PB_TAG(WEIR_KEY_VALUE_VALUE, WEIR_PB_BYTES),
    STRING_TAG = WEIR_PB_TAG(WEIR_ANY_STRING, WEIR_PB_BYTES),
    DOUBLE_TAG = WEIR_PB_TAG(WEIR_ANY_DOUBLE, WEIR_PB_FIXED64),
    INT_TAG = WEIR_PB_TAG(WEIR_ANY_INT, WEIR_PB_VARINT),
    BOOL_TAG = WEIR_PB_TAG(WEIR_ANY_BOOL, WEIR_PB_VARINT),
};

#define UNUSUAL (SIZE_MAX / 4) /* The size of whatever has no usual shape: it fits nowhere. */

static WEIR_ALWAYS_INLINE size_t varint_size(const uint8_t *at)
{
    uint64_t last_bytes = ~weir_load_u64(at) & UINT64_C(0x8080808080808080);
    return last_bytes != 0 ? (unsigned)__builtin_ctzll(last_bytes) / 8 + 1 : UNUSUAL;
}

/* These two take a length-delimited field: its whole size, and that of its tag and length. */
static WEIR_ALWAYS_INLINE size_t delimited_size(const uint8_t *at)
{
    if (WEIR_LIKELY(at[1] < 0x80)) return 2 + (size_t)at[1];
    return at[2] < 0x80 ? 3 + (size_t)at[1] - 0x80 + ((size_t)at[2] << 7) : UNUSUAL;
}

static WEIR_ALWAYS_INLINE size_t head_size(const uint8_t *at)
{
    return at[1] < 0x80 ? 2 : 3;
}

/* The size of the first field of an AnyValue, if that is a number. */
static WEIR_ALWAYS_INLINE size_t number_size(const uint8_t *at)
{
    if (at[0] == INT_TAG || at[0] == BOOL_TAG) return 1 + varint_size(at + 1);
    return at[0] == DOUBLE_TAG ? 1 + sizeof(double) : UNUSUAL;
}

/* The size of a field that is an AnyValue, if that holds one scalar. */
static WEIR_ALWAYS_INLINE size_t value_size(const uint8_t *at)
{
    size_t head = head_size(at);
    const uint8_t *scalar = at + head;
    size_t size = head + (*scalar == STRING_TAG ? delimited_size(scalar) : number_size(scalar));
    return size == delimited_size(at) ? size : UNUSUAL;
}

/* Whether `at` is an attribute's value that has this length of one byte, and holds one scalar. The
 * four bytes before a string follow from the length; one below 2 wraps, and matches none. */
static WEIR_ALWAYS_INLINE bool is_short_value(const uint8_t *at, size_t length)
{
    const size_t string_heads = VALUE_TAG + (STRING_TAG << 16) - ((size_t)2 << 24);
    if (weir_load_u32(at) == string_heads + length * (1 << 8 | 1 << 24)) return true;
    return weir_load_u16(at) == VALUE_TAG + (length << 8) && number_size(at + 2) == length;
}

/* Passes over a run of short attributes that hold a key and a scalar, in the order given. */
static WEIR_ALWAYS_INLINE const uint8_t *skip_attributes(const uint8_t *at, const uint8_t *end,
                                                         bool key_leads)
{
    const uint32_t tags = *at | (key_leads ? KEY_TAG : VALUE_TAG) << 16;
    while ((weir_load_u32(at) & 0x80ff80ff) == tags) {
        size_t length = at[1], first = at[3], second;
        if (at + 2 + length > end || __builtin_sub_overflow(length, first + 4, &second)) break;
        const uint8_t *middle = at + 4 + first;
        if (key_leads ? !is_short_value(middle, second)
                      : weir_load_u16(middle) != KEY_TAG + (second << 8) ||
                            !is_short_value(at + 2, first))
            break;
        at += 2 + length;
    }
    return at;
}

/* The Collector writes fields from last to first, so the value is as likely to lead as the key. */
static WEIR_ALWAYS_INLINE size_t attributes_size(const uint8_t *at, const uint8_t *end)
{
    const uint8_t *next =
        at[2] == KEY_TAG ? skip_attributes(at, end, true) : skip_attributes(at, end, false);
    return next != at ? (size_t)(next - at) : UNUSUAL;
}

static WEIR_ALWAYS_INLINE size_t usual_size(weir_otlp_shape shape, const uint8_t *at,
                                            const uint8_t *end)
{
    switch (shape) {
    case WEIR_OTLP_SHAPE_OTHER: return UNUSUAL;
    case WEIR_OTLP_SHAPE_VARINT: return WEIR_LIKELY(at[1] < 0x80) ? 2 : 1 + varint_size(at + 1);
    case WEIR_OTLP_SHAPE_FIXED32: return 1 + sizeof(uint32_t);
    case WEIR_OTLP_SHAPE_FIXED64: return 1 + sizeof(uint64_t);
    case WEIR_OTLP_SHAPE_BYTES: return delimited_size(at);
    case WEIR_OTLP_SHAPE_VALUE: return value_size(at);
    case WEIR_OTLP_SHAPE_ATTRIBUTES: return attributes_size(at, end);
    }
    __builtin_unreachable();
}

/* The field that this byte would be the whole tag of. */
static WEIR_ALWAYS_INLINE const weir_otlp_field *field_at(const weir_otlp_message *message,
                                                          const char *at)
{
    /* The number is left where it is in a tag. */
    const size_t stride = sizeof(weir_otlp_field) / 8;
    return (const void *)((const char *)message->fields + (*at & 0x78) * stride);
}

/* Returns the first field that it cannot vouch for, or the end. `*seen` is a set of `once` bits. */
static WEIR_ALWAYS_INLINE const char *
skip_usual_fields(const weir_otlp_message *message, const char *at, const char *end, uint32_t *seen)
{
    while (at < end) {
        const weir_otlp_field *field = field_at(message, at);
        if ((uint8_t)*at != field->tag || (*seen & field->once) != 0) break;
        size_t size = usual_size(field->shape, (const uint8_t *)at, (const uint8_t *)end);
        if (size > (size_t)(end - at)) break;
        *seen |= field->once;
        at += size;
    }
    return at;
}

/* ---- The general path ---- */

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
    if (field->message != NULL) return check_message(c, field->message, bytes);
    return field->label != WEIR_OTLP_PACKED || check_packed(c, field->kind, bytes);
}

/* Checks a field of any shape. Moves the reader past it, and sets `*known` to what it is, on
 * failure too. */
static WEIR_NOINLINE bool check_field(checker *c, const weir_otlp_message *message,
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

/* Whether `at` is that field, and a message of a usual size that ends in time. */
static WEIR_ALWAYS_INLINE bool is_usual_message(const weir_otlp_field *field, const char *at,
                                                const char *end, weir_str *content)
{
    if ((uint8_t)*at != field->tag || field->message == NULL) return false;
    size_t head = head_size((const uint8_t *)at), size = delimited_size((const uint8_t *)at);
    *content = (weir_str){at + head, size - head};
    return size <= (size_t)(end - at);
}

static WEIR_ALWAYS_INLINE bool check_fields(checker *c, const weir_otlp_message *message,
                                            weir_str bytes)
{
    uint32_t seen = 0;
    const char *at = bytes.ptr, *end = at + bytes.len;
    while ((at = skip_usual_fields(message, at, end, &seen)) < end) {
        const char *start = at;
        const weir_otlp_field *field = field_at(message, at);
        weir_str content;
        bool valid;
        if (WEIR_LIKELY(is_usual_message(field, at, end, &content))) {
            at = content.ptr + content.len;
            valid = check_message(c, field->message, content);
        } else {
            weir_pb_reader reader = {at, end};
            const weir_otlp_field *known;
            valid = check_field(c, message, &reader, &known);
            field = known;
            at = reader.at;
        }
        if (!valid) return fail_within(c, field, bytes.ptr, start);
        if (WEIR_UNLIKELY(seen & field->once)) c->summary.plain = false;
        seen |= field->once;
    }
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

/* Samples follow the table of OTLP's messages, so a field that is added there is covered here. */
#include "unit/pdata/sample.h"

#include "pdata/otlp/json.h"
#include "pdata/otlp/schema.h"
#include "unit/test.h"

#include <float.h>
#include <math.h>

enum { MAX_VALUE_DEPTH = 3, UNKNOWN_NUMBER = 99 };

const char *const sample_keys[SAMPLE_KEY_COUNT] = {"a",           "b",  "c", "service.name",
                                                   "http.status", "clé"};
const char *const sample_words[SAMPLE_WORD_COUNT] = {"ERROR", "INFO", "x",    "GET /cart",
                                                     "42",    "1.5",  "true", "naïve \"☃\"\n"};

typedef struct sampler {
    weir_random *random;
    unsigned flags;
    weir_writer writer;
    uint32_t records_left;
    unsigned depth;
} sampler;

static uint32_t below(sampler *s, size_t bound)
{
    return (uint32_t)weir_random_below(s->random, bound);
}

static bool sometimes(sampler *s, unsigned flag, uint32_t one_in)
{
    return (s->flags & flag) && below(s, one_in) == 0;
}

#define PICK(s, choices) (choices)[below(s, WEIR_COUNT_OF(choices))]

static uint64_t sample_bits(sampler *s, const weir_otlp_field *field)
{
    static const int64_t integers[] = {
        0,         -1,       127, 128, 200, 500, INT32_MAX, INT32_MIN, (INT64_C(1) << 53) + 1,
        INT64_MAX, INT64_MIN};
    static const double doubles[] = {
        0, -0.0, 1, 1.5, -2.25, 0.1, 42, 1e21, DBL_MAX, DBL_TRUE_MIN, INFINITY, -INFINITY, NAN};
    uint64_t integer = below(s, 2) ? below(s, 4) : (uint64_t)PICK(s, integers);
    switch (field->kind) {
    case WEIR_OTLP_BOOL: return below(s, 2);
    case WEIR_OTLP_ENUM:
        return below(s, field->serves == WEIR_FIELD_BIT(WEIR_FIELD_SEVERITY_NUMBER) ? 25 : 3);
    case WEIR_OTLP_UINT32:
    case WEIR_OTLP_SINT32:
    case WEIR_OTLP_FIXED32: return (uint32_t)integer;
    case WEIR_OTLP_DOUBLE: return weir_load_u64(&PICK(s, doubles));
    case WEIR_OTLP_FIXED64:
        return below(s, 4) ? UINT64_C(1700000000000000000) + below(s, 5) * WEIR_SECOND_NS : integer;
    default: return integer;
    }
}

static void write_text(sampler *s)
{
    if (sometimes(s, SAMPLE_BAD_TEXT, 8))
        weir_write_text(&s->writer, below(s, 2) ? "\xff" : "a\xe2\x98");
    uint32_t shape = below(s, 20); /* Empty, long enough for a length of two bytes, or one word. */
    for (uint32_t words = shape == 0 ? 0 : shape == 1 ? 30 : 1; words > 0; words--)
        weir_write_text(&s->writer, PICK(s, sample_words));
}

static void write_bytes(sampler *s, weir_otlp_kind kind)
{
    size_t length = kind == WEIR_OTLP_BYTES ? below(s, 5) : weir_otlp_id_bytes(kind);
    if (kind != WEIR_OTLP_BYTES && sometimes(s, SAMPLE_BAD_IDS, 6)) length = 1 + 2 * below(s, 10);
    uint32_t variant = below(s, 5);
    for (size_t i = 0; i < length; i++)
        weir_write_byte(&s->writer, (int)(variant * (61 + i)));
}

static void write_message(sampler *s, const weir_otlp_message *message, const char *key);

static void write_field(sampler *s, const weir_otlp_field *field, const char *key)
{
    if ((field->tag & 7) != WEIR_PB_BYTES) {
        weir_otlp_write_field(&s->writer, (weir_pb_field){field->tag, sample_bits(s, field)});
        return;
    }
    size_t mark = weir_pb_begin(&s->writer, weir_otlp_number(field));
    if (field->label == WEIR_OTLP_PACKED)
        for (uint32_t count = below(s, 5); count > 0; count--)
            weir_otlp_write_bits(&s->writer, WEIR_OTLP_WIRE_TYPE(field->kind),
                                 sample_bits(s, field));
    else if (field->message != NULL)
        write_message(s, field->message, key);
    else if (key != NULL)
        weir_write_text(&s->writer, key);
    else if (field->kind == WEIR_OTLP_STRING)
        write_text(s);
    else
        write_bytes(s, field->kind);
    weir_pb_end(&s->writer, mark);
}

static bool leads_to_records(const weir_otlp_message *message)
{
    const weir_otlp_field *children = &message->fields[WEIR_SCOPE_GROUP_RECORDS];
    return message->is_resource_group ||
           (children->message != NULL && children->message->is_record);
}

static void write_repeated(sampler *s, const weir_otlp_field *field)
{
    const weir_otlp_message *inner = field->message;
    if (inner == &weir_otlp_key_value) {
        uint32_t key = below(s, SAMPLE_KEY_COUNT);
        for (uint32_t count = below(s, 5); count > 0; count--) {
            write_field(s, field, sample_keys[key % SAMPLE_KEY_COUNT]);
            key += !sometimes(s, SAMPLE_EQUAL_KEYS, 4);
        }
    } else if (inner != NULL && (inner->is_record || leads_to_records(inner))) {
        if (sometimes(s, SAMPLE_EMPTY_GROUPS, 6)) return;
        for (uint32_t count = 1 + below(s, inner->is_record ? 6 : 2);
             count > 0 && s->records_left > 0; count--)
            write_field(s, field, NULL);
    } else if (!weir_str_is(field->name, "entityRefs") || (s->flags & SAMPLE_UNKNOWN_FIELDS)) {
        for (uint32_t count = below(s, inner != NULL && inner->is_item ? 5 : 3); count > 0; count--)
            write_field(s, field, NULL);
    }
}

/* The member of the message's oneof to write, or 0 for none. */
static uint32_t choose_member(sampler *s, const weir_otlp_message *message)
{
    if (message == &weir_otlp_any_value && below(s, 2))
        return below(s, 3) ? WEIR_ANY_STRING : WEIR_ANY_INT;
    uint32_t chosen = 0, seen = 0;
    for (uint32_t number = 1; number <= WEIR_OTLP_MAX_NUMBER; number++) {
        const weir_otlp_field *field = &message->fields[number];
        bool too_deep = field->message != NULL && s->depth >= MAX_VALUE_DEPTH;
        if (field->label == WEIR_OTLP_ONEOF && !too_deep && below(s, ++seen) == 0) chosen = number;
    }
    return below(s, 10) == 0 ? 0 : chosen;
}

/* `key` is that of a KeyValue. */
static void write_message(sampler *s, const weir_otlp_message *message, const char *key)
{
    s->records_left -= message->is_record;
    s->depth += message->is_container;
    uint32_t member = choose_member(s, message);
    uint32_t first = below(s, 3) ? 0 : below(s, WEIR_OTLP_MAX_NUMBER);
    uint32_t stride =
        below(s, 3) ? 1 : 1 + 2 * below(s, WEIR_OTLP_MAX_NUMBER / 2); /* Odd, so it visits all. */
    for (uint32_t i = 0; i < WEIR_OTLP_MAX_NUMBER; i++) {
        uint32_t number = 1 + (first + i * stride) % WEIR_OTLP_MAX_NUMBER;
        const weir_otlp_field *field = &message->fields[number];
        if (sometimes(s, SAMPLE_UNKNOWN_FIELDS, 200))
            weir_pb_write_bytes(&s->writer, UNKNOWN_NUMBER, WEIR_STR("later"));
        if (field->kind == WEIR_OTLP_UNKNOWN) continue;
        if (field->label == WEIR_OTLP_REPEATED)
            write_repeated(s, field);
        else if (key != NULL && number == WEIR_KEY_VALUE_KEY)
            write_field(s, field, key);
        else if (field->label == WEIR_OTLP_ONEOF ? number == member
                                                 : below(s, key != NULL ? 30 : 4) != 0)
            write_field(s, field, NULL);
    }
    s->depth -= message->is_container;
}

weir_batch *sample_batch(weir_pool *pool, weir_random *random, weir_signal signal, uint32_t records,
                         unsigned flags)
{
    sampler s = {random, flags, weir_writer_on(pool), records};
    while (s.records_left > 0)
        write_field(&s, &weir_otlp_request(signal)->fields[WEIR_REQUEST_RESOURCES], NULL);

    weir_error err;
    weir_slice bytes;
    weir_batch *batch;
    assert_ok(weir_writer_finish(&s.writer, &bytes, &err), err);
    assert_ok(weir_batch_from_otlp(pool, signal, bytes, WEIR_DEFAULT_MAX_DEPTH, &batch, &err), err);
    weir_slice_release(&bytes);
    return batch;
}

weir_batch *sample_from_json(weir_pool *pool, weir_signal signal, const char *json)
{
    weir_writer text = weir_writer_on(pool);
    for (; *json != '\0'; json++)
        weir_write_byte(&text, *json == '\'' ? '"' : *json);
    weir_error err;
    weir_batch *batch;
    assert_ok(weir_batch_from_json(pool, signal, weir_writer_str(&text), WEIR_DEFAULT_MAX_DEPTH,
                                   &batch, &err),
              err);
    weir_writer_release(&text);
    return batch;
}

/* Each field becomes a string "name=value", and a message is its fields' strings, sorted. */
#include "unit/pdata/dump.h"

#include "base/number.h"
#include "base/utf8.h"
#include "pdata/otlp/schema.h"
#include "unit/test.h"

#include <stdlib.h>

typedef struct dumper {
    weir_arena scratch;
    unsigned flags;
    const char *only_point; /* With DUMP_BY_POINT, the bytes of the one to show. */
} dumper;

typedef struct entry {
    const char *text;
    weir_str rank; /* Entries sort by this and then by `place`. */
    size_t place;
} entry;

typedef struct list {
    entry *entries;
    size_t count, capacity;
} list;

static const char *keep(weir_arena *arena, weir_writer *writer)
{
    const char *text = weir_arena_copy(arena, weir_writer_str(writer));
    assert_true(text != NULL && !writer->failed);
    weir_writer_release(writer);
    return text;
}

static void add(dumper *d, list *to, const char *text, weir_str rank)
{
    assert_true(WEIR_RESERVE(d->scratch.pool, to->entries, to->capacity, to->count + 1));
    to->entries[to->count] = (entry){text, rank, to->count};
    to->count++;
}

static int compare_entries(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    int order = weir_str_compare(a->rank, b->rank);
    return order != 0 ? order : (a->place > b->place) - (a->place < b->place);
}

/* Frees the list. */
static const char *join(weir_arena *arena, list *from, const char *separator)
{
    if (from->count > 1) qsort(from->entries, from->count, sizeof *from->entries, compare_entries);
    weir_writer out = weir_writer_on(arena->pool);
    for (size_t i = 0; i < from->count; i++) {
        if (i > 0) weir_write_text(&out, separator);
        weir_write_text(&out, from->entries[i].text);
    }
    weir_free(from->entries);
    return keep(arena, &out);
}

static void write_bytes(dumper *d, weir_writer *out, weir_otlp_kind kind, weir_str bytes)
{
    weir_writer repaired = weir_writer_on(out->pool);
    if (kind == WEIR_OTLP_STRING && (d->flags & DUMP_REPAIRED)) {
        weir_utf8_write_repaired(&repaired, bytes);
        bytes = weir_writer_str(&repaired);
    }
    weir_write_byte(out, '"');
    for (size_t i = 0; i < bytes.len; i++) {
        uint8_t c = (uint8_t)bytes.ptr[i];
        if (kind == WEIR_OTLP_STRING && c >= ' ' && c < 0x7f && c != '"' && c != '\\') {
            weir_write_byte(out, c);
            continue;
        }
        if (kind == WEIR_OTLP_STRING) weir_write_text(out, "\\x");
        weir_write_byte(out, "0123456789abcdef"[c >> 4]);
        weir_write_byte(out, "0123456789abcdef"[c & 0xf]);
    }
    weir_write_byte(out, '"');
    weir_writer_release(&repaired);
}

static void write_number(weir_writer *out, weir_otlp_kind kind, uint64_t bits)
{
    char text[WEIR_NUMBER_SIZE];
    bits = weir_otlp_decode(kind, bits);
    if (kind == WEIR_OTLP_DOUBLE)
        weir_format_double(weir_load_double(&bits), text);
    else if (kind == WEIR_OTLP_UINT64 || kind == WEIR_OTLP_FIXED64)
        weir_format_u64(bits, text);
    else
        weir_format_i64((int64_t)bits, text);
    weir_write_text(out, text);
}

static bool means_nothing(const dumper *d, const weir_otlp_field *known, weir_pb_field field)
{
    if (known->kind == WEIR_OTLP_UNKNOWN) return true;
    if (known->kind == WEIR_OTLP_TRACE_ID || known->kind == WEIR_OTLP_SPAN_ID) {
        if (field.bytes.len == weir_otlp_id_bytes(known->kind))
            return !weir_otlp_id_is_set(known->kind, field.bytes);
        if (d->flags & DUMP_REPAIRED) return true;
    }
    return (known->label == WEIR_OTLP_SINGLE || known->label == WEIR_OTLP_PACKED) &&
           field.bytes.len == 0 && weir_otlp_decode(known->kind, field.value) == 0;
}

static const char *show_message(dumper *d, const weir_otlp_message *message, weir_str bytes,
                                uint32_t left_out);

/* NULL if it has nothing to show. */
static const char *show_field(dumper *d, const weir_otlp_field *known, weir_pb_field field)
{
    if (means_nothing(d, known, field)) return NULL;
    if ((d->flags & DUMP_UNSIGNED_ZERO) && known->kind == WEIR_OTLP_DOUBLE &&
        known->label == WEIR_OTLP_ONEOF && field.value << 1 == 0)
        field.value = 0;
    const char *inner =
        known->message != NULL ? show_message(d, known->message, field.bytes, 0) : NULL;
    if (inner != NULL && *inner == '\0' && known->label == WEIR_OTLP_SINGLE) return NULL;

    weir_writer out = weir_writer_on(d->scratch.pool);
    weir_write_str(&out, known->name);
    weir_write_byte(&out, inner != NULL ? '{' : '=');
    if (inner != NULL) {
        weir_write_text(&out, inner);
        weir_write_byte(&out, '}');
    } else if (known->label == WEIR_OTLP_PACKED) {
        for (uint64_t bits; weir_otlp_next_packed(known->kind, &field.bytes, &bits);) {
            write_number(&out, known->kind, bits);
            if (field.bytes.len > 0) weir_write_byte(&out, ',');
        }
    } else if (known->kind >= WEIR_OTLP_STRING) {
        write_bytes(d, &out, known->kind, field.bytes);
    } else {
        write_number(&out, known->kind, field.value);
    }
    return keep(&d->scratch, &out);
}

static const char *show_message(dumper *d, const weir_otlp_message *message, weir_str bytes,
                                uint32_t left_out)
{
    list fields = {0};
    weir_pb_reader reader = weir_pb_reader_on(bytes);
    for (weir_pb_field field; weir_pb_next(&reader, &field);) {
        const weir_otlp_field *known = weir_otlp_field_of(message, field.tag);
        bool other_point = d->only_point != NULL && known->message != NULL &&
                           known->message->is_item && field.bytes.ptr != d->only_point;
        const char *text =
            field.tag >> 3 == left_out || other_point ? NULL : show_field(d, known, field);
        if (text == NULL) continue;
        bool any_order =
            field.tag >> 3 == message->attributes ||
            ((d->flags & DUMP_SORTED) && known->message != NULL && known->message->attributes != 0);
        add(d, &fields, text, any_order ? weir_str_of(text) : known->name);
    }
    assert_null(reader.fault);
    return join(&d->scratch, &fields, " ");
}

static void add_line(dumper *d, list *lines, const char *context, const weir_otlp_message *record,
                     weir_str bytes)
{
    const char *line =
        weir_arena_format(&d->scratch, "%s%s\n", context, show_message(d, record, bytes, 0));
    assert_non_null(line);
    add(d, lines, line, weir_str_of(d->flags & DUMP_SORTED ? line : NULL));
}

static void add_record(dumper *d, list *lines, const char *context, const weir_otlp_message *record,
                       weir_str bytes)
{
    size_t before = lines->count;
    weir_pb_reader reader = weir_pb_reader_on(bytes);
    for (weir_pb_field data; (d->flags & DUMP_BY_POINT) && weir_pb_next(&reader, &data);) {
        if (weir_otlp_field_of(record, data.tag)->label != WEIR_OTLP_ONEOF) continue;
        weir_pb_reader points = weir_pb_reader_on(data.bytes);
        for (weir_pb_field point; weir_pb_next(&points, &point);) {
            d->only_point = point.bytes.ptr;
            if (point.tag >> 3 == WEIR_DATA_POINTS) add_line(d, lines, context, record, bytes);
        }
    }
    d->only_point = NULL;
    if (lines->count == before) add_line(d, lines, context, record, bytes);
}

/* Adds the records under field `number` of a request or group. */
static void add_children(dumper *d, list *lines, const char *context,
                         const weir_otlp_message *message, uint32_t number, weir_str bytes)
{
    _Static_assert((int)WEIR_RESOURCE_GROUP_SCOPES == WEIR_SCOPE_GROUP_RECORDS,
                   "both groups are alike");
    const weir_otlp_message *child = message->fields[number].message;
    weir_pb_reader reader = weir_pb_reader_on(bytes);
    for (weir_pb_field field; weir_pb_next(&reader, &field);) {
        if (field.tag >> 3 != number) continue;
        if (child->is_record) {
            add_record(d, lines, context, child, field.bytes);
            continue;
        }
        const char *group = show_message(d, child, field.bytes, WEIR_SCOPE_GROUP_RECORDS);
        const char *longer = weir_arena_format(&d->scratch, "%s%s | ", context, group);
        assert_non_null(longer);
        add_children(d, lines, longer, child, WEIR_SCOPE_GROUP_RECORDS, field.bytes);
    }
}

char *dump_batches(weir_arena *arena, weir_batch *const *batches, size_t count, unsigned flags)
{
    dumper d = {weir_arena_on(arena->pool), flags};
    list lines = {0};
    for (size_t i = 0; i < count; i++) {
        weir_error err;
        weir_slice bytes;
        assert_ok(weir_batch_to_otlp(batches[i], &bytes, &err), err);
        add_children(&d, &lines, "", weir_otlp_request(batches[i]->signal), WEIR_REQUEST_RESOURCES,
                     weir_slice_str(bytes));
        weir_slice_release(&bytes);
    }
    char *text = weir_arena_copy(arena, weir_str_of(join(&d.scratch, &lines, "")));
    assert_non_null(text);
    weir_arena_release(&d.scratch);
    return text;
}

void assert_same_dump(const char *actual, const char *expected)
{
    enum { CONTEXT_BYTES = 150 }; /* cmocka cuts long messages. */
    size_t at = 0, line = 1, line_start = 0;
    for (; actual[at] == expected[at]; at++) {
        if (actual[at] == '\0') return;
        if (actual[at] != '\n') continue;
        line++;
        line_start = at + 1;
    }
    size_t from = at - WEIR_MIN(at - line_start, CONTEXT_BYTES);
    fail_msg("record %zu differs:\n  actual: %.300s\nexpected: %.300s", line, actual + from,
             expected + from);
}

void assert_same_records(weir_batch *actual, weir_batch *expected, unsigned flags)
{
    weir_arena arena = weir_arena_on(actual->pool);
    assert_same_dump(dump_batch(&arena, actual, flags), dump_batch(&arena, expected, flags));
    weir_arena_release(&arena);
}

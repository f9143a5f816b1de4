/* Writes plain bytes as JSON. A message takes one pass to find its fields, which are then written
 * in the order of their numbers. */
#include "base/json_writer.h"
#include "base/utf8.h"
#include "pdata/otlp/internal.h"
#include "pdata/otlp/json.h"

typedef struct printer {
    weir_writer *writer;
    weir_repairs *repairs;
} printer;

static void write_number(weir_writer *writer, weir_otlp_kind kind, uint64_t bits)
{
    uint64_t value = weir_otlp_decode(kind, bits);
    if (kind == WEIR_OTLP_BOOL) {
        weir_json_write_bool(writer, value);
    } else if (kind == WEIR_OTLP_DOUBLE) {
        weir_json_write_double(writer, weir_load_double(&value));
    } else if (kind < WEIR_OTLP_INT64 || kind == WEIR_OTLP_FIXED32) {
        weir_json_write_i64(writer, (int64_t)value);
    } else { /* Many readers would round a bare number of 64 bits. */
        weir_write_byte(writer, '"');
        if (kind == WEIR_OTLP_INT64 || kind == WEIR_OTLP_SFIXED64)
            weir_json_write_i64(writer, (int64_t)value);
        else
            weir_json_write_u64(writer, value);
        weir_write_byte(writer, '"');
    }
}

static void write_message(printer *p, const weir_otlp_message *message, weir_str bytes);

static void write_text(printer *p, weir_str text)
{
    if (p->repairs != NULL && !weir_utf8_is_valid(text)) p->repairs->invalid_utf8++;
    weir_json_write_string(p->writer, text);
}

/* Writes the name after `before`, which is a comma or an opening brace. */
static WEIR_ALWAYS_INLINE void write_name(weir_writer *writer, char before,
                                          const weir_otlp_field *known)
{
    char *room = weir_writer_reserve(writer, known->name.len + 4);
    if (room == NULL) return;
    room[0] = before;
    room[1] = '"';
    char *at = mempcpy(room + 2, known->name.ptr, known->name.len);
    at[0] = '"';
    at[1] = ':';
    writer->len += known->name.len + 4;
}

static void write_value(printer *p, const weir_otlp_field *known, weir_pb_field field)
{
    switch (known->kind) {
    case WEIR_OTLP_MESSAGE: write_message(p, known->message, field.bytes); break;
    case WEIR_OTLP_STRING: write_text(p, field.bytes); break;
    case WEIR_OTLP_BYTES: weir_json_write_base64(p->writer, field.bytes); break;
    case WEIR_OTLP_TRACE_ID:
    case WEIR_OTLP_SPAN_ID: weir_json_write_hex(p->writer, field.bytes); break;
    default: write_number(p->writer, known->kind, field.value);
    }
}

/* The Collector leaves out defaults, but not a singular message. */
static bool is_left_out(printer *p, const weir_otlp_field *known, weir_pb_field field)
{
    if (known->label == WEIR_OTLP_PACKED) return field.bytes.len == 0;
    if (known->label != WEIR_OTLP_SINGLE || known->kind == WEIR_OTLP_MESSAGE) return false;
    if (known->kind < WEIR_OTLP_STRING) return weir_otlp_decode(known->kind, field.value) == 0;
    if (field.bytes.len == 0 || known->kind < WEIR_OTLP_TRACE_ID) return field.bytes.len == 0;
    if (p->repairs != NULL && field.bytes.len != weir_otlp_id_bytes(known->kind))
        p->repairs->invalid_ids++;
    return !weir_otlp_id_is_set(known->kind, field.bytes);
}

/* `at` is where the field first appears in its message, and `end` where it last ends. */
static void write_member(printer *p, char *before, const weir_otlp_field *known, const char *at,
                         const char *end)
{
    weir_pb_field field = {.bytes = WEIR_STR("")};
    if (at < end) weir_otlp_read(at, &field);
    if (is_left_out(p, known, field)) return;

    weir_writer *writer = p->writer;
    write_name(writer, *before, known);
    *before = ',';
    if (known->label < WEIR_OTLP_REPEATED) {
        write_value(p, known, field);
        return;
    }
    weir_write_byte(writer, '[');
    if (known->label == WEIR_OTLP_PACKED) {
        for (uint64_t bits; weir_otlp_next_packed(known->kind, &field.bytes, &bits);) {
            weir_json_write_comma(writer);
            write_number(writer, known->kind, bits);
        }
    } else {
        while (at < end) {
            at = weir_otlp_read(at, &field);
            if (field.tag != known->tag) continue;
            weir_json_write_comma(writer);
            write_value(p, known, field);
        }
    }
    weir_write_byte(writer, ']');
}

/* Most messages are one of these two, which need less than the general way. */
static void write_any_value(printer *p, weir_str bytes)
{
    for (const char *at = bytes.ptr, *end = at + bytes.len; at < end;) {
        weir_pb_field field;
        at = weir_otlp_read(at, &field);
        const weir_otlp_field *known = weir_otlp_field_of(&weir_otlp_any_value, field.tag);
        if (known->kind == WEIR_OTLP_UNKNOWN) continue;
        write_name(p->writer, '{', known);
        write_value(p, known, field);
        weir_write_byte(p->writer, '}');
        return;
    }
    weir_write_text(p->writer, "{}");
}

static void write_key_value(printer *p, weir_str bytes)
{
    weir_str any_value, key = weir_key_value_split(bytes, &any_value);
    if (key.len > 0) {
        weir_write_text(p->writer, "{\"key\":");
        write_text(p, key);
    }
    weir_write_byte(p->writer, key.len > 0 ? ',' : '{');
    weir_write_text(p->writer, "\"value\":");
    write_any_value(p, any_value);
    weir_write_byte(p->writer, '}');
}

static void write_members(printer *p, const weir_otlp_message *message, weir_str bytes)
{
    const char *starts[WEIR_OTLP_MAX_NUMBER + 1], *ends[WEIR_OTLP_MAX_NUMBER + 1];
    uint32_t present = 0;
    for (const char *at = bytes.ptr, *end = at + bytes.len; at < end;) {
        const char *start = at;
        weir_pb_field field;
        at = weir_otlp_read(at, &field);
        uint32_t number = weir_otlp_number(weir_otlp_field_of(message, field.tag));
        if ((present >> number & 1) == 0) starts[number] = start;
        ends[number] = at;
        present |= 1u << number;
    }

    char before = '{';
    for (uint32_t number = 1; number <= WEIR_OTLP_MAX_NUMBER; number++) {
        const weir_otlp_field *known = &message->fields[number];
        if (present >> number & 1)
            write_member(p, &before, known, starts[number], ends[number]);
        else if (known->message != NULL && known->label == WEIR_OTLP_SINGLE)
            write_member(p, &before, known, bytes.ptr, bytes.ptr);
    }
    weir_write_text(p->writer, before == '{' ? "{}" : "}");
}

static void write_message(printer *p, const weir_otlp_message *message, weir_str bytes)
{
    if (message == &weir_otlp_key_value)
        write_key_value(p, bytes);
    else if (message == &weir_otlp_any_value)
        write_any_value(p, bytes);
    else
        write_members(p, message, bytes);
}

weir_status weir_batch_write_json(weir_batch *batch, weir_writer *writer, weir_repairs *repairs,
                                  weir_error *err)
{
    weir_batch *converted;
    WEIR_TRY(weir_batch_convert(batch, WEIR_FORM_OTLP, repairs, &converted, err));
    write_message(&(printer){writer, repairs}, weir_otlp_request(batch->signal),
                  weir_slice_str(weir_otlp_batch_bytes(converted)));
    weir_batch_unref(converted);
    return writer->failed ? weir_fail_memory(err) : WEIR_OK;
}

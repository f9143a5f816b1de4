/* A span is an event whose content is an object, with the Collector's keys. */
#include "formats/hec/encoder.h"

static void write_id(weir_writer *out, const char *key, weir_pb_field id)
{
    weir_json_write_key(out, weir_str_of(key));
    weir_json_write_hex(out, id.bytes);
}

static void write_text(weir_writer *out, const char *key, weir_str text)
{
    weir_json_write_key(out, weir_str_of(key));
    weir_json_write_string(out, text);
}

static void write_nanoseconds(weir_writer *out, const char *key, weir_pb_field time)
{
    weir_json_write_key(out, weir_str_of(key));
    weir_json_write_u64(out, time.value);
}

static void write_attributes(weir_writer *out, weir_str message, uint32_t number)
{
    bool any = false;
    weir_pb_reader reader = weir_pb_reader_on(message);
    for (weir_str pair, key; weir_hec_next_of(&reader, number, &pair);) {
        weir_value value = weir_key_value_read(pair, &key);
        if (weir_str_is(key, WEIR_HEC_TOKEN_ATTRIBUTE)) continue;
        if (!any) weir_write_text(out, ",\"attributes\":{");
        any = true;
        weir_json_write_key(out, key);
        weir_hec_write_value(out, value);
    }
    if (any) weir_write_byte(out, '}');
}

static void write_event(weir_writer *out, weir_str bytes, const weir_hec_message *event)
{
    write_text(out, "name", event->at[WEIR_EVENT_NAME].bytes);
    write_nanoseconds(out, "timestamp", event->at[WEIR_EVENT_TIME]);
    write_attributes(out, bytes, WEIR_EVENT_ATTRIBUTES);
}

static void write_link(weir_writer *out, weir_str bytes, const weir_hec_message *link)
{
    write_id(out, "trace_id", link->at[WEIR_LINK_TRACE_ID]);
    write_id(out, "span_id", link->at[WEIR_LINK_SPAN_ID]);
    write_text(out, "trace_state", link->at[WEIR_LINK_TRACE_STATE].bytes);
    write_attributes(out, bytes, WEIR_LINK_ATTRIBUTES);
}

static void write_children(weir_writer *out, const char *key, weir_str span, uint32_t number,
                           void (*write_members)(weir_writer *, weir_str, const weir_hec_message *))
{
    bool any = false;
    weir_pb_reader reader = weir_pb_reader_on(span);
    for (weir_str bytes; weir_hec_next_of(&reader, number, &bytes); any = true) {
        if (!any) weir_json_write_key(out, weir_str_of(key));
        weir_write_text(out, any ? ",{" : "[{");
        weir_hec_message child;
        weir_hec_message_read(bytes, &child);
        write_members(out, bytes, &child);
        weir_write_byte(out, '}');
    }
    if (any) weir_write_byte(out, ']');
}

/* A number that has no name takes the first, which stands for "not set". */
static weir_str name_of(weir_pb_field number, const char *const *names, size_t count)
{
    return weir_str_of(names[(uint32_t)number.value < count ? (uint32_t)number.value : 0]);
}

void weir_hec_encode_span(weir_hec_encoder *encoder, weir_str span)
{
    static const char *const kinds[] = {"SPAN_KIND_UNSPECIFIED", "SPAN_KIND_INTERNAL",
                                        "SPAN_KIND_SERVER",      "SPAN_KIND_CLIENT",
                                        "SPAN_KIND_PRODUCER",    "SPAN_KIND_CONSUMER"};
    static const char *const codes[] = {"STATUS_CODE_UNSET", "STATUS_CODE_OK", "STATUS_CODE_ERROR"};
    weir_hec_message fields, status;
    weir_hec_message_read(span, &fields);
    weir_hec_message_read(fields.at[WEIR_SPAN_STATUS].bytes, &status);

    weir_writer *out = &encoder->out;
    size_t start = out->len;
    weir_hec_attributes none = {0}; /* The span's own are part of its content. */
    weir_hec_open_event(encoder, out, fields.at[WEIR_SPAN_START_TIME].value, &none);
    weir_write_byte(out, '{');
    write_id(out, "trace_id", fields.at[WEIR_SPAN_TRACE_ID]);
    write_id(out, "span_id", fields.at[WEIR_SPAN_SPAN_ID]);
    write_id(out, "parent_span_id", fields.at[WEIR_SPAN_PARENT_SPAN_ID]);
    write_text(out, "name", fields.at[WEIR_SPAN_NAME].bytes);
    write_text(out, "kind", name_of(fields.at[WEIR_SPAN_KIND], kinds, WEIR_COUNT_OF(kinds)));
    write_nanoseconds(out, "start_time", fields.at[WEIR_SPAN_START_TIME]);
    write_nanoseconds(out, "end_time", fields.at[WEIR_SPAN_END_TIME]);
    weir_write_text(out, ",\"status\":{");
    write_text(out, "message", status.at[WEIR_SPAN_STATUS_MESSAGE].bytes);
    write_text(out, "code", name_of(status.at[WEIR_SPAN_STATUS_CODE], codes, WEIR_COUNT_OF(codes)));
    weir_write_byte(out, '}');
    write_attributes(out, span, WEIR_SPAN_ATTRIBUTES);
    write_children(out, "events", span, WEIR_SPAN_EVENTS, write_event);
    write_children(out, "links", span, WEIR_SPAN_LINKS, write_link);
    weir_write_byte(out, '}');

    weir_hec_open_fields(encoder, out, &none);
    weir_write_text(out, "}}\n");
    weir_hec_end_event(encoder, start);
    weir_hec_end_items(encoder, 1);
}

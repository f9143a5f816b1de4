/* A log is an event whose content is its body. Its ids and severity are among the fields. */
#include "formats/hec/encoder.h"

static void write_id(weir_writer *out, const weir_hec_attributes *own, weir_str key, weir_str id)
{
    static const char zeros[WEIR_TRACE_ID_BYTES];
    if (weir_str_starts_with((weir_str){zeros, sizeof zeros}, id) ||
        weir_hec_attribute(own, key).type != WEIR_TYPE_MISSING)
        return;
    weir_json_write_key(out, key);
    weir_json_write_hex(out, id);
}

static void write_severity(weir_writer *out, const weir_hec_attributes *own, weir_str key,
                           weir_value value)
{
    if (weir_hec_attribute(own, key).type != WEIR_TYPE_MISSING) return;
    weir_json_write_key(out, key);
    weir_hec_write_value(out, value);
}

static void write_event(weir_hec_encoder *encoder, weir_str bytes, const weir_hec_message *log,
                        weir_value body)
{
    weir_writer *out = &encoder->out;
    weir_hec_attributes own = weir_hec_attributes_of(bytes, WEIR_LOG_RECORD_ATTRIBUTES);
    uint64_t time_ns = log->at[WEIR_LOG_RECORD_TIME].value;
    if (time_ns == 0) time_ns = log->at[WEIR_LOG_RECORD_OBSERVED_TIME].value;
    weir_hec_open_event(encoder, out, time_ns, &own);
    weir_hec_write_value(out, body);

    weir_hec_open_fields(encoder, out, &own);
    write_id(out, &own, WEIR_STR("trace_id"), log->at[WEIR_LOG_RECORD_TRACE_ID].bytes);
    write_id(out, &own, WEIR_STR("span_id"), log->at[WEIR_LOG_RECORD_SPAN_ID].bytes);
    weir_str severity_text = log->at[WEIR_LOG_RECORD_SEVERITY_TEXT].bytes;
    int32_t severity_number = (int32_t)log->at[WEIR_LOG_RECORD_SEVERITY_NUMBER].value;
    if (severity_text.len > 0)
        write_severity(out, &own, encoder->config->severity_text_field,
                       weir_value_bytes(WEIR_TYPE_STRING, severity_text));
    if (severity_number != 0)
        write_severity(out, &own, encoder->config->severity_number_field,
                       weir_value_integer(WEIR_TYPE_INT, severity_number));
    weir_hec_write_own_fields(encoder, out, &own, false);
    weir_write_text(out, "}}");
}

void weir_hec_encode_log(weir_hec_encoder *encoder, weir_str log)
{
    weir_hec_message fields;
    weir_hec_message_read(log, &fields);
    weir_value body = weir_any_value_read(fields.at[WEIR_LOG_RECORD_BODY].bytes);
    bool is_text = body.type == WEIR_TYPE_STRING;
    if (body.type == WEIR_TYPE_EMPTY ||
        ((is_text || body.type == WEIR_TYPE_BYTES) && body.length == 0)) {
        weir_hec_reject(encoder, 1, "a log has no body, and HEC takes no blank event");
        return;
    }

    weir_writer *out = &encoder->out;
    size_t start = out->len;
    if (!encoder->config->raw)
        write_event(encoder, log, &fields, body);
    else if (is_text)
        weir_write_str(out, weir_value_str(body));
    else
        weir_hec_write_value(out, body);
    weir_write_byte(out, '\n');
    weir_hec_end_event(encoder, start);
    weir_hec_end_items(encoder, 1);
}

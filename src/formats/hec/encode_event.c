/* The parts that the events of every signal have: metadata, values and flat fields. */
#include "formats/hec/encoder.h"

#include "base/number.h"

#include <math.h>

/* ---- Reading OTLP ---- */

void weir_hec_message_read(weir_str bytes, weir_hec_message *out)
{
    *out = (weir_hec_message){0};
    weir_pb_reader reader = weir_pb_reader_on(bytes);
    for (weir_pb_field field; weir_pb_next(&reader, &field);)
        if (field.tag >> 3 <= WEIR_HEC_MAX_FIELD_NUMBER) out->at[field.tag >> 3] = field;
}

static uint64_t key_bit(weir_str key)
{
    return UINT64_C(1) << (key.len > 0 ? (key.len * 11 + (uint8_t)key.ptr[key.len - 1]) % 64 : 0);
}

weir_hec_attributes weir_hec_attributes_of(weir_str message, uint32_t number)
{
    weir_hec_attributes attributes = {message, number, 0};
    weir_pb_reader reader = weir_pb_reader_on(message);
    for (weir_str pair, value; weir_hec_next_of(&reader, number, &pair);)
        attributes.key_bits |= key_bit(weir_key_value_split(pair, &value));
    return attributes;
}

weir_value weir_hec_attribute(const weir_hec_attributes *attributes, weir_str key)
{
    weir_value found = {0};
    if ((attributes->key_bits & key_bit(key)) == 0) return found;
    weir_pb_reader reader = weir_pb_reader_on(attributes->message);
    for (weir_str pair, value; weir_hec_next_of(&reader, attributes->number, &pair);)
        if (weir_str_equal(weir_key_value_split(pair, &value), key))
            found = weir_any_value_read(value);
    return found;
}

/* ---- Values ---- */

const char *weir_hec_non_finite(double value)
{
    return isnan(value) ? "\"NaN\"" : value > 0 ? "\"+Inf\"" : "\"-Inf\"";
}

void weir_hec_write_value(weir_writer *out, weir_value value)
{
    weir_pb_reader members;
    weir_str key;
    switch (value.type) {
    case WEIR_TYPE_BOOL: weir_json_write_bool(out, value.word.integer != 0); break;
    case WEIR_TYPE_INT: weir_json_write_i64(out, value.word.integer); break;
    case WEIR_TYPE_DOUBLE:
        if (isfinite(value.word.real))
            weir_json_write_double(out, value.word.real);
        else
            weir_write_text(out, weir_hec_non_finite(value.word.real));
        break;
    case WEIR_TYPE_STRING: weir_json_write_string(out, weir_value_str(value)); break;
    case WEIR_TYPE_BYTES: weir_json_write_base64(out, weir_value_str(value)); break;
    case WEIR_TYPE_ARRAY:
        weir_write_byte(out, '[');
        for (members = weir_pb_reader_on(weir_value_str(value));
             weir_elements_next(&members, &value);) {
            weir_json_write_comma(out);
            weir_hec_write_value(out, value);
        }
        weir_write_byte(out, ']');
        break;
    case WEIR_TYPE_MAP:
        weir_write_byte(out, '{');
        for (members = weir_pb_reader_on(weir_value_str(value));
             weir_key_values_next(&members, &key, &value);) {
            weir_json_write_key(out, key);
            weir_hec_write_value(out, value);
        }
        weir_write_byte(out, '}');
        break;
    default: weir_write_text(out, "null");
    }
}

static bool is_flat(weir_value array)
{
    weir_pb_reader elements = weir_pb_reader_on(weir_value_str(array));
    for (weir_value element; weir_elements_next(&elements, &element);)
        if (element.type == WEIR_TYPE_ARRAY || element.type == WEIR_TYPE_MAP) return false;
    return true;
}

/* Writes the value's JSON as a string, unless it is one. It is first put after the current name. */
static void write_as_text(weir_writer *out, weir_writer *name, weir_value value)
{
    size_t start = name->len;
    weir_hec_write_value(name, value);
    weir_str json = weir_str_skip(weir_writer_str(name), start);
    if (weir_str_starts_with(json, WEIR_STR("\"")))
        weir_write_str(out, json);
    else
        weir_json_write_string(out, json);
    name->len = start;
}

/* Members of "fields" are flat, so a map becomes several, with dotted keys. */
static void write_field(weir_hec_encoder *encoder, weir_writer *out, weir_str key, weir_value value,
                        bool as_text)
{
    weir_writer *name = &encoder->name;
    size_t parent_length = name->len;
    if (value.type == WEIR_TYPE_MAP) {
        weir_write_str(name, key);
        weir_write_byte(name, '.');
        /* Each leaf repeats its parents' keys, so a small map can make an event of any size. */
        size_t limit = out->len + encoder->config->max_event_bytes;
        weir_pb_reader members = weir_pb_reader_on(weir_value_str(value));
        while (out->len <= limit && weir_key_values_next(&members, &key, &value))
            write_field(encoder, out, key, value, as_text);
    } else if (value.type != WEIR_TYPE_EMPTY) {
        if (parent_length > 0) weir_write_str(name, key);
        weir_json_write_key(out, parent_length > 0 ? weir_writer_str(name) : key);
        if (value.type == WEIR_TYPE_ARRAY ? as_text || !is_flat(value)
                                          : as_text && value.type != WEIR_TYPE_STRING)
            write_as_text(out, name, value);
        else
            weir_hec_write_value(out, value);
    }
    name->len = parent_length;
}

/* ---- Events ---- */

/* Replaces those of `metadata` for which `attributes` has a value. */
static void take_metadata(weir_hec_encoder *encoder, const weir_hec_attributes *attributes,
                          weir_str metadata[WEIR_HEC_METADATA_COUNT])
{
    for (int i = 0; i < WEIR_HEC_METADATA_COUNT; i++) {
        weir_value value = weir_hec_attribute(attributes, encoder->config->attributes[i]);
        if (value.type != WEIR_TYPE_STRING || value.length == 0) continue;
        metadata[i] = weir_value_str(value);
        encoder->result->chose_index |= i == WEIR_HEC_INDEX;
    }
}

/* True for an attribute that is not written into "fields": metadata, or the token. */
static bool is_reserved(const weir_hec_encoder *encoder, weir_str key, weir_value value)
{
    for (int i = 0; i < WEIR_HEC_METADATA_COUNT && value.type == WEIR_TYPE_STRING; i++)
        if (weir_str_equal(key, encoder->config->attributes[i])) return true;
    return weir_str_is(key, WEIR_HEC_TOKEN_ATTRIBUTE);
}

/* Seconds, with as many decimals as it takes to be exact. */
static void write_time(weir_writer *out, uint64_t time_ns)
{
    weir_json_write_u64(out, time_ns / WEIR_SECOND_NS);
    if (time_ns % WEIR_SECOND_NS == 0) return;
    char fraction[WEIR_NUMBER_SIZE]; /* A leading 1 keeps the zeros, then becomes the point. */
    size_t length = weir_format_u64(WEIR_SECOND_NS + time_ns % WEIR_SECOND_NS, fraction);
    fraction[0] = '.';
    while (fraction[length - 1] == '0')
        length--;
    weir_write(out, fraction, length);
}

void weir_hec_open_event(weir_hec_encoder *encoder, weir_writer *out, uint64_t time_ns,
                         const weir_hec_attributes *own)
{
    weir_str metadata[WEIR_HEC_METADATA_COUNT];
    memcpy(metadata, encoder->metadata, sizeof metadata);
    take_metadata(encoder, own, metadata);

    weir_write_byte(out, '{');
    if (time_ns != 0) {
        weir_write_text(out, "\"time\":");
        write_time(out, time_ns);
    }
    for (int i = 0; i < WEIR_HEC_METADATA_COUNT; i++) {
        if (metadata[i].len == 0) continue;
        weir_json_write_key(out, weir_hec_metadata_keys[i]);
        weir_json_write_string(out, metadata[i]);
    }
    weir_json_write_key(out, WEIR_STR("event"));
}

void weir_hec_open_fields(weir_hec_encoder *encoder, weir_writer *out,
                          const weir_hec_attributes *own)
{
    weir_write_text(out, ",\"fields\":{");
    const char *text = weir_writer_str(&encoder->shared_text).ptr;
    for (size_t i = 0; i < encoder->shared_count; i++) {
        const weir_hec_shared_field *field = &encoder->shared[i];
        if (weir_hec_attribute(own, field->key).type != WEIR_TYPE_MISSING) continue;
        weir_json_write_comma(out);
        weir_write(out, text + field->start, field->end - field->start);
    }
}

void weir_hec_write_own_fields(weir_hec_encoder *encoder, weir_writer *out,
                               const weir_hec_attributes *own, bool as_text)
{
    size_t limit = out->len + encoder->config->max_event_bytes;
    weir_pb_reader reader = weir_pb_reader_on(own->message);
    for (weir_str pair, key; out->len <= limit && weir_hec_next_of(&reader, own->number, &pair);) {
        weir_value value = weir_key_value_read(pair, &key);
        if (!is_reserved(encoder, key, value)) write_field(encoder, out, key, value, as_text);
    }
}

void weir_hec_enter_resource(weir_hec_encoder *encoder, weir_str resource, bool as_text)
{
    weir_hec_attributes attributes = weir_hec_attributes_of(resource, WEIR_RESOURCE_ATTRIBUTES);
    memcpy(encoder->metadata, encoder->config->defaults, sizeof encoder->metadata);
    take_metadata(encoder, &attributes, encoder->metadata);
    weir_value token = weir_hec_attribute(&attributes, WEIR_STR(WEIR_HEC_TOKEN_ATTRIBUTE));
    encoder->token = token.type == WEIR_TYPE_STRING ? weir_value_str(token) : WEIR_STR("");

    weir_writer *text = &encoder->shared_text;
    text->len = encoder->shared_count = 0;
    weir_pb_reader reader = weir_pb_reader_on(resource);
    for (weir_str pair, key; weir_hec_next_of(&reader, WEIR_RESOURCE_ATTRIBUTES, &pair);) {
        weir_value value = weir_key_value_read(pair, &key);
        if (is_reserved(encoder, key, value) || text->len > encoder->config->max_total_bytes)
            continue;
        weir_write_byte(text, '{'); /* So that no comma comes before the member. */
        size_t start = text->len;
        write_field(encoder, text, key, value, as_text);
        if (text->len == start) continue;
        if (WEIR_RESERVE(encoder->pool, encoder->shared, encoder->shared_capacity,
                         encoder->shared_count + 1))
            encoder->shared[encoder->shared_count++] =
                (weir_hec_shared_field){key, start, text->len};
        else
            encoder->failed = true;
    }
}

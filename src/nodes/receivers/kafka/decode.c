#include "nodes/receivers/kafka/decode.h"

#include "base/number.h"
#include "base/utf8.h"
#include "formats/syslog/decode.h"
#include "nodes/common/server.h"
#include "pdata/any_value.h"
#include "pdata/otap/stream.h"
#include "pdata/otlp/json.h"
#include "pdata/otlp/otlp_batch.h"

static weir_str payload_of(const rd_kafka_message_t *message)
{
    return (weir_str){message->payload, message->len};
}

/* The last value under `name`. Its `ptr` is NULL if there is none. */
static weir_str header_of(const rd_kafka_message_t *message, const char *name)
{
    rd_kafka_headers_t *headers;
    const void *value;
    size_t size;
    if (weir_rd.message_headers(message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR ||
        weir_rd.header_get_last(headers, name, &value, &size) != RD_KAFKA_RESP_ERR_NO_ERROR)
        return (weir_str){0};
    return (weir_str){value, size};
}

/* ---- One record from a message ---- */

/* `source`, unless it is NULL, is described in the record's attributes. */
static weir_status make_record(weir_node *node, weir_value body, const rd_kafka_message_t *source,
                               weir_batch **out, weir_error *err)
{
    weir_writer request = weir_writer_on(node->pool);
    size_t resource = weir_pb_begin(&request, WEIR_REQUEST_RESOURCES);
    size_t scope = weir_pb_begin(&request, WEIR_RESOURCE_GROUP_SCOPES);
    size_t record = weir_pb_begin(&request, WEIR_SCOPE_GROUP_RECORDS);
    weir_any_value_write(&request, WEIR_LOG_RECORD_BODY, body);
    if (source != NULL) {
        weir_str topic = weir_str_of(weir_rd.topic_name(source->rkt));
        weir_key_value_write(&request, WEIR_LOG_RECORD_ATTRIBUTES, WEIR_STR("kafka.topic"),
                             weir_value_bytes(WEIR_TYPE_STRING, topic));
        weir_key_value_write(&request, WEIR_LOG_RECORD_ATTRIBUTES, WEIR_STR("kafka.partition"),
                             weir_value_integer(WEIR_TYPE_INT, source->partition));
        weir_key_value_write(&request, WEIR_LOG_RECORD_ATTRIBUTES, WEIR_STR("kafka.offset"),
                             weir_value_integer(WEIR_TYPE_INT, source->offset));
    }
    weir_pb_write_fixed64(&request, WEIR_LOG_RECORD_OBSERVED_TIME, weir_node_wall_time(node));
    weir_pb_end(&request, record);
    weir_pb_end(&request, scope);
    weir_pb_end(&request, resource);
    return weir_otlp_batch_finish(&request, WEIR_LOGS, out, err);
}

weir_status weir_kafka_wrap(weir_node *node, const rd_kafka_message_t *message, weir_batch **out,
                            weir_error *err)
{
    return make_record(node, weir_value_bytes(WEIR_TYPE_BYTES, payload_of(message)), message, out,
                       err);
}

static weir_status make_empty(weir_node *node, weir_signal signal, weir_batch **out,
                              weir_error *err)
{
    weir_writer nothing = weir_writer_on(node->pool);
    return weir_otlp_batch_finish(&nothing, signal, out, err);
}

static weir_status decode_syslog(weir_node *node, weir_str line, weir_batch **out, weir_error *err)
{
    weir_syslog_decoder decoder =
        weir_syslog_decoder_on(node->pool, WEIR_SYSLOG_AS_DF_ENGINE, NULL);
    weir_syslog_decode(&decoder, (weir_syslog_frame){line}, weir_node_wall_time(node));
    weir_status status = decoder.records > 0 ? weir_syslog_decoder_finish(&decoder, out, err)
                                             : make_empty(node, WEIR_LOGS, out, err);
    weir_syslog_decoder_release(&decoder);
    return status;
}

/* ---- A batch from a message ---- */

/* A decoder of its own keeps what one message defines from giving meaning to another's bytes. */
static weir_status decode_otap(weir_node *node, weir_signal signal, weir_slice bytes,
                               weir_batch **out, weir_error *err)
{
    weir_otap_decoder *decoder =
        weir_otap_decoder_create(node->pool, &node->host->codecs, signal, (weir_otap_limits){0});
    if (decoder == NULL) return weir_fail_memory(err);
    weir_otap_received received;
    weir_status status = weir_otap_decode(decoder, bytes, &received, err);
    weir_otap_decoder_destroy(decoder);
    *out = received.batch;
    return status;
}

static weir_status decode_as(weir_node *node, weir_kafka_encoding encoding, weir_signal signal,
                             weir_str payload, weir_batch **out, weir_error *err)
{
    switch (encoding) {
    case WEIR_KAFKA_OTLP_JSON:
        return weir_batch_from_json(node->pool, signal, payload, WEIR_DEFAULT_MAX_DEPTH, out, err);
    case WEIR_KAFKA_SYSLOG: return decode_syslog(node, payload, out, err);
    case WEIR_KAFKA_TEXT:
    case WEIR_KAFKA_RAW: {
        bool is_text = encoding == WEIR_KAFKA_TEXT && weir_utf8_is_valid(payload);
        weir_value body = weir_value_bytes(is_text ? WEIR_TYPE_STRING : WEIR_TYPE_BYTES, payload);
        return make_record(node, body, NULL, out, err);
    }
    case WEIR_KAFKA_OTLP:
    case WEIR_KAFKA_OTAP: break;
    }
    /* The copy brings the bytes into the budget, and frees the whole fetch that they lie in. */
    weir_slice bytes;
    if (!weir_slice_copy(node->pool, payload, &bytes)) return weir_fail_memory(err);
    weir_status status =
        encoding == WEIR_KAFKA_OTAP
            ? decode_otap(node, signal, bytes, out, err)
            : weir_batch_from_otlp(node->pool, signal, bytes, WEIR_DEFAULT_MAX_DEPTH, out, err);
    weir_slice_release(&bytes);
    return status;
}

/* ---- Headers ---- */

static bool parse_value(weir_str text, weir_type type, weir_value *out)
{
    *out = (weir_value){type};
    if (type == WEIR_TYPE_INT) return weir_str_to_i64(text, &out->word.integer);
    if (type == WEIR_TYPE_DOUBLE) return weir_parse_double(text, &out->word.real);
    if (type == WEIR_TYPE_BOOL) {
        out->word.integer = weir_str_is(text, "true");
        return out->word.integer || weir_str_is(text, "false");
    }
    *out = weir_value_bytes(type, text);
    return weir_utf8_is_valid(text);
}

/* `*out` is a new reference. */
static weir_status add_attributes(weir_node *node, const rd_kafka_message_t *message,
                                  weir_batch *batch, weir_arena *arena, weir_batch **out,
                                  weir_error *err)
{
    const weir_consumer_config *config = node->config;
    weir_rows resources;
    WEIR_TRY(weir_batch_rows(batch, WEIR_LEVEL_RESOURCE, arena, &resources, err));
    weir_edit *edits = weir_arena_zeroed(arena, config->attributes.count, sizeof *edits);
    if (edits == NULL) return weir_fail_memory(err);

    size_t count = 0;
    for (size_t i = 0; i < config->attributes.count; i++) {
        const weir_header_attribute *rule = &config->attributes.items[i];
        weir_str text = header_of(message, rule->header);
        weir_value value;
        if (text.ptr == NULL) continue;
        if (!parse_value(text, rule->type, &value)) {
            weir_node_log(node, WEIR_LOG_WARN, "the header %s is not of its value_type",
                          rule->header);
            continue;
        }
        weir_edit *edit = &edits[count++];
        edit->kind = WEIR_EDIT_SET;
        edit->path = (weir_path){WEIR_LEVEL_RESOURCE, WEIR_FIELD_ATTRIBUTE, weir_str_of(rule->key)};
        if (!weir_vector_create(arena, resources.count, &edit->values))
            return weir_fail_memory(err);
        for (uint32_t row = 0; row < resources.count; row++)
            weir_vector_set(&edit->values, row, value);
    }
    if (count > 0) return weir_batch_edit(batch, edits, count, out, err);
    *out = weir_batch_ref(batch);
    return WEIR_OK;
}

weir_status weir_kafka_decode(weir_node *node, const rd_kafka_message_t *message,
                              weir_signal signal, weir_batch **out, weir_error *err)
{
    const weir_consumer_config *config = node->config;
    *out = NULL;
    if (message->len == 0) return make_empty(node, signal, out, err);

    weir_kafka_encoding encoding = config->sources[signal].encoding;
    weir_str format = header_of(message, config->kafka.format_header);
    for (size_t i = 0; i < WEIR_COUNT_OF(weir_kafka_format_names); i++) {
        if (weir_str_is(format, weir_kafka_format_names[i])) encoding = (weir_kafka_encoding)i;
    }
    WEIR_TRY(decode_as(node, encoding, signal, payload_of(message), out, err));
    if (config->attributes.count == 0) return WEIR_OK;

    weir_batch *plain = *out;
    *out = NULL;
    weir_arena arena = weir_arena_on(node->pool);
    weir_status status = add_attributes(node, message, plain, &arena, out, err);
    weir_arena_release(&arena);
    weir_batch_unref(plain);
    return status;
}

weir_status weir_kafka_capture(weir_node *node, const rd_kafka_message_t *message,
                               weir_captured **out, weir_error *err)
{
    rd_kafka_headers_t *headers;
    *out = NULL;
    if (node->component->spec->header_capture.rules.count == 0 ||
        weir_rd.message_headers(message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR)
        return WEIR_OK;

    weir_arena arena = weir_arena_on(node->pool);
    weir_header_list list = {.arena = &arena, .max_bytes = SIZE_MAX};
    const char *name;
    const void *value;
    size_t size;
    bool copied = true;
    for (size_t i = 0; copied && weir_rd.header_get_all(headers, i, &name, &value, &size) == 0; i++)
        copied = weir_header_list_add(&list, weir_str_of(name), (weir_str){value, size}) == WEIR_OK;
    copied = copied && weir_capture_headers(node, list.headers, (weir_headers){0}, out);
    weir_arena_release(&arena);
    return copied ? WEIR_OK : weir_fail_memory(err);
}

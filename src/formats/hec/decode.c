/* One pass over the JSON writes OTLP bytes, with no tree between them. Each event is written as a
 * log record, field by field in the order of its keys. The few that turn out to be metrics are then
 * rewritten from those bytes. */
#include "formats/hec/decode.h"

#include "base/json_reader.h"
#include "base/json_scan.h"
#include "base/number.h"
#include "base/utf8.h"
#include "formats/hec/gauges.h"
#include "pdata/any_value.h"

#include <inttypes.h>

#define TIME_UNIT_BOUND_NS UINT64_C(10000000000000000000)

enum { SHORT_BYTES = 32 };
_Static_assert((int)SHORT_BYTES <= WEIR_BUF_PADDING, "put_part writes this much");

/* A part of the record being written, as offsets into its writer. */
typedef struct extent {
    size_t start, end;
} extent;

typedef struct event {
    weir_str metadata[WEIR_HEC_METADATA_COUNT];
    uint64_t time_ns;
    weir_json_value content; /* Of `event`; null if there is none. */
    extent body, fields;
    bool names_metric;
} event;

typedef struct decoder {
    const weir_hec_decode_config *config;
    weir_json_reader json;
    weir_hec_grouper logs, metrics;
    weir_writer repaired_body, scratch;
    weir_arena arena;
    weir_hec_decoded *out;
    weir_error *err;
} decoder;

/* Up to ten digits of seconds and nine decimals, which is what nearly every client sends. */
static bool parse_usual_time(weir_str text, uint64_t *time_ns)
{
    static const uint32_t units_ns[] = {1000000000, 100000000, 10000000, 1000000, 100000,
                                        10000,      1000,      100,      10,      1};
    uint64_t digits = 0;
    size_t point = text.len;
    for (size_t i = 0; i < text.len; i++) {
        unsigned digit = (uint8_t)(text.ptr[i] - '0');
        if (digit < 10)
            digits = digits * 10 + digit;
        else if (text.ptr[i] == '.' && point == text.len)
            point = i;
        else
            return false;
    }
    size_t decimals = text.len - WEIR_MIN(point + 1, text.len);
    if (point == 0 || point > 10 || decimals >= WEIR_COUNT_OF(units_ns)) return false;
    *time_ns = digits * units_ns[decimals];
    return true;
}

bool weir_hec_parse_time(weir_str text, uint64_t *time_ns)
{
    if (parse_usual_time(text, time_ns)) return true;
    for (int scale = 9; scale >= 0; scale -= 3) {
        weir_scaled time;
        if (weir_parse_scaled(text, scale, &time) &&
            (time.magnitude < TIME_UNIT_BOUND_NS || scale == 0)) {
            *time_ns = time.negative ? 0 : time.magnitude;
            return true;
        }
    }
    return false;
}

/* ---- JSON values as AnyValue and KeyValue ---- */

static WEIR_ALWAYS_INLINE char *put_prefix(char *at, uint32_t number, size_t length)
{
    *at = (char)WEIR_PB_TAG(number, WEIR_PB_BYTES);
    return weir_pb_put_varint(at + 1, length);
}

/* Of a field that is an AnyValue with this text. */
static size_t text_value_size(weir_str text)
{
    return weir_pb_field_size(weir_pb_field_size(text.len));
}

/* Stores field `number` as an AnyValue that holds `text`. */
static char *put_text_value(char *at, uint32_t number, weir_str text)
{
    at = put_prefix(at, number, weir_pb_field_size(text.len));
    return mempcpy(put_prefix(at, WEIR_ANY_STRING, text.len), text.ptr, text.len);
}

static void write_text_value(weir_writer *out, uint32_t number, weir_str text)
{
    char *room = weir_writer_reserve(out, text_value_size(text));
    if (room != NULL) out->len += put_text_value(room, number, text) - room;
}

static void write_unescaped(weir_writer *out, uint32_t number, const weir_json_value *string)
{
    size_t mark = weir_pb_begin(out, number);
    weir_json_write_unescaped(out, string);
    weir_pb_end(out, mark);
}

static void write_number(weir_writer *out, const weir_json_value *number)
{
    int64_t integer;
    double real;
    if (number->integral && weir_str_to_i64(number->text, &integer))
        weir_pb_write_varint(out, WEIR_ANY_INT, (uint64_t)integer);
    else if (!number->integral && weir_parse_double(number->text, &real))
        weir_pb_write_double(out, WEIR_ANY_DOUBLE, real);
    else /* Only text keeps every digit of an integer that OTLP has no room for. */
        weir_pb_write_bytes(out, WEIR_ANY_STRING, number->text);
}

static bool write_members(weir_json_reader *json, weir_writer *out, uint32_t number);

static void write_value(weir_json_reader *json, weir_writer *out, uint32_t number,
                        const weir_json_value *value)
{
    if (value->kind == WEIR_JSON_STRING && !value->escaped) {
        write_text_value(out, number, value->text);
        return;
    }
    size_t any = weir_pb_begin(out, number), list;
    switch (value->kind) {
    case WEIR_JSON_NULL: break;
    case WEIR_JSON_FALSE:
    case WEIR_JSON_TRUE:
        weir_pb_write_varint(out, WEIR_ANY_BOOL, value->kind == WEIR_JSON_TRUE);
        break;
    case WEIR_JSON_NUMBER: write_number(out, value); break;
    case WEIR_JSON_STRING: write_unescaped(out, WEIR_ANY_STRING, value); break;
    case WEIR_JSON_ARRAY:
        list = weir_pb_begin(out, WEIR_ANY_ARRAY);
        for (weir_json_value element; weir_json_next_element(json, &element);)
            write_value(json, out, WEIR_LIST_VALUES, &element);
        weir_pb_end(out, list);
        break;
    case WEIR_JSON_OBJECT:
        list = weir_pb_begin(out, WEIR_ANY_MAP);
        write_members(json, out, WEIR_LIST_VALUES);
        weir_pb_end(out, list);
        break;
    }
    weir_pb_end(out, any);
}

/* Returns the end of the string that starts at `at`, after at most one space, if it has no escape.
 * `*text` is then its content. */
static WEIR_ALWAYS_INLINE const char *take_plain_string(const char *at, const char *end,
                                                        weir_str *text)
{
    if (at < end && *at == ' ') at++;
    if (at == end || *at != '"') return NULL;
    const char *quote = weir_json_find_special(at + 1, end);
    if (quote == end || *quote != '"') return NULL;
    *text = (weir_str){at + 1, (size_t)(quote - at - 1)};
    return quote + 1;
}

/* Most members are "key":"text" with no escapes, and are much cheaper to take here, in registers.
 * For any other, or at the object's end, this is false and leaves the reader as it was. */
static WEIR_ALWAYS_INLINE bool take_plain_member(weir_json_reader *json, weir_str *key,
                                                 weir_str *text)
{
    const char *at = json->at, *end = json->end;
    if (json->fault != NULL || (!json->opened && (at == end || *at != ','))) return false;
    at = take_plain_string(json->opened ? at : at + 1, end, key);
    if (at == NULL || at == end || *at != ':') return false;
    at = take_plain_string(at + 1, end, text);
    if (at == NULL) return false;
    json->at = at;
    json->opened = false;
    return true;
}

/* Copies part of a text that ends at `end` into a writer, whose padding takes any excess. */
static WEIR_ALWAYS_INLINE char *put_part(char *at, weir_str part, const char *end)
{
    if (part.len <= SHORT_BYTES && end - part.ptr >= SHORT_BYTES)
        memcpy(at, part.ptr, SHORT_BYTES);
    else
        memcpy(at, part.ptr, part.len);
    return at + part.len;
}

static WEIR_ALWAYS_INLINE void write_plain_member(weir_writer *out, uint32_t number, weir_str key,
                                                  weir_str text, const char *end)
{
    /* A member this short has only lengths of one byte, which need no measuring. */
    bool is_short = key.len + text.len + 6 < 0x80;
    size_t any = is_short ? text.len + 2 : weir_pb_field_size(text.len);
    size_t length =
        is_short ? key.len + any + 4 : weir_pb_field_size(key.len) + weir_pb_field_size(any);
    char *room = weir_writer_reserve(out, 1 + WEIR_PB_MAX_VARINT + length);
    if (room == NULL) return;
    char *at = put_prefix(put_prefix(room, number, length), WEIR_KEY_VALUE_KEY, key.len);
    at = put_prefix(put_part(at, key, end), WEIR_KEY_VALUE_VALUE, any);
    out->len += put_part(put_prefix(at, WEIR_ANY_STRING, text.len), text, end) - room;
}

/* Writes the members of the object that is open, and says whether any names a metric. */
static bool write_members(weir_json_reader *json, weir_writer *out, uint32_t number)
{
    for (bool names_metric = false;;) {
        for (weir_str key, text; take_plain_member(json, &key, &text);) {
            names_metric |= weir_hec_names_metric(key);
            write_plain_member(out, number, key, text, json->end);
        }
        weir_json_value key, value;
        if (!weir_json_next_member(json, &key, &value)) return names_metric;
        size_t member = weir_pb_begin(out, number);
        size_t name = weir_pb_begin(out, WEIR_KEY_VALUE_KEY);
        weir_json_write_unescaped(out, &key);
        names_metric |= weir_hec_names_metric(weir_str_skip(weir_writer_str(out), name));
        weir_pb_end(out, name);
        write_value(json, out, WEIR_KEY_VALUE_VALUE, &value);
        weir_pb_end(out, member);
    }
}

/* ---- Events. WEIR_INVALID means a bad event, whose code has been set. ---- */

static weir_status refuse(decoder *d, weir_hec_code code, const char *reason)
{
    d->out->code = code;
    return weir_fail(d->err, WEIR_INVALID, "%s", reason);
}

static weir_status check_json(decoder *d)
{
    if (WEIR_LIKELY(d->json.fault == NULL)) return WEIR_OK;
    d->out->code = WEIR_HEC_INVALID_FORMAT;
    return weir_json_status(&d->json, d->err);
}

/* Makes a string's `text` its content. */
static weir_status unescape(decoder *d, weir_json_value *string)
{
    if (WEIR_LIKELY(!string->escaped)) return WEIR_OK;
    char *content = weir_arena_alloc(&d->arena, string->text.len, 1);
    if (content == NULL) return weir_fail_memory(d->err);
    string->text = (weir_str){content, weir_json_unescape(string, content)};
    string->escaped = false;
    return WEIR_OK;
}

/* Of a key that is repeated the last counts, so what the earlier one wrote is taken out. */
static void restart_extent(weir_writer *out, extent *part, extent *other)
{
    size_t length = part->end - part->start;
    if (length > 0) {
        memmove(out->buf->data + part->start, out->buf->data + part->end, out->len - part->end);
        out->len -= length;
        if (other->start >= part->end)
            *other = (extent){other->start - length, other->end - length};
    }
    part->start = out->len;
}

static weir_status read_fields(decoder *d, event *e, const weir_json_value *value)
{
    if (value->kind != WEIR_JSON_OBJECT && value->kind != WEIR_JSON_NULL)
        return refuse(d, WEIR_HEC_INVALID_FIELDS, "'fields' must be an object");
    weir_writer *out = &d->logs.records;
    restart_extent(out, &e->fields, &e->body);
    e->names_metric =
        value->kind == WEIR_JSON_OBJECT && write_members(&d->json, out, WEIR_LOG_RECORD_ATTRIBUTES);
    e->fields.end = out->len;
    return WEIR_OK;
}

static WEIR_ALWAYS_INLINE weir_status read_metadata(decoder *d, weir_json_value *value,
                                                    weir_str *out)
{
    if (value->kind == WEIR_JSON_NULL) return WEIR_OK;
    if (value->kind != WEIR_JSON_STRING)
        return refuse(d, WEIR_HEC_INVALID_FORMAT,
                      "'host', 'source', 'sourcetype' and 'index' must be strings");
    WEIR_TRY(unescape(d, value));
    *out = value->text;
    return WEIR_OK;
}

static weir_status read_member(decoder *d, event *e, weir_str key, weir_json_value *value)
{
    if (weir_str_is(key, "event")) {
        weir_writer *out = &d->logs.records;
        restart_extent(out, &e->body, &e->fields);
        write_value(&d->json, out, WEIR_LOG_RECORD_BODY, value);
        e->body.end = out->len;
        e->content = *value;
        return WEIR_OK;
    }
    if (weir_str_is(key, "fields")) return read_fields(d, e, value);
    if (weir_str_is(key, "time")) {
        if (value->kind < WEIR_JSON_NUMBER || weir_hec_parse_time(value->text, &e->time_ns))
            return WEIR_OK;
        return refuse(d, WEIR_HEC_INVALID_FORMAT, "'time' must be seconds since 1970");
    }
    if (weir_str_is(key, "host")) return read_metadata(d, value, &e->metadata[WEIR_HEC_HOST]);
    if (weir_str_is(key, "source")) return read_metadata(d, value, &e->metadata[WEIR_HEC_SOURCE]);
    if (weir_str_is(key, "index")) return read_metadata(d, value, &e->metadata[WEIR_HEC_INDEX]);
    if (weir_str_is(key, "sourcetype"))
        return read_metadata(d, value, &e->metadata[WEIR_HEC_SOURCETYPE]);
    weir_json_skip(&d->json, value);
    return WEIR_OK;
}

static weir_status add_metrics(decoder *d, const event *e)
{
    weir_writer *log = &d->logs.records;
    if (log->failed) return weir_fail_memory(d->err);
    weir_str fields = {log->buf->data + e->fields.start, e->fields.end - e->fields.start};
    weir_status status =
        weir_hec_write_gauges(fields, e->time_ns, &d->scratch, &d->metrics, d->err);
    log->len = d->logs.grouped;
    if (status == WEIR_INVALID) d->out->code = WEIR_HEC_INVALID_FIELDS;
    return status == WEIR_OK ? weir_hec_grouper_add(&d->metrics, e->metadata, d->err) : status;
}

static weir_status read_event(decoder *d, const weir_json_value *opened)
{
    if (opened->kind != WEIR_JSON_OBJECT)
        return refuse(d, WEIR_HEC_INVALID_FORMAT, "an event must be a JSON object");
    weir_writer *out = &d->logs.records;
    size_t record = weir_pb_begin(out, WEIR_SCOPE_GROUP_RECORDS);
    event e = {.time_ns = d->config->default_time_ns};
    d->json.max_depth = d->json.depth + d->config->max_depth;
    for (;;) {
        weir_json_value key = {WEIR_JSON_STRING}, value = {WEIR_JSON_STRING};
        if (!take_plain_member(&d->json, &key.text, &value.text) &&
            !weir_json_next_member(&d->json, &key, &value))
            break;
        WEIR_TRY(unescape(d, &key));
        WEIR_TRY(read_member(d, &e, key.text, &value));
    }
    WEIR_TRY(check_json(d));

    /* An event with content of its own stays a log, whatever its fields are called. */
    bool is_absent = e.content.kind == WEIR_JSON_NULL;
    bool is_blank = e.content.kind == WEIR_JSON_STRING && e.content.text.len == 0;
    if (e.names_metric && (is_absent || is_blank || weir_str_is(e.content.text, "metric"))) {
        WEIR_TRY(add_metrics(d, &e));
    } else {
        if (is_absent) return refuse(d, WEIR_HEC_EVENT_REQUIRED, "it has no 'event'");
        if (is_blank) return refuse(d, WEIR_HEC_EVENT_BLANK, "its 'event' is empty");
        if (e.time_ns != 0) weir_pb_write_fixed64(out, WEIR_LOG_RECORD_TIME, e.time_ns);
        weir_pb_end(out, record);
        WEIR_TRY(weir_hec_grouper_add(&d->logs, e.metadata, d->err));
    }
    d->out->events++;
    return WEIR_OK;
}

/* Files that were joined into one body may each start with a byte order mark. */
static bool has_more(weir_json_reader *json)
{
    if (!weir_json_more(json)) return false;
    json->at = weir_utf8_skip_bom((weir_str){json->at, (size_t)(json->end - json->at)}).ptr;
    return weir_json_more(json);
}

static weir_status read_events(decoder *d, weir_str body)
{
    d->json = weir_json_reader_on(body, 2); /* An array and an event, which sets its own limit. */
    for (weir_json_value top; has_more(&d->json) && weir_json_read(&d->json, &top);) {
        if (top.kind != WEIR_JSON_ARRAY)
            WEIR_TRY(read_event(d, &top));
        else
            for (weir_json_value element; weir_json_next_element(&d->json, &element);)
                WEIR_TRY(read_event(d, &element));
    }
    return check_json(d);
}

static weir_status add_text(decoder *d, weir_str text)
{
    if (text.len == 0) return WEIR_OK;
    weir_writer *out = &d->logs.records;
    uint64_t time_ns = d->config->default_time_ns;
    weir_pb_write_prefix(out, WEIR_SCOPE_GROUP_RECORDS,
                         text_value_size(text) + (time_ns != 0 ? 1 + sizeof time_ns : 0));
    if (time_ns != 0) weir_pb_write_fixed64(out, WEIR_LOG_RECORD_TIME, time_ns);
    write_text_value(out, WEIR_LOG_RECORD_BODY, text);
    d->out->events++;
    return weir_hec_grouper_check(&d->logs, d->err);
}

static weir_status read_text(decoder *d, weir_str body, bool split_lines)
{
    body = weir_utf8_skip_bom(body);
    if (!split_lines) WEIR_TRY(add_text(d, body));
    while (split_lines && body.len > 0) {
        weir_str line = weir_str_cut(&body, '\n');
        line.len -= weir_str_ends_with(line, WEIR_STR("\r"));
        WEIR_TRY(add_text(d, line));
    }
    if (d->out->events == 0) return WEIR_OK;
    return weir_hec_grouper_add(&d->logs, (weir_str[WEIR_HEC_METADATA_COUNT]){{0}}, d->err);
}

/* ---- Whole bodies ---- */

/* Makes `*body` valid UTF-8, since a destination may refuse a whole batch for one bad string. */
static weir_status begin(decoder *d, weir_str *body, const weir_hec_decode_config *config,
                         weir_pool *pool, weir_hec_decoded *out, weir_error *err)
{
    *out = (weir_hec_decoded){.repaired = !weir_utf8_is_valid(*body)};
    *d = (decoder){
        .config = config,
        .logs = weir_hec_grouper_on(pool, config),
        .metrics = weir_hec_grouper_on(pool, config),
        .repaired_body = weir_writer_on(pool),
        .scratch = weir_writer_on(pool),
        .arena = weir_arena_on(pool),
        .out = out,
        .err = err,
    };
    if (weir_str_starts_with(*body, WEIR_STR("\xff\xfe")) ||
        weir_str_starts_with(*body, WEIR_STR("\xfe\xff"))) {
        out->repaired = false; /* A repair would leave nothing but the ASCII. */
        return refuse(d, WEIR_HEC_INVALID_FORMAT, "the body is UTF-16; send it as UTF-8");
    }
    if (out->repaired) {
        weir_utf8_write_repaired(&d->repaired_body, *body);
        *body = weir_writer_str(&d->repaired_body);
    }
    weir_writer_reserve(&d->logs.records, body->len + body->len / 8); /* Nearly always enough. */
    return d->repaired_body.failed || d->logs.records.failed ? weir_fail_memory(err) : WEIR_OK;
}

static weir_status finish(decoder *d, weir_status status)
{
    weir_hec_decoded *out = d->out;
    if (status == WEIR_INVALID)
        status = weir_fail_within(d->err, WEIR_OK, "event %" PRIu64, out->events);
    if (status == WEIR_OK)
        status = weir_hec_grouper_finish(&d->logs, WEIR_LOGS, &out->logs, d->err);
    if (status == WEIR_OK)
        status = weir_hec_grouper_finish(&d->metrics, WEIR_METRICS, &out->metrics, d->err);
    if (status != WEIR_OK) {
        weir_batch_unref(out->logs);
        *out = (weir_hec_decoded){0};
    } else if (out->events == 0 && out->code == WEIR_HEC_SUCCESS) {
        refuse(d, WEIR_HEC_NO_DATA, "the body has no events");
    }

    weir_hec_grouper_release(&d->logs);
    weir_hec_grouper_release(&d->metrics);
    weir_writer_release(&d->repaired_body);
    weir_writer_release(&d->scratch);
    weir_arena_release(&d->arena);
    return status;
}

weir_status weir_hec_decode_events(weir_str body, const weir_hec_decode_config *config,
                                   weir_pool *pool, weir_hec_decoded *out, weir_error *err)
{
    decoder d;
    weir_status status = begin(&d, &body, config, pool, out, err);
    return finish(&d, status == WEIR_OK ? read_events(&d, body) : status);
}

weir_status weir_hec_decode_raw(weir_str body, bool split_lines,
                                const weir_hec_decode_config *config, weir_pool *pool,
                                weir_hec_decoded *out, weir_error *err)
{
    decoder d;
    weir_status status = begin(&d, &body, config, pool, out, err);
    return finish(&d, status == WEIR_OK ? read_text(&d, body, split_lines) : status);
}

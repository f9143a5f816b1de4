#include "formats/syslog/decode.h"

#include "base/utf8.h"
#include "formats/syslog/message.h"
#include "pdata/any_value.h"
#include "pdata/otlp/otlp_batch.h"

enum { SEVERITIES = 8 };

static const struct {
    uint8_t number;
    const char *text[2]; /* For each naming. */
} severities[SEVERITIES] = {
    {21, {"FATAL", "emerg"}}, {19, {"ERROR3", "alert"}}, {18, {"ERROR2", "crit"}},
    {17, {"ERROR", "err"}},   {13, {"WARN", "warning"}}, {10, {"INFO2", "notice"}},
    {9, {"INFO", "info"}},    {5, {"DEBUG", "debug"}},
};

static const char *const facilities[] = {
    "kern",   "user",   "mail",     "daemon", "auth",   "syslog",   "lpr",     "news",
    "uucp",   "cron",   "authpriv", "ftp",    "ntp",    "security", "console", "solaris-cron",
    "local0", "local1", "local2",   "local3", "local4", "local5",   "local6",  "local7",
};

/* ---- Time ---- */

/* Zones change only on a quarter of an hour, so one answer serves all the times within one. */
static int64_t zone_offset_seconds(weir_syslog_decoder *decoder, int64_t local_seconds)
{
    enum { PERIOD_SECONDS = 15 * 60 };
    if (decoder->zone == NULL) return 0;
    if (decoder->known_period != local_seconds / PERIOD_SECONDS) {
        decoder->known_period = local_seconds / PERIOD_SECONDS;
        decoder->known_offset_seconds = decoder->zone(local_seconds - decoder->zone(local_seconds));
    }
    return decoder->known_offset_seconds;
}

/* A time with no year is the latest that is not far ahead: clocks are wrong by days, and December's
 * messages arrive in January. 0 stands for unknown. */
static int64_t time_of(weir_syslog_decoder *decoder, const weir_syslog_message *m, int64_t now_ns)
{
    enum { MAX_SECONDS_AHEAD = 31 * 24 * 3600, SECOND_NS = 1000000000 };
    weir_civil_time time = m->local_time;
    if (time.month == 0) return m->time_ns;

    int64_t latest_ns = now_ns + (int64_t)MAX_SECONDS_AHEAD * SECOND_NS, local_ns = 0;
    bool has_year = time.year != 0;
    if (!has_year) time.year = weir_time_to_civil(latest_ns).year;
    bool exists = weir_time_from_civil(time, &local_ns);
    if (!has_year && (!exists || local_ns > latest_ns)) {
        time.year--;
        exists = weir_time_from_civil(time, &local_ns);
    }
    int64_t offset_ns = zone_offset_seconds(decoder, local_ns / SECOND_NS) * SECOND_NS, utc_ns;
    return exists && !__builtin_sub_overflow(local_ns, offset_ns, &utc_ns) ? utc_ns : 0;
}

/* ---- Attributes ---- */

static void put_text(weir_writer *out, const char *key, weir_str text)
{
    if (text.len > 0)
        weir_key_value_write(out, WEIR_LOG_RECORD_ATTRIBUTES, weir_str_of(key),
                             weir_value_bytes(WEIR_TYPE_STRING, text));
}

static void put_integer(weir_writer *out, const char *key, int64_t integer)
{
    weir_key_value_write(out, WEIR_LOG_RECORD_ATTRIBUTES, weir_str_of(key),
                         weir_value_integer(WEIR_TYPE_INT, integer));
}

/* Writes an AnyValue as field `number`. */
static void put_unescaped(weir_writer *out, uint32_t number, weir_str text, const char *escapes)
{
    size_t value = weir_pb_begin(out, number), string = weir_pb_begin(out, WEIR_ANY_STRING);
    weir_syslog_write_unescaped(out, text, escapes);
    weir_pb_end(out, string);
    weir_pb_end(out, value);
}

/* Opens a KeyValue whose value is a map. */
typedef struct open_map {
    size_t pair, value, members;
} open_map;

static open_map begin_map(weir_writer *out, uint32_t number, weir_str key)
{
    open_map map = {.pair = weir_pb_begin(out, number)};
    weir_pb_write_bytes(out, WEIR_KEY_VALUE_KEY, key);
    map.value = weir_pb_begin(out, WEIR_KEY_VALUE_VALUE);
    map.members = weir_pb_begin(out, WEIR_ANY_MAP);
    return map;
}

static void end_map(weir_writer *out, open_map map)
{
    weir_pb_end(out, map.members);
    weir_pb_end(out, map.value);
    weir_pb_end(out, map.pair);
}

/* Names may repeat in a message and not in a record, so parameters are gathered first. One that
 * has been written loses its name. */
typedef struct parameter_list {
    weir_syslog_parameter items[WEIR_SYSLOG_MAX_PARAMETERS];
    size_t count;
} parameter_list;

/* Returns how many had no room. */
static size_t gather(parameter_list *list, weir_str text,
                     bool (*next)(weir_str *, weir_syslog_parameter *))
{
    size_t found = 0;
    for (weir_syslog_parameter parameter = {0}; next(&text, &parameter); found++)
        if (found < WEIR_SYSLOG_MAX_PARAMETERS) list->items[found] = parameter;
    list->count = WEIR_MIN(found, WEIR_SYSLOG_MAX_PARAMETERS);
    return found - list->count;
}

/* The index of the next parameter with the same name as the one at `index`, or the count. */
static size_t next_repeat(const parameter_list *list, size_t index)
{
    const weir_syslog_parameter *first = &list->items[index];
    for (index++; index < list->count; index++) {
        if (weir_str_equal(list->items[index].name, first->name) &&
            weir_str_equal(list->items[index].element, first->element))
            break;
    }
    return index;
}

/* A KeyValue's value: that of a parameter, or an array if its name repeats. */
static void put_values(weir_writer *out, parameter_list *list, size_t index, const char *escapes)
{
    if (next_repeat(list, index) == list->count) {
        put_unescaped(out, WEIR_KEY_VALUE_VALUE, list->items[index].value, escapes);
        return;
    }
    size_t value = weir_pb_begin(out, WEIR_KEY_VALUE_VALUE);
    size_t array = weir_pb_begin(out, WEIR_ANY_ARRAY);
    for (size_t next; index < list->count; index = next) {
        next = next_repeat(list, index);
        put_unescaped(out, WEIR_LIST_VALUES, list->items[index].value, escapes);
        list->items[index].name.len = 0;
    }
    weir_pb_end(out, array);
    weir_pb_end(out, value);
}

/* ---- df_engine's names ---- */

static size_t put_flat_parameters(weir_writer *out, weir_str structured_data)
{
    parameter_list list;
    size_t dropped = gather(&list, structured_data, weir_syslog_next_parameter);
    for (size_t i = 0; i < list.count; i++) {
        if (list.items[i].name.len == 0) continue;
        size_t pair = weir_pb_begin(out, WEIR_LOG_RECORD_ATTRIBUTES);
        size_t key = weir_pb_begin(out, WEIR_KEY_VALUE_KEY);
        weir_write_text(out, "syslog.structured_data.");
        weir_write_str(out, list.items[i].element);
        weir_write_byte(out, '.');
        weir_write_str(out, list.items[i].name);
        weir_pb_end(out, key);
        put_values(out, &list, i, WEIR_SYSLOG_ESCAPES);
        weir_pb_end(out, pair);
    }
    return dropped;
}

/* An extension must not pass for a part of the header. */
static bool is_reserved(weir_str key)
{
    return weir_str_starts_with(key, WEIR_STR("syslog.")) ||
           weir_str_starts_with(key, WEIR_STR("cef.")) || weir_str_is(key, "input.format");
}

static size_t put_cef(weir_writer *out, const weir_cef *cef)
{
    static const char *const keys[WEIR_CEF_HEADER_FIELDS] = {
        "cef.device_vendor",         "cef.device_product", "cef.device_version",
        "cef.device_event_class_id", "cef.name",           "cef.severity",
    };
    put_integer(out, "cef.version", cef->version);
    for (size_t i = 0; i < WEIR_CEF_HEADER_FIELDS; i++) {
        size_t pair = weir_pb_begin(out, WEIR_LOG_RECORD_ATTRIBUTES);
        weir_pb_write_bytes(out, WEIR_KEY_VALUE_KEY, weir_str_of(keys[i]));
        put_unescaped(out, WEIR_KEY_VALUE_VALUE, cef->fields[i], WEIR_CEF_HEADER_ESCAPES);
        weir_pb_end(out, pair);
    }
    parameter_list list;
    size_t dropped = gather(&list, cef->extensions, weir_cef_next_extension);
    for (size_t i = 0; i < list.count; i++) {
        weir_str name = list.items[i].name;
        dropped += is_reserved(name);
        if (name.len == 0 || is_reserved(name)) continue;
        size_t pair = weir_pb_begin(out, WEIR_LOG_RECORD_ATTRIBUTES);
        weir_pb_write_bytes(out, WEIR_KEY_VALUE_KEY, name);
        put_values(out, &list, i, WEIR_CEF_EXTENSION_ESCAPES);
        weir_pb_end(out, pair);
    }
    return dropped;
}

/* This and put_as_collector return how many attributes were left out. */
static size_t put_as_df_engine(weir_writer *out, const weir_syslog_message *m)
{
    static const char *const formats[][2] = {
        [WEIR_SYSLOG_RFC3164] = {"rfc3164", "cef_rfc3164"},
        [WEIR_SYSLOG_RFC5424] = {"rfc5424", "cef_rfc5424"},
        [WEIR_SYSLOG_NO_HEADER] = {"", "cef"},
    };
    bool is_rfc5424 = m->header == WEIR_SYSLOG_RFC5424;
    if (is_rfc5424) put_integer(out, "syslog.version", m->version);
    if (m->priority != WEIR_SYSLOG_NO_PRIORITY) {
        put_integer(out, "syslog.facility", m->priority / SEVERITIES);
        put_integer(out, "syslog.severity", m->priority % SEVERITIES);
    }
    put_text(out, "syslog.host_name", m->host);
    put_text(out, "syslog.tag", m->tag);
    put_text(out, "syslog.app_name", m->app);
    if (is_rfc5424) put_text(out, "syslog.process_id_str", m->process);
    int64_t process;
    if (weir_str_to_i64(m->process, &process)) put_integer(out, "syslog.process_id", process);
    put_text(out, "syslog.msg_id", m->message_id);
    put_text(out, "syslog.structured_data", m->structured_data);
    size_t dropped = put_flat_parameters(out, m->structured_data);
    put_text(out, is_rfc5424 ? "syslog.message" : "syslog.content", m->text);
    if (m->has_cef) dropped += put_cef(out, &m->cef);
    put_text(out, "input.format", weir_str_of(formats[m->header][m->has_cef]));
    return dropped;
}

/* ---- The Collector's names ---- */

/* A map of the parameters that have the element of the one at `first`, which then lose it. */
static void put_element(weir_writer *out, parameter_list *list, size_t first)
{
    weir_str element = list->items[first].element;
    open_map map = begin_map(out, WEIR_LIST_VALUES, element);
    for (size_t i = first; i < list->count; i++) {
        if (!weir_str_equal(list->items[i].element, element)) continue;
        if (list->items[i].name.len > 0) {
            size_t pair = weir_pb_begin(out, WEIR_LIST_VALUES);
            weir_pb_write_bytes(out, WEIR_KEY_VALUE_KEY, list->items[i].name);
            put_values(out, list, i, WEIR_SYSLOG_ESCAPES);
            weir_pb_end(out, pair);
        }
        list->items[i].element.len = 0;
    }
    end_map(out, map);
}

static size_t put_as_collector(weir_writer *out, const weir_syslog_message *m)
{
    if (m->priority != WEIR_SYSLOG_NO_PRIORITY) {
        put_integer(out, "priority", m->priority);
        put_integer(out, "facility", m->priority / SEVERITIES);
        put_text(out, "facility_text", weir_str_of(facilities[m->priority / SEVERITIES]));
    }
    if (m->header == WEIR_SYSLOG_RFC5424) put_integer(out, "version", m->version);
    put_text(out, "hostname", m->host);
    put_text(out, "appname", m->app);
    put_text(out, "proc_id", m->process);
    put_text(out, "msg_id", m->message_id);
    put_text(out, "message", m->text);
    if (m->structured_data.len == 0) return 0;

    parameter_list list;
    size_t dropped = gather(&list, m->structured_data, weir_syslog_next_parameter);
    open_map map = begin_map(out, WEIR_LOG_RECORD_ATTRIBUTES, WEIR_STR("structured_data"));
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].element.len > 0) put_element(out, &list, i);
    end_map(out, map);
    return dropped;
}

/* ---- Records ---- */

/* Returns whether the record holds all of the line without a body. */
static bool put_message(weir_syslog_decoder *decoder, const weir_syslog_message *m, uint64_t now_ns)
{
    weir_writer *out = &decoder->request;
    int64_t time_ns = time_of(decoder, m, (int64_t)now_ns);
    if (time_ns > 0) weir_pb_write_fixed64(out, WEIR_LOG_RECORD_TIME, (uint64_t)time_ns);
    if (m->priority != WEIR_SYSLOG_NO_PRIORITY) {
        int severity = m->priority % SEVERITIES;
        weir_pb_write_varint(out, WEIR_LOG_RECORD_SEVERITY_NUMBER, severities[severity].number);
        weir_pb_write_bytes(out, WEIR_LOG_RECORD_SEVERITY_TEXT,
                            weir_str_of(severities[severity].text[decoder->naming]));
    }
    bool as_collector = decoder->naming == WEIR_SYSLOG_AS_COLLECTOR;
    size_t dropped = as_collector ? put_as_collector(out, m) : put_as_df_engine(out, m);
    if (dropped > 0) weir_pb_write_varint(out, WEIR_LOG_RECORD_DROPPED_ATTRIBUTES, dropped);
    return m->complete && dropped == 0 && !as_collector;
}

/* Without the line ends and terminator that senders add, and in valid UTF-8. */
static weir_str clean(weir_syslog_decoder *decoder, weir_str line)
{
    static const char ends[] = {'\n', '\r', '\0'};
    while (line.len > 0 && memchr(ends, line.ptr[line.len - 1], sizeof ends) != NULL)
        line.len--;
    if (weir_utf8_is_valid(line)) return line;
    decoder->repaired.len = 0;
    weir_utf8_write_repaired(&decoder->repaired, line);
    decoder->request.failed |= decoder->repaired.failed;
    return decoder->repaired.failed ? WEIR_STR(WEIR_UTF8_REPLACEMENT)
                                    : weir_writer_str(&decoder->repaired);
}

bool weir_syslog_decode(weir_syslog_decoder *decoder, weir_syslog_frame frame, uint64_t now_ns)
{
    weir_writer *out = &decoder->request;
    weir_str line = clean(decoder, frame.bytes);
    if (line.len == 0) return true;
    if (decoder->records++ == 0) {
        decoder->resource_mark = weir_pb_begin(out, WEIR_REQUEST_RESOURCES);
        decoder->scope_mark = weir_pb_begin(out, WEIR_RESOURCE_GROUP_SCOPES);
    }
    weir_syslog_message message = {0};
    if (!frame.continues) message = weir_syslog_parse(line);

    size_t record = weir_pb_begin(out, WEIR_SCOPE_GROUP_RECORDS);
    if (frame.continues || !put_message(decoder, &message, now_ns))
        weir_any_value_write(out, WEIR_LOG_RECORD_BODY, weir_value_bytes(WEIR_TYPE_STRING, line));
    weir_pb_write_fixed64(out, WEIR_LOG_RECORD_OBSERVED_TIME, now_ns);
    weir_pb_end(out, record);
    return message.complete;
}

weir_status weir_syslog_decoder_finish(weir_syslog_decoder *decoder, weir_batch **out,
                                       weir_error *err)
{
    weir_pb_end(&decoder->request, decoder->scope_mark);
    weir_pb_end(&decoder->request, decoder->resource_mark);
    weir_writer_release(&decoder->repaired);
    decoder->records = 0;
    return weir_otlp_batch_finish(&decoder->request, WEIR_LOGS, out, err);
}

weir_syslog_decoder weir_syslog_decoder_on(weir_pool *pool, weir_syslog_naming naming,
                                           weir_time_zone *zone)
{
    return (weir_syslog_decoder){.naming = naming,
                                 .zone = zone,
                                 .request = weir_writer_on(pool),
                                 .repaired = weir_writer_on(pool),
                                 .known_period = INT64_MIN};
}

void weir_syslog_decoder_release(weir_syslog_decoder *decoder)
{
    weir_writer_release(&decoder->request);
    weir_writer_release(&decoder->repaired);
    decoder->records = 0;
}

#include "formats/syslog/message.h"

#include "base/utf8.h"

enum { MAX_PRIORITY = 191, MAX_TAG_BYTES = 128, MONTHS = 12, MONTH_NAME_BYTES = 3 };

static bool take(weir_str *rest, char wanted)
{
    if (rest->len == 0 || rest->ptr[0] != wanted) return false;
    *rest = weir_str_skip(*rest, 1);
    return true;
}

static bool take_number(weir_str *rest, size_t min_digits, size_t max_digits, int *out)
{
    size_t digits = 0;
    int number = 0;
    for (; digits < WEIR_MIN(rest->len, max_digits); digits++) {
        if (rest->ptr[digits] < '0' || rest->ptr[digits] > '9') break;
        number = number * 10 + (rest->ptr[digits] - '0');
    }
    if (digits < min_digits) return false;
    *rest = weir_str_skip(*rest, digits);
    *out = number;
    return true;
}

/* RFC 3164, section 4.3.3: a leading zero makes it no priority. */
static int take_priority(weir_str *line)
{
    weir_str rest = *line;
    int priority;
    if (!take(&rest, '<') || !take_number(&rest, 1, 3, &priority) || !take(&rest, '>') ||
        priority > MAX_PRIORITY || (line->ptr[1] == '0' && line->ptr[2] != '>'))
        return WEIR_SYSLOG_NO_PRIORITY;
    *line = rest;
    return priority;
}

bool weir_syslog_cut_escaped(weir_str *rest, char end, weir_str *out)
{
    size_t at = 0;
    while (at < rest->len && rest->ptr[at] != end)
        at += rest->ptr[at] == '\\' ? 2 : 1;
    *out = weir_str_head(*rest, at);
    *rest = weir_str_skip(*rest, at);
    return take(rest, end);
}

void weir_syslog_write_unescaped(weir_writer *writer, weir_str text, const char *escapes)
{
    for (const char *slash; text.len > 1 && (slash = memchr(text.ptr, '\\', text.len - 1));) {
        char next = slash[1];
        bool is_escape = next != '\0' && strchr(escapes, next) != NULL;
        weir_write(writer, text.ptr, slash - text.ptr + !is_escape);
        weir_write_byte(writer, is_escape && next == 'n'   ? '\n'
                                : is_escape && next == 'r' ? '\r'
                                                           : next);
        text = weir_str_skip(text, slash - text.ptr + 2);
    }
    weir_write_str(writer, text);
}

/* ---- RFC 5424 ---- */

static bool take_name(weir_str *rest, weir_str *name)
{
    size_t at = 0;
    while (at < rest->len && rest->ptr[at] > ' ' && rest->ptr[at] <= '~' &&
           strchr("=]\"", rest->ptr[at]) == NULL)
        at++;
    *name = weir_str_head(*rest, at);
    *rest = weir_str_skip(*rest, at);
    return at > 0;
}

/* Section 6.3. At a fault `*rest` is left as it was. */
bool weir_syslog_next_parameter(weir_str *rest, weir_syslog_parameter *parameter)
{
    weir_str at = *rest;
    bool was_open = parameter->name.len > 0;
    if (!was_open || take(&at, ']')) {
        if (!take(&at, '[') || !take_name(&at, &parameter->element)) return false;
        if (take(&at, ']')) {
            parameter->name = parameter->value = (weir_str){0};
            *rest = at;
            return true;
        }
    }
    weir_str name;
    if (!take(&at, ' ') || !take_name(&at, &name) || !take(&at, '=') || !take(&at, '"') ||
        !weir_syslog_cut_escaped(&at, '"', &parameter->value))
        return false;
    parameter->name = name;
    *rest = at;
    return true;
}

static bool take_structured_data(weir_str *rest, weir_str *out)
{
    if (take(rest, '-')) return true;
    weir_str whole = *rest;
    weir_syslog_parameter parameter = {0};
    while (weir_syslog_next_parameter(rest, &parameter))
        continue;
    if (parameter.name.len > 0 && !take(rest, ']')) return false;
    *out = weir_str_head(whole, whole.len - rest->len);
    return out->len > 0;
}

static bool take_field(weir_str *rest, weir_str *out)
{
    weir_str word = weir_str_cut(rest, ' ');
    if (!weir_str_is(word, "-")) *out = word;
    return word.len > 0;
}

static bool parse_rfc5424(weir_str rest, weir_syslog_message *m)
{
    weir_str time = {0};
    if (!take_number(&rest, 1, 3, &m->version) || m->version == 0 || !take(&rest, ' ') ||
        !take_field(&rest, &time) || (time.len > 0 && !weir_time_parse(time, &m->time_ns)) ||
        !take_field(&rest, &m->host) || !take_field(&rest, &m->app) ||
        !take_field(&rest, &m->process) || !take_field(&rest, &m->message_id) ||
        !take_structured_data(&rest, &m->structured_data) || (rest.len > 0 && !take(&rest, ' ')))
        return false;
    m->text = weir_utf8_skip_bom(rest);
    m->header = WEIR_SYSLOG_RFC5424;
    m->complete = true;
    return true;
}

/* ---- RFC 3164 ---- */

static bool take_month(weir_str *rest, int *month)
{
    static const char names[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    for (size_t i = 0; i < MONTHS; i++) {
        if (!weir_str_starts_with(*rest,
                                  (weir_str){names + i * MONTH_NAME_BYTES, MONTH_NAME_BYTES}))
            continue;
        *month = (int)i + 1;
        *rest = weir_str_skip(*rest, MONTH_NAME_BYTES);
        return true;
    }
    return false;
}

/* "Oct  1 22:14:15", where the day may be padded with a zero or not at all. Network devices add a
 * year after the day, a fraction, and a colon at the end. */
static bool take_local_time(weir_str *line, weir_civil_time *out)
{
    enum { LEAP_YEAR = 2000, FRACTION_DIGITS = 9 };
    weir_str rest = *line;
    weir_civil_time time = {0};
    if (!take_month(&rest, &time.month) || !take(&rest, ' ')) return false;
    take(&rest, ' ');
    if (!take_number(&rest, 1, 2, &time.day) || !take(&rest, ' ')) return false;
    if (take_number(&rest, 4, 4, &time.year) && !take(&rest, ' ')) return false;
    if (!take_number(&rest, 2, 2, &time.hour) || !take(&rest, ':') ||
        !take_number(&rest, 2, 2, &time.minute) || !take(&rest, ':') ||
        !take_number(&rest, 2, 2, &time.second))
        return false;
    if (take(&rest, '.')) {
        size_t before = rest.len;
        if (!take_number(&rest, 1, FRACTION_DIGITS, &time.nanosecond)) return false;
        for (size_t digits = before - rest.len; digits < FRACTION_DIGITS; digits++)
            time.nanosecond *= 10;
    }
    take(&rest, ':');
    if (rest.len > 0 && !take(&rest, ' ')) return false;

    weir_civil_time dated = time;
    if (dated.year == 0) dated.year = LEAP_YEAR;
    if (!weir_time_from_civil(dated, &(int64_t){0})) return false;
    *out = time;
    *line = rest;
    return true;
}

/* Relays such as rsyslog write RFC 3339 in its place. */
static bool take_zoned_time(weir_str *line, int64_t *time_ns)
{
    weir_str rest = *line, word = weir_str_cut(&rest, ' ');
    if (word.len < strlen("2006-01-02T15:04:05") || !weir_time_parse(word, time_ns)) return false;
    *line = rest;
    return true;
}

/* "app:" or "app[pid]:", as a word of its own. */
static bool take_tag(weir_str *line, weir_syslog_message *m)
{
    weir_str rest = *line, word = weir_str_cut(&rest, ' ');
    if (word.len < 2 || word.len > MAX_TAG_BYTES || word.ptr[word.len - 1] != ':') return false;
    m->app = m->tag = weir_str_head(word, word.len - 1);
    if (weir_str_ends_with(m->tag, WEIR_STR("]"))) {
        weir_str process = m->tag, app = weir_str_cut(&process, '[');
        if (process.len > 0) {
            m->app = app;
            m->process = weir_str_head(process, process.len - 1);
        }
    }
    *line = rest;
    return true;
}

static void parse_rfc3164(weir_str rest, weir_syslog_message *m)
{
    bool has_time = take_local_time(&rest, &m->local_time) || take_zoned_time(&rest, &m->time_ns);
    if (!take_tag(&rest, m) && has_time && !weir_str_starts_with(rest, WEIR_STR("CEF:"))) {
        m->host = weir_str_cut(&rest, ' ');
        take_tag(&rest, m);
    }
    m->text = rest;
    m->complete = has_time && m->priority != WEIR_SYSLOG_NO_PRIORITY;
}

weir_syslog_message weir_syslog_parse(weir_str line)
{
    weir_syslog_message m = {.priority = WEIR_SYSLOG_NO_PRIORITY};
    if (weir_cef_parse(line, &m.cef)) {
        m.header = WEIR_SYSLOG_NO_HEADER;
        m.has_cef = true;
        m.complete = !m.cef.has_stray_text;
        return m;
    }
    m.priority = take_priority(&line);
    if (m.priority == WEIR_SYSLOG_NO_PRIORITY || !parse_rfc5424(line, &m)) {
        m = (weir_syslog_message){.priority = m.priority};
        parse_rfc3164(line, &m);
    }
    /* A relay that took "CEF" for the tag has put a space after its colon. */
    bool tagged = weir_str_is(m.tag, "CEF");
    weir_str event = tagged ? weir_str_skip(line, m.tag.ptr - line.ptr) : m.text;
    m.has_cef = weir_cef_parse(event, &m.cef);
    if (m.has_cef) m.text = event;
    return m;
}

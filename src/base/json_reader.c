#include "base/json_reader.h"

#include "base/encoding.h"
#include "base/json_scan.h"
#include "base/number.h"
#include "base/utf8.h"

enum { END_OF_TEXT = -1, UNICODE_ESCAPE_BYTES = sizeof "\\u0000" - 1 };

static const char too_deep[] = "arrays and objects are nested too deeply";

static WEIR_COLD bool stop(weir_json_reader *reader, const char *at, const char *fault)
{
    reader->at = at;
    reader->fault = at == reader->end ? "the text ends too soon" : fault;
    return false;
}

/* Skips white space, and returns the next byte without taking it. */
static WEIR_ALWAYS_INLINE int peek(weir_json_reader *reader)
{
    for (; WEIR_LIKELY(reader->at < reader->end); reader->at++) {
        uint8_t c = (uint8_t)*reader->at;
        if (WEIR_LIKELY(c > ' ') || (c != ' ' && c != '\n' && c != '\r' && c != '\t')) return c;
    }
    return END_OF_TEXT;
}

/* The code unit of the \u escape at `at`, or -1. */
static int unicode_escape(const char *at, const char *end)
{
    char bytes[2];
    if (end - at < UNICODE_ESCAPE_BYTES || at[0] != '\\' || at[1] != 'u' ||
        !weir_hex_decode((weir_str){at + 2, 4}, bytes))
        return -1;
    return (uint8_t)bytes[0] << 8 | (uint8_t)bytes[1];
}

/* What a backslash and `letter` stand for, or 0. */
static char short_escape(char letter)
{
    switch (letter) {
    case '"':
    case '\\':
    case '/': return letter;
    case 'b': return '\b';
    case 'f': return '\f';
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    }
    return 0;
}

static WEIR_ALWAYS_INLINE bool read_string(weir_json_reader *reader, weir_json_value *value)
{
    const char *first = reader->at + 1, *at = first, *end = reader->end;
    bool escaped = false;
    for (;; escaped = true) {
        at = weir_json_find_special(at, end);
        if (WEIR_LIKELY(at < end && *at == '"')) break;
        if (at == end || *at != '\\')
            return stop(reader, at, "a control character in a string must be escaped");
        if (end - at >= 2 && short_escape(at[1]) != 0)
            at += 2;
        else if (unicode_escape(at, end) >= 0)
            at += UNICODE_ESCAPE_BYTES;
        else
            return stop(reader, at, "invalid escape in a string");
    }
    *value = (weir_json_value){WEIR_JSON_STRING, .escaped = escaped,
                               .text = {first, (size_t)(at - first)}};
    reader->at = at + 1;
    return true;
}

/* False if there are none. */
static bool skip_digits(const char **at, const char *end)
{
    const char *first = *at;
    while (*at < end && (uint8_t)(**at - '0') < 10)
        ++*at;
    return *at > first;
}

static bool read_number(weir_json_reader *reader, weir_json_value *value)
{
    const char *first = reader->at, *end = reader->end;
    const char *digits = first + (*first == '-'), *at = digits;
    bool valid = skip_digits(&at, end) && (*digits != '0' || at == digits + 1);
    const char *integer_end = at;
    if (valid && at < end && *at == '.') {
        at++;
        valid = skip_digits(&at, end);
    }
    if (valid && at < end && (*at == 'e' || *at == 'E')) {
        at++;
        if (at < end && (*at == '+' || *at == '-')) at++;
        valid = skip_digits(&at, end);
    }
    if (!valid) return stop(reader, first, "invalid number");
    *value = (weir_json_value){WEIR_JSON_NUMBER, .integral = at == integer_end,
                               .text = {first, (size_t)(at - first)}};
    reader->at = at;
    return true;
}

static bool read_word(weir_json_reader *reader, weir_str word, weir_json_kind kind,
                      weir_json_value *value)
{
    weir_str rest = {reader->at, (size_t)(reader->end - reader->at)};
    if (!weir_str_starts_with(rest, word)) return stop(reader, reader->at, "expected a value");
    *value = (weir_json_value){kind, .text = weir_str_head(rest, word.len)};
    reader->at += word.len;
    return true;
}

static WEIR_ALWAYS_INLINE bool read_value(weir_json_reader *reader, weir_json_value *value)
{
    int c = peek(reader);
    if (c == '"') return read_string(reader, value);
    if (c == '{' || c == '[') {
        if (reader->depth >= reader->max_depth) return stop(reader, reader->at, too_deep);
        reader->depth++;
        reader->opened = true;
        *value = (weir_json_value){c == '{' ? WEIR_JSON_OBJECT : WEIR_JSON_ARRAY,
                                   .text = {reader->at++, 1}};
        return true;
    }
    if (c == '-' || (c >= '0' && c <= '9')) return read_number(reader, value);
    if (c == 't') return read_word(reader, WEIR_STR("true"), WEIR_JSON_TRUE, value);
    if (c == 'f') return read_word(reader, WEIR_STR("false"), WEIR_JSON_FALSE, value);
    return read_word(reader, WEIR_STR("null"), WEIR_JSON_NULL, value);
}

bool weir_json_read(weir_json_reader *reader, weir_json_value *value)
{
    return reader->fault == NULL && read_value(reader, value);
}

bool weir_json_more(weir_json_reader *reader)
{
    return reader->fault == NULL && peek(reader) != END_OF_TEXT;
}

/* Takes the comma before a member, or else the closing bracket. */
static WEIR_ALWAYS_INLINE bool has_member(weir_json_reader *reader, char closing)
{
    if (WEIR_UNLIKELY(reader->fault != NULL)) return false;
    bool first = reader->opened;
    reader->opened = false;
    int c = peek(reader);
    if (c == closing) {
        reader->at++;
        reader->depth--;
        return false;
    }
    if (first) return true;
    if (c != ',')
        return stop(reader, reader->at,
                    closing == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
    reader->at++;
    return true;
}

bool weir_json_next_member(weir_json_reader *reader, weir_json_value *key, weir_json_value *value)
{
    if (!has_member(reader, '}')) return false;
    if (peek(reader) != '"') return stop(reader, reader->at, "expected a key in double quotes");
    if (!read_string(reader, key)) return false;
    if (peek(reader) != ':') return stop(reader, reader->at, "expected ':'");
    reader->at++;
    return read_value(reader, value);
}

bool weir_json_next_element(weir_json_reader *reader, weir_json_value *value)
{
    return has_member(reader, ']') && read_value(reader, value);
}

void weir_json_skip(weir_json_reader *reader, weir_json_value *value)
{
    if (value->kind < WEIR_JSON_ARRAY) return;
    weir_json_value key, member;
    while (value->kind == WEIR_JSON_OBJECT ? weir_json_next_member(reader, &key, &member)
                                           : weir_json_next_element(reader, &member))
        weir_json_skip(reader, &member);
    value->text.len = (size_t)(reader->at - value->text.ptr);
}

weir_status weir_json_status(const weir_json_reader *reader, weir_error *err)
{
    if (reader->fault == NULL) return WEIR_OK;
    size_t line = 1, column = 1;
    for (const char *at = reader->start; at < reader->at; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xc0) != 0x80);
    }
    if (reader->fault == too_deep)
        weir_fail(err, WEIR_INVALID, "%s; the limit is %u", too_deep, reader->max_depth);
    else
        weir_fail(err, WEIR_INVALID, "%s", reader->fault);
    return weir_fail_within(err, WEIR_INVALID, "invalid JSON at line %zu, column %zu", line,
                            column);
}

weir_status weir_json_finish(weir_json_reader *reader, weir_error *err)
{
    if (weir_json_more(reader)) stop(reader, reader->at, "unexpected text after the value");
    return weir_json_status(reader, err);
}

const char *weir_json_kind_name(weir_json_kind kind)
{
    static const char *const names[] = {"null",     "false",    "true",     "a number",
                                        "a string", "an array", "an object"};
    return names[kind];
}

/* Takes the \u escape at `*at`, and the next one if they are a surrogate pair. */
static uint32_t take_code_point(const char **at, const char *end)
{
    int unit = unicode_escape(*at, end);
    *at += UNICODE_ESCAPE_BYTES;
    if (unit < 0xd800 || unit > 0xdfff) return (uint32_t)unit;
    int low = unicode_escape(*at, end);
    if (unit > 0xdbff || low < 0xdc00 || low > 0xdfff) return 0xfffd;
    *at += UNICODE_ESCAPE_BYTES;
    return (uint32_t)(0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00));
}

size_t weir_json_unescape(const weir_json_value *string, char *out)
{
    const char *at = string->text.ptr, *end = at + string->text.len;
    char *next = out;
    for (;;) {
        const char *escape = string->escaped ? weir_json_find_special(at, end) : end;
        next = mempcpy(next, at, (size_t)(escape - at));
        at = escape;
        if (at == end) return (size_t)(next - out);
        if (at[1] == 'u') {
            next = weir_utf8_put(next, take_code_point(&at, end));
        } else {
            *next++ = short_escape(at[1]);
            at += 2;
        }
    }
}

void weir_json_write_unescaped(weir_writer *writer, const weir_json_value *string)
{
    char *room = weir_writer_reserve(writer, string->text.len);
    if (room != NULL) writer->len += weir_json_unescape(string, room);
}

static bool may_hold_number(const weir_json_value *value)
{
    return value->kind == WEIR_JSON_NUMBER || value->kind == WEIR_JSON_STRING;
}

static bool to_integer(const weir_json_value *value, weir_scaled *out)
{
    if (!may_hold_number(value)) return false;
    *out = (weir_scaled){.exact = true};
    return weir_str_to_u64(value->text, &out->magnitude) ||
           (weir_parse_scaled(value->text, 0, out) && out->exact);
}

bool weir_json_to_i64(const weir_json_value *value, int64_t *out)
{
    weir_scaled number;
    if (!to_integer(value, &number) || number.magnitude > (uint64_t)INT64_MAX + number.negative)
        return false;
    *out = (int64_t)(number.negative ? 0 - number.magnitude : number.magnitude);
    return true;
}

bool weir_json_to_u64(const weir_json_value *value, uint64_t *out)
{
    weir_scaled number;
    if (!to_integer(value, &number) || (number.negative && number.magnitude != 0)) return false;
    *out = number.magnitude;
    return true;
}

bool weir_json_to_double(const weir_json_value *value, double *out)
{
    return may_hold_number(value) && weir_parse_double(value->text, out);
}

#include "base/json_writer.h"

#include "base/encoding.h"
#include "base/json_scan.h"
#include "base/number.h"
#include "base/utf8.h"

#include <math.h>

static void write_escape(weir_writer *writer, char c)
{
    switch (c) {
    case '"': weir_write_text(writer, "\\\""); break;
    case '\\': weir_write_text(writer, "\\\\"); break;
    case '\n': weir_write_text(writer, "\\n"); break;
    case '\r': weir_write_text(writer, "\\r"); break;
    case '\t': weir_write_text(writer, "\\t"); break;
    default: {
        char digits[2];
        weir_hex_encode((weir_str){&c, 1}, digits);
        weir_write_text(writer, "\\u00");
        weir_write(writer, digits, sizeof digits);
    }
    }
}

void weir_json_write_string(weir_writer *writer, weir_str text)
{
    weir_write_byte(writer, '"');
    while (text.len > 0) {
        size_t plain = (size_t)(weir_json_find_special(text.ptr, text.ptr + text.len) - text.ptr);
        weir_utf8_write_repaired(writer, weir_str_head(text, plain));
        if (plain < text.len) write_escape(writer, text.ptr[plain]);
        text = weir_str_skip(text, plain + 1);
    }
    weir_write_byte(writer, '"');
}

void weir_json_write_key(weir_writer *writer, weir_str key)
{
    weir_json_write_comma(writer);
    weir_json_write_string(writer, key);
    weir_write_byte(writer, ':');
}

/* Writes two quotes, and returns the `length` bytes between them to be filled, or NULL. */
static char *write_quotes(weir_writer *writer, size_t length)
{
    char *room = weir_writer_reserve(writer, length + 2);
    if (room == NULL) return NULL;
    room[0] = room[length + 1] = '"';
    writer->len += length + 2;
    return room + 1;
}

void weir_json_write_hex(weir_writer *writer, weir_str bytes)
{
    char *room = write_quotes(writer, 2 * bytes.len);
    if (room != NULL) weir_hex_encode(bytes, room);
}

void weir_json_write_base64(weir_writer *writer, weir_str bytes)
{
    char *room = write_quotes(writer, weir_base64_size(bytes.len));
    if (room != NULL) weir_base64_encode(bytes, room);
}

void weir_json_write_i64(weir_writer *writer, int64_t value)
{
    char *room = weir_writer_reserve(writer, WEIR_NUMBER_SIZE);
    if (room != NULL) writer->len += weir_format_i64(value, room);
}

void weir_json_write_u64(weir_writer *writer, uint64_t value)
{
    char *room = weir_writer_reserve(writer, WEIR_NUMBER_SIZE);
    if (room != NULL) writer->len += weir_format_u64(value, room);
}

void weir_json_write_double(weir_writer *writer, double value)
{
    char digits[WEIR_NUMBER_SIZE];
    weir_str text = {digits, weir_format_double(value, digits)};
    if (isfinite(value))
        weir_write_str(writer, text);
    else
        weir_json_write_string(writer, text);
}

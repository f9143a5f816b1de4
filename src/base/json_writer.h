/* Appends compact JSON to a weir_writer.
 *
 * These keep no state. weir_json_write_key and weir_json_write_comma look at the last byte written
 * to see whether a member came before, so a caller writes only the brackets itself:
 *
 *     weir_write_byte(writer, '{');
 *     weir_json_write_key(writer, WEIR_STR("code"));
 *     weir_json_write_i64(writer, code);
 *     weir_write_byte(writer, '}'); */
#pragma once

#include "base/writer.h"

/* Call before each element of an array. */
static inline void weir_json_write_comma(weir_writer *writer)
{
    char last = writer->len > 0 ? writer->buf->data[writer->len - 1] : '[';
    if (last != '[' && last != '{') weir_write_byte(writer, ',');
}

/* Writes a comma if one is needed, the key and a colon. */
void weir_json_write_key(weir_writer *writer, weir_str key);

/* Quotes and escapes any bytes. Invalid UTF-8 becomes U+FFFD, so the result is always JSON. */
void weir_json_write_string(weir_writer *writer, weir_str text);
/* Bytes as a quoted string. */
void weir_json_write_hex(weir_writer *writer, weir_str bytes);
void weir_json_write_base64(weir_writer *writer, weir_str bytes);

void weir_json_write_i64(weir_writer *writer, int64_t value);
void weir_json_write_u64(weir_writer *writer, uint64_t value);
/* JSON has no number for "NaN", "Infinity" or "-Infinity", so they are written as those strings. */
void weir_json_write_double(weir_writer *writer, double value);

static inline void weir_json_write_bool(weir_writer *writer, bool value)
{
    weir_write_str(writer, value ? WEIR_STR("true") : WEIR_STR("false"));
}

/* What the HTTP/1.1 server and client share: llhttp's fragments joined into fields, and heads
 * written out. */
#pragma once

#include "base/writer.h"
#include "net/byte_queue.h"
#include "net/headers.h"

/* The field that is being read. Start with {.text = weir_writer_on(pool)}. */
typedef struct weir_http1_field {
    weir_writer text; /* Its name, and then its value. */
    size_t name_len;
} weir_http1_field;

/* Splits the finished field, which stays valid until more is written, and starts the next. */
static inline weir_header weir_http1_field_take(weir_http1_field *field)
{
    weir_str text = weir_writer_str(&field->text);
    field->text.len = 0;
    return (weir_header){weir_str_head(text, field->name_len),
                         weir_str_trim(weir_str_skip(text, field->name_len))};
}

static inline void weir_http1_write(weir_byte_queue *out, const char *text)
{
    weir_byte_queue_copy(out, weir_str_of(text));
}

static inline void weir_http1_write_number(weir_byte_queue *out, uint64_t number, unsigned base)
{
    char digits[20], *end = digits + sizeof digits, *at = end;
    do
        *--at = "0123456789abcdef"[number % base];
    while ((number /= base) > 0);
    weir_byte_queue_copy(out, (weir_str){at, end - at});
}

/* Writes a line break before each field, and none after the last. */
static inline void weir_http1_write_fields(weir_byte_queue *out, weir_headers fields)
{
    for (size_t i = 0; i < fields.count; i++) {
        weir_http1_write(out, "\r\n");
        weir_byte_queue_copy(out, fields.items[i].name);
        weir_http1_write(out, ": ");
        weir_byte_queue_copy(out, fields.items[i].value);
    }
}

#include "base/writer.h"

#include <stdarg.h>
#include <stdio.h>

enum { FIRST_CAPACITY = 128 };

char *weir_writer_grow(weir_writer *writer, size_t bytes)
{
    weir_buf *larger = NULL;
    if (!writer->failed && bytes < SIZE_MAX / 4) {
        size_t doubled = WEIR_MAX(writer->capacity * 2, FIRST_CAPACITY);
        larger = weir_buf_create(writer->pool, WEIR_MAX(doubled, writer->len + bytes + 1));
    }
    if (larger == NULL) {
        writer->failed = true;
        return NULL;
    }
    if (writer->len > 0) memcpy(larger->data, writer->buf->data, writer->len);
    weir_buf_unref(writer->buf);
    writer->buf = larger;
    writer->capacity = larger->capacity;
    return larger->data + writer->len;
}

void weir_write_slices(weir_writer *writer, const weir_slice *slices, size_t count)
{
    weir_writer_reserve(writer, weir_slices_len(slices, count));
    for (size_t i = 0; i < count; i++)
        weir_write_str(writer, weir_slice_str(slices[i]));
}

void weir_write_format(weir_writer *writer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);

    char *room = length > 0 ? weir_writer_reserve(writer, length) : NULL;
    if (room == NULL) return;
    va_start(args, format);
    writer->len += vsnprintf(room, (size_t)length + 1, format, args);
    va_end(args);
}

weir_status weir_writer_finish(weir_writer *writer, weir_slice *out, weir_error *err)
{
    *out = (weir_slice){0};
    if (weir_writer_reserve(writer, 0) == NULL || writer->failed) {
        weir_writer_release(writer);
        return weir_fail_memory(err);
    }
    *out = (weir_slice){writer->buf, writer->buf->data, writer->len};
    *writer = weir_writer_on(writer->pool);
    return WEIR_OK;
}

void weir_writer_release(weir_writer *writer)
{
    weir_buf_unref(writer->buf);
    *writer = weir_writer_on(writer->pool);
}

weir_status weir_slices_join(weir_pool *pool, const weir_slice *parts, size_t part_count,
                             weir_slice *out, weir_error *err)
{
    if (part_count == 1) {
        *out = weir_slice_ref(parts[0]);
        return WEIR_OK;
    }
    weir_writer joined = weir_writer_on(pool);
    weir_write_slices(&joined, parts, part_count);
    return weir_writer_finish(&joined, out, err);
}

/* Appends bytes to a growing buffer. A failed allocation is remembered and reported once, by
 * weir_writer_finish, so encoders need no check after each write. */
#pragma once

#include "base/buf.h"
#include "base/status.h"

typedef struct weir_writer {
    weir_pool *pool;
    weir_buf *buf;
    size_t len; /* May be lowered, to take back what was written. */
    size_t capacity;
    bool failed;
} weir_writer;

/* Allocates nothing until first used. */
static inline weir_writer weir_writer_on(weir_pool *pool)
{
    return (weir_writer){.pool = pool};
}

/* What has been written. It is valid until the next write. */
static inline weir_str weir_writer_str(const weir_writer *writer)
{
    return (weir_str){writer->buf != NULL ? writer->buf->data : "", writer->len};
}

char *weir_writer_grow(weir_writer *writer, size_t bytes);

/* Returns room for `bytes` more, or NULL. Fill some of it, then add that much to `len`. */
static inline char *weir_writer_reserve(weir_writer *writer, size_t bytes)
{
    if (WEIR_LIKELY(bytes < writer->capacity - writer->len)) return writer->buf->data + writer->len;
    return weir_writer_grow(writer, bytes);
}

static inline void weir_write(weir_writer *writer, const void *bytes, size_t count)
{
    char *room = count > 0 ? weir_writer_reserve(writer, count) : NULL;
    if (room == NULL) return;
    memcpy(room, bytes, count);
    writer->len += count;
}

static inline void weir_write_str(weir_writer *writer, weir_str text)
{
    weir_write(writer, text.ptr, text.len);
}

static inline void weir_write_text(weir_writer *writer, const char *text)
{
    weir_write(writer, text, strlen(text));
}

static inline void weir_write_byte(weir_writer *writer, int byte)
{
    weir_write(writer, &(uint8_t){(uint8_t)byte}, 1);
}

void weir_write_slices(weir_writer *writer, const weir_slice *slices, size_t count);
WEIR_PRINTF(2, 3) void weir_write_format(weir_writer *writer, const char *format, ...);

/* Hands the caller what was written, and empties the writer, on failure too. */
WEIR_NODISCARD weir_status weir_writer_finish(weir_writer *writer, weir_slice *out,
                                              weir_error *err);
/* Frees what was written. The writer can be used again. */
void weir_writer_release(weir_writer *writer);

/* Hands the caller the parts as one slice. A lone part is shared, not copied. */
WEIR_NODISCARD weir_status weir_slices_join(weir_pool *pool, const weir_slice *parts,
                                            size_t part_count, weir_slice *out, weir_error *err);

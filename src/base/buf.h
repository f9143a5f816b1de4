/* Counted buffers, which let a message pass from socket to batch to socket without a copy.
 * The count is not atomic: a buffer stays on the core whose pool it came from. */
#pragma once

#include "base/pool.h"
#include "base/str.h"

/* This many bytes past the capacity can be read and written, so that a loop may work in whole
 * words or vectors. Their content means nothing. */
enum { WEIR_BUF_PADDING = 64 };

/* It is filled by its first owner, and is immutable once it is shared. */
typedef struct weir_buf {
    size_t refs;
    size_t capacity;
    char data[]; /* Aligned to 16. */
} weir_buf;

/* Returns a buffer with one reference, or NULL. */
WEIR_NODISCARD weir_buf *weir_buf_create(weir_pool *pool, size_t capacity);

/* Both accept NULL. */
static inline weir_buf *weir_buf_ref(weir_buf *buf)
{
    if (buf != NULL) buf->refs++;
    return buf;
}

static inline void weir_buf_unref(weir_buf *buf)
{
    if (buf != NULL && --buf->refs == 0) weir_free(buf);
}

/* Bytes of a buffer, and one reference to it. A zeroed slice is empty and has no buffer.
 * A function that is given a slice borrows it; one that is given a pointer to a slice takes it. */
typedef struct weir_slice {
    weir_buf *buf;
    const char *ptr;
    size_t len;
} weir_slice;

static inline weir_str weir_slice_str(weir_slice slice)
{
    return (weir_str){slice.ptr, slice.len};
}

/* A new reference to `part`, which lies within the slice's buffer. */
static inline weir_slice weir_slice_part(weir_slice slice, weir_str part)
{
    return (weir_slice){weir_buf_ref(slice.buf), part.ptr, part.len};
}

static inline weir_slice weir_slice_ref(weir_slice slice)
{
    return weir_slice_part(slice, weir_slice_str(slice));
}

static inline weir_slice weir_slice_move(weir_slice *slice)
{
    weir_slice moved = *slice;
    *slice = (weir_slice){0};
    return moved;
}

static inline void weir_slice_release(weir_slice *slice)
{
    weir_buf_unref(weir_slice_move(slice).buf);
}

static inline size_t weir_slices_len(const weir_slice *slices, size_t count)
{
    size_t len = 0;
    for (size_t i = 0; i < count; i++)
        len += slices[i].len;
    return len;
}

/* Copies `bytes` to a new buffer. False if memory ran out. */
WEIR_NODISCARD bool weir_slice_copy(weir_pool *pool, weir_str bytes, weir_slice *out);

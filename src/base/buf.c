#include "base/buf.h"

weir_buf *weir_buf_create(weir_pool *pool, size_t capacity)
{
    const size_t overhead = sizeof(weir_buf) + WEIR_BUF_PADDING;
    weir_buf *buf = capacity <= SIZE_MAX / 2 ? weir_alloc(pool, capacity + overhead) : NULL;
    if (buf == NULL) return NULL;
    buf->refs = 1;
    buf->capacity = weir_block_size(buf) - overhead;
    return buf;
}

bool weir_slice_copy(weir_pool *pool, weir_str bytes, weir_slice *out)
{
    *out = (weir_slice){0};
    weir_buf *buf = weir_buf_create(pool, bytes.len);
    if (buf == NULL) return false;
    if (bytes.len > 0) memcpy(buf->data, bytes.ptr, bytes.len);
    *out = (weir_slice){buf, buf->data, bytes.len};
    return true;
}

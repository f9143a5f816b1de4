#include "net/nghttp2_glue.h"

static void *pool_malloc(size_t size, void *pool)
{
    return weir_alloc(pool, size);
}

static void pool_free(void *block, void *pool WEIR_UNUSED)
{
    weir_free(block);
}

static void *pool_calloc(size_t count, size_t size, void *pool)
{
    return weir_alloc_zeroed(pool, count, size);
}

static void *pool_realloc(void *block, size_t size, void *pool)
{
    return weir_realloc(pool, block, size);
}

nghttp2_mem weir_nghttp2_memory(weir_pool *pool)
{
    return (nghttp2_mem){pool, pool_malloc, pool_free, pool_calloc, pool_realloc};
}

nghttp2_nv *weir_nghttp2_fields(weir_pool *pool, weir_headers first, weir_headers second)
{
    nghttp2_nv *fields = weir_alloc(pool, (first.count + second.count) * sizeof *fields);
    if (fields == NULL) return NULL;
    for (size_t i = 0; i < first.count; i++)
        fields[i] = weir_nghttp2_field(first.items[i]);
    for (size_t i = 0; i < second.count; i++)
        fields[first.count + i] = weir_nghttp2_field(second.items[i]);
    return fields;
}

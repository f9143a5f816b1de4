/* Lends a pool, and weir's header type, to nghttp2. */
#pragma once

#include "net/headers.h"

#include <nghttp2/nghttp2.h>

nghttp2_mem weir_nghttp2_memory(weir_pool *pool);

static inline nghttp2_nv weir_nghttp2_field(weir_header header)
{
    /* A value that differs on every call would only push the others out of HPACK's table. */
    bool fleeting = weir_str_equal(header.name, WEIR_STR("grpc-timeout"));
    return (nghttp2_nv){(uint8_t *)header.name.ptr,
                        (uint8_t *)(header.value.len > 0 ? header.value.ptr : ""), header.name.len,
                        header.value.len, fleeting ? NGHTTP2_NV_FLAG_NO_INDEX : 0};
}

/* An array for the caller to free, or NULL. */
WEIR_NODISCARD nghttp2_nv *weir_nghttp2_fields(weir_pool *pool, weir_headers first,
                                               weir_headers second);

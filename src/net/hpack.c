#include "net/hpack.h"

#include "net/nghttp2_glue.h"

enum { TABLE_BYTES = 4096 };

typedef struct weir_hpack_tables {
    nghttp2_mem memory; /* The coders point to it. */
    nghttp2_hd_deflater *encoder;
    nghttp2_hd_inflater *decoder;
} tables;

static tables *tables_of(weir_hpack *hpack)
{
    if (hpack->tables != NULL) return hpack->tables;
    hpack->tables = WEIR_NEW(hpack->pool, tables);
    if (hpack->tables != NULL) hpack->tables->memory = weir_nghttp2_memory(hpack->pool);
    return hpack->tables;
}

void weir_hpack_release(weir_hpack *hpack)
{
    tables *t = hpack->tables;
    if (t == NULL) return;
    if (t->encoder != NULL) nghttp2_hd_deflate_del(t->encoder);
    if (t->decoder != NULL) nghttp2_hd_inflate_del(t->decoder);
    weir_free(t);
    hpack->tables = NULL;
}

weir_status weir_hpack_encode(weir_hpack *hpack, weir_headers headers, weir_writer *out,
                              weir_error *err)
{
    if (headers.count == 0) return WEIR_OK;
    tables *t = tables_of(hpack);
    if (t == NULL ||
        (t->encoder == NULL && nghttp2_hd_deflate_new2(&t->encoder, TABLE_BYTES, &t->memory) != 0))
        return weir_fail_memory(err);
    nghttp2_nv *fields = weir_nghttp2_fields(hpack->pool, headers, (weir_headers){0});
    if (fields == NULL) return weir_fail_memory(err);
    for (size_t i = 0; i < headers.count; i++)
        fields[i].flags |= NGHTTP2_NV_FLAG_NO_INDEX;

    size_t bound = nghttp2_hd_deflate_bound(t->encoder, fields, headers.count);
    uint8_t *room = (uint8_t *)weir_writer_reserve(out, bound);
    ssize_t size =
        room != NULL ? nghttp2_hd_deflate_hd(t->encoder, room, bound, fields, headers.count) : -1;
    weir_free(fields);
    if (size < 0) return weir_fail_memory(err);
    out->len += size;
    return WEIR_OK;
}

weir_status weir_hpack_decode(weir_hpack *hpack, weir_str block, weir_arena *arena,
                              weir_headers *out, weir_error *err)
{
    *out = (weir_headers){0};
    if (block.len == 0) return WEIR_OK;
    tables *t = tables_of(hpack);
    if (t == NULL || (t->decoder == NULL && nghttp2_hd_inflate_new2(&t->decoder, &t->memory) != 0))
        return weir_fail_memory(err);

    weir_header_list list = {.arena = arena, .max_bytes = WEIR_HPACK_MAX_BYTES};
    for (int flags = 0; !(flags & NGHTTP2_HD_INFLATE_FINAL);) {
        nghttp2_nv field;
        ssize_t read = nghttp2_hd_inflate_hd2(t->decoder, &field, &flags,
                                              (const uint8_t *)block.ptr, block.len, 1);
        if (read == NGHTTP2_ERR_NOMEM) return weir_fail_memory(err);
        if (read < 0) return weir_fail(err, WEIR_INVALID, "the header block is not valid HPACK");
        block = weir_str_skip(block, read);
        if (!(flags & NGHTTP2_HD_INFLATE_EMIT)) continue;

        weir_status status =
            weir_header_list_add(&list, (weir_str){(char *)field.name, field.namelen},
                                 (weir_str){(char *)field.value, field.valuelen});
        if (status == WEIR_NO_MEMORY) return weir_fail_memory(err);
        if (status != WEIR_OK)
            return weir_fail(err, status, "the header block is larger than %d bytes",
                             WEIR_HPACK_MAX_BYTES);
    }
    nghttp2_hd_inflate_end_headers(t->decoder);
    *out = list.headers;
    return WEIR_OK;
}

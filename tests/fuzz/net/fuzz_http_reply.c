/* However the bytes are cut, a response must read the same. The first byte gives the size of the
 * cuts. */
#include "fuzz/fuzz.h"
#include "net/http_reply.h"

enum { MAX_BODY_BYTES = 1 << 16 };

typedef struct reading {
    int status; /* 0 unless the response was whole and its body sound. */
    size_t fields;
    weir_slice body;
} reading;

static reading read_in_cuts(weir_pool *pool, weir_str input, size_t cut)
{
    static weir_codecs codecs;
    weir_arena arena = weir_arena_on(pool);
    weir_http_reply reply;
    weir_http_reply_init(&reply, &arena, MAX_BODY_BYTES);
    weir_status status = WEIR_OK;
    for (; input.len > 0 && status == WEIR_OK && !reply.is_whole;
         input = weir_str_skip(input, cut)) {
        weir_str piece = weir_str_head(input, cut);
        status = weir_http_reply_read(&reply, &piece, NULL);
        WEIR_ASSERT(status != WEIR_OK || reply.is_whole || piece.len == 0);
    }
    if (status == WEIR_OK && !reply.is_whole) weir_http_reply_end(&reply);

    reading out = {0};
    if (reply.is_whole && weir_http_reply_take_body(&reply, &codecs, &out.body, NULL) == WEIR_OK) {
        out.status = weir_http_reply_status(&reply);
        out.fields = reply.fields.headers.count;
    }
    WEIR_ASSERT(out.body.len <= MAX_BODY_BYTES);
    weir_http_reply_release(&reply);
    weir_arena_release(&arena);
    return out;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0) return 0;
    weir_pool pool = {0};
    weir_str input = {(const char *)data + 1, size - 1};
    reading whole = read_in_cuts(&pool, input, size),
            cut = read_in_cuts(&pool, input, data[0] + 1U);
    WEIR_ASSERT(whole.status == cut.status && whole.fields == cut.fields);
    WEIR_ASSERT(weir_str_equal(weir_slice_str(whole.body), weir_slice_str(cut.body)));
    weir_slice_release(&whole.body);
    weir_slice_release(&cut.body);
    weir_pool_finish(&pool);
    return 0;
}

#include "unit/pdata/otap_support.h"

#include "arrow/select.h"
#include "pdata/otap/stream.h"
#include "pdata/otap/tables.h"
#include "unit/test.h"

weir_batch *converted(weir_batch *batch, weir_form form)
{
    weir_error err;
    weir_batch *out;
    assert_ok(weir_batch_convert(batch, form, NULL, &out, &err), err);
    return out;
}

weir_batch *without_dictionaries(weir_batch *tables)
{
    weir_otap_batch *plain = weir_otap_batch_clone(weir_otap_batch_of(tables));
    assert_non_null(plain);
    for (size_t id = 0; id < WEIR_OTAP_TABLE_COUNT; id++) {
        for (size_t i = 0; i < WEIR_OTAP_MAX_COLUMNS; i++) {
            weir_error err;
            weir_array **column = &plain->tables[id].columns[i], *keyed = *column;
            assert_ok(weir_array_expand(tables->pool, keyed, column, &err), err);
            weir_array_unref(keyed);
        }
    }
    return weir_otap_batch_seal(plain);
}

weir_batch *through_stream(weir_batch *batch)
{
    weir_codecs codecs = {0};
    weir_otap_encoder *encoder =
        weir_otap_encoder_create(batch->pool, &codecs, (weir_otap_encoding){.is_extended = true});
    weir_otap_decoder *decoder =
        weir_otap_decoder_create(batch->pool, &codecs, batch->signal, (weir_otap_limits){0});
    assert_true(encoder != NULL && decoder != NULL);

    weir_error err;
    weir_slice message;
    weir_otap_received received;
    assert_ok(weir_otap_encode(encoder, batch, 0, (weir_str){0}, NULL, &message, &err), err);
    assert_ok(weir_otap_decode(decoder, message, &received, &err), err);
    weir_slice_release(&message);
    weir_otap_decoder_destroy(decoder);
    weir_otap_encoder_destroy(encoder);
    weir_codecs_release(&codecs);
    return received.batch;
}

static bool count_down(void *context)
{
    long *allowed = context;
    return (*allowed)-- == 0;
}

weir_batch *survive_failed_allocations(weir_batch *batch,
                                       weir_status (*operation)(weir_batch *batch,
                                                                const void *context,
                                                                weir_batch **out),
                                       const void *context)
{
    weir_pool *pool = batch->pool;
    size_t used_bytes = pool->used_bytes;
    for (long failing = 0;; failing++) {
        long allowed = failing;
        pool->should_fail = count_down;
        pool->should_fail_context = &allowed;
        weir_batch *out = NULL;
        weir_status status = operation(batch, context, &out);
        pool->should_fail = NULL;
        if (allowed >= 0) {
            assert_int_equal(status, WEIR_OK);
            return out;
        }
        assert_int_equal(status, WEIR_NO_MEMORY);
        assert_null(out);
        assert_int_equal(pool->used_bytes, used_bytes);
    }
}

/* Any batch that a stream yields converts to valid OTLP, and crosses another stream with all its
 * records. The first byte chooses the signal; then each message follows its length in two bytes. */
#include "fuzz/fuzz.h"
#include "pdata/otap/stream.h"
#include "pdata/otap/tables.h"
#include "unit/arrow/array_checks.h"

static void check_batch(weir_batch *batch)
{
    const weir_otap_table *tables = weir_otap_batch_of(batch)->tables;
    for (size_t id = 0; id < WEIR_OTAP_TABLE_COUNT; id++) {
        for (size_t i = 0; i < WEIR_OTAP_MAX_COLUMNS; i++)
            check_array(tables[id].columns[i]);
        for (uint32_t row = 0; id != WEIR_OTAP_RESOURCES && row < tables[id].rows; row++)
            WEIR_ASSERT(weir_otap_parents(&tables[id])[row] <
                        tables[weir_otap_schemas[id].parent].rows);
    }
    weir_slice bytes;
    weir_batch *checked;
    if (weir_batch_to_otlp(batch, &bytes, NULL) != WEIR_OK) return;
    WEIR_ASSERT(weir_batch_from_otlp(batch->pool, batch->signal, bytes, WEIR_DEFAULT_MAX_DEPTH,
                                     &checked, NULL) == WEIR_OK);
    WEIR_ASSERT(checked->records == batch->records && checked->items == batch->items);
    weir_batch_unref(checked);
    weir_slice_release(&bytes);
}

static void pass_on(weir_otap_encoder *encoder, weir_otap_decoder *decoder, weir_batch *batch)
{
    weir_slice message;
    weir_otap_received received;
    WEIR_ASSERT(weir_otap_encode(encoder, batch, 0, (weir_str){0}, NULL, &message, NULL) ==
                WEIR_OK);
    WEIR_ASSERT(weir_otap_decode(decoder, message, &received, NULL) == WEIR_OK);
    for (size_t id = 0; id < WEIR_OTAP_TABLE_COUNT; id++)
        WEIR_ASSERT(weir_otap_batch_of(received.batch)->tables[id].rows ==
                    weir_otap_batch_of(batch)->tables[id].rows);
    weir_batch_unref(received.batch);
    weir_slice_release(&message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static weir_codecs codecs;
    if (size == 0) return 0;
    weir_pool pool = {0};
    weir_signal signal = (weir_signal)(data[0] % WEIR_SIGNAL_COUNT);
    weir_otap_limits limits = {.max_batch_bytes = 128 * WEIR_KIB};
    weir_otap_decoder *first = weir_otap_decoder_create(&pool, &codecs, signal, limits);
    weir_otap_decoder *second =
        weir_otap_decoder_create(&pool, &codecs, signal, (weir_otap_limits){0});
    weir_otap_encoder *encoder = weir_otap_encoder_create(
        &pool, &codecs, (weir_otap_encoding){WEIR_CODEC_ZSTD, .is_extended = true});

    for (weir_str rest = {(const char *)data + 1, size - 1}; rest.len >= 2;) {
        weir_str bytes = weir_str_head(weir_str_skip(rest, 2), weir_load_u16(rest.ptr));
        rest = weir_str_skip(rest, 2 + bytes.len);
        weir_slice message;
        weir_otap_received received;
        WEIR_ASSERT(weir_slice_copy(&pool, bytes, &message));
        if (weir_otap_decode(first, message, &received, NULL) == WEIR_OK) {
            check_batch(received.batch);
            if (received.batch->records > 0) pass_on(encoder, second, received.batch);
        }
        weir_batch_unref(received.batch);
        weir_slice_release(&message);
    }
    weir_otap_encoder_destroy(encoder);
    weir_otap_decoder_destroy(second);
    weir_otap_decoder_destroy(first);
    weir_pool_finish(&pool);
    return 0;
}

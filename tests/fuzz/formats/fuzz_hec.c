/* Any bytes, as each kind of HEC body. What is decoded must pass the check that OTLP from outside
 * gets, unchanged, and must encode to one JSON event for each item. */
#include "base/json_reader.h"
#include "base/utf8.h"
#include "fuzz/fuzz.h"
#include "pdata/otlp/otlp_batch.h"
#include "unit/formats/hec_configs.h"

static void check_batch(weir_batch *batch)
{
    if (batch == NULL) return;
    weir_batch *checked;
    weir_slice bytes = weir_otlp_batch_bytes(batch);
    WEIR_ASSERT(weir_batch_from_otlp(batch->pool, batch->signal, bytes, WEIR_DEFAULT_MAX_DEPTH,
                                     &checked, NULL) == WEIR_OK);
    WEIR_ASSERT(
        weir_str_equal(weir_slice_str(weir_otlp_batch_bytes(checked)), weir_slice_str(bytes)));
    weir_batch_unref(checked);

    weir_hec_encoded encoded;
    WEIR_ASSERT(weir_hec_encode(batch, &hec_test_encoding, &encoded, NULL) == WEIR_OK);
    size_t events = 0;
    weir_json_reader reader = weir_json_reader_on(weir_slice_str(encoded.text), 100);
    for (weir_json_value event; weir_json_more(&reader) && weir_json_read(&reader, &event);
         events++)
        weir_json_skip(&reader, &event);
    WEIR_ASSERT(reader.fault == NULL && events + encoded.rejected == batch->items);
    weir_hec_encoded_release(&encoded);
    weir_batch_unref(batch);
}

static void check_decoded(weir_status status, const weir_hec_decoded *decoded)
{
    WEIR_ASSERT(status == WEIR_OK || status == WEIR_TOO_LARGE);
    uint64_t logs = decoded->logs != NULL ? decoded->logs->records : 0;
    WEIR_ASSERT(decoded->metrics == NULL ? logs == decoded->events : logs < decoded->events);
    check_batch(decoded->logs);
    check_batch(decoded->metrics);
}

/* The decoder has a shortcut past the JSON reader, which must let in nothing that is not JSON. */
static bool is_json(weir_str body)
{
    weir_json_reader reader = weir_json_reader_on(body, 100);
    for (weir_json_value value; weir_json_more(&reader) && weir_json_read(&reader, &value);)
        weir_json_skip(&reader, &value);
    return reader.fault == NULL || memmem(body.ptr, body.len, WEIR_UTF8_BOM, 3) != NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    weir_str body = {(const char *)data, size};
    weir_pool pool = {0};
    weir_error err;
    weir_hec_decoded decoded;
    weir_status status = weir_hec_decode_events(body, &hec_test_decoding, &pool, &decoded, &err);
    WEIR_ASSERT(status != WEIR_OK || decoded.code != WEIR_HEC_SUCCESS || is_json(body));
    check_decoded(status, &decoded);
    check_decoded(
        weir_hec_decode_raw(body, size % 4 > 0, &hec_test_decoding, &pool, &decoded, &err),
        &decoded);

    weir_arena arena = weir_arena_on(&pool);
    weir_hec_acks acks;
    if (weir_hec_read_poll(body, &arena, &acks, &err) == WEIR_OK ||
        weir_hec_read_answer(body, &arena, &acks, &err) == WEIR_OK)
        for (size_t i = 0; i < acks.count; i++)
            WEIR_ASSERT(weir_hec_find_ack(acks, acks.items[i].id) == &acks.items[i]);
    weir_hec_reply reply;
    if (weir_hec_read_reply(body, &reply)) WEIR_ASSERT(reply.text.len < size);
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
    return 0;
}

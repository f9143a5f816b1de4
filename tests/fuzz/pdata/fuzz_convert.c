/* Any request that passes the check converts to tables and back to one that passes it too, with the
 * same number of records and nothing left to repair. The first byte chooses the signal. */
#include "fuzz/fuzz.h"
#include "pdata/batch.h"

/* Returns the checked result. */
static weir_batch *round_trip(weir_batch *batch, weir_repairs *repairs)
{
    weir_batch *tables, *checked;
    weir_slice bytes;
    WEIR_ASSERT(weir_batch_convert(batch, WEIR_FORM_OTAP, repairs, &tables, NULL) == WEIR_OK);
    WEIR_ASSERT(tables->records == batch->records && tables->items == batch->items);
    WEIR_ASSERT(weir_batch_to_otlp(tables, &bytes, NULL) == WEIR_OK);
    WEIR_ASSERT(weir_batch_from_otlp(batch->pool, batch->signal, bytes, WEIR_DEFAULT_MAX_DEPTH,
                                     &checked, NULL) == WEIR_OK);
    WEIR_ASSERT(checked->records == batch->records && checked->items == batch->items);
    weir_slice_release(&bytes);
    weir_batch_unref(tables);
    return checked;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0 || size > UINT16_MAX) return 0; /* More could pass the limit on records. */
    weir_pool pool = {0};
    weir_slice request;
    WEIR_ASSERT(weir_slice_copy(&pool, (weir_str){(const char *)data + 1, size - 1}, &request));

    weir_batch *batch;
    weir_signal signal = (weir_signal)(data[0] % WEIR_SIGNAL_COUNT);
    if (weir_batch_from_otlp(&pool, signal, request, WEIR_DEFAULT_MAX_DEPTH, &batch, NULL) ==
        WEIR_OK) {
        weir_repairs again = {0};
        weir_batch *once = round_trip(batch, NULL), *twice = round_trip(once, &again);
        WEIR_ASSERT(again.invalid_utf8 == 0 && again.invalid_ids == 0);
        weir_batch_unref(twice);
        weir_batch_unref(once);
        weir_batch_unref(batch);
    }
    weir_slice_release(&request);
    weir_pool_finish(&pool);
    return 0;
}

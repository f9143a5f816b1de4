/* Takes the input as OTLP JSON. What weir writes of it must read back and be written the same. */
#include "fuzz/fuzz.h"
#include "pdata/otlp/json.h"
#include "pdata/otlp/response.h"

enum { MAX_DEPTH = 8 };

static bool rewrite(weir_signal signal, weir_str text, weir_writer *out)
{
    weir_error err;
    weir_batch *batch;
    if (weir_batch_from_json(out->pool, signal, text, MAX_DEPTH, &batch, &err) != WEIR_OK)
        return false;
    WEIR_ASSERT(weir_batch_write_json(batch, out, &(weir_repairs){0}, NULL) == WEIR_OK);
    weir_batch_unref(batch);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    weir_pool pool = {0};
    weir_str text = {(const char *)data, size};
    weir_writer first = weir_writer_on(&pool), second = weir_writer_on(&pool);
    weir_signal signal;
    if (!weir_otlp_json_signal(text, &signal)) signal = WEIR_LOGS;
    if (rewrite(signal, text, &first)) {
        WEIR_ASSERT(rewrite(signal, weir_writer_str(&first), &second));
        WEIR_ASSERT(weir_str_equal(weir_writer_str(&first), weir_writer_str(&second)));
    }

    weir_error err;
    weir_arena arena = weir_arena_on(&pool);
    WEIR_ASSERT(weir_otlp_response_read(text, WEIR_OTLP_JSON, &arena, &(weir_otlp_response){0},
                                        &err) <= WEIR_INVALID);
    weir_arena_release(&arena);
    weir_writer_release(&first);
    weir_writer_release(&second);
    weir_pool_finish(&pool);
    return 0;
}

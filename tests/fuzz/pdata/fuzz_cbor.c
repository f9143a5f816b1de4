/* CBOR that passes the check converts to OTLP and back, and a second round trip changes nothing. */
#include "fuzz/fuzz.h"
#include "pdata/any_value.h"
#include "pdata/otap/cbor.h"

static void round_trip(weir_str cbor, weir_writer *out)
{
    weir_writer any_value = weir_writer_on(out->pool);
    weir_cbor_to_any_value(cbor, &any_value);
    weir_value value = weir_any_value_read(weir_writer_str(&any_value));
    WEIR_ASSERT(weir_cbor_from_value(value, &(weir_repairs){0}, out));
    WEIR_ASSERT(weir_cbor_check(weir_writer_str(out), WEIR_DEFAULT_MAX_DEPTH, NULL) == WEIR_OK);
    weir_writer_release(&any_value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    weir_str cbor = {(const char *)data, size};
    if (weir_cbor_check(cbor, WEIR_DEFAULT_MAX_DEPTH, NULL) != WEIR_OK) return 0;

    weir_pool pool = {0};
    weir_writer once = weir_writer_on(&pool), twice = weir_writer_on(&pool);
    round_trip(cbor, &once);
    round_trip(weir_writer_str(&once), &twice);
    WEIR_ASSERT(weir_str_equal(weir_writer_str(&once), weir_writer_str(&twice)));
    weir_writer_release(&once);
    weir_writer_release(&twice);
    weir_pool_finish(&pool);
    return 0;
}

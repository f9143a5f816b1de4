/* Any bytes, as a TCP stream. The frames must not depend on how it is cut into reads, and must
 * decode to OTLP that passes the check that OTLP from outside gets, unchanged. */
#include "formats/syslog/decode.h"
#include "fuzz/fuzz.h"
#include "pdata/otlp/otlp_batch.h"

#define NOW_NS (1750000000 * WEIR_SECOND_NS)

static int64_t east_of_greenwich(WEIR_UNUSED int64_t unix_seconds)
{
    return 3600;
}

static void take(weir_syslog_decoder *decoder, weir_syslog_frame frame, size_t max_bytes)
{
    WEIR_ASSERT(frame.bytes.len <= max_bytes);
    weir_syslog_decode(decoder, frame, NOW_NS);
}

static weir_batch *decode(weir_pool *pool, uint8_t mode, weir_str stream, size_t read_bytes)
{
    weir_syslog_framer framer = {mode % 3, mode & 8 ? 16 : 4096, weir_writer_on(pool)};
    weir_syslog_decoder decoder = weir_syslog_decoder_on(pool, mode >> 2 & 1, east_of_greenwich);
    for (; stream.len > 0; stream = weir_str_skip(stream, read_bytes)) {
        weir_str input = weir_str_head(stream, read_bytes);
        for (weir_syslog_frame frame; weir_syslog_next_frame(&framer, &input, &frame);)
            take(&decoder, frame, framer.max_bytes);
        WEIR_ASSERT(input.len == 0);
    }
    take(&decoder, weir_syslog_last_frame(&framer), framer.max_bytes);

    weir_batch *batch = NULL;
    uint32_t records = decoder.records;
    if (records > 0)
        WEIR_ASSERT(weir_syslog_decoder_finish(&decoder, &batch, NULL) == WEIR_OK &&
                    batch->records == records);
    weir_syslog_decoder_release(&decoder);
    weir_writer_release(&framer.held);
    return batch;
}

static weir_str bytes_of(const weir_batch *batch)
{
    return batch != NULL ? weir_slice_str(weir_otlp_batch_bytes(batch)) : WEIR_STR("");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0) return 0;
    weir_pool pool = {0};
    weir_str stream = {(const char *)data + 1, size - 1};
    weir_batch *whole = decode(&pool, data[0], stream, size), *checked = NULL;
    weir_batch *cut = decode(&pool, data[0], stream, 1 + size % 7);
    if (whole != NULL)
        WEIR_ASSERT(weir_batch_from_otlp(&pool, WEIR_LOGS, weir_otlp_batch_bytes(whole),
                                         WEIR_DEFAULT_MAX_DEPTH, &checked, NULL) == WEIR_OK);
    WEIR_ASSERT(weir_str_equal(bytes_of(whole), bytes_of(cut)));
    WEIR_ASSERT(weir_str_equal(bytes_of(whole), bytes_of(checked)));
    weir_batch_unref(whole);
    weir_batch_unref(cut);
    weir_batch_unref(checked);
    weir_pool_finish(&pool);
    return 0;
}

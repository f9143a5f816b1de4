/* Any metrics request, through a running asap_sketches. The first byte chooses its settings and the
 * request's form. Whatever the request holds, its sender must be answered, and nothing may leak. */
#include "fuzz/fuzz.h"
#include "unit/nodes/sketching.h"

#define WITH(config) SKETCH_PIPELINE("window_size: 1s, max_memory: 4MiB, max_series: 4, " config)
#define SMALL "sketch_params: {k: 8, precision: 4, width: 4, depth: 2}, "

static const char *const pipelines[] = {
    WITH("sketch_type: ddsketch, transmit_sketch: false, exponential_histogram: true"),
    WITH("sketch_type: ddsketch, delta_transmission: true, mode: Sliding, window: {slide: 500}"),
    WITH(SMALL "sketch_type: kll, on_overflow: EvictOldest, encoding: Msgpack"),
    WITH(SMALL "sketch_type: hll, transmit_sketch: false, window: {allowed_lateness: 1s}"),
    WITH(SMALL "sketch_type: countsketch, top_k: 2, aggregate_by: [k]"),
    WITH(SMALL "sketch_type: countminsketch, transmit_sketch: false, emit_window_stats: true"),
};

static void accept_all(WEIR_UNUSED sim *s, sim_parcel *parcel)
{
    sim_settle(parcel, &weir_acked);
}

/* NULL if the bytes are no request. */
static weir_batch *batch_of(weir_pool *pool, weir_str bytes, weir_form form)
{
    weir_slice request;
    weir_batch *read, *converted = NULL;
    weir_error err;
    WEIR_ASSERT(weir_slice_copy(pool, bytes, &request));
    if (weir_batch_from_otlp(pool, WEIR_METRICS, request, 8, &read, &err) == WEIR_OK &&
        weir_batch_convert(read, form, NULL, &converted, &err) != WEIR_OK)
        converted = NULL;
    weir_batch_unref(read);
    weir_slice_release(&request);
    return converted;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0) return 0;
    sim *s = sim_start(pipelines[data[0] / 2 % WEIR_COUNT_OF(pipelines)]);
    s->on_parcel = accept_all;
    weir_batch *batch = batch_of(&s->cores[0].pool, (weir_str){(const char *)data + 1, size - 1},
                                 data[0] % 2 == 0 ? WEIR_FORM_OTLP : WEIR_FORM_OTAP);
    if (batch != NULL) {
        const sim_request *request = sim_send(s, batch, (sim_sending){0});
        sim_advance(s, SECONDS(10));
        WEIR_ASSERT(request->answered && request->outcome.verdict <= WEIR_PARTIAL);
    }
    sim_finish(s);
    return 0;
}

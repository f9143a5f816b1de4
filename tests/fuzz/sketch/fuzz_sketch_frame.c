/* The readers of sketch frames. The first byte chooses the type and the encoding. Whatever is
 * accepted must merge, take more data, answer, and read back from its own frames. */
#include "fuzz/fuzz.h"
#include "sketch/sketch.h"

static void use(weir_sketch *sketch, weir_arena *arena)
{
    weir_sketch_type type = sketch->params.type;
    if (weir_sketch_has_frequencies(type)) {
        weir_frequent frequent[WEIR_SKETCH_MAX_CANDIDATES];
        weir_sketch_add_items(sketch, &WEIR_STR("item"), NULL, 1);
        weir_sketch_candidates(sketch, frequent);
        return;
    }
    for (int i = 1; i < 20; i++)
        WEIR_ASSERT(weir_sketch_add_numbers(sketch, &(double){i * 1.5}, 1));
    if (type == WEIR_HLL) {
        WEIR_ASSERT(weir_sketch_cardinality(sketch) > 0);
        return;
    }
    weir_distribution distribution;
    WEIR_ASSERT(weir_sketch_distribution(sketch, arena, &distribution));
    WEIR_ASSERT(weir_distribution_quantile(&distribution, 0.1) <=
                weir_distribution_quantile(&distribution, 0.9));
}

static void write_and_merge(weir_sketch *sketch, weir_sketch_encoding encoding)
{
    weir_writer writer = weir_writer_on(sketch->pool);
    weir_sketch_write(sketch, encoding, 0, &writer);
    weir_sketch *copy;
    WEIR_ASSERT(weir_sketch_read(sketch->pool, &sketch->params, encoding, weir_writer_str(&writer),
                                 &copy, NULL) == WEIR_OK);
    WEIR_ASSERT(copy->count == sketch->count);
    WEIR_ASSERT(weir_sketch_merge(sketch, copy, NULL) == WEIR_OK);
    weir_sketch_destroy(copy);
    weir_writer_release(&writer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0) return 0;
    weir_sketch_params params = weir_sketch_defaults((data[0] >> 2) % WEIR_SKETCH_TYPE_COUNT);
    params.top = 2;
    weir_pool pool = {0};
    weir_arena arena = weir_arena_on(&pool);
    weir_sketch *sketch;
    weir_error err;
    if (weir_sketch_read_any(&pool, &params, data[0] & 3,
                             (weir_str){(const char *)data + 1, size - 1}, &sketch,
                             &err) == WEIR_OK) {
        write_and_merge(sketch, size % 2 == 0 ? WEIR_PROTO_FULL : WEIR_MSGPACK_FULL);
        use(sketch, &arena);
        weir_sketch_destroy(sketch);
    }
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
    return 0;
}

/* Sketches in the public API, which checks what sketch/sketch.h leaves to its callers. */
#include "sketch/sketch.h"

#include "api/handles.h"

#include <math.h>

WEIR_SAME_VALUE(DDSKETCH);
WEIR_SAME_VALUE(KLL);
WEIR_SAME_VALUE(HLL);
WEIR_SAME_VALUE(COUNT_SKETCH);
WEIR_SAME_VALUE(COUNT_MIN);

static weir_status read_params(const libweir_sketch_params *given, weir_sketch_params *out,
                               weir_error *err)
{
    weir_sketch_type type = (weir_sketch_type)given->type;
    if (type >= WEIR_SKETCH_TYPE_COUNT) {
        weir_fail(err, WEIR_INVALID, "unknown type of sketch");
        return WEIR_INVALID;
    }
    *out = weir_sketch_defaults(type);
    if (given->relative_accuracy != 0) out->relative_accuracy = given->relative_accuracy;
    if (given->k != 0) out->k = given->k;
    if (given->precision != 0) out->precision = given->precision;
    if (given->width != 0) out->width = given->width;
    if (given->depth != 0) out->depth = given->depth;
    return weir_sketch_check(out, err);
}

static weir_sketch_type type_of(const libweir_sketch *sketch)
{
    return ((const weir_sketch *)sketch)->params.type;
}

libweir_status libweir_sketch_create(libweir_pool *pool, const libweir_sketch_params *params,
                                     libweir_sketch **out, libweir_error *err)
{
    *out = NULL;
    weir_sketch_params own;
    weir_status status = read_params(params, &own, weir_error_of(err));
    if (status != WEIR_OK) return weir_public(status);
    *out = (libweir_sketch *)weir_sketch_create((weir_pool *)pool, &own);
    return *out != NULL ? LIBWEIR_OK : weir_public(weir_fail_memory(weir_error_of(err)));
}

void libweir_sketch_destroy(libweir_sketch *sketch)
{
    weir_sketch_destroy((weir_sketch *)sketch);
}

libweir_status libweir_sketch_add_numbers(libweir_sketch *sketch, const double *values,
                                          size_t count, libweir_error *err)
{
    if (weir_sketch_has_frequencies(type_of(sketch)))
        return weir_refuse(err, "a %s takes items", weir_sketch_type_name(type_of(sketch)));
    if (weir_sketch_add_numbers((weir_sketch *)sketch, values, count)) return LIBWEIR_OK;
    return weir_public(weir_fail_memory(weir_error_of(err)));
}

libweir_status libweir_sketch_add_item(libweir_sketch *sketch, const void *item, size_t size,
                                       int64_t weight, libweir_error *err)
{
    if (weir_sketch_has_quantiles(type_of(sketch)))
        return weir_refuse(err, "a %s takes numbers", weir_sketch_type_name(type_of(sketch)));
    weir_sketch_add_items((weir_sketch *)sketch, &(weir_str){item, size}, &weight, 1);
    return LIBWEIR_OK;
}

libweir_status libweir_sketch_merge(libweir_sketch *into, const libweir_sketch *from,
                                    libweir_error *err)
{
    if (into == from) return weir_refuse(err, "a sketch cannot be merged into itself");
    return weir_public(
        weir_sketch_merge((weir_sketch *)into, (const weir_sketch *)from, weir_error_of(err)));
}

double libweir_sketch_quantile(const libweir_sketch *sketch, double q)
{
    if (!weir_sketch_has_quantiles(type_of(sketch)) || !(q >= 0 && q <= 1)) return NAN;
    const weir_sketch *own = (const weir_sketch *)sketch;
    weir_arena arena = weir_arena_on(own->pool);
    weir_distribution distribution;
    double value = NAN;
    if (weir_sketch_distribution(own, &arena, &distribution))
        value = weir_distribution_quantile(&distribution, q);
    weir_arena_release(&arena);
    return value;
}

double libweir_sketch_cardinality(const libweir_sketch *sketch)
{
    if (type_of(sketch) != WEIR_HLL) return NAN;
    return weir_sketch_cardinality((const weir_sketch *)sketch);
}

double libweir_sketch_frequency(const libweir_sketch *sketch, const void *item, size_t size)
{
    if (!weir_sketch_has_frequencies(type_of(sketch))) return NAN;
    return weir_sketch_frequency((const weir_sketch *)sketch, (weir_str){item, size});
}

libweir_status libweir_sketch_to_frame(const libweir_sketch *sketch, libweir_bytes *out,
                                       libweir_error *err)
{
    const weir_sketch *own = (const weir_sketch *)sketch;
    weir_writer frame = weir_writer_on(own->pool);
    weir_sketch_write(own, WEIR_PROTO_FULL, 0, &frame);
    return weir_public_bytes(&frame, WEIR_OK, out, err);
}

libweir_status libweir_sketch_from_frame(libweir_pool *pool, const libweir_sketch_params *params,
                                         const void *frame, size_t size, libweir_sketch **out,
                                         libweir_error *err)
{
    weir_sketch_params own;
    weir_sketch *sketch = NULL;
    weir_status status = read_params(params, &own, weir_error_of(err));
    if (status == WEIR_OK)
        status = weir_sketch_read((weir_pool *)pool, &own, WEIR_PROTO_FULL, (weir_str){frame, size},
                                  &sketch, weir_error_of(err));
    *out = (libweir_sketch *)sketch;
    return weir_public(status);
}

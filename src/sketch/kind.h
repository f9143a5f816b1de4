/* What each type of sketch supplies to sketch.c, which does all that they have in common. */
#pragma once

#include "sketch/msgpack.h"
#include "sketch/sketch.h"
#include "sketch/wire.h"

/* A frame that is being read. */
typedef struct weir_frame {
    weir_str bytes; /* Of a full protobuf frame, the state within the envelope. */
    weir_pool *pool;
    const weir_sketch_params *expected;
    bool any_dimensions;
    weir_sketch *sketch; /* Set by weir_frame_begin. */
    weir_error *err;
} weir_frame;

/* Checks the dimensions that a frame declares, and only then makes its empty sketch. */
WEIR_NODISCARD weir_status weir_frame_begin(weir_frame *frame, const weir_sketch_params *declared);

static inline weir_status weir_frame_refuse(weir_frame *frame, const char *fault)
{
    weir_fail(frame->err, WEIR_INVALID, "%s", fault);
    return WEIR_INVALID;
}

/* For a dimension that was read as 64 bits: what does not fit stays out of range. */
static inline uint32_t weir_frame_dimension(uint64_t value)
{
    return (uint32_t)WEIR_MIN(value, UINT32_MAX);
}

typedef struct weir_sketch_kind {
    /* Returns a structure that is ready but for its weir_sketch, or NULL. */
    weir_sketch *(*create)(weir_pool *pool, const weir_sketch_params *params);
    void (*release)(weir_sketch *sketch); /* Frees what the structure points to. */

    /* These three also add to the sketch's count. A type lacks those that it cannot do. */
    bool (*add_numbers)(weir_sketch *sketch, const double *values, size_t count);
    void (*add_items)(weir_sketch *sketch, const weir_str *items, const int64_t *weights,
                      size_t count);
    weir_status (*read[WEIR_SKETCH_ENCODING_COUNT])(weir_frame *frame);

    /* What adding it would touch. A sketch of numbers is given a number's bytes. */
    void (*prefetch)(const weir_sketch *sketch, weir_str input);
    bool (*merge)(weir_sketch *into, const weir_sketch *from);
    bool (*distribution)(const weir_sketch *sketch, weir_arena *arena, weir_distribution *out);
    /* A full protobuf frame's envelope is written around it. */
    void (*write[WEIR_SKETCH_ENCODING_COUNT])(const weir_sketch *sketch, uint64_t threshold,
                                              weir_writer *writer);
} weir_sketch_kind;

extern const weir_sketch_kind weir_ddsketch_kind, weir_kll_kind, weir_hll_kind, weir_counting_kind;

/* Goes by blocks of a fixed size, which compilers vectorise. */
static inline void weir_counts_add(uint64_t *restrict into, const uint64_t *restrict from,
                                   size_t count)
{
    enum { BLOCK = 16 };
    for (; count >= BLOCK; count -= BLOCK, into += BLOCK, from += BLOCK)
        for (size_t i = 0; i < BLOCK; i++)
            into[i] += from[i];
    for (size_t i = 0; i < count; i++)
        into[i] += from[i];
}

static inline void weir_sketch_note_number(weir_sketch *sketch, double value)
{
    sketch->count++;
    sketch->sum += value;
    sketch->min = WEIR_MIN(value, sketch->min);
    sketch->max = WEIR_MAX(value, sketch->max);
}

/* The structure of CountSketch and CountMinSketch, shared by counting.c and counting_frames.c. */
#pragma once

#include "sketch/kind.h"

typedef struct weir_counting {
    weir_sketch base;
    unsigned column_bits;
    struct weir_candidates *candidates; /* NULL unless it follows frequent items. */
    uint32_t queued, queue_room; /* Hashes that are yet to be counted. They follow the cells. */
    bool blank;      /* It has only queued items so far, and its cells are not even cleared. */
    int64_t cells[]; /* Row by row. */
} weir_counting;

static inline size_t weir_counting_cells(const weir_sketch *sketch)
{
    return (size_t)sketch->params.width * sketch->params.depth;
}

void weir_counting_write_proto(const weir_sketch *sketch, uint64_t threshold, weir_writer *writer);
void weir_counting_write_proto_delta(const weir_sketch *sketch, uint64_t threshold,
                                     weir_writer *writer);
void weir_counting_write_msgpack(const weir_sketch *sketch, uint64_t threshold,
                                 weir_writer *writer);
void weir_counting_write_msgpack_delta(const weir_sketch *sketch, uint64_t threshold,
                                       weir_writer *writer);

weir_status weir_counting_read_proto(weir_frame *frame);
weir_status weir_counting_read_proto_delta(weir_frame *frame);
weir_status weir_counting_read_msgpack(weir_frame *frame);
weir_status weir_counting_read_msgpack_delta(weir_frame *frame);

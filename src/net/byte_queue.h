/* A queue of bytes, kept as slices: large ones by reference, small ones copied together. It holds
 * no memory while empty. As with a writer, a failed allocation is remembered in `failed`. */
#pragma once

#include "base/buf.h"

/* Start with {.pool = pool}. */
typedef struct weir_byte_queue {
    weir_pool *pool;
    size_t bytes;
    bool failed;

    weir_slice *slices; /* Those from `first` up to `end` are queued. None is empty. */
    size_t first, end, capacity;
    weir_buf *scratch; /* Takes the copies. Only its unused part is ever written. */
    size_t scratch_used;
} weir_byte_queue;

/* Empties the queue, which can be used again. */
void weir_byte_queue_clear(weir_byte_queue *queue);

void weir_byte_queue_copy(weir_byte_queue *queue, weir_str bytes);
/* Borrows `slice`, which need not have a buffer. */
void weir_byte_queue_add(weir_byte_queue *queue, weir_slice slice);
/* Adds the first `count` bytes of `from`, which keeps them. */
void weir_byte_queue_share(weir_byte_queue *queue, const weir_byte_queue *from, size_t count);
/* Removes the first `count` bytes. */
void weir_byte_queue_drop(weir_byte_queue *queue, size_t count);

/* The first run of bytes of a queue that is not empty. */
static inline weir_str weir_byte_queue_front(const weir_byte_queue *queue)
{
    return weir_slice_str(queue->slices[queue->first]);
}

#include "net/byte_queue.h"

enum {
    MIN_SHARED_BYTES = 512, /* Below this a copy is cheaper than another entry for the kernel. */
    FIRST_SCRATCH_BYTES = 400,
    LAST_SCRATCH_BYTES = 16000,
    FIRST_SLICES = 8,
};

void weir_byte_queue_clear(weir_byte_queue *queue)
{
    for (size_t i = queue->first; i < queue->end; i++)
        weir_buf_unref(queue->slices[i].buf);
    weir_free(queue->slices);
    weir_buf_unref(queue->scratch);
    *queue = (weir_byte_queue){.pool = queue->pool};
}

static bool make_room(weir_byte_queue *queue)
{
    if (queue->first <= queue->end / 2)
        return WEIR_RESERVE(queue->pool, queue->slices, queue->capacity,
                            WEIR_MAX(queue->end + 1, FIRST_SLICES));
    queue->end -= queue->first;
    memmove(queue->slices, queue->slices + queue->first, queue->end * sizeof *queue->slices);
    queue->first = 0;
    return true;
}

static void append(weir_byte_queue *queue, weir_slice slice)
{
    weir_slice *last = queue->end > queue->first ? &queue->slices[queue->end - 1] : NULL;
    if (last != NULL && last->buf == slice.buf && last->ptr + last->len == slice.ptr) {
        last->len += slice.len;
    } else if (queue->end < queue->capacity || make_room(queue)) {
        queue->slices[queue->end++] = weir_slice_ref(slice);
    } else {
        queue->failed = true;
        return;
    }
    queue->bytes += slice.len;
}

void weir_byte_queue_copy(weir_byte_queue *queue, weir_str bytes)
{
    if (bytes.len == 0 || queue->failed) return;
    size_t capacity = queue->scratch != NULL ? queue->scratch->capacity : 0;
    if (bytes.len > capacity - queue->scratch_used) {
        capacity = WEIR_MIN(WEIR_MAX(capacity * 2, FIRST_SCRATCH_BYTES), LAST_SCRATCH_BYTES);
        weir_buf_unref(queue->scratch);
        queue->scratch = weir_buf_create(queue->pool, WEIR_MAX(capacity, bytes.len));
        queue->scratch_used = 0;
        queue->failed = queue->scratch == NULL;
        if (queue->failed) return;
    }
    char *copy = memcpy(queue->scratch->data + queue->scratch_used, bytes.ptr, bytes.len);
    queue->scratch_used += bytes.len;
    append(queue, (weir_slice){queue->scratch, copy, bytes.len});
}

void weir_byte_queue_add(weir_byte_queue *queue, weir_slice slice)
{
    if (slice.buf == NULL || slice.len < MIN_SHARED_BYTES)
        weir_byte_queue_copy(queue, weir_slice_str(slice));
    else if (!queue->failed)
        append(queue, slice);
}

void weir_byte_queue_share(weir_byte_queue *queue, const weir_byte_queue *from, size_t count)
{
    for (size_t i = from->first; count > 0; i++) {
        weir_slice slice = from->slices[i];
        slice.len = WEIR_MIN(slice.len, count);
        weir_byte_queue_add(queue, slice);
        count -= slice.len;
    }
    queue->failed |= from->failed;
}

void weir_byte_queue_drop(weir_byte_queue *queue, size_t count)
{
    queue->bytes -= count;
    if (queue->bytes == 0 && !queue->failed) {
        weir_byte_queue_clear(queue);
        return;
    }
    while (count > 0) {
        weir_slice *slice = &queue->slices[queue->first];
        if (count < slice->len) {
            slice->ptr += count;
            slice->len -= count;
            return;
        }
        count -= slice->len;
        weir_buf_unref(slice->buf);
        queue->first++;
    }
}

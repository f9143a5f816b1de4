#include "arrow/array.h"

weir_array *weir_array_new(weir_pool *pool, weir_arrow_type type, uint32_t length)
{
    weir_array *array = weir_alloc(pool, sizeof *array);
    if (array != NULL) *array = (weir_array){.refs = 1, .type = type, .length = length};
    return array;
}

void *weir_array_buffer(weir_pool *pool, size_t size, weir_slice *slice)
{
    weir_slice_release(slice);
    weir_buf *buf = weir_buf_create(pool, size);
    if (buf == NULL) return NULL;
    *slice = (weir_slice){buf, buf->data, size};
    return buf->data;
}

weir_array *weir_array_fixed(weir_pool *pool, weir_arrow_type type, uint32_t length, void **values)
{
    weir_array *array = weir_array_new(pool, type, length);
    if (array == NULL) return NULL;
    *values = weir_array_buffer(pool, length * weir_arrow_width(type), &array->values);
    if (*values != NULL) return array;
    weir_array_unref(array);
    return NULL;
}

void weir_array_share_arrived(weir_array *array, const weir_array *from)
{
    for (size_t i = 0; i < WEIR_BUFFER_COUNT; i++) {
        array->arrived[i] = from->arrived[i];
        weir_buf_ref(array->arrived[i].raw.buf);
        weir_buf_ref(array->arrived[i].frame.buf);
    }
}

weir_array *weir_array_clone(weir_pool *pool, const weir_array *array)
{
    weir_array *clone = weir_alloc(pool, sizeof *clone);
    if (clone == NULL) return NULL;
    *clone = *array;
    clone->refs = 1;
    weir_buf_ref(clone->validity.buf);
    weir_buf_ref(clone->values.buf);
    weir_buf_ref(clone->bytes.buf);
    weir_array_ref(clone->dictionary);
    weir_array_ref(clone->items);
    weir_array_share_arrived(clone, array);
    return clone;
}

void weir_array_set_validity(weir_array *array, weir_slice *bitmap)
{
    uint32_t valid = 0, words = array->length / 64, rest = array->length % 64;
    for (size_t i = 0; i < words; i++)
        valid += __builtin_popcountll(weir_load_u64(bitmap->ptr + i * 8));
    if (rest != 0)
        valid +=
            __builtin_popcountll(weir_load_u64(bitmap->ptr + (size_t)words * 8) << (64 - rest));

    weir_slice taken = weir_slice_move(bitmap);
    weir_slice_release(&array->validity);
    array->null_count = array->length - valid;
    if (array->null_count == 0) {
        weir_slice_release(&taken);
        return;
    }
    array->validity = (weir_slice){taken.buf, taken.ptr, weir_bitmap_size(array->length)};
}

void weir_array_unref(weir_array *array)
{
    if (array == NULL || --array->refs > 0) return;
    weir_buf_unref(array->validity.buf);
    weir_buf_unref(array->values.buf);
    weir_buf_unref(array->bytes.buf);
    weir_array_unref(array->dictionary);
    weir_array_unref(array->items);
    for (size_t i = 0; i < WEIR_BUFFER_COUNT; i++) {
        weir_buf_unref(array->arrived[i].raw.buf);
        weir_buf_unref(array->arrived[i].frame.buf);
    }
    weir_free(array);
}

weir_status weir_array_fail_too_large(weir_error *err)
{
    return weir_fail(err, WEIR_TOO_LARGE, "a column holds more than %d bytes",
                     WEIR_ARRAY_MAX_BYTES);
}

size_t weir_array_size(const weir_array *array)
{
    if (array == NULL) return 0;
    size_t shared = weir_array_size(array->dictionary);
    if (array->dictionary != NULL && array->dictionary->length > array->length)
        shared = shared * array->length / array->dictionary->length;
    return array->validity.len + array->values.len + array->bytes.len + shared +
           weir_array_size(array->items);
}

void *weir_array_unshare(weir_pool *pool, weir_array **array)
{
    weir_array *copy = weir_array_clone(pool, *array);
    if (copy == NULL) return NULL;
    char *slots = weir_array_buffer(pool, (*array)->values.len, &copy->values);
    if (slots != NULL && copy->values.len > 0)
        memcpy(slots, (*array)->values.ptr, copy->values.len);
    weir_array_replace(array, copy);
    return slots;
}

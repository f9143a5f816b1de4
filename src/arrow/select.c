#include "arrow/select.h"

#include "arrow/builder.h"
#include "arrow/scan.h"

enum { SHORT_COPY_BYTES = 32 };

/* Keeps `array` as the result only if all went well and it holds a value. */
static weir_status deliver(weir_status status, weir_array *array, weir_array **out)
{
    bool keep = status == WEIR_OK && array->null_count < array->length;
    if (!keep) weir_array_unref(array);
    *out = keep ? array : NULL;
    return status;
}

/* ---- Take ---- */

static bool take_bits(weir_pool *pool, const void *bits, const uint32_t *rows, uint32_t count,
                      weir_slice *out)
{
    const uint64_t *from = bits;
    uint64_t *to = weir_array_buffer(pool, weir_bitmap_size(count), out);
    if (to == NULL) return false;
    for (size_t first = 0; first < count; first += 64) {
        uint64_t word = 0;
        for (size_t i = WEIR_MIN(first + 64, count); i > first; i--)
            word = word * 2 + (weir_load_u64(from + rows[i - 1] / 64) >> rows[i - 1] % 64 & 1);
        to[first / 64] = word;
    }
    return true;
}

static WEIR_ALWAYS_INLINE void gather(const char *from, size_t width, const uint32_t *rows,
                                      uint32_t count, char *to)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * width, from + rows[i] * width, width);
}

static bool take_fixed(weir_pool *pool, const char *from, size_t width, const uint32_t *rows,
                       uint32_t count, weir_slice *out)
{
    char *to = weir_array_buffer(pool, count * width, out);
    if (to == NULL) return false;
    switch (width) {
    case 1: gather(from, 1, rows, count, to); break;
    case 2: gather(from, 2, rows, count, to); break;
    case 4: gather(from, 4, rows, count, to); break;
    case 8: gather(from, 8, rows, count, to); break;
    default: gather(from, 16, rows, count, to);
    }
    return true;
}

/* Takes text, binary or lists. Rows that lie side by side are copied together. */
static weir_status take_ranges(weir_pool *pool, const weir_array *array, const uint32_t *rows,
                               weir_array *taken, weir_error *err)
{
    const uint32_t *from = weir_array_offsets(array), count = taken->length;
    uint32_t *to = weir_array_buffer(pool, ((size_t)count + 1) * sizeof *to, &taken->values);
    if (to == NULL) return weir_fail_memory(err);
    size_t total = to[0] = 0;
    for (size_t i = 0; i < count; i++) {
        total += from[rows[i] + 1] - from[rows[i]];
        to[i + 1] = (uint32_t)total;
    }

    size_t width = array->items != NULL ? weir_arrow_width(array->items->type) : 1;
    if (total > WEIR_ARRAY_MAX_BYTES / width) return weir_array_fail_too_large(err);
    const char *source = array->items != NULL ? array->items->values.ptr : array->bytes.ptr;
    void *target = NULL;
    if (array->items == NULL)
        target = weir_array_buffer(pool, total, &taken->bytes);
    else
        taken->items = weir_array_fixed(pool, array->items->type, (uint32_t)total, &target);
    if (target == NULL) return weir_fail_memory(err);

    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && rows[end] == rows[end - 1] + 1)
            end++;
        char *at = (char *)target + to[first] * width;
        size_t size = (to[end] - to[first]) * width;
        if (size <= SHORT_COPY_BYTES)
            memcpy(at, source + from[rows[first]] * width, SHORT_COPY_BYTES);
        else
            memcpy(at, source + from[rows[first]] * width, size);
    }
    return WEIR_OK;
}

static weir_status take_into(weir_pool *pool, const weir_array *array, const uint32_t *rows,
                             weir_array *taken, weir_error *err)
{
    uint32_t count = taken->length;
    if (array->null_count > 0) {
        weir_slice validity = {0};
        if (!take_bits(pool, array->validity.ptr, rows, count, &validity))
            return weir_fail_memory(err);
        weir_array_set_validity(taken, &validity);
        if (taken->null_count == count) return WEIR_OK;
    }
    taken->dictionary = weir_array_ref(array->dictionary);
    size_t width = array->dictionary != NULL ? sizeof(uint16_t) : weir_arrow_width(array->type);
    if (width == 0 && array->type != WEIR_ARROW_BOOL)
        return take_ranges(pool, array, rows, taken, err);
    bool made = width == 0
                    ? take_bits(pool, array->values.ptr, rows, count, &taken->values)
                    : take_fixed(pool, array->values.ptr, width, rows, count, &taken->values);
    return made ? WEIR_OK : weir_fail_memory(err);
}

weir_status weir_array_take(weir_pool *pool, const weir_array *array, const uint32_t *rows,
                            uint32_t count, weir_array **out, weir_error *err)
{
    *out = NULL;
    if (array == NULL || count == 0) return WEIR_OK;
    weir_array *taken = weir_array_new(pool, array->type, count);
    if (taken == NULL) return weir_fail_memory(err);
    return deliver(take_into(pool, array, rows, taken, err), taken, out);
}

bool weir_rank_rows(weir_arena *arena, uint32_t *buckets, uint32_t count, size_t bucket_count)
{
    uint32_t *next = weir_arena_zeroed(arena, bucket_count, sizeof *next);
    if (next == NULL) return false;
    for (uint32_t i = 0; i < count; i++)
        next[buckets[i]]++;
    uint32_t place = 0;
    for (size_t bucket = 0; bucket < bucket_count; bucket++) {
        uint32_t size = next[bucket];
        next[bucket] = place;
        place += size;
    }
    for (uint32_t i = 0; i < count; i++)
        buckets[i] = next[buckets[i]]++;
    return true;
}

/* ---- Mask and expand ---- */

weir_status weir_array_mask(weir_pool *pool, weir_array *array, const void *bitmap,
                            weir_array **out, weir_error *err)
{
    *out = NULL;
    if (array == NULL) return WEIR_OK;
    uint64_t cleared = 0;
    for (size_t i = 0; i < weir_bitmap_words(array->length); i++)
        cleared |= weir_bitmap_word(array->validity.ptr, array->length, i) &
                   ~weir_bitmap_word(bitmap, array->length, i);
    if (cleared == 0) return deliver(WEIR_OK, weir_array_ref(array), out);

    weir_builder builder = weir_builder_like(pool, array, array->length);
    for (uint32_t row = 0; row < array->length; row++)
        if (weir_bit(bitmap, row)) weir_builder_copy(&builder, row, array, row);
    return weir_builder_finish(&builder, array->length, out, err);
}

static WEIR_ALWAYS_INLINE void look_up(const weir_array *array, size_t width, char *to)
{
    const uint16_t *keys = weir_array_keys(array);
    const char *entries = array->dictionary->values.ptr;
    for (size_t word = 0; word < weir_bitmap_words(array->length); word++) {
        uint64_t valid = weir_bitmap_word(array->validity.ptr, array->length, word);
        for (; valid != 0; valid &= valid - 1) {
            size_t row = word * 64 + __builtin_ctzll(valid);
            memcpy(to + row * width, entries + keys[row] * width, width);
        }
    }
}

static weir_status expand_fixed(weir_pool *pool, const weir_array *array, weir_array **out,
                                weir_error *err)
{
    void *values;
    weir_array *plain = weir_array_fixed(pool, array->type, array->length, &values);
    if (plain == NULL) return weir_fail_memory(err);
    plain->null_count = array->null_count;
    plain->validity = weir_slice_ref(array->validity);
    if (array->null_count > 0) memset(values, 0, plain->values.len);
    size_t width = weir_arrow_width(array->type);
    switch (width) {
    case 8: look_up(array, 8, values); break;
    case 16: look_up(array, 16, values); break;
    default: look_up(array, width, values);
    }
    return deliver(WEIR_OK, plain, out);
}

weir_status weir_array_expand(weir_pool *pool, weir_array *array, weir_array **out, weir_error *err)
{
    if (array == NULL || array->dictionary == NULL) {
        *out = weir_array_ref(array);
        return WEIR_OK;
    }
    *out = NULL;
    if (weir_arrow_width(array->type) != 0) return expand_fixed(pool, array, out, err);
    weir_builder builder = weir_builder_on(pool, array->type, WEIR_LAYOUT_PLAIN, array->length);
    for (uint32_t row = 0; row < array->length; row++)
        weir_builder_copy(&builder, row, array, row);
    return weir_builder_finish(&builder, array->length, out, err);
}

/* ---- Compact ---- */

/* Sets a byte for each entry that a row uses. */
static void mark_used(const weir_array *array, uint8_t *is_used)
{
    const uint16_t *keys = weir_array_keys(array);
    for (size_t word = 0; word < weir_bitmap_words(array->length); word++) {
        const uint16_t *block = keys + word * 64;
        uint64_t valid = weir_bitmap_word(array->validity.ptr, array->length, word);
        if (valid == UINT64_MAX) {
#pragma GCC unroll 8
            for (size_t i = 0; i < 64; i++)
                is_used[block[i]] = 1;
            continue;
        }
        for (; valid != 0; valid &= valid - 1)
            is_used[block[__builtin_ctzll(valid)]] = 1;
    }
}

/* Lists the marked entries in order, and gives each its new key. `is_used` is padded with 0. */
static uint32_t list_used(const uint8_t *is_used, uint32_t entries, uint32_t *used,
                          uint16_t *new_keys)
{
    uint32_t count = 0;
    new_keys[0] = 0; /* Nulls keep their key. */
    for (uint32_t first = 0; first < entries; first += 8) {
        for (uint64_t marks = weir_load_u64(is_used + first); marks != 0; marks &= marks - 1) {
            uint32_t entry = first + __builtin_ctzll(marks) / 8;
            new_keys[entry] = (uint16_t)count;
            used[count++] = entry;
        }
    }
    return count;
}

weir_array *weir_array_rekeyed(weir_pool *pool, const weir_array *array, uint16_t **keys)
{
    weir_array *rekeyed = weir_array_clone(pool, array);
    if (rekeyed == NULL) return NULL;
    weir_slice_release(&rekeyed->arrived[WEIR_BUFFER_VALUES].raw);
    weir_slice_release(&rekeyed->arrived[WEIR_BUFFER_VALUES].frame);
    *keys = weir_array_buffer(pool, array->values.len, &rekeyed->values);
    if (*keys != NULL) return rekeyed;
    weir_array_unref(rekeyed);
    return NULL;
}

static weir_status keep_entries(weir_pool *pool, const weir_array *array, const uint32_t *used,
                                uint32_t count, const uint16_t *new_keys, weir_array **out,
                                weir_error *err)
{
    /* If only the last entries go, the keys stay as they are. */
    bool keeps_keys = count == 0 || used[count - 1] == count - 1;
    uint16_t *to = NULL;
    weir_array *compact =
        keeps_keys ? weir_array_clone(pool, array) : weir_array_rekeyed(pool, array, &to);
    if (compact == NULL) return weir_fail_memory(err);
    const uint16_t *from = weir_array_keys(array);
#pragma GCC unroll 4
    for (size_t row = 0, rows = keeps_keys ? 0 : array->length; row < rows; row++)
        to[row] = new_keys[from[row]];

    weir_array_unref(compact->dictionary);
    return deliver(weir_array_take(pool, array->dictionary, used, count, &compact->dictionary, err),
                   compact, out);
}

weir_status weir_array_compact(weir_pool *pool, weir_array *array, weir_array **out,
                               weir_error *err)
{
    *out = NULL;
    if (array == NULL) return WEIR_OK;
    if (array->dictionary == NULL) return deliver(WEIR_OK, weir_array_ref(array), out);

    size_t entries = array->dictionary->length, most_used = WEIR_MIN(entries, array->length);
    uint32_t *used = weir_alloc(pool, most_used * sizeof *used + entries * 3 + 8);
    if (used == NULL) return weir_fail_memory(err);
    uint16_t *new_keys = (uint16_t *)(used + most_used);
    uint8_t *is_used = memset(new_keys + entries, 0, entries + 8);
    mark_used(array, is_used);

    weir_status status;
    if (memchr(is_used, 0, entries) == NULL) {
        status = deliver(WEIR_OK, weir_array_ref(array), out);
    } else {
        uint32_t count = list_used(is_used, (uint32_t)entries, used, new_keys);
        status = keep_entries(pool, array, used, count, new_keys, out, err);
    }
    weir_free(used);
    return status;
}

/* ---- Concat ---- */

/* Appends an array with a dictionary to a dictionary builder, hashing each used entry once. */
static void append_keyed(weir_pool *pool, weir_builder *builder, uint32_t first,
                         const weir_array *array)
{
    uint32_t *numbers = weir_alloc_zeroed(pool, array->dictionary->length, sizeof *numbers);
    if (numbers == NULL) {
        builder->failed = true;
        return;
    }
    const uint16_t *keys = weir_array_keys(array);
    for (uint32_t row = 0; row < array->length; row++) {
        if (!weir_array_is_valid(array, row)) continue;
        uint32_t *number = &numbers[keys[row]];
        if (*number == 0)
            *number = 1 + weir_interner_add(&builder->entries,
                                            weir_array_entry(array->dictionary, keys[row]));
        weir_builder_set_entry(builder, first + row, *number - 1);
    }
    weir_free(numbers);
}

/* Appends a plain fixed-width array to a builder of the same layout. */
static void append_fixed(weir_builder *builder, uint32_t first, const weir_array *array)
{
    if (first + array->length > builder->capacity &&
        !weir_builder_grow(builder, first + array->length - 1))
        return;
    memcpy(builder->values->data + (size_t)first * builder->width, array->values.ptr,
           array->values.len);
    for (size_t i = 0; i < weir_bitmap_size(array->length); i += 7) {
        size_t bits = WEIR_MIN(array->length - i * 8, 56);
        const char *from = array->null_count > 0 ? array->validity.ptr + i : NULL;
        char *to = builder->validity->data + first / 8 + i;
        weir_store_u64(to, (uint8_t)*to | weir_bitmap_word(from, bits, 0) << first % 8);
    }
}

weir_status weir_array_concat(weir_pool *pool, const weir_array *const *arrays,
                              const uint32_t *lengths, size_t count, weir_array **out,
                              weir_error *err)
{
    *out = NULL;
    const weir_array *model = NULL;
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += lengths[i];
        if (arrays[i] != NULL && (model == NULL || arrays[i]->dictionary != NULL))
            model = arrays[i];
    }
    if (model == NULL) return WEIR_OK;
    if (total > WEIR_ARRAY_MAX_BYTES) return weir_array_fail_too_large(err);

    weir_builder builder = weir_builder_like(pool, model, (uint32_t)total);
    bool is_fixed = model->dictionary == NULL && weir_arrow_width(model->type) != 0;
    uint32_t first = 0;
    for (size_t i = 0; i < count; first += lengths[i++]) {
        const weir_array *array = arrays[i];
        if (array == NULL || array->length == 0) continue;
        if (array->dictionary != NULL) {
            append_keyed(pool, &builder, first, array);
        } else if (is_fixed) {
            append_fixed(&builder, first, array);
        } else {
            for (uint32_t row = 0; row < array->length; row++)
                weir_builder_copy(&builder, first + row, array, row);
        }
    }
    return weir_builder_finish(&builder, (uint32_t)total, out, err);
}

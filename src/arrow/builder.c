#include "arrow/builder.h"

#include "base/hash.h"

enum { MIN_SLOTS = 16, MIN_ROWS = 16 };

/* ---- The interner: open addressing, at most half full. ---- */

static bool resize_slots(weir_interner *interner, uint32_t slot_count)
{
    uint64_t *slots = weir_alloc_zeroed(interner->bytes.pool, slot_count, sizeof *slots);
    if (slots == NULL) return false;
    for (uint32_t i = 0; i < interner->slot_count; i++) {
        uint64_t slot = interner->slots[i];
        if (slot == 0) continue;
        uint32_t at = (uint32_t)(slot >> 32) & (slot_count - 1);
        while (slots[at] != 0)
            at = (at + 1) & (slot_count - 1);
        slots[at] = slot;
    }
    weir_free(interner->slots);
    interner->slots = slots;
    interner->slot_count = slot_count;
    return true;
}

void weir_interner_reserve(weir_interner *interner, uint32_t entries)
{
    uint32_t slot_count = WEIR_MAX(interner->slot_count, MIN_SLOTS);
    while (slot_count / 2 < entries && slot_count <= UINT32_MAX / 2)
        slot_count *= 2;
    if (slot_count > interner->slot_count && !resize_slots(interner, slot_count))
        interner->failed = true;
}

static uint32_t append_entry(weir_interner *interner, weir_str value, uint32_t hash, uint32_t at)
{
    char *room = weir_writer_reserve(&interner->bytes, value.len);
    if (room == NULL || interner->bytes.len > WEIR_ARRAY_MAX_BYTES) goto failed;
    if (weir_arrow_has_bytes(interner->type)) {
        uint32_t ends[] = {0, (uint32_t)(interner->bytes.len + value.len)};
        if (interner->count == 0) weir_write(&interner->offsets, &ends[0], sizeof *ends);
        weir_write(&interner->offsets, &ends[1], sizeof *ends);
        if (interner->offsets.failed) goto failed;
    }
    if (value.len == 8)
        memcpy(room, value.ptr, 8);
    else if (value.len > 0)
        memcpy(room, value.ptr, value.len);
    interner->bytes.len += value.len;
    interner->slots[at] = (uint64_t)hash << 32 | ++interner->count;
    return interner->count - 1;
failed:
    interner->failed = true;
    return 0;
}

/* Most values are short, and a call to memcmp would cost more than comparing them. */
static WEIR_ALWAYS_INLINE bool is_same(weir_str a, weir_str b)
{
    if (a.len != b.len || a.len < 8 || a.len > 64) return weir_str_equal(a, b);
    uint64_t differences = weir_load_u64(a.ptr + a.len - 8) ^ weir_load_u64(b.ptr + a.len - 8);
    for (size_t at = 0; at < a.len - 8; at += 8)
        differences |= weir_load_u64(a.ptr + at) ^ weir_load_u64(b.ptr + at);
    return differences == 0;
}

uint32_t weir_interner_add(weir_interner *interner, weir_str value)
{
    if (WEIR_UNLIKELY(interner->count >= interner->slot_count / 2))
        weir_interner_reserve(interner, WEIR_MAX(interner->count * 2, 1));
    if (WEIR_UNLIKELY(interner->failed)) return 0;

    uint32_t hash = (uint32_t)weir_hash(value), mask = interner->slot_count - 1;
    for (uint32_t at = hash & mask;; at = (at + 1) & mask) {
        uint64_t slot = interner->slots[at];
        if (slot == 0) return append_entry(interner, value, hash, at);
        uint32_t entry = (uint32_t)slot - 1;
        if (slot >> 32 == hash && is_same(weir_interner_entry(interner, entry), value))
            return entry;
    }
}

/* As weir_writer_finish, but even an empty result has a buffer. */
static bool take_written(weir_writer *writer, weir_slice *out)
{
    return weir_writer_reserve(writer, 0) != NULL &&
           weir_writer_finish(writer, out, NULL) == WEIR_OK;
}

/* Hands over the entries as a plain array, and empties the interner, on failure too. */
static weir_status finish_entries(weir_interner *interner, weir_array **out, weir_error *err)
{
    weir_array *array = weir_array_new(interner->bytes.pool, interner->type, interner->count);
    bool made = array != NULL && !interner->failed;
    if (made && weir_arrow_has_bytes(interner->type)) {
        if (interner->count == 0) weir_write(&interner->offsets, &(uint32_t){0}, sizeof(uint32_t));
        made = take_written(&interner->offsets, &array->values) &&
               take_written(&interner->bytes, &array->bytes);
    } else if (made) {
        made = take_written(&interner->bytes, &array->values);
    }
    weir_interner_release(interner);
    if (!made) weir_array_unref(array);
    *out = made ? array : NULL;
    return made ? WEIR_OK : weir_fail_memory(err);
}

void weir_interner_release(weir_interner *interner)
{
    weir_writer_release(&interner->offsets);
    weir_writer_release(&interner->bytes);
    weir_free(interner->slots);
    *interner = weir_interner_on(interner->bytes.pool, interner->type);
}

/* ---- The builder. Its buffers are zeroed as they grow, which makes unset rows null. ---- */

static bool has_offsets(const weir_builder *builder)
{
    return builder->layout == WEIR_LAYOUT_LIST ||
           (builder->layout == WEIR_LAYOUT_PLAIN && weir_arrow_has_bytes(builder->type));
}

weir_builder weir_builder_on(weir_pool *pool, weir_arrow_type type, weir_layout layout,
                             uint32_t expected_rows)
{
    bool holds_values = layout == WEIR_LAYOUT_PLAIN && !weir_arrow_has_bytes(type);
    return (weir_builder){
        .type = type,
        .layout = (uint8_t)layout,
        .width = (uint8_t)(holds_values ? weir_arrow_width(type) : sizeof(uint32_t)),
        .expected_rows = expected_rows,
        .entries = weir_interner_on(pool, type),
    };
}

static size_t values_size(const weir_builder *builder, size_t rows)
{
    if (builder->width == 0) return weir_bitmap_size(rows);
    return (rows + has_offsets(builder)) * builder->width;
}

static bool grow_zeroed(weir_pool *pool, weir_buf **buf, size_t old_size, size_t size)
{
    weir_buf *larger = weir_buf_create(pool, size);
    if (larger == NULL) return false;
    size_t kept = *buf != NULL ? old_size : 0;
    if (kept > 0) memcpy(larger->data, (*buf)->data, kept);
    memset(larger->data + kept, 0, size - kept);
    weir_buf_unref(*buf);
    *buf = larger;
    return true;
}

static bool resize_rows(weir_builder *builder, size_t rows)
{
    weir_pool *pool = builder->entries.bytes.pool;
    size_t old = builder->capacity;
    if (builder->failed || rows > UINT32_MAX ||
        !grow_zeroed(pool, &builder->validity, weir_bitmap_size(old), weir_bitmap_size(rows)) ||
        !grow_zeroed(pool, &builder->values, values_size(builder, old),
                     values_size(builder, rows))) {
        builder->failed = true;
        return false;
    }
    builder->capacity = (uint32_t)rows;
    return true;
}

bool weir_builder_grow(weir_builder *builder, uint32_t row)
{
    if (row < builder->expected_rows) return resize_rows(builder, builder->expected_rows);
    return resize_rows(builder, (size_t)row * 2 + MIN_ROWS);
}

/* Ends every row below `rows` where the last one set has ended. */
static void end_rows(weir_builder *builder, uint32_t rows)
{
    uint32_t *offsets = (uint32_t *)builder->values->data;
    uint32_t end = offsets[builder->ended_rows];
    while (builder->ended_rows < rows)
        offsets[++builder->ended_rows] = end;
}

void weir_builder_set_str(weir_builder *builder, uint32_t row, weir_str value)
{
    if (builder->layout == WEIR_LAYOUT_DICTIONARY) {
        weir_builder_set_entry(builder, row, weir_interner_add(&builder->entries, value));
        return;
    }
    if (!weir_builder_claim(builder, row)) return;
    if (!has_offsets(builder)) {
        memcpy(builder->values->data + (size_t)row * builder->width, value.ptr, builder->width);
        return;
    }
    if (builder->entries.bytes.len > WEIR_ARRAY_MAX_BYTES) return;
    end_rows(builder, row + 1);
    weir_write_str(&builder->entries.bytes, value);
    bool is_list = builder->layout == WEIR_LAYOUT_LIST;
    size_t added = is_list ? value.len / weir_arrow_width(builder->type) : value.len;
    ((uint32_t *)builder->values->data)[row + 1] += (uint32_t)added;
}

void weir_builder_copy(weir_builder *builder, uint32_t row, const weir_array *array, uint32_t from)
{
    if (!weir_array_is_valid(array, from)) return;
    if (array->type == WEIR_ARROW_LIST)
        weir_builder_set_str(builder, row, weir_array_list(array, from));
    else if (array->type == WEIR_ARROW_BOOL)
        weir_builder_set_word(builder, row, weir_array_word(array, from));
    else
        weir_builder_set_str(builder, row, weir_array_str(array, from));
}

static weir_status finish_offsets(weir_builder *builder, weir_array *array, weir_error *err)
{
    weir_writer *bytes = &builder->entries.bytes;
    end_rows(builder, array->length);
    if (builder->layout == WEIR_LAYOUT_PLAIN)
        return take_written(bytes, &array->bytes) ? WEIR_OK : weir_fail_memory(err);

    array->type = WEIR_ARROW_LIST;
    array->items =
        weir_array_new(bytes->pool, builder->type, weir_array_offsets(array)[array->length]);
    bool made = array->items != NULL && take_written(bytes, &array->items->values);
    return made ? WEIR_OK : weir_fail_memory(err);
}

/* Replaces the 32-bit entry numbers in `*array` with 16-bit keys, or else with their values. */
static weir_status finish_dictionary(weir_builder *builder, weir_array **array, weir_error *err)
{
    weir_pool *pool = builder->entries.bytes.pool;
    weir_array *numbered = *array;
    WEIR_TRY(finish_entries(&builder->entries, &numbered->dictionary, err));
    const uint32_t *entries = (const uint32_t *)builder->values->data;

    if (numbered->dictionary->length <= WEIR_DICTIONARY_MAX_ENTRIES) {
        uint16_t *keys =
            weir_array_buffer(pool, numbered->length * sizeof *keys, &numbered->values);
        if (keys == NULL) return weir_fail_memory(err);
        for (uint32_t row = 0, rows = numbered->length; row < rows; row++)
            keys[row] = (uint16_t)entries[row];
        return WEIR_OK;
    }
    weir_builder plain = weir_builder_on(pool, builder->type, WEIR_LAYOUT_PLAIN, numbered->length);
    for (uint32_t row = 0; row < numbered->length; row++) {
        if (weir_array_is_valid(numbered, row))
            weir_builder_copy(&plain, row, numbered->dictionary, entries[row]);
    }
    weir_status status = weir_builder_finish(&plain, numbered->length, array, err);
    weir_array_unref(numbered);
    return status;
}

static weir_status finish_array(weir_builder *builder, uint32_t rows, weir_array **out,
                                weir_error *err)
{
    if (builder->entries.bytes.len > WEIR_ARRAY_MAX_BYTES) return weir_array_fail_too_large(err);
    if (builder->failed || builder->entries.failed) return weir_fail_memory(err);
    if (builder->capacity == 0) return WEIR_OK;
    if (rows > builder->capacity && !resize_rows(builder, rows)) return weir_fail_memory(err);

    weir_array *array = *out = weir_array_new(builder->entries.bytes.pool, builder->type, rows);
    if (array == NULL) return weir_fail_memory(err);
    weir_buf *validity = weir_buf_ref(builder->validity), *values = weir_buf_ref(builder->values);
    weir_array_set_validity(array, &(weir_slice){validity, validity->data, weir_bitmap_size(rows)});
    array->values = (weir_slice){values, values->data, values_size(builder, rows)};

    if (builder->layout == WEIR_LAYOUT_DICTIONARY) return finish_dictionary(builder, out, err);
    return has_offsets(builder) ? finish_offsets(builder, array, err) : WEIR_OK;
}

weir_status weir_builder_finish(weir_builder *builder, uint32_t rows, weir_array **out,
                                weir_error *err)
{
    *out = NULL;
    weir_status status = finish_array(builder, rows, out, err);
    if (status != WEIR_OK) {
        weir_array_unref(*out);
        *out = NULL;
    }
    weir_builder_release(builder);
    return status;
}

void weir_builder_release(weir_builder *builder)
{
    weir_buf_unref(builder->validity);
    weir_buf_unref(builder->values);
    weir_interner_release(&builder->entries);
    *builder = weir_builder_on(builder->entries.bytes.pool, builder->type, builder->layout,
                               builder->expected_rows);
}

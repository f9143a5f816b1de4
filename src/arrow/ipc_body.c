#include "arrow/ipc_body.h"

#include "arrow/builder.h"
#include "arrow/ipc_format.h"
#include "arrow/scan.h"
#include "arrow/select.h"

#include <inttypes.h>

enum { BLOCK_ROWS = 4096 }; /* Scanned at a time, so that the bits fit on the stack. */

/* The field that is being read. */
typedef struct reading {
    weir_ipc_body *body;
    weir_ipc_context *context;
    weir_array *array;
    weir_error *err;
} reading;

weir_status weir_ipc_spend(weir_ipc_context *context, uint64_t bytes, weir_error *err)
{
    if (bytes > context->max_bytes - context->spent_bytes)
        return weir_fail(err, WEIR_TOO_LARGE, "the data is larger than %zu bytes once inflated",
                         context->max_bytes);
    context->spent_bytes += bytes;
    return WEIR_OK;
}

weir_status weir_ipc_body_open(weir_flat_reader *reader, weir_flat_table record, weir_slice bytes,
                               weir_ipc_body *out, weir_error *err)
{
    uint64_t rows = weir_flat_scalar(reader, record, IPC_RECORD_LENGTH, 8, 0);
    weir_flat_table compression = weir_flat_child(reader, record, IPC_RECORD_COMPRESSION);
    uint64_t codec = weir_flat_scalar(reader, compression, IPC_COMPRESSION_CODEC, 1, IPC_CODEC_LZ4);
    uint64_t method = weir_flat_scalar(reader, compression, IPC_COMPRESSION_METHOD, 1, 0);
    *out = (weir_ipc_body){
        .rows = (uint32_t)rows,
        .nodes = weir_flat_elements(reader, record, IPC_RECORD_NODES, IPC_PAIR_BYTES),
        .buffers = weir_flat_elements(reader, record, IPC_RECORD_BUFFERS, IPC_PAIR_BYTES),
        .bytes = bytes,
    };
    if (compression != 0) out->codec = codec == IPC_CODEC_ZSTD ? WEIR_CODEC_ZSTD : WEIR_CODEC_LZ4;

    if (reader->is_damaged || record == 0 || rows > INT32_MAX)
        return weir_fail(err, WEIR_INVALID, "a record batch's header is damaged");
    if (codec > IPC_CODEC_ZSTD || method != 0)
        return weir_fail(err, WEIR_INVALID,
                         "a record batch is compressed with neither zstd nor LZ4");
    return WEIR_OK;
}

/* Takes a node's length and null count, or a buffer's offset and size. */
static weir_status next_pair(weir_flat_vector *pairs, uint64_t pair[2], weir_error *err)
{
    if (pairs->count == 0)
        return weir_fail(err, WEIR_INVALID, "the record batch holds less than its schema names");
    memcpy(pair, pairs->elements, IPC_PAIR_BYTES);
    pairs->elements += IPC_PAIR_BYTES;
    pairs->count--;
    return WEIR_OK;
}

weir_status weir_ipc_body_skip(weir_ipc_body *body, const weir_ipc_field *field, weir_error *err)
{
    uint64_t pair[2];
    for (size_t i = 0; i < field->buffer_count; i++)
        WEIR_TRY(next_pair(&body->buffers, pair, err));
    return next_pair(&body->nodes, pair, err);
}

/* Reads the next buffer to memory of its own, which is aligned, and cuts it to `needed` bytes. */
static weir_status read_buffer(const reading *r, size_t needed, weir_slice *out,
                               weir_arrived *arrived)
{
    uint64_t place[2] = {0};
    WEIR_TRY(next_pair(&r->body->buffers, place, r->err));
    weir_slice body = r->body->bytes;
    if (place[0] > body.len || place[1] > body.len - place[0])
        return weir_fail(r->err, WEIR_INVALID, "a buffer lies outside its message");

    weir_str stored = {body.ptr + place[0], place[1]};
    uint64_t size = IPC_STORED_RAW;
    if (r->body->codec != WEIR_CODEC_NONE && stored.len > 0) {
        if (stored.len < sizeof size)
            return weir_fail(r->err, WEIR_INVALID, "a compressed buffer lacks its size");
        size = weir_load_u64(stored.ptr);
        stored = weir_str_skip(stored, sizeof size);
    }
    bool is_compressed = size != IPC_STORED_RAW && needed > 0;
    if (!is_compressed) size = WEIR_MIN(stored.len, needed);
    if (size < needed)
        return weir_fail(r->err, WEIR_INVALID, "a buffer has %" PRIu64 " bytes, but needs %zu",
                         size, needed);

    WEIR_TRY(weir_ipc_spend(r->context, size, r->err));
    char *room = weir_array_buffer(r->context->pool, size, out);
    if (room == NULL) return weir_fail_memory(r->err);
    if (is_compressed) {
        WEIR_TRY(
            weir_decompress_exact(r->context->codecs, r->body->codec, stored, room, size, r->err));
        if (size == needed)
            *arrived =
                (weir_arrived){weir_slice_ref(*out), weir_slice_part(body, stored), r->body->codec};
    } else if (size > 0) {
        memcpy(room, stored.ptr, size);
    }
    out->len = needed;
    return WEIR_OK;
}

static weir_status read_values(const reading *r, size_t size)
{
    return read_buffer(r, size, &r->array->values, &r->array->arrived[WEIR_BUFFER_VALUES]);
}

/* The bytes of a buffer that was just read, to be changed. Its compressed form no longer fits. */
static void *rewrite(weir_array *array, size_t buffer)
{
    weir_arrived *arrived = &array->arrived[buffer];
    weir_slice_release(&arrived->raw);
    weir_slice_release(&arrived->frame);
    return (buffer == WEIR_BUFFER_VALIDITY ? array->validity : array->values).buf->data;
}

static void clear_last_bits(weir_array *array, size_t buffer, weir_slice bits)
{
    unsigned used = array->length % 8;
    if (used != 0 && (uint8_t)bits.ptr[bits.len - 1] >> used != 0)
        ((uint8_t *)rewrite(array, buffer))[bits.len - 1] &= (uint8_t)((1U << used) - 1);
}

static weir_status read_validity(const reading *r, uint64_t null_count)
{
    weir_array *array = r->array;
    if (null_count == 0) return next_pair(&r->body->buffers, (uint64_t[2]){0}, r->err);
    WEIR_TRY(read_buffer(r, weir_bitmap_size(array->length), &array->validity,
                         &array->arrived[WEIR_BUFFER_VALIDITY]));
    clear_last_bits(array, WEIR_BUFFER_VALIDITY, array->validity);
    weir_array_set_validity(array, &array->validity);
    return WEIR_OK;
}

/* Zeroes the slots under nulls, which are nearly always zero already. */
static void zero_null_slots(weir_array *array, size_t width)
{
    static const char zeros[16];
    for (size_t first = 0; array->null_count > 0 && first < array->length; first += BLOCK_ROWS) {
        uint32_t count = (uint32_t)WEIR_MIN(array->length - first, BLOCK_ROWS);
        const char *values = array->values.ptr + first * width;
        uint64_t is_zero[BLOCK_ROWS / 64];
        if (width <= 8) weir_scan->equal(values, zeros, true, width, count, is_zero);

        for (size_t word = 0; word < weir_bitmap_words(count); word++) {
            uint64_t suspects = weir_bitmap_word(NULL, count, word) &
                                ~weir_bitmap_word(array->validity.ptr + first / 8, count, word) &
                                (width <= 8 ? ~is_zero[word] : UINT64_MAX);
            for (; suspects != 0; suspects &= suspects - 1) {
                size_t at = (first + word * 64 + __builtin_ctzll(suspects)) * width;
                if (memcmp(array->values.ptr + at, zeros, width) != 0)
                    memset((char *)rewrite(array, WEIR_BUFFER_VALUES) + at, 0, width);
            }
        }
    }
}

static weir_status read_bools(const reading *r)
{
    weir_array *array = r->array;
    WEIR_TRY(read_values(r, weir_bitmap_size(array->length)));
    clear_last_bits(array, WEIR_BUFFER_VALUES, array->values);
    for (size_t i = 0; i < array->validity.len; i++) {
        uint8_t valid = (uint8_t)array->validity.ptr[i];
        if (((uint8_t)array->values.ptr[i] & ~valid) != 0)
            ((uint8_t *)rewrite(array, WEIR_BUFFER_VALUES))[i] &= valid;
    }
    return WEIR_OK;
}

static weir_status read_offsets(const reading *r)
{
    weir_array *array = r->array;
    if (array->length == 0) { /* Some writers leave out the one offset. */
        uint32_t *zero = weir_array_buffer(r->context->pool, sizeof *zero, &array->values);
        if (zero == NULL) return weir_fail_memory(r->err);
        *zero = 0;
        return next_pair(&r->body->buffers, (uint64_t[2]){0}, r->err);
    }
    WEIR_TRY(read_values(r, ((size_t)array->length + 1) * sizeof(uint32_t)));
    const uint32_t *offsets = weir_array_offsets(array);
    if (!weir_scan->never_falls(offsets, array->length + 1) || offsets[array->length] > INT32_MAX)
        return weir_fail(r->err, WEIR_INVALID, "the offsets are out of order");
    return WEIR_OK;
}

static bool has_stray_bytes(const weir_array *array)
{
    const uint32_t *offsets = weir_array_offsets(array);
    bool has_stray = offsets[0] != 0;
    for (uint32_t row = 0; array->null_count > 0 && row < array->length; row++)
        has_stray |= !weir_bit(array->validity.ptr, row) & (offsets[row] != offsets[row + 1]);
    return has_stray;
}

/* Puts `*made` in place of the array. NULL stands for all nulls, and needs no buffers. */
static weir_status replace(reading *r, weir_status status, weir_array *const *made)
{
    if (status != WEIR_OK) return status;
    if (*made == NULL) {
        r->array->null_count = r->array->length;
        return WEIR_OK;
    }
    weir_array_unref(r->array);
    r->array = *made;
    return WEIR_OK;
}

static weir_status read_bytes(reading *r)
{
    weir_array *array = r->array;
    WEIR_TRY(read_offsets(r));
    WEIR_TRY(read_buffer(r, weir_array_offsets(array)[array->length], &array->bytes,
                         &array->arrived[WEIR_BUFFER_BYTES]));
    if (!has_stray_bytes(array)) return WEIR_OK;

    weir_builder builder = weir_builder_like(r->context->pool, array, array->length);
    for (uint32_t row = 0; row < array->length; row++)
        weir_builder_copy(&builder, row, array, row);
    return replace(r, weir_builder_finish(&builder, array->length, &array, r->err), &array);
}

static weir_status fail_key(const reading *r, const weir_array *dictionary)
{
    return weir_fail(r->err, WEIR_INVALID, "a key is outside its dictionary of %u entries",
                     dictionary != NULL ? dictionary->length : 0);
}

/* Looks each key up, for the dictionaries that an array cannot hold as they are. */
static weir_status resolve_keys(reading *r, size_t width, uint64_t limit,
                                const weir_array *dictionary)
{
    weir_array *array = r->array;
    bool fits = dictionary->length <= WEIR_DICTIONARY_MAX_ENTRIES && array->type != WEIR_ARROW_BOOL;
    weir_builder builder =
        weir_builder_on(r->context->pool, array->type,
                        fits ? WEIR_LAYOUT_DICTIONARY : WEIR_LAYOUT_PLAIN, array->length);
    weir_status status = WEIR_OK;
    for (uint32_t row = 0; row < array->length && status == WEIR_OK; row++) {
        if (!weir_array_is_valid(array, row)) continue;
        uint64_t key = 0;
        memcpy(&key, array->values.ptr + row * width, width);
        if (key >= limit)
            status = fail_key(r, dictionary);
        else if (array->type != WEIR_ARROW_BOOL)
            status =
                weir_ipc_spend(r->context, weir_array_str(dictionary, (uint32_t)key).len, r->err);
        if (status == WEIR_OK) weir_builder_copy(&builder, row, dictionary, (uint32_t)key);
    }
    if (status == WEIR_OK) status = weir_builder_finish(&builder, array->length, &array, r->err);
    weir_builder_release(&builder);
    return replace(r, status, &array);
}

static bool widen_keys(weir_pool *pool, weir_array *array)
{
    weir_slice narrow = weir_slice_move(&array->values);
    uint16_t *restrict to = weir_array_buffer(pool, narrow.len * sizeof *to, &array->values);
    const uint8_t *restrict from = (const uint8_t *)narrow.ptr;
    for (size_t first = 0; to != NULL && first < narrow.len; first += 16)
        for (size_t i = 0; i < 16; i++) /* A fixed count, which compilers vectorise. */
            to[first + i] = from[first + i];
    weir_slice_release(&narrow);
    return to != NULL;
}

static weir_status read_keys(reading *r, const weir_ipc_field *field, weir_array *dictionary)
{
    weir_array *array = r->array;
    size_t width = field->key_bytes;
    WEIR_TRY(read_values(r, array->length * width));
    if (array->null_count == array->length) return WEIR_OK;
    if (dictionary == NULL) return fail_key(r, dictionary);

    uint64_t limit = dictionary->length;
    if (field->has_signed_keys) limit = WEIR_MIN(limit, UINT64_C(1) << (width * 8 - 1));
    if (width > 2 || dictionary->length > WEIR_DICTIONARY_MAX_ENTRIES ||
        dictionary->null_count > 0 || array->type == WEIR_ARROW_BOOL)
        return resolve_keys(r, width, limit, dictionary);

    zero_null_slots(array, width);
    if (width == 1 && !widen_keys(r->context->pool, array)) return weir_fail_memory(r->err);
    if (weir_scan->largest_key(weir_array_keys(array), array->length) >= limit)
        return fail_key(r, dictionary);
    array->dictionary = weir_array_ref(dictionary);
    return WEIR_OK;
}

static weir_status read_field(reading *r, const weir_ipc_field *field, weir_array *dictionary)
{
    if (field->key_bytes != 0) return read_keys(r, field, dictionary);
    if (weir_arrow_has_bytes(field->type)) return read_bytes(r);
    if (field->type == WEIR_ARROW_BOOL) return read_bools(r);
    if (field->type == WEIR_ARROW_LIST) return read_offsets(r);
    if (field->type == WEIR_ARROW_STRUCT) return WEIR_OK;

    size_t width = weir_arrow_width(field->type);
    WEIR_TRY(read_values(r, r->array->length * width));
    zero_null_slots(r->array, width);
    return WEIR_OK;
}

weir_status weir_ipc_body_read(weir_ipc_body *body, weir_ipc_context *context,
                               const weir_ipc_field *field, weir_array *dictionary,
                               weir_array **out, weir_error *err)
{
    *out = NULL;
    uint64_t node[2] = {0};
    WEIR_TRY(next_pair(&body->nodes, node, err));
    if (node[0] > INT32_MAX || node[1] > node[0])
        return weir_fail(err, WEIR_INVALID, "the count of rows or of nulls is impossible");

    reading r = {body, context, weir_array_new(context->pool, field->type, (uint32_t)node[0]), err};
    if (r.array == NULL) return weir_fail_memory(err);
    weir_status status = read_validity(&r, node[1]);
    if (status == WEIR_OK) status = read_field(&r, field, dictionary);
    if (status == WEIR_OK)
        *out = r.array;
    else
        weir_array_unref(r.array);
    return status;
}

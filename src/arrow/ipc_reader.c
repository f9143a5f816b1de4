#include "arrow/ipc_reader.h"

#include "arrow/builder.h"
#include "arrow/ipc_format.h"
#include "arrow/select.h"

#include <inttypes.h>

enum { MAX_SCHEMA_BYTES = 256 << 10 };

void weir_ipc_reader_release(weir_ipc_reader *reader)
{
    for (size_t i = 0; i < reader->field_count; i++)
        weir_array_unref(reader->columns[i].dictionary);
    weir_free(reader->fields);
    *reader = (weir_ipc_reader){0};
}

/* ---- Messages ---- */

typedef struct message {
    weir_flat_reader metadata;
    uint64_t header_type;
    weir_flat_table header;
    weir_slice body;
} message;

/* Without the marker that streams before Arrow 0.15 lack. */
static weir_str skip_continuation(weir_str rest)
{
    bool has_marker = rest.len >= 4 && weir_load_u32(rest.ptr) == IPC_CONTINUATION;
    return weir_str_skip(rest, has_marker ? 4 : 0);
}

bool weir_ipc_is_at_end(weir_str rest)
{
    return rest.len == 0 || weir_str_equal(skip_continuation(rest), WEIR_STR("\0\0\0\0"));
}

static weir_status next_message(weir_slice *stream, message *out, weir_error *err)
{
    if (weir_ipc_is_at_end(weir_slice_str(*stream)))
        return weir_fail(err, WEIR_INVALID, "the Arrow stream holds no record batch");
    weir_str rest = skip_continuation(weir_slice_str(*stream));
    if (rest.len < 4 || weir_load_u32(rest.ptr) > rest.len - 4)
        return weir_fail(err, WEIR_INVALID, "an Arrow message is cut short");
    weir_flat_reader *flat = &out->metadata;
    *flat = (weir_flat_reader){.bytes = {rest.ptr + 4, weir_load_u32(rest.ptr)}};
    rest = weir_str_skip(rest, 4 + flat->bytes.len);

    weir_flat_table root = weir_flat_root(flat);
    uint64_t version = weir_flat_scalar(flat, root, IPC_MESSAGE_VERSION, 2, 0);
    uint64_t body_size = weir_flat_scalar(flat, root, IPC_MESSAGE_BODY_LENGTH, 8, 0);
    out->header_type = weir_flat_scalar(flat, root, IPC_MESSAGE_HEADER_TYPE, 1, 0);
    out->header = weir_flat_child(flat, root, IPC_MESSAGE_HEADER);
    if (flat->is_damaged || out->header == 0)
        return weir_fail(err, WEIR_INVALID, "an Arrow message's header is damaged");
    if (version != IPC_V4 && version != IPC_V5)
        return weir_fail(err, WEIR_INVALID, "Arrow metadata V%d is not supported; use V4 or V5",
                         (int)version + 1);
    if (body_size > rest.len) return weir_fail(err, WEIR_INVALID, "an Arrow message is cut short");

    out->body = (weir_slice){stream->buf, rest.ptr, body_size};
    *stream = (weir_slice){stream->buf, rest.ptr + body_size, rest.len - body_size};
    return WEIR_OK;
}

static weir_str move_text(weir_str text, weir_str from, const char *to)
{
    return text.len > 0 ? (weir_str){to + (text.ptr - from.ptr), text.len} : text;
}

/* One block holds the fields, the columns, and the metadata that the fields' names point into. */
static weir_status read_schema(weir_ipc_reader *reader, weir_pool *pool, message *schema,
                               weir_error *err)
{
    weir_ipc_reader_release(reader);
    weir_str metadata = schema->metadata.bytes;
    if (metadata.len > MAX_SCHEMA_BYTES)
        return weir_fail(err, WEIR_INVALID, "the schema is larger than %d bytes", MAX_SCHEMA_BYTES);
    weir_ipc_field fields[WEIR_IPC_MAX_FIELDS];
    size_t count;
    WEIR_TRY(weir_ipc_schema_read(&schema->metadata, schema->header, fields, &count, err));

    size_t size = count * (sizeof *fields + sizeof *reader->columns) + metadata.len;
    weir_ipc_field *kept = weir_alloc(pool, size);
    if (kept == NULL) return weir_fail_memory(err);
    *reader = (weir_ipc_reader){count, kept, (weir_ipc_column *)(kept + count), size};
    const char *copy = memcpy(reader->columns + count, metadata.ptr, metadata.len);
    for (size_t i = 0; i < count; i++) {
        kept[i] = fields[i];
        kept[i].name = move_text(fields[i].name, metadata, copy);
        kept[i].encoding = move_text(fields[i].encoding, metadata, copy);
        reader->columns[i] = (weir_ipc_column){0};
    }
    return WEIR_OK;
}

/* ---- Dictionaries ---- */

/* Lengthens a slice and returns the new bytes, or NULL. They lie past the end of every earlier
 * snapshot, so the buffer can stay shared; it is copied only when full, to twice the size. */
static char *extend(weir_pool *pool, weir_slice *slice, size_t more)
{
    size_t size = slice->len + more;
    if (size > slice->buf->capacity) {
        weir_buf *larger = weir_buf_create(pool, WEIR_MAX(size, slice->len * 2));
        if (larger == NULL) return NULL;
        memcpy(larger->data, slice->ptr, slice->len);
        weir_buf_unref(slice->buf);
        *slice = (weir_slice){larger, larger->data, slice->len};
    }
    slice->len = size;
    return slice->buf->data + size - more;
}

static bool append_entries(weir_pool *pool, weir_array *dictionary, const weir_array *delta)
{
    dictionary->length += delta->length;
    bool has_bytes = weir_arrow_has_bytes(delta->type);
    if (has_bytes) {
        uint32_t *to = (uint32_t *)extend(pool, &dictionary->values, delta->length * sizeof *to);
        if (to == NULL) return false;
        for (uint32_t i = 0; i < delta->length; i++)
            to[i] = weir_array_offsets(delta)[i + 1] + (uint32_t)dictionary->bytes.len;
    }
    weir_slice added = has_bytes ? delta->bytes : delta->values;
    char *room = extend(pool, has_bytes ? &dictionary->bytes : &dictionary->values, added.len);
    if (room != NULL) memcpy(room, added.ptr, added.len);
    return room != NULL;
}

/* Replaces `*entries` with a snapshot of `old` followed by them. */
static weir_status apply_delta(weir_pool *pool, const weir_array *old, weir_array **entries,
                               weir_error *err)
{
    const weir_array *delta = *entries;
    if (old->null_count > 0 || delta->null_count > 0 || old->type == WEIR_ARROW_BOOL)
        return weir_fail(err, WEIR_INVALID, "a dictionary of nulls or bools cannot take a delta");
    if (weir_array_size(old) + weir_array_size(delta) > WEIR_ARRAY_MAX_BYTES)
        return weir_array_fail_too_large(err);

    weir_array *grown = weir_array_new(pool, old->type, old->length);
    if (grown == NULL) return weir_fail_memory(err);
    grown->values = weir_slice_ref(old->values);
    grown->bytes = weir_slice_ref(old->bytes);
    bool is_whole = append_entries(pool, grown, delta);
    weir_array_unref(*entries);
    *entries = grown;
    return is_whole ? WEIR_OK : weir_fail_memory(err);
}

static bool has_dictionary(const weir_ipc_field *field, int64_t id)
{
    return field->key_bytes != 0 && field->dictionary_id == id;
}

/* Gives the dictionary to every field that shares it with the one at `first`. */
static void install(weir_ipc_reader *reader, size_t first, weir_array *dictionary)
{
    const weir_ipc_field *owner = &reader->fields[first];
    reader->held_bytes -= weir_array_size(reader->columns[first].dictionary);
    reader->held_bytes += weir_array_size(dictionary);
    for (size_t i = first; i < reader->field_count; i++) {
        if (!has_dictionary(&reader->fields[i], owner->dictionary_id) ||
            reader->fields[i].type != owner->type)
            continue;
        weir_array_unref(reader->columns[i].dictionary);
        reader->columns[i].dictionary = weir_array_ref(dictionary);
    }
}

static weir_status read_dictionary(weir_ipc_reader *reader, weir_ipc_context *context,
                                   message *batch, weir_error *err)
{
    weir_flat_reader *flat = &batch->metadata;
    int64_t id = (int64_t)weir_flat_scalar(flat, batch->header, IPC_DICTIONARY_ID, 8, 0);
    bool is_delta = weir_flat_scalar(flat, batch->header, IPC_DICTIONARY_IS_DELTA, 1, 0);
    weir_ipc_body body;
    WEIR_TRY(weir_ipc_body_open(flat, weir_flat_child(flat, batch->header, IPC_DICTIONARY_DATA),
                                batch->body, &body, err));
    size_t first = 0;
    while (first < reader->field_count && !has_dictionary(&reader->fields[first], id))
        first++;
    if (first == reader->field_count)
        return weir_fail(err, WEIR_INVALID, "no field has dictionary %" PRId64, id);
    const weir_ipc_field *field = &reader->fields[first];
    if (field->type == WEIR_ARROW_OTHER) return WEIR_OK;

    weir_array *entries, *old = reader->columns[first].dictionary;
    weir_status status = weir_ipc_body_read(&body, context, &(weir_ipc_field){.type = field->type},
                                            NULL, &entries, err);
    if (status == WEIR_OK && is_delta && old != NULL && old->length > 0)
        status = apply_delta(context->pool, old, &entries, err);
    if (status == WEIR_OK) install(reader, first, entries);
    weir_array_unref(entries);
    if (status == WEIR_OK) return WEIR_OK;
    return weir_fail_within(err, status, "the dictionary of '%.*s'", WEIR_STR_ARGS(field->name));
}

weir_status weir_ipc_advance(weir_ipc_reader *reader, weir_ipc_context *context, weir_slice *rest,
                             bool *has_schema, weir_ipc_body *body, weir_error *err)
{
    *has_schema = false;
    for (;;) {
        message next = {0};
        WEIR_TRY(next_message(rest, &next, err));
        if (next.header_type == IPC_HEADER_SCHEMA) {
            WEIR_TRY(read_schema(reader, context->pool, &next, err));
            *has_schema = true;
        } else if (reader->fields == NULL) {
            return weir_fail(err, WEIR_INVALID, "the Arrow stream does not start with a schema");
        } else if (next.header_type == IPC_HEADER_DICTIONARY) {
            WEIR_TRY(read_dictionary(reader, context, &next, err));
        } else if (next.header_type == IPC_HEADER_RECORD) {
            return weir_ipc_body_open(&next.metadata, next.header, next.body, body, err);
        } else {
            return weir_fail(err, WEIR_INVALID, "an Arrow message is of an unsupported kind");
        }
    }
}

/* ---- Rows ---- */

/* Makes `*leaf`, which holds the items of `list` or is NULL, into a list of its own. */
static weir_status wrap_in_list(weir_ipc_context *context, const weir_array *list,
                                weir_arrow_type type, weir_array **leaf, weir_error *err)
{
    static const char zeros[16];
    size_t width = weir_arrow_width(type);
    if (width == 0 || (*leaf != NULL && (*leaf)->type == WEIR_ARROW_LIST))
        return weir_fail(err, WEIR_INVALID, "a list's items must be of a fixed width");
    const uint32_t *offsets = weir_array_offsets(list);
    WEIR_TRY(weir_ipc_spend(context, offsets[list->length] * width, err));

    weir_array *items = *leaf, *wrapped;
    if (items != NULL && items->dictionary == NULL && items->null_count == 0 &&
        list->null_count == 0 && offsets[0] == 0 && offsets[list->length] == items->length) {
        wrapped = weir_array_clone(context->pool, list);
        if (wrapped == NULL) return weir_fail_memory(err);
        wrapped->items = weir_array_ref(items);
        weir_array_replace(leaf, wrapped);
        return WEIR_OK;
    }
    weir_builder builder = weir_builder_on(context->pool, type, WEIR_LAYOUT_LIST, list->length);
    for (uint32_t row = 0; row < list->length; row++) {
        if (!weir_array_is_valid(list, row)) continue;
        weir_builder_set_str(&builder, row, (weir_str){0});
        for (uint32_t item = offsets[row]; item < offsets[row + 1]; item++) {
            weir_str value = weir_array_str(items, item);
            weir_builder_set_str(&builder, row, value.len > 0 ? value : (weir_str){zeros, width});
        }
    }
    WEIR_TRY(weir_builder_finish(&builder, list->length, &wrapped, err));
    weir_array_replace(leaf, wrapped);
    return WEIR_OK;
}

/* Applies to a leaf the structs and lists around it, from the innermost out. */
static weir_status enclose(weir_ipc_context *context, weir_array *const *around, size_t depth,
                           weir_array **leaf, weir_error *err)
{
    weir_arrow_type type = (*leaf)->type;
    if ((*leaf)->null_count == (*leaf)->length || type == WEIR_ARROW_STRUCT)
        weir_array_replace(leaf, NULL);
    if (type == WEIR_ARROW_STRUCT) type = WEIR_ARROW_F64;
    while (depth-- > 0) {
        const weir_array *outer = around[depth];
        if (outer->type == WEIR_ARROW_LIST) {
            WEIR_TRY(wrap_in_list(context, outer, type, leaf, err));
        } else if (outer->null_count > 0) {
            weir_array *masked;
            WEIR_TRY(weir_array_mask(context->pool, *leaf, outer->validity.ptr, &masked, err));
            weir_array_replace(leaf, masked);
        }
    }
    return WEIR_OK;
}

static weir_status check_length(const weir_array *array, const weir_array *outer, uint32_t rows,
                                weir_error *err)
{
    bool is_item = outer != NULL && outer->type == WEIR_ARROW_LIST;
    if (outer != NULL) rows = is_item ? weir_array_offsets(outer)[outer->length] : outer->length;
    if (is_item ? array->length >= rows : array->length == rows) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID, "it has %u rows, but needs %u", array->length, rows);
}

/* `around` holds the latest struct or list at each depth, or NULL where that was skipped. */
static weir_status read_column(const weir_ipc_reader *reader, size_t index,
                               weir_ipc_context *context, weir_ipc_body *body, weir_array **around,
                               weir_array **leaf, weir_error *err)
{
    const weir_ipc_field *field = &reader->fields[index];
    const weir_array *outer = field->depth > 0 ? around[field->depth - 1] : NULL;
    weir_array_unref(around[field->depth]);
    around[field->depth] = NULL;

    bool is_leaf = field->type < WEIR_ARROW_LIST || reader->columns[index].is_wanted;
    if (field->type == WEIR_ARROW_OTHER || (field->depth > 0 && outer == NULL) ||
        (is_leaf && !reader->columns[index].is_wanted))
        return weir_ipc_body_skip(body, field, err);

    weir_array **array = is_leaf ? leaf : &around[field->depth];
    WEIR_TRY(
        weir_ipc_body_read(body, context, field, reader->columns[index].dictionary, array, err));
    WEIR_TRY(check_length(*array, outer, body->rows, err));
    return is_leaf ? enclose(context, around, field->depth, leaf, err) : WEIR_OK;
}

weir_status weir_ipc_read_rows(const weir_ipc_reader *reader, weir_ipc_context *context,
                               weir_ipc_body *body, weir_array **arrays, weir_error *err)
{
    memset((void *)arrays, 0, reader->field_count * sizeof *arrays);
    weir_array *around[WEIR_IPC_MAX_DEPTH] = {0};
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < reader->field_count && status == WEIR_OK; i++) {
        status = read_column(reader, i, context, body, around, &arrays[i], err);
        if (status != WEIR_OK)
            weir_fail_within(err, status, "column '%.*s'", WEIR_STR_ARGS(reader->fields[i].name));
    }
    if (status == WEIR_OK && (body->nodes.count > 0 || body->buffers.count > 0))
        status = weir_fail(err, WEIR_INVALID, "the record batch holds more than its schema names");

    for (size_t i = 0; i < WEIR_IPC_MAX_DEPTH; i++)
        weir_array_unref(around[i]);
    for (size_t i = 0; status != WEIR_OK && i < reader->field_count; i++) {
        weir_array_unref(arrays[i]);
        arrays[i] = NULL;
    }
    return status;
}

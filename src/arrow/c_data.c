/* A consumer may move any child out and release it later, so each schema and each array has a block
 * of its own, which holds its children's structures and whatever it points to. */
#include "arrow/c_data.h"

typedef struct source {
    weir_pool *pool;
    const weir_ipc_field *fields;
    const weir_array *const *arrays;
    size_t count;
} source;

typedef struct array_block {
    weir_array *held;
    const void *buffers[WEIR_BUFFER_COUNT];
    struct ArrowArray nested[]; /* The children, a dictionary, and pointers to the children. */
} array_block;

static const char *const formats[] = {
    [WEIR_ARROW_BOOL] = "b",       [WEIR_ARROW_U8] = "C",       [WEIR_ARROW_U16] = "S",
    [WEIR_ARROW_U32] = "I",        [WEIR_ARROW_U64] = "L",      [WEIR_ARROW_I32] = "i",
    [WEIR_ARROW_I64] = "l",        [WEIR_ARROW_F64] = "g",      [WEIR_ARROW_TIMESTAMP] = "tsn:UTC",
    [WEIR_ARROW_DURATION] = "tDn", [WEIR_ARROW_FIXED8] = "w:8", [WEIR_ARROW_FIXED16] = "w:16",
    [WEIR_ARROW_UTF8] = "u",       [WEIR_ARROW_BINARY] = "z",   [WEIR_ARROW_LIST] = "+l",
    [WEIR_ARROW_STRUCT] = "+s",
};

static void release_schema(struct ArrowSchema *schema)
{
    struct ArrowSchema *nested = schema->private_data;
    for (int64_t i = 0; i <= schema->n_children; i++)
        if (nested[i].release != NULL) nested[i].release(&nested[i]);
    weir_free(nested);
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array)
{
    array_block *block = array->private_data;
    for (int64_t i = 0; i <= array->n_children; i++)
        if (block->nested[i].release != NULL) block->nested[i].release(&block->nested[i]);
    weir_array_unref(block->held);
    weir_free(block);
    array->release = NULL;
}

static char *put_text(char *at, weir_str text)
{
    weir_store_u32(at, (uint32_t)text.len);
    return mempcpy(at + sizeof(uint32_t), text.ptr, text.len);
}

static bool make_schema(weir_pool *pool, const weir_ipc_field *field, bool has_keys,
                        size_t children, struct ArrowSchema *out)
{
    const weir_str key = WEIR_STR_INIT("encoding");
    size_t text_size = field->name.len + 1 + 3 * sizeof(uint32_t) + key.len + field->encoding.len;
    size_t size = (children + 1) * sizeof *out + children * sizeof(void *) + text_size;
    struct ArrowSchema *nested = weir_alloc_zeroed(pool, 1, size);
    if (nested == NULL) return false;
    struct ArrowSchema **pointers = (struct ArrowSchema **)(nested + children + 1);
    for (size_t i = 0; i < children; i++)
        pointers[i] = &nested[i];

    char *metadata = (char *)(pointers + children), *name = metadata;
    if (field->encoding.len > 0) {
        weir_store_u32(metadata, 1);
        name = put_text(put_text(metadata + sizeof(uint32_t), key), field->encoding);
    }
    if (field->name.len > 0) memcpy(name, field->name.ptr, field->name.len);
    *out = (struct ArrowSchema){
        .format = formats[has_keys ? WEIR_ARROW_U16 : field->type],
        .name = name,
        .metadata = field->encoding.len > 0 ? metadata : NULL,
        .flags = field->is_nullable ? ARROW_FLAG_NULLABLE : 0,
        .n_children = (int64_t)children,
        .children = pointers,
        .dictionary = has_keys ? &nested[children] : NULL,
        .release = release_schema,
        .private_data = nested,
    };
    return true;
}

/* `array` is NULL for a struct. */
static bool make_array(weir_pool *pool, const weir_array *array, uint32_t rows, size_t children,
                       struct ArrowArray *out)
{
    size_t size = sizeof(array_block) + (children + 1) * sizeof *out + children * sizeof(void *);
    array_block *block = weir_alloc_zeroed(pool, 1, size);
    if (block == NULL) return false;
    struct ArrowArray **pointers = (struct ArrowArray **)(block->nested + children + 1);
    for (size_t i = 0; i < children; i++)
        pointers[i] = &block->nested[i];
    *out = (struct ArrowArray){
        .length = rows,
        .n_buffers = 1,
        .n_children = (int64_t)children,
        .buffers = block->buffers,
        .children = pointers,
        .release = release_array,
        .private_data = block,
    };
    if (array == NULL) return true;

    block->buffers[WEIR_BUFFER_VALIDITY] = array->validity.ptr;
    block->buffers[WEIR_BUFFER_VALUES] = array->values.ptr;
    block->buffers[WEIR_BUFFER_BYTES] = array->bytes.ptr;
    out->null_count = array->null_count;
    out->n_buffers = array->dictionary == NULL && weir_arrow_has_bytes(array->type) ? 3 : 2;
    if (array->dictionary != NULL) out->dictionary = &block->nested[children];
    block->held = weir_array_clone(pool, array);
    return block->held != NULL;
}

/* Exports a field whose descendants start at `first`, at `depth`. */
static bool export_field(const source *from, const weir_ipc_field *field, const weir_array *data,
                         uint32_t rows, size_t first, size_t depth, struct ArrowSchema *schema,
                         struct ArrowArray *array)
{
    size_t end = first, children = 0;
    for (; end < from->count && from->fields[end].depth >= depth; end++)
        children += from->fields[end].depth == depth;
    const weir_array *dictionary = data != NULL ? data->dictionary : NULL;
    if (!make_schema(from->pool, field, dictionary != NULL, children, schema) ||
        !make_array(from->pool, data, rows, children, array))
        return false;
    if (dictionary != NULL)
        return export_field(from, &(weir_ipc_field){.type = field->type}, dictionary,
                            dictionary->length, from->count, 0, schema->dictionary,
                            array->dictionary);

    if (data != NULL && data->items != NULL) rows = data->items->length;
    for (size_t i = first, child = 0; i < end; i++) {
        if (from->fields[i].depth != depth) continue;
        if (!export_field(from, &from->fields[i], from->arrays[i], rows, i + 1, depth + 1,
                          schema->children[child], array->children[child]))
            return false;
        child++;
    }
    return true;
}

weir_status weir_arrow_export(weir_pool *pool, const weir_ipc_field *fields,
                              const weir_array *const *arrays, size_t count, uint32_t rows,
                              struct ArrowSchema *schema, struct ArrowArray *array, weir_error *err)
{
    *schema = (struct ArrowSchema){0};
    *array = (struct ArrowArray){0};
    source from = {pool, fields, arrays, count};
    if (export_field(&from, &(weir_ipc_field){.type = WEIR_ARROW_STRUCT}, NULL, rows, 0, 0, schema,
                     array))
        return WEIR_OK;
    if (schema->release != NULL) schema->release(schema);
    if (array->release != NULL) array->release(array);
    return weir_fail_memory(err);
}

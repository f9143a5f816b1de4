#include "arrow/ipc_schema.h"

#include "arrow/ipc_format.h"

/* How a schema spells each of our types. */
static const struct spelling {
    const char *name;
    uint8_t tag;
    uint8_t parameter_size; /* Of the first field of the type's table, if that matters. */
    uint8_t parameter;
    bool is_signed;
} spellings[] = {
    [WEIR_ARROW_BOOL] = {"bool", IPC_BOOL},
    [WEIR_ARROW_U8] = {"uint8", IPC_INT, 4, 8},
    [WEIR_ARROW_U16] = {"uint16", IPC_INT, 4, 16},
    [WEIR_ARROW_U32] = {"uint32", IPC_INT, 4, 32},
    [WEIR_ARROW_U64] = {"uint64", IPC_INT, 4, 64},
    [WEIR_ARROW_I32] = {"int32", IPC_INT, 4, 32, true},
    [WEIR_ARROW_I64] = {"int64", IPC_INT, 4, 64, true},
    [WEIR_ARROW_F64] = {"double", IPC_FLOAT, 2, IPC_DOUBLE_PRECISION},
    [WEIR_ARROW_TIMESTAMP] = {"timestamp[ns]", IPC_TIMESTAMP, 2, IPC_NANOSECOND},
    [WEIR_ARROW_DURATION] = {"duration[ns]", IPC_DURATION, 2, IPC_NANOSECOND},
    [WEIR_ARROW_FIXED8] = {"fixed_size_binary[8]", IPC_FIXED_BINARY, 4, 8},
    [WEIR_ARROW_FIXED16] = {"fixed_size_binary[16]", IPC_FIXED_BINARY, 4, 16},
    [WEIR_ARROW_UTF8] = {"string", IPC_UTF8},
    [WEIR_ARROW_BINARY] = {"binary", IPC_BINARY},
    [WEIR_ARROW_LIST] = {"list", IPC_LIST},
    [WEIR_ARROW_STRUCT] = {"struct", IPC_STRUCT},
    [WEIR_ARROW_OTHER] = {"an unsupported type"},
};

const char *weir_arrow_type_name(weir_arrow_type type)
{
    return spellings[type].name;
}

/* ---- Reading ---- */

static weir_arrow_type read_type(weir_flat_reader *reader, uint64_t tag, weir_flat_table table)
{
    bool is_signed = tag == IPC_INT && weir_flat_scalar(reader, table, IPC_INT_IS_SIGNED, 1, 0);
    /* Go encoders before v0.37 labelled their nanoseconds as milliseconds. */
    if (tag == IPC_DURATION &&
        weir_flat_scalar(reader, table, IPC_TYPE_PARAMETER, 2, IPC_MILLISECOND) == IPC_MILLISECOND)
        return WEIR_ARROW_DURATION;

    for (weir_arrow_type type = 0; type < WEIR_ARROW_OTHER; type++) {
        const struct spelling *known = &spellings[type];
        if (known->tag != tag || known->is_signed != is_signed) continue;
        if (known->parameter_size == 0 ||
            weir_flat_scalar(reader, table, IPC_TYPE_PARAMETER, known->parameter_size, 0) ==
                known->parameter)
            return type;
    }
    return WEIR_ARROW_OTHER;
}

/* -1 for the types whose buffers we cannot even count. */
static int count_buffers(uint64_t tag)
{
    switch (tag) {
    case IPC_NULL: return 0;
    case IPC_STRUCT:
    case IPC_FIXED_LIST: return 1;
    case IPC_BINARY:
    case IPC_UTF8:
    case IPC_LARGE_BINARY:
    case IPC_LARGE_UTF8: return 3;
    default: return tag > IPC_NULL && tag <= IPC_LARGE_LIST && tag != IPC_UNION ? 2 : -1;
    }
}

static weir_str read_encoding(weir_flat_reader *reader, weir_flat_table field)
{
    weir_flat_vector pairs =
        weir_flat_elements(reader, field, IPC_FIELD_METADATA, WEIR_FLAT_LINK_BYTES);
    for (size_t i = 0; i < pairs.count; i++) {
        weir_flat_table pair = weir_flat_table_at(reader, pairs, i);
        if (weir_str_is(weir_flat_string(reader, pair, IPC_PAIR_KEY), "encoding"))
            return weir_flat_string(reader, pair, IPC_PAIR_VALUE);
    }
    return (weir_str){0};
}

static weir_status read_keys(weir_flat_reader *reader, weir_flat_table encoding,
                             weir_ipc_field *field, weir_error *err)
{
    weir_flat_table type = weir_flat_child(reader, encoding, IPC_ENCODING_INDEX_TYPE);
    uint64_t bits = type != 0 ? weir_flat_scalar(reader, type, IPC_INT_BITS, 4, 0) : 32;
    if (bits != 8 && bits != 16 && bits != 32 && bits != 64)
        return weir_fail(err, WEIR_INVALID, "a dictionary's keys have no valid width");
    field->key_bytes = (uint8_t)(bits / 8);
    field->has_signed_keys = type == 0 || weir_flat_scalar(reader, type, IPC_INT_IS_SIGNED, 1, 0);
    field->dictionary_id = (int64_t)weir_flat_scalar(reader, encoding, IPC_ENCODING_ID, 8, 0);
    field->buffer_count = 2;
    if (field->type >= WEIR_ARROW_LIST) field->type = WEIR_ARROW_OTHER;
    return WEIR_OK;
}

static weir_status read_fields(weir_flat_reader *reader, weir_flat_vector tables, uint8_t depth,
                               weir_ipc_field *fields, size_t *count, weir_error *err)
{
    for (size_t i = 0; i < tables.count; i++) {
        if (*count == WEIR_IPC_MAX_FIELDS || depth == WEIR_IPC_MAX_DEPTH)
            return weir_fail(err, WEIR_INVALID, "the schema has more than %d fields or %d levels",
                             WEIR_IPC_MAX_FIELDS, WEIR_IPC_MAX_DEPTH);
        weir_flat_table table = weir_flat_table_at(reader, tables, i);
        uint64_t tag = weir_flat_scalar(reader, table, IPC_FIELD_TYPE_TAG, 1, 0);
        if (count_buffers(tag) < 0)
            return weir_fail(err, WEIR_INVALID,
                             "the schema uses Arrow type %d, which is not supported", (int)tag);

        weir_ipc_field *field = &fields[(*count)++];
        *field = (weir_ipc_field){
            .name = weir_flat_string(reader, table, IPC_FIELD_NAME),
            .type = read_type(reader, tag, weir_flat_child(reader, table, IPC_FIELD_TYPE)),
            .depth = depth,
            .is_nullable = weir_flat_scalar(reader, table, IPC_FIELD_NULLABLE, 1, 0),
            .buffer_count = (uint8_t)count_buffers(tag),
            .encoding = read_encoding(reader, table),
        };
        weir_flat_table encoding = weir_flat_child(reader, table, IPC_FIELD_DICTIONARY);
        weir_flat_vector children =
            weir_flat_elements(reader, table, IPC_FIELD_CHILDREN, WEIR_FLAT_LINK_BYTES);
        if (field->type < WEIR_ARROW_LIST ? children.count != 0
                                          : field->type == WEIR_ARROW_LIST && children.count != 1)
            return weir_fail(err, WEIR_INVALID, "a field of type %s has %u children",
                             weir_arrow_type_name(field->type), children.count);
        if (encoding != 0)
            WEIR_TRY(read_keys(reader, encoding, field, err));
        else
            WEIR_TRY(read_fields(reader, children, (uint8_t)(depth + 1), fields, count, err));
    }
    return WEIR_OK;
}

weir_status weir_ipc_schema_read(weir_flat_reader *reader, weir_flat_table schema,
                                 weir_ipc_field *fields, size_t *count, weir_error *err)
{
    *count = 0;
    if (weir_flat_scalar(reader, schema, IPC_SCHEMA_ENDIANNESS, 2, 0) != 0)
        return weir_fail(err, WEIR_INVALID, "big-endian data is not supported");
    weir_flat_vector tables =
        weir_flat_elements(reader, schema, IPC_SCHEMA_FIELDS, WEIR_FLAT_LINK_BYTES);
    weir_status status = read_fields(reader, tables, 0, fields, count, err);
    return reader->is_damaged ? weir_fail(err, WEIR_INVALID, "the schema is damaged") : status;
}

/* ---- Writing ---- */

static void write_type(const weir_flat_writer *writer, size_t link, weir_arrow_type type)
{
    const struct spelling *spelling = &spellings[type];
    weir_flat_field table[2] = {{spelling->parameter_size, spelling->parameter}};
    if (spelling->is_signed) table[IPC_INT_IS_SIGNED] = (weir_flat_field){1, true};
    if (type == WEIR_ARROW_TIMESTAMP) table[IPC_TYPE_TIME_ZONE] = WEIR_FLAT_BLANK;
    weir_flat_write_table(writer, link, table, WEIR_COUNT_OF(table));
    if (type == WEIR_ARROW_TIMESTAMP)
        weir_flat_write_string(writer, table[IPC_TYPE_TIME_ZONE].value, WEIR_STR("UTC"));
}

static void write_keys(const weir_flat_writer *writer, size_t link, size_t id, size_t key_bytes)
{
    weir_flat_field table[] = {
        [IPC_ENCODING_ID] = {8, id}, [IPC_ENCODING_INDEX_TYPE] = WEIR_FLAT_BLANK};
    weir_flat_write_table(writer, link, table, WEIR_COUNT_OF(table));
    write_type(writer, table[IPC_ENCODING_INDEX_TYPE].value,
               key_bytes == 1 ? WEIR_ARROW_U8 : WEIR_ARROW_U16);
}

/* Writes a vector of the fields at `depth`, from `first` until a shallower one. */
static void write_fields(const weir_flat_writer *writer, size_t link, const weir_ipc_field *fields,
                         size_t count, size_t first, size_t depth)
{
    size_t end = first, siblings = 0;
    for (; end < count && fields[end].depth >= depth; end++)
        siblings += fields[end].depth == depth;
    link = weir_flat_write_vector(writer, link, siblings, WEIR_FLAT_LINK_BYTES);

    for (size_t i = first; i < end; i++) {
        const weir_ipc_field *field = &fields[i];
        if (field->depth != depth) continue;
        weir_flat_field table[] = {
            [IPC_FIELD_NAME] = WEIR_FLAT_BLANK,
            [IPC_FIELD_NULLABLE] = {1, field->is_nullable},
            [IPC_FIELD_TYPE_TAG] = {1, spellings[field->type].tag},
            [IPC_FIELD_TYPE] = WEIR_FLAT_BLANK,
            [IPC_FIELD_DICTIONARY] = {field->key_bytes != 0 ? WEIR_FLAT_LINK_BYTES : 0},
            [IPC_FIELD_CHILDREN] = WEIR_FLAT_BLANK,
        };
        weir_flat_write_table(writer, link, table, WEIR_COUNT_OF(table));
        link += WEIR_FLAT_LINK_BYTES;
        weir_flat_write_string(writer, table[IPC_FIELD_NAME].value, field->name);
        write_type(writer, table[IPC_FIELD_TYPE].value, field->type);
        if (field->key_bytes != 0)
            write_keys(writer, table[IPC_FIELD_DICTIONARY].value, i, field->key_bytes);
        write_fields(writer, table[IPC_FIELD_CHILDREN].value, fields, end, i + 1, depth + 1);
    }
}

void weir_ipc_schema_write(const weir_flat_writer *writer, size_t link,
                           const weir_ipc_field *fields, size_t count)
{
    weir_flat_field table[] = {[IPC_SCHEMA_FIELDS] = WEIR_FLAT_BLANK};
    weir_flat_write_table(writer, link, table, WEIR_COUNT_OF(table));
    write_fields(writer, table[IPC_SCHEMA_FIELDS].value, fields, count, 0, 0);
}

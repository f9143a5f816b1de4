/* Reads BatchArrowRecords. Each table is an Arrow stream of its own, of which a message carries one
 * piece. Every piece's schema and dictionaries are taken in before any rows are read, so that a
 * fault in the rows costs that batch and leaves the stream in step. */
#include "arrow/ipc_reader.h"
#include "base/protobuf.h"
#include "pdata/otap/incoming.h"
#include "pdata/otap/messages.h"
#include "pdata/otap/stream.h"

#include <inttypes.h>

enum {
    MAX_SCHEMA_ID_BYTES = 4096,
    BYTES_PER_ROW = 16, /* What a row costs here even if it has no columns. */
    BYTES_PER_ROOT_ROW = 64,
    AS_ID = WEIR_OTAP_MAX_COLUMNS,
    AS_PARENT_ID,
};

/* Where a field's array goes. */
typedef struct binding {
    uint8_t table;
    uint8_t column; /* Or AS_ID or AS_PARENT_ID. */
} binding;

typedef struct table_stream {
    weir_slice schema_id;
    weir_ipc_reader reader;
    bool is_bound; /* The schema has been matched to the table's columns. */
    binding bindings[WEIR_IPC_MAX_FIELDS];
} table_stream;

struct weir_otap_decoder {
    weir_pool *pool;
    weir_codecs *codecs;
    weir_signal signal;
    weir_otap_limits limits;
    bool is_broken;
    table_stream *streams[WEIR_OTAP_TABLE_COUNT];
    weir_otap_id_coding codings[WEIR_OTAP_TABLE_COUNT];
};

/* The message that is being read. */
typedef struct reception {
    weir_otap_decoder *decoder;
    weir_ipc_context context;
    weir_error *err;
    uint32_t present; /* A bit for each table that has a body. */
    bool has_foreign_type;
    uint64_t foreign_type;
    weir_ipc_body bodies[WEIR_OTAP_TABLE_COUNT];
} reception;

weir_otap_decoder *weir_otap_decoder_create(weir_pool *pool, weir_codecs *codecs,
                                            weir_signal signal, weir_otap_limits limits)
{
    if (limits.max_batch_bytes == 0) limits.max_batch_bytes = WEIR_OTAP_DEFAULT_MAX_BYTES;
    if (limits.max_dictionary_bytes == 0) limits.max_dictionary_bytes = WEIR_OTAP_DEFAULT_MAX_BYTES;
    if (limits.max_depth == 0) limits.max_depth = WEIR_DEFAULT_MAX_DEPTH;
    weir_otap_decoder *decoder = weir_alloc(pool, sizeof *decoder);
    if (decoder != NULL) *decoder = (weir_otap_decoder){pool, codecs, signal, limits};
    return decoder;
}

static void release_streams(weir_otap_decoder *decoder)
{
    for (size_t id = 0; id < WEIR_OTAP_TABLE_COUNT; id++) {
        table_stream *stream = decoder->streams[id];
        if (stream == NULL) continue;
        weir_slice_release(&stream->schema_id);
        weir_ipc_reader_release(&stream->reader);
        weir_free(stream);
        decoder->streams[id] = NULL;
    }
}

void weir_otap_decoder_destroy(weir_otap_decoder *decoder)
{
    if (decoder != NULL) release_streams(decoder);
    weir_free(decoder);
}

/* ---- Schemas and dictionaries ---- */

static weir_status advance_table(reception *r, weir_otap_table_id id, weir_str schema_id,
                                 weir_slice record)
{
    weir_otap_decoder *decoder = r->decoder;
    if (r->present >> id & 1) return weir_fail(r->err, WEIR_INVALID, "it appears twice");
    r->present |= 1U << id;
    if (schema_id.len > MAX_SCHEMA_ID_BYTES)
        return weir_fail(r->err, WEIR_INVALID, "the schema id is longer than %d bytes",
                         MAX_SCHEMA_ID_BYTES);
    if (decoder->streams[id] == NULL) decoder->streams[id] = WEIR_NEW(decoder->pool, table_stream);
    table_stream *stream = decoder->streams[id];
    if (stream == NULL) return weir_fail_memory(r->err);

    if (!weir_str_equal(schema_id, weir_slice_str(stream->schema_id))) {
        weir_ipc_reader_release(&stream->reader);
        weir_slice_release(&stream->schema_id);
        if (!weir_slice_copy(decoder->pool, schema_id, &stream->schema_id))
            return weir_fail_memory(r->err);
    }
    bool has_schema;
    WEIR_TRY(weir_ipc_advance(&stream->reader, &r->context, &record, &has_schema, &r->bodies[id],
                              r->err));
    stream->is_bound &= !has_schema;
    if (weir_ipc_is_at_end(weir_slice_str(record))) return WEIR_OK;
    return weir_fail(r->err, WEIR_INVALID, "the payload goes on after its record batch");
}

static weir_status advance_payload(reception *r, weir_slice payload)
{
    weir_str schema_id = {0};
    weir_slice record = {payload.buf};
    uint64_t type = 0;
    weir_pb_reader reader = weir_pb_reader_on(weir_slice_str(payload));
    for (weir_pb_field field; weir_pb_next(&reader, &field);) {
        if (field.tag == WEIR_PB_TAG(OTAP_PAYLOAD_SCHEMA_ID, WEIR_PB_BYTES))
            schema_id = field.bytes;
        else if (field.tag == WEIR_PB_TAG(OTAP_PAYLOAD_TYPE, WEIR_PB_VARINT))
            type = field.value;
        else if (field.tag == WEIR_PB_TAG(OTAP_PAYLOAD_RECORD, WEIR_PB_BYTES))
            record = (weir_slice){payload.buf, field.bytes.ptr, field.bytes.len};
    }
    if (reader.fault != NULL)
        return weir_fail(r->err, WEIR_INVALID, "an ArrowPayload is malformed: %s", reader.fault);

    weir_otap_table_id id = weir_otap_find_table(r->decoder->signal, type);
    if (id == WEIR_OTAP_NO_TABLE) {
        r->has_foreign_type = true;
        r->foreign_type = type;
        return WEIR_OK;
    }
    weir_status status = advance_table(r, id, schema_id, record);
    if (status == WEIR_OK) return WEIR_OK;
    return weir_fail_within(r->err, status, "%s", weir_otap_schemas[id].name);
}

static weir_status advance_all(reception *r, weir_slice message)
{
    weir_pb_reader reader = weir_pb_reader_on(weir_slice_str(message));
    for (weir_pb_field field; weir_pb_next(&reader, &field);)
        if (field.tag == WEIR_PB_TAG(OTAP_BATCH_PAYLOAD, WEIR_PB_BYTES))
            WEIR_TRY(
                advance_payload(r, (weir_slice){message.buf, field.bytes.ptr, field.bytes.len}));

    size_t held = 0, limit = r->decoder->limits.max_dictionary_bytes;
    for (size_t id = 0; id < WEIR_OTAP_TABLE_COUNT; id++)
        if (r->decoder->streams[id] != NULL) held += r->decoder->streams[id]->reader.held_bytes;
    if (held <= limit) return WEIR_OK;
    return weir_fail(r->err, WEIR_TOO_LARGE, "the stream's dictionaries have grown past %zu bytes",
                     limit);
}

/* ---- Matching a schema's fields to columns ---- */

/* A leaf, as the schema description names it. */
typedef struct leaf {
    weir_str group, name;
    unsigned shape; /* WEIR_OTAP_LIST, WEIR_OTAP_ITEM, 0 for neither, or UINT8_MAX for any other. */
} leaf;

static leaf describe_leaf(const weir_ipc_field *const *path, size_t depth)
{
    const weir_ipc_field *field = path[depth];
    if (depth == 0) return (leaf){.name = field->name};
    bool starts_with_list = path[0]->type == WEIR_ARROW_LIST;
    if (depth == 1 && starts_with_list)
        return (leaf){.name = path[0]->name, .shape = WEIR_OTAP_LIST};
    if (depth == 1) return (leaf){path[0]->name, field->name};
    if (starts_with_list && path[1]->type == WEIR_ARROW_STRUCT && depth == 2)
        return (leaf){path[0]->name, field->name, WEIR_OTAP_ITEM};
    if (starts_with_list) return (leaf){.name = path[0]->name, .shape = UINT8_MAX};
    bool is_list = depth == 2 && path[1]->type == WEIR_ARROW_LIST;
    return (leaf){path[0]->name, path[1]->name, is_list ? WEIR_OTAP_LIST : UINT8_MAX};
}

/* False for a column that OTAP does not name, which is skipped. */
static bool find_binding(weir_otap_table_id id, leaf named, binding *out)
{
    const weir_otap_table_id owners[] = {id, WEIR_OTAP_RESOURCES, WEIR_OTAP_SCOPES};
    size_t count = weir_otap_schemas[id].kind == WEIR_OTAP_KIND_ROOT ? WEIR_COUNT_OF(owners) : 1;
    for (size_t i = 0; i < count; i++) {
        const weir_otap_table_schema *schema = &weir_otap_schemas[owners[i]];
        int column = weir_otap_find_column(schema, named.group, named.name);
        if (weir_str_is(named.group, i == 0 ? "" : schema->name)) {
            if (schema->id_bytes != 0 && weir_str_is(named.name, "id")) column = AS_ID;
            if (count == 1 && weir_str_is(named.name, "parent_id")) column = AS_PARENT_ID;
        }
        *out = (binding){(uint8_t)owners[i], (uint8_t)column};
        if (column >= 0) return true;
    }
    return false;
}

static weir_status check_type(const weir_ipc_field *field, leaf named, binding bound,
                              weir_error *err)
{
    weir_arrow_type type = WEIR_ARROW_U32;
    unsigned shape = 0;
    if (bound.column < AS_ID) {
        const weir_otap_column_schema *column =
            &weir_otap_schemas[bound.table].columns[bound.column];
        type = weir_otap_arrow_type(column->type);
        shape = column->flags & (WEIR_OTAP_LIST | WEIR_OTAP_ITEM);
    } else if (field->type == WEIR_ARROW_U8 || field->type == WEIR_ARROW_U16) {
        type = field->type;
    }
    if (field->type == type && named.shape == shape) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID, "column '%.*s' is %s%s, but must be %s%s",
                     WEIR_STR_ARGS(named.name), named.shape != 0 ? "a nested " : "",
                     weir_arrow_type_name(field->type), shape != 0 ? "a list of " : "",
                     weir_arrow_type_name(type));
}

/* Only Rust says how it encoded an id, so a column that says nothing is taken to be Go's. */
static void note_coding(weir_otap_id_coding *coding, unsigned column, weir_str encoding)
{
    bool is_plain = weir_str_is(encoding, "plain");
    if (column == AS_ID) coding->is_id_plain = is_plain;
    if (column == AS_PARENT_ID && encoding.len > 0)
        coding->parent_rule = is_plain ? WEIR_OTAP_RULE_PLAIN : WEIR_OTAP_RULE_RUST;
}

/* Go gives a summary's quantiles no members while both have only been 0. */
static bool is_bare_item(const weir_ipc_reader *reader, size_t index)
{
    const weir_ipc_field *field = &reader->fields[index];
    return field->type == WEIR_ARROW_STRUCT && field->depth == 1 &&
           (index + 1 == reader->field_count || field[1].depth <= field->depth);
}

static weir_status bind(weir_otap_decoder *decoder, weir_otap_table_id id, weir_error *err)
{
    table_stream *stream = decoder->streams[id];
    weir_otap_id_coding *codings = decoder->codings;
    codings[id] = (weir_otap_id_coding){0};
    if (weir_otap_schemas[id].kind == WEIR_OTAP_KIND_ROOT)
        codings[WEIR_OTAP_RESOURCES] = codings[WEIR_OTAP_SCOPES] = codings[id];

    static const weir_ipc_field quantile = {WEIR_STR_INIT("quantile"), WEIR_ARROW_F64, .depth = 2};
    const weir_ipc_field *path[WEIR_IPC_MAX_DEPTH];
    uint32_t taken[WEIR_OTAP_TABLE_COUNT] = {0};
    for (size_t i = 0; i < stream->reader.field_count; i++) {
        const weir_ipc_field *field = path[stream->reader.fields[i].depth] =
            &stream->reader.fields[i];
        if (id == WEIR_OTAP_SUMMARY_POINTS && is_bare_item(&stream->reader, i))
            field = path[2] = &quantile;
        if (field->type == WEIR_ARROW_LIST || field->type == WEIR_ARROW_STRUCT) continue;
        leaf named = describe_leaf(path, field->depth);
        binding *bound = &stream->bindings[i];
        if (!find_binding(id, named, bound)) continue;

        WEIR_TRY(check_type(field, named, *bound, err));
        if (taken[bound->table] >> bound->column & 1)
            return weir_fail(err, WEIR_INVALID, "column '%.*s' appears twice",
                             WEIR_STR_ARGS(named.name));
        taken[bound->table] |= 1U << bound->column;
        note_coding(&codings[bound->table], bound->column, field->encoding);
        stream->reader.columns[i].is_wanted = true;
    }
    stream->is_bound = true;
    return WEIR_OK;
}

/* ---- Rows ---- */

static weir_status read_table(reception *r, weir_otap_table_id id, weir_otap_table *tables)
{
    table_stream *stream = r->decoder->streams[id];
    weir_ipc_body *body = &r->bodies[id];
    if (body->rows == 0) return WEIR_OK;
    if (!stream->is_bound) WEIR_TRY(bind(r->decoder, id, r->err));
    bool is_root = weir_otap_schemas[id].kind == WEIR_OTAP_KIND_ROOT;
    uint64_t row_bytes = is_root ? BYTES_PER_ROOT_ROW : BYTES_PER_ROW;
    WEIR_TRY(weir_ipc_spend(&r->context, body->rows * row_bytes, r->err));
    weir_array *arrays[WEIR_IPC_MAX_FIELDS];
    WEIR_TRY(weir_ipc_read_rows(&stream->reader, &r->context, body, arrays, r->err));

    tables[id].rows = body->rows;
    if (is_root) tables[WEIR_OTAP_RESOURCES].rows = tables[WEIR_OTAP_SCOPES].rows = body->rows;
    for (size_t i = 0; i < stream->reader.field_count; i++) {
        if (arrays[i] == NULL) continue;
        binding bound = stream->bindings[i];
        weir_otap_table *table = &tables[bound.table];
        if (bound.column == AS_ID)
            table->arrived_ids = arrays[i];
        else if (bound.column == AS_PARENT_ID)
            table->parents = arrays[i];
        else
            table->columns[bound.column] = arrays[i];
    }
    return WEIR_OK;
}

static weir_status read_batch(reception *r, weir_otap_batch *batch)
{
    weir_otap_decoder *decoder = r->decoder;
    if (r->has_foreign_type)
        return weir_fail(r->err, WEIR_INVALID, "payload type %" PRIu64 " is not a table of %s",
                         r->foreign_type, weir_signal_name(decoder->signal));
    for (weir_otap_table_id id = 0; id < WEIR_OTAP_TABLE_COUNT; id++) {
        weir_status status = r->present >> id & 1 ? read_table(r, id, batch->tables) : WEIR_OK;
        if (status != WEIR_OK)
            return weir_fail_within(r->err, status, "%s", weir_otap_schemas[id].name);
    }
    return weir_otap_admit(batch, decoder->codings, decoder->limits.max_depth, &r->context, r->err);
}

static weir_status read_envelope(weir_str message, weir_otap_received *out, weir_error *err)
{
    weir_pb_reader reader = weir_pb_reader_on(message);
    for (weir_pb_field field; weir_pb_next(&reader, &field);) {
        if (field.tag == WEIR_PB_TAG(OTAP_BATCH_ID, WEIR_PB_VARINT))
            out->batch_id = (int64_t)field.value;
        else if (field.tag == WEIR_PB_TAG(OTAP_BATCH_HEADERS, WEIR_PB_BYTES))
            out->headers = field.bytes;
    }
    out->has_id = reader.fault == NULL;
    if (out->has_id) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID, "the BatchArrowRecords is malformed: %s", reader.fault);
}

weir_status weir_otap_decode(weir_otap_decoder *decoder, weir_slice message,
                             weir_otap_received *out, weir_error *err)
{
    *out = (weir_otap_received){0};
    reception r = {decoder, {decoder->pool, decoder->codecs, decoder->limits.max_batch_bytes}, err};
    weir_status status = read_envelope(weir_slice_str(message), out, err);
    if (status == WEIR_OK && decoder->is_broken)
        status = weir_fail(err, WEIR_UNAVAILABLE, "an earlier message broke the stream");
    if (status == WEIR_OK) status = advance_all(&r, message);
    if (status != WEIR_OK) {
        out->is_stream_broken = decoder->is_broken = true;
        release_streams(decoder);
        return status;
    }

    weir_otap_batch *batch = weir_otap_batch_create(decoder->pool, decoder->signal);
    if (batch == NULL) return weir_fail_memory(err);
    status = read_batch(&r, batch);
    if (status == WEIR_OK)
        out->batch = weir_otap_batch_seal(batch);
    else
        weir_batch_unref(&batch->base);
    return status;
}

/* Writes BatchArrowRecords. A table's schema only ever grows: a column stays once it has been seen,
 * and its keys widen from 8 bits to 16, and give way to plain values once they are too few or do
 * not pay. A new schema costs its dictionaries too, so this keeps a stream's messages small after
 * its first few. */
#include "arrow/ipc_writer.h"
#include "arrow/select.h"
#include "arrow/shared_dictionary.h"
#include "base/protobuf.h"
#include "pdata/otap/layout.h"
#include "pdata/otap/messages.h"
#include "pdata/otap/outgoing.h"
#include "pdata/otap/stream.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_SHORT_KEY_ENTRIES = UINT8_MAX };

typedef struct sent_column {
    bool is_present;
    uint8_t key_bytes;
    weir_shared_dictionary dictionary;
} sent_column;

/* What the peer knows of a table. */
typedef struct sent_table {
    char schema_id[sizeof "18446744073709551615"];
    sent_column columns[WEIR_OTAP_MAX_SLOTS];
    weir_ipc_habits habits[WEIR_OTAP_MAX_FIELDS];
} sent_table;

struct weir_otap_encoder {
    weir_pool *pool;
    weir_codecs *codecs;
    weir_otap_encoding encoding;
    uint64_t schema_count;
    size_t last_size; /* Of a message: a guess at the next one's. */
    sent_table *tables[WEIR_OTAP_TABLE_COUNT];
};

/* The payload that is being written. */
typedef struct payload {
    weir_otap_encoder *encoder;
    sent_table *sent;
    bool has_new_schema;
    size_t slot_count;
    weir_otap_slot slots[WEIR_OTAP_MAX_SLOTS];
    weir_dictionary_update updates[WEIR_OTAP_MAX_SLOTS];
    weir_error *err;
} payload;

weir_otap_encoder *weir_otap_encoder_create(weir_pool *pool, weir_codecs *codecs,
                                            weir_otap_encoding encoding)
{
    WEIR_ASSERT(encoding.compression == WEIR_CODEC_NONE ||
                encoding.compression == WEIR_CODEC_ZSTD || encoding.compression == WEIR_CODEC_LZ4);
    weir_otap_encoder *encoder = weir_alloc(pool, sizeof *encoder);
    if (encoder != NULL) *encoder = (weir_otap_encoder){pool, codecs, encoding};
    return encoder;
}

static void forget_dictionaries(sent_table *sent)
{
    for (size_t i = 0; i < WEIR_OTAP_MAX_SLOTS; i++)
        if (sent->columns[i].is_present)
            weir_shared_dictionary_forget(&sent->columns[i].dictionary);
}

static void forget_tables(weir_otap_encoder *encoder)
{
    for (size_t id = 0; id < WEIR_OTAP_TABLE_COUNT; id++) {
        if (encoder->tables[id] == NULL) continue;
        forget_dictionaries(encoder->tables[id]);
        weir_free(encoder->tables[id]);
        encoder->tables[id] = NULL;
    }
}

void weir_otap_encoder_destroy(weir_otap_encoder *encoder)
{
    if (encoder != NULL) forget_tables(encoder);
    weir_free(encoder);
}

/* ---- Schemas and dictionaries ---- */

/* Adds the slot to the schema if it is new, and gives its array the layout that the schema has. */
static weir_status fit_slot(payload *p, weir_otap_slot *slot, sent_column *column)
{
    weir_pool *pool = p->encoder->pool;
    if (!column->is_present) {
        bool has_keys = slot->array->dictionary != NULL || weir_arrow_has_bytes(slot->type);
        *column = (sent_column){true, has_keys ? slot->min_key_bytes : 0,
                                weir_shared_dictionary_on(pool, slot->type)};
        p->has_new_schema = true;
    }
    if (column->key_bytes != 0) {
        if (slot->array->dictionary == NULL)
            WEIR_TRY(weir_otap_intern_column(pool, &slot->array, p->err));
        if (slot->array->dictionary != NULL &&
            !weir_shared_dictionary_is_futile(&column->dictionary))
            return WEIR_OK;
        column->key_bytes = 0;
        p->has_new_schema = true;
    }
    weir_array *keyed = slot->array;
    weir_status status = weir_array_expand(pool, keyed, &slot->array, p->err);
    weir_array_unref(keyed);
    return status;
}

static void release_updates(payload *p)
{
    for (size_t i = 0; i < p->slot_count; i++) {
        weir_array_unref(p->updates[i].keys);
        weir_array_unref(p->updates[i].entries);
        p->updates[i] = (weir_dictionary_update){0};
    }
}

static weir_status update_dictionaries(payload *p)
{
    if (p->has_new_schema) forget_dictionaries(p->sent);
    for (size_t i = 0; i < p->slot_count; i++) {
        sent_column *column = &p->sent->columns[i];
        if (column->key_bytes == 0 || p->slots[i].array == NULL) continue;
        WEIR_TRY(weir_shared_dictionary_update(&column->dictionary, p->slots[i].array,
                                               p->encoder->encoding.compression, &p->updates[i],
                                               p->err));
        if (column->key_bytes > 1 || p->updates[i].size <= MAX_SHORT_KEY_ENTRIES) continue;
        column->key_bytes = 2;
        if (p->has_new_schema) continue;
        p->has_new_schema = true;
        release_updates(p);
        return update_dictionaries(p);
    }
    return WEIR_OK;
}

/* ---- Messages ---- */

static void write_record(payload *p, uint32_t rows, weir_writer *out)
{
    weir_otap_record record;
    record.count = 0;
    record.open_group = NULL;
    size_t leaves[WEIR_OTAP_MAX_SLOTS];
    for (size_t i = 0; i < p->slot_count; i++) {
        const sent_column *column = &p->sent->columns[i];
        if (!column->is_present) continue;
        leaves[i] = weir_otap_record_add(&record, &p->slots[i], column->key_bytes);
        if (column->key_bytes != 0) record.arrays[leaves[i]] = p->updates[i].keys;
    }

    weir_ipc_writer writer = {out, p->encoder->codecs, p->encoder->encoding.compression,
                              p->sent->habits};
    if (p->has_new_schema) {
        memset(p->sent->habits, 0, sizeof p->sent->habits);
        weir_ipc_write_schema(&writer, record.fields, record.count);
    }
    for (size_t i = 0; i < p->slot_count; i++) {
        /* Go needs every dictionary of a new schema, even one that no row uses. */
        const weir_dictionary_update *update = &p->updates[i];
        if (p->sent->columns[i].key_bytes != 0 && (update->entries != NULL || p->has_new_schema))
            weir_ipc_write_dictionary(&writer, record.fields, leaves[i], update->entries,
                                      update->is_delta);
    }
    weir_ipc_write_record(&writer, record.fields, record.arrays, record.count, rows);
}

static weir_status prepare_payload(payload *p, const weir_otap_table *tables, weir_otap_table_id id)
{
    weir_otap_encoder *encoder = p->encoder;
    WEIR_TRY(
        weir_otap_list_slots(encoder->pool, tables, id, false, p->slots, &p->slot_count, p->err));
    for (size_t i = 0; i < p->slot_count; i++)
        if (p->slots[i].array != NULL) WEIR_TRY(fit_slot(p, &p->slots[i], &p->sent->columns[i]));
    WEIR_TRY(update_dictionaries(p));
    if (p->has_new_schema)
        snprintf(p->sent->schema_id, sizeof p->sent->schema_id, "%" PRIu64,
                 encoder->schema_count++);
    return WEIR_OK;
}

static weir_status write_payload(weir_otap_encoder *encoder, const weir_otap_table *tables,
                                 weir_otap_table_id id, weir_writer *out, weir_error *err)
{
    if (encoder->tables[id] == NULL) encoder->tables[id] = WEIR_NEW(encoder->pool, sent_table);
    if (encoder->tables[id] == NULL) return weir_fail_memory(err);

    payload p = {encoder, encoder->tables[id], .err = err};
    weir_status status = prepare_payload(&p, tables, id);
    if (status == WEIR_OK) {
        size_t payload_mark = weir_pb_begin(out, OTAP_BATCH_PAYLOAD);
        weir_pb_write_bytes(out, OTAP_PAYLOAD_SCHEMA_ID, weir_str_of(p.sent->schema_id));
        weir_pb_write_varint(out, OTAP_PAYLOAD_TYPE, weir_otap_schemas[id].payload_type);
        size_t record_mark = weir_pb_begin(out, OTAP_PAYLOAD_RECORD);
        write_record(&p, tables[id].rows, out);
        weir_pb_end(out, record_mark);
        weir_pb_end(out, payload_mark);
    }
    release_updates(&p);
    for (size_t i = 0; i < p.slot_count; i++)
        weir_array_unref(p.slots[i].array);
    return status;
}

/* Takes `batch`. It and each table are released as soon as they can be, since for a large message
 * they are most of the memory in use. */
static weir_status write_tables(weir_otap_encoder *encoder, weir_otap_batch *batch,
                                weir_otap_losses *losses, weir_writer *out, weir_error *err)
{
    bool is_extended = encoder->encoding.is_extended;
    weir_arena arena = weir_arena_on(encoder->pool);
    weir_otap_cleaning cleaning = {&arena, !is_extended, losses->repairs, err};
    weir_otap_table tables[WEIR_OTAP_TABLE_COUNT] = {0};
    weir_status status = weir_otap_arrange(
        batch, &cleaning, (weir_otap_dialect){.has_metric_metadata = is_extended}, tables);
    weir_arena_release(&arena);
    losses->repairs = cleaning.repairs;
    if (!is_extended) losses->metric_metadata += batch->tables[WEIR_OTAP_METRIC_ATTRS].rows;
    weir_signal signal = batch->base.signal;
    weir_batch_unref(&batch->base);

    /* The root's id is the lowest, so it is written first, as Collectors before March 2026 need. */
    for (weir_otap_table_id id = WEIR_OTAP_LOGS; id < WEIR_OTAP_TABLE_COUNT; id++) {
        if (!weir_otap_signal_has(signal, id)) continue;
        if (status == WEIR_OK && tables[id].rows > 0)
            status = write_payload(encoder, tables, id, out, err);
        weir_otap_table_release(&tables[id]);
    }
    weir_otap_table_release(&tables[WEIR_OTAP_RESOURCES]);
    weir_otap_table_release(&tables[WEIR_OTAP_SCOPES]);
    return status;
}

weir_status weir_otap_encode(weir_otap_encoder *encoder, weir_batch *batch, int64_t batch_id,
                             weir_str headers, weir_otap_losses *losses, weir_slice *out,
                             weir_error *err)
{
    *out = (weir_slice){0};
    weir_otap_losses total = losses != NULL ? *losses : (weir_otap_losses){0};
    weir_batch *tables;
    weir_status status = weir_batch_convert(batch, WEIR_FORM_OTAP, &total.repairs, &tables, err);
    if (status != WEIR_OK) return status;

    weir_writer message = weir_writer_on(encoder->pool);
    weir_writer_reserve(&message,
                        WEIR_MIN(encoder->last_size + encoder->last_size / 4, tables->bytes * 2));
    if (batch_id != 0) weir_pb_write_varint(&message, OTAP_BATCH_ID, batch_id);
    status = write_tables(encoder, weir_otap_batch_of(tables), &total, &message, err);
    if (headers.len > 0) weir_pb_write_bytes(&message, OTAP_BATCH_HEADERS, headers);

    size_t limit = encoder->encoding.max_message_bytes;
    encoder->last_size = message.len;
    if (status == WEIR_OK && limit != 0 && message.len > limit)
        status = weir_fail(err, WEIR_TOO_LARGE, "the message takes %zu bytes, and the limit is %zu",
                           message.len, limit);
    if (status == WEIR_OK) status = weir_writer_finish(&message, out, err);
    weir_writer_release(&message);
    if (status != WEIR_OK || encoder->encoding.is_self_contained) forget_tables(encoder);
    if (status == WEIR_OK && losses != NULL) *losses = total;
    return status;
}

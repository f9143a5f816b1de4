/* OTLP bytes to tables, a table at a time from the top of the tree.
 *
 * Reading a table's messages notes where their fields lie, in a vector for each column, and queues
 * the messages inside them for the tables below. So the number of rows is known before a table is
 * begun, its rows can be put in order before they are read, and each column is then made in a loop
 * of its own. What to do with each field is looked up in a plan that the schema yields. */
#include "pdata/otap/from_otlp.h"

#include "arrow/builder.h"
#include "arrow/select.h"
#include "pdata/any_value.h"
#include "pdata/otap/convert.h"
#include "pdata/otap/text.h"
#include "pdata/otlp/otlp_batch.h"

enum {
    MAX_FIELD_NUMBER = 16,
    MAX_PLANS = 6,           /* A metric's own, and one for each type of data. */
    TYPICAL_ATTRIBUTES = 12, /* Of a row. */
    TYPICAL_ATTRIBUTE_BYTES = 32,
};

typedef enum action {
    SKIP,
    QUEUE, /* `target` is the table that gets the message as a row. */
    ENTER, /* `target` is the plan for the message, whose fields belong to this row. */
    ITEM,  /* From here on `target` is a column. */
    LIST,
    ANY_VALUE,
    BYTES,
    WORD,
    ZIGZAG,
} action;

typedef struct step {
    uint8_t action;
    uint8_t target;
    uint8_t type; /* The weir_type of the value; or for ENTER the weir_metric_type, if any. */
} step;

typedef struct plan {
    step steps[MAX_FIELD_NUMBER + 1];
} plan;

typedef struct queue {
    weir_otap_message *messages;
    size_t count;
    size_t capacity;
} queue;

typedef struct converter {
    weir_otap_work work;
    weir_otap_batch *batch;
    queue queues[WEIR_OTAP_TABLE_COUNT];
    bool failed; /* Memory ran out. */

    /* The table in hand. */
    const weir_otap_table_schema *schema;
    uint32_t rows;
    plan plans[MAX_PLANS];
    uint8_t plan_count;
    weir_vector cells[WEIR_OTAP_MAX_COLUMNS]; /* Each is made when it is first set. */
    weir_builder lists[WEIR_OTAP_MAX_COLUMNS];
} converter;

/* ---- Plans ---- */

static bool is_list(const weir_otap_column_schema *column)
{
    return (column->flags & (WEIR_OTAP_LIST | WEIR_OTAP_ITEM)) != 0;
}

static plan *plan_within(converter *c, uint8_t within, weir_metric_type type)
{
    if (within == 0) return &c->plans[0];
    step *enter = &c->plans[0].steps[within];
    if (enter->action == SKIP) *enter = (step){ENTER, c->plan_count++, (uint8_t)type};
    return &c->plans[enter->target];
}

static step step_for(const weir_otap_column_schema *column, uint8_t index)
{
    if (is_list(column)) return (step){LIST, index};
    if (column->coding == WEIR_OTAP_AS_ZIGZAG) return (step){ZIGZAG, index, WEIR_TYPE_INT};
    switch (column->type) {
    case WEIR_OTAP_UTF8: return (step){BYTES, index, WEIR_TYPE_STRING};
    case WEIR_OTAP_SPAN_ID:
    case WEIR_OTAP_TRACE_ID: return (step){BYTES, index, WEIR_TYPE_BYTES};
    case WEIR_OTAP_BOOL: return (step){WORD, index, WEIR_TYPE_BOOL};
    case WEIR_OTAP_F64: return (step){WORD, index, WEIR_TYPE_DOUBLE};
    default: return (step){WORD, index, WEIR_TYPE_INT};
    }
}

static void plan_metric_data(converter *c)
{
    for (weir_metric_type type = WEIR_METRIC_GAUGE; type <= WEIR_METRIC_SUMMARY; type++) {
        const weir_otap_metric_schema *metric = weir_otap_metric(type);
        plan *data = plan_within(c, metric->number, type);
        data->steps[WEIR_DATA_POINTS] = (step){QUEUE, (uint8_t)metric->points};
        for (uint8_t i = 0; i < c->schema->column_count; i++) {
            const weir_otap_column_schema *column = &c->schema->columns[i];
            if (column->within == WEIR_OTAP_WITHIN_DATA &&
                weir_otap_metric_has(metric, column->field))
                data->steps[column->number] = step_for(column, i);
        }
    }
}

static void make_plans(converter *c, weir_otap_table_id id)
{
    memset(c->plans, 0, sizeof c->plans);
    c->plan_count = 1;
    for (uint8_t i = c->schema->column_count; i-- > 0;) { /* So that a group's first column wins. */
        const weir_otap_column_schema *column = &c->schema->columns[i];
        if (column->coding == WEIR_OTAP_AS_ANY_VALUE)
            c->plans[0].steps[column->within] = (step){ANY_VALUE, i};
        else if ((column->flags & WEIR_OTAP_ITEM) != 0)
            c->plans[0].steps[column->within] = (step){ITEM, i};
        else if (column->number != 0 && column->within != WEIR_OTAP_WITHIN_DATA)
            plan_within(c, column->within, 0)->steps[column->number] = step_for(column, i);
    }
    /* Scopes and records were queued when their groups were merged. */
    for (weir_otap_table_id child = WEIR_OTAP_RESOURCE_ATTRS; child < WEIR_OTAP_TABLE_COUNT;
         child++) {
        const weir_otap_table_schema *schema = &weir_otap_schemas[child];
        if (schema->parent == id && schema->within != WEIR_OTAP_WITHIN_DATA)
            plan_within(c, schema->within, 0)->steps[schema->number] =
                (step){QUEUE, (uint8_t)child};
    }
    if (id == WEIR_OTAP_METRICS) plan_metric_data(c);
}

/* ---- Reading a row ---- */

static WEIR_ALWAYS_INLINE void enqueue(converter *c, weir_otap_table_id id, weir_str message,
                                       uint32_t parent)
{
    queue *q = &c->queues[id];
    if (WEIR_RESERVE(c->work.pool, q->messages, q->capacity, q->count + 1))
        q->messages[q->count++] = (weir_otap_message){message.ptr, (uint32_t)message.len, parent};
    else
        c->failed = true;
}

static WEIR_ALWAYS_INLINE void set_cell(converter *c, size_t column, uint32_t row, weir_value value)
{
    weir_vector *cells = &c->cells[column];
    if (WEIR_LIKELY(cells->rows != 0) || weir_vector_create(&c->work.arena, c->rows, cells))
        weir_vector_set(cells, row, value);
    else
        c->failed = true;
}

static void add_item(converter *c, size_t column, uint32_t row, uint64_t item)
{
    weir_builder_set_str(&c->lists[column], row, (weir_str){(const char *)&item, sizeof item});
}

static void read_list(converter *c, size_t column, uint32_t row, weir_str packed)
{
    if (packed.len == 0) return;
    if (c->schema->columns[column].coding == WEIR_OTAP_AS_FIXED64) {
        weir_builder_set_str(&c->lists[column], row, packed);
        return;
    }
    const char *at = packed.ptr, *end = at + packed.len;
    for (uint64_t item; (at = weir_pb_read_varint(at, end, &item)) != NULL;)
        add_item(c, column, row, item);
}

/* Adds one struct to a list of them, whose members are the ITEM columns from `first` on. */
static void read_item(converter *c, size_t first, uint32_t row, weir_str message)
{
    const weir_otap_column_schema *columns = c->schema->columns;
    for (size_t i = first; i < c->schema->column_count && (columns[i].flags & WEIR_OTAP_ITEM) != 0;
         i++) {
        uint64_t item = 0;
        weir_pb_reader reader = weir_pb_reader_on(message);
        for (weir_pb_field field; weir_pb_next(&reader, &field);)
            if (field.tag == WEIR_PB_TAG(columns[i].number, WEIR_PB_FIXED64)) item = field.value;
        add_item(c, i, row, item);
    }
}

/* Attributes stand side by side and are short, so after one has been queued a tight loop takes
 * those that follow: fields with the same tag of one byte, and a length of one byte. */
static WEIR_ALWAYS_INLINE const char *enqueue_run(queue *q, uint32_t tag, uint32_t parent,
                                                  const char *at, const char *end)
{
    weir_otap_message *messages = q->messages;
    size_t count = q->count, capacity = q->capacity;
    while (at < end && (uint8_t)at[0] == tag && tag < 0x80 && (uint8_t)at[1] < 0x80 &&
           count < capacity) {
        uint32_t length = (uint8_t)at[1];
        messages[count++] = (weir_otap_message){at + 2, length, parent};
        at += 2 + length;
    }
    q->count = count;
    return at;
}

static void read_fields(converter *c, const plan *p, uint32_t row, weir_str message)
{
    weir_pb_reader reader = weir_pb_reader_on(message);
    for (weir_pb_field field; weir_pb_next(&reader, &field);) {
        if (WEIR_UNLIKELY(field.tag >> 3 > MAX_FIELD_NUMBER)) continue;
        step s = p->steps[field.tag >> 3];
        if (s.action == QUEUE) {
            enqueue(c, s.target, field.bytes, row);
            reader.at = enqueue_run(&c->queues[s.target], field.tag, row, reader.at, reader.end);
            continue;
        }
        switch (s.action) {
        case WORD:
            set_cell(c, s.target, row, weir_value_integer(s.type, (int64_t)field.value));
            break;
        case BYTES: set_cell(c, s.target, row, weir_value_bytes(s.type, field.bytes)); break;
        case ANY_VALUE: set_cell(c, s.target, row, weir_any_value_read(field.bytes)); break;
        case ZIGZAG:
            set_cell(c, s.target, row,
                     weir_value_integer(s.type, weir_pb_unzigzag((uint32_t)field.value)));
            break;
        case LIST: read_list(c, s.target, row, field.bytes); break;
        case ITEM: read_item(c, s.target, row, field.bytes); break;
        case ENTER:
            if (s.type != WEIR_METRIC_EMPTY)
                set_cell(c, WEIR_OTAP_METRIC_TYPE, row, weir_value_integer(WEIR_TYPE_INT, s.type));
            read_fields(c, &c->plans[s.target], row, field.bytes);
            break;
        }
    }
}

/* ---- Resources and scopes ---- */

#define MEMBERS_TAG WEIR_PB_TAG(WEIR_RESOURCE_GROUP_SCOPES, WEIR_PB_BYTES) /* Or of records. */

/* Whether a group has a record, which would be `depth` messages further in. */
static bool has_records(weir_str group, unsigned depth)
{
    weir_pb_reader reader = weir_pb_reader_on(group);
    for (weir_pb_field field; weir_pb_next(&reader, &field);)
        if (field.tag == MEMBERS_TAG && (depth == 1 || has_records(field.bytes, depth - 1)))
            return true;
    return false;
}

/* Queues a group's members, and writes what equal groups share: the parent and all other fields. */
static void split_group(converter *c, const weir_otap_message *group, weir_otap_table_id members,
                        weir_writer *identity)
{
    identity->len = 0;
    weir_write(identity, &group->parent, sizeof group->parent);
    weir_pb_reader reader = weir_pb_reader_on(weir_otap_message_str(group));
    const char *start = reader.at;
    for (weir_pb_field field; weir_pb_next(&reader, &field); start = reader.at) {
        if (field.tag == MEMBERS_TAG)
            enqueue(c, members, field.bytes, 0);
        else
            weir_write(identity, start, (size_t)(reader.at - start));
    }
}

/* Leaves in the queue one of each set of equal groups that has records, and queues the members of
 * all. Logs must keep their order, so there only neighbours are merged. */
static void merge_groups(converter *c, weir_otap_table_id id)
{
    weir_signal signal = c->batch->base.signal;
    weir_otap_table_id member_id =
        id == WEIR_OTAP_RESOURCES ? WEIR_OTAP_SCOPES : weir_otap_root(signal);
    queue *groups = &c->queues[id], *members = &c->queues[member_id];
    weir_interner identities = weir_interner_on(c->work.pool, WEIR_ARROW_BINARY);
    weir_writer identity = weir_writer_on(c->work.pool);

    uint32_t kept = 0, previous = UINT32_MAX;
    for (size_t i = 0; i < groups->count; i++) {
        weir_otap_message group = groups->messages[i];
        if (!has_records(weir_otap_message_str(&group), id == WEIR_OTAP_RESOURCES ? 2 : 1))
            continue;
        size_t first = members->count;
        split_group(c, &group, member_id, &identity);
        uint32_t entry = weir_interner_add(&identities, weir_writer_str(&identity));
        uint32_t row = signal != WEIR_LOGS ? entry : entry == previous ? kept - 1 : kept;
        if (row == kept) groups->messages[kept++] = group;
        for (size_t member = first; member < members->count; member++)
            members->messages[member].parent = row;
        previous = entry;
    }
    groups->count = kept;
    c->failed |= identities.failed || identity.failed;
    weir_writer_release(&identity);
    weir_interner_release(&identities);
}

/* ---- The order of rows ---- */

/* Sorts a queue stably by `buckets`, which may be NULL if memory ran out. */
static void sort_queue(converter *c, queue *q, uint32_t *buckets, uint32_t bucket_count)
{
    weir_otap_message *copy = WEIR_ARENA_ARRAY(&c->work.arena, weir_otap_message, q->count);
    if (buckets == NULL || copy == NULL ||
        !weir_rank_rows(&c->work.arena, buckets, (uint32_t)q->count, bucket_count)) {
        c->failed = true;
        return;
    }
    memcpy(copy, q->messages, q->count * sizeof *copy);
    for (size_t i = 0; i < q->count; i++)
        q->messages[buckets[i]] = copy[i];
}

/* Brings together the members of groups that were merged. */
static void sort_by_parent(converter *c, queue *q, uint32_t parent_rows)
{
    size_t sorted = 1;
    while (sorted < q->count && q->messages[sorted - 1].parent <= q->messages[sorted].parent)
        sorted++;
    if (sorted >= q->count) return;

    uint32_t *parents = WEIR_ARENA_ARRAY(&c->work.arena, uint32_t, q->count);
    for (size_t i = 0; parents != NULL && i < q->count; i++)
        parents[i] = q->messages[i].parent;
    sort_queue(c, q, parents, parent_rows);
}

static weir_str find_bytes(weir_str message, uint32_t number)
{
    weir_pb_reader reader = weir_pb_reader_on(message);
    for (weir_pb_field field; weir_pb_next(&reader, &field);)
        if (field.tag == WEIR_PB_TAG(number, WEIR_PB_BYTES)) return field.bytes;
    return (weir_str){0};
}

/* Brings together the messages that have the same bytes in a field. */
static void sort_by_field(converter *c, queue *q, uint32_t number)
{
    weir_interner values = weir_interner_on(c->work.pool, WEIR_ARROW_BINARY);
    uint32_t *entries = WEIR_ARENA_ARRAY(&c->work.arena, uint32_t, q->count);
    weir_interner_reserve(&values, (uint32_t)WEIR_MIN(q->count, WEIR_OTAP_EXPECTED_DISTINCT));
    for (size_t i = 0; entries != NULL && i < q->count; i++)
        entries[i] =
            weir_interner_add(&values, find_bytes(weir_otap_message_str(&q->messages[i]), number));
    sort_queue(c, q, values.failed ? NULL : entries, values.count);
    weir_interner_release(&values);
}

/* Spans of one name have like attributes, so side by side they compress better. Each sort is
 * stable, and so the last counts most. */
static void order_rows(converter *c, weir_otap_table_id id)
{
    queue *q = &c->queues[id];
    if (id == WEIR_OTAP_SPANS) {
        sort_by_field(c, q, WEIR_SPAN_TRACE_ID);
        sort_by_field(c, q, WEIR_SPAN_NAME);
    }
    if (id != WEIR_OTAP_RESOURCES) sort_by_parent(c, q, c->batch->tables[c->schema->parent].rows);
}

/* ---- Making a table ---- */

/* Turns the end times in `column` into durations, from the start times in the column before. */
static void subtract_start_times(converter *c, size_t column)
{
    const weir_vector *starts = &c->cells[column - 1], *ends = &c->cells[column];
    for (uint32_t row = 0; row < starts->rows; row++) {
        uint64_t end = ends->rows != 0 ? (uint64_t)ends->words[row].integer : 0;
        uint64_t duration = end - (uint64_t)starts->words[row].integer;
        set_cell(c, column, row, weir_value_integer(WEIR_TYPE_INT, (int64_t)duration));
    }
}

static weir_status write_columns(converter *c, weir_otap_table *table)
{
    for (size_t i = 0; i < c->schema->column_count; i++) {
        const weir_otap_column_schema *column = &c->schema->columns[i];
        if (column->coding == WEIR_OTAP_AS_END_TIME) subtract_start_times(c, i);
        if (c->failed) return weir_fail_memory(c->work.err);

        size_t count = column->coding == WEIR_OTAP_AS_ANY_VALUE ? WEIR_OTAP_VALUE_COLUMNS : 1;
        if (is_list(column))
            WEIR_TRY(weir_builder_finish(&c->lists[i], c->rows, &table->columns[i], c->work.err));
        else if (c->cells[i].rows != 0)
            WEIR_TRY(
                weir_otap_write_columns(&c->work, column, count, &c->cells[i], &table->columns[i]));
    }
    return WEIR_OK;
}

/* The queue of attributes is the largest thing made here, and while it grows it is held twice. */
static void expect_attributes(converter *c, const queue *rows)
{
    size_t bytes = 0;
    for (size_t row = 0; row < rows->count; row++)
        bytes += rows->messages[row].length;
    queue *q = &c->queues[c->schema->attributes];
    size_t count = WEIR_MIN(rows->count * TYPICAL_ATTRIBUTES, bytes / TYPICAL_ATTRIBUTE_BYTES);
    c->failed |= !WEIR_RESERVE(c->work.pool, q->messages, q->capacity, count);
}

static weir_status read_table(converter *c, weir_otap_table_id id)
{
    const weir_otap_message *messages = c->queues[id].messages;
    weir_otap_table *table = &c->batch->tables[id];
    table->rows = c->rows = (uint32_t)c->queues[id].count;
    if (id != WEIR_OTAP_RESOURCES) {
        void *parents;
        table->parents = weir_array_fixed(c->work.pool, WEIR_ARROW_U32, c->rows, &parents);
        if (table->parents == NULL) return weir_fail_memory(c->work.err);
        for (uint32_t row = 0; row < c->rows; row++)
            ((uint32_t *)parents)[row] = messages[row].parent;
    }

    make_plans(c, id);
    expect_attributes(c, &c->queues[id]);
    for (size_t i = 0; i < c->schema->column_count; i++) {
        const weir_otap_column_schema *column = &c->schema->columns[i];
        c->cells[i].rows = 0;
        if (is_list(column))
            c->lists[i] = weir_builder_on(c->work.pool, weir_otap_arrow_type(column->type),
                                          WEIR_LAYOUT_LIST, c->rows);
    }
    for (uint32_t row = 0; row < c->rows; row++)
        read_fields(c, &c->plans[0], row, weir_otap_message_str(&messages[row]));
    weir_status status = write_columns(c, table);
    for (size_t i = 0; status != WEIR_OK && i < c->schema->column_count; i++)
        weir_builder_release(&c->lists[i]); /* Those that were not finished. */
    return status;
}

static weir_status build_table(converter *c, weir_otap_table_id id)
{
    queue *q = &c->queues[id];
    c->schema = &weir_otap_schemas[id];
    if (c->schema->kind == WEIR_OTAP_KIND_ATTRIBUTES) {
        queue taken = *q;
        *q = (queue){0};
        return weir_otap_build_attributes(&c->work, taken.messages, (uint32_t)taken.count,
                                          &c->batch->tables[id]);
    }

    order_rows(c, id);
    if (c->schema->kind == WEIR_OTAP_KIND_GROUP) merge_groups(c, id);
    if (c->failed) return weir_fail_memory(c->work.err);
    return q->count > 0 ? read_table(c, id) : WEIR_OK;
}

static weir_status build_tables(converter *c, weir_str request)
{
    weir_pb_reader reader = weir_pb_reader_on(request);
    for (weir_pb_field field; weir_pb_next(&reader, &field);)
        if (field.tag == WEIR_PB_TAG(WEIR_REQUEST_RESOURCES, WEIR_PB_BYTES))
            enqueue(c, WEIR_OTAP_RESOURCES, field.bytes, 0);
    if (c->failed) return weir_fail_memory(c->work.err);

    for (weir_otap_table_id id = 0; id < WEIR_OTAP_TABLE_COUNT; id++) {
        if (c->queues[id].count == 0) continue;
        WEIR_TRY(build_table(c, id));
        weir_arena_release(&c->work.arena);
        weir_free(c->queues[id].messages);
        c->queues[id] = (queue){0};
    }
    return weir_otap_repair_batch(c->batch, &c->work.repairs, c->work.err);
}

weir_status weir_otap_from_otlp(weir_batch *batch, weir_repairs *repairs, weir_batch **out,
                                weir_error *err)
{
    *out = NULL;
    if (batch->records > WEIR_OTAP_MAX_ROOT_ROWS)
        return weir_fail(err, WEIR_TOO_LARGE, "a batch has %u records, and OTAP can number %d",
                         batch->records, WEIR_OTAP_MAX_ROOT_ROWS);

    converter c = {.work = {.pool = batch->pool, .arena = weir_arena_on(batch->pool), .err = err},
                   .batch = weir_otap_batch_create(batch->pool, batch->signal)};
    if (c.batch == NULL) return weir_fail_memory(err);
    weir_status status = build_tables(&c, weir_slice_str(weir_otlp_batch_bytes(batch)));

    for (size_t i = 0; i < WEIR_OTAP_TABLE_COUNT; i++)
        weir_free(c.queues[i].messages);
    weir_arena_release(&c.work.arena);
    if (status != WEIR_OK) {
        weir_batch_unref(&c.batch->base);
        return status;
    }
    if (repairs != NULL) {
        repairs->invalid_utf8 += c.work.repairs.invalid_utf8;
        repairs->invalid_ids += c.work.repairs.invalid_ids;
    }
    *out = weir_otap_batch_seal(c.batch);
    return WEIR_OK;
}

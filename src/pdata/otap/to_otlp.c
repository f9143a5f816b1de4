/* Tables to OTLP bytes, a column at a time.
 *
 * Two passes run the same code. The first climbs the tree of tables and adds up the size of every
 * message, so the request is known to fit before it is allocated. The second descends, gives each
 * message its place within its parent, and writes each column's fields at their rows' places. Rows
 * are never sorted, nor children looked up, and no byte is moved once it is written. */
#include "pdata/otap/to_otlp.h"

#include "pdata/otap/column_read.h"
#include "pdata/otap/convert.h"
#include "pdata/otap/text.h"
#include "pdata/otlp/otlp_batch.h"

enum { MAX_PARTS = 2 }; /* The buckets of an exponential histogram. */

/* What is kept between the passes for a table. */
typedef struct table_state {
    uint32_t *marks;
    struct {
        uint8_t number;
        uint32_t *marks;
    } parts[MAX_PARTS]; /* The singular messages within each row's. */
    weir_vector values; /* Of each row; or of each run of equal attributes. */
    uint32_t *runs;     /* The first row of each run, and then the number of rows. */
} table_state;

typedef struct converter {
    const weir_otap_batch *batch;
    weir_arena arena;
    table_state tables[WEIR_OTAP_TABLE_COUNT];
    uint32_t request_mark;
} converter;

/* The marks of each row's own message, or of its part `within`; NULL if it has no such part. */
static uint32_t *marks_within(const table_state *state, uint8_t within)
{
    for (size_t i = 0; i < MAX_PARTS && within != 0; i++)
        if (state->parts[i].number == within) return state->parts[i].marks;
    return within == 0 ? state->marks : NULL;
}

static bool prepare_table(converter *c, weir_otap_table_id id)
{
    const weir_otap_table_schema *schema = &weir_otap_schemas[id];
    const weir_otap_table *table = &c->batch->tables[id];
    table_state *state = &c->tables[id];
    uint32_t value_count = table->rows;
    if (schema->kind == WEIR_OTAP_KIND_ATTRIBUTES) {
        state->runs = weir_otap_find_runs(&c->arena, table, &value_count);
        if (state->runs == NULL) return false;
    } else {
        state->marks = weir_arena_zeroed(&c->arena, table->rows, sizeof *state->marks);
        if (state->marks == NULL) return false;
    }

    for (size_t i = 0, parts = 0; i < schema->column_count; i++) {
        const weir_otap_column_schema *column = &schema->columns[i];
        if (column->coding == WEIR_OTAP_AS_ANY_VALUE || (column->flags & WEIR_OTAP_ITEM) != 0)
            continue;
        if (column->within == 0 || marks_within(state, column->within) != NULL) continue;
        state->parts[parts].number = column->within;
        state->parts[parts].marks = weir_arena_zeroed(&c->arena, table->rows, sizeof(uint32_t));
        if (state->parts[parts++].marks == NULL) return false;
    }

    if (!weir_otap_has_value(schema)) return true;
    weir_otap_reading reading;
    if (!weir_otap_reading_start(&reading, &c->arena, value_count) ||
        !weir_otap_read_values(&reading, table, state->runs, value_count))
        return false;
    state->values = reading.vector;
    return true;
}

/* Adds each row's parts to its message. An empty part is left out, unless it is a metric's data. */
static void add_parts(pass *p, const weir_otap_table *table, const table_state *state)
{
    for (size_t i = 0; i < MAX_PARTS && state->parts[i].number != 0; i++) {
        uint32_t *marks = state->parts[i].marks;
        for (uint32_t row = 0; row < table->rows; row++) {
            uint32_t number = marks[row] != 0 ? state->parts[i].number : 0;
            if (state->parts[i].number == WEIR_OTAP_WITHIN_DATA)
                number = metric_of(table, row)->number;
            if (number == 0) continue;
            uint32_t offset = add_message(p, &state->marks[row], number, marks[row]);
            if (p->out != NULL) marks[row] = offset;
        }
    }
}

static void add_columns(pass *p, const weir_otap_table_schema *schema, const weir_otap_table *table,
                        const table_state *state)
{
    for (size_t i = 0; i < schema->column_count; i++) {
        const weir_otap_column_schema *column = &schema->columns[i];
        if (column->coding == WEIR_OTAP_AS_ANY_VALUE) {
            weir_otap_add_values(p, column->within, state->values, state->marks);
            i += WEIR_OTAP_VALUE_COLUMNS - 1;
        } else if ((column->flags & WEIR_OTAP_ITEM) != 0) {
            weir_otap_add_items(p, column, &table->columns[i++], table->rows, state->marks);
        } else {
            weir_otap_add_column(p, table, column, i, marks_within(state, column->within));
        }
    }
}

/* Adds each row's message to its parent's. */
static void add_rows(pass *shared, const weir_otap_table *table, uint32_t number, uint32_t *marks,
                     uint32_t *parent_marks)
{
    pass p = *shared;
    const uint32_t *parents = weir_otap_parents(table);
    for (uint32_t row = 0, rows = table->rows; row < rows; row++) {
        uint32_t *parent_mark = &parent_marks[parents != NULL ? parents[row] : 0];
        uint32_t offset = add_message(&p, parent_mark, number, marks[row]);
        if (p.out != NULL) marks[row] = offset;
    }
    *shared = p;
}

static void add_table(converter *c, pass *p, weir_otap_table_id id)
{
    const weir_otap_table_schema *schema = &weir_otap_schemas[id];
    const weir_otap_table *table = &c->batch->tables[id];
    const table_state *state = &c->tables[id];
    if (table->rows == 0) return;
    uint32_t *parent_marks = id == WEIR_OTAP_RESOURCES
                                 ? &c->request_mark
                                 : marks_within(&c->tables[schema->parent], schema->within);
    if (schema->kind == WEIR_OTAP_KIND_ATTRIBUTES) {
        weir_otap_add_attributes(p, table, state->runs, state->values, schema->number,
                                 parent_marks);
    } else if (p->out == NULL) {
        add_columns(p, schema, table, state);
        add_parts(p, table, state);
        add_rows(p, table, schema->number, state->marks, parent_marks);
    } else {
        add_rows(p, table, schema->number, state->marks, parent_marks);
        add_parts(p, table, state);
        add_columns(p, schema, table, state);
    }
}

static weir_status write_request(converter *c, weir_writer *request, weir_error *err)
{
    for (weir_otap_table_id id = 0; id < WEIR_OTAP_TABLE_COUNT; id++)
        if (c->batch->tables[id].rows > 0 && !prepare_table(c, id)) return weir_fail_memory(err);

    pass measuring = {0};
    for (size_t id = WEIR_OTAP_TABLE_COUNT; id-- > 0;)
        add_table(c, &measuring, (weir_otap_table_id)id);
    if (measuring.total_bytes > WEIR_OTAP_MAX_OTLP_BYTES)
        return weir_fail(err, WEIR_TOO_LARGE,
                         "as OTLP the batch would take %llu bytes, and the limit is %zu",
                         (unsigned long long)measuring.total_bytes, WEIR_OTAP_MAX_OTLP_BYTES);

    pass writing = {.out = weir_writer_reserve(request, measuring.total_bytes)};
    if (writing.out == NULL) return weir_fail_memory(err);
    c->request_mark = 0;
    for (weir_otap_table_id id = 0; id < WEIR_OTAP_TABLE_COUNT; id++)
        add_table(c, &writing, id);
    WEIR_ASSERT(c->request_mark == measuring.total_bytes);
    request->len = c->request_mark;
    return WEIR_OK;
}

weir_status weir_otap_to_otlp(weir_batch *batch, weir_repairs *repairs, weir_batch **out,
                              weir_error *err)
{
    *out = NULL;
    weir_otap_batch *repaired = weir_otap_batch_clone(weir_otap_batch_of(batch));
    if (repaired == NULL) return weir_fail_memory(err);

    converter c = {.batch = repaired, .arena = weir_arena_on(batch->pool)};
    weir_writer request = weir_writer_on(batch->pool);
    weir_repairs made = {0};
    weir_status status = weir_otap_repair_batch(repaired, &made, err);
    if (status == WEIR_OK) status = write_request(&c, &request, err);
    if (status == WEIR_OK)
        status = weir_otlp_batch_finish_counted(&request, batch->signal, batch->records,
                                                batch->items, out, err);
    if (status == WEIR_OK && repairs != NULL) repairs->invalid_utf8 += made.invalid_utf8;
    weir_arena_release(&c.arena);
    weir_batch_unref(&repaired->base);
    return status;
}

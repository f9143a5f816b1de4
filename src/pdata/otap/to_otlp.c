/* Tables to OTLP bytes, a column at a time.
 *
 * Two passes run the same code. The first climbs the tree of tables and adds up the size of every
 * message, so the request is known to fit before it is allocated. The second descends, gives each
 * message its place within its parent, and writes each column's fields at their rows' places. Rows
 * are never sorted, nor children looked up, and no byte is moved once it is written. */
#include "arrow/scan.h"
#include "pdata/any_value.h"
#include "pdata/otap/column_read.h"
#include "pdata/otap/convert.h"
#include "pdata/otap/text.h"
#include "pdata/otlp/otlp_batch.h"

enum { MAX_PARTS = 2 }; /* The buckets of an exponential histogram. */

/* What is kept between the passes for a table. A "mark" is, for each row, the size of its message
 * so far; and once that has been placed, the offset at which its next field goes. */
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

/* ---- Fields ---- */

/* A protobuf field, or nothing if `tag` is 0. For WEIR_PB_BYTES, `word` is the length. */
typedef struct field {
    uint32_t tag;
    uint64_t word;
    const char *bytes;
} field;

static inline field bytes_field(uint32_t number, weir_str bytes)
{
    return (field){WEIR_PB_TAG(number, WEIR_PB_BYTES), bytes.len, bytes.ptr};
}

static inline size_t varint_size(uint64_t value)
{
    return value < 0x80 ? 1 : weir_pb_varint_size(value);
}

static inline size_t message_size(uint32_t number, size_t length)
{
    return varint_size(WEIR_PB_TAG(number, WEIR_PB_BYTES)) + varint_size(length) + length;
}

static inline char *put_header(char *at, uint32_t number, size_t length)
{
    return weir_pb_put_varint(weir_pb_put_varint(at, WEIR_PB_TAG(number, WEIR_PB_BYTES)), length);
}

/* memcpy without the call, for the sizes that most fields have. The bytes after a field may already
 * be another's, so it overlaps its moves instead of rounding up. */
static WEIR_ALWAYS_INLINE void copy(char *to, const char *from, size_t size)
{
    if (size > 64) {
        memcpy(to, from, size);
    } else if (size > 32) {
        memcpy(to, from, 32);
        memcpy(to + size - 32, from + size - 32, 32);
    } else if (size >= 16) {
        memcpy(to, from, 16);
        memcpy(to + size - 16, from + size - 16, 16);
    } else if (size >= 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else {
        for (size_t i = 0; i < size; i++)
            to[i] = from[i];
    }
}

static WEIR_ALWAYS_INLINE size_t field_size(field f)
{
    if (f.tag == 0) return 0;
    switch (f.tag & 7) {
    case WEIR_PB_FIXED64: return varint_size(f.tag) + 8;
    case WEIR_PB_FIXED32: return varint_size(f.tag) + 4;
    case WEIR_PB_VARINT: return varint_size(f.tag) + varint_size(f.word);
    default: return varint_size(f.tag) + varint_size(f.word) + f.word;
    }
}

static WEIR_ALWAYS_INLINE char *put_field(char *at, field f)
{
    if (f.tag == 0) return at;
    at = weir_pb_put_varint(at, f.tag);
    switch (f.tag & 7) {
    case WEIR_PB_FIXED64: weir_store_u64(at, f.word); return at + 8;
    case WEIR_PB_FIXED32: weir_store_u32(at, (uint32_t)f.word); return at + 4;
    case WEIR_PB_VARINT: return weir_pb_put_varint(at, f.word);
    default:
        at = weir_pb_put_varint(at, f.word);
        if (f.bytes != NULL) copy(at, f.bytes, f.word);
        return at + f.word;
    }
}

/* The one field of an AnyValue. */
static inline field value_field(weir_value value)
{
    static const uint8_t tags[] = {[WEIR_TYPE_BOOL] = WEIR_PB_TAG(WEIR_ANY_BOOL, WEIR_PB_VARINT),
                                   [WEIR_TYPE_INT] = WEIR_PB_TAG(WEIR_ANY_INT, WEIR_PB_VARINT),
                                   [WEIR_TYPE_DOUBLE] =
                                       WEIR_PB_TAG(WEIR_ANY_DOUBLE, WEIR_PB_FIXED64),
                                   [WEIR_TYPE_STRING] = WEIR_PB_TAG(WEIR_ANY_STRING, WEIR_PB_BYTES),
                                   [WEIR_TYPE_BYTES] = WEIR_PB_TAG(WEIR_ANY_BYTES, WEIR_PB_BYTES),
                                   [WEIR_TYPE_ARRAY] = WEIR_PB_TAG(WEIR_ANY_ARRAY, WEIR_PB_BYTES),
                                   [WEIR_TYPE_MAP] = WEIR_PB_TAG(WEIR_ANY_MAP, WEIR_PB_BYTES)};
    if (value.type >= WEIR_TYPE_STRING)
        return (field){tags[value.type], value.length, value.word.ptr};
    return (field){tags[value.type], (uint64_t)value.word.integer, NULL};
}

/* A loop works on a copy, which can stay in registers. */
typedef struct pass {
    char *out;            /* NULL in the first pass. */
    uint64_t total_bytes; /* Marks may wrap if this is past the limit, but are then not used. */
} pass;

static WEIR_ALWAYS_INLINE void add_field(pass *p, uint32_t *mark, field f)
{
    if (p->out != NULL) {
        *mark = (uint32_t)(put_field(p->out + *mark, f) - p->out);
    } else {
        size_t size = field_size(f);
        *mark += (uint32_t)size;
        p->total_bytes += size;
    }
}

/* Adds the header of a message, and leaves room for `length` bytes. Returns their offset. */
static WEIR_ALWAYS_INLINE uint32_t add_message(pass *p, uint32_t *mark, uint32_t number,
                                               size_t length)
{
    size_t size = message_size(number, length);
    if (p->out != NULL) put_header(p->out + *mark, number, length);
    p->total_bytes += size - length;
    *mark += (uint32_t)size;
    return *mark - (uint32_t)length;
}

/* ---- Columns ---- */

static const weir_otap_metric_schema *metric_of(const weir_otap_table *metrics, uint32_t row)
{
    return weir_otap_metric(weir_array_word(metrics->columns[WEIR_OTAP_METRIC_TYPE], row));
}

/* Text and ids. Only the rows that are not null are visited. */
static void add_strings(pass *shared, const weir_otap_column_schema *column,
                        const weir_array *array, uint32_t *marks)
{
    pass p = *shared;
    bool is_id = column->type != WEIR_OTAP_UTF8;
    uint32_t number = column->number;
    const uint16_t *keys = array->dictionary != NULL ? weir_array_keys(array) : NULL;
    const weir_array entries = keys != NULL ? *array->dictionary : *array;
    for (size_t word = 0; word < weir_bitmap_words(array->length); word++) {
        uint64_t valid = weir_bitmap_word(array->validity.ptr, array->length, word);
        for (; valid != 0; valid &= valid - 1) {
            uint32_t row = (uint32_t)word * 64 + __builtin_ctzll(valid);
            weir_str bytes = weir_array_entry(&entries, keys != NULL ? keys[row] : row);
            if (is_id ? !weir_otap_id_is_zero(bytes) : bytes.len > 0)
                add_field(&p, &marks[row], bytes_field(number, bytes));
        }
    }
    *shared = p;
}

/* Times and counts, the commonest fields: a plain array, and a tag of one byte. */
static void add_fixed64s(pass *shared, uint32_t number, const weir_array *array, uint32_t *marks)
{
    pass p = *shared;
    const char *words = array->values.ptr;
    uint32_t tag =
        WEIR_PB_TAG(number % 16, WEIR_PB_FIXED64); /* The compiler can see it is short. */
    for (size_t row = 0, rows = array->length; row < rows; row++) {
        uint64_t word = weir_load_u64(words + row * 8);
        if (word != 0) add_field(&p, &marks[row], (field){tag, word, NULL});
    }
    *shared = p;
}

/* The numbers that take no more than a test for zero. */
static void add_numbers(pass *shared, uint32_t tag, const weir_array *array, uint32_t *marks)
{
    pass p = *shared;
    uint32_t rows = array->length;
    for (uint32_t row = 0; row < rows; row++) {
        uint64_t word = weir_array_word(array, row);
        if (word != 0) add_field(&p, &marks[row], (field){tag, word, NULL});
    }
    *shared = p;
}

/* The numbers that have presence, a coding of their own, or depend on another column. */
static void add_special_numbers(pass *p, const weir_otap_table *table,
                                const weir_otap_column_schema *column, size_t index, uint32_t tag,
                                uint32_t *marks)
{
    const weir_array *array = table->columns[index];
    /* A point that has both kinds of value keeps the integer. */
    bool yields = column->field == WEIR_FIELD_VALUE && index == WEIR_OTAP_NUMBER_DOUBLE;
    for (uint32_t row = 0; row < table->rows; row++) {
        uint64_t word = weir_array_word(array, row);
        if (column->coding == WEIR_OTAP_AS_ZIGZAG) word = weir_pb_zigzag((int64_t)word);
        if (column->coding == WEIR_OTAP_AS_END_TIME)
            word += weir_array_word(table->columns[index - 1], row);

        if ((column->flags & WEIR_OTAP_PRESENCE) != 0 ? !weir_array_is_valid(array, row)
                                                      : word == 0)
            continue;
        if (yields && weir_array_is_valid(table->columns[WEIR_OTAP_NUMBER_INT], row)) continue;
        if (column->within == WEIR_OTAP_WITHIN_DATA &&
            !weir_otap_metric_has(metric_of(table, row), column->field))
            continue;
        add_field(p, &marks[row], (field){tag, word, NULL});
    }
}

static void add_lists(pass *p, const weir_otap_column_schema *column, const weir_array *array,
                      uint32_t *marks)
{
    for (uint32_t row = 0; row < array->length; row++) {
        weir_str items = weir_array_list(array, row);
        if (items.len == 0) continue;
        if (column->coding == WEIR_OTAP_AS_FIXED64) {
            add_field(p, &marks[row], bytes_field(column->number, items));
            continue;
        }
        size_t length = 0;
        for (size_t at = 0; at < items.len; at += 8)
            length += varint_size(weir_load_u64(items.ptr + at));
        uint32_t offset = add_message(p, &marks[row], column->number, length);
        p->total_bytes += length;
        for (size_t at = 0; p->out != NULL && at < items.len; at += 8)
            offset = (uint32_t)(weir_pb_put_varint(p->out + offset, weir_load_u64(items.ptr + at)) -
                                p->out);
    }
}

/* A list of structs with two members, each a list of its own. */
static void add_items(pass *p, const weir_otap_column_schema *columns, weir_array *const *arrays,
                      uint32_t rows, uint32_t *marks)
{
    for (uint32_t row = 0; row < rows; row++) {
        weir_str lists[2] = {weir_array_list(arrays[0], row), weir_array_list(arrays[1], row)};
        for (size_t at = 0; at < WEIR_MAX(lists[0].len, lists[1].len); at += 8) {
            field members[2] = {0};
            for (size_t i = 0; i < 2; i++) {
                uint64_t word = at < lists[i].len ? weir_load_u64(lists[i].ptr + at) : 0;
                if (word != 0)
                    members[i] =
                        (field){WEIR_PB_TAG(columns[i].number, WEIR_PB_FIXED64), word, NULL};
            }
            uint32_t mark = add_message(p, &marks[row], columns->within,
                                        field_size(members[0]) + field_size(members[1]));
            add_field(p, &mark, members[0]);
            add_field(p, &mark, members[1]);
        }
    }
}

static void add_values(pass *shared, uint32_t number, weir_vector values, uint32_t *marks)
{
    pass p = *shared;
    for (uint32_t row = 0; row < values.rows; row++) {
        field value = value_field(weir_vector_row(&values, row));
        if (value.tag == 0) continue;
        uint32_t mark = add_message(&p, &marks[row], number, field_size(value));
        add_field(&p, &mark, value);
    }
    *shared = p;
}

static void add_column(pass *p, const weir_otap_table *table, const weir_otap_column_schema *column,
                       size_t index, uint32_t *marks)
{
    static const uint8_t wire_types[] = {
        [WEIR_OTAP_AS_VARINT] = WEIR_PB_VARINT,   [WEIR_OTAP_AS_ZIGZAG] = WEIR_PB_VARINT,
        [WEIR_OTAP_AS_FIXED32] = WEIR_PB_FIXED32, [WEIR_OTAP_AS_FIXED64] = WEIR_PB_FIXED64,
        [WEIR_OTAP_AS_BYTES] = WEIR_PB_BYTES,     [WEIR_OTAP_AS_END_TIME] = WEIR_PB_FIXED64};
    const weir_array *array = table->columns[index];
    if (column->number == 0 || (array == NULL && column->coding != WEIR_OTAP_AS_END_TIME)) return;

    uint32_t tag = WEIR_PB_TAG(column->number, wire_types[column->coding]);
    if ((column->flags & WEIR_OTAP_LIST) != 0)
        add_lists(p, column, array, marks);
    else if (column->coding == WEIR_OTAP_AS_BYTES)
        add_strings(p, column, array, marks);
    else if (column->coding == WEIR_OTAP_AS_ZIGZAG || column->coding == WEIR_OTAP_AS_END_TIME ||
             column->within == WEIR_OTAP_WITHIN_DATA || (column->flags & WEIR_OTAP_PRESENCE) != 0)
        add_special_numbers(p, table, column, index, tag, marks);
    else if (column->coding == WEIR_OTAP_AS_FIXED64 && column->number < 16 &&
             array->dictionary == NULL)
        add_fixed64s(p, column->number, array, marks);
    else
        add_numbers(p, tag, array, marks);
}

/* ---- Attributes ---- */

/* Sets the bit of each row whose own bit differs from that of the row before. */
static void flag_bit_changes(const void *bits, uint32_t rows, uint64_t *changes)
{
    uint64_t carry = 0;
    for (size_t i = 0; i < weir_bitmap_words(rows); i++) {
        uint64_t word = weir_bitmap_word(bits, rows, i);
        changes[i] |= word ^ (word << 1 | carry);
        carry = word >> 63;
    }
}

/* The same for a whole array. `equal` is room for as many words as `changes` has. */
static void flag_changes(const weir_array *array, uint64_t *equal, uint64_t *changes)
{
    uint32_t rows = array->length;
    size_t width = array->dictionary != NULL ? sizeof(uint16_t) : weir_arrow_width(array->type);
    if (array->null_count > 0) flag_bit_changes(array->validity.ptr, rows, changes);
    if (width > 0) {
        /* Each row is compared with the next, so the bits are then moved up by one. */
        weir_scan->equal(array->values.ptr, array->values.ptr + width, false, width, rows - 1,
                         equal);
        for (size_t i = 0; i < weir_bitmap_words(rows); i++)
            changes[i] |= ~(equal[i] << 1 | (i > 0 ? equal[i - 1] >> 63 : 0));
    } else if (array->type == WEIR_ARROW_BOOL) {
        flag_bit_changes(array->values.ptr, rows, changes);
    } else {
        for (uint32_t row = 1; row < rows; row++)
            if (!weir_str_equal(weir_array_entry(array, row - 1), weir_array_entry(array, row)))
                weir_bit_set(changes, row);
    }
}

/* Every encoder puts equal attributes together, so a run of them is encoded once and copied. */
static uint32_t *find_runs(weir_arena *arena, const weir_otap_table *table, uint32_t *count)
{
    size_t words = weir_bitmap_words(table->rows);
    uint64_t *changes = weir_arena_zeroed(arena, 2 * words, sizeof *changes);
    uint32_t *runs = WEIR_ARENA_ARRAY(arena, uint32_t, (size_t)table->rows + 1);
    if (changes == NULL || runs == NULL) return NULL;
    changes[0] = 1;
    for (size_t i = 0; i <= WEIR_OTAP_ATTR_KEY; i++)
        if (table->columns[i] != NULL) flag_changes(table->columns[i], changes + words, changes);

    uint32_t found = 0;
    for (size_t i = 0; i < words; i++)
        for (uint64_t bits = weir_bitmap_word(changes, table->rows, i); bits != 0; bits &= bits - 1)
            runs[found++] = (uint32_t)i * 64 + __builtin_ctzll(bits);
    runs[found] = table->rows;
    *count = found;
    return runs;
}

static void add_attributes(pass *shared, const weir_otap_table *table, const table_state *state,
                           uint32_t number, uint32_t *marks)
{
    pass p = *shared;
    const uint32_t *parents = weir_otap_parents(table), *runs = state->runs;
    weir_vector values = state->values;
    for (uint32_t run = 0; run < values.rows; run++) {
        uint32_t row = runs[run], end = runs[run + 1];
        field key = bytes_field(WEIR_KEY_VALUE_KEY,
                                weir_array_str(table->columns[WEIR_OTAP_ATTR_KEY], row));
        field value = value_field(weir_vector_row(&values, run));
        size_t value_size = field_size(value);
        size_t length = field_size(key) + message_size(WEIR_KEY_VALUE_VALUE, value_size);
        size_t size = message_size(number, length);

        if (p.out == NULL) {
            p.total_bytes += size * (end - row);
            for (; row < end; row++)
                marks[parents[row]] += (uint32_t)size;
            continue;
        }
        char *first = p.out + marks[parents[row]];
        put_field(put_header(put_field(put_header(first, number, length), key),
                             WEIR_KEY_VALUE_VALUE, value_size),
                  value);
        marks[parents[row]] += (uint32_t)size;
        while (++row < end) {
            uint32_t *mark = &marks[parents[row]];
            copy(p.out + *mark, first, size);
            *mark += (uint32_t)size;
        }
    }
    *shared = p;
}

/* ---- Tables ---- */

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
        state->runs = find_runs(&c->arena, table, &value_count);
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
            add_values(p, column->within, state->values, state->marks);
            i += WEIR_OTAP_VALUE_COLUMNS - 1;
        } else if ((column->flags & WEIR_OTAP_ITEM) != 0) {
            add_items(p, column, &table->columns[i++], table->rows, state->marks);
        } else {
            add_column(p, table, column, i, marks_within(state, column->within));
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
        add_attributes(p, table, state, schema->number, parent_marks);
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
    if (status == WEIR_OK) status = weir_otlp_batch_finish(&request, batch->signal, out, err);
    if (status == WEIR_OK && repairs != NULL) repairs->invalid_utf8 += made.invalid_utf8;
    weir_arena_release(&c.arena);
    weir_batch_unref(&repaired->base);
    return status;
}

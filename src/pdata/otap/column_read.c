#include "pdata/otap/column_read.h"

#include "pdata/any_value.h"
#include "pdata/otap/cbor.h"

/* Clearing a memo costs more than it saves once a dictionary has this many entries for each row. */
enum { MAX_MEMO_ENTRIES_PER_ROW = 16 };

bool weir_otap_reading_start(weir_otap_reading *reading, weir_arena *arena, uint32_t rows)
{
    size_t size = (size_t)rows + 1;
    weir_word *words = weir_arena_alloc(arena, size, sizeof *words + 2 * sizeof(uint32_t) + 1);
    if (words == NULL) return false;
    uint32_t *lengths = (uint32_t *)(words + size), *keys = lengths + size;
    *reading =
        (weir_otap_reading){arena, {0, 1, keys, (uint8_t *)(keys + size), lengths, words}, keys};
    weir_vector_set(&reading->vector, 0, (weir_value){0});
    return true;
}

static inline uint32_t add_entry(weir_vector *vector, weir_value value)
{
    weir_vector_set(vector, vector->size, value);
    return vector->size++;
}

void weir_otap_read_constant(weir_otap_reading *reading, weir_value value, uint32_t count)
{
    if (count == 0) return;
    uint32_t entry = value.type == WEIR_TYPE_MISSING ? 0 : add_entry(&reading->vector, value);
    uint32_t *keys = reading->keys + reading->vector.rows;
    for (uint32_t row = 0; row < count; row++)
        keys[row] = entry;
    reading->vector.rows += count;
}

/* A memo gives, for each entry of a column's dictionary, the vector's entry, or 0 until it has
 * one. It is NULL where there is no dictionary, or too large a one. */
static bool create_memo(weir_arena *arena, const weir_array *column, size_t rows, uint32_t **memo)
{
    *memo = NULL;
    if (column == NULL || column->dictionary == NULL) return true;
    if (column->dictionary->length > rows * MAX_MEMO_ENTRIES_PER_ROW) return true;
    *memo = weir_arena_zeroed(arena, column->dictionary->length, sizeof **memo);
    return *memo != NULL;
}

static WEIR_ALWAYS_INLINE weir_value read_cell(const weir_array *column, uint32_t row,
                                               weir_type type)
{
    if (type >= WEIR_TYPE_STRING) return weir_value_bytes(type, weir_array_str(column, row));
    return weir_value_integer(type, (int64_t)weir_array_word(column, row));
}

static inline bool is_zero(weir_value value)
{
    if (value.type == WEIR_TYPE_BYTES) return weir_otap_id_is_zero(weir_value_str(value));
    return value.type == WEIR_TYPE_STRING ? value.length == 0 : value.word.integer == 0;
}

bool weir_otap_read_column(weir_otap_reading *reading, const weir_array *column, uint32_t count,
                           weir_type type, weir_value unset)
{
    if (column == NULL) {
        weir_otap_read_constant(reading, unset, count);
        return true;
    }
    uint32_t *memo;
    if (!create_memo(reading->arena, column, count, &memo)) return false;

    weir_vector vector = reading->vector;
    uint32_t *keys = reading->keys + vector.rows;
    for (uint32_t row = 0; row < count; row++) {
        uint32_t *known = NULL;
        if (memo != NULL && weir_array_is_valid(column, row)) {
            known = &memo[weir_array_keys(column)[row]];
            keys[row] = *known;
            if (*known != 0) continue;
        }
        weir_value value = read_cell(column, row, type);
        if (is_zero(value)) value = unset;
        keys[row] = value.type == WEIR_TYPE_MISSING ? 0 : add_entry(&vector, value);
        if (known != NULL) *known = keys[row];
    }
    vector.rows += count;
    reading->vector = vector;
    return true;
}

/* The value that CBOR stands for, in the arena. Missing if memory ran out. */
static weir_value read_nested(weir_str cbor, weir_writer *scratch, weir_arena *arena)
{
    scratch->len = 0;
    weir_cbor_to_any_value(cbor, scratch);
    const char *copy = scratch->failed ? NULL : weir_arena_copy(arena, weir_writer_str(scratch));
    return copy != NULL ? weir_any_value_read((weir_str){copy, scratch->len}) : (weir_value){0};
}

bool weir_otap_read_values(weir_otap_reading *reading, const weir_otap_table *table,
                           const uint32_t *rows, uint32_t count)
{
    static const weir_type types[WEIR_OTAP_VALUE_COLUMNS] = {
        WEIR_TYPE_EMPTY, WEIR_TYPE_STRING, WEIR_TYPE_INT, WEIR_TYPE_DOUBLE,
        WEIR_TYPE_BOOL,  WEIR_TYPE_BYTES,  WEIR_TYPE_MAP};

    uint32_t *memos[WEIR_OTAP_VALUE_COLUMNS] = {0};
    for (unsigned i = WEIR_OTAP_VALUE_STR; i < WEIR_OTAP_VALUE_COLUMNS; i++) {
        /* Nested values are copied, so without a memo a few rows could fill the memory. */
        size_t worth = i == WEIR_OTAP_VALUE_SER ? WEIR_DICTIONARY_MAX_ENTRIES : count;
        if (!create_memo(reading->arena, table->columns[i], worth, &memos[i])) return false;
    }

    weir_writer scratch = weir_writer_on(reading->arena->pool);
    weir_vector vector = reading->vector;
    uint32_t *keys = reading->keys + vector.rows;
    uint32_t at = 0;
    for (; at < count; at++) {
        uint32_t row = rows != NULL ? rows[at] : at;
        keys[at] = 0;
        if (row == WEIR_OTAP_NO_ROW) continue;

        unsigned index = weir_otap_value_column(
            (unsigned)weir_array_word(table->columns[WEIR_OTAP_VALUE_TYPE], row));
        const weir_array *column = index != WEIR_OTAP_VALUE_TYPE ? table->columns[index] : NULL;
        uint32_t *known = &keys[at];
        if (memos[index] != NULL && weir_array_is_valid(column, row))
            known = &memos[index][weir_array_keys(column)[row]];
        if (*known == 0) {
            weir_value value = read_cell(column, row, types[index]);
            if (index == WEIR_OTAP_VALUE_SER) {
                value = read_nested(weir_value_str(value), &scratch, reading->arena);
                if (value.type == WEIR_TYPE_MISSING) break;
            }
            *known = add_entry(&vector, value);
        }
        keys[at] = *known;
    }
    weir_writer_release(&scratch);
    vector.rows += count;
    reading->vector = vector;
    return at == count;
}

bool weir_otap_find_key(const weir_otap_table *attributes, weir_str key, weir_arena *arena,
                        uint32_t **rows, uint32_t *count)
{
    const weir_array *column = attributes->columns[WEIR_OTAP_ATTR_KEY];
    uint32_t total = attributes->rows, found = 0;
    uint32_t *list = *rows = WEIR_ARENA_ARRAY(arena, uint32_t, total);
    *count = 0;
    if (list == NULL) return false;

    const weir_array *dictionary = column != NULL ? column->dictionary : NULL;
    if (dictionary == NULL || column->null_count > 0 || dictionary->length > total) {
        for (uint32_t row = 0; row < total; row++)
            if (weir_str_equal(weir_array_str(column, row), key)) list[(*count)++] = row;
        return true;
    }

    uint8_t *matches = WEIR_ARENA_ARRAY(arena, uint8_t, dictionary->length);
    if (matches == NULL) return false;
    bool any = false;
    for (uint32_t entry = 0; entry < dictionary->length; entry++) {
        matches[entry] = weir_str_equal(weir_array_entry(dictionary, entry), key);
        any |= matches[entry];
    }
    const uint16_t *entries = weir_array_keys(column);
    for (uint32_t row = 0; any && row < total; row++) {
        list[found] = row;
        found += matches[entries[row]];
    }
    *count = found;
    return true;
}

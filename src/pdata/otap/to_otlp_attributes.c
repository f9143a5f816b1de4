/* A table of attributes to KeyValue messages. Every encoder puts equal attributes together, so a
 * run of them is encoded once and copied. */
#include "arrow/scan.h"
#include "pdata/otap/to_otlp.h"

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

uint32_t *weir_otap_find_runs(weir_arena *arena, const weir_otap_table *table, uint32_t *count)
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

typedef struct attribute {
    weir_str key;
    field value;
    size_t value_size; /* Of the AnyValue. */
    size_t length;     /* Of the KeyValue. */
    size_t size;       /* Of that as a field. */
} attribute;

enum { MAX_SHORT_LENGTH = 0x7f }; /* Up to this, each tag and length within a KeyValue is a byte. */

static WEIR_ALWAYS_INLINE attribute attribute_of(weir_str key, weir_value value, uint32_t number)
{
    attribute a = {key, value_field(value)};
    a.value_size = field_size(a.value);
    a.length = 2 + key.len + 2 + a.value_size;
    a.size = 2 + a.length;
    if (WEIR_LIKELY(a.length <= MAX_SHORT_LENGTH)) return a;
    a.length = message_size(WEIR_KEY_VALUE_KEY, key.len) +
               message_size(WEIR_KEY_VALUE_VALUE, a.value_size);
    a.size = message_size(number, a.length);
    return a;
}

static WEIR_ALWAYS_INLINE char *put_short_header(char *at, uint32_t number, size_t length)
{
    at[0] = (char)WEIR_PB_TAG(number, WEIR_PB_BYTES);
    at[1] = (char)length;
    return at + 2;
}

static WEIR_ALWAYS_INLINE void put_attribute(char *at, uint32_t number, attribute a)
{
    if (WEIR_LIKELY(a.length <= MAX_SHORT_LENGTH)) {
        at =
            put_short_header(put_short_header(at, number, a.length), WEIR_KEY_VALUE_KEY, a.key.len);
        copy(at, a.key.ptr, a.key.len);
        at = put_short_header(at + a.key.len, WEIR_KEY_VALUE_VALUE, a.value_size);
    } else {
        at = put_field(put_header(at, number, a.length), bytes_field(WEIR_KEY_VALUE_KEY, a.key));
        at = put_header(at, WEIR_KEY_VALUE_VALUE, a.value_size);
    }
    put_field(at, a.value);
}

/* Measures if `out` is NULL, and returns the bytes that were added. */
static WEIR_ALWAYS_INLINE uint64_t add_runs(char *out, const weir_otap_table *table,
                                            const uint32_t *runs, weir_vector values,
                                            uint32_t number, uint32_t *marks)
{
    const uint32_t *parents = weir_otap_parents(table);
    const weir_array *keys = table->columns[WEIR_OTAP_ATTR_KEY];
    const uint16_t *entries = keys != NULL && keys->dictionary != NULL && keys->null_count == 0
                                  ? weir_array_keys(keys)
                                  : NULL;
    uint64_t total = 0;
    weir_str key = {0};
    for (uint32_t run = 0; run < values.rows; run++) {
        uint32_t row = runs[run], end = runs[run + 1];
        if (entries == NULL || row == 0 || entries[row] != entries[row - 1])
            key = weir_array_str(keys, row);
        attribute a = attribute_of(key, weir_vector_row(&values, run), number);
        total += a.size * (end - row);
        char *first = out != NULL ? out + marks[parents[row]] : NULL;
        if (out != NULL) put_attribute(first, number, a);
        marks[parents[row]] += (uint32_t)a.size;
        while (++row < end) {
            uint32_t *mark = &marks[parents[row]];
            if (out != NULL) copy(out + *mark, first, a.size);
            *mark += (uint32_t)a.size;
        }
    }
    return total;
}

void weir_otap_add_attributes(pass *p, const weir_otap_table *table, const uint32_t *runs,
                              weir_vector values, uint32_t number, uint32_t *marks)
{
    WEIR_ASSERT(WEIR_PB_TAG(number, WEIR_PB_BYTES) < 0x80);
    if (p->out == NULL)
        p->total_bytes += add_runs(NULL, table, runs, values, number, marks);
    else
        add_runs(p->out, table, runs, values, number, marks);
}

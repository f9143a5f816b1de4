/* A pair is a row and the one after it. Every pair starts out as a candidate, and each column that
 * is compared strikes out those that differ in it, 64 at a time where it can. */
#include "pdata/otap/neighbours.h"

#include "arrow/scan.h"

typedef struct comparison {
    const weir_otap_table *table;
    weir_otap_rule rule;
    bool do_nulls_differ;
    uint32_t pairs;
    uint64_t *equal; /* Scratch. */
    uint32_t ambiguous_columns;
} comparison;

bool weir_otap_select_values(const weir_array *types, unsigned column, uint64_t *bits,
                             uint64_t *scratch)
{
    if (types == NULL) return false;
    uint64_t any = 0;
    size_t words = weir_bitmap_words(types->length);
    memset(bits, 0, words * sizeof *bits);
    for (unsigned code = 0; code < WEIR_OTAP_CODE_COUNT; code++) {
        if (weir_otap_value_column(code) != column) continue;
        weir_scan->equal(types->values.ptr, &(uint8_t){(uint8_t)code}, true, 1, types->length,
                         scratch);
        for (size_t i = 0; i < words; i++)
            any |= bits[i] |= scratch[i];
    }
    return any != 0;
}

static bool are_words_equal(const comparison *c, const weir_array *array, uint32_t a, uint32_t b)
{
    uint64_t words[] = {weir_array_word(array, a), weir_array_word(array, b)};
    if (array->type != WEIR_ARROW_F64 || c->rule == WEIR_OTAP_RULE_RUST)
        return words[0] == words[1];
    return weir_load_double(&words[0]) == weir_load_double(&words[1]);
}

static bool is_pair_equal(const comparison *c, const weir_array *array, uint32_t row)
{
    if (c->do_nulls_differ &&
        !(weir_array_is_valid(array, row) && weir_array_is_valid(array, row + 1)))
        return false;
    if (weir_arrow_has_bytes(array->type) || array->type == WEIR_ARROW_FIXED16)
        return weir_str_equal(weir_array_str(array, row), weir_array_str(array, row + 1));
    return are_words_equal(c, array, row, row + 1);
}

static bool has_null_candidate(const weir_array *array, const uint64_t *candidates, size_t words)
{
    uint64_t nulls = 0, carry = 0;
    for (size_t i = 0; array->null_count > 0 && i < weir_bitmap_words(array->length); i++) {
        uint64_t firsts = i < words ? candidates[i] : 0;
        nulls |= (firsts | firsts << 1 | carry) &
                 ~weir_bitmap_word(array->validity.ptr, array->length, i);
        carry = firsts >> 63;
    }
    return nulls != 0;
}

/* Which of these pairs, whose keys differ, have equal entries all the same. */
static uint64_t find_twins(const weir_array *dictionary, const uint16_t *keys, uint64_t pairs)
{
    uint64_t twins = 0;
    bool has_words = weir_arrow_width(dictionary->type) == 8;
    for (; pairs != 0; pairs &= pairs - 1) {
        const uint16_t *pair = keys + __builtin_ctzll(pairs);
        const char *words = dictionary->values.ptr;
        if (has_words ? weir_load_u64(words + (size_t)pair[0] * 8) ==
                            weir_load_u64(words + (size_t)pair[1] * 8)
                      : weir_str_equal(weir_array_entry(dictionary, pair[0]),
                                       weir_array_entry(dictionary, pair[1])))
            twins |= pairs & (0 - pairs);
    }
    return twins;
}

static void strike_unequal(comparison *c, unsigned column, uint64_t *candidates)
{
    const weir_array *array = c->table->columns[column];
    size_t words = weir_bitmap_words(c->pairs);
    if (array == NULL) {
        if (c->do_nulls_differ) memset(candidates, 0, words * sizeof *candidates);
        return;
    }
    size_t width = array->dictionary != NULL ? sizeof(uint16_t) : weir_arrow_width(array->type);
    if (width == 0 || width > 8 || array->type == WEIR_ARROW_F64 ||
        has_null_candidate(array, candidates, words)) {
        for (size_t i = 0; i < words; i++)
            for (uint64_t left = candidates[i]; left != 0; left &= left - 1)
                if (!is_pair_equal(c, array, (uint32_t)(i * 64 + __builtin_ctzll(left))))
                    candidates[i] &= ~(left & (0 - left));
        return;
    }
    weir_scan->equal(array->values.ptr + width, array->values.ptr, false, width, c->pairs,
                     c->equal);
    bool may_have_twins = array->dictionary != NULL && c->rule == WEIR_OTAP_RULE_GO;
    for (size_t i = 0; i < words; i++) {
        uint64_t twins = 0;
        if (may_have_twins)
            twins = find_twins(array->dictionary, weir_array_keys(array) + i * 64,
                               candidates[i] & ~c->equal[i]);
        c->ambiguous_columns |= (uint32_t)(twins != 0) << column;
        candidates[i] &= c->equal[i] | twins;
    }
}

/* `bits` starts as every pair. `scratch` has room for two bitmaps of `stride` words. */
static void compare_attributes(comparison *c, uint64_t *bits, uint64_t *scratch, size_t stride)
{
    size_t words = weir_bitmap_words(c->pairs);
    uint64_t *alike = scratch, *candidates = scratch + stride;
    memcpy(alike, bits, words * sizeof *bits);
    memset(bits, 0, words * sizeof *bits);
    strike_unequal(c, WEIR_OTAP_VALUE_TYPE, alike);
    strike_unequal(c, WEIR_OTAP_ATTR_KEY, alike);

    c->do_nulls_differ = c->rule == WEIR_OTAP_RULE_RUST;
    const weir_array *types = c->table->columns[WEIR_OTAP_VALUE_TYPE];
    for (unsigned column = WEIR_OTAP_VALUE_STR; column < WEIR_OTAP_VALUE_SER; column++) {
        if (!weir_otap_select_values(types, column, candidates, c->equal)) continue;
        for (size_t i = 0; i < words; i++)
            candidates[i] &= alike[i];
        strike_unequal(c, column, candidates);
        for (size_t i = 0; i < words; i++)
            bits[i] |= candidates[i];
    }
}

/* Go gives a delta to an exemplar with no value, and to one that repeats the last value seen. */
static void compare_go_exemplars(const comparison *c, uint64_t *bits)
{
    const weir_array *ints = c->table->columns[WEIR_OTAP_NUMBER_INT], *last = NULL;
    const weir_array *doubles = c->table->columns[WEIR_OTAP_NUMBER_DOUBLE];
    for (uint32_t row = 0, last_row = 0; row <= c->pairs; row++) {
        const weir_array *array = weir_array_is_valid(ints, row) ? ints : doubles;
        if (!weir_array_is_valid(array, row)) continue;
        if (row > 0 && (array != last || !are_words_equal(c, array, last_row, row)))
            bits[(row - 1) / 64] &= ~(UINT64_C(1) << (row - 1) % 64);
        last = array;
        last_row = row;
    }
}

bool weir_otap_find_deltas(weir_arena *arena, const weir_otap_table_schema *schema,
                           const weir_otap_table *table, weir_otap_rule rule, weir_otap_deltas *out)
{
    size_t stride = weir_bitmap_words(table->rows);
    uint64_t *bits = weir_arena_zeroed(arena, stride * 4, sizeof *bits);
    if (bits == NULL) return false;
    *out = (weir_otap_deltas){bits};
    if (rule == WEIR_OTAP_RULE_PLAIN) return true;

    comparison c = {table, rule, .pairs = table->rows - 1, .equal = bits + stride};
    for (size_t i = 0; i < weir_bitmap_words(c.pairs); i++)
        bits[i] = weir_bitmap_word(NULL, c.pairs, i);
    if (schema->kind == WEIR_OTAP_KIND_ATTRIBUTES) {
        compare_attributes(&c, bits, bits + stride * 2, stride);
    } else if (weir_otap_is_exemplars(schema) && rule == WEIR_OTAP_RULE_GO) {
        compare_go_exemplars(&c, bits);
    } else {
        for (unsigned column = 0; column < schema->column_count; column++)
            if (schema->columns[column].flags & WEIR_OTAP_EQUALITY)
                strike_unequal(&c, column, bits);
    }
    out->ambiguous_columns = c.ambiguous_columns;
    return true;
}

/* Attributes to a table.
 *
 * Most attributes of a batch repeat, key and value alike. So each KeyValue message is first looked
 * up whole, by one hash and without being parsed. Only the distinct pairs are parsed and made into
 * a small table, from which the real one is gathered.
 *
 * Rows are grouped by type, key and value, with parents rising in each group. Every column is then
 * runs, and the parent ids small deltas, which is what makes OTAP compress. */
#include "arrow/builder.h"
#include "arrow/select.h"
#include "pdata/any_value.h"
#include "pdata/otap/from_otlp.h"

enum { RECENT_BITS = 10 };

typedef struct pairs {
    weir_interner messages;
    uint32_t count;
    uint32_t *of_attribute; /* For each attribute, its pair. */
    weir_vector keys;
    weir_vector values;
    weir_array *key_column;
    uint32_t *ranks; /* For each pair, its row in `table`. */
    weir_otap_table table;
} pairs;

/* For two runs of `length` bytes, at least 8. Up to 32 are compared without a call or a branch. */
static WEIR_ALWAYS_INLINE bool are_same(const char *a, const char *b, size_t length)
{
    if (length > 32) return memcmp(a, b, length) == 0;
    uint64_t difference = 0;
#pragma GCC unroll 4
    for (size_t at = 0; at < 32; at += 8)
        difference |= weir_load_u64(a + WEIR_MIN(at, length - 8)) ^
                      weir_load_u64(b + WEIR_MIN(at, length - 8));
    return difference == 0;
}

/* In front of the interner stands a cache of recent attributes, indexed by their length and last
 * bytes. That is much cheaper than a hash, and a sender who makes them collide only bypasses it. */
static void number_pairs(const weir_otap_message *messages, uint32_t count,
                         weir_interner *pairs_seen, uint32_t *numbers)
{
    uint32_t recent[1 << RECENT_BITS] = {0}; /* Of `messages`. */
    numbers[0] = weir_interner_add(pairs_seen, weir_otap_message_str(&messages[0]));
    for (uint32_t i = 1; i < count; i++) {
        weir_str message = weir_otap_message_str(&messages[i]);
        if (WEIR_LIKELY(message.len >= 8)) {
            uint64_t tail = weir_load_u64(message.ptr + message.len - 8) + message.len;
            uint32_t *slot = &recent[tail * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BITS)];
            const weir_otap_message *guess = &messages[*slot];
            if (guess->length == message.len && are_same(guess->ptr, message.ptr, message.len)) {
                numbers[i] = numbers[*slot];
                continue;
            }
            *slot = i;
        }
        numbers[i] = weir_interner_add(pairs_seen, message);
    }
}

static bool find_pairs(weir_arena *arena, const weir_otap_message *messages, uint32_t count,
                       pairs *p)
{
    p->of_attribute = WEIR_ARENA_ARRAY(arena, uint32_t, count);
    if (p->of_attribute == NULL) return false;
    weir_interner_reserve(&p->messages, WEIR_MIN(count / 2, WEIR_OTAP_EXPECTED_DISTINCT));
    number_pairs(messages, count, &p->messages, p->of_attribute);
    p->count = p->messages.count;
    if (p->messages.failed || !weir_vector_create(arena, p->count, &p->keys) ||
        !weir_vector_create(arena, p->count, &p->values))
        return false;

    for (uint32_t pair = 0; pair < p->count; pair++) {
        weir_str key;
        weir_vector_set(&p->values, pair,
                        weir_key_value_read(weir_interner_entry(&p->messages, pair), &key));
        weir_vector_set(&p->keys, pair, weir_value_bytes(WEIR_TYPE_STRING, key));
    }
    return true;
}

/* Keys are told apart by their dictionary entries. Too many for a dictionary are all key 0. */
static uint32_t key_count(const pairs *p)
{
    return p->key_column->dictionary != NULL ? p->key_column->dictionary->length : 1;
}

static inline uint32_t key_of(const pairs *p, uint32_t pair)
{
    return p->key_column->dictionary != NULL ? weir_array_keys(p->key_column)[pair] : 0;
}

/* Makes the table of pairs, ordered by type and key. */
static weir_status tabulate_pairs(weir_otap_work *work, pairs *p)
{
    const weir_otap_column_schema *columns = weir_otap_schemas[WEIR_OTAP_LOG_ATTRS].columns;
    WEIR_TRY(
        weir_otap_write_columns(work, &columns[WEIR_OTAP_ATTR_KEY], 1, &p->keys, &p->key_column));

    p->ranks = WEIR_ARENA_ARRAY(&work->arena, uint32_t, p->count);
    uint32_t *order = WEIR_ARENA_ARRAY(&work->arena, uint32_t, p->count);
    if (p->ranks == NULL || order == NULL) return weir_fail_memory(work->err);
    for (uint32_t pair = 0; pair < p->count; pair++)
        p->ranks[pair] =
            weir_otap_value_code_of(p->values.types[pair]) * key_count(p) + key_of(p, pair);
    if (!weir_rank_rows(&work->arena, p->ranks, p->count, WEIR_OTAP_CODE_COUNT * key_count(p)))
        return weir_fail_memory(work->err);
    for (uint32_t pair = 0; pair < p->count; pair++)
        order[p->ranks[pair]] = pair;

    weir_vector ordered = p->values;
    ordered.keys = order;
    p->table.rows = p->count;
    WEIR_TRY(weir_otap_write_columns(work, columns, WEIR_OTAP_VALUE_COLUMNS, &ordered,
                                     p->table.columns));
    return weir_array_take(work->pool, p->key_column, order, p->count,
                           &p->table.columns[WEIR_OTAP_ATTR_KEY], work->err);
}

/* Gives each attribute its row. Of a parent's equal keys the last counts, so any but the first go
 * to the end of the table, where they stay in order. */
static uint32_t *place_attributes(weir_arena *arena, const weir_otap_message *messages,
                                  uint32_t count, const pairs *p)
{
    uint32_t *places = WEIR_ARENA_ARRAY(arena, uint32_t, count);
    uint32_t *last_parents = WEIR_ARENA_ARRAY(arena, uint32_t, key_count(p));
    if (places == NULL || last_parents == NULL) return NULL;
    memset(last_parents, 0xff, key_count(p) * sizeof *last_parents);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t pair = p->of_attribute[i], *last_parent = &last_parents[key_of(p, pair)];
        places[i] = *last_parent != messages[i].parent ? p->ranks[pair] : p->count;
        *last_parent = messages[i].parent;
    }
    return weir_rank_rows(arena, places, count, (size_t)p->count + 1) ? places : NULL;
}

/* Gives `out` its parents, and lists for each of its rows the row of the table of pairs. */
static weir_status list_rows(weir_otap_work *work, const weir_otap_message *messages,
                             uint32_t count, const pairs *p, uint32_t **rows_out,
                             weir_otap_table *out)
{
    void *parents;
    uint32_t *places = place_attributes(&work->arena, messages, count, p);
    uint32_t *rows = *rows_out = weir_alloc(work->pool, count * sizeof *rows);
    out->parents = weir_array_fixed(work->pool, WEIR_ARROW_U32, count, &parents);
    if (places == NULL || rows == NULL || out->parents == NULL) return weir_fail_memory(work->err);
    for (uint32_t i = 0; i < count; i++) {
        rows[places[i]] = p->ranks[p->of_attribute[i]];
        ((uint32_t *)parents)[places[i]] = messages[i].parent;
    }
    out->rows = count;
    return WEIR_OK;
}

weir_status weir_otap_build_attributes(weir_otap_work *work, weir_otap_message *messages,
                                       uint32_t count, weir_otap_table *out)
{
    pairs p = {.messages = weir_interner_on(work->pool, WEIR_ARROW_BINARY)};
    weir_status status = find_pairs(&work->arena, messages, count, &p)
                             ? tabulate_pairs(work, &p)
                             : weir_fail_memory(work->err);
    weir_interner_release(&p.messages);
    uint32_t *rows = NULL;
    if (status == WEIR_OK) status = list_rows(work, messages, count, &p, &rows, out);

    /* These are larger than the columns, which can take their place. */
    weir_free(messages);
    weir_arena_release(&work->arena);
    for (size_t i = 0; i <= WEIR_OTAP_ATTR_KEY && status == WEIR_OK; i++)
        status = weir_array_take(work->pool, p.table.columns[i], rows, count, &out->columns[i],
                                 work->err);
    weir_free(rows);
    weir_otap_table_release(&p.table);
    weir_array_unref(p.key_column);
    return status;
}

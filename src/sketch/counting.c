/* CountMinSketch (Cormode and Muthukrishnan, 2005) and CountSketch (Charikar, Chen and
 * Farach-Colton, 2002). An item is counted in one cell of each row, and slices of a single hash
 * choose the cells. The first sketch answers with the least of them. The second also gives each a
 * sign, so that collisions cancel, and answers with the median.
 *
 * Cells cannot name their items, so the most frequent are followed in a short list beside them:
 * an item enters when its estimate passes the lowest there. */
#include "sketch/counting.h"

#include "base/hash.h"

#include <stdlib.h>

#define HASH_SEED UINT64_C(0xcafe3553)

enum { CELLS_PER_QUEUED_ITEM = 8 }; /* So a burst has about an item for each cache line. */

typedef struct candidate {
    double estimate; /* When it was last seen. */
    char *text;
    size_t length;
} candidate;

typedef struct weir_candidates {
    size_t count, capacity;
    double floor; /* Once the list is full, an item must pass this to be looked for. */
    uint64_t *hashes;
    candidate entries[];
} weir_candidates;

/* Cells wrap, which takes weights that no real data has. */
static int64_t plus(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static int64_t negated_if(bool negate, int64_t value)
{
    uint64_t mask = 0 - (uint64_t)negate;
    return (int64_t)(((uint64_t)value ^ mask) - mask);
}

static weir_sketch *create(weir_pool *pool, const weir_sketch_params *params)
{
    size_t cells = (size_t)params->width * params->depth;
    size_t capacity = params->top * WEIR_SKETCH_CANDIDATES_PER_TOP + WEIR_SKETCH_SPARE_CANDIDATES;
    size_t list_bytes = sizeof(weir_candidates) + capacity * (sizeof(candidate) + sizeof(uint64_t));
    /* Following items takes an estimate after each, so none can wait. */
    size_t queue_room = params->only_merged && params->top == 0 ? cells / CELLS_PER_QUEUED_ITEM : 0;
    size_t bytes =
        sizeof(weir_counting) + cells * sizeof(int64_t) + (params->top > 0 ? list_bytes : 0);
    weir_counting *s = weir_alloc(pool, bytes + queue_room * sizeof(uint64_t));
    if (s == NULL) return NULL;
    memset(s, 0, queue_room > 0 ? sizeof *s : bytes);
    s->blank = queue_room > 0;
    s->queue_room = (uint32_t)queue_room;
    s->column_bits = (unsigned)__builtin_ctz(params->width);
    if (params->top > 0) {
        s->candidates = (weir_candidates *)(s->cells + cells);
        s->candidates->capacity = capacity;
        s->candidates->hashes = (uint64_t *)(s->candidates->entries + capacity);
    }
    return &s->base;
}

static void release(weir_sketch *sketch)
{
    weir_candidates *list = ((weir_counting *)sketch)->candidates;
    for (size_t i = 0; list != NULL && i < list->count; i++)
        weir_free(list->entries[i].text);
}

/* asap_sketchlib sets a sign bit aside for each row even in CountMinSketch, and takes that
 * sketch's columns from the wider hash when the two would not fit in 64 bits. */
static WEIR_ALWAYS_INLINE uint64_t hash_of(const weir_counting *s, weir_str item)
{
    const weir_sketch_params *params = &s->base.params;
    if (params->type == WEIR_COUNT_MIN && params->depth * (s->column_bits + 1) > 64)
        return XXH3_128bits_withSeed(item.ptr, item.len, HASH_SEED).low64;
    return XXH3_64bits_withSeed(item.ptr, item.len, HASH_SEED);
}

static size_t cell_of(uint64_t hash, unsigned row, unsigned column_bits)
{
    return (size_t)row << column_bits | (hash >> row * column_bits & ((1U << column_bits) - 1));
}

static bool is_negative(uint64_t hash, unsigned row)
{
    return (hash >> (63 - row) & 1) == 0;
}

static double estimate(const weir_counting *s, uint64_t hash)
{
    unsigned depth = s->base.params.depth;
    if (s->base.params.type == WEIR_COUNT_MIN) {
        int64_t least = INT64_MAX;
        for (unsigned row = 0; row < depth; row++) {
            int64_t cell = s->cells[cell_of(hash, row, s->column_bits)];
            least = WEIR_MIN(least, cell);
        }
        return (double)least;
    }
    int64_t sorted[WEIR_SKETCH_MAX_DEPTH];
    unsigned row = 0;
    do {
        int64_t rising =
            negated_if(is_negative(hash, row), s->cells[cell_of(hash, row, s->column_bits)]);
        for (unsigned i = 0; i < row; i++) {
            int64_t here = sorted[i];
            sorted[i] = WEIR_MIN(here, rising);
            rising = WEIR_MAX(here, rising);
        }
        sorted[row] = rising;
    } while (++row < depth);
    int64_t below = sorted[(row - 1) / 2], above = sorted[row / 2];
    return ((double)below + (double)above) / 2;
}

/* If memory runs out the item is not followed, until it is next seen. */
static void consider(weir_counting *s, uint64_t hash, weir_str item)
{
    weir_candidates *list = s->candidates;
    double frequency = estimate(s, hash);
    bool full = list->count == list->capacity;
    if ((full && frequency <= list->floor) || item.len > WEIR_SKETCH_MAX_TOP_ITEM_BYTES) return;
    for (size_t i = 0; i < list->count; i++) {
        if (list->hashes[i] != hash) continue;
        list->entries[i].estimate = frequency;
        return;
    }
    size_t at = list->count;
    if (full) {
        at = 0;
        for (size_t i = 1; i < list->count; i++)
            if (list->entries[i].estimate < list->entries[at].estimate) at = i;
        list->floor = list->entries[at].estimate;
        if (frequency <= list->floor) return;
    }
    char *text = weir_realloc(s->base.pool, list->entries[at].text, item.len);
    if (text == NULL) return;
    if (item.len > 0) memcpy(text, item.ptr, item.len);
    list->entries[at] = (candidate){frequency, text, item.len};
    list->hashes[at] = hash;
    list->count += !full;
}

static WEIR_ALWAYS_INLINE void add_hash(weir_counting *s, uint64_t hash, int64_t weight)
{
    unsigned column_bits = s->column_bits;
    uint64_t columns = hash, mask = ((uint64_t)1 << column_bits) - 1;
    uint64_t minuses = s->base.params.type == WEIR_COUNT_SKETCH ? ~hash : 0;
    int64_t *row = s->cells;
    for (unsigned left = s->base.params.depth; left > 0; left--) {
        row[columns & mask] = plus(row[columns & mask], negated_if(minuses >> 63, weight));
        row += mask + 1;
        columns >>= column_bits;
        minuses <<= 1;
    }
}

static uint64_t *queue_of(const weir_counting *s)
{
    return (uint64_t *)(s->cells + weir_counting_cells(&s->base));
}

static void add_queued(weir_counting *into, const weir_counting *from)
{
    const uint64_t *queue = queue_of(from);
    for (uint32_t i = 0; i < from->queued; i++)
        add_hash(into, queue[i], 1);
}

static void clear_if_blank(weir_counting *s)
{
    if (s->blank) memset(s->cells, 0, weir_counting_cells(&s->base) * sizeof *s->cells);
    s->blank = false;
}

static void enqueue(weir_counting *s, uint64_t hash)
{
    queue_of(s)[s->queued++] = hash;
    if (s->queued < s->queue_room) return;
    clear_if_blank(s);
    for (size_t i = 0; i < weir_counting_cells(&s->base); i += CELLS_PER_QUEUED_ITEM)
        __builtin_prefetch(&s->cells[i]);
    add_queued(s, s);
    s->queued = 0;
}

static void add_items(weir_sketch *sketch, const weir_str *items, const int64_t *weights,
                      size_t count)
{
    weir_counting *s = (weir_counting *)sketch;
    if (weights != NULL) clear_if_blank(s);
    for (size_t i = 0; i < count; i++) {
        uint64_t hash = hash_of(s, items[i]);
        if (weights == NULL && s->queue_room > 0)
            enqueue(s, hash);
        else
            add_hash(s, hash, weights != NULL ? weights[i] : 1);
        if (s->candidates != NULL) consider(s, hash, items[i]);
    }
    sketch->count += count;
}

static void prefetch(const weir_sketch *sketch, weir_str input)
{
    const weir_counting *s = (const weir_counting *)sketch;
    if (s->queue_room > 0) {
        __builtin_prefetch(queue_of(s) + s->queued);
        return;
    }
    uint64_t hash = hash_of(s, input);
    for (unsigned row = 0; row < sketch->params.depth; row++)
        __builtin_prefetch(&s->cells[cell_of(hash, row, s->column_bits)]);
    __builtin_prefetch(s->candidates);
}

static weir_str text_of(const candidate *c)
{
    return (weir_str){c->text, c->length};
}

static bool merge(weir_sketch *into, const weir_sketch *from)
{
    weir_counting *s = (weir_counting *)into;
    const weir_counting *other = (const weir_counting *)from;
    clear_if_blank(s);
    if (!other->blank)
        weir_counts_add((uint64_t *)s->cells, (const uint64_t *)other->cells,
                        weir_counting_cells(into));
    add_queued(s, other);

    weir_candidates *ours = s->candidates;
    const weir_candidates *theirs = other->candidates;
    for (size_t i = 0; ours != NULL && i < ours->count; i++)
        ours->entries[i].estimate = estimate(s, ours->hashes[i]);
    for (size_t i = 0; ours != NULL && theirs != NULL && i < theirs->count; i++)
        consider(s, theirs->hashes[i], text_of(&theirs->entries[i]));
    return true;
}

double weir_sketch_frequency(const weir_sketch *sketch, weir_str item)
{
    const weir_counting *s = (const weir_counting *)sketch;
    return estimate(s, hash_of(s, item));
}

void weir_sketch_nominate(weir_sketch *sketch, weir_str item)
{
    weir_counting *s = (weir_counting *)sketch;
    if (s->candidates != NULL) consider(s, hash_of(s, item), item);
}

static int compare_frequent(const void *a, const void *b)
{
    const weir_frequent *x = a, *y = b;
    if (x->frequency != y->frequency) return x->frequency > y->frequency ? -1 : 1;
    return weir_str_compare(x->item, y->item);
}

size_t weir_sketch_candidates(const weir_sketch *sketch,
                              weir_frequent out[WEIR_SKETCH_MAX_CANDIDATES])
{
    const weir_counting *s = (const weir_counting *)sketch;
    const weir_candidates *list = s->candidates;
    if (list == NULL) return 0;
    for (size_t i = 0; i < list->count; i++)
        out[i] = (weir_frequent){text_of(&list->entries[i]), estimate(s, list->hashes[i])};
    qsort(out, list->count, sizeof *out, compare_frequent);
    return list->count;
}

const weir_sketch_kind weir_counting_kind = {
    .create = create,
    .release = release,
    .add_items = add_items,
    .prefetch = prefetch,
    .merge = merge,
    .write = {weir_counting_write_proto, weir_counting_write_proto_delta,
              weir_counting_write_msgpack, weir_counting_write_msgpack_delta},
    .read = {weir_counting_read_proto, weir_counting_read_proto_delta, weir_counting_read_msgpack,
             weir_counting_read_msgpack_delta},
};

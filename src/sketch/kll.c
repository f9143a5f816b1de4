/* KLL (Karnin, Lang and Liberty, FOCS 2016): levels of samples, in which an item of level h stands
 * for 2^h observations. A level that is too full is sorted, and a coin decides whether its even or
 * its odd items move up.
 *
 * All levels share one array, the top one first. An insert compacts a level only when those below
 * are empty, so the work is always at the array's end, and the room behind that is its scratch.
 * Items are kept as integers that order as the doubles do, so no comparison needs a branch.
 *
 * To write asap_sketchlib's bytes, an insert compacts a level of odd size whole, which lets the
 * total weight drift a little, without bias. A merge leaves the odd item behind and is exact. */
#include "sketch/kind.h"

#include <math.h>
#include <stdlib.h>

enum { MIN_CAPACITY = 8, MAX_SHRINKS = 19, MAX_LEVELS = 64, MAX_FRAME_LEVELS = 61, SHORT_RUN = 12 };
enum { STATE_K = 1, STATE_M, STATE_LEVEL_COUNT, STATE_LEVELS, STATE_ITEMS, STATE_COIN };
enum { STATE_OFFSET = 7, STATE_SCALE, STATE_RESIDUALS };
enum { COIN_STATE = 1, COIN_BITS, COIN_BIT_COUNT };

typedef int64_t item;

typedef struct coin {
    uint64_t state, bits, bit_count;
} coin;

typedef struct kll {
    weir_sketch base;
    item *items;
    size_t length, room;
    uint32_t k, level_count;
    uint16_t capacities[MAX_SHRINKS + 1]; /* By distance from the top level. */
    uint32_t sizes[MAX_LEVELS];           /* Every level but 0 is sorted. */
    coin coin;
} kll;

/* Its own inverse. */
static uint64_t reorder(uint64_t bits)
{
    return bits ^ (0 - (bits >> 63)) >> 1;
}

static item item_of(double value)
{
    return (item)reorder(weir_load_u64(&value));
}

static double value_of(item i)
{
    uint64_t bits = reorder((uint64_t)i);
    return weir_load_double(&bits);
}

static unsigned toss(coin *c)
{
    if (c->bit_count == 0) {
        uint64_t x = c->state;
        x ^= x >> 12;
        x ^= x << 25;
        x ^= x >> 27;
        *c = (coin){x * UINT64_C(2685821657736338717), x * UINT64_C(2685821657736338717), 64};
    }
    unsigned bit = c->bits & 1;
    c->bits >>= 1;
    c->bit_count--;
    return bit;
}

static coin coin_of(uint64_t state, uint64_t bits, uint64_t bit_count)
{
    return (coin){state != 0 ? state : UINT64_C(0x9e3779b97f4a7c15), bits, WEIR_MIN(bit_count, 64)};
}

static weir_sketch *create(weir_pool *pool, const weir_sketch_params *params)
{
    kll *s = WEIR_NEW(pool, kll);
    if (s == NULL) return NULL;
    s->k = WEIR_MAX(params->k, WEIR_KLL_MIN_K);
    s->level_count = 1;
    s->coin = coin_of(params->seed, 0, 0);
    double scale = 1;
    for (size_t depth = 0; depth <= MAX_SHRINKS; depth++) {
        s->capacities[depth] = (uint16_t)fmax(ceil(s->k * scale), MIN_CAPACITY);
        scale *= 2.0 / 3.0;
    }
    return &s->base;
}

static void release(weir_sketch *sketch)
{
    weir_free(((kll *)sketch)->items);
}

static bool is_too_full(const kll *s, uint32_t level)
{
    return s->sizes[level] > s->capacities[WEIR_MIN(s->level_count - 1 - level, MAX_SHRINKS)];
}

/* Merges `extra` into the sorted `items`, which has room for both. */
static void merge_sorted(item *items, size_t count, const item *extra, size_t extra_count)
{
    while (extra_count > 0 && count > 0) {
        item a = items[count - 1], b = extra[extra_count - 1];
        items[count + extra_count - 1] = a > b ? a : b;
        count -= a > b;
        extra_count -= a <= b;
    }
    for (size_t i = 0; i < extra_count; i++)
        items[i] = extra[i];
}

/* `scratch` has room for half of the items. */
static void sort(item *items, size_t count, item *scratch)
{
    if (count > SHORT_RUN) {
        size_t half = count / 2, rest = count - half;
        sort(items, rest, scratch);
        sort(items + rest, half, scratch);
        memcpy(scratch, items + rest, half * sizeof *items);
        merge_sorted(items, rest, scratch, half);
        return;
    }
    for (size_t sorted = 1; sorted < count; sorted++) {
        item rising = items[sorted];
        for (size_t i = 0; i < sorted; i++) {
            item here = items[i];
            items[i] = WEIR_MIN(here, rising);
            rising = WEIR_MAX(here, rising);
        }
        items[sorted] = rising;
    }
}

/* Moves every other item of a sorted level into the level above, which lies just before it. Returns
 * the new end of that level. */
static item *promote(kll *s, uint32_t level, item *items, size_t count, item *scratch)
{
    size_t chosen = 0;
    for (size_t i = toss(&s->coin); i < count; i += 2)
        scratch[chosen++] = items[i];
    if (level + 1 == s->level_count) s->level_count++;
    uint32_t *above = &s->sizes[level + 1];
    merge_sorted(items - *above, *above, scratch, chosen);
    *above += (uint32_t)chosen;
    s->sizes[level] -= (uint32_t)count;
    s->length -= count - chosen;
    return items + chosen;
}

/* Room for `length` items, and for half of them again as scratch. */
static bool reserve(kll *s, size_t length)
{
    return WEIR_RESERVE(s->base.pool, s->items, s->room, length + length / 2 + 1);
}

static void compact(kll *s)
{
    item *end = s->items + s->length;
    sort(end - s->sizes[0], s->sizes[0], end);
    for (uint32_t level = 0; is_too_full(s, level); level++)
        end = promote(s, level, end - s->sizes[level], s->sizes[level], end);
}

static bool add_numbers(weir_sketch *sketch, const double *values, size_t count)
{
    kll *s = (kll *)sketch;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(values[i])) continue;
        if (!reserve(s, s->length + 1)) return false;
        s->items[s->length++] = item_of(values[i]);
        s->sizes[0]++;
        weir_sketch_note_number(sketch, values[i]);
        if (is_too_full(s, 0)) compact(s);
    }
    return true;
}

static void prefetch(const weir_sketch *sketch, WEIR_UNUSED weir_str input)
{
    const kll *s = (const kll *)sketch;
    if (s->items != NULL) __builtin_prefetch(s->items + s->length);
}

/* Compacts any level, and keeps the total weight. */
static void compact_evenly(kll *s, uint32_t level)
{
    item *end = s->items + s->length, *items = end;
    for (uint32_t below = 0; below <= level; below++)
        items -= s->sizes[below];
    if (level == 0) sort(items, s->sizes[0], end);
    size_t count = s->sizes[level] & ~UINT32_C(1);
    item *gap = promote(s, level, items, count, end);
    memmove(gap, items + count, (size_t)(end - items - count) * sizeof *items);
}

static bool merge(weir_sketch *into, const weir_sketch *from)
{
    kll *s = (kll *)into;
    const kll *other = (const kll *)from;
    if (other->length == 0) return true;
    if (!reserve(s, s->length + other->length)) return false;
    bool is_copy = s->length == 0;

    /* From level 0 up, each level moves toward the end and takes in its counterpart. */
    size_t ours = s->length, theirs = other->length;
    s->length += other->length;
    s->level_count = WEIR_MAX(s->level_count, other->level_count);
    for (uint32_t level = 0; level < s->level_count; level++) {
        size_t count = s->sizes[level], extra = other->sizes[level];
        ours -= count;
        theirs -= extra;
        item *items = memmove(s->items + ours + theirs, s->items + ours, count * sizeof *items);
        if (level == 0)
            memcpy(items + count, other->items + theirs, extra * sizeof *items);
        else
            merge_sorted(items, count, other->items + theirs, extra);
        s->sizes[level] += (uint32_t)extra;
    }
    if (is_copy) s->coin = other->coin;
    for (uint32_t level = 0; !is_copy && level < s->level_count; level++)
        if (is_too_full(s, level)) compact_evenly(s, level);
    return true;
}

static int compare_weighted(const void *a, const void *b)
{
    item x = item_of(((const weir_weighted *)a)->value);
    item y = item_of(((const weir_weighted *)b)->value);
    return (x > y) - (x < y);
}

static bool distribution(const weir_sketch *sketch, weir_arena *arena, weir_distribution *out)
{
    const kll *s = (const kll *)sketch;
    out->values = WEIR_ARENA_ARRAY(arena, weir_weighted, s->length);
    if (out->values == NULL) return false;
    for (uint32_t level = s->level_count; level-- > 0;)
        for (size_t end = out->count + s->sizes[level]; out->count < end; out->count++)
            out->values[out->count] =
                (weir_weighted){value_of(s->items[out->count]), UINT64_C(1) << level};
    qsort(out->values, out->count, sizeof *out->values, compare_weighted);
    return true;
}

/* ---- Writing. Protobuf has our order; MessagePack has level 0 first, and reversed. ---- */

static void write_proto(const weir_sketch *sketch, WEIR_UNUSED uint64_t threshold,
                        weir_writer *writer)
{
    const kll *s = (const kll *)sketch;
    weir_pb_write_varint(writer, STATE_K, s->k);
    weir_pb_write_varint(writer, STATE_M, MIN_CAPACITY);
    weir_pb_write_varint(writer, STATE_LEVEL_COUNT, s->level_count);
    size_t mark = weir_pb_begin(writer, STATE_LEVELS), end = 0;
    weir_pb_write_raw_varint(writer, 0);
    for (uint32_t level = s->level_count; level-- > 0;)
        weir_pb_write_raw_varint(writer, end += s->sizes[level]);
    weir_pb_end(writer, mark);

    mark = weir_pb_begin(writer, STATE_ITEMS);
    for (size_t i = 0; i < s->length; i++)
        weir_write(writer, &(double){value_of(s->items[i])}, sizeof(double));
    weir_wire_end_list(writer, mark);

    mark = weir_pb_begin(writer, STATE_COIN);
    weir_wire_write_varint(writer, COIN_STATE, s->coin.state);
    weir_wire_write_varint(writer, COIN_BITS, s->coin.bits);
    weir_wire_write_varint(writer, COIN_BIT_COUNT, s->coin.bit_count);
    weir_pb_end(writer, mark);
}

static void write_msgpack_state(const kll *s, weir_writer *writer)
{
    weir_msgpack_write_array(writer, 6);
    weir_msgpack_write_array(writer, s->length);
    size_t start = s->length, end = 0;
    for (uint32_t level = 0; level < s->level_count; level++) {
        start -= s->sizes[level];
        for (size_t i = 0; i < s->sizes[level]; i++)
            weir_msgpack_write_double(
                writer, value_of(s->items[level == 0 ? s->length - 1 - i : start + i]));
    }
    weir_msgpack_write_array(writer, s->level_count + 1);
    weir_msgpack_write_unsigned(writer, 0);
    for (uint32_t level = 0; level < s->level_count; level++)
        weir_msgpack_write_unsigned(writer, end += s->sizes[level]);
    weir_msgpack_write_unsigned(writer, s->k);
    weir_msgpack_write_unsigned(writer, MIN_CAPACITY);
    weir_msgpack_write_unsigned(writer, s->level_count);
    weir_msgpack_write_array(writer, 3);
    weir_msgpack_write_unsigned(writer, s->coin.state);
    weir_msgpack_write_unsigned(writer, s->coin.bits);
    weir_msgpack_write_unsigned(writer, s->coin.bit_count);
}

/* The state is MessagePack within MessagePack, as an array of its bytes. */
static void write_msgpack(const weir_sketch *sketch, WEIR_UNUSED uint64_t threshold,
                          weir_writer *writer)
{
    weir_writer inner = weir_writer_on(writer->pool);
    write_msgpack_state((const kll *)sketch, &inner);
    weir_str state = weir_writer_str(&inner);
    weir_msgpack_write_array(writer, 2);
    weir_msgpack_write_unsigned(writer, sketch->params.k);
    weir_msgpack_write_array(writer, state.len);
    for (size_t i = 0; i < state.len; i++)
        weir_msgpack_write_unsigned(writer, (uint8_t)state.ptr[i]);
    writer->failed |= inner.failed;
    weir_writer_release(&inner);
}

/* ---- Reading ---- */

/* What both codecs say before the items. */
typedef struct layout {
    uint64_t k, level_count;
    uint64_t bounds[MAX_FRAME_LEVELS + 1];
    size_t bound_count, item_count;
    bool top_first;
    coin coin;
} layout;

static weir_status begin_levels(weir_frame *frame, const layout *l)
{
    weir_sketch_params declared = *frame->expected;
    declared.k = weir_frame_dimension(l->k);
    WEIR_TRY(weir_frame_begin(frame, &declared));
    kll *s = (kll *)frame->sketch;
    if (l->level_count < 1 || l->level_count > MAX_FRAME_LEVELS ||
        l->bound_count != l->level_count + 1 || l->bounds[0] != 0 ||
        l->bounds[l->level_count] != l->item_count)
        return weir_frame_refuse(frame, "its levels do not match its items");
    /* Capacities add up to about 3k, but a level may wait above its own for a while. */
    if (l->item_count > 8 * ((size_t)s->k + (size_t)MIN_CAPACITY * MAX_LEVELS))
        return weir_frame_refuse(frame, "it has too many items for its k");

    for (uint32_t i = 0; i < l->level_count; i++) {
        uint32_t level = l->top_first ? (uint32_t)l->level_count - 1 - i : i;
        if (l->bounds[i + 1] < l->bounds[i] || l->bounds[i + 1] > l->item_count)
            return weir_frame_refuse(frame, "its levels do not match its items");
        uint64_t size = l->bounds[i + 1] - l->bounds[i];
        if (size > (WEIR_SKETCH_MAX_COUNT - s->base.count) >> level)
            return weir_frame_refuse(frame, "its count is too large");
        s->sizes[level] = (uint32_t)size;
        s->base.count += size << level;
    }
    if (!reserve(s, l->item_count)) return weir_fail_memory(frame->err);
    s->level_count = (uint32_t)l->level_count;
    s->length = l->item_count;
    s->coin = l->coin;
    return WEIR_OK;
}

static weir_status end_levels(weir_frame *frame)
{
    kll *s = (kll *)frame->sketch;
    for (size_t i = 0; i < s->length; i++)
        if (!isfinite(value_of(s->items[i])))
            return weir_frame_refuse(frame, "an item is not a finite number");
    item *items = s->items;
    for (uint32_t level = s->level_count - 1; level > 0; items += s->sizes[level--])
        sort(items, s->sizes[level], s->items + s->length);
    return WEIR_OK;
}

/* Go may write each item as a whole number of decimal steps from an offset. */
static weir_status read_proto(weir_frame *frame)
{
    weir_str state = frame->bytes, tosses = weir_wire_bytes(state, STATE_COIN);
    bool stepped = weir_wire_count(weir_wire_list_on(state, STATE_RESIDUALS, WEIR_PB_VARINT)) > 0;
    weir_wire_list items = stepped ? weir_wire_list_on(state, STATE_RESIDUALS, WEIR_PB_VARINT)
                                   : weir_wire_list_on(state, STATE_ITEMS, WEIR_PB_FIXED64);
    weir_wire_list bounds = weir_wire_list_on(state, STATE_LEVELS, WEIR_PB_VARINT);
    layout l = {
        .k = weir_wire_varint(state, STATE_K),
        .level_count = weir_wire_varint(state, STATE_LEVEL_COUNT),
        .bound_count = weir_wire_count(bounds),
        .item_count = weir_wire_count(items),
        .top_first = true,
        .coin = coin_of(weir_wire_varint(tosses, COIN_STATE), weir_wire_varint(tosses, COIN_BITS),
                        weir_wire_varint(tosses, COIN_BIT_COUNT)),
    };
    for (size_t i = 0; i <= MAX_FRAME_LEVELS && weir_wire_next(&bounds, &l.bounds[i]); i++) {
    }
    WEIR_TRY(begin_levels(frame, &l));

    double offset = weir_wire_double(state, STATE_OFFSET);
    double step = pow(10, (double)weir_pb_unzigzag(weir_wire_varint(state, STATE_SCALE)));
    item *next = ((kll *)frame->sketch)->items;
    for (uint64_t raw; weir_wire_next(&items, &raw);)
        *next++ = item_of(stepped ? (double)weir_pb_unzigzag(raw) * step + offset
                                  : weir_load_double(&raw));
    return end_levels(frame);
}

static weir_status read_msgpack_state(weir_frame *frame, weir_str state)
{
    layout l = {0};
    weir_msgpack reader = weir_msgpack_on(state);
    weir_msgpack_expect_array(&reader, 6);
    weir_msgpack items = weir_msgpack_numbers(&reader, &l.item_count);
    l.bound_count = weir_msgpack_array(&reader);
    for (size_t i = 0; i < l.bound_count && i <= MAX_FRAME_LEVELS; i++)
        l.bounds[i] = weir_msgpack_unsigned(&reader);
    l.k = weir_msgpack_unsigned(&reader);
    weir_msgpack_unsigned(&reader); /* The least capacity. */
    l.level_count = weir_msgpack_unsigned(&reader);
    weir_msgpack_expect_array(&reader, 3);
    uint64_t coin_state = weir_msgpack_unsigned(&reader), bits = weir_msgpack_unsigned(&reader);
    l.coin = coin_of(coin_state, bits, weir_msgpack_unsigned(&reader));
    WEIR_TRY(weir_msgpack_finish(&reader, frame->err));
    WEIR_TRY(begin_levels(frame, &l));

    /* Filling from the end reverses every level, and all but level 0 are then sorted. */
    kll *s = (kll *)frame->sketch;
    for (size_t i = s->length; i-- > 0;)
        s->items[i] = item_of(weir_msgpack_double(&items));
    return end_levels(frame);
}

static weir_status read_msgpack(weir_frame *frame)
{
    weir_msgpack reader = weir_msgpack_on(frame->bytes);
    weir_msgpack_expect_array(&reader, 2);
    weir_msgpack_unsigned(&reader); /* k as it was configured. */
    size_t length = weir_msgpack_array(&reader);
    char *state = weir_alloc(frame->pool, length);
    if (state == NULL) return weir_fail_memory(frame->err);
    for (size_t i = 0; i < length; i++) {
        uint64_t byte = weir_msgpack_unsigned(&reader);
        reader.malformed |= byte > UINT8_MAX;
        state[i] = (char)byte;
    }
    weir_status status = weir_msgpack_finish(&reader, frame->err);
    if (status == WEIR_OK) status = read_msgpack_state(frame, (weir_str){state, length});
    weir_free(state);
    return status;
}

const weir_sketch_kind weir_kll_kind = {
    .create = create,
    .release = release,
    .add_numbers = add_numbers,
    .prefetch = prefetch,
    .merge = merge,
    .distribution = distribution,
    .write = {[WEIR_PROTO_FULL] = write_proto, [WEIR_MSGPACK_FULL] = write_msgpack},
    .read = {[WEIR_PROTO_FULL] = read_proto, [WEIR_MSGPACK_FULL] = read_msgpack},
};

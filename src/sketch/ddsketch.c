/* DDSketch (Masson, Rim and Lee, VLDB 2019): a count for each bucket [gamma^i, gamma^(i+1)), so
 * that every quantile is within a fixed relative error, and merging loses nothing.
 *
 * A full frame holds the positive store with its padding, so the store grows exactly as
 * asap_sketchlib's does. Frames have no place for zeros or negative numbers, which are counted
 * here all the same and travel in a supplement. A value beyond the reach of a full store goes to
 * its nearest bucket. */
#include "sketch/kind.h"

#include <float.h>
#include <math.h>

enum { GROWTH_BUCKETS = 128 };
enum { STATE_ALPHA = 1, STATE_COUNTS, STATE_OFFSET };
enum { DELTA_BUCKETS = 1, BUCKET_INDEX = 1, BUCKET_COUNT = 2 };
enum { SUPPLEMENT_ZEROS = 2 }; /* After the negative store's buckets, which are as in a delta. */

/* The buckets from `offset` on. */
typedef struct store {
    uint64_t *counts;
    int32_t offset, length;
} store;

typedef struct ddsketch {
    weir_sketch base;
    double log_gamma, buckets_per_octave;
    store positive, negative; /* By magnitude. */
    uint64_t zeros;
    double gamma;
} ddsketch;

static weir_sketch *create(weir_pool *pool, const weir_sketch_params *params)
{
    ddsketch *dd = WEIR_NEW(pool, ddsketch);
    if (dd == NULL) return NULL;
    dd->gamma = (1 + params->relative_accuracy) / (1 - params->relative_accuracy);
    dd->log_gamma = log(dd->gamma);
    dd->buckets_per_octave = M_LN2 / dd->log_gamma;
    return &dd->base;
}

static void release(weir_sketch *sketch)
{
    weir_free(((ddsketch *)sketch)->positive.counts);
    weir_free(((ddsketch *)sketch)->negative.counts);
}

/* Extends the store to the buckets [low, high), or as far as its limit allows. */
static bool extend(store *s, weir_pool *pool, int32_t low, int32_t high)
{
    if (low == high) return true;
    int32_t start = s->length > 0 ? s->offset : low, end = start + s->length;
    high = WEIR_MIN(WEIR_MAX(high, end), start + WEIR_DDSKETCH_MAX_BUCKETS);
    low = WEIR_MAX(WEIR_MIN(low, start), high - WEIR_DDSKETCH_MAX_BUCKETS);
    if (high - low == s->length) return true;

    uint64_t *counts = weir_alloc_zeroed(pool, high - low, sizeof *counts);
    if (counts == NULL) return false;
    if (s->length > 0) memcpy(counts + (start - low), s->counts, s->length * sizeof *counts);
    weir_free(s->counts);
    *s = (store){counts, low, high - low};
    return true;
}

static uint64_t *nearest(const store *s, int32_t index)
{
    int32_t at = WEIR_MAX(index - s->offset, 0);
    return &s->counts[WEIR_MIN(at, s->length - 1)];
}

static WEIR_NOINLINE uint64_t *grow_to(store *s, weir_pool *pool, int32_t index)
{
    int32_t low = s->offset, high = low + s->length;
    if (s->length == 0) {
        low = index - GROWTH_BUCKETS / 2;
        high = low + GROWTH_BUCKETS;
    } else if (index < low) {
        low = WEIR_MIN(index, low - GROWTH_BUCKETS);
    } else {
        high = WEIR_MAX(index + 1, high + GROWTH_BUCKETS);
    }
    return extend(s, pool, low, high) ? nearest(s, index) : NULL;
}

/* NULL if memory ran out. */
static inline uint64_t *bucket(store *s, weir_pool *pool, int32_t index)
{
    uint32_t at = (uint32_t)(index - s->offset);
    return WEIR_LIKELY(at < (uint32_t)s->length) ? &s->counts[at] : grow_to(s, pool, index);
}

static inline int32_t index_of(const ddsketch *dd, double magnitude)
{
    double position = log(magnitude) / dd->log_gamma;
    int32_t toward_zero = (int32_t)position;
    return toward_zero - (position < toward_zero);
}

static bool add_numbers(weir_sketch *sketch, const double *values, size_t count)
{
    ddsketch *dd = (ddsketch *)sketch;
    for (size_t i = 0; i < count; i++) {
        double value = values[i], magnitude = fabs(value);
        if (!isfinite(value)) continue;
        uint64_t *counter = magnitude < DBL_MIN ? &dd->zeros
                                                : bucket(value > 0 ? &dd->positive : &dd->negative,
                                                         sketch->pool, index_of(dd, magnitude));
        if (counter == NULL) return false;
        ++*counter;
        weir_sketch_note_number(sketch, value);
    }
    return true;
}

/* A double's bits are a straight line through its logarithm, and a parabola bends that to within
 * 0.008 of an octave. At the usual accuracy that is a third of a bucket. */
static void prefetch(const weir_sketch *sketch, weir_str input)
{
    const ddsketch *dd = (const ddsketch *)sketch;
    uint64_t bits = weir_load_u64(input.ptr);
    const store *s = bits >> 63 ? &dd->negative : &dd->positive;
    double part = (double)(int64_t)(bits << 12 >> 12) * 0x1p-52;
    double octaves = (int)(bits << 1 >> 53) - 1023 + part + 0.346 * part * (1 - part);
    uint32_t at = (uint32_t)((int32_t)(octaves * dd->buckets_per_octave) - s->offset);
    if (at < (uint32_t)s->length) __builtin_prefetch(&s->counts[at]);
}

static bool cover(store *s, weir_pool *pool, const store *other)
{
    return extend(s, pool, other->offset, other->offset + other->length);
}

static void add_store(store *into, const store *from)
{
    int32_t shift = from->offset - into->offset;
    if (from->length > 0 && shift >= 0 && shift + from->length <= into->length)
        weir_counts_add(into->counts + shift, from->counts, from->length);
    else
        for (int32_t i = 0; i < from->length; i++)
            *nearest(into, from->offset + i) += from->counts[i];
}

static bool merge(weir_sketch *into, const weir_sketch *from)
{
    ddsketch *dd = (ddsketch *)into;
    const ddsketch *other = (const ddsketch *)from;
    if (!cover(&dd->positive, into->pool, &other->positive) ||
        !cover(&dd->negative, into->pool, &other->negative))
        return false;
    add_store(&dd->positive, &other->positive);
    add_store(&dd->negative, &other->negative);
    dd->zeros += other->zeros;
    return true;
}

/* The point of a bucket whose relative distance to both ends is the accuracy. */
static double value_of(const ddsketch *dd, int32_t index)
{
    return fmin(pow(dd->gamma, index) * (1 + dd->base.params.relative_accuracy), DBL_MAX);
}

static size_t count_at_least(const store *s, uint64_t threshold)
{
    size_t count = 0;
    for (int32_t i = 0; i < s->length; i++)
        count += s->counts[i] >= threshold;
    return count;
}

static bool distribution(const weir_sketch *sketch, weir_arena *arena, weir_distribution *out)
{
    const ddsketch *dd = (const ddsketch *)sketch;
    const store *below = &dd->negative, *above = &dd->positive;
    size_t most = count_at_least(below, 1) + 1 + count_at_least(above, 1);
    weir_weighted *next = out->values = WEIR_ARENA_ARRAY(arena, weir_weighted, most);
    if (next == NULL) return false;
    for (int32_t i = below->length; i-- > 0;)
        if (below->counts[i] > 0)
            *next++ = (weir_weighted){-value_of(dd, below->offset + i), below->counts[i]};
    if (dd->zeros > 0) *next++ = (weir_weighted){0, dd->zeros};
    for (int32_t i = 0; i < above->length; i++)
        if (above->counts[i] > 0)
            *next++ = (weir_weighted){value_of(dd, above->offset + i), above->counts[i]};
    out->count = (size_t)(next - out->values);
    return true;
}

uint64_t weir_sketch_unwritable(const weir_sketch *sketch)
{
    if (sketch->params.type != WEIR_DDSKETCH) return 0;
    const ddsketch *dd = (const ddsketch *)sketch;
    uint64_t count = dd->zeros;
    for (int32_t i = 0; i < dd->negative.length; i++)
        count += dd->negative.counts[i];
    return count;
}

/* ---- Writing ---- */

static void write_proto(const weir_sketch *sketch, WEIR_UNUSED uint64_t threshold,
                        weir_writer *writer)
{
    const ddsketch *dd = (const ddsketch *)sketch;
    weir_pb_write_double(writer, STATE_ALPHA, (dd->gamma - 1) / (dd->gamma + 1));
    weir_wire_write_unsigned_list(writer, STATE_COUNTS, dd->positive.counts, dd->positive.length);
    weir_wire_write_varint(writer, STATE_OFFSET, weir_pb_zigzag(dd->positive.offset));
}

static void write_buckets(const store *s, uint64_t threshold, weir_writer *writer)
{
    for (int32_t i = 0; i < s->length; i++) {
        if (s->counts[i] < threshold) continue;
        size_t entry = weir_pb_begin(writer, DELTA_BUCKETS);
        weir_wire_write_varint(writer, BUCKET_INDEX, weir_pb_zigzag(s->offset + i));
        weir_wire_write_varint(writer, BUCKET_COUNT, s->counts[i]);
        weir_pb_end(writer, entry);
    }
}

static void write_proto_delta(const weir_sketch *sketch, uint64_t threshold, weir_writer *writer)
{
    write_buckets(&((const ddsketch *)sketch)->positive, threshold, writer);
}

void weir_sketch_write_supplement(const weir_sketch *sketch, weir_writer *writer)
{
    const ddsketch *dd = (const ddsketch *)sketch;
    write_buckets(&dd->negative, 1, writer);
    weir_wire_write_varint(writer, SUPPLEMENT_ZEROS, dd->zeros);
}

static void write_msgpack(const weir_sketch *sketch, WEIR_UNUSED uint64_t threshold,
                          weir_writer *writer)
{
    const store *s = &((const ddsketch *)sketch)->positive;
    weir_msgpack_write_array(writer, 3);
    weir_msgpack_write_double(writer, sketch->params.relative_accuracy);
    weir_msgpack_write_array(writer, s->length);
    for (int32_t i = 0; i < s->length; i++)
        weir_msgpack_write_unsigned(writer, s->counts[i]);
    weir_msgpack_write_signed(writer, s->offset);
}

static void write_msgpack_delta(const weir_sketch *sketch, uint64_t threshold, weir_writer *writer)
{
    const store *s = &((const ddsketch *)sketch)->positive;
    size_t count = count_at_least(s, threshold);
    weir_msgpack_write_array(writer, 2);
    weir_msgpack_write_array(writer, count);
    for (int32_t i = 0; i < s->length; i++)
        if (s->counts[i] >= threshold) weir_msgpack_write_signed(writer, s->offset + i);
    weir_msgpack_write_array(writer, count);
    for (int32_t i = 0; i < s->length; i++)
        if (s->counts[i] >= threshold) weir_msgpack_write_unsigned(writer, s->counts[i]);
}

/* ---- Reading ---- */

static bool is_within_doubles(const ddsketch *dd, int64_t index, int64_t padding)
{
    double reach = -log(DBL_TRUE_MIN) / dd->log_gamma + 1 + (double)padding;
    return fabs((double)index) <= reach;
}

static weir_status take_into(weir_frame *frame, store *s, int64_t index, uint64_t count)
{
    if (count == 0) return WEIR_OK;
    ddsketch *dd = (ddsketch *)frame->sketch;
    if (!is_within_doubles(dd, index, 0))
        return weir_frame_refuse(frame, "a bucket lies beyond every number");
    if (count > WEIR_SKETCH_MAX_COUNT - dd->base.count)
        return weir_frame_refuse(frame, "its count is too large");
    uint64_t *counter = bucket(s, frame->pool, (int32_t)index);
    if (counter == NULL) return weir_fail_memory(frame->err);
    if (counter - s->counts != index - s->offset)
        return weir_frame_refuse(frame, "it spans too many buckets");
    *counter += count;
    dd->base.count += count;
    return WEIR_OK;
}

static weir_status take_bucket(weir_frame *frame, int64_t index, uint64_t count)
{
    return take_into(frame, &((ddsketch *)frame->sketch)->positive, index, count);
}

static weir_status begin_store(weir_frame *frame, double alpha, int64_t offset, size_t length)
{
    weir_sketch_params declared = *frame->expected;
    declared.relative_accuracy = alpha;
    WEIR_TRY(weir_frame_begin(frame, &declared));
    ddsketch *dd = (ddsketch *)frame->sketch;
    if (length > WEIR_DDSKETCH_MAX_BUCKETS)
        return weir_frame_refuse(frame, "its buckets are malformed or too many");
    if (!is_within_doubles(dd, offset, GROWTH_BUCKETS))
        return weir_frame_refuse(frame, "a bucket lies beyond every number");
    if (!extend(&dd->positive, frame->pool, (int32_t)offset, (int32_t)offset + (int32_t)length))
        return weir_fail_memory(frame->err);
    return WEIR_OK;
}

static weir_status read_proto(weir_frame *frame)
{
    weir_wire_list counts = weir_wire_list_on(frame->bytes, STATE_COUNTS, WEIR_PB_VARINT);
    int64_t index = weir_pb_unzigzag(weir_wire_varint(frame->bytes, STATE_OFFSET));
    WEIR_TRY(begin_store(frame, weir_wire_double(frame->bytes, STATE_ALPHA), index,
                         weir_wire_count(counts)));
    for (uint64_t count; weir_wire_next(&counts, &count);)
        WEIR_TRY(take_bucket(frame, index++, count));
    return WEIR_OK;
}

static weir_status read_buckets(weir_frame *frame, store *s)
{
    weir_pb_reader reader = weir_pb_reader_on(frame->bytes);
    for (weir_pb_field field; weir_pb_next(&reader, &field);) {
        if (field.tag != WEIR_PB_TAG(DELTA_BUCKETS, WEIR_PB_BYTES)) continue;
        WEIR_TRY(weir_wire_check(field.bytes, frame->err));
        WEIR_TRY(take_into(frame, s, weir_pb_unzigzag(weir_wire_varint(field.bytes, BUCKET_INDEX)),
                           weir_wire_varint(field.bytes, BUCKET_COUNT)));
    }
    return WEIR_OK;
}

static weir_status read_proto_delta(weir_frame *frame)
{
    WEIR_TRY(weir_frame_begin(frame, frame->expected));
    return read_buckets(frame, &((ddsketch *)frame->sketch)->positive);
}

weir_status weir_sketch_read_supplement(weir_sketch *sketch, weir_str supplement, weir_error *err)
{
    ddsketch *dd = (ddsketch *)sketch;
    weir_frame frame = {supplement, sketch->pool, .sketch = sketch, .err = err};
    WEIR_TRY(weir_wire_check(supplement, err));
    uint64_t zeros = weir_wire_varint(supplement, SUPPLEMENT_ZEROS);
    if (zeros > WEIR_SKETCH_MAX_COUNT - sketch->count)
        return weir_frame_refuse(&frame, "its count is too large");
    dd->zeros += zeros;
    sketch->count += zeros;
    return read_buckets(&frame, &dd->negative);
}

static weir_status read_msgpack(weir_frame *frame)
{
    size_t length;
    weir_msgpack reader = weir_msgpack_on(frame->bytes);
    weir_msgpack_expect_array(&reader, 3);
    double alpha = weir_msgpack_double(&reader);
    weir_msgpack counts = weir_msgpack_numbers(&reader, &length);
    int64_t index = weir_msgpack_signed(&reader);
    WEIR_TRY(weir_msgpack_finish(&reader, frame->err));
    WEIR_TRY(begin_store(frame, alpha, index, length));
    while (length-- > 0)
        WEIR_TRY(take_bucket(frame, index++, weir_msgpack_unsigned(&counts)));
    return weir_msgpack_finish(&counts, frame->err);
}

static weir_status read_msgpack_delta(weir_frame *frame)
{
    size_t length;
    weir_msgpack reader = weir_msgpack_on(frame->bytes);
    weir_msgpack_expect_array(&reader, 2);
    weir_msgpack indexes = weir_msgpack_numbers(&reader, &length);
    weir_msgpack_expect_array(&reader, length);
    WEIR_TRY(weir_frame_begin(frame, frame->expected));
    while (length-- > 0)
        WEIR_TRY(take_bucket(frame, weir_msgpack_signed(&indexes), weir_msgpack_unsigned(&reader)));
    WEIR_TRY(weir_msgpack_finish(&indexes, frame->err));
    return weir_msgpack_finish(&reader, frame->err);
}

const weir_sketch_kind weir_ddsketch_kind = {
    .create = create,
    .release = release,
    .add_numbers = add_numbers,
    .prefetch = prefetch,
    .merge = merge,
    .distribution = distribution,
    .write = {write_proto, write_proto_delta, write_msgpack, write_msgpack_delta},
    .read = {read_proto, read_proto_delta, read_msgpack, read_msgpack_delta},
};

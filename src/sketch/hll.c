/* HyperLogLog (Flajolet, Fusy, Gandouet and Meunier, 2007). The first bits of an item's hash choose
 * a register, which keeps the longest run of zeros seen in the rest. The hash has 64 bits, so large
 * counts need no correction. */
#include "base/hash.h"
#include "sketch/kind.h"

#include <math.h>

enum { HASH_SEED = 0x6a09e667 };
enum { BLOCK_REGISTERS = 1 << WEIR_HLL_MIN_PRECISION };
enum { STATE_VARIANT = 1, STATE_PRECISION, STATE_REGISTERS, STATE_SPARSE = 7 };
enum { SPARSE_PAIRS = 2, DELTA_PAIRS = 1 };
enum { VARIANT_REGULAR = 1 };
enum { MSGPACK_UNUSED_DOUBLES = 3 }; /* The state of an estimator that merging would spoil. */

typedef struct hll {
    weir_sketch base;
    uint8_t registers[];
} hll;

static size_t size_of(const weir_sketch *sketch)
{
    return (size_t)1 << sketch->params.precision;
}

static weir_sketch *create(weir_pool *pool, const weir_sketch_params *params)
{
    return weir_alloc_zeroed(pool, 1, sizeof(hll) + ((size_t)1 << params->precision));
}

static WEIR_ALWAYS_INLINE void add(uint8_t *registers, unsigned precision, const void *bytes,
                                   size_t length)
{
    uint64_t hash = XXH3_64bits_withSeed(bytes, length, HASH_SEED);
    uint8_t rank = (uint8_t)(__builtin_clzll(hash << precision | 1U << (precision - 1)) + 1);
    uint8_t *kept = &registers[hash >> (64 - precision)];
    if (rank > *kept) *kept = rank;
}

static bool add_numbers(weir_sketch *sketch, const double *values, size_t count)
{
    unsigned precision = sketch->params.precision;
    for (size_t i = 0; i < count; i++)
        add(((hll *)sketch)->registers, precision, &values[i], sizeof *values);
    sketch->count += count;
    return true;
}

static void add_items(weir_sketch *sketch, const weir_str *items,
                      WEIR_UNUSED const int64_t *weights, size_t count)
{
    unsigned precision = sketch->params.precision;
    for (size_t i = 0; i < count; i++)
        add(((hll *)sketch)->registers, precision, items[i].ptr, items[i].len);
    sketch->count += count;
}

static void prefetch(const weir_sketch *sketch, weir_str input)
{
    uint64_t hash = XXH3_64bits_withSeed(input.ptr, input.len, HASH_SEED);
    __builtin_prefetch(&((const hll *)sketch)->registers[hash >> (64 - sketch->params.precision)]);
}

/* A block has a fixed size so that compilers vectorise it. */
static void merge_block(uint8_t *restrict ours, const uint8_t *restrict theirs)
{
    for (size_t i = 0; i < BLOCK_REGISTERS; i++)
        ours[i] = WEIR_MAX(ours[i], theirs[i]);
}

static bool merge(weir_sketch *into, const weir_sketch *from)
{
    for (size_t at = 0, size = size_of(into); at < size; at += BLOCK_REGISTERS)
        merge_block(((hll *)into)->registers + at, ((const hll *)from)->registers + at);
    return true;
}

double weir_sketch_cardinality(const weir_sketch *sketch)
{
    uint32_t with_rank[64] = {0};
    for (size_t i = 0; i < size_of(sketch); i++)
        with_rank[((const hll *)sketch)->registers[i]]++;
    double m = (double)size_of(sketch), sum = 0;
    for (size_t rank = WEIR_COUNT_OF(with_rank); rank-- > 0;)
        sum = sum / 2 + with_rank[rank];
    double estimate = 0.7213 / (1 + 1.079 / m) * m * m / sum;
    return estimate <= 2.5 * m && with_rank[0] > 0 ? m * log(m / with_rank[0]) : estimate;
}

/* ---- Writing ---- */

static void write_proto(const weir_sketch *sketch, WEIR_UNUSED uint64_t threshold,
                        weir_writer *writer)
{
    weir_pb_write_varint(writer, STATE_VARIANT, VARIANT_REGULAR);
    weir_pb_write_varint(writer, STATE_PRECISION, sketch->params.precision);
    weir_pb_write_bytes(
        writer, STATE_REGISTERS,
        (weir_str){(const char *)((const hll *)sketch)->registers, size_of(sketch)});
}

/* Pairs of varints: the distance from the last register listed, and the rank. */
static void write_proto_delta(const weir_sketch *sketch, WEIR_UNUSED uint64_t threshold,
                              weir_writer *writer)
{
    const uint8_t *registers = ((const hll *)sketch)->registers;
    size_t list = weir_pb_begin(writer, DELTA_PAIRS);
    for (size_t i = 0, last = 0; i < size_of(sketch); i++) {
        if (registers[i] == 0) continue;
        weir_pb_write_raw_varint(writer, i - last);
        weir_pb_write_raw_varint(writer, registers[i]);
        last = i;
    }
    weir_wire_end_list(writer, list);
}

static void write_msgpack(const weir_sketch *sketch, WEIR_UNUSED uint64_t threshold,
                          weir_writer *writer)
{
    weir_msgpack_write_array(writer, 3 + MSGPACK_UNUSED_DOUBLES);
    weir_msgpack_write_name(writer, "Regular");
    weir_msgpack_write_unsigned(writer, sketch->params.precision);
    weir_msgpack_write_array(writer, size_of(sketch));
    weir_write(writer, ((const hll *)sketch)->registers, size_of(sketch)); /* Each is below 128. */
    for (size_t i = 0; i < MSGPACK_UNUSED_DOUBLES; i++)
        weir_msgpack_write_double(writer, 0);
}

static void write_msgpack_delta(const weir_sketch *sketch, WEIR_UNUSED uint64_t threshold,
                                weir_writer *writer)
{
    const uint8_t *registers = ((const hll *)sketch)->registers;
    size_t size = size_of(sketch), count = 0;
    for (size_t i = 0; i < size; i++)
        count += registers[i] != 0;
    weir_msgpack_write_array(writer, 2);
    weir_msgpack_write_array(writer, count);
    for (size_t i = 0; i < size; i++)
        if (registers[i] != 0) weir_msgpack_write_unsigned(writer, i);
    weir_msgpack_write_array(writer, count);
    for (size_t i = 0; i < size; i++)
        if (registers[i] != 0) weir_msgpack_write_unsigned(writer, registers[i]);
}

/* ---- Reading. Every variant has the same registers, so all of them merge. ---- */

static weir_status begin_registers(weir_frame *frame, uint64_t precision)
{
    weir_sketch_params declared = *frame->expected;
    declared.precision = weir_frame_dimension(precision);
    return weir_frame_begin(frame, &declared);
}

static weir_status take_register(weir_frame *frame, uint64_t index, uint64_t rank)
{
    hll *h = (hll *)frame->sketch;
    if (index >= size_of(&h->base) || rank > 65 - h->base.params.precision)
        return weir_frame_refuse(frame, "a register does not fit its precision");
    if (rank > h->registers[index]) h->registers[index] = (uint8_t)rank;
    return WEIR_OK;
}

static weir_status end_registers(weir_frame *frame)
{
    double count = round(weir_sketch_cardinality(frame->sketch));
    if (count > (double)WEIR_SKETCH_MAX_COUNT)
        return weir_frame_refuse(frame, "its count is too large");
    frame->sketch->count = (uint64_t)count;
    return WEIR_OK;
}

static weir_status take_pairs(weir_frame *frame, weir_str message, uint32_t number)
{
    weir_wire_list pairs = weir_wire_list_on(message, number, WEIR_PB_VARINT);
    if (weir_wire_count(pairs) % 2 != 0) return weir_frame_refuse(frame, "a register is cut short");
    for (uint64_t index = 0, gap, rank;
         weir_wire_next(&pairs, &gap) && weir_wire_next(&pairs, &rank);)
        WEIR_TRY(take_register(frame, index += weir_frame_dimension(gap), rank));
    return end_registers(frame);
}

static weir_status read_proto(weir_frame *frame)
{
    WEIR_TRY(begin_registers(frame, weir_wire_varint(frame->bytes, STATE_PRECISION)));
    weir_str dense = weir_wire_bytes(frame->bytes, STATE_REGISTERS);
    if (dense.len == 0 && weir_wire_has(frame->bytes, WEIR_PB_TAG(STATE_SPARSE, WEIR_PB_BYTES))) {
        weir_str sparse = weir_wire_bytes(frame->bytes, STATE_SPARSE);
        WEIR_TRY(weir_wire_check(sparse, frame->err));
        return take_pairs(frame, sparse, SPARSE_PAIRS);
    }
    if (dense.len != size_of(frame->sketch))
        return weir_frame_refuse(frame, "its registers do not match its precision");
    for (size_t i = 0; i < dense.len; i++)
        WEIR_TRY(take_register(frame, i, (uint8_t)dense.ptr[i]));
    return end_registers(frame);
}

static weir_status read_proto_delta(weir_frame *frame)
{
    WEIR_TRY(weir_frame_begin(frame, frame->expected));
    return take_pairs(frame, frame->bytes, DELTA_PAIRS);
}

static weir_status read_msgpack(weir_frame *frame)
{
    weir_msgpack reader = weir_msgpack_on(frame->bytes);
    weir_msgpack_expect_array(&reader, 3 + MSGPACK_UNUSED_DOUBLES);
    weir_msgpack_string(&reader);
    uint64_t precision = weir_msgpack_unsigned(&reader);
    if (reader.malformed) return weir_msgpack_finish(&reader, frame->err);
    WEIR_TRY(begin_registers(frame, precision));
    weir_msgpack_expect_array(&reader, size_of(frame->sketch));
    for (size_t i = 0; i < size_of(frame->sketch) && !reader.malformed; i++)
        WEIR_TRY(take_register(frame, i, weir_msgpack_unsigned(&reader)));
    for (size_t i = 0; i < MSGPACK_UNUSED_DOUBLES; i++)
        weir_msgpack_double(&reader);
    WEIR_TRY(weir_msgpack_finish(&reader, frame->err));
    return end_registers(frame);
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
        WEIR_TRY(
            take_register(frame, weir_msgpack_unsigned(&indexes), weir_msgpack_unsigned(&reader)));
    WEIR_TRY(weir_msgpack_finish(&indexes, frame->err));
    WEIR_TRY(weir_msgpack_finish(&reader, frame->err));
    return end_registers(frame);
}

const weir_sketch_kind weir_hll_kind = {
    .create = create,
    .add_numbers = add_numbers,
    .add_items = add_items,
    .prefetch = prefetch,
    .merge = merge,
    .write = {write_proto, write_proto_delta, write_msgpack, write_msgpack_delta},
    .read = {read_proto, read_proto_delta, read_msgpack, read_msgpack_delta},
};

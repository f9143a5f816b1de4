/* Five mergeable summaries behind one interface, with the frames of the ASAP project's
 * asap_sketchlib: the same input gives the same bytes as that library does.
 *
 *     DDSketch, KLL                 quantiles of numbers
 *     HLL                           how many distinct items
 *     CountSketch, CountMinSketch   how often an item occurred, and the most frequent ones
 *
 * A sketch belongs to the pool that it was made on. Its parameters bound its memory. */
#pragma once

#include "base/arena.h"
#include "base/writer.h"

typedef enum weir_sketch_type {
    WEIR_DDSKETCH,
    WEIR_KLL,
    WEIR_HLL,
    WEIR_COUNT_SKETCH,
    WEIR_COUNT_MIN,
    WEIR_SKETCH_TYPE_COUNT,
} weir_sketch_type;

enum {
    WEIR_DDSKETCH_MAX_BUCKETS = 1 << 17, /* For each sign. At 1% accuracy, every double fits. */
    WEIR_KLL_MIN_K = 8,
    WEIR_KLL_MAX_K = 26602,
    WEIR_HLL_MIN_PRECISION = 4,
    WEIR_HLL_MAX_PRECISION = 18,
    WEIR_SKETCH_MAX_WIDTH = 1 << 20,
    WEIR_SKETCH_MAX_DEPTH = 64,
    WEIR_SKETCH_MAX_TOP = 256,
    WEIR_SKETCH_MAX_TOP_ITEM_BYTES = 1024, /* A longer item is counted, but never listed. */
};

#define WEIR_DDSKETCH_MIN_ACCURACY 0.0001
#define WEIR_SKETCH_MAX_COUNT (UINT64_C(1) << 53) /* That one frame may claim. */

/* Each type reads only its own. */
typedef struct weir_sketch_params {
    weir_sketch_type type;
    double relative_accuracy; /* DDSketch. */
    uint64_t seed;            /* KLL: the state of its coin. */
    uint32_t k;               /* KLL. Below WEIR_KLL_MIN_K it acts as that. */
    uint32_t precision;       /* HLL has 2^precision registers. */
    /* The counting sketches. The width is rounded up to a power of two, and the depth is cut to
     * weir_sketch_max_depth. */
    uint32_t width, depth;
    uint32_t top; /* How many of the most frequent items to follow. */
    /* It will only be added to, and merged into another. It may then queue items and count them in
     * bursts, which is quicker when it is one of more sketches than the cache holds. */
    bool only_merged;
} weir_sketch_params;

/* Each type's own structure begins with this one. Callers only read it. */
typedef struct weir_sketch {
    weir_sketch_params params;
    weir_pool *pool;
    uint64_t count; /* Of observations. For those that came in a frame, what the frame implies. */
    /* Of the numbers in a DDSketch or KLL. Frames lack them, so they are known while `exact`. */
    double sum, min, max;
    bool exact;
} weir_sketch;

/* The usual parameters. */
weir_sketch_params weir_sketch_defaults(weir_sketch_type type);
/* As in `_asap_sketch_type`: "DDSketch", "KLLSketch" and so on. */
const char *weir_sketch_type_name(weir_sketch_type type);
/* Reads that name or its short form ("kll"), in any case. */
WEIR_NODISCARD bool weir_sketch_type_parse(weir_str name, weir_sketch_type *out);
/* The rows that one 64-bit hash can serve at this width. */
uint32_t weir_sketch_max_depth(uint32_t width);

static inline bool weir_sketch_has_quantiles(weir_sketch_type type)
{
    return type == WEIR_DDSKETCH || type == WEIR_KLL;
}

static inline bool weir_sketch_has_frequencies(weir_sketch_type type)
{
    return type == WEIR_COUNT_SKETCH || type == WEIR_COUNT_MIN;
}

/* WEIR_INVALID, naming the parameter, if one is out of range. */
WEIR_NODISCARD weir_status weir_sketch_check(const weir_sketch_params *params, weir_error *err);

/* `params` must pass that check. Returns NULL if memory ran out. */
WEIR_NODISCARD weir_sketch *weir_sketch_create(weir_pool *pool, const weir_sketch_params *params);
/* Accepts NULL. */
void weir_sketch_destroy(weir_sketch *sketch);

/* ---- Adding ---- */

/* For DDSketch and KLL, which skip what is not finite, and for HLL, which counts distinct bit
 * patterns. False if memory ran out, when only some of the values have been added. */
WEIR_NODISCARD bool weir_sketch_add_numbers(weir_sketch *sketch, const double *values,
                                            size_t count);
/* For HLL and the counting sketches. `weights` may be NULL for all ones; HLL ignores them. */
void weir_sketch_add_items(weir_sketch *sketch, const weir_str *items, const int64_t *weights,
                           size_t count);

/* Many sketches together outgrow the cache, and feeding them in turn would wait for memory at each.
 * Before such a round, this fetches what each will touch. Sketch i, which may be NULL, is about to
 * get items[i], or if there are no items, values[i]. */
void weir_sketch_prefetch(weir_sketch *const *sketches, const double *values, const weir_str *items,
                          size_t count);

/* Adds all that `from` has seen, or fails and changes nothing. It may be on another pool. It is
 * WEIR_INVALID unless both have the same type and dimensions. */
WEIR_NODISCARD weir_status weir_sketch_merge(weir_sketch *into, const weir_sketch *from,
                                             weir_error *err);

/* ---- Estimates ---- */

typedef struct weir_weighted {
    double value;
    uint64_t weight;
} weir_weighted;

/* What a DDSketch or KLL knows: values in ascending order, each standing for `weight` others. */
typedef struct weir_distribution {
    weir_sketch_type type;
    weir_weighted *values;
    size_t count;
    uint64_t weight; /* Their total. KLL's is only close to the number of observations. */
} weir_distribution;

/* False if memory ran out. */
WEIR_NODISCARD bool weir_sketch_distribution(const weir_sketch *sketch, weir_arena *arena,
                                             weir_distribution *out);
/* `q` is from 0 to 1. NaN if the distribution is empty. */
double weir_distribution_quantile(const weir_distribution *distribution, double q);

/* Of an HLL. */
double weir_sketch_cardinality(const weir_sketch *sketch);
/* Of a counting sketch. */
double weir_sketch_frequency(const weir_sketch *sketch, weir_str item);

typedef struct weir_frequent {
    weir_str item; /* Valid until the sketch changes. */
    double frequency;
} weir_frequent;

/* A counting sketch follows more items than `top`, so that merged sketches lose few. */
enum { WEIR_SKETCH_CANDIDATES_PER_TOP = 2, WEIR_SKETCH_SPARE_CANDIDATES = 8 };
enum {
    WEIR_SKETCH_MAX_CANDIDATES =
        WEIR_SKETCH_MAX_TOP * WEIR_SKETCH_CANDIDATES_PER_TOP + WEIR_SKETCH_SPARE_CANDIDATES,
};

/* Lists the items that it follows, most frequent first, and returns their number. */
size_t weir_sketch_candidates(const weir_sketch *sketch,
                              weir_frequent out[WEIR_SKETCH_MAX_CANDIDATES]);
/* Has it consider following an item that was counted elsewhere. */
void weir_sketch_nominate(weir_sketch *sketch, weir_str item);

/* ---- Frames ---- */

typedef enum weir_sketch_encoding {
    WEIR_PROTO_FULL,
    WEIR_PROTO_DELTA,
    WEIR_MSGPACK_FULL,
    WEIR_MSGPACK_DELTA,
    WEIR_SKETCH_ENCODING_COUNT,
} weir_sketch_encoding;

/* As in `_asap_encoding`: "PROTO_FULL" and so on. */
const char *weir_sketch_encoding_name(weir_sketch_encoding encoding);
WEIR_NODISCARD bool weir_sketch_encoding_parse(weir_str name, weir_sketch_encoding *out);

/* Appends a frame. A delta frame lists the buckets or cells whose magnitude is at least
 * `threshold`, and needs no base to be read. KLL has no delta frames. */
void weir_sketch_write(const weir_sketch *sketch, weir_sketch_encoding encoding, uint64_t threshold,
                       weir_writer *writer);
/* The observations that a frame leaves out: a DDSketch's zeros and negative numbers. */
uint64_t weir_sketch_unwritable(const weir_sketch *sketch);
/* Those, in a protobuf message of weir's own, to travel beside a DDSketch's frame. Reading adds
 * them to a DDSketch, which on failure may have some of them. */
void weir_sketch_write_supplement(const weir_sketch *sketch, weir_writer *writer);
WEIR_NODISCARD weir_status weir_sketch_read_supplement(weir_sketch *sketch, weir_str supplement,
                                                       weir_error *err);

/* Makes a sketch of a frame from anywhere. A frame of other dimensions than `params` is refused
 * before anything is allocated. Either protobuf encoding reads both kinds of protobuf frame. */
WEIR_NODISCARD weir_status weir_sketch_read(weir_pool *pool, const weir_sketch_params *params,
                                            weir_sketch_encoding encoding, weir_str frame,
                                            weir_sketch **out, weir_error *err);
/* The same, but it takes any dimensions that are in range. `params` gives the type, and what the
 * delta frames of DDSketch and HLL leave unsaid. */
WEIR_NODISCARD weir_status weir_sketch_read_any(weir_pool *pool, const weir_sketch_params *params,
                                                weir_sketch_encoding encoding, weir_str frame,
                                                weir_sketch **out, weir_error *err);

/* What the five sketches share: parameters, the envelope, and the way to each one's own code. */
#include "sketch/kind.h"

#include <math.h>

enum { ENVELOPE_VERSION = 1, ENVELOPE_SAMPLE_RATE = 4, FORMAT_VERSION = 1 };
enum { CACHE_LINE_BYTES = 64 };
enum { HOT_BYTES = 128 }; /* An insert reads about this much of a structure. */

static const struct {
    const char *name, *short_name;
    uint32_t envelope_field;
    const weir_sketch_kind *kind;
} types[WEIR_SKETCH_TYPE_COUNT] = {
    [WEIR_DDSKETCH] = {"DDSketch", "ddsketch", 14, &weir_ddsketch_kind},
    [WEIR_KLL] = {"KLLSketch", "kll", 13, &weir_kll_kind},
    [WEIR_HLL] = {"HLLSketch", "hll", 12, &weir_hll_kind},
    [WEIR_COUNT_SKETCH] = {"CountSketch", "countsketch", 11, &weir_counting_kind},
    [WEIR_COUNT_MIN] = {"CountMinSketch", "countminsketch", 10, &weir_counting_kind},
};

static const char *const encodings[WEIR_SKETCH_ENCODING_COUNT] = {
    [WEIR_PROTO_FULL] = "PROTO_FULL",
    [WEIR_PROTO_DELTA] = "PROTO_DELTA",
    [WEIR_MSGPACK_FULL] = "MSGPACK",
    [WEIR_MSGPACK_DELTA] = "MSGPACK_DELTA",
};

static const weir_sketch_kind *kind_of(const weir_sketch *sketch)
{
    return types[sketch->params.type].kind;
}

const char *weir_sketch_type_name(weir_sketch_type type)
{
    return types[type].name;
}

bool weir_sketch_type_parse(weir_str name, weir_sketch_type *out)
{
    for (*out = 0; *out < WEIR_SKETCH_TYPE_COUNT; ++*out)
        if (weir_str_equal_nocase(name, weir_str_of(types[*out].name)) ||
            weir_str_equal_nocase(name, weir_str_of(types[*out].short_name)))
            return true;
    return false;
}

const char *weir_sketch_encoding_name(weir_sketch_encoding encoding)
{
    return encodings[encoding];
}

bool weir_sketch_encoding_parse(weir_str name, weir_sketch_encoding *out)
{
    for (*out = 0; *out < WEIR_SKETCH_ENCODING_COUNT; ++*out)
        if (weir_str_is(name, encodings[*out])) return true;
    return false;
}

/* ---- Parameters ---- */

weir_sketch_params weir_sketch_defaults(weir_sketch_type type)
{
    return (weir_sketch_params){
        type, .relative_accuracy = 0.01, .k = 200, .precision = 12, .width = 2048, .depth = 4};
}

static uint32_t width_bits(uint32_t width)
{
    return width <= 1 ? 0 : 32 - (uint32_t)__builtin_clz(width - 1);
}

uint32_t weir_sketch_max_depth(uint32_t width)
{
    return 64 / WEIR_MAX(width_bits(width), 1);
}

static weir_status check_range(const char *name, uint32_t value, uint32_t least, uint32_t most,
                               weir_error *err)
{
    if (value >= least && value <= most) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID, "%s is %u; it must be from %u to %u", name, value, least,
                     most);
}

weir_status weir_sketch_check(const weir_sketch_params *params, weir_error *err)
{
    switch (params->type) {
    case WEIR_DDSKETCH:
        /* The slack is for an accuracy that has been through a frame. */
        if (params->relative_accuracy >= WEIR_DDSKETCH_MIN_ACCURACY * (1 - 1e-9) &&
            params->relative_accuracy < 1)
            return WEIR_OK;
        return weir_fail(err, WEIR_INVALID,
                         "relative_accuracy is %g; it must be at least %g and less than 1",
                         params->relative_accuracy, WEIR_DDSKETCH_MIN_ACCURACY);
    case WEIR_KLL: return check_range("k", params->k, 1, WEIR_KLL_MAX_K, err);
    case WEIR_HLL:
        return check_range("precision", params->precision, WEIR_HLL_MIN_PRECISION,
                           WEIR_HLL_MAX_PRECISION, err);
    default:
        WEIR_TRY(check_range("width", params->width, 1, WEIR_SKETCH_MAX_WIDTH, err));
        WEIR_TRY(check_range("depth", params->depth, 1, WEIR_SKETCH_MAX_DEPTH, err));
        return check_range("top_k", params->top, 0, WEIR_SKETCH_MAX_TOP, err);
    }
}

static weir_sketch_params rounded(const weir_sketch_params *params)
{
    weir_sketch_params result = *params;
    if (weir_sketch_has_frequencies(params->type)) {
        result.width = UINT32_C(1) << width_bits(params->width);
        result.depth = WEIR_MIN(params->depth, weir_sketch_max_depth(params->width));
    }
    return result;
}

static weir_status check_equal(const char *name, double found, double wanted, weir_error *err)
{
    if (fabs(found - wanted) <= 0x1p-52) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID, "its %s is %.12g, not %.12g", name, found, wanted);
}

static weir_status check_same(const weir_sketch_params *found, const weir_sketch_params *wanted,
                              weir_error *err)
{
    if (found->type != wanted->type)
        return weir_fail(err, WEIR_INVALID, "it is a %s, not a %s", types[found->type].name,
                         types[wanted->type].name);
    switch (found->type) {
    case WEIR_DDSKETCH:
        return check_equal("relative_accuracy", found->relative_accuracy, wanted->relative_accuracy,
                           err);
    case WEIR_KLL:
        return check_equal("k", WEIR_MAX(found->k, WEIR_KLL_MIN_K),
                           WEIR_MAX(wanted->k, WEIR_KLL_MIN_K), err);
    case WEIR_HLL: return check_equal("precision", found->precision, wanted->precision, err);
    default:
        WEIR_TRY(check_equal("width", found->width, wanted->width, err));
        return check_equal("depth", found->depth, wanted->depth, err);
    }
}

/* ---- Sketches ---- */

weir_sketch *weir_sketch_create(weir_pool *pool, const weir_sketch_params *params)
{
    weir_sketch_params actual = rounded(params);
    weir_sketch *sketch = types[params->type].kind->create(pool, &actual);
    if (sketch != NULL)
        *sketch = (weir_sketch){actual, pool, .min = INFINITY, .max = -INFINITY, .exact = true};
    return sketch;
}

void weir_sketch_destroy(weir_sketch *sketch)
{
    if (sketch != NULL && kind_of(sketch)->release != NULL) kind_of(sketch)->release(sketch);
    weir_free(sketch);
}

bool weir_sketch_add_numbers(weir_sketch *sketch, const double *values, size_t count)
{
    return kind_of(sketch)->add_numbers(sketch, values, count);
}

void weir_sketch_add_items(weir_sketch *sketch, const weir_str *items, const int64_t *weights,
                           size_t count)
{
    kind_of(sketch)->add_items(sketch, items, weights, count);
}

void weir_sketch_prefetch(weir_sketch *const *sketches, const double *values, const weir_str *items,
                          size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t at = 0; sketches[i] != NULL && at <= HOT_BYTES; at += CACHE_LINE_BYTES)
            __builtin_prefetch((const char *)sketches[i] + at);
    for (size_t i = 0; i < count; i++) {
        if (sketches[i] == NULL) continue;
        weir_str input =
            items != NULL ? items[i] : (weir_str){(const char *)&values[i], sizeof *values};
        kind_of(sketches[i])->prefetch(sketches[i], input);
    }
}

weir_status weir_sketch_merge(weir_sketch *into, const weir_sketch *from, weir_error *err)
{
    WEIR_TRY(check_same(&from->params, &into->params, err));
    /* No bucket, cell or weight can overflow while the count has not. */
    if (into->count + from->count > UINT64_C(1) << 62)
        return weir_fail(err, WEIR_TOO_LARGE, "the merged count would overflow");
    if (!kind_of(into)->merge(into, from)) return weir_fail_memory(err);
    into->count += from->count;
    into->sum += from->sum;
    into->min = WEIR_MIN(into->min, from->min);
    into->max = WEIR_MAX(into->max, from->max);
    into->exact &= from->exact;
    return WEIR_OK;
}

bool weir_sketch_distribution(const weir_sketch *sketch, weir_arena *arena, weir_distribution *out)
{
    *out = (weir_distribution){.type = sketch->params.type};
    if (!kind_of(sketch)->distribution(sketch, arena, out)) return false;
    for (size_t i = 0; i < out->count; i++)
        out->weight += out->values[i].weight;
    return true;
}

/* The two sketches define a quantile's rank differently, and other readers follow them. */
double weir_distribution_quantile(const weir_distribution *distribution, double q)
{
    if (distribution->count == 0) return NAN;
    double total = (double)distribution->weight, rank = floor(q * (total - 1));
    uint64_t seen = 0;
    size_t at = 0;
    for (; at + 1 < distribution->count; at++) {
        seen += distribution->values[at].weight;
        if (distribution->type == WEIR_KLL ? (double)seen / total >= q : (double)seen > rank) break;
    }
    return distribution->values[at].value;
}

/* ---- Frames ---- */

void weir_sketch_write(const weir_sketch *sketch, weir_sketch_encoding encoding, uint64_t threshold,
                       weir_writer *writer)
{
    size_t state = 0;
    if (encoding == WEIR_PROTO_FULL) {
        weir_pb_write_varint(writer, ENVELOPE_VERSION, FORMAT_VERSION);
        state = weir_pb_begin(writer, types[sketch->params.type].envelope_field);
    }
    kind_of(sketch)->write[encoding](sketch, WEIR_MAX(threshold, 1), writer);
    if (encoding == WEIR_PROTO_FULL) weir_pb_end(writer, state);
}

weir_status weir_frame_begin(weir_frame *frame, const weir_sketch_params *declared)
{
    WEIR_TRY(weir_sketch_check(declared, frame->err));
    weir_sketch_params usable = rounded(declared), expected = rounded(frame->expected);
    WEIR_TRY(check_same(declared, frame->any_dimensions ? &usable : &expected, frame->err));
    frame->sketch = weir_sketch_create(frame->pool, frame->any_dimensions ? declared : &expected);
    if (frame->sketch == NULL) return weir_fail_memory(frame->err);
    frame->sketch->exact = false;
    return WEIR_OK;
}

/* Tells the two kinds of protobuf frame apart, since writers do not always label them truly: every
 * delta starts with a field that has another wire type in an envelope. */
static weir_status open_protobuf(weir_frame *frame, weir_sketch_encoding *encoding)
{
    weir_str message = frame->bytes;
    WEIR_TRY(weir_wire_check(message, frame->err));
    if (weir_wire_has(message, WEIR_PB_TAG(1, WEIR_PB_BYTES)) ||
        weir_wire_has(message, WEIR_PB_TAG(2, WEIR_PB_VARINT)) ||
        (message.len == 0 && *encoding == WEIR_PROTO_DELTA)) {
        *encoding = WEIR_PROTO_DELTA;
        return WEIR_OK;
    }
    *encoding = WEIR_PROTO_FULL;
    if (weir_wire_varint(message, ENVELOPE_VERSION) > FORMAT_VERSION)
        return weir_frame_refuse(frame, "its format version is not 1");
    double sample_rate = weir_wire_double(message, ENVELOPE_SAMPLE_RATE);
    if (sample_rate != 0 && sample_rate != 1)
        return weir_frame_refuse(frame, "it summarises a sample, so its counts cannot be merged");
    uint32_t field = types[frame->expected->type].envelope_field;
    if (!weir_wire_has(message, WEIR_PB_TAG(field, WEIR_PB_BYTES)))
        return weir_frame_refuse(frame, "it holds no sketch of that type");
    frame->bytes = weir_wire_bytes(message, field);
    return weir_wire_check(frame->bytes, frame->err);
}

static weir_status read_contents(weir_frame *frame, weir_sketch_encoding encoding)
{
    const weir_sketch_kind *kind = types[frame->expected->type].kind;
    if (encoding == WEIR_PROTO_FULL || encoding == WEIR_PROTO_DELTA)
        WEIR_TRY(open_protobuf(frame, &encoding));
    if (kind->read[encoding] == NULL) return weir_frame_refuse(frame, "the type has no deltas");
    return kind->read[encoding](frame);
}

static weir_status read_frame(weir_frame frame, weir_sketch_encoding encoding, weir_sketch **out)
{
    weir_status status = read_contents(&frame, encoding);
    *out = status == WEIR_OK ? frame.sketch : NULL;
    if (status == WEIR_OK) return WEIR_OK;
    weir_sketch_destroy(frame.sketch);
    return weir_fail_within(frame.err, status, "%s frame in %s", types[frame.expected->type].name,
                            encodings[encoding]);
}

weir_status weir_sketch_read(weir_pool *pool, const weir_sketch_params *params,
                             weir_sketch_encoding encoding, weir_str frame, weir_sketch **out,
                             weir_error *err)
{
    return read_frame((weir_frame){frame, pool, params, .err = err}, encoding, out);
}

weir_status weir_sketch_read_any(weir_pool *pool, const weir_sketch_params *params,
                                 weir_sketch_encoding encoding, weir_str frame, weir_sketch **out,
                                 weir_error *err)
{
    return read_frame((weir_frame){frame, pool, params, .any_dimensions = true, .err = err},
                      encoding, out);
}

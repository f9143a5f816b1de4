#include "nodes/processors/asap_sketches/carrier.h"

#include "base/number.h"
#include "pdata/any_value.h"

enum { MAX_QUOTED_BYTES = 40 };

static weir_value value_of(const weir_label *labels, size_t count, weir_str name)
{
    const weir_label *label = weir_labels_find(labels, count, name);
    return label != NULL ? weir_label_value(label) : (weir_value){0};
}

static weir_str name_of(weir_value value)
{
    weir_str name = value.type == WEIR_TYPE_STRING ? weir_value_str(value) : WEIR_STR("");
    return weir_str_equal_nocase(name, WEIR_STR("unspecified")) ? WEIR_STR("") : name;
}

static uint64_t number_of(weir_value value)
{
    uint64_t number = 0;
    if (value.type == WEIR_TYPE_INT) return (uint64_t)value.word.integer;
    return value.type == WEIR_TYPE_STRING && weir_str_to_u64(weir_value_str(value), &number)
               ? number
               : 0;
}

static uint64_t time_of(weir_value milliseconds)
{
    uint64_t count = number_of(milliseconds);
    return WEIR_MIN(count, INT64_MAX / WEIR_MILLISECOND_NS) * WEIR_MILLISECOND_NS;
}

bool weir_envelope_find(const weir_label *labels, size_t count, weir_envelope *out)
{
    weir_value frame = value_of(labels, count, WEIR_STR(WEIR_ATTRIBUTE_ENVELOPE));
    if (frame.type == WEIR_TYPE_MISSING) return false;
    *out = (weir_envelope){
        .frame = frame,
        .candidates = value_of(labels, count, WEIR_STR(WEIR_ATTRIBUTE_CANDIDATES)),
        .supplement = value_of(labels, count, WEIR_STR(WEIR_ATTRIBUTE_SUPPLEMENT)),
        .type = name_of(value_of(labels, count, WEIR_STR(WEIR_ATTRIBUTE_TYPE))),
        .encoding = name_of(value_of(labels, count, WEIR_STR(WEIR_ATTRIBUTE_ENCODING))),
        .agg_id = number_of(value_of(labels, count, WEIR_STR(WEIR_ATTRIBUTE_AGG_ID))),
        .start_ns = time_of(value_of(labels, count, WEIR_STR(WEIR_ATTRIBUTE_START))),
        .end_ns = time_of(value_of(labels, count, WEIR_STR(WEIR_ATTRIBUTE_END))),
        .samples = number_of(value_of(labels, count, WEIR_STR(WEIR_ATTRIBUTE_SAMPLES))),
    };
    return frame.length > 0 || out->encoding.len > 0;
}

bool weir_envelope_owns(weir_str name)
{
    return weir_str_starts_with(name, WEIR_STR("_asap_")) ||
           weir_str_is(name, WEIR_ATTRIBUTE_SAMPLES) || weir_str_is(name, WEIR_ATTRIBUTE_SECONDS);
}

static weir_status add_supplement(weir_value supplement, weir_sketch **sketch, weir_error *err)
{
    if (supplement.type != WEIR_TYPE_BYTES) return WEIR_OK;
    weir_status status = weir_sketch_read_supplement(*sketch, weir_value_str(supplement), err);
    if (status == WEIR_OK) return WEIR_OK;
    weir_sketch_destroy(*sketch);
    *sketch = NULL;
    return weir_fail_within(err, status, WEIR_ATTRIBUTE_SUPPLEMENT);
}

weir_status weir_envelope_open(const weir_envelope *envelope, __typeof__(weir_sketch_read) *read,
                               weir_pool *pool, const weir_sketch_params *params, weir_sketch **out,
                               weir_error *err)
{
    *out = NULL;
    weir_sketch_type type;
    weir_sketch_encoding encoding = WEIR_PROTO_FULL;
    if (envelope->type.len > 0 && !weir_sketch_type_parse(envelope->type, &type))
        return weir_fail(err, WEIR_INVALID, "unknown sketch type '%.*s'",
                         WEIR_STR_ARGS(weir_str_head(envelope->type, MAX_QUOTED_BYTES)));
    if (envelope->encoding.len > 0 && !weir_sketch_encoding_parse(envelope->encoding, &encoding))
        return weir_fail(err, WEIR_INVALID, "unknown sketch encoding '%.*s'",
                         WEIR_STR_ARGS(weir_str_head(envelope->encoding, MAX_QUOTED_BYTES)));
    if (envelope->frame.type != WEIR_TYPE_BYTES && envelope->frame.type != WEIR_TYPE_EMPTY)
        return weir_fail(err, WEIR_INVALID, WEIR_ATTRIBUTE_ENVELOPE " does not hold bytes");
    WEIR_TRY(read(pool, params, encoding, weir_value_str(envelope->frame), out, err));

    if (params->type == WEIR_DDSKETCH) return add_supplement(envelope->supplement, out, err);
    if (envelope->candidates.type != WEIR_TYPE_ARRAY || !weir_sketch_has_frequencies(params->type))
        return WEIR_OK;
    weir_pb_reader items = weir_pb_reader_on(weir_value_str(envelope->candidates));
    for (weir_value item; weir_elements_next(&items, &item);)
        if (item.type == WEIR_TYPE_STRING) weir_sketch_nominate(*out, weir_value_str(item));
    return WEIR_OK;
}

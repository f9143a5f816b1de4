#include "nodes/processors/asap_sketches/carrier.h"

#include "base/encoding.h"
#include "base/number.h"
#include "pdata/any_value.h"

enum { MAX_QUOTED_BYTES = 40 };

void weir_label_write_text(weir_writer *writer, const weir_label *label)
{
    weir_value value = weir_label_value(label);
    char number[WEIR_NUMBER_SIZE];
    if (value.type == WEIR_TYPE_STRING) {
        weir_write_str(writer, label->value);
    } else if (value.type == WEIR_TYPE_BOOL) {
        weir_write_text(writer, value.word.integer != 0 ? "true" : "false");
    } else if (value.type == WEIR_TYPE_DOUBLE) {
        weir_write(writer, number, weir_format_double(value.word.real, number));
    } else if (value.type > WEIR_TYPE_EMPTY && value.type < WEIR_TYPE_STRING) {
        weir_write(writer, number, weir_format_i64(value.word.integer, number));
    } else {
        char *room = weir_writer_reserve(writer, 2 * label->value.len);
        if (room == NULL) return;
        weir_hex_encode(label->value, room);
        writer->len += 2 * label->value.len;
    }
}

static WEIR_ALWAYS_INLINE weir_label label_of(const weir_attributes *all, uint32_t i)
{
    return weir_label_at(weir_value_str(weir_vector_row(&all->keys, i)), &all->values, i);
}

/* False if it finds that the attributes are not in the order of their rows. */
static bool take_in_order(weir_attributes all, uint32_t rows, weir_row_labels out)
{
    uint32_t row = 0;
    for (uint32_t i = 0; i < all.rows.count; i++) {
        uint32_t parent = all.rows.parents[i];
        if (parent < row) return false;
        while (row < parent)
            out.starts[++row] = i;
        out.labels[i] = label_of(&all, i);
    }
    while (row < rows)
        out.starts[++row] = all.rows.count;
    return true;
}

/* A counting sort, which keeps each row's attributes in their order. */
static void sort_by_row(weir_attributes all, uint32_t rows, weir_row_labels out)
{
    uint32_t *next = out.starts + 1;
    memset(next, 0, ((size_t)rows + 1) * sizeof *next);
    for (uint32_t i = 0; i < all.rows.count; i++)
        next[all.rows.parents[i] + 1]++;
    for (uint32_t row = 0; row < rows; row++)
        next[row + 1] += next[row];
    for (uint32_t i = 0; i < all.rows.count; i++)
        out.labels[next[all.rows.parents[i]]++] = label_of(&all, i);
}

weir_status weir_row_labels_read(weir_batch *batch, weir_level level, uint32_t rows,
                                 weir_arena *arena, weir_row_labels *out, weir_error *err)
{
    weir_attributes all;
    WEIR_TRY(weir_batch_attributes(batch, level, arena, &all, err));
    out->labels = WEIR_ARENA_ARRAY(arena, weir_label, all.rows.count);
    out->starts = WEIR_ARENA_ARRAY(arena, uint32_t, (size_t)rows + 2);
    if (out->labels == NULL || out->starts == NULL) return weir_fail_memory(err);
    out->starts[0] = 0;
    if (!take_in_order(all, rows, *out)) sort_by_row(all, rows, *out);
    return WEIR_OK;
}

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
    for (weir_value item; weir_array_next(&items, &item);)
        if (item.type == WEIR_TYPE_STRING) weir_sketch_nominate(*out, weir_value_str(item));
    return WEIR_OK;
}

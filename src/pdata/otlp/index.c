#include "pdata/otlp/internal.h"

/* Where each tier's rows are found. */
static const struct tier_source {
    uint8_t parent;
    uint8_t number; /* In the parent's message. For data and exemplars, that of a gauge's. */
    uint8_t signal; /* The only one that has the tier, or WEIR_SIGNAL_COUNT for all. */
} sources[WEIR_OTLP_TIER_COUNT] = {
    [WEIR_LEVEL_RESOURCE] = {0, WEIR_REQUEST_RESOURCES, WEIR_SIGNAL_COUNT},
    [WEIR_LEVEL_SCOPE] = {WEIR_LEVEL_RESOURCE, WEIR_RESOURCE_GROUP_SCOPES, WEIR_SIGNAL_COUNT},
    [WEIR_LEVEL_RECORD] = {WEIR_LEVEL_SCOPE, WEIR_SCOPE_GROUP_RECORDS, WEIR_SIGNAL_COUNT},
    [WEIR_LEVEL_EVENT] = {WEIR_LEVEL_RECORD, WEIR_SPAN_EVENTS, WEIR_TRACES},
    [WEIR_LEVEL_LINK] = {WEIR_LEVEL_RECORD, WEIR_SPAN_LINKS, WEIR_TRACES},
    [WEIR_OTLP_TIER_DATA] = {WEIR_LEVEL_RECORD, WEIR_METRIC_DATA_GAUGE, WEIR_METRICS},
    [WEIR_LEVEL_POINT] = {WEIR_OTLP_TIER_DATA, WEIR_DATA_POINTS, WEIR_METRICS},
    [WEIR_LEVEL_EXEMPLAR] = {WEIR_LEVEL_POINT, WEIR_NUMBER_POINT_EXEMPLARS, WEIR_METRICS},
};

weir_otlp_descent weir_otlp_descent_to(weir_level level)
{
    weir_otlp_descent descent = {.cursors = {{level}}};
    for (unsigned tier = level; tier != WEIR_LEVEL_RESOURCE; tier = sources[tier].parent)
        descent.cursors[++descent.top].tier = sources[tier].parent;
    return descent;
}

typedef struct builder {
    weir_otlp_batch *batch;
    weir_otlp_tier *tier;
    size_t capacity;
} builder;

static bool reserve(builder *b, size_t count)
{
    weir_pool *pool = b->batch->base.pool;
    weir_otlp_row *rows = weir_realloc(pool, b->tier->rows, count * sizeof *rows);
    if (rows == NULL) return false;
    b->tier->rows = rows;
    uint32_t *parents = weir_realloc(pool, b->tier->parents, count * sizeof *parents);
    if (parents == NULL) return false;
    b->tier->parents = parents;
    b->capacity = count;
    return true;
}

static WEIR_ALWAYS_INLINE bool add_row(builder *b, uint32_t parent, const char *start,
                                       weir_str content)
{
    weir_otlp_tier *tier = b->tier;
    if (WEIR_UNLIKELY(tier->count == b->capacity) && !reserve(b, 2 * b->capacity + 1)) return false;
    const char *base = b->batch->bytes.ptr;
    uint32_t offset = (uint32_t)(content.ptr - base);
    tier->rows[tier->count] =
        (weir_otlp_row){(uint32_t)(start - base), offset, offset + (uint32_t)content.len};
    tier->parents[tier->count++] = parent;
    return true;
}

/* Each row is found only from the one before, so the walk would wait out every cache miss. */
static WEIR_ALWAYS_INLINE void prefetch_ahead(const char *at, const char *end)
{
    enum { LINE_BYTES = 64, AHEAD_BYTES = 32 * LINE_BYTES, TYPICAL_ROW_BYTES = 4 * LINE_BYTES };
    if (end - at < AHEAD_BYTES + TYPICAL_ROW_BYTES) return;
    for (int offset = 0; offset < TYPICAL_ROW_BYTES; offset += LINE_BYTES)
        __builtin_prefetch(at + AHEAD_BYTES + offset);
}

static bool add_children(builder *b, uint32_t parent, weir_str bytes, uint32_t number)
{
    for (const char *at = bytes.ptr, *end = at + bytes.len; at < end;) {
        const char *start = at;
        weir_pb_field field;
        at = weir_otlp_read(at, &field);
        prefetch_ahead(at, end);
        if (field.tag == WEIR_PB_TAG(number, WEIR_PB_BYTES) &&
            !add_row(b, parent, start, field.bytes))
            return false;
    }
    return true;
}

static bool add_data(builder *b, uint32_t parent, weir_str metric)
{
    const weir_otlp_message *message = b->batch->tiers[WEIR_LEVEL_RECORD].message;
    for (const char *at = metric.ptr, *end = at + metric.len; at < end;) {
        const char *start = at;
        weir_pb_field field;
        at = weir_otlp_read(at, &field);
        if (weir_otlp_field_of(message, field.tag)->label == WEIR_OTLP_ONEOF)
            return add_row(b, parent, start, field.bytes);
    }
    return add_row(b, parent, metric.ptr, weir_str_head(metric, 0));
}

static bool build(weir_otlp_batch *batch, unsigned tier)
{
    enum { FIRST_CAPACITY = 16 };
    struct tier_source source = sources[tier];
    builder b = {batch, &batch->tiers[tier]};
    b.tier->count = 0;
    size_t expected = tier == WEIR_LEVEL_POINT ? batch->base.items
                      : tier == WEIR_LEVEL_RECORD || tier == WEIR_OTLP_TIER_DATA
                          ? batch->base.records
                          : FIRST_CAPACITY;
    if (!reserve(&b, expected)) return false;

    const weir_otlp_tier *above = &batch->tiers[source.parent];
    if (tier == WEIR_LEVEL_RESOURCE) {
        b.tier->message = weir_otlp_request(batch->base.signal)->fields[source.number].message;
        return add_children(&b, 0, weir_slice_str(batch->bytes), source.number);
    }
    b.tier->message = above->message->fields[source.number].message;
    for (uint32_t parent = 0; parent < above->count; parent++) {
        weir_str bytes = weir_otlp_row_bytes(batch, source.parent, parent);
        if (tier == WEIR_LEVEL_EXEMPLAR)
            source.number = weir_otlp_row_message(batch, WEIR_LEVEL_POINT, parent)->exemplars;
        if (!(tier == WEIR_OTLP_TIER_DATA ? add_data(&b, parent, bytes)
                                          : add_children(&b, parent, bytes, source.number)))
            return false;
    }
    return true;
}

weir_status weir_otlp_index(weir_otlp_batch *batch, unsigned tier, weir_error *err)
{
    struct tier_source source = sources[tier];
    bool exists = source.signal == WEIR_SIGNAL_COUNT || source.signal == batch->base.signal;
    if (tier == WEIR_LEVEL_EXEMPLAR && batch->base.lacks_exemplars) exists = false;
    if (batch->tiers[tier].built || !exists) return WEIR_OK;
    WEIR_TRY(tier == WEIR_LEVEL_RESOURCE ? weir_otlp_batch_join(&batch->base, err)
                                         : weir_otlp_index(batch, source.parent, err));
    if (!build(batch, tier)) return weir_fail_memory(err);
    batch->tiers[tier].built = true;
    return WEIR_OK;
}

/* Goes down only through the fields that lead to items. */
static void count_within(const weir_otlp_message *message, weir_str bytes, uint32_t *records,
                         uint32_t *items)
{
    for (const char *at = bytes.ptr, *end = at + bytes.len; at < end;) {
        weir_pb_field field;
        at = weir_otlp_read(at, &field);
        const weir_otlp_field *known = weir_otlp_field_of(message, field.tag);
        const weir_otlp_message *inner = known->message;
        if (inner == NULL || inner == &weir_otlp_key_value || known->label == WEIR_OTLP_SINGLE)
            continue;
        *records += inner->is_record;
        *items += inner->is_item;
        if (!inner->is_item) count_within(inner, field.bytes, records, items);
    }
}

void weir_otlp_count(weir_signal signal, weir_str request, uint32_t *records, uint32_t *items)
{
    *records = *items = 0;
    count_within(weir_otlp_request(signal), request, records, items);
}

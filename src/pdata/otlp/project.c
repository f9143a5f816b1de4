/* Reads fields into vectors. A row's walk decodes only what is wanted, and stops when it has all
 * of that, which plain bytes allow: a field that was found will not come again. */
#include "pdata/otlp/internal.h"

#define BIT(field) WEIR_FIELD_BIT(WEIR_FIELD_##field)

/* The type of each field that has a value even when it is not on the wire. */
static const uint8_t type_when_unset[WEIR_FIELD_COUNT] = {
    [WEIR_FIELD_DROPPED_ATTRIBUTES] = WEIR_TYPE_INT,
    [WEIR_FIELD_DROPPED_EVENTS] = WEIR_TYPE_INT,
    [WEIR_FIELD_DROPPED_LINKS] = WEIR_TYPE_INT,
    [WEIR_FIELD_METRIC_TYPE] = WEIR_TYPE_INT,
    [WEIR_FIELD_TIME] = WEIR_TYPE_TIMESTAMP,
    [WEIR_FIELD_OBSERVED_TIME] = WEIR_TYPE_TIMESTAMP,
    [WEIR_FIELD_START_TIME] = WEIR_TYPE_TIMESTAMP,
    [WEIR_FIELD_DURATION] = WEIR_TYPE_DURATION,
    [WEIR_FIELD_BODY] = WEIR_TYPE_EMPTY,
};

typedef struct wanted_key {
    weir_str key;
    weir_vector *vector;
} wanted_key;

/* One pass over one level. */
typedef struct projection {
    uint32_t wanted;
    weir_vector *vectors[WEIR_FIELD_COUNT];
    wanted_key *keys;
    size_t key_count;
    uint64_t key_lengths;
} projection;

static WEIR_ALWAYS_INLINE void store_attribute(const projection *p, uint32_t row,
                                               weir_str key_value)
{
    weir_str key = weir_otlp_key(key_value);
    for (size_t i = 0; i < p->key_count; i++)
        if (weir_str_equal(key, p->keys[i].key))
            weir_vector_set(p->keys[i].vector, row, weir_key_value_read(key_value, &key));
}

static void store_span_time(const projection *p, uint32_t row, weir_pb_field field)
{
    bool is_start = field.tag >> 3 == WEIR_SPAN_START_TIME;
    if (is_start && (p->wanted & BIT(START_TIME)))
        p->vectors[WEIR_FIELD_START_TIME]->words[row].integer = (int64_t)field.value;
    if (p->wanted & BIT(DURATION)) {
        int64_t *duration = &p->vectors[WEIR_FIELD_DURATION]->words[row].integer;
        *duration = (int64_t)((uint64_t)*duration + (is_start ? 0 - field.value : field.value));
    }
}

static void store_metric_type(const projection *p, uint32_t row, weir_metric_type type)
{
    if (p->wanted & BIT(METRIC_TYPE)) p->vectors[WEIR_FIELD_METRIC_TYPE]->words[row].integer = type;
    if ((p->wanted & BIT(IS_MONOTONIC)) && type == WEIR_METRIC_SUM)
        p->vectors[WEIR_FIELD_IS_MONOTONIC]->types[row] = WEIR_TYPE_BOOL;
}

/* A default is not stored, since the vector already says what an unset field reads as. */
static WEIR_ALWAYS_INLINE void store(weir_vector *vector, uint32_t row,
                                     const weir_otlp_field *known, weir_pb_field field)
{
    weir_value value;
    if (known->kind == WEIR_OTLP_STRING) {
        if (field.bytes.len == 0) return;
        value = weir_value_bytes(WEIR_TYPE_STRING, field.bytes);
    } else if (known->kind == WEIR_OTLP_MESSAGE) {
        value = weir_any_value_read(field.bytes);
    } else if (known->kind >= WEIR_OTLP_TRACE_ID) {
        if (!weir_otlp_id_is_set(known->kind, field.bytes)) return;
        value = weir_value_bytes(WEIR_TYPE_BYTES, field.bytes);
    } else {
        uint64_t bits = weir_otlp_decode(known->kind, field.value);
        if (bits == 0 && known->label == WEIR_OTLP_SINGLE) return;
        weir_type type = known->kind == WEIR_OTLP_FIXED64  ? WEIR_TYPE_TIMESTAMP
                         : known->kind == WEIR_OTLP_DOUBLE ? WEIR_TYPE_DOUBLE
                         : known->kind == WEIR_OTLP_BOOL   ? WEIR_TYPE_BOOL
                                                           : WEIR_TYPE_INT;
        value = weir_value_integer(type, (int64_t)bits);
    }
    weir_vector_set(vector, row, value);
}

static void walk_part(const projection *p, uint32_t row, const weir_otlp_field *part,
                      weir_str bytes);

static WEIR_ALWAYS_INLINE void walk(const projection *p, uint32_t row,
                                    const weir_otlp_message *message, weir_str bytes,
                                    uint32_t wanted)
{
    for (const char *at = bytes.ptr, *end = at + bytes.len; at < end;) {
        weir_pb_field field;
        at = weir_otlp_read(at, &field);
        const weir_otlp_field *known = weir_otlp_field_of(message, field.tag);
        if ((known->serves & wanted) == 0) {
            if (known->label != WEIR_OTLP_REPEATED) continue;
            while (at < end && weir_otlp_is_short(at, known->tag))
                at += 2 + (uint8_t)at[1];
        } else if (known->message == &weir_otlp_key_value) {
            store_attribute(p, row, field.bytes);
            at = weir_otlp_skip_attributes(at, end, message->attributes, p->key_lengths);
        } else if (known->serves == WEIR_OTLP_SPAN_TIMES) {
            store_span_time(p, row, field);
        } else {
            if (weir_otlp_is_part(known))
                walk_part(p, row, known, field.bytes);
            else
                store(p->vectors[__builtin_ctz(known->serves)], row, known, field);
            wanted &= ~known->serves;
            if (wanted == 0) return;
        }
    }
}

static void walk_part(const projection *p, uint32_t row, const weir_otlp_field *part,
                      weir_str bytes)
{
    if (part->serves & BIT(METRIC_TYPE)) store_metric_type(p, row, part->message->metric_type);
    uint32_t wanted = p->wanted & part->serves & ~BIT(METRIC_TYPE);
    if (wanted != 0) walk(p, row, part->message, bytes, wanted);
}

static WEIR_NOINLINE void walk_rows(const projection *shared, const weir_otlp_batch *batch,
                                    weir_level level)
{
    enum { PREFETCH_ROWS = 8 };
    /* Copies, since a store to a vector's bytes could otherwise alias them and force a reload. */
    const weir_otlp_tier tier = batch->tiers[level];
    const char *bytes = batch->bytes.ptr;
    const uint32_t wanted = shared->wanted;
    for (uint32_t row = 0; row < tier.count; row++) {
        __builtin_prefetch(bytes +
                           tier.rows[WEIR_MIN(row + PREFETCH_ROWS, tier.count - 1)].content);
        weir_otlp_row at = tier.rows[row];
        const weir_otlp_message *message =
            level == WEIR_LEVEL_POINT ? weir_otlp_row_message(batch, level, row) : tier.message;
        walk(shared, row, message, (weir_str){bytes + at.content, at.end - at.content}, wanted);
    }
}

static uint32_t fields_served(const weir_otlp_message *message)
{
    uint32_t served = 0;
    for (unsigned number = 1; message != NULL && number <= WEIR_OTLP_MAX_NUMBER; number++)
        served |= message->fields[number].serves;
    return served;
}

static weir_status project_level(weir_otlp_batch *batch, weir_level level, const weir_path *paths,
                                 size_t count, weir_arena *arena, weir_vector *out, weir_error *err)
{
    WEIR_TRY(weir_otlp_index(batch, level, err));
    const weir_otlp_tier *tier = &batch->tiers[level];
    uint32_t served = fields_served(tier->message);
    projection p = {.keys = WEIR_ARENA_ARRAY(arena, wanted_key, count)};
    if (p.keys == NULL) return weir_fail_memory(err);

    for (size_t i = 0; i < count; i++) {
        weir_field field = paths[i].field;
        if (paths[i].level != level) continue;
        if (p.vectors[field] != NULL) {
            out[i] = *p.vectors[field];
            continue;
        }
        if (!weir_vector_create(arena, tier->count, &out[i])) return weir_fail_memory(err);
        if ((served & WEIR_FIELD_BIT(field)) == 0) continue;
        p.wanted |= WEIR_FIELD_BIT(field);
        if (field == WEIR_FIELD_ATTRIBUTE) {
            p.keys[p.key_count++] = (wanted_key){paths[i].key, &out[i]};
            p.key_lengths |= weir_otlp_length_bit(paths[i].key.len);
        } else {
            p.vectors[field] = &out[i];
        }
        if (type_when_unset[field] != WEIR_TYPE_MISSING)
            memset(out[i].types, type_when_unset[field], tier->count);
    }
    if (p.wanted != 0) walk_rows(&p, batch, level);
    return WEIR_OK;
}

weir_status weir_otlp_project(weir_batch *batch, const weir_path *paths, size_t count,
                              weir_arena *arena, weir_vector *out, weir_error *err)
{
    uint32_t levels_done = 0;
    for (size_t i = 0; i < count; i++) {
        weir_level level = paths[i].level;
        if (levels_done >> level & 1) continue;
        levels_done |= 1u << level;
        WEIR_TRY(project_level(weir_otlp_batch_of(batch), level, paths + i, count - i, arena,
                               out + i, err));
    }
    return WEIR_OK;
}

/* Counts a row's attributes in `out->rows.count`, and stores them too if there is a `parents`. */
static void gather_attributes(const weir_otlp_message *message, weir_str bytes, uint32_t row,
                              uint32_t *parents, weir_attributes *out)
{
    for (const char *at = bytes.ptr, *end = at + bytes.len; at < end;) {
        weir_pb_field field;
        at = weir_otlp_read(at, &field);
        const weir_otlp_field *known = weir_otlp_field_of(message, field.tag);
        if ((known->serves & BIT(ATTRIBUTE)) == 0) continue;
        if (weir_otlp_is_part(known)) {
            gather_attributes(known->message, field.bytes, row, parents, out);
            return;
        }
        uint32_t entry = out->rows.count++;
        if (parents == NULL) continue;
        weir_str key;
        weir_vector_set(&out->values, entry, weir_key_value_read(field.bytes, &key));
        weir_vector_set(&out->keys, entry, weir_value_bytes(WEIR_TYPE_STRING, key));
        parents[entry] = row;
    }
}

static void gather_level(const weir_otlp_batch *batch, weir_level level, uint32_t *parents,
                         weir_attributes *out)
{
    out->rows = (weir_rows){0, parents};
    for (uint32_t row = 0; row < batch->tiers[level].count; row++)
        gather_attributes(weir_otlp_row_message(batch, level, row),
                          weir_otlp_row_bytes(batch, level, row), row, parents, out);
}

weir_status weir_otlp_attributes(weir_batch *base, weir_level level, weir_arena *arena,
                                 weir_attributes *out, weir_error *err)
{
    weir_otlp_batch *batch = weir_otlp_batch_of(base);
    WEIR_TRY(weir_otlp_index(batch, level, err));
    gather_level(batch, level, NULL, out);
    uint32_t count = out->rows.count, *parents = WEIR_ARENA_ARRAY(arena, uint32_t, count);
    if (parents == NULL || !weir_vector_create(arena, count, &out->keys) ||
        !weir_vector_create(arena, count, &out->values))
        return weir_fail_memory(err);
    gather_level(batch, level, parents, out);
    return WEIR_OK;
}

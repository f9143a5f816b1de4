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

/* Nearly every attribute is a short key, and then a short string or a small integer. */
static WEIR_ALWAYS_INLINE weir_value read_attribute(weir_str key_value, weir_str *key)
{
    const char *at = key_value.ptr;
    if (key_value.len >= 2 &&
        weir_otlp_is_short(at, WEIR_PB_TAG(WEIR_KEY_VALUE_KEY, WEIR_PB_BYTES))) {
        *key = (weir_str){at + 2, (uint8_t)at[1]};
        const char *value = key->ptr + key->len;
        size_t left = key_value.len - 2 - key->len;
        if (left >= 4 &&
            weir_otlp_is_short(value, WEIR_PB_TAG(WEIR_KEY_VALUE_VALUE, WEIR_PB_BYTES)) &&
            (uint8_t)value[1] == left - 2) {
            weir_pb_field field;
            if (weir_otlp_is_short(value + 2, WEIR_PB_TAG(WEIR_ANY_STRING, WEIR_PB_BYTES)))
                return weir_value_bytes(WEIR_TYPE_STRING, (weir_str){value + 4, (uint8_t)value[3]});
            if (value[2] == WEIR_PB_TAG(WEIR_ANY_INT, WEIR_PB_VARINT)) {
                weir_otlp_read(value + 2, &field);
                return weir_value_integer(WEIR_TYPE_INT, (int64_t)field.value);
            }
        }
    }
    return weir_key_value_read(key_value, key);
}

static WEIR_ALWAYS_INLINE void store_attribute(const projection *p, uint32_t row,
                                               weir_str key_value)
{
    weir_str key = weir_otlp_key(key_value);
    for (size_t i = 0; i < p->key_count; i++)
        if (weir_str_equal(key, p->keys[i].key))
            weir_vector_set(p->keys[i].vector, row, read_attribute(key_value, &key));
}

static void store_span_time(const projection *p, uint32_t row, uint32_t tag, uint64_t time_ns)
{
    bool is_start = tag >> 3 == WEIR_SPAN_START_TIME;
    if (is_start && (p->wanted & BIT(START_TIME)))
        p->vectors[WEIR_FIELD_START_TIME]->words[row].integer = (int64_t)time_ns;
    if (p->wanted & BIT(DURATION)) {
        int64_t *duration = &p->vectors[WEIR_FIELD_DURATION]->words[row].integer;
        *duration = (int64_t)((uint64_t)*duration + (is_start ? 0 - time_ns : time_ns));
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
                                     const weir_otlp_field *known, weir_str bytes, uint64_t number)
{
    weir_value value;
    if (known->kind == WEIR_OTLP_STRING) {
        if (bytes.len == 0) return;
        value = weir_value_bytes(WEIR_TYPE_STRING, bytes);
    } else if (known->kind == WEIR_OTLP_MESSAGE) {
        value = weir_any_value_read(bytes);
    } else if (known->kind >= WEIR_OTLP_TRACE_ID) {
        if (!weir_otlp_id_is_set(known->kind, bytes)) return;
        value = weir_value_bytes(WEIR_TYPE_BYTES, bytes);
    } else {
        uint64_t bits = weir_otlp_decode(known->kind, number);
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

/* A set with the number of each field that serves a wanted one, and all that need a longer tag. */
static uint32_t numbers_serving(const weir_otlp_message *message, uint32_t wanted)
{
    uint32_t numbers = UINT32_MAX << 16;
    for (unsigned number = 1; number < 16; number++)
        numbers |= (uint32_t)((message->fields[number].serves & wanted) != 0) << number;
    return numbers;
}

/* Passes over short fields that have none of those numbers. */
static WEIR_ALWAYS_INLINE const char *skip_others(const char *at, const char *end, uint32_t numbers)
{
    while (at < end && (numbers >> ((uint8_t)*at >> 3) & 1) == 0) {
        weir_pb_type type = *at & 7;
        if (type == WEIR_PB_FIXED64)
            at += 1 + sizeof(uint64_t);
        else if (type == WEIR_PB_FIXED32 || (uint8_t)at[1] >= 0x80)
            break;
        else if (type == WEIR_PB_BYTES)
            at += 2 + (uint8_t)at[1];
        else
            at += 2;
    }
    return at;
}

/* `numbers` must include those that serve `wanted`. */
static WEIR_ALWAYS_INLINE void walk(const projection *p, uint32_t row,
                                    const weir_otlp_message *message, weir_str bytes,
                                    uint32_t wanted, uint32_t numbers)
{
    for (const char *at = bytes.ptr, *end = at + bytes.len;
         (at = skip_others(at, end, numbers)) < end;) {
        weir_pb_field field;
        at = weir_otlp_read(at, &field);
        const weir_otlp_field *known = weir_otlp_field_of(message, field.tag);
        if ((known->serves & wanted) == 0) continue;
        if (known->message == &weir_otlp_key_value) {
            store_attribute(p, row, field.bytes);
            at = weir_otlp_skip_attributes(at, end, message->attributes, p->key_lengths);
        } else if (known->serves == WEIR_OTLP_SPAN_TIMES) {
            store_span_time(p, row, field.tag, field.value);
        } else {
            if (weir_otlp_is_part(known))
                walk_part(p, row, known, field.bytes);
            else
                store(p->vectors[__builtin_ctz(known->serves)], row, known, field.bytes,
                      field.value);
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
    if (wanted == 0) return;
    enum { LONG_PART_BYTES = 128 }; /* In a shorter one, the set would cost more than it saves. */
    walk(p, row, part->message, bytes, wanted,
         bytes.len < LONG_PART_BYTES ? UINT32_MAX : numbers_serving(part->message, wanted));
}

/* Only a point's message varies, and that with its parent. `last` is that of the row before. */
static WEIR_ALWAYS_INLINE const weir_otlp_message *message_of(const weir_otlp_batch *batch,
                                                              weir_level level,
                                                              const uint32_t *parents, uint32_t row,
                                                              const weir_otlp_message *last)
{
    bool same = row > 0 && (level != WEIR_LEVEL_POINT || parents[row] == parents[row - 1]);
    return same ? last : weir_otlp_row_message(batch, level, row);
}

/* Walks the rows from `row` up to `end`, which are all of one message. */
static WEIR_NOINLINE void walk_rows(const projection *p, const weir_otlp_batch *batch,
                                    weir_level level, uint32_t row, uint32_t end)
{
    /* Copies, since a store to a vector's bytes could otherwise alias them and force a reload. */
    const weir_otlp_row *rows = batch->tiers[level].rows;
    const char *bytes = batch->bytes.ptr;
    const weir_otlp_message *message = weir_otlp_row_message(batch, level, row);
    const uint32_t wanted = p->wanted, numbers = numbers_serving(message, wanted);
    for (; row < end; row++) {
        weir_str content = {bytes + rows[row].content, rows[row].end - rows[row].content};
        walk(p, row, message, content, wanted, numbers);
    }
}

static void walk_level(const projection *p, const weir_otlp_batch *batch, weir_level level)
{
    const weir_otlp_tier *tier = &batch->tiers[level];
    for (uint32_t first = 0, end; first < tier->count; first = end) {
        const weir_otlp_message *message = weir_otlp_row_message(batch, level, first);
        end = level == WEIR_LEVEL_POINT ? first + 1 : tier->count;
        while (end < tier->count &&
               message_of(batch, level, tier->parents, end, message) == message)
            end++;
        walk_rows(p, batch, level, first, end);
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
    if (p.wanted != 0) walk_level(&p, batch, level);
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

/* Where the attributes of a level are going. Those that find no room are only counted. */
typedef struct gathering {
    uint32_t count, room, *parents;
    weir_vector keys, values;
} gathering;

static WEIR_ALWAYS_INLINE void gather_attribute(gathering *g, weir_str key_value, uint32_t row)
{
    uint32_t entry = g->count++;
    if (entry >= g->room) return;
    weir_str key;
    weir_vector_set(&g->values, entry, read_attribute(key_value, &key));
    weir_vector_set(&g->keys, entry, weir_value_bytes(WEIR_TYPE_STRING, key));
    g->parents[entry] = row;
}

static WEIR_ALWAYS_INLINE void gather_row(gathering *g, const weir_otlp_message *message,
                                          weir_str bytes, uint32_t row)
{
    for (const char *at = bytes.ptr, *end = at + bytes.len; at < end;) {
        weir_pb_field field;
        at = weir_otlp_read(at, &field);
        const weir_otlp_field *known = weir_otlp_field_of(message, field.tag);
        if ((known->serves & BIT(ATTRIBUTE)) == 0) continue;
        if (weir_otlp_is_part(known)) { /* All of them are in there. */
            message = known->message;
            at = field.bytes.ptr;
            end = at + field.bytes.len;
            continue;
        }
        gather_attribute(g, field.bytes, row);
        for (; at < end && weir_otlp_is_short(at, field.tag); at += 2 + (uint8_t)at[1])
            gather_attribute(g, (weir_str){at + 2, (uint8_t)at[1]}, row);
    }
}

/* It works on a copy, which no store to a vector's bytes can alias. Returns the count. */
static WEIR_ALWAYS_INLINE uint32_t gather_level(const weir_otlp_batch *batch, weir_level level,
                                                gathering g)
{
    const weir_otlp_tier tier = batch->tiers[level];
    const char *bytes = batch->bytes.ptr;
    const weir_otlp_message *message = NULL;
    for (uint32_t row = 0; row < tier.count; row++) {
        weir_otlp_row at = tier.rows[row];
        message = message_of(batch, level, tier.parents, row, message);
        gather_row(&g, message, (weir_str){bytes + at.content, at.end - at.content}, row);
    }
    return g.count;
}

/* A little more than the level has, if its rows are like a few that are spread over it. No
 * attribute takes less than two bytes. */
static uint32_t guess_count(const weir_otlp_batch *batch, weir_level level)
{
    enum { SAMPLES = 16 };
    uint32_t rows = batch->tiers[level].count, step = rows / SAMPLES + 1;
    gathering g = {0};
    for (uint32_t row = 0; row < rows; row += step)
        gather_row(&g, weir_otlp_row_message(batch, level, row),
                   weir_otlp_row_bytes(batch, level, row), row);
    uint64_t guess = (uint64_t)g.count * step;
    return (uint32_t)WEIR_MIN(guess + guess / 8, batch->bytes.len / 2);
}

/* Counting first would take a pass of its own. That is spent only when the guess is too low. */
weir_status weir_otlp_attributes(weir_batch *base, weir_level level, weir_arena *arena,
                                 weir_attributes *out, weir_error *err)
{
    weir_otlp_batch *batch = weir_otlp_batch_of(base);
    WEIR_TRY(weir_otlp_index(batch, level, err));
    uint32_t room, count = guess_count(batch, level);
    do {
        room = count;
        uint32_t *parents = WEIR_ARENA_ARRAY(arena, uint32_t, room);
        if (parents == NULL || !weir_vector_create(arena, room, &out->keys) ||
            !weir_vector_create(arena, room, &out->values))
            return weir_fail_memory(err);
        count = gather_level(batch, level, (gathering){0, room, parents, out->keys, out->values});
        out->rows = (weir_rows){count, parents};
    } while (count > room);
    out->keys.rows = out->keys.size = out->values.rows = out->values.size = count;
    return WEIR_OK;
}

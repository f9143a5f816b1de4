#include "nodes/exporters/kafka/partition.h"

#include "base/hash.h"

/* The partition of each row of a level. */
typedef struct placed_rows {
    weir_level level;
    uint32_t count;
    uint32_t *partitions;
} placed_rows;

static uint64_t hash_bytes(weir_str bytes, uint64_t after)
{
    return XXH3_64bits_withSeed(bytes.ptr, bytes.len, after);
}

static uint64_t hash_value(weir_value value, uint64_t after)
{
    if (value.type >= WEIR_TYPE_STRING) return hash_bytes(weir_value_str(value), after);
    int64_t word = value.type > WEIR_TYPE_EMPTY ? value.word.integer : 0;
    return hash_bytes((weir_str){(const char *)&word, sizeof word}, after);
}

/* Pairs are added up, here and for resources, so that their order does not matter. */
static uint32_t place_headers(const weir_captured *headers, uint32_t partition_count)
{
    if (headers == NULL) return WEIR_ANY_PARTITION;
    uint64_t sum = 0;
    for (size_t i = 0; i < headers->count; i++)
        sum += hash_bytes(headers->items[i].value, hash_bytes(headers->items[i].name, 0));
    return (uint32_t)(sum % partition_count);
}

static weir_status place_resources(weir_batch *batch, uint32_t partition_count, weir_arena *arena,
                                   placed_rows *out, weir_error *err)
{
    weir_rows resources, scopes, records;
    weir_attributes attributes;
    WEIR_TRY(weir_batch_rows(batch, WEIR_LEVEL_RESOURCE, arena, &resources, err));
    WEIR_TRY(weir_batch_rows(batch, WEIR_LEVEL_SCOPE, arena, &scopes, err));
    WEIR_TRY(weir_batch_rows(batch, WEIR_LEVEL_RECORD, arena, &records, err));
    WEIR_TRY(weir_batch_attributes(batch, WEIR_LEVEL_RESOURCE, arena, &attributes, err));
    uint64_t *sums = weir_arena_zeroed(arena, resources.count, sizeof *sums);
    uint32_t *partitions = WEIR_ARENA_ARRAY(arena, uint32_t, records.count);
    if (sums == NULL || partitions == NULL) return weir_fail_memory(err);

    for (uint32_t row = 0; row < attributes.rows.count; row++) {
        uint64_t key = hash_bytes(weir_value_str(weir_vector_row(&attributes.keys, row)), 0);
        sums[attributes.rows.parents[row]] +=
            hash_value(weir_vector_row(&attributes.values, row), key);
    }
    for (uint32_t row = 0; row < resources.count; row++)
        sums[row] %= partition_count;
    for (uint32_t row = 0; row < records.count; row++)
        partitions[row] = (uint32_t)sums[scopes.parents[records.parents[row]]];
    *out = (placed_rows){WEIR_LEVEL_RECORD, records.count, partitions};
    return WEIR_OK;
}

static weir_status place_keys(weir_partitioner partitioner, weir_batch *batch,
                              uint32_t partition_count, weir_arena *arena, placed_rows *out,
                              weir_error *err)
{
    static const weir_path trace_id = {WEIR_LEVEL_RECORD, WEIR_FIELD_TRACE_ID};
    weir_vector keys;
    WEIR_TRY(partitioner.by == WEIR_PARTITION_BY_TRACE
                 ? weir_batch_project(batch, &trace_id, 1, arena, &keys, err)
                 : weir_opl_evaluate(partitioner.key, batch, arena, &keys, err));
    uint32_t *partitions = WEIR_ARENA_ARRAY(arena, uint32_t, keys.rows);
    if (partitions == NULL) return weir_fail_memory(err);
    for (uint32_t row = 0; row < keys.rows; row++) {
        weir_value key = weir_vector_row(&keys, row);
        partitions[row] = key.type > WEIR_TYPE_EMPTY
                              ? (uint32_t)(hash_value(key, 0) % partition_count)
                              : WEIR_ANY_PARTITION;
    }
    weir_level level = batch->signal == WEIR_METRICS ? WEIR_LEVEL_POINT : WEIR_LEVEL_RECORD;
    *out = (placed_rows){level, keys.rows, partitions};
    return WEIR_OK;
}

/* Gives keyless rows the first partition that there is, and says whether all now have that one. */
static bool gather(placed_rows rows, uint32_t *first)
{
    *first = WEIR_ANY_PARTITION;
    for (uint32_t row = 0; row < rows.count && *first == WEIR_ANY_PARTITION; row++)
        *first = rows.partitions[row];
    bool together = true;
    for (uint32_t row = 0; row < rows.count; row++) {
        if (rows.partitions[row] == WEIR_ANY_PARTITION) rows.partitions[row] = *first;
        together &= rows.partitions[row] == *first;
    }
    return together;
}

static weir_status cut(weir_batch *batch, placed_rows rows, uint32_t partition_count,
                       weir_arena *arena, weir_placement *out, weir_error *err)
{
    bool *taken = weir_arena_zeroed(arena, partition_count, sizeof *taken);
    uint8_t *mask = WEIR_ARENA_ARRAY(arena, uint8_t, rows.count);
    out->pieces = WEIR_ARENA_ARRAY(arena, weir_batch *, WEIR_MIN(partition_count, rows.count));
    if (taken == NULL || mask == NULL || out->pieces == NULL) return weir_fail_memory(err);

    for (uint32_t first = 0; first < rows.count; first++) {
        uint32_t partition = rows.partitions[first];
        if (taken[partition]) continue;
        taken[partition] = true;
        for (uint32_t row = 0; row < rows.count; row++)
            mask[row] = rows.partitions[row] == partition;
        weir_status status =
            weir_batch_take(batch, rows.level, mask, &out->pieces[out->piece_count], err);
        if (status != WEIR_OK) {
            while (out->piece_count > 0)
                weir_batch_unref(out->pieces[--out->piece_count]);
            return status;
        }
        out->piece_count++;
    }
    return WEIR_OK;
}

weir_status weir_partitioner_place(weir_partitioner partitioner, weir_message message,
                                   uint32_t partition_count, weir_arena *arena, weir_placement *out,
                                   weir_error *err)
{
    *out = (weir_placement){.partition = WEIR_ANY_PARTITION};
    if (partitioner.by == WEIR_PARTITION_ANY) return WEIR_OK;
    if (partitioner.by == WEIR_PARTITION_BY_HEADERS) {
        out->partition =
            place_headers(weir_ticket_origin(message.ticket)->headers, partition_count);
        return WEIR_OK;
    }
    placed_rows rows = {0};
    WEIR_TRY(partitioner.by == WEIR_PARTITION_BY_RESOURCE
                 ? place_resources(message.batch, partition_count, arena, &rows, err)
                 : place_keys(partitioner, message.batch, partition_count, arena, &rows, err));
    if (gather(rows, &out->partition)) return WEIR_OK;
    return cut(message.batch, rows, partition_count, arena, out, err);
}

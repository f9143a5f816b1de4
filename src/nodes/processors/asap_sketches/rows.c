#include "nodes/processors/asap_sketches/rows.h"

#include "base/hash.h"

static weir_status read_column(const weir_asap_rows *rows, weir_level level, weir_field field,
                               weir_vector *out, weir_error *err)
{
    return weir_batch_project(rows->batch, &(weir_path){level, field}, 1, rows->arena, out, err);
}

static weir_status read_structure(weir_asap_rows *rows, weir_error *err)
{
    weir_rows resources, points = {0};
    WEIR_TRY(weir_batch_rows(rows->batch, WEIR_LEVEL_RESOURCE, rows->arena, &resources, err));
    WEIR_TRY(weir_batch_rows(rows->batch, WEIR_LEVEL_SCOPE, rows->arena, &rows->scopes, err));
    WEIR_TRY(weir_batch_rows(rows->batch, WEIR_LEVEL_RECORD, rows->arena, &rows->all_records, err));
    if (rows->level == WEIR_LEVEL_POINT)
        WEIR_TRY(weir_batch_rows(rows->batch, WEIR_LEVEL_POINT, rows->arena, &points, err));
    rows->resource_count = resources.count;
    rows->records = points.parents;
    rows->count = rows->level == WEIR_LEVEL_POINT ? points.count : rows->all_records.count;
    return WEIR_OK;
}

static weir_status read_metrics(weir_asap_rows *rows, weir_error *err)
{
    static const weir_path paths[] = {{WEIR_LEVEL_RECORD, WEIR_FIELD_NAME},
                                      {WEIR_LEVEL_RECORD, WEIR_FIELD_TEMPORALITY}};
    weir_vector columns[WEIR_COUNT_OF(paths)];
    WEIR_TRY(
        weir_batch_project(rows->batch, paths, WEIR_COUNT_OF(paths), rows->arena, columns, err));
    rows->names = columns[0];
    rows->temporalities = columns[1];
    return WEIR_OK;
}

/* All of a row's attributes may make its series, its item, or the stream of a cumulative sum. */
static bool needs_labels(const weir_asap_rows *rows, const weir_node *node)
{
    const weir_asap_config *config = node->config;
    const weir_asap_state *state = node->state;
    for (size_t i = 0; i < state->shard_count; i++) {
        const weir_plan *plan = &state->shards[i]->term->plan;
        if (weir_keeps_all_attributes(config, plan) ||
            (config->item == NULL && weir_sketch_has_frequencies(plan->type)))
            return true;
    }
    for (uint32_t i = 0; config->cumulative_to_delta && i < rows->temporalities.rows; i++)
        if (weir_metric_is_cumulative(rows, i)) return true;
    return false;
}

/* Columns that are read together, in one pass over the batch, and where each is to go. */
typedef struct column_list {
    weir_path *paths;
    weir_vector **targets;
    size_t count;
} column_list;

static void want(column_list *list, weir_path path, weir_vector *target)
{
    list->paths[list->count] = path;
    list->targets[list->count++] = target;
}

static weir_path attribute(const weir_asap_rows *rows, weir_str key)
{
    return (weir_path){rows->level, WEIR_FIELD_ATTRIBUTE, key};
}

enum { MAX_FIELDS = 3 };

static void want_fields(column_list *list, weir_asap_rows *rows)
{
    weir_level level = rows->level;
    if (rows->batch->signal == WEIR_LOGS) {
        want(list, (weir_path){level, WEIR_FIELD_TIME}, &rows->time);
        want(list, (weir_path){level, WEIR_FIELD_OBSERVED_TIME}, &rows->other_time);
        want(list, (weir_path){level, WEIR_FIELD_NAME}, &rows->names);
    } else if (rows->batch->signal == WEIR_TRACES) {
        want(list, (weir_path){level, WEIR_FIELD_START_TIME}, &rows->time);
        want(list, (weir_path){level, WEIR_FIELD_DURATION}, &rows->other_time);
        want(list, (weir_path){level, WEIR_FIELD_NAME}, &rows->names);
    } else {
        want(list, (weir_path){level, WEIR_FIELD_TIME}, &rows->time);
        want(list, (weir_path){level, WEIR_FIELD_VALUE}, &rows->values);
        want(list, attribute(rows, WEIR_STR(WEIR_ATTRIBUTE_ENVELOPE)), &rows->frames);
    }
}

static size_t most_columns(const weir_plan *plan)
{
    return plan->aggregate_by.count + plan->matchers.count;
}

/* False if memory ran out. */
static bool want_plan(column_list *list, const weir_asap_rows *rows, const weir_plan *plan,
                      weir_plan_columns *out)
{
    weir_vector *next = WEIR_ARENA_ARRAY(rows->arena, weir_vector, most_columns(plan));
    if (next == NULL) return false;
    *out = (weir_plan_columns){plan, next, next + plan->aggregate_by.count};
    for (size_t i = 0; i < plan->aggregate_by.count; i++)
        want(list, attribute(rows, plan->kept[i]), next++);
    for (size_t i = 0; i < plan->matchers.count; i++) {
        weir_str name = weir_str_of(plan->matchers.items[i].name);
        if (name.len > 0) want(list, attribute(rows, name), next++);
    }
    return true;
}

/* An expression that only reads an attribute joins the list. Any other is evaluated now. */
static weir_status want_expressions(column_list *list, weir_asap_rows *rows, const weir_node *node,
                                    weir_error *err)
{
    const weir_asap_config *config = node->config;
    const weir_asap_state *state = node->state;
    for (size_t i = 0; i < WEIR_MAX_EXPRESSIONS; i++) {
        if (state->expressions[i] == NULL) continue;
        weir_str key;
        if (weir_opl_is_own_attribute(config->expressions[i], &key))
            want(list, attribute(rows, key), &rows->expressions[i]);
        else
            WEIR_TRY(weir_opl_evaluate(state->expressions[i], rows->batch, rows->arena,
                                       &rows->expressions[i], err));
    }
    return WEIR_OK;
}

/* False if memory ran out. */
static bool pick_label(const weir_asap_rows *rows, weir_str name, weir_vector *out)
{
    /* Copies, since a store to the column's bytes could otherwise alias them and force a reload. */
    const weir_row_labels all = rows->labels;
    weir_vector column;
    if (!weir_vector_create(rows->arena, rows->count, &column)) return false;
    for (uint32_t row = 0; row < column.rows; row++) {
        size_t count;
        const weir_label *labels = weir_labels_of(&all, row, &count);
        const weir_label *label = weir_labels_find(labels, count, name);
        if (label != NULL) weir_vector_set(&column, row, weir_label_value(label));
    }
    *out = column;
    return true;
}

/* Once there are labels, attributes are picked from those and not decoded again. */
static weir_status read_list(weir_asap_rows *rows, const column_list *list, weir_error *err)
{
    column_list rest = {list->paths, list->targets};
    for (size_t i = 0; i < list->count; i++) {
        if (rows->labels.starts == NULL || list->paths[i].field != WEIR_FIELD_ATTRIBUTE)
            want(&rest, list->paths[i], list->targets[i]);
        else if (!pick_label(rows, list->paths[i].key, list->targets[i]))
            return weir_fail_memory(err);
    }
    weir_vector *columns = WEIR_ARENA_ARRAY(rows->arena, weir_vector, rest.count);
    if (columns == NULL) return weir_fail_memory(err);
    WEIR_TRY(weir_batch_project(rows->batch, rest.paths, rest.count, rows->arena, columns, err));
    for (size_t i = 0; i < rest.count; i++)
        *rest.targets[i] = columns[i];
    return WEIR_OK;
}

static weir_status read_columns(weir_asap_rows *rows, const weir_node *node, weir_error *err)
{
    const weir_asap_state *state = node->state;
    size_t most = MAX_FIELDS + WEIR_MAX_EXPRESSIONS;
    for (size_t i = 0; i < state->shard_count; i++)
        most += most_columns(&state->shards[i]->term->plan);
    column_list list = {WEIR_ARENA_ARRAY(rows->arena, weir_path, most),
                        WEIR_ARENA_ARRAY(rows->arena, weir_vector *, most)};
    if (list.paths == NULL || list.targets == NULL) return weir_fail_memory(err);

    want_fields(&list, rows);
    for (size_t i = 0; i < state->shard_count; i++)
        if (!want_plan(&list, rows, &state->shards[i]->term->plan, &rows->by_shard[i]))
            return weir_fail_memory(err);
    WEIR_TRY(want_expressions(&list, rows, node, err));
    return read_list(rows, &list, err);
}

weir_status weir_asap_rows_read(weir_node *node, weir_batch *batch, weir_arena *arena,
                                weir_asap_rows *out, weir_error *err)
{
    *out = (weir_asap_rows){batch, arena,
                            batch->signal == WEIR_METRICS ? WEIR_LEVEL_POINT : WEIR_LEVEL_RECORD};
    WEIR_TRY(read_structure(out, err));
    if (batch->signal == WEIR_METRICS) WEIR_TRY(read_metrics(out, err));
    if (needs_labels(out, node)) WEIR_TRY(weir_asap_rows_read_labels(out, err));
    WEIR_TRY(read_columns(out, node, err));
    return weir_row_labels_read(batch, WEIR_LEVEL_RESOURCE, out->resource_count, arena,
                                &out->resource_labels, err);
}

weir_status weir_asap_rows_read_labels(weir_asap_rows *rows, weir_error *err)
{
    if (rows->labels.starts != NULL) return WEIR_OK;
    return weir_row_labels_read(rows->batch, rows->level, rows->count, rows->arena, &rows->labels,
                                err);
}

static uint64_t unsigned_at(const weir_vector *vector, uint32_t row)
{
    return (uint64_t)weir_vector_row(vector, row).word.integer;
}

/* ---- The identity of a stream of points, as a hash that is carried down the levels ---- */

static uint64_t hash_onto(uint64_t hash, weir_str bytes)
{
    return XXH3_64bits_withSeed(bytes.ptr, bytes.len, hash);
}

static uint64_t hash_text(uint64_t hash, const weir_vector *vector, uint32_t row)
{
    return hash_onto(hash, weir_value_str(weir_vector_row(vector, row)));
}

/* A sum, so that their order does not matter. */
static WEIR_WITH_HASH_INLINED uint64_t hash_labels(uint64_t hash, const weir_row_labels *all,
                                                   uint32_t row)
{
    size_t count;
    const weir_label *labels = weir_labels_of(all, row, &count);
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += hash_onto(weir_hash(labels[i].name) + labels[i].type, labels[i].value);
    return hash_onto(hash, (weir_str){(const char *)&sum, sizeof sum});
}

typedef struct scope_hashes {
    uint64_t *hashes;
    weir_row_labels labels;
} scope_hashes;

static weir_status hash_scopes(const weir_asap_rows *rows, weir_str origin, scope_hashes *out,
                               weir_error *err)
{
    weir_vector names, versions;
    WEIR_TRY(read_column(rows, WEIR_LEVEL_SCOPE, WEIR_FIELD_NAME, &names, err));
    WEIR_TRY(read_column(rows, WEIR_LEVEL_SCOPE, WEIR_FIELD_VERSION, &versions, err));
    WEIR_TRY(weir_row_labels_read(rows->batch, WEIR_LEVEL_SCOPE, rows->scopes.count, rows->arena,
                                  &out->labels, err));
    uint64_t *resources = WEIR_ARENA_ARRAY(rows->arena, uint64_t, rows->resource_count);
    out->hashes = WEIR_ARENA_ARRAY(rows->arena, uint64_t, rows->scopes.count);
    if (resources == NULL || out->hashes == NULL) return weir_fail_memory(err);
    for (uint32_t i = 0; i < rows->resource_count; i++)
        resources[i] = hash_labels(weir_hash(origin), &rows->resource_labels, i);
    for (uint32_t i = 0; i < rows->scopes.count; i++) {
        uint64_t hash = hash_labels(resources[rows->scopes.parents[i]], &out->labels, i);
        out->hashes[i] = hash_text(hash_text(hash, &names, i), &versions, i);
    }
    return WEIR_OK;
}

static uint64_t hash_stream(const weir_asap_rows *rows, const scope_hashes *scopes, uint32_t row)
{
    uint32_t record = rows->records[row];
    uint64_t scope = scopes->hashes[rows->all_records.parents[record]];
    return hash_labels(hash_text(scope, &rows->names, record), &rows->labels, row);
}

weir_status weir_asap_rows_totals(const weir_asap_rows *rows, weir_str origin, weir_total **out,
                                  weir_error *err)
{
    weir_total *totals = *out = WEIR_ARENA_ARRAY(rows->arena, weir_total, rows->count);
    if (totals == NULL) return weir_fail_memory(err);
    scope_hashes scopes;
    weir_vector monotonic, starts;
    WEIR_TRY(read_column(rows, WEIR_LEVEL_POINT, WEIR_FIELD_START_TIME, &starts, err));
    WEIR_TRY(hash_scopes(rows, origin, &scopes, err));
    WEIR_TRY(read_column(rows, WEIR_LEVEL_RECORD, WEIR_FIELD_IS_MONOTONIC, &monotonic, err));
    for (uint32_t row = 0; row < rows->count; row++) {
        totals[row] = (weir_total){
            .stream = hash_stream(rows, &scopes, row),
            .start_ns = unsigned_at(&starts, row),
            .time_ns = unsigned_at(&rows->time, row),
            .monotonic = unsigned_at(&monotonic, rows->records[row]) != 0,
        };
    }
    return WEIR_OK;
}

weir_status weir_asap_rows_fingerprint(const weir_asap_rows *rows, weir_str origin,
                                       const uint8_t *passing, uint64_t *out, weir_error *err)
{
    *out = 0;
    scope_hashes scopes;
    WEIR_TRY(hash_scopes(rows, origin, &scopes, err));
    uint64_t sum = 0;
    for (uint32_t row = 0; row < rows->count; row++) {
        if (passing[row]) continue;
        size_t count;
        const weir_label *labels =
            weir_labels_of(&scopes.labels, rows->all_records.parents[rows->records[row]], &count);
        if (weir_labels_find(labels, count, WEIR_STR(WEIR_ATTRIBUTE_REQUEST_ID)) == NULL)
            return WEIR_OK;
        sum += hash_stream(rows, &scopes, row);
    }
    *out = sum;
    return WEIR_OK;
}

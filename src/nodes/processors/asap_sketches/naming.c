#include "nodes/processors/asap_sketches/naming.h"

#include "base/hash.h"

#include <limits.h>

void weir_naming_init(weir_naming *naming, weir_pool *pool, const weir_asap_config *config,
                      const weir_asap_rows *rows, weir_str origin)
{
    naming->config = config;
    naming->rows = rows;
    naming->origin = origin;
    naming->prefix = naming->resource = naming->text = weir_writer_on(pool);
    naming->plan = naming->printed_plan = NULL;
}

void weir_naming_release(weir_naming *naming)
{
    weir_writer_release(&naming->prefix);
    weir_writer_release(&naming->resource);
    weir_writer_release(&naming->text);
}

/* ---- Keys ---- */

/* Makes the prefix a key of the origin, resource and metric. False if the resource has too many
 * labels. */
static bool begin_key(weir_naming *n, const weir_plan *plan, uint32_t row, weir_str metric)
{
    bool omitted = plan->omit_resource_attrs || plan->global_aggregation;
    uint32_t resource = omitted ? 0 : weir_row_resource(n->rows, row);
    size_t count = 0;
    const weir_label *labels =
        omitted ? NULL : weir_labels_of(&n->rows->resource_labels, resource, &count);
    bool fits = count <= WEIR_KEY_MAX_LABELS;

    bool same_resource = n->plan == plan && n->resource_row == resource;
    if (!same_resource) {
        n->resource.len = 0;
        if (fits && count > 0) {
            memcpy(n->labels, labels, count * sizeof *labels);
            weir_labels_write(&n->resource, n->labels, weir_labels_sort(n->labels, count));
        }
    }
    if (!same_resource || n->metric.ptr != metric.ptr || n->metric.len != metric.len) {
        n->prefix.len = 0;
        weir_key_write(&n->prefix,
                       &(weir_key_parts){n->origin, weir_writer_str(&n->resource), metric});
    }
    n->plan = plan;
    n->resource_row = resource;
    n->metric = metric;
    return fits;
}

/* Returns how many attributes it chose, which are in `n->labels` unless they are too many. */
static size_t choose_attributes(weir_naming *n, const weir_plan_columns *columns, uint32_t row,
                                bool is_envelope)
{
    const weir_plan *plan = columns->plan;
    size_t chosen = 0;
    for (size_t i = 0; i < plan->aggregate_by.count; i++) {
        n->labels[chosen] = weir_label_at(plan->kept[i], &columns->kept[i], row);
        chosen += n->labels[chosen].type != WEIR_TYPE_MISSING;
    }
    if (!weir_keeps_all_attributes(n->config, plan)) return chosen;

    size_t count;
    const weir_label *labels = weir_labels_of(&n->rows->labels, row, &count);
    for (size_t i = 0; i < count && chosen <= WEIR_KEY_MAX_LABELS; i++)
        if (!is_envelope ||
            !(weir_envelope_owns(labels[i].name) || weir_str_is(labels[i].name, WEIR_LABEL_METRIC)))
            n->labels[chosen++] = labels[i];
    return chosen;
}

/* An envelope was grouped by an earlier tier, so a label that it has already is kept. */
static size_t add_groupings(weir_naming *n, uint32_t row, size_t chosen, const weir_label *given,
                            size_t given_count)
{
    for (size_t i = 0; i < n->config->group_by.count; i++) {
        weir_str name = weir_str_of(n->config->group_by.items[i].key);
        const weir_label *own = weir_labels_find(given, given_count, name);
        n->labels[chosen] =
            own != NULL ? *own
                        : weir_label_at(name, &n->rows->expressions[WEIR_FIRST_GROUPING + i], row);
        chosen += n->labels[chosen].type > WEIR_TYPE_EMPTY;
    }
    return chosen;
}

/* What keeps different metrics apart. An envelope stands for the metric that it was made from; if
 * it also has another name than our output, that goes into `*sketch`. */
static weir_str metric_of(const weir_naming *n, const weir_plan *plan, uint32_t row,
                          bool is_envelope, weir_str *sketch)
{
    *sketch = (weir_str){0};
    if (plan->global_aggregation || n->rows->batch->signal != WEIR_METRICS) return *sketch;
    weir_str name = weir_row_name(n->rows, row);
    if (!is_envelope) return plan->one_metric ? *sketch : name;

    if (weir_str_is(name, plan->name)) name = (weir_str){0};
    size_t count;
    const weir_label *labels = weir_labels_of(&n->rows->labels, row, &count);
    const weir_label *source = weir_labels_find(labels, count, WEIR_STR(WEIR_LABEL_METRIC));
    if (source == NULL || source->type != WEIR_TYPE_STRING) return name;
    const weir_label *earlier = weir_labels_find(labels, count, WEIR_STR(WEIR_LABEL_SKETCH));
    *sketch = earlier != NULL && earlier->type == WEIR_TYPE_STRING ? earlier->value : name;
    return source->value;
}

/* Leaves a row's labels in `n->labels`, sorted. False if it belongs in the overflow series. */
static bool choose_labels(weir_naming *n, const weir_plan_columns *columns, uint32_t row,
                          bool is_envelope, weir_str sketch, size_t *chosen)
{
    size_t count = 0;
    const weir_label *given = is_envelope ? weir_labels_of(&n->rows->labels, row, &count) : NULL;
    *chosen = choose_attributes(n, columns, row, is_envelope);
    if (*chosen > WEIR_KEY_MAX_LABELS ||
        weir_labels_find(given, count, WEIR_STR(WEIR_LABEL_OVERFLOW)) != NULL)
        return false;
    *chosen = add_groupings(n, row, *chosen, given, count);
    if (sketch.len > 0)
        n->labels[(*chosen)++] =
            (weir_label){WEIR_STR(WEIR_LABEL_SKETCH), sketch, WEIR_TYPE_STRING};
    *chosen = weir_labels_sort(n->labels, *chosen);
    return true;
}

void weir_naming_key(weir_naming *n, const weir_plan_columns *columns, uint32_t row,
                     bool is_envelope, weir_writer *out)
{
    const weir_plan *plan = columns->plan;
    weir_str sketch;
    size_t count = 0;
    bool fits =
        begin_key(n, plan, row, metric_of(n, plan, row, is_envelope, &sketch)) &&
        (plan->global_aggregation || choose_labels(n, columns, row, is_envelope, sketch, &count));
    if (n->prefix.failed || n->resource.failed) {
        out->failed = true;
    } else if (fits) {
        weir_write_str(out, weir_writer_str(&n->prefix));
        weir_labels_write(out, n->labels, count);
    } else {
        weir_key_write_overflow(out, weir_writer_str(&n->prefix));
    }
}

/* ---- Fingerprints: the sum of a hash for each part of a key ---- */

static weir_fingerprint print_of(weir_str bytes, uint64_t seed)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.ptr, bytes.len, seed);
    return (weir_fingerprint)hash.high64 << 64 | hash.low64;
}

/* A seed that is unrelated to that of any other place in a key, or of any other type there. */
static uint64_t seed_for(size_t place, uint8_t type)
{
    return weir_random_next(&(weir_random){weir_hash_seed + (place << CHAR_BIT | type)});
}

/* No series is remembered under the fingerprint of a prefix that overflows or is not written. */
static weir_fingerprint print_prefix(weir_naming *n, const weir_plan *plan, uint32_t row)
{
    bool fits = begin_key(n, plan, row, metric_of(n, plan, row, false, &(weir_str){0}));
    bool usable = fits && !n->prefix.failed && !n->resource.failed;
    return print_of(usable ? weir_writer_str(&n->prefix) : WEIR_STR(""), weir_hash_seed);
}

/* The points of a metric share a prefix, as do the records of a scope. */
static void print_prefixes(weir_naming *n, const weir_plan *plan, const uint32_t *rows,
                           size_t count, weir_fingerprint *out)
{
    const uint32_t *runs =
        n->rows->records != NULL ? n->rows->records : n->rows->all_records.parents;
    for (size_t i = 0; i < count; i++) {
        if (n->printed_plan != plan || n->printed_run != runs[rows[i]]) {
            n->prefix_print = print_prefix(n, plan, rows[i]);
            n->printed_plan = plan;
            n->printed_run = runs[rows[i]];
        }
        out[i] = n->prefix_print;
    }
}

static WEIR_WITH_HASH_INLINED void print_column(weir_vector column, size_t place,
                                                const uint32_t *rows, size_t count,
                                                weir_fingerprint *out)
{
    uint8_t type = WEIR_TYPE_STRING;
    uint64_t seed = seed_for(place, type);
    for (size_t i = 0; i < count; i++) {
        weir_label label = weir_label_at((weir_str){0}, &column, rows[i]);
        if (label.type != type) seed = seed_for(place, label.type);
        type = label.type;
        out[i] += print_of(label.value, seed);
    }
}

static WEIR_WITH_HASH_INLINED weir_fingerprint print_labels(const weir_row_labels *all,
                                                            uint32_t row)
{
    size_t count;
    const weir_label *labels = weir_labels_of(all, row, &count);
    weir_fingerprint print = 0;
    for (size_t i = 0; i < count; i++) {
        weir_str name = labels[i].name;
        print += print_of(labels[i].value,
                          XXH3_64bits_withSeed(name.ptr, name.len, seed_for(i, labels[i].type)));
    }
    return print;
}

void weir_naming_fingerprints(weir_naming *n, const weir_plan_columns *columns,
                              const uint32_t *rows, size_t count, weir_fingerprint *out)
{
    const weir_plan *plan = columns->plan;
    print_prefixes(n, plan, rows, count, out);
    if (plan->global_aggregation) return;

    size_t kept = plan->aggregate_by.count;
    for (size_t i = 0; i < kept; i++)
        print_column(columns->kept[i], i, rows, count, out);
    for (size_t i = 0; i < n->config->group_by.count; i++)
        print_column(n->rows->expressions[WEIR_FIRST_GROUPING + i], kept + i, rows, count, out);
    if (weir_keeps_all_attributes(n->config, plan))
        for (size_t i = 0; i < count; i++)
            out[i] += print_labels(&n->rows->labels, rows[i]);
}

/* ---- Items ---- */

bool weir_naming_text(weir_naming *n, const weir_label *label, weir_str *out)
{
    *out = label->value;
    if (label->type == WEIR_TYPE_STRING) return true;
    n->text.len = 0;
    weir_label_write_text(&n->text, label);
    *out = weir_writer_str(&n->text);
    return !n->text.failed;
}

/* With no expression the item is ASAP's: "name=value;" for each attribute, in order of name. */
void weir_naming_item(weir_naming *n, const weir_plan *plan, uint32_t row, weir_writer *out)
{
    if (n->config->item != NULL) {
        weir_label item =
            weir_label_at((weir_str){0}, &n->rows->expressions[WEIR_EXPRESSION_ITEM], row);
        weir_label_write_text(out, &item);
        return;
    }
    size_t count;
    const weir_label *labels = weir_labels_of(&n->rows->labels, row, &count);
    count = WEIR_MIN(count, WEIR_KEY_MAX_LABELS);
    memcpy(n->labels, labels, count * sizeof *labels);
    count = weir_labels_sort(n->labels, count);
    for (size_t i = 0; i < count; i++) {
        weir_write_str(out, n->labels[i].name);
        weir_write_byte(out, '=');
        weir_label_write_text(out, &n->labels[i]);
        weir_write_byte(out, ';');
    }
    if (count == 0 && plan->type == WEIR_COUNT_SKETCH) weir_write_text(out, plan->default_key);
}

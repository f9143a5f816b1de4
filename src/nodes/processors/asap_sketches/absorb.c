/* Adds the rows that were chosen to their sketches. */
#include "nodes/processors/asap_sketches/intake.h"

#include <math.h>

static void reject(weir_intake *in, weir_asap_metric metric, const char *reason)
{
    weir_asap_count(in->node, metric, 1);
    weir_outcome *outcome = &in->wait->outcome;
    if (outcome->verdict == WEIR_ACK) {
        *outcome = weir_nack(WEIR_PARTIAL, "%s", reason);
        weir_node_log(in->node, WEIR_LOG_WARN, "skipped input: %s", reason);
    }
    outcome->rejected++;
}

/* What the configuration says to leave out is only counted. The rest the sender hears of. */
static void leave_out(weir_intake *in, weir_asap_metric why)
{
    if (why == WEIR_ASAP_BAD_VALUES)
        reject(in, why, "a value is NaN, infinite, or out of range as a weight");
    else if (why == WEIR_ASAP_BAD_TIMES)
        reject(in, why, "a timestamp is more than max_clock_skew ahead of the clock");
    else if (why == WEIR_ASAP_NO_MEMORY)
        reject(in, why, "the open windows have reached max_memory, or memory ran out");
    else if (why == WEIR_ASAP_DROPPED_OVERFLOW)
        reject(in, why, "a new series found the window full, and its overflow series too");
    else
        weir_asap_count(in->node, why, 1);
}

static void leave_out_for(weir_intake *in, weir_status status)
{
    leave_out(in, status == WEIR_FULL ? WEIR_ASAP_DROPPED_OVERFLOW : WEIR_ASAP_NO_MEMORY);
}

static void note_fed(weir_intake *in, uint8_t shard, uint64_t pane_ns)
{
    const weir_term *term = in->state->shards[shard]->term;
    uint64_t first_ns = pane_ns + term->plan.panes.slide_ns;
    uint64_t last_ns = pane_ns + term->plan.panes.size_ns;
    weir_fed *fed = &in->wait->fed[shard];
    if (fed->term == 0) *fed = (weir_fed){term->serial, first_ns, last_ns};
    fed->first_ns = WEIR_MIN(fed->first_ns, first_ns);
    fed->last_ns = WEIR_MAX(fed->last_ns, last_ns);
}

/* ---- Points ---- */

/* The last totals are shared, since a stream's points can arrive on any core. */
static void convert_totals(weir_intake *in)
{
    static const weir_asap_metric reasons[] = {[WEIR_BASELINE] = WEIR_ASAP_BASELINES,
                                               [WEIR_STALE] = WEIR_ASAP_STALE,
                                               [WEIR_INCREASE_NO_MEMORY] = WEIR_ASAP_NO_MEMORY};
    weir_asap_shared *shared = in->node->shared;
    pthread_mutex_lock(&shared->lock);
    for (uint32_t row = 0; row < in->rows.count; row++) {
        weir_decision *d = &in->decisions[row];
        if (!d->is_total) continue;
        weir_total *total = &in->totals[row];
        total->value = d->value;
        if (total->time_ns == 0 || total->time_ns > in->latest_ns) total->time_ns = in->wall_ns;
        weir_increase_kind kind =
            weir_cumulative_step(&shared->totals, total, in->wall_ns, &d->value);
        if (kind != WEIR_INCREASE)
            weir_skip(d, reasons[kind]);
        else if (!isfinite(d->value))
            weir_skip(d, WEIR_ASAP_BAD_VALUES);
    }
    pthread_mutex_unlock(&shared->lock);
}

/* Points for one pane. They go through each step together, so that their series and sketches are
 * fetched from memory side by side and not one after another. */
enum { GROUP_ROWS = 32 };

typedef struct group {
    uint8_t shard;
    uint64_t pane_ns;
    size_t count;
    uint32_t rows[GROUP_ROWS];
    double values[GROUP_ROWS];

    weir_fingerprint fingerprints[GROUP_ROWS];
    weir_series *series[GROUP_ROWS]; /* NULL for those that the pane's memo lacks. */
    weir_str items[GROUP_ROWS];
    weir_writer item_text, key;
} group;

/* Items that had to be written are pointed to last, since the text moves as it grows. */
static bool name_items(weir_intake *in, const weir_plan *plan, group *g)
{
    g->item_text.len = 0;
    for (size_t i = 0; i < g->count; i++) {
        if (weir_naming_borrow_item(in->naming, g->rows[i], &g->items[i])) continue;
        size_t start = g->item_text.len;
        weir_naming_item(in->naming, plan, g->rows[i], &g->item_text);
        g->items[i] = (weir_str){NULL, g->item_text.len - start};
    }
    if (g->item_text.failed) return false;
    const char *at = g->item_text.len > 0 ? weir_writer_str(&g->item_text).ptr : "";
    for (size_t i = 0; i < g->count; i++) {
        if (g->items[i].ptr != NULL) continue;
        g->items[i].ptr = at;
        at += g->items[i].len;
    }
    return true;
}

static void recall_series(weir_intake *in, const weir_pane *pane, group *g, const weir_str *items)
{
    weir_naming_fingerprints(in->naming, &in->rows.by_shard[g->shard], g->rows, g->count,
                             g->fingerprints);
    weir_memo_get(&pane->memo, g->fingerprints, g->count, g->series);
    weir_sketch *sketches[GROUP_ROWS];
    for (size_t i = 0; i < g->count; i++)
        sketches[i] = g->series[i] != NULL ? g->series[i]->sketch : NULL;
    weir_sketch_prefetch(sketches, g->values, items, g->count);
}

/* The cap is for all cores together, so a series that is new here asks the shared pane for a place.
 * When the oldest series is to make room instead, both panes see to that themselves. */
static weir_status find_series(weir_intake *in, const weir_shard *shard, weir_pane *pane,
                               weir_str key, weir_series **out)
{
    *out = weir_pane_find(pane, key);
    if (WEIR_LIKELY(*out != NULL && (*out)->sketch != NULL)) return WEIR_OK;
    weir_status status = shard->panes.config->evict
                             ? WEIR_OK
                             : weir_asap_reserve(in->node, shard, pane->start_ns, key);
    if (status == WEIR_NO_MEMORY) return status;
    return (status == WEIR_FULL ? weir_pane_overflow : weir_pane_series)(pane, key, out);
}

static weir_status find_by_key(weir_intake *in, const weir_shard *shard, weir_pane *pane, group *g,
                               size_t i)
{
    g->key.len = 0;
    weir_naming_key(in->naming, &in->rows.by_shard[g->shard], g->rows[i], false, &g->key);
    if (g->key.failed) return WEIR_NO_MEMORY;
    weir_str key = weir_writer_str(&g->key);
    WEIR_TRY(find_series(in, shard, pane, key, &g->series[i]));
    if (weir_key_is_overflow(g->series[i]->key))
        weir_asap_count(in->node, WEIR_ASAP_OVERFLOWED, 1);
    else
        weir_pane_remember(pane, g->fingerprints[i], g->series[i]);
    return WEIR_OK;
}

static weir_status observe(weir_series *series, double value, const weir_str *item)
{
    if (item != NULL)
        weir_sketch_add_items(series->sketch, item, value == 1 ? NULL : &(int64_t){llround(value)},
                              1);
    else if (!weir_sketch_add_numbers(series->sketch, &value, 1))
        return WEIR_NO_MEMORY;
    series->samples++;
    return WEIR_OK;
}

static void add_group(weir_intake *in, group *g)
{
    if (g->count == 0) return;
    weir_shard *shard = in->state->shards[g->shard];
    const weir_plan *plan = &shard->term->plan;
    bool counts_items = in->config->item != NULL || weir_sketch_has_frequencies(plan->type);
    weir_pane *pane = weir_panes_open(&shard->panes, g->pane_ns);
    bool ready = pane != NULL && (!counts_items || name_items(in, plan, g));
    if (ready) recall_series(in, pane, g, counts_items ? g->items : NULL);

    uint64_t added = 0, joined_late = 0;
    for (size_t i = 0; i < g->count; i++) {
        weir_status status = ready ? WEIR_OK : WEIR_NO_MEMORY;
        if (ready && g->series[i] == NULL) status = find_by_key(in, shard, pane, g, i);
        if (status == WEIR_OK)
            status = observe(g->series[i], g->values[i], counts_items ? &g->items[i] : NULL);
        if (status != WEIR_OK) {
            leave_out_for(in, status);
            continue;
        }
        added++;
        joined_late += in->decisions[g->rows[i]].joined_late;
    }
    if (added > 0) note_fed(in, g->shard, g->pane_ns);
    weir_asap_count(in->node, WEIR_ASAP_OBSERVATIONS, added);
    weir_asap_count(in->node, WEIR_ASAP_JOINED_LATE, joined_late);
    g->count = 0;
}

static bool is_bad_weight(weir_sketch_type type, double value)
{
    return weir_sketch_has_frequencies(type) &&
           (fabs(value) > (double)WEIR_SKETCH_MAX_COUNT || (type == WEIR_COUNT_MIN && value < 0));
}

static void add_point(weir_intake *in, group *g, uint32_t row, const weir_decision *d)
{
    const weir_shard *shard = in->state->shards[d->shard];
    const weir_plan *plan = &shard->term->plan;
    if (weir_is_late(shard, d->time_ns)) {
        leave_out(in, WEIR_ASAP_DROPPED_LATE);
        return;
    }
    if (is_bad_weight(plan->type, d->value)) {
        leave_out(in, WEIR_ASAP_BAD_VALUES);
        return;
    }
    if (g->count == GROUP_ROWS || g->shard != d->shard ||
        d->time_ns - g->pane_ns >= plan->panes.slide_ns)
        add_group(in, g);
    if (g->count == 0) {
        g->shard = d->shard;
        g->pane_ns = weir_pane_start(&plan->panes, d->time_ns);
    }
    g->rows[g->count] = row;
    g->values[g->count++] = d->value;
}

/* ---- Envelopes ---- */

static weir_status merge_envelope(weir_intake *in, uint32_t row, const weir_decision *d,
                                  weir_arrival *arrival, weir_error *err)
{
    const weir_plan *plan = weir_plan_of(in, d);
    size_t count;
    const weir_label *labels = weir_labels_of(&in->rows.labels, row, &count);
    weir_envelope envelope;
    WEIR_ASSERT(weir_envelope_find(labels, count, &envelope));

    weir_sketch *sketch;
    WEIR_TRY(weir_envelope_open(&envelope, weir_sketch_read, in->node->pool, &plan->panes.sketch,
                                &sketch, err));
    arrival->sketch = sketch;
    arrival->samples =
        envelope.samples != 0 ? WEIR_MIN(envelope.samples, WEIR_SKETCH_MAX_COUNT) : sketch->count;
    weir_status status = weir_asap_merge(in->node, in->state->shards[d->shard], arrival, err);
    weir_sketch_destroy(sketch);
    return status;
}

static void add_envelope(weir_intake *in, uint32_t row, const weir_decision *d)
{
    const weir_plan *plan = weir_plan_of(in, d);
    if (plan->lateness_ns > 0 && weir_is_late(in->state->shards[d->shard], d->time_ns)) {
        leave_out(in, WEIR_ASAP_DROPPED_LATE);
        return;
    }
    uint64_t own_pane_ns = weir_pane_start(&plan->panes, d->time_ns);
    weir_writer key = weir_writer_on(in->node->pool);
    weir_naming_key(in->naming, &in->rows.by_shard[d->shard], row, true, &key);
    weir_arrival arrival = {.key = weir_writer_str(&key), .pane_ns = own_pane_ns};
    weir_error err;
    weir_status status = key.failed ? WEIR_NO_MEMORY : merge_envelope(in, row, d, &arrival, &err);
    weir_writer_release(&key);
    if (status == WEIR_INVALID || status == WEIR_TOO_LARGE) {
        reject(in, WEIR_ASAP_BAD_ENVELOPES, err.message);
    } else if (status != WEIR_OK) {
        leave_out_for(in, status);
    } else {
        note_fed(in, d->shard, arrival.pane_ns);
        weir_asap_count(in->node, WEIR_ASAP_ENVELOPES, 1);
        weir_asap_count(in->node, WEIR_ASAP_JOINED_LATE, arrival.pane_ns != own_pane_ns);
        weir_asap_count(in->node, WEIR_ASAP_OVERFLOWED, arrival.overflowed);
    }
}

void weir_intake_add(weir_intake *in)
{
    if (in->totals != NULL) convert_totals(in);
    group g = {.item_text = weir_writer_on(in->node->pool), .key = weir_writer_on(in->node->pool)};
    for (uint32_t row = 0; row < in->rows.count; row++) {
        const weir_decision *d = &in->decisions[row];
        if (d->fate == WEIR_FATE_POINT)
            add_point(in, &g, row, d);
        else if (d->fate == WEIR_FATE_ENVELOPE)
            add_envelope(in, row, d);
        else if (d->fate == WEIR_FATE_SKIP)
            leave_out(in, d->why_skipped);
    }
    add_group(in, &g);
    weir_writer_release(&g.item_text);
    weir_writer_release(&g.key);
}

/* Takes a batch in. First each row's fate is decided and all that can fail for the whole batch is
 * done, so that a nack means nothing was counted. Then rows are added one by one, and one that
 * cannot be is reported to the sender as rejected, at no cost to the others. */
#include "nodes/processors/asap_sketches/naming.h"

#include <math.h>

typedef struct decision {
    enum { PASS, POINT, ENVELOPE, SKIP } fate;
    uint8_t shard;
    bool is_total;
    weir_asap_metric why_skipped;
    bool joined_late;
    uint64_t time_ns;
    double value;
} decision;

typedef struct intake {
    weir_node *node;
    const weir_asap_config *config;
    weir_asap_state *state;
    uint64_t wall_ns, latest_ns;
    weir_asap_rows rows;
    decision *decisions;
    uint8_t *passing;
    uint32_t passing_count;
    weir_total *totals; /* For each row, if any is one. */
    uint64_t fingerprint;
    weir_wait *wait;
    weir_pane *pane; /* The last one used. */
    weir_naming *naming;
} intake;

/* ---- Deciding ---- */

static uint8_t shard_for(const intake *in, uint64_t time_ns)
{
    return in->state->shard_count > 1 && time_ns >= in->state->shards[1]->term->from_ns;
}

static const weir_plan *plan_of(const intake *in, const decision *d)
{
    return &in->state->shards[d->shard]->term->plan;
}

/* Whether every window that holds this time has closed. */
static bool is_late(const weir_shard *shard, uint64_t time_ns)
{
    const weir_pane_config *config = &shard->term->plan.panes;
    return time_ns + config->size_ns < shard->closed_ns + config->slide_ns ||
           time_ns < shard->term->from_ns;
}

static void skip(decision *d, weir_asap_metric why)
{
    d->fate = SKIP;
    d->why_skipped = why;
}

static void place_point(const intake *in, uint32_t row, decision *d)
{
    uint64_t time_ns = weir_row_time(&in->rows, row);
    d->shard = shard_for(in, in->wall_ns);
    if (time_ns != 0 && plan_of(in, d)->mode != WEIR_BY_ARRIVAL) {
        uint8_t own = shard_for(in, time_ns);
        const weir_shard *shard = in->state->shards[own];
        d->joined_late = time_ns <= in->latest_ns && shard->term->plan.lateness_ns == 0 &&
                         is_late(shard, time_ns);
        if (!d->joined_late) {
            d->shard = own;
            d->time_ns = time_ns;
            return;
        }
    }
    const weir_shard *open = in->state->shards[d->shard]; /* The clock may have been set back. */
    d->time_ns = WEIR_MAX(in->wall_ns, WEIR_MAX(open->closed_ns, open->term->from_ns));
}

static weir_status matches(intake *in, const weir_plan *plan, uint32_t row, bool *out)
{
    const weir_vector *where = &in->rows.expressions[WEIR_EXPRESSION_WHERE];
    *out = in->config->where == NULL || (weir_vector_row(where, row).type == WEIR_TYPE_BOOL &&
                                         weir_vector_row(where, row).word.integer != 0);
    for (size_t i = 0; *out && i < plan->matchers.count; i++) {
        const weir_matcher *matcher = &plan->matchers.items[i];
        weir_str text = weir_row_name(&in->rows, row);
        bool present = true;
        if (*matcher->name != '\0') {
            size_t count;
            const weir_label *labels = weir_labels_of(&in->rows.labels, row, &count);
            const weir_label *label = weir_labels_find(labels, count, weir_str_of(matcher->name));
            present = label != NULL;
            if (present && !weir_naming_text(in->naming, label, &text)) return WEIR_NO_MEMORY;
        }
        *out = (present && weir_str_is(text, matcher->value)) == (matcher->op == WEIR_MATCH_EQUAL);
    }
    return WEIR_OK;
}

static bool uses_value(const intake *in, const weir_plan *plan)
{
    return in->config->value != NULL ||
           (in->config->item == NULL && !weir_sketch_has_frequencies(plan->type));
}

/* False if the row lacks what the sketch takes. */
static bool read_value(const intake *in, const weir_plan *plan, uint32_t row, double *out)
{
    const weir_asap_rows *rows = &in->rows;
    *out = 1;
    if (in->config->item != NULL &&
        weir_vector_row(&rows->expressions[WEIR_EXPRESSION_ITEM], row).type <= WEIR_TYPE_EMPTY)
        return false;
    weir_value value = weir_vector_row(
        in->config->value != NULL ? &rows->expressions[WEIR_EXPRESSION_VALUE] : &rows->values, row);
    if (!uses_value(in, plan))
        return in->config->item != NULL || rows->level != WEIR_LEVEL_POINT ||
               value.type != WEIR_TYPE_MISSING;
    *out = value.type == WEIR_TYPE_DOUBLE ? value.word.real : (double)value.word.integer;
    return value.type >= WEIR_TYPE_INT && value.type <= WEIR_TYPE_DURATION;
}

static weir_status decide_point(intake *in, uint32_t row, decision *d)
{
    place_point(in, row, d);
    const weir_plan *plan = plan_of(in, d);
    bool wanted;
    WEIR_TRY(matches(in, plan, row, &wanted));
    if (!wanted || !read_value(in, plan, row, &d->value)) return WEIR_OK;
    d->fate = POINT;
    if (!isfinite(d->value))
        skip(d, WEIR_ASAP_BAD_VALUES);
    else if (d->time_ns > in->latest_ns && d->time_ns == weir_row_time(&in->rows, row))
        skip(d, WEIR_ASAP_BAD_TIMES);
    else
        d->is_total = in->config->cumulative_to_delta && uses_value(in, plan) &&
                      weir_row_is_cumulative(&in->rows, row);
    return WEIR_OK;
}

/* An envelope belongs where its window ends. That may be ahead of the clock, as when the sender
 * flushed an open window, but its start may not. Another plan's envelope passes through. */
static void decide_envelope(const intake *in, uint32_t row, const weir_envelope *envelope,
                            decision *d)
{
    uint64_t end_ns = envelope->end_ns != 0 ? envelope->end_ns : weir_row_time(&in->rows, row);
    uint64_t last_ns = end_ns != 0 ? end_ns - 1 : in->wall_ns;
    uint64_t first_ns = envelope->start_ns != 0 ? envelope->start_ns : last_ns;
    d->time_ns = WEIR_MIN(last_ns, in->latest_ns);
    d->shard = shard_for(in, d->time_ns);
    const weir_plan *plan = plan_of(in, d);
    weir_sketch_type type;
    if ((envelope->agg_id != 0 && plan->agg_id != 0 && envelope->agg_id != plan->agg_id) ||
        (weir_sketch_type_parse(envelope->type, &type) && type != plan->type))
        return;
    d->fate = ENVELOPE;
    if (first_ns > in->latest_ns || last_ns > in->latest_ns + WEIR_MAX_WINDOW_NS)
        skip(d, WEIR_ASAP_BAD_TIMES);
}

static weir_status decide(intake *in, weir_error *err)
{
    const weir_asap_rows *rows = &in->rows;
    in->decisions = weir_arena_zeroed(rows->arena, rows->count, sizeof *in->decisions);
    in->passing = WEIR_ARENA_ARRAY(rows->arena, uint8_t, rows->count);
    if (in->decisions == NULL || in->passing == NULL) return weir_fail_memory(err);
    bool has_totals = false, has_envelopes = false;
    for (uint32_t row = 0; row < rows->count; row++) {
        decision *d = &in->decisions[row];
        size_t count;
        const weir_label *labels = weir_labels_of(&rows->labels, row, &count);
        weir_envelope envelope;
        if (rows->level != WEIR_LEVEL_POINT ||
            weir_labels_find(labels, count, WEIR_STR(WEIR_ATTRIBUTE_ENVELOPE)) == NULL) {
            if (decide_point(in, row, d) != WEIR_OK) return weir_fail_memory(err);
        } else if (weir_envelope_find(labels, count, &envelope)) {
            decide_envelope(in, row, &envelope, d);
        }
        in->passing_count += in->passing[row] = d->fate == PASS;
        has_totals |= d->is_total;
        has_envelopes |= d->fate == ENVELOPE;
    }
    weir_str origin = in->naming->origin;
    if (has_envelopes)
        WEIR_TRY(weir_asap_rows_fingerprint(rows, origin, in->passing, &in->fingerprint, err));
    return has_totals ? weir_asap_rows_totals(rows, origin, &in->totals, err) : WEIR_OK;
}

/* ---- Adding ---- */

static void reject(intake *in, weir_asap_metric metric, const char *reason)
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
static void leave_out(intake *in, weir_asap_metric why)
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

static void note_result(intake *in, const decision *d, uint64_t pane_ns, weir_status status)
{
    if (status != WEIR_OK) {
        leave_out(in, status == WEIR_FULL ? WEIR_ASAP_DROPPED_OVERFLOW : WEIR_ASAP_NO_MEMORY);
        return;
    }
    weir_asap_count(in->node, d->fate == POINT ? WEIR_ASAP_OBSERVATIONS : WEIR_ASAP_ENVELOPES, 1);
    if (d->joined_late) weir_asap_count(in->node, WEIR_ASAP_JOINED_LATE, 1);
    const weir_term *term = in->state->shards[d->shard]->term;
    uint64_t first_ns = pane_ns + term->plan.panes.slide_ns;
    uint64_t last_ns = pane_ns + term->plan.panes.size_ns;
    weir_fed *fed = &in->wait->fed[d->shard];
    if (fed->term == 0) *fed = (weir_fed){term->serial, first_ns, last_ns};
    fed->first_ns = WEIR_MIN(fed->first_ns, first_ns);
    fed->last_ns = WEIR_MAX(fed->last_ns, last_ns);
}

/* The last totals are shared, since a stream's points can arrive on any core. */
static void convert_totals(intake *in)
{
    static const weir_asap_metric reasons[] = {[WEIR_BASELINE] = WEIR_ASAP_BASELINES,
                                               [WEIR_STALE] = WEIR_ASAP_STALE,
                                               [WEIR_INCREASE_NO_MEMORY] = WEIR_ASAP_NO_MEMORY};
    weir_asap_shared *shared = in->node->shared;
    pthread_mutex_lock(&shared->lock);
    for (uint32_t row = 0; row < in->rows.count; row++) {
        decision *d = &in->decisions[row];
        if (!d->is_total) continue;
        weir_total *total = &in->totals[row];
        total->value = d->value;
        if (total->time_ns == 0 || total->time_ns > in->latest_ns) total->time_ns = in->wall_ns;
        weir_increase_kind kind =
            weir_cumulative_step(&shared->totals, total, in->wall_ns, &d->value);
        if (kind != WEIR_INCREASE)
            skip(d, reasons[kind]);
        else if (!isfinite(d->value))
            skip(d, WEIR_ASAP_BAD_VALUES);
    }
    pthread_mutex_unlock(&shared->lock);
}

static weir_pane *open_pane(intake *in, weir_shard *shard, uint64_t time_ns)
{
    const weir_pane_config *config = shard->panes.config;
    if (in->pane == NULL || in->pane->panes != &shard->panes ||
        time_ns - in->pane->start_ns >= config->slide_ns)
        in->pane = weir_panes_open(&shard->panes, weir_pane_start(config, time_ns));
    return in->pane;
}

/* The cap is for all cores together, so a series that is new here asks the shared pane for a place.
 * When the oldest series is to make room instead, both panes see to that themselves. */
static weir_status find_series(intake *in, const weir_shard *shard, weir_pane *pane, weir_str key,
                               weir_series **out)
{
    *out = weir_pane_find(pane, key);
    if (WEIR_LIKELY(*out != NULL && (*out)->sketch != NULL)) return WEIR_OK;
    weir_status status = shard->panes.config->evict
                             ? WEIR_OK
                             : weir_asap_reserve(in->node, shard, pane->start_ns, key);
    if (status == WEIR_NO_MEMORY) return status;
    WEIR_TRY((status == WEIR_FULL ? weir_pane_overflow : weir_pane_series)(pane, key, out));
    weir_asap_count(in->node, WEIR_ASAP_OVERFLOWED, !weir_str_equal((*out)->key, key));
    return WEIR_OK;
}

static weir_status observe(intake *in, uint32_t row, const decision *d, weir_pane *pane)
{
    const weir_plan *plan = plan_of(in, d);
    bool counts_items = in->config->item != NULL || weir_sketch_has_frequencies(plan->type);
    weir_str key, item;
    if (!weir_naming_key(in->naming, plan, row, false, &key) ||
        (counts_items && !weir_naming_item(in->naming, plan, row, &item)))
        return WEIR_NO_MEMORY;
    weir_series *series;
    WEIR_TRY(find_series(in, in->state->shards[d->shard], pane, key, &series));
    if (counts_items)
        weir_sketch_add_items(series->sketch, &item, &(int64_t){llround(d->value)}, 1);
    else if (!weir_sketch_add_numbers(series->sketch, &d->value, 1))
        return WEIR_NO_MEMORY;
    series->samples++;
    return WEIR_OK;
}

static bool is_bad_weight(weir_sketch_type type, double value)
{
    return weir_sketch_has_frequencies(type) &&
           (fabs(value) > (double)WEIR_SKETCH_MAX_COUNT || (type == WEIR_COUNT_MIN && value < 0));
}

static void add_point(intake *in, uint32_t row, const decision *d)
{
    weir_shard *shard = in->state->shards[d->shard];
    if (is_late(shard, d->time_ns)) {
        leave_out(in, WEIR_ASAP_DROPPED_LATE);
    } else if (is_bad_weight(shard->term->plan.type, d->value)) {
        leave_out(in, WEIR_ASAP_BAD_VALUES);
    } else {
        weir_pane *pane = open_pane(in, shard, d->time_ns);
        if (pane == NULL)
            leave_out(in, WEIR_ASAP_NO_MEMORY);
        else
            note_result(in, d, pane->start_ns, observe(in, row, d, pane));
    }
}

static weir_status merge_envelope(intake *in, uint32_t row, const decision *d,
                                  weir_arrival *arrival, weir_error *err)
{
    const weir_plan *plan = plan_of(in, d);
    size_t count;
    const weir_label *labels = weir_labels_of(&in->rows.labels, row, &count);
    weir_envelope envelope;
    WEIR_ASSERT(weir_envelope_find(labels, count, &envelope));
    if (!weir_naming_key(in->naming, plan, row, true, &arrival->key)) return WEIR_NO_MEMORY;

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

static void add_envelope(intake *in, uint32_t row, decision *d)
{
    const weir_plan *plan = plan_of(in, d);
    if (plan->lateness_ns > 0 && is_late(in->state->shards[d->shard], d->time_ns)) {
        leave_out(in, WEIR_ASAP_DROPPED_LATE);
        return;
    }
    uint64_t own_pane_ns = weir_pane_start(&plan->panes, d->time_ns);
    weir_arrival arrival = {.pane_ns = own_pane_ns};
    weir_error err;
    weir_status status = merge_envelope(in, row, d, &arrival, &err);
    if (status == WEIR_INVALID || status == WEIR_TOO_LARGE) {
        reject(in, WEIR_ASAP_BAD_ENVELOPES, err.message);
        return;
    }
    d->joined_late = arrival.pane_ns != own_pane_ns;
    weir_asap_count(in->node, WEIR_ASAP_OVERFLOWED, status == WEIR_OK && arrival.overflowed);
    note_result(in, d, arrival.pane_ns, status);
}

static void add_rows(intake *in)
{
    if (in->totals != NULL) convert_totals(in);
    for (uint32_t row = 0; row < in->rows.count; row++) {
        decision *d = &in->decisions[row];
        if (d->fate == POINT)
            add_point(in, row, d);
        else if (d->fate == ENVELOPE)
            add_envelope(in, row, d);
        else if (d->fate == SKIP)
            leave_out(in, d->why_skipped);
    }
}

/* ---- The message ---- */

/* Sets `*out` to what passes through, or to NULL if nothing does. */
static weir_status take_rest(const intake *in, weir_batch **out, weir_error *err)
{
    weir_batch *batch = in->rows.batch;
    *out = NULL;
    if (in->config->keep_input || in->passing_count == in->rows.count) {
        *out = weir_batch_ref(batch);
    } else if (in->passing_count > 0) {
        WEIR_TRY(weir_batch_take(batch, in->rows.level, in->passing, out, err));
    }
    return WEIR_OK;
}

/* If so, the wait now has its outcome. */
static bool is_repeat(intake *in)
{
    weir_asap_shared *shared = in->node->shared;
    if (in->fingerprint == 0) return false;
    if (weir_repeats_claim(&shared->repeats, in->fingerprint, &in->wait->outcome)) {
        in->wait->fingerprint = in->fingerprint;
        return false;
    }
    weir_asap_count(in->node, WEIR_ASAP_REPEATS, 1);
    return true;
}

/* On failure the message is still the caller's. */
static weir_status take_in(intake *in, weir_message *message, weir_arena *arena, weir_error *err)
{
    weir_node *node = in->node;
    uint64_t first_parcel = weir_asap_prepare(node);
    in->wall_ns = weir_node_wall_time(node);
    in->latest_ns = in->wall_ns + in->config->limits.max_clock_skew_ns;
    weir_batch *rest, *batch = message->batch;
    WEIR_TRY(weir_asap_rows_read(node, batch, arena, &in->rows, err));
    WEIR_TRY(decide(in, err));
    WEIR_TRY(take_rest(in, &rest, err));

    if (in->passing_count < in->rows.count &&
        (rest == NULL || !weir_asap_was_counted(node, message))) {
        in->wait = weir_wait_create(node, message, rest != NULL);
        if (in->wait == NULL) {
            weir_batch_unref(rest);
            return weir_fail_memory(err);
        }
        in->wait->first_parcel = first_parcel;
        if (!is_repeat(in)) add_rows(in);
        weir_wait_begin(node, in->wait);
    }
    weir_node_tally(node, WEIR_ABSORBED, batch->signal,
                    batch->records - (rest != NULL ? rest->records : 0));
    weir_batch_unref(batch);
    message->batch = rest;
    if (rest != NULL) weir_node_send(node, node->default_port, message);
    return WEIR_OK;
}

void weir_asap_receive(weir_node *node, weir_message message)
{
    const weir_asap_config *config = node->config;
    if (weir_node_drop_if_expired(node, &message)) return;
    if (message.batch->signal != config->limits.signal) {
        weir_node_send(node, node->default_port, &message);
        return;
    }
    weir_arena arena = weir_arena_on(node->pool);
    weir_writer origin = weir_writer_on(node->pool);
    weir_origin_write(&origin, weir_ticket_origin(message.ticket)->headers);
    weir_naming naming;
    intake in = {node, config, node->state, .naming = &naming};
    weir_naming_init(&naming, node->pool, config, &in.rows, weir_writer_str(&origin));

    weir_error err;
    weir_status status =
        origin.failed ? weir_fail_memory(&err) : take_in(&in, &message, &arena, &err);
    if (status != WEIR_OK) weir_node_fail(node, &message, status, &err);
    weir_naming_release(&naming);
    weir_writer_release(&origin);
    weir_arena_release(&arena);
}

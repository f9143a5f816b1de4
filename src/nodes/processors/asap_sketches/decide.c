/* Which rows of a batch are summarised, in which window, and with what value. */
#include "nodes/processors/asap_sketches/intake.h"

#include <math.h>

static uint8_t shard_for(const weir_intake *in, uint64_t time_ns)
{
    return in->state->shard_count > 1 && time_ns >= in->state->shards[1]->term->from_ns;
}

/* Where points of one time go. They come in runs, as from one scrape, so the last is kept. */
typedef struct placing {
    uint64_t time_ns;
    weir_decision decision;
} placing;

static void place_point(const weir_intake *in, uint64_t time_ns, weir_decision *d)
{
    *d = (weir_decision){0};
    d->shard = shard_for(in, in->wall_ns);
    if (time_ns != 0 && weir_plan_of(in, d)->mode != WEIR_BY_ARRIVAL) {
        uint8_t own = shard_for(in, time_ns);
        const weir_shard *shard = in->state->shards[own];
        d->joined_late = time_ns <= in->latest_ns && shard->term->plan.lateness_ns == 0 &&
                         weir_is_late(shard, time_ns);
        if (!d->joined_late) {
            d->shard = own;
            d->time_ns = time_ns;
            return;
        }
    }
    const weir_shard *open = in->state->shards[d->shard]; /* The clock may have been set back. */
    d->time_ns = WEIR_MAX(in->wall_ns, WEIR_MAX(open->closed_ns, open->term->from_ns));
}

static weir_status matches(weir_intake *in, const weir_plan_columns *columns, uint32_t row,
                           bool *out)
{
    const weir_plan *plan = columns->plan;
    const weir_vector *attribute = columns->matched;
    const weir_vector *where = &in->rows.expressions[WEIR_EXPRESSION_WHERE];
    *out = in->config->where == NULL || (weir_vector_row(where, row).type == WEIR_TYPE_BOOL &&
                                         weir_vector_row(where, row).word.integer != 0);
    for (size_t i = 0; *out && i < plan->matchers.count; i++) {
        const weir_matcher *matcher = &plan->matchers.items[i];
        weir_str text = weir_row_name(&in->rows, row);
        bool present = true;
        if (*matcher->name != '\0') {
            weir_label label = weir_label_at((weir_str){0}, attribute++, row);
            present = label.type != WEIR_TYPE_MISSING;
            if (present && !weir_naming_text(in->naming, &label, &text)) return WEIR_NO_MEMORY;
        }
        *out = (present && weir_str_is(text, matcher->value)) == (matcher->op == WEIR_MATCH_EQUAL);
    }
    return WEIR_OK;
}

static bool uses_value(const weir_intake *in, const weir_plan *plan)
{
    return in->config->value != NULL ||
           (in->config->item == NULL && !weir_sketch_has_frequencies(plan->type));
}

/* False if the row lacks what the sketch takes. */
static bool read_value(const weir_intake *in, const weir_plan *plan, uint32_t row, double *out)
{
    const weir_asap_rows *rows = &in->rows;
    *out = 1;
    if (in->config->item != NULL &&
        weir_vector_row(&rows->expressions[WEIR_EXPRESSION_ITEM], row).type <= WEIR_TYPE_EMPTY)
        return false;
    if (!uses_value(in, plan))
        return in->config->item != NULL || rows->level != WEIR_LEVEL_POINT ||
               weir_vector_row(&rows->values, row).type != WEIR_TYPE_MISSING;
    weir_value value = weir_vector_row(
        in->config->value != NULL ? &rows->expressions[WEIR_EXPRESSION_VALUE] : &rows->values, row);
    *out = value.type == WEIR_TYPE_DOUBLE ? value.word.real : (double)value.word.integer;
    return value.type >= WEIR_TYPE_INT && value.type <= WEIR_TYPE_DURATION;
}

static weir_status decide_point(weir_intake *in, uint32_t row, placing *last, weir_decision *d)
{
    uint64_t time_ns = weir_row_time(&in->rows, row);
    if (time_ns != last->time_ns) place_point(in, time_ns, &last->decision);
    last->time_ns = time_ns;
    *d = last->decision;
    const weir_plan *plan = weir_plan_of(in, d);
    bool wanted;
    WEIR_TRY(matches(in, &in->rows.by_shard[d->shard], row, &wanted));
    if (!wanted || !read_value(in, plan, row, &d->value)) return WEIR_OK;
    d->fate = WEIR_FATE_POINT;
    if (!isfinite(d->value))
        weir_skip(d, WEIR_ASAP_BAD_VALUES);
    else if (d->time_ns > in->latest_ns && d->time_ns == time_ns)
        weir_skip(d, WEIR_ASAP_BAD_TIMES);
    else
        d->is_total = in->config->cumulative_to_delta && uses_value(in, plan) &&
                      weir_row_is_cumulative(&in->rows, row);
    return WEIR_OK;
}

/* An envelope belongs where its window ends. That may be ahead of the clock, as when the sender
 * flushed an open window, but its start may not. Another plan's envelope passes through. */
static void decide_envelope(const weir_intake *in, uint32_t row, weir_decision *d)
{
    size_t count;
    const weir_label *labels = weir_labels_of(&in->rows.labels, row, &count);
    weir_envelope envelope;
    if (!weir_envelope_find(labels, count, &envelope)) return;
    uint64_t end_ns = envelope.end_ns != 0 ? envelope.end_ns : weir_row_time(&in->rows, row);
    uint64_t last_ns = end_ns != 0 ? end_ns - 1 : in->wall_ns;
    uint64_t first_ns = envelope.start_ns != 0 ? envelope.start_ns : last_ns;
    d->time_ns = WEIR_MIN(last_ns, in->latest_ns);
    d->shard = shard_for(in, d->time_ns);
    const weir_plan *plan = weir_plan_of(in, d);
    weir_sketch_type type;
    if ((envelope.agg_id != 0 && plan->agg_id != 0 && envelope.agg_id != plan->agg_id) ||
        (weir_sketch_type_parse(envelope.type, &type) && type != plan->type))
        return;
    d->fate = WEIR_FATE_ENVELOPE;
    if (first_ns > in->latest_ns || last_ns > in->latest_ns + WEIR_MAX_WINDOW_NS)
        weir_skip(d, WEIR_ASAP_BAD_TIMES);
}

static bool has_frame(const weir_asap_rows *rows, uint32_t row)
{
    return rows->level == WEIR_LEVEL_POINT &&
           weir_vector_row(&rows->frames, row).type != WEIR_TYPE_MISSING;
}

weir_status weir_intake_decide(weir_intake *in, weir_error *err)
{
    weir_asap_rows *rows = &in->rows;
    in->decisions = WEIR_ARENA_ARRAY(rows->arena, weir_decision, rows->count);
    in->passing = WEIR_ARENA_ARRAY(rows->arena, uint8_t, rows->count);
    if (in->decisions == NULL || in->passing == NULL) return weir_fail_memory(err);
    bool has_totals = false, has_envelopes = false;
    placing last = {0};
    place_point(in, last.time_ns, &last.decision);
    for (uint32_t row = 0; row < rows->count; row++) {
        weir_decision d = {0};
        if (has_frame(rows, row)) {
            WEIR_TRY(weir_asap_rows_read_labels(rows, err));
            decide_envelope(in, row, &d);
        } else if (decide_point(in, row, &last, &d) != WEIR_OK) {
            return weir_fail_memory(err);
        }
        in->decisions[row] = d;
        in->passing_count += in->passing[row] = d.fate == WEIR_FATE_PASS;
        has_totals |= d.is_total;
        has_envelopes |= d.fate == WEIR_FATE_ENVELOPE;
    }
    weir_str origin = in->naming->origin;
    if (has_envelopes)
        WEIR_TRY(weir_asap_rows_fingerprint(rows, origin, in->passing, &in->fingerprint, err));
    return has_totals ? weir_asap_rows_totals(rows, origin, &in->totals, err) : WEIR_OK;
}

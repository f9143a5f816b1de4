/* A batch on its way in. First each row's fate is decided and all that can fail for the whole batch
 * is done, so that a nack means nothing was counted. Then rows are added, and one that cannot be is
 * reported to the sender as rejected, at no cost to the others. */
#pragma once

#include "nodes/processors/asap_sketches/naming.h"

typedef enum weir_fate {
    WEIR_FATE_PASS,
    WEIR_FATE_POINT,
    WEIR_FATE_ENVELOPE,
    WEIR_FATE_SKIP
} weir_fate;

typedef struct weir_decision {
    uint64_t time_ns;
    double value;
    uint8_t fate, shard;
    uint8_t why_skipped; /* A weir_asap_metric. */
    bool is_total, joined_late;
} weir_decision;

typedef struct weir_intake {
    weir_node *node;
    const weir_asap_config *config;
    weir_asap_state *state;
    weir_naming *naming;
    uint64_t wall_ns, latest_ns;
    weir_asap_rows rows;

    weir_decision *decisions; /* These are set by weir_intake_decide. */
    uint8_t *passing;
    uint32_t passing_count;
    weir_total *totals; /* For each row, if any is one. */
    uint64_t fingerprint;

    weir_wait *wait;
} weir_intake;

WEIR_NODISCARD weir_status weir_intake_decide(weir_intake *in, weir_error *err);
/* Notes in the wait which windows were fed, and what was rejected. */
void weir_intake_add(weir_intake *in);

static inline const weir_plan *weir_plan_of(const weir_intake *in, const weir_decision *d)
{
    return in->rows.by_shard[d->shard].plan;
}

static inline void weir_skip(weir_decision *d, weir_asap_metric why)
{
    d->fate = WEIR_FATE_SKIP;
    d->why_skipped = (uint8_t)why;
}

/* Whether every window that holds this time has closed. */
static inline bool weir_is_late(const weir_shard *shard, uint64_t time_ns)
{
    const weir_pane_config *config = &shard->term->plan.panes;
    return time_ns + config->size_ns < shard->closed_ns + config->slide_ns ||
           time_ns < shard->term->from_ns;
}

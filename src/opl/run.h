/* What lasts on a core from batch to batch, and what lasts for one. A run keeps its own counts and
 * hands them to the state only if it succeeds, so a failure leaves no trace. */
#pragma once

#include "opl/tree.h"

enum { OPL_ENTROPY_WORDS = 32 };

struct weir_opl_state {
    const weir_opl_plan *plan;
    weir_pool *pool;
    weir_opl_extensions extensions;
    weir_opl_totals totals;

    weir_writer writer;          /* Where functions build results. */
    struct opl_matcher *matcher; /* Only if the plan has patterns. */

    /* For the extensions that the host left out. */
    weir_opl_sequence sequence;
    uint64_t entropy[OPL_ENTROPY_WORDS];
    size_t entropy_left;

    weir_opl_counters counters[];
};

typedef struct opl_run {
    weir_opl_state *state;
    weir_signal signal;
    weir_error *err;
    weir_arena arena; /* For what lasts the whole run, such as masks. */
    size_t start_bytes, allowed_bytes;
    struct opl_piece *pieces; /* All that it has made, newest first. */

    uint64_t now_ns; /* 0 until it is needed. */
    uint64_t sequence;
    weir_opl_counters *counters;
    weir_opl_totals totals;
} opl_run;

/* Call weir_opl_run_end whether or not this succeeds. */
WEIR_NODISCARD weir_status weir_opl_run_begin(opl_run *run, weir_opl_state *state,
                                              const weir_batch *batch, weir_error *err);
void weir_opl_run_commit(const opl_run *run);
void weir_opl_run_end(opl_run *run);

/* Fails if the run's memory, with `more_bytes` added, would pass its limit. */
WEIR_NODISCARD weir_status weir_opl_run_afford(const opl_run *run, size_t more_bytes);
uint64_t weir_opl_run_now(opl_run *run);

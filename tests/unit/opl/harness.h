/* Runs queries for tests. These fail the running test if anything unexpected goes wrong. */
#pragma once

#include "base/random.h"
#include "opl/opl.h"

enum { HARNESS_MAX_OUTPUTS = 256 };

/* A clock that stands at 2026-06-01T12:00:00.123456789Z. */
uint64_t harness_now(void *context);

/* A plan, a state with a fixed clock and seeded randomness, and all that the router was given. */
typedef struct harness {
    weir_pool *pool;
    weir_opl_plan *plan;
    weir_opl_state *state;
    weir_random random;
    weir_opl_output outputs[HARNESS_MAX_OUTPUTS];
    size_t output_count;
    size_t router_calls;
} harness;

/* Any port name is allowed, and "default" is the default port. The harness must not move. */
weir_status harness_try_start(harness *h, weir_pool *pool, weir_str query, weir_opl_options options,
                              weir_error *err);
void harness_start(harness *h, weir_pool *pool, const char *query, weir_opl_options options);
void harness_run(harness *h, weir_batch *batch);
/* Forgets the outputs. */
void harness_clear(harness *h);
void harness_finish(harness *h);

/* What a port has been given, as dump_batches shows it. */
const char *harness_dump(const harness *h, weir_arena *arena, const char *port, unsigned flags);

/* The outputs as `weir query` prints them, without the indentation. Unless `groups`, the lines of
 * resources and scopes are left out. */
const char *harness_text(const harness *h, weir_arena *arena, bool groups);

/* A new reference to the batch in that form. */
weir_batch *harness_convert(weir_batch *batch, weir_form form);

#include "opl/run.h"

#include "base/hash.h"
#include "opl/piece.h"
#include "opl/regex.h"

#include <time.h>

static uint64_t system_time(WEIR_UNUSED void *context)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * WEIR_SECOND_NS + (uint64_t)now.tv_nsec;
}

static uint64_t system_randomness(void *context)
{
    weir_opl_state *state = context;
    if (state->entropy_left == 0) {
        weir_entropy(state->entropy, sizeof state->entropy);
        state->entropy_left = OPL_ENTROPY_WORDS;
    }
    return state->entropy[--state->entropy_left];
}

weir_status weir_opl_state_create(const weir_opl_plan *plan, const weir_opl_extensions *extensions,
                                  weir_pool *pool, weir_opl_state **out, weir_error *err)
{
    *out = NULL;
    weir_opl_state *state =
        weir_alloc_zeroed(pool, 1, sizeof *state + plan->info_count * sizeof *state->counters);
    if (state == NULL) return weir_fail_memory(err);
    state->plan = plan;
    state->pool = pool;
    state->writer = weir_writer_on(pool);

    weir_opl_extensions *own = &state->extensions;
    if (extensions != NULL) *own = *extensions;
    if (own->clock.unix_ns == NULL) own->clock.unix_ns = system_time;
    if (own->randomness.next == NULL)
        own->randomness = (weir_opl_randomness){system_randomness, state};
    if (own->sequence == NULL) own->sequence = &state->sequence;

    if (plan->regexes != NULL) {
        state->matcher = weir_opl_matcher_create(pool);
        if (state->matcher == NULL) {
            weir_free(state);
            return weir_fail_memory(err);
        }
    }
    *out = state;
    return WEIR_OK;
}

void weir_opl_state_destroy(weir_opl_state *state)
{
    if (state == NULL) return;
    weir_opl_matcher_destroy(state->matcher);
    weir_free(state);
}

weir_opl_counters weir_opl_stage_counters(const weir_opl_state *state, size_t stage)
{
    WEIR_ASSERT(stage < state->plan->info_count);
    return state->counters[stage];
}

weir_opl_totals weir_opl_state_totals(const weir_opl_state *state)
{
    return state->totals;
}

weir_status weir_opl_run_begin(opl_run *run, weir_opl_state *state, const weir_batch *batch,
                               weir_error *err)
{
    *run = (opl_run){
        .state = state,
        .signal = batch->signal,
        .err = err,
        .arena = weir_arena_on(state->pool),
        .start_bytes = state->pool->used_bytes,
        .allowed_bytes = WEIR_OPL_RUN_BYTES + WEIR_OPL_RUN_BYTES_PER_BYTE * batch->bytes +
                         WEIR_OPL_RUN_BYTES_PER_ITEM * (size_t)batch->items,
        .sequence = state->extensions.sequence->next,
    };
    run->counters = weir_arena_zeroed(&run->arena, state->plan->info_count, sizeof *run->counters);
    return run->counters != NULL ? WEIR_OK : weir_fail_memory(err);
}

void weir_opl_run_commit(const opl_run *run)
{
    weir_opl_state *state = run->state;
    state->extensions.sequence->next = run->sequence;
    state->totals.copied += run->totals.copied;
    state->totals.dropped += run->totals.dropped;
    for (size_t i = 0; i < state->plan->info_count; i++) {
        state->counters[i].in += run->counters[i].in;
        state->counters[i].matched += run->counters[i].matched;
        state->counters[i].faulted += run->counters[i].faulted;
        state->totals.faults += run->counters[i].faulted;
    }
}

void weir_opl_run_end(opl_run *run)
{
    for (opl_piece *piece = run->pieces; piece != NULL; piece = piece->older)
        weir_opl_piece_release(piece);
    weir_arena_release(&run->arena);
    weir_writer_release(&run->state->writer);
}

weir_status weir_opl_run_afford(const opl_run *run, size_t more_bytes)
{
    if (run->state->pool->used_bytes + more_bytes <= run->start_bytes + run->allowed_bytes)
        return WEIR_OK;
    return weir_fail(run->err, WEIR_TOO_LARGE,
                     "the query needs more than the %zu MiB allowed for a batch of this size",
                     run->allowed_bytes / WEIR_MIB);
}

uint64_t weir_opl_run_now(opl_run *run)
{
    const weir_opl_clock *clock = &run->state->extensions.clock;
    if (run->now_ns == 0) run->now_ns = clock->unix_ns(clock->context);
    return run->now_ns;
}

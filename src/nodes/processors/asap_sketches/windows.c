/* When windows close, and how each core's part of one comes together with the others'. */
#include "nodes/processors/asap_sketches/parts.h"

/* The wall clock can be set, so it is looked at this often even in a long window. */
#define MAX_SLEEP_NS WEIR_SECOND_NS
#define MEMORY_RETRY_NS (100 * WEIR_MILLISECOND_NS)
/* While draining, open windows are sent once no input has come for this long. */
#define QUIET_NS (50 * WEIR_MILLISECOND_NS)

enum { MAX_PANES_TO_REOPEN = 1024 };

static weir_asap_state *member_of(weir_link *link)
{
    return WEIR_CONTAINER_OF(link, weir_asap_state, link);
}

bool weir_asap_all_draining(const weir_asap_shared *shared)
{
    WEIR_LIST_EACH (link, &shared->members)
        if (!member_of(link)->draining) return false;
    return true;
}

static bool all_flushed(const weir_asap_shared *shared)
{
    WEIR_LIST_EACH (link, &shared->members)
        if (!member_of(link)->flushed) return false;
    return true;
}

void weir_asap_wake_all(const weir_asap_shared *shared)
{
    WEIR_LIST_EACH (link, &shared->members)
        weir_node_wake(member_of(link)->node);
}

/* ---- Terms ---- */

static void destroy_term(weir_term *term)
{
    weir_panes_release(&term->panes);
    weir_arena_release(&term->arena);
    weir_free(term);
}

static weir_status add_term(weir_asap_shared *shared, const weir_plan *plan, uint64_t from_ns,
                            weir_error *err)
{
    weir_term *term = weir_alloc(shared->pool, sizeof *term);
    if (term == NULL) return weir_fail_memory(err);
    *term = (weir_term){shared->newest_term + 1, from_ns, *plan, weir_arena_on(shared->pool),
                        .panes = {&shared->pane_pool, &term->plan.panes}};
    weir_list_init(&term->shards);
    if (!weir_plan_detach(&term->plan, &term->arena)) {
        destroy_term(term);
        return weir_fail_memory(err);
    }
    shared->terms[shared->term_count++] = term;
    shared->newest_term = term->serial;
    return WEIR_OK;
}

/* The first edge after now, and after any pane that early data has opened. */
static uint64_t next_free_edge(const weir_term *term, uint64_t wall_ns)
{
    uint64_t latest_ns = WEIR_MAX(wall_ns, term->closed_ns);
    if (term->panes.count > 0)
        latest_ns = WEIR_MAX(latest_ns, term->panes.items[term->panes.count - 1]->start_ns);
    return weir_pane_start(&term->plan.panes, latest_ns) + term->plan.panes.slide_ns;
}

weir_status weir_asap_install(weir_node *node, const weir_plan_update *update, uint64_t *from_ns,
                              weir_error *err)
{
    weir_asap_shared *shared = node->shared;
    weir_status status = WEIR_OK;
    pthread_mutex_lock(&shared->lock);
    if (update->has_plan &&
        (!shared->has_plan_version || shared->plan_version != update->version)) {
        status = shared->term_count == WEIR_MAX_TERMS
                     ? WEIR_FULL
                     : add_term(shared, &update->plan,
                                next_free_edge(shared->terms[0], weir_node_wall_time(node)), err);
        weir_asap_wake_all(shared);
    }
    if (status == WEIR_OK) {
        shared->has_plan_version = true;
        shared->plan_version = update->version;
    }
    *from_ns = shared->terms[shared->term_count - 1]->from_ns;
    pthread_mutex_unlock(&shared->lock);
    return status;
}

weir_status weir_asap_share(void *memory, weir_pool *pool, const weir_component *component,
                            weir_error *err)
{
    weir_asap_shared *shared = memory;
    shared->pool = pool;
    weir_list_init(&shared->members);
    weir_list_init(&shared->parcels);
    weir_cumulative_init(&shared->totals, pool, WEIR_NEVER);
    WEIR_TRY(add_term(shared, &((const weir_asap_config *)component->config)->plan, 0, err));
    weir_repeats_init(&shared->repeats);
    pthread_mutex_init(&shared->lock, NULL);
    return WEIR_OK;
}

void weir_asap_unshare(void *memory)
{
    weir_asap_shared *shared = memory;
    bool undelivered = shared->backlog_bytes > 0;
    for (size_t i = 0; i < shared->term_count; i++) {
        undelivered |= shared->terms[i]->panes.count > 0;
        destroy_term(shared->terms[i]);
    }
    if (undelivered)
        weir_log(WEIR_LOG_ERROR, "asap_sketches", "stopped with windows that were not delivered");
    weir_parcels_release(&shared->parcels);
    weir_cumulative_release(&shared->totals);
    weir_repeats_release(&shared->repeats);
    weir_pool_finish(&shared->pane_pool);
    pthread_mutex_destroy(&shared->lock);
}

/* ---- Shards ---- */

/* Gives this core a shard of each term that began since it last looked. */
static bool adopt_terms(weir_node *node)
{
    weir_asap_shared *shared = node->shared;
    weir_asap_state *state = node->state;
    for (size_t i = 0; i < shared->term_count; i++) {
        weir_term *term = shared->terms[i];
        if (state->shard_count > 0 &&
            state->shards[state->shard_count - 1]->term->serial >= term->serial)
            continue;
        weir_shard *shard = weir_alloc(node->pool, sizeof *shard);
        if (shard == NULL) return false;
        *shard = (weir_shard){term,
                              {&state->pane_pool,
                               &term->plan.panes,
                               {weir_random_next(&node->host->random)},
                               .only_moved = true},
                              .closed_ns = term->closed_ns,
                              .handed_in_ns = term->closed_ns};
        weir_list_append(&term->shards, &shard->link);
        state->shards[state->shard_count++] = shard;
    }
    return true;
}

static void release_oldest_shard(weir_asap_state *state)
{
    weir_list_remove(&state->shards[0]->link);
    weir_panes_release(&state->shards[0]->panes);
    weir_free(state->shards[0]);
    state->shards[0] = state->shards[1];
    state->shard_count--;
}

static size_t count_series(const weir_panes *panes)
{
    size_t count = 0;
    for (size_t i = 0; i < panes->count; i++)
        count += panes->items[i]->by_key.count;
    return count;
}

static bool hand_in(weir_node *node, weir_shard *shard, uint64_t end_ns)
{
    weir_panes *shared_panes = &shard->term->panes;
    shared_panes->random.state ^= weir_random_next(&node->host->random);
    bool whole = weir_panes_move(shared_panes, &shard->panes, end_ns);
    if (whole) shard->handed_in_ns = shard->closed_ns;
    shard->unreserved_series = shard->panes.config->evict ? count_series(&shard->panes) : 0;
    weir_asap_count(node, WEIR_ASAP_EVICTED, shared_panes->evictions + shard->panes.evictions);
    shared_panes->evictions = shard->panes.evictions = 0;
    return whole;
}

static bool close_panes(weir_node *node, bool everything)
{
    weir_asap_state *state = node->state;
    uint64_t wall_ns = weir_node_wall_time(node);
    bool whole = true;
    state->next_close_ns = WEIR_NEVER;
    for (size_t i = 0; i < state->shard_count; i++) {
        weir_shard *shard = state->shards[i];
        const weir_plan *plan = &shard->term->plan;
        uint64_t edge_ns =
            weir_pane_start(&plan->panes, wall_ns - WEIR_MIN(plan->lateness_ns, wall_ns));
        shard->closed_ns = WEIR_MAX(shard->closed_ns, edge_ns);
        whole &= hand_in(node, shard, everything ? WEIR_NEVER : shard->closed_ns);
        uint64_t next_ns = shard->closed_ns + plan->panes.slide_ns + plan->lateness_ns;
        state->next_close_ns = WEIR_MIN(state->next_close_ns, next_ns);
    }
    const weir_shard *oldest = state->shards[0];
    if (state->shard_count > 1 && oldest->panes.count == 0 &&
        oldest->closed_ns >= state->shards[1]->term->from_ns + oldest->term->plan.panes.size_ns)
        release_oldest_shard(state);
    return whole;
}

/* ---- Writing windows ---- */

static bool is_due(const weir_term *term, uint64_t end_ns)
{
    const weir_pane *last = weir_panes_find(&term->panes, end_ns - term->plan.panes.slide_ns);
    return end_ns <= term->closed_ns && (last == NULL || last->held_until_ns <= term->closed_ns);
}

/* With `flush` it writes open windows too, and they can then be opened again. */
static bool write_windows(weir_node *node, weir_term *term, bool flush)
{
    for (uint64_t end_ns = term->passed_ns;;) {
        end_ns = weir_panes_next_window(&term->panes, end_ns);
        term->passed_ns = WEIR_MIN(term->closed_ns, end_ns - term->plan.panes.slide_ns);
        if (end_ns == WEIR_NEVER || !(flush || is_due(term, end_ns))) return true;
        weir_window window;
        bool written = weir_window_gather(&term->panes, end_ns, &window);
        window.start_ns = WEIR_MAX(window.start_ns, term->from_ns);
        written = written && weir_parcels_add(node, term, &window);
        if (written) weir_window_finish(&window);
        weir_window_release(&window);
        if (!written) return false;
        if (end_ns <= term->closed_ns) term->answered_ns = end_ns;
    }
}

static bool write_terms(weir_node *node)
{
    weir_asap_shared *shared = node->shared;
    bool flush = all_flushed(shared);
    bool oldest_is_over = shared->term_count > 1 && weir_list_is_empty(&shared->terms[0]->shards);
    for (size_t i = 0; i < shared->term_count; i++) {
        weir_term *term = shared->terms[i];
        uint64_t closed_ns = WEIR_NEVER;
        WEIR_LIST_EACH (link, &term->shards)
            closed_ns =
                WEIR_MIN(closed_ns, WEIR_CONTAINER_OF(link, weir_shard, link)->handed_in_ns);
        if (closed_ns != WEIR_NEVER) term->closed_ns = closed_ns;
        if (!write_windows(node, term, flush || (i == 0 && oldest_is_over))) return false;
    }
    if (oldest_is_over) {
        destroy_term(shared->terms[0]);
        shared->terms[0] = shared->terms[--shared->term_count];
    }
    return true;
}

static void report_active_series(weir_node *node)
{
    const weir_asap_shared *shared = node->shared;
    size_t count = 0;
    for (size_t i = 0; i < shared->term_count; i++) {
        count += count_series(&shared->terms[i]->panes);
        WEIR_LIST_EACH (link, &shared->terms[i]->shards)
            count += WEIR_CONTAINER_OF(link, weir_shard, link)->unreserved_series;
    }
    weir_counter_set(weir_node_metric(node, WEIR_ASAP_ACTIVE_SERIES), count);
}

static void timer_fired(weir_timer *timer)
{
    weir_asap_turn(WEIR_CONTAINER_OF(timer, weir_asap_state, timer)->node);
}

void weir_asap_turn(weir_node *node)
{
    weir_asap_shared *shared = node->shared;
    weir_asap_state *state = node->state;
    bool flush = node->draining && !weir_timer_is_running(&state->quiet);

    pthread_mutex_lock(&shared->lock);
    bool adopted = adopt_terms(node), closed = close_panes(node, flush);
    state->flushed = flush && closed;
    bool written = write_terms(node);
    if (node->core == 0) report_active_series(node);
    uint64_t due_ns = weir_parcels_turn(node);
    pthread_mutex_unlock(&shared->lock);

    uint64_t now_ns = weir_node_now(node), wall_ns = weir_node_wall_time(node);
    uint64_t delay_ns = adopted && closed && written ? MAX_SLEEP_NS : MEMORY_RETRY_NS;
    delay_ns = WEIR_MIN(delay_ns, due_ns - WEIR_MIN(now_ns, due_ns));
    delay_ns = WEIR_MIN(delay_ns, state->next_close_ns - WEIR_MIN(wall_ns, state->next_close_ns));
    weir_node_after(node, &state->timer, delay_ns, timer_fired);
}

/* ---- Adding data ---- */

static void fell_quiet(weir_timer *timer)
{
    weir_asap_turn(WEIR_CONTAINER_OF(timer, weir_asap_state, quiet)->node);
}

static bool is_spent(const weir_node *node, const weir_pool *pane_pool)
{
    const weir_asap_config *config = node->config;
    return pane_pool->used_bytes >= config->limits.max_memory_bytes;
}

/* A core's panes also fail whenever its own pool is made to. */
static bool panes_should_fail(void *context)
{
    const weir_node *node = context;
    const weir_pool *own = node->pool;
    return is_spent(node, &((const weir_asap_state *)node->state)->pane_pool) ||
           (own->should_fail != NULL && own->should_fail(own->should_fail_context));
}

/* Keeps the open windows from being flushed until input pauses. */
static uint64_t postpone_flush(weir_node *node)
{
    weir_asap_shared *shared = node->shared;
    weir_asap_state *state = node->state;
    weir_node_after(node, &state->quiet, QUIET_NS, fell_quiet);
    pthread_mutex_lock(&shared->lock);
    state->draining = true;
    state->flushed = false;
    uint64_t next_parcel = shared->next_parcel;
    pthread_mutex_unlock(&shared->lock);
    return next_parcel;
}

uint64_t weir_asap_prepare(weir_node *node)
{
    weir_asap_shared *shared = node->shared;
    weir_asap_state *state = node->state;
    uint64_t first_parcel = node->draining ? postpone_flush(node) : 0;
    if (weir_node_wall_time(node) >= state->next_close_ns ||
        state->shards[state->shard_count - 1]->term->serial != shared->newest_term)
        weir_asap_turn(node);
    return first_parcel;
}

weir_status weir_asap_reserve(weir_node *node, const weir_shard *shard, uint64_t pane_ns,
                              weir_str key)
{
    weir_asap_shared *shared = node->shared;
    pthread_mutex_lock(&shared->lock);
    weir_pane *pane = weir_panes_open(&shard->term->panes, pane_ns);
    weir_status status = pane != NULL ? weir_pane_reserve(pane, key) : WEIR_NO_MEMORY;
    pthread_mutex_unlock(&shared->lock);
    return status;
}

/* An envelope is sent when its window closes, so it always arrives after that. With no lateness
 * set, its window therefore waits one more slide, and even reopens if it has had no answer yet. */
static weir_pane *pane_for_arrival(const weir_shard *shard, weir_arrival *arrival)
{
    weir_term *term = shard->term;
    const weir_pane_config *config = &term->plan.panes;
    if (term->plan.lateness_ns > 0) return weir_panes_open(&term->panes, arrival->pane_ns);

    bool reopens = arrival->pane_ns < shard->closed_ns &&
                   weir_panes_find(&term->panes, arrival->pane_ns) == NULL;
    if (arrival->pane_ns + config->size_ns <= term->answered_ns ||
        arrival->pane_ns + config->slide_ns <= term->from_ns ||
        (reopens && term->panes.count >= MAX_PANES_TO_REOPEN))
        arrival->pane_ns = WEIR_MAX(shard->closed_ns, weir_pane_start(config, term->from_ns));
    term->passed_ns = WEIR_MAX(WEIR_MIN(term->passed_ns, arrival->pane_ns), term->answered_ns);
    weir_pane *pane = weir_panes_open(&term->panes, arrival->pane_ns);
    if (pane != NULL && pane->held_until_ns == 0)
        pane->held_until_ns =
            WEIR_MAX(pane->start_ns + config->slide_ns, shard->closed_ns) + config->slide_ns;
    return pane;
}

static weir_status merge_arrival(const weir_shard *shard, weir_arrival *arrival, weir_error *err)
{
    weir_pane *pane = pane_for_arrival(shard, arrival);
    if (pane == NULL) return WEIR_NO_MEMORY;
    weir_series *series;
    WEIR_TRY(weir_pane_series(pane, arrival->key, &series));
    if (series->sketch->count + arrival->sketch->count > WEIR_SKETCH_MAX_COUNT)
        return weir_fail(err, WEIR_TOO_LARGE, "the merged count would be too large for a frame");
    arrival->overflowed = !weir_str_equal(series->key, arrival->key);
    return weir_series_merge(series, arrival->sketch, arrival->samples, err);
}

weir_status weir_asap_merge(weir_node *node, const weir_shard *shard, weir_arrival *arrival,
                            weir_error *err)
{
    weir_asap_shared *shared = node->shared;
    pthread_mutex_lock(&shared->lock);
    weir_status status =
        is_spent(node, &shared->pane_pool) ? WEIR_NO_MEMORY : merge_arrival(shard, arrival, err);
    pthread_mutex_unlock(&shared->lock);
    return status;
}

/* ---- A core's comings and goings ---- */

weir_status weir_asap_join(weir_node *node, weir_error *err)
{
    weir_asap_shared *shared = node->shared;
    weir_asap_state *state = node->state;
    state->pane_pool = (weir_pool){.should_fail = panes_should_fail, .should_fail_context = node};
    pthread_mutex_lock(&shared->lock);
    weir_list_append(&shared->members, &state->link);
    state->unread_parcel = shared->next_parcel;
    if (shared->totals.complete_from_ns == WEIR_NEVER)
        shared->totals.complete_from_ns = weir_node_wall_time(node);
    bool adopted = adopt_terms(node);
    pthread_mutex_unlock(&shared->lock);
    if (!adopted) return weir_fail_memory(err);
    weir_asap_turn(node);
    return WEIR_OK;
}

/* On a reload that keeps the node's settings the new nodes have already joined, so nothing is
 * flushed, and they carry on with the open windows. */
void weir_asap_drain(weir_node *node)
{
    weir_controller_stop(node);
    postpone_flush(node);
}

bool weir_asap_busy(const weir_node *node)
{
    weir_asap_shared *shared = node->shared;
    const weir_asap_state *state = node->state;
    pthread_mutex_lock(&shared->lock);
    bool unsent = shared->backlog_bytes > 0;
    for (size_t i = 0; i < shared->term_count; i++)
        unsent |= shared->terms[i]->panes.count > 0;
    bool busy = !state->flushed || (unsent && weir_asap_all_draining(shared));
    pthread_mutex_unlock(&shared->lock);
    return busy;
}

void weir_asap_leave(weir_node *node)
{
    weir_asap_shared *shared = node->shared;
    weir_asap_state *state = node->state;
    weir_timer_stop(&state->timer);
    weir_timer_stop(&state->quiet);
    pthread_mutex_lock(&shared->lock);
    while (state->shard_count > 0) {
        if (!hand_in(node, state->shards[0], WEIR_NEVER))
            weir_node_log(node, WEIR_LOG_ERROR, "lost part of an open window: out of memory");
        release_oldest_shard(state);
    }
    weir_list_remove(&state->link);
    weir_asap_wake_all(shared);
    pthread_mutex_unlock(&shared->lock);
    weir_pool_finish(&state->pane_pool);
}

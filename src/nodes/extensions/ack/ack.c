/* extension:ack. All cores share one book. A core that has changed it sees that it is saved, by a
 * job of its own or of another core, and the first core also does the housekeeping. */
#include "base/hash.h"
#include "nodes/common/storage.h"
#include "nodes/extensions/ack/book.h"

#define TICK_NS (250 * WEIR_MILLISECOND_NS)
#define RETRY_SAVE_NS (5 * WEIR_SECOND_NS)

typedef struct ack_config {
    weir_ack_limits limits;
    uint64_t idle_timeout_ns;
    const char *storage;
    const char *directory; /* What `storage` stands for. */
} ack_config;

static const weir_option options[] = {
    {"max_number_of_partition", WEIR_FIELD(COUNT, ack_config, limits.max_partitions),
     .default_text = "1000000", .min = "1",
     .help = "The most channels to keep. A new one replaces the least recently used that has no "
             "pending id."},
    {"max_number_of_pending_acks_per_partition",
     WEIR_FIELD(COUNT, ack_config, limits.max_ids_per_partition), .default_text = "1000000",
     .min = "1", .max = "1000000000",
     .help = "The most ids that one channel may leave unread. A new one replaces its oldest done "
             "id, and is refused if all are pending."},
    {"max_number_of_pending_acks", WEIR_FIELD(COUNT, ack_config, limits.max_ids),
     .default_text = "10000000", .min = "1", .help = "The same limit for all channels together."},
    {"idle_timeout", WEIR_FIELD(DURATION, ack_config, idle_timeout_ns), .default_text = "30m",
     .min = "1ms",
     .help = "Forget the done ids of a channel that has not been used for this long."},
    {"storage", WEIR_FIELD(STRING, ack_config, storage),
     .help = "A directory, or the id of a file_storage extension. With it, done ids survive a "
             "restart."},
    {0},
};

enum {
    METRIC_PARTITIONS,
    METRIC_PENDING,
    METRIC_DONE,
    METRIC_BYTES,
    METRIC_EVICTED,
    METRIC_EVICTED_PARTITIONS,
    METRIC_EXPIRED,
    METRIC_FAILED_SAVES,
    METRIC_REFUSED,
};

static const weir_metric metrics[] = {
    [METRIC_PARTITIONS] = {"ack_channels", "Channels that have an id.", true},
    [METRIC_PENDING] = {"ack_ids_pending", "Ids whose data is on its way.", true},
    [METRIC_DONE] = {"ack_ids_done", "Ids that would read true.", true},
    [METRIC_BYTES] = {"ack_memory_bytes", "The memory that channels and ids take.", true},
    [METRIC_EVICTED] = {"ack_ids_evicted", "Done ids forgotten, unread, to stay within a limit."},
    [METRIC_EVICTED_PARTITIONS] = {"ack_channels_evicted", "Channels replaced by new ones."},
    [METRIC_EXPIRED] = {"ack_ids_expired", "Done ids forgotten, unread, in idle channels."},
    [METRIC_FAILED_SAVES] = {"ack_saves_failed", "Writes to storage that failed."},
    [METRIC_REFUSED] = {"ack_ids_refused", "Requests for an id when only pending ids were left."},
    {0},
};

typedef struct ack_state {
    weir_node *node;
    weir_timer tick, save_again;
    uint64_t retry_at_ns;
    bool changed; /* Since this core last asked for a save. */
    bool job_is_running;
    weir_job job;
} ack_state;

/* ---- Saving ---- */

static void save_if_changed(ack_state *state, bool may_retry);

static void save_off_loop(weir_job *job)
{
    weir_error err;
    if (weir_ack_book_save(job->node->shared, &err) != WEIR_OK)
        weir_node_log(job->node, WEIR_LOG_ERROR, "acks will not survive a restart: %s",
                      err.message);
}

static void saved(weir_job *job)
{
    ack_state *state = WEIR_CONTAINER_OF(job, ack_state, job);
    state->job_is_running = false;
    save_if_changed(state, false);
}

static void save_again(weir_timer *timer)
{
    save_if_changed(WEIR_CONTAINER_OF(timer, ack_state, save_again), false);
}

static void save_if_changed(ack_state *state, bool may_retry)
{
    if (!state->changed || state->job_is_running) return;
    weir_ack_claim claim = weir_ack_book_claim_save(state->node->shared, may_retry);
    state->changed = claim == WEIR_ACK_ASK_AGAIN;
    if (state->changed) {
        weir_node_after(state->node, &state->save_again, WEIR_MILLISECOND_NS, save_again);
    } else if (claim == WEIR_ACK_CLAIMED) {
        state->job = (weir_job){.work = save_off_loop, .done = saved};
        state->job_is_running = true;
        weir_node_offload(state->node, &state->job);
    }
}

/* The save waits for the end of this turn, so that it covers a whole poll. */
static void note_change(weir_node *node)
{
    ack_state *state = node->state;
    if (((const ack_config *)node->config)->directory == NULL || state->changed) return;
    state->changed = true;
    weir_node_after(node, &state->save_again, 0, save_again);
}

/* ---- The interface ---- */

static weir_status begin(weir_node *node, weir_ack_partition partition, uint64_t *id,
                         weir_error *err)
{
    const ack_config *config = node->config;
    weir_status status =
        weir_ack_book_begin(node->shared, &config->limits, partition, weir_node_now(node), id, err);
    weir_counter_add(weir_node_metric(node, METRIC_REFUSED), status == WEIR_FULL);
    return status;
}

static void end(weir_node *node, weir_ack_partition partition, uint64_t id, bool delivered)
{
    weir_ack_book_end(node->shared, partition, id, delivered, weir_node_now(node));
    if (delivered) note_change(node);
}

static bool query(weir_node *node, weir_ack_partition partition, uint64_t id)
{
    bool done = weir_ack_book_query(node->shared, partition, id, weir_node_now(node));
    if (done) note_change(node);
    return done;
}

static bool has_room(weir_node *node)
{
    const ack_config *config = node->config;
    return weir_ack_book_figures(node->shared).pending_ids < config->limits.max_ids;
}

/* ---- The node ---- */

static void update_metrics(const weir_node *node)
{
    weir_ack_figures figures = weir_ack_book_figures(node->shared);
    weir_counter_set(weir_node_metric(node, METRIC_PARTITIONS), figures.partitions);
    weir_counter_set(weir_node_metric(node, METRIC_PENDING), figures.pending_ids);
    weir_counter_set(weir_node_metric(node, METRIC_DONE), figures.done_ids);
    weir_counter_set(weir_node_metric(node, METRIC_BYTES), figures.bytes);

    weir_ack_losses losses = weir_ack_book_take_losses(node->shared);
    weir_counter_add(weir_node_metric(node, METRIC_EVICTED), losses.evicted_ids);
    weir_counter_add(weir_node_metric(node, METRIC_EVICTED_PARTITIONS), losses.evicted_partitions);
    weir_counter_add(weir_node_metric(node, METRIC_EXPIRED), losses.expired_ids);
    weir_counter_add(weir_node_metric(node, METRIC_FAILED_SAVES), losses.failed_saves);
}

static void tick(weir_timer *timer)
{
    ack_state *state = WEIR_CONTAINER_OF(timer, ack_state, tick);
    weir_node *node = state->node;
    const ack_config *config = node->config;
    uint64_t now_ns = weir_node_now(node);
    bool more = weir_ack_book_expire(node->shared, config->idle_timeout_ns, now_ns);
    weir_node_after(node, timer, more ? WEIR_MILLISECOND_NS : TICK_NS, tick);

    if (now_ns >= state->retry_at_ns && !node->draining) {
        state->retry_at_ns = now_ns + RETRY_SAVE_NS;
        state->changed = true;
        save_if_changed(state, true);
    }
    update_metrics(node);
}

/* The key leaves the limits out, so that a reload may change them and keep the ids. */
static weir_status check(weir_component *component, weir_option_reader *reader, weir_error *err)
{
    ack_config *config = component->config;
    const weir_pipeline_config *pipeline = component->pipeline->spec;
    if (config->storage != NULL) {
        WEIR_TRY(weir_storage_directory(component, "storage", config->storage, reader->arena,
                                        &config->directory, err));
        component->share_key = weir_arena_format(reader->arena, "in %s", config->directory);
    } else {
        component->share_key = weir_arena_format(reader->arena, "of %s/%s/%s", pipeline->group,
                                                 pipeline->id, component->spec->id);
    }
    return component->share_key != NULL ? WEIR_OK : weir_fail_memory(err);
}

static weir_status share(void *book, weir_pool *pool, const weir_component *component,
                         weir_error *err)
{
    const ack_config *config = component->config;
    weir_ack_book_config book_config = {
        .pool = pool,
        .disk = component->disk,
        .directory = config->directory,
        .name = component->name,
        .limits = config->limits,
    };
    weir_entropy(&book_config.random.state, sizeof book_config.random.state);
    return weir_ack_book_open(book, &book_config, err);
}

static void unshare_book(void *book)
{
    weir_ack_book_close(book);
}

static weir_status start(weir_node *node, WEIR_UNUSED weir_error *err)
{
    ack_state *state = node->state;
    state->node = node;
    if (node->core == 0) weir_node_after(node, &state->tick, 0, tick);
    return WEIR_OK;
}

static bool busy(const weir_node *node)
{
    return ((const ack_state *)node->state)->changed;
}

static void stop(weir_node *node)
{
    ack_state *state = node->state;
    weir_timer_stop(&state->tick);
    weir_timer_stop(&state->save_again);
}

const weir_node_type weir_ack_extension = {
    .urn = "urn:otel:extension:ack",
    .summary = "Keeps the acknowledgement ids that a receiver's senders poll for.",
    .options = options,
    .metrics = metrics,
    .config_size = sizeof(ack_config),
    .shared_size = sizeof(weir_ack_book),
    .state_size = sizeof(ack_state),
    .offers = WEIR_ACKS,
    .interface = &(const weir_acks){begin, end, query, has_room},
    .check = check,
    .share = share,
    .unshare = unshare_book,
    .start = start,
    .busy = busy,
    .stop = stop,
};

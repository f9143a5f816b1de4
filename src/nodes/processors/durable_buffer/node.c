/* processor:durable_buffer. A core has one errand out at a time. What arrives meanwhile is
 * committed together by the next, with one sync, and is acked only when that errand is back. */
#include "engine/blueprint.h"
#include "nodes/common/dead_letter.h"
#include "nodes/processors/durable_buffer/buffer.h"
#include "nodes/processors/durable_buffer/entry.h"

#include <inttypes.h>

enum { MAX_GROUP_ENTRIES = 512 };
#define MAX_GROUP_BYTES (4 * WEIR_MIB)
#define MAX_SENDING_BYTES (8 * WEIR_MIB)
/* What was delivered in this time before a crash is sent again after it. */
#define CHECKPOINT_INTERVAL_NS WEIR_SECOND_NS
#define READ_AGAIN_AFTER_NS WEIR_SECOND_NS

#define SETTING(kind, member) WEIR_FIELD(kind, weir_buffer_config, member)

static const weir_option options[] = {
    {"path", SETTING(STRING, path), .required = true,
     .help = "The directory, which all cores share and no one else may."},
    {"retention_size_cap", SETTING(SIZE, max_bytes), .default_text = "10GiB", .min = "4KiB",
     .help = "The most disk space to use. A change takes effect at a restart."},
    {"size_cap_policy", SETTING(ENUM, when_full), .default_text = "backpressure",
     WEIR_CHOICES({"backpressure", WEIR_BUFFER_PUSH_BACK},
                  {"drop_oldest", WEIR_BUFFER_DROP_OLDEST}),
     .help = "At the cap, nack new batches as retryable, or drop and count the oldest, which were "
             "acked."},
    {"max_age", SETTING(DURATION, max_age_ns), .min = "1ms",
     .help = "Give up on a batch that was stored longer ago than this."},
    {"initial_retry_interval", SETTING(DURATION, backoff.initial_ns), .default_text = "1s",
     .min = "1ms", .max = "24h",
     .help =
         "The wait after a batch's first failure. Each wait is shortened at random by up to half."},
    {"max_retry_interval", SETTING(DURATION, backoff.max_ns), .default_text = "30s", .min = "1ms",
     .max = "24h", .help = "The longest wait, unless the server asks for more."},
    {"retry_multiplier", SETTING(DOUBLE, backoff.multiplier), .default_text = "2", .min = "1",
     .help = "How much longer each wait is than the last."},
    {"max_in_flight", SETTING(COUNT, max_in_flight), .default_text = "1000", .min = "1",
     .help = "How many stored batches each core is sending or retrying, within 8 MiB."},
    {"poll_interval", WEIR_IGNORED("weir sends a batch as soon as it is stored")},
    {"max_segment_open_duration", WEIR_IGNORED("weir reads a segment while it is being written")},
    {"otlp_handling", WEIR_IGNORED("weir stores every batch as OTLP")},
    {0},
};

static const weir_metric metrics[] = {
    [WEIR_BUFFER_DISK_BYTES] = {"buffer_disk_bytes", "The size of the buffer's segments.", true},
    [WEIR_BUFFER_PENDING_BYTES] = {"buffer_pending_bytes", "The size of what is not yet delivered.",
                                   true},
    [WEIR_BUFFER_RETRIES] = {"retries", "Batches sent again."},
    [WEIR_BUFFER_REJECTED] = {"buffer_rejected_records",
                              "Stored records dropped because they were refused for good."},
    [WEIR_BUFFER_EXPIRED] = {"buffer_expired_records", "Stored records dropped for their age."},
    [WEIR_BUFFER_EVICTED] = {"buffer_evicted_records", "Stored records dropped to make room."},
    [WEIR_BUFFER_DEAD_LETTERS] = {"dead_letters", "Batches sent to the dead-letter port."},
    [WEIR_BUFFER_DAMAGED_BYTES] = {"buffer_damaged_bytes",
                                   "Bytes skipped because they failed their checksum."},
    {0},
};

typedef struct buffer_state {
    weir_node *node;
    weir_buffer_reader reader;
    weir_forwarder forwarder;
    weir_queue arrived; /* For the next errand. */

    weir_job job;
    weir_errand errand;
    bool errand_is_out;
    weir_journal_entry entries[MAX_GROUP_ENTRIES];
    weir_slice heads[MAX_GROUP_ENTRIES], bodies[MAX_GROUP_ENTRIES];
    weir_queue committing;

    bool may_have_unread, checkpoint_due;
    weir_timer soon, checkpoint, read_again;
} buffer_state;

static weir_status add_entry(buffer_state *state, weir_message message, weir_error *err)
{
    size_t i = state->committing.count;
    WEIR_TRY(weir_batch_to_otlp(message.batch, &state->bodies[i], err));
    weir_writer head = weir_writer_on(state->node->pool);
    weir_buffer_entry_write_head(&head, message.batch, weir_ticket_origin(message.ticket)->headers,
                                 state->bodies[i].len);
    weir_status status = weir_writer_finish(&head, &state->heads[i], err);
    if (status != WEIR_OK) weir_slice_release(&state->bodies[i]);
    state->entries[i] =
        (weir_journal_entry){weir_slice_str(state->heads[i]), weir_slice_str(state->bodies[i])};
    return status;
}

/* A group is small beside the cap, so that it cannot be refused where its parts would fit. */
static void gather_group(buffer_state *state)
{
    weir_node *node = state->node;
    const weir_buffer_store *store = node->shared;
    size_t bytes = 0, most = WEIR_MIN(MAX_GROUP_BYTES, store->segment_bytes);
    weir_message message;
    while (state->committing.count < MAX_GROUP_ENTRIES && bytes < most &&
           weir_queue_pop(&state->arrived, &message)) {
        if (weir_node_drop_if_expired(node, &message)) continue;
        weir_error err;
        weir_status status = add_entry(state, message, &err);
        if (status != WEIR_OK) {
            weir_node_fail(node, &message, status, &err);
            continue;
        }
        bytes += state->bodies[state->committing.count].len;
        weir_queue_push(&state->committing, &message);
    }
}

static void plan_reading(const buffer_state *state, weir_errand *errand)
{
    const weir_node *node = state->node;
    const weir_buffer_config *config = node->config;
    const weir_buffer_store *store = node->shared;
    size_t most_bytes = MAX_SENDING_BYTES;
    /* What is being sent cannot be dropped, so it must leave most of the cap to what can. */
    if (config->when_full == WEIR_BUFFER_DROP_OLDEST)
        most_bytes =
            WEIR_MIN(most_bytes, store->max_bytes / 4 / node->component->pipeline->core_count);
    if (node->pool->budget_bytes > 0)
        most_bytes = WEIR_MIN(most_bytes, node->pool->budget_bytes / 16 + 1);
    if (node->draining || weir_timer_is_running(&state->read_again) ||
        state->forwarder.bytes >= most_bytes)
        return;
    errand->read_count = config->max_in_flight - state->forwarder.count;
    errand->read_bytes = most_bytes - state->forwarder.bytes;
}

static void start_errand(weir_timer *timer)
{
    buffer_state *state = WEIR_CONTAINER_OF(timer, buffer_state, soon);
    weir_node *node = state->node;
    if (state->errand_is_out || node->phase != WEIR_NODE_RUNNING) return;
    while (state->committing.count == 0 && state->arrived.count > 0)
        gather_group(state);
    node->paused = state->arrived.bytes >= MAX_GROUP_BYTES;

    /* Cores' metrics are added up, so the sizes of the whole buffer are those of the first. */
    weir_counter *first_core = node->component->stats[0]->metrics;
    weir_errand *errand = &state->errand;
    *errand = (weir_errand){
        .entries = state->entries,
        .entry_count = state->committing.count,
        .time_ns = weir_node_wall_time(node),
        .drop_oldest =
            ((const weir_buffer_config *)node->config)->when_full == WEIR_BUFFER_DROP_OLDEST,
        .checkpoint = state->checkpoint_due,
        .disk_bytes = &first_core[WEIR_BUFFER_DISK_BYTES],
        .pending_bytes = &first_core[WEIR_BUFFER_PENDING_BYTES],
    };
    if (state->may_have_unread || errand->entry_count > 0) plan_reading(state, errand);
    if (errand->entry_count == 0 && errand->read_count == 0 && !errand->checkpoint) return;

    if (errand->read_count > 0) state->may_have_unread = false; /* A wake may set it meanwhile. */
    state->checkpoint_due = false;
    state->errand_is_out = true;
    weir_node_offload(node, &state->job);
}

/* By a timer, so that all that arrives in one turn of the loop shares an errand. */
static void start_errand_soon(buffer_state *state)
{
    if (!state->errand_is_out && !weir_timer_is_running(&state->soon))
        weir_node_after(state->node, &state->soon, 0, start_errand);
}

static void run_errand(weir_job *job)
{
    buffer_state *state = WEIR_CONTAINER_OF(job, buffer_state, job);
    weir_buffer_store_run(state->node->shared, state->node->component->name, &state->errand);
}

static void answer_group(buffer_state *state)
{
    weir_node *node = state->node;
    const weir_errand *errand = &state->errand;
    weir_message message;
    for (size_t i = 0; weir_queue_pop(&state->committing, &message); i++) {
        weir_slice_release(&state->heads[i]);
        weir_slice_release(&state->bodies[i]);
        if (errand->commit_status != WEIR_OK) {
            weir_node_fail(node, &message, errand->commit_status, &errand->commit_err);
            continue;
        }
        weir_node_tally(node, WEIR_ABSORBED, message.batch->signal, message.batch->records);
        weir_message_settle(&message, &weir_acked);
    }
}

static void count_errand(weir_node *node, const weir_errand *errand)
{
    weir_counter_add(weir_node_metric(node, WEIR_BUFFER_DAMAGED_BYTES), errand->damaged_bytes);
    weir_counter_add(weir_node_metric(node, WEIR_BUFFER_EVICTED), errand->dropped_records);
    if (errand->dropped_records > 0)
        weir_node_log(node, WEIR_LOG_ERROR, "dropped the %" PRIu64 " oldest records to make room",
                      errand->dropped_records);
}

static void read_again(weir_timer *timer)
{
    start_errand_soon(WEIR_CONTAINER_OF(timer, buffer_state, read_again));
}

static void checkpoint_is_due(weir_timer *timer)
{
    buffer_state *state = WEIR_CONTAINER_OF(timer, buffer_state, checkpoint);
    state->checkpoint_due = true;
    start_errand_soon(state);
}

/* A node that drains may stop before its checkpoint is due, so it wakes its successors for that. */
static void on_room(weir_node *node)
{
    buffer_state *state = node->state;
    if (node->draining) weir_buffer_store_wake_readers(node->shared);
    if (!weir_timer_is_running(&state->checkpoint))
        weir_node_after(node, &state->checkpoint, CHECKPOINT_INTERVAL_NS, checkpoint_is_due);
    if (state->may_have_unread) start_errand_soon(state);
}

static void errand_returned(weir_job *job)
{
    buffer_state *state = WEIR_CONTAINER_OF(job, buffer_state, job);
    weir_node *node = state->node;
    weir_errand *errand = &state->errand;
    answer_group(state);
    count_errand(node, errand);

    bool failed = errand->status != WEIR_OK;
    if (failed) weir_node_log(node, WEIR_LOG_ERROR, "%s", errand->err.message);
    for (weir_link *link; (link = weir_list_pop(&errand->loans)) != NULL;)
        failed |= !weir_forwarder_take(&state->forwarder, WEIR_CONTAINER_OF(link, weir_loan, link));
    if (failed) {
        weir_node_after(node, &state->read_again, READ_AGAIN_AFTER_NS, read_again);
        on_room(node);
    }
    if (!errand->read_all && (errand->entry_count > 0 || errand->read_count > 0))
        state->may_have_unread = true;
    if (node->draining) weir_buffer_store_wake_readers(node->shared);
    state->errand_is_out = false;
    start_errand_soon(state);
}

static void receive(weir_node *node, weir_message message)
{
    buffer_state *state = node->state;
    weir_queue_push(&state->arrived, &message);
    node->paused = state->arrived.bytes >= MAX_GROUP_BYTES;
    start_errand_soon(state);
}

static void wake(weir_node *node)
{
    buffer_state *state = node->state;
    state->may_have_unread = true;
    on_room(node);
}

/* Two nodes with one directory would take each other's batches. */
static weir_status check(weir_component *component, WEIR_UNUSED weir_option_reader *reader,
                         weir_error *err)
{
    const char *path = ((const weir_buffer_config *)component->config)->path;
    for (const weir_pipeline *p = component->pipeline->blueprint->pipelines;
         p <= component->pipeline; p++) {
        for (const weir_component *other = p->components;
             other < p->components + p->component_count; other++) {
            if (other != component && other->type == component->type &&
                strcmp(((const weir_buffer_config *)other->config)->path, path) == 0)
                return weir_component_fail(err, component, "path", "%s uses this directory too",
                                           other->name);
        }
    }
    component->share_key = path;
    return weir_dead_letter_check(component, err);
}

static weir_status share(void *shared, weir_pool *pool, const weir_component *component,
                         weir_error *err)
{
    const weir_buffer_config *config = component->config;
    weir_journal_config journal = {
        .disk = component->disk,
        .pool = pool,
        .directory = config->path,
        .max_bytes = config->max_bytes,
        .segment_bytes = WEIR_MIN(WEIR_JOURNAL_SEGMENT_BYTES, config->max_bytes / 8),
    };
    return weir_buffer_store_open(shared, component->name, &journal, err);
}

static void close_store(void *shared)
{
    weir_buffer_store_close(shared);
}

static weir_status start(weir_node *node, WEIR_UNUSED weir_error *err)
{
    buffer_state *state = node->state;
    const weir_buffer_store *store = node->shared;
    if (store->max_bytes != ((const weir_buffer_config *)node->config)->max_bytes)
        weir_node_log(node, WEIR_LOG_WARN,
                      "the new retention_size_cap takes effect at the next restart");

    state->node = state->reader.node = node;
    state->forwarder = (weir_forwarder){node, on_room};
    state->job = (weir_job){run_errand, errand_returned};
    weir_list_init(&state->forwarder.deliveries);
    weir_queue_init(&state->arrived);
    weir_queue_init(&state->committing);
    weir_buffer_store_join(node->shared, &state->reader);
    wake(node);
    return WEIR_OK;
}

/* What is stored stays for the next generation or the next start. */
static void drain(weir_node *node)
{
    buffer_state *state = node->state;
    weir_buffer_store_leave(node->shared, &state->reader);
    weir_forwarder_drain(&state->forwarder);
    weir_buffer_store_wake_readers(node->shared);
}

static void stop(weir_node *node)
{
    buffer_state *state = node->state;
    weir_node_abort_queue(node, &state->arrived);
    weir_timer_stop(&state->soon);
    weir_timer_stop(&state->checkpoint);
    weir_timer_stop(&state->read_again);
}

const weir_node_type weir_durable_buffer_processor = {
    .urn = "urn:otel:processor:durable_buffer",
    .summary =
        "Acks a batch once it is synced to disk, and sends it on from there until it is delivered. "
        "What fails for good goes to the port `dead_letter`, if that is connected.",
    .options = options,
    .metrics = metrics,
    .config_size = sizeof(weir_buffer_config),
    .shared_size = sizeof(weir_buffer_store),
    .state_size = sizeof(buffer_state),
    .check = check,
    .share = share,
    .unshare = close_store,
    .start = start,
    .receive = receive,
    .wake = wake,
    .drain = drain,
    .stop = stop,
};

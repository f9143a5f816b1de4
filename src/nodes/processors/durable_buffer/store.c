#include "nodes/processors/durable_buffer/store.h"

#include "nodes/processors/durable_buffer/entry.h"

#include <inttypes.h>

static weir_loan *pop_loan(weir_link *list)
{
    weir_link *link = weir_list_pop(list);
    return link != NULL ? WEIR_CONTAINER_OF(link, weir_loan, link) : NULL;
}

/* Logs what the journal has found wrong since the last time, and returns the bytes lost. */
static uint64_t report(weir_buffer_store *store, const char *name)
{
    weir_journal_stats now = weir_journal_get_stats(store->journal), before = store->reported;
    store->reported = now;
    if (now.torn_bytes > before.torn_bytes)
        weir_log(WEIR_LOG_INFO, name,
                 "cut %" PRIu64 " bytes of an unfinished write, which nobody was acked for",
                 now.torn_bytes - before.torn_bytes);
    if (now.newer_segments > before.newer_segments)
        weir_log(WEIR_LOG_ERROR, name,
                 "%" PRIu64 " segments are in a newer format, and are left untouched",
                 now.newer_segments);
    if (now.damaged_bytes > before.damaged_bytes)
        weir_log(WEIR_LOG_ERROR, name,
                 "skipped %" PRIu64 " damaged bytes; their files are kept as *.damaged",
                 now.damaged_bytes - before.damaged_bytes);
    return now.damaged_bytes - before.damaged_bytes;
}

weir_status weir_buffer_store_open(weir_buffer_store *store, const char *name,
                                   const weir_journal_config *config, weir_error *err)
{
    *store = (weir_buffer_store){
        .journal_lock = PTHREAD_MUTEX_INITIALIZER,
        .max_bytes = config->max_bytes,
        .segment_bytes = config->segment_bytes,
        .loans_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    weir_list_init(&store->handed_back);
    weir_list_init(&store->finished);
    weir_list_init(&store->readers);
    WEIR_TRY(weir_journal_open(config, &store->journal, err));
    report(store, name);
    store->reported.damaged_bytes = 0; /* The first errand counts them. */
    return WEIR_OK;
}

/* A mark lost for lack of memory only means that the record is sent again after a restart. */
static void consume_finished(weir_buffer_store *store)
{
    pthread_mutex_lock(&store->loans_lock);
    for (weir_loan *loan; (loan = pop_loan(&store->finished)) != NULL; weir_free(loan)) {
        if (weir_journal_consume(store->journal, loan->span, NULL) != WEIR_OK) continue;
    }
    pthread_mutex_unlock(&store->loans_lock);
}

void weir_buffer_store_close(weir_buffer_store *store)
{
    weir_error err;
    consume_finished(store);
    if (weir_journal_checkpoint(store->journal, &err) != WEIR_OK)
        weir_log(WEIR_LOG_WARN, NULL, "some buffered batches will be sent again: %s", err.message);
    uint64_t pending_bytes = weir_journal_get_stats(store->journal).pending_bytes;
    if (pending_bytes > 0)
        weir_log(WEIR_LOG_WARN, NULL,
                 "%" PRIu64 " undelivered bytes stay in %s until a durable_buffer has that path",
                 pending_bytes, weir_journal_directory(store->journal));
    weir_journal_close(store->journal);
    for (weir_loan *loan; (loan = pop_loan(&store->handed_back)) != NULL;)
        weir_free(loan);
    weir_pool_finish(&store->loans_pool);
}

static weir_status read_record(weir_buffer_store *store, weir_journal_record *record, bool *found,
                               weir_error *err)
{
    *record = store->put_back;
    *found = record->span.end > 0;
    store->put_back = (weir_journal_record){0};
    return *found ? WEIR_OK : weir_journal_read(store->journal, record, found, err);
}

/* Consumes the oldest records that no core has, a segment's worth at a time. Those of another
 * format stay, as they do when a core meets them. */
static bool drop_oldest(weir_buffer_store *store, weir_errand *errand)
{
    uint64_t dropped_bytes = 0;
    weir_journal_record record;
    for (bool found; dropped_bytes < store->segment_bytes &&
                     read_record(store, &record, &found, NULL) == WEIR_OK && found;) {
        weir_buffer_entry entry;
        if (!weir_buffer_entry_read(record.bytes, &entry)) continue;
        if (weir_journal_consume(store->journal, record.span, NULL) != WEIR_OK) {
            store->put_back = record;
            break;
        }
        errand->dropped_records += entry.records;
        dropped_bytes += record.bytes.len;
    }
    return dropped_bytes > 0;
}

static void commit(weir_buffer_store *store, weir_errand *errand)
{
    for (int attempt = 0;; attempt++) {
        errand->commit_status =
            weir_journal_commit(store->journal, errand->entries, errand->entry_count,
                                errand->time_ns, NULL, &errand->commit_err);
        if (errand->commit_status != WEIR_FULL) return;
        /* At first the room may be held by segments that are finished but not yet removed. If
         * the disk fails to remove them, dropping more would lose it all and gain nothing. */
        bool may_drop = errand->drop_oldest && errand->status != WEIR_UNAVAILABLE;
        if (attempt > 0 && !(may_drop && drop_oldest(store, errand))) return;
        errand->status = weir_journal_checkpoint(store->journal, &errand->err);
    }
}

/* Leaves `*out` NULL when there is nothing more to read. */
static weir_status lend(weir_buffer_store *store, weir_loan **out, weir_error *err)
{
    pthread_mutex_lock(&store->loans_lock);
    *out = pop_loan(&store->handed_back);
    pthread_mutex_unlock(&store->loans_lock);
    if (*out != NULL) return WEIR_OK;

    weir_journal_record record;
    bool found;
    WEIR_TRY(read_record(store, &record, &found, err));
    if (!found) return WEIR_OK;

    pthread_mutex_lock(&store->loans_lock);
    weir_loan *loan = weir_alloc(&store->loans_pool, sizeof *loan + record.bytes.len);
    pthread_mutex_unlock(&store->loans_lock);
    if (loan == NULL) {
        store->put_back = record;
        return weir_fail_memory(err);
    }
    *loan = (weir_loan){.span = record.span, .stored_ns = record.time_ns, .size = record.bytes.len};
    if (loan->size > 0) memcpy(loan->bytes, record.bytes.ptr, loan->size);
    *out = loan;
    return WEIR_OK;
}

static void read_records(weir_buffer_store *store, weir_errand *errand)
{
    for (size_t count = 0, bytes = 0; count < errand->read_count && bytes < errand->read_bytes;
         count++) {
        weir_loan *loan;
        weir_status status = lend(store, &loan, &errand->err);
        if (status != WEIR_OK) errand->status = status;
        errand->read_all = status == WEIR_OK && loan == NULL;
        if (loan == NULL) return;
        weir_list_append(&errand->loans, &loan->link);
        bytes += loan->size;
    }
}

void weir_buffer_store_run(weir_buffer_store *store, const char *name, weir_errand *errand)
{
    weir_list_init(&errand->loans);
    pthread_mutex_lock(&store->journal_lock);
    consume_finished(store);
    if (errand->entry_count > 0) commit(store, errand);
    if (errand->checkpoint) errand->status = weir_journal_checkpoint(store->journal, &errand->err);
    read_records(store, errand);
    errand->damaged_bytes = report(store, name);
    weir_counter_set(errand->disk_bytes, store->reported.disk_bytes);
    weir_counter_set(errand->pending_bytes, store->reported.pending_bytes);
    pthread_mutex_unlock(&store->journal_lock);
}

static void put(weir_buffer_store *store, weir_link *list, weir_link *link)
{
    pthread_mutex_lock(&store->loans_lock);
    weir_list_append(list, link);
    pthread_mutex_unlock(&store->loans_lock);
}

void weir_buffer_store_finish(weir_buffer_store *store, weir_loan *loan)
{
    put(store, &store->finished, &loan->link);
}

void weir_buffer_store_hand_back(weir_buffer_store *store, weir_loan *loan)
{
    put(store, &store->handed_back, &loan->link);
    weir_buffer_store_wake_readers(store);
}

void weir_buffer_store_pass_over(weir_buffer_store *store, weir_loan *loan)
{
    pthread_mutex_lock(&store->loans_lock);
    weir_free(loan);
    pthread_mutex_unlock(&store->loans_lock);
}

void weir_buffer_store_join(weir_buffer_store *store, weir_buffer_reader *reader)
{
    put(store, &store->readers, &reader->link);
}

void weir_buffer_store_leave(weir_buffer_store *store, weir_buffer_reader *reader)
{
    pthread_mutex_lock(&store->loans_lock);
    weir_list_remove(&reader->link);
    pthread_mutex_unlock(&store->loans_lock);
}

void weir_buffer_store_wake_readers(weir_buffer_store *store)
{
    pthread_mutex_lock(&store->loans_lock);
    WEIR_LIST_EACH (link, &store->readers)
        weir_node_wake(WEIR_CONTAINER_OF(link, weir_buffer_reader, link)->node);
    pthread_mutex_unlock(&store->loans_lock);
}

/* The journal holds a copy of the table, then the changes since. When those outgrow the table, a
 * new copy is appended and all before it is consumed. Evictions are not recorded: loading applies
 * the same limits, and an id that comes back is still true.
 *
 * A process starts its ids at a random point among 2^52, so that a poll meant for another process
 * names none of ours. With a journal it starts above the last ceiling, by a random gap that parts
 * two copies of one directory; by a much larger one if that ceiling is in doubt. */
#include "nodes/extensions/ack/book.h"

#include "base/bytes.h"

#include <inttypes.h>

/* Small ids, as other servers give, are never ours. */
#define LOWEST_FIRST_ID (UINT64_C(1) << 32)
#define HIGHEST_FIRST_ID (WEIR_ACK_ID_LIMIT - (UINT64_C(1) << 50))
#define CEILING_MARGIN (UINT64_C(1) << 32)
#define SMALL_GAP (UINT64_C(1) << 32)
#define LARGE_GAP (UINT64_C(1) << 46)

#define RECORD_BYTES WEIR_MIB
#define MIN_BYTES_TO_COMPACT (4 * WEIR_MIB)

enum { EXPIRIES_PER_CALL = 4096, COPY_BYTES_PER_ID = 8, COPY_BYTES_PER_PARTITION = 19 };

/* Cores read their clocks at slightly different times, and the table's must not go back. */
static weir_ack_table *lock_at(weir_ack_book *book, uint64_t now_ns)
{
    pthread_mutex_lock(&book->lock);
    book->table.now_ns = WEIR_MAX(book->table.now_ns, now_ns);
    if (!book->clock_set) weir_ack_table_refresh(&book->table); /* What was loaded has no age. */
    book->clock_set = true;
    return &book->table;
}

/* False if the change will not be saved by itself. */
static bool note(weir_ack_book *book, weir_ack_change kind, weir_ack_partition partition,
                 uint64_t id)
{
    if (book->journal == NULL || book->incomplete) return false;
    weir_ack_changes_add(&book->unsaved, kind, partition, id);
    book->incomplete = book->unsaved.runs.failed;
    return !book->incomplete;
}

weir_status weir_ack_book_begin(weir_ack_book *book, const weir_ack_limits *limits,
                                weir_ack_partition partition, uint64_t now_ns, uint64_t *id,
                                weir_error *err)
{
    weir_ack_table *table = lock_at(book, now_ns);
    *id = table->next_id++;
    weir_status status = weir_ack_table_add(table, limits, partition, *id, WEIR_ACK_PENDING, err);
    pthread_mutex_unlock(&book->lock);
    return status;
}

void weir_ack_book_end(weir_ack_book *book, weir_ack_partition partition, uint64_t id,
                       bool delivered, uint64_t now_ns)
{
    weir_ack_table *table = lock_at(book, now_ns);
    weir_ack_state state = WEIR_ACK_GONE;
    if (delivered)
        state = note(book, WEIR_ACK_DELIVERED, partition, id) ? WEIR_ACK_SAVING : WEIR_ACK_DONE;
    WEIR_ASSERT(weir_ack_table_move(table, partition, id, WEIR_ACK_PENDING, state));
    pthread_mutex_unlock(&book->lock);
}

bool weir_ack_book_query(weir_ack_book *book, weir_ack_partition partition, uint64_t id,
                         uint64_t now_ns)
{
    weir_ack_table *table = lock_at(book, now_ns);
    bool done = weir_ack_table_move(table, partition, id, WEIR_ACK_DONE, WEIR_ACK_GONE);
    if (done) note(book, WEIR_ACK_REPORTED, partition, id);
    pthread_mutex_unlock(&book->lock);
    return done;
}

bool weir_ack_book_expire(weir_ack_book *book, uint64_t idle_ns, uint64_t now_ns)
{
    bool more = weir_ack_table_expire(lock_at(book, now_ns), idle_ns, EXPIRIES_PER_CALL);
    pthread_mutex_unlock(&book->lock);
    return more;
}

weir_ack_figures weir_ack_book_figures(weir_ack_book *book)
{
    pthread_mutex_lock(&book->lock);
    const weir_ack_table *table = &book->table;
    weir_ack_figures figures = {
        .partitions = table->partitions.count,
        .pending_ids = table->ids - table->done_ids,
        .done_ids = table->done_ids,
        .bytes = table->pool->used_bytes,
    };
    pthread_mutex_unlock(&book->lock);
    return figures;
}

weir_ack_losses weir_ack_book_take_losses(weir_ack_book *book)
{
    pthread_mutex_lock(&book->lock);
    weir_ack_losses losses = book->table.losses;
    book->table.losses = (weir_ack_losses){0};
    pthread_mutex_unlock(&book->lock);
    return losses;
}

/* ---- Saving ---- */

weir_ack_claim weir_ack_book_claim_save(weir_ack_book *book, bool may_retry)
{
    pthread_mutex_lock(&book->lock);
    weir_ack_claim claim = WEIR_ACK_NOTHING_TO_SAVE;
    if (book->unsaved.runs.len > 0 || (book->incomplete && may_retry)) {
        claim = book->saving ? WEIR_ACK_ASK_AGAIN : WEIR_ACK_CLAIMED;
        book->saving = true;
    }
    pthread_mutex_unlock(&book->lock);
    return claim;
}

/* Commits runs in records of a bounded size, at least one. `*start` is where the first lies. */
static weir_status commit(weir_journal *journal, weir_str runs, uint64_t ceiling, uint64_t *start,
                          weir_error *err)
{
    char head[WEIR_ACK_RECORD_HEAD_BYTES] = {WEIR_ACK_FORMAT};
    weir_store_u64(head + 1, ceiling);
    *start = UINT64_MAX;
    do {
        weir_str first = runs;
        for (weir_ack_run run;
             first.len - runs.len < RECORD_BYTES && weir_ack_changes_next(&runs, &run);) {
        }
        weir_journal_entry entry = {{head, sizeof head},
                                    weir_str_head(first, first.len - runs.len)};
        weir_journal_span span;
        WEIR_TRY(weir_journal_commit(journal, &entry, 1, 0, &span, err));
        *start = WEIR_MIN(*start, span.start);
    } while (runs.len > 0);
    return WEIR_OK;
}

static weir_status commit_copy(weir_journal *journal, const weir_ack_changes *copy,
                               uint64_t ceiling, weir_error *err)
{
    if (copy->runs.failed) return weir_fail_memory(err);
    uint64_t start;
    WEIR_TRY(commit(journal, weir_writer_str(&copy->runs), ceiling, &start, err));
    WEIR_TRY(weir_journal_consume(journal, (weir_journal_span){0, start}, err));
    return weir_journal_checkpoint(journal, err);
}

static void add_to_copy(void *copy, weir_ack_partition partition, uint64_t id)
{
    weir_ack_changes_add(copy, WEIR_ACK_DELIVERED, partition, id);
}

static void mark_saved(weir_ack_table *table, weir_str runs)
{
    for (weir_ack_run run; weir_ack_changes_next(&runs, &run);)
        for (size_t i = 0; run.kind == WEIR_ACK_DELIVERED && i < run.count; i++)
            weir_ack_table_move(table, run.partition, weir_load_u64(run.ids + i * sizeof(uint64_t)),
                                WEIR_ACK_SAVING, WEIR_ACK_DONE);
}

weir_status weir_ack_book_save(weir_ack_book *book, weir_error *err)
{
    weir_ack_table *table = &book->table;
    uint64_t journal_bytes = weir_journal_get_stats(book->journal).pending_bytes;
    weir_ack_changes copy = {.runs = weir_writer_on(&book->journal_pool)};

    pthread_mutex_lock(&book->lock);
    weir_ack_changes changes = book->unsaved;
    book->unsaved = (weir_ack_changes){.runs = weir_writer_on(table->pool)};
    uint64_t ceiling = table->next_id + CEILING_MARGIN;
    size_t copy_bytes =
        table->ids * COPY_BYTES_PER_ID + table->partitions.count * COPY_BYTES_PER_PARTITION;
    bool compacts = book->incomplete || journal_bytes > MIN_BYTES_TO_COMPACT + 4 * copy_bytes;
    if (compacts && weir_writer_reserve(&copy.runs, copy_bytes) != NULL)
        weir_ack_table_each_delivered(table, add_to_copy, &copy);
    book->incomplete = false;
    pthread_mutex_unlock(&book->lock);

    weir_str runs = weir_writer_str(&changes.runs);
    weir_status status = compacts ? commit_copy(book->journal, &copy, ceiling, err)
                                  : commit(book->journal, runs, ceiling, &(uint64_t){0}, err);
    weir_writer_release(&copy.runs);

    pthread_mutex_lock(&book->lock);
    mark_saved(table, runs);
    weir_writer_release(&changes.runs);
    book->incomplete |= status != WEIR_OK;
    table->losses.failed_saves += status != WEIR_OK;
    book->saving = false;
    pthread_mutex_unlock(&book->lock);
    return status;
}

/* ---- Loading ---- */

static weir_status apply(weir_ack_table *table, const weir_ack_limits *limits, weir_str runs,
                         weir_error *err)
{
    for (weir_ack_run run; weir_ack_changes_next(&runs, &run);) {
        for (size_t i = 0; i < run.count; i++) {
            uint64_t id = weir_load_u64(run.ids + i * sizeof id);
            if (run.kind == WEIR_ACK_REPORTED)
                weir_ack_table_move(table, run.partition, id, WEIR_ACK_DONE, WEIR_ACK_GONE);
            else if (run.kind == WEIR_ACK_DELIVERED && id < WEIR_ACK_ID_LIMIT)
                WEIR_TRY(weir_ack_table_add(table, limits, run.partition, id, WEIR_ACK_DONE, err));
        }
    }
    return WEIR_OK;
}

/* Sets `*ceiling` to the last one stored, and `*in_doubt` if a later one may have been lost. */
static weir_status load(weir_ack_book *book, const weir_ack_book_config *config, uint64_t *ceiling,
                        bool *in_doubt, weir_error *err)
{
    /* A segment that fails is tried again after the others, for as long as one goes on reading. */
    uint64_t segments = weir_journal_get_stats(book->journal).segments;
    for (uint64_t failures = 0; failures <= segments;) {
        weir_journal_record record;
        bool found;
        weir_status status = weir_journal_read(book->journal, &record, &found, err);
        if (status == WEIR_UNAVAILABLE) {
            weir_log(WEIR_LOG_ERROR, config->name, "some acks may be lost: %s", err->message);
            failures++;
            *in_doubt = true;
            continue;
        }
        if (status != WEIR_OK) return status;
        if (!found) break;
        if (record.bytes.len < WEIR_ACK_RECORD_HEAD_BYTES || record.bytes.ptr[0] != WEIR_ACK_FORMAT)
            return weir_fail(err, WEIR_INVALID,
                             "%s holds the records of another component or of a newer weir; "
                             "choose another directory",
                             config->directory);
        *ceiling = weir_load_u64(record.bytes.ptr + 1);
        WEIR_TRY(apply(&book->table, &config->limits,
                       weir_str_skip(record.bytes, WEIR_ACK_RECORD_HEAD_BYTES), err));
    }
    weir_journal_stats stats = weir_journal_get_stats(book->journal);
    if (stats.damaged_regions > 0)
        weir_log(WEIR_LOG_ERROR, config->name,
                 "skipped %" PRIu64 " damaged bytes in %s; any acks among them read false",
                 stats.damaged_bytes, config->directory);
    if (stats.newer_segments > 0)
        weir_log(WEIR_LOG_WARN, config->name,
                 "left %" PRIu64 " files of a newer format in %s; their acks read false",
                 stats.newer_segments, config->directory);
    *in_doubt |= stats.damaged_regions + stats.newer_segments > 0;
    return WEIR_OK;
}

static uint64_t first_id_after(uint64_t ceiling, uint64_t max_gap, weir_random *random)
{
    if (ceiling == 0 || ceiling > HIGHEST_FIRST_ID)
        return LOWEST_FIRST_ID + weir_random_below(random, WEIR_ACK_ID_LIMIT / 2);
    return ceiling + weir_random_below(random, max_gap);
}

static weir_status open_journal(weir_ack_book *book, const weir_ack_book_config *config,
                                weir_error *err)
{
    weir_journal_config journal = {
        .disk = config->disk,
        .pool = &book->journal_pool,
        .directory = config->directory,
        .segment_bytes = MIN_BYTES_TO_COMPACT / 2,
    };
    WEIR_TRY(weir_journal_open(&journal, &book->journal, err));
    uint64_t ceiling = 0;
    bool in_doubt = false;
    WEIR_TRY(load(book, config, &ceiling, &in_doubt, err));

    /* The new ceiling is stored before any id is given out. A full disk must not stop the start. */
    weir_random random = config->random;
    book->table.next_id = first_id_after(ceiling, in_doubt ? LARGE_GAP : SMALL_GAP, &random);
    book->incomplete = true;
    if (weir_ack_book_save(book, err) != WEIR_OK) {
        weir_log(WEIR_LOG_ERROR, config->name, "acks will not survive a restart: %s", err->message);
        book->table.next_id = first_id_after(book->table.next_id, LARGE_GAP, &random);
    }
    return WEIR_OK;
}

static void release(weir_ack_book *book)
{
    weir_journal_close(book->journal);
    weir_pool_finish(&book->journal_pool);
    weir_writer_release(&book->unsaved.runs);
    weir_ack_table_finish(&book->table);
    pthread_mutex_destroy(&book->lock);
}

weir_status weir_ack_book_open(weir_ack_book *book, const weir_ack_book_config *config,
                               weir_error *err)
{
    *book = (weir_ack_book){.unsaved.runs = weir_writer_on(config->pool)};
    pthread_mutex_init(&book->lock, NULL);
    weir_random random = config->random;
    weir_ack_table_init(&book->table, config->pool, first_id_after(0, 0, &random));

    weir_error cause; /* It is logged, so there must be one. */
    weir_status status = config->directory != NULL ? open_journal(book, config, &cause) : WEIR_OK;
    if (status == WEIR_OK) return WEIR_OK;
    release(book);
    return weir_fail(err, status, "%s", cause.message);
}

void weir_ack_book_close(weir_ack_book *book)
{
    weir_error err;
    if (weir_ack_book_claim_save(book, true) == WEIR_ACK_CLAIMED &&
        weir_ack_book_save(book, &err) != WEIR_OK)
        weir_log(WEIR_LOG_ERROR, NULL, "the last acks were not saved: %s", err.message);
    release(book);
}

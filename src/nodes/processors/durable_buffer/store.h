/* The part of the disk buffer that all cores share: one journal, whatever their number.
 *
 * A core reaches the disk by *errands*, which run off its loop, one at a time under the journal's
 * lock. What an errand reads is lent to its core, which in the end either marks it finished or,
 * when it drains, hands it back for another node to take. A second lock guards only those
 * hand-overs, so a loop never waits for a sync. */
#pragma once

#include "engine/node.h"
#include "store/journal.h"

#include <pthread.h>

/* A record that has been read from the journal and is not yet consumed. */
typedef struct weir_loan {
    weir_link link;
    weir_journal_span span;
    uint64_t stored_ns;
    size_t size;
    char bytes[];
} weir_loan;

/* A node that is woken when there may be something new to read. */
typedef struct weir_buffer_reader {
    weir_node *node;
    weir_link link;
} weir_buffer_reader;

typedef struct weir_buffer_store {
    pthread_mutex_t journal_lock;
    weir_journal *journal;
    uint64_t max_bytes; /* These two never change, not even at a reload, and need no lock. */
    size_t segment_bytes;
    weir_journal_record put_back; /* Read, but there was no memory to deal with it. */
    weir_journal_stats reported;

    pthread_mutex_t loans_lock;
    weir_pool loans_pool;
    weir_link handed_back, finished, readers;
} weir_buffer_store;

typedef struct weir_errand {
    /* What to do, in this order. Finished loans are always consumed first. */
    const weir_journal_entry *entries;
    size_t entry_count;
    uint64_t time_ns;
    bool drop_oldest; /* To make room for the entries. */
    bool checkpoint;
    size_t read_count, read_bytes; /* It stops at the first of these that it reaches. */
    /* Gauges of the whole buffer, set under the lock: errands may come back in another order. */
    weir_counter *disk_bytes, *pending_bytes;

    weir_status commit_status, status; /* The second is of everything else. */
    weir_error commit_err, err;
    weir_link loans;
    bool read_all;
    uint64_t dropped_records, damaged_bytes;
} weir_errand;

WEIR_NODISCARD weir_status weir_buffer_store_open(weir_buffer_store *store, const char *name,
                                                  const weir_journal_config *config,
                                                  weir_error *err);
void weir_buffer_store_close(weir_buffer_store *store);

/* Blocks. `name` is for the log. */
void weir_buffer_store_run(weir_buffer_store *store, const char *name, weir_errand *errand);

/* These never block for long. The first two take the loan. */
void weir_buffer_store_finish(weir_buffer_store *store, weir_loan *loan);
void weir_buffer_store_hand_back(weir_buffer_store *store, weir_loan *loan);
/* Frees a loan and leaves its record on disk, unread until the next start. */
void weir_buffer_store_pass_over(weir_buffer_store *store, weir_loan *loan);
void weir_buffer_store_join(weir_buffer_store *store, weir_buffer_reader *reader);
void weir_buffer_store_leave(weir_buffer_store *store, weir_buffer_reader *reader);
void weir_buffer_store_wake_readers(weir_buffer_store *store);

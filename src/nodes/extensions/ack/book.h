/* The book of acknowledgement ids: the table, the lock under which every core uses it, and the
 * journal that lets it outlive the process. Any thread may make any call between open and close.
 *
 * With a journal, a delivered id reads true only once a save has tried to store it, so an id that
 * a sender could have read is never lost to a crash. If saving fails, ids turn true regardless,
 * since their data did arrive, and the next save that works stores the whole table. */
#pragma once

#include "nodes/extensions/ack/changes.h"
#include "nodes/extensions/ack/table.h"
#include "store/journal.h"

#include <pthread.h>

typedef struct weir_ack_book {
    pthread_mutex_t lock;
    weir_ack_table table;
    weir_ack_changes unsaved;
    bool saving;     /* A save has been claimed. */
    bool incomplete; /* The journal has missed changes. */
    bool clock_set;

    /* These belong to whoever has claimed a save. */
    weir_journal *journal; /* NULL without storage. */
    weir_pool journal_pool;
} weir_ack_book;

typedef struct weir_ack_book_config {
    weir_pool *pool; /* For the book alone. */
    weir_disk *disk;
    const char *directory; /* NULL to keep ids only in memory. */
    const char *name;      /* Who speaks in the log. */
    weir_ack_limits limits;
    weir_random random; /* It chooses where this run's ids start, so seed it unpredictably. */
} weir_ack_book_config;

/* Both block on the disk. The book must not move, and needs closing only if it opened. */
WEIR_NODISCARD weir_status weir_ack_book_open(weir_ack_book *book,
                                              const weir_ack_book_config *config, weir_error *err);
void weir_ack_book_close(weir_ack_book *book);

/* As in weir_acks. */
WEIR_NODISCARD weir_status weir_ack_book_begin(weir_ack_book *book, const weir_ack_limits *limits,
                                               weir_ack_partition partition, uint64_t now_ns,
                                               uint64_t *id, weir_error *err);
void weir_ack_book_end(weir_ack_book *book, weir_ack_partition partition, uint64_t id,
                       bool delivered, uint64_t now_ns);
bool weir_ack_book_query(weir_ack_book *book, weir_ack_partition partition, uint64_t id,
                         uint64_t now_ns);

/* Drops some of the partitions that have been idle too long, and says whether more may be left. */
bool weir_ack_book_expire(weir_ack_book *book, uint64_t idle_ns, uint64_t now_ns);

typedef struct weir_ack_figures {
    uint64_t partitions, pending_ids, done_ids, bytes;
} weir_ack_figures;

weir_ack_figures weir_ack_book_figures(weir_ack_book *book);
/* What has gone wrong since the last call. The book outlives a reload, so a node that set its
 * counters to the book's totals would count again what the node before it had. */
weir_ack_losses weir_ack_book_take_losses(weir_ack_book *book);

typedef enum weir_ack_claim {
    WEIR_ACK_NOTHING_TO_SAVE,
    WEIR_ACK_CLAIMED,   /* The caller must now call weir_ack_book_save, off the loop. */
    WEIR_ACK_ASK_AGAIN, /* There is something to save, and another save is running. */
} weir_ack_claim;

/* Storing the whole table after a failure is costly, so it is claimed only if `may_retry`. */
weir_ack_claim weir_ack_book_claim_save(weir_ack_book *book, bool may_retry);
WEIR_NODISCARD weir_status weir_ack_book_save(weir_ack_book *book, weir_error *err);

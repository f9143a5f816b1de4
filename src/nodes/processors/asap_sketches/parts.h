/* The parts of processor:asap_sketches, and how its cores work together.
 *
 *     node.c        settings, and the node's life
 *     intake.c      a batch's rows into sketches, through decide.c and absorb.c
 *     rows.c        its columns, from which naming.c makes each row's series and item
 *     windows.c     closing windows across cores
 *     render.c      writing them as estimates, or as the envelopes of carrier.h
 *     delivery.c    sending them, and answering those who fed them
 *     repeats.c     knowing a request of envelopes that has come before
 *     controller.c  polling for plans, which plan.c checks
 *
 * Each core adds points to panes of its own, a shard, and takes no lock for a series that it
 * already has. When the clock closes a pane the core merges it into the shared panes. Whichever
 * core does so last writes the window out as parcels, which stay in the shared state until they are
 * delivered. Every core then reads each parcel's outcome, and settles its own tickets.
 *
 * A plan governs a term: a span of event time. After a change of plan the old term lives on until
 * its windows have closed, so there are one or two. */
#pragma once

#include "engine/node.h"
#include "net/http_client.h"
#include "nodes/common/net_options.h"
#include "nodes/processors/asap_sketches/plan.h"
#include "nodes/processors/asap_sketches/repeats.h"
#include "opl/opl.h"
#include "sketch/cumulative.h"

#include <pthread.h>

enum { WEIR_MAX_TERMS = 2, WEIR_MAX_GROUPINGS = 32 };

/* The OPL expressions of a node, by position. Any but a grouping may be absent. */
enum { WEIR_EXPRESSION_WHERE, WEIR_EXPRESSION_VALUE, WEIR_EXPRESSION_ITEM, WEIR_FIRST_GROUPING };
enum { WEIR_MAX_EXPRESSIONS = WEIR_FIRST_GROUPING + WEIR_MAX_GROUPINGS };

typedef struct weir_asap_config {
    weir_plan plan;
    weir_plan_limits limits;
    enum { WEIR_ACK_EMITTED, WEIR_ACK_ABSORBED } ack;
    bool keep_input, cumulative_to_delta, has_clock_skew;
    size_t max_backlog_bytes;
    size_t summary_port; /* Or WEIR_NO_PORT for the default one. */

    const char *where, *value, *item;
    weir_string_map group_by;
    weir_opl_plan *expressions[WEIR_MAX_EXPRESSIONS];

    weir_client_settings controller;
    const char *agent_id, *poll_target, *ack_target;
    uint64_t poll_interval_ns;
} weir_asap_config;

/* Whether every attribute of a row tells its series apart. */
static inline bool weir_keeps_all_attributes(const weir_asap_config *config, const weir_plan *plan)
{
    return !plan->global_aggregation && plan->aggregate_by.count + config->group_by.count == 0;
}

typedef enum weir_asap_metric {
    WEIR_ASAP_OBSERVATIONS,
    WEIR_ASAP_ENVELOPES,
    WEIR_ASAP_OUTPUT_SERIES,
    WEIR_ASAP_ACTIVE_SERIES,
    WEIR_ASAP_JOINED_LATE,
    WEIR_ASAP_DROPPED_LATE,
    WEIR_ASAP_OVERFLOWED,
    WEIR_ASAP_EVICTED,
    WEIR_ASAP_DROPPED_OVERFLOW,
    WEIR_ASAP_BAD_VALUES,
    WEIR_ASAP_BAD_TIMES,
    WEIR_ASAP_BAD_ENVELOPES,
    WEIR_ASAP_NO_MEMORY,
    WEIR_ASAP_REPEATS,
    WEIR_ASAP_BASELINES,
    WEIR_ASAP_STALE,
    WEIR_ASAP_UNWRITABLE,
    WEIR_ASAP_WINDOWS,
    WEIR_ASAP_RETRIES,
    WEIR_ASAP_REJECTED,
    WEIR_ASAP_PLAN_VERSION,
    WEIR_ASAP_CONTROLLER_ERRORS,
} weir_asap_metric;

static inline void weir_asap_count(weir_node *node, weir_asap_metric metric, uint64_t amount)
{
    weir_counter_add(weir_node_metric(node, metric), amount);
}

/* ---- Shared by all cores ---- */

typedef struct weir_term {
    /* These never change, so a core that has a shard of the term reads them without the lock. */
    uint64_t serial;
    uint64_t from_ns;
    weir_plan plan;
    weir_arena arena;

    weir_panes panes;
    weir_link shards;
    uint64_t closed_ns;   /* Every shard has handed in its panes up to here. */
    uint64_t answered_ns; /* The end of the last window that was written. */
    uint64_t passed_ns;   /* Windows that end by then are written, or were empty. */
} weir_term;

/* One request of a window. Each window has at least one, which may be empty. */
typedef struct weir_parcel {
    weir_link link;
    uint64_t serial, term, window_end_ns;
    bool ends_window;
    weir_slice origin, request;

    enum { WEIR_PARCEL_WAITING, WEIR_PARCEL_SENT, WEIR_PARCEL_CONCLUDED } phase;
    weir_node *sender;
    unsigned failures;
    uint64_t not_before_ns;
    weir_outcome outcome;
} weir_parcel;

typedef struct weir_asap_shared {
    _Atomic uint64_t newest_term; /* Its serial. */
    weir_repeats repeats;
    pthread_mutex_t lock; /* Of all that follows. */
    weir_pool *pool;
    weir_pool pane_pool; /* Apart, so that it tells what open windows take. */
    weir_link members;
    weir_term *terms[WEIR_MAX_TERMS]; /* Oldest first. */
    size_t term_count;
    bool has_plan_version;
    uint64_t plan_version;
    weir_cumulative totals;

    weir_link parcels; /* By serial. */
    uint64_t next_parcel;
    size_t backlog_bytes; /* Of those not concluded. */
} weir_asap_shared;

/* ---- Each core's own ---- */

typedef struct weir_shard {
    weir_term *term;
    weir_panes panes;
    uint64_t closed_ns; /* This core takes nothing more for windows that end by then. */

    weir_link link; /* Other cores read these three, under the lock. */
    uint64_t handed_in_ns;
    size_t unreserved_series; /* At its last turn, those that had no place in the term's panes. */
} weir_shard;

typedef struct weir_controller {
    weir_http_client *client;
    weir_timer timer;
    char *entity_tag;
    bool has_version, owes_ack, acks_next;
    uint64_t version, effective_ns; /* Of the last plan that was taken. */
} weir_controller;

typedef struct weir_asap_state {
    weir_node *node;
    weir_opl_state *expressions[WEIR_MAX_EXPRESSIONS];
    weir_pool pane_pool; /* Fails past max_memory. Windows last too long for the core's budget. */
    weir_shard *shards[WEIR_MAX_TERMS]; /* Oldest first. */
    size_t shard_count;
    uint64_t next_close_ns; /* By the wall clock. */
    weir_timer timer, quiet;
    weir_link waits;
    size_t wait_count, parcels_out;
    bool backlogged;
    weir_controller controller;

    weir_link link; /* Other cores read the rest, under the lock. */
    bool draining;
    bool flushed; /* It is draining, and holds no data. */
    uint64_t unread_parcel;
} weir_asap_state;

/* ---- windows.c ---- */

WEIR_NODISCARD weir_status weir_asap_share(void *memory, weir_pool *pool,
                                           const weir_component *component, weir_error *err);
void weir_asap_unshare(void *memory);
WEIR_NODISCARD weir_status weir_asap_join(weir_node *node, weir_error *err);
void weir_asap_leave(weir_node *node);
void weir_asap_drain(weir_node *node);
bool weir_asap_busy(const weir_node *node);
/* Does all that the clock or another core has made due. */
void weir_asap_turn(weir_node *node);
/* Call before adding data. Returns the first parcel that could hold it. */
uint64_t weir_asap_prepare(weir_node *node);

/* Keeps a place for a series that is new to this core. WEIR_FULL if the cap leaves none. */
WEIR_NODISCARD weir_status weir_asap_reserve(weir_node *node, const weir_shard *shard,
                                             uint64_t pane_ns, weir_str key);

/* An inbound sketch, which goes straight to the shared panes. */
typedef struct weir_arrival {
    weir_str key;
    const weir_sketch *sketch;
    uint64_t samples;
    uint64_t pane_ns; /* Changed if it joins the open window instead of its own. */
    bool overflowed;  /* Set by the call. */
} weir_arrival;

WEIR_NODISCARD weir_status weir_asap_merge(weir_node *node, const weir_shard *shard,
                                           weir_arrival *arrival, weir_error *err);
/* Makes an update the plan from the next window edge on, and says when that is. WEIR_FULL while the
 * plan before the present one still has windows open. */
WEIR_NODISCARD weir_status weir_asap_install(weir_node *node, const weir_plan_update *update,
                                             uint64_t *from_ns, weir_error *err);

/* These need the lock. */
bool weir_asap_all_draining(const weir_asap_shared *shared);
void weir_asap_wake_all(const weir_asap_shared *shared);

/* ---- delivery.c ---- */

/* The windows of one term that a batch has fed, by their ends. */
typedef struct weir_fed {
    uint64_t term, first_ns, last_ns; /* All 0 for none. */
} weir_fed;

/* The part of a message that went into sketches. */
typedef struct weir_wait {
    weir_link link;
    weir_ticket *ticket;
    weir_outcome outcome;
    weir_fed fed[WEIR_MAX_TERMS];
    uint64_t first_parcel;
    uint64_t fingerprint; /* Of a request that it has claimed among the repeats, or 0. */
    struct weir_receipt *receipt;
} weir_wait;

/* Whether this message is a retry of one that was counted, and whose other part then failed. */
bool weir_asap_was_counted(weir_node *node, weir_message *message);
/* Takes the ticket, or if `has_rest` a branch of it. NULL if memory ran out. */
WEIR_NODISCARD weir_wait *weir_wait_create(weir_node *node, weir_message *message, bool has_rest);
/* Settles it now, or when the windows that it has fed are delivered. */
void weir_wait_begin(weir_node *node, weir_wait *wait);
void weir_waits_abort(weir_node *node);

/* Writes request headers as the origin of a series key. */
void weir_origin_write(weir_writer *writer, const weir_captured *headers);

/* These need the lock. */
WEIR_NODISCARD bool weir_parcels_add(weir_node *node, const weir_term *term,
                                     const weir_window *window);
/* Sends what is due and reads new outcomes. Returns the latest time for its next call. */
uint64_t weir_parcels_turn(weir_node *node);
void weir_parcels_release(weir_link *parcels);

/* ---- intake.c and controller.c ---- */

void weir_asap_receive(weir_node *node, weir_message message);

WEIR_NODISCARD weir_status weir_controller_check(weir_component *component, weir_arena *arena,
                                                 weir_error *err);
WEIR_NODISCARD weir_status weir_controller_start(weir_node *node, weir_error *err);
void weir_controller_stop(weir_node *node);

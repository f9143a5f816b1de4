/* Sketches by series and by time. Time is cut into panes, one slide long and aligned to the Unix
 * epoch. A window is a run of panes: one if it tumbles, more if it slides. So a point is added
 * once, however many windows it is in. Nothing here reads a clock or takes a lock. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "base/random.h"
#include "sketch/key.h"
#include "sketch/memo.h"
#include "sketch/sketch.h"

enum { WEIR_PANE_MAX_OVERFLOW_SERIES = 1024 };

typedef struct weir_pane_config {
    weir_sketch_params sketch; /* With a seed of 0, each sketch draws its own. */
    uint64_t size_ns;          /* Of a window: a multiple of the slide. */
    uint64_t slide_ns;
    size_t max_series; /* In a pane, besides its overflow series. */
    size_t max_bytes;  /* Once the panes' pool holds this much, new series overflow too. */
    bool evict;        /* A full pane moves its least recently fed series into the overflow. */
} weir_pane_config;

typedef struct weir_series {
    weir_sketch *sketch; /* NULL while its place is only reserved. */
    uint64_t samples;    /* For the caller to count. Merging adds them up. */
    weir_link link;
    weir_str key;
    char key_bytes[];
} weir_series;

typedef struct weir_pane {
    struct weir_panes *panes;
    uint64_t start_ns;
    uint64_t held_until_ns; /* For the caller. */
    weir_map by_key;
    weir_memo memo;
    weir_link ordinary, overflow;
    size_t ordinary_count, max_overflow_series;
} weir_pane;

/* Set the first four members, and zero the rest. It must not move while it has panes. */
typedef struct weir_panes {
    weir_pool *pool;
    const weir_pane_config *config;
    weir_random random;
    bool only_moved; /* No window is gathered from them. */

    uint64_t evictions; /* The caller may reset it. */
    weir_pane **items;  /* Oldest first. */
    size_t count, capacity;
    uint64_t *last_keys; /* The sorted hashes of the last window's keys. */
    size_t last_key_count;
} weir_panes;

void weir_panes_release(weir_panes *panes);

static inline uint64_t weir_pane_start(const weir_pane_config *config, uint64_t time_ns)
{
    return time_ns - time_ns % config->slide_ns;
}

/* The pane that starts then, or NULL. */
weir_pane *weir_panes_find(const weir_panes *panes, uint64_t start_ns);
/* The same, but it is made if need be. NULL if memory ran out. */
WEIR_NODISCARD weir_pane *weir_panes_open(weir_panes *panes, uint64_t start_ns);

/* The series with this key, or NULL. It counts as fed. */
weir_series *weir_pane_find(weir_pane *pane, weir_str key);
/* Lets the pane's memo lead to this series of its own, until any series leaves the pane. */
void weir_pane_remember(weir_pane *pane, weir_fingerprint fingerprint, weir_series *series);
/* Keeps a place for a series. WEIR_FULL if there is none. */
WEIR_NODISCARD weir_status weir_pane_reserve(weir_pane *pane, weir_str key);
/* The series that takes this key's data, with a sketch: its own, or else its overflow series.
 * WEIR_FULL if there is room for neither. */
WEIR_NODISCARD weir_status weir_pane_series(weir_pane *pane, weir_str key, weir_series **out);
WEIR_NODISCARD weir_status weir_pane_overflow(weir_pane *pane, weir_str key, weir_series **out);

/* Merges a sketch into a series, or fails and changes nothing. */
WEIR_NODISCARD weir_status weir_series_merge(weir_series *series, const weir_sketch *sketch,
                                             uint64_t samples, weir_error *err);

/* Moves the panes that start before `end_ns` into `into`, which may be on another pool. Nothing is
 * turned away. False if memory ran out; what has not been moved is then still in `from`. */
WEIR_NODISCARD bool weir_panes_move(weir_panes *into, weir_panes *from, uint64_t end_ns);

/* ---- Windows ---- */

typedef struct weir_window {
    uint64_t start_ns, end_ns;
    const weir_series **series; /* Ordered by key. */
    size_t count;

    weir_panes *panes; /* The rest is private. */
    weir_pane *merged;
    uint64_t *keys;
} weir_window;

/* The end of the first window that ends after `after_ns` and has a pane, or WEIR_NEVER. */
uint64_t weir_panes_next_window(const weir_panes *panes, uint64_t after_ns);
/* Gathers that window. False if memory ran out. Either way, end it with weir_window_release. */
WEIR_NODISCARD bool weir_window_gather(weir_panes *panes, uint64_t end_ns, weir_window *out);
/* Whether the last window to be finished had this series too, so that a delta frame may follow. */
bool weir_window_continues(const weir_window *window, const weir_series *series);
/* Records that the window has been reported, and frees the panes that no later window has. */
void weir_window_finish(weir_window *window);
void weir_window_release(weir_window *window);

/* Turns the running totals of cumulative sums into increases. */
#pragma once

#include "base/list.h"
#include "base/map.h"

#define WEIR_CUMULATIVE_IDLE_NS (3600 * WEIR_SECOND_NS) /* A stream is forgotten after this. */
enum { WEIR_CUMULATIVE_MAX_STREAMS = 1 << 20 };         /* Or when it is the idlest of these. */

typedef struct weir_cumulative {
    weir_map streams;
    weir_link by_age;
    /* No point after this time has been missed or forgotten, so an unknown stream that started
     * since is truly new. */
    uint64_t complete_from_ns;
} weir_cumulative;

/* It must not move afterwards. */
void weir_cumulative_init(weir_cumulative *table, weir_pool *pool, uint64_t now_ns);
void weir_cumulative_release(weir_cumulative *table);

typedef struct weir_total {
    uint64_t stream; /* A hash of all that identifies it. */
    uint64_t start_ns, time_ns;
    double value;
    bool monotonic;
} weir_total;

typedef enum weir_increase_kind {
    WEIR_INCREASE,
    WEIR_BASELINE, /* The first point seen of a stream that was already running. */
    WEIR_STALE,    /* No newer than a point already seen, whose increase included it. */
    WEIR_INCREASE_NO_MEMORY,
} weir_increase_kind;

/* Sets `*increase` for WEIR_INCREASE. After a restart it is the whole value. */
weir_increase_kind weir_cumulative_step(weir_cumulative *table, const weir_total *total,
                                        uint64_t now_ns, double *increase);

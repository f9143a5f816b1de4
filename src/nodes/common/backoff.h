/* Exponential backoff with jitter, for nodes that try again. */
#pragma once

#include "base/random.h"
#include "engine/outcome.h"

#include <math.h>

/* The most of a server's Retry-After that is honoured. A wrong clock or unit there must not keep
 * batches waiting long after the server is back. */
#define WEIR_MAX_RETRY_AFTER_NS (300 * WEIR_SECOND_NS)

typedef struct weir_backoff {
    uint64_t initial_ns;
    uint64_t max_ns;
    double multiplier;
} weir_backoff;

/* The wait after `failures` failures, of which `last` was the latest. It is drawn from the upper
 * half of the interval, so that senders that failed together do not return together, and is never
 * less than the server asked for, up to the limit. */
static inline uint64_t weir_backoff_delay(const weir_backoff *backoff, unsigned failures,
                                          const weir_outcome *last, weir_random *random)
{
    double grown = (double)backoff->initial_ns * pow(backoff->multiplier, failures - 1);
    uint64_t interval = grown < (double)backoff->max_ns ? (uint64_t)grown : backoff->max_ns;
    uint64_t delay = interval - weir_random_below(random, interval / 2);
    return WEIR_MAX(delay, WEIR_MIN(last->retry_after_ns, WEIR_MAX_RETRY_AFTER_NS));
}

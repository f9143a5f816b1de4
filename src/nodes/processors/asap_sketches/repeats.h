/* Keeps a gateway from merging a window twice.
 *
 * An edge that hears no answer sends the same request again, though the first may have arrived.
 * Each request of envelopes therefore carries a random id, which makes its contents unlike any
 * other's, and the gateway remembers the latest requests by a hash of those contents. The id alone
 * would not do: a relay may have cut the request in two. Any core may call these. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "engine/outcome.h"

#include <pthread.h>

enum { WEIR_REPEATS_REMEMBERED = 65536 };

typedef struct weir_repeats {
    pthread_mutex_t lock;
    weir_pool pool;
    weir_map by_fingerprint;
    weir_link by_age;
} weir_repeats;

/* It must not move afterwards. */
void weir_repeats_init(weir_repeats *repeats);
void weir_repeats_release(weir_repeats *repeats);

/* True for a new request, which the caller is to merge and then settle here. Otherwise `*answer` is
 * what the first copy was told, or a retryable nack while that copy still waits. */
WEIR_NODISCARD bool weir_repeats_claim(weir_repeats *repeats, uint64_t fingerprint,
                                       weir_outcome *answer);
/* After a retryable outcome the request counts as new again. */
void weir_repeats_settle(weir_repeats *repeats, uint64_t fingerprint, const weir_outcome *outcome);

#include "nodes/processors/asap_sketches/repeats.h"

typedef struct request {
    uint64_t fingerprint;
    weir_verdict verdict; /* Retryable until it is settled. */
    uint64_t rejected;
    weir_link link;
} request;

static weir_str key_of(const uint64_t *fingerprint)
{
    return (weir_str){(const char *)fingerprint, sizeof *fingerprint};
}

static void forget(weir_repeats *repeats, request *r)
{
    weir_map_remove(&repeats->by_fingerprint, key_of(&r->fingerprint));
    weir_list_remove(&r->link);
    weir_free(r);
}

void weir_repeats_init(weir_repeats *repeats)
{
    *repeats = (weir_repeats){.by_fingerprint = weir_map_on(&repeats->pool)};
    weir_list_init(&repeats->by_age);
    pthread_mutex_init(&repeats->lock, NULL);
}

void weir_repeats_release(weir_repeats *repeats)
{
    WEIR_LIST_EACH (link, &repeats->by_age)
        weir_free(WEIR_CONTAINER_OF(link, request, link));
    weir_map_release(&repeats->by_fingerprint);
    weir_pool_finish(&repeats->pool);
    pthread_mutex_destroy(&repeats->lock);
}

static bool remember(weir_repeats *repeats, uint64_t fingerprint)
{
    if (repeats->by_fingerprint.count == WEIR_REPEATS_REMEMBERED)
        forget(repeats, WEIR_CONTAINER_OF(repeats->by_age.next, request, link));
    request *r = weir_alloc(&repeats->pool, sizeof *r);
    if (r == NULL) return false;
    *r = (request){fingerprint, WEIR_RETRYABLE};
    if (!weir_map_put(&repeats->by_fingerprint, key_of(&r->fingerprint), r)) {
        weir_free(r);
        return false;
    }
    weir_list_append(&repeats->by_age, &r->link);
    return true;
}

static weir_outcome answer_of(const request *first)
{
    if (first->verdict == WEIR_ACK) return weir_acked;
    weir_outcome answer =
        weir_nack(first->verdict, "these envelopes came before, and %s",
                  first->verdict == WEIR_RETRYABLE ? "their window is not yet delivered"
                                                   : "not all were delivered");
    answer.rejected = first->rejected;
    return answer;
}

bool weir_repeats_claim(weir_repeats *repeats, uint64_t fingerprint, weir_outcome *answer)
{
    pthread_mutex_lock(&repeats->lock);
    const request *first = weir_map_get(&repeats->by_fingerprint, key_of(&fingerprint));
    bool claimed = first == NULL && remember(repeats, fingerprint);
    if (!claimed)
        *answer = first != NULL ? answer_of(first) : weir_nack(WEIR_RETRYABLE, "out of memory");
    pthread_mutex_unlock(&repeats->lock);
    return claimed;
}

void weir_repeats_settle(weir_repeats *repeats, uint64_t fingerprint, const weir_outcome *outcome)
{
    pthread_mutex_lock(&repeats->lock);
    request *r = weir_map_get(&repeats->by_fingerprint, key_of(&fingerprint));
    if (r != NULL && outcome->verdict == WEIR_RETRYABLE) {
        forget(repeats, r);
    } else if (r != NULL) {
        r->verdict = outcome->verdict;
        r->rejected = outcome->rejected;
    }
    pthread_mutex_unlock(&repeats->lock);
}

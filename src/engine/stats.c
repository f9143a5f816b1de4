#include "engine/stats.h"

void weir_flow_settled(weir_flow *flow, const weir_outcome *outcome, uint64_t elapsed_ns)
{
    if (outcome->verdict != WEIR_ACK) {
        bool partial = outcome->verdict == WEIR_PARTIAL;
        weir_counter_add(partial ? &flow->partials : &flow->nacks[outcome->cause], 1);
        return;
    }
    unsigned bucket = 0;
    for (uint64_t bound_ns = WEIR_FIRST_LATENCY_BOUND_NS;
         elapsed_ns > bound_ns && bucket < WEIR_LATENCY_BUCKETS - 1;
         bound_ns *= WEIR_LATENCY_GROWTH)
        bucket++;
    weir_counter_add(&flow->acks, 1);
    weir_counter_add(&flow->latency[bucket], 1);
    weir_counter_add(&flow->latency_sum_ns, elapsed_ns);
}

static uint64_t excess(uint64_t came, uint64_t went)
{
    return came > went ? came - went : 0;
}

uint64_t weir_flow_in_flight(const weir_flow *flow)
{
    uint64_t settled = weir_counter_read(&flow->acks) + weir_counter_read(&flow->partials);
    for (weir_cause cause = 0; cause < WEIR_CAUSE_COUNT; cause++)
        settled += weir_counter_read(&flow->nacks[cause]);
    return excess(weir_counter_read(&flow->batches), settled);
}

uint64_t weir_tally_held(const weir_counter tally[WEIR_TALLY_COUNT])
{
    uint64_t came = 0, went = 0;
    for (weir_tally i = 0; i < WEIR_TALLY_COUNT; i++)
        *(i <= WEIR_CREATED ? &came : &went) += weir_counter_read(&tally[i]);
    return excess(came, went);
}

const char *weir_tally_name(weir_tally tally)
{
    static const char *const names[WEIR_TALLY_COUNT] = {
        [WEIR_RECEIVED] = "received", [WEIR_CREATED] = "created",   [WEIR_DELIVERED] = "delivered",
        [WEIR_FILTERED] = "filtered", [WEIR_ABSORBED] = "absorbed", [WEIR_REFUSED] = "refused",
    };
    return names[tally];
}

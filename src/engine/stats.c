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

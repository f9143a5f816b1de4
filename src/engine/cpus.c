#include "engine/cpus.h"

#include "engine/cgroup.h"

#include <sched.h>

void weir_cpus_detect(weir_cpus *out)
{
    cpu_set_t allowed;
    *out = (weir_cpus){0};
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        for (unsigned cpu = 0; cpu <= WEIR_MAX_CORE_ID; cpu++) {
            if (CPU_ISSET(cpu, &allowed)) out->ids[out->count++] = cpu;
        }
    }
    out->count = WEIR_MAX(out->count, 1);
    size_t quota = weir_cgroup_limits_of("").cpus;
    out->quota = quota > 0 ? WEIR_MIN(quota, out->count) : out->count;
}

static bool in_set(const weir_core_allocation *wanted, unsigned cpu)
{
    for (size_t i = 0; i < wanted->set.count; i++) {
        if (cpu >= wanted->set.items[i].start && cpu <= wanted->set.items[i].end) return true;
    }
    return false;
}

weir_status weir_cpus_assign(const weir_cpus *cpus, const weir_core_allocation *wanted,
                             size_t *next, weir_pipeline *pipeline, weir_option_reader *reader,
                             weir_error *err)
{
    unsigned *chosen = WEIR_ARENA_ARRAY(reader->arena, unsigned, cpus->count);
    if (chosen == NULL) return weir_fail_memory(err);

    size_t asked = wanted->policy == WEIR_CORES_COUNT ? wanted->count : 0, count = 0;
    if (wanted->policy == WEIR_CORES_SET) {
        for (size_t i = 0; i < wanted->set.count; i++)
            asked += wanted->set.items[i].end - wanted->set.items[i].start + 1;
        for (size_t i = 0; i < cpus->count; i++) {
            if (in_set(wanted, cpus->ids[i])) chosen[count++] = cpus->ids[i];
        }
    }
    pipeline->pinned = count > 0;
    if (!pipeline->pinned) {
        count = asked > 0 ? WEIR_MIN(asked, cpus->count) : cpus->quota;
        for (size_t i = 0; i < count; i++)
            chosen[i] = cpus->ids[(asked > 0 ? (*next)++ : i) % cpus->count];
    }
    pipeline->cpus = chosen;
    pipeline->core_count = count;

    bool as_asked = count >= asked && pipeline->pinned == (wanted->policy == WEIR_CORES_SET);
    if (as_asked) return WEIR_OK;
    return weir_option_warn(reader, err, NULL, pipeline->spec->position,
                            "pipeline %s asks for cores that this process may not use; it has "
                            "%zu, from %u to %u, and runs the pipeline on %zu",
                            pipeline->spec->id, cpus->count, cpus->ids[0],
                            cpus->ids[cpus->count - 1], count);
}

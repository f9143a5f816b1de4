/* Which CPUs the process may use, and which of them a pipeline gets. */
#pragma once

#include "engine/component.h"

typedef struct weir_cpus {
    unsigned ids[WEIR_MAX_CORE_ID + 1]; /* Ascending. */
    size_t count;
    size_t quota; /* How many the cgroup lets it keep busy: from 1 to `count`. */
} weir_cpus;

void weir_cpus_detect(weir_cpus *out);

/* Sets the pipeline's CPUs. Pipelines that ask for a count take turns from `*next`, so that they
 * share a CPU only when there are too few. Asking for more than there is gives a warning. */
WEIR_NODISCARD weir_status weir_cpus_assign(const weir_cpus *cpus,
                                            const weir_core_allocation *wanted, size_t *next,
                                            weir_pipeline *pipeline, weir_option_reader *reader,
                                            weir_error *err);

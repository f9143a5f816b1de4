/* A call to be made later, from a queue. It lives inside its owner, so queueing it cannot fail, and
 * `run` may free that owner. WEIR_CONTAINER_OF gives the owner. */
#pragma once

#include "base/list.h"

typedef struct weir_task {
    void (*run)(struct weir_task *task);
    weir_link link;
} weir_task;

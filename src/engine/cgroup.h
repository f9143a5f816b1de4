/* The limits that control groups, of version 1 or 2, put on this process. */
#pragma once

#include <stddef.h>

typedef struct weir_cgroup_limits {
    size_t cpus; /* Rounded up. Each is 0 where there is no limit. */
    size_t memory_bytes;
} weir_cgroup_limits;

/* `root` goes before /proc and /sys, and is empty except in tests. */
weir_cgroup_limits weir_cgroup_limits_of(const char *root);

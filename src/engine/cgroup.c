#include "engine/cgroup.h"

#include "base/str.h"

#include <limits.h>
#include <stdio.h>

#define NO_LIMIT_FROM (UINT64_C(1) << 60) /* Version 1 writes a huge number for "none". */

/* The number that is word `index` of a file, or 0. */
static uint64_t read_number(const char *folder, const char *name, unsigned index)
{
    char path[PATH_MAX], line[64];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path) return 0;
    FILE *file = fopen(path, "re");
    if (file == NULL) return 0;
    weir_str rest = weir_str_trim(weir_str_of(fgets(line, sizeof line, file)));
    fclose(file);

    weir_str word = weir_str_cut(&rest, ' ');
    uint64_t number;
    return weir_str_to_u64(index == 0 ? word : rest, &number) && number < NO_LIMIT_FROM ? number
                                                                                        : 0;
}

static void tighten(size_t *limit, uint64_t value)
{
    if (value > 0 && (*limit == 0 || value < *limit)) *limit = value;
}

static void tighten_cpus(size_t *cpus, uint64_t quota, uint64_t period)
{
    if (period > 0) tighten(cpus, (quota + period - 1) / period);
}

/* A limit may be set on the group or on any above it. */
static void read_group(const char *root, weir_str controllers, weir_str group,
                       weir_cgroup_limits *limits)
{
    for (;;) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%.*s%.*s", root,
                 WEIR_STR_ARGS(controllers), WEIR_STR_ARGS(group));
        tighten(&limits->memory_bytes, read_number(folder, "memory.max", 0));
        tighten(&limits->memory_bytes, read_number(folder, "memory.limit_in_bytes", 0));
        tighten_cpus(&limits->cpus, read_number(folder, "cpu.max", 0),
                     read_number(folder, "cpu.max", 1));
        tighten_cpus(&limits->cpus, read_number(folder, "cpu.cfs_quota_us", 0),
                     read_number(folder, "cpu.cfs_period_us", 0));
        if (group.len == 0) return;
        const char *slash = memrchr(group.ptr, '/', group.len);
        group.len = slash != NULL ? (size_t)(slash - group.ptr) : 0;
    }
}

weir_cgroup_limits weir_cgroup_limits_of(const char *root)
{
    weir_cgroup_limits limits = {0};
    char line[PATH_MAX / 2];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(line, "re");
    if (groups == NULL) return limits;

    while (fgets(line, sizeof line, groups) != NULL) { /* "id:controllers:/group" */
        weir_str rest = weir_str_trim(weir_str_of(line));
        weir_str_cut(&rest, ':');
        weir_str controllers = weir_str_cut(&rest, ':');
        read_group(root, controllers, rest, &limits);
    }
    fclose(groups);
    return limits;
}

/* Where the optional corpus of real telemetry is. A test that finds no file there is skipped. */
#pragma once

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* The result lasts until the next call. */
static inline char *corpus_path(const char *name)
{
    static char path[PATH_MAX];
    const char *folder = getenv("WEIR_CORPUS");
    if (folder == NULL || folder[0] == '\0') folder = WEIR_SOURCE_DIR "/../shared/corpus";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

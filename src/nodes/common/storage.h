/* Where a component keeps its files: a setting that is either a directory, or the id of an
 * extension that names one. */
#pragma once

#include "engine/component.h"

/* What such an extension offers. Its config is a weir_storage_config. */
#define WEIR_STORAGE "storage"

typedef struct weir_storage_config {
    const char *directory;
} weir_storage_config;

/* For `check`: resolves `value`, the setting `key`. Several components can name one extension, so
 * each gets a directory of its own within the extension's. `*out` lasts as long as the arena. */
WEIR_NODISCARD weir_status weir_storage_directory(const weir_component *component, const char *key,
                                                  const char *value, weir_arena *arena,
                                                  const char **out, weir_error *err);

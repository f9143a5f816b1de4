#include "nodes/common/storage.h"

/* A mistyped "file_storage/x" must be an error, not a new directory. */
static bool names_extension(const weir_pipeline_config *pipeline, const char *value)
{
    for (size_t i = 0; i < pipeline->extensions.count; i++)
        if (strcmp(pipeline->extensions.items[i].id, value) == 0) return true;
    return weir_str_starts_with(weir_str_of(value), WEIR_STR("file_storage"));
}

weir_status weir_storage_directory(const weir_component *component, const char *key,
                                   const char *value, weir_arena *arena, const char **out,
                                   weir_error *err)
{
    *out = value;
    if (value[0] == '\0')
        return weir_component_fail(err, component, key,
                                   "name a directory or a file_storage extension");
    if (!names_extension(component->pipeline->spec, value)) return WEIR_OK;

    const weir_component *extension;
    WEIR_TRY(weir_component_extension(component, key, value, WEIR_STORAGE, &extension, err));
    const char *parent = ((const weir_storage_config *)extension->config)->directory;
    char *path = weir_arena_format(arena, "%s/%s_%s", parent,
                                   weir_node_kind_name(component->spec->kind), component->spec->id);
    if (path == NULL) return weir_fail_memory(err);
    for (char *at = path + strlen(parent) + 1; (at = strchr(at, '/')) != NULL;)
        *at = '~';
    *out = path;
    return WEIR_OK;
}

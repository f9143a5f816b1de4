/* Reads a file from the root down, handing each level's policies to the next. */
#include "config/graph.h"

/* Of each family of policies, the nearest that is written applies whole. */
static void inherit(weir_policies_block *inner, const weir_policies_block *outer)
{
    if (!inner->has_channel_capacity) inner->channel_capacity = outer->channel_capacity;
    if (!inner->has_cores) inner->cores = outer->cores;
    if (!inner->has_headers) {
        inner->capture = outer->capture;
        inner->propagation = outer->propagation;
    }
}

static weir_status read_pipeline(weir_option_reader *reader, const weir_yaml *yaml,
                                 const weir_policies_block *group, weir_pipeline_config *out,
                                 weir_error *err)
{
    weir_pipeline_block block = {0};
    WEIR_TRY(weir_options_parse(reader, weir_pipeline_options, yaml, &block, err));
    inherit(&block.policies, group);
    out->id = yaml->key;
    out->position = yaml->key_position;
    out->channel_capacity = block.policies.channel_capacity;
    out->cores = block.policies.cores.allocation;
    out->cores_from_root = !block.policies.has_cores && !group->has_cores;
    return weir_graph_read(reader, &block, out, err);
}

static weir_status read_groups(weir_option_reader *reader, const weir_root_block *root,
                               weir_config *out, weir_error *err)
{
    WEIR_TRY(weir_check_ids(root->groups, err));
    size_t count = 0;
    for (const weir_yaml *yaml = root->groups->first; yaml != NULL; yaml = yaml->next) {
        const weir_yaml *written = weir_yaml_get(yaml, "pipelines");
        if (written != NULL) count += written->count;
    }
    weir_pipeline_config *pipelines = weir_arena_zeroed(reader->arena, count, sizeof *pipelines);
    if (pipelines == NULL) return weir_fail_memory(err);
    out->pipelines.items = pipelines;

    for (const weir_yaml *yaml = root->groups->first; yaml != NULL; yaml = yaml->next) {
        if (strcmp(yaml->key, "system") == 0)
            return weir_fail_at(err, yaml->key_position, "the group id \"system\" is reserved");
        weir_group_block group = {0};
        WEIR_TRY(weir_options_parse(reader, weir_group_options, yaml, &group, err));
        WEIR_TRY(weir_check_ids(group.pipelines, err));
        if (group.pipelines == NULL) continue;
        inherit(&group.policies, &root->policies);
        for (const weir_yaml *item = group.pipelines->first; item != NULL; item = item->next) {
            weir_pipeline_config *pipeline = &pipelines[out->pipelines.count++];
            pipeline->group = yaml->key;
            WEIR_TRY(read_pipeline(reader, item, &group.policies, pipeline, err));
        }
    }
    if (count > 0) return WEIR_OK;
    return weir_fail_at(err, root->groups->key_position, "no group has a pipeline");
}

/* df_engine takes a filter such as "info,h2=off". Its modules are not ours, so only an entry with
 * no module counts. */
static weir_status read_log_level(const char *filter, weir_config *out, weir_error *err)
{
    static const weir_choice levels[] = {
        {"trace", WEIR_LOG_DEBUG}, {"debug", WEIR_LOG_DEBUG}, {"info", WEIR_LOG_INFO},
        {"warn", WEIR_LOG_WARN},   {"error", WEIR_LOG_ERROR}, {"off", WEIR_LOG_ERROR},
    };
    out->engine.log_level = WEIR_LOG_INFO;
    for (weir_str rest = weir_str_of(filter); rest.len > 0;) {
        weir_str entry = weir_str_trim(weir_str_cut(&rest, ','));
        if (entry.len == 0 || memchr(entry.ptr, '=', entry.len) != NULL) continue;
        const weir_choice *level = levels, *end = levels + WEIR_COUNT_OF(levels);
        while (level < end && !weir_str_equal_nocase(entry, weir_str_of(level->name)))
            level++;
        if (level == end) {
            return weir_option_fail(err, out->yaml, "engine.telemetry.logs.level",
                                    "choose from: debug, info, warn, error");
        }
        out->engine.log_level = level->value;
    }
    return WEIR_OK;
}

/* This comes first, since the keys of a file in another format would only confuse. */
static weir_status check_version(const weir_yaml *root, weir_error *err)
{
    const weir_yaml *version = weir_yaml_get(root, "version");
    if (root->kind == WEIR_YAML_NULL)
        return weir_yaml_fail(err, root, "the configuration is empty");
    if (version == NULL || version->kind != WEIR_YAML_SCALAR)
        return weir_yaml_fail(err, root,
                              "a configuration needs `version: " WEIR_CONFIG_VERSION "`");
    if (strcmp(version->text, WEIR_CONFIG_VERSION) == 0) return WEIR_OK;
    return weir_yaml_fail(err, version, "version is \"%.100s\"; weir reads " WEIR_CONFIG_VERSION,
                          version->text);
}

weir_status weir_config_read(weir_option_reader *reader, const weir_yaml *root, weir_config *out,
                             weir_error *err)
{
    WEIR_TRY(check_version(root, err));
    weir_root_block block = {0};
    WEIR_TRY(weir_options_parse(reader, weir_root_options, root, &block, err));

    *out = (weir_config){root, block.engine, block.policies.memory_limiter};
    out->engine.log_json = block.log_format == WEIR_LOG_FORMAT_JSON;
    out->memory_limiter.observe_only = block.policies.memory_limiter_mode == WEIR_LIMITER_OBSERVE;
    WEIR_TRY(read_log_level(block.log_filter, out, err));
    return read_groups(reader, &block, out, err);
}

/* An id may itself have slashes, so the name is not cut at them. */
static bool take_part(weir_str *name, const char *id)
{
    weir_str rest = weir_str_skip(*name, strlen(id));
    bool found =
        weir_str_starts_with(*name, weir_str_of(id)) && weir_str_starts_with(rest, WEIR_STR("/"));
    *name = weir_str_skip(rest, 1);
    return found;
}

bool weir_node_is_named(const weir_pipeline_config *pipeline, const weir_node_config *node,
                        const char *name)
{
    weir_str rest = weir_str_of(name);
    return weir_str_is(rest, node->id) ||
           (take_part(&rest, pipeline->group) && take_part(&rest, pipeline->id) &&
            weir_str_is(rest, node->id));
}

/* The Collector's extensions. Those that authenticate have no node: their settings are put into one
 * shape here, which auth.c copies to each server and client that names them. */
#include "config/collector/translator.h"

static void check_storage(weir_translator *t, const weir_yaml *id, weir_yaml *to)
{
    if (weir_find_extension(t, id, "file_storage") != NULL) weir_put(t, to, "storage", id);
}

static const weir_rule ack_rules[] = {
    {"storage", WEIR_CALL(check_storage)},
    {"max_number_of_partition", WEIR_UNLESS_ZERO},
    {"max_number_of_pending_acks_per_partition", WEIR_UNLESS_ZERO},
    {0},
};

static const weir_rule file_storage_rules[] = {
    {"directory", .fallback = "/var/lib/otelcol/file_storage"},
    {"create_directory", WEIR_PASS},
    {"fsync", WEIR_PASS},
    {"timeout", WEIR_PASS},
    {"compaction", WEIR_PASS},
    {"recreate", WEIR_PASS},
    {"directory_permissions", WEIR_WARN("only the owner can read what weir stores")},
    {0},
};

static const weir_rule health_check_rules[] = {
    {"endpoint", .to = "listening_addr", .fallback = "localhost:13133"},
    {"path"},
    {"response_body",
     WEIR_FLATTEN(WEIR_RULES({"healthy", .to = "body"}, {"unhealthy", WEIR_PASS}))},
    {"check_collector_pipeline", WEIR_WARN("a destination's outage does not fail the check")},
    {"auth", WEIR_REFUSE("the health check is open to all")},
    {"include_metadata", WEIR_PASS},
    {"write_timeout", WEIR_PASS},
    {"max_request_body_size", WEIR_PASS},
    {WEIR_SHARED(weir_http_server_rules)},
    {0},
};

static weir_yaml *read_secret_file(weir_translator *t, const weir_yaml *path)
{
    weir_caution(t, path->key_position,
                 "%s is read at the start and at SIGHUP, not when it changes", path->key);
    return weir_file_text(t, path);
}

/* The first line for a user counts, and inline ones outrank the file's. */
static void list_passwords(weir_translator *t, const weir_yaml *htpasswd, weir_yaml *to)
{
    weir_apply_rules(t, WEIR_RULES({"inline", WEIR_PASS}, {"file", WEIR_PASS}), htpasswd, NULL);
    weir_yaml *texts = weir_open(t, to, "htpasswd", WEIR_YAML_LIST);
    weir_push(t, texts, weir_setting(htpasswd, "inline"));
    weir_push(t, texts, weir_file_text(t, weir_setting(htpasswd, "file")));
}

static const weir_rule basicauth_rules[] = {
    {"htpasswd", WEIR_CALL(list_passwords)},
    {"client_auth", WEIR_BLOCK(WEIR_RULES({"username"}, {"password"}))},
    {0},
};

static const weir_rule bearer_rules[] = {
    {"header", .fallback = "Authorization"},
    {"scheme", WEIR_PASS},
    {"token", WEIR_PASS},
    {"tokens", WEIR_PASS},
    {"filename", WEIR_PASS},
    {0},
};

/* A file outranks `tokens`, and those `token`. A scheme of "" means none. */
static void list_tokens(weir_translator *t, weir_part *part)
{
    const weir_yaml *scheme = weir_yaml_get(part->settings, "scheme");
    bool written = scheme != NULL && scheme->kind != WEIR_YAML_NULL;
    weir_put(t, part->config, "scheme", written ? scheme : weir_make_text(t, "Bearer"));

    const weir_yaml *file = weir_setting(part->settings, "filename");
    const weir_yaml *several = weir_setting(part->settings, "tokens");
    weir_yaml *tokens = weir_open(t, part->config, "tokens", WEIR_YAML_LIST);
    if (file != NULL)
        weir_push(t, tokens, read_secret_file(t, file));
    else if (weir_expect(t, several, WEIR_YAML_LIST))
        tokens = weir_put(t, part->config, "tokens", several);
    else
        weir_push(t, tokens, weir_require(t, part->settings, "token"));

    for (const weir_yaml *token = weir_first(tokens); token != NULL; token = token->next) {
        if (weir_expect(t, token, WEIR_YAML_SCALAR) &&
            (token->text[0] == '\0' || strpbrk(token->text, "\r\n") != NULL))
            weir_problem(t, token->position,
                         "a token is one line of text; list several in `tokens`");
    }
}

static const weir_rule header_edit_rules[] = {
    {"action", WEIR_CHOICE("insert update upsert delete")},
    {"key"},
    {"value", WEIR_PASS},
    {"from_context"},
    {"default_value"},
    {"from_attribute", WEIR_REFUSE("weir keeps no attributes of a sender's credentials")},
    {0},
};

static void list_header_edits(weir_translator *t, const weir_yaml *list, weir_yaml *to)
{
    if (!weir_expect(t, list, WEIR_YAML_LIST)) return;
    weir_yaml *edits = weir_open(t, to, "headers", WEIR_YAML_LIST);
    for (const weir_yaml *item = list->first; item != NULL; item = item->next) {
        weir_yaml *edit = weir_push(t, edits, weir_make(t, WEIR_YAML_MAP));
        weir_apply_rules(t, header_edit_rules, item, edit);
        weir_require(t, item, "key");
        const weir_yaml *value = weir_yaml_get(item, "value");
        if (value != NULL && value->kind != WEIR_YAML_NULL)
            weir_put(t, edit, "value", value);
        else if (!weir_is_among(weir_setting(item, "action"), "delete") &&
                 weir_setting(item, "from_attribute") == NULL)
            weir_require(t, item, "from_context");
    }
}

const weir_part_type weir_collector_extensions[] = {
    {"ack", "extension:ack", ack_rules},
    {"basicauth", NULL, basicauth_rules},
    {"bearertokenauth", NULL, bearer_rules, list_tokens},
    {"file_storage", "extension:file_storage", file_storage_rules},
    {"headers_setter", NULL,
     WEIR_RULES({"headers", WEIR_CALL(list_header_edits)}, {"additional_auth"})},
    {"health_check", "extension:health_check", health_check_rules},
    {0},
};

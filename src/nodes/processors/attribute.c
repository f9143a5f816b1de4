/* processor:attribute. Each action is one stage of a query, which is written out once for each
 * kind of owner that `apply_to` names. */
#include "nodes/common/query_node.h"
#include "nodes/common/selection.h"

#include <stdio.h>

typedef enum action_kind {
    DELETE,
    INSERT,
    UPDATE,
    UPSERT,
    RENAME,
    HASH,
    CONVERT,
    EXTRACT,
} action_kind;

typedef struct action {
    action_kind kind;
    const char *key, *pattern, *from_attribute, *source_key, *destination_key, *salt;
    const weir_yaml *value;
    enum { NO_TYPE, TO_INT, TO_DOUBLE, TO_STRING } converted_type;
    int algorithm;
} action;

enum { OF_SIGNAL, OF_ITEMS, OF_RESOURCE, OF_SCOPE };

typedef struct attribute_config {
    weir_query_config query;
    WEIR_LIST_OF(action) actions;
    uint32_t owners;
    weir_selection include, exclude;
    bool has_include, has_exclude;
} attribute_config;

static const weir_option action_options[] = {
    {"action", WEIR_FIELD(ENUM, action, kind), .required = true,
     WEIR_CHOICES({"delete", DELETE}, {"insert", INSERT}, {"update", UPDATE}, {"upsert", UPSERT},
                  {"rename", RENAME}, {"hash", HASH}, {"convert", CONVERT}, {"extract", EXTRACT}),
     .help = "insert sets a key that is missing, update one that is there, and upsert either."},
    {"key", WEIR_FIELD(STRING, action, key), .help = "The attribute, for all but rename."},
    {"value", WEIR_FIELD(YAML, action, value), .check = weir_check_scalar,
     .help = "For insert, update and upsert: a string, a number or a boolean."},
    {"from_attribute", WEIR_FIELD(STRING, action, from_attribute),
     .help = "In place of value: copy this attribute, if it is there."},
    {"source_key", WEIR_FIELD(STRING, action, source_key), .help = "For rename: the old key."},
    {"destination_key", WEIR_FIELD(STRING, action, destination_key),
     .help = "For rename: the new key. An attribute that has it is replaced."},
    {"pattern", WEIR_FIELD(STRING, action, pattern),
     .help = "For delete and hash: also act on the keys that match. For extract: each named group "
             "that this finds in the value becomes an attribute."},
    {"algorithm", WEIR_FIELD(ENUM, action, algorithm), .default_text = "sha256",
     WEIR_CHOICES({"sha256", 0}), .help = "For hash."},
    {"salt", WEIR_FIELD(STRING, action, salt), .help = "For hash: text to put before the value."},
    {"converted_type", WEIR_FIELD(ENUM, action, converted_type),
     WEIR_CHOICES({"int", TO_INT}, {"double", TO_DOUBLE}, {"string", TO_STRING}),
     .help = "For convert. A value that cannot be converted stays as it is."},
    {0},
};

static const weir_option options[] = {
    {"actions", WEIR_FIELD(BLOCKS, attribute_config, actions), .table = action_options,
     .help = "They run in order, and each sees what those before it did."},
    {"apply_to", WEIR_FIELD(FLAGS, attribute_config, owners), .default_text = "signal",
     WEIR_CHOICES({"signal", OF_SIGNAL}, {"items", OF_ITEMS}, {"resource", OF_RESOURCE},
                  {"scope", OF_SCOPE}),
     .help = "Whose attributes to edit. items means log records, spans and data points; signal "
             "adds span events, span links, exemplars and the metadata of metrics."},
    {"include", WEIR_FIELD(BLOCK, attribute_config, include), .table = weir_selection_options,
     WEIR_PRESENT(attribute_config, has_include), .check = weir_check_selection,
     .help = "Edit only the records that match every key of this."},
    {"exclude", WEIR_FIELD(BLOCK, attribute_config, exclude), .table = weir_selection_options,
     WEIR_PRESENT(attribute_config, has_exclude), .check = weir_check_selection,
     .help = "Of those, leave alone the ones that match every key of this."},
    {0},
};

/* Takes the name of the pattern's next group of the form (?<name>...) or (?P<name>...). */
static bool next_group(weir_str *rest, weir_str *name)
{
    for (; rest->len > 0; *rest = weir_str_skip(*rest, rest->ptr[0] == '\\' ? 2 : 1)) {
        if (!weir_str_starts_with(*rest, WEIR_STR("(?"))) continue;
        weir_str after = weir_str_skip(*rest, rest->len > 2 && rest->ptr[2] == 'P' ? 3 : 2);
        if (after.len < 2 || after.ptr[0] != '<' || strchr("=!", after.ptr[1]) != NULL) continue;
        *rest = weir_str_skip(after, 1);
        *name = weir_str_cut(rest, '>');
        return true;
    }
    return false;
}

/* What the action needs and does not have, or NULL. */
static const char *lack_of(const action *a)
{
    weir_str pattern = weir_str_of(a->pattern), name;
    switch (a->kind) {
    case DELETE:
    case HASH: return a->key != NULL || a->pattern != NULL ? NULL : "key or pattern";
    case RENAME:
        if (a->source_key == NULL || a->destination_key == NULL)
            return "source_key and destination_key";
        return strcmp(a->source_key, a->destination_key) != 0 ? NULL : "two different keys";
    case CONVERT:
        return a->key != NULL && a->converted_type != NO_TYPE ? NULL : "key and converted_type";
    case EXTRACT:
        if (a->key != NULL && next_group(&pattern, &name)) return NULL;
        return "key, and a pattern with a group such as (?P<name>...)";
    default:
        if (a->key != NULL && (a->value != NULL) != (a->from_attribute != NULL)) return NULL;
        return "key, and either value or from_attribute";
    }
}

/* Appends `text` with each %-code replaced: %k is the action's attribute, %f the one it copies, %v
 * its new value, %p its pattern, %s its salt, %g the group, and %o the owner's attributes. */
static void expand(weir_writer *query, const char *text, const action *a, const char *owner,
                   weir_str group)
{
    for (; *text != '\0'; text++) {
        if (*text != '%') {
            weir_write_byte(query, *text);
            continue;
        }
        switch (*++text) {
        case 'k': weir_write_attribute(query, owner, a->key); break;
        case 'f': weir_write_attribute(query, owner, a->from_attribute); break;
        case 'v': weir_opl_write_value(query, weir_yaml_value(a->value)); break;
        case 'p': weir_opl_write_string(query, weir_str_of(a->pattern)); break;
        case 's': weir_opl_write_string(query, weir_str_of(a->salt)); break;
        case 'g': weir_opl_write_string(query, group); break;
        default: weir_write_text(query, owner);
        }
    }
}

/* The group that overwrites the attribute itself goes last, since the others read it. */
static void write_extract(weir_writer *query, const action *a, const char *owner)
{
    const char *lead = "if (%k is String and matches(%k, %p)) { set ";
    for (int own = 0; own <= 1; own++) {
        for (weir_str rest = weir_str_of(a->pattern), name; next_group(&rest, &name);) {
            if (weir_str_is(name, a->key) != own) continue;
            expand(query, lead, a, owner, name);
            expand(query, "%o[%g] = coalesce(regexp_capture(%k, %p, %g), \"\")", a, owner, name);
            lead = ", ";
        }
    }
    weir_write_text(query, " }");
}

static const char *stage_for_key(const action *a)
{
    static const char *const conversions[] = {
        [TO_INT] = "if (%k != null) { set %k = coalesce((%k as Integer), %k) }",
        [TO_DOUBLE] = "if (%k != null) { set %k = coalesce((%k as Double), %k) }",
        [TO_STRING] = "if (%k != null) { set %k = coalesce((%k as String), %k) }",
    };
    bool copies = a->from_attribute != NULL;
    switch (a->kind) {
    case INSERT:
        return copies ? "if (exists(%f) and not(exists(%k))) { set %k = %f }"
                      : "if (not(exists(%k))) { set %k = %v }";
    case UPDATE:
        return copies ? "if (exists(%f) and exists(%k)) { set %k = %f }"
                      : "if (exists(%k)) { set %k = %v }";
    case UPSERT: return copies ? "if (exists(%f)) { set %k = %f }" : "set %k = %v";
    case HASH: return "if (exists(%k)) { set %k = salted_sha256(%s, %k) }";
    case CONVERT: return conversions[a->converted_type];
    default: return "remove %k";
    }
}

/* A key that the pattern matches too is hashed only once. */
static void write_by_pattern(weir_writer *query, const action *a, const char *owner)
{
    expand(query, "apply %o { if (matches(key, %p)", a, owner, (weir_str){0});
    if (a->key != NULL) {
        weir_write_text(query, " or key == ");
        weir_opl_write_string(query, weir_str_of(a->key));
    }
    expand(query,
           a->kind == HASH ? ")\n{ set value = salted_sha256(%s, value) } }" : ") { drop } }", a,
           owner, (weir_str){0});
}

static void write_action(weir_writer *query, const action *a, const char *owner)
{
    if (a->kind == RENAME) {
        weir_write_format(query, "rename %s ", owner);
        weir_opl_write_string(query, weir_str_of(a->source_key));
        weir_write_text(query, " as ");
        weir_opl_write_string(query, weir_str_of(a->destination_key));
    } else if (a->kind == EXTRACT) {
        write_extract(query, a, owner);
    } else if (a->pattern != NULL && (a->kind == DELETE || a->kind == HASH)) {
        write_by_pattern(query, a, owner);
    } else {
        expand(query, stage_for_key(a), a, owner, (weir_str){0});
    }
}

static void write_guard(weir_writer *query, const attribute_config *config)
{
    weir_write_text(query, " | if (");
    if (config->has_include) weir_write_selection(query, &config->include);
    if (config->has_exclude) {
        weir_write_text(query, config->has_include ? " and not" : "not");
        weir_write_selection(query, &config->exclude);
    }
    weir_write_text(query, ") { where true\n");
}

/* Appends `stages`, with the actions in place of each @. An error quotes one line of the query, so
 * each action has its own, and no salt shares its line with a pattern. */
static void write_stages(weir_writer *query, const attribute_config *config, const char *owner,
                         const char *stages)
{
    for (; *stages != '\0'; stages++) {
        if (*stages != '@') {
            weir_write_byte(query, *stages);
            continue;
        }
        for (size_t i = 0; i < config->actions.count; i++) {
            weir_write_text(query, i == 0 ? "\n" : "| ");
            write_action(query, &config->actions.items[i], owner);
            weir_write_byte(query, '\n');
        }
    }
}

static void write_query(weir_writer *query, const attribute_config *config)
{
    bool guarded = config->has_include || config->has_exclude;
    weir_write_text(query, "signals | where true");
    if (guarded) write_guard(query, config);

    uint32_t owners = config->actions.count > 0 ? config->owners : 0;
    if (owners & 1 << OF_RESOURCE) write_stages(query, config, "resource.attributes", " | @");
    if (owners & 1 << OF_SCOPE)
        write_stages(query, config, "instrumentation_scope.attributes", " | @");
    if (owners & 1 << OF_SIGNAL)
        write_stages(query, config, "attributes",
                     " | @ | if (is Metric) { apply data_points { @ | apply exemplars { @ } } }"
                     " else if (is Span) { apply events { @ } | apply links { @ } }");
    else if (owners & 1 << OF_ITEMS)
        write_stages(query, config, "attributes",
                     " | if (is Metric) { apply data_points { @ } } else { @ }");
    if (guarded) weir_write_text(query, " }");
}

static weir_status check(weir_component *component, weir_option_reader *reader, weir_error *err)
{
    attribute_config *config = component->config;
    if (config->owners == 0) config->owners = 1 << OF_SIGNAL; /* An empty list, as in df_engine. */
    for (size_t i = 0; i < config->actions.count; i++) {
        const char *lack = lack_of(&config->actions.items[i]);
        if (lack == NULL) continue;
        char path[32];
        snprintf(path, sizeof path, "actions.%zu", i);
        return weir_component_fail(err, component, path, "this action needs %s", lack);
    }
    weir_writer query = weir_writer_on(reader->arena->pool);
    write_query(&query, config);
    return weir_query_node_compile_written(component, reader, &query, err);
}

const weir_node_type weir_attribute_processor = {
    .urn = "urn:otel:processor:attribute",
    .summary = "Sets, renames, hashes and deletes attributes.",
    .options = options,
    .config_size = sizeof(attribute_config),
    .check = check,
    WEIR_QUERY_NODE,
};

/* Option tables as JSON Schema. An editor sees a file before substitution, so every single value
 * may also be a string that holds a placeholder. */
#include "base/json_writer.h"
#include "base/number.h"
#include "config/describe.h"
#include "config/layout.h"
#include "config/option_keys.h"

#define PLACEHOLDER "\\\\$\\\\{" /* As a pattern, inside a JSON string. */
#define ANY_SCALAR "\"type\":[\"string\",\"number\",\"boolean\",\"null\"]"

typedef struct schema {
    weir_writer *out;
    const weir_described_type *types;
    size_t type_count;
} schema;

/* Each write_ function adds members to an object that is open. */
static void write_json(weir_writer *out, const char *members)
{
    weir_json_write_comma(out);
    weir_write_text(out, members);
}

static void write_string(weir_writer *out, const char *key, const char *text)
{
    if (text == NULL) return;
    weir_json_write_key(out, weir_str_of(key));
    weir_json_write_string(out, weir_str_of(text));
}

static void write_number(weir_writer *out, const char *key, const char *text)
{
    double value;
    if (text == NULL || !weir_parse_double(weir_str_of(text), &value)) return;
    weir_json_write_key(out, weir_str_of(key));
    weir_json_write_double(out, value);
}

static void add_element(weir_writer *out, const char *text)
{
    weir_json_write_comma(out);
    weir_json_write_string(out, weir_str_of(text));
}

static void write_numeric(weir_writer *out, const weir_option *option, bool whole)
{
    write_json(out, whole ? "\"type\":[\"integer\"," : "\"type\":[\"number\",");
    weir_write_text(out, "\"string\",\"null\"],\"pattern\":\"^[-+.0-9eE]+$|" PLACEHOLDER "\"");
    bool counts = option->kind == WEIR_OPTION_COUNT;
    write_number(out, "minimum", option->min == NULL && counts ? "0" : option->min);
    write_number(out, "maximum", option->max);
}

static void write_choices(weir_writer *out, const weir_option *option)
{
    write_json(out, "\"anyOf\":[{\"enum\":[");
    for (const weir_choice *choice = option->choices; choice->name != NULL; choice++)
        add_element(out, choice->name);
    weir_write_text(out, ",null]},{\"type\":\"string\",\"pattern\":\"" PLACEHOLDER "\"}]");
}

/* The value of a single option, or an item of a list. */
static void write_scalar(weir_writer *out, const weir_option *option)
{
    switch (option->kind) {
    case WEIR_OPTION_BOOL:
        write_json(out, "\"type\":[\"boolean\",\"string\",\"null\"],"
                        "\"pattern\":\"^(true|false)$|" PLACEHOLDER "\"");
        break;
    case WEIR_OPTION_COUNT:
    case WEIR_OPTION_INT64: write_numeric(out, option, true); break;
    case WEIR_OPTION_DOUBLE:
    case WEIR_OPTION_DOUBLES: write_numeric(out, option, false); break;
    case WEIR_OPTION_DURATION:
        write_json(out, "\"type\":[\"string\",\"integer\",\"null\"],\"minimum\":0,\"maximum\":0,"
                        "\"pattern\":\"^0$|^[0-9].*[a-z]$|" PLACEHOLDER "\"");
        break;
    case WEIR_OPTION_SIZE:
        write_json(out, "\"type\":[\"string\",\"integer\",\"null\"],\"minimum\":0,"
                        "\"pattern\":\"^[0-9.]+ *([KMGTkmgt]i?)?[Bb]?$|" PLACEHOLDER "\"");
        break;
    case WEIR_OPTION_ENUM:
    case WEIR_OPTION_FLAGS: write_choices(out, option); break;
    default: write_json(out, ANY_SCALAR);
    }
}

static void write_default(weir_writer *out, const weir_option *option)
{
    if (option->default_text == NULL || option->kind > WEIR_OPTION_ENUM) return;
    if (option->kind == WEIR_OPTION_BOOL) {
        weir_json_write_key(out, WEIR_STR("default"));
        weir_json_write_bool(out, strcmp(option->default_text, "true") == 0);
    } else if (option->kind <= WEIR_OPTION_DOUBLE) {
        write_number(out, "default", option->default_text);
    } else {
        write_string(out, "default", option->default_text);
    }
}

static void write_block(const schema *s, const weir_option *table);

static void write_nested_block(const schema *s, const char *key, const weir_option *table)
{
    weir_json_write_key(s->out, weir_str_of(key));
    weir_write_byte(s->out, '{');
    write_block(s, table);
    weir_write_byte(s->out, '}');
}

static void write_value(const schema *s, const weir_option *option)
{
    weir_writer *out = s->out;
    switch (option->kind) {
    case WEIR_OPTION_FLAGS:
    case WEIR_OPTION_STRINGS:
    case WEIR_OPTION_DOUBLES:
        write_json(out, "\"anyOf\":[{\"type\":\"array\",\"items\":{");
        write_scalar(out, option);
        weir_write_text(out, "}},{");
        write_scalar(out, option);
        weir_write_text(out, "}]");
        break;
    case WEIR_OPTION_STRING_MAP:
        write_json(out, "\"type\":[\"object\",\"null\"],\"additionalProperties\":{" ANY_SCALAR "}");
        break;
    case WEIR_OPTION_BLOCK: write_block(s, option->table); break;
    case WEIR_OPTION_BLOCKS:
        write_json(out, "\"type\":[\"array\",\"null\"]");
        write_nested_block(s, "items", option->table);
        break;
    case WEIR_OPTION_YAML:
        if (option->table == NULL) break;
        write_json(out, "\"type\":[\"object\",\"null\"]");
        write_nested_block(s, "additionalProperties", option->table);
        break;
    case WEIR_OPTION_IGNORED: write_string(out, "deprecationMessage", "This has no effect."); break;
    case WEIR_OPTION_REFUSED:
        write_json(out, "\"enum\":[null,{},[]");
        if (option->default_text != NULL) {
            add_element(out, option->default_text);
            bool typed = strcmp(option->default_text, "true") == 0 ||
                         strcmp(option->default_text, "false") == 0 ||
                         strcmp(option->default_text, "0") == 0;
            if (typed) write_json(out, option->default_text);
        }
        weir_write_byte(out, ']');
        break;
    default: write_scalar(out, option);
    }
}

static void write_property(const schema *s, const char *name, const weir_option *option)
{
    weir_json_write_key(s->out, weir_str_of(name));
    weir_write_byte(s->out, '{');
    write_string(s->out, "description", option->help);
    write_default(s->out, option);
    write_value(s, option);
    weir_write_byte(s->out, '}');
}

static void add_type_names(weir_writer *out, const weir_described_type *type)
{
    if (weir_urn_short(type->urn) != type->urn) add_element(out, weir_urn_short(type->urn));
    add_element(out, type->urn);
}

static bool is_extension(const weir_described_type *type)
{
    return weir_urn_kind(type->urn) == WEIR_EXTENSION;
}

/* Limits a node's `type` to those that exist, and ties its `config` to the one it has. */
static void write_types(const schema *s, bool extensions)
{
    weir_writer *out = s->out;
    write_json(out, "\"allOf\":[{\"properties\":{\"type\":{\"enum\":[");
    for (const weir_described_type *type = s->types; type < s->types + s->type_count; type++) {
        if (is_extension(type) == extensions) add_type_names(out, type);
    }
    weir_write_text(out, "]}}}");
    for (const weir_described_type *type = s->types; type < s->types + s->type_count; type++) {
        if (is_extension(type) != extensions) continue;
        weir_write_text(out,
                        ",{\"if\":{\"required\":[\"type\"],\"properties\":{\"type\":{\"enum\":[");
        add_type_names(out, type);
        weir_write_text(out, "]}}},\"then\":{\"properties\":{\"config\":{");
        write_string(out, "description", type->help);
        write_block(s, type->options);
        weir_write_text(out, "}}}}");
    }
    weir_write_byte(out, ']');
}

static void write_block(const schema *s, const weir_option *table)
{
    weir_option_keys keys;
    weir_option_keys_of(table, &keys);
    write_json(s->out, "\"type\":[\"object\",\"null\"],\"additionalProperties\":false,"
                       "\"properties\":{");
    for (size_t i = 0; i < keys.count; i++) {
        const weir_option *option = keys.items[i].option;
        write_property(s, option->name, option);
        if (option->alias != NULL && weir_option_find_key(&keys, option->alias) == i)
            write_property(s, option->alias, option);
    }
    weir_write_text(s->out, "},\"required\":[");
    for (size_t i = 0; i < keys.count; i++) {
        const weir_option *option = keys.items[i].option;
        if (option->required && option->alias == NULL) add_element(s->out, option->name);
    }
    weir_write_byte(s->out, ']');
    if (table == weir_node_options || table == weir_extension_options)
        write_types(s, table == weir_extension_options);
}

static void write_document(const schema *s, const char *title, const weir_option *table)
{
    weir_write_text(s->out, "{\"$schema\":\"http://json-schema.org/draft-07/schema#\"");
    write_string(s->out, "title", title);
    write_block(s, table);
    weir_write_text(s->out, "}\n");
}

void weir_describe_type_schema(const weir_described_type *type, weir_writer *out)
{
    write_document(&(schema){out}, weir_urn_short(type->urn), type->options);
}

void weir_describe_file_schema(const weir_described_type *types, size_t count, weir_writer *out)
{
    write_document(&(schema){out, types, count}, "weir configuration", weir_root_options);
}

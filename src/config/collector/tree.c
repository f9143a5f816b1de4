/* Reads values from the Collector's tree, and builds the native one. */
#include "config/collector/translator.h"

#include <stdarg.h>
#include <stdio.h>

void weir_substitute(weir_translator *t, weir_yaml *node)
{
    for (weir_yaml *item = weir_first(node); item != NULL; item = item->next)
        weir_substitute(t, item);
    if (node == NULL || node->kind != WEIR_YAML_SCALAR ||
        t->substituted_bytes > WEIR_YAML_MAX_BYTES)
        return;

    weir_error err;
    weir_status status = weir_yaml_substitute(node, WEIR_YAML_COLLECTOR, t->arena, &err);
    if (status != WEIR_OK) weir_problem_from(t, node->position, status, &err);
    if (node->unexpanded != NULL) t->substituted_bytes += strlen(node->text);
    if (t->substituted_bytes > WEIR_YAML_MAX_BYTES)
        weir_problem(t, node->position, "the substituted values pass %d MiB",
                     WEIR_YAML_MAX_BYTES >> 20);
}

static weir_yaml *find(const weir_yaml *map, weir_str key)
{
    weir_yaml *item = map != NULL && map->kind == WEIR_YAML_MAP ? map->first : NULL;
    while (item != NULL && !weir_str_is(key, item->key))
        item = item->next;
    return item;
}

bool weir_is_blank(const weir_yaml *value)
{
    if (value == NULL) return true;
    if (value->kind == WEIR_YAML_SCALAR) return value->text[0] == '\0';
    return value->kind != WEIR_YAML_MAP && value->count == 0;
}

weir_yaml *weir_setting(const weir_yaml *map, const char *path)
{
    weir_str rest = weir_str_of(path);
    weir_yaml *value = find(map, weir_str_cut(&rest, '/'));
    while (rest.len > 0)
        value = find(value, weir_str_cut(&rest, '/'));
    return weir_is_blank(value) ? NULL : value;
}

bool weir_is_among(const weir_yaml *value, const char *words)
{
    if (value == NULL || value->kind != WEIR_YAML_SCALAR) return false;
    for (weir_str rest = weir_str_of(words); rest.len > 0;)
        if (weir_str_equal_nocase(weir_str_cut(&rest, ' '), weir_str_of(value->text))) return true;
    return false;
}

bool weir_expect(weir_translator *t, const weir_yaml *value, weir_yaml_kind kind)
{
    if (value == NULL) return false;
    if (value->kind == kind) return true;
    weir_problem(t, value->key != NULL ? value->key_position : value->position,
                 "%.100s: expected %s, not %s", value->key != NULL ? value->key : "an item",
                 weir_yaml_kind_name(kind), weir_yaml_kind_name(value->kind));
    return false;
}

weir_yaml *weir_require(weir_translator *t, const weir_yaml *map, const char *key)
{
    weir_yaml *value = weir_setting(map, key);
    if (value == NULL)
        weir_problem(t, map->key != NULL ? map->key_position : map->position, "%s needs a value",
                     key);
    return weir_expect(t, value, WEIR_YAML_SCALAR) ? value : NULL;
}

static void read_as(weir_translator *t, const weir_yaml *value, weir_option_kind kind, void *out)
{
    if (!weir_expect(t, value, WEIR_YAML_SCALAR)) return;
    weir_error err;
    if (weir_option_parse_text(&(weir_option){value->key, kind}, value->text, out, &err) != WEIR_OK)
        weir_problem(t, value->position, "%s", err.message);
}

bool weir_read_flag(weir_translator *t, const weir_yaml *value, bool fallback)
{
    read_as(t, value, WEIR_OPTION_BOOL, &fallback);
    return fallback;
}

size_t weir_read_count(weir_translator *t, const weir_yaml *value, size_t fallback)
{
    read_as(t, value, WEIR_OPTION_COUNT, &fallback);
    return fallback;
}

uint64_t weir_read_duration_ns(weir_translator *t, const weir_yaml *value, uint64_t fallback)
{
    read_as(t, value, WEIR_OPTION_DURATION, &fallback);
    return fallback;
}

weir_yaml *weir_make(weir_translator *t, weir_yaml_kind kind)
{
    weir_yaml *node = weir_yaml_new(t->arena, kind, t->position);
    t->out_of_memory |= node == NULL;
    return node;
}

weir_yaml *weir_make_text(weir_translator *t, const char *text)
{
    weir_yaml *node = weir_make(t, WEIR_YAML_SCALAR);
    if (node != NULL) node->text = text;
    return node;
}

const char *weir_words(weir_translator *t, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = weir_arena_alloc(t->arena, size, 1);
    t->out_of_memory |= text == NULL;
    if (text == NULL) return "";
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

/* Text that substitution turns into the scalar's. */
static void write_unexpanded(weir_writer *out, const weir_yaml *scalar)
{
    if (scalar->unexpanded != NULL) {
        weir_write_text(out, scalar->unexpanded);
        return;
    }
    for (const char *c = scalar->text; *c != '\0'; c++) {
        if (*c == '$') weir_write_byte(out, '$');
        weir_write_byte(out, *c);
    }
}

const char *weir_keep_text(weir_translator *t, weir_writer *text)
{
    const char *copy = weir_words(t, "%.*s", WEIR_STR_ARGS(weir_writer_str(text)));
    t->out_of_memory |= text->failed;
    weir_writer_release(text);
    return copy;
}

weir_yaml *weir_join(weir_translator *t, const weir_yaml *a, const weir_yaml *b)
{
    if (!weir_expect(t, a, WEIR_YAML_SCALAR) || !weir_expect(t, b, WEIR_YAML_SCALAR)) return NULL;
    weir_yaml *joined = weir_make_text(t, weir_words(t, "%s%s", a->text, b->text));
    if (joined == NULL) return NULL;
    joined->position = a->source.len > 0 ? a->position : b->position;
    if (a->unexpanded == NULL && b->unexpanded == NULL) return joined;

    weir_writer both = weir_writer_on(t->arena->pool);
    write_unexpanded(&both, a);
    write_unexpanded(&both, b);
    joined->unexpanded = weir_keep_text(t, &both);
    return joined;
}

weir_yaml *weir_file_text(weir_translator *t, const weir_yaml *path)
{
    if (!weir_expect(t, path, WEIR_YAML_SCALAR)) return NULL;
    if (strchr(path->text, '}') != NULL) {
        weir_problem(t, path->position, "%s: the path must have no }", path->key);
        return NULL;
    }
    weir_yaml *text = weir_make_text(t, weir_words(t, "${file:%s}", path->text));
    if (text != NULL) text->position = path->position;
    weir_substitute(t, text);
    return text;
}

static weir_yaml *add_copy(weir_translator *t, weir_yaml *parent, const char *key,
                           const weir_yaml *value)
{
    weir_yaml *copy = parent != NULL && value != NULL ? weir_make(t, value->kind) : NULL;
    if (copy != NULL) *copy = *value;
    return weir_yaml_add(parent, key, copy);
}

void weir_remove(weir_yaml *map, const weir_yaml *item)
{
    if (item == NULL) return;
    weir_yaml **link = &map->first, *previous = NULL;
    for (; *link != item; link = &previous->next)
        previous = *link;
    *link = item->next;
    if (map->last == item) map->last = previous;
    map->count--;
}

weir_yaml *weir_put_key(weir_translator *t, weir_yaml *map, const char *key, const weir_yaml *value)
{
    if (value != NULL) weir_remove(map, weir_yaml_get(map, key));
    return add_copy(t, map, key, value);
}

weir_yaml *weir_push(weir_translator *t, weir_yaml *list, const weir_yaml *value)
{
    return add_copy(t, list, NULL, value);
}

static weir_yaml *open_key(weir_translator *t, weir_yaml *map, weir_str key, weir_yaml_kind kind)
{
    weir_yaml *found = find(map, key);
    if (found != NULL && found->kind == kind) return found;
    return weir_put_key(t, map, weir_words(t, "%.*s", WEIR_STR_ARGS(key)), weir_make(t, kind));
}

/* Returns the map that holds the last key of `*path`, and leaves that key in it. */
static weir_yaml *open_parent(weir_translator *t, weir_yaml *map, const char **path)
{
    for (const char *slash; (slash = strchr(*path, '/')) != NULL; *path = slash + 1)
        map = open_key(t, map, (weir_str){*path, slash - *path}, WEIR_YAML_MAP);
    return map;
}

weir_yaml *weir_open(weir_translator *t, weir_yaml *map, const char *path, weir_yaml_kind kind)
{
    map = open_parent(t, map, &path);
    return open_key(t, map, weir_str_of(path), kind);
}

weir_yaml *weir_put(weir_translator *t, weir_yaml *map, const char *path, const weir_yaml *value)
{
    if (value == NULL) return NULL;
    map = open_parent(t, map, &path);
    return weir_put_key(t, map, path, value);
}

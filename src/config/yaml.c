/* The tree itself: building it, looking into it, and failing at a place in it. */
#include "config/yaml.h"

#include <stdarg.h>
#include <stdio.h>

weir_yaml *weir_yaml_new(weir_arena *arena, weir_yaml_kind kind, weir_position position)
{
    weir_yaml *node = WEIR_ARENA_NEW(arena, weir_yaml);
    if (node != NULL) *node = (weir_yaml){kind, position, .key_position = position};
    return node;
}

weir_yaml *weir_yaml_new_scalar(weir_arena *arena, const char *text, weir_position position)
{
    weir_yaml *node = text != NULL ? weir_yaml_new(arena, WEIR_YAML_SCALAR, position) : NULL;
    if (node != NULL) node->text = text;
    return node;
}

weir_yaml *weir_yaml_add(weir_yaml *parent, const char *key, weir_yaml *item)
{
    if (parent == NULL || item == NULL) return NULL;
    WEIR_ASSERT(parent->kind == (key != NULL ? WEIR_YAML_MAP : WEIR_YAML_LIST));
    item->key = key;
    item->next = NULL;
    *(parent->last != NULL ? &parent->last->next : &parent->first) = item;
    parent->last = item;
    parent->count++;
    return item;
}

weir_yaml *weir_yaml_copy(weir_arena *arena, const weir_yaml *node)
{
    weir_yaml *copy = node != NULL ? WEIR_ARENA_NEW(arena, weir_yaml) : NULL;
    if (copy == NULL) return NULL;
    *copy = *node;
    copy->first = copy->last = copy->next = NULL;
    copy->count = 0;
    copy->key = NULL;
    for (const weir_yaml *item = node->first; item != NULL; item = item->next) {
        if (weir_yaml_add(copy, item->key, weir_yaml_copy(arena, item)) == NULL) return NULL;
    }
    return copy;
}

weir_yaml *weir_yaml_get(const weir_yaml *map, const char *key)
{
    if (map == NULL || map->kind != WEIR_YAML_MAP) return NULL;
    weir_yaml *item = map->first;
    while (item != NULL && strcmp(item->key, key) != 0)
        item = item->next;
    return item;
}

const char *weir_yaml_kind_name(weir_yaml_kind kind)
{
    static const char *const names[] = {"nothing", "a single value", "a list", "a map"};
    return names[kind];
}

weir_status weir_fail_within_position(weir_error *err, weir_status status, weir_position position)
{
    if (position.file == NULL) return status;
    if (position.line == 0) return weir_fail_within(err, status, "%s", position.file);
    return weir_fail_within(err, status, "%s:%u:%u", position.file, position.line, position.column);
}

weir_status weir_fail_at(weir_error *err, weir_position position, const char *format, ...)
{
    char message[WEIR_ERROR_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    return weir_fail_within_position(err, weir_fail(err, WEIR_INVALID, "%s", message), position);
}

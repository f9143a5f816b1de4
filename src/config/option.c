/* Parses a block by its table: match each written key to an option, give the others their defaults,
 * then read the written values in file order. */
#include "config/option_keys.h"

#include <stdarg.h>
#include <stdio.h>

/* Every list member has this layout, whatever its items are. */
typedef WEIR_LIST_OF(void) any_list;

static void add_keys(const weir_option *table, size_t base, weir_option_keys *keys)
{
    for (const weir_option *option = table; option && option->kind != WEIR_OPTION_END; option++) {
        if (option->kind == WEIR_OPTION_SHARED) {
            add_keys(option->table, base + option->offset, keys);
            continue;
        }
        size_t i = 0;
        while (i < keys->count && strcmp(keys->items[i].option->name, option->name) != 0)
            i++;
        WEIR_ASSERT(i < WEIR_MAX_OPTION_KEYS);
        if (i == keys->count) keys->items[keys->count++] = (struct weir_option_key){option, base};
    }
}

void weir_option_keys_of(const weir_option *table, weir_option_keys *keys)
{
    keys->count = 0;
    add_keys(table, 0, keys);
}

weir_status weir_option_warn(weir_option_reader *reader, weir_error *err, const void *topic,
                             weir_position position, const char *format, ...)
{
    weir_warning **end = &reader->warnings;
    for (size_t count = 1; *end != NULL; end = &(*end)->next, count++) {
        if ((topic != NULL && (*end)->topic == topic) || count == WEIR_MAX_WARNINGS) return WEIR_OK;
    }
    weir_error text;
    va_list args;
    va_start(args, format);
    vsnprintf(text.message, sizeof text.message, format, args);
    va_end(args);
    weir_fail_within_position(&text, WEIR_OK, position);

    weir_warning *warning = WEIR_ARENA_NEW(reader->arena, weir_warning);
    const char *message = weir_arena_copy(reader->arena, weir_str_of(text.message));
    if (warning == NULL || message == NULL) return weir_fail_memory(err);
    *warning = (weir_warning){.topic = topic, .message = message};
    *end = warning;
    return WEIR_OK;
}

/* A block is best found by its key; its own position is that of its first entry. */
static weir_position place_of(const weir_yaml *node)
{
    return node->kind == WEIR_YAML_SCALAR || node->key == NULL ? node->position
                                                               : node->key_position;
}

static const weir_yaml *step_into(const weir_yaml *node, weir_str step)
{
    uint64_t index = 0;
    if (node->kind == WEIR_YAML_LIST && !weir_str_to_u64(step, &index)) return NULL;
    for (const weir_yaml *item = node->first; item != NULL; item = item->next) {
        if (item->key != NULL ? weir_str_is(step, item->key) : index-- == 0) return item;
    }
    return NULL;
}

weir_status weir_option_fail(weir_error *err, const weir_yaml *block, const char *path,
                             const char *format, ...)
{
    char message[WEIR_ERROR_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    for (weir_str rest = weir_str_of(path); rest.len > 0;) {
        const weir_yaml *inner = step_into(block, weir_str_cut(&rest, '.'));
        if (inner == NULL) break;
        block = inner;
    }
    if (weir_str_of(path).len == 0) return weir_fail_at(err, place_of(block), "%s", message);
    return weir_fail_at(err, place_of(block), "%s: %s", path, message);
}

static weir_status fail_shape(const char *name, const weir_yaml *value, const char *expected,
                              weir_error *err)
{
    return weir_fail_at(err, place_of(value), "%s: expected %s, not %s", name, expected,
                        weir_yaml_kind_name(value->kind));
}

/* Stores at `member` a value of `kind` that is the option's value or one of its items. */
static weir_status read_scalar(const weir_option *option, weir_option_kind kind,
                               const weir_yaml *value, void *member, weir_error *err)
{
    if (value->kind != WEIR_YAML_SCALAR)
        return fail_shape(option->name, value, "a single value", err);
    weir_option single = *option;
    single.kind = kind;
    single.offset = 0;
    weir_status status = weir_option_parse_text(&single, value->text, member, err);
    return status == WEIR_OK ? status : weir_fail_within_position(err, status, value->position);
}

static weir_status read_flags(const weir_option *option, const weir_yaml *value, uint32_t *member,
                              weir_error *err)
{
    if (value->kind != WEIR_YAML_LIST)
        return read_scalar(option, WEIR_OPTION_FLAGS, value, member, err);
    *member = 0;
    for (const weir_yaml *item = value->first; item != NULL; item = item->next) {
        uint32_t bits = 0;
        WEIR_TRY(read_scalar(option, WEIR_OPTION_FLAGS, item, &bits, err));
        *member |= bits;
    }
    return WEIR_OK;
}

static weir_status read_item(weir_option_reader *reader, const weir_option *option,
                             const weir_yaml *item, void *out, weir_error *err)
{
    switch (option->kind) {
    case WEIR_OPTION_STRINGS: return read_scalar(option, WEIR_OPTION_STRING, item, out, err);
    case WEIR_OPTION_DOUBLES: return read_scalar(option, WEIR_OPTION_DOUBLE, item, out, err);
    case WEIR_OPTION_BLOCKS: return weir_options_parse(reader, option->table, item, out, err);
    default:
        if (item->kind != WEIR_YAML_SCALAR)
            return fail_shape(item->key, item, "a single value", err);
        *(weir_string_pair *)out = (weir_string_pair){item->key, item->text};
        return WEIR_OK;
    }
}

static weir_status read_list(weir_option_reader *reader, const weir_option *option,
                             const weir_yaml *value, size_t item_size, void *member,
                             weir_error *err)
{
    bool is_map = option->kind == WEIR_OPTION_STRING_MAP;
    bool lone = value->kind == WEIR_YAML_SCALAR && !is_map && option->kind != WEIR_OPTION_BLOCKS;
    if (!lone && value->kind != (is_map ? WEIR_YAML_MAP : WEIR_YAML_LIST))
        return fail_shape(option->name, value, is_map ? "a map" : "a list", err);
    size_t count = lone ? 1 : value->count;
    if (count == 0 && option->required)
        return weir_fail_at(err, place_of(value), "%s is empty", option->name);

    char *items = weir_arena_zeroed(reader->arena, count, item_size);
    if (items == NULL) return weir_fail_memory(err);
    const weir_yaml *item = lone ? value : value->first;
    for (size_t i = 0; i < count; i++, item = item->next)
        WEIR_TRY(read_item(reader, option, item, items + i * item_size, err));
    memcpy(member, &(any_list){items, count}, sizeof(any_list));
    return WEIR_OK;
}

static weir_status refuse(const weir_option *option, const weir_yaml *value, weir_error *err)
{
    bool harmless = value->kind != WEIR_YAML_SCALAR
                        ? value->count == 0
                        : option->default_text != NULL &&
                              weir_str_equal_nocase(weir_str_of(value->text),
                                                    weir_str_of(option->default_text));
    if (harmless) return WEIR_OK;
    return weir_fail_at(err, value->key_position, "%s is not supported: %s", value->key,
                        option->help);
}

static weir_status read_value(weir_option_reader *reader, const weir_option *option,
                              const weir_yaml *value, void *member, weir_error *err)
{
    switch (option->kind) {
    case WEIR_OPTION_FLAGS: return read_flags(option, value, member, err);
    case WEIR_OPTION_STRINGS: return read_list(reader, option, value, sizeof(char *), member, err);
    case WEIR_OPTION_DOUBLES: return read_list(reader, option, value, sizeof(double), member, err);
    case WEIR_OPTION_STRING_MAP:
        return read_list(reader, option, value, sizeof(weir_string_pair), member, err);
    case WEIR_OPTION_BLOCKS:
        return read_list(reader, option, value, option->item_size, member, err);
    case WEIR_OPTION_BLOCK: return weir_options_parse(reader, option->table, value, member, err);
    case WEIR_OPTION_YAML: *(const weir_yaml **)member = value; return WEIR_OK;
    case WEIR_OPTION_REFUSED: return refuse(option, value, err);
    case WEIR_OPTION_IGNORED:
        return weir_option_warn(reader, err, option, value->key_position, "%s has no effect: %s",
                                value->key, option->help);
    default: return read_scalar(option, option->kind, value, member, err);
    }
}

/* The option's default as a node that a user could have written. */
static const weir_yaml *default_node(weir_arena *arena, const weir_option *option)
{
    static const weir_position nowhere;
    if (option->kind < WEIR_OPTION_FLAGS)
        return weir_yaml_new_scalar(arena, option->default_text, nowhere);
    weir_yaml *list = weir_yaml_new(arena, WEIR_YAML_LIST, nowhere);
    for (weir_str rest = weir_str_of(option->default_text); rest.len > 0;) {
        const char *text = weir_arena_copy(arena, weir_str_trim(weir_str_cut(&rest, ',')));
        if (!weir_yaml_add(list, NULL, weir_yaml_new_scalar(arena, text, nowhere))) return NULL;
    }
    return list;
}

static weir_status apply_default(weir_option_reader *reader, const weir_option *option, char *owner,
                                 weir_error *err)
{
    char *member = owner + option->offset;
    if (option->kind == WEIR_OPTION_BLOCK) {
        weir_option_keys keys;
        weir_option_keys_of(option->table, &keys);
        for (size_t i = 0; i < keys.count; i++)
            WEIR_TRY(apply_default(reader, keys.items[i].option, member + keys.items[i].base, err));
        return WEIR_OK;
    }
    /* A block, a map or raw YAML has no default to parse. */
    if (option->default_text == NULL || option->kind > WEIR_OPTION_DOUBLES) return WEIR_OK;
    const weir_yaml *value = default_node(reader->arena, option);
    if (value == NULL) return weir_fail_memory(err);
    return read_value(reader, option, value, member, err);
}

static weir_status run_check(const weir_option *option, const weir_yaml *value, const void *member,
                             weir_error *err)
{
    weir_status status = option->check != NULL ? option->check(member, err) : WEIR_OK;
    if (status == WEIR_OK) return status;
    if (value->key != NULL) weir_fail_within(err, status, "%s", value->key);
    return weir_fail_within_position(err, status, place_of(value));
}

static weir_status check_shared(const weir_option *table, const weir_yaml *block, char *out,
                                weir_error *err)
{
    for (const weir_option *option = table; option && option->kind != WEIR_OPTION_END; option++) {
        if (option->kind != WEIR_OPTION_SHARED) continue;
        WEIR_TRY(check_shared(option->table, block, out + option->offset, err));
        WEIR_TRY(run_check(option, block, out + option->offset, err));
    }
    return WEIR_OK;
}

weir_status weir_fail_unknown_key(weir_error *err, const char *key, const char *nearest,
                                  const char *advice)
{
    /* In `{token:abc}` the value is part of the key, and it may be a secret. */
    int shown = (int)WEIR_MIN(strcspn(key, ":="), 100);
    if (key[shown] == ':' || key[shown] == '=')
        return weir_fail(err, WEIR_INVALID, "write a colon and a space after \"%.*s\"", shown, key);
    if (nearest == NULL)
        return weir_fail(err, WEIR_INVALID, "unknown key \"%.*s\"%s", shown, key, advice);
    return weir_fail(err, WEIR_INVALID, "unknown key \"%.*s\"; did you mean \"%s\"?", shown, key,
                     nearest);
}

static weir_status refuse_key(const weir_option_keys *keys, const weir_yaml *item, weir_error *err)
{
    weir_suggestion nearest = {.typed = weir_str_of(item->key)};
    char advice[WEIR_ERROR_SIZE] = "; the keys here are: ", *names = advice + strlen(advice);
    for (size_t i = 0; i < keys->count; i++) {
        const weir_option *option = keys->items[i].option;
        weir_suggestion_offer(&nearest, option->name);
        if (weir_option_has_effect(option))
            weir_append_name(names, advice + sizeof advice - names, option->name);
    }
    weir_fail_unknown_key(err, item->key, nearest.best,
                          names[0] != '\0' ? advice : "; this block takes none");
    return weir_fail_within_position(err, WEIR_INVALID, item->key_position);
}

size_t weir_option_find_key(const weir_option_keys *keys, const char *name)
{
    for (size_t i = 0; i < keys->count; i++) {
        const weir_option *option = keys->items[i].option;
        if (strcmp(option->name, name) == 0) return i;
        if (option->alias != NULL && strcmp(option->alias, name) == 0) return i;
    }
    return keys->count;
}

/* Sets `written[i]` to the value given for key i. */
static weir_status match_keys(const weir_option_keys *keys, const weir_yaml *block,
                              const weir_yaml **written, weir_error *err)
{
    for (const weir_yaml *item = block->first; item != NULL; item = item->next) {
        size_t i = weir_option_find_key(keys, item->key);
        if (i == keys->count) return refuse_key(keys, item, err);
        const weir_option *option = keys->items[i].option;
        if (item->kind == WEIR_YAML_NULL && option->kind != WEIR_OPTION_BLOCK) {
            /* A secret that was left blank must not turn authentication off. */
            if (option->kind != WEIR_OPTION_SECRET && !option->required) continue;
            return weir_fail_at(err, item->key_position, "%s has no value", item->key);
        }
        if (written[i] != NULL) {
            return weir_fail_at(err, item->key_position, "%s is another name for %s; give only one",
                                item->key, written[i]->key);
        }
        written[i] = item;
    }
    return WEIR_OK;
}

weir_status weir_options_parse(weir_option_reader *reader, const weir_option *table,
                               const weir_yaml *block, void *out, weir_error *err)
{
    const char *block_name = block->key != NULL ? block->key : "this block";
    if (block->kind != WEIR_YAML_MAP && block->kind != WEIR_YAML_NULL)
        return fail_shape(block_name, block, "keys and values", err);
    weir_option_keys keys;
    weir_option_keys_of(table, &keys);
    const weir_yaml *written[WEIR_MAX_OPTION_KEYS] = {0};
    WEIR_TRY(match_keys(&keys, block, written, err));

    for (size_t i = 0; i < keys.count; i++) {
        const weir_option *option = keys.items[i].option;
        if (written[i] != NULL || !weir_option_has_effect(option)) continue;
        if (option->required)
            return weir_fail_at(err, place_of(block), "%s needs the key %s", block_name,
                                option->name);
        WEIR_TRY(apply_default(reader, option, (char *)out + keys.items[i].base, err));
    }
    for (const weir_yaml *item = block->first; item != NULL; item = item->next) {
        size_t i = weir_option_find_key(&keys, item->key);
        if (written[i] != item) continue;
        const weir_option *option = keys.items[i].option;
        char *owner = (char *)out + keys.items[i].base;
        WEIR_TRY(read_value(reader, option, item, owner + option->offset, err));
        if (option->present_at != 0) *(bool *)(owner + option->present_at - 1) = true;
        WEIR_TRY(run_check(option, item, owner + option->offset, err));
    }
    return check_shared(table, block, out, err);
}

/* Builds the tree from libyaml's events. An alias becomes a copy of its anchor, and every copy is
 * charged to the document's limits first, so a small file cannot expand into a huge tree. */
#include "base/map.h"
#include "config/text.h"

#include <yaml.h>

#define NO_BREAK_SPACE "\u00A0" /* Web pages and word processors put it in pasted text. */

typedef struct parser {
    yaml_parser_t yaml;
    yaml_event_t event; /* The one being looked at. */
    weir_text_cursor start, cursor;
    weir_map anchors;
    size_t nodes, bytes;
    weir_arena *arena;
    weir_error *err;
} parser;

static weir_position position_of(const parser *p, yaml_mark_t mark)
{
    return (weir_position){p->start.position.file, (uint32_t)mark.line + 1,
                           (uint32_t)mark.column + 1};
}

static weir_status fail_encoding(parser *p)
{
    weir_text_cursor at = p->start;
    while (at.rest.len > 0 && p->start.rest.len - at.rest.len < p->yaml.problem_offset)
        weir_text_advance(&at);
    if (strstr(p->yaml.problem, "control") != NULL) {
        return weir_fail_at(p->err, at.position, "YAML does not allow the control character U+%04X",
                            (unsigned)p->yaml.problem_value);
    }
    return weir_fail_at(p->err, at.position, "the text is not valid UTF-8; save it as UTF-8");
}

static bool contains(weir_str text, const char *part)
{
    return text.len > 0 && memmem(text.ptr, text.len, part, strlen(part)) != NULL;
}

/* libyaml says what it expected. For the commonest slips, this says what to change. */
static const char *syntax_advice(const parser *p, uint32_t line_number)
{
    weir_text_cursor at = p->start;
    weir_text_seek(&at, line_number, 1);
    weir_str line = weir_str_cut(&at.rest, '\n');
    for (size_t i = 0; i < line.len && strchr(" -\t", line.ptr[i]) != NULL; i++) {
        if (line.ptr[i] == '\t') return "; this line has a tab, and YAML indents with spaces only";
    }
    if (weir_str_starts_with(line, WEIR_STR("```"))) return "; remove the Markdown fence";
    weir_str so_far = weir_str_head(p->start.rest, p->start.rest.len - at.rest.len);
    if (contains(line, NO_BREAK_SPACE) || contains(so_far, ":" NO_BREAK_SPACE))
        return "; a no-break space (U+00A0) on this line or above must be a plain one";
    const char *context = p->yaml.context != NULL ? p->yaml.context : "";
    if (strstr(context, "flow") != NULL && contains(line, "${"))
        return "; inside [ ] or { }, put a ${...} value in quotes";
    if (strstr(p->yaml.problem, "mapping values") != NULL)
        return "; check the indentation, and put quotes around a value that contains \": \"";
    if (strstr(context, "block") != NULL) return "; check the indentation";
    return "";
}

static weir_status next_event(parser *p)
{
    yaml_event_delete(&p->event);
    if (yaml_parser_parse(&p->yaml, &p->event)) return WEIR_OK;
    if (p->yaml.problem == NULL) return weir_fail_memory(p->err);
    if (p->yaml.error == YAML_READER_ERROR) return fail_encoding(p);

    weir_position position = position_of(p, p->yaml.problem_mark);
    const char *advice = syntax_advice(p, position.line);
    if (p->yaml.context == NULL)
        return weir_fail_at(p->err, position, "%s%s", p->yaml.problem, advice);
    return weir_fail_at(p->err, position, "%s %s that starts on line %zu%s", p->yaml.problem,
                        p->yaml.context, p->yaml.context_mark.line + 1, advice);
}

/* Counts `node` and all under it against the limits. */
static weir_status charge(parser *p, const weir_yaml *node, size_t depth)
{
    weir_position position = position_of(p, p->event.start_mark);
    p->nodes++;
    p->bytes += weir_str_of(node->text).len + weir_str_of(node->key).len;
    if (depth > WEIR_YAML_MAX_DEPTH)
        return weir_fail_at(p->err, position, "nested more than %d deep", WEIR_YAML_MAX_DEPTH);
    if (p->nodes > WEIR_YAML_MAX_NODES || p->bytes > WEIR_YAML_MAX_BYTES) {
        return weir_fail_at(p->err, position,
                            "with its aliases expanded, the document passes %d values or %d MiB",
                            WEIR_YAML_MAX_NODES, WEIR_YAML_MAX_BYTES >> 20);
    }
    for (const weir_yaml *item = node->first; item != NULL; item = item->next)
        WEIR_TRY(charge(p, item, depth + 1));
    return WEIR_OK;
}

static weir_status parse_node(parser *p, size_t depth, weir_yaml **out);

static weir_status parse_alias(parser *p, size_t depth, weir_yaml **out)
{
    const char *name = (const char *)p->event.data.alias.anchor;
    const weir_yaml *anchored = weir_map_get(&p->anchors, weir_str_of(name));
    if (anchored == NULL) {
        return weir_fail_at(p->err, position_of(p, p->event.start_mark),
                            "*%s refers to no anchor that is complete before it; "
                            "put quotes around a value that starts with *",
                            name);
    }
    WEIR_TRY(charge(p, anchored, depth));
    *out = weir_yaml_copy(p->arena, anchored);
    return *out != NULL ? WEIR_OK : weir_fail_memory(p->err);
}

static weir_str event_source(parser *p)
{
    weir_text_seek(&p->cursor, p->event.start_mark.line + 1, p->event.start_mark.column + 1);
    weir_str from = p->cursor.rest;
    weir_text_seek(&p->cursor, p->event.end_mark.line + 1, p->event.end_mark.column + 1);
    return weir_str_head(from, from.len - p->cursor.rest.len);
}

static weir_status parse_scalar(parser *p, const char *tag, weir_yaml *node)
{
    weir_str value = {(const char *)p->event.data.scalar.value, p->event.data.scalar.length};
    if (memchr(value.ptr, 0, value.len) != NULL)
        return weir_yaml_fail(p->err, node, "a value cannot contain a NUL character");

    node->quoted = p->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE ||
                   (tag != NULL && strcmp(tag, YAML_STR_TAG) == 0);
    node->folded = p->event.data.scalar.style != YAML_LITERAL_SCALAR_STYLE &&
                   p->event.end_mark.line > p->event.start_mark.line;
    node->source = event_source(p);
    if (!node->quoted && contains(value, ":" NO_BREAK_SPACE))
        return weir_yaml_fail(p->err, node, "put a plain space after the colon, not U+00A0");
    if (!node->quoted && weir_str_starts_with(value, WEIR_STR("// ")))
        return weir_yaml_fail(p->err, node, "a comment starts with #, not //");
    if (!node->quoted && weir_yaml_text_is_null(value)) return WEIR_OK;
    node->kind = WEIR_YAML_SCALAR;
    node->text = weir_arena_copy(p->arena, value);
    p->bytes += value.len;
    return node->text != NULL ? WEIR_OK : weir_fail_memory(p->err);
}

static weir_status parse_list(parser *p, size_t depth, weir_yaml *list)
{
    list->kind = WEIR_YAML_LIST;
    for (;;) {
        WEIR_TRY(next_event(p));
        if (p->event.type == YAML_SEQUENCE_END_EVENT) return WEIR_OK;
        weir_yaml *item;
        WEIR_TRY(parse_node(p, depth + 1, &item));
        weir_yaml_add(list, NULL, item);
    }
}

/* Gives `map` the keys of `from` that it lacks. `keys` indexes the map. */
static weir_status merge(parser *p, weir_yaml *map, weir_map *keys, const weir_yaml *from)
{
    if (from->kind != WEIR_YAML_MAP)
        return weir_yaml_fail(p->err, from, "<< takes a map or a list of maps");
    for (const weir_yaml *item = from->first; item != NULL; item = item->next) {
        if (weir_map_get(keys, weir_str_of(item->key)) != NULL) continue;
        weir_yaml *added = weir_yaml_add(map, item->key, weir_yaml_copy(p->arena, item));
        if (added == NULL || !weir_map_put(keys, weir_str_of(added->key), added))
            return weir_fail_memory(p->err);
    }
    return WEIR_OK;
}

static weir_status parse_key(parser *p, size_t depth, weir_yaml **out)
{
    WEIR_TRY(parse_node(p, depth + 1, out));
    weir_yaml *key = *out;
    if (key->kind == WEIR_YAML_NULL && weir_yaml_text_is_null(key->source) && key->source.len > 0) {
        key = *out = weir_yaml_new_scalar(p->arena, weir_arena_copy(p->arena, key->source),
                                          key->position); /* A node may be called "null". */
        if (key == NULL) return weir_fail_memory(p->err);
    }
    if (key->kind != WEIR_YAML_SCALAR)
        return weir_yaml_fail(p->err, key, "expected a key, not %s",
                              weir_yaml_kind_name(key->kind));
    if (!key->quoted && weir_str_starts_with(weir_str_of(key->text), WEIR_STR(NO_BREAK_SPACE)))
        return weir_yaml_fail(p->err, key, "indent with plain spaces, not no-break ones (U+00A0)");
    return WEIR_OK;
}

static weir_status parse_entries(parser *p, size_t depth, weir_yaml *map, weir_map *keys)
{
    weir_yaml *merged = NULL;
    for (;;) {
        WEIR_TRY(next_event(p));
        if (p->event.type == YAML_MAPPING_END_EVENT) break;
        weir_yaml *key, *value;
        WEIR_TRY(parse_key(p, depth, &key));
        bool merges = !key->quoted && strcmp(key->text, "<<") == 0;
        const weir_yaml *earlier = merges ? merged : weir_map_get(keys, weir_str_of(key->text));
        if (earlier != NULL) {
            return weir_yaml_fail(p->err, key, "duplicate key \"%s\"; it is also on line %u",
                                  key->text, earlier->key_position.line);
        }
        WEIR_TRY(next_event(p));
        WEIR_TRY(parse_node(p, depth + 1, &value));
        value->key_position = key->position;
        if (merges) {
            merged = value;
        } else if (!weir_map_put(keys, weir_str_of(key->text), value)) {
            return weir_fail_memory(p->err);
        } else {
            weir_yaml_add(map, key->text, value);
        }
    }
    if (merged == NULL) return WEIR_OK;
    if (merged->kind != WEIR_YAML_LIST) return merge(p, map, keys, merged);
    for (const weir_yaml *from = merged->first; from != NULL; from = from->next)
        WEIR_TRY(merge(p, map, keys, from));
    return WEIR_OK;
}

static weir_status parse_map(parser *p, size_t depth, weir_yaml *map)
{
    map->kind = WEIR_YAML_MAP;
    weir_map keys = weir_map_on(p->arena->pool);
    weir_status status = parse_entries(p, depth, map, &keys);
    weir_map_release(&keys);
    return status;
}

/* Parses the node that starts with the current event, and stops on its last event. */
static weir_status parse_node(parser *p, size_t depth, weir_yaml **out)
{
    yaml_event_type_t type = p->event.type;
    if (type == YAML_ALIAS_EVENT) return parse_alias(p, depth, out);

    weir_yaml *node = weir_yaml_new(p->arena, WEIR_YAML_NULL, position_of(p, p->event.start_mark));
    *out = node;
    if (node == NULL) return weir_fail_memory(p->err);
    WEIR_TRY(charge(p, node, depth));

    /* The three kinds of event begin with the same two members (C17 6.5.2.3). */
    const char *anchor = (const char *)p->event.data.scalar.anchor;
    const char *tag = (const char *)p->event.data.scalar.tag;
    if (tag != NULL && !weir_str_starts_with(weir_str_of(tag), WEIR_STR("tag:yaml.org,2002:"))) {
        return weir_yaml_fail(
            p->err, node, "tags are not supported; put quotes around a value that starts with !");
    }
    if (anchor != NULL) {
        anchor = weir_arena_copy(p->arena, weir_str_of(anchor));
        if (anchor == NULL) return weir_fail_memory(p->err);
    }

    if (type == YAML_SCALAR_EVENT) WEIR_TRY(parse_scalar(p, tag, node));
    if (type == YAML_SEQUENCE_START_EVENT) WEIR_TRY(parse_list(p, depth, node));
    if (type == YAML_MAPPING_START_EVENT) WEIR_TRY(parse_map(p, depth, node));

    if (anchor != NULL && !weir_map_put(&p->anchors, weir_str_of(anchor), node))
        return weir_fail_memory(p->err);
    return WEIR_OK;
}

/* Empty documents, as a stray `---` makes, do not count. */
static weir_status parse_stream(parser *p, weir_yaml **out)
{
    *out = weir_yaml_new(p->arena, WEIR_YAML_NULL, p->start.position);
    if (*out == NULL) return weir_fail_memory(p->err);
    do {
        WEIR_TRY(next_event(p));
        if (p->event.type != YAML_DOCUMENT_START_EVENT) continue;
        weir_yaml *root;
        WEIR_TRY(next_event(p));
        WEIR_TRY(parse_node(p, 1, &root));
        if (root->kind == WEIR_YAML_NULL) continue;
        if ((*out)->kind != WEIR_YAML_NULL)
            return weir_yaml_fail(p->err, root, "a second YAML document; a file holds only one");
        *out = root;
    } while (p->event.type != YAML_STREAM_END_EVENT);
    return WEIR_OK;
}

weir_status weir_yaml_parse(weir_str text, const char *file, weir_arena *arena, weir_yaml **out,
                            weir_error *err)
{
    *out = NULL;
    parser p = {.anchors = weir_map_on(arena->pool), .arena = arena, .err = err};
    p.start.position = (weir_position){weir_arena_copy(arena, weir_str_of(file)), 1, 1};
    if (p.start.position.file == NULL) return weir_fail_memory(err);
    weir_status status = weir_text_decode(text, arena, &p.start.rest, err);
    if (status != WEIR_OK) return weir_fail_within(err, status, "%s", file);
    p.cursor = p.start;

    if (!yaml_parser_initialize(&p.yaml)) return weir_fail_memory(err);
    yaml_parser_set_encoding(&p.yaml, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&p.yaml, (const uint8_t *)p.start.rest.ptr, p.start.rest.len);
    status = parse_stream(&p, out);
    if (status != WEIR_OK) *out = NULL;
    yaml_event_delete(&p.event);
    yaml_parser_delete(&p.yaml);
    weir_map_release(&p.anchors);
    return status;
}

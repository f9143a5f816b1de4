/* Where a document comes from: a file, an environment variable or the command line. */
#include "config/text.h"

#include <stdlib.h>

static bool take_prefix(const char **source, const char *prefix)
{
    size_t len = strlen(prefix);
    if (strncmp(*source, prefix, len) != 0) return false;
    *source += len;
    return true;
}

/* In "a::b::c: 1" the keys a and b enclose the rest. A `::` further on, as in an IPv6 address, is
 * ordinary text. */
static weir_status parse_inline(const char *text, size_t depth, weir_arena *arena, weir_yaml **out,
                                weir_error *err)
{
    size_t key_len = strcspn(text, ": \t\r\n{[\"'");
    if (key_len == 0 || strncmp(text + key_len, "::", 2) != 0)
        return weir_yaml_parse(weir_str_of(text), "<yaml>", arena, out, err);
    if (depth == WEIR_YAML_MAX_DEPTH)
        return weir_fail(err, WEIR_INVALID, "<yaml>: nested more than %d deep",
                         WEIR_YAML_MAX_DEPTH);

    weir_yaml *inner;
    WEIR_TRY(parse_inline(text + key_len + 2, depth + 1, arena, &inner, err));
    const char *key = weir_arena_copy(arena, (weir_str){text, key_len});
    *out = weir_yaml_new(arena, WEIR_YAML_MAP, inner->position);
    if (key == NULL || weir_yaml_add(*out, key, inner) == NULL) return weir_fail_memory(err);
    return WEIR_OK;
}

weir_status weir_yaml_load(const char *source, weir_arena *arena, weir_yaml **out, weir_error *err)
{
    *out = NULL;
    const char *rest = source;
    if (take_prefix(&rest, "yaml:")) return parse_inline(rest, 1, arena, out, err);
    if (take_prefix(&rest, "env:")) {
        const char *text = getenv(rest);
        if (text == NULL)
            return weir_fail(err, WEIR_INVALID, "the environment variable %s is not set", rest);
        return weir_yaml_parse(weir_str_of(text), source, arena, out, err);
    }
    if (take_prefix(&rest, "http://") || take_prefix(&rest, "https://")) {
        return weir_fail(err, WEIR_INVALID,
                         "a configuration cannot be fetched from a URL; "
                         "give a path, file:PATH, env:VARIABLE or yaml:TEXT");
    }
    if (take_prefix(&rest, "file:")) take_prefix(&rest, "//");
    weir_str text;
    WEIR_TRY(weir_text_read_file(rest, arena, &text, err));
    return weir_yaml_parse(text, rest, arena, out, err);
}

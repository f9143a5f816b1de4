/* Placeholders are replaced in parsed values, not in the file's text. So a comment is never looked
 * at, and a password with a quote or a colon in it cannot change the document's shape. */
#include "config/text.h"

#include <stdlib.h>

typedef struct expander {
    weir_yaml_dialect dialect;
    weir_writer text;    /* The value being rewritten. */
    weir_writer written; /* What it was, with its placeholders as the native dialect spells them. */
    size_t total_bytes;
    weir_arena *arena;
    weir_error *err;
} expander;

static bool is_variable_name(weir_str name)
{
    for (size_t i = 0; i < name.len; i++) {
        char c = name.ptr[i];
        bool letter = c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
        if (!letter && !(i > 0 && c >= '0' && c <= '9')) return false;
    }
    return name.len > 0;
}

/* `body` is NAME or NAME:-default. */
static weir_status expand_variable(expander *e, weir_str body)
{
    const char *dash = body.len > 0 ? memmem(body.ptr, body.len, ":-", 2) : NULL;
    weir_str name = dash != NULL ? weir_str_head(body, dash - body.ptr) : body;
    const char *terminated = weir_arena_copy(e->arena, name);
    if (terminated == NULL) return weir_fail_memory(e->err);

    const char *value = getenv(terminated);
    if (value == NULL && dash == NULL) {
        return weir_fail(e->err, WEIR_INVALID,
                         "the environment variable %s is not set; "
                         "set it, or give a default as in ${env:%s:-default}",
                         terminated, terminated);
    }
    weir_write_str(&e->text, value ? weir_str_of(value) : weir_str_skip(body, name.len + 2));
    return WEIR_OK;
}

/* The line break that ends most files is not part of the value. */
static weir_status expand_file(expander *e, weir_str name)
{
    const char *path = weir_arena_copy(e->arena, name);
    if (path == NULL) return weir_fail_memory(e->err);
    weir_str bytes, content;
    WEIR_TRY(weir_text_read_file(path, e->arena, &bytes, e->err));
    weir_status status = weir_text_decode(bytes, e->arena, &content, e->err);
    if (status != WEIR_OK) return weir_fail_within(e->err, status, "%s", path);
    if (memchr(content.ptr, 0, content.len) != NULL)
        return weir_fail(e->err, WEIR_INVALID, "%s contains a NUL byte", path);
    if (weir_str_ends_with(content, WEIR_STR("\n"))) content.len--;
    if (weir_str_ends_with(content, WEIR_STR("\r"))) content.len--;
    weir_write_str(&e->text, content);
    return WEIR_OK;
}

/* `body` is what stands between the braces. */
static weir_status expand_placeholder(expander *e, weir_str body)
{
    weir_str rest = body;
    weir_str scheme = weir_str_cut(&rest, ':');
    bool has_default = weir_str_starts_with(rest, WEIR_STR("-"));
    if (weir_str_is(scheme, "env") && rest.len > 0) return expand_variable(e, rest);
    if (weir_str_is(scheme, "file") && rest.len > 0) return expand_file(e, rest);
    if (e->dialect == WEIR_YAML_NATIVE) {
        weir_write_format(&e->text, "${%.*s}", WEIR_STR_ARGS(body));
        return WEIR_OK;
    }
    if (is_variable_name(scheme) && (scheme.len == body.len || has_default)) {
        weir_write_text(&e->written, "env:");
        return expand_variable(e, body);
    }
    return weir_fail(e->err, WEIR_INVALID,
                     "cannot substitute ${%.*s}; use ${env:NAME} or ${file:PATH}, "
                     "or write $$ for a dollar sign",
                     WEIR_STR_ARGS(scheme));
}

static weir_status expand_text(expander *e, const char *text)
{
    const char *last_brace = strrchr(text, '}');
    e->text.len = e->written.len = 0;
    while (*text != '\0') {
        if (text[0] == '$' && text[1] == '{' && last_brace != NULL && last_brace > text) {
            const char *close = strchr(text, '}');
            weir_write_text(&e->written, "${");
            WEIR_TRY(expand_placeholder(e, (weir_str){text + 2, close - text - 2}));
            weir_write(&e->written, text + 2, close - text - 1);
            text = close + 1;
        } else {
            size_t len = text[0] == '$' && text[1] == '$' ? 2 : 1;
            weir_write_byte(&e->text, *text);
            weir_write(&e->written, text, len);
            text += len;
        }
        if (e->total_bytes + e->text.len > WEIR_YAML_MAX_BYTES) {
            return weir_fail(e->err, WEIR_TOO_LARGE, "the substituted values pass %d MiB",
                             WEIR_YAML_MAX_BYTES >> 20);
        }
    }
    e->total_bytes += e->text.len;
    return e->text.failed || e->written.failed ? weir_fail_memory(e->err) : WEIR_OK;
}

static weir_status expand_node(expander *e, weir_yaml *node)
{
    for (weir_yaml *item = node->first; item != NULL; item = item->next)
        WEIR_TRY(expand_node(e, item));
    if (node->text == NULL || node->unexpanded != NULL || !strchr(node->text, '$')) return WEIR_OK;

    weir_status status = expand_text(e, node->text);
    if (status != WEIR_OK) return weir_fail_within_position(e->err, status, node->position);
    if (weir_str_is(weir_writer_str(&e->text), node->text)) return WEIR_OK;
    const char *text = weir_arena_copy(e->arena, weir_writer_str(&e->text));
    const char *written = weir_arena_copy(e->arena, weir_writer_str(&e->written));
    if (text == NULL || written == NULL) return weir_fail_memory(e->err);
    node->unexpanded = written;
    node->text = text;
    return WEIR_OK;
}

weir_status weir_yaml_substitute(weir_yaml *root, weir_yaml_dialect dialect, weir_arena *arena,
                                 weir_error *err)
{
    expander e = {dialect, weir_writer_on(arena->pool), weir_writer_on(arena->pool), .arena = arena,
                  .err = err};
    weir_status status = expand_node(&e, root);
    weir_writer_release(&e.text);
    weir_writer_release(&e.written);
    return status;
}

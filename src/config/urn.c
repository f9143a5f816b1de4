/* Node types: urn:NAMESPACE:KIND:NAME, or KIND:NAME in the namespace "otel". */
#include "config/config.h"

const char *weir_node_kind_name(weir_node_kind kind)
{
    static const char *const names[] = {"receiver", "processor", "exporter", "extension"};
    return names[kind];
}

static bool find_kind(weir_str name, weir_node_kind *kind)
{
    for (*kind = WEIR_RECEIVER; *kind <= WEIR_EXTENSION; (*kind)++) {
        if (weir_str_is(name, weir_node_kind_name(*kind))) return true;
    }
    return false;
}

static bool is_segment(weir_str segment)
{
    return segment.len > 0 &&
           strspn(segment.ptr, "abcdefghijklmnopqrstuvwxyz0123456789._-") == segment.len;
}

weir_status weir_urn_parse(const char *text, weir_arena *arena, const char **urn,
                           weir_node_kind *kind, weir_error *err)
{
    bool full = weir_str_equal_nocase(weir_str_head(weir_str_of(text), 4), WEIR_STR("urn:"));
    char *lower = weir_arena_format(arena, "%s%s", full ? "" : "urn:otel:", text);
    if (lower == NULL) return weir_fail_memory(err);
    for (char *c = lower; *c != '\0'; c++) {
        if (*c >= 'A' && *c <= 'Z') *c = (char)(*c - 'A' + 'a');
    }

    weir_str name = weir_str_skip(weir_str_of(lower), 4);
    weir_str namespace = weir_str_cut(&name, ':');
    weir_str kind_name = weir_str_cut(&name, ':');
    if (!is_segment(namespace) || !is_segment(name)) {
        return weir_fail(err, WEIR_INVALID,
                         "type is \"%.100s\"; expected KIND:NAME, such as receiver:otlp, "
                         "or urn:NAMESPACE:KIND:NAME",
                         text);
    }
    *urn = lower;
    if (find_kind(kind_name, kind)) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID,
                     "type is \"%.100s\", but its kind must be receiver, processor, exporter or "
                     "extension, not \"%.*s\"",
                     text, WEIR_STR_ARGS(kind_name));
}

const char *weir_urn_short(const char *urn)
{
    weir_str prefix = WEIR_STR("urn:otel:");
    return weir_str_starts_with(weir_str_of(urn), prefix) ? urn + prefix.len : urn;
}

weir_node_kind weir_urn_kind(const char *urn)
{
    weir_str rest = weir_str_skip(weir_str_of(urn), strlen("urn:"));
    weir_str_cut(&rest, ':');
    weir_node_kind kind;
    bool valid = find_kind(weir_str_cut(&rest, ':'), &kind);
    WEIR_ASSERT(valid);
    return kind;
}

const char *weir_urn_name(const char *urn)
{
    return strrchr(urn, ':') + 1;
}

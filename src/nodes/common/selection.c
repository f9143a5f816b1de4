#include "nodes/common/selection.h"

enum { SPAN_KINDS = 6 };

static const weir_option attribute_options[] = {
    {"key", WEIR_FIELD(STRING, weir_attribute_match, key), .required = true,
     .help = "The attribute's key, which is never a pattern."},
    {"value", WEIR_FIELD(YAML, weir_attribute_match, value), .check = weir_check_scalar,
     .help = "A string, a number or a boolean. By default, any value."},
    {0},
};

const weir_option weir_selection_options[] = {
    {"match_type", WEIR_FIELD(ENUM, weir_selection, match_type), .default_text = "strict",
     WEIR_CHOICES({"strict", WEIR_MATCH_STRICT}, {"regexp", WEIR_MATCH_REGEXP}),
     .help = "Whether values must be equal, or are patterns to search for."},
    {"services", WEIR_FIELD(STRINGS, weir_selection, services),
     .help = "The resource's service.name is one of these."},
    {"span_names", WEIR_FIELD(STRINGS, weir_selection, span_names),
     .help = "It is a span with one of these names."},
    {"span_kinds", WEIR_FIELD(FLAGS, weir_selection, span_kinds),
     WEIR_CHOICES({"SPAN_KIND_UNSPECIFIED", 0}, {"SPAN_KIND_INTERNAL", 1}, {"SPAN_KIND_SERVER", 2},
                  {"SPAN_KIND_CLIENT", 3}, {"SPAN_KIND_PRODUCER", 4}, {"SPAN_KIND_CONSUMER", 5}),
     .help = "It is a span of one of these kinds."},
    {"metric_names", WEIR_FIELD(STRINGS, weir_selection, metric_names),
     .help = "It is a metric with one of these names."},
    {"log_bodies", WEIR_FIELD(STRINGS, weir_selection, log_bodies),
     .help = "It is a log whose body, as text, is one of these."},
    {"log_severity_texts", WEIR_FIELD(STRINGS, weir_selection, log_severity_texts),
     .help = "It is a log with one of these severity texts."},
    {"log_severity_number", WEIR_FIELD(BLOCK, weir_selection, severity),
     .table = weir_severity_match_options, WEIR_PRESENT(weir_selection, has_severity),
     .help = "It is a log whose severity number is high enough."},
    {"attributes", WEIR_FIELD(BLOCKS, weir_selection, attributes), .table = attribute_options,
     .help = "It has all of these attributes."},
    {"resources", WEIR_FIELD(BLOCKS, weir_selection, resources), .table = attribute_options,
     .help = "Its resource has all of these attributes."},
    {0},
};

weir_status weir_check_selection(const void *member, weir_error *err)
{
    const weir_selection *s = member;
    size_t values = s->services.count + s->span_names.count + s->metric_names.count +
                    s->log_bodies.count + s->log_severity_texts.count + s->attributes.count +
                    s->resources.count;
    if (values > 0 || s->span_kinds != 0 || s->has_severity) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID, "needs something to match, such as attributes");
}

/* `subject` is an expression that gives a string. */
static void write_choices(weir_writer *query, const weir_selection *s, const char *guard,
                          const char *subject, weir_strings choices)
{
    for (size_t i = 0; i < choices.count; i++) {
        weir_write_format(query, i == 0 ? " and (%s) and (" : "or ", guard);
        weir_write_match(query, weir_str_of(subject),
                         weir_value_bytes(WEIR_TYPE_STRING, weir_str_of(choices.items[i])),
                         s->match_type == WEIR_MATCH_REGEXP);
    }
    if (choices.count > 0) weir_write_byte(query, ')');
}

/* A pattern also searches a number or a boolean, as text. */
static void write_attributes(weir_writer *query, const weir_selection *s, const char *owner,
                             weir_attribute_matches matches)
{
    for (size_t i = 0; i < matches.count; i++) {
        const weir_attribute_match *m = &matches.items[i];
        bool searches = m->value != NULL && s->match_type == WEIR_MATCH_REGEXP;
        weir_write_text(query, m->value == NULL ? " and exists("
                               : searches       ? " and matches(("
                                                : " and (");
        weir_write_attribute(query, owner, m->key);
        if (searches) {
            weir_write_text(query, " as String), ");
            weir_opl_write_string(query, weir_str_of(m->value->text));
        } else if (m->value != NULL) {
            weir_write_text(query, " == (");
            weir_opl_write_value(query, weir_yaml_value(m->value));
            weir_write_byte(query, ')');
        }
        weir_write_text(query, ")\n");
    }
}

void weir_write_selection(weir_writer *query, const weir_selection *s)
{
    weir_write_text(query, "(true");
    write_choices(query, s, "true", "(resource.attributes[\"service.name\"] as String)",
                  s->services);
    write_choices(query, s, "is Span", "coalesce(name, \"\")", s->span_names);
    write_choices(query, s, "is Metric", "coalesce(name, \"\")", s->metric_names);
    write_choices(query, s, "is Log", "coalesce((body as String), \"\")", s->log_bodies);
    write_choices(query, s, "is Log", "coalesce(severity_text, \"\")", s->log_severity_texts);
    if (s->span_kinds != 0) {
        weir_write_text(query, " and (is Span) and (false");
        for (int kind = 0; kind < SPAN_KINDS; kind++)
            if (s->span_kinds & 1U << kind)
                weir_write_format(query, " or coalesce(kind, 0) == %d", kind);
        weir_write_byte(query, ')');
    }
    if (s->has_severity) {
        weir_write_text(query, " and (is Log) and ");
        weir_write_severity_match(query, s->severity);
    }
    write_attributes(query, s, "attributes", s->attributes);
    write_attributes(query, s, "resource.attributes", s->resources);
    weir_write_byte(query, ')');
}

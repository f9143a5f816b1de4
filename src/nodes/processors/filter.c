/* processor:filter. The settings of an `include` or `exclude` fall into a few tests, which are
 * df_engine's: a record is kept if it passes every test of the first and no test of the second. */
#include "nodes/common/conditions.h"
#include "nodes/common/query_node.h"

/* It serves every signal. Each has a table that fills only what applies to it. */
typedef struct properties {
    enum { STRICT, REGEXP } match_type;
    weir_attribute_matches resource_attributes, attributes, event_attributes, link_attributes;
    weir_strings names, severity_texts, event_names;
    const weir_yaml *bodies;
    weir_severity_match severity;
    bool has_severity;
} properties;

typedef struct signal_filter {
    properties include, exclude;
    weir_strings ottl;
} signal_filter;

typedef struct filter_config {
    weir_query_config query;
    signal_filter signals[WEIR_SIGNAL_COUNT];
} filter_config;

static weir_status check_bodies(const void *member, weir_error *err)
{
    const weir_yaml *list = *(const weir_yaml *const *)member;
    if (list->kind != WEIR_YAML_LIST) return weir_fail(err, WEIR_INVALID, "expected a list");
    for (const weir_yaml *body = list->first; body != NULL; body = body->next)
        WEIR_TRY(weir_check_scalar(&body, err));
    return WEIR_OK;
}

static weir_status check_no_ottl(const void *member, weir_error *err)
{
    if (((const weir_strings *)member)->count == 0) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID, "write conditions as `logs | where ...` in a transform");
}

#define MATCH_TYPE                                                                     \
    {"match_type", WEIR_FIELD(ENUM, properties, match_type), .default_text = "strict", \
     WEIR_CHOICES({"strict", STRICT}, {"regexp", REGEXP}),                             \
     .help = "Whether strings must be equal, or are patterns to search for."}
#define ATTRIBUTES(name, member, text)                                                    \
    {name, WEIR_FIELD(BLOCKS, properties, member), .table = weir_attribute_match_options, \
     .help = (text)}
#define RESOURCE_ATTRIBUTES \
    ATTRIBUTES("resource_attributes", resource_attributes, "The resource has all of these.")
#define INCLUDE_AND_EXCLUDE(options)                                               \
    {"include", WEIR_FIELD(BLOCK, signal_filter, include), .table = (options),     \
     .help = "Keep only what matches every key of this."},                         \
        {"exclude", WEIR_FIELD(BLOCK, signal_filter, exclude), .table = (options), \
         .help = "Then drop what matches this."}

static const weir_option log_properties[] = {
    MATCH_TYPE,
    RESOURCE_ATTRIBUTES,
    ATTRIBUTES("record_attributes", attributes, "The record has one of these."),
    {"severity_texts", WEIR_FIELD(STRINGS, properties, severity_texts),
     .help = "The severity text is one of these."},
    {"severity_number", WEIR_FIELD(BLOCK, properties, severity),
     .table = weir_severity_match_options, WEIR_PRESENT(properties, has_severity),
     .help = "The severity number is high enough."},
    {"bodies", WEIR_FIELD(YAML, properties, bodies), .check = check_bodies,
     .help = "The body is one of these strings, numbers or booleans."},
    {0},
};

static const weir_option span_properties[] = {
    MATCH_TYPE,
    RESOURCE_ATTRIBUTES,
    {"span_names", WEIR_FIELD(STRINGS, properties, names), .help = "The name is one of these."},
    ATTRIBUTES("span_attributes", attributes, "The span has one of these."),
    {"event_names", WEIR_FIELD(STRINGS, properties, event_names),
     .help = "An event of the span has one of these names."},
    ATTRIBUTES("event_attributes", event_attributes, "An event of the span has one of these."),
    ATTRIBUTES("link_attributes", link_attributes, "A link of the span has one of these."),
    {0},
};

static const weir_option metric_properties[] = {
    MATCH_TYPE,
    RESOURCE_ATTRIBUTES,
    {"metric_names", WEIR_FIELD(STRINGS, properties, names), .help = "The name is one of these."},
    {0},
};

static const weir_option log_options[] = {
    INCLUDE_AND_EXCLUDE(log_properties),
    {"log_record", WEIR_FIELD(STRINGS, signal_filter, ottl), .check = check_no_ottl,
     .help = "Must be empty: conditions belong in a transform."},
    {0},
};
static const weir_option span_options[] = {INCLUDE_AND_EXCLUDE(span_properties), {0}};
static const weir_option metric_options[] = {INCLUDE_AND_EXCLUDE(metric_properties), {0}};

static const weir_option options[] = {
    {"logs", WEIR_FIELD(BLOCK, filter_config, signals[WEIR_LOGS]), .table = log_options,
     .help = "Which log records to keep."},
    {"traces", WEIR_FIELD(BLOCK, filter_config, signals[WEIR_TRACES]), .table = span_options,
     .help = "Which spans to keep."},
    {"metrics", WEIR_FIELD(BLOCK, filter_config, signals[WEIR_METRICS]), .table = metric_options,
     .help = "Which metrics to keep."},
    {0},
};

/* Writes each test as a `where` stage of its own. A test is one or more terms, which must all hold,
 * so one with no terms leaves no stage. */
typedef struct test_writer {
    weir_writer *query;
    bool regexp, excludes;
    const char *children; /* If set, the test is of any one of these. */
    bool open;
} test_writer;

static void begin_term(test_writer *t)
{
    if (t->open) {
        weir_write_text(t->query, " and ");
        return;
    }
    t->open = true;
    weir_write_text(t->query, t->excludes ? " | where not(" : " | where (");
    if (t->children != NULL) weir_write_format(t->query, "any(%s, ", t->children);
}

static void end_test(test_writer *t)
{
    if (t->open) weir_write_text(t->query, t->children != NULL ? "))\n" : ")\n");
    t->open = false;
}

static void write_attributes(test_writer *t, const char *owner, weir_attribute_matches matches,
                             const char *joiner)
{
    if (matches.count == 0) return;
    begin_term(t);
    weir_write_attribute_matches(t->query, owner, matches, joiner, t->regexp);
}

static void write_choice(test_writer *t, const char *field, weir_value value, bool first, bool last)
{
    if (first) begin_term(t);
    weir_write_text(t->query, first ? "(" : "or ");
    weir_write_match(t->query, weir_str_of(field), value, t->regexp);
    if (last) weir_write_byte(t->query, ')');
}

static void write_strings(test_writer *t, const char *field, weir_strings choices)
{
    for (size_t i = 0; i < choices.count; i++)
        write_choice(t, field, weir_value_bytes(WEIR_TYPE_STRING, weir_str_of(choices.items[i])),
                     i == 0, i + 1 == choices.count);
}

static void write_fields(test_writer *t, const properties *p)
{
    write_strings(t, "name", p->names);
    write_strings(t, "severity_text", p->severity_texts);
    const weir_yaml *first = p->bodies != NULL ? p->bodies->first : NULL;
    for (const weir_yaml *body = first; body != NULL; body = body->next)
        write_choice(t, "body", weir_yaml_value(body), body == first, body->next == NULL);
    if (!p->has_severity) return;
    begin_term(t);
    weir_write_severity_match(t->query, p->severity);
}

static void write_tests(weir_writer *query, const properties *p, bool excludes)
{
    test_writer t = {query, p->match_type == REGEXP, excludes};
    write_attributes(&t, "resource.attributes", p->resource_attributes, "and");
    end_test(&t);
    write_fields(&t, p);
    end_test(&t);
    write_attributes(&t, "attributes", p->attributes, "or");
    end_test(&t);

    t.children = "events";
    write_strings(&t, "name", p->event_names);
    if (excludes) end_test(&t);
    write_attributes(&t, "attributes", p->event_attributes, "or");
    end_test(&t);
    t.children = "links";
    write_attributes(&t, "attributes", p->link_attributes, "or");
    end_test(&t);
}

static weir_status check(weir_component *component, weir_option_reader *reader, weir_error *err)
{
    const filter_config *config = component->config;
    weir_writer query = weir_writer_on(reader->arena->pool);
    weir_write_text(&query, "signals");
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        weir_write_format(&query, " | if (%s) { where true\n", weir_signal_test(signal));
        write_tests(&query, &config->signals[signal].include, false);
        write_tests(&query, &config->signals[signal].exclude, true);
        weir_write_byte(&query, '}');
    }
    return weir_query_node_compile_written(component, reader, &query, err);
}

const weir_node_type weir_filter_processor = {
    .urn = "urn:otel:processor:filter",
    .summary = "Keeps or drops records by their names, severities, bodies and attributes.",
    .options = options,
    .config_size = sizeof(filter_config),
    .check = check,
    WEIR_QUERY_NODE,
};

#include "opl/opl.h"
#include "unit/opl/model.h"
#include "unit/pdata/sample.h"
#include "unit/test.h"

enum { LOGS = 1 << WEIR_LOGS, TRACES = 1 << WEIR_TRACES, METRICS = 1 << WEIR_METRICS, ALL = 7 };

const char *const model_ports[MODEL_PORTS] = {"default", "p", "q"};

static const model_field fields[] = {
    {"resource.schema_url", WEIR_LEVEL_RESOURCE, ALL, 0, 3, WEIR_TYPE_STRING},
    {"schema_url", WEIR_LEVEL_SCOPE, ALL, 0, 3, WEIR_TYPE_STRING},
    {"instrumentation_scope.name", WEIR_LEVEL_SCOPE, ALL, 1, 1, WEIR_TYPE_STRING},
    {"instrumentation_scope.version", WEIR_LEVEL_SCOPE, ALL, 1, 2, WEIR_TYPE_STRING},
    {"severity_number", WEIR_LEVEL_RECORD, LOGS, 0, 2, WEIR_TYPE_INT},
    {"severity_text", WEIR_LEVEL_RECORD, LOGS, 0, 3, WEIR_TYPE_STRING},
    {"body", WEIR_LEVEL_RECORD, LOGS, 0, 5, WEIR_TYPE_MISSING},
    {"event_name", WEIR_LEVEL_RECORD, LOGS, 0, 12, WEIR_TYPE_STRING},
    {"name", WEIR_LEVEL_RECORD, TRACES, 0, 5, WEIR_TYPE_STRING},
    {"kind", WEIR_LEVEL_RECORD, TRACES, 0, 6, WEIR_TYPE_INT},
    {"status.message", WEIR_LEVEL_RECORD, TRACES, 15, 2, WEIR_TYPE_STRING},
    {"status.code", WEIR_LEVEL_RECORD, TRACES, 15, 3, WEIR_TYPE_INT},
    {"name", WEIR_LEVEL_RECORD, METRICS, 0, 1, WEIR_TYPE_STRING},
    {"description", WEIR_LEVEL_RECORD, METRICS, 0, 2, WEIR_TYPE_STRING},
    {"unit", WEIR_LEVEL_RECORD, METRICS, 0, 3, WEIR_TYPE_STRING},
};

typedef enum wanted { TEXT, NUMBER, ANYTHING } wanted;

/* Where in the query something stands. */
typedef struct place {
    weir_level level; /* Of its rows, or of their owners. */
    bool attributes;
    weir_level named; /* What `attributes["k"]` belongs to. */
} place;

typedef struct generator {
    weir_arena *arena;
    weir_random *random;
    weir_signal signal;
    model_query query;
    unsigned doublings_left;
    weir_writer text;
} generator;

static unsigned below(generator *g, unsigned bound)
{
    return (unsigned)weir_random_below(g->random, bound);
}

#define ONE_OF(g, ...) \
    ((const char *[]){__VA_ARGS__})[below(g, WEIR_COUNT_OF(((const char *[]){__VA_ARGS__})))]

static model_node *make(generator *g, model_kind kind, const char *word, model_node *a)
{
    model_node *node = WEIR_ARENA_NEW(g->arena, model_node);
    assert_non_null(node);
    *node = (model_node){kind, word, .a = a};
    return node;
}

static weir_value string(const char *text)
{
    return weir_value_bytes(WEIR_TYPE_STRING, weir_str_of(text));
}

static weir_value some_key(generator *g)
{
    return string(below(g, 8) == 0 ? "new" : sample_keys[below(g, SAMPLE_KEY_COUNT)]);
}

static model_node *literal(generator *g, wanted type)
{
    model_node *node = make(g, MODEL_LITERAL, NULL, NULL);
    if (type == TEXT || (type == ANYTHING && below(g, 2) == 0))
        node->value = string(below(g, 8) == 0 ? "" : sample_words[below(g, SAMPLE_WORD_COUNT)]);
    else if (below(g, 4) == 0)
        node->value = weir_value_double((double)below(g, 8) / 2 - 1);
    else
        node->value = weir_value_integer(WEIR_TYPE_INT, (int64_t)below(g, 6) - 1);
    return node;
}

/* A level whose attributes can be named and seen from here. */
static weir_level some_owner(generator *g, place at)
{
    if (at.level == at.named && below(g, 3) > 0) return at.named;
    return below(g, WEIR_MIN(at.level, WEIR_LEVEL_SCOPE) + 1U);
}

static model_node *attribute(generator *g, weir_level level)
{
    model_node *node = make(g, MODEL_ATTRIBUTE, NULL, NULL);
    node->level = level;
    node->value = some_key(g);
    return node;
}

static model_node *member(generator *g, model_node *container)
{
    model_node *node = make(g, MODEL_MEMBER, NULL, container);
    node->level = container->level;
    node->value = below(g, 2) ? some_key(g) : weir_value_integer(WEIR_TYPE_INT, below(g, 2));
    return node;
}

/* A field that can be seen from here, if one turns up, and otherwise an attribute. */
static model_node *column(generator *g, place at, wanted type)
{
    const model_field *field = &fields[below(g, WEIR_COUNT_OF(fields))];
    bool hidden = at.named == WEIR_LEVEL_EVENT && strcmp(field->name, "name") == 0;
    if ((field->signals >> g->signal & 1) == 0 || field->level > at.level || hidden ||
        field->type == (type == TEXT     ? WEIR_TYPE_INT
                        : type == NUMBER ? WEIR_TYPE_STRING
                                         : 99))
        return attribute(g, some_owner(g, at));
    model_node *node = make(g, MODEL_FIELD, NULL, NULL);
    node->field = field;
    node->level = field->level;
    return node;
}

static model_node *condition(generator *g, place at, unsigned depth);
static model_node *value(generator *g, place at, wanted type, unsigned depth);

static model_node *call(generator *g, const char *word, place at, wanted type, unsigned depth)
{
    model_node *node = make(g, MODEL_CALL, word, value(g, at, type, depth));
    node->b = below(g, 2) ? literal(g, type) : value(g, at, type, depth);
    return node;
}

static model_node *value(generator *g, place at, wanted type, unsigned depth)
{
    unsigned choice = below(g, depth > 0 ? 24 : 14);
    if (choice < 5 && at.attributes)
        return make(g, choice < 2 && type != NUMBER ? MODEL_KEY : MODEL_VALUE, NULL, NULL);
    if (choice < 3 && at.level == WEIR_LEVEL_POINT && type != TEXT)
        return make(g, MODEL_POINT_VALUE, NULL, NULL);
    if (choice < 12) return column(g, at, type);
    if (choice < 13) return member(g, attribute(g, some_owner(g, at)));
    if (choice < 14) return literal(g, type);
    if (choice < 16) return call(g, "coalesce", at, type, depth - 1);
    if (choice < 17 && type == ANYTHING) return condition(g, at, depth - 1);

    bool number = type == NUMBER || (type == ANYTHING && below(g, 2) == 0);
    if (choice == 23 && !number) {
        g->query.opaque = true;
        const char *form =
            ONE_OF(g, "md5(@)", "upper_case(@)", "regexp_substr(@, r\"\\w+\")",
                   "substring(@, 1, 3)", "(@ as String)", "regexp_replace(@, \"[aeiou]\", \"--\")",
                   "coalesce(parse_json(@), \"?\")");
        return make(g, MODEL_OPAQUE, form, value(g, at, TEXT, depth - 1));
    }
    if (choice == 23) {
        g->query.opaque = true;
        const char *form = ONE_OF(g, "(@ as Integer)", "(@ as Double)", "(@ % 3)");
        return make(g, MODEL_OPAQUE, form, value(g, at, NUMBER, depth - 1));
    }
    if (number) return call(g, ONE_OF(g, "+", "-", "*", "/"), at, NUMBER, depth - 1);
    return call(g, "concat", at, TEXT, depth - 1);
}

/* Chooses rows for `apply` or `any`, and returns the place inside. */
static place open_rows(generator *g, place at, model_node *node, bool for_apply)
{
    static const char *const owners[] = {"resource.attributes", "instrumentation_scope.attributes"};
    bool children = at.level == WEIR_LEVEL_RECORD && below(g, 3) > 0;
    if (children && g->signal == WEIR_METRICS) {
        node->word = "data_points";
        node->level = WEIR_LEVEL_POINT;
    } else if (children && g->signal == WEIR_TRACES) {
        node->level = below(g, 2) ? WEIR_LEVEL_EVENT : WEIR_LEVEL_LINK;
        node->word = node->level == WEIR_LEVEL_EVENT ? "events" : "links";
    } else {
        node->level = for_apply && at.level >= WEIR_LEVEL_POINT ? at.level : some_owner(g, at);
        node->word = node->level < WEIR_LEVEL_RECORD ? owners[node->level] : "attributes";
        node->attributes = true;
    }
    return (place){node->level, node->attributes, node->attributes ? at.named : node->level};
}

static model_node *condition(generator *g, place at, unsigned depth)
{
    unsigned choice = below(g, depth > 0 ? 16 : 8), less = depth - (depth > 0);
    if (choice < 4) return call(g, ONE_OF(g, "==", "!=", "<", ">="), at, below(g, 2), less);
    if (choice < 5 && below(g, 3) == 0) {
        g->query.opaque = true;
        const char *form =
            ONE_OF(g, "matches(@, r\"^[A-Z]+O|\\d\")", "(@ in (\"\", \"INFO\", null))",
                   "(lower_case(@) == \"error\")", "ends_with(@, \"t\")");
        return make(g, MODEL_OPAQUE, form, value(g, at, TEXT, less));
    }
    if (choice < 5) return call(g, ONE_OF(g, "contains", "starts_with"), at, TEXT, less);
    if (choice < 8) {
        const char *test = ONE_OF(g, "== null", "!= null", "is String", "is Integer", "exists");
        return make(g, MODEL_CALL, test, value(g, at, ANYTHING, less));
    }
    if (choice < 10) return make(g, MODEL_CALL, "not", condition(g, at, less));
    if (choice < 14) {
        model_node *node = make(g, MODEL_CALL, ONE_OF(g, "and", "or"), NULL);
        node->a = condition(g, at, less);
        node->b = condition(g, at, less);
        return node;
    }
    model_node *any = make(g, MODEL_ANY, NULL, NULL);
    any->a = condition(g, open_rows(g, at, any, false), less);
    return any;
}

static model_node *edit(generator *g, place at)
{
    model_node *stage = make(g, MODEL_SET, NULL, make(g, MODEL_VALUE, NULL, NULL));
    if (!at.attributes) {
        stage->a = at.level >= WEIR_LEVEL_POINT ? attribute(g, at.level) : column(g, at, ANYTHING);
        at.level = stage->a->level;
        g->query.reorders |= at.level < WEIR_LEVEL_RECORD;
    }

    const model_field *field = stage->a->field;
    unsigned choice = stage->a->kind == MODEL_ATTRIBUTE ? below(g, 10) : 9;
    if (choice == 0 || choice == 1) stage->a = member(g, stage->a);
    if (choice >= 1 && choice <= 3) {
        stage->kind = MODEL_REMOVE;
    } else if (choice == 4 || choice == 5) {
        stage->kind = MODEL_RENAME;
        do
            stage->value = some_key(g);
        while (stage->value.word.ptr == stage->a->value.word.ptr);
    } else if (field != NULL && field->type == WEIR_TYPE_INT) {
        stage->b = make(g, MODEL_CALL, "coalesce", attribute(g, at.level));
        stage->b->b = value(g, at, NUMBER, 1);
    } else {
        stage->b = value(g, at, field != NULL && field->type != 0 ? TEXT : ANYTHING, 2);
    }
    return stage;
}

static model_node *stages(generator *g, place at, unsigned depth);

static model_node *stage(generator *g, place at, unsigned depth)
{
    bool records = at.level == WEIR_LEVEL_RECORD && !at.attributes;
    bool droppable = at.level <= WEIR_LEVEL_POINT || at.attributes;
    unsigned choice = below(g, 32);
    model_node *node = make(g, MODEL_IF, NULL, NULL);
    if (choice < 10 && depth > 0) {
        node->a = condition(g, at, 2);
        node->b = stages(g, at, depth - 1);
        node->c = below(g, 2) ? stages(g, at, depth - 1) : NULL;
    } else if (choice < 15 && depth > 0 && !at.attributes) {
        node->kind = MODEL_APPLY;
        node->b = stages(g, open_rows(g, at, node, true), depth - 1);
        g->query.reorders |= node->level < WEIR_LEVEL_RECORD;
    } else if (choice >= 15 && choice < 17 && records && g->doublings_left > 0) {
        g->doublings_left--;
        g->query.reorders = true;
        node->kind = choice == 15 && depth > 0 ? MODEL_FORK : MODEL_COPY;
        node->value.word.integer = below(g, MODEL_PORTS);
        if (node->kind == MODEL_FORK) node->b = stages(g, at, depth - 1);
        if (node->kind == MODEL_FORK) node->c = stages(g, at, depth - 1);
    } else if (choice >= 17 && choice < 20 && depth < 2 && droppable) {
        node->kind = records && choice > 17 ? MODEL_ROUTE : MODEL_DROP;
        node->value.word.integer = below(g, MODEL_PORTS);
    } else if (choice == 20 && records && g->signal == WEIR_METRICS) {
        node->kind = MODEL_SCALE;
        g->query.opaque = true;
    } else if (choice >= 28 && droppable) {
        node->kind = MODEL_WHERE;
        node->a = make(g, MODEL_CALL, "not", condition(g, at, 2));
    } else {
        return edit(g, at);
    }
    return node;
}

static model_node *stages(generator *g, place at, unsigned depth)
{
    model_node *first = NULL, **tail = &first;
    for (unsigned count = 1 + below(g, depth + 2); count > 0; count--) {
        *tail = stage(g, at, depth);
        tail = &(*tail)->next;
    }
    return first;
}

/* ---- Printing ---- */

static void print(generator *g, const char *form, const model_node *node);

static const char *owner_of(const model_node *attribute)
{
    return attribute->level == WEIR_LEVEL_RESOURCE ? "resource.attributes"
           : attribute->level == WEIR_LEVEL_SCOPE  ? "instrumentation_scope.attributes"
                                                   : "attributes";
}

static const char *form_of_call(const model_node *node)
{
    const char *word = node->word;
    if (node->b == NULL) return strchr(word, ' ') != NULL ? "(@ ~)" : "~(@)";
    bool infix = word[0] < 'a' || strlen(word) <= 3;
    return infix ? "(@ ~ #)" : "~(@, #)";
}

static void print_node(generator *g, const model_node *node)
{
    switch (node->kind) {
    case MODEL_LITERAL: print(g, "?", node); break;
    case MODEL_FIELD: weir_write_text(&g->text, node->field->name); break;
    case MODEL_ATTRIBUTE:
        weir_write_text(&g->text, owner_of(node));
        print(g, "[?]", node);
        break;
    case MODEL_MEMBER: print(g, "@[?]", node); break;
    case MODEL_KEY: print(g, "key", node); break;
    case MODEL_VALUE:
    case MODEL_POINT_VALUE: print(g, "value", node); break;
    case MODEL_CALL: print(g, form_of_call(node), node); break;
    case MODEL_ANY: print(g, "any(~, @)", node); break;
    case MODEL_OPAQUE:
        for (const char *at = node->word; *at != '\0'; at++)
            *at == '@' ? print_node(g, node->a) : weir_write_byte(&g->text, *at);
        break;
    case MODEL_WHERE: print(g, "where @", node); break;
    case MODEL_SET: print(g, "set @ = #", node); break;
    case MODEL_REMOVE: print(g, "remove @", node); break;
    case MODEL_RENAME:
        weir_write_format(&g->text, "rename %s ", owner_of(node->a));
        print(g, "? as ", node->a);
        print(g, "?", node);
        break;
    case MODEL_IF:
        print(g, node->c != NULL ? "if (@) { # } else { $ }" : "if (@) { # }", node);
        break;
    case MODEL_FORK: print(g, "fork { # } { $ }", node); break;
    case MODEL_APPLY: print(g, "apply ~ { # }", node); break;
    case MODEL_ROUTE:
    case MODEL_COPY:
        weir_write_format(&g->text, "%s_to \"%s\"", node->kind == MODEL_COPY ? "copy" : "route",
                          model_ports[node->value.word.integer]);
        break;
    case MODEL_DROP: print(g, "drop", node); break;
    case MODEL_SCALE: print(g, "scale_metric 2.5 \"u\"", node); break;
    }
    if (node->next == NULL) return;
    weir_write_text(&g->text, " | ");
    print_node(g, node->next);
}

/* In a form, @ # and $ are the node's children, ~ is its word and ? is its value. */
static void print(generator *g, const char *form, const model_node *node)
{
    for (; *form != '\0'; form++) {
        switch (*form) {
        case '@': print_node(g, node->a); break;
        case '#': print_node(g, node->b); break;
        case '$': print_node(g, node->c); break;
        case '~': weir_write_text(&g->text, node->word); break;
        case '?': weir_opl_write_value(&g->text, node->value); break;
        default: weir_write_byte(&g->text, *form);
        }
    }
}

model_query model_generate(weir_arena *arena, weir_random *random, weir_signal signal)
{
    generator g = {arena, random, signal, .doublings_left = 3, .text = weir_writer_on(arena->pool)};
    g.query.stages = stages(&g, (place){WEIR_LEVEL_RECORD, false, WEIR_LEVEL_RECORD}, 2);
    weir_write_format(&g.text, "%s | ", weir_signal_name(signal));
    print_node(&g, g.query.stages);
    g.query.text = weir_arena_copy(arena, weir_writer_str(&g.text));
    assert_non_null(g.query.text);
    weir_writer_release(&g.text);
    return g.query;
}

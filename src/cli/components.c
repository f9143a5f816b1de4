/* `weir components`: the node types and their keys, from the tables that parse them. */
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/print.h"
#include "config/describe.h"
#include "nodes/registry.h"

#include <stdlib.h>

typedef struct components_flags {
    bool markdown, schema;
} components_flags;

static const weir_option flag_table[] = {
    {"markdown", WEIR_FIELD(BOOL, components_flags, markdown),
     .help = "Print the keys as Markdown; with no TYPE, those of every type."},
    {"schema", WEIR_FIELD(BOOL, components_flags, schema),
     .help = "Print a JSON Schema; with no TYPE, that of a whole configuration file."},
    {0},
};

static const weir_usage usage = {
    .command = "weir components",
    .operands = "[TYPE]",
    .max_operands = 1,
    .description = "Lists the node types, or prints the keys of one, such as receiver:otlp.\n"
                   "A name or a kind alone, such as otap or exporter, selects all that have it.",
    .flags = flag_table,
};

static const char reference_head[] =
    "# Node reference\n\n"
    "The keys under each node's `config`, as `weir components --markdown` prints them from the\n"
    "tables that parse them. [configuration.md](configuration.md) has the rest of the file, and\n"
    "[weir.schema.json](weir.schema.json) is all of it as a JSON Schema for editors.\n\n";

typedef struct selection {
    weir_described_type *types;
    size_t count;
} selection;

/* In the order that data flows, and then by name. */
static int compare_types(const void *left, const void *right)
{
    const char *a = ((const weir_described_type *)left)->urn;
    const char *b = ((const weir_described_type *)right)->urn;
    int by_kind = (int)weir_urn_kind(a) - (int)weir_urn_kind(b);
    return by_kind != 0 ? by_kind : strcmp(a, b);
}

/* Selects the types that `wanted` names, or all if it is NULL. */
static weir_status select_types(const char *wanted, weir_arena *arena, selection *out,
                                weir_error *err)
{
    weir_registry registry = weir_builtin_nodes();
    *out = (selection){WEIR_ARENA_ARRAY(arena, weir_described_type, registry.count)};
    if (out->types == NULL) return weir_fail_memory(err);

    weir_suggestion nearest = {.typed = weir_str_of(wanted)};
    for (size_t i = 0; i < registry.count; i++) {
        const weir_node_type *type = registry.types[i];
        const char *names[] = {type->urn, weir_urn_short(type->urn), weir_urn_name(type->urn),
                               weir_node_kind_name(weir_urn_kind(type->urn))};
        bool selected = wanted == NULL;
        for (size_t j = 0; j < WEIR_COUNT_OF(names); j++) {
            selected |= weir_str_equal_nocase(nearest.typed, weir_str_of(names[j]));
            weir_suggestion_offer(&nearest, names[j]);
        }
        if (selected)
            out->types[out->count++] =
                (weir_described_type){type->urn, type->summary, type->options};
    }
    qsort(out->types, out->count, sizeof *out->types, compare_types);
    if (out->count > 0) return WEIR_OK;
    if (nearest.best == NULL)
        return weir_fail(err, WEIR_INVALID, "unknown type '%s'; `weir components` lists them",
                         wanted);
    return weir_fail(err, WEIR_INVALID, "unknown type '%s'; did you mean '%s'?", wanted,
                     nearest.best);
}

static void write_types(selection chosen, bool with_keys, weir_writer *out)
{
    for (size_t i = 0; i < chosen.count; i++) {
        const weir_described_type *type = &chosen.types[i];
        if (i > 0 && with_keys) weir_write_byte(out, '\n');
        weir_write_format(out, "%s\n", weir_urn_short(type->urn));
        weir_describe_paragraph(type->help, out);
        if (!with_keys) continue;
        weir_write_byte(out, '\n');
        weir_describe_text(type->options, out);
    }
}

static weir_status print(components_flags flags, const char *wanted, weir_arena *arena,
                         weir_error *err)
{
    selection chosen;
    WEIR_TRY(select_types(wanted, arena, &chosen, err));
    if (flags.schema && wanted != NULL && chosen.count > 1) {
        return weir_fail(err, WEIR_INVALID, "'%s' names %zu types; --schema takes one, such as %s",
                         wanted, chosen.count, weir_urn_short(chosen.types[0].urn));
    }

    weir_writer out = weir_writer_on(arena->pool);
    if (flags.markdown && wanted == NULL) weir_write_text(&out, reference_head);
    if (flags.markdown)
        weir_describe_reference(chosen.types, chosen.count, &out);
    else if (!flags.schema)
        write_types(chosen, wanted != NULL, &out);
    else if (wanted != NULL)
        weir_describe_type_schema(chosen.types, &out);
    else
        weir_describe_file_schema(chosen.types, chosen.count, &out);

    weir_status status = weir_print(&out, err);
    weir_writer_release(&out);
    return status == WEIR_OK ? weir_print_flush(err) : status;
}

int weir_components_command(int argc, char **argv)
{
    components_flags flags = {0};
    weir_strings operands = weir_flags_parse(&usage, argc, argv, &flags);
    if (flags.markdown && flags.schema)
        return weir_usage_error(&usage, "give --markdown or --schema, not both");

    weir_pool pool = {0};
    weir_arena arena = weir_arena_on(&pool);
    weir_error err;
    weir_status status = print(flags, operands.count > 0 ? operands.items[0] : NULL, &arena, &err);
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
    return status == WEIR_OK ? 0 : weir_command_error(&err);
}

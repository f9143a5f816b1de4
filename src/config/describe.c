/* Option tables for people. Both formats walk a table the same way and differ in how they print a
 * key. Keys that have no effect or are refused come last, except in Markdown. */
#include "config/describe.h"

#include "config/option_keys.h"

#include <stdio.h>

enum { TERMINAL_WIDTH = 80, HELP_INDENT = 6, MAX_PATH_BYTES = 256 };

typedef struct walk {
    void (*print)(weir_writer *out, const char *path, const weir_option *option);
    bool with_effect;
    weir_writer *out;
    struct reference *reference; /* If set, a key that it has elsewhere is only named. */
} walk;

/* Where a key is explained. */
typedef struct mention {
    const weir_option *option;
    const char *type;
    char prefix[MAX_PATH_BYTES];
} mention;

typedef struct reference {
    const char *type; /* The one being written. */
    mention *mentions;
    size_t count, capacity;
} reference;

static const mention *find_mention(const walk *w, const weir_option *option)
{
    for (size_t i = 0; w->reference != NULL && i < w->reference->count; i++) {
        if (w->reference->mentions[i].option == option) return &w->reference->mentions[i];
    }
    return NULL;
}

static void add_mention(const walk *w, const weir_option *option, const char *prefix)
{
    reference *r = w->reference;
    if (r == NULL) return;
    if (!WEIR_RESERVE(w->out->pool, r->mentions, r->capacity, r->count + 1)) {
        w->out->failed = true;
        return;
    }
    r->mentions[r->count] = (mention){option, r->type};
    snprintf(r->mentions[r->count++].prefix, MAX_PATH_BYTES, "%s", prefix);
}

static bool is_at(const mention *place, const char *type, const char *prefix)
{
    return place != NULL && place->type == type && strcmp(place->prefix, prefix) == 0;
}

/* One row for the key at `first` and all later ones that were explained beside it, which it takes
 * out of `keys`. */
static void print_repeats(const walk *w, weir_option_keys *keys, size_t first, const char *prefix)
{
    const mention *place = find_mention(w, keys->items[first].option);
    weir_write_text(w->out, "| ");
    if (*prefix != '\0') weir_write_format(w->out, "In `%.*s`: ", (int)strlen(prefix) - 1, prefix);
    for (size_t i = first; i < keys->count; i++) {
        const weir_option *option = keys->items[i].option;
        if (option == NULL || !is_at(find_mention(w, option), place->type, place->prefix)) continue;
        weir_write_format(w->out, "%s`%s`", i > first ? ", " : "", option->name);
        keys->items[i].option = NULL;
    }
    weir_write_text(w->out, " | | | As ");
    if (*place->prefix != '\0')
        weir_write_format(w->out, "under `%.*s` ", (int)strlen(place->prefix) - 1, place->prefix);
    weir_write_format(w->out, "in [`%s`](#", place->type);
    for (const char *c = place->type; *c != '\0'; c++) {
        if (*c != ':') weir_write_byte(w->out, *c);
    }
    weir_write_text(w->out, "). |\n");
}

static void walk_table(const walk *w, const weir_option *table, const char *prefix)
{
    weir_option_keys keys;
    weir_option_keys_of(table, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        const weir_option *option = keys.items[i].option;
        if (option == NULL) continue;
        const mention *place = find_mention(w, option);
        if (place != NULL && !is_at(place, w->reference->type, prefix)) {
            print_repeats(w, &keys, i, prefix);
            continue;
        }
        char path[MAX_PATH_BYTES];
        size_t len = snprintf(path, sizeof path, "%s%s", prefix, option->name);
        WEIR_ASSERT(len + sizeof ".ID." <= sizeof path);
        if (w->reference != NULL || weir_option_has_effect(option) == w->with_effect)
            w->print(w->out, path, option);
        if (place == NULL) add_mention(w, option, prefix);
        if (option->table == NULL) continue;

        const char *step = option->kind == WEIR_OPTION_BLOCKS ? "[]."
                           : option->kind == WEIR_OPTION_YAML ? ".ID."
                                                              : ".";
        snprintf(path + len, sizeof path - len, "%s", step);
        walk_table(w, option->table, path);
    }
}

/* `quote` surrounds whatever a user would type. */
static void write_type(weir_writer *out, const weir_option *option, const char *quote)
{
    static const char *const names[] = {
        [WEIR_OPTION_BOOL] = "true or false",
        [WEIR_OPTION_COUNT] = "count",
        [WEIR_OPTION_INT64] = "integer",
        [WEIR_OPTION_DOUBLE] = "number",
        [WEIR_OPTION_DURATION] = "duration",
        [WEIR_OPTION_SIZE] = "size",
        [WEIR_OPTION_STRING] = "text",
        [WEIR_OPTION_SECRET] = "secret",
        [WEIR_OPTION_ENUM] = "one of",
        [WEIR_OPTION_FLAGS] = "any of",
        [WEIR_OPTION_STRINGS] = "list of text",
        [WEIR_OPTION_DOUBLES] = "list of numbers",
        [WEIR_OPTION_STRING_MAP] = "map of text",
        [WEIR_OPTION_BLOCK] = "block",
        [WEIR_OPTION_BLOCKS] = "list of blocks",
        [WEIR_OPTION_YAML] = "YAML",
        [WEIR_OPTION_IGNORED] = "no effect",
        [WEIR_OPTION_REFUSED] = "not supported",
    };
    weir_write_text(out, names[option->kind]);
    for (const weir_choice *choice = option->choices; choice && choice->name != NULL; choice++) {
        weir_write_format(out, "%s %s%s%s", choice != option->choices ? "," : "", quote,
                          choice->name, quote);
    }
    if (option->min != NULL && option->max != NULL) {
        weir_write_format(out, ", %s to %s", option->min, option->max);
    } else if (option->min != NULL) {
        weir_write_format(out, ", at least %s", option->min);
    } else if (option->max != NULL) {
        weir_write_format(out, ", at most %s", option->max);
    }
}

static const char *default_of(const weir_option *option)
{
    bool shown = weir_option_has_effect(option) && weir_str_of(option->default_text).len > 0;
    return shown ? option->default_text : NULL;
}

void weir_describe_paragraph(const char *text, weir_writer *out)
{
    size_t column = 0;
    for (weir_str rest = weir_str_of(text); rest.len > 0;) {
        weir_str word = weir_str_cut(&rest, ' ');
        if (column > 0 && column + 1 + word.len > TERMINAL_WIDTH) {
            weir_write_byte(out, '\n');
            column = 0;
        }
        int gap = column == 0 ? HELP_INDENT : 1;
        weir_write_format(out, "%*s%.*s", gap, "", WEIR_STR_ARGS(word));
        column += gap + word.len;
    }
    if (column > 0) weir_write_byte(out, '\n');
}

static void print_text(weir_writer *out, const char *path, const weir_option *option)
{
    weir_write_format(out, "  %s (", path);
    write_type(out, option, "");
    if (option->required) weir_write_text(out, "; required");
    if (default_of(option) != NULL) weir_write_format(out, "; default %s", option->default_text);
    if (option->alias != NULL) weir_write_format(out, "; also called %s", option->alias);
    weir_write_text(out, ")\n");
    weir_describe_paragraph(option->help, out);
}

/* A bar would end the cell, and outside backticks an angle bracket would start HTML. */
static void write_cell(weir_writer *out, const char *text, bool in_code)
{
    for (const char *c = text != NULL ? text : ""; *c != '\0'; c++) {
        in_code ^= *c == '`';
        if (*c == '|' || (*c == '<' && !in_code)) weir_write_byte(out, '\\');
        weir_write_byte(out, *c == '\n' ? ' ' : *c);
    }
}

static void print_row(weir_writer *out, const char *path, const weir_option *option)
{
    weir_write_format(out, "| `%s`", path);
    if (option->alias != NULL) weir_write_format(out, " or `%s`", option->alias);
    weir_write_text(out, " | ");
    write_type(out, option, "`");
    weir_write_text(out, option->required ? " | required" : " | ");
    if (default_of(option) != NULL) {
        weir_write_byte(out, '`');
        write_cell(out, option->default_text, true);
        weir_write_byte(out, '`');
    }
    weir_write_text(out, " | ");
    write_cell(out, option->help, false);
    weir_write_text(out, " |\n");
}

void weir_describe_text(const weir_option *table, weir_writer *out)
{
    size_t start = out->len;
    walk_table(&(walk){print_text, true, out}, table, "");
    walk_table(&(walk){print_text, false, out}, table, "");
    if (out->len == start) weir_write_text(out, "  It has no keys.\n");
}

static void write_table(const weir_option *table, reference *r, weir_writer *out)
{
    if (table == NULL || table->kind == WEIR_OPTION_END) {
        weir_write_text(out, "It has no keys.\n");
        return;
    }
    weir_write_text(out, "| Key | Type | Default | Meaning |\n|---|---|---|---|\n");
    walk_table(&(walk){print_row, true, out, r}, table, "");
}

void weir_describe_reference(const weir_described_type *types, size_t count, weir_writer *out)
{
    /* A first pass, whose text is taken back, lets receivers and exporters claim the keys of
     * servers and clients, since that is where a reader looks for them. */
    reference r = {0};
    size_t start = out->len;
    for (size_t i = 0; i < count; i++) {
        weir_node_kind kind = weir_urn_kind(types[i].urn);
        r.type = weir_urn_short(types[i].urn);
        if (kind == WEIR_RECEIVER || kind == WEIR_EXPORTER) write_table(types[i].options, &r, out);
    }
    out->len = start;

    for (size_t i = 0; i < count; i++) {
        r.type = weir_urn_short(types[i].urn);
        weir_write_format(out, "%s## `%s`\n\n%s\n\n", i > 0 ? "\n" : "", r.type, types[i].help);
        write_table(types[i].options, &r, out);
    }
    weir_free(r.mentions);
}

#include "cli/flags.h"

#include "cli/commands.h"
#include "pdata/fields.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_REPEATS = 64 };

const weir_choice weir_signal_choices[] = {
    {"logs", WEIR_LOGS}, {"traces", WEIR_TRACES}, {"metrics", WEIR_METRICS}, {0}};

int weir_usage_error(const weir_usage *usage, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("weir: ", stderr);
    vfprintf(stderr, format, args);
    fprintf(stderr, "\nSee '%s --help'.\n", usage->command);
    va_end(args);
    return WEIR_EXIT_USAGE;
}

int weir_command_error(const weir_error *err)
{
    fprintf(stderr, "weir: %s\n", err->message);
    return WEIR_EXIT_FAILURE;
}

static bool is_flag(const weir_option *flag)
{
    return flag != NULL && flag->name != NULL;
}

static void print_value_name(const weir_option *flag)
{
    static const char *const names[WEIR_OPTION_STRINGS + 1] = {
        [WEIR_OPTION_COUNT] = " N",      [WEIR_OPTION_INT64] = " N",
        [WEIR_OPTION_DOUBLE] = " N",     [WEIR_OPTION_DURATION] = " TIME",
        [WEIR_OPTION_SIZE] = " SIZE",    [WEIR_OPTION_STRING] = " VALUE",
        [WEIR_OPTION_SECRET] = " VALUE", [WEIR_OPTION_STRINGS] = " VALUE",
    };
    if (names[flag->kind] != NULL) fputs(names[flag->kind], stdout);
    for (const weir_choice *c = flag->choices; c != NULL && c->name != NULL; c++)
        printf("%c%s", c == flag->choices ? ' ' : '|', c->name);
}

static void print_help(const weir_usage *usage)
{
    printf("Usage: %s [OPTIONS] %s\n\n%s\n\nOptions:\n", usage->command,
           usage->operands != NULL ? usage->operands : "", usage->description);
    for (const weir_option *flag = usage->flags; is_flag(flag); flag++) {
        fputs("  ", stdout);
        if (flag->alias != NULL) printf("-%s, ", flag->alias);
        printf("--%s", flag->name);
        print_value_name(flag);
        printf("\n      %s", flag->help);
        if (flag->default_text != NULL && flag->kind != WEIR_OPTION_BOOL)
            printf(" Default: %s.", flag->default_text);
        putchar('\n');
    }
    puts("  -h, --help\n      Print this text.");
}

static void append(const weir_usage *usage, const weir_option *flag, const char *text, void *out)
{
    static const char *values[MAX_REPEATS];
    weir_strings *list = (weir_strings *)((char *)out + flag->offset);
    if (list->count == MAX_REPEATS)
        exit(
            weir_usage_error(usage, "--%s may be given at most %d times", flag->name, MAX_REPEATS));
    list->items = values;
    values[list->count++] = text;
}

static void set(const weir_usage *usage, const weir_option *flag, const char *text, void *out)
{
    weir_error err;
    if (flag->kind == WEIR_OPTION_STRINGS)
        append(usage, flag, text, out);
    else if (weir_option_parse_text(flag, text, out, &err) != WEIR_OK)
        exit(weir_usage_error(usage, "--%s", err.message));
}

static const weir_option *find(const weir_usage *usage, weir_str word)
{
    bool is_long = weir_str_starts_with(word, WEIR_STR("--"));
    weir_suggestion nearest = {.typed = weir_str_skip(word, is_long ? 2 : 1)};
    for (const weir_option *flag = usage->flags; is_flag(flag); flag++) {
        const char *name = is_long ? flag->name : flag->alias;
        if (name != NULL && weir_str_is(nearest.typed, name)) return flag;
        weir_suggestion_offer(&nearest, flag->name);
    }
    if (nearest.best == NULL)
        exit(weir_usage_error(usage, "unknown option %.*s", WEIR_STR_ARGS(word)));
    exit(weir_usage_error(usage, "unknown option %.*s; did you mean --%s?", WEIR_STR_ARGS(word),
                          nearest.best));
}

/* Reads the flag at `argv[0]`, and returns how many more arguments that took. */
static int read_flag(const weir_usage *usage, char **argv, bool *has_input, void *out)
{
    const char *equals = strchr(argv[0], '=');
    weir_str word = {argv[0], strcspn(argv[0], "=")};
    if (weir_str_is(word, "--help") || weir_str_is(word, "-h")) {
        print_help(usage);
        exit(0);
    }
    const weir_option *flag = find(usage, word);
    bool takes_next = equals == NULL && flag->kind != WEIR_OPTION_BOOL;
    if (takes_next && argv[1] == NULL)
        exit(weir_usage_error(usage, "--%s needs a value", flag->name));
    if (weir_str_is(weir_str_of(usage->input_flag), flag->name)) {
        if (*has_input) exit(weir_usage_error(usage, "--%s may be given only once", flag->name));
        *has_input = true;
    }

    set(usage, flag, takes_next ? argv[1] : equals != NULL ? equals + 1 : "true", out);
    if (flag->present_at > 0) ((bool *)out)[flag->present_at - 1] = true;
    return takes_next;
}

weir_strings weir_flags_parse(const weir_usage *usage, int argc, char **argv, void *out)
{
    for (const weir_option *flag = usage->flags; is_flag(flag); flag++) {
        if (flag->default_text != NULL) set(usage, flag, flag->default_text, out);
    }
    size_t count = 0;
    bool flags_ended = false, has_input = false;
    for (int i = 1; i < argc; i++) {
        if (flags_ended || argv[i][0] != '-' || argv[i][1] == '\0')
            argv[++count] = argv[i];
        else if (strcmp(argv[i], "--") == 0)
            flags_ended = true;
        else
            i += read_flag(usage, argv + i, &has_input, out);
    }
    if (count > usage->max_operands)
        exit(weir_usage_error(usage, "unexpected argument '%s'", argv[usage->max_operands + 1]));
    if (count < usage->min_operands) exit(weir_usage_error(usage, "expected %s", usage->operands));
    return (weir_strings){(const char *const *)argv + 1, count};
}

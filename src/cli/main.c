/* Hands the arguments to the subcommand that they name. */
#include "base/str.h"
#include "cli/commands.h"

#include <signal.h>
#include <stdio.h>

typedef struct command {
    const char *name;
    int (*run)(int argc, char **argv);
} command;

#define ENTRY(name, summary) {#name, weir_##name##_command},
static const command commands[] = {WEIR_COMMANDS(ENTRY){0}};

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (argc < 2 || argv[1][0] == '-') return weir_run_command(argc, argv);

    weir_suggestion nearest = {.typed = weir_str_of(argv[1])};
    for (const command *c = commands; c->name != NULL; c++) {
        if (weir_str_is(nearest.typed, c->name)) return c->run(argc - 1, argv + 1);
        weir_suggestion_offer(&nearest, c->name);
    }
    fprintf(stderr, "weir: unknown command '%s'; ", argv[1]);
    if (nearest.best != NULL)
        fprintf(stderr, "did you mean '%s'?\n", nearest.best);
    else
        fprintf(stderr, "to run a configuration, use: weir -c FILE\n");
    return WEIR_EXIT_USAGE;
}

/* The subcommands. Each gets the arguments from its own name on, and returns the exit status. */
#pragma once

enum { WEIR_EXIT_FAILURE = 1, WEIR_EXIT_USAGE = 2 };

/* Name and summary. `weir_NAME_command` is defined in NAME.c. */
// clang-format off
#define WEIR_COMMANDS(X) \
    X(buffer, "Show what a disk buffer holds.") \
    X(components, "List the node types, or print the keys of one.") \
    X(config, "Print a Collector configuration in the native form.") \
    X(query, "Run a query over a file, and show what each port gets.") \
    X(send, "Send a file or generated load over OTLP or OTAP.") \
    X(sketch, "Print the estimates held in a file of sketch envelopes.") \
    X(tap, "Show a sample of the records at a node of a running weir.") \
    X(test, "Check what a configuration does with example records.") \
    /* end */
// clang-format on

#define WEIR_DECLARE_COMMAND(name, summary) int weir_##name##_command(int argc, char **argv);
WEIR_COMMANDS(WEIR_DECLARE_COMMAND)
#undef WEIR_DECLARE_COMMAND

/* What `weir` does when no subcommand is named. */
int weir_run_command(int argc, char **argv);

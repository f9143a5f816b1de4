/* Command lines, read by the same option tables as configuration files. An option named
 * "num-cores" is written --num-cores N or --num-cores=N, a BOOL takes no value, and an `alias` of
 * one letter is a short flag. A command may have one STRINGS flag, which is repeated. */
#pragma once

#include "config/option.h"

typedef struct weir_usage {
    const char *command;  /* "weir query" */
    const char *operands; /* "QUERY FILE", or NULL. */
    size_t min_operands, max_operands;
    const char *description;
    const weir_option *flags; /* Of the kinds from BOOL to STRINGS, or NULL. */
    /* Of a flag that is repeated, the last counts. Not so for this one, which names the input: a
     * user who gives two expects both to be read. It may be NULL. */
    const char *input_flag;
} weir_usage;

extern const weir_choice weir_signal_choices[];

/* Fills the zeroed struct `out`, and returns the operands, which stay in `argv`. It exits after
 * --help, and after a mistake, which it explains. */
weir_strings weir_flags_parse(const weir_usage *usage, int argc, char **argv, void *out);

/* Both print "weir: message" on standard error and return the exit status. */
WEIR_PRINTF(2, 3) int weir_usage_error(const weir_usage *usage, const char *format, ...);
int weir_command_error(const weir_error *err);

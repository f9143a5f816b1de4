/* The OpenTelemetry Collector's form of configuration, which runs by being translated into the
 * native one. Each translated value keeps its place in the user's file, so every later check points
 * there too, and it keeps its placeholder, so printing the result shows no secret. */
#pragma once

#include "config/option.h"

typedef struct weir_translation {
    weir_yaml *document; /* An `otel_dataflow/v1` document, already substituted. */
    const char *waits;   /* YAML comments that say what each receiver's senders wait for. */
} weir_translation;

bool weir_is_collector_form(const weir_yaml *root);

/* `root` is not yet substituted. The result shares its nodes, and lives in the reader's arena.
 * The error lists everything that weir cannot run; a list too long for it goes to the log. */
WEIR_NODISCARD weir_status weir_collector_translate(weir_option_reader *reader, weir_yaml *root,
                                                    weir_translation *out, weir_error *err);

/* Feeds each line of standard input, an OTLP JSON request of logs, through a query to an exporter
 * of our own, and prints the outcome. */
#include <stdio.h>
#include <stdlib.h>
#include <weir/weir.h>

static const char config[] =
    "yaml:\n"
    "version: otel_dataflow/v1\n"
    "groups: {main: {pipelines: {main: {\n"
    "  nodes: {\n"
    "    in: {type: 'receiver:embedded'},\n"
    "    errors: {type: 'processor:transform',\n"
    "             config: {opl_query: 'logs | where severity_text == \"ERROR\"'}},\n"
    "    out: {type: 'urn:example:exporter:count', config: {label: errors}}},\n"
    "  connections: [{from: in, to: errors}, {from: errors, to: out}]}}}}\n";

/* The sender hears an ack only if the line was written. */
static void count(libweir_node *node, void *stream, libweir_message *message)
{
    size_t records = libweir_batch_records(libweir_message_batch(message));
    const char *label = libweir_node_setting(node, "label");
    libweir_outcome outcome = {LIBWEIR_ACK};
    if (fprintf(stream, "%zu %s\n", records, label ? label : "records") < 0 || fflush(stream) != 0)
        outcome = (libweir_outcome){LIBWEIR_RETRYABLE, "cannot write"};
    libweir_message_settle(message, &outcome);
}

int main(void)
{
    libweir_node_type counter = {
        .urn = "urn:example:exporter:count",
        .keys = (const char *[]){"label", NULL},
        .context = stdout,
        .receive = count,
    };
    libweir_engine *engine;
    libweir_error err;
    libweir_engine_options options = {.types = &counter, .type_count = 1, .cores = 1};
    if (libweir_engine_start(config, &options, &engine, &err) != LIBWEIR_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }

    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, stdin)) > 0;) {
        libweir_request request = {LIBWEIR_LOGS, LIBWEIR_JSON, line, size};
        libweir_outcome outcome = libweir_engine_send(engine, "in", &request, 5000);
        if (outcome.verdict == LIBWEIR_ACK)
            puts("acked");
        else
            printf("not delivered: %s\n", outcome.reason);
    }
    free(line);
    libweir_engine_destroy(engine);
    return 0;
}

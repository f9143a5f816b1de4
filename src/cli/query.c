/* `weir query`: runs a query over a file, with a router that prints. */
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/print.h"
#include "opl/opl.h"
#include "pdata/record_file.h"
#include "pdata/text.h"

#include <inttypes.h>
#include <stdio.h>

#define DEFAULT_PORT_NAME "default"

enum { MAX_STAGE_TEXT_BYTES = 100 };

typedef struct query_flags {
    weir_record_options file;
    weir_opl_language language;
    enum { PRETTY, RECORD_JSON, OTLP_JSON, OTLP_PROTOBUF } format;
    const char *port;
    bool explain, count;
} query_flags;

static const weir_option flag_table[] = {
    {"explain", WEIR_FIELD(BOOL, query_flags, explain),
     .help = "In place of the records, show how many came to each stage, matched and faulted."},
    {"count", WEIR_FIELD(BOOL, query_flags, count), .alias = "c",
     .help = "Show only how many records each port gets."},
    {"port", WEIR_FIELD(STRING, query_flags, port),
     .help = "Show only this port's records. With a format other than pretty, it is \"default\" "
             "unless given."},
    {"format", WEIR_FIELD(ENUM, query_flags, format), .default_text = "pretty",
     WEIR_CHOICES({"pretty", PRETTY}, {"record_json", RECORD_JSON}, {"otlp_json", OTLP_JSON},
                  {"otlp_proto", OTLP_PROTOBUF}),
     .help = "Lines for people, a JSON object for each record, or a file that weir can read."},
    {"language", WEIR_FIELD(ENUM, query_flags, language), .default_text = "opl",
     WEIR_CHOICES({"opl", WEIR_LANGUAGE_OPL}, {"kql", WEIR_LANGUAGE_KQL},
                  {"ottl", WEIR_LANGUAGE_OTTL}),
     .help = "The query's language."},
    {"signal", WEIR_FIELD(ENUM, query_flags, file.signal), .choices = weir_signal_choices,
     WEIR_PRESENT(query_flags, file.has_signal),
     .help = "The file's signal, if its content does not tell."},
    {0},
};

static const weir_usage usage = {
    .command = "weir query",
    .operands = "QUERY FILE",
    .min_operands = 2,
    .max_operands = 2,
    .description = "Runs a query over a file of OTLP JSON lines or length-prefixed protobuf, and "
                   "shows what each port gets. The file - is standard input.",
    .flags = flag_table,
};

/* Here the default port is number 0, and the plan's ports follow it. */
typedef struct query {
    query_flags flags;
    weir_pool pool;
    weir_writer out;
    weir_opl_plan *plan;
    weir_opl_state *state;
    weir_record_reader *reader;
    uint64_t records_in;
    uint64_t *records_out;
    size_t port_count;
    size_t heading; /* The port whose heading was printed last, or `port_count`. */
} query;

static const char *port_name(const query *q, size_t port)
{
    return port == 0 ? DEFAULT_PORT_NAME : weir_opl_port_name(q->plan, (uint32_t)port - 1);
}

static weir_status show(query *q, size_t port, weir_batch *batch, weir_error *err)
{
    const query_flags *flags = &q->flags;
    if (flags->explain || flags->count) return WEIR_OK;
    if (flags->port != NULL && strcmp(flags->port, port_name(q, port)) != 0) return WEIR_OK;

    if (flags->port == NULL && q->heading != port)
        weir_write_format(&q->out, "--- %s\n", port_name(q, port));
    q->heading = port;
    if (flags->format <= RECORD_JSON)
        WEIR_TRY(weir_batch_write_text(
            batch, flags->format == PRETTY ? WEIR_TEXT_PRETTY : WEIR_TEXT_JSON, &q->out, err));
    else
        WEIR_TRY(weir_record_file_append(
            &q->out, flags->format == OTLP_JSON ? WEIR_RECORDS_JSON : WEIR_RECORDS_PROTOBUF, batch,
            NULL, err));
    return weir_print(&q->out, err);
}

static weir_status route(void *context, const weir_opl_output *outputs, size_t count,
                         weir_error *err)
{
    query *q = context;
    for (size_t i = 0; i < count; i++) {
        size_t port = outputs[i].port == WEIR_OPL_DEFAULT_PORT ? 0 : outputs[i].port + 1;
        q->records_out[port] += outputs[i].batch->records;
        WEIR_TRY(show(q, port, outputs[i].batch, err));
    }
    return WEIR_OK;
}

/* On one line, and cut short if it is long. */
static void print_stage_text(weir_str text)
{
    size_t printed = 0;
    bool gap = false;
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = (uint8_t)text.ptr[i];
        if (printed >= MAX_STAGE_TEXT_BYTES && (byte & 0xc0) != 0x80) {
            fputs("...", stdout);
            break;
        }
        if (byte > ' ' && gap) putchar(' ');
        gap = byte <= ' ';
        if (!gap) printed += putchar(byte) != EOF;
    }
    putchar('\n');
}

static void explain(const query *q)
{
    printf("%10s %10s %10s %5s  %s\n", "in", "matched", "faulted", "line", "stage");
    for (size_t i = 0; i < weir_opl_stage_count(q->plan); i++) {
        weir_opl_stage_info info = weir_opl_stage(q->plan, i);
        weir_opl_counters counters = weir_opl_stage_counters(q->state, i);
        printf("%10" PRIu64 " %10" PRIu64 " %10" PRIu64 " %5" PRIu32 "  %*s", counters.in,
               counters.matched, counters.faulted, info.place.line, 2 * (int)info.depth, "");
        print_stage_text(info.text);
    }
    putchar('\n');
}

static void summarise(const query *q, FILE *to)
{
    weir_opl_totals totals = weir_opl_state_totals(q->state);
    fprintf(to, "%10" PRIu64 "  records in\n", q->records_in);
    if (totals.copied > 0) fprintf(to, "%10" PRIu64 "  copies made\n", totals.copied);
    for (size_t port = 0; port < q->port_count; port++)
        fprintf(to, "%10" PRIu64 "  to %s\n", q->records_out[port], port_name(q, port));
    fprintf(to, "%10" PRIu64 "  dropped\n", totals.dropped);
    if (totals.faults > 0)
        fprintf(to, "%10" PRIu64 "  faults, which gave null%s\n", totals.faults,
                q->flags.explain ? "" : "; --explain shows where");
}

static weir_status prepare(query *q, const char *text, weir_error *err)
{
    weir_opl_options options = {q->flags.language, .default_port = DEFAULT_PORT_NAME,
                                .any_port = true};
    WEIR_TRY(weir_opl_compile(weir_str_of(text), &options, &q->pool, &q->plan, NULL, err));
    WEIR_TRY(weir_opl_state_create(q->plan, &(weir_opl_extensions){.router = {route, q}}, &q->pool,
                                   &q->state, err));
    for (q->port_count = 1; weir_opl_uses_port(q->plan, (uint32_t)q->port_count - 1);)
        q->port_count++;
    q->heading = q->port_count;
    q->records_out = weir_alloc_zeroed(&q->pool, q->port_count, sizeof *q->records_out);
    if (q->records_out == NULL) return weir_fail_memory(err);

    for (size_t port = 0; port < q->port_count; port++)
        if (q->flags.port == NULL || strcmp(q->flags.port, port_name(q, port)) == 0) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID, "the query sends nothing to a port \"%s\"", q->flags.port);
}

static weir_status run(query *q, const char *text, const char *path, weir_error *err)
{
    WEIR_TRY(prepare(q, text, err));
    WEIR_TRY(weir_record_reader_open(&q->pool, path, q->flags.file, &q->reader, err));
    for (;;) {
        weir_batch *batch;
        WEIR_TRY(weir_record_reader_next(q->reader, &batch, err));
        if (batch == NULL) break;
        q->records_in += batch->records;
        weir_status status = weir_opl_run(q->state, batch, err);
        weir_batch_unref(batch);
        WEIR_TRY(status);
    }

    bool only_counts = q->flags.explain || q->flags.count;
    if (q->flags.explain) explain(q);
    if (only_counts) summarise(q, stdout);
    WEIR_TRY(weir_print_flush(err));
    if (!only_counts) summarise(q, stderr);
    return WEIR_OK;
}

int weir_query_command(int argc, char **argv)
{
    query q = {.flags.file = WEIR_ANY_RECORD_FILE};
    weir_strings operands = weir_flags_parse(&usage, argc, argv, &q.flags);
    if (q.flags.format != PRETTY && q.flags.port == NULL) q.flags.port = DEFAULT_PORT_NAME;
    q.out = weir_writer_on(&q.pool);

    weir_error err;
    weir_status status = run(&q, operands.items[0], operands.items[1], &err);
    weir_record_reader_close(q.reader);
    weir_opl_state_destroy(q.state);
    weir_opl_plan_destroy(q.plan);
    weir_free(q.records_out);
    weir_writer_release(&q.out);
    weir_pool_finish(&q.pool);
    return status == WEIR_OK ? 0 : weir_command_error(&err);
}

/* `weir send`: a pipeline of its own, from a file or a generator to one of the usual exporters. */
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/replay.h"
#include "engine/engine.h"
#include "nodes/registry.h"

#include <inttypes.h>
#include <stdio.h>

enum { PROGRESS_INTERVAL_MS = 1000 };

typedef struct send_flags {
    weir_replay replay;
    enum { OTLP, OTLP_HTTP, OTAP } protocol;
    const char *compression, *ca_file, *cert_file, *key_file;
    weir_strings headers;
} send_flags;

static const weir_option flag_table[] = {
    {"file", WEIR_FIELD(STRING, send_flags, replay.path), .alias = "f",
     .help = "Send this file of OTLP JSON lines or length-prefixed protobuf; - is standard input."},
    {"signal", WEIR_FIELD(ENUM, send_flags, replay.file.signal), .choices = weir_signal_choices,
     WEIR_PRESENT(send_flags, replay.file.has_signal),
     .help = "The file's signal, if its content does not tell."},
    {"passes", WEIR_FIELD(COUNT, send_flags, replay.passes), .default_text = "1", .min = "1",
     .help = "How many times to send the file."},
    {"generate", WEIR_FIELD(ENUM, send_flags, replay.signal), .choices = weir_signal_choices,
     WEIR_PRESENT(send_flags, replay.generates), .help = "Send made-up data instead of a file."},
    {"requests", WEIR_FIELD(COUNT, send_flags, replay.requests), .default_text = "100", .min = "1",
     .help = "How many requests to generate."},
    {"items", WEIR_FIELD(COUNT, send_flags, replay.items), .default_text = "512", .min = "1",
     .max = "1000000", .help = "Log records, spans or data points in each of them."},
    {"seed", WEIR_FIELD(COUNT, send_flags, replay.seed), .default_text = "1",
     .help = "Seeds the generator."},
    {"protocol", WEIR_FIELD(ENUM, send_flags, protocol), .default_text = "otlp",
     WEIR_CHOICES({"otlp", OTLP}, {"otlp-http", OTLP_HTTP}, {"otap", OTAP}),
     .help = "What to speak."},
    {"in-flight", WEIR_FIELD(COUNT, send_flags, replay.in_flight), .default_text = "8", .min = "1",
     .max = "1024", .help = "How many requests to have unanswered at once."},
    {"retry", WEIR_FIELD(BOOL, send_flags, replay.retries),
     .help = "Send a request again after a retryable nack, as an SDK would."},
    {"timeout", WEIR_FIELD(DURATION, send_flags, replay.timeout_ns), .default_text = "30s",
     .min = "1ms", .max = "24h", .help = "Give up on a request, and its retries, after this long."},
    {"compression", WEIR_FIELD(STRING, send_flags, compression), .default_text = "none",
     .help = "none, gzip, deflate or zstd."},
    {"header", WEIR_FIELD(STRINGS, send_flags, headers), .alias = "H",
     .help = "A header to send, as 'Name: value'. It may be given several times."},
    {"ca-file", WEIR_FIELD(STRING, send_flags, ca_file),
     .help = "Trust the authorities in this PEM file."},
    {"cert-file", WEIR_FIELD(STRING, send_flags, cert_file),
     .help = "For mutual TLS, a PEM file with our certificate."},
    {"key-file", WEIR_FIELD(STRING, send_flags, key_file), .help = "A PEM file with its key."},
    {0},
};

static const weir_usage usage = {
    .command = "weir send",
    .operands = "ENDPOINT",
    .min_operands = 1,
    .max_operands = 1,
    .description =
        "Sends a file or generated load to ENDPOINT, such as 127.0.0.1:4317 or an https:// URL,\n"
        "and reports what was acked. The exit status is 0 only if all of it was.",
    .flags = flag_table,
    .input_flag = "file",
};

static const char skeleton[] = "version: otel_dataflow/v1\n"
                               "groups: {send: {pipelines: {send: {\n"
                               "  nodes: {source: {type: 'receiver:replay'}},\n"
                               "  connections: [{from: source, to: send}]}}}}\n";

static const weir_position command_line = {.file = "the command line"};

static weir_yaml *add_map(weir_arena *arena, weir_yaml *parent, const char *key)
{
    return weir_yaml_add(parent, key, weir_yaml_new(arena, WEIR_YAML_MAP, command_line));
}

static bool add_text(weir_arena *arena, weir_yaml *parent, const char *key, const char *text)
{
    return key != NULL && text != NULL &&
           weir_yaml_add(parent, key, weir_yaml_new_scalar(arena, text, command_line)) != NULL;
}

static bool add_tls(weir_arena *arena, weir_yaml *client, const send_flags *flags)
{
    if (flags->ca_file == NULL && flags->cert_file == NULL && flags->key_file == NULL) return true;
    weir_yaml *tls = add_map(arena, client, "tls");
    return (flags->ca_file == NULL || add_text(arena, tls, "ca_file", flags->ca_file)) &&
           (flags->cert_file == NULL || add_text(arena, tls, "cert_file", flags->cert_file)) &&
           (flags->key_file == NULL || add_text(arena, tls, "key_file", flags->key_file));
}

static bool add_headers(weir_arena *arena, weir_yaml *client, weir_strings lines)
{
    weir_yaml *headers = add_map(arena, client, "headers");
    for (size_t i = 0; i < lines.count; i++) {
        weir_str value = weir_str_of(lines.items[i]), name = weir_str_cut(&value, ':');
        if (!add_text(arena, headers, weir_arena_copy(arena, name), weir_arena_copy(arena, value)))
            return false;
    }
    return true;
}

static bool add_exporter(weir_arena *arena, weir_yaml *nodes, const send_flags *flags,
                         const char *endpoint)
{
    static const char *const types[] = {[OTLP] = "exporter:otlp_grpc",
                                        [OTLP_HTTP] = "exporter:otlp_http",
                                        [OTAP] = "exporter:otap"};
    bool is_http = flags->protocol == OTLP_HTTP;
    weir_yaml *node = add_map(arena, nodes, "send"), *config = add_map(arena, node, "config");
    weir_yaml *client = is_http ? add_map(arena, config, "http") : config;
    uint64_t timeout_ns = flags->replay.timeout_ns;
    return add_text(arena, node, "type", types[flags->protocol]) &&
           add_text(arena, config, is_http ? "endpoint" : "grpc_endpoint", endpoint) &&
           add_text(arena, config, "max_in_flight",
                    weir_arena_format(arena, "%zu", flags->replay.in_flight)) &&
           add_text(arena, client, "compression", flags->compression) &&
           add_text(arena, client, "timeout",
                    weir_arena_format(arena, "%" PRIu64 "ns", timeout_ns)) &&
           add_tls(arena, client, flags) && add_headers(arena, client, flags->headers);
}

static weir_status bind_pipeline(weir_blueprint *blueprint, send_flags *flags, const char *endpoint,
                                 weir_error *err)
{
    weir_arena *arena = &blueprint->arena;
    weir_yaml *document;
    WEIR_TRY(weir_yaml_parse(weir_str_of(skeleton), command_line.file, arena, &document, err));
    weir_yaml *pipeline =
        weir_yaml_get(weir_yaml_get(document, "groups")->first, "pipelines")->first;

    weir_registry builtin = weir_builtin_nodes();
    const weir_node_type **types =
        WEIR_ARENA_ARRAY(arena, const weir_node_type *, builtin.count + 1);
    if (types == NULL || !add_exporter(arena, weir_yaml_get(pipeline, "nodes"), flags, endpoint))
        return weir_fail_memory(err);
    memcpy(types, builtin.types, builtin.count * sizeof *types);
    types[builtin.count] = &weir_replay_receiver;

    weir_cpus cpus;
    weir_cpus_detect(&cpus);
    weir_blueprint_options options = {
        .registry = {types, builtin.count + 1},
        .cpus = &cpus,
        .cores = &(weir_core_allocation){.policy = WEIR_CORES_COUNT, .count = 1},
    };
    WEIR_TRY(weir_blueprint_bind(blueprint, document, &options, err));
    *(weir_replay **)blueprint->pipelines[0].components[0].config = &flags->replay;
    return WEIR_OK;
}

static void report(FILE *out, const weir_replay *replay, uint64_t elapsed_ns)
{
    uint64_t records = weir_counter_read(&replay->acked_records);
    fprintf(out,
            "sent %" PRIu64 " requests (%" PRIu64 " records): %" PRIu64 " acked, %" PRIu64
            " nacked, %" PRIu64 " retries; %.0f records/s\n",
            weir_counter_read(&replay->sent), weir_counter_read(&replay->sent_records),
            weir_counter_read(&replay->acked), weir_counter_read(&replay->nacked),
            weir_counter_read(&replay->retried), (double)records * 1e9 / (double)elapsed_ns);
}

/* The core's news, for the main thread to wait on. */
typedef struct signal_box {
    uv_mutex_t lock;
    uv_cond_t changed;
    bool rung;
} signal_box;

static void ring(void *context)
{
    signal_box *box = context;
    uv_mutex_lock(&box->lock);
    box->rung = true;
    uv_cond_signal(&box->changed);
    uv_mutex_unlock(&box->lock);
}

static void wait_a_while(signal_box *box)
{
    uv_mutex_lock(&box->lock);
    if (!box->rung)
        (void)uv_cond_timedwait(&box->changed, &box->lock,
                                PROGRESS_INTERVAL_MS * WEIR_MILLISECOND_NS);
    box->rung = false;
    uv_mutex_unlock(&box->lock);
}

static weir_status run(weir_blueprint *blueprint, weir_replay *replay, weir_error *err)
{
    signal_box box = {PTHREAD_MUTEX_INITIALIZER};
    uv_cond_init(&box.changed);
    replay->on_finished = ring;
    replay->context = &box;
    weir_engine engine;
    weir_engine_init(&engine, ring, &box);

    uint64_t start_ns = uv_hrtime();
    weir_status status = weir_engine_apply(&engine, blueprint, err);
    if (status == WEIR_OK) {
        for (wait_a_while(&box); !atomic_load(&replay->finished); wait_a_while(&box))
            report(stderr, replay, uv_hrtime() - start_ns);
        weir_log_flush();
        report(stdout, replay, uv_hrtime() - start_ns);
        status = replay->status;
        *err = replay->err;
    }
    weir_engine_drain(&engine);
    while (!weir_engine_reap(&engine))
        wait_a_while(&box);
    weir_engine_finish(&engine);
    uv_cond_destroy(&box.changed);
    return status;
}

int weir_send_command(int argc, char **argv)
{
    send_flags flags = {.replay.file = WEIR_ANY_RECORD_FILE};
    const char *endpoint = weir_flags_parse(&usage, argc, argv, &flags).items[0];
    if (flags.replay.generates == (flags.replay.path != NULL))
        return weir_usage_error(&usage, "give either --file or --generate");
    if (flags.replay.passes > 1 && weir_str_is(weir_str_of(flags.replay.path), "-"))
        return weir_usage_error(&usage, "standard input can be read only once; drop --passes");
    for (size_t i = 0; i < flags.headers.count; i++) {
        if (strchr(flags.headers.items[i], ':') == NULL)
            return weir_usage_error(&usage, "write --header as 'Name: value'");
    }

    weir_error err;
    weir_blueprint *blueprint = weir_blueprint_create();
    weir_status status = blueprint != NULL ? bind_pipeline(blueprint, &flags, endpoint, &err)
                                           : weir_fail_memory(&err);
    if (status == WEIR_OK)
        status = run(blueprint, &flags.replay, &err);
    else
        weir_blueprint_destroy(blueprint);
    if (status != WEIR_OK) return weir_command_error(&err);
    return weir_counter_read(&flags.replay.nacked) > 0 ? WEIR_EXIT_FAILURE : 0;
}

/* exporter:file. Cores and signals whose paths come out the same share one file. */
#include "base/map.h"
#include "nodes/common/file_sink.h"
#include "nodes/common/repairs.h"
#include "pdata/record_file.h"

#include <inttypes.h>

typedef struct file_config {
    const char *path;
    weir_record_format format;
    weir_output_options output;
    enum { DURABILITY_SYNC, DURABILITY_WRITE } durability;
} file_config;

static const weir_option options[] = {
    {"path", WEIR_FIELD(STRING, file_config, path), .required = true,
     .help = "The file. It may contain {signal}, {core_id} and {generation}."},
    {"format", WEIR_FIELD(ENUM, file_config, format), .default_text = "otlp_json",
     WEIR_CHOICES({"otlp_json", WEIR_RECORDS_JSON}, {"otlp_proto", WEIR_RECORDS_PROTOBUF}),
     .help = "A request on each line, or in protobuf after its length as four big-endian bytes."},
    {"create_directories", WEIR_FIELD(BOOL, file_config, output.create_directories),
     .default_text = "false", .help = "Make the directories of the path that are missing."},
    {"open_mode", WEIR_FIELD(ENUM, file_config, output.mode), .default_text = "append",
     WEIR_CHOICES({"append", WEIR_OUTPUT_APPEND}, {"truncate", WEIR_OUTPUT_TRUNCATE},
                  {"create_new", WEIR_OUTPUT_CREATE_NEW}),
     .help = "What to do about a file that exists at start."},
    {"durability", WEIR_FIELD(ENUM, file_config, durability), .default_text = "sync_data",
     WEIR_CHOICES({"sync_data", DURABILITY_SYNC}, {"write", DURABILITY_WRITE}),
     .help = "Ack once the data is on disk, or once the operating system has it."},
    {"max_frame_bytes", WEIR_FIELD(SIZE, file_config, output.max_entry_bytes),
     .default_text = "256MiB", .min = "1", .max = "1GiB",
     .help = "Refuse a batch that takes more than this in the file."},
    {"tail_recovery", WEIR_FIELD(ENUM, file_config, output.tail),
     .default_text = "truncate_partial",
     WEIR_CHOICES({"truncate_partial", WEIR_TAIL_CUT}, {"fail", WEIR_TAIL_FAIL}),
     .help = "What to do about a last entry that a crash left unfinished."},
    {0},
};

static const weir_metric metrics[] = {WEIR_REPAIR_METRICS, {0}};

typedef struct open_files {
    pthread_mutex_t lock;
    weir_map by_path; /* Of named_file. */
} open_files;

typedef struct named_file {
    weir_output_file file;
    size_t users;
    char path[];
} named_file;

typedef struct file_state {
    weir_file_sink sinks[WEIR_SIGNAL_COUNT];
} file_state;

static bool skip_placeholder(weir_str *rest, const char *placeholder)
{
    bool found = weir_str_starts_with(*rest, weir_str_of(placeholder));
    if (found) *rest = weir_str_skip(*rest, strlen(placeholder));
    return found;
}

static void expand_path(const weir_node *node, weir_signal signal, weir_writer *path)
{
    weir_str rest = weir_str_of(((const file_config *)node->config)->path);
    while (rest.len > 0) {
        if (skip_placeholder(&rest, "{signal}")) {
            weir_write_text(path, weir_signal_name(signal));
        } else if (skip_placeholder(&rest, "{core_id}")) {
            weir_write_format(path, "%u", node->host->cpu);
        } else if (skip_placeholder(&rest, "{generation}")) {
            weir_write_format(path, "%" PRIu64, node->component->generation);
        } else {
            weir_write_byte(path, rest.ptr[0]);
            rest = weir_str_skip(rest, 1);
        }
    }
}

static named_file *add_file(weir_map *by_path, weir_str path)
{
    named_file *named = weir_alloc_zeroed(by_path->pool, 1, sizeof *named + path.len + 1);
    if (named == NULL) return NULL;
    weir_output_file_init(&named->file, memcpy(named->path, path.ptr, path.len));
    if (weir_map_put(by_path, weir_str_of(named->path), named)) return named;
    weir_free(named);
    return NULL;
}

static weir_output_file *acquire_file(open_files *files, weir_str path)
{
    pthread_mutex_lock(&files->lock);
    named_file *named = weir_map_get(&files->by_path, path);
    if (named == NULL) named = add_file(&files->by_path, path);
    if (named != NULL) named->users++;
    pthread_mutex_unlock(&files->lock);
    return named != NULL ? &named->file : NULL;
}

static void release_file(open_files *files, weir_output_file *file)
{
    named_file *named = WEIR_CONTAINER_OF(file, named_file, file);
    pthread_mutex_lock(&files->lock);
    if (--named->users == 0) {
        weir_map_remove(&files->by_path, weir_str_of(named->path));
        weir_output_file_close(file);
        weir_free(named);
    }
    pthread_mutex_unlock(&files->lock);
}

static weir_status format(const weir_node *node, weir_batch *batch, weir_writer *out,
                          weir_error *err)
{
    const file_config *config = node->config;
    size_t before = out->len;
    weir_repairs repairs = {0};
    WEIR_TRY(weir_record_file_append(out, config->format, batch, &repairs, err));
    weir_count_repairs(node, &repairs);
    if (out->len - before <= config->output.max_entry_bytes) return WEIR_OK;
    return weir_fail(err, WEIR_TOO_LARGE, "the batch takes %zu bytes, more than max_frame_bytes",
                     out->len - before);
}

static weir_status check(weir_component *component, WEIR_UNUSED weir_option_reader *reader,
                         weir_error *err)
{
    file_config *config = component->config;
    if (config->path[0] == '\0') return weir_component_fail(err, component, "path", "is empty");
    config->output.length_prefixed = config->format == WEIR_RECORDS_PROTOBUF;
    component->share_key = "all files";
    return WEIR_OK;
}

static weir_status share(void *shared, weir_pool *pool, WEIR_UNUSED const weir_component *component,
                         WEIR_UNUSED weir_error *err)
{
    *(open_files *)shared = (open_files){PTHREAD_MUTEX_INITIALIZER, weir_map_on(pool)};
    return WEIR_OK;
}

static void unshare_files(void *shared)
{
    weir_map_release(&((open_files *)shared)->by_path);
}

static weir_status start(weir_node *node, weir_error *err)
{
    const file_config *config = node->config;
    file_state *state = node->state;
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        weir_writer path = weir_writer_on(node->pool);
        expand_path(node, signal, &path);
        weir_output_file *file =
            path.failed ? NULL : acquire_file(node->shared, weir_writer_str(&path));
        weir_writer_release(&path);
        if (file == NULL) return weir_fail_memory(err);
        state->sinks[signal] = (weir_file_sink){node, file, &config->output,
                                                config->durability == DURABILITY_SYNC, format};
        weir_file_sink_init(&state->sinks[signal]);
    }
    /* A file that will surely be needed is opened now, so that a wrong path shows at once. */
    if (strstr(config->path, "{signal}") != NULL) return WEIR_OK;
    return weir_output_file_open(state->sinks[0].file, &config->output, err);
}

static void receive(weir_node *node, weir_message message)
{
    weir_file_sink_push(&((file_state *)node->state)->sinks[message.batch->signal], &message);
}

static void stop(weir_node *node)
{
    file_state *state = node->state;
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        if (state->sinks[signal].file != NULL)
            release_file(node->shared, state->sinks[signal].file);
    }
}

const weir_node_type weir_file_exporter = {
    .urn = "urn:otel:exporter:file",
    .summary = "Appends OTLP requests to a file, which `weir send` and `weir query` can read.",
    .options = options,
    .metrics = metrics,
    .config_size = sizeof(file_config),
    .shared_size = sizeof(open_files),
    .state_size = sizeof(file_state),
    .check = check,
    .share = share,
    .unshare = unshare_files,
    .start = start,
    .receive = receive,
    .stop = stop,
};

/* exporter:console */
#include "nodes/common/file_sink.h"
#include "pdata/text.h"

typedef struct console_config {
    weir_text_style style;
} console_config;

static const weir_option options[] = {
    {"format", WEIR_FIELD(ENUM, console_config, style), .default_text = "pretty",
     WEIR_CHOICES({"pretty", WEIR_TEXT_PRETTY}, {"record_json", WEIR_TEXT_JSON}),
     .help = "Indented lines for people, or a JSON object for each record."},
    {"color", WEIR_IGNORED("weir prints plain text")},
    {"unicode", WEIR_IGNORED("weir prints plain text")},
    {"pretty", WEIR_IGNORED("weir has one layout")},
    {"record_json", WEIR_IGNORED("weir has one layout")},
    {0},
};

static weir_status format(const weir_node *node, weir_batch *batch, weir_writer *out,
                          weir_error *err)
{
    return weir_batch_write_text(batch, ((const console_config *)node->config)->style, out, err);
}

static weir_status check(weir_component *component, WEIR_UNUSED weir_option_reader *reader,
                         WEIR_UNUSED weir_error *err)
{
    component->share_key = "standard output";
    return WEIR_OK;
}

static weir_status share(void *shared, WEIR_UNUSED weir_pool *pool,
                         WEIR_UNUSED const weir_component *component, WEIR_UNUSED weir_error *err)
{
    weir_output_file_init(shared, NULL);
    return WEIR_OK;
}

static weir_status start(weir_node *node, WEIR_UNUSED weir_error *err)
{
    weir_file_sink *sink = node->state;
    *sink = (weir_file_sink){node, node->shared, .format = format};
    weir_file_sink_init(sink);
    return WEIR_OK;
}

static void receive(weir_node *node, weir_message message)
{
    weir_file_sink_push(node->state, &message);
}

const weir_node_type weir_console_exporter = {
    .urn = "urn:otel:exporter:console",
    .summary = "Prints a summary of each record on standard output.",
    .options = options,
    .config_size = sizeof(console_config),
    .shared_size = sizeof(weir_output_file),
    .state_size = sizeof(weir_file_sink),
    .check = check,
    .share = share,
    .start = start,
    .receive = receive,
};

#include "nodes/receivers/splunk_hec/config.h"

#include "nodes/common/acks.h"

typedef weir_hec_receiver_config receiver_config;

static const weir_option ack_options[] = {
    {"extension", WEIR_FIELD(STRING, receiver_config, ack_extension_id),
     .help = "The id of an ack extension. A request that names a channel then gets an id at once."},
    {"path", WEIR_FIELD(STRING, receiver_config, ack_path), .default_text = WEIR_HEC_PATH "/ack",
     .check = weir_check_path, .help = "Where senders poll."},
    {"timeout", WEIR_FIELD(DURATION, receiver_config, ack_timeout_ns), .default_text = "5m",
     .min = "1ms", .max = "24h",
     .help = "Give up on data that has an id after this long. The id then stays false."},
    {0},
};

const weir_option weir_hec_receiver_options[] = {
    {"endpoint", WEIR_FIELD(STRING, receiver_config, server.address_text),
     .alias = "listening_addr", .default_text = "127.0.0.1:8088",
     .help = "The address and port to listen on."},
    {"tokens", WEIR_FIELD(STRINGS, receiver_config, tokens),
     .help = "Let in only senders that have one of these tokens. By default, anyone."},
    {"token_scheme", WEIR_FIELD(STRING, receiver_config, token_scheme), .default_text = "Splunk",
     .help = "The word before the token in the Authorization header. A password in Basic "
             "authorization is always read too."},
    {"allow_query_token", WEIR_FIELD(BOOL, receiver_config, allow_query_token),
     .default_text = "false", .help = "Also take a token from ?token=, which proxies may log."},
    {"access_token_passthrough", WEIR_FIELD(BOOL, receiver_config, token_passthrough),
     .default_text = "false",
     .help = "Keep the sender's token in the resource attribute " WEIR_HEC_TOKEN_ATTRIBUTE "."},
    {"ack", .kind = WEIR_OPTION_BLOCK, .table = ack_options, .help = "Indexer acknowledgement."},
    {"ack_extension", WEIR_FIELD(STRING, receiver_config, ack_extension_alias),
     .help = "The same as ack.extension."},
    {"timeout", WEIR_FIELD(DURATION, receiver_config, timeout_ns), .default_text = "30s",
     .min = "1ms", .max = "24h",
     .help = "Answer 503 to a request that has waited this long for its outcome."},
    {"raw_path", WEIR_FIELD(STRING, receiver_config, raw_path), .check = weir_check_path,
     .default_text = WEIR_HEC_PATH "/raw", .help = "Where senders post text."},
    {"health_path", WEIR_FIELD(STRING, receiver_config, health_path), .check = weir_check_path,
     .default_text = WEIR_HEC_PATH "/health", .help = "Where senders ask whether there is room."},
    {"splitting", WEIR_FIELD(ENUM, receiver_config, splitting), .default_text = "line",
     WEIR_CHOICES({"line", WEIR_HEC_SPLIT_LINES}, {"none", WEIR_HEC_SPLIT_NONE}),
     .help = "Whether text gives a record for each line or for each request."},
    {"hec_metadata_to_otel_attrs", WEIR_FIELD(BLOCK, receiver_config, names),
     .table = weir_hec_name_option_table,
     .help = "The resource attributes for an event's metadata."},
    {"max_request_body_size", WEIR_FIELD(SIZE, receiver_config, server.http.max_message_bytes),
     .default_text = "20MiB", .min = "1", .max = "200MiB",
     .help = "The largest body, before and after decompression."},
    {"max_nesting_depth", WEIR_FIELD(COUNT, receiver_config, max_depth), .default_text = "64",
     .min = "1", .max = "128", .help = "How deeply an event's objects and arrays may nest."},
    {WEIR_FIELD(SHARED, receiver_config, server), .table = weir_server_option_table},
    {"auth", WEIR_REFUSED("list the tokens under `tokens`")},
    {"include_metadata", WEIR_IGNORED("header_capture says which headers are kept")},
    {"write_timeout", WEIR_IGNORED("timeout bounds the wait for an answer")},
    {0},
};

weir_status weir_hec_receiver_check(weir_component *component,
                                    WEIR_UNUSED weir_option_reader *reader, weir_error *err)
{
    receiver_config *config = component->config;
    WEIR_TRY(weir_tokens_check(config->tokens, component->spec->config, "tokens", err));

    const char *id = config->ack_extension_id, *alias = config->ack_extension_alias;
    if (id != NULL && alias != NULL && strcmp(id, alias) != 0)
        return weir_component_fail(err, component, "ack_extension",
                                   "differs from ack.extension; keep one of them");
    if (id != NULL || alias != NULL)
        WEIR_TRY(weir_component_extension(component, id != NULL ? "ack.extension" : "ack_extension",
                                          id != NULL ? id : alias, WEIR_ACKS,
                                          &config->ack_extension, err));
    return weir_server_settings_check(&config->server, component->spec->config, "endpoint", err);
}

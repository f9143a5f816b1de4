/* `service.telemetry`: weir's own logs, and where its metrics are scraped. */
#include "config/collector/translator.h"

#define ADMIN_ADDRESS "engine/http_admin/bind_address"
#define NOT_PUSHED "weir does not push its own telemetry"

static const weir_rule log_rules[] = {
    {"level", WEIR_CHOICE("debug info warn error dpanic=error panic=error fatal=error"),
     .to = "engine/telemetry/logs/level"},
    {"encoding", WEIR_CHOICE("console=plain json"), .to = "engine/telemetry/logs/format"},
    {"development", WEIR_PASS},
    {"disable_caller", WEIR_PASS},
    {"disable_stacktrace", WEIR_PASS},
    {"sampling", WEIR_PASS},
    {"output_paths", WEIR_WARN("weir logs to standard error")},
    {"error_output_paths", WEIR_WARN("weir logs to standard error")},
    {"initial_fields", WEIR_WARN("weir's log lines have fixed fields")},
    {"processors", WEIR_WARN(NOT_PUSHED)},
    {0},
};

static void serve_metrics(weir_translator *t, const weir_yaml *prometheus, weir_yaml *to)
{
    const weir_yaml *host = weir_require(t, prometheus, "host");
    const weir_yaml *port = weir_require(t, prometheus, "port");
    if (host == NULL || port == NULL) return;
    if (weir_setting(to, ADMIN_ADDRESS) != NULL) {
        weir_caution(t, prometheus->key_position,
                     "this reader has no effect: weir has one admin port");
        return;
    }
    bool bare_ipv6 = strchr(host->text, ':') != NULL && host->text[0] != '[';
    if (bare_ipv6) host = weir_join(t, weir_make_text(t, "["), host);
    host = weir_join(t, host, weir_make_text(t, bare_ipv6 ? "]:" : ":"));
    weir_put(t, to, ADMIN_ADDRESS, weir_join(t, host, port));
}

static const weir_rule reader_rules[] = {
    {"pull",
     WEIR_FLATTEN(WEIR_RULES(
         {"exporter", WEIR_FLATTEN(WEIR_RULES({"prometheus", WEIR_CALL(serve_metrics)}))}))},
    {"periodic", WEIR_WARN(NOT_PUSHED)},
    {0},
};

static void read_readers(weir_translator *t, const weir_yaml *readers, weir_yaml *to)
{
    if (!weir_expect(t, readers, WEIR_YAML_LIST)) return;
    for (const weir_yaml *reader = readers->first; reader != NULL; reader = reader->next)
        weir_apply_rules(t, reader_rules, reader, to);
}

static const weir_rule metric_rules[] = {
    {"level", WEIR_PASS},
    {"address", .to = ADMIN_ADDRESS},
    {"readers", WEIR_CALL(read_readers)},
    {"views", WEIR_WARN("weir's metrics have names of their own")},
    {0},
};

/* A Collector that was told to serve no metrics opens no port for them. */
static void read_metrics(weir_translator *t, const weir_yaml *metrics, weir_yaml *to)
{
    weir_apply_rules(t, metric_rules, metrics, to);
    if (weir_is_among(weir_setting(metrics, "level"), "none"))
        weir_put_text(t, to, ADMIN_ADDRESS, "off");
}

const weir_rule weir_telemetry_rules[] = {
    {"logs", WEIR_FLATTEN(log_rules)},
    {"metrics", WEIR_CALL(read_metrics)},
    {"traces", WEIR_WARN("weir does not trace itself")},
    {"resource", WEIR_WARN(NOT_PUSHED)},
    {0},
};

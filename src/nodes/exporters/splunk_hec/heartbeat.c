#include "nodes/exporters/splunk_hec/heartbeat.h"

#include "base/json_writer.h"

#include <sys/utsname.h>

#define TEXT_FORMAT "HeartbeatInfo version=" WEIR_VERSION " description=weir os=linux arch=%s"

const weir_option weir_hec_heartbeat_option_table[] = {
    {"interval", WEIR_FIELD(DURATION, weir_hec_heartbeat_settings, interval_ns),
     .default_text = "0", .help = "The time between heartbeats; 0 for none."},
    {"startup", WEIR_FIELD(BOOL, weir_hec_heartbeat_settings, at_startup), .default_text = "false",
     .help = "Send one at each start and reload. A failure is logged, and weir runs regardless."},
    {0},
};

/* By Go's names, as the Collector gives them. */
static const char *architecture_of(const char *machine)
{
    if (strcmp(machine, "x86_64") == 0) return "amd64";
    return strcmp(machine, "aarch64") == 0 ? "arm64" : machine;
}

static void write_event(bool is_raw, weir_writer *out)
{
    struct utsname system = {0};
    uname(&system);
    if (is_raw) {
        weir_write_format(out, TEXT_FORMAT "\n", architecture_of(system.machine));
        return;
    }
    weir_write_format(out,
                      "{\"event\":\"" TEXT_FORMAT "\",\"host\":", architecture_of(system.machine));
    weir_json_write_string(out, weir_str_of(system.nodename));
    weir_write_text(out, ",\"source\":\"otelcol\",\"sourcetype\":\"heartbeat\","
                         "\"index\":\"_internal\"}");
}

static void answered(void *context, const weir_http_result *result)
{
    weir_hec_heartbeat *h = context;
    h->call = NULL;
    weir_hec_reply reply;
    bool is_hec = weir_hec_read_reply(weir_slice_str(result->body), &reply);
    if (h->channels != NULL) weir_hec_receipt_answered(&h->receipt, result, is_hec ? &reply : NULL);

    if (result->fault != WEIR_FAULT_NONE)
        weir_node_log(h->node, WEIR_LOG_WARN, "a heartbeat failed: %s", result->reason);
    else if (result->status / 100 != 2)
        weir_node_log(h->node, WEIR_LOG_WARN, "a heartbeat got HTTP %d %.*s", result->status,
                      WEIR_STR_ARGS(reply.text));
}

static void forget(WEIR_UNUSED weir_hec_receipt *receipt, WEIR_UNUSED const char *failure)
{
}

static weir_status post(weir_hec_heartbeat *h, weir_error *err)
{
    const weir_hec_heartbeat_settings *settings = h->settings;
    weir_header headers[WEIR_HEC_TOKEN_HEADERS + WEIR_HEC_CHANNEL_HEADERS];
    size_t count = settings->header_count;
    memcpy(headers, settings->headers, sizeof settings->headers);
    weir_hec_receipt_cancel(&h->receipt);
    h->receipt = (weir_hec_receipt){.settled = forget};
    if (h->channels != NULL &&
        !weir_hec_receipt_open(h->channels, &h->receipt, headers[0].value, headers, &count))
        return weir_fail_memory(err);

    weir_writer event = weir_writer_on(h->node->pool);
    write_event(settings->is_raw, &event);
    weir_slice body;
    WEIR_TRY(weir_writer_finish(&event, &body, err));
    weir_http_call_config call = {
        .target = settings->target,
        .content_type = "application/json",
        .headers = {headers, count},
        .body = &body,
        .body_count = 1,
        .timeout_ns = settings->timeout_ns,
        .on_done = answered,
        .context = h,
    };
    weir_status status = weir_http_client_call(h->client, &call, &h->call, err);
    weir_slice_release(&body);
    return status;
}

static void beat(weir_timer *timer)
{
    weir_hec_heartbeat *h = WEIR_CONTAINER_OF(timer, weir_hec_heartbeat, timer);
    if (h->node->draining) return;
    if (h->settings->interval_ns > 0)
        weir_node_after(h->node, timer, h->settings->interval_ns, beat);
    weir_error err;
    if (h->call != NULL || post(h, &err) == WEIR_OK) return;
    weir_hec_receipt_cancel(&h->receipt); /* The channel's other ids would wait for its answer. */
    weir_node_log(h->node, WEIR_LOG_WARN, "a heartbeat failed: %s", err.message);
}

void weir_hec_heartbeat_start(weir_hec_heartbeat *h)
{
    const weir_hec_heartbeat_settings *settings = h->settings;
    if (settings->at_startup || settings->interval_ns > 0)
        weir_node_after(h->node, &h->timer, settings->at_startup ? 0 : settings->interval_ns, beat);
}

void weir_hec_heartbeat_stop(weir_hec_heartbeat *h)
{
    weir_timer_stop(&h->timer);
    if (h->call != NULL) weir_http_call_cancel(h->call);
    h->call = NULL;
    weir_hec_receipt_cancel(&h->receipt);
}

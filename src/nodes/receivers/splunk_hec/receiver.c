/* receiver:splunk_hec. A sender learns of delivery in one of two ways: it gets an id at once and
 * polls for it, or its request stays open until the outcome is known. */
#include "nodes/receivers/splunk_hec/head.h"

#include <stdio.h>

typedef weir_hec_receiver_config receiver_config;

enum { METRIC_BAD_REQUESTS, METRIC_UNAUTHORIZED, METRIC_BUSY, METRIC_REPAIRED, METRIC_NEVER_TRUE };

static const weir_metric metrics[] = {
    [METRIC_BAD_REQUESTS] = {"hec_bad_requests", "Requests refused for what they held."},
    [METRIC_UNAUTHORIZED] = {"hec_unauthorized_requests", "Requests refused for their token."},
    [METRIC_BUSY] = {"hec_busy_requests", "Requests that were told to try again."},
    [METRIC_REPAIRED] = {"hec_repaired_requests", "Requests with bytes that were not UTF-8."},
    [METRIC_NEVER_TRUE] = {"hec_undelivered_ids", "Ack ids whose data was not delivered."},
    {0},
};

typedef struct receiver_state {
    weir_server server;
    weir_link exchanges;
    weir_node *extension; /* These two are NULL without one. */
    const weir_acks *acks;
} receiver_state;

typedef struct part {
    weir_waiter waiter;
    struct exchange *exchange;
} part;

/* One POST, from its head until it is answered and the outcome of its data is known. */
typedef struct exchange {
    weir_node *node;
    weir_http_request *request; /* NULL once it is answered. */
    weir_link link;
    weir_hec_route route;
    weir_arena arena;
    weir_hec_head head;

    part logs, metrics;
    int waiting;
    weir_outcome outcome;
    weir_hec_reply reply;          /* What to say if the data is delivered, */
    char reason[WEIR_REASON_SIZE]; /* and why, if that is no success. */
} exchange;

/* ---- Answers ---- */

static void send_json(weir_http_request *request, int status, weir_headers headers,
                      weir_writer *json)
{
    weir_http_response response = {status, "application/json", headers};
    if (weir_writer_finish(json, &response.body, NULL) != WEIR_OK) response.status = 503;
    weir_http_respond(request, &response);
    weir_slice_release(&response.body);
}

/* Clients match on Splunk's exact texts, so the cause of a refusal goes into a header. */
static void answer(weir_node *node, weir_http_request *request, int status,
                   const weir_hec_reply *reply, const char *reason, uint64_t retry_after_ns)
{
    weir_header headers[2];
    size_t count = 0;
    char printable[WEIR_REASON_SIZE], seconds[sizeof "18446744074"];
    if (status != 200) {
        snprintf(printable, sizeof printable, "%s", reason);
        for (char *at = printable; *at != '\0'; at++)
            if (*at < ' ' || *at > '~') *at = '?';
        headers[count++] =
            (weir_header){WEIR_STR("x-weir-reason"), weir_str_trim(weir_str_of(printable))};
    }
    if (status == 503) {
        uint64_t whole = WEIR_MAX(retry_after_ns, 1) - 1;
        snprintf(seconds, sizeof seconds, "%u",
                 (unsigned)WEIR_MIN(whole / WEIR_SECOND_NS + 1, 3600));
        headers[count++] = (weir_header){WEIR_STR("retry-after"), weir_str_of(seconds)};
    }
    weir_writer json = weir_writer_on(node->pool);
    weir_hec_write_reply(&json, reply);
    send_json(request, status, (weir_headers){headers, count}, &json);
}

static weir_hec_reply reply_of(weir_hec_code code)
{
    return (weir_hec_reply){.code = code, .text = weir_str_of(weir_hec_text(code))};
}

static void count_refusal(weir_node *node, int status, const char *reason)
{
    size_t metric = status == 503                    ? METRIC_BUSY
                    : status == 401 || status == 403 ? METRIC_UNAUTHORIZED
                                                     : METRIC_BAD_REQUESTS;
    weir_counter_add(weir_node_metric(node, metric), 1);
    weir_node_log(node, WEIR_LOG_WARN, "answered %d: %s", status, reason);
}

static void refuse(weir_node *node, weir_http_request *request, weir_hec_code code,
                   const char *reason)
{
    weir_hec_reply reply = reply_of(code);
    count_refusal(node, weir_hec_http_status(code), reason);
    answer(node, request, weir_hec_http_status(code), &reply, reason, 0);
}

/* Where Splunk has no code of its own, it gives the HTTP status as the code. */
static void refuse_as_http(weir_node *node, weir_http_request *request, int status,
                           const char *reason)
{
    weir_hec_reply reply = {.code = status, .text = weir_str_of(reason)};
    count_refusal(node, status, reason);
    answer(node, request, status, &reply, reason, 0);
}

/* ---- Exchanges ---- */

static void destroy(exchange *x)
{
    receiver_state *state = x->node->state;
    if (x->reply.has_ack_id)
        state->acks->end(state->extension, x->head.partition, x->reply.ack_id,
                         x->waiting == 0 && x->outcome.verdict == WEIR_ACK);
    weir_waiter_cancel(&x->logs.waiter);
    weir_waiter_cancel(&x->metrics.waiter);
    weir_list_remove(&x->link);
    weir_arena_release(&x->arena);
    weir_free(x);
}

static void answer_with_outcome(exchange *x)
{
    const weir_outcome *outcome = &x->outcome;
    bool delivered = outcome->verdict == WEIR_ACK;
    weir_hec_reply reply = delivered                            ? x->reply
                           : outcome->verdict == WEIR_RETRYABLE ? reply_of(WEIR_HEC_BUSY)
                                                                : reply_of(WEIR_HEC_INVALID_FORMAT);
    const char *reason = delivered ? x->reason : outcome->reason;
    int status = weir_hec_http_status((weir_hec_code)reply.code);
    if (status != 200) count_refusal(x->node, status, reason);
    answer(x->node, x->request, status, &reply, reason, outcome->retry_after_ns);
    x->request = NULL;
}

static void conclude(exchange *x)
{
    if (x->request != NULL) {
        answer_with_outcome(x);
    } else if (x->outcome.verdict != WEIR_ACK) {
        weir_counter_add(weir_node_metric(x->node, METRIC_NEVER_TRUE), 1);
        weir_node_log(x->node, WEIR_LOG_WARN, "an ack id will stay false: %s", x->outcome.reason);
    }
    destroy(x);
}

static void part_settled(weir_waiter *waiter, const weir_outcome *outcome)
{
    exchange *x = WEIR_CONTAINER_OF(waiter, part, waiter)->exchange;
    weir_outcome_add(&x->outcome, outcome);
    if (--x->waiting == 0) conclude(x);
}

/* Takes `batch`, which may be NULL. Nothing is sent once the request has failed. */
static void submit(exchange *x, part *p, weir_batch *batch, const weir_origin *origin)
{
    if (batch == NULL || x->outcome.verdict != WEIR_ACK) {
        weir_batch_unref(batch);
        return;
    }
    *p = (part){.waiter.answer = part_settled, .exchange = x};
    if (weir_node_submit(x->node, batch, origin, &p->waiter))
        x->waiting++;
    else
        x->outcome = weir_nack_for(WEIR_CAUSE_FULL, "out of memory");
}

/* A request with a bad event gets no id, which would seem to cover the events that were dropped.
 * It waits instead, since its answer says that the events before the bad one were delivered. */
static void send_on(exchange *x, const weir_hec_decoded *decoded)
{
    weir_node *node = x->node;
    const receiver_config *config = node->config;
    receiver_state *state = node->state;
    weir_error err;
    if (x->head.has_channel && decoded->code == WEIR_HEC_SUCCESS) {
        weir_status status =
            state->acks->begin(state->extension, x->head.partition, &x->reply.ack_id, &err);
        x->reply.has_ack_id = status == WEIR_OK;
        if (status != WEIR_OK) x->outcome = weir_nack_of(status, &err);
    }

    weir_origin origin = {
        .deadline_ns = weir_node_now(node) +
                       (x->reply.has_ack_id ? config->ack_timeout_ns : config->timeout_ns),
        .sender = weir_node_sender(node, x->head.token),
    };
    if (!weir_capture_headers(node, x->request->headers, (weir_headers){0}, &origin.headers))
        x->outcome = weir_nack_for(WEIR_CAUSE_FULL, "out of memory");
    submit(x, &x->logs, decoded->logs, &origin);
    submit(x, &x->metrics, decoded->metrics, &origin);
    weir_captured_unref(origin.headers);

    if (x->waiting == 0)
        conclude(x);
    else if (x->reply.has_ack_id)
        answer_with_outcome(x);
}

static void take_events(exchange *x, weir_str body)
{
    weir_node *node = x->node;
    const receiver_config *config = node->config;
    weir_hec_decoded decoded;
    weir_error err;
    weir_status status =
        x->route == WEIR_HEC_ROUTE_EVENTS
            ? weir_hec_decode_events(body, &x->head.decoding, node->pool, &decoded, &err)
            : weir_hec_decode_raw(body, config->splitting == WEIR_HEC_SPLIT_LINES,
                                  &x->head.decoding, node->pool, &decoded, &err);
    if (status != WEIR_OK) {
        if (status == WEIR_TOO_LARGE)
            refuse_as_http(node, x->request, 413, err.message);
        else
            refuse(node, x->request, WEIR_HEC_BUSY, err.message);
        destroy(x);
        return;
    }
    weir_counter_add(weir_node_metric(node, METRIC_REPAIRED), decoded.repaired);
    x->reply = reply_of(decoded.code);
    if (decoded.code != WEIR_HEC_SUCCESS) {
        x->reply.has_invalid_event = decoded.code != WEIR_HEC_NO_DATA;
        x->reply.invalid_event = decoded.events;
        snprintf(x->reason, sizeof x->reason, "%.*s", (int)sizeof x->reason - 1, err.message);
    }
    send_on(x, &decoded);
}

static void take_poll(exchange *x, weir_str body)
{
    receiver_state *state = x->node->state;
    weir_hec_acks poll;
    weir_error err;
    weir_status status = weir_hec_read_poll(body, &x->arena, &poll, &err);

    /* Asking forgets an id, so the room to tell of it comes first. */
    weir_writer json = weir_writer_on(x->node->pool);
    size_t room = (poll.count + 2) * sizeof "\"18446744073709551615\":false,";
    if (status == WEIR_OK && weir_writer_reserve(&json, room) == NULL)
        status = weir_fail_memory(&err);
    if (status == WEIR_OK) {
        for (size_t i = 0; i < poll.count; i++)
            poll.items[i].done =
                state->acks->query(state->extension, x->head.partition, poll.items[i].id);
        weir_hec_write_answer(&json, poll);
        send_json(x->request, 200, (weir_headers){0}, &json);
    } else {
        refuse(x->node, x->request,
               status == WEIR_INVALID ? WEIR_HEC_INVALID_FORMAT : WEIR_HEC_BUSY, err.message);
    }
    destroy(x);
}

static void on_message(void *context, WEIR_UNUSED weir_http_request *request, weir_slice *message)
{
    exchange *x = context;
    if (x->route == WEIR_HEC_ROUTE_ACK)
        take_poll(x, weir_slice_str(*message));
    else
        take_events(x, weir_slice_str(*message));
}

static void on_refused(void *context, weir_http_request *request, const weir_refusal *refusal)
{
    exchange *x = context;
    /* Vector takes a poll's 4xx to mean that acks are off, and counts the data as delivered. */
    int status = x->route == WEIR_HEC_ROUTE_ACK ? 503 : refusal->http_status;
    if (status == 503) {
        weir_hec_reply busy = reply_of(WEIR_HEC_BUSY);
        count_refusal(x->node, status, refusal->message);
        answer(x->node, request, status, &busy, refusal->message,
               weir_refusal_delay_ns(x->node, refusal));
    } else if (status == 400) {
        refuse(x->node, request, WEIR_HEC_INVALID_FORMAT, refusal->message);
    } else {
        refuse_as_http(x->node, request, status, refusal->message);
    }
    destroy(x);
}

static void on_gone(void *context)
{
    destroy(context);
}

static void accept_post(weir_node *node, weir_http_request *request, weir_hec_route route)
{
    static const weir_request_handler handler = {on_message, on_refused, on_gone};
    exchange *x = WEIR_NEW(node->pool, exchange);
    if (x == NULL) {
        refuse(node, request, WEIR_HEC_BUSY, "out of memory");
        return;
    }
    x->node = node;
    x->request = request;
    x->route = route;
    x->arena = weir_arena_on(node->pool);
    weir_list_append(&((receiver_state *)node->state)->exchanges, &x->link);

    weir_error err;
    weir_hec_code code =
        weir_hec_read_head(node->config, request, route, &x->arena, &x->head, &err);
    if (code == WEIR_HEC_SUCCESS) {
        weir_http_accept(request, &handler, x);
    } else {
        refuse(node, request, code, err.message);
        destroy(x);
    }
}

/* ---- Routes ---- */

static void report_health(weir_node *node, weir_http_request *request)
{
    const receiver_state *state = node->state;
    weir_hec_code code = WEIR_HEC_HEALTHY;
    if (node->draining || !weir_node_can_admit(node))
        code = WEIR_HEC_QUEUES_FULL;
    else if (state->acks != NULL && !state->acks->has_room(state->extension))
        code = WEIR_HEC_ACKS_UNAVAILABLE;
    weir_hec_reply reply = reply_of(code);
    answer(node, request, weir_hec_http_status(code), &reply,
           node->draining ? "shutting down" : "the destinations are not keeping up", 0);
}

/* Docker's log driver starts no container unless OPTIONS gets 200, without a token. */
static void report_methods(weir_node *node, weir_http_request *request, const char *methods)
{
    weir_header allow = {WEIR_STR("allow"), weir_str_of(methods)};
    if (weir_str_is(request->method, "OPTIONS")) {
        weir_http_respond(request, &(weir_http_response){.status = 200, .headers = {&allow, 1}});
        return;
    }
    weir_writer json = weir_writer_on(node->pool);
    weir_hec_write_reply(&json, &(weir_hec_reply){405, WEIR_STR("Method not allowed")});
    send_json(request, 405, (weir_headers){&allow, 1}, &json);
}

static void on_request(weir_server *server, weir_http_request *request)
{
    weir_node *node = server->node;
    weir_hec_route route = weir_hec_route_of(node->config, request->path);
    if (route == WEIR_HEC_ROUTE_NONE)
        refuse_as_http(node, request, 404, "No such path; post events to " WEIR_HEC_PATH "/event");
    else if (route != WEIR_HEC_ROUTE_HEALTH && weir_str_is(request->method, "POST"))
        accept_post(node, request, route);
    else if (route != WEIR_HEC_ROUTE_HEALTH)
        report_methods(node, request, "POST,OPTIONS");
    else if (weir_str_is(request->method, "GET") || weir_str_is(request->method, "HEAD"))
        report_health(node, request);
    else
        report_methods(node, request, "GET,HEAD,OPTIONS");
}

/* Polls pass under backpressure, or senders would send again what was already delivered. */
static bool has_room(weir_server *server, const weir_http_request *request)
{
    return weir_node_has_room(server->node) ||
           weir_hec_route_of(server->node->config, request->path) == WEIR_HEC_ROUTE_ACK;
}

/* ---- The node ---- */

static weir_status start(weir_node *node, weir_error *err)
{
    const receiver_config *config = node->config;
    receiver_state *state = node->state;
    weir_list_init(&state->exchanges);
    if (config->ack_extension != NULL) {
        state->extension = weir_node_of(node, config->ack_extension);
        state->acks = config->ack_extension->type->interface;
    }
    state->server = (weir_server){.on_request = on_request, .has_room = has_room};
    return weir_server_start(&state->server, node, &config->server, err);
}

static void drain(weir_node *node)
{
    weir_server_drain(&((receiver_state *)node->state)->server);
}

static bool busy(const weir_node *node)
{
    return weir_server_busy(&((const receiver_state *)node->state)->server);
}

static void stop(weir_node *node)
{
    receiver_state *state = node->state;
    weir_server_stop(&state->server);
    WEIR_LIST_EACH (link, &state->exchanges)
        destroy(WEIR_CONTAINER_OF(link, exchange, link));
}

const weir_node_type weir_splunk_hec_receiver = {
    .urn = "urn:otel:receiver:splunk_hec",
    .summary = "Takes logs and metrics from clients of Splunk's HTTP Event Collector.",
    .options = weir_hec_receiver_options,
    .metrics = metrics,
    .config_size = sizeof(receiver_config),
    .state_size = sizeof(receiver_state),
    .check = weir_hec_receiver_check,
    .start = start,
    .drain = drain,
    .busy = busy,
    .stop = stop,
};

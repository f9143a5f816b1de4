/* processor:fanout. Every destination gets a reference to the same batch.
 *
 * A destination and its fallbacks form a *route*, which ends when one of them has taken the batch
 * or all have failed. Each try is a root ticket of its own, so that it can time out by itself and
 * an unawaited one can outlive the sender's answer. The sender's ticket settles when the awaited
 * routes have ended. */
#include "engine/resend.h"

#include <stdio.h>

enum { MAX_DESTINATIONS = 64 };

typedef struct destination_options {
    const char *port, *fallback_for;
    bool primary;
    uint64_t timeout_ns;
} destination_options;

typedef struct destination {
    size_t port;
    uint64_t timeout_ns;
    const struct destination *fallback;
} destination;

typedef struct fanout_config {
    WEIR_LIST_OF(destination_options) written;
    enum { PARALLEL, SEQUENTIAL } mode;
    enum { AWAIT_ALL, AWAIT_PRIMARY, AWAIT_NONE } await;
    size_t max_in_flight;
    size_t unawaited_budget_bytes;

    destination destinations[MAX_DESTINATIONS];
    /* The first destination of each route. The awaited routes come first. */
    const destination *routes[MAX_DESTINATIONS];
    size_t route_count, awaited_count;
} fanout_config;

static const weir_option destination_table[] = {
    {"port", WEIR_FIELD(STRING, destination_options, port), .required = true,
     .help = "One of the node's outputs."},
    {"primary", WEIR_FIELD(BOOL, destination_options, primary), .default_text = "false",
     .help = "The one that `await_ack: primary` waits for. By default, the first."},
    {"timeout", WEIR_FIELD(DURATION, destination_options, timeout_ns), .min = "1ms",
     .help = "Count the destination as failed after this long."},
    {"fallback_for", WEIR_FIELD(STRING, destination_options, fallback_for),
     .help = "Send here only what the destination with this port fails to take."},
    {0},
};

static const weir_option options[] = {
    {"destinations", WEIR_FIELD(BLOCKS, fanout_config, written), .table = destination_table,
     .required = true, .help = "From 1 to 64."},
    {"mode", WEIR_FIELD(ENUM, fanout_config, mode), .default_text = "parallel",
     WEIR_CHOICES({"parallel", PARALLEL}, {"sequential", SEQUENTIAL}),
     .help = "Send to all at once, or to each after the one before, the awaited ones first."},
    {"await_ack", WEIR_FIELD(ENUM, fanout_config, await), .default_text = "all",
     WEIR_CHOICES({"all", AWAIT_ALL}, {"primary", AWAIT_PRIMARY}, {"none", AWAIT_NONE}),
     .help = "Which destinations a sender waits for. What the others fail to take is lost."},
    {"max_inflight", WEIR_FIELD(COUNT, fanout_config, max_in_flight), .default_text = "10000",
     .help = "Take no new batches on a core while this many are awaited. 0 is no limit."},
    {"unawaited_budget", WEIR_FIELD(SIZE, fanout_config, unawaited_budget_bytes),
     .default_text = "16MiB", .min = "1",
     .help =
         "The bytes that each unawaited destination may have outstanding on a core. Past that, or "
         "when the byte budget runs low, its copies are dropped and counted."},
    {"timeout_check_interval", WEIR_IGNORED("weir's timeouts are exact")},
    {0},
};

enum { METRIC_FALLBACKS, METRIC_LOST };

static const weir_metric metrics[] = {
    [METRIC_FALLBACKS] = {"fallbacks", "Batches sent to a fallback."},
    [METRIC_LOST] = {"unawaited_records_lost",
                     "Records that an unawaited destination failed or had no room for."},
    {0},
};

typedef struct fanout_state {
    size_t awaited;
    size_t unawaited_total_bytes;
    size_t unawaited_bytes[MAX_DESTINATIONS]; /* By route. */
} fanout_state;

typedef struct fan fan;

typedef struct route {
    fan *fan;
    const destination *trying;
    bool met_outage; /* One of its destinations has failed as retryable. */
    weir_waiter waiter;
} route;

/* One batch on its way to all destinations. */
struct fan {
    weir_node *node;
    weir_batch *batch;
    weir_ticket *ticket; /* The sender's, until it is answered. */
    weir_origin origin;
    weir_outcome outcome;
    weir_port_set acked;
    size_t started, running, awaited_left, copies;
    route routes[];
};

static const fanout_config *config_of(const fan *f)
{
    return f->node->config;
}

static bool is_awaited(const route *r)
{
    return (size_t)(r - r->fan->routes) < config_of(r->fan)->awaited_count;
}

static void count_awaited(weir_node *node, int change)
{
    fanout_state *state = node->state;
    size_t most = ((const fanout_config *)node->config)->max_in_flight;
    state->awaited += change;
    node->paused = most > 0 && state->awaited >= most;
}

static void charge(const route *r, int sign)
{
    fanout_state *state = r->fan->node->state;
    state->unawaited_bytes[r - r->fan->routes] += sign * r->fan->batch->bytes;
    state->unawaited_total_bytes += sign * r->fan->batch->bytes;
}

/* Unawaited copies together stay within a quarter of the core's budget, so that they cannot keep
 * the receivers from admitting what the other destinations could take. */
static bool has_budget(const route *r)
{
    const weir_node *node = r->fan->node;
    const fanout_state *state = node->state;
    size_t used = state->unawaited_bytes[r - r->fan->routes], bytes = r->fan->batch->bytes;
    size_t core_budget = node->pool->budget_bytes;
    return used == 0 ||
           (used + bytes <= config_of(r->fan)->unawaited_budget_bytes &&
            (core_budget == 0 || state->unawaited_total_bytes + bytes <= core_budget / 4));
}

static void end_route(route *r, const weir_outcome *outcome)
{
    fan *f = r->fan;
    f->running--;
    if (outcome->verdict == WEIR_ACK)
        weir_port_set_add(&f->acked, config_of(f)->routes[r - f->routes]->port);
    if (is_awaited(r)) {
        weir_outcome_add(&f->outcome, outcome);
        f->awaited_left--;
        return;
    }
    charge(r, -1);
    if (outcome->verdict != WEIR_ACK) {
        uint64_t lost = outcome->verdict == WEIR_PARTIAL ? outcome->rejected : f->batch->records;
        weir_counter_add(weir_node_metric(f->node, METRIC_LOST), lost);
    }
}

static void try_destination(route *r)
{
    fan *f = r->fan;
    weir_node *node = f->node;
    weir_origin origin = is_awaited(r) ? f->origin : (weir_origin){WEIR_NEVER, f->origin.headers};
    if (r->trying->timeout_ns > 0)
        origin.deadline_ns = WEIR_MIN(origin.deadline_ns,
                                      weir_time_after(weir_node_now(node), r->trying->timeout_ns));

    r->waiter.serves = is_awaited(r) ? f->ticket : NULL;
    weir_message copy = {f->batch,
                         weir_ticket_open(node->ledger, &origin, f->batch->items, &r->waiter)};
    if (copy.ticket == NULL) {
        weir_outcome outcome = weir_nack_for(WEIR_CAUSE_FULL, "out of memory");
        end_route(r, &outcome);
        return;
    }
    weir_batch_ref(copy.batch);
    if (f->copies++ > 0) weir_node_tally(node, WEIR_CREATED, f->batch->signal, f->batch->records);

    /* Waiting for room would hold up what a fallback, or the other destinations, could take. */
    bool may_hold_back = is_awaited(r) && r->trying->fallback == NULL;
    (may_hold_back ? weir_node_send : weir_node_send_unpaced)(node, r->trying->port, &copy);
}

static void start_route(route *r)
{
    fan *f = r->fan;
    r->trying = config_of(f)->routes[r - f->routes];
    bool has_room = is_awaited(r) || has_budget(r);
    f->running++;
    if (!is_awaited(r)) charge(r, 1);

    if (weir_port_set_has(&f->acked, r->trying->port))
        end_route(r, &weir_acked); /* It took this batch before the sender's retry. */
    else if (!has_room)
        end_route(r, &(weir_outcome){WEIR_RETRYABLE, WEIR_CAUSE_FULL});
    else
        try_destination(r);
}

/* Every event ends here, and `f` may be gone afterwards. */
static void proceed(fan *f)
{
    const fanout_config *config = config_of(f);
    while (f->started < config->route_count && (config->mode == PARALLEL || f->running == 0)) {
        /* Only a retryable failure cuts the sequence short: only then is the batch resent. */
        if (config->mode == SEQUENTIAL && f->outcome.verdict == WEIR_RETRYABLE) {
            f->started = config->route_count;
            f->awaited_left = 0;
        } else {
            start_route(&f->routes[f->started++]);
        }
    }
    if (f->ticket != NULL && f->awaited_left == 0) {
        if (f->outcome.verdict == WEIR_RETRYABLE)
            weir_resend_remember(f->node, (weir_message){f->batch, f->ticket}, &f->acked);
        weir_ticket_settle(&f->ticket, &f->outcome);
        count_awaited(f->node, -1);
    }
    if (f->running > 0) return;
    if (f->copies == 0)
        weir_node_tally(f->node, f->outcome.verdict == WEIR_ACK ? WEIR_FILTERED : WEIR_REFUSED,
                        f->batch->signal, f->batch->records);
    weir_captured_unref(f->origin.headers);
    weir_batch_unref(f->batch);
    weir_free(f);
}

static void answered(weir_waiter *waiter, const weir_outcome *outcome)
{
    route *r = WEIR_CONTAINER_OF(waiter, route, waiter);
    fan *f = r->fan;
    r->met_outage |= outcome->verdict == WEIR_RETRYABLE;
    if (outcome->verdict >= WEIR_PERMANENT && r->trying->fallback != NULL) {
        weir_counter_add(weir_node_metric(f->node, METRIC_FALLBACKS), 1);
        r->trying = r->trying->fallback;
        try_destination(r);
    } else if (outcome->verdict == WEIR_PERMANENT && r->met_outage) {
        /* The one that is down may yet take it, so the sender or a disk buffer must keep it. */
        weir_outcome outage = weir_nack(
            WEIR_RETRYABLE, "a destination is down, and its fallback refused: %s", outcome->reason);
        end_route(r, &outage);
    } else {
        end_route(r, outcome);
    }
    proceed(f);
}

static void receive(weir_node *node, weir_message message)
{
    const fanout_config *config = node->config;
    fan *f = weir_alloc(node->pool, sizeof *f + config->route_count * sizeof(route));
    if (f == NULL) {
        weir_node_fail_memory(node, &message);
        return;
    }
    *f = (fan){node,
               message.batch,
               message.ticket,
               *weir_ticket_origin(message.ticket),
               .acked = weir_resend_recall(node, message),
               .awaited_left = config->awaited_count};
    weir_captured_ref(f->origin.headers);
    for (size_t i = 0; i < config->route_count; i++)
        f->routes[i] = (route){f, .waiter.answer = answered};
    count_awaited(node, 1);
    proceed(f);
}

/* ---- Checking ---- */

static size_t index_of(const fanout_config *config, const char *port)
{
    size_t i = 0;
    while (i < config->written.count && strcmp(config->written.items[i].port, port) != 0)
        i++;
    return i;
}

static weir_status check_destination(weir_component *component, size_t i, weir_error *err)
{
    fanout_config *config = component->config;
    const destination_options *written = &config->written.items[i];
    char key[48];
    snprintf(key, sizeof key, "destinations.%zu.port", i);
    if (index_of(config, written->port) != i)
        return weir_component_fail(err, component, key, "is listed twice");
    WEIR_TRY(weir_component_need_port(component, key, written->port, &config->destinations[i].port,
                                      err));
    config->destinations[i].timeout_ns = written->timeout_ns;
    if (written->fallback_for == NULL) return WEIR_OK;

    snprintf(key, sizeof key, "destinations.%zu.fallback_for", i);
    size_t backed = index_of(config, written->fallback_for);
    if (backed == config->written.count)
        return weir_component_fail(err, component, key, "no destination has the port '%s'",
                                   written->fallback_for);
    if (written->primary)
        return weir_component_fail(err, component, key, "the primary cannot be a fallback");
    if (config->destinations[backed].fallback != NULL)
        return weir_component_fail(err, component, key,
                                   "'%s' already has a fallback; name that one here",
                                   written->fallback_for);
    config->destinations[backed].fallback = &config->destinations[i];
    return WEIR_OK;
}

static weir_status check(weir_component *component, WEIR_UNUSED weir_option_reader *reader,
                         weir_error *err)
{
    fanout_config *config = component->config;
    size_t count = config->written.count, primaries = 0, reachable = 0;
    if (count == 0 || count > MAX_DESTINATIONS)
        return weir_component_fail(err, component, "destinations", "must list from 1 to %d",
                                   MAX_DESTINATIONS);
    for (size_t i = 0; i < count; i++)
        WEIR_TRY(check_destination(component, i, err));

    for (size_t i = 0; i < count; i++) {
        if (config->written.items[i].fallback_for != NULL) continue;
        size_t at = config->route_count++;
        primaries += config->written.items[i].primary;
        for (; at > 0 && config->written.items[i].primary && config->await == AWAIT_PRIMARY; at--)
            config->routes[at] = config->routes[at - 1];
        config->routes[at] = &config->destinations[i];
        for (const destination *d = config->routes[at]; d != NULL; d = d->fallback)
            reachable++;
    }
    if (primaries > 1)
        return weir_component_fail(err, component, "destinations", "only one can be primary");
    if (reachable < count)
        return weir_component_fail(err, component, "destinations", "the fallbacks form a circle");
    config->awaited_count =
        config->await == AWAIT_ALL ? config->route_count : config->await == AWAIT_PRIMARY;
    return WEIR_OK;
}

const weir_node_type weir_fanout_processor = {
    .urn = "urn:otel:processor:fanout",
    .summary = "Sends each batch to several ports, with fallbacks and timeouts.",
    .options = options,
    .metrics = metrics,
    .config_size = sizeof(fanout_config),
    .state_size = sizeof(fanout_state),
    .check = check,
    .receive = receive,
};

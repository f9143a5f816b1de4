/* Runs a program's callbacks as a node. Tickets stay on this side: the program holds only handles,
 * all of them listed here, so whatever it forgets is nacked when the node stops. */
#include "api/node.h"

typedef struct custom_type {
    weir_node_type base;
    libweir_node_type calls;
    weir_option options[LIBWEIR_MAX_KEYS + 1];
} custom_type;

typedef struct custom_config {
    const char *values[LIBWEIR_MAX_KEYS];
} custom_config;

typedef struct custom_state {
    void *own; /* The program's. */
    bool started;
    weir_link held;
    size_t held_count;
} custom_state;

struct libweir_message {
    weir_node *node;
    weir_message message;
    weir_link link;
};

static const custom_type *type_of(const weir_node *node)
{
    return WEIR_CONTAINER_OF(node->component->type, const custom_type, base);
}

/* ---- What the program calls ---- */

libweir_pool *libweir_node_pool(const libweir_node *node)
{
    return (libweir_pool *)((const weir_node *)node)->pool;
}

const char *libweir_node_setting(const libweir_node *node, const char *key)
{
    const weir_node *own = (const weir_node *)node;
    const weir_option *options = type_of(own)->options;
    for (size_t i = 0; options[i].name != NULL; i++) {
        if (strcmp(options[i].name, key) == 0)
            return ((const custom_config *)own->config)->values[i];
    }
    return NULL;
}

void libweir_node_wake(libweir_node *node)
{
    weir_node_wake((weir_node *)node);
}

typedef struct submission {
    weir_waiter waiter;
    libweir_answer *answer;
    void *context;
} submission;

static void answered(weir_waiter *waiter, const weir_outcome *outcome)
{
    submission *s = WEIR_CONTAINER_OF(waiter, submission, waiter);
    libweir_outcome told = weir_public_outcome(outcome);
    s->answer(s->context, &told);
    weir_free(s);
}

weir_status weir_node_admit(const weir_node *node, size_t bytes, weir_error *err)
{
    if (!weir_node_has_room(node)) return weir_fail(err, WEIR_FULL, "the pipeline is full");
    if (!weir_pool_has_room(node->pool, bytes))
        return weir_fail(err, WEIR_FULL, "the memory budget is used up");
    return WEIR_OK;
}

weir_status weir_node_submit_for(weir_node *node, weir_batch *batch, uint32_t timeout_ms,
                                 libweir_answer *answer, void *context, weir_error *err)
{
    submission *s = weir_alloc(node->pool, sizeof *s);
    if (s == NULL) return weir_fail_memory(err);
    *s = (submission){{.answer = answered}, answer, context};
    weir_origin origin = {
        .deadline_ns = weir_time_after(weir_node_now(node), timeout_ms * WEIR_MILLISECOND_NS),
        .sender = weir_node_sender(node, (weir_str){0}),
    };
    if (weir_node_submit(node, weir_batch_ref(batch), &origin, &s->waiter)) return WEIR_OK;
    weir_free(s);
    return weir_fail_memory(err);
}

static weir_status check_submission(const weir_node *node, const weir_batch *batch, weir_error *err)
{
    if (node->component->spec->kind != WEIR_RECEIVER)
        return weir_fail(err, WEIR_INVALID, "only a receiver can submit a batch");
    if (batch->pool != node->pool)
        return weir_fail(err, WEIR_INVALID, "the batch is not on the node's pool");
    if (node->draining) return weir_fail(err, WEIR_UNAVAILABLE, "%s", weir_shutting_down.reason);
    return weir_node_admit(node, 0, err);
}

libweir_status libweir_node_submit(libweir_node *node, libweir_batch *batch, uint32_t timeout_ms,
                                   libweir_answer *answer, void *context, libweir_error *err)
{
    weir_status status =
        check_submission((weir_node *)node, (weir_batch *)batch, weir_error_of(err));
    if (status == WEIR_OK)
        status = weir_node_submit_for((weir_node *)node, (weir_batch *)batch, timeout_ms, answer,
                                      context, weir_error_of(err));
    return weir_public(status);
}

libweir_batch *libweir_message_batch(const libweir_message *message)
{
    return (libweir_batch *)message->message.batch;
}

/* Frees a handle whose message has gone. */
static void let_go(libweir_message *held)
{
    ((custom_state *)held->node->state)->held_count--;
    held->node->paused = false;
    weir_list_remove(&held->link);
    weir_free(held);
}

static void settle(libweir_message *held, weir_outcome outcome)
{
    weir_node_settle(held->node, &held->message, &outcome);
    let_go(held);
}

void libweir_message_settle(libweir_message *message, const libweir_outcome *outcome)
{
    settle(message, weir_outcome_of(outcome));
}

static size_t port_of(const weir_node *node, const char *name)
{
    if (name == NULL) return node->default_port;
    return weir_component_port(node->component, weir_str_of(name));
}

/* These faults are the program's and not the data's, so the sender may try again. */
static weir_status check_outputs(const libweir_message *held, const libweir_output *outputs,
                                 size_t count, weir_error *err)
{
    if (count > WEIR_MAX_PORTS)
        return weir_fail(err, WEIR_UNAVAILABLE, "there are more than %d outputs", WEIR_MAX_PORTS);
    for (const libweir_output *output = outputs; count > 0; output++, count--) {
        const weir_batch *batch = (const weir_batch *)output->batch;
        if (batch->pool != held->node->pool)
            return weir_fail(err, WEIR_UNAVAILABLE, "an output is not on the node's pool");
        if (port_of(held->node, output->port) == WEIR_NO_PORT)
            return weir_fail(err, WEIR_UNAVAILABLE, "no connection leaves the port \"%s\"",
                             output->port != NULL ? output->port : "default");
    }
    return WEIR_OK;
}

void libweir_message_forward(libweir_message *message, const libweir_output *outputs, size_t count)
{
    weir_error err;
    weir_status status = check_outputs(message, outputs, count, &err);
    if (status != WEIR_OK) {
        settle(message, weir_nack_of(status, &err));
        return;
    }
    weir_node *node = message->node;
    weir_signal signal = message->message.batch->signal;
    weir_output parts[WEIR_MAX_PORTS];
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        weir_batch *batch = (weir_batch *)outputs[i].batch;
        if (batch->records == 0) continue;
        parts[used++] = (weir_output){port_of(node, outputs[i].port), weir_batch_ref(batch)};
        if (batch->signal == signal) continue;
        /* A split counts every output as the input's signal. */
        weir_node_tally(node, WEIR_ABSORBED, signal, batch->records);
        weir_node_tally(node, WEIR_CREATED, batch->signal, batch->records);
    }
    weir_node_split(node, &message->message, parts, used, false);
    let_go(message);
}

/* ---- What the engine calls ---- */

static weir_status start(weir_node *node, weir_error *err)
{
    const libweir_node_type *calls = &type_of(node)->calls;
    custom_state *state = node->state;
    weir_list_init(&state->held);
    state->own = calls->context;

    libweir_error cause = {"it could not start"};
    libweir_status status =
        calls->start != NULL ? calls->start((libweir_node *)node, &state->own, &cause) : LIBWEIR_OK;
    state->started = status == LIBWEIR_OK;
    return state->started ? WEIR_OK : weir_fail(err, (weir_status)status, "%s", cause.message);
}

static void receive(weir_node *node, weir_message message)
{
    custom_state *state = node->state;
    libweir_message *held = WEIR_NEW(node->pool, libweir_message);
    if (held == NULL) {
        weir_node_fail_memory(node, &message);
        return;
    }
    *held = (libweir_message){node, message};
    weir_list_append(&state->held, &held->link);
    node->paused = ++state->held_count == LIBWEIR_MAX_HELD;
    type_of(node)->calls.receive((libweir_node *)node, state->own, held);
}

static void notify(weir_node *node, void (*call)(libweir_node *node, void *state))
{
    const custom_state *state = node->state;
    if (call != NULL && state->started) call((libweir_node *)node, state->own);
}

static void wake(weir_node *node)
{
    notify(node, type_of(node)->calls.wake);
}

static void drain(weir_node *node)
{
    notify(node, type_of(node)->calls.drain);
}

static void stop(weir_node *node)
{
    custom_state *state = node->state;
    notify(node, type_of(node)->calls.stop);
    WEIR_LIST_EACH (link, &state->held)
        settle(WEIR_CONTAINER_OF(link, libweir_message, link), weir_shutting_down);
}

weir_status weir_custom_type_create(const libweir_node_type *custom, weir_arena *arena,
                                    const weir_node_type **out, weir_error *err)
{
    const char *urn;
    weir_node_kind kind;
    WEIR_TRY(weir_urn_parse(custom->urn != NULL ? custom->urn : "", arena, &urn, &kind, err));
    if (kind == WEIR_EXTENSION)
        return weir_fail(err, WEIR_INVALID, "%s: a program cannot add an extension", urn);
    if (kind != WEIR_RECEIVER && custom->receive == NULL)
        return weir_fail(err, WEIR_INVALID, "%s needs a `receive` function", urn);

    custom_type *type = weir_arena_zeroed(arena, 1, sizeof *type);
    if (type == NULL) return weir_fail_memory(err);
    for (size_t i = 0; custom->keys != NULL && custom->keys[i] != NULL; i++) {
        if (i == LIBWEIR_MAX_KEYS)
            return weir_fail(err, WEIR_INVALID, "%s has more than %d keys", urn, LIBWEIR_MAX_KEYS);
        type->options[i] = (weir_option){custom->keys[i], WEIR_OPTION_STRING, i * sizeof(char *)};
    }
    type->calls = *custom;
    type->base = (weir_node_type){
        .urn = urn,
        .options = type->options,
        .config_size = sizeof(custom_config),
        .state_size = sizeof(custom_state),
        .start = start,
        .receive = receive,
        .wake = wake,
        .drain = drain,
        .stop = stop,
    };
    *out = &type->base;
    return WEIR_OK;
}

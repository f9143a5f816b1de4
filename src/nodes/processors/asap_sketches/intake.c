/* A message's way through the node: part into sketches, and the rest onward. */
#include "nodes/processors/asap_sketches/intake.h"

/* Sets `*out` to what passes through, or to NULL if nothing does. */
static weir_status take_rest(const weir_intake *in, weir_batch **out, weir_error *err)
{
    weir_batch *batch = in->rows.batch;
    *out = NULL;
    if (in->config->keep_input || in->passing_count == in->rows.count) {
        *out = weir_batch_ref(batch);
    } else if (in->passing_count > 0) {
        WEIR_TRY(weir_batch_take(batch, in->rows.level, in->passing, out, err));
    }
    return WEIR_OK;
}

/* If so, the wait now has its outcome. */
static bool is_repeat(weir_intake *in)
{
    weir_asap_shared *shared = in->node->shared;
    if (in->fingerprint == 0) return false;
    if (weir_repeats_claim(&shared->repeats, in->fingerprint, &in->wait->outcome)) {
        in->wait->fingerprint = in->fingerprint;
        return false;
    }
    weir_asap_count(in->node, WEIR_ASAP_REPEATS, 1);
    return true;
}

/* On failure the message is still the caller's. */
static weir_status take_in(weir_intake *in, weir_message *message, weir_arena *arena,
                           weir_error *err)
{
    weir_node *node = in->node;
    uint64_t first_parcel = weir_asap_prepare(node);
    in->wall_ns = weir_node_wall_time(node);
    in->latest_ns = in->wall_ns + in->config->limits.max_clock_skew_ns;
    weir_batch *rest, *batch = message->batch;
    WEIR_TRY(weir_asap_rows_read(node, batch, arena, &in->rows, err));
    WEIR_TRY(weir_intake_decide(in, err));
    WEIR_TRY(take_rest(in, &rest, err));

    if (in->passing_count < in->rows.count &&
        (rest == NULL || !weir_asap_was_counted(node, message))) {
        in->wait = weir_wait_create(node, message, rest != NULL);
        if (in->wait == NULL) {
            weir_batch_unref(rest);
            return weir_fail_memory(err);
        }
        in->wait->first_parcel = first_parcel;
        if (!is_repeat(in)) weir_intake_add(in);
        weir_wait_begin(node, in->wait);
    }
    weir_node_tally(node, WEIR_ABSORBED, batch->signal,
                    batch->records - (rest != NULL ? rest->records : 0));
    weir_batch_unref(batch);
    message->batch = rest;
    if (rest != NULL) weir_node_send(node, node->default_port, message);
    return WEIR_OK;
}

void weir_asap_receive(weir_node *node, weir_message message)
{
    const weir_asap_config *config = node->config;
    if (weir_node_drop_if_expired(node, &message)) return;
    if (message.batch->signal != config->limits.signal) {
        weir_node_send(node, node->default_port, &message);
        return;
    }
    weir_arena arena = weir_arena_on(node->pool);
    weir_writer origin = weir_writer_on(node->pool);
    weir_origin_write(&origin, weir_ticket_origin(message.ticket)->headers);
    weir_naming naming;
    weir_intake in = {node, config, node->state, .naming = &naming};
    weir_naming_init(&naming, node->pool, config, &in.rows, weir_writer_str(&origin));

    weir_error err;
    weir_status status =
        origin.failed ? weir_fail_memory(&err) : take_in(&in, &message, &arena, &err);
    if (status != WEIR_OK) weir_node_fail(node, &message, status, &err);
    weir_naming_release(&naming);
    weir_writer_release(&origin);
    weir_arena_release(&arena);
}

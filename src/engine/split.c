/* weir_node_split: one message to several ports, noting which acked in case it comes again. */
#include "engine/node.h"
#include "engine/resend.h"

typedef struct split split;

typedef struct branch {
    split *split;
    size_t port;
} branch;

struct split {
    weir_node *node;
    weir_batch *input;
    weir_port_set acked;
    size_t unsettled;
    bool retryable;
    branch branches[];
};

static void branch_settled(void *context, weir_message returned, const weir_outcome *outcome)
{
    const branch *b = context;
    split *s = b->split;
    if (outcome->verdict == WEIR_ACK) weir_port_set_add(&s->acked, b->port);
    s->retryable |= outcome->verdict == WEIR_RETRYABLE;
    if (--s->unsettled == 0) {
        if (s->retryable)
            weir_resend_remember(s->node, (weir_message){s->input, returned.ticket}, &s->acked);
        weir_batch_unref(s->input);
        weir_free(s);
    }
    weir_message_settle(&returned, outcome);
}

/* Without the memory to follow a branch, a retry may duplicate it; nothing is lost. */
static void follow(weir_node *node, weir_batch *input, const weir_port_set *acked,
                   const size_t *ports, weir_message *parts, size_t count)
{
    split *s = weir_alloc(node->pool, sizeof *s + count * sizeof(branch));
    if (s == NULL) return;
    *s = (split){.node = node, .acked = *acked};
    for (size_t i = 0; i < count; i++) {
        s->branches[i] = (branch){s, ports[i]};
        s->unsettled +=
            weir_ticket_subscribe(&parts[i].ticket, NULL, branch_settled, &s->branches[i]);
    }
    if (s->unsettled > 0)
        s->input = weir_batch_ref(input);
    else
        weir_free(s);
}

void weir_node_split(weir_node *node, weir_message *message, const weir_output *outputs,
                     size_t count, bool repeatable)
{
    WEIR_ASSERT(count <= WEIR_MAX_PORTS + 1);
    bool may_repeat = repeatable && count > 1;
    weir_port_set acked = may_repeat ? weir_resend_recall(node, *message) : (weir_port_set){0};

    size_t ports[WEIR_MAX_PORTS + 1], wanted = 0;
    weir_batch *batches[WEIR_MAX_PORTS + 1];
    const weir_outcome *refusals[WEIR_MAX_PORTS + 1];
    for (size_t i = 0; i < count; i++) {
        if (outputs[i].port != WEIR_NO_PORT && weir_port_set_has(&acked, outputs[i].port)) {
            weir_batch_unref(outputs[i].batch);
            continue;
        }
        ports[wanted] = outputs[i].port;
        refusals[wanted] = outputs[i].refusal;
        batches[wanted++] = outputs[i].batch;
    }

    weir_batch *input = weir_batch_ref(message->batch);
    weir_message parts[WEIR_MAX_PORTS + 1];
    if (weir_node_divide(node, message, batches, wanted, parts)) {
        if (may_repeat) follow(node, input, &acked, ports, parts, wanted);
        for (size_t i = 0; i < wanted; i++) {
            if (refusals[i] != NULL)
                weir_node_settle(node, &parts[i], refusals[i]);
            else
                weir_node_send(node, ports[i], &parts[i]);
        }
    }
    weir_batch_unref(input);
}

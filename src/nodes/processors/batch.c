/* processor:batch. Inputs wait in groups, one for each signal, form and set of captured headers.
 * A large input is first cut into parts, each with its own ticket, so it is not acked while any of
 * it is still held. A group goes out as one batch, whose ticket merges those of its members. */
#include "engine/node.h"
#include "pdata/split.h"

enum { MAX_GROUPS = 256 }; /* With more, the oldest goes out early. */

typedef enum sizer { BY_ITEMS, BY_BYTES } sizer;

typedef struct sizing {
    size_t min, max;
    sizer sizer;
    bool written, has_min;
} sizing;

typedef struct batch_config {
    enum { TO_OTLP = WEIR_FORM_OTLP, TO_OTAP = WEIR_FORM_OTAP, PRESERVE } format;
    uint64_t max_wait_ns;
    sizing forms[2];
    sizing spelled_as_codecs[2];
} batch_config;

static const weir_option sizing_options[] = {
    {"min_size", WEIR_FIELD(SIZE, sizing, min), WEIR_PRESENT(sizing, has_min),
     .help = "Send a batch once it is this large. By default, max_size."},
    {"max_size", WEIR_FIELD(SIZE, sizing, max), .min = "1", .max = "1GiB",
     .help = "Cut what is larger than this."},
    {"sizer", WEIR_FIELD(ENUM, sizing, sizer), .required = true,
     WEIR_CHOICES({"items", BY_ITEMS}, {"bytes", BY_BYTES}),
     .help = "What the sizes count: log records, spans and data points, or bytes."},
    {"max_split_fragments", WEIR_IGNORED("the byte budget bounds a split")},
    {"max_split_overhead_bytes", WEIR_IGNORED("the byte budget bounds a split")},
    {"max_split_fragments_per_flush", WEIR_IGNORED("the byte budget bounds a split")},
    {0},
};

// NOLINTBEGIN(bugprone-macro-parentheses): `array` is a member's name.
#define SIZING(array, form)                                                \
    WEIR_FIELD(BLOCK, batch_config, array[form]), .table = sizing_options, \
        WEIR_PRESENT(batch_config, array[form].written)
// NOLINTEND(bugprone-macro-parentheses)

static const weir_option codec_options[] = {
    {"otlp-bytes", SIZING(spelled_as_codecs, WEIR_FORM_OTLP), .help = "The same as `otlp`."},
    {"otap", SIZING(spelled_as_codecs, WEIR_FORM_OTAP), .help = "The same as `otap`."},
    {0},
};

static const weir_option options[] = {
    {"format", WEIR_FIELD(ENUM, batch_config, format), .default_text = "preserve",
     WEIR_CHOICES({"preserve", PRESERVE}, {"otlp", TO_OTLP}, {"otlp-bytes", TO_OTLP},
                  {"otap", TO_OTAP}),
     .help = "Keep each input in its form, or convert all to one."},
    {"max_batch_duration", WEIR_FIELD(DURATION, batch_config, max_wait_ns), .default_text = "200ms",
     .max = "1h",
     .help = "Send a smaller batch once its oldest input has waited this long. Senders wait too."},
    {"otlp", SIZING(forms, WEIR_FORM_OTLP),
     .help = "Sizes for OTLP bytes. By default, at least 256 KiB."},
    {"otap", SIZING(forms, WEIR_FORM_OTAP),
     .help = "Sizes for OTAP tables. By default, at least 8192 items."},
    {"codecs", .kind = WEIR_OPTION_BLOCK, .table = codec_options,
     .help = "Another spelling of those two."},
    {"inbound_request_limit",
     WEIR_IGNORED("the queues and the byte budget bound what is in flight")},
    {"outbound_request_limit",
     WEIR_IGNORED("the queues and the byte budget bound what is in flight")},
    {0},
};

enum { METRIC_TAKEN_APART };

static const weir_metric metrics[] = {
    [METRIC_TAKEN_APART] = {"batches_taken_apart",
                            "Merged batches that were refused for good, and sent again in parts."},
    {0},
};

typedef struct batch_state {
    weir_link groups; /* Oldest first. */
    size_t group_count;
} batch_state;

typedef struct group {
    weir_node *node;
    weir_queue members; /* Never empty. */
    size_t size;
    weir_timer timer;
    weir_link link;
} group;

/* A merged batch on its way, with the inputs that it was made of. */
typedef struct merger {
    weir_node *node;
    size_t count;
    weir_ticket **tickets;
    weir_batch *batches[];
} merger;

static size_t size_of(const sizing *limits, const weir_batch *batch)
{
    return limits->sizer == BY_BYTES ? batch->bytes : WEIR_MAX(batch->items, 1);
}

static const sizing *limits_for(const weir_node *node, const weir_batch *batch)
{
    return &((const batch_config *)node->config)->forms[batch->form];
}

/* ---- Going out ---- */

static void send_apart(merger *m)
{
    for (size_t i = 0; i < m->count; i++)
        weir_node_send(m->node, m->node->default_port,
                       &(weir_message){m->batches[i], m->tickets[i]});
    weir_free(m);
}

static void merged_settled(void *context, weir_message returned, const weir_outcome *outcome)
{
    merger *m = context;
    if (outcome->verdict == WEIR_PERMANENT) { /* One sender's poison must fail only that sender. */
        weir_counter_add(weir_node_metric(m->node, METRIC_TAKEN_APART), 1);
        weir_ticket_unmerge(&returned.ticket, m->tickets);
        for (size_t i = 0; i < m->count; i++)
            weir_node_tally(m->node, WEIR_CREATED, m->batches[i]->signal, m->batches[i]->records);
        send_apart(m);
        return;
    }
    for (size_t i = 0; i < m->count; i++)
        weir_batch_unref(m->batches[i]);
    weir_free(m);
    weir_message_settle(&returned, outcome);
}

/* Merging is only an economy: if it cannot be done, the inputs go as they are. */
static void send_merged(merger *m)
{
    weir_message merged = {0};
    if (m->count > 1 && weir_batch_concat(m->batches, m->count, &merged.batch, NULL) == WEIR_OK &&
        weir_ticket_merge(m->tickets, m->count, &merged.ticket)) {
        if (weir_ticket_subscribe(&merged.ticket, NULL, merged_settled, m)) {
            weir_node_send(m->node, m->node->default_port, &merged);
            return;
        }
        weir_ticket_unmerge(&merged.ticket, m->tickets);
    }
    weir_batch_unref(merged.batch);
    send_apart(m);
}

static void close_group(group *g)
{
    ((batch_state *)g->node->state)->group_count--;
    weir_timer_stop(&g->timer);
    weir_list_remove(&g->link);
    weir_free(g);
}

static void flush(group *g)
{
    weir_node *node = g->node;
    size_t room = g->members.count;
    merger *m =
        weir_alloc(node->pool, sizeof *m + room * (sizeof *m->batches + sizeof *m->tickets));
    if (m != NULL) *m = (merger){node, 0, (weir_ticket **)&m->batches[room]};

    for (weir_message member; weir_queue_pop(&g->members, &member);) {
        if (weir_node_drop_if_expired(node, &member)) continue;
        if (m == NULL) {
            weir_node_send(node, node->default_port, &member);
            continue;
        }
        m->batches[m->count] = member.batch;
        m->tickets[m->count++] = member.ticket;
    }
    close_group(g);
    if (m != NULL) send_merged(m);
}

static void waited_long_enough(weir_timer *timer)
{
    flush(WEIR_CONTAINER_OF(timer, group, timer));
}

/* ---- Coming in ---- */

static group *find_group(const batch_state *state, weir_message message)
{
    WEIR_LIST_EACH (link, &state->groups) {
        group *g = WEIR_CONTAINER_OF(link, group, link);
        weir_message first = weir_queue_peek(&g->members);
        if (first.batch->signal == message.batch->signal &&
            first.batch->form == message.batch->form &&
            weir_captured_equal(weir_ticket_origin(first.ticket)->headers,
                                weir_ticket_origin(message.ticket)->headers))
            return g;
    }
    return NULL;
}

static group *open_group(weir_node *node)
{
    batch_state *state = node->state;
    if (state->group_count == MAX_GROUPS) flush(WEIR_CONTAINER_OF(state->groups.next, group, link));
    group *g = WEIR_NEW(node->pool, group);
    if (g == NULL) return NULL;
    g->node = node;
    weir_queue_init(&g->members);
    weir_list_append(&state->groups, &g->link);
    state->group_count++;
    weir_node_after(node, &g->timer, ((const batch_config *)node->config)->max_wait_ns,
                    waited_long_enough);
    return g;
}

/* Takes a message that is within the largest size, or cannot be cut. */
static void add(weir_node *node, weir_message *message)
{
    const sizing *limits = limits_for(node, message->batch);
    size_t size = size_of(limits, message->batch);
    group *g = find_group(node->state, *message);
    if (g != NULL && limits->max > 0 && g->size + size > limits->max) {
        flush(g);
        g = NULL;
    }
    if (g == NULL && size < limits->min && !node->draining) g = open_group(node);
    if (g == NULL) {
        weir_node_send(node, node->default_port, message);
        return;
    }
    weir_queue_push(&g->members, message);
    g->size += size;
    if (g->size >= limits->min) flush(g);
}

/* Cuts off the records that fill the message's group exactly, where a record is an item. */
static weir_status cut_head(weir_batch *batch, uint32_t records, weir_batch *parts[2],
                            weir_error *err)
{
    uint8_t *mask = weir_alloc(batch->pool, batch->records);
    weir_status status = mask != NULL ? WEIR_OK : weir_fail_memory(err);
    for (int part = 0; part < 2 && status == WEIR_OK; part++) {
        memset(mask, part == 0, records);
        memset(mask + records, part == 1, batch->records - records);
        status = weir_batch_take(batch, WEIR_LEVEL_RECORD, mask, &parts[part], err);
    }
    if (status != WEIR_OK) weir_batch_unref(parts[0]);
    weir_free(mask);
    return status;
}

static void add_in_pieces(weir_node *node, weir_message *message, const sizing *limits)
{
    weir_split_limits most = {.max_items = limits->sizer == BY_ITEMS ? (uint32_t)limits->max : 0,
                              .max_bytes = limits->sizer == BY_BYTES ? limits->max : 0};
    weir_pieces pieces = {0};
    weir_error err;
    weir_status status = weir_batch_split(message->batch, most, &pieces, &err);
    weir_message *parts = weir_alloc(node->pool, pieces.count * sizeof *parts);
    if (status == WEIR_OK && parts == NULL) status = weir_fail_memory(&err);

    if (status != WEIR_OK) {
        weir_node_fail(node, message, status, &err);
    } else {
        size_t count = pieces.count;
        pieces.count = 0; /* The batches are taken. */
        bool divided = weir_node_divide(node, message, pieces.batches, count, parts);
        for (size_t i = 0; divided && i < count; i++)
            add(node, &parts[i]);
    }
    weir_pieces_release(&pieces);
    weir_free(parts);
}

static void receive(weir_node *node, weir_message message)
{
    /* What cannot be converted, being too large for tables, stays as it is. */
    const batch_config *config = node->config;
    weir_batch *converted;
    if (config->format != PRESERVE && weir_batch_convert(message.batch, (weir_form)config->format,
                                                         NULL, &converted, NULL) == WEIR_OK) {
        weir_batch_unref(message.batch);
        message.batch = converted;
    }
    const sizing *limits = limits_for(node, message.batch);
    const group *g =
        limits->max > 0 && limits->sizer == BY_ITEMS ? find_group(node->state, message) : NULL;
    weir_batch *halves[2] = {0};
    if (g != NULL && message.batch->signal != WEIR_METRICS &&
        g->size + message.batch->records > limits->max &&
        cut_head(message.batch, (uint32_t)(limits->max - g->size), halves, NULL) == WEIR_OK) {
        weir_message parts[2];
        if (!weir_node_divide(node, &message, halves, 2, parts)) return;
        add(node, &parts[0]);
        message = parts[1];
    }
    if (limits->max > 0 && size_of(limits, message.batch) > limits->max)
        add_in_pieces(node, &message, limits);
    else
        add(node, &message);
}

/* ---- The node ---- */

static weir_status check(weir_component *component, WEIR_UNUSED weir_option_reader *reader,
                         weir_error *err)
{
    static const sizing defaults[] = {
        [WEIR_FORM_OTLP] = {256 * WEIR_KIB, 0, BY_BYTES}, [WEIR_FORM_OTAP] = {8192, 0, BY_ITEMS}};
    batch_config *config = component->config;
    for (weir_form form = WEIR_FORM_OTLP; form <= WEIR_FORM_OTAP; form++) {
        const char *key = form == WEIR_FORM_OTLP ? "otlp" : "otap";
        sizing *limits = &config->forms[form];
        if (config->spelled_as_codecs[form].written) {
            if (limits->written)
                return weir_component_fail(err, component, key, "is also written under codecs");
            *limits = config->spelled_as_codecs[form];
        }
        if (!limits->written) {
            *limits = defaults[form];
            continue;
        }
        if (!limits->has_min && limits->max == 0)
            return weir_component_fail(err, component, key, "needs min_size, max_size or both");
        if (!limits->has_min) limits->min = limits->max;
        if (limits->max > 0 && limits->min > limits->max)
            return weir_component_fail(err, component, key, "min_size is greater than max_size");
    }
    return weir_component_need_default_port(component, err);
}

static weir_status start(weir_node *node, WEIR_UNUSED weir_error *err)
{
    weir_list_init(&((batch_state *)node->state)->groups);
    return WEIR_OK;
}

/* No group is opened after this, so `stop` finds nothing held. */
static void drain(weir_node *node)
{
    WEIR_LIST_EACH (link, &((batch_state *)node->state)->groups)
        flush(WEIR_CONTAINER_OF(link, group, link));
}

const weir_node_type weir_batch_processor = {
    .urn = "urn:otel:processor:batch",
    .summary = "Merges small batches and cuts large ones. A sender is answered when all of its "
               "records are.",
    .options = options,
    .metrics = metrics,
    .config_size = sizeof(batch_config),
    .state_size = sizeof(batch_state),
    .check = check,
    .start = start,
    .receive = receive,
    .drain = drain,
};

#include "nodes/exporters/splunk_hec/channels.h"

#include "base/encoding.h"

#include <stdio.h>

enum { MAX_IDLE_CHANNELS = 256, GUID_LENGTH = 36, MAX_QUOTED_BYTES = 200 };

typedef struct weir_hec_channel {
    weir_hec_channels *owner;
    weir_link link;
    weir_link posting; /* Receipts with no id yet, by serial. */
    weir_link waiting; /* Receipts with one. */
    uint64_t posts;
    uint64_t unseen_ids; /* The most that requests with no answer can have taken. */
    uint64_t least_new_id;
    bool retired; /* It takes no more posts. */
    bool ended;   /* It is retired, and none of its ids can be trusted. */

    weir_timer timer;
    weir_http_call *poll; /* NULL unless one is under way. */
    uint64_t poll_cookie_version;

    char guid[GUID_LENGTH + 1];
    size_t authorization_length;
    char authorization[];
} channel;

static weir_hec_receipt *receipt_at(weir_link *link)
{
    return WEIR_CONTAINER_OF(link, weir_hec_receipt, link);
}

static weir_str authorization_of(const channel *c)
{
    return (weir_str){c->authorization, c->authorization_length};
}

static void add_headers(const channel *c, weir_header *headers, size_t *count)
{
    const weir_cookies *cookies = &c->owner->cookies;
    headers[(*count)++] = (weir_header){WEIR_STR(WEIR_HEC_CHANNEL_HEADER), weir_str_of(c->guid)};
    if (cookies->length > 0)
        headers[(*count)++] = (weir_header){WEIR_STR("cookie"), {cookies->text, cookies->length}};
}

/* ---- Polling ---- */

/* A server that has restarted counts from 0 or 1. */
static bool is_in_doubt(const channel *c, uint64_t id)
{
    return c->ended || (c->unseen_ids > 0 && id <= c->unseen_ids);
}

static void settle_all(weir_link *receipts, const char *failure)
{
    for (weir_link *link; (link = weir_list_pop(receipts)) != NULL;)
        receipt_at(link)->settled(receipt_at(link), failure);
}

/* An owner that is told may cancel other receipts, or free the channel by its next post. */
static void settle_ready(channel *c)
{
    weir_link confirmed, doubted;
    weir_list_init(&confirmed);
    weir_list_init(&doubted);
    uint64_t first_posting =
        weir_list_is_empty(&c->posting) ? UINT64_MAX : receipt_at(c->posting.next)->serial;
    WEIR_LIST_EACH (link, &c->waiting) {
        uint64_t true_after = receipt_at(link)->true_after;
        if (!c->ended && (true_after == 0 || true_after >= first_posting)) continue;
        weir_list_remove(link);
        weir_list_append(is_in_doubt(c, receipt_at(link)->id) ? &doubted : &confirmed, link);
        receipt_at(link)->channel = NULL;
    }
    settle_all(&doubted, "the destination may have restarted and given out the ack id again");
    settle_all(&confirmed, NULL);
}

static void poll_is_due(weir_timer *timer);

static void poll_later(channel *c)
{
    if (c->poll == NULL && !weir_timer_is_running(&c->timer) && !weir_list_is_empty(&c->waiting))
        weir_node_after(c->owner->node, &c->timer, c->owner->settings->interval_ns, poll_is_due);
}

static void read_answer(channel *c, const weir_http_result *result)
{
    weir_node *node = c->owner->node;
    weir_str body = weir_slice_str(result->body);
    weir_arena arena = weir_arena_on(node->pool);
    weir_hec_acks acks;
    if (result->fault != WEIR_FAULT_NONE) {
        weir_node_log(node, WEIR_LOG_WARN, "cannot poll for acks: %s", result->reason);
    } else if (result->status != 200 ||
               weir_hec_read_answer(body, &arena, &acks, NULL) != WEIR_OK) {
        weir_node_log(node, WEIR_LOG_WARN, "a poll for acks got HTTP %d and no acks: %.*s",
                      result->status, WEIR_STR_ARGS(weir_str_head(body, MAX_QUOTED_BYTES)));
    } else {
        weir_cookies_update(&c->owner->cookies, c->poll_cookie_version, result->headers);
        WEIR_LIST_EACH (link, &c->waiting) {
            weir_hec_receipt *receipt = receipt_at(link);
            const weir_hec_ack *ack = weir_hec_find_ack(acks, receipt->id);
            if (receipt->was_polled && ack != NULL && ack->done) receipt->true_after = c->posts;
        }
    }
    weir_arena_release(&arena);
}

static void polled(void *context, const weir_http_result *result)
{
    channel *c = context;
    c->poll = NULL;
    read_answer(c, result);
    poll_later(c);
    settle_ready(c);
}

/* Leaves `*out` empty if there is nothing to ask. */
static weir_status write_poll(channel *c, weir_slice *out, weir_error *err)
{
    weir_pool *pool = c->owner->node->pool;
    weir_hec_acks acks = {0};
    size_t capacity = 0;
    *out = (weir_slice){0};
    WEIR_LIST_EACH (link, &c->waiting) {
        weir_hec_receipt *receipt = receipt_at(link);
        receipt->was_polled = receipt->true_after == 0 && acks.count < WEIR_HEC_MAX_POLLED_IDS &&
                              WEIR_RESERVE(pool, acks.items, capacity, acks.count + 1);
        if (receipt->was_polled) acks.items[acks.count++] = (weir_hec_ack){.id = receipt->id};
    }
    if (acks.count == 0) return WEIR_OK;
    weir_writer json = weir_writer_on(pool);
    weir_hec_write_poll(&json, acks);
    weir_free(acks.items);
    return weir_writer_finish(&json, out, err);
}

static weir_status send_poll(channel *c, weir_error *err)
{
    weir_slice body;
    WEIR_TRY(write_poll(c, &body, err));
    if (body.len == 0) return WEIR_OK;

    weir_header headers[1 + WEIR_HEC_CHANNEL_HEADERS] = {
        {WEIR_STR("authorization"), authorization_of(c)}};
    size_t count = 1;
    add_headers(c, headers, &count);
    c->poll_cookie_version = c->owner->cookies.version;
    weir_http_call_config call = {
        .target = weir_str_of(c->owner->settings->path),
        .content_type = "application/json",
        .headers = {headers, count},
        .body = &body,
        .body_count = 1,
        .timeout_ns = c->owner->settings->call_timeout_ns,
        .on_done = polled,
        .context = c,
    };
    weir_status status = weir_http_client_call(c->owner->client, &call, &c->poll, err);
    weir_slice_release(&body);
    return status;
}

static void poll_is_due(weir_timer *timer)
{
    channel *c = WEIR_CONTAINER_OF(timer, channel, timer);
    weir_error err;
    if (!c->ended && c->poll == NULL && send_poll(c, &err) != WEIR_OK)
        weir_node_log(c->owner->node, WEIR_LOG_WARN, "cannot poll for acks: %s", err.message);
    poll_later(c);
    settle_ready(c);
}

/* ---- Channels ---- */

static void destroy(channel *c)
{
    weir_timer_stop(&c->timer);
    if (c->poll != NULL) weir_http_call_cancel(c->poll);
    weir_list_remove(&c->link);
    c->owner->count--;
    weir_free(c);
}

static channel *create(weir_hec_channels *channels, weir_str authorization)
{
    channel *c = weir_alloc(channels->node->pool, sizeof *c + authorization.len);
    if (c == NULL) return NULL;
    *c = (channel){.owner = channels, .authorization_length = authorization.len};
    memcpy(c->authorization, authorization.ptr, authorization.len);
    weir_list_init(&c->posting);
    weir_list_init(&c->waiting);

    weir_random *random = &channels->node->host->random;
    uint64_t bits[2] = {weir_random_next(random), weir_random_next(random)};
    char hex[2 * sizeof bits];
    weir_hex_encode((weir_str){(const char *)bits, sizeof bits}, hex);
    snprintf(c->guid, sizeof c->guid, "%.8s-%.4s-4%.3s-8%.3s-%.12s", hex, hex + 8, hex + 13,
             hex + 17, hex + 20);
    channels->count++;
    return c;
}

/* Idle channels are kept for their next post, since a server remembers each one for long. */
static channel *channel_for(weir_hec_channels *channels, weir_str authorization)
{
    channel *found = NULL;
    WEIR_LIST_EACH (link, &channels->channels) {
        channel *c = WEIR_CONTAINER_OF(link, channel, link);
        bool is_idle = weir_list_is_empty(&c->posting) && weir_list_is_empty(&c->waiting);
        if (!c->retired && weir_str_equal(authorization_of(c), authorization))
            found = c;
        else if (is_idle && (c->retired || channels->count > MAX_IDLE_CHANNELS))
            destroy(c);
    }
    if (found == NULL) found = create(channels, authorization);
    if (found == NULL) return NULL;
    weir_list_remove(&found->link);
    weir_list_append(&channels->channels, &found->link);
    return found;
}

void weir_hec_channels_init(weir_hec_channels *channels, weir_node *node, weir_http_client *client,
                            const weir_hec_poll_settings *settings)
{
    *channels = (weir_hec_channels){.node = node, .client = client, .settings = settings};
    weir_list_init(&channels->channels);
}

void weir_hec_channels_finish(weir_hec_channels *channels)
{
    WEIR_LIST_EACH (link, &channels->channels)
        destroy(WEIR_CONTAINER_OF(link, channel, link));
}

/* ---- Receipts ---- */

bool weir_hec_receipt_open(weir_hec_channels *channels, weir_hec_receipt *receipt,
                           weir_str authorization, weir_header *headers, size_t *count)
{
    channel *c = channel_for(channels, authorization);
    if (c == NULL) return false;
    receipt->channel = c;
    receipt->serial = ++c->posts;
    receipt->least_id = c->least_new_id;
    receipt->cookie_version = channels->cookies.version;
    weir_list_append(&c->posting, &receipt->link);
    add_headers(c, headers, count);
    return true;
}

static void note_unseen_ids(channel *c, int count)
{
    c->unseen_ids += count;
    c->retired |= count > 0;
}

/* Ids may come out of order only from posts that overlapped. */
static void check_order(channel *c, const weir_hec_receipt *receipt)
{
    if (receipt->id >= c->least_new_id) {
        c->least_new_id = receipt->id + 1;
        return;
    }
    bool is_alone = weir_list_is_empty(&c->posting) && weir_list_is_empty(&c->waiting);
    bool went_back = receipt->id < receipt->least_id;
    /* A `true` is forgotten once it is read, so if all were, no server has one to mislead with. */
    c->ended |= c->retired || (went_back && !is_alone);
    WEIR_LIST_EACH (link, &c->waiting)
        c->ended |= receipt_at(link)->id == receipt->id;
    c->retired |= went_back || c->ended;
}

bool weir_hec_receipt_answered(weir_hec_receipt *receipt, const weir_http_result *result,
                               const weir_hec_reply *reply)
{
    channel *c = receipt->channel;
    bool names_id = reply != NULL && reply->has_ack_id;
    bool is_refusal = result->status / 100 == 4 || (reply != NULL && reply->code == WEIR_HEC_BUSY);
    receipt->has_id = names_id && result->status / 100 == 2;
    weir_list_remove(&receipt->link);
    note_unseen_ids(c, result->sends - (receipt->has_id || (is_refusal && !names_id)));
    if (!receipt->has_id) return false;

    weir_cookies_update(&c->owner->cookies, receipt->cookie_version, result->headers);
    receipt->id = reply->ack_id;
    check_order(c, receipt);
    weir_list_append(&c->waiting, &receipt->link);
    if (c->ended)
        weir_node_after(c->owner->node, &c->timer, 0, poll_is_due);
    else
        poll_later(c);
    return true;
}

void weir_hec_receipt_cancel(weir_hec_receipt *receipt)
{
    if (weir_link_is_listed(&receipt->link) && receipt->channel != NULL) {
        note_unseen_ids(receipt->channel, receipt->has_id ? 0 : WEIR_HTTP_MAX_SENDS);
        receipt->channel->retired = true;
    }
    weir_list_remove(&receipt->link);
}

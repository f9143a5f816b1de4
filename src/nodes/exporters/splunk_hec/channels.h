/* The client's side of indexer acknowledgement: a channel for each token, the ids that its posts
 * were given, and the polls that ask about them. In doubt, an id is not true.
 *
 * Splunk and the Collector count a channel's ids from the start, each server by itself and again
 * after a restart. So a `true` may be about another post that got the same id. These rules guard
 * against that:
 *   - An id that is not above those seen before its post began fails every id of its channel.
 *   - A `true` counts only for a post that the poll asked about, and only once the posts that were
 *     under way when it came have ended.
 *   - It does not count if enough requests went unanswered for one of them to have taken the id.
 *   - A channel on which some server may hold an id that nobody waits for takes no more posts. */
#pragma once

#include "engine/node.h"
#include "formats/hec/protocol.h"
#include "net/http_client.h"
#include "nodes/exporters/splunk_hec/cookies.h"

typedef struct weir_hec_poll_settings {
    const char *path;
    uint64_t interval_ns, call_timeout_ns;
} weir_hec_poll_settings;

/* It lives inside its owner, and stays on one core. */
typedef struct weir_hec_channels {
    weir_node *node;
    weir_http_client *client;
    const weir_hec_poll_settings *settings;
    weir_link channels; /* The least recently used first. */
    size_t count;
    weir_cookies cookies;
} weir_hec_channels;

/* One post's claim to an id, and then its wait for it. It lives inside its owner, which sets
 * `settled` and zeroes the rest. */
typedef struct weir_hec_receipt {
    /* Called once after it has got an id, from a timer or a poll's answer: with NULL if
     * the id read true, and otherwise with the reason why it never will. */
    void (*settled)(struct weir_hec_receipt *receipt, const char *failure);

    struct weir_hec_channel *channel;
    weir_link link;
    uint64_t serial;   /* Among the channel's posts. */
    uint64_t least_id; /* That an honest server could give it. */
    uint64_t cookie_version;
    bool has_id;
    bool was_polled;
    uint64_t id;
    uint64_t true_after; /* Once it has read true: the serial of the last post before that. */
} weir_hec_receipt;

#define WEIR_HEC_CHANNEL_HEADER "x-splunk-request-channel"
enum { WEIR_HEC_CHANNEL_HEADERS = 2 }; /* That one, and cookies. */

void weir_hec_channels_init(weir_hec_channels *channels, weir_node *node, weir_http_client *client,
                            const weir_hec_poll_settings *settings);
/* Every receipt must have settled or been cancelled. */
void weir_hec_channels_finish(weir_hec_channels *channels);

/* Before a post: adds up to WEIR_HEC_CHANNEL_HEADERS to `headers`, which must be used at once.
 * False if memory ran out. */
WEIR_NODISCARD bool weir_hec_receipt_open(weir_hec_channels *channels, weir_hec_receipt *receipt,
                                          weir_str authorization, weir_header *headers,
                                          size_t *count);
/* The post has ended; `reply` is its body, or NULL if that is not HEC's. False if it gave no id,
 * and the receipt is then closed. */
bool weir_hec_receipt_answered(weir_hec_receipt *receipt, const weir_http_result *result,
                               const weir_hec_reply *reply);
/* Does nothing to a receipt that is not open. */
void weir_hec_receipt_cancel(weir_hec_receipt *receipt);

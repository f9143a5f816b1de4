/* Gathers syslog messages into batches and sees them delivered. A syslog sender hears no outcome
 * and never sends again, so the feed does that in its place: it keeps each batch until it is acked,
 * and has no room while it keeps too many. */
#pragma once

#include "engine/node.h"
#include "formats/syslog/decode.h"

enum {
    WEIR_SYSLOG_UNPARSED,
    WEIR_SYSLOG_SPLIT,
    WEIR_SYSLOG_DROPPED,
    WEIR_SYSLOG_LOST,
    WEIR_SYSLOG_CONNECTIONS,
};

typedef struct weir_syslog_feed_config {
    weir_syslog_naming naming;
    bool local_time;
    size_t max_records, max_wait_ms, max_in_flight;
} weir_syslog_feed_config;

/* It lives in the receiver's state. */
typedef struct weir_syslog_feed {
    weir_node *node;
    const weir_syslog_feed_config *config;
    void (*on_settled)(struct weir_syslog_feed *feed); /* There may be room again. */
    weir_syslog_decoder decoder;
    weir_timer overdue;
    weir_link flights;
    size_t in_flight;
} weir_syslog_feed;

void weir_syslog_feed_start(weir_syslog_feed *feed, weir_node *node,
                            const weir_syslog_feed_config *config,
                            void (*on_settled)(weir_syslog_feed *feed));
/* What it still holds is counted as lost. */
void weir_syslog_feed_stop(weir_syslog_feed *feed);

bool weir_syslog_feed_has_room(const weir_syslog_feed *feed);
bool weir_syslog_feed_is_empty(const weir_syslog_feed *feed);
/* Takes the message whether or not there is room. `wall_ns` is when it was read. */
void weir_syslog_feed_add(weir_syslog_feed *feed, weir_syslog_frame frame, uint64_t wall_ns);
/* Sends the batch that it is gathering, if any. */
void weir_syslog_feed_flush(weir_syslog_feed *feed);

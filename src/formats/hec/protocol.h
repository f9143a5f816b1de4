/* The small messages of Splunk's HTTP Event Collector: replies, and polls for acknowledgements.
 * Clients match on these exact keys and texts, and some refuse keys that they do not know. */
#pragma once

#include "base/arena.h"
#include "base/writer.h"

typedef enum weir_hec_code {
    WEIR_HEC_SUCCESS = 0,
    WEIR_HEC_TOKEN_REQUIRED = 2,
    WEIR_HEC_INVALID_AUTHORIZATION = 3,
    WEIR_HEC_INVALID_TOKEN = 4,
    WEIR_HEC_NO_DATA = 5,
    WEIR_HEC_INVALID_FORMAT = 6,
    WEIR_HEC_INCORRECT_INDEX = 7,
    WEIR_HEC_BUSY = 9,
    WEIR_HEC_CHANNEL_MISSING = 10,
    WEIR_HEC_INVALID_CHANNEL = 11,
    WEIR_HEC_EVENT_REQUIRED = 12,
    WEIR_HEC_EVENT_BLANK = 13,
    WEIR_HEC_ACK_DISABLED = 14,
    WEIR_HEC_INVALID_FIELDS = 15,
    WEIR_HEC_QUERY_TOKEN_DISABLED = 16,
    WEIR_HEC_HEALTHY = 17,
    WEIR_HEC_QUEUES_FULL = 18,
    WEIR_HEC_ACKS_UNAVAILABLE = 19,
    WEIR_HEC_QUEUE_NEARLY_FULL = 24, /* These two are warnings: the data was taken. */
    WEIR_HEC_ACKS_NEARLY_FULL = 25,
} weir_hec_code;

/* The HTTP status that Splunk sends with a code, and its text. */
int weir_hec_http_status(weir_hec_code code);
const char *weir_hec_text(weir_hec_code code);

typedef struct weir_hec_reply {
    int64_t code; /* A weir_hec_code, or another that a server made up. */
    weir_str text;
    bool has_invalid_event, has_ack_id;
    uint64_t invalid_event; /* Counted from 0. */
    uint64_t ack_id;
} weir_hec_reply;

void weir_hec_write_reply(weir_writer *out, const weir_hec_reply *reply);
/* Reads the code, the ack id and the text, which points into `body` and is still escaped. False
 * unless `body` is a JSON object with a code. */
WEIR_NODISCARD bool weir_hec_read_reply(weir_str body, weir_hec_reply *out);

enum { WEIR_HEC_MAX_POLLED_IDS = 1000000 };

typedef struct weir_hec_ack {
    uint64_t id;
    bool done;
} weir_hec_ack;

/* In rising order of id, and each id once. */
typedef struct weir_hec_acks {
    weir_hec_ack *items;
    size_t count;
} weir_hec_acks;

/* A poll is {"acks":[1,2]}, and its answer {"acks":{"1":true,"2":false}}. The readers put the list
 * in the arena, and fail with WEIR_INVALID for anything else. */
void weir_hec_write_poll(weir_writer *out, weir_hec_acks acks);
WEIR_NODISCARD weir_status weir_hec_read_poll(weir_str body, weir_arena *arena, weir_hec_acks *out,
                                              weir_error *err);
void weir_hec_write_answer(weir_writer *out, weir_hec_acks acks);
WEIR_NODISCARD weir_status weir_hec_read_answer(weir_str body, weir_arena *arena,
                                                weir_hec_acks *out, weir_error *err);
/* The entry for `id`, or NULL. */
const weir_hec_ack *weir_hec_find_ack(weir_hec_acks acks, uint64_t id);

/* What an event's envelope says about where it comes from, which OTLP keeps in the resource. */
typedef enum weir_hec_metadata {
    WEIR_HEC_HOST,
    WEIR_HEC_SOURCE,
    WEIR_HEC_SOURCETYPE,
    WEIR_HEC_INDEX,
    WEIR_HEC_METADATA_COUNT,
} weir_hec_metadata;

/* "host", "source", "sourcetype" and "index". */
extern const weir_str weir_hec_metadata_keys[WEIR_HEC_METADATA_COUNT];

/* The resource attribute in which a sender's token may travel with its events. */
#define WEIR_HEC_TOKEN_ATTRIBUTE "com.splunk.hec.access_token"

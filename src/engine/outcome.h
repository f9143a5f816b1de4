/* What became of a batch. */
#pragma once

#include "base/status.h"

/* In order of precedence: the outcome of several parts is the greatest of theirs. */
typedef enum weir_verdict {
    WEIR_ACK,       /* Delivered, synced to disk, or dropped because the configuration says so. */
    WEIR_PARTIAL,   /* Some items were rejected for good and the rest delivered. Never resent. */
    WEIR_PERMANENT, /* The data is at fault. A refused key or a wrong address is not this. */
    WEIR_RETRYABLE, /* Sending the same data again may work. */
} weir_verdict;

/* The kind of a failure, for metrics. */
typedef enum weir_cause {
    WEIR_CAUSE_UNAVAILABLE, /* A destination or the disk is down, or refused for now. */
    WEIR_CAUSE_INVALID,
    WEIR_CAUSE_FULL,
    WEIR_CAUSE_EXPIRED,
    WEIR_CAUSE_SHUTDOWN,
    WEIR_CAUSE_COUNT,
} weir_cause;

enum { WEIR_REASON_SIZE = 256 };

typedef struct weir_outcome {
    weir_verdict verdict;
    weir_cause cause;
    uint64_t rejected;             /* For WEIR_PARTIAL: how many items. */
    uint64_t retry_after_ns;       /* For WEIR_RETRYABLE: the least wait that a server asked for. */
    char reason[WEIR_REASON_SIZE]; /* May quote a peer, so it can be any bytes. */
} weir_outcome;

extern const weir_outcome weir_acked;

/* A failure. Its cause is WEIR_CAUSE_UNAVAILABLE if it is retryable, else WEIR_CAUSE_INVALID. */
WEIR_PRINTF(2, 3) weir_outcome weir_nack(weir_verdict verdict, const char *format, ...);
/* A retryable failure with the given cause. */
weir_outcome weir_nack_for(weir_cause cause, const char *reason);
/* The failure of a call: retryable if the status is transient, otherwise permanent. */
weir_outcome weir_nack_of(weir_status status, const weir_error *err);

/* Folds one part's outcome into that of the whole, which starts as an ack. */
void weir_outcome_add(weir_outcome *whole, const weir_outcome *part);

const char *weir_cause_name(weir_cause cause);

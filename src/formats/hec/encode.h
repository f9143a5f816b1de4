/* Batches to HEC request bodies. The mapping is the Collector's, given in docs/hec.md. */
#pragma once

#include "formats/hec/protocol.h"
#include "pdata/batch.h"

/* Its strings are borrowed. */
typedef struct weir_hec_encode_config {
    weir_str attributes[WEIR_HEC_METADATA_COUNT]; /* The attribute that gives each. */
    weir_str defaults[WEIR_HEC_METADATA_COUNT];   /* For data that has no such attribute. */
    weir_str severity_text_field, severity_number_field;
    size_t max_body_bytes;  /* 0 for no limit. An item that is larger has a body to itself. */
    size_t max_event_bytes; /* An item with a larger event is rejected. */
    size_t max_total_bytes; /* Each event repeats its resource, so a small batch can pass this. */
    bool raw;               /* Each log is only its body and a line feed. */
    bool multi_metric;      /* Measurements that differ only in name and value share an event. */
} weir_hec_encode_config;

typedef struct weir_hec_body {
    weir_str bytes;
    weir_str token; /* From WEIR_HEC_TOKEN_ATTRIBUTE, or empty. It may be any bytes. */
    uint32_t items; /* A point whose events lie in several bodies counts in only one of them. */
} weir_hec_body;

typedef struct weir_hec_encoded {
    weir_slice text;       /* It holds the bytes of every body. */
    weir_slice source;     /* It holds the tokens. */
    weir_hec_body *bodies; /* In order. */
    size_t count;
    uint32_t rejected;            /* Items that HEC cannot carry, */
    const char *rejection_reason; /* and why one of them was left out. */
    bool chose_index;             /* Some item named its own index. */
} weir_hec_encoded;

/* Every item of the batch ends up in a body or among the rejected. The caller releases `*out`,
 * which on failure is empty. WEIR_TOO_LARGE means that a part of the batch might do. */
WEIR_NODISCARD weir_status weir_hec_encode(weir_batch *batch, const weir_hec_encode_config *config,
                                           weir_hec_encoded *out, weir_error *err);
void weir_hec_encoded_release(weir_hec_encoded *encoded);

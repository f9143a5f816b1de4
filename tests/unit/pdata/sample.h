/* Batches for tests. These fail the running test if anything goes wrong. */
#pragma once

#include "base/random.h"
#include "pdata/batch.h"

/* What a sample may hold besides clean data. Each is something that a conversion repairs or that
 * OTAP cannot carry. */
enum {
    SAMPLE_BAD_TEXT = 1 << 0,       /* Invalid UTF-8. */
    SAMPLE_BAD_IDS = 1 << 1,        /* Ids of the wrong length. */
    SAMPLE_EQUAL_KEYS = 1 << 2,     /* Attributes with the same key. */
    SAMPLE_EMPTY_GROUPS = 1 << 3,   /* Resources and scopes with no records. */
    SAMPLE_UNKNOWN_FIELDS = 1 << 4, /* Those of a later OTLP, and entity references. */
    SAMPLE_ANYTHING = (1 << 5) - 1,
};

/* Keys and most strings come from these, so that a generated query often matches. */
enum { SAMPLE_KEY_COUNT = 6, SAMPLE_WORD_COUNT = 8 };
extern const char *const sample_keys[SAMPLE_KEY_COUNT];
extern const char *const sample_words[SAMPLE_WORD_COUNT];

/* OTLP bytes with exactly `records` records, of every shape: each field set or not and in any
 * order, all metric types, events, links, exemplars, nested values and edge numbers. */
weir_batch *sample_batch(weir_pool *pool, weir_random *random, weir_signal signal, uint32_t records,
                         unsigned flags);

/* A batch from OTLP JSON, in which ' stands for ". */
weir_batch *sample_from_json(weir_pool *pool, weir_signal signal, const char *json);

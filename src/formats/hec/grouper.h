/* Gathers one signal's records under their resources. Events name their resource one by one, and
 * often only after their content, so records are written to one buffer as they come. Runs of them
 * are then copied out, resource by resource, in the order in which each was first seen. */
#pragma once

#include "base/map.h"
#include "base/protobuf.h"
#include "formats/hec/decode.h"

typedef struct weir_hec_grouper {
    weir_writer records; /* Append a scope's record fields here, then call weir_hec_grouper_add. */
    size_t grouped;      /* How much of `records` has been added. */
    size_t total_bytes;  /* The most that the request can take. */

    const weir_hec_decode_config *config;
    weir_arena arena;
    weir_writer scratch;
    weir_map by_resource;
    struct weir_hec_group *first, *last, *current;
} weir_hec_grouper;

/* Borrows `config`. */
weir_hec_grouper weir_hec_grouper_on(weir_pool *pool, const weir_hec_decode_config *config);
void weir_hec_grouper_release(weir_hec_grouper *grouper);

/* Puts the records written since the last call under the resource with this metadata, in which an
 * empty value takes its default. The strings must last as long as the grouper. */
WEIR_NODISCARD weir_status weir_hec_grouper_add(weir_hec_grouper *grouper,
                                                const weir_str metadata[WEIR_HEC_METADATA_COUNT],
                                                weir_error *err);

/* WEIR_TOO_LARGE if what has been written, added or not, passes the configured size. */
WEIR_NODISCARD weir_status weir_hec_grouper_check(const weir_hec_grouper *grouper, weir_error *err);

/* Makes a batch of what was added, or sets `*out` to NULL if nothing was. */
WEIR_NODISCARD weir_status weir_hec_grouper_finish(weir_hec_grouper *grouper, weir_signal signal,
                                                   weir_batch **out, weir_error *err);

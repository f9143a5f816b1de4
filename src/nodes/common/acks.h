/* Acknowledgement ids, as an extension offers them to receivers whose senders poll for outcomes.
 *
 * A receiver finds the extension with weir_component_extension(..., WEIR_ACKS, ...), whose type's
 * `interface` is a weir_acks, and passes it this core's node of it (weir_node_of). The ids are
 * whole across cores, so each call may come from another. */
#pragma once

#include "engine/node.h"

#define WEIR_ACKS "acks"

/* Whose ids they are. It is a digest, so it can be stored without giving a credential away. */
typedef struct weir_ack_partition {
    char digest[16];
} weir_ack_partition;

/* Senders with different credentials never share a partition, whatever name they choose.
 * False if memory ran out. */
WEIR_NODISCARD bool weir_ack_partition_of(weir_str credential, weir_str name,
                                          weir_ack_partition *out);

typedef struct weir_acks {
    /* Gives an id that is below 2^53 and has not been given before. WEIR_FULL if a limit is reached
     * and only pending ids could make room. */
    weir_status (*begin)(weir_node *extension, weir_ack_partition partition, uint64_t *id,
                         weir_error *err);
    /* Call once for each id. Unless its data was `delivered`, the id is forgotten. */
    void (*end)(weir_node *extension, weir_ack_partition partition, uint64_t id, bool delivered);
    /* True once for an id whose data was delivered; false before that, after it, and for any id
     * that is unknown. */
    bool (*query)(weir_node *extension, weir_ack_partition partition, uint64_t id);
    /* False while pending ids fill the whole table. */
    bool (*has_room)(weir_node *extension);
} weir_acks;

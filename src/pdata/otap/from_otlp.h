/* What the parts of the conversion from OTLP share. */
#pragma once

#include "pdata/otap/column_write.h"

/* An OTLP message that is to become a row. */
typedef struct weir_otap_message {
    const char *ptr;
    uint32_t length;
    uint32_t parent;
} weir_otap_message;

static inline weir_str weir_otap_message_str(const weir_otap_message *message)
{
    return (weir_str){message->ptr, message->length};
}

/* Fills the empty `*out` from KeyValue messages, which are in their parents' order. After a failure
 * it must still be released. In any case it frees `messages`, a block of the pool, and empties the
 * arena. */
WEIR_NODISCARD weir_status weir_otap_build_attributes(weir_otap_work *work,
                                                      weir_otap_message *messages, uint32_t count,
                                                      weir_otap_table *out);

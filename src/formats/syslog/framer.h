/* Finds the messages in a stream of bytes (RFC 6587), however it was cut into reads. Only a message
 * that spans two reads is copied. */
#pragma once

#include "base/writer.h"

typedef enum weir_syslog_framing {
    WEIR_SYSLOG_NEWLINE,
    WEIR_SYSLOG_NUL,
    /* "LENGTH MESSAGE". What does not start with a length is read to the end of its line, so a
     * sender with a wrong count costs one message and not the connection. */
    WEIR_SYSLOG_OCTET_COUNTING,
} weir_syslog_framing;

/* Set the first three members, zero the rest, and release `held` at the end. */
typedef struct weir_syslog_framer {
    weir_syslog_framing framing;
    size_t max_bytes; /* A longer message comes out in pieces of whole characters. At least 16. */
    weir_writer held; /* If this has failed, the stream cannot go on. */

    enum { WEIR_FRAMER_AT_LENGTH, WEIR_FRAMER_COUNTING, WEIR_FRAMER_IN_LINE } state;
    size_t bytes_left;
    bool continues;
} weir_syslog_framer;

typedef struct weir_syslog_frame {
    weir_str bytes; /* Valid until the framer is next used. May be empty. */
    bool continues; /* It is a later piece of a long message, and has no header. */
} weir_syslog_frame;

/* Takes the next frame off `*input`. False once the framer has taken all of it, and needs more. */
bool weir_syslog_next_frame(weir_syslog_framer *framer, weir_str *input, weir_syslog_frame *out);
/* At the end of the stream: what was never completed. */
weir_syslog_frame weir_syslog_last_frame(weir_syslog_framer *framer);

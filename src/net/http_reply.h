/* Reads one HTTP/1.1 response, past any that are only informational. It takes bytes, and knows no
 * connection. */
#pragma once

#include "base/compress.h"
#include "net/http1.h"

#include <llhttp.h>

/* It must not move once initialised. */
typedef struct weir_http_reply {
    llhttp_t parser;
    size_t max_body_bytes;
    weir_http1_field field;
    weir_status stop; /* Why a callback stopped the parser. */

    bool begun, is_whole;
    weir_header_list fields;
    weir_writer body; /* As sent. Its owner may empty it at any time. */
} weir_http_reply;

/* The fields are kept in `arena`. */
void weir_http_reply_init(weir_http_reply *reply, weir_arena *arena, size_t max_body_bytes);
void weir_http_reply_release(weir_http_reply *reply);

/* Takes bytes up to the end of the response. After that, or a failure, it must get no more. */
WEIR_NODISCARD weir_status weir_http_reply_read(weir_http_reply *reply, weir_str *input,
                                                weir_error *err);
/* The server has closed in good order, which ends a body that has no length. */
void weir_http_reply_end(weir_http_reply *reply);

/* 0 until it is known. */
static inline int weir_http_reply_status(const weir_http_reply *reply)
{
    return reply->parser.status_code;
}

/* Of a whole response: whether its connection may carry another; and its body, decompressed. */
bool weir_http_reply_keeps_alive(const weir_http_reply *reply);
WEIR_NODISCARD weir_status weir_http_reply_take_body(weir_http_reply *reply, weir_codecs *codecs,
                                                     weir_slice *out, weir_error *err);

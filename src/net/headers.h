/* HTTP header fields, which are also gRPC's metadata. */
#pragma once

#include "base/arena.h"
#include "base/status.h"

typedef struct weir_header {
    weir_str name; /* In lower case when received; in any case when sent. */
    weir_str value;
} weir_header;

/* A borrowed list. */
typedef struct weir_headers {
    const weir_header *items;
    size_t count;
} weir_headers;

/* The first value under `name`, in any case. Its `ptr` is NULL if there is none. */
weir_str weir_headers_get(weir_headers headers, const char *name);
bool weir_headers_have(weir_headers headers, weir_str name);

/* Whether it is a token (RFC 9110, section 5.6.2). Any other name could end the header early. */
bool weir_header_name_is_valid(weir_str text);
/* Whether a field may be sent: its name is a token, its value has no control character and no
 * space at either end, and it is not one that frames the message, such as content-length. The
 * error never quotes the value. */
WEIR_NODISCARD weir_status weir_header_check(weir_header header, weir_error *err);
WEIR_NODISCARD weir_status weir_headers_check(weir_headers headers, weir_error *err);

/* A copy with its names in lower case. False if memory ran out. */
WEIR_NODISCARD bool weir_headers_copy(weir_arena *arena, weir_headers headers, weir_headers *out);

/* A content type without its parameters: "application/json" of "application/json; charset=x". */
weir_str weir_media_type(weir_str content_type);
/* Whether the content-type among `headers` is of this media type. */
bool weir_content_type_is(weir_headers headers, const char *type);
/* The authorization header's value for a user and password, or NULL if memory ran out. */
WEIR_NODISCARD char *weir_basic_credentials(weir_str user, weir_str password, weir_arena *arena);
/* Reads a Retry-After value, which is seconds or a date. */
WEIR_NODISCARD bool weir_retry_after_parse(weir_str value, int64_t now_unix_seconds,
                                           uint64_t *delay_ns);

/* Collects fields in an arena, up to a size that counts 32 bytes more for each, as HPACK does.
 * Start with {.arena = arena, .max_bytes = limit}. */
typedef struct weir_header_list {
    weir_arena *arena;
    size_t max_bytes;
    weir_headers headers;
    size_t capacity, bytes;
} weir_header_list;

/* Copies the field, with its name in lower case. WEIR_TOO_LARGE or WEIR_NO_MEMORY if it cannot. */
WEIR_NODISCARD weir_status weir_header_list_add(weir_header_list *list, weir_str name,
                                                weir_str value);

/* For a field that is built from C strings. */
static inline weir_header weir_header_of(const char *name, const char *value)
{
    return (weir_header){weir_str_of(name), weir_str_of(value)};
}

/* The URLs of endpoints and proxies: [scheme://][user[:password]@]host[:port][/path][?query]. */
#pragma once

#include "base/arena.h"
#include "base/status.h"
#include "base/writer.h"

/* Its parts point into the text that was parsed, and are safe to put in a request. */
typedef struct weir_url {
    bool has_scheme, has_port;
    bool secure;        /* The scheme is https. With no scheme it is http. */
    uint16_t port;      /* The scheme's, if none is written. */
    weir_str userinfo;  /* Still percent-encoded. A secret. */
    weir_str authority; /* The host and port, as written. */
    weir_str host;      /* Without brackets. */
    weir_str path;      /* Empty, or starting with '/'. */
    weir_str query;     /* Without the '?'. */
} weir_url;

/* The error never quotes the URL, which may hold a password. */
WEIR_NODISCARD weir_status weir_url_parse(weir_str text, weir_url *out, weir_error *err);
/* The authorization header's value for the URL's user and password, or NULL if memory ran out. */
WEIR_NODISCARD char *weir_url_basic_credentials(const weir_url *url, weir_arena *arena);

/* Finds a parameter of a query string. `*value` is still encoded. */
bool weir_url_query_find(weir_str query, const char *name, weir_str *value);
/* Appends `text` with all but letters, digits and "-._~" as %XX. */
void weir_url_encode(weir_writer *out, weir_str text);
/* Appends `text` with each %XX decoded, and with '+' as a space if it is part of a query. A '%'
 * that starts no escape stands for itself. */
void weir_url_decode(weir_writer *out, weir_str text, bool is_query);

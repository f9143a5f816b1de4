/* IPv4 and IPv6 socket addresses, and the sockets that listen on them. */
#pragma once

#include "base/status.h"
#include "base/str.h"

#include <netinet/in.h>

typedef union weir_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} weir_address;

enum { WEIR_ADDRESS_TEXT_SIZE = INET6_ADDRSTRLEN + sizeof "[]:65535" };

/* Reads "1.2.3.4:80" or "[::1]:80". It resolves no names. */
WEIR_NODISCARD weir_status weir_address_parse(weir_str text, weir_address *out, weir_error *err);
/* The same for an address to listen on, which may also be "name:80", or ":80" for every interface.
 * Of a name's addresses it prefers IPv4. It may block. */
WEIR_NODISCARD weir_status weir_address_resolve(weir_str text, weir_address *out, weir_error *err);
/* False unless `ip` is an IP address, with no brackets. */
WEIR_NODISCARD bool weir_address_from_ip(weir_str ip, uint16_t port, weir_address *out);
/* Writes the form that weir_address_parse reads, and returns `text`. */
const char *weir_address_format(const weir_address *address, char text[WEIR_ADDRESS_TEXT_SIZE]);

socklen_t weir_address_size(const weir_address *address);
uint16_t weir_address_port(const weir_address *address);
bool weir_address_is_loopback(const weir_address *address);

/* Opens a listening TCP socket, which the caller owns. Port 0 picks a free port, which is written
 * back to `*address`. */
WEIR_NODISCARD weir_status weir_address_listen(weir_address *address, int *fd, weir_error *err);

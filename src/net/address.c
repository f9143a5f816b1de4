#include "net/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

enum { LISTEN_BACKLOG = 4096 };

bool weir_address_from_ip(weir_str ip, uint16_t port, weir_address *out)
{
    char text[INET6_ADDRSTRLEN] = "";
    if (ip.len == 0 || ip.len >= sizeof text || memchr(ip.ptr, '\0', ip.len) != NULL) return false;
    memcpy(text, ip.ptr, ip.len);

    *out = (weir_address){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (inet_pton(AF_INET6, text, &out->v6.sin6_addr) == 1) return true;
    out->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    return inet_pton(AF_INET, text, &out->v4.sin_addr) == 1;
}

weir_status weir_address_parse(weir_str text, weir_address *out, weir_error *err)
{
    bool bracketed = weir_str_starts_with(text, WEIR_STR("["));
    weir_str rest = weir_str_skip(text, bracketed);
    weir_str ip = weir_str_cut(&rest, bracketed ? ']' : ':');
    uint64_t port;
    if ((!bracketed || weir_str_cut(&rest, ':').len == 0) && weir_str_to_u64(rest, &port) &&
        port <= UINT16_MAX && weir_address_from_ip(ip, (uint16_t)port, out) &&
        bracketed == (out->any.sa_family == AF_INET6))
        return WEIR_OK;
    return weir_fail(err, WEIR_INVALID,
                     "'%.*s' is not an IP address and port, such as 127.0.0.1:4317 or [::1]:4317",
                     WEIR_STR_ARGS(text));
}

static const char *every_interface(void)
{
    int probe = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0) return "0.0.0.0";
    close(probe);
    return "::"; /* It takes IPv4 too. */
}

weir_status weir_address_resolve(weir_str text, weir_address *out, weir_error *err)
{
    if (weir_address_parse(text, out, err) == WEIR_OK) return WEIR_OK;
    weir_str rest = text, name = weir_str_cut(&rest, ':');
    char host[NI_MAXHOST], service[NI_MAXSERV];
    uint64_t port;
    if (name.len >= sizeof host || !weir_str_to_u64(rest, &port) || port > UINT16_MAX)
        return WEIR_INVALID;
    snprintf(host, sizeof host, "%.*s", WEIR_STR_ARGS(name));
    snprintf(service, sizeof service, "%u", (unsigned)port);

    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM};
    int result = getaddrinfo(name.len > 0 ? host : every_interface(), service, &hints, &found);
    if (result != 0)
        return weir_fail(err, WEIR_INVALID, "cannot resolve '%s': %s", host, gai_strerror(result));
    const struct addrinfo *best = found;
    for (const struct addrinfo *next = found; next && best->ai_family != AF_INET;
         next = next->ai_next)
        if (next->ai_family == AF_INET) best = next;
    memcpy(out, best->ai_addr, WEIR_MIN(best->ai_addrlen, sizeof *out));
    freeaddrinfo(found);
    return WEIR_OK;
}

const char *weir_address_format(const weir_address *address, char text[WEIR_ADDRESS_TEXT_SIZE])
{
    bool v6 = address->any.sa_family == AF_INET6;
    char ip[INET6_ADDRSTRLEN] = "";
    inet_ntop(address->any.sa_family,
              v6 ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr, ip, sizeof ip);
    snprintf(text, WEIR_ADDRESS_TEXT_SIZE, v6 ? "[%s]:%u" : "%s:%u", ip,
             weir_address_port(address));
    return text;
}

socklen_t weir_address_size(const weir_address *address)
{
    return address->any.sa_family == AF_INET6 ? sizeof address->v6 : sizeof address->v4;
}

uint16_t weir_address_port(const weir_address *address)
{
    return ntohs(address->any.sa_family == AF_INET6 ? address->v6.sin6_port : address->v4.sin_port);
}

bool weir_address_is_loopback(const weir_address *address)
{
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    if (address->any.sa_family == AF_INET)
        return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(v6) ||
           (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
}

weir_status weir_address_listen(weir_address *address, int *fd, weir_error *err)
{
    char text[WEIR_ADDRESS_TEXT_SIZE];
    weir_address_format(address, text);
    const int on = 1;
    socklen_t size = weir_address_size(address);

    *fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (*fd >= 0 && setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(*fd, &address->any, size) == 0 && listen(*fd, LISTEN_BACKLOG) == 0 &&
        getsockname(*fd, &address->any, &size) == 0)
        return WEIR_OK;

    weir_status status = weir_fail_errno(err, "cannot listen on %s", text);
    if (*fd >= 0) close(*fd);
    *fd = -1;
    return status;
}

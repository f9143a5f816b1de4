#include "engine/listeners.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

enum { NAME_SIZE = 96 };

typedef struct claim {
    weir_link link;
    const weir_node *owner;
    char name[NAME_SIZE];
    bool is_wildcard;
    int fd; /* Claims of one core and address hold duplicates of one socket. */
} claim;

void weir_listeners_init(weir_listeners *listeners)
{
    *listeners = (weir_listeners){.lock = PTHREAD_MUTEX_INITIALIZER};
    weir_list_init(&listeners->claims);
}

void weir_listeners_finish(weir_listeners *listeners)
{
    weir_pool_finish(&listeners->pool);
}

static socklen_t size_of(const struct sockaddr *address)
{
    return address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6)
                                          : sizeof(struct sockaddr_in);
}

static void describe(const struct sockaddr *address, int type, char name[NAME_SIZE])
{
    char host[64] = "", port[8] = "";
    bool v6 = address->sa_family == AF_INET6;
    getnameinfo(address, size_of(address), host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(name, NAME_SIZE, "%s%s%s:%s%s", v6 ? "[" : "", host, v6 ? "]" : "", port,
             type == SOCK_DGRAM ? " (UDP)" : "");
}

static bool is_wildcard(const struct sockaddr *address)
{
    return address->sa_family == AF_INET6
               ? IN6_IS_ADDR_UNSPECIFIED(&((const struct sockaddr_in6 *)address)->sin6_addr)
               : ((const struct sockaddr_in *)address)->sin_addr.s_addr == htonl(INADDR_ANY);
}

/* Whether one of them is a wildcard that includes the other. */
static bool overlap(const claim *a, const claim *b)
{
    return (a->is_wildcard || b->is_wildcard) &&
           strcmp(strrchr(a->name, ':'), strrchr(b->name, ':')) == 0;
}

static bool enable(int fd, int option)
{
    return setsockopt(fd, SOL_SOCKET, option, &(int){1}, sizeof(int)) == 0;
}

/* A socket that is not `shared` is only a probe: binding it fails if the port has any listener. */
static weir_status open_socket(const struct sockaddr *address, int type, bool shared, int *out,
                               weir_error *err)
{
    bool stream = type == SOCK_STREAM;
    int fd = socket(address->sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && (!stream || enable(fd, SO_REUSEADDR)) && (!shared || enable(fd, SO_REUSEPORT)) &&
        bind(fd, address, size_of(address)) == 0 &&
        (!stream || !shared || listen(fd, SOMAXCONN) == 0)) {
        *out = fd;
        return WEIR_OK;
    }
    char name[NAME_SIZE];
    describe(address, type, name);
    weir_status status = weir_fail_errno(err, "cannot listen on %s", name);
    if (fd >= 0) close(fd);
    return status;
}

static weir_status duplicate(int fd, int *out, weir_error *err)
{
    *out = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return *out >= 0 ? WEIR_OK : weir_fail_errno(err, "cannot share a listening socket");
}

static weir_status find_or_open(weir_listeners *listeners, claim *wanted,
                                const struct sockaddr *address, int type, weir_error *err)
{
    const weir_component *component = wanted->owner->component;
    const claim *on_this_core = NULL;
    bool port_is_ours = false, overlaps_old = false, overlaps_new = false;
    WEIR_LIST_EACH (link, &listeners->claims) {
        const claim *other = WEIR_CONTAINER_OF(link, claim, link);
        const weir_component *rival = other->owner->component;
        if (strcmp(other->name, wanted->name) != 0) {
            if (!overlap(other, wanted)) continue;
            overlaps_old |= rival->generation != component->generation;
            overlaps_new |= rival->generation == component->generation;
            continue;
        }
        if (rival->generation == component->generation &&
            (rival != component || other->owner == wanted->owner))
            return weir_fail(err, WEIR_INVALID, "%s already listens on %s", rival->name,
                             wanted->name);
        port_is_ours = true;
        if (other->owner->host == wanted->owner->host) on_this_core = other;
    }
    if (on_this_core != NULL) return duplicate(on_this_core->fd, &wanted->fd, err);

    /* A reload may widen or narrow an address while the old listener still has the port. */
    port_is_ours |= overlaps_old && !overlaps_new;
    /* SO_REUSEPORT alone would let a second weir take half of this one's connections unnoticed. */
    if (!port_is_ours) {
        int probe = -1;
        WEIR_TRY(open_socket(address, type, false, &probe, err));
        close(probe);
    }
    return open_socket(address, type, true, &wanted->fd, err);
}

weir_status weir_listeners_claim(weir_listeners *listeners, const weir_node *owner,
                                 const struct sockaddr *address, int type, int *fd, weir_error *err)
{
    pthread_mutex_lock(&listeners->lock);
    claim *added = WEIR_NEW(&listeners->pool, claim);
    weir_status status = added != NULL ? WEIR_OK : weir_fail_memory(err);
    if (status == WEIR_OK) {
        added->owner = owner;
        added->is_wildcard = is_wildcard(address);
        describe(address, type, added->name);
        status = find_or_open(listeners, added, address, type, err);
    }
    if (status == WEIR_OK) {
        weir_list_append(&listeners->claims, &added->link);
        status = duplicate(added->fd, fd, err);
    } else {
        weir_free(added);
    }
    pthread_mutex_unlock(&listeners->lock);
    return status;
}

void weir_listeners_release(weir_listeners *listeners, const weir_node *owner)
{
    pthread_mutex_lock(&listeners->lock);
    WEIR_LIST_EACH (link, &listeners->claims) {
        claim *held = WEIR_CONTAINER_OF(link, claim, link);
        if (held->owner != owner) continue;
        weir_list_remove(link);
        close(held->fd);
        weir_free(held);
    }
    pthread_mutex_unlock(&listeners->lock);
}

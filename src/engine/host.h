/* The seam between a core and the world. Time, randomness, memory and worker threads reach the
 * engine and the nodes only through it, and the disk through store/disk.h, so a test can supply a
 * simulated world. */
#pragma once

#include "base/compress.h"
#include "base/random.h"
#include "base/status.h"

#include <sys/socket.h>

typedef struct weir_host weir_host;

/* Blocking work, such as a disk sync. It lives inside its owner. */
typedef struct weir_job {
    void (*work)(struct weir_job *job); /* On another thread: it must not use the core's pool. */
    void (*done)(struct weir_job *job); /* Afterwards, on the core. */
    struct weir_node *node;             /* The rest belongs to the engine and the host. */
    void *host_room[16];
} weir_job;

struct weir_host {
    weir_pool *pool;
    weir_codecs codecs;
    weir_random random;
    struct uv_loop_s *loop; /* NULL in a simulation, where network nodes cannot run. */
    unsigned cpu;
    struct weir_tap *taps; /* See engine/tap.h. */

    uint64_t (*now_ns)(weir_host *host);  /* Monotonic. */
    uint64_t (*wall_ns)(weir_host *host); /* Since the Unix epoch. */
    /* Has the core take a turn soon. Any thread may call this one. */
    void (*wake)(weir_host *host);
    /* Runs the job's work elsewhere, then calls weir_job_finished on the core. */
    void (*offload)(weir_host *host, weir_job *job);
    /* Returns a new descriptor of this core's socket for the address, which stays open until
     * `unlisten` is called for each owner that asked for it. */
    weir_status (*listen)(weir_host *host, const struct weir_node *owner,
                          const struct sockaddr *address, int type, int *fd, weir_error *err);
    void (*unlisten)(weir_host *host, const struct weir_node *owner);
};

void weir_job_finished(weir_job *job);

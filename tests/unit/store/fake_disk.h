/* A disk in memory that fills up, fails and loses power as its seed says. One thread uses it. */
#pragma once

#include "base/random.h"
#include "store/disk.h"

/* The first fields may be set at any time. */
typedef struct fake_disk {
    weir_disk disk;          /* What the code under test is given. */
    uint64_t capacity_bytes; /* Of all files; 0 for no limit. */
    double fault_rate;       /* The chance that a call fails with EIO. */
    uint64_t fail_call;      /* The value of `calls` whose call fails with EIO; 0 for none. */
    uint64_t dead_from_call; /* From this call on, all fail and change nothing; 0 for never. */
    uint64_t calls, syncs;   /* So far. Closing is not counted and never fails. */

    weir_random random;
    struct fake_state *state;
} fake_disk;

fake_disk *fake_disk_create(uint64_t seed);
void fake_disk_destroy(fake_disk *disk);

/* Cuts the power, and restores it. What was synced stays. Of a file's other bytes any may stay, be
 * zeroed, or be cut off; of a directory's other changes, any may stay. Every handle that was open
 * is dead: calls on it fail, and it holds no lock. So a test can crash the disk first and then
 * shut down the code that used it. Clears `dead_from_call`. */
void fake_disk_crash(fake_disk *disk);

/* Handles that were opened and not closed, dead ones included. */
size_t fake_disk_open_handles(const fake_disk *disk);
uint64_t fake_disk_used_bytes(const fake_disk *disk);

/* These go behind the back of the code under test: they never fail, and are durable at once.
 * A file that does not exist has a NULL `ptr`. */
weir_str fake_disk_get(fake_disk *disk, const char *path, const char *name);
void fake_disk_put(fake_disk *disk, const char *path, const char *name, weir_str content);
size_t fake_disk_count_files(fake_disk *disk, const char *path);

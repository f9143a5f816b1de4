/* The file system as stored state sees it: a few blocking calls on the files of one directory.
 * Tests put a disk in its place that fills up, fails and loses power.
 *
 * What is written is durable only once its file is synced, and a name that was made, changed or
 * removed only once its directory is. Every call returns 0 or an errno value. */
#pragma once

#include "base/str.h"

/* An open file or directory. */
typedef int weir_handle;
enum { WEIR_NO_HANDLE = -1 };

typedef enum weir_open_mode {
    WEIR_OPEN_READ,
    WEIR_OPEN_WRITE,  /* An existing file, to read, append to or truncate. */
    WEIR_OPEN_CREATE, /* The same for a new file, which only its owner may read. Never replaces. */
} weir_open_mode;

typedef void weir_disk_visitor(void *context, const char *name, uint64_t bytes);

/* An implementation begins with this structure. Calls that open leave `*out` alone on failure. */
typedef struct weir_disk weir_disk;
struct weir_disk {
    /* With `create`, first makes whatever is missing of the path, durably. */
    int (*open_directory)(weir_disk *disk, const char *path, bool create, weir_handle *out);
    /* Claims a directory until its handle is closed or the process ends. EWOULDBLOCK if another
     * handle, in any process, has the claim. */
    int (*lock)(weir_disk *disk, weir_handle directory);
    /* Visits each file, in no particular order. The visitor must not call the disk. */
    int (*list)(weir_disk *disk, weir_handle directory, weir_disk_visitor *visit, void *context);
    /* Replaces `to` if it exists, in one step. */
    int (*rename)(weir_disk *disk, weir_handle directory, const char *from, const char *to);
    int (*remove)(weir_disk *disk, weir_handle directory, const char *name);
    int (*open)(weir_disk *disk, weir_handle directory, const char *name, weir_open_mode mode,
                weir_handle *out);

    /* `*got` is less than `count` only at the end of the file. */
    int (*read)(weir_disk *disk, weir_handle file, uint64_t offset, void *into, size_t count,
                size_t *got);
    /* On failure, any first part of the bytes may have been written. */
    int (*append)(weir_disk *disk, weir_handle file, const weir_str *parts, size_t count);
    int (*truncate)(weir_disk *disk, weir_handle file, uint64_t bytes);

    /* These take a file or a directory. After a failed sync, what it should have saved may be lost
     * even if a later one succeeds. */
    int (*sync)(weir_disk *disk, weir_handle handle);
    void (*close)(weir_disk *disk, weir_handle handle);
};

/* The operating system's. It has no state, and any thread may use it. */
weir_disk *weir_system_disk(void);

/* Closes `*handle` if it is open, and marks it closed. */
static inline void weir_disk_close(weir_disk *disk, weir_handle *handle)
{
    if (*handle != WEIR_NO_HANDLE) disk->close(disk, *handle);
    *handle = WEIR_NO_HANDLE;
}

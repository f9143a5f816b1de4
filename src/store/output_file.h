/* A file that other programs read: whole entries are appended to it, by any thread. It may also be
 * a pipe or a terminal, so unlike weir's own stored state it does not go through the disk seam. */
#pragma once

#include "base/status.h"
#include "base/str.h"

#include <pthread.h>

typedef struct weir_output_options {
    enum { WEIR_OUTPUT_APPEND, WEIR_OUTPUT_TRUNCATE, WEIR_OUTPUT_CREATE_NEW } mode;
    bool create_directories;
    /* Entries follow a 4-byte big-endian length; otherwise they are JSON lines. */
    bool length_prefixed;
    /* About a last entry that a crash left unfinished. It was never acknowledged. */
    enum { WEIR_TAIL_CUT, WEIR_TAIL_FAIL } tail;
    size_t max_entry_bytes;
} weir_output_options;

typedef struct weir_output_file {
    pthread_mutex_t lock;
    const char *path;
    int fd; /* -1 until it is opened. */
    bool is_regular;
    bool was_opened;
} weir_output_file;

/* Borrows `path`, which is NULL for standard output. */
void weir_output_file_init(weir_output_file *file, const char *path);
void weir_output_file_close(weir_output_file *file);

/* Opens it now, so that a wrong path shows at once. A file that another thread is writing to is
 * left alone, since that write may be blocked for good. */
WEIR_NODISCARD weir_status weir_output_file_open(weir_output_file *file,
                                                 const weir_output_options *options,
                                                 weir_error *err);

/* Blocks. Opens the file if it is not open, or has been moved or removed since, as by a log
 * rotator. After a failure a regular file holds none of `entries`. */
WEIR_NODISCARD weir_status weir_output_file_append(weir_output_file *file,
                                                   const weir_output_options *options,
                                                   weir_str entries, bool sync, weir_error *err);

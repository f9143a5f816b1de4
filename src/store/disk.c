/* The real disk. A handle is a file descriptor. */
#include "store/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { DIRECTORY_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC, PARTS_PER_WRITE = 256 };

static int error_of(int result)
{
    return result < 0 ? errno : 0;
}

static int opened(int fd, weir_handle *out)
{
    if (fd >= 0) *out = fd;
    return error_of(fd);
}

/* Makes the directory and its missing parents. `path` is changed meanwhile, and restored. */
static int make_directories(char *path)
{
    int error = error_of(mkdir(path, 0700));
    char *slash = strrchr(path, '/');
    if (error == ENOENT && slash != NULL && slash != path) {
        *slash = '\0';
        error = make_directories(path);
        *slash = '/';
        if (error == 0) error = error_of(mkdir(path, 0700));
    }
    if (error != 0) return error == EEXIST ? 0 : error;

    char parent_path[PATH_MAX + sizeof "/.."];
    snprintf(parent_path, sizeof parent_path, "%s/..", path);
    int parent = open(parent_path, DIRECTORY_FLAGS);
    if (parent < 0) return errno;
    error = error_of(fsync(parent));
    close(parent);
    return error;
}

static int system_open_directory(WEIR_UNUSED weir_disk *disk, const char *path, bool create,
                                 weir_handle *out)
{
    int error = opened(open(path, DIRECTORY_FLAGS), out);
    if (error != ENOENT || !create) return error;

    char copy[PATH_MAX];
    if ((size_t)snprintf(copy, sizeof copy, "%s", path) >= sizeof copy) return ENAMETOOLONG;
    error = make_directories(copy);
    return error != 0 ? error : opened(open(path, DIRECTORY_FLAGS), out);
}

static int system_lock(WEIR_UNUSED weir_disk *disk, weir_handle directory)
{
    return error_of(flock(directory, LOCK_EX | LOCK_NB));
}

static int system_list(WEIR_UNUSED weir_disk *disk, weir_handle directory, weir_disk_visitor *visit,
                       void *context)
{
    int fd = openat(directory, ".", DIRECTORY_FLAGS); /* The stream needs a position of its own. */
    if (fd < 0) return errno;
    DIR *stream = fdopendir(fd);
    if (stream == NULL) {
        close(fd);
        return ENOMEM;
    }
    int error = 0;
    while (error == 0) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (entry == NULL) {
            error = errno;
            break;
        }
        struct stat facts;
        if (fstatat(fd, entry->d_name, &facts, 0) < 0)
            error = errno == ENOENT ? 0 : errno;
        else if (S_ISREG(facts.st_mode))
            visit(context, entry->d_name, (uint64_t)facts.st_size);
    }
    closedir(stream);
    return error;
}

static int system_rename(WEIR_UNUSED weir_disk *disk, weir_handle directory, const char *from,
                         const char *to)
{
    return error_of(renameat(directory, from, directory, to));
}

static int system_remove(WEIR_UNUSED weir_disk *disk, weir_handle directory, const char *name)
{
    return error_of(unlinkat(directory, name, 0));
}

static int system_open(WEIR_UNUSED weir_disk *disk, weir_handle directory, const char *name,
                       weir_open_mode mode, weir_handle *out)
{
    static const int flags[] = {
        [WEIR_OPEN_READ] = O_RDONLY,
        [WEIR_OPEN_WRITE] = O_RDWR | O_APPEND,
        [WEIR_OPEN_CREATE] = O_RDWR | O_APPEND | O_CREAT | O_EXCL,
    };
    return opened(openat(directory, name, flags[mode] | O_CLOEXEC, 0600), out);
}

static int system_read(WEIR_UNUSED weir_disk *disk, weir_handle file, uint64_t offset, void *into,
                       size_t count, size_t *got)
{
    for (*got = 0; *got < count;) {
        ssize_t step = pread(file, (char *)into + *got, count - *got, (off_t)(offset + *got));
        if (step == 0) break;
        if (step > 0)
            *got += step;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static int system_append(WEIR_UNUSED weir_disk *disk, weir_handle file, const weir_str *parts,
                         size_t count)
{
    size_t written = 0; /* Counted from the start of parts[0]. */
    for (;;) {
        for (; count > 0 && written >= parts->len; parts++, count--)
            written -= parts->len;
        if (count == 0) return 0;

        struct iovec vector[PARTS_PER_WRITE];
        size_t used = WEIR_MIN(count, PARTS_PER_WRITE);
        for (size_t i = 0; i < used; i++) {
            weir_str part = weir_str_skip(parts[i], i == 0 ? written : 0);
            vector[i] = (struct iovec){(void *)part.ptr, part.len};
        }
        ssize_t step = writev(file, vector, (int)used);
        if (step >= 0)
            written += step;
        else if (errno != EINTR)
            return errno;
    }
}

static int system_truncate(WEIR_UNUSED weir_disk *disk, weir_handle file, uint64_t bytes)
{
    return error_of(ftruncate(file, (off_t)bytes));
}

static int system_sync(WEIR_UNUSED weir_disk *disk, weir_handle handle)
{
    return error_of(fsync(handle));
}

static void system_close(WEIR_UNUSED weir_disk *disk, weir_handle handle)
{
    close(handle);
}

weir_disk *weir_system_disk(void)
{
    static weir_disk disk = {
        .open_directory = system_open_directory,
        .lock = system_lock,
        .list = system_list,
        .rename = system_rename,
        .remove = system_remove,
        .open = system_open,
        .read = system_read,
        .append = system_append,
        .truncate = system_truncate,
        .sync = system_sync,
        .close = system_close,
    };
    return &disk;
}

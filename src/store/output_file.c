#include "store/output_file.h"

#include "base/bytes.h"
#include "store/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOREIGN = -1 };

void weir_output_file_init(weir_output_file *file, const char *path)
{
    *file = (weir_output_file){PTHREAD_MUTEX_INITIALIZER, path, path != NULL ? -1 : STDOUT_FILENO};
}

void weir_output_file_close(weir_output_file *file)
{
    if (file->path != NULL && file->fd >= 0) close(file->fd);
    file->fd = -1;
}

/* Each of these two returns where the whole entries end, or FOREIGN if what follows them is not the
 * start of an entry, and so is not ours to cut. */
static off_t end_of_frames(int fd, off_t size, size_t max_entry_bytes)
{
    off_t at = 0;
    for (char prefix[4]; size - at >= 4;) {
        if (pread(fd, prefix, 4, at) != 4 || weir_load_be32(prefix) > max_entry_bytes)
            return FOREIGN;
        if (weir_load_be32(prefix) > size - at - 4) break;
        at += 4 + (off_t)weir_load_be32(prefix);
    }
    return at;
}

static off_t end_of_lines(int fd, off_t size)
{
    char block[16384];
    off_t end = size;
    while (end > 0) {
        size_t count = WEIR_MIN((size_t)end, sizeof block);
        if (pread(fd, block, count, end - (off_t)count) != (ssize_t)count) return FOREIGN;
        const char *newline = memrchr(block, '\n', count);
        end -= block + count - (newline != NULL ? newline + 1 : block);
        if (newline != NULL) break;
    }
    return end == size || (pread(fd, block, 1, end) == 1 && block[0] == '{') ? end : FOREIGN;
}

static weir_status mend_tail(const weir_output_file *file, const weir_output_options *options,
                             off_t size, weir_error *err)
{
    off_t end = options->length_prefixed ? end_of_frames(file->fd, size, options->max_entry_bytes)
                                         : end_of_lines(file->fd, size);
    if (end == size) return WEIR_OK;
    if (end == FOREIGN)
        return weir_fail(err, WEIR_UNAVAILABLE, "%s holds something other than this format",
                         file->path);
    if (options->tail == WEIR_TAIL_FAIL)
        return weir_fail(err, WEIR_UNAVAILABLE, "%s ends in an unfinished entry", file->path);
    return ftruncate(file->fd, end) == 0 ? WEIR_OK
                                         : weir_fail_errno(err, "cannot mend %s", file->path);
}

/* Makes the file's name durable, or its directories beforehand. */
static weir_status visit_directory(const char *path, bool create, weir_error *err)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    const char *name = dirname(copy);
    weir_disk *disk = weir_system_disk();
    weir_handle directory = WEIR_NO_HANDLE;
    int failure = disk->open_directory(disk, name, create, &directory);
    if (failure == 0 && !create) failure = disk->sync(disk, directory);
    weir_disk_close(disk, &directory);
    errno = failure;
    return failure == 0 || failure == EINVAL
               ? WEIR_OK
               : weir_fail_errno(err, "cannot use the directory %s", name);
}

static weir_status open_file(weir_output_file *file, const weir_output_options *options,
                             weir_error *err)
{
    struct stat about;
    bool is_special = stat(file->path, &about) == 0 && !S_ISREG(about.st_mode);
    int flags = O_CREAT | O_APPEND | O_CLOEXEC | (is_special ? O_WRONLY | O_NONBLOCK : O_RDWR);
    if (!file->was_opened && options->mode == WEIR_OUTPUT_TRUNCATE) flags |= O_TRUNC;
    if (!file->was_opened && options->mode == WEIR_OUTPUT_CREATE_NEW) flags |= O_EXCL;
    if (options->create_directories) WEIR_TRY(visit_directory(file->path, true, err));

    file->fd = open(file->path, flags, 0640);
    if (file->fd < 0 || fstat(file->fd, &about) != 0)
        return weir_fail_errno(err, "cannot open %s", file->path);
    file->was_opened = true;
    file->is_regular = S_ISREG(about.st_mode);
    if (!file->is_regular) return WEIR_OK;
    WEIR_TRY(mend_tail(file, options, about.st_size, err));
    return visit_directory(file->path, false, err);
}

static bool is_open_at_its_path(const weir_output_file *file)
{
    struct stat named, held;
    return file->fd >= 0 && stat(file->path, &named) == 0 && fstat(file->fd, &held) == 0 &&
           named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

static weir_status keep_open(weir_output_file *file, const weir_output_options *options,
                             weir_error *err)
{
    if (file->path == NULL || is_open_at_its_path(file)) return WEIR_OK;
    weir_output_file_close(file);
    weir_status status = open_file(file, options, err);
    if (status != WEIR_OK) weir_output_file_close(file);
    return status;
}

weir_status weir_output_file_open(weir_output_file *file, const weir_output_options *options,
                                  weir_error *err)
{
    if (pthread_mutex_trylock(&file->lock) != 0) return WEIR_OK;
    weir_status status = keep_open(file, options, err);
    pthread_mutex_unlock(&file->lock);
    return status;
}

static bool write_all(int fd, weir_str bytes)
{
    while (bytes.len > 0) {
        ssize_t written = write(fd, bytes.ptr, bytes.len);
        if (written >= 0)
            bytes = weir_str_skip(bytes, written);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){fd, POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static weir_status append(weir_output_file *file, const weir_output_options *options,
                          weir_str entries, bool sync, weir_error *err)
{
    WEIR_TRY(keep_open(file, options, err));
    off_t before = file->is_regular ? lseek(file->fd, 0, SEEK_END) : 0;
    if (write_all(file->fd, entries) && (!sync || !file->is_regular || fdatasync(file->fd) == 0))
        return WEIR_OK;

    weir_status status = weir_fail_errno(err, "cannot write to %s",
                                         file->path != NULL ? file->path : "standard output");
    if (file->is_regular && ftruncate(file->fd, before) != 0)
        weir_output_file_close(file); /* Opening mends it. */
    return status;
}

weir_status weir_output_file_append(weir_output_file *file, const weir_output_options *options,
                                    weir_str entries, bool sync, weir_error *err)
{
    pthread_mutex_lock(&file->lock);
    weir_status status = append(file, options, entries, sync, err);
    pthread_mutex_unlock(&file->lock);
    return status;
}

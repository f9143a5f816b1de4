/* A file is its bytes as the process sees them, and as the medium has them. A directory is its
 * names as the process sees them, as the medium has them, and the changes that lie between the two.
 * Memory comes from malloc, since a simulation fails the allocations of its pools. */
#include "unit/store/fake_disk.h"

#include "unit/base/chance.h"

#include <errno.h>
#include <stdlib.h>

enum { NAME_SIZE = 64, PATH_SIZE = 256, SECTOR_BYTES = 64 };

#define ARRAY_OF(type) \
    struct {           \
        type *items;   \
        size_t count;  \
    }
#define RESIZE(array, size)                                                              \
    ((array).items = resized((array).items, (array).count, size, sizeof *(array).items), \
     (array).count = (size))
#define PUSH(array, item) \
    (RESIZE(array, (array).count + 1), (array).items[(array).count - 1] = (item))

typedef ARRAY_OF(char) bytes;

typedef struct file {
    bytes seen, saved;
    size_t clean; /* No sync writes the bytes before this again, even if it failed to. */
} file;

typedef struct entry {
    char name[NAME_SIZE];
    file *file;
} entry;

typedef ARRAY_OF(entry) names;

/* Removes the name `from` and makes `to`; either may be empty. */
typedef struct change {
    entry from, to;
} change;

typedef struct directory {
    char path[PATH_SIZE];
    names seen, saved;
    ARRAY_OF(change) changes;
} directory;

typedef struct handle {
    directory *directory; /* One of these two is set, unless the handle is dead. */
    file *file;
    bool is_open, holds_lock, may_write;
} handle;

typedef struct fake_state {
    ARRAY_OF(directory *) directories;
    ARRAY_OF(file *) files;
    ARRAY_OF(handle) handles;
} fake_state;

/* An array has room for the next power of two of its count. New elements are zeroed. */
static void *resized(void *items, size_t old_count, size_t count, size_t size)
{
    size_t room = (size_t)2 << (63 - __builtin_clzll(count | 1));
    if (items == NULL || __builtin_clzll(count | 1) != __builtin_clzll(old_count | 1))
        items = realloc(items, room * size); /* NOLINT(bugprone-suspicious-realloc-usage) */
    WEIR_ASSERT(items != NULL);
    if (count > old_count) memset((char *)items + old_count * size, 0, (count - old_count) * size);
    return items;
}

static void *zeroed(size_t size)
{
    void *block = calloc(1, size);
    WEIR_ASSERT(block != NULL);
    return block;
}

static void set_bytes(bytes *to, const char *from, size_t count)
{
    RESIZE(*to, count);
    if (count > 0) memcpy(to->items, from, count);
}

static entry entry_of(const char *name, file *target)
{
    entry made = {.file = target};
    WEIR_ASSERT(strlen(name) < NAME_SIZE);
    memcpy(made.name, name, strlen(name) + 1);
    return made;
}

static entry *find_name(const names *in, const char *name)
{
    for (size_t i = 0; i < in->count; i++)
        if (strcmp(in->items[i].name, name) == 0) return &in->items[i];
    return NULL;
}

static void remove_name(names *in, const char *name)
{
    entry *found = find_name(in, name);
    if (found == NULL) return;
    *found = in->items[in->count - 1];
    RESIZE(*in, in->count - 1);
}

static void apply_change(names *in, const change *step)
{
    remove_name(in, step->from.name);
    remove_name(in, step->to.name);
    if (step->to.file != NULL) PUSH(*in, step->to);
}

static void make_change(directory *in, change step)
{
    apply_change(&in->seen, &step);
    PUSH(in->changes, step);
}

static directory *find_directory(fake_state *state, const char *path, bool create)
{
    for (size_t i = 0; i < state->directories.count; i++)
        if (strcmp(state->directories.items[i]->path, path) == 0)
            return state->directories.items[i];
    if (!create) return NULL;
    directory *made = zeroed(sizeof *made);
    WEIR_ASSERT(strlen(path) < PATH_SIZE);
    memcpy(made->path, path, strlen(path) + 1);
    PUSH(state->directories, made);
    return made;
}

static file *create_file(fake_state *state)
{
    file *made = zeroed(sizeof *made);
    RESIZE(made->seen, 0);
    RESIZE(made->saved, 0);
    PUSH(state->files, made);
    return made;
}

static fake_disk *fake_of(weir_disk *disk)
{
    return WEIR_CONTAINER_OF(disk, fake_disk, disk);
}

static bool is_dead(const fake_disk *fake)
{
    return fake->dead_from_call > 0 && fake->calls >= fake->dead_from_call;
}

/* Counts a call, and decides whether it fails. */
static bool fails(fake_disk *fake)
{
    return ++fake->calls == fake->fail_call || is_dead(fake) ||
           (fake->fault_rate > 0 && random_unit(&fake->random) < fake->fault_rate);
}

static handle *handle_of(weir_disk *disk, weir_handle number)
{
    fake_state *state = fake_of(disk)->state;
    WEIR_ASSERT((size_t)number < state->handles.count && state->handles.items[number].is_open);
    return &state->handles.items[number];
}

/* The directory to work on, or NULL if this call fails. */
static directory *working_directory(weir_disk *disk, weir_handle number)
{
    return fails(fake_of(disk)) ? NULL : handle_of(disk, number)->directory;
}

static int open_handle(fake_state *state, handle opened, weir_handle *out)
{
    size_t i = 0;
    while (i < state->handles.count && state->handles.items[i].is_open)
        i++;
    if (i == state->handles.count) RESIZE(state->handles, i + 1);
    opened.is_open = true;
    state->handles.items[i] = opened;
    *out = (weir_handle)i;
    return 0;
}

static int fake_open_directory(weir_disk *disk, const char *path, bool create, weir_handle *out)
{
    fake_disk *fake = fake_of(disk);
    if (fails(fake)) return EIO;
    directory *found = find_directory(fake->state, path, create);
    return found != NULL ? open_handle(fake->state, (handle){.directory = found}, out) : ENOENT;
}

static int fake_lock(weir_disk *disk, weir_handle number)
{
    const fake_state *state = fake_of(disk)->state;
    directory *in = working_directory(disk, number);
    if (in == NULL) return EIO;
    for (size_t i = 0; i < state->handles.count; i++)
        if (state->handles.items[i].holds_lock && state->handles.items[i].directory == in)
            return EWOULDBLOCK;
    handle_of(disk, number)->holds_lock = true;
    return 0;
}

static int fake_list(weir_disk *disk, weir_handle number, weir_disk_visitor *visit, void *context)
{
    directory *in = working_directory(disk, number);
    if (in == NULL) return EIO;
    for (size_t i = in->seen.count; i-- > 0;)
        visit(context, in->seen.items[i].name, in->seen.items[i].file->seen.count);
    return 0;
}

static int fake_rename(weir_disk *disk, weir_handle number, const char *from, const char *to)
{
    directory *in = working_directory(disk, number);
    if (in == NULL) return EIO;
    const entry *found = find_name(&in->seen, from);
    if (found == NULL) return ENOENT;
    make_change(in, (change){*found, entry_of(to, found->file)});
    return 0;
}

static int fake_remove(weir_disk *disk, weir_handle number, const char *name)
{
    directory *in = working_directory(disk, number);
    if (in == NULL) return EIO;
    const entry *found = find_name(&in->seen, name);
    if (found == NULL) return ENOENT;
    make_change(in, (change){.from = *found});
    return 0;
}

static int fake_open(weir_disk *disk, weir_handle number, const char *name, weir_open_mode mode,
                     weir_handle *out)
{
    fake_state *state = fake_of(disk)->state;
    directory *in = working_directory(disk, number);
    if (in == NULL) return EIO;
    const entry *found = find_name(&in->seen, name);
    if ((found == NULL) != (mode == WEIR_OPEN_CREATE)) return found == NULL ? ENOENT : EEXIST;
    file *opened = found != NULL ? found->file : create_file(state);
    if (found == NULL) make_change(in, (change){.to = entry_of(name, opened)});
    return open_handle(state, (handle){.file = opened, .may_write = mode != WEIR_OPEN_READ}, out);
}

static int fake_read(weir_disk *disk, weir_handle number, uint64_t offset, void *into, size_t count,
                     size_t *got)
{
    const file *from = handle_of(disk, number)->file;
    if (fails(fake_of(disk)) || from == NULL) return EIO;
    weir_str rest = weir_str_skip((weir_str){from->seen.items, from->seen.count}, offset);
    *got = WEIR_MIN(count, rest.len);
    memcpy(into, rest.ptr, *got);
    return 0;
}

static int fake_append(weir_disk *disk, weir_handle number, const weir_str *parts, size_t count)
{
    fake_disk *fake = fake_of(disk);
    file *to = handle_of(disk, number)->file;
    int error = fails(fake) ? EIO : 0;
    if (to == NULL || is_dead(fake)) return EIO;
    WEIR_ASSERT(handle_of(disk, number)->may_write);

    uint64_t total = 0, used = fake_disk_used_bytes(fake);
    for (size_t i = 0; i < count; i++)
        total += parts[i].len;
    if (error != 0) total = weir_random_below(&fake->random, total + 1);
    if (fake->capacity_bytes > 0 && used + total > fake->capacity_bytes) {
        total = fake->capacity_bytes - WEIR_MIN(used, fake->capacity_bytes);
        error = ENOSPC;
    }
    for (size_t i = 0; i < count; i++) {
        weir_str part = weir_str_head(parts[i], total);
        size_t at = to->seen.count;
        RESIZE(to->seen, at + part.len);
        if (part.len > 0) memcpy(to->seen.items + at, part.ptr, part.len);
        total -= part.len;
    }
    return error;
}

static int fake_truncate(weir_disk *disk, weir_handle number, uint64_t size)
{
    file *target = handle_of(disk, number)->file;
    if (fails(fake_of(disk)) || target == NULL) return EIO;
    WEIR_ASSERT(handle_of(disk, number)->may_write);
    RESIZE(target->seen, size);
    target->clean = WEIR_MIN(target->clean, size);
    return 0;
}

/* As Linux does, a failed sync drops the bytes it could not write, and goes on showing them. */
static int fake_sync(weir_disk *disk, weir_handle number)
{
    fake_disk *fake = fake_of(disk);
    directory *in = handle_of(disk, number)->directory;
    file *target = handle_of(disk, number)->file;
    bool failed = fails(fake);
    if ((in == NULL && target == NULL) || is_dead(fake)) return EIO;
    fake->syncs++;

    if (target != NULL) {
        size_t size = target->seen.count, clean = target->clean;
        if (!failed) {
            RESIZE(target->saved, size);
            memcpy(target->saved.items + clean, target->seen.items + clean, size - clean);
        }
        target->clean = size;
    } else if (!failed) {
        for (size_t i = 0; i < in->changes.count; i++)
            apply_change(&in->saved, &in->changes.items[i]);
        RESIZE(in->changes, 0);
    }
    return failed ? EIO : 0;
}

static void fake_close(weir_disk *disk, weir_handle number)
{
    *handle_of(disk, number) = (handle){0};
}

fake_disk *fake_disk_create(uint64_t seed)
{
    fake_disk *fake = zeroed(sizeof *fake);
    fake->random.state = seed;
    fake->state = zeroed(sizeof *fake->state);
    fake->disk = (weir_disk){
        .open_directory = fake_open_directory,
        .lock = fake_lock,
        .list = fake_list,
        .rename = fake_rename,
        .remove = fake_remove,
        .open = fake_open,
        .read = fake_read,
        .append = fake_append,
        .truncate = fake_truncate,
        .sync = fake_sync,
        .close = fake_close,
    };
    return fake;
}

void fake_disk_destroy(fake_disk *disk)
{
    fake_state *state = disk->state;
    for (size_t i = 0; i < state->files.count; i++) {
        free(state->files.items[i]->seen.items);
        free(state->files.items[i]->saved.items);
        free(state->files.items[i]);
    }
    for (size_t i = 0; i < state->directories.count; i++) {
        free(state->directories.items[i]->seen.items);
        free(state->directories.items[i]->saved.items);
        free(state->directories.items[i]->changes.items);
        free(state->directories.items[i]);
    }
    free(state->files.items);
    free(state->directories.items);
    free(state->handles.items);
    free(state);
    free(disk);
}

static void crash_file(file *target, weir_random *random)
{
    size_t clean = target->clean, size = target->seen.count;
    if (weir_random_below(random, 4) > 0) { /* Otherwise nothing more reached the medium. */
        size = clean + weir_random_below(random, size - clean + 1);
        bool has_holes = weir_random_below(random, 2) == 0;
        RESIZE(target->saved, size);
        for (size_t at = clean; at < size; at += SECTOR_BYTES)
            if (!has_holes || weir_random_below(random, 2) == 0)
                memcpy(target->saved.items + at, target->seen.items + at,
                       WEIR_MIN(SECTOR_BYTES, size - at));
    }
    set_bytes(&target->seen, target->saved.items, target->saved.count);
    target->clean = target->saved.count;
}

static void crash_directory(directory *in, weir_random *random)
{
    for (size_t i = 0; i < in->changes.count; i++)
        if (weir_random_below(random, 2) == 0) apply_change(&in->saved, &in->changes.items[i]);
    RESIZE(in->changes, 0);
    RESIZE(in->seen, 0);
    for (size_t i = 0; i < in->saved.count; i++)
        PUSH(in->seen, in->saved.items[i]);
}

void fake_disk_crash(fake_disk *disk)
{
    fake_state *state = disk->state;
    for (size_t i = 0; i < state->files.count; i++)
        crash_file(state->files.items[i], &disk->random);
    for (size_t i = 0; i < state->directories.count; i++)
        crash_directory(state->directories.items[i], &disk->random);
    for (size_t i = 0; i < state->handles.count; i++)
        state->handles.items[i] = (handle){.is_open = state->handles.items[i].is_open};
    disk->dead_from_call = 0;
}

size_t fake_disk_open_handles(const fake_disk *disk)
{
    size_t count = 0;
    for (size_t i = 0; i < disk->state->handles.count; i++)
        count += disk->state->handles.items[i].is_open;
    return count;
}

uint64_t fake_disk_used_bytes(const fake_disk *disk)
{
    uint64_t used = 0;
    for (size_t i = 0; i < disk->state->directories.count; i++) {
        const names *seen = &disk->state->directories.items[i]->seen;
        for (size_t k = 0; k < seen->count; k++)
            used += seen->items[k].file->seen.count;
    }
    return used;
}

weir_str fake_disk_get(fake_disk *disk, const char *path, const char *name)
{
    const entry *found = find_name(&find_directory(disk->state, path, true)->seen, name);
    return found != NULL ? (weir_str){found->file->seen.items, found->file->seen.count}
                         : (weir_str){0};
}

void fake_disk_put(fake_disk *disk, const char *path, const char *name, weir_str content)
{
    file *made = create_file(disk->state);
    set_bytes(&made->seen, content.ptr, content.len);
    set_bytes(&made->saved, content.ptr, content.len);
    made->clean = content.len;

    directory *in = find_directory(disk->state, path, true);
    change step = {.to = entry_of(name, made)};
    apply_change(&in->seen, &step);
    apply_change(&in->saved, &step);
}

size_t fake_disk_count_files(fake_disk *disk, const char *path)
{
    return find_directory(disk->state, path, true)->seen.count;
}

/* Runs each file of a folder through a fuzzer's entry point, in builds without libFuzzer. */
#include "fuzz/fuzz.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool replay(DIR *folder, const char *name)
{
    struct stat file;
    int fd = openat(dirfd(folder), name, O_RDONLY);
    if (fd < 0 || fstat(fd, &file) != 0) return false;

    uint8_t *data = malloc(file.st_size); /* The exact size, so that ASan sees an overrun. */
    bool whole = read(fd, data, file.st_size) == file.st_size;
    if (whole) LLVMFuzzerTestOneInput(data, file.st_size);
    free(data);
    close(fd);
    return whole;
}

int main(int argc, char **argv)
{
    DIR *folder = argc == 2 ? opendir(argv[1]) : NULL;
    if (folder == NULL) {
        fprintf(stderr, "usage: %s CORPUS_FOLDER\n", argv[0]);
        return 2;
    }
    int replayed = 0, unreadable = 0;
    for (struct dirent *entry = readdir(folder); entry != NULL; entry = readdir(folder)) {
        if (entry->d_name[0] == '.') continue;
        *(replay(folder, entry->d_name) ? &replayed : &unreadable) += 1;
    }
    closedir(folder);
    printf("%d inputs replayed, %d unreadable\n", replayed, unreadable);
    return replayed > 0 && unreadable == 0 ? 0 : 1;
}

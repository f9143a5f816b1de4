/* Takes the input as a file of requests, and reads it to its end or its first fault. */
#include "fuzz/fuzz.h"
#include "pdata/record_file.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("records", MFD_CLOEXEC);
    WEIR_ASSERT(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fd);

    weir_pool pool = {0};
    weir_error err;
    weir_record_reader *reader;
    weir_record_options options = {.max_request_bytes = 2 * WEIR_KIB};
    WEIR_ASSERT(weir_record_reader_open(&pool, path, options, &reader, &err) == WEIR_OK);
    size_t requests = 0;
    for (weir_batch *batch;
         weir_record_reader_next(reader, &batch, &err) == WEIR_OK && batch != NULL;) {
        requests++;
        WEIR_ASSERT(requests <= size);
        weir_batch_unref(batch);
    }
    weir_record_reader_close(reader);
    weir_pool_finish(&pool);
    close(fd);
    return 0;
}

/* What fits must fit as well in exactly its size, and not in less. */
#include "base/snappy.h"
#include "fuzz/fuzz.h"

#include <stdlib.h>

enum { CAPACITY = 1 << 16 };

static weir_status read_into(size_t capacity, weir_str input, size_t *size)
{
    char *room = malloc(WEIR_MAX(capacity, 1));
    WEIR_ASSERT(room != NULL);
    weir_status status = weir_snappy_read(input, room, capacity, size);
    free(room);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    weir_str input = {(const char *)data, size};
    size_t first, again;
    if (read_into(CAPACITY, input, &first) != WEIR_OK) return 0;
    WEIR_ASSERT(read_into(first, input, &again) == WEIR_OK && again == first);
    WEIR_ASSERT(first == 0 || read_into(first - 1, input, &again) == WEIR_TOO_LARGE);
    return 0;
}

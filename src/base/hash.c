#include "base/hash.h"

#include <unistd.h>

uint64_t weir_hash_seed;

void weir_entropy(void *bytes, size_t count)
{
    enum { MAX_PER_CALL = 256 };
    for (size_t done = 0; done < count; done += MAX_PER_CALL) {
        int result = getentropy((char *)bytes + done, WEIR_MIN(count - done, MAX_PER_CALL));
        WEIR_ASSERT(result == 0);
    }
}

__attribute__((constructor)) static void draw_seed(void)
{
    weir_entropy(&weir_hash_seed, sizeof weir_hash_seed);
}

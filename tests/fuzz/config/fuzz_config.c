/* Any bytes as a configuration file. What parses must print as the same tree, and what passes the
 * checks must be a graph that the engine can trust. */
#include "fuzz/config/checks.h"
#include "fuzz/fuzz.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    clearenv(); /* So that a finding replays anywhere. */
    weir_pool pool = {0};
    weir_arena arena = weir_arena_on(&pool);
    weir_error err;
    weir_yaml *root;
    if (weir_yaml_parse((weir_str){(const char *)data, size}, "f", &arena, &root, &err) ==
            WEIR_OK &&
        !reads_a_file(root) &&
        weir_yaml_substitute(root, WEIR_YAML_NATIVE, &arena, &err) == WEIR_OK)
        check_document(root, &arena);
    weir_arena_release(&arena);
    WEIR_ASSERT(pool.used_bytes == 0);
    weir_pool_finish(&pool);
    return 0;
}

/* Any bytes as a Collector's configuration. What translates must print as the same tree, with no
 * trace of a variable's value. */
#include "config/collector/collector.h"
#include "fuzz/config/checks.h"
#include "fuzz/fuzz.h"

#include <stdlib.h>

/* The input is not likely to spell this, even with escapes. */
#define SECRET "5b1f0c9e77d2a4e3"

static void check_secrecy(const weir_translation *translation, weir_pool *pool)
{
    weir_writer out = weir_writer_on(pool);
    weir_write_text(&out, translation->waits);
    weir_yaml_print(translation->document, &out);
    WEIR_ASSERT(memmem(weir_writer_str(&out).ptr, out.len, SECRET, strlen(SECRET)) == NULL);
    weir_writer_release(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (getenv("TOKEN") == NULL || strcmp(getenv("TOKEN"), SECRET) != 0) {
        clearenv(); /* So that a finding replays anywhere. */
        setenv("TOKEN", SECRET, 1);
        setenv("PASSWORD", SECRET, 1);
    }
    weir_pool pool = {0};
    weir_arena arena = weir_arena_on(&pool);
    weir_error err;
    weir_yaml *root;
    weir_translation translation;
    if (weir_yaml_parse((weir_str){(const char *)data, size}, "f", &arena, &root, &err) ==
            WEIR_OK &&
        weir_is_collector_form(root) && !reads_a_file(root) &&
        weir_collector_translate(&(weir_option_reader){&arena}, root, &translation, &err) ==
            WEIR_OK) {
        check_document(translation.document, &arena);
        if (memmem(data, size, SECRET, 4) == NULL) check_secrecy(&translation, &pool);
    }
    weir_arena_release(&arena);
    WEIR_ASSERT(pool.used_bytes == 0);
    weir_pool_finish(&pool);
    return 0;
}

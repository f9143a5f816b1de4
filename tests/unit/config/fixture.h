/* What the tests of this folder share: an arena that is checked for leaks after each test. */
#pragma once

#include "config/config.h"
#include "unit/test.h"

static weir_pool pool;
static weir_arena arena = {.pool = &pool};
static weir_option_reader reader = {.arena = &arena};
static weir_error err;

static inline int release_all(WEIR_UNUSED void **state)
{
    weir_arena_release(&arena);
    reader.warnings = NULL;
    bool leaked = pool.used_bytes > 0;
    weir_pool_finish(&pool);
    return leaked;
}

#define CASE(name) cmocka_unit_test_teardown(name, release_all)

static inline weir_yaml *parse(const char *text)
{
    weir_yaml *root;
    assert_ok(weir_yaml_parse(weir_str_of(text), "t.yaml", &arena, &root, &err), err);
    return root;
}

/* The message of a call that must fail. */
static inline const char *failure(weir_status status)
{
    assert_int_not_equal(status, WEIR_OK);
    return err.message;
}

static inline size_t warning_count(void)
{
    size_t count = 0;
    for (const weir_warning *w = reader.warnings; w != NULL; w = w->next)
        count++;
    return count;
}

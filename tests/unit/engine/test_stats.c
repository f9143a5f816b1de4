#include "engine/blueprint.h"
#include "unit/test.h"

static uintptr_t line_of(const void *address)
{
    return (uintptr_t)address / WEIR_CORE_APART_BYTES;
}

TEST(a_cores_counters_have_whole_cache_lines_to_themselves)
{
    weir_pool pool = {0};
    weir_arena arena = weir_arena_on(&pool);
    weir_node_type type = {.metrics = (weir_metric[]){{"one"}, {0}}};
    for (size_t ports = 0; ports < 20; ports++) {
        weir_component component = {&type, &(weir_node_config){.ports.count = ports}};
        const char *before = weir_arena_zeroed(&arena, 1, 1);
        weir_node_stats *stats = weir_node_stats_create(&component, &arena);
        const char *after = weir_arena_zeroed(&arena, 1, 1);
        assert_int_equal((uintptr_t)stats % WEIR_CORE_APART_BYTES, 0);
        assert_int_not_equal(line_of(before), line_of(stats));
        assert_int_not_equal(line_of(after), line_of(stats->metrics));
        /* Under ASan, the rest of the last line can be read only if it is part of the block. */
        for (const char *at = (char *)stats->metrics; line_of(at) == line_of(stats->metrics); at++)
            assert_int_equal(*at, 0);
    }
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
}

TEST_MAIN(cmocka_unit_test(a_cores_counters_have_whole_cache_lines_to_themselves))

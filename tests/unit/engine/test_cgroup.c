#include "engine/cgroup.h"
#include "unit/test.h"

#define ROOT WEIR_SOURCE_DIR "/tests/unit/engine/cgroups/"

TEST(the_tightest_limit_on_the_way_up_holds)
{
    weir_cgroup_limits limits = weir_cgroup_limits_of(ROOT "v2");
    assert_int_equal(limits.cpus, 3);
    assert_int_equal(limits.memory_bytes, 512 * WEIR_MIB);
}

TEST(version_one_is_read_and_its_ways_of_saying_none)
{
    weir_cgroup_limits limits = weir_cgroup_limits_of(ROOT "v1");
    assert_int_equal(limits.cpus, 1);
    assert_int_equal(limits.memory_bytes, 0);
    assert_int_equal(weir_cgroup_limits_of(ROOT "absent").cpus, 0);
}

TEST_MAIN(cmocka_unit_test(the_tightest_limit_on_the_way_up_holds),
          cmocka_unit_test(version_one_is_read_and_its_ways_of_saying_none))

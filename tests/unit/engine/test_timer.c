#include "base/random.h"
#include "engine/timer.h"
#include "unit/test.h"

enum { COUNT = 64 };

static weir_timers timers;
static weir_timer all[COUNT];
static uint64_t due[COUNT]; /* The model: WEIR_NEVER while stopped. */

static uint64_t earliest_due(void)
{
    uint64_t earliest = WEIR_NEVER;
    for (size_t i = 0; i < COUNT; i++)
        earliest = WEIR_MIN(earliest, due[i]);
    return earliest;
}

static void fired(weir_timer *timer)
{
    assert_int_equal(due[timer - all], earliest_due());
    due[timer - all] = WEIR_NEVER;
}

TEST(timers_fire_in_order_whatever_is_started_and_stopped)
{
    weir_random random = {1};
    memset(due, 0xff, sizeof due);
    for (uint64_t step = 0, now = 0; step < 50000; step++) {
        size_t i = weir_random_below(&random, COUNT), roll = weir_random_below(&random, 8);
        if (roll < 5) {
            due[i] = now + weir_random_below(&random, 200);
            weir_timers_start(&timers, &all[i], due[i], fired);
        } else if (roll < 7) {
            due[i] = WEIR_NEVER;
            weir_timer_stop(&all[i]);
        } else {
            now += weir_random_below(&random, 20);
            weir_timers_run(&timers, now);
            assert_true(earliest_due() > now);
        }
        assert_int_equal(weir_timers_next(&timers), earliest_due());
    }
}

static void start_again(weir_timer *timer)
{
    due[0]++;
    weir_timers_start(&timers, timer, 0, start_again);
}

TEST(a_timer_that_restarts_itself_fires_once_in_a_run)
{
    weir_timer timer = {0};
    timers = (weir_timers){0};
    due[0] = 0;
    weir_timers_start(&timers, &timer, 0, start_again);
    assert_true(weir_timers_run(&timers, 5));
    assert_int_equal(due[0], 1);
}

TEST_MAIN(cmocka_unit_test(timers_fire_in_order_whatever_is_started_and_stopped),
          cmocka_unit_test(a_timer_that_restarts_itself_fires_once_in_a_run))

#include "base/random.h"
#include "nodes/receivers/kafka/offsets.h"
#include "unit/test.h"

TEST(the_position_waits_for_the_earliest_unsettled_message)
{
    weir_offsets offsets;
    weir_offset messages[3];
    weir_offsets_init(&offsets);
    assert_int_equal(weir_offsets_position(&offsets), WEIR_NO_OFFSET);

    weir_offsets_read(&offsets, &messages[0], 7);
    weir_offsets_read(&offsets, &messages[1], 8);
    weir_offsets_read(&offsets, &messages[2], 20);
    weir_offset_settle(&messages[1]);
    assert_int_equal(weir_offsets_position(&offsets), 7);
    weir_offset_settle(&messages[0]);
    assert_int_equal(weir_offsets_position(&offsets), 20);
    weir_offset_settle(&messages[2]);
    assert_int_equal(weir_offsets_position(&offsets), 21);
}

TEST(the_end_of_a_partition_is_reached_only_once_all_before_it_is_settled)
{
    weir_offsets offsets;
    weir_offset message;
    weir_offsets_init(&offsets);
    weir_offsets_read(&offsets, &message, 7);
    assert_false(weir_offsets_reach(&offsets, 8));
    assert_true(weir_offsets_reach(&offsets, 10));
    assert_int_equal(weir_offsets_position(&offsets), 7);
    weir_offset_settle(&message);
    assert_int_equal(weir_offsets_position(&offsets), 10);

    weir_offsets_read(&offsets, &message, 10);
    weir_offsets_abandon(&offsets, &message);
    assert_true(weir_offsets_reach(&offsets, 12));
    assert_int_equal(weir_offsets_position(&offsets), 10);
}

enum { SEEDS = 500, STEPS = 300 };

/* The model remembers every message ever read, and looks at them all. */
typedef struct model {
    struct {
        weir_offset tracked;
        int64_t value;
        enum { OPEN, SETTLED, SETTLED_AND_FORGOTTEN, ABANDONED } fate;
    } messages[STEPS];
    size_t count;
} model;

static int64_t model_position(const model *m)
{
    int64_t position = m->count > 0 ? m->messages[m->count - 1].value + 1 : WEIR_NO_OFFSET;
    for (size_t i = 0; i < m->count; i++) {
        bool delivered =
            m->messages[i].fate == SETTLED || m->messages[i].fate == SETTLED_AND_FORGOTTEN;
        if (!delivered) position = WEIR_MIN(position, m->messages[i].value);
    }
    return position;
}

static void read_one(model *m, weir_offsets *offsets, weir_random *random, bool may_go_back)
{
    int64_t value = m->count > 0 ? m->messages[m->count - 1].value + 1 : 0;
    uint64_t draw = weir_random_below(random, 16);
    if (draw == 0) value += (int64_t)weir_random_below(random, UINT32_MAX);
    if (draw == 1 && may_go_back)
        value -= (int64_t)weir_random_below(random, WEIR_MIN(value, 9) + 1);
    m->messages[m->count].value = value;
    weir_offsets_read(offsets, &m->messages[m->count++].tracked, value);
}

/* Ends the first message that is still tracked, from a random place on. */
static void end_one(model *m, weir_offsets *offsets, weir_random *random, bool may_abandon)
{
    size_t i = weir_random_below(random, m->count + 1);
    while (i < m->count && m->messages[i].fate > SETTLED)
        i++;
    if (i == m->count) return;
    bool settled = m->messages[i].fate == SETTLED;
    if (settled || (may_abandon && weir_random_below(random, 50) == 0)) {
        weir_offsets_abandon(offsets, &m->messages[i].tracked);
        m->messages[i].fate = settled ? SETTLED_AND_FORGOTTEN : ABANDONED;
    } else {
        weir_offset_settle(&m->messages[i].tracked);
        m->messages[i].fate = SETTLED;
    }
}

TEST(the_position_equals_a_models_through_gaps_rewinds_and_any_order_of_outcomes)
{
    size_t moves = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        weir_random random = {seed};
        model m = {0};
        weir_offsets offsets;
        weir_offsets_init(&offsets);
        for (int step = 0; step < STEPS; step++) {
            int64_t before = weir_offsets_position(&offsets);
            if (weir_random_below(&random, 3 + seed % 5) == 0)
                read_one(&m, &offsets, &random, seed & 1);
            else
                end_one(&m, &offsets, &random, seed & 2);
            int64_t after = weir_offsets_position(&offsets);
            if (after != model_position(&m)) fail_msg("seed %d, step %d", (int)seed, step);
            moves += after != before;
        }
    }
    assert_true(moves > (size_t)SEEDS * 10);
}

TEST_MAIN(
    cmocka_unit_test(the_position_waits_for_the_earliest_unsettled_message),
    cmocka_unit_test(the_end_of_a_partition_is_reached_only_once_all_before_it_is_settled),
    cmocka_unit_test(the_position_equals_a_models_through_gaps_rewinds_and_any_order_of_outcomes))

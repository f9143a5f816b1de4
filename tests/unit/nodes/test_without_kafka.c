/* The registry of a build without librdkafka, which tests/CMakeLists.txt compiles for this test. */
#include "unit/nodes/sim.h"
#include "unit/test.h"

TEST(a_kafka_node_is_reported_absent_before_its_settings_are_read)
{
    assert_contains(sim_load_error("nodes: {in: {type: receiver:kafka, config: {group_id: g}},\n"
                                   "  out: {type: exporter:sim}}\n"
                                   "connections: [{from: in, to: out}]"),
                    "receiver:kafka: Absent: this weir was built without librdkafka");
    assert_contains(sim_load_error("nodes: {in: {type: receiver:sim},\n"
                                   "  out: {type: exporter:kafka, config: {brokers: b}}}\n"
                                   "connections: [{from: in, to: out}]"),
                    "exporter:kafka: Absent: this weir was built without librdkafka");
}

TEST_MAIN(cmocka_unit_test(a_kafka_node_is_reported_absent_before_its_settings_are_read))

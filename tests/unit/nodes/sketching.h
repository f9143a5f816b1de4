/* For tests of processor:asap_sketches: points to send, and what comes out as lines of text. */
#pragma once

#include "sketch/sketch.h"
#include "unit/nodes/sim.h"
#include "unit/test.h"

/* in -> sketch -> out, where the output metric is "o". */
#define SKETCH_PIPELINE(config)                                      \
    "nodes: {in: {type: receiver:sim}, out: {type: exporter:sim},\n" \
    "  sketch: {type: 'urn:asap:processor:asap_sketches',\n"         \
    "    config: {output_metric_name: o, " config "}}}\n"            \
    "connections: [{from: in, to: sketch}, {from: sketch, to: out}]"

/* KLL holds a few values exactly, so this gives each series' largest, and how many it had. */
#define MAXIMUM \
    "sketch_type: kll, transmit_sketch: false, quantiles: [1], emit_window_stats: true, "

typedef struct test_point {
    int64_t ms; /* After SIM_EPOCH_NS. */
    double value;
    const char *labels;   /* "a=1,b=2" */
    const char *metric;   /* By default "m". */
    const char *resource; /* Like the labels. */
    bool cumulative;
    bool histogram; /* Of a point with no value. */
    int64_t start_ms;

    /* With an encoding, the point is an envelope for the second that ends at `ms`. */
    weir_str frame;
    const char *encoding, *type;
    uint64_t agg_id;
    int64_t request_id; /* Left out if 0. */
} test_point;

weir_batch *points_batch(sim *s, size_t core, const test_point *points, size_t count);

/* A frame of a sketch of these values, which lasts for the next seven calls. */
weir_str frame_with(weir_sketch_params params, weir_sketch_encoding encoding, const double *values,
                    size_t count);
#define frame_of(size, value) \
    frame_with((weir_sketch_params){WEIR_KLL, .k = (size)}, WEIR_PROTO_FULL, &(double){value}, 1)
#define ENVELOPE(end_ms, value, ...) \
    {end_ms, .frame = frame_of(200, value), .encoding = "PROTO_FULL", __VA_ARGS__}

#define POINTS(...) \
    (const test_point[]){__VA_ARGS__}, sizeof((test_point[]){__VA_ARGS__}) / sizeof(test_point)
#define send_on(s, on, ...) \
    sim_send(s, points_batch(s, on, POINTS(__VA_ARGS__)), (sim_sending){.core = (on)})
#define send_points(s, ...) send_on(s, 0, __VA_ARGS__)

/* Appends a line for each point: "START..END NAME RESOURCE|LABELS VALUE", with times in
 * milliseconds after SIM_EPOCH_NS. It leaves out the labels that every test would repeat. */
void describe_points(weir_batch *batch, char *text, size_t size);
/* Acks all that "out" holds and returns its lines, which last until the next call. */
const char *take_output(sim *s);

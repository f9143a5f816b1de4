/* The promise, checked over generated graphs and faults.
 *
 * Each seed makes a tree of real processors, and sends numbered records through it while
 * destinations refuse, delay and reorder, allocations and the disk fail, and the process reloads
 * and crashes. Then the faults stop. Every record that was acked must have reached each destination
 * that the tree routes it to, and new data must flow. The harness checks the rest as it goes: that
 * tickets settle once, that counters balance, and that nothing leaks.
 *
 *     test_nodes_simulation [SEEDS [FIRST_SEED]] */
#include "unit/nodes/sim.h"
#include "unit/test.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_NODES = 40,
    MAX_DEPTH = 4,
    STEPS = 60,
    MAX_REQUEST = 12,
    MAX_RECORDS = (STEPS + 1) * MAX_REQUEST
};

static uint64_t seed_count = 1000, first_seed = 1;

typedef enum kind {
    DESTINATION,
    RETRY,
    BATCH,
    BUFFER,
    DELAY,
    ATTRIBUTE,
    SKETCHES, /* Logs pass through it. */
    WHERE,
    FILTER,
    ROUTE, /* From here on they have two children. */
    CONTENT_ROUTER,
    TYPE_ROUTER,
    FANOUT,
    FALLBACK,
    MIRROR,
    KIND_COUNT
} kind;

typedef struct tree_node {
    kind kind;
    int64_t divisor; /* WHERE drops its multiples, and ROUTE sends them to its second child. */
    size_t children[2];
} tree_node;

typedef struct sent_request {
    sim_request *request;
    int64_t first;
    uint32_t count;
    sim_sending how;
} sent_request;

typedef struct world {
    sim *sim;
    weir_random random;
    tree_node nodes[MAX_NODES];
    size_t node_count;
    char yaml[16384];
    bool plant_early_ack;

    uint64_t delivered[MAX_RECORDS]; /* For each record, a bit for each destination that has it. */
    uint64_t refused[MAX_RECORDS];   /* And for each that refused it for good. */
    bool is_red[MAX_RECORDS];        /* Whether its resource is of the red team. */
    sent_request sent[STEPS + 1];
    size_t sent_count;
    int64_t next_record;
    bool healthy;
    uint64_t trace; /* A hash of all that the outside saw. */
} world;

static uint64_t below(world *w, uint64_t bound)
{
    return weir_random_below(&w->random, bound);
}

static void note(world *w, uint64_t event)
{
    w->trace = weir_random_next(&(weir_random){w->trace ^ event});
}

/* ---- The graph ---- */

#define APPEND(w, ...) \
    snprintf((w)->yaml + strlen((w)->yaml), sizeof(w)->yaml - strlen((w)->yaml), __VA_ARGS__)

static size_t child_count(kind k)
{
    return k == DESTINATION ? 0 : k >= ROUTE ? 2 : 1;
}

static const char *port_name(kind k, size_t child)
{
    if (child == 0) return "default";
    return k == TYPE_ROUTER ? "logs" : "second";
}

static size_t grow(world *w, int depth)
{
    size_t index = w->node_count++;
    kind k = depth == MAX_DEPTH ? DESTINATION : (kind)below(w, KIND_COUNT);
    w->nodes[index] = (tree_node){k, 2 + (int64_t)below(w, 3)};
    for (size_t i = 0; i < child_count(k); i++)
        w->nodes[index].children[i] = grow(w, depth + 1);
    return index;
}

static void describe_node(world *w, size_t index)
{
    const tree_node *node = &w->nodes[index];
    APPEND(w, "  n%zu: {type: ", index);
    switch (node->kind) {
    case RETRY:
        APPEND(w,
               "processor:retry, config: {initial_interval: 50ms, max_interval: 1s, "
               "max_elapsed_time: 5s, max_waiting: %d}",
               1 + (int)below(w, 8));
        break;
    case BATCH: {
        int least = 1 + (int)below(w, 16), most = least + (int)below(w, 4);
        APPEND(w,
               "processor:batch, config: {format: %s, otlp: &s%zu {sizer: items, min_size: %d, "
               "max_size: %d}, otap: *s%zu}",
               below(w, 3) == 0 ? "otap" : "preserve", index, least, most, index);
        break;
    }
    case BUFFER:
        APPEND(w,
               "processor:durable_buffer, config: {path: /n%zu, retention_size_cap: 8KiB, "
               "initial_retry_interval: 50ms, "
               "max_retry_interval: 1s, max_in_flight: %d}",
               index, 1 + (int)below(w, 8));
        break;
    case DELAY: APPEND(w, "processor:delay, config: {delay: %dms}", 1 + (int)below(w, 100)); break;
    case ATTRIBUTE:
        APPEND(w, "processor:attribute, config: {actions: [{action: upsert, key: k, value: n%zu}]}",
               index);
        break;
    case SKETCHES:
        APPEND(w, "'urn:asap:processor:asap_sketches', config: {sketch_type: kll, window_size: 2s, "
                  "output_metric_name: o}");
        break;
    case FILTER:
        APPEND(w, "processor:filter, config: {logs: {exclude: {severity_texts: [ERROR]}}}");
        break;
    case CONTENT_ROUTER:
        APPEND(w, "processor:content_router, config: {routing_key: {resource_attribute: team}, "
                  "routes: {red: second}, default_output: default}");
        break;
    case TYPE_ROUTER: APPEND(w, "processor:type_router"); break;
    case WHERE:
        APPEND(w, "processor:transform, config: {opl_query: 'logs | where body %% %d != 0'}",
               (int)node->divisor);
        break;
    case ROUTE:
        APPEND(w,
               "processor:transform, config: {opl_query: 'logs | if (body %% %d == 0) { route_to "
               "\"second\" }'}",
               (int)node->divisor);
        break;
    case FANOUT:
    case FALLBACK:
    case MIRROR:
        APPEND(w,
               "processor:fanout, config: {mode: %s, await_ack: %s, destinations: [{port: default, "
               "timeout: 2s}, {port: second%s}]}",
               below(w, 2) ? "parallel" : "sequential",
               w->plant_early_ack     ? "none"
               : node->kind == MIRROR ? "primary"
                                      : "all",
               node->kind == FALLBACK ? ", fallback_for: default" : "");
        break;
    default: APPEND(w, "exporter:sim, config: {capacity: %d}", 1 + (int)below(w, 6));
    }
    APPEND(w, "}\n");
}

static void describe(world *w)
{
    APPEND(w, "policies: {channel_capacity: {pdata: %d}}\nnodes:\n  in: {type: receiver:sim}\n",
           1 + (int)below(w, 8));
    for (size_t i = 0; i < w->node_count; i++)
        describe_node(w, i);
    APPEND(w, "connections:\n- {from: in, to: n0}\n");
    for (size_t i = 0; i < w->node_count; i++) {
        for (size_t c = 0; c < child_count(w->nodes[i].kind); c++)
            APPEND(w, "- {from: 'n%zu[\"%s\"]', to: n%zu}\n", i, port_name(w->nodes[i].kind, c),
                   w->nodes[i].children[c]);
    }
}

/* Whether a record has been everywhere that this subtree must take it. Behind a disk buffer the
 * sender has already been acked, so there a destination's refusal for good ends the duty too. */
static bool has_arrived(const world *w, size_t index, int64_t record)
{
    const tree_node *node = &w->nodes[index];
    size_t first = node->children[0], second = node->children[1];
    bool is_multiple = record % node->divisor == 0;
    switch (node->kind) {
    case DESTINATION: return (w->delivered[record] >> index & 1) != 0;
    case BUFFER: return w->refused[record] != 0 || has_arrived(w, first, record);
    case WHERE: return is_multiple || has_arrived(w, first, record);
    case FILTER: return record % 3 == 0 || has_arrived(w, first, record);
    case CONTENT_ROUTER: return has_arrived(w, w->is_red[record] ? second : first, record);
    case TYPE_ROUTER: return has_arrived(w, second, record);
    case ROUTE: return has_arrived(w, is_multiple ? second : first, record);
    case FANOUT: return has_arrived(w, first, record) && has_arrived(w, second, record);
    case FALLBACK: return has_arrived(w, first, record) || has_arrived(w, second, record);
    default: return has_arrived(w, first, record);
    }
}

/* ---- The outside ---- */

static void answer_parcel(world *w, sim_parcel *parcel, weir_verdict verdict)
{
    int64_t bodies[MAX_RECORDS];
    uint64_t destination;
    weir_batch *batch = parcel->message.batch;
    assert_true(weir_str_to_u64(weir_str_of(parcel->node->component->name + 1), &destination));
    assert_in_range(batch->records, 1, MAX_RECORDS);
    sim_bodies(w->sim, batch, bodies);
    for (uint32_t i = 0; i < batch->records; i++) {
        if (verdict == WEIR_ACK) w->delivered[bodies[i]] |= UINT64_C(1) << destination;
        if (verdict == WEIR_PARTIAL || verdict == WEIR_PERMANENT)
            w->refused[bodies[i]] |= UINT64_C(1) << destination;
        note(w, (uint64_t)bodies[i] << 8 | destination);
    }
    note(w, w->sim->now_ns + verdict);
    sim_settle(parcel, &(weir_outcome){verdict, .rejected = verdict == WEIR_PARTIAL});
}

static weir_verdict any_verdict(world *w)
{
    uint64_t roll = below(w, 40);
    return roll == 0   ? WEIR_PERMANENT
           : roll == 1 ? WEIR_PARTIAL
           : roll < 12 ? WEIR_RETRYABLE
                       : WEIR_ACK;
}

static void on_parcel(sim *s, sim_parcel *parcel)
{
    world *w = s->context;
    if (w->healthy || below(w, 3) == 0)
        answer_parcel(w, parcel, w->healthy ? WEIR_ACK : any_verdict(w));
}

static void answer_some(world *w)
{
    WEIR_LIST_EACH (link, &w->sim->parcels) {
        if (w->healthy || below(w, 2) == 0)
            answer_parcel(w, WEIR_CONTAINER_OF(link, sim_parcel, link),
                          w->healthy ? WEIR_ACK : any_verdict(w));
    }
}

static void send_new(world *w)
{
    sent_request *sent = &w->sent[w->sent_count++];
    *sent = (sent_request){.first = w->next_record, .count = 1 + (uint32_t)below(w, MAX_REQUEST)};
    sent->how.tenant = below(w, 4) == 0 ? "tenant" : NULL;
    sent->how.timeout_ns = !w->healthy && below(w, 4) == 0 ? MS(300) : SECONDS(30);
    sent->how.core = below(w, w->sim->core_count);
    sent->how.team = below(w, 2) == 0 ? "red" : NULL;
    for (uint32_t i = 0; i < sent->count; i++)
        w->is_red[w->next_record++] = sent->how.team != NULL;
    sent->request = sim_send_logs(w->sim, sent->first, sent->count, sent->how);
}

static void send_again(world *w)
{
    for (sent_request *sent = w->sent; sent < w->sent + w->sent_count; sent++) {
        if (!sent->request->answered || sent->request->outcome.verdict != WEIR_RETRYABLE ||
            below(w, 2) == 0)
            continue;
        sent->how.core = below(w, w->sim->core_count);
        sent->request = sim_send_logs(w->sim, sent->first, sent->count, sent->how);
    }
}

static void stop_faults(sim *s)
{
    s->alloc_fail_rate = s->disk->fault_rate = 0;
    s->disk->capacity_bytes = 0;
}

/* Loading may fail while there are faults, but never once they have stopped. */
static void load(world *w)
{
    size_t cores = 1 + below(w, 3);
    weir_error err;
    if (sim_try_load(w->sim, cores, w->yaml, &err) == WEIR_OK || w->sim->current != NULL) return;
    stop_faults(w->sim);
    sim_load(w->sim, cores, w->yaml);
}

static void change_faults(world *w)
{
    sim *s = w->sim;
    stop_faults(s);
    switch (below(w, 4)) {
    case 0: s->alloc_fail_rate = 0.02; break;
    case 1: s->disk->fault_rate = 0.1; break;
    case 2: s->disk->capacity_bytes = fake_disk_used_bytes(s->disk) + 100; break;
    }
}

static void take_step(world *w)
{
    uint64_t roll = below(w, 40);
    if (roll < 16) {
        send_new(w);
    } else if (roll < 20) {
        send_again(w);
    } else if (roll < 28) {
        answer_some(w);
    } else if (roll < 35) {
        sim_advance(w->sim, MS(below(w, 400)));
    } else if (roll < 38) {
        change_faults(w);
    } else {
        if (roll == 39) sim_crash(w->sim);
        load(w);
    }
    sim_advance(w->sim, below(w, MS(3)));
}

/* Returns how many acked records are missing. */
static size_t run_world(world *w, uint64_t seed, bool plant_early_ack)
{
    *w = (world){.sim = sim_create(seed), .random = {~seed}, .plant_early_ack = plant_early_ack};
    w->sim->context = w;
    w->sim->on_parcel = on_parcel;
    w->sim->job_ns = MS(2);
    grow(w, 0);
    describe(w);
    load(w);
    for (int step = 0; step < STEPS; step++)
        take_step(w);

    stop_faults(w->sim);
    w->healthy = true;
    answer_some(w);
    sim_advance(w->sim, SECONDS(600));
    send_new(w);
    sim_advance(w->sim, SECONDS(30));

    size_t missing = 0;
    for (const sent_request *sent = w->sent; sent < w->sent + w->sent_count; sent++) {
        note(w, sent->request->outcome.verdict);
        assert_true(sent->request->answered);
        for (uint32_t i = 0; i < sent->count && sent->request->outcome.verdict == WEIR_ACK; i++)
            missing += !has_arrived(w, 0, sent->first + i);
    }
    const weir_outcome *last = &w->sent[w->sent_count - 1].request->outcome;
    if (last->verdict != WEIR_ACK) fail_msg("nothing flows: %s", last->reason);
    sim_finish(w->sim);
    return missing;
}

static world the_world;
static uint64_t current_seed;

static int name_the_seed(WEIR_UNUSED void **state)
{
    if (current_seed != 0)
        printf("seed %" PRIu64 " failed, with this graph:\n%s", current_seed, the_world.yaml);
    return 0;
}

TEST(every_acked_record_is_delivered)
{
    for (current_seed = first_seed; current_seed < first_seed + seed_count; current_seed++) {
        size_t missing = run_world(&the_world, current_seed, false);
        if (missing > 0) fail_msg("%zu acked records are missing", missing);
    }
    current_seed = 0;
}

TEST(a_seed_replays_exactly)
{
    uint64_t previous = 0;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        run_world(&the_world, seed, false);
        uint64_t trace = the_world.trace;
        run_world(&the_world, seed, false);
        assert_int_equal(the_world.trace, trace);
        assert_int_not_equal(trace, previous);
        previous = trace;
    }
}

/* The planted fault: fan-outs ack before their destinations have, and the check is not told. */
TEST(a_planted_early_ack_is_caught)
{
    size_t caught = 0;
    for (uint64_t seed = 1; seed <= 20; seed++)
        caught += run_world(&the_world, seed, true) > 0;
    assert_in_range(caught, 10, 20);
}

int main(int argc, char **argv)
{
    if ((argc > 1 && !weir_str_to_u64(weir_str_of(argv[1]), &seed_count)) ||
        (argc > 2 && !weir_str_to_u64(weir_str_of(argv[2]), &first_seed))) {
        fprintf(stderr, "usage: %s [SEEDS [FIRST_SEED]]\n", argv[0]);
        return 2;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(every_acked_record_is_delivered, name_the_seed),
        cmocka_unit_test(a_seed_replays_exactly),
        cmocka_unit_test(a_planted_early_ack_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "unit/nodes/sim.h"

#include "engine/shares.h"
#include "nodes/registry.h"
#include "pdata/any_value.h"
#include "pdata/otlp/otlp_batch.h"
#include "unit/base/chance.h"
#include "unit/test.h"

#include <stdlib.h>

enum { MAX_TYPES = 64 };

/* ---- The host ---- */

static sim *sim_of(weir_host *host)
{
    return WEIR_CONTAINER_OF(host, sim_core, host)->sim;
}

static uint64_t now_ns(weir_host *host)
{
    return sim_of(host)->now_ns;
}

static uint64_t wall_ns(weir_host *host)
{
    return SIM_EPOCH_NS + now_ns(host);
}

static void wake(WEIR_UNUSED weir_host *host)
{
}

static void unlisten(WEIR_UNUSED weir_host *host, WEIR_UNUSED const weir_node *owner)
{
}

/* A job's work and its completion are separate events, so that a crash can fall between them. */
static void schedule(weir_job *job, weir_timer_fn *step)
{
    sim *s = sim_of(job->node->host);
    weir_timers_start(&s->jobs, (weir_timer *)job->host_room,
                      s->now_ns + weir_random_below(&s->random, s->job_ns), step);
}

static void finish_job(weir_timer *timer)
{
    weir_job_finished(WEIR_CONTAINER_OF(timer, weir_job, host_room));
}

static void do_job(weir_timer *timer)
{
    weir_job *job = WEIR_CONTAINER_OF(timer, weir_job, host_room);
    job->work(job);
    schedule(job, finish_job);
}

static void offload(WEIR_UNUSED weir_host *host, weir_job *job)
{
    *(weir_timer *)job->host_room = (weir_timer){0};
    schedule(job, do_job);
}

static bool allocation_fails(void *context)
{
    sim *s = context;
    return s->inside && s->alloc_fail_rate > 0 && random_unit(&s->random) < s->alloc_fail_rate;
}

/* ---- The two simulated nodes ---- */

typedef struct destination_config {
    size_t capacity;
} destination_config;

static const weir_option destination_options[] = {
    {"capacity", WEIR_FIELD(COUNT, destination_config, capacity), .default_text = "1000000"},
    {0},
};

static void count_held(weir_node *node, int change)
{
    size_t *held = node->state;
    *held += change;
    node->paused = *held >= ((const destination_config *)node->config)->capacity;
}

static void hold(weir_node *node, weir_message message)
{
    sim *s = sim_of(node->host);
    sim_parcel *parcel = malloc(sizeof *parcel);
    *parcel = (sim_parcel){node, message};
    weir_list_append(&s->parcels, &parcel->link);
    count_held(node, 1);
    if (s->on_parcel != NULL) s->on_parcel(s, parcel);
}

void sim_settle(sim_parcel *parcel, const weir_outcome *outcome)
{
    count_held(parcel->node, -1);
    weir_node_settle(parcel->node, &parcel->message, outcome);
    weir_list_remove(&parcel->link);
    free(parcel);
}

static void stop_holding(weir_node *node)
{
    WEIR_LIST_EACH (link, &sim_of(node->host)->parcels) {
        sim_parcel *parcel = WEIR_CONTAINER_OF(link, sim_parcel, link);
        if (parcel->node == node) sim_settle(parcel, &weir_shutting_down);
    }
}

static void count_wake(weir_node *node)
{
    sim_of(node->host)->receiver_wakes++;
}

static const weir_node_type source_type = {.urn = "urn:otel:receiver:sim", .wake = count_wake};
static const weir_node_type destination_type = {
    .urn = "urn:otel:exporter:sim",
    .options = destination_options,
    .config_size = sizeof(destination_config),
    .state_size = sizeof(size_t),
    .receive = hold,
    .stop = stop_holding,
};

/* ---- Running ---- */

/* Once its graphs have gone a node holds nothing, so what came in must equal what went out. */
static void check_balance(const weir_component *component)
{
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        int64_t held = 0;
        for (size_t core = 0; core < component->pipeline->core_count; core++) {
            for (weir_tally t = 0; t < WEIR_TALLY_COUNT; t++) {
                int64_t count =
                    (int64_t)weir_counter_read(&component->stats[core]->tally[signal][t]);
                held += t == WEIR_RECEIVED || t == WEIR_CREATED ? count : -count;
            }
        }
        if (held != 0)
            fail_msg("%s is out of balance by %lld records", component->name, (long long)held);
    }
}

static void reap(sim *s)
{
    WEIR_LIST_EACH (link, &s->retiring) {
        weir_blueprint *blueprint = WEIR_CONTAINER_OF(link, weir_blueprint, link);
        if (atomic_load(&blueprint->graphs) > 0) continue;
        for (size_t i = 0; i < blueprint->pipelines->component_count; i++)
            check_balance(&blueprint->pipelines->components[i]);
        weir_list_remove(link);
        weir_shares_release(blueprint);
        weir_blueprint_destroy(blueprint);
    }
}

static void run(sim *s)
{
    s->inside = true;
    for (bool worked = true; worked;) {
        worked = weir_timers_run(&s->jobs, s->now_ns);
        size_t first = weir_random_below(&s->random, SIM_MAX_CORES);
        for (size_t i = 0; i < SIM_MAX_CORES; i++)
            worked |= weir_core_turn(&s->cores[(first + i) % SIM_MAX_CORES].core);
    }
    s->inside = false;
    reap(s);
}

static uint64_t next_event(const sim *s)
{
    uint64_t next = weir_timers_next(&s->jobs);
    for (size_t i = 0; i < SIM_MAX_CORES; i++)
        next = WEIR_MIN(next, weir_timers_next(&s->cores[i].core.timers));
    return next;
}

void sim_advance(sim *s, uint64_t duration_ns)
{
    uint64_t end_ns = s->now_ns + duration_ns;
    for (run(s); s->now_ns < end_ns; run(s))
        s->now_ns = WEIR_MIN(end_ns, next_event(s));
}

sim *sim_create(uint64_t seed)
{
    weir_log_configure(WEIR_LOG_ERROR + 1, false); /* Failures are what these tests are about. */
    sim *s = calloc(1, sizeof *s);
    s->random.state = seed;
    s->disk = fake_disk_create(weir_random_next(&s->random));
    weir_list_init(&s->retiring);
    weir_list_init(&s->shares);
    weir_list_init(&s->parcels);
    for (unsigned i = 0; i < SIM_MAX_CORES; i++) {
        sim_core *c = &s->cores[i];
        c->sim = s;
        c->pool = (weir_pool){.should_fail = allocation_fails, .should_fail_context = s};
        c->host = (weir_host){.pool = &c->pool,
                              .random = {weir_random_next(&s->random)},
                              .cpu = i,
                              .now_ns = now_ns,
                              .wall_ns = wall_ns,
                              .wake = wake,
                              .offload = offload,
                              .unlisten = unlisten};
        weir_core_init(&c->core, &c->host);
    }
    return s;
}

static weir_status bind_pipeline(sim *s, weir_blueprint *blueprint, size_t cores,
                                 const char *pipeline, weir_error *err)
{
    const weir_node_type *types[MAX_TYPES] = {&source_type, &destination_type};
    weir_registry builtin = weir_builtin_nodes();
    assert_true(builtin.count + 2 <= MAX_TYPES && cores <= SIM_MAX_CORES);
    memcpy(types + 2, builtin.types, builtin.count * sizeof *types);
    weir_blueprint_options options = {
        .registry = {types, builtin.count + 2},
        .cpus = &(weir_cpus){{0, 1, 2, 3}, cores, cores},
        .disk = &s->disk->disk,
        .generation = s->generation++,
    };
    weir_yaml *document, *body;
    WEIR_TRY(weir_yaml_parse(WEIR_STR("{version: otel_dataflow/v1, groups: {g: {pipelines: {}}}}"),
                             "sim", &blueprint->arena, &document, err));
    WEIR_TRY(weir_yaml_parse(weir_str_of(pipeline), "sim.yaml", &blueprint->arena, &body, err));
    WEIR_TRY(weir_yaml_substitute(body, WEIR_YAML_NATIVE, &blueprint->arena, err));
    assert_non_null(weir_yaml_add(weir_yaml_get(document, "groups")->first->first, "p", body));
    return weir_blueprint_bind(blueprint, document, &options, err);
}

static void retire(sim *s, weir_blueprint *blueprint, uint64_t timeout_ns)
{
    for (size_t i = 0; i < SIM_MAX_CORES; i++)
        weir_core_drain(&s->cores[i].core, blueprint, timeout_ns);
    weir_list_remove(&blueprint->link);
    weir_list_append(&s->retiring, &blueprint->link);
}

weir_status sim_try_load(sim *s, size_t cores, const char *pipeline, weir_error *err)
{
    weir_blueprint *blueprint = weir_blueprint_create();
    weir_status status = bind_pipeline(s, blueprint, cores, pipeline, err);
    if (status != WEIR_OK) {
        weir_blueprint_destroy(blueprint);
        return status;
    }
    status = weir_shares_acquire(&s->shares, blueprint, err);
    s->inside = true;
    for (size_t i = 0; i < cores && status == WEIR_OK; i++)
        status = weir_core_start(&s->cores[i].core, blueprint, err);
    if (status == WEIR_OK) {
        sim_drain(s);
        s->current = blueprint;
        s->core_count = cores;
    } else {
        retire(s, blueprint, 0);
    }
    run(s);
    return status;
}

void sim_load(sim *s, size_t cores, const char *pipeline)
{
    weir_error err;
    assert_ok(sim_try_load(s, cores, pipeline, &err), err);
}

sim *sim_start(const char *pipeline)
{
    sim *s = sim_create(1);
    sim_load(s, 1, pipeline);
    return s;
}

const char *sim_load_error(const char *pipeline)
{
    static weir_error err;
    sim *s = sim_create(1);
    assert_int_not_equal(sim_try_load(s, 1, pipeline, &err), WEIR_OK);
    sim_finish(s);
    return err.message;
}

void sim_drain(sim *s)
{
    if (s->current != NULL) retire(s, s->current, s->current->config.engine.drain_timeout_ns);
    s->current = NULL;
    run(s);
}

bool sim_is_stopped(const sim *s)
{
    return s->current == NULL && weir_list_is_empty(&s->retiring);
}

static void stop_at_once(sim *s)
{
    if (s->current != NULL) retire(s, s->current, 0);
    s->current = NULL;
    WEIR_LIST_EACH (link, &s->retiring) {
        for (size_t i = 0; i < SIM_MAX_CORES; i++)
            weir_core_drain(&s->cores[i].core, WEIR_CONTAINER_OF(link, weir_blueprint, link), 0);
    }
    for (run(s); !sim_is_stopped(s); run(s)) {
        s->now_ns = next_event(s);
        if (s->now_ns == WEIR_NEVER) fail_msg("shutdown is stuck");
    }
}

static void record_answer(weir_waiter *waiter, const weir_outcome *outcome)
{
    sim_request *request = WEIR_CONTAINER_OF(waiter, sim_request, waiter);
    assert_false(request->answered);
    request->answered = true;
    request->outcome = *outcome;
    if (request->sim->on_answer != NULL) request->sim->on_answer(request->sim, request);
}

/* The process is then wound down in the usual way, but nothing outside it sees that. */
void sim_crash(sim *s)
{
    fake_disk_crash(s->disk);
    for (sim_request *request = s->requests; request != NULL; request = request->older) {
        if (request->answered) continue;
        weir_waiter_cancel(&request->waiter);
        record_answer(&request->waiter, &weir_shutting_down);
    }
    void (*on_parcel)(sim *, sim_parcel *) = s->on_parcel;
    s->on_parcel = NULL;
    stop_at_once(s);
    s->on_parcel = on_parcel;
}

void sim_finish(sim *s)
{
    stop_at_once(s);
    for (size_t i = 0; i < SIM_MAX_CORES; i++) {
        assert_int_equal(s->cores[i].pool.used_bytes, 0);
        weir_codecs_release(&s->cores[i].host.codecs);
        weir_pool_finish(&s->cores[i].pool);
    }
    for (sim_request *request = s->requests, *older; request != NULL; request = older) {
        assert_true(request->answered);
        older = request->older;
        free(request);
    }
    assert_int_equal(fake_disk_open_handles(s->disk), 0);
    fake_disk_destroy(s->disk);
    free(s);
}

/* ---- Sending and answering ---- */

static const weir_component *component_named(const sim *s, const char *id)
{
    const weir_pipeline *pipeline = s->current->pipelines;
    for (size_t i = 0; i < pipeline->component_count; i++) {
        const weir_component *component = &pipeline->components[i];
        if (id != NULL ? strcmp(component->spec->id, id) == 0 : component->type == &source_type)
            return component;
    }
    fail_msg("there is no node %s", id != NULL ? id : "of the type receiver:sim");
    abort();
}

sim_request *sim_send(sim *s, weir_batch *batch, sim_sending how)
{
    weir_graph *graph = WEIR_CONTAINER_OF(s->cores[how.core].core.graphs.prev, weir_graph, link);
    while (graph->pipeline != s->current->pipelines)
        graph = WEIR_CONTAINER_OF(graph->link.prev, weir_graph, link);
    weir_node *node = weir_node_of(graph->nodes, component_named(s, how.receiver));

    sim_request *request = malloc(sizeof *request);
    *request = (sim_request){.waiter.answer = record_answer, .sim = s, .older = s->requests};
    s->requests = request;
    weir_origin origin = {
        .deadline_ns = how.timeout_ns > 0 ? s->now_ns + how.timeout_ns : WEIR_NEVER,
        .sender = weir_node_sender(node, weir_str_of(how.token)),
    };
    weir_captured_header tenant = {WEIR_STR("x-tenant"), WEIR_STR("x-tenant"),
                                   weir_str_of(how.tenant)};
    if (how.tenant != NULL) origin.headers = weir_captured_create(node->pool, &tenant, 1);

    s->inside = true;
    if (!weir_node_has_room(node) ||
        !weir_node_submit(node, weir_batch_ref(batch), &origin, &request->waiter)) {
        weir_outcome full = weir_nack_for(WEIR_CAUSE_FULL, "no room");
        record_answer(&request->waiter, &full);
    }
    weir_batch_unref(batch);
    weir_captured_unref(origin.headers);
    run(s);
    return request;
}

sim_request *sim_send_logs(sim *s, int64_t first, uint32_t count, sim_sending how)
{
    enum { RESOURCE_LOGS = 1, RESOURCE = 1, ATTRIBUTES = 1, KEY = 1, VALUE = 2 };
    enum { SCOPE_LOGS = 2, LOG_RECORDS = 2, SEVERITY_TEXT = 3, BODY = 5 };
    weir_writer request = weir_writer_on(&s->cores[how.core].pool);
    size_t group = weir_pb_begin(&request, RESOURCE_LOGS);
    if (how.team != NULL) {
        size_t resource = weir_pb_begin(&request, RESOURCE),
               pair = weir_pb_begin(&request, ATTRIBUTES);
        weir_pb_write_bytes(&request, KEY, WEIR_STR("team"));
        weir_any_value_write(&request, VALUE,
                             weir_value_bytes(WEIR_TYPE_STRING, weir_str_of(how.team)));
        weir_pb_end(&request, pair);
        weir_pb_end(&request, resource);
    }
    size_t scope = weir_pb_begin(&request, SCOPE_LOGS);
    for (int64_t body = first; body < first + count; body++) {
        size_t record = weir_pb_begin(&request, LOG_RECORDS);
        weir_pb_write_bytes(&request, SEVERITY_TEXT, weir_str_of(body % 3 == 0 ? "ERROR" : "INFO"));
        weir_any_value_write(&request, BODY, weir_value_integer(WEIR_TYPE_INT, body));
        weir_pb_end(&request, record);
    }
    weir_pb_end(&request, scope);
    weir_pb_end(&request, group);
    weir_batch *batch;
    weir_error err;
    assert_ok(weir_otlp_batch_finish(&request, WEIR_LOGS, &batch, &err), err);
    return sim_send(s, batch, how);
}

sim_parcel *sim_parcel_at(const sim *s, const char *exporter, size_t index)
{
    WEIR_LIST_EACH (link, &s->parcels) {
        sim_parcel *parcel = WEIR_CONTAINER_OF(link, sim_parcel, link);
        if (strcmp(parcel->node->component->spec->id, exporter) == 0 && index-- == 0) return parcel;
    }
    return NULL;
}

size_t sim_held(const sim *s, const char *exporter)
{
    size_t count = 0;
    WEIR_LIST_EACH (link, &s->parcels)
        count += strcmp(WEIR_CONTAINER_OF(link, sim_parcel, link)->node->component->spec->id,
                        exporter) == 0;
    return count;
}

void sim_answer(sim *s, const char *exporter, size_t index, weir_verdict verdict)
{
    sim_parcel *parcel = sim_parcel_at(s, exporter, index);
    assert_non_null(parcel);
    weir_outcome outcome =
        verdict == WEIR_ACK ? weir_acked : weir_nack(verdict, "%s said no", exporter);
    outcome.rejected = verdict == WEIR_PARTIAL;
    sim_settle(parcel, &outcome);
    run(s);
}

void sim_bodies(sim *s, weir_batch *batch, int64_t *out)
{
    bool inside = s->inside;
    s->inside = false;
    weir_arena arena = weir_arena_on(batch->pool);
    weir_vector bodies;
    weir_error err;
    assert_ok(weir_batch_project(batch, &(weir_path){WEIR_LEVEL_RECORD, WEIR_FIELD_BODY}, 1, &arena,
                                 &bodies, &err),
              err);
    for (uint32_t row = 0; row < batch->records; row++)
        out[row] = weir_vector_row(&bodies, row).word.integer;
    weir_arena_release(&arena);
    s->inside = inside;
}

uint64_t sim_tally(const sim *s, const char *node, weir_tally tally)
{
    const weir_component *component = component_named(s, node);
    uint64_t sum = 0;
    for (size_t core = 0; core < s->core_count; core++) {
        for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++)
            sum += weir_counter_read(&component->stats[core]->tally[signal][tally]);
    }
    return sum;
}

uint64_t sim_metric(const sim *s, const char *node, const char *name)
{
    const weir_component *component = component_named(s, node);
    size_t index = 0;
    while (strcmp(component->type->metrics[index].name, name) != 0)
        assert_non_null(component->type->metrics[++index].name);
    uint64_t sum = 0;
    for (size_t core = 0; core < s->core_count; core++)
        sum += weir_counter_read(&component->stats[core]->metrics[index]);
    return sum;
}

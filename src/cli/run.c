/* `weir -c FILE`: runs the engine until a signal ends it. This thread handles signals and serves
 * the admin port. */
#include "admin/admin.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "engine/engine.h"
#include "engine/load.h"
#include "nodes/registry.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

/* Past the drain timeout, only a stuck disk or a bug can be holding a core. */
enum { STUCK_AFTER_MS = 4000 };
enum { REPORT_REPEATS_MS = 10000 };
enum { MAX_HEAP_BLOCK_BYTES = 4 << 20, MAX_SPARE_HEAP_BYTES = 32 << 20 };

typedef struct run_flags {
    const char *source;
    const char *core_ranges;
    const char *admin_address;
    size_t core_count;
    bool has_core_count, validate_only, version;
} run_flags;

static const weir_option flag_table[] = {
    {"config", WEIR_FIELD(STRING, run_flags, source), .alias = "c", .default_text = "config.yaml",
     .help = "The configuration: a path, file:PATH, env:VARIABLE or yaml:TEXT."},
    {"validate-and-exit", WEIR_FIELD(BOOL, run_flags, validate_only),
     .help = "Check the configuration, its queries and its ports, and start nothing."},
    {"num-cores", WEIR_FIELD(COUNT, run_flags, core_count), WEIR_PRESENT(run_flags, has_core_count),
     .help = "Run on this many cores. 0, like the default, is all that the cgroup allows."},
    {"core-id-range", WEIR_FIELD(STRING, run_flags, core_ranges),
     .help = "Run pinned to these CPUs, such as 0-3,5."},
    {"http-admin-bind", WEIR_FIELD(STRING, run_flags, admin_address),
     .help = "The admin port's IP address and port, or off, in place of the configuration's."},
    {"version", WEIR_FIELD(BOOL, run_flags, version), .alias = "V", .help = "Print the version."},
    {0},
};

#define DESCRIBE(name, summary) "\n  weir " #name "\n      " summary

static const weir_usage usage = {
    .command = "weir",
    .description = "Runs a telemetry pipeline that acks only what it has delivered.\n"
                   "SIGTERM or SIGINT drains and exits; SIGHUP reloads the configuration.\n\n"
                   "Other commands, each with its own --help:" WEIR_COMMANDS(DESCRIBE),
    .flags = flag_table,
    .input_flag = "config",
};

typedef struct runner {
    const char *source;
    const char *admin_address; /* From the command line, or NULL. */
    weir_blueprint_options options;
    weir_engine engine;
    weir_admin *admin;
    uv_loop_t loop;
    uv_signal_t signals[3];
    uv_async_t retired;
    uv_timer_t stuck, repeats;
} runner;

static weir_status load(const runner *r, weir_blueprint **out, weir_error *err)
{
    WEIR_TRY(weir_load_blueprint(r->source, &r->options, out, err));
    weir_status status = weir_admin_check(&(*out)->config, err);
    if (status != WEIR_OK) weir_blueprint_destroy(*out);
    return status;
}

static void configure_log(const weir_blueprint *blueprint)
{
    weir_log_configure(blueprint->config.engine.log_level, blueprint->config.engine.log_json);
}

static weir_status apply_configuration(runner *r, weir_error *err)
{
    weir_blueprint *blueprint;
    WEIR_TRY(load(r, &blueprint, err));
    r->options.generation++;
    weir_status status = WEIR_OK;
    if (r->admin == NULL) {
        configure_log(blueprint);
        status = weir_admin_create(&r->loop, &r->engine, r->admin_address, &blueprint->config,
                                   &r->admin, err);
    }
    if (status != WEIR_OK) {
        weir_blueprint_destroy(blueprint);
        return status;
    }
    WEIR_TRY(weir_engine_apply(&r->engine, blueprint, err));
    configure_log(blueprint);
    weir_admin_applied(r->admin);
    return WEIR_OK;
}

static void reload(uv_signal_t *handle, WEIR_UNUSED int number)
{
    runner *r = handle->loop->data;
    weir_error err;
    if (r->engine.current == NULL) return;
    if (apply_configuration(r, &err) == WEIR_OK)
        weir_log_always(WEIR_LOG_INFO, "reloaded: generation %" PRIu64,
                        r->engine.current->generation);
    else
        weir_log_always(WEIR_LOG_ERROR, "reload failed, so the running configuration stays: %s",
                        err.message);
}

static _Noreturn void exit_at_once(const char *why)
{
    weir_log_always(WEIR_LOG_ERROR, "%s; exiting, and what is in flight stays unacknowledged", why);
    _exit(WEIR_EXIT_FAILURE);
}

static void give_up_draining(WEIR_UNUSED uv_timer_t *timer)
{
    exit_at_once("a core did not stop in time");
}

/* SIGTERM often comes twice, to the process and to its group, so only SIGINT cuts a drain short. */
static void shut_down(uv_signal_t *handle, int number)
{
    runner *r = handle->loop->data;
    if (r->engine.current == NULL) {
        if (number == SIGINT) exit_at_once("interrupted while draining");
        weir_log_always(WEIR_LOG_INFO, "still draining; SIGINT exits at once");
        return;
    }

    uint64_t timeout_ms = r->engine.current->config.engine.drain_timeout_ns / WEIR_MILLISECOND_NS;
    uv_timer_start(&r->stuck, give_up_draining, timeout_ms + STUCK_AFTER_MS, 0);
    weir_engine_drain(&r->engine);
    weir_log_always(WEIR_LOG_INFO, "draining");
}

static void announce_retirement(void *context)
{
    uv_async_send(&((runner *)context)->retired);
}

static void reap(uv_async_t *handle)
{
    runner *r = handle->loop->data;
    if (weir_engine_reap(&r->engine)) uv_stop(&r->loop);
}

/* Or the last repeats of an outage would wait for the next warning. */
static void report_repeats(WEIR_UNUSED uv_timer_t *timer)
{
    weir_log_flush();
}

static void watch(runner *r, uv_signal_t *handle, uv_signal_cb callback, int number)
{
    uv_signal_init(&r->loop, handle);
    uv_signal_start(handle, callback, number);
}

static void allow_many_connections(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

/* What is in flight swings by megabytes from one moment to the next. glibc would give those pages
 * back at each ebb and fault them in again, which costs large messages up to a sixth more CPU.
 * Blocks over gRPC's usual limit of 4 MiB do go back: they are rare, and leave holes as large. */
static void keep_freed_memory(void)
{
#ifdef M_TRIM_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, MAX_HEAP_BLOCK_BYTES);
    mallopt(M_TRIM_THRESHOLD, MAX_SPARE_HEAP_BYTES);
#endif
}

static weir_status run(runner *r, weir_error *err)
{
    int failure = uv_loop_init(&r->loop);
    if (failure != 0)
        return weir_fail(err, WEIR_UNAVAILABLE, "cannot start: %s", uv_strerror(failure));
    r->loop.data = r;
    uv_async_init(&r->loop, &r->retired, reap);
    uv_timer_init(&r->loop, &r->stuck);
    uv_timer_init(&r->loop, &r->repeats);
    uv_timer_start(&r->repeats, report_repeats, REPORT_REPEATS_MS, REPORT_REPEATS_MS);
    watch(r, &r->signals[0], shut_down, SIGTERM);
    watch(r, &r->signals[1], shut_down, SIGINT);
    watch(r, &r->signals[2], reload, SIGHUP);
    allow_many_connections();
    keep_freed_memory();
    weir_engine_init(&r->engine, announce_retirement, r);

    weir_status status = apply_configuration(r, err);
    if (status == WEIR_OK) {
        size_t cores = r->engine.core_count;
        weir_log_always(WEIR_LOG_INFO, "ready on %zu core%s", cores, cores == 1 ? "" : "s");
    }
    if (!weir_engine_reap(&r->engine)) uv_run(&r->loop, UV_RUN_DEFAULT);

    weir_admin_stop(r->admin);
    weir_engine_finish(&r->engine);
    weir_log_flush();
    for (size_t i = 0; i < WEIR_COUNT_OF(r->signals); i++)
        uv_close((uv_handle_t *)&r->signals[i], NULL);
    uv_close((uv_handle_t *)&r->retired, NULL);
    uv_close((uv_handle_t *)&r->stuck, NULL);
    uv_close((uv_handle_t *)&r->repeats, NULL);
    weir_admin_destroy(r->admin);
    uv_run(&r->loop, UV_RUN_DEFAULT);
    uv_loop_close(&r->loop);
    return status;
}

static weir_status validate(const runner *r, weir_error *err)
{
    weir_blueprint *blueprint;
    WEIR_TRY(load(r, &blueprint, err));
    weir_blueprint_destroy(blueprint);
    puts("The configuration is valid.");
    return WEIR_OK;
}

static int report_failure(const weir_error *err)
{
    if (!weir_log_is_json()) return weir_command_error(err);
    weir_log_always(WEIR_LOG_ERROR, "%s", err->message);
    return WEIR_EXIT_FAILURE;
}

int weir_run_command(int argc, char **argv)
{
    run_flags flags = {0};
    weir_flags_parse(&usage, argc, argv, &flags);
    if (flags.version) return puts("weir " WEIR_VERSION) < 0;
    if (flags.has_core_count && flags.core_ranges != NULL)
        return weir_usage_error(&usage, "give --num-cores or --core-id-range, not both");
    weir_error err;
    if (weir_admin_check_address(flags.admin_address, &err) != WEIR_OK)
        return weir_usage_error(&usage, "--http-admin-bind: %s", err.message);

    weir_cpus cpus;
    weir_cpus_detect(&cpus);
    weir_core_allocation cores = {.policy = WEIR_CORES_COUNT, .count = flags.core_count};
    runner r = {
        .source = flags.source,
        .admin_address = flags.admin_address,
        .options = {.registry = weir_builtin_nodes(), .cpus = &cpus, .disk = weir_system_disk()},
    };
    if (flags.has_core_count || flags.core_ranges != NULL) r.options.cores = &cores;

    weir_pool pool = {0};
    weir_arena arena = weir_arena_on(&pool);
    int exit_status = 0;
    if (flags.core_ranges != NULL &&
        weir_core_ranges_parse(flags.core_ranges, &arena, &cores, &err) != WEIR_OK)
        exit_status = weir_usage_error(&usage, "%s", err.message);
    else if ((flags.validate_only ? validate(&r, &err) : run(&r, &err)) != WEIR_OK)
        exit_status = report_failure(&err);
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
    return exit_status;
}

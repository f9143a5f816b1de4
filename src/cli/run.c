/* `weir -c FILE`: runs the engine until a signal ends it. This thread only handles signals. */
#include "cli/commands.h"
#include "cli/flags.h"
#include "engine/engine.h"
#include "engine/load.h"
#include "nodes/registry.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

/* Past the drain timeout, only a stuck disk or a bug can be holding a core. */
enum { STUCK_AFTER_MS = 4000 };

typedef struct run_flags {
    const char *source;
    const char *core_ranges;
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
};

typedef struct runner {
    const char *source;
    weir_blueprint_options options;
    weir_engine engine;
    uv_loop_t loop;
    uv_signal_t terminate, interrupt, hang_up;
    uv_async_t retired;
    uv_timer_t stuck;
} runner;

static weir_status apply_configuration(runner *r, weir_error *err)
{
    weir_blueprint *blueprint;
    WEIR_TRY(weir_load_blueprint(r->source, &r->options, &blueprint, err));
    r->options.generation++;
    WEIR_TRY(weir_engine_apply(&r->engine, blueprint, err));
    weir_log_configure(blueprint->config.engine.log_level, blueprint->config.engine.log_json);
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

static void shut_down(uv_signal_t *handle, WEIR_UNUSED int number)
{
    runner *r = handle->loop->data;
    if (r->engine.current == NULL) exit_at_once("told to stop a second time");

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

static void watch(runner *r, uv_signal_t *handle, uv_signal_cb callback, int number)
{
    uv_signal_init(&r->loop, handle);
    uv_signal_start(handle, callback, number);
}

static void close_handle(uv_handle_t *handle, WEIR_UNUSED void *context)
{
    if (!uv_is_closing(handle)) uv_close(handle, NULL);
}

static void allow_many_connections(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

static weir_status run(runner *r, weir_error *err)
{
    int failure = uv_loop_init(&r->loop);
    if (failure != 0)
        return weir_fail(err, WEIR_UNAVAILABLE, "cannot start: %s", uv_strerror(failure));
    r->loop.data = r;
    uv_async_init(&r->loop, &r->retired, reap);
    uv_timer_init(&r->loop, &r->stuck);
    watch(r, &r->terminate, shut_down, SIGTERM);
    watch(r, &r->interrupt, shut_down, SIGINT);
    watch(r, &r->hang_up, reload, SIGHUP);
    allow_many_connections();
    weir_engine_init(&r->engine, announce_retirement, r);

    weir_status status = apply_configuration(r, err);
    if (status == WEIR_OK) {
        size_t cores = r->engine.thread_count;
        weir_log_always(WEIR_LOG_INFO, "ready on %zu core%s", cores, cores == 1 ? "" : "s");
    }
    if (!weir_engine_reap(&r->engine)) uv_run(&r->loop, UV_RUN_DEFAULT);

    weir_engine_finish(&r->engine);
    weir_log_flush();
    uv_walk(&r->loop, close_handle, NULL);
    uv_run(&r->loop, UV_RUN_DEFAULT);
    uv_loop_close(&r->loop);
    return status;
}

static weir_status validate(const runner *r, weir_error *err)
{
    weir_blueprint *blueprint;
    WEIR_TRY(weir_load_blueprint(r->source, &r->options, &blueprint, err));
    weir_blueprint_destroy(blueprint);
    puts("The configuration is valid.");
    return WEIR_OK;
}

int weir_run_command(int argc, char **argv)
{
    run_flags flags = {0};
    weir_flags_parse(&usage, argc, argv, &flags);
    if (flags.version) return puts("weir " WEIR_VERSION) < 0;
    if (flags.has_core_count && flags.core_ranges != NULL)
        return weir_usage_error(&usage, "give --num-cores or --core-id-range, not both");

    weir_cpus cpus;
    weir_cpus_detect(&cpus);
    weir_core_allocation cores = {.policy = WEIR_CORES_COUNT, .count = flags.core_count};
    runner r = {
        .source = flags.source,
        .options = {.registry = weir_builtin_nodes(), .cpus = &cpus, .disk = weir_system_disk()},
    };
    if (flags.has_core_count || flags.core_ranges != NULL) r.options.cores = &cores;

    weir_pool pool = {0};
    weir_arena arena = weir_arena_on(&pool);
    weir_error err;
    int exit_status = 0;
    if (flags.core_ranges != NULL &&
        weir_core_ranges_parse(flags.core_ranges, &arena, &cores, &err) != WEIR_OK)
        exit_status = weir_usage_error(&usage, "%s", err.message);
    else if ((flags.validate_only ? validate(&r, &err) : run(&r, &err)) != WEIR_OK)
        exit_status = weir_command_error(&err);
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
    return exit_status;
}

#include "admin/admin.h"

#include "admin/access.h"
#include "admin/health.h"
#include "admin/metrics.h"
#include "admin/overview.h"
#include "admin/page.h"
#include "admin/reply.h"
#include "admin/taps.h"
#include "base/hash.h"
#include "engine/totals.h"
#include "net/url.h"

#include <stdlib.h>

#define OFF "off"
#define API_PREFIX "/api/v1"

enum { MAX_CONNECTIONS = 256, MAX_BODY_BYTES = 1024 };

struct weir_admin {
    uv_loop_t *loop;
    const weir_engine *engine;
    weir_pool pool;
    bool follows_file;                 /* No address came from the command line. */
    bool wants_default;                /* Nor from the file, and the default has yet to be tried. */
    uint64_t address_hash, token_hash; /* Of those settings, to tell when a reload changes them. */
    weir_address address;
    weir_http_server *server; /* NULL if the port is off. */
    weir_health health;
    weir_taps taps;
};

/* ---- Routes ---- */

static void serve_livez(weir_admin *admin, weir_http_request *request)
{
    weir_health_serve(&admin->health, WEIR_HEALTH_LIVE, request);
}

static void serve_readyz(weir_admin *admin, weir_http_request *request)
{
    weir_health_serve(&admin->health, WEIR_HEALTH_READY, request);
}

static void serve_status(weir_admin *admin, weir_http_request *request)
{
    weir_health_serve(&admin->health, WEIR_HEALTH_STATUS, request);
}

static void serve_tap(weir_admin *admin, weir_http_request *request)
{
    weir_taps_serve(&admin->taps, request);
}

static void serve_snapshot(weir_admin *admin, weir_http_request *request, const char *content_type,
                           void (*write)(const weir_snapshot *snapshot, weir_writer *out))
{
    weir_arena arena = weir_arena_on(&admin->pool);
    weir_writer out = weir_writer_on(&admin->pool);
    weir_snapshot snapshot;
    if (weir_snapshot_take(admin->engine, &arena, &snapshot))
        write(&snapshot, &out);
    else
        out.failed = true;
    weir_reply_written(request, 200, content_type, &out);
    weir_arena_release(&arena);
}

static void serve_metrics(weir_admin *admin, weir_http_request *request)
{
    weir_str format;
    if (weir_url_query_find(request->query, "format", &format) &&
        !weir_str_is(format, "prometheus"))
        weir_reply_error(request, 400, "the only format of metrics is prometheus");
    else
        serve_snapshot(admin, request, WEIR_METRICS_TYPE, weir_metrics_write);
}

static void serve_overview(weir_admin *admin, weir_http_request *request)
{
    serve_snapshot(admin, request, WEIR_JSON_TYPE, weir_overview_write);
}

static void serve_file(WEIR_UNUSED weir_admin *admin, weir_http_request *request)
{
    weir_str path = weir_str_is(request->path, "/") ? WEIR_STR("/index.html") : request->path;
    for (const weir_page_file *file = weir_page_files; file->path != NULL; file++) {
        if (!weir_str_is(path, file->path)) continue;
        weir_reply(request, 200, file->content_type,
                   (weir_slice){.ptr = (const char *)file->bytes, .len = file->size});
        return;
    }
    weir_reply_error(request, 404, "no such route; try /, /livez, /readyz, /status or /metrics");
}

typedef struct route {
    const char *path; /* With or without API_PREFIX. */
    void (*serve)(weir_admin *admin, weir_http_request *request);
    bool is_open; /* To anyone who can connect. */
} route;

static const route *find_route(weir_str path)
{
    static const route routes[] = {
        {"/livez", serve_livez, .is_open = true},
        {"/readyz", serve_readyz, .is_open = true},
        {"/metrics", serve_metrics, .is_open = true},
        {"/telemetry/metrics", serve_metrics, .is_open = true},
        {"/status", serve_status},
        {"/overview", serve_overview},
        {"/tap", serve_tap},
        {NULL, serve_file},
    };
    if (weir_str_starts_with(path, WEIR_STR(API_PREFIX)))
        path = weir_str_skip(path, strlen(API_PREFIX));
    const route *found = routes;
    while (found->path != NULL && !weir_str_is(path, found->path))
        found++;
    return found;
}

static void on_request(void *context, weir_http_request *request)
{
    weir_admin *admin = context;
    const weir_blueprint *newest = weir_engine_newest(admin->engine);
    if (newest == NULL) {
        weir_reply_error(request, 503, WEIR_STOPPED);
        return;
    }
    const route *wanted = find_route(request->path);
    if (!wanted->is_open && !weir_access_admit(request, &admin->address, &newest->config.engine))
        return;
    if (weir_str_is(request->method, "GET") || weir_str_is(request->method, "HEAD"))
        wanted->serve(admin, request);
    else
        weir_reply_error(request, 405, "the admin port only answers GET and HEAD");
}

/* ---- The port ---- */

static bool is_address(const char *text)
{
    return text != NULL && strcmp(text, OFF) != 0;
}

weir_status weir_admin_check_address(const char *address, weir_error *err)
{
    weir_address parsed;
    return is_address(address) ? weir_address_resolve(weir_str_of(address), &parsed, err) : WEIR_OK;
}

weir_status weir_admin_check(const weir_config *config, weir_error *err)
{
    weir_error cause;
    if (weir_admin_check_address(config->engine.admin_address, &cause) == WEIR_OK) return WEIR_OK;
    return weir_option_fail(err, config->yaml, "engine.http_admin.bind_address", "%s",
                            cause.message);
}

static weir_status open_port(weir_admin *admin, const char *address, const weir_config *config,
                             weir_error *err)
{
    weir_http_server_config settings = {
        .name = "admin",
        .max_connections = MAX_CONNECTIONS,
        .max_message_bytes = MAX_BODY_BYTES,
        .on_request = on_request,
        .context = admin,
    };
    int fd;
    WEIR_TRY(weir_address_resolve(weir_str_of(address), &admin->address, err));
    WEIR_TRY(weir_address_listen(&admin->address, &fd, err));
    WEIR_TRY(
        weir_http_server_create(admin->loop, &admin->pool, fd, &settings, &admin->server, err));

    char text[WEIR_ADDRESS_TEXT_SIZE];
    bool locked = !weir_address_is_loopback(&admin->address) &&
                  weir_str_of(config->engine.admin_token).len == 0;
    weir_log(WEIR_LOG_INFO, "admin", "serving http://%s/%s",
             weir_address_format(&admin->address, text),
             locked ? " (only probes and metrics, until engine.http_admin.token is set)" : "");
    return WEIR_OK;
}

weir_status weir_admin_create(uv_loop_t *loop, const weir_engine *engine, const char *address,
                              const weir_config *config, weir_admin **out, weir_error *err)
{
    weir_admin *admin = *out = calloc(1, sizeof *admin);
    if (admin == NULL) return weir_fail_memory(err);
    admin->loop = loop;
    admin->engine = engine;
    admin->follows_file = address == NULL;
    if (address == NULL) address = config->engine.admin_address;
    admin->wants_default = address == NULL;
    admin->address_hash = weir_hash(weir_str_of(address));
    weir_health_init(&admin->health, loop, engine, &admin->pool);
    weir_taps_init(&admin->taps, loop, engine, &admin->pool);

    weir_status status = is_address(address) ? open_port(admin, address, config, err) : WEIR_OK;
    return status == WEIR_OK ? WEIR_OK : weir_fail_within(err, status, "the admin port");
}

void weir_admin_applied(weir_admin *admin)
{
    /* The default comes after the receivers, one of which may want that address. */
    const weir_config *config = &admin->engine->current->config;
    weir_error err;
    if (admin->wants_default &&
        open_port(admin, WEIR_ADMIN_DEFAULT_ADDRESS, config, &err) != WEIR_OK)
        weir_log(WEIR_LOG_WARN, "admin",
                 "%s; going on without an admin port. Choose one with --http-admin-bind",
                 err.message);
    admin->wants_default = false;

    if (admin->follows_file &&
        weir_hash(weir_str_of(config->engine.admin_address)) != admin->address_hash)
        weir_log(WEIR_LOG_WARN, "admin", "a new bind_address takes effect at the next start");

    uint64_t token_hash = weir_hash(weir_str_of(config->engine.admin_token));
    if (token_hash != admin->token_hash) weir_taps_end_all(&admin->taps);
    admin->token_hash = token_hash;
    weir_taps_follow_reload(&admin->taps);
}

void weir_admin_stop(weir_admin *admin)
{
    if (admin == NULL) return;
    weir_taps_end_all(&admin->taps);
    weir_health_stop(&admin->health);
    uv_run(admin->loop, UV_RUN_NOWAIT); /* Writes those last answers. */
    weir_http_server_close(admin->server);
}

void weir_admin_destroy(weir_admin *admin)
{
    if (admin == NULL) return;
    weir_taps_finish(&admin->taps);
    weir_health_finish(&admin->health);
    uv_run(admin->loop, UV_RUN_DEFAULT);
    weir_pool_finish(&admin->pool);
    free(admin);
}

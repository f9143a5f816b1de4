/* `weir tap`: prints what the tap route of a running weir sends. */
#include "admin/admin.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "net/http_client.h"
#include "net/url.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define TOKEN_VARIABLE "WEIR_ADMIN_TOKEN"

typedef struct tap_flags {
    const char *where, *port, *admin;
    size_t rate, count;
    enum { PRETTY, RECORD_JSON } format;
} tap_flags;

static const weir_option flag_table[] = {
    {"where", WEIR_FIELD(STRING, tap_flags, where),
     .help = "Show only the records for which this OPL condition is true."},
    {"port", WEIR_FIELD(STRING, tap_flags, port), .help = "Show only what leaves by this port."},
    {"count", WEIR_FIELD(COUNT, tap_flags, count), .alias = "n",
     .help = "Stop after this many records."},
    {"rate", WEIR_FIELD(COUNT, tap_flags, rate), .default_text = "20", .min = "1", .max = "1000",
     .help = "Show at most this many records a second."},
    {"format", WEIR_FIELD(ENUM, tap_flags, format), .default_text = "pretty",
     WEIR_CHOICES({"pretty", PRETTY}, {"record_json", RECORD_JSON}),
     .help = "Lines for people, or a JSON object for each record."},
    {"admin", WEIR_FIELD(STRING, tap_flags, admin), .default_text = WEIR_ADMIN_DEFAULT_ADDRESS,
     .help = "The admin port's address or URL."},
    {0},
};

static const weir_usage usage = {
    .command = "weir tap",
    .operands = "NODE",
    .min_operands = 1,
    .max_operands = 1,
    .description =
        "Shows a sample of what a node of a running weir sends on, or of what an exporter gets.\n"
        "If the admin port has a token, put it in " TOKEN_VARIABLE ".",
    .flags = flag_table,
};

typedef struct tap {
    const char *node;
    weir_http_client *client;
    bool begun;
    weir_status status;
    weir_error err;
} tap;

static void finish(tap *t, weir_status status)
{
    t->status = status;
    weir_http_client_close(t->client);
}

static void on_piece(void *context, weir_str piece)
{
    tap *t = context;
    if (!t->begun) fprintf(stderr, "weir: tapping %s\n", t->node);
    t->begun = true;
    if (fwrite(piece.ptr, 1, piece.len, stdout) == piece.len && fflush(stdout) == 0) return;
    finish(t,
           errno == EPIPE ? WEIR_OK : weir_fail_errno(&t->err, "cannot write to standard output"));
}

static void on_done(void *context, const weir_http_result *result)
{
    tap *t = context;
    weir_status status = WEIR_OK;
    if (result->fault != WEIR_FAULT_NONE)
        status = weir_fail(&t->err, WEIR_UNAVAILABLE, "%s%s", result->reason,
                           t->begun ? "" : "; is weir running, with its admin port at --admin?");
    else if (result->status == 401)
        status =
            weir_fail(&t->err, WEIR_INVALID, "the admin port wants its token in " TOKEN_VARIABLE);
    else if (result->status != 200)
        status = weir_fail(&t->err, WEIR_INVALID, "%.*s",
                           WEIR_STR_ARGS(weir_str_trim(weir_slice_str(result->body))));
    finish(t, status);
}

static void write_parameter(weir_writer *target, const char *name, const char *value)
{
    if (value == NULL) return;
    weir_write_format(target, "&%s=", name);
    weir_url_encode(target, weir_str_of(value));
}

static weir_status start(tap *t, const tap_flags *flags, uv_loop_t *loop, weir_arena *arena)
{
    const char *token = getenv(TOKEN_VARIABLE);
    weir_header authorization = weir_header_of(
        "authorization", weir_arena_format(arena, "Bearer %s", token != NULL ? token : ""));
    weir_client_config client = {
        .endpoint.url = flags->admin,
        .headers = {&authorization, token != NULL && *token != '\0'},
    };
    WEIR_TRY(weir_http_client_create(loop, arena->pool, &client, &t->client, &t->err));

    weir_writer target = weir_writer_on(arena->pool);
    weir_write_format(&target, "/api/v1/tap?rate=%zu&count=%zu&format=%s", flags->rate,
                      flags->count, flags->format == PRETTY ? "pretty" : "record_json");
    write_parameter(&target, "node", t->node);
    write_parameter(&target, "port", flags->port);
    write_parameter(&target, "where", flags->where);
    weir_http_call_config call = {
        .method = "GET",
        .target = weir_writer_str(&target),
        .timeout_ns = WEIR_NEVER,
        .on_done = on_done,
        .on_piece = on_piece,
        .context = t,
    };
    weir_status status = target.failed ? weir_fail_memory(&t->err)
                                       : weir_http_client_call(t->client, &call, NULL, &t->err);
    weir_writer_release(&target);
    return status;
}

int weir_tap_command(int argc, char **argv)
{
    tap_flags flags = {0};
    tap t = {.node = weir_flags_parse(&usage, argc, argv, &flags).items[0]};
    uv_loop_t loop;
    int failure = uv_loop_init(&loop);
    if (failure != 0) {
        weir_fail(&t.err, WEIR_UNAVAILABLE, "cannot start: %s", uv_strerror(failure));
        return weir_command_error(&t.err);
    }
    weir_pool pool = {0};
    weir_arena arena = weir_arena_on(&pool);
    weir_status status = start(&t, &flags, &loop, &arena);
    if (status != WEIR_OK) finish(&t, status);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
    return t.status == WEIR_OK ? 0 : weir_command_error(&t.err);
}

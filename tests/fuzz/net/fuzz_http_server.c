/* Sends the bytes to a real server, in pieces. Whatever they are, every request must end exactly
 * once and everything must be freed. The first byte gives the size of the pieces, and each bit of
 * the second makes the owner awkward in one way. */
#include "fuzz/fuzz.h"
#include "net/grpc_server.h"

#include <sys/un.h>
#include <unistd.h>

enum { ANSWERS_LATE = 1, LACKS_ROOM = 2, DRAINS = 4, STREAMS = 8, CLOSES = 16, DENIES = 32 };
enum { MAX_REQUESTS = 64, MAX_PIECES = 64, LAST_TURNS = 6 };

typedef struct slot {
    weir_http_request *request; /* NULL once it has ended. */
    bool due;
} slot;

static struct {
    int moods;
    weir_http_server *server;
    slot slots[MAX_REQUESTS];
    size_t count;
    bool full;
} owner;

static void close_server(void)
{
    weir_http_server_close(owner.server);
    owner.server = NULL;
}

static void answer(slot *s)
{
    weir_http_request *request = s->request;
    *s = (slot){0};
    weir_http_refuse(request, &(weir_refusal){WEIR_OK, 200, WEIR_GRPC_OK, "done"});
}

static void on_end(void *context, weir_http_request *request)
{
    slot *s = context;
    WEIR_ASSERT(owner.server != NULL && s->request == request && !s->due);
    s->due = true;
    if (!(owner.moods & ANSWERS_LATE)) answer(s);
    if (owner.moods & CLOSES) close_server();
}

static void on_message(void *context, weir_http_request *request, weir_slice *message)
{
    WEIR_ASSERT(owner.server != NULL && message->buf != NULL);
    if (request->is_grpc) weir_grpc_respond(request, *message);
    if (!request->is_grpc || !(owner.moods & STREAMS))
        on_end(context, request);
    else if (owner.moods & ANSWERS_LATE)
        weir_grpc_pause(request);
}

static void on_refused(void *context, weir_http_request *request, const weir_refusal *refusal)
{
    WEIR_ASSERT(refusal->http_status >= 400 && refusal->grpc_code != WEIR_GRPC_OK);
    on_end(context, request);
}

static void on_gone(void *context)
{
    slot *s = context;
    WEIR_ASSERT(owner.server != NULL && s->request != NULL);
    *s = (slot){0};
    if (owner.moods & CLOSES) close_server();
}

static void on_request(void *context WEIR_UNUSED, weir_http_request *request)
{
    static const weir_request_handler handler = {on_message, on_refused, on_gone, on_end};
    WEIR_ASSERT(owner.server != NULL);
    if (owner.count == MAX_REQUESTS || (owner.moods & DENIES)) {
        answer(&(slot){request});
        return;
    }
    slot *s = &owner.slots[owner.count++];
    s->request = request;
    (!request->is_grpc       ? weir_http_accept
     : owner.moods & STREAMS ? weir_grpc_accept_stream
                             : weir_grpc_accept_unary)(request, &handler, s);
}

static bool has_room(void *context WEIR_UNUSED, const weir_http_request *request WEIR_UNUSED,
                     size_t bytes WEIR_UNUSED)
{
    return !owner.full;
}

static void take_turn(uv_loop_t *loop, size_t turn)
{
    owner.full = (owner.moods & LACKS_ROOM) && turn % 4 < 3;
    if (turn == 2 && (owner.moods & DRAINS) && owner.server != NULL)
        weir_http_server_drain(owner.server);
    uv_run(loop, UV_RUN_NOWAIT);
    for (size_t i = 0; i < owner.count && owner.server != NULL; i++) {
        slot *s = &owner.slots[i];
        if (s->request != NULL && s->request->is_grpc) weir_grpc_resume(s->request);
        if (s->due) answer(s);
    }
}

/* A socket with no name in the file system, since millions of TCP connections would use up the
 * ports. Returns the listener. */
static int open_sockets(int *client)
{
    struct sockaddr_un address = {AF_UNIX};
    socklen_t size = sizeof address;
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    *client = socket(AF_UNIX, SOCK_STREAM, 0);
    WEIR_ASSERT(bind(listener, (struct sockaddr *)&address, sizeof(sa_family_t)) == 0 &&
                listen(listener, 1) == 0 &&
                getsockname(listener, (struct sockaddr *)&address, &size) == 0 &&
                connect(*client, (struct sockaddr *)&address, size) == 0);
    return listener;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2) return 0;
    uv_loop_t *loop = uv_default_loop();
    weir_pool pool = {0};
    memset(&owner, 0, sizeof owner);
    owner.moods = data[1];
    int client;
    const weir_http_server_config config = {.max_header_bytes = 1024,
                                            .max_message_bytes = 1 << 16,
                                            .on_request = on_request,
                                            .has_room = has_room};
    WEIR_ASSERT(weir_http_server_create(loop, &pool, open_sockets(&client), &config, &owner.server,
                                        NULL) == WEIR_OK);

    size_t turn = 0, piece = WEIR_MAX(data[0] + 1U, size / MAX_PIECES);
    for (size_t at = 2; at < size; at += piece) {
        send(client, data + at, WEIR_MIN(piece, size - at), MSG_NOSIGNAL | MSG_DONTWAIT);
        take_turn(loop, turn++);
    }
    for (int last = 0; last < LAST_TURNS; last++) {
        if (last == LAST_TURNS / 2) shutdown(client, SHUT_WR);
        take_turn(loop, turn++);
    }
    close_server();
    close(client);
    uv_run(loop, UV_RUN_DEFAULT);
    weir_pool_finish(&pool);
    return 0;
}

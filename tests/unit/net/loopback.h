/* A loop, a small server and raw peers on 127.0.0.1, for the tests of the network layer.
 *
 * The server speaks HTTP and gRPC alike. By path, it: /echo answers with what it got; /hold leaves
 * the answer to the test; /deny refuses at the head; /fail answers UNAVAILABLE with a delay;
 * /pieces answers in pieces; /stream echoes each message of a gRPC stream. Every answer repeats
 * its request's x-echo header. */
#pragma once

#include "net/grpc_client.h"
#include "net/grpc_server.h"
#include "net/http_client.h"
#include "unit/test.h"

enum { MAX_HELD = 256 };

typedef struct held_request {
    weir_http_request *request; /* NULL once it is answered or gone. */
    weir_slice message;
    size_t messages_before; /* How many the server had read by then. */
} held_request;

typedef struct loopback {
    uv_loop_t loop;
    weir_pool pool;        /* The server's. */
    weir_pool client_pool; /* Everything else's. */
    weir_error err;

    weir_http_server *server;
    weir_address address;
    char url[64];
    weir_grpc_channel *channel;
    weir_http_client *client;

    size_t requests, messages, refusals, gone, drain_notices;
    bool drained;
    bool is_full;       /* What the server's has_room denies. */
    bool pause_streams; /* After each message. */
    size_t room_questions;
    uint64_t last_timeout_ns;
    char last_tenant[64];
    weir_http_request *stream; /* The latest. */
    held_request held[MAX_HELD];
    size_t held_count;
} loopback;

extern loopback lo;

/* Closing checks that everything has freed itself. */
int loopback_open(void **state);
int loopback_close(void **state);
#define LOOPBACK_TEST(name) cmocka_unit_test_setup_teardown(name, loopback_open, loopback_close)

/* Fails the test if it has run for far too long. */
void loopback_turn(void);
#define RUN_UNTIL(condition) \
    while (!(condition))     \
    loopback_turn()

/* Listens on `lo.address`, which is first given a free port, and sets `lo.url`. */
int loopback_listen(void);
/* Starts `lo.server`, with the callbacks filled in. */
weir_status loopback_try_serve(weir_http_server_config config);
void loopback_serve(weir_http_server_config config);
void loopback_stop_server(void);
size_t loopback_connection_count(void);
/* Answers with what was received. */
void loopback_answer_held(size_t index);
/* Creates `lo.channel` and `lo.client`, for `lo.url` unless the settings name another. */
weir_status loopback_try_connect(weir_client_config config);
void loopback_connect(weir_client_config config);

/* `size` bytes that compress somewhat, of which any shorter sample is the start. */
weir_slice loopback_sample(size_t size);

/* What a call of either kind came to. */
typedef struct outcome {
    int done; /* How many times. */
    weir_net_fault fault;
    int code; /* The gRPC code or the HTTP status. */
    char text[WEIR_ERROR_SIZE];
    uint64_t retry_delay_ns;
    size_t size;    /* Of the response, or of all of a stream's. */
    bool is_sample; /* The last of them is a sample. */
    size_t messages;
    bool told_to_drain;
} outcome;

weir_grpc_call_config grpc_config(const char *path, outcome *out);
weir_http_call_config http_config(const char *path, outcome *out);
/* These send a sample of `size` bytes. The first two do not wait. */
weir_grpc_call *start_grpc(const char *path, size_t size, outcome *out);
weir_http_call *start_http(const char *path, size_t size, outcome *out);
outcome call_grpc(const char *path, size_t size);
outcome call_http(const char *path, size_t size);
void send_sample(weir_grpc_call *call, size_t size);

/* A bare TCP peer. Every function keeps the loop turning while it waits. */
typedef struct raw_peer {
    int fd;
    char received[16384]; /* Terminated. */
    size_t len;
    bool closed; /* By the other side. */
} raw_peer;

void raw_connect(raw_peer *peer);
void raw_accept(raw_peer *peer, int listener);
void raw_send(raw_peer *peer, weir_str bytes);
/* Takes whatever has arrived, without waiting. */
void raw_poll(raw_peer *peer);
/* Waits for `bytes`, and drops what was received up to their end. */
void raw_expect(raw_peer *peer, weir_str bytes);
void raw_expect_close(raw_peer *peer);
void raw_close(raw_peer *peer);
#define SEND(peer, literal) raw_send(peer, WEIR_STR(literal))
#define EXPECT(peer, literal) raw_expect(peer, WEIR_STR(literal))

/* Bare HTTP/2. Fields are given as "name: value" lines, and are sent without compression. */
enum {
    H2_DATA,
    H2_HEADERS,
    H2_RST_STREAM = 3,
    H2_SETTINGS,
    H2_PING = 6,
    H2_GOAWAY,
    H2_WINDOW_UPDATE
};
enum { H2_END_STREAM = 1 };
void raw_send_frame(raw_peer *peer, int type, int flags, uint32_t stream, weir_str payload);
void raw_send_fields(raw_peer *peer, int flags, uint32_t stream, const char *lines);
/* Connects, and opens stream 1 as a gRPC call. */
void raw_start_grpc(raw_peer *peer, const char *path, const char *more_lines);
/* Waits for a frame, and drops those before it. The payload lasts until the next call. */
weir_str raw_expect_frame(raw_peer *peer, int type, int flags, uint32_t *stream);

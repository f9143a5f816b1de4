/* Byte streams, and the ways of reaching an endpoint. */
#include "unit/net/loopback.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

typedef struct party {
    weir_socket *socket;
    char heard[64];
    bool one_at_a_time;
    int ends, failures;
    weir_net_fault fault;
    char reason[WEIR_ERROR_SIZE];
} party;

static void on_data(void *context, weir_str bytes)
{
    party *p = context;
    strncat(p->heard, bytes.ptr, p->one_at_a_time ? 1 : bytes.len);
    if (p->one_at_a_time) weir_socket_pause(p->socket, weir_str_skip(bytes, 1));
}

static void on_end(void *context, weir_net_fault fault, const char *reason WEIR_UNUSED)
{
    party *p = context;
    p->ends++;
    p->fault = fault;
    weir_socket_close(p->socket);
}

static void on_socket(void *context, weir_socket *socket)
{
    static const weir_socket_handler handler = {.on_data = on_data, .on_end = on_end};
    ((party *)context)->socket = socket;
    weir_socket_start(socket, &handler, context);
}

static void on_failed(void *context, weir_net_fault fault, const char *reason)
{
    party *p = context;
    p->failures++;
    p->fault = fault;
    snprintf(p->reason, sizeof p->reason, "%s", reason);
}

static weir_listener *listen_as(party *p)
{
    weir_listener *listener;
    weir_listener_config config = {.on_accept = on_socket, .context = p};
    assert_ok(
        weir_listener_create(&lo.loop, &lo.pool, loopback_listen(), &config, &listener, &lo.err),
        lo.err);
    return listener;
}

static weir_dialer *dial_as(party *p, weir_endpoint_config config)
{
    static const weir_dialer_handler handler = {NULL, on_socket, on_failed};
    weir_dialer *dialer;
    if (config.proxy.no_proxy == NULL) config.proxy.no_proxy = "*";
    assert_ok(weir_dialer_create(&lo.loop, &lo.client_pool, &config, &handler, p, &dialer, &lo.err),
              lo.err);
    weir_dialer_dial(dialer);
    return dialer;
}

TEST(a_pause_keeps_what_is_unread_and_the_end_comes_after_it)
{
    party server = {.one_at_a_time = true}, client = {0};
    weir_listener *listener = listen_as(&server);
    char url[64];
    snprintf(url, sizeof url, "localhost:%u", weir_address_port(&lo.address));
    weir_dialer *dialer = dial_as(&client, (weir_endpoint_config){url});
    RUN_UNTIL(client.socket != NULL && server.socket != NULL);
    weir_listener_close(listener);
    weir_dialer_close(dialer);

    assert_true(weir_address_is_loopback(weir_socket_peer(server.socket)));
    weir_socket_write(client.socket, (weir_slice){.ptr = "abc", .len = 3});
    weir_socket_finish(client.socket);
    for (size_t count = 1; count <= 3; count++) {
        RUN_UNTIL(strlen(server.heard) >= count);
        loopback_turn();
        assert_int_equal(strlen(server.heard), count);
        assert_int_equal(server.ends, 0);
        weir_socket_resume(server.socket);
    }
    RUN_UNTIL(server.ends && client.ends);
    assert_string_equal(server.heard, "abc");
    assert_int_equal(server.fault | client.fault, WEIR_FAULT_NONE);
}

TEST(a_silent_peer_times_out)
{
    party server = {0};
    weir_listener *listener = listen_as(&server);
    raw_peer peer;
    raw_connect(&peer);
    RUN_UNTIL(server.socket != NULL);
    weir_socket_set_idle_timeout(server.socket, 10 * WEIR_MILLISECOND_NS);
    raw_expect_close(&peer);
    assert_int_equal(server.fault, WEIR_FAULT_TIMEOUT);
    weir_listener_close(listener);
}

TEST(ipv6_works_end_to_end)
{
    int probe;
    assert_ok(weir_address_parse(WEIR_STR("[::1]:0"), &lo.address, &lo.err), lo.err);
    if (weir_address_listen(&lo.address, &probe, NULL) != WEIR_OK) skip();
    close(probe);
    loopback_serve((weir_http_server_config){0});
    loopback_connect((weir_client_config){0});
    assert_int_equal(call_grpc("/echo", 9).size, 9);
    assert_int_equal(call_http("/echo", 9).size, 9);
}

TEST(a_dialer_that_backs_off_fails_without_trying)
{
    int listener = loopback_listen();
    party client = {0};
    static const weir_dialer_handler handler = {NULL, on_socket, on_failed};
    weir_endpoint_config config = {lo.url, .proxy = {.no_proxy = "*"}};
    weir_dialer *dialer;
    assert_ok(weir_dialer_create(&lo.loop, &lo.pool, &config, &handler, &client, &dialer, &lo.err),
              lo.err);
    weir_dialer_back_off(dialer, WEIR_FAULT_TLS, "as before");
    weir_dialer_dial(dialer);
    assert_int_equal(client.failures, 0);
    RUN_UNTIL(client.failures == 1);
    assert_int_equal(client.fault, WEIR_FAULT_TLS);
    assert_contains(client.reason, "as before");
    assert_int_equal(accept(listener, NULL, NULL), -1);

    while (client.socket == NULL) {
        weir_dialer_dial(dialer);
        loopback_turn();
    }
    weir_socket_close(client.socket);
    weir_dialer_close(dialer);
    close(listener);
}

TEST(a_dialer_may_be_closed_while_it_resolves)
{
    party client = {0};
    weir_dialer_close(dial_as(&client, (weir_endpoint_config){"localhost:1"}));
    assert_int_equal(loopback_close(NULL) | loopback_open(NULL), 0);
    assert_int_equal(client.failures, 0);
}

static _Atomic(const char *) moving_address;

/* Stands in front of the C library's, for the name "moving.test". */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those are reserved names.
__attribute__((visibility("default"))) int getaddrinfo(const char *name, const char *service,
                                                       const struct addrinfo *hints,
                                                       struct addrinfo **out)
{
    __typeof__(getaddrinfo) *next;
    *(void **)&next = dlsym(RTLD_NEXT, "getaddrinfo");
    return next(strcmp(name, "moving.test") == 0 ? moving_address : name, service, hints, out);
}

TEST(a_name_is_resolved_again_for_each_connection)
{
    int listener = loopback_listen();
    char url[64];
    snprintf(url, sizeof url, "moving.test:%u", weir_address_port(&lo.address));
    party client = {0};
    moving_address = "127.0.0.1";
    weir_dialer *dialer = dial_as(&client, (weir_endpoint_config){url});
    RUN_UNTIL(client.socket != NULL);
    weir_socket_close(client.socket);

    moving_address = "127.0.0.2";
    weir_dialer_dial(dialer);
    RUN_UNTIL(client.failures == 1);
    assert_contains(client.reason, "refused");
    weir_dialer_close(dialer);
    close(listener);
}

TEST(a_proxy_is_asked_for_a_tunnel_and_its_refusal_is_reported)
{
    int listener = loopback_listen();
    char url[128];
    snprintf(url, sizeof url, "http://user:secret@%s", lo.url);
    weir_endpoint_config config = {"far.test:4317", .proxy = {.http_proxy = url, .no_proxy = ""}};
    for (int refuses = 0; refuses < 2; refuses++) {
        party client = {0};
        weir_dialer *dialer = dial_as(&client, config);
        raw_peer proxy;
        raw_accept(&proxy, listener);
        EXPECT(&proxy, "CONNECT far.test:4317 HTTP/1.1\r\nHost: far.test:4317\r\n"
                       "Proxy-Authorization: Basic dXNlcjpzZWNyZXQ=\r\n\r\n");
        if (refuses) {
            SEND(&proxy, "HTTP/1.1 407 Who are you\r\n\r\n");
            RUN_UNTIL(client.failures);
            assert_contains(client.reason, "407");
            assert_null(strstr(client.reason, "secret"));
        } else {
            SEND(&proxy, "HTTP/1.0 200 OK\r\nVia: x\r\n\r");
            loopback_turn();
            SEND(&proxy, "\nhello");
            RUN_UNTIL(strcmp(client.heard, "hello") == 0);
            weir_socket_close(client.socket);
        }
        raw_expect_close(&proxy);
        weir_dialer_close(dialer);
    }
    close(listener);
}

TEST_MAIN(LOOPBACK_TEST(a_pause_keeps_what_is_unread_and_the_end_comes_after_it),
          LOOPBACK_TEST(a_silent_peer_times_out), LOOPBACK_TEST(ipv6_works_end_to_end),
          LOOPBACK_TEST(a_dialer_that_backs_off_fails_without_trying),
          LOOPBACK_TEST(a_dialer_may_be_closed_while_it_resolves),
          LOOPBACK_TEST(a_name_is_resolved_again_for_each_connection),
          LOOPBACK_TEST(a_proxy_is_asked_for_a_tunnel_and_its_refusal_is_reported))

/* TLS on both sides, with certificates made for each run. */
#include "unit/net/loopback.h"

#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdio.h>
#include <unistd.h>

typedef struct identity {
    char cert[2048], key[1024];
} identity;

static void write_pem(BIO *bio, char *out, int capacity)
{
    int size = BIO_read(bio, out, capacity - 1);
    assert_true(size > 0);
    out[size] = '\0';
}

/* A certificate that is its own authority. */
static identity make_identity(const char *names, long lifetime_seconds)
{
    identity id;
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *cert = X509_new();
    X509_set_version(cert, X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(cert), -3600);
    X509_gmtime_adj(X509_getm_notAfter(cert), lifetime_seconds);
    X509_NAME *subject = X509_get_subject_name(cert);
    X509_NAME_add_entry_by_txt(subject, "O", MBSTRING_ASC, (const uint8_t *)names, -1, -1, 0);
    X509_set_issuer_name(cert, subject);
    X509_set_pubkey(cert, key);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, names);
    X509_add_ext(cert, extension, -1);
    assert_true(X509_sign(cert, key, EVP_sha256()) > 0);

    BIO *bio = BIO_new(BIO_s_mem());
    PEM_write_bio_X509(bio, cert);
    write_pem(bio, id.cert, sizeof id.cert);
    PEM_write_bio_PrivateKey(bio, key, NULL, NULL, 0, NULL, NULL);
    write_pem(bio, id.key, sizeof id.key);
    BIO_free(bio);
    X509_EXTENSION_free(extension);
    X509_free(cert);
    EVP_PKEY_free(key);
    return id;
}

static void serve_as(const identity *id, const char *client_ca)
{
    weir_tls_config tls = {.cert_pem = id->cert, .key_pem = id->key, .ca_pem = client_ca};
    loopback_stop_server();
    loopback_serve((weir_http_server_config){.tls = &tls});
}

/* Both clients must fare alike. A NULL `cause` expects success. */
static void expect(weir_tls_config tls, const char *cause)
{
    loopback_connect((weir_client_config){.endpoint = {.tls = &tls}});
    const outcome outs[] = {call_grpc("/echo", 1000), call_http("/echo", 1000)};
    for (size_t i = 0; i < WEIR_COUNT_OF(outs); i++) {
        assert_contains(outs[i].text, cause != NULL ? cause : "");
        assert_int_equal(outs[i].fault, cause != NULL ? WEIR_FAULT_TLS : WEIR_FAULT_NONE);
        assert_int_equal(outs[i].size, cause != NULL ? 0 : 1000);
    }
}

TEST(large_messages_cross_whole_even_when_they_must_wait)
{
    identity server = make_identity("IP:127.0.0.1", 3600);
    serve_as(&server, NULL);
    expect((weir_tls_config){.ca_pem = server.cert}, NULL);
    outcome outs[2];
    lo.is_full = true;
    lo.room_questions = 0;
    start_http("/echo", 3000000, &outs[0]);
    RUN_UNTIL(lo.room_questions >= 3);
    lo.is_full = false;
    start_grpc("/echo", 3000000, &outs[1]);
    for (size_t i = 0; i < 2; i++) {
        RUN_UNTIL(outs[i].done);
        assert_int_equal(outs[i].size, 3000000);
        assert_true(outs[i].is_sample);
    }
}

TEST(the_server_must_be_trusted_current_and_of_the_right_name)
{
    identity server = make_identity("DNS:right.test", 3600), other = make_identity("DNS:o", 3600);
    serve_as(&server, NULL);
    expect((weir_tls_config){.ca_pem = server.cert}, "IP address mismatch");
    expect((weir_tls_config){.ca_pem = server.cert, .server_name = "wrong.test"},
           "hostname mismatch");
    expect((weir_tls_config){.ca_pem = other.cert, .server_name = "right.test"}, "rejected");
    expect((weir_tls_config){.server_name = "right.test"}, "rejected");
    assert_int_equal(lo.requests, 0);
    expect((weir_tls_config){.ca_pem = server.cert, .server_name = "right.test"}, NULL);
    expect((weir_tls_config){.insecure_skip_verify = true}, NULL);

    identity expired = make_identity("IP:127.0.0.1", -60);
    serve_as(&expired, NULL);
    expect((weir_tls_config){.ca_pem = expired.cert}, "expired");
}

TEST(mutual_tls_admits_only_the_clients_that_it_trusts)
{
    identity server = make_identity("IP:127.0.0.1", 3600);
    identity known = make_identity("DNS:known", 3600), stranger = make_identity("DNS:other", 3600);
    serve_as(&server, known.cert);
    expect((weir_tls_config){.ca_pem = server.cert}, "certificate required");
    expect((weir_tls_config){.ca_pem = server.cert,
                             .cert_pem = stranger.cert,
                             .key_pem = stranger.key},
           "unknown ca");
    assert_int_equal(lo.requests, 0);
    expect((weir_tls_config){.ca_pem = server.cert, .cert_pem = known.cert, .key_pem = known.key},
           NULL);
}

TEST(a_peer_that_speaks_no_tls_or_nothing_at_all_is_turned_away)
{
    loopback_serve((weir_http_server_config){0});
    expect((weir_tls_config){.insecure_skip_verify = true}, "does not speak TLS");
    loopback_stop_server();

    identity id = make_identity("IP:127.0.0.1", 3600);
    weir_tls_config hasty = {.cert_pem = id.cert,
                             .key_pem = id.key,
                             .ca_pem = id.cert,
                             .handshake_timeout_ns = 20 * WEIR_MILLISECOND_NS};
    int listener = loopback_listen();
    expect(hasty, "timed out");
    close(listener);

    loopback_serve((weir_http_server_config){.tls = &hasty});
    raw_peer silent;
    raw_connect(&silent);
    raw_expect_close(&silent);
}

static void publish(const char *directory, const char *name, const char *cert, const char *key)
{
    char file[256], staged[256], link[256];
    snprintf(file, sizeof file, "%s/%s", directory, name);
    snprintf(staged, sizeof staged, "%s/staged", directory);
    snprintf(link, sizeof link, "%s/current", directory);
    FILE *out = fopen(file, "w");
    assert_non_null(out);
    fprintf(out, "%s%s", cert, key);
    assert_int_equal(fclose(out) | symlink(name, staged) | rename(staged, link), 0);

    uint64_t published_ms = uv_now(&lo.loop);
    RUN_UNTIL(uv_now(&lo.loop) > published_ms);
}

TEST(a_drain_lets_a_handshake_finish_but_does_not_wait_out_a_silent_peer)
{
    identity server = make_identity("IP:127.0.0.1", 3600);
    weir_tls_config tls = {
        .cert_pem = server.cert, .key_pem = server.key, .handshake_timeout_ns = WEIR_NEVER};
    loopback_serve((weir_http_server_config){.tls = &tls});
    raw_peer silent, peer;
    raw_connect(&silent);
    raw_connect(&peer);
    assert_int_equal(fcntl(peer.fd, F_SETFL, O_NONBLOCK), 0);
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *ssl = SSL_new(context);
    SSL_set_fd(ssl, peer.fd);
    assert_int_equal(SSL_connect(ssl), -1);
    RUN_UNTIL(recv(peer.fd, &(char){0}, 1, MSG_PEEK) > 0); /* The server has begun. */

    weir_http_server_drain(lo.server);
    RUN_UNTIL(SSL_connect(ssl) == 1);
    const weir_str request = WEIR_STR("GET /echo HTTP/1.1\r\n\r\n");
    assert_int_equal(SSL_write(ssl, request.ptr, (int)request.len), request.len);
    RUN_UNTIL(lo.drained);
    assert_true(SSL_read(ssl, peer.received, sizeof peer.received - 1) > 0);
    assert_contains(peer.received, " 200 ");
    SSL_free(ssl);
    SSL_CTX_free(context);
    raw_close(&peer);
    raw_expect_close(&silent);
}

TEST(a_swapped_symlink_takes_effect_unless_its_files_are_unusable)
{
    char directory[] = "/tmp/weir-tls-XXXXXX", path[256];
    assert_non_null(mkdtemp(directory));
    snprintf(path, sizeof path, "%s/current", directory);
    identity first = make_identity("IP:127.0.0.1", 3600),
             second = make_identity("IP:127.0.0.1,DNS:b", 3600);
    publish(directory, "a", first.cert, first.key);
    weir_tls_config tls = {.cert_file = path, .key_file = path, .reload_interval_ns = 1};
    loopback_serve((weir_http_server_config){.tls = &tls});
    expect((weir_tls_config){.ca_pem = first.cert}, NULL);

    publish(directory, "b", second.cert, first.key);
    expect((weir_tls_config){.ca_pem = first.cert}, NULL);
    publish(directory, "c", second.cert, second.key);
    assert_int_equal(call_grpc("/echo", 1).code, WEIR_GRPC_OK); /* Connections live on. */
    expect((weir_tls_config){.ca_pem = second.cert}, NULL);

    const char *const names[] = {"current", "a", "b", "c", ""};
    for (size_t i = 0; i < WEIR_COUNT_OF(names); i++) {
        snprintf(path, sizeof path, "%s/%s", directory, names[i]);
        assert_int_equal(remove(path), 0);
    }
}

static void expect_invalid(weir_tls_config config, const char *cause)
{
    assert_int_equal(weir_tls_check(&config, WEIR_TLS_SERVER, &lo.err), WEIR_INVALID);
    assert_contains(lo.err.message, cause);
}

TEST(bad_settings_are_named_at_load)
{
    identity id = make_identity("DNS:a", 3600), other = make_identity("DNS:b", 3600);
    expect_invalid((weir_tls_config){0}, "both a certificate and its key");
    expect_invalid((weir_tls_config){.cert_pem = id.cert, .cert_file = "x"}, "not both");
    expect_invalid((weir_tls_config){.cert_file = "/no/such.pem", .key_pem = id.key},
                   "/no/such.pem: No such file");
    expect_invalid((weir_tls_config){.cert_pem = id.key, .key_pem = id.key},
                   "no usable certificate");
    expect_invalid((weir_tls_config){.cert_pem = id.cert, .key_pem = id.cert},
                   "no usable private key");
    expect_invalid((weir_tls_config){.cert_pem = id.cert, .key_pem = other.key},
                   "not the certificate's");
    expect_invalid((weir_tls_config){.cert_pem = id.cert, .key_pem = id.key, .ca_pem = "x"},
                   "no usable certificate authority");

    weir_endpoint_config endpoint = {"http://a", &(weir_tls_config){0}};
    assert_int_equal(weir_endpoint_check(&endpoint, &lo.err), WEIR_INVALID);
    assert_contains(lo.err.message, "https://");
}

TEST_MAIN(LOOPBACK_TEST(large_messages_cross_whole_even_when_they_must_wait),
          LOOPBACK_TEST(the_server_must_be_trusted_current_and_of_the_right_name),
          LOOPBACK_TEST(mutual_tls_admits_only_the_clients_that_it_trusts),
          LOOPBACK_TEST(a_peer_that_speaks_no_tls_or_nothing_at_all_is_turned_away),
          LOOPBACK_TEST(a_drain_lets_a_handshake_finish_but_does_not_wait_out_a_silent_peer),
          LOOPBACK_TEST(a_swapped_symlink_takes_effect_unless_its_files_are_unusable),
          LOOPBACK_TEST(bad_settings_are_named_at_load))

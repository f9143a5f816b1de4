#include "net/tls_session.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>

enum { RECORD_BYTES = SSL3_RT_MAX_PLAIN_LENGTH };

static int bio_read(BIO *bio, char *room, size_t capacity, size_t *size)
{
    weir_tls_session *session = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *size = WEIR_MIN(capacity, session->input.len);
    if (*size == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(room, session->input.ptr, *size);
    session->input = weir_str_skip(session->input, *size);
    return 1;
}

static int bio_write(BIO *bio, const char *bytes, size_t count, size_t *written)
{
    weir_tls_session *session = BIO_get_data(bio);
    weir_byte_queue_copy(&session->output, (weir_str){bytes, count});
    *written = count;
    return 1;
}

static long bio_control(BIO *bio WEIR_UNUSED, int command, long number WEIR_UNUSED,
                        void *pointer WEIR_UNUSED)
{
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *bio_method;

static void make_bio_method(void)
{
    bio_method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "weir");
    if (bio_method == NULL) return;
    BIO_meth_set_read_ex(bio_method, bio_read);
    BIO_meth_set_write_ex(bio_method, bio_write);
    BIO_meth_set_ctrl(bio_method, bio_control);
}

bool weir_tls_session_open(weir_tls_session *session, SSL *ssl, weir_pool *pool)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_bio_method);
    BIO *bio = ssl != NULL && bio_method != NULL ? BIO_new(bio_method) : NULL;
    if (bio == NULL) {
        SSL_free(ssl);
        return false;
    }
    *session = (weir_tls_session){.ssl = ssl, .output = {.pool = pool}};
    BIO_set_data(bio, session);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    return true;
}

void weir_tls_session_close(weir_tls_session *session)
{
    if (session->ssl == NULL) return;
    SSL_free(session->ssl);
    weir_byte_queue_clear(&session->output);
    *session = (weir_tls_session){0};
}

/* Interprets what one of OpenSSL's I/O functions returned. */
static weir_tls_step step_of(weir_tls_session *session, int result, weir_error *err)
{
    if (result == 1) return WEIR_TLS_DONE;
    int code = SSL_get_error(session->ssl, result);
    if (code == SSL_ERROR_WANT_READ) return WEIR_TLS_WAIT;
    if (code == SSL_ERROR_ZERO_RETURN) return WEIR_TLS_CLOSED;

    int reason = ERR_GET_REASON(ERR_peek_error());
    const char *text = weir_tls_take_error();
    if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED)
        weir_fail(err, WEIR_UNAVAILABLE, "TLS: the peer's certificate was rejected: %s",
                  X509_verify_cert_error_string(SSL_get_verify_result(session->ssl)));
    else if (reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_HTTP_REQUEST)
        weir_fail(err, WEIR_UNAVAILABLE, "TLS: the peer does not speak TLS");
    else
        weir_fail(err, WEIR_UNAVAILABLE, "TLS: %s", text);
    return WEIR_TLS_FAILED;
}

weir_tls_step weir_tls_handshake(weir_tls_session *session, weir_error *err)
{
    ERR_clear_error();
    return step_of(session, SSL_do_handshake(session->ssl), err);
}

weir_tls_step weir_tls_read(weir_tls_session *session, char *room, size_t capacity, size_t *size,
                            weir_error *err)
{
    ERR_clear_error();
    weir_tls_step step = WEIR_TLS_DONE;
    for (*size = 0; step == WEIR_TLS_DONE && *size < capacity;) {
        size_t read = 0;
        step =
            step_of(session, SSL_read_ex(session->ssl, room + *size, capacity - *size, &read), err);
        *size += read;
    }
    return step;
}

weir_tls_step weir_tls_write(weir_tls_session *session, weir_byte_queue *plain, weir_error *err)
{
    /* Each record costs a header and a tag, so short runs are gathered into full ones. */
    char gathered[RECORD_BYTES];
    weir_str record = weir_str_head(weir_byte_queue_front(plain), RECORD_BYTES);
    if (record.len < WEIR_MIN(plain->bytes, RECORD_BYTES)) {
        record = (weir_str){gathered, 0};
        for (size_t i = plain->first; i < plain->end && record.len < RECORD_BYTES; i++) {
            size_t count = WEIR_MIN(plain->slices[i].len, RECORD_BYTES - record.len);
            memcpy(gathered + record.len, plain->slices[i].ptr, count);
            record.len += count;
        }
    }
    size_t written = 0;
    int result = SSL_write_ex(session->ssl, record.ptr, record.len, &written);
    weir_byte_queue_drop(plain, written);
    return step_of(session, result, err);
}

void weir_tls_shutdown(weir_tls_session *session)
{
    SSL_shutdown(session->ssl);
    ERR_clear_error();
}

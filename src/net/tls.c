/* Turns TLS settings into an OpenSSL context, and builds it again when its files change. */
#include "base/arena.h"
#include "base/log.h"
#include "net/address.h"
#include "net/loop.h"
#include "net/tls_session.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

typedef enum part { CERT, KEY, CA, PART_COUNT } part;

typedef struct source {
    const char *file, *pem; /* At most one is set. */
} source;

/* Differs whenever a file has been rewritten, or its path now leads to another. */
typedef struct file_version {
    uint64_t device, inode, size, changed_seconds, changed_ns;
} file_version;

struct weir_tls {
    weir_arena arena;
    weir_tls_role role;
    const char *name, *server_name;
    weir_str protocols;
    source sources[PART_COUNT];
    bool trusts_system, skips_verify;
    uint64_t handshake_timeout_ns, reload_interval_ns;

    SSL_CTX *context;
    bool system_loaded;
    file_version versions[PART_COUNT];
    uint64_t next_look_ns;
};

const char *weir_tls_take_error(void)
{
    unsigned long code = ERR_get_error();
    ERR_clear_error();
    const char *text =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    return text != NULL ? text : "unknown error";
}

static bool is_given(source s)
{
    return s.file != NULL || s.pem != NULL;
}

/* Without this, OpenSSL would ask at the terminal. */
static int no_password(char *room WEIR_UNUSED, int size WEIR_UNUSED, int writing WEIR_UNUSED,
                       void *context WEIR_UNUSED)
{
    return -1;
}

/* Reads every certificate, as our own chain or as authorities. */
static bool read_certificates(SSL_CTX *context, BIO *input, part which)
{
    size_t count = 0;
    for (X509 *cert; (cert = PEM_read_bio_X509_AUX(input, NULL, no_password, NULL)); count++) {
        bool added = which == CA  ? X509_STORE_add_cert(SSL_CTX_get_cert_store(context), cert)
                     : count == 0 ? SSL_CTX_use_certificate(context, cert)
                                  : SSL_CTX_add1_chain_cert(context, cert);
        X509_free(cert);
        if (!added) return false;
    }
    if (count == 0 || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) return false;
    ERR_clear_error();
    return true;
}

static weir_status load_part(const weir_tls *tls, SSL_CTX *context, part which, weir_error *err)
{
    static const char *const names[] = {"certificate", "private key", "certificate authority"};
    source s = tls->sources[which];
    if (!is_given(s)) return WEIR_OK;
    const char *origin = s.file != NULL ? s.file : "the inline PEM";
    BIO *input = s.file != NULL ? BIO_new_file(s.file, "r") : BIO_new_mem_buf(s.pem, -1);
    if (input == NULL)
        return weir_fail(err, WEIR_INVALID, "cannot read the %s from %s: %s", names[which], origin,
                         weir_tls_take_error());

    EVP_PKEY *key = which == KEY ? PEM_read_bio_PrivateKey(input, NULL, no_password, NULL) : NULL;
    bool read = which == KEY ? key != NULL : read_certificates(context, input, which);
    bool fits =
        key == NULL || (SSL_CTX_use_PrivateKey(context, key) && SSL_CTX_check_private_key(context));
    EVP_PKEY_free(key);
    BIO_free(input);
    if (!read)
        return weir_fail(err, WEIR_INVALID, "%s holds no usable %s in unencrypted PEM form (%s)",
                         origin, names[which], weir_tls_take_error());
    if (!fits)
        return weir_fail(err, WEIR_INVALID, "the key in %s is not the certificate's (%s)", origin,
                         weir_tls_take_error());
    return WEIR_OK;
}

static int choose_protocol(SSL *ssl WEIR_UNUSED, const uint8_t **out, uint8_t *out_len,
                           const uint8_t *offered, unsigned offered_len, void *context)
{
    weir_str ours = ((weir_tls *)context)->protocols;
    int result = SSL_select_next_proto((uint8_t **)out, out_len, (const uint8_t *)ours.ptr,
                                       (unsigned)ours.len, offered, offered_len);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

static bool configure(weir_tls *tls, SSL_CTX *context)
{
    bool server = tls->role == WEIR_TLS_SERVER;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    /* No session is resumed, so a change of authorities holds for every new connection. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    /* Whatever is named as an authority is trusted, be it a root or not. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    if (server ? is_given(tls->sources[CA]) || tls->trusts_system : !tls->skips_verify)
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);

    if (tls->protocols.len > 0 && server) SSL_CTX_set_alpn_select_cb(context, choose_protocol, tls);
    if (tls->protocols.len > 0 && !server &&
        SSL_CTX_set_alpn_protos(context, (const uint8_t *)tls->protocols.ptr,
                                (unsigned)tls->protocols.len) != 0)
        return false;
    /* Both lists put the cheapest cipher first. The second holds those that HTTP/2 allows. */
    return SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:"
                                             "TLS_CHACHA20_POLY1305_SHA256") &&
           SSL_CTX_set_cipher_list(context, "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20");
}

/* Replaces the context, or leaves it as it was. */
static weir_status load(weir_tls *tls, weir_error *err)
{
    ERR_clear_error();
    SSL_CTX *context =
        SSL_CTX_new(tls->role == WEIR_TLS_SERVER ? TLS_server_method() : TLS_client_method());
    weir_status status = WEIR_OK;
    if (context == NULL || !configure(tls, context))
        status = weir_fail(err, WEIR_UNAVAILABLE, "cannot set up TLS: %s", weir_tls_take_error());
    for (part which = 0; which < PART_COUNT && status == WEIR_OK; which++)
        status = load_part(tls, context, which, err);

    SSL_CTX_free(status == WEIR_OK ? tls->context : context);
    if (status != WEIR_OK) return status;
    tls->context = context;
    tls->system_loaded = false;
    return WEIR_OK;
}

/* True if any file differs from when this was last called. */
static bool note_versions(weir_tls *tls)
{
    file_version versions[PART_COUNT] = {0};
    for (part which = 0; which < PART_COUNT; which++) {
        struct stat info;
        if (tls->sources[which].file != NULL && stat(tls->sources[which].file, &info) == 0)
            versions[which] = (file_version){info.st_dev, info.st_ino, info.st_size,
                                             info.st_ctim.tv_sec, info.st_ctim.tv_nsec};
    }
    bool changed = memcmp(versions, tls->versions, sizeof versions) != 0;
    memcpy(tls->versions, versions, sizeof versions);
    return changed;
}

static void reload_if_changed(weir_tls *tls, uint64_t now_ns)
{
    if (now_ns < tls->next_look_ns) return;
    tls->next_look_ns = weir_time_after(now_ns, tls->reload_interval_ns);
    if (!note_versions(tls)) return;

    weir_error err;
    if (load(tls, &err) == WEIR_OK)
        weir_log(WEIR_LOG_INFO, tls->name, "reloaded the TLS files");
    else
        weir_log(WEIR_LOG_WARN, tls->name, "keeping the old TLS files: %s", err.message);
}

/* An empty text becomes NULL. False if memory ran out. */
static bool keep_text(weir_tls *tls, const char *text, const char **out)
{
    if (text == NULL || *text == '\0') return true;
    *out = weir_arena_copy(&tls->arena, weir_str_of(text));
    return *out != NULL;
}

static weir_status keep_settings(weir_tls *tls, const weir_tls_config *config, weir_error *err)
{
    static const char *const keys[] = {"cert", "key", "ca"};
    const source given[] = {{config->cert_file, config->cert_pem},
                            {config->key_file, config->key_pem},
                            {config->ca_file, config->ca_pem}};
    for (part which = 0; which < PART_COUNT; which++) {
        source *s = &tls->sources[which];
        if (!keep_text(tls, given[which].file, &s->file) ||
            !keep_text(tls, given[which].pem, &s->pem))
            return weir_fail_memory(err);
        if (s->file != NULL && s->pem != NULL)
            return weir_fail(err, WEIR_INVALID, "give %s_file or %s_pem, not both", keys[which],
                             keys[which]);
    }
    if (!keep_text(tls, config->server_name, &tls->server_name)) return weir_fail_memory(err);

    bool server = tls->role == WEIR_TLS_SERVER, has_cert = is_given(tls->sources[CERT]);
    if (has_cert != is_given(tls->sources[KEY]) || (server && !has_cert))
        return weir_fail(err, WEIR_INVALID, "TLS needs both a certificate and its key");
    tls->skips_verify = config->insecure_skip_verify;
    tls->trusts_system =
        server ? config->include_system_cas
               : !tls->skips_verify && (config->include_system_cas || !is_given(tls->sources[CA]));
    tls->handshake_timeout_ns = config->handshake_timeout_ns;
    tls->reload_interval_ns = config->reload_interval_ns;
    WEIR_DEFAULT(tls->handshake_timeout_ns, 10 * WEIR_SECOND_NS);
    WEIR_DEFAULT(tls->reload_interval_ns, WEIR_SECOND_NS);
    return WEIR_OK;
}

weir_status weir_tls_create(const weir_tls_config *config, weir_tls_role role, weir_str protocols,
                            const char *name, weir_pool *pool, weir_tls **out, weir_error *err)
{
    weir_tls *tls = *out = WEIR_NEW(pool, weir_tls);
    if (tls == NULL) return weir_fail_memory(err);
    tls->arena = weir_arena_on(pool);
    tls->role = role;
    tls->protocols = (weir_str){weir_arena_copy(&tls->arena, protocols), protocols.len};

    weir_status status = tls->protocols.ptr != NULL && keep_text(tls, name, &tls->name)
                             ? keep_settings(tls, config, err)
                             : weir_fail_memory(err);
    if (status == WEIR_OK) {
        note_versions(tls);
        status = load(tls, err);
    }
    if (status != WEIR_OK) {
        weir_tls_destroy(tls);
        *out = NULL;
    }
    return status;
}

void weir_tls_destroy(weir_tls *tls)
{
    if (tls == NULL) return;
    SSL_CTX_free(tls->context);
    weir_arena_release(&tls->arena);
    weir_free(tls);
}

weir_status weir_tls_check(const weir_tls_config *config, weir_tls_role role, weir_error *err)
{
    weir_pool pool = {0};
    weir_tls *tls;
    weir_status status = weir_tls_create(config, role, WEIR_STR(""), NULL, &pool, &tls, err);
    weir_tls_destroy(tls);
    weir_pool_finish(&pool);
    return status;
}

uint64_t weir_tls_handshake_timeout(const weir_tls *tls)
{
    return tls->handshake_timeout_ns;
}

static bool expect_name(SSL *ssl, const char *name)
{
    weir_address address;
    if (weir_address_from_ip(weir_str_of(name), 0, &address))
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name);
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set_tlsext_host_name(ssl, name) && SSL_set1_host(ssl, name);
}

SSL *weir_tls_new_connection(weir_tls *tls, const char *host, uint64_t now_ns)
{
    reload_if_changed(tls, now_ns);
    /* Put off until now, since reading them takes longer than all the rest of starting up. */
    if (tls->trusts_system && !tls->system_loaded)
        tls->system_loaded = SSL_CTX_set_default_verify_paths(tls->context);

    SSL *ssl = SSL_new(tls->context);
    if (ssl == NULL) return NULL;
    if (tls->role == WEIR_TLS_SERVER) {
        SSL_set_accept_state(ssl);
        return ssl;
    }
    SSL_set_connect_state(ssl);
    if (expect_name(ssl, tls->server_name != NULL ? tls->server_name : host)) return ssl;
    SSL_free(ssl);
    return NULL;
}

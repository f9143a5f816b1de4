/* The settings of TLS 1.2 and 1.3, for either side. OpenSSL is not started until they are used. */
#pragma once

#include "base/status.h"

/* Each of the certificate, key and authorities is a file or inline PEM, or is left out (NULL or
 * empty). Files are read again for new connections once they change, as when a symlink is swapped;
 * while the new ones are unusable the old ones stay in force. */
typedef struct weir_tls_config {
    const char *cert_file, *cert_pem; /* With its chain. A server needs one. */
    const char *key_file, *key_pem;
    /* Who may vouch for the peer. On a server this demands a certificate of every client. A client
     * with none trusts the system's authorities. */
    const char *ca_file, *ca_pem;
    bool include_system_cas; /* Trusts the system's authorities beside those above. */

    const char *server_name;   /* A client asks for and checks this name instead of the host's. */
    bool insecure_skip_verify; /* A client accepts any certificate. */

    uint64_t handshake_timeout_ns; /* 10 s. */
    uint64_t reload_interval_ns;   /* The least time between two looks at the files: 1 s. */
} weir_tls_config;

typedef enum weir_tls_role { WEIR_TLS_CLIENT, WEIR_TLS_SERVER } weir_tls_role;

/* Loads everything that the settings name, and says what is wrong with them. */
WEIR_NODISCARD weir_status weir_tls_check(const weir_tls_config *config, weir_tls_role role,
                                          weir_error *err);

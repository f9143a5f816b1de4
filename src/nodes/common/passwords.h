/* HTTP's Basic authorization (RFC 7617) against lines of an htpasswd file. */
#pragma once

#include "config/option.h"
#include "engine/host.h"

enum { WEIR_PASSWORD_DIGEST_BYTES = 32, WEIR_REMEMBERED_PASSWORDS = 64 };

/* Each of `htpasswd` is one or more lines of user:hash. The error never quotes a line. */
WEIR_NODISCARD weir_status weir_htpasswd_check(weir_strings htpasswd, weir_error *err);

/* One core's memory of the credentials that it has verified, since a password hash is slow on
 * purpose and runs on the loop. Zeroed, it is empty. */
typedef struct weir_passwords {
    uint8_t verified[WEIR_REMEMBERED_PASSWORDS][WEIR_PASSWORD_DIGEST_BYTES];
    size_t verified_count;
    uint64_t paid_until_ns; /* Failed attempts put this off, so they get a bounded share of time. */
} weir_passwords;

/* `credentials` is what follows "Basic". WEIR_INVALID if they are wrong; a transient status if
 * they cannot be looked at now. */
WEIR_NODISCARD weir_status weir_passwords_verify(weir_passwords *passwords, weir_strings htpasswd,
                                                 weir_str credentials, weir_host *host);

/* Checks what a sender offers: a token against a list, or HTTP's Basic authorization (RFC 7617)
 * against lines of an htpasswd file. */
#pragma once

#include "base/map.h"
#include "config/option.h"
#include "engine/host.h"

/* Whether `offered` is among `secrets`, in a time that depends only on its own length. */
bool weir_secret_is_among(weir_str offered, weir_strings secrets);

/* Each of `htpasswd` is one or more lines of user:hash. The error never quotes a line. */
WEIR_NODISCARD weir_status weir_htpasswd_check(weir_strings htpasswd, weir_error *err);

/* One core's table of users. It remembers a digest of each one's password once that is verified,
 * since a password hash is slow on purpose and runs on the loop. */
typedef struct weir_passwords {
    weir_arena arena;
    weir_map users;
    uint64_t paid_until_ns; /* Failed attempts put this off, so they get a bounded share of time. */
} weir_passwords;

/* Borrows `htpasswd`, which has passed the check. Release the table after a failure too. */
WEIR_NODISCARD weir_status weir_passwords_init(weir_passwords *passwords, weir_strings htpasswd,
                                               weir_pool *pool, weir_error *err);
/* Accepts a zeroed table. */
void weir_passwords_release(weir_passwords *passwords);

/* `credentials` is what follows "Basic". WEIR_INVALID if they are wrong; a transient status if
 * they cannot be looked at now. */
WEIR_NODISCARD weir_status weir_passwords_verify(weir_passwords *passwords, weir_str credentials,
                                                 weir_host *host);

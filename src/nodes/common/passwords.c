#include "nodes/common/passwords.h"

#include "base/encoding.h"

#include <crypt.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

enum { MAX_CREDENTIAL_BYTES = 1024, MAX_HASH_BYTES = 256 };

/* Wrong passwords may take a tenth of a core's time, and 200 ms of it at a stretch. */
enum { FAILURE_TIME_SHARE = 10 };
#define MAX_DEBT_NS (2 * WEIR_SECOND_NS)

#define SHA1_PREFIX WEIR_STR("{SHA}")

bool weir_secret_is_among(weir_str offered, weir_strings secrets)
{
    unsigned found = 0;
    for (size_t i = 0; i < secrets.count; i++) {
        weir_str secret = weir_str_of(secrets.items[i]);
        /* Past its end a secret is compared by its terminator. Volatile forbids an early exit. */
        volatile size_t difference = offered.len ^ secret.len;
        for (size_t at = 0; at < offered.len; at++)
            difference |= (uint8_t)(offered.ptr[at] ^ secret.ptr[WEIR_MIN(at, secret.len)]);
        found |= difference == 0;
    }
    return found && offered.len > 0;
}

typedef struct line_reader {
    weir_strings texts;
    size_t next_text;
    weir_str rest;
} line_reader;

static bool next_entry(line_reader *lines, weir_str *user, weir_str *hash)
{
    while (lines->rest.len > 0 || lines->next_text < lines->texts.count) {
        if (lines->rest.len == 0) lines->rest = weir_str_of(lines->texts.items[lines->next_text++]);
        *hash = weir_str_trim(weir_str_cut(&lines->rest, '\n'));
        if (hash->len == 0 || hash->ptr[0] == '#') continue;
        *user = weir_str_cut(hash, ':');
        return true;
    }
    return false;
}

/* "$id$...". Anything else is a SHA-1 or the password itself. */
static bool is_crypt_hash(weir_str hash)
{
    return hash.len > 1 && hash.ptr[0] == '$' && memchr(hash.ptr + 1, '$', hash.len - 1) != NULL;
}

/* A locked account or an unknown scheme, which must not pass for the password itself. */
static bool is_marked(weir_str hash)
{
    if (hash.ptr[0] == '!' || hash.ptr[0] == '*') return true;
    return hash.ptr[0] == '{' && memchr(hash.ptr, '}', hash.len) != NULL &&
           !weir_str_starts_with(hash, SHA1_PREFIX);
}

static bool is_readable(weir_str hash)
{
    char text[MAX_HASH_BYTES + 1] = "";
    if (hash.len > MAX_HASH_BYTES || is_marked(hash)) return false;
    memcpy(text, hash.ptr, hash.len);
    return !is_crypt_hash(hash) || crypt_checksalt(text) != CRYPT_SALT_INVALID;
}

weir_status weir_htpasswd_check(weir_strings htpasswd, weir_error *err)
{
    line_reader lines = {htpasswd};
    size_t count = 0;
    for (weir_str user, hash; next_entry(&lines, &user, &hash);) {
        count++;
        if (user.len == 0 || hash.len == 0)
            return weir_fail(err, WEIR_INVALID, "entry %zu is not of the form user:password",
                             count);
        if (!is_readable(hash))
            return weir_fail(err, WEIR_INVALID,
                             "entry %zu is locked, or has a kind of hash that weir does not read, "
                             "such as apr1; remove it, or make it with `htpasswd -B`",
                             count);
    }
    return count > 0 ? WEIR_OK : weir_fail(err, WEIR_INVALID, "needs one or more users");
}

typedef struct account {
    weir_str hash;
    bool is_verified;
    uint8_t digest[SHA256_DIGEST_LENGTH]; /* Of the password that last matched. */
} account;

weir_status weir_passwords_init(weir_passwords *passwords, weir_strings htpasswd, weir_pool *pool,
                                weir_error *err)
{
    *passwords = (weir_passwords){weir_arena_on(pool), weir_map_on(pool)};
    line_reader lines = {htpasswd};
    for (weir_str user, hash; next_entry(&lines, &user, &hash);) {
        if (weir_map_get(&passwords->users, user) != NULL) continue; /* The first line counts. */
        account *entry = WEIR_ARENA_ARRAY(&passwords->arena, account, 1);
        if (entry == NULL || !weir_map_put(&passwords->users, user, entry))
            return weir_fail_memory(err);
        *entry = (account){hash};
    }
    return WEIR_OK;
}

void weir_passwords_release(weir_passwords *passwords)
{
    weir_map_release(&passwords->users);
    weir_arena_release(&passwords->arena);
}

/* `password` is terminated. */
static weir_status compare(weir_str password, weir_str hash, weir_pool *pool)
{
    char expected[MAX_HASH_BYTES + 1] = "", sha1_text[2 * SHA_DIGEST_LENGTH] = "{SHA}";
    memcpy(expected, hash.ptr, hash.len);
    struct crypt_data *room = NULL;
    weir_str offered = password;
    if (is_crypt_hash(hash)) {
        room = WEIR_NEW(pool, struct crypt_data);
        if (room == NULL) return WEIR_NO_MEMORY;
        offered = weir_str_of(crypt_rn(password.ptr, expected, room, sizeof *room));
    } else if (weir_str_starts_with(hash, SHA1_PREFIX)) {
        uint8_t sha1[SHA_DIGEST_LENGTH];
        if (SHA1((const uint8_t *)password.ptr, password.len, sha1) == NULL) return WEIR_NO_MEMORY;
        weir_base64_encode((weir_str){(char *)sha1, sizeof sha1}, sha1_text + SHA1_PREFIX.len);
        offered = weir_str_of(sha1_text);
    }
    bool same = weir_secret_is_among(offered, (weir_strings){&(const char *){expected}, 1});
    weir_free(room);
    return same ? WEIR_OK : WEIR_INVALID;
}

weir_status weir_passwords_verify(weir_passwords *passwords, weir_str credentials, weir_host *host)
{
    char decoded[MAX_CREDENTIAL_BYTES + 1];
    weir_str password = {decoded, 0};
    if (credentials.len == 0 || credentials.len > MAX_CREDENTIAL_BYTES ||
        !weir_base64_decode(credentials, decoded, &password.len) ||
        memchr(decoded, '\0', password.len) != NULL)
        return WEIR_INVALID;
    decoded[password.len] = '\0';
    account *user = weir_map_get(&passwords->users, weir_str_cut(&password, ':'));

    uint8_t digest[SHA256_DIGEST_LENGTH];
    if (SHA256((const uint8_t *)password.ptr, password.len, digest) == NULL) return WEIR_NO_MEMORY;
    if (user != NULL && user->is_verified &&
        CRYPTO_memcmp(user->digest, digest, sizeof digest) == 0)
        return WEIR_OK;

    uint64_t start_ns = host->now_ns(host);
    if (passwords->paid_until_ns > start_ns + MAX_DEBT_NS) return WEIR_FULL;
    if (user == NULL) return WEIR_INVALID;
    weir_status status = compare(password, user->hash, host->pool);
    if (status == WEIR_OK) {
        user->is_verified = true;
        memcpy(user->digest, digest, sizeof digest);
    } else {
        passwords->paid_until_ns = WEIR_MAX(passwords->paid_until_ns, start_ns) +
                                   (host->now_ns(host) - start_ns) * FAILURE_TIME_SHARE;
    }
    return status;
}

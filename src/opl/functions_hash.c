/* Hashes of a string or bytes.
 *
 * OpenSSL's digests are called directly, with a context on the stack. Its EVP interface, which it
 * would rather we used, frees and allocates a context for every message even when one is reused. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "base/bytes.h"
#include "base/encoding.h"
#include "base/hash.h"
#include "opl/functions.h"

#include <openssl/md5.h>
#include <openssl/sha.h>

#define DEFINE_DIGEST(name, context_type, algorithm, bytes)                \
    static weir_value name(opl_call *call, const weir_value *args)         \
    {                                                                      \
        weir_value result;                                                 \
        char *room = weir_opl_make(call, WEIR_TYPE_BYTES, bytes, &result); \
        if (room == NULL) return result;                                   \
        context_type context;                                              \
        algorithm##_Init(&context);                                        \
        algorithm##_Update(&context, args[0].word.ptr, args[0].length);    \
        algorithm##_Final((unsigned char *)room, &context);                \
        return result;                                                     \
    }

DEFINE_DIGEST(sha1, SHA_CTX, SHA1, SHA_DIGEST_LENGTH)
DEFINE_DIGEST(sha256, SHA256_CTX, SHA256, SHA256_DIGEST_LENGTH)
DEFINE_DIGEST(sha512, SHA512_CTX, SHA512, SHA512_DIGEST_LENGTH)
DEFINE_DIGEST(md5_bytes, MD5_CTX, MD5, MD5_DIGEST_LENGTH)

static weir_value md5(opl_call *call, const weir_value *args)
{
    weir_value digest = md5_bytes(call, args), result;
    if (digest.type != WEIR_TYPE_BYTES) return digest;
    char *room = weir_opl_make(call, WEIR_TYPE_STRING, 2 * digest.length, &result);
    if (room != NULL) weir_hex_encode(weir_value_str(digest), room);
    return result;
}

/* A boolean counts as one byte, and a number as its eight, with the lowest first. */
static weir_value salted_sha256(opl_call *call, const weir_value *args)
{
    weir_value value = args[1], result;
    weir_str bytes = opl_is(value, OPL_STRING | OPL_BYTES)
                         ? weir_value_str(value)
                         : (weir_str){(const char *)&value.word, opl_is(value, OPL_BOOL) ? 1 : 8};
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, args[0].word.ptr, args[0].length);
    SHA256_Update(&context, bytes.ptr, bytes.len);
    SHA256_Final(digest, &context);
    char *room = weir_opl_make(call, WEIR_TYPE_STRING, 2 * sizeof digest, &result);
    if (room != NULL) weir_hex_encode((weir_str){(const char *)digest, sizeof digest}, room);
    return result;
}

static weir_value xxh3(WEIR_UNUSED opl_call *call, const weir_value *args)
{
    return weir_value_integer(WEIR_TYPE_INT,
                              (int64_t)XXH3_64bits(args[0].word.ptr, args[0].length));
}

static weir_value xxh128(opl_call *call, const weir_value *args)
{
    XXH128_canonical_t digest;
    XXH128_canonicalFromHash(&digest, XXH3_128bits(args[0].word.ptr, args[0].length));
    return weir_opl_make_copy(call, WEIR_TYPE_BYTES,
                              (weir_str){(const char *)digest.digest, sizeof digest.digest});
}

/* FNV-1a, 64 bits. */
static weir_value fnv(WEIR_UNUSED opl_call *call, const weir_value *args)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (uint32_t i = 0; i < args[0].length; i++)
        hash = (hash ^ (uint8_t)args[0].word.ptr[i]) * UINT64_C(0x100000001b3);
    return weir_value_integer(WEIR_TYPE_INT, (int64_t)hash);
}

static uint32_t rotate_left(uint32_t word, int bits)
{
    return word << bits | word >> (32 - bits);
}

static uint32_t murmur_scramble(uint32_t word)
{
    return rotate_left(word * 0xcc9e2d51, 15) * 0x1b873593;
}

/* MurmurHash3, 32 bits, with a seed of 0. */
static weir_value murmur3(WEIR_UNUSED opl_call *call, const weir_value *args)
{
    weir_str rest = weir_value_str(args[0]);
    uint32_t hash = 0, tail = 0;
    for (; rest.len >= 4; rest = weir_str_skip(rest, 4))
        hash = rotate_left(hash ^ murmur_scramble(weir_load_u32(rest.ptr)), 13) * 5 + 0xe6546b64;
    if (rest.len > 0) memcpy(&tail, rest.ptr, rest.len);

    hash ^= murmur_scramble(tail) ^ args[0].length;
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    return weir_value_integer(WEIR_TYPE_INT, hash ^ hash >> 16);
}

#define HASH(name, result) {#name, 1, 1, {OPL_STRING | OPL_BYTES}, result, name}

const opl_function weir_opl_hash_functions[] = {
    HASH(sha1, OPL_BYTES),
    HASH(sha256, OPL_BYTES),
    HASH(sha512, OPL_BYTES),
    HASH(md5, OPL_STRING),
    HASH(xxh3, OPL_INT),
    HASH(xxh128, OPL_BYTES),
    HASH(fnv, OPL_INT),
    HASH(murmur3, OPL_INT),
    {"salted_sha256", 2, 2, {OPL_STRING, OPL_SCALAR | OPL_BYTES}, OPL_STRING, salted_sha256},
    {0},
};

#include "nodes/common/acks.h"

#include <openssl/evp.h>

bool weir_ack_partition_of(weir_str credential, weir_str name, weir_ack_partition *out)
{
    uint64_t boundary = credential.len;
    unsigned char digest[EVP_MAX_MD_SIZE] = {0};
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool made = context != NULL && EVP_DigestInit_ex(context, EVP_sha256(), NULL) &&
                EVP_DigestUpdate(context, &boundary, sizeof boundary) &&
                EVP_DigestUpdate(context, credential.ptr, credential.len) &&
                EVP_DigestUpdate(context, name.ptr, name.len) &&
                EVP_DigestFinal_ex(context, digest, NULL);
    EVP_MD_CTX_free(context);
    memcpy(out->digest, digest, sizeof out->digest);
    return made;
}

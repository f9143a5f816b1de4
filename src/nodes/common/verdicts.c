/* The codes follow the OTLP specification, "Failures" under each transport. */
#include "nodes/common/verdicts.h"

static bool mentions(weir_str message, const char *const *phrases)
{
    for (; *phrases != NULL && message.len > 0; phrases++) {
        if (memmem(message.ptr, message.len, *phrases, strlen(*phrases)) != NULL) return true;
    }
    return false;
}

/* gRPC has no code for size alone: RESOURCE_EXHAUSTED also means memory pressure or a quota, and
 * tonic says OUT_OF_RANGE. So the words decide. */
static bool speaks_of_size(weir_str message)
{
    return mentions(message, (const char *const[]){"larger than", "too large", "too big",
                                                   "exceeds maximum", NULL});
}

/* A few servers call a request invalid when it is past their limit. Only their own opening words
 * count: a server that quotes them has passed the request on, and perhaps delivered most of it. */
static bool is_invalid_for_size(weir_str message)
{
    return weir_str_starts_with(message, WEIR_STR("http: request body too large")) ||
           weir_str_starts_with(message, WEIR_STR("rejecting request, request is too large")) ||
           weir_str_starts_with(message, WEIR_STR(WEIR_OTAP_TOO_LARGE));
}

weir_refused weir_refused_by_grpc(const weir_grpc_status *status)
{
    weir_refused refused = {0};
    weir_verdict verdict = WEIR_RETRYABLE;
    switch (status->code) {
    case WEIR_GRPC_RESOURCE_EXHAUSTED:
    case WEIR_GRPC_OUT_OF_RANGE:
        refused.too_large = !status->has_retry_delay && speaks_of_size(status->message);
        break;
    case WEIR_GRPC_UNAUTHENTICATED:
    case WEIR_GRPC_PERMISSION_DENIED:
    case WEIR_GRPC_NOT_FOUND:
    case WEIR_GRPC_UNIMPLEMENTED: refused.misconfigured = true; break;
    case WEIR_GRPC_INVALID_ARGUMENT:
        refused.too_large = is_invalid_for_size(status->message);
        verdict = WEIR_PERMANENT;
        break;
    case WEIR_GRPC_FAILED_PRECONDITION:
    case WEIR_GRPC_ALREADY_EXISTS:
    case WEIR_GRPC_INTERNAL:
    case WEIR_GRPC_UNKNOWN: verdict = WEIR_PERMANENT; break;
    default: break;
    }
    refused.outcome = weir_nack(verdict, "the destination answered %s: %.*s",
                                weir_grpc_code_name(status->code), WEIR_STR_ARGS(status->message));
    refused.outcome.retry_after_ns = status->has_retry_delay ? status->retry_delay_ns : 0;
    return refused;
}

static weir_refused unanswered(weir_net_fault fault, weir_str reason)
{
    return (weir_refused){
        .outcome = weir_nack(WEIR_RETRYABLE, "%.*s", WEIR_STR_ARGS(reason)),
        .misconfigured = fault == WEIR_FAULT_TLS || fault == WEIR_FAULT_PROTOCOL,
    };
}

weir_refused weir_refused_grpc_call(const weir_grpc_result *result)
{
    if (result->fault == WEIR_FAULT_NONE) return weir_refused_by_grpc(&result->status);
    weir_refused refused = unanswered(result->fault, result->status.message);
    refused.too_large = result->http_status == 413; /* From a proxy on the way. */
    return refused;
}

/* Whether the answer is about our address, credentials, headers or TLS, and so would be the same
 * for any data. */
static bool blames_settings(int status, weir_str message)
{
    /* Go's servers and nginx say 400 for these. */
    static const char *const phrases[] = {"to an HTTPS server", "to HTTPS port", "SSL certificate",
                                          "unsupported Content-Encoding", NULL};
    static const int statuses[] = {401, 403, 404, 405, 406, 407, 410, 414,
                                   415, 421, 426, 431, 501, 505, 511};
    for (size_t i = 0; i < WEIR_COUNT_OF(statuses); i++) {
        if (status == statuses[i]) return true;
    }
    return status < 400 || (status == 400 && mentions(message, phrases));
}

weir_refused weir_refused_http_call(const weir_http_result *result, weir_str message,
                                    uint64_t wall_ns)
{
    if (result->fault != WEIR_FAULT_NONE)
        return unanswered(result->fault, weir_str_of(result->reason));

    int status = result->status;
    bool passing = status == 408 || status == 429 || (status >= 502 && status <= 504);
    weir_refused refused = {
        .too_large = status == 413 || (status == 400 && is_invalid_for_size(message)),
        .misconfigured = blames_settings(status, message),
    };
    refused.outcome =
        weir_nack(passing || refused.misconfigured ? WEIR_RETRYABLE : WEIR_PERMANENT,
                  "the destination answered HTTP %d: %.*s", status, WEIR_STR_ARGS(message));
    uint64_t delay_ns;
    if (weir_retry_after_parse(weir_headers_get(result->headers, "retry-after"),
                               (int64_t)(wall_ns / WEIR_SECOND_NS), &delay_ns))
        refused.outcome.retry_after_ns = delay_ns;
    return refused;
}

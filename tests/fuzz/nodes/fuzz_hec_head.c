/* The header values that the HEC nodes parse. The input's lines are a request's query, its
 * authorization and its channel, and then cookies that a destination sets. */
#include "fuzz/fuzz.h"
#include "nodes/exporters/splunk_hec/cookies.h"
#include "nodes/receivers/splunk_hec/head.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    weir_str rest = {(const char *)data, size};
    weir_http_request request = {.query = weir_str_cut(&rest, '\n')};
    weir_header fields[2] = {{WEIR_STR("authorization"), weir_str_cut(&rest, '\n')}};
    fields[1] = (weir_header){WEIR_STR("x-splunk-request-channel"), weir_str_cut(&rest, '\n')};
    request.headers = (weir_headers){fields, 2};
    weir_hec_receiver_config config = {
        .tokens = {(const char *[]){"key"}, 1},
        .token_scheme = "Splunk",
        .allow_query_token = true,
        .ack_extension = &(weir_component){0},
    };

    weir_pool pool = {0};
    weir_arena arena = weir_arena_on(&pool);
    weir_hec_head head;
    weir_hec_code code =
        weir_hec_read_head(&config, &request, WEIR_HEC_ROUTE_EVENTS, &arena, &head, NULL);
    WEIR_ASSERT(code != WEIR_HEC_SUCCESS || weir_str_is(head.token, "key"));
    weir_arena_release(&arena);
    weir_pool_finish(&pool);

    weir_cookies cookies = {0};
    while (rest.len > 0) {
        weir_header set = {WEIR_STR("set-cookie"), weir_str_cut(&rest, '\n')};
        weir_cookies_update(&cookies, cookies.version, (weir_headers){&set, 1});
    }
    weir_header sent = {WEIR_STR("cookie"), {cookies.text, cookies.length}};
    WEIR_ASSERT(weir_header_check(sent, NULL) == WEIR_OK);
    return 0;
}

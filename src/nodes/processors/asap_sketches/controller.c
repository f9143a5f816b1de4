/* Polls a controller for plans, from one core and one call at a time. A plan is acknowledged once
 * it has taken effect. Whatever goes wrong, the running plan stays. */
#include "base/number.h"
#include "net/url.h"
#include "nodes/processors/asap_sketches/parts.h"

#include <inttypes.h>
#include <stdio.h>

#define AGENT_HEADER "x-agent-id"

enum { HTTP_OK = 200, HTTP_NOT_MODIFIED = 304, MAX_PLAN_BYTES = 1 << 20 };

static weir_controller *controller_of(const weir_node *node)
{
    return &((weir_asap_state *)node->state)->controller;
}

static void next_call(weir_timer *timer);

static void complain(weir_node *node, const char *what, const char *cause)
{
    weir_node_log(node, WEIR_LOG_WARN, "%s: %s", what, cause);
    weir_asap_count(node, WEIR_ASAP_CONTROLLER_ERRORS, 1);
}

static bool succeeded(weir_node *node, const char *what, const weir_http_result *result)
{
    char status[sizeof "HTTP status " + WEIR_NUMBER_SIZE];
    if (result->fault == WEIR_FAULT_NONE && result->status / 100 == HTTP_OK / 100) return true;
    (void)snprintf(status, sizeof status, "HTTP status %d", result->status);
    complain(node, what, result->fault != WEIR_FAULT_NONE ? result->reason : status);
    return false;
}

/* Without the memory for it, the plan is merely sent again. */
static void keep_entity_tag(weir_node *node, weir_str tag)
{
    weir_controller *controller = controller_of(node);
    weir_free(controller->entity_tag);
    controller->entity_tag = NULL;
    if (tag.len == 0 || weir_header_check((weir_header){WEIR_STR("etag"), tag}, NULL) != WEIR_OK)
        return;
    controller->entity_tag = weir_alloc_zeroed(node->pool, tag.len + 1, 1);
    if (controller->entity_tag != NULL) memcpy(controller->entity_tag, tag.ptr, tag.len);
}

static weir_status take_plan(weir_node *node, weir_str json, weir_arena *arena, weir_error *err)
{
    const weir_asap_config *config = node->config;
    const weir_asap_state *state = node->state;
    weir_controller *controller = controller_of(node);
    uint64_t agg_id = state->shards[state->shard_count - 1]->term->plan.agg_id, from_ns;
    weir_plan_update update;
    WEIR_TRY(weir_plan_read_update(json, node->component->spec->config, agg_id, &config->limits,
                                   arena, &update, err));
    if (controller->has_version && update.version == controller->version) return WEIR_OK;
    WEIR_TRY(weir_asap_install(node, &update, &from_ns, err));
    controller->has_version = controller->owes_ack = true;
    controller->version = update.version;
    controller->effective_ns = from_ns;
    return WEIR_OK;
}

/* The next poll comes early if a plan is to be acknowledged before it. */
static void wait_for_next_call(weir_node *node, bool may_hurry)
{
    weir_controller *controller = controller_of(node);
    uint64_t delay_ns = ((const weir_asap_config *)node->config)->poll_interval_ns;
    uint64_t wall_ns = weir_node_wall_time(node);
    controller->acks_next =
        may_hurry && controller->owes_ack && controller->effective_ns <= wall_ns + delay_ns;
    if (controller->acks_next)
        delay_ns = controller->effective_ns - WEIR_MIN(wall_ns, controller->effective_ns);
    weir_node_after(node, &controller->timer, delay_ns, next_call);
}

static void polled(void *context, const weir_http_result *result)
{
    weir_node *node = context;
    bool unchanged = result->fault == WEIR_FAULT_NONE && result->status == HTTP_NOT_MODIFIED;
    if (!unchanged && succeeded(node, "cannot get a plan", result) && result->body.len > 0) {
        weir_arena arena = weir_arena_on(node->pool);
        weir_error err;
        weir_status status = take_plan(node, weir_slice_str(result->body), &arena, &err);
        if (status != WEIR_OK && status != WEIR_FULL)
            complain(node, "keeping the running plan", err.message);
        if (!weir_status_is_transient(status))
            keep_entity_tag(node, weir_headers_get(result->headers, "etag"));
        weir_arena_release(&arena);
    }
    wait_for_next_call(node, true);
}

static void acknowledged(void *context, const weir_http_result *result)
{
    weir_node *node = context;
    controller_of(node)->owes_ack = !succeeded(node, "cannot acknowledge the plan", result);
    wait_for_next_call(node, false);
}

static void next_call(weir_timer *timer)
{
    weir_asap_state *state = WEIR_CONTAINER_OF(timer, weir_asap_state, controller.timer);
    weir_node *node = state->node;
    const weir_asap_config *config = node->config;
    weir_controller *controller = &state->controller;
    weir_header headers[2];
    weir_http_call_config call = {"GET",
                                  weir_str_of(config->poll_target),
                                  .headers = {headers},
                                  .timeout_ns = config->controller.timeout_ns,
                                  .on_done = polled,
                                  .context = node};
    if (config->agent_id != NULL)
        headers[call.headers.count++] = weir_header_of(AGENT_HEADER, config->agent_id);

    char text[sizeof "{\"plan_version\":}" + WEIR_NUMBER_SIZE];
    weir_slice body = {.ptr = text};
    if (controller->acks_next) {
        weir_counter_set(weir_node_metric(node, WEIR_ASAP_PLAN_VERSION), controller->version);
        weir_node_log(node, WEIR_LOG_INFO, "plan %" PRIu64 " is in effect", controller->version);
        body.len =
            snprintf(text, sizeof text, "{\"plan_version\":%" PRIu64 "}", controller->version);
        call.method = "POST";
        call.target = weir_str_of(config->ack_target);
        call.content_type = "application/json";
        call.body = &body;
        call.body_count = 1;
        call.on_done = acknowledged;
    } else if (controller->entity_tag != NULL) {
        headers[call.headers.count++] = weir_header_of("if-none-match", controller->entity_tag);
    }
    weir_error err;
    if (weir_http_client_call(controller->client, &call, NULL, &err) == WEIR_OK) return;
    complain(node, "cannot call the controller", err.message);
    wait_for_next_call(node, false);
}

static bool is_target(const char *text)
{
    for (const char *at = text; *at != '\0'; at++)
        if (*at <= ' ' || *at > '~') return false;
    return *text == '/';
}

weir_status weir_controller_check(weir_component *component, weir_arena *arena, weir_error *err)
{
    weir_asap_config *config = component->config;
    weir_url url;
    if (config->controller.url == NULL || *config->controller.url == '\0') {
        config->controller.url = NULL;
        return WEIR_OK;
    }
    if (weir_url_parse(weir_str_of(config->controller.url), &url, err) != WEIR_OK)
        return weir_component_fail(err, component, "controller_url", "%s", err->message);
    if (config->agent_id != NULL &&
        weir_header_check(weir_header_of(AGENT_HEADER, config->agent_id), err) != WEIR_OK)
        return weir_component_fail(err, component, "agent_id", "%s", err->message);
    if (config->ack_target != NULL && !is_target(config->ack_target))
        return weir_component_fail(err, component, "controller.ack_path",
                                   "it must start with / and have no spaces");

    config->poll_target = weir_arena_format(arena, "%s%.*s%s%.*s", url.path.len > 0 ? "" : "/",
                                            WEIR_STR_ARGS(url.path), url.query.len > 0 ? "?" : "",
                                            WEIR_STR_ARGS(url.query));
    if (config->poll_target == NULL) return weir_fail_memory(err);
    if (config->ack_target == NULL) config->ack_target = config->poll_target;
    config->controller.client.max_response_bytes = MAX_PLAN_BYTES;
    const weir_yaml *block = weir_yaml_get(component->spec->config, "controller");
    return weir_client_settings_check(&config->controller,
                                      block != NULL ? block : component->spec->config,
                                      "controller_url", arena, err);
}

weir_status weir_controller_start(weir_node *node, weir_error *err)
{
    const weir_asap_config *config = node->config;
    weir_controller *controller = controller_of(node);
    /* `weir test` has no loop, and tries the plan in the configuration. */
    if (config->controller.url == NULL || node->core != 0 || node->host->loop == NULL)
        return WEIR_OK;
    WEIR_TRY(weir_http_client_create(node->host->loop, node->pool, &config->controller.client,
                                     &controller->client, err));
    weir_node_after(node, &controller->timer, 0, next_call);
    return WEIR_OK;
}

void weir_controller_stop(weir_node *node)
{
    weir_controller *controller = controller_of(node);
    weir_timer_stop(&controller->timer);
    weir_http_client_close(controller->client);
    weir_free(controller->entity_tag);
    *controller = (weir_controller){0};
}

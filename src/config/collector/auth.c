/* `auth.authenticator` names an extension, whose settings go to the server or the client. */
#include "config/collector/translator.h"

static const weir_part *find_authenticator(weir_translator *t, const weir_yaml *auth,
                                           const char *types)
{
    if (weir_is_blank(auth)) return NULL;
    weir_apply_rules(t,
                     WEIR_RULES({"authenticator", WEIR_PASS},
                                {"request_params", WEIR_REFUSE("credentials come from headers")}),
                     auth, NULL);
    return weir_find_extension(t, weir_require(t, auth, "authenticator"), types);
}

static bool is_a(const weir_part *part, const char *type)
{
    return strcmp(part->type->name, type) == 0;
}

/* ---- Servers ---- */

static void require_token(weir_translator *t, const weir_part *extension, weir_yaml *server)
{
    const weir_yaml *header = weir_setting(extension->config, "header");
    const weir_yaml *scheme = weir_setting(extension->config, "scheme");
    if (!weir_is_among(header, "authorization") || scheme == NULL)
        weir_problem(t, extension->settings->key_position,
                     "%.100s needs the header Authorization and a scheme to guard a receiver",
                     extension->id);
    weir_put(t, server, is_a(t->part, "splunk_hec") ? "tokens" : "bearer_tokens",
             weir_setting(extension->config, "tokens"));
    weir_put(t, server, "token_scheme", scheme);
}

void weir_guard_server(weir_translator *t, const weir_yaml *auth, weir_yaml *server)
{
    const weir_part *extension = find_authenticator(t, auth, "basicauth bearertokenauth");
    if (extension == NULL) return;
    if (is_a(extension, "bearertokenauth"))
        require_token(t, extension, server);
    else if (weir_put(t, server, "htpasswd", weir_setting(extension->config, "htpasswd")) == NULL)
        weir_problem(t, auth->key_position, "%.100s has no htpasswd", extension->id);
}

/* ---- Clients ---- */

static weir_yaml *setters_of(weir_translator *t)
{
    return weir_setting(t->part->node, "header_propagation/set");
}

/* Whether the client sends this header so far. With `forget`, it no longer does. */
static bool sends(weir_translator *t, weir_yaml *client, const char *name, bool forget)
{
    weir_yaml *places[] = {weir_setting(client, "headers"), setters_of(t)};
    bool found = false;
    for (size_t i = 0; i < WEIR_COUNT_OF(places); i++) {
        for (const weir_yaml *item = weir_first(places[i]); item != NULL; item = item->next) {
            const weir_yaml *set_name = weir_yaml_get(item, "name");
            const char *own = item->key != NULL ? item->key : set_name ? set_name->text : NULL;
            if (!weir_str_equal_nocase(weir_str_of(own), weir_str_of(name))) continue;
            if (forget) weir_remove(places[i], item);
            found = true;
        }
    }
    const weir_yaml *password = weir_setting(client, "basic_auth");
    if (password == NULL || !weir_str_equal_nocase(weir_str_of(name), WEIR_STR("authorization")))
        return found;
    if (forget) weir_remove(client, password);
    return true;
}

static void forget_header(weir_translator *t, weir_yaml *client, const weir_yaml *name)
{
    if (is_a(t->part, "splunk_hec") && weir_is_among(name, "authorization"))
        weir_problem(t, t->position, "auth cannot replace the Authorization that `token` gives");
    sends(t, client, name->text, true);
}

static void set_header(weir_translator *t, weir_yaml *client, const weir_yaml *name,
                       const weir_yaml *value)
{
    if (!weir_expect(t, name, WEIR_YAML_SCALAR)) return;
    forget_header(t, client, name);
    weir_put_key(t, weir_open(t, client, "headers", WEIR_YAML_MAP), name->text, value);
}

static void send_token(weir_translator *t, const weir_part *extension, weir_yaml *client)
{
    const weir_yaml *token = weir_first(weir_setting(extension->config, "tokens"));
    const weir_yaml *scheme = weir_setting(extension->config, "scheme");
    if (scheme != NULL) token = weir_join(t, weir_join(t, scheme, weir_make_text(t, " ")), token);
    set_header(t, client, weir_setting(extension->config, "header"), token);
}

static void send_password(weir_translator *t, const weir_part *extension, weir_yaml *client)
{
    const weir_yaml *name = weir_make_text(t, "authorization");
    if (name != NULL) forget_header(t, client, name);
    if (weir_put(t, client, "basic_auth", weir_setting(extension->config, "client_auth")) == NULL)
        weir_problem(t, t->position, "%.100s has no client_auth", extension->id);
}

static void edit_header(weir_translator *t, const weir_yaml *edit, weir_yaml *client)
{
    const weir_yaml *name = weir_setting(edit, "key"), *action = weir_setting(edit, "action");
    const weir_yaml *value = weir_yaml_get(edit, "value"),
                    *from = weir_setting(edit, "from_context");
    if (!weir_expect(t, name, WEIR_YAML_SCALAR) ||
        weir_is_among(action, sends(t, client, name->text, false) ? "insert" : "update"))
        return;
    forget_header(t, client, name);
    if (weir_is_among(action, "delete")) return;
    if (value != NULL) {
        set_header(t, client, name, value);
        return;
    }
    weir_yaml *setters = weir_open(t, t->part->node, "header_propagation/set", WEIR_YAML_LIST);
    weir_yaml *setter = weir_push(t, setters, weir_make(t, WEIR_YAML_MAP));
    weir_put(t, setter, "name", name);
    weir_put(t, setter, "from", from);
    weir_put(t, setter, "default", weir_setting(edit, "default_value"));
    weir_need_headers(t, from, NULL);
}

static void send_credentials(weir_translator *t, const weir_part *extension, weir_yaml *client)
{
    if (extension != NULL)
        (is_a(extension, "basicauth") ? send_password : send_token)(t, extension, client);
}

void weir_authenticate_client(weir_translator *t, const weir_yaml *auth, weir_yaml *client)
{
    const weir_part *extension =
        find_authenticator(t, auth, "basicauth bearertokenauth headers_setter");
    if (extension == NULL || !is_a(extension, "headers_setter")) {
        send_credentials(t, extension, client);
        return;
    }
    const weir_yaml *other = weir_setting(extension->config, "additional_auth");
    send_credentials(t, weir_find_extension(t, other, "basicauth bearertokenauth"), client);
    const weir_yaml *edits = weir_setting(extension->config, "headers");
    for (const weir_yaml *edit = weir_first(edits); edit != NULL; edit = edit->next)
        edit_header(t, edit, client);
}

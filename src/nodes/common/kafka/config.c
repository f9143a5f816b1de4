#include "nodes/common/kafka/config.h"

#include "base/number.h"

#include <unistd.h>

enum { MAX_TOPIC_BYTES = 249 };
enum { FIRST_VERSION_WITH_TRUE_SCRAM = 0x02060100 }; /* Earlier ones repeat their nonce. */
enum { SASL_PLAIN, SASL_SCRAM_256, SASL_SCRAM_512 };

const char *const weir_kafka_format_names[] = {
    [WEIR_KAFKA_OTLP] = "otlp", [WEIR_KAFKA_OTAP] = "otap", [WEIR_KAFKA_OTLP_JSON] = "otlp_json"};

static const weir_choice mechanisms[] = {
    [SASL_PLAIN] = {"PLAIN", SASL_PLAIN},
    [SASL_SCRAM_256] = {"SCRAM-SHA-256", SASL_SCRAM_256},
    [SASL_SCRAM_512] = {"SCRAM-SHA-512", SASL_SCRAM_512},
    {0},
};

static weir_status check_readable(const void *member, weir_error *err)
{
    const char *path = *(const char *const *)member;
    if (access(path, R_OK) == 0) return WEIR_OK;
    weir_fail_errno(err, "cannot read %s", path);
    return WEIR_INVALID;
}

static const weir_option tls_options[] = {
    {"ca_file", WEIR_FIELD(STRING, weir_kafka_config, tls.ca_file), .check = check_readable,
     .help = "The authorities to trust instead of the system's, in PEM."},
    {"ca_pem", WEIR_FIELD(STRING, weir_kafka_config, tls.ca_pem), .help = "The same, inline."},
    {"cert_file", WEIR_FIELD(STRING, weir_kafka_config, tls.cert_file), .check = check_readable,
     .help = "The certificate to present, in PEM."},
    {"cert_pem", WEIR_FIELD(STRING, weir_kafka_config, tls.cert_pem), .help = "The same, inline."},
    {"key_file", WEIR_FIELD(STRING, weir_kafka_config, tls.key_file), .check = check_readable,
     .help = "The certificate's private key, in PEM."},
    {"key_pem", WEIR_FIELD(SECRET, weir_kafka_config, tls.key_pem), .help = "The same, inline."},
    {"key_password", WEIR_FIELD(SECRET, weir_kafka_config, tls.key_password),
     .help = "What the key is encrypted with."},
    {"insecure_skip_verify", WEIR_FIELD(BOOL, weir_kafka_config, tls.skip_verify),
     .alias = "insecure", .default_text = "false", .help = "Accept any broker's certificate."},
    {0},
};

static const weir_option sasl_options[] = {
    {"mechanism", WEIR_FIELD(ENUM, weir_kafka_config, sasl.mechanism), .required = true,
     .choices = mechanisms, .help = "How to prove the password."},
    {"username", WEIR_FIELD(STRING, weir_kafka_config, sasl.username), .required = true,
     .help = "The user."},
    {"password", WEIR_FIELD(SECRET, weir_kafka_config, sasl.password), .required = true,
     .help = "The user's password."},
    {"aws_msk", WEIR_REFUSED("weir cannot sign in to MSK with IAM; use SCRAM or mutual TLS")},
    {"credential_source", WEIR_REFUSED("weir reads credentials from this block alone"),
     .default_text = "inline"},
    {0},
};

static const weir_option auth_options[] = {
    {"sasl", .kind = WEIR_OPTION_BLOCK, .table = sasl_options,
     WEIR_PRESENT(weir_kafka_config, has_sasl), .help = "Sign in with a name and a password."},
    {0},
};

const weir_option weir_kafka_option_table[] = {
    {"brokers", WEIR_FIELD(STRINGS, weir_kafka_config, brokers), .required = true,
     .help = "Brokers to ask for the rest, as HOST:PORT, in a list or with commas between."},
    {"client_id", WEIR_FIELD(STRING, weir_kafka_config, client_id), .default_text = "weir",
     .help = "The name that brokers log, and apply quotas to."},
    {"tls", .kind = WEIR_OPTION_BLOCK, .table = tls_options,
     WEIR_PRESENT(weir_kafka_config, has_tls),
     .help = "Encrypt connections. An empty block trusts the system's authorities."},
    {"auth", .kind = WEIR_OPTION_BLOCK, .table = auth_options, .help = "Credentials."},
    {"message_format_header", WEIR_FIELD(STRING, weir_kafka_config, format_header),
     .default_text = "MessageFormat", .help = "The header that names a message's encoding."},
    {"debug", WEIR_FIELD(STRINGS, weir_kafka_config, debug),
     .help = "librdkafka's debug contexts to log, such as broker, cgrp or security."},
    {"log_level", WEIR_FIELD(ENUM, weir_kafka_config, log_level), .default_text = "notice",
     WEIR_CHOICES({"emerg", 0}, {"alert", 1}, {"critical", 2}, {"error", 3}, {"warning", 4},
                  {"notice", 5}, {"info", 6}, {"debug", 7}),
     .help = "The least that librdkafka logs."},
    {0},
};

weir_status weir_kafka_topic_check(weir_str name, weir_error *err)
{
    bool valid = name.len > 0 && name.len <= MAX_TOPIC_BYTES && !weir_str_is(name, ".") &&
                 !weir_str_is(name, "..");
    for (size_t i = 0; valid && i < name.len; i++) {
        char c = name.ptr[i];
        valid = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                c == '.' || c == '_' || c == '-';
    }
    if (valid) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID,
                     "a topic's name is 1 to %d letters, digits, '.', '_' or '-'", MAX_TOPIC_BYTES);
}

static weir_status set(rd_kafka_conf_t *properties, const weir_kafka_property *property,
                       weir_error *err)
{
    char number[WEIR_NUMBER_SIZE], cause[WEIR_REASON_SIZE];
    weir_format_u64(property->number, number);
    const char *value = property->text != NULL ? property->text : number;
    rd_kafka_conf_res_t result =
        weir_rd.conf_set(properties, property->name, value, cause, sizeof cause);
    if (result == RD_KAFKA_CONF_OK || (result == RD_KAFKA_CONF_UNKNOWN && property->optional))
        return WEIR_OK;
    return weir_fail(err, WEIR_INVALID, "%.*s", WEIR_STR_ARGS(weir_str_trim(weir_str_of(cause))));
}

/* NULL if memory ran out. */
static const char *joined(weir_strings items, weir_arena *arena)
{
    const char *text = "";
    for (size_t i = 0; text != NULL && i < items.count; i++)
        text = weir_arena_format(arena, "%s%s%s", text, i > 0 ? "," : "", items.items[i]);
    return text;
}

static weir_status set_shared(const weir_kafka_config *config, weir_arena *arena, weir_error *err)
{
    static const char *const protocols[2][2] = {{"plaintext", "ssl"},
                                                {"sasl_plaintext", "sasl_ssl"}};
    const char *brokers = joined(config->brokers, arena), *debug = joined(config->debug, arena);
    if (brokers == NULL || debug == NULL) return weir_fail_memory(err);
    if (weir_str_trim(weir_str_of(brokers)).len == 0)
        return weir_fail(err, WEIR_INVALID, "brokers is empty");

    const weir_kafka_property texts[] = {
        {"bootstrap.servers", brokers},
        {"client.id", config->client_id},
        {"debug", config->debug.count > 0 ? debug : NULL},
        {"socket.nagle.disable", "true"},
        {"socket.keepalive.enable", "true"},
        {"reconnect.backoff.max.ms", "2000"},
        {"log.thread.name", "false"},
        {"security.protocol", protocols[config->has_sasl][config->has_tls]},
        {"ssl.ca.location", config->tls.ca_file},
        {"ssl.ca.pem", config->tls.ca_pem},
        {"ssl.certificate.location", config->tls.cert_file},
        {"ssl.certificate.pem", config->tls.cert_pem},
        {"ssl.key.location", config->tls.key_file},
        {"ssl.key.pem", config->tls.key_pem},
        {"ssl.key.password", config->tls.key_password},
        {"enable.ssl.certificate.verification", config->tls.skip_verify ? "false" : "true"},
        {"ssl.endpoint.identification.algorithm", config->tls.skip_verify ? "none" : "https"},
        {"sasl.mechanism", config->has_sasl ? mechanisms[config->sasl.mechanism].name : NULL},
        {"sasl.username", config->sasl.username},
        {"sasl.password", config->sasl.password},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(texts); i++) {
        if (texts[i].text != NULL) WEIR_TRY(set(config->properties, &texts[i], err));
    }
    size_t level = config->debug.count > 0 ? 7 : (size_t)config->log_level;
    return set(config->properties, &(weir_kafka_property){"log_level", .number = level}, err);
}

/* The library also takes a topic's properties after "topic.". */
static bool is_reserved(const weir_kafka_property *own, const char *name)
{
    if (weir_str_starts_with(weir_str_of(name), WEIR_STR("topic."))) name += strlen("topic.");
    for (; own->name != NULL; own++) {
        if (own->reserved && strcmp(own->name, name) == 0) return true;
    }
    return false;
}

static weir_status set_overrides(const weir_kafka_config *config, const weir_kafka_property *own,
                                 const weir_yaml *block, weir_error *err)
{
    for (size_t i = 0; i < config->overrides.count; i++) {
        weir_string_pair pair = config->overrides.items[i];
        weir_status status =
            is_reserved(own, pair.key)
                ? weir_fail(err, WEIR_INVALID, "weir sets %s itself, since delivery depends on it",
                            pair.key)
                : set(config->properties, &(weir_kafka_property){pair.key, pair.value}, err);
        if (status != WEIR_OK)
            return weir_fail_within_position(err, status,
                                             weir_yaml_get(block, pair.key)->key_position);
    }
    return WEIR_OK;
}

static weir_status check_security(const weir_kafka_config *config, const weir_component *component,
                                  weir_option_reader *reader, weir_error *err)
{
    bool has_cert = config->tls.cert_file != NULL || config->tls.cert_pem != NULL;
    bool has_key = config->tls.key_file != NULL || config->tls.key_pem != NULL;
    if (has_cert != has_key)
        return weir_component_fail(err, component, "tls",
                                   "give a certificate and its key, or neither");
    if (!config->has_sasl) return WEIR_OK;

    weir_position position = component->spec->position;
    if (config->sasl.mechanism == SASL_PLAIN && !config->has_tls)
        return weir_option_warn(reader, err, NULL, position,
                                "%s sends its password in the clear; add a tls block",
                                component->name);
    if (config->sasl.mechanism != SASL_PLAIN && weir_rd.version() < FIRST_VERSION_WITH_TRUE_SCRAM)
        return weir_option_warn(reader, err, mechanisms, position,
                                "Kafka 4 refuses SCRAM from this librdkafka; if signing in fails, "
                                "install librdkafka 2.6.1 or later");
    return WEIR_OK;
}

weir_status weir_kafka_config_check(weir_kafka_config *config, const weir_component *component,
                                    const weir_kafka_property *own, const char *overrides_key,
                                    weir_option_reader *reader, weir_error *err)
{
    weir_status status = weir_rdkafka_load(err);
    if (status == WEIR_OK) {
        WEIR_TRY(check_security(config, component, reader, err));
        config->properties = weir_rd.conf_new();
        status = set_shared(config, reader->arena, err);
    }
    for (const weir_kafka_property *p = own; status == WEIR_OK && p->name != NULL; p++) {
        if (p->text == NULL || p->text[0] != '\0') status = set(config->properties, p, err);
    }
    if (status != WEIR_OK) return weir_fail_within_position(err, status, component->spec->position);
    return set_overrides(config, own, weir_yaml_get(component->spec->config, overrides_key), err);
}

void weir_kafka_config_release(weir_kafka_config *config)
{
    if (config->properties != NULL) weir_rd.conf_destroy(config->properties);
}

/* The settings that both Kafka nodes have, and how they become librdkafka's properties. */
#pragma once

#include "engine/component.h"
#include "nodes/common/kafka/library.h"

typedef enum weir_kafka_encoding {
    WEIR_KAFKA_OTLP,
    WEIR_KAFKA_OTAP,
    WEIR_KAFKA_OTLP_JSON,
    WEIR_KAFKA_TEXT, /* From here on: only received, and one log record in each message. */
    WEIR_KAFKA_RAW,
    WEIR_KAFKA_SYSLOG,
} weir_kafka_encoding;

#define WEIR_KAFKA_BATCH_ENCODINGS                                    \
    {"otlp_proto", WEIR_KAFKA_OTLP}, {"otap_proto", WEIR_KAFKA_OTAP}, \
    {                                                                 \
        "otlp_json", WEIR_KAFKA_OTLP_JSON                             \
    }

/* What the format header says, for each of those three. */
extern const char *const weir_kafka_format_names[WEIR_KAFKA_TEXT];

typedef struct weir_kafka_config {
    weir_strings brokers;
    const char *client_id;
    const char *format_header;
    weir_strings debug;
    int log_level;
    bool has_tls, has_sasl;
    struct {
        const char *ca_file, *ca_pem, *cert_file, *cert_pem, *key_file, *key_pem, *key_password;
        bool skip_verify;
    } tls;
    struct {
        int mechanism;
        const char *username, *password;
    } sasl;

    /* The node's own table names the key for this: properties as the user wrote them. */
    weir_string_map overrides;
    rd_kafka_conf_t *properties; /* Set by weir_kafka_config_check. */
} weir_kafka_config;

extern const weir_option weir_kafka_option_table[];

/* One of librdkafka's properties, with `text` as its value or else `number`. An empty text
 * leaves it as it is. */
typedef struct weir_kafka_property {
    const char *name;
    const char *text;
    size_t number;
    bool reserved; /* Delivery depends on it, so the user may not override it. */
    bool optional; /* Not every version of the library has it. */
} weir_kafka_property;

/* For `check`: loads the library and builds `config->properties` from the shared settings, the
 * node's `own`, which end with {0}, and last the overrides, which stand under `overrides_key`. */
WEIR_NODISCARD weir_status weir_kafka_config_check(weir_kafka_config *config,
                                                   const weir_component *component,
                                                   const weir_kafka_property *own,
                                                   const char *overrides_key,
                                                   weir_option_reader *reader, weir_error *err);
void weir_kafka_config_release(weir_kafka_config *config);

WEIR_NODISCARD weir_status weir_kafka_topic_check(weir_str name, weir_error *err);

/* The names that a written record gives to the fields of OTLP's schema. */
#pragma once

#include "pdata/otlp/schema.h"

enum { NAME_SIZE = 48 };

/* The fields on the way from a request to a record, and the two that hang off it. */
typedef struct envelope {
    const weir_otlp_field *resources, *resource, *scopes, *scope, *records;
} envelope;

static inline envelope envelope_of(weir_signal signal)
{
    envelope e = {&weir_otlp_request(signal)->fields[WEIR_REQUEST_RESOURCES]};
    e.resource = &e.resources->message->fields[WEIR_RESOURCE_GROUP_RESOURCE];
    e.scopes = &e.resources->message->fields[WEIR_RESOURCE_GROUP_SCOPES];
    e.scope = &e.scopes->message->fields[WEIR_SCOPE_GROUP_SCOPE];
    e.records = &e.scopes->message->fields[WEIR_SCOPE_GROUP_RECORDS];
    return e;
}

static inline const char *name_of(const weir_otlp_field *field, char out[NAME_SIZE])
{
    char *at = out;
    for (size_t i = 0; i < field->name.len; i++) {
        char letter = field->name.ptr[i];
        bool is_capital = letter >= 'A' && letter <= 'Z';
        if (is_capital) *at++ = '_';
        *at++ = (char)(is_capital ? letter - 'A' + 'a' : letter);
    }
    *at = '\0';
    return out;
}

/* NULL if there is none. */
static inline const weir_otlp_field *field_named(const weir_otlp_message *message, const char *key)
{
    char name[NAME_SIZE];
    for (const weir_otlp_field *f = message->fields; f <= &message->fields[WEIR_OTLP_MAX_NUMBER];
         f++)
        if (f->tag != 0 && strcmp(name_of(f, name), key) == 0) return f;
    return NULL;
}

static inline bool is_of_envelope(const weir_otlp_message *message, const char *key)
{
    return message->is_record && (strcmp(key, "resource") == 0 || strcmp(key, "scope") == 0);
}

static inline bool is_time(const weir_otlp_field *field)
{
    return weir_str_ends_with(field->name, WEIR_STR("UnixNano"));
}

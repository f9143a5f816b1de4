/* A record is read by rewriting it as OTLP JSON, whose reader then checks every value. */
#include "cli/written_record.h"

#include "base/json_writer.h"
#include "base/time.h"
#include "cli/written_fields.h"
#include "nodes/common/conditions.h"
#include "pdata/otlp/json.h"
#include "pdata/text.h"

static void write_any_value(weir_writer *json, const weir_yaml *node);

static void write_members(weir_writer *json, const weir_yaml *container)
{
    weir_write_byte(json, '[');
    for (const weir_yaml *item = container->first; item != NULL; item = item->next) {
        weir_json_write_comma(json);
        if (item->key != NULL) {
            weir_write_text(json, "{\"key\":");
            weir_json_write_string(json, weir_str_of(item->key));
            weir_write_text(json, ",\"value\":");
        }
        write_any_value(json, item);
        if (item->key != NULL) weir_write_byte(json, '}');
    }
    weir_write_byte(json, ']');
}

static void write_any_value(weir_writer *json, const weir_yaml *node)
{
    static const char *const types[] = {[WEIR_TYPE_BOOL] = "bool",
                                        [WEIR_TYPE_INT] = "int",
                                        [WEIR_TYPE_DOUBLE] = "double",
                                        [WEIR_TYPE_STRING] = "string"};
    weir_write_byte(json, '{');
    if (node->kind == WEIR_YAML_SCALAR) {
        weir_value value = weir_yaml_value(node);
        weir_write_format(json, "\"%sValue\":", types[value.type]);
        weir_value_write_json(json, value);
    } else if (node->kind != WEIR_YAML_NULL) {
        weir_write_format(
            json, "\"%sValue\":{\"values\":", node->kind == WEIR_YAML_MAP ? "kvlist" : "array");
        write_members(json, node);
        weir_write_byte(json, '}');
    }
    weir_write_byte(json, '}');
}

static weir_status need_kind(const weir_yaml *node, weir_yaml_kind kind, weir_error *err)
{
    if (node->kind == kind) return WEIR_OK;
    return weir_yaml_fail(err, node, "expected %s, not %s", weir_yaml_kind_name(kind),
                          weir_yaml_kind_name(node->kind));
}

static weir_status fail_key(const weir_otlp_message *message, const weir_yaml *item,
                            weir_error *err)
{
    char choices[WEIR_ERROR_SIZE] = "", name[NAME_SIZE];
    if (message->is_record) weir_append_name(choices, sizeof choices, "resource, scope");
    for (const weir_otlp_field *f = message->fields; f <= &message->fields[WEIR_OTLP_MAX_NUMBER];
         f++)
        if (f->tag != 0) weir_append_name(choices, sizeof choices, name_of(f, name));
    return weir_fail_at(err, item->key_position, "there is no field '%s'; choose from: %s",
                        item->key, choices);
}

static weir_status write_field(weir_writer *json, const weir_otlp_field *field,
                               const weir_yaml *node, weir_error *err);

static weir_status write_message(weir_writer *json, const weir_otlp_message *message,
                                 const weir_yaml *map, weir_error *err)
{
    WEIR_TRY(need_kind(map, WEIR_YAML_MAP, err));
    weir_write_byte(json, '{');
    for (const weir_yaml *item = map->first; item != NULL; item = item->next) {
        if (is_of_envelope(message, item->key)) continue;
        const weir_otlp_field *field = field_named(message, item->key);
        if (field == NULL) return fail_key(message, item, err);
        WEIR_TRY(write_field(json, field, item, err));
    }
    weir_write_byte(json, '}');
    return WEIR_OK;
}

/* OTLP JSON takes any number in quotes. */
static weir_status write_one(weir_writer *json, const weir_otlp_field *field, const weir_yaml *node,
                             weir_error *err)
{
    if (field->message == &weir_otlp_any_value) {
        write_any_value(json, node);
        return WEIR_OK;
    }
    if (field->message != NULL) return write_message(json, field->message, node, err);
    WEIR_TRY(need_kind(node, WEIR_YAML_SCALAR, err));
    int64_t unix_ns;
    if (is_time(field) && weir_time_parse(weir_str_of(node->text), &unix_ns))
        weir_json_write_i64(json, unix_ns);
    else
        weir_json_write_string(json, weir_str_of(node->text));
    return WEIR_OK;
}

/* `node` may be NULL. */
static weir_status write_field(weir_writer *json, const weir_otlp_field *field,
                               const weir_yaml *node, weir_error *err)
{
    if (node == NULL || node->kind == WEIR_YAML_NULL) return WEIR_OK;
    weir_json_write_key(json, field->name);
    if (field->message == &weir_otlp_key_value) {
        write_members(json, node);
        return need_kind(node, WEIR_YAML_MAP, err);
    }
    if (field->label < WEIR_OTLP_REPEATED) return write_one(json, field, node, err);

    WEIR_TRY(need_kind(node, WEIR_YAML_LIST, err));
    weir_write_byte(json, '[');
    for (const weir_yaml *item = node->first; item != NULL; item = item->next) {
        weir_json_write_comma(json);
        WEIR_TRY(write_one(json, field, item, err));
    }
    weir_write_byte(json, ']');
    return WEIR_OK;
}

static weir_status write_request(weir_writer *json, envelope e, const weir_yaml *record,
                                 weir_error *err)
{
    weir_write_format(json, "{\"%.*s\":[{", WEIR_STR_ARGS(e.resources->name));
    WEIR_TRY(write_field(json, e.resource, weir_yaml_get(record, "resource"), err));
    weir_json_write_key(json, e.scopes->name);
    weir_write_text(json, "[{");
    WEIR_TRY(write_field(json, e.scope, weir_yaml_get(record, "scope"), err));
    weir_json_write_key(json, e.records->name);
    weir_write_byte(json, '[');
    WEIR_TRY(write_message(json, e.records->message, record, err));
    weir_write_text(json, "]}]}]}");
    return json->failed ? weir_fail_memory(err) : WEIR_OK;
}

weir_status weir_written_record_read(const weir_yaml *record, weir_signal signal, weir_pool *pool,
                                     weir_batch **out, weir_error *err)
{
    *out = NULL;
    weir_writer json = weir_writer_on(pool);
    weir_status status = write_request(&json, envelope_of(signal), record, err);
    if (status == WEIR_OK) {
        status = weir_batch_from_json(pool, signal, weir_writer_str(&json), WEIR_DEFAULT_MAX_DEPTH,
                                      out, err);
        if (status != WEIR_OK) weir_fail_within_position(err, status, record->position);
    }
    weir_writer_release(&json);
    return status;
}

#include "engine/component.h"

enum { NAME_LIST_SIZE = 400 };

size_t weir_component_port(const weir_component *component, weir_str name)
{
    for (size_t i = 0; i < component->spec->ports.count; i++) {
        const weir_port_config *port = &component->spec->ports.items[i];
        if (port->targets.count > 0 && weir_str_is(name, port->name)) return i;
    }
    return WEIR_NO_PORT;
}

static void list_ports(const weir_component *component, char list[NAME_LIST_SIZE])
{
    for (size_t i = 0; i < component->spec->ports.count; i++) {
        const weir_port_config *port = &component->spec->ports.items[i];
        if (port->targets.count > 0) weir_append_name(list, NAME_LIST_SIZE, port->name);
    }
}

weir_status weir_component_need_port(const weir_component *component, const char *key,
                                     const char *name, size_t *port, weir_error *err)
{
    *port = weir_component_port(component, weir_str_of(name));
    if (*port != WEIR_NO_PORT) return WEIR_OK;

    char ports[NAME_LIST_SIZE] = "";
    list_ports(component, ports);
    return weir_component_fail(err, component, key,
                               "no connection leaves %s[\"%s\"]; add one, or choose from: %s",
                               component->spec->id, name, ports);
}

weir_status weir_component_need_default_port(const weir_component *component, weir_error *err)
{
    const weir_node_config *spec = component->spec;
    if (spec->default_port != WEIR_NO_PORT &&
        spec->ports.items[spec->default_port].targets.count > 0)
        return WEIR_OK;

    char ports[NAME_LIST_SIZE] = "";
    list_ports(component, ports);
    return weir_fail_at(err, spec->position,
                        "%s has no connected default port; set default_output to one of: %s",
                        spec->id, ports);
}

weir_status weir_component_extension(const weir_component *component, const char *key,
                                     const char *id, const char *offers, const weir_component **out,
                                     weir_error *err)
{
    const weir_pipeline *pipeline = component->pipeline;
    char suitable[NAME_LIST_SIZE] = "";
    for (size_t i = pipeline->spec->nodes.count; i < pipeline->component_count; i++) {
        const weir_component *extension = &pipeline->components[i];
        if (!weir_str_is(weir_str_of(extension->type->offers), offers)) continue;
        if (strcmp(extension->spec->id, id) == 0) {
            *out = extension;
            return WEIR_OK;
        }
        weir_append_name(suitable, sizeof suitable, extension->spec->id);
    }
    return weir_component_fail(
        err, component, key, "this pipeline has no %s extension named '%s'; %s%s", offers, id,
        suitable[0] != '\0' ? "choose from: " : "add one under `extensions`", suitable);
}

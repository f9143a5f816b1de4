/* Queries in the public API: a plan with its one state, and a router that knows ports by name. */
#include "api/handles.h"
#include "opl/opl.h"

struct libweir_query {
    weir_pool *pool;
    weir_opl_plan *plan;
    weir_opl_state *state;
    libweir_router *router; /* Of the run under way. */
    void *context;
};

static weir_status route(void *context, const weir_opl_output *outputs, size_t count,
                         weir_error *err)
{
    const libweir_query *query = context;
    libweir_output *named = weir_alloc(query->pool, count * sizeof *named);
    if (named == NULL) return weir_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        uint32_t port = outputs[i].port;
        named[i].port =
            port == WEIR_OPL_DEFAULT_PORT ? NULL : weir_opl_port_name(query->plan, port);
        named[i].batch = (libweir_batch *)outputs[i].batch;
    }
    libweir_error cause = {"the router failed"};
    weir_status status = (weir_status)query->router(query->context, named, count, &cause);
    weir_free(named);
    return status == WEIR_OK ? WEIR_OK : weir_fail(err, status, "%s", cause.message);
}

static weir_status compile(libweir_query *query, const char *text, const char *const *ports,
                           weir_error *err)
{
    weir_opl_options options = {.ports = ports, .any_port = ports == NULL};
    while (ports != NULL && ports[options.port_count] != NULL)
        options.port_count++;
    WEIR_TRY(weir_opl_compile(weir_str_of(text), &options, query->pool, &query->plan, NULL, err));
    return weir_opl_state_create(query->plan, &(weir_opl_extensions){.router = {route, query}},
                                 query->pool, &query->state, err);
}

libweir_status libweir_query_compile(libweir_pool *pool, const char *text, const char *const *ports,
                                     libweir_query **out, libweir_error *err)
{
    libweir_query *query = WEIR_NEW((weir_pool *)pool, libweir_query);
    *out = NULL;
    if (query == NULL) return weir_public(weir_fail_memory(weir_error_of(err)));
    query->pool = (weir_pool *)pool;

    weir_status status = compile(query, text, ports, weir_error_of(err));
    if (status == WEIR_OK)
        *out = query;
    else
        libweir_query_destroy(query);
    return weir_public(status);
}

libweir_status libweir_query_run(libweir_query *query, libweir_batch *batch, libweir_router *router,
                                 void *context, libweir_error *err)
{
    weir_batch *own = (weir_batch *)batch;
    if (own->pool != query->pool) return weir_refuse(err, "the batch is not on the query's pool");
    query->router = router;
    query->context = context;
    return weir_public(weir_opl_run(query->state, own, weir_error_of(err)));
}

void libweir_query_destroy(libweir_query *query)
{
    if (query == NULL) return;
    weir_opl_state_destroy(query->state);
    weir_opl_plan_destroy(query->plan);
    weir_free(query);
}

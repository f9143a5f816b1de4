/* router QUERY REQUEST: runs OPL over an OTLP JSON request of logs, with no engine and no thread,
 * and prints what goes to each port. */
#include <stdio.h>
#include <string.h>
#include <weir/weir.h>

static libweir_status print(void *stream, const libweir_output *outputs, size_t count,
                            libweir_error *err)
{
    for (size_t i = 0; i < count; i++) {
        libweir_bytes json;
        libweir_status status = libweir_batch_to_otlp(outputs[i].batch, LIBWEIR_JSON, &json, err);
        if (status != LIBWEIR_OK) return status;
        const char *port = outputs[i].port ? outputs[i].port : "default";
        fprintf(stream, "%s %.*s\n", port, (int)json.size, json.data);
        libweir_bytes_release(&json);
    }
    return LIBWEIR_OK;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: router QUERY REQUEST\n", stderr);
        return 2;
    }
    libweir_pool *pool = libweir_pool_create();
    if (pool == NULL) return 1;

    libweir_request request = {LIBWEIR_LOGS, LIBWEIR_JSON, argv[2], strlen(argv[2])};
    libweir_query *query = NULL;
    libweir_batch *batch = NULL;
    libweir_error err;
    libweir_status status = libweir_query_compile(pool, argv[1], NULL, &query, &err);
    if (status == LIBWEIR_OK) status = libweir_batch_from_otlp(pool, &request, &batch, &err);
    if (status == LIBWEIR_OK) status = libweir_query_run(query, batch, print, stdout, &err);
    if (status != LIBWEIR_OK) fprintf(stderr, "%s\n", err.message);

    libweir_batch_unref(batch);
    libweir_query_destroy(query);
    return libweir_pool_destroy(pool, NULL) != LIBWEIR_OK || status != LIBWEIR_OK;
}

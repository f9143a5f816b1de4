/* Batches in the public API: from OTLP, and to OTLP or Arrow. */
#include "api/handles.h"
#include "pdata/otap/export.h"
#include "pdata/otlp/json.h"

WEIR_SAME_VALUE(LOGS);
WEIR_SAME_VALUE(TRACES);
WEIR_SAME_VALUE(METRICS);
_Static_assert((int)WEIR_OTAP_TABLE_COUNT <= LIBWEIR_MAX_TABLES, "callers have room for all");

weir_status weir_batch_from_request(weir_pool *pool, const libweir_request *request,
                                    weir_batch **out, weir_error *err)
{
    *out = NULL;
    weir_signal signal = (weir_signal)request->signal;
    weir_str bytes = {request->data, request->size};
    if (signal >= WEIR_SIGNAL_COUNT || request->format > LIBWEIR_JSON)
        return weir_fail(err, WEIR_INVALID, "the request has an unknown signal or format");
    if (request->format == LIBWEIR_JSON)
        return weir_batch_from_json(pool, signal, bytes, WEIR_DEFAULT_MAX_DEPTH, out, err);

    weir_slice copy;
    if (!weir_slice_copy(pool, bytes, &copy)) return weir_fail_memory(err);
    weir_status status = weir_batch_from_otlp(pool, signal, copy, WEIR_DEFAULT_MAX_DEPTH, out, err);
    weir_slice_release(&copy);
    return status;
}

libweir_status libweir_batch_from_otlp(libweir_pool *pool, const libweir_request *request,
                                       libweir_batch **out, libweir_error *err)
{
    weir_batch *batch;
    weir_status status =
        weir_batch_from_request((weir_pool *)pool, request, &batch, weir_error_of(err));
    *out = (libweir_batch *)batch;
    return weir_public(status);
}

libweir_status libweir_batch_to_otlp(libweir_batch *batch, libweir_format format,
                                     libweir_bytes *out, libweir_error *err)
{
    weir_batch *own = (weir_batch *)batch;
    if (format == LIBWEIR_JSON) {
        weir_writer json = weir_writer_on(own->pool);
        weir_status status = weir_batch_write_json(own, &json, NULL, weir_error_of(err));
        return weir_public_bytes(&json, status, out, err);
    }
    weir_slice request = {0};
    weir_status status = weir_batch_to_otlp(own, &request, weir_error_of(err));
    *out = (libweir_bytes){request.ptr, request.len, request.buf};
    return weir_public(status);
}

libweir_status libweir_batch_to_arrow(libweir_batch *batch, libweir_table out[LIBWEIR_MAX_TABLES],
                                      size_t *count, libweir_error *err)
{
    weir_otap_exported tables[WEIR_OTAP_TABLE_COUNT];
    weir_status status = weir_otap_export((weir_batch *)batch, tables, count, weir_error_of(err));
    for (size_t i = 0; i < *count; i++)
        out[i] = (libweir_table){tables[i].name, tables[i].schema, tables[i].array};
    return weir_public(status);
}

libweir_signal libweir_batch_signal(const libweir_batch *batch)
{
    return (libweir_signal)((const weir_batch *)batch)->signal;
}

size_t libweir_batch_records(const libweir_batch *batch)
{
    return ((const weir_batch *)batch)->records;
}

libweir_batch *libweir_batch_ref(libweir_batch *batch)
{
    return (libweir_batch *)weir_batch_ref((weir_batch *)batch);
}

void libweir_batch_unref(libweir_batch *batch)
{
    weir_batch_unref((weir_batch *)batch);
}

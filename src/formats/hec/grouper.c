#include "formats/hec/grouper.h"

#include "base/utf8.h"
#include "pdata/any_value.h"
#include "pdata/otlp/otlp_batch.h"

enum { GROUP_FRAMING_BYTES = 3 * (1 + WEIR_PB_MAX_VARINT) }; /* Three tags and lengths. */

typedef struct run {
    struct run *next;
    size_t start, end;
} run;

typedef struct weir_hec_group {
    struct weir_hec_group *next;
    weir_str metadata[WEIR_HEC_METADATA_COUNT];
    weir_str resource; /* The encoded message. */
    size_t record_bytes;
    run first_run, *last_run;
} group;

weir_hec_grouper weir_hec_grouper_on(weir_pool *pool, const weir_hec_decode_config *config)
{
    return (weir_hec_grouper){
        .records = weir_writer_on(pool),
        .config = config,
        .arena = weir_arena_on(pool),
        .scratch = weir_writer_on(pool),
        .by_resource = weir_map_on(pool),
    };
}

void weir_hec_grouper_release(weir_hec_grouper *grouper)
{
    weir_writer_release(&grouper->records);
    weir_writer_release(&grouper->scratch);
    weir_map_release(&grouper->by_resource);
    weir_arena_release(&grouper->arena);
}

static void write_attribute(weir_writer *out, weir_str key, weir_str value)
{
    if (value.len == 0) return;
    size_t attribute = weir_pb_begin(out, WEIR_RESOURCE_ATTRIBUTES);
    weir_pb_write_bytes(out, WEIR_KEY_VALUE_KEY, key);
    size_t any = weir_pb_begin(out, WEIR_KEY_VALUE_VALUE);
    size_t text = weir_pb_begin(out, WEIR_ANY_STRING);
    weir_utf8_write_repaired(out, value);
    weir_pb_end(out, text);
    weir_pb_end(out, any);
    weir_pb_end(out, attribute);
}

/* Returns NULL if memory ran out. */
static group *find_group(weir_hec_grouper *grouper, const weir_str *metadata)
{
    const weir_hec_decode_config *config = grouper->config;
    weir_writer *scratch = &grouper->scratch;
    scratch->len = 0;
    for (int i = 0; i < WEIR_HEC_METADATA_COUNT; i++)
        write_attribute(scratch, config->attributes[i],
                        metadata[i].len > 0 ? metadata[i] : config->defaults[i]);
    write_attribute(scratch, WEIR_STR(WEIR_HEC_TOKEN_ATTRIBUTE), config->token);
    if (scratch->failed) return NULL;

    group *found = weir_map_get(&grouper->by_resource, weir_writer_str(scratch));
    if (found != NULL) return found;
    found = WEIR_ARENA_NEW(&grouper->arena, group);
    weir_str resource = {weir_arena_copy(&grouper->arena, weir_writer_str(scratch)), scratch->len};
    if (found == NULL || resource.ptr == NULL ||
        !weir_map_put(&grouper->by_resource, resource, found))
        return NULL;

    memcpy(found->metadata, metadata, sizeof found->metadata);
    found->resource = resource;
    found->first_run = (run){.start = grouper->grouped, .end = grouper->grouped};
    found->last_run = &found->first_run;
    *(grouper->last != NULL ? &grouper->last->next : &grouper->first) = found;
    grouper->total_bytes += resource.len + GROUP_FRAMING_BYTES;
    return grouper->last = found;
}

static bool has_metadata(const group *candidate, const weir_str *metadata)
{
    for (int i = 0; i < WEIR_HEC_METADATA_COUNT; i++)
        if (!weir_str_equal(candidate->metadata[i], metadata[i])) return false;
    return true;
}

weir_status weir_hec_grouper_check(const weir_hec_grouper *grouper, weir_error *err)
{
    if (WEIR_UNLIKELY(grouper->records.failed)) return weir_fail_memory(err);
    if (grouper->total_bytes + (grouper->records.len - grouper->grouped) <=
        grouper->config->max_bytes)
        return WEIR_OK;
    return weir_fail(err, WEIR_TOO_LARGE,
                     "the events take more than %zu bytes as OTLP; send fewer in a request",
                     grouper->config->max_bytes);
}

weir_status weir_hec_grouper_add(weir_hec_grouper *grouper,
                                 const weir_str metadata[WEIR_HEC_METADATA_COUNT], weir_error *err)
{
    group *to = grouper->current;
    if (to == NULL || !has_metadata(to, metadata)) to = find_group(grouper, metadata);
    if (to == NULL) return weir_fail_memory(err);

    if (to->last_run->end != grouper->grouped) {
        run *next = WEIR_ARENA_NEW(&grouper->arena, run);
        if (next == NULL) return weir_fail_memory(err);
        next->start = grouper->grouped;
        to->last_run = to->last_run->next = next;
    }
    size_t added = grouper->records.len - grouper->grouped;
    to->record_bytes += added;
    grouper->total_bytes += added;
    to->last_run->end = grouper->grouped = grouper->records.len;
    grouper->current = to;
    return weir_hec_grouper_check(grouper, err);
}

weir_status weir_hec_grouper_finish(weir_hec_grouper *grouper, weir_signal signal, weir_batch **out,
                                    weir_error *err)
{
    *out = NULL;
    if (grouper->first == NULL) return WEIR_OK;

    const char *records = weir_writer_str(&grouper->records).ptr;
    weir_writer request = weir_writer_on(grouper->records.pool);
    weir_writer_reserve(&request, grouper->total_bytes);
    for (const group *each = grouper->first; each != NULL; each = each->next) {
        weir_pb_write_prefix(&request, WEIR_REQUEST_RESOURCES,
                             weir_pb_field_size(each->resource.len) +
                                 weir_pb_field_size(each->record_bytes));
        weir_pb_write_bytes(&request, WEIR_RESOURCE_GROUP_RESOURCE, each->resource);
        weir_pb_write_prefix(&request, WEIR_RESOURCE_GROUP_SCOPES, each->record_bytes);
        for (const run *part = &each->first_run; part != NULL; part = part->next)
            weir_write(&request, records + part->start, part->end - part->start);
    }
    return weir_otlp_batch_finish(&request, signal, out, err);
}

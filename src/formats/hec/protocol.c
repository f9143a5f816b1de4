#include "formats/hec/protocol.h"

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "base/utf8.h"

#include <stdlib.h>

enum { MAX_DEPTH = 16 };

const weir_str weir_hec_metadata_keys[WEIR_HEC_METADATA_COUNT] = {
    WEIR_STR_INIT("host"),
    WEIR_STR_INIT("source"),
    WEIR_STR_INIT("sourcetype"),
    WEIR_STR_INIT("index"),
};

static const struct {
    int http_status;
    const char *text;
} codes[] = {
    [WEIR_HEC_SUCCESS] = {200, "Success"},
    [WEIR_HEC_TOKEN_REQUIRED] = {401, "Token is required"},
    [WEIR_HEC_INVALID_AUTHORIZATION] = {401, "Invalid authorization"},
    [WEIR_HEC_INVALID_TOKEN] = {403, "Invalid token"},
    [WEIR_HEC_NO_DATA] = {400, "No data"},
    [WEIR_HEC_INVALID_FORMAT] = {400, "Invalid data format"},
    [WEIR_HEC_INCORRECT_INDEX] = {400, "Incorrect index"},
    [WEIR_HEC_BUSY] = {503, "Server is busy"},
    [WEIR_HEC_CHANNEL_MISSING] = {400, "Data channel is missing"},
    [WEIR_HEC_INVALID_CHANNEL] = {400, "Invalid data channel"},
    [WEIR_HEC_EVENT_REQUIRED] = {400, "Event field is required"},
    [WEIR_HEC_EVENT_BLANK] = {400, "Event field cannot be blank"},
    [WEIR_HEC_ACK_DISABLED] = {400, "ACK is disabled"},
    [WEIR_HEC_INVALID_FIELDS] = {400, "Error in handling indexed fields"},
    [WEIR_HEC_QUERY_TOKEN_DISABLED] = {400, "Query string authorization is not enabled"},
    [WEIR_HEC_HEALTHY] = {200, "HEC is healthy"},
    [WEIR_HEC_QUEUES_FULL] = {503, "HEC is unhealthy, queues are full"},
    [WEIR_HEC_ACKS_UNAVAILABLE] = {503, "HEC is unhealthy, ack service unavailable"},
    [WEIR_HEC_QUEUE_NEARLY_FULL] = {200, "HEC queue is approaching its capacity limit"},
    [WEIR_HEC_ACKS_NEARLY_FULL] = {200, "HEC ACK is approaching its capacity limit"},
};

int weir_hec_http_status(weir_hec_code code)
{
    return codes[code].http_status;
}

const char *weir_hec_text(weir_hec_code code)
{
    return codes[code].text;
}

void weir_hec_write_reply(weir_writer *out, const weir_hec_reply *reply)
{
    weir_write_text(out, "{\"text\":");
    weir_json_write_string(out, reply->text);
    weir_write_text(out, ",\"code\":");
    weir_json_write_i64(out, reply->code);
    if (reply->has_invalid_event) {
        weir_write_text(out, ",\"invalid-event-number\":");
        weir_json_write_u64(out, reply->invalid_event);
    }
    if (reply->has_ack_id) {
        weir_write_text(out, ",\"ackId\":");
        weir_json_write_u64(out, reply->ack_id);
    }
    weir_write_byte(out, '}');
}

/* False unless `body` starts with an object, which `*reader` has then opened. */
static bool open_object(weir_str body, weir_json_reader *reader)
{
    *reader = weir_json_reader_on(weir_utf8_skip_bom(body), MAX_DEPTH);
    weir_json_value top;
    return weir_json_read(reader, &top) && top.kind == WEIR_JSON_OBJECT;
}

bool weir_hec_read_reply(weir_str body, weir_hec_reply *out)
{
    *out = (weir_hec_reply){0};
    weir_json_reader reader;
    if (!open_object(body, &reader)) return false;

    bool has_code = false;
    for (weir_json_value key, value; weir_json_next_member(&reader, &key, &value);) {
        if (weir_str_is(key.text, "code")) has_code = weir_json_to_i64(&value, &out->code);
        if (weir_str_is(key.text, "text") && value.kind == WEIR_JSON_STRING) out->text = value.text;
        /* Servers write ackId, but Splunk's manual has ackID, and some have followed it. */
        if (weir_str_equal_nocase(key.text, WEIR_STR("ackId")))
            out->has_ack_id = weir_json_to_u64(&value, &out->ack_id);
        weir_json_skip(&reader, &value);
    }
    return has_code && weir_json_finish(&reader, NULL) == WEIR_OK;
}

void weir_hec_write_poll(weir_writer *out, weir_hec_acks acks)
{
    weir_write_text(out, "{\"acks\":[");
    for (size_t i = 0; i < acks.count; i++) {
        weir_json_write_comma(out);
        weir_json_write_u64(out, acks.items[i].id);
    }
    weir_write_text(out, "]}");
}

void weir_hec_write_answer(weir_writer *out, weir_hec_acks acks)
{
    weir_write_text(out, "{\"acks\":{");
    for (size_t i = 0; i < acks.count; i++) {
        weir_write_text(out, i > 0 ? ",\"" : "\"");
        weir_json_write_u64(out, acks.items[i].id);
        weir_write_text(out, acks.items[i].done ? "\":true" : "\":false");
    }
    weir_write_text(out, "}}");
}

static int by_id(const void *a, const void *b)
{
    uint64_t left = ((const weir_hec_ack *)a)->id, right = ((const weir_hec_ack *)b)->id;
    return (left > right) - (left < right);
}

/* Reads the members of the list that is open. With no `items` it only counts them. */
static bool read_members(weir_json_reader *reader, weir_json_kind kind, weir_hec_acks *acks)
{
    weir_json_value id, done = {.kind = WEIR_JSON_FALSE};
    acks->count = 0;
    while (kind == WEIR_JSON_ARRAY ? weir_json_next_element(reader, &id)
                                   : weir_json_next_member(reader, &id, &done)) {
        weir_hec_ack ack = {.done = done.kind == WEIR_JSON_TRUE};
        if (!weir_json_to_u64(&id, &ack.id) || (!ack.done && done.kind != WEIR_JSON_FALSE))
            return false;
        if (acks->items != NULL) acks->items[acks->count] = ack;
        acks->count++;
    }
    return true;
}

/* An id that is listed twice is done only if both entries say so. */
static void sort_and_merge(weir_hec_acks *acks)
{
    qsort(acks->items, acks->count, sizeof *acks->items, by_id);
    size_t kept = 0;
    for (size_t i = 0; i < acks->count; i++) {
        if (kept > 0 && acks->items[kept - 1].id == acks->items[i].id)
            acks->items[kept - 1].done &= acks->items[i].done;
        else
            acks->items[kept++] = acks->items[i];
    }
    acks->count = kept;
}

static weir_status read_acks(weir_str body, weir_json_kind kind, weir_arena *arena,
                             weir_hec_acks *out, weir_error *err)
{
    *out = (weir_hec_acks){0};
    weir_json_reader reader, list;
    bool found = false, valid = open_object(body, &reader);
    for (weir_json_value key, value; valid && weir_json_next_member(&reader, &key, &value);) {
        if (weir_str_is(key.text, "acks")) {
            list = reader;
            valid = found = value.kind == kind && read_members(&reader, kind, out);
        } else {
            weir_json_skip(&reader, &value);
        }
    }
    if (!found || !valid)
        return weir_fail(err, WEIR_INVALID, "expected %s",
                         kind == WEIR_JSON_ARRAY ? "{\"acks\":[ID,...]}"
                                                 : "{\"acks\":{\"ID\":true,...}}");
    WEIR_TRY(weir_json_finish(&reader, err));
    if (out->count > WEIR_HEC_MAX_POLLED_IDS)
        return weir_fail(err, WEIR_INVALID, "a poll may list at most %d ids",
                         WEIR_HEC_MAX_POLLED_IDS);

    out->items = WEIR_ARENA_ARRAY(arena, weir_hec_ack, out->count);
    if (out->items == NULL) return weir_fail_memory(err);
    read_members(&list, kind, out);
    sort_and_merge(out);
    return WEIR_OK;
}

weir_status weir_hec_read_poll(weir_str body, weir_arena *arena, weir_hec_acks *out,
                               weir_error *err)
{
    return read_acks(body, WEIR_JSON_ARRAY, arena, out, err);
}

weir_status weir_hec_read_answer(weir_str body, weir_arena *arena, weir_hec_acks *out,
                                 weir_error *err)
{
    return read_acks(body, WEIR_JSON_OBJECT, arena, out, err);
}

const weir_hec_ack *weir_hec_find_ack(weir_hec_acks acks, uint64_t id)
{
    if (acks.count == 0) return NULL;
    return bsearch(&(weir_hec_ack){.id = id}, acks.items, acks.count, sizeof *acks.items, by_id);
}

#include "sketch/cumulative.h"

typedef struct stream {
    weir_total last;
    uint64_t seen_ns;
    weir_link link;
} stream;

static weir_str key_of(const weir_total *total)
{
    return (weir_str){(const char *)&total->stream, sizeof total->stream};
}

void weir_cumulative_init(weir_cumulative *table, weir_pool *pool, uint64_t now_ns)
{
    *table = (weir_cumulative){weir_map_on(pool), .complete_from_ns = now_ns};
    weir_list_init(&table->by_age);
}

void weir_cumulative_release(weir_cumulative *table)
{
    WEIR_LIST_EACH (link, &table->by_age)
        weir_free(WEIR_CONTAINER_OF(link, stream, link));
    weir_map_release(&table->streams);
}

static void forget_idle(weir_cumulative *table, uint64_t now_ns)
{
    WEIR_LIST_EACH (link, &table->by_age) {
        stream *s = WEIR_CONTAINER_OF(link, stream, link);
        if (table->streams.count < WEIR_CUMULATIVE_MAX_STREAMS &&
            s->seen_ns + WEIR_CUMULATIVE_IDLE_NS > now_ns)
            return;
        table->complete_from_ns = WEIR_MAX(table->complete_from_ns, s->last.time_ns + 1);
        weir_map_remove(&table->streams, key_of(&s->last));
        weir_list_remove(link);
        weir_free(s);
    }
}

static weir_increase_kind begin(weir_cumulative *table, const weir_total *total, uint64_t now_ns)
{
    forget_idle(table, now_ns);
    stream *s = weir_alloc(table->streams.pool, sizeof *s);
    if (s == NULL) return WEIR_INCREASE_NO_MEMORY;
    *s = (stream){*total, now_ns};
    if (!weir_map_put(&table->streams, key_of(&s->last), s)) {
        weir_free(s);
        return WEIR_INCREASE_NO_MEMORY;
    }
    weir_list_append(&table->by_age, &s->link);
    /* A start that equals the time is how OTLP says that the true one is unknown. */
    bool is_new = total->start_ns >= table->complete_from_ns && total->start_ns < total->time_ns;
    return is_new ? WEIR_INCREASE : WEIR_BASELINE;
}

weir_increase_kind weir_cumulative_step(weir_cumulative *table, const weir_total *total,
                                        uint64_t now_ns, double *increase)
{
    *increase = total->value;
    stream *s = weir_map_get(&table->streams, key_of(total));
    if (s == NULL) return begin(table, total, now_ns);
    if (total->time_ns <= s->last.time_ns) return WEIR_STALE;

    bool moved = total->start_ns > s->last.start_ns && total->start_ns >= s->last.time_ns;
    bool fell = total->monotonic && total->value < s->last.value;
    if (!moved && !fell) *increase -= s->last.value;
    s->last = *total;
    s->seen_ns = now_ns;
    weir_list_remove(&s->link);
    weir_list_append(&table->by_age, &s->link);
    return moved && total->start_ns >= total->time_ns ? WEIR_BASELINE : WEIR_INCREASE;
}

#include "nodes/extensions/ack/table.h"

enum {
    STATE_BITS = 2,
    INLINE_SLOTS = 2,    /* Some senders make a partition for each request. */
    MAX_CANDIDATES = 64, /* The partitions that one call looks at for something to evict. */
};

typedef struct partition {
    weir_ack_partition key;
    weir_link link;
    uint64_t used_ns;
    uint32_t count, capacity; /* Of slots, some of which are gone. */
    uint32_t live, done;
    uint32_t done_from; /* No slot before this one is done. */
    union {
        uint64_t here[INLINE_SLOTS];
        uint64_t *apart;
    } slots;
} partition;

static uint64_t *slots_of(partition *p)
{
    return p->capacity == INLINE_SLOTS ? p->slots.here : p->slots.apart;
}

static weir_ack_state state_of(uint64_t slot)
{
    return (weir_ack_state)(slot & ((1 << STATE_BITS) - 1));
}

static weir_str key_of(const weir_ack_partition *key)
{
    return (weir_str){key->digest, sizeof key->digest};
}

/* The index of the first slot whose id is at least `id`. */
static uint32_t search(partition *p, uint64_t id)
{
    const uint64_t *slots = slots_of(p);
    uint32_t low = 0, high = p->count;
    if (high > 0 && slots[high - 1] >> STATE_BITS < id) return high;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (slots[middle] >> STATE_BITS < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Closes the gaps, and fits the array to a quarter more than is in use, if memory allows. */
static void tidy(weir_ack_table *table, partition *p)
{
    uint64_t *slots = slots_of(p);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < p->count; i++)
        if (state_of(slots[i]) != WEIR_ACK_GONE) slots[kept++] = slots[i];
    p->count = kept;
    p->done_from = 0;

    size_t wanted = kept + kept / 4 + 1;
    if (wanted <= p->capacity && p->capacity <= wanted + wanted / 4 + 16) return;
    uint64_t *fitted = weir_alloc(table->pool, WEIR_MAX(wanted, INLINE_SLOTS + 1) * sizeof *fitted);
    if (fitted == NULL) return;
    memcpy(fitted, slots, kept * sizeof *fitted);
    if (p->capacity != INLINE_SLOTS) weir_free(slots);
    p->slots.apart = fitted;
    p->capacity = (uint32_t)(weir_block_size(fitted) / sizeof *fitted);
}

static void touch(weir_ack_table *table, partition *p)
{
    p->used_ns = table->now_ns;
    weir_list_remove(&p->link);
    weir_list_append(&table->by_use, &p->link);
}

static void drop(weir_ack_table *table, partition *p)
{
    table->ids -= p->live;
    table->done_ids -= p->done;
    weir_map_remove(&table->partitions, key_of(&p->key));
    if (table->partitions.count == 0) weir_map_release(&table->partitions);
    weir_list_remove(&p->link);
    if (p->capacity != INLINE_SLOTS) weir_free(p->slots.apart);
    weir_free(p);
}

static void set_state(weir_ack_table *table, partition *p, uint32_t index, weir_ack_state to)
{
    uint64_t *slot = &slots_of(p)[index];
    weir_ack_state from = state_of(*slot);
    int live = (to != WEIR_ACK_GONE) - (from != WEIR_ACK_GONE);
    int done = (to == WEIR_ACK_DONE) - (from == WEIR_ACK_DONE);
    p->live += live;
    p->done += done;
    table->ids += live;
    table->done_ids += done;
    if (to == WEIR_ACK_DONE) p->done_from = WEIR_MIN(p->done_from, index);
    *slot = *slot - from + to;
}

/* The partition may go with its id. */
static void remove_id(weir_ack_table *table, partition *p, uint32_t index)
{
    set_state(table, p, index, WEIR_ACK_GONE);
    if (p->live == 0)
        drop(table, p);
    else if (p->count - p->live > p->live / 4 + 8)
        tidy(table, p);
}

static void evict_oldest_done(weir_ack_table *table, partition *p)
{
    while (state_of(slots_of(p)[p->done_from]) != WEIR_ACK_DONE)
        p->done_from++;
    table->losses.evicted_ids++;
    remove_id(table, p, p->done_from);
}

static partition *least_recently_used(const weir_ack_table *table)
{
    if (weir_list_is_empty(&table->by_use)) return NULL;
    return WEIR_CONTAINER_OF(table->by_use.next, partition, link);
}

/* The least recently used partition with a done id, or with nothing else if `all_done`. One that is
 * passed over awaits an outcome, so it counts as used, and the next search starts further. */
static partition *find_victim(weir_ack_table *table, bool all_done)
{
    for (int i = 0; i < MAX_CANDIDATES && table->done_ids > 0; i++) {
        partition *p = least_recently_used(table);
        if (all_done ? p->done == p->live : p->done > 0) return p;
        touch(table, p);
    }
    return NULL;
}

/* These are loops because a reload can lower a limit. */
static weir_status make_room(weir_ack_table *table, const weir_ack_limits *limits, weir_str key,
                             weir_error *err)
{
    partition *p;
    while ((p = weir_map_get(&table->partitions, key)) != NULL &&
           p->live >= limits->max_ids_per_partition) {
        if (p->done == 0)
            return weir_fail(err, WEIR_FULL, "the channel has %u pending acks", p->live);
        evict_oldest_done(table, p);
    }
    while (p == NULL && table->partitions.count >= limits->max_partitions) {
        partition *victim = find_victim(table, true);
        if (victim == NULL)
            return weir_fail(err, WEIR_FULL, "%zu channels have pending acks",
                             table->partitions.count);
        table->losses.evicted_partitions++;
        table->losses.evicted_ids += victim->live;
        drop(table, victim);
    }
    while (table->ids >= limits->max_ids) {
        partition *victim = find_victim(table, false);
        if (victim == NULL)
            return weir_fail(err, WEIR_FULL, "%zu acks are pending", table->ids - table->done_ids);
        evict_oldest_done(table, victim);
    }
    return WEIR_OK;
}

static partition *find_or_create(weir_ack_table *table, weir_ack_partition key)
{
    partition *p = weir_map_get(&table->partitions, key_of(&key));
    if (p != NULL) return p;
    p = weir_alloc(table->pool, sizeof *p);
    if (p == NULL) return NULL;
    *p = (partition){.key = key, .capacity = INLINE_SLOTS};
    if (weir_map_put(&table->partitions, key_of(&p->key), p)) return p;
    weir_free(p);
    return NULL;
}

/* The index of a slot that has the id, in whatever state, or -1. */
static int64_t find_slot(partition *p, uint64_t id)
{
    uint32_t index = search(p, id);
    return index < p->count && slots_of(p)[index] >> STATE_BITS == id ? (int64_t)index : -1;
}

weir_status weir_ack_table_add(weir_ack_table *table, const weir_ack_limits *limits,
                               weir_ack_partition key, uint64_t id, weir_ack_state state,
                               weir_error *err)
{
    WEIR_ASSERT(id < WEIR_ACK_ID_LIMIT && state != WEIR_ACK_GONE);
    if (weir_ack_table_move(table, key, id, state, state)) return WEIR_OK;
    WEIR_TRY(make_room(table, limits, key_of(&key), err));
    partition *p = find_or_create(table, key);
    if (p == NULL) return weir_fail_memory(err);
    touch(table, p);

    int64_t index = find_slot(p, id);
    if (index < 0) {
        if (p->count == p->capacity) tidy(table, p);
        if (p->count == p->capacity) return weir_fail_memory(err);
        index = search(p, id);
        uint64_t *slot = slots_of(p) + index;
        memmove(slot + 1, slot, (p->count++ - index) * sizeof *slot);
        *slot = id << STATE_BITS | WEIR_ACK_GONE;
    }
    set_state(table, p, (uint32_t)index, state);
    return WEIR_OK;
}

bool weir_ack_table_move(weir_ack_table *table, weir_ack_partition key, uint64_t id,
                         weir_ack_state from, weir_ack_state to)
{
    WEIR_ASSERT(from != WEIR_ACK_GONE);
    partition *p = weir_map_get(&table->partitions, key_of(&key));
    if (p == NULL) return false;
    touch(table, p);
    int64_t index = find_slot(p, id);
    if (index < 0 || state_of(slots_of(p)[index]) != from) return false;

    if (to == WEIR_ACK_GONE)
        remove_id(table, p, (uint32_t)index);
    else
        set_state(table, p, (uint32_t)index, to);
    return true;
}

bool weir_ack_table_expire(weir_ack_table *table, uint64_t idle_ns, size_t most)
{
    for (; most > 0; most--) {
        partition *p = least_recently_used(table);
        if (p == NULL || weir_time_after(p->used_ns, idle_ns) > table->now_ns) return false;
        if (p->done < p->live) {
            touch(table, p);
        } else {
            table->losses.expired_ids += p->live;
            drop(table, p);
        }
    }
    return true;
}

void weir_ack_table_refresh(weir_ack_table *table)
{
    WEIR_LIST_EACH (link, &table->by_use)
        WEIR_CONTAINER_OF(link, partition, link)->used_ns = table->now_ns;
}

void weir_ack_table_each_delivered(const weir_ack_table *table, weir_ack_visitor *visit,
                                   void *context)
{
    WEIR_LIST_EACH (link, &table->by_use) {
        partition *p = WEIR_CONTAINER_OF(link, partition, link);
        const uint64_t *slots = slots_of(p);
        for (uint32_t i = 0; i < p->count; i++)
            if (state_of(slots[i]) >= WEIR_ACK_SAVING)
                visit(context, p->key, slots[i] >> STATE_BITS);
    }
}

void weir_ack_table_init(weir_ack_table *table, weir_pool *pool, uint64_t first_id)
{
    *table = (weir_ack_table){.pool = pool, .partitions = weir_map_on(pool), .next_id = first_id};
    weir_list_init(&table->by_use);
}

void weir_ack_table_finish(weir_ack_table *table)
{
    for (partition *p; (p = least_recently_used(table)) != NULL;)
        drop(table, p);
    weir_map_release(&table->partitions);
}

#include "engine/resend.h"

#include "base/bytes.h"
#include "base/hash.h"
#include "engine/blueprint.h"

#include <openssl/evp.h>

/* An entry lives in one of WAYS neighbouring slots; the oldest of them makes room. */
enum { KEY_BYTES = 16, WAYS = 8 };

typedef struct weir_resend_entry {
    uint8_t key[KEY_BYTES];
    uint64_t expires_ns; /* 0 in a free slot. */
    weir_port_set acked;
    size_t size_class;
} entry;

void weir_resend_table_init(weir_resend_table *table)
{
    *table = (weir_resend_table){.lock = PTHREAD_MUTEX_INITIALIZER};
    weir_entropy(table->secret, sizeof table->secret);
}

void weir_resend_table_finish(weir_resend_table *table)
{
    weir_free(table->entries);
    weir_pool_finish(&table->pool);
}

static weir_resend_table *table_of(const weir_node *node)
{
    return &node->component->pipeline->blueprint->resends;
}

/* The bytes of tables depend on their place in a stream, so those go by their items. */
static size_t size_class_of(const weir_batch *batch)
{
    return (batch->form == WEIR_FORM_OTLP ? batch->bytes : batch->items) % WEIR_RESEND_SIZE_CLASSES;
}

/* Each part goes in after its length, so that no two lists of parts give the same bytes. */
static bool hash_part(EVP_MAC_CTX *mac, weir_str part)
{
    return EVP_MAC_update(mac, (const uint8_t *)&part.len, sizeof part.len) == 1 &&
           EVP_MAC_update(mac, (const uint8_t *)part.ptr, part.len) == 1;
}

/* Hashes the OTLP form, which is the same wherever in a stream the batch came. */
static bool make_key(const weir_node *node, weir_message message, uint8_t key[KEY_BYTES])
{
    const weir_origin *origin = weir_ticket_origin(message.ticket);
    weir_slice records;
    if (origin->sender == 0 || weir_batch_to_otlp(message.batch, &records, NULL) != WEIR_OK)
        return false;

    const weir_resend_table *table = table_of(node);
    const uint64_t context[] = {(uintptr_t)node->component, origin->sender, message.batch->signal};
    EVP_MAC *siphash = EVP_MAC_fetch(NULL, "SIPHASH", NULL);
    EVP_MAC_CTX *mac = siphash != NULL ? EVP_MAC_CTX_new(siphash) : NULL;
    bool ok = mac != NULL && EVP_MAC_init(mac, table->secret, sizeof table->secret, NULL) == 1 &&
              hash_part(mac, (weir_str){(const char *)context, sizeof context}) &&
              hash_part(mac, weir_slice_str(records));
    for (size_t i = 0; ok && origin->headers != NULL && i < origin->headers->count; i++) {
        const weir_captured_header *header = &origin->headers->items[i];
        ok = hash_part(mac, header->name) && hash_part(mac, header->value);
    }
    size_t length = 0;
    ok = ok && EVP_MAC_final(mac, key, &length, KEY_BYTES) == 1 && length == KEY_BYTES;

    EVP_MAC_CTX_free(mac);
    EVP_MAC_free(siphash);
    weir_slice_release(&records);
    return ok;
}

static entry *ways_of(const weir_resend_table *table, const uint8_t key[KEY_BYTES])
{
    return &table->entries[weir_load_u32(key) % (WEIR_RESEND_ENTRIES / WAYS) * WAYS];
}

/* Frees the slot of an entry that has not expired. */
static void forget(weir_resend_table *table, entry *e)
{
    e->expires_ns = 0;
    if (--table->counts[e->size_class] == 0)
        atomic_store(&table->occupied_until_ns[e->size_class], 0);
}

static void insert(weir_resend_table *table, const entry *added, uint64_t now_ns)
{
    entry *ways = ways_of(table, added->key), *oldest = ways;
    for (entry *e = ways; e < ways + WAYS; e++) {
        if (e->expires_ns < oldest->expires_ns) oldest = e;
    }
    if (oldest->expires_ns > now_ns) forget(table, oldest);
    *oldest = *added;

    size_t size_class = added->size_class;
    bool others_expired = now_ns >= atomic_load(&table->occupied_until_ns[size_class]);
    table->counts[size_class] = others_expired ? 1 : table->counts[size_class] + 1;
    atomic_store(&table->occupied_until_ns[size_class], added->expires_ns);
}

weir_port_set weir_resend_recall(weir_node *node, weir_message message)
{
    weir_resend_table *table = table_of(node);
    weir_port_set acked = {0};
    uint64_t occupied_until_ns =
        atomic_load(&table->occupied_until_ns[size_class_of(message.batch)]);
    if (WEIR_LIKELY(occupied_until_ns == 0)) return acked;

    uint64_t now_ns = weir_node_now(node);
    uint8_t key[KEY_BYTES];
    if (now_ns >= occupied_until_ns || !make_key(node, message, key)) return acked;

    pthread_mutex_lock(&table->lock);
    entry *ways = ways_of(table, key);
    for (entry *e = ways; e < ways + WAYS; e++) {
        if (e->expires_ns <= now_ns || memcmp(e->key, key, KEY_BYTES) != 0) continue;
        acked = e->acked;
        forget(table, e);
        break;
    }
    pthread_mutex_unlock(&table->lock);
    return acked;
}

void weir_resend_remember(weir_node *node, weir_message message, const weir_port_set *acked)
{
    weir_resend_table *table = table_of(node);
    uint64_t now_ns = weir_node_now(node);
    entry added = {
        .expires_ns = now_ns + WEIR_RESEND_LIFETIME_NS,
        .acked = *acked,
        .size_class = size_class_of(message.batch),
    };
    if (weir_port_set_is_empty(acked) || !make_key(node, message, added.key)) return;

    pthread_mutex_lock(&table->lock);
    if (table->entries == NULL)
        table->entries = weir_alloc_zeroed(&table->pool, WEIR_RESEND_ENTRIES, sizeof(entry));
    if (table->entries != NULL) insert(table, &added, now_ns);
    pthread_mutex_unlock(&table->lock);
}

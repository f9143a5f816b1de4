#include "engine/shares.h"

#include <stdlib.h>

typedef struct share {
    weir_link link;
    const weir_node_type *type;
    size_t users;
    char *key;
    weir_pool pool;
    max_align_t state[];
} share;

static share *find(weir_link *shares, const weir_component *component)
{
    WEIR_LIST_EACH (link, shares) {
        share *s = WEIR_CONTAINER_OF(link, share, link);
        if (s->type == component->type && strcmp(s->key, component->share_key) == 0) return s;
    }
    return NULL;
}

static void destroy(share *s)
{
    weir_list_remove(&s->link);
    weir_pool_finish(&s->pool);
    free(s);
}

static weir_status acquire(weir_link *shares, weir_component *component, weir_error *err)
{
    const weir_node_type *type = component->type;
    share *s = find(shares, component);
    if (s == NULL) {
        size_t key_size = strlen(component->share_key) + 1;
        s = calloc(1, sizeof *s + type->shared_size + key_size);
        if (s == NULL) return weir_fail_memory(err);
        s->type = type;
        s->key = memcpy((char *)s->state + type->shared_size, component->share_key, key_size);

        weir_status status = type->share(s->state, &s->pool, component, err);
        if (status != WEIR_OK) {
            destroy(s);
            return weir_fail_within(err, status, "%s", component->name);
        }
        weir_list_append(shares, &s->link);
    }
    s->users++;
    component->shared = s->state;
    return WEIR_OK;
}

weir_status weir_shares_acquire(weir_link *shares, weir_blueprint *blueprint, weir_error *err)
{
    for (size_t i = 0; i < blueprint->config.pipelines.count; i++) {
        const weir_pipeline *pipeline = &blueprint->pipelines[i];
        for (size_t j = pipeline->component_count; j-- > 0;) {
            weir_component *component = &pipeline->components[j];
            if (component->type->share != NULL) WEIR_TRY(acquire(shares, component, err));
        }
    }
    return WEIR_OK;
}

void weir_shares_release(weir_blueprint *blueprint)
{
    for (size_t i = 0; i < blueprint->config.pipelines.count; i++) {
        const weir_pipeline *pipeline = &blueprint->pipelines[i];
        for (size_t j = 0; j < pipeline->component_count; j++) {
            weir_component *component = &pipeline->components[j];
            if (component->shared == NULL) continue;
            share *s = WEIR_CONTAINER_OF(component->shared, share, state);
            component->shared = NULL;
            if (--s->users > 0) continue;
            if (s->type->unshare != NULL) s->type->unshare(s->state);
            destroy(s);
        }
    }
}

#include "engine/captured.h"

static weir_str copy_to(char **at, weir_str text)
{
    weir_str copy = {*at, text.len};
    if (text.len > 0) memcpy(*at, text.ptr, text.len);
    *at += text.len;
    return copy;
}

weir_captured *weir_captured_create(weir_pool *pool, const weir_captured_header *items,
                                    size_t count)
{
    size_t size = sizeof(weir_captured) + count * sizeof *items;
    for (size_t i = 0; i < count; i++)
        size += items[i].name.len + items[i].wire_name.len + items[i].value.len;
    weir_captured *headers = weir_alloc(pool, size);
    if (headers == NULL) return NULL;

    *headers = (weir_captured){.refs = 1, .count = count};
    char *text = (char *)&headers->items[count];
    for (size_t i = 0; i < count; i++) {
        headers->items[i].name = copy_to(&text, items[i].name);
        headers->items[i].wire_name = copy_to(&text, items[i].wire_name);
        headers->items[i].value = copy_to(&text, items[i].value);
    }
    return headers;
}

weir_captured *weir_captured_ref(weir_captured *headers)
{
    if (headers != NULL) headers->refs++;
    return headers;
}

void weir_captured_unref(weir_captured *headers)
{
    if (headers != NULL && --headers->refs == 0) weir_free(headers);
}

bool weir_captured_equal(const weir_captured *a, const weir_captured *b)
{
    size_t count = a != NULL ? a->count : 0;
    if (count != (b != NULL ? b->count : 0)) return false;
    for (size_t i = 0; i < count; i++) {
        const weir_captured_header *x = &a->items[i], *y = &b->items[i];
        if (!weir_str_equal(x->name, y->name) || !weir_str_equal(x->wire_name, y->wire_name) ||
            !weir_str_equal(x->value, y->value))
            return false;
    }
    return true;
}

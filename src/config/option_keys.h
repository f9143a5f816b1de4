/* An option table as the user sees it, with shared tables opened. Private to this folder. */
#pragma once

#include "config/option.h"

enum { WEIR_MAX_OPTION_KEYS = 96 }; /* Of one block. */

typedef struct weir_option_keys {
    struct weir_option_key {
        const weir_option *option;
        size_t base; /* Where the struct that the option's own table describes begins. */
    } items[WEIR_MAX_OPTION_KEYS];
    size_t count;
} weir_option_keys;

void weir_option_keys_of(const weir_option *table, weir_option_keys *keys);
/* The index of the first option with this name or alias, or `keys->count`. */
size_t weir_option_find_key(const weir_option_keys *keys, const char *name);

static inline bool weir_option_has_effect(const weir_option *option)
{
    return option->kind != WEIR_OPTION_IGNORED && option->kind != WEIR_OPTION_REFUSED;
}

/* Says that `key` is unknown, with no position. `nearest` is the key that was probably meant, or
 * NULL, and then `advice` follows. */
WEIR_COLD weir_status weir_fail_unknown_key(weir_error *err, const char *key, const char *nearest,
                                            const char *advice);

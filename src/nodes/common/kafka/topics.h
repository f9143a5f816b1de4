/* A set of topics, as a configuration gives it: by names and by regular expressions. */
#pragma once

#include "config/option.h"

/* A zeroed set is empty. All cores may test one at once. */
typedef struct weir_topic_set {
    struct weir_topic_rule *rules;
} weir_topic_set;

typedef enum weir_topic_syntax {
    WEIR_TOPIC_NAME,
    WEIR_TOPIC_PATTERN,       /* It may match anywhere in the name. */
    WEIR_TOPIC_WHOLE_PATTERN, /* It must match all of the name. */
    WEIR_TOPIC_SUBSCRIPTION,  /* A pattern if it starts with ^, and otherwise a name. */
} weir_topic_syntax;

/* Borrows `texts` and `arena`. */
WEIR_NODISCARD weir_status weir_topic_set_add(weir_topic_set *set, weir_strings texts,
                                              weir_topic_syntax syntax, weir_arena *arena,
                                              weir_error *err);
void weir_topic_set_release(weir_topic_set *set);

/* Fails only if memory ran out. */
WEIR_NODISCARD weir_status weir_topic_set_has(const weir_topic_set *set, weir_str topic, bool *out,
                                              weir_error *err);

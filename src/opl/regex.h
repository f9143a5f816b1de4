/* Regular expressions, by PCRE2 and its JIT compiler. A pattern is compiled with the plan and
 * shared; each core has a matcher. Text need not be valid UTF-8: no match spans an invalid part. */
#pragma once

#include "opl/compiler.h"

enum { OPL_MAX_GROUPS = 63 };

typedef struct opl_regex opl_regex;
typedef struct opl_matcher opl_matcher;

/* Compiles a string literal. `flags` has any of i, m and s. The plan owns the result. */
const opl_regex *weir_opl_regex_compile(opl_compiler *compiler, const opl_expr *pattern,
                                        weir_str flags);
void weir_opl_regexes_destroy(opl_regex *list);

/* The number of the group that an integer or a name means, or -1. Group 0 is the whole match. */
int weir_opl_regex_group(const opl_regex *regex, weir_value group);

/* NULL if memory ran out. */
opl_matcher *weir_opl_matcher_create(weir_pool *pool);
void weir_opl_matcher_destroy(opl_matcher *matcher);

typedef enum opl_match { OPL_NO_MATCH, OPL_MATCH, OPL_PAST_LIMIT, OPL_NO_MEMORY } opl_match;

/* Finds the first match that starts at or after the offset `from`. The searches of one text share
 * a limit through `*steps`, which starts at 0. */
opl_match weir_opl_regex_search(const opl_regex *regex, opl_matcher *matcher, weir_str text,
                                size_t from, uint64_t *steps);
/* What a group of the last match captured from `text`. Its `ptr` is NULL if it took no part. */
weir_str weir_opl_matcher_group(const opl_matcher *matcher, weir_str text, int group);

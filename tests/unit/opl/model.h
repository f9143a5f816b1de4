/* Random queries, and a plain model of what they mean: it takes one record at a time, as protobuf,
 * through a tree of its own. It shares nothing with src/opl. */
#pragma once

#include "base/random.h"
#include "pdata/batch.h"

enum { MODEL_PORTS = 3 };
extern const char *const model_ports[MODEL_PORTS]; /* The first is the default port. */

typedef struct model_field {
    const char *name;
    weir_level level;
    unsigned signals;
    uint32_t outer, number; /* It is field `number` of field `outer`, if that is not 0. */
    weir_type type;         /* String or integer; missing for the body, which can be anything. */
} model_field;

typedef enum model_kind {
    /* Expressions. */
    MODEL_LITERAL,
    MODEL_FIELD,
    MODEL_ATTRIBUTE, /* Of `level`, by the key `value`. */
    MODEL_MEMBER,    /* Of `a`, by the key or index `value`. */
    MODEL_KEY,
    MODEL_VALUE,
    MODEL_POINT_VALUE,
    MODEL_CALL,   /* `word` of `a` and `b`. */
    MODEL_ANY,    /* Of the rows that `word` names. */
    MODEL_OPAQUE, /* `word` around `a`, which the model cannot work out. */
    /* Stages. */
    MODEL_WHERE,
    MODEL_SET,    /* `a` to `b`. */
    MODEL_REMOVE, /* `a`. */
    MODEL_RENAME, /* `a` to the key `value`. */
    MODEL_IF,     /* `a` then `b`, else `c`. */
    MODEL_FORK,   /* `b` and `c`. */
    MODEL_APPLY,  /* `b` to the rows that `word` names. */
    MODEL_ROUTE,  /* To the port `value`. */
    MODEL_COPY,
    MODEL_DROP,
    MODEL_SCALE,
} model_kind;

typedef struct model_node {
    model_kind kind;
    const char *word;
    weir_value value;
    const model_field *field;
    weir_level level;
    bool attributes; /* With `level`, the rows of an `any` or `apply`. */
    struct model_node *a, *b, *c;
    struct model_node *next; /* Stage. */
} model_node;

typedef struct model_query {
    const char *text;
    const model_node *stages;
    bool opaque;   /* It has something that the model cannot work out. */
    bool reorders; /* A port's records need not be in the order of the input. */
} model_query;

model_query model_generate(weir_arena *arena, weir_random *random, weir_signal signal);

/* Sets each of `out` to a batch of what that port gets. */
void model_run(const model_query *query, weir_arena *arena, weir_batch *batch,
               weir_batch *out[MODEL_PORTS]);

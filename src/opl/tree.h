/* The tree that every language parses to, which is also the plan that runs.
 *
 * Compiling is three passes over it. A parser builds it from names and literals. The checker
 * resolves the names to reads and functions, and gives each expression its types and its tier. The
 * planner numbers the stages and ports, and lists the columns that each stage needs. */
#pragma once

#include "opl/opl.h"

/* A set of weir_type: what an expression can yield, or what a parameter takes. */
typedef uint16_t opl_types;

enum {
    OPL_NULL = 1 << WEIR_TYPE_MISSING | 1 << WEIR_TYPE_EMPTY,
    OPL_BOOL = 1 << WEIR_TYPE_BOOL,
    OPL_INT = 1 << WEIR_TYPE_INT,
    OPL_DOUBLE = 1 << WEIR_TYPE_DOUBLE,
    OPL_TIMESTAMP = 1 << WEIR_TYPE_TIMESTAMP,
    OPL_DURATION = 1 << WEIR_TYPE_DURATION,
    OPL_STRING = 1 << WEIR_TYPE_STRING,
    OPL_BYTES = 1 << WEIR_TYPE_BYTES,
    OPL_ARRAY = 1 << WEIR_TYPE_ARRAY,
    OPL_MAP = 1 << WEIR_TYPE_MAP,

    OPL_WHOLE = OPL_INT | OPL_TIMESTAMP | OPL_DURATION,
    OPL_NUMBER = OPL_WHOLE | OPL_DOUBLE,
    OPL_SCALAR = OPL_BOOL | OPL_NUMBER | OPL_STRING,
    OPL_CONTAINER = OPL_ARRAY | OPL_MAP,
    OPL_STORED = OPL_BOOL | OPL_INT | OPL_DOUBLE | OPL_STRING | OPL_BYTES | OPL_CONTAINER,
    OPL_ANYTHING = OPL_NULL | OPL_STORED | OPL_NUMBER,
};

static inline bool opl_is(weir_value value, opl_types types)
{
    return (types >> value.type & 1) != 0;
}

/* What a stage or an expression ranges over: the rows of a level, or all their attributes. */
typedef struct opl_rows {
    weir_level level;
    bool attributes;
} opl_rows;

/* How far down rows are: resources 1, scopes 2, records 3, their children 4, exemplars 5, and
 * attributes one below their owners. A constant has tier 0. An expression is computed at the
 * deepest tier that it reads, however deep the rows that use it. */
static inline unsigned opl_tier(opl_rows rows)
{
    if (rows.level == WEIR_LEVEL_RESOURCE) return 1U + rows.attributes;
    return weir_level_parent(rows.level) + 2U + rows.attributes;
}

/* The rows one tier up. Resources have none. */
static inline opl_rows opl_parent_rows(opl_rows rows)
{
    return (opl_rows){rows.attributes ? rows.level : weir_level_parent(rows.level)};
}

typedef enum opl_expr_kind {
    OPL_LITERAL,
    OPL_NAME,   /* Only before checking: `name`. */
    OPL_MEMBER, /* Only before checking: args[0] indexed by the literal args[1]. */
    OPL_READ,   /* A field or an attribute. */
    OPL_KEY,    /* These two are of the attribute at hand. */
    OPL_VALUE,
    OPL_CALL, /* Operators too. Before checking, `function` may be NULL, with `name` set. */
    OPL_AND,  /* These two have two or more arguments. */
    OPL_OR,
    OPL_NOT,
    OPL_ANY, /* Whether args[0] holds for one of the children `rows`. */
} opl_expr_kind;

/* Something that is projected from a batch, or edited in it. */
typedef struct opl_column {
    weir_path path;
    bool ignores_case;
} opl_column;

typedef struct opl_expr {
    opl_expr_kind kind;
    uint32_t offset; /* In the text. */
    uint32_t height;
    uint32_t count;
    struct opl_expr **args;
    weir_str name;
    weir_value literal;

    opl_types types;
    unsigned tier;
    const struct opl_function *function;
    const struct opl_regex *regex;
    const weir_value *list; /* The members of `in`, or the steps of a nested path. */
    uint32_t list_count;
    const struct opl_field *field; /* That is read or set; NULL for an attribute. */
    opl_column column;
    uint32_t slot; /* The column's number in the plan. */
    opl_rows rows;
} opl_expr;

/* The columns that something reads. */
typedef struct opl_reads {
    const uint32_t *slots;
    uint32_t count;
    bool all_attributes; /* It also goes through attributes whatever their keys. */
} opl_reads;

/* One item of a set, remove or rename. */
typedef struct opl_action {
    struct opl_action *next;
    weir_edit_kind kind;
    opl_expr *target;
    opl_expr *value; /* What is set; for a rename, the attribute that the target becomes. */
    bool nested;     /* `value` is the target with a part changed, or missing to leave it alone. */
    opl_reads reads;
} opl_action;

typedef enum opl_stage_kind {
    OPL_WHERE,
    OPL_DROP,
    OPL_EDIT,
    OPL_IF, /* The body of these two is a list of arms. */
    OPL_FORK,
    OPL_ARM, /* It has no condition if it is an `else` or a branch of a fork. */
    OPL_APPLY,
    OPL_ROUTE,
    OPL_COPY,
    OPL_SCALE, /* `expr` says which metrics can be scaled; an action may set the unit. */
} opl_stage_kind;

typedef struct opl_stage {
    struct opl_stage *next;
    opl_stage_kind kind;
    uint32_t offset, end; /* In the text, up to its block. */
    opl_expr *expr;       /* The condition, what `apply` opens, or the literal name of a port. */
    opl_action *actions;
    struct opl_stage *body;
    double factor;

    opl_rows rows;
    opl_rows body_rows;
    uint32_t port;
    uint32_t number; /* Of its counters. An `if` or a fork has none; its arms do. */
    opl_reads reads;
} opl_stage;

typedef struct opl_port {
    const char *name;
    bool used;
} opl_port;

struct weir_opl_plan {
    weir_arena arena; /* Holds the text and the tree. */
    weir_str text;
    unsigned signals;
    opl_stage *stages; /* An expression that stands alone is the condition of the only stage. */
    bool standalone;
    bool deterministic;
    bool has_line_comment;
    bool uses_default_port;
    bool edits_groups; /* Resources or scopes. */
    struct opl_regex *regexes;

    /* These three arrays are from the arena's pool. */
    opl_column *columns;
    size_t column_count, column_capacity;
    opl_port *ports;
    size_t port_count, port_capacity;
    weir_opl_stage_info *infos;
    size_t info_count, info_capacity;
};

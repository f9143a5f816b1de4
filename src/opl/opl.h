/* OPL, the query language (docs/opl.md), with the KQL and OTTL subsets that parse to the same tree.
 *
 * A query is compiled once, to a plan. The plan is immutable, so all cores share it; each runs it
 * through a state of its own. The language knows nothing of the engine: ports, time and randomness
 * reach it only through the extensions that a host puts in the state. */
#pragma once

#include "base/writer.h"
#include "pdata/batch.h"

enum {
    WEIR_OPL_MAX_TEXT_BYTES = 256 * 1024,
    WEIR_OPL_MAX_NESTING = 64,           /* Of blocks, and of expressions. */
    WEIR_OPL_MAX_COPIES = 16,            /* Of one record, made by fork and copy_to. */
    WEIR_OPL_MAX_VALUE_BYTES = 16 << 20, /* A function that would build more faults. */
    /* A run fails with WEIR_TOO_LARGE once it has taken more memory than the sum of these. */
    WEIR_OPL_RUN_BYTES = 64 << 20,
    WEIR_OPL_RUN_BYTES_PER_BYTE = 32,
    WEIR_OPL_RUN_BYTES_PER_ITEM = 1024,
};

/* ---- Compiling ---- */

typedef struct weir_opl_plan weir_opl_plan;

typedef enum weir_opl_language {
    WEIR_LANGUAGE_OPL,
    WEIR_LANGUAGE_KQL,
    WEIR_LANGUAGE_OTTL, /* Log statements, one after another, with white space between them. */
} weir_opl_language;

/* Zeroed options give OPL with no named ports. Nothing in them is used after compiling. */
typedef struct weir_opl_options {
    weir_opl_language language;
    const char *const *ports; /* The names that route_to and copy_to may use. */
    size_t port_count;
    const char *default_port; /* If set, this name means WEIR_OPL_DEFAULT_PORT. */
    bool any_port;            /* Other names are allowed too, and are numbered after `ports`. */
    bool keys_ignore_case;    /* When attributes are read; never for the target of an edit. */
    /* The host wrote the text, from its settings. Since a host repeats itself for each kind of row,
     * the text may be twice as long; and within `apply data_points` it may `apply exemplars`. */
    bool written_by_host;
} weir_opl_options;

/* Counted from 1; columns are in characters. */
typedef struct weir_opl_place {
    uint32_t line, column;
} weir_opl_place;

/* Borrows `pool`, which must outlive the plan. On WEIR_INVALID `*place`, if `place` is not NULL,
 * says where the fault is, and the message reads:
 *
 *     line 1, column 14: logs have no field "severity"; did you mean "severity_text"?
 *       logs | where severity == "ERROR"
 *                    ^
 */
WEIR_NODISCARD weir_status weir_opl_compile(weir_str text, const weir_opl_options *options,
                                            weir_pool *pool, weir_opl_plan **out,
                                            weir_opl_place *place, weir_error *err);

enum { WEIR_OPL_ALL_SIGNALS = (1 << WEIR_SIGNAL_COUNT) - 1 };

/* What an expression that stands alone is about. */
typedef struct weir_opl_subject {
    unsigned signals; /* A bit for each weir_signal. A field must exist in one of them. */
    bool data_points; /* Its rows are a metric's points instead of records. */
    bool condition;   /* It must be able to be true or false. */
} weir_opl_subject;

/* The same for one OPL expression, whose plan is for weir_opl_evaluate and weir_opl_select. */
WEIR_NODISCARD weir_status weir_opl_compile_expression(weir_str text, weir_opl_subject subject,
                                                       weir_pool *pool, weir_opl_plan **out,
                                                       weir_opl_place *place, weir_error *err);
/* Its states must be gone. Accepts NULL. */
void weir_opl_plan_destroy(weir_opl_plan *plan);

/* False if the same records can give another result, as with now(), uuid() or sequence(). */
bool weir_opl_is_deterministic(const weir_opl_plan *plan);
/* Whether the text has a comment that runs to the end of its line. */
bool weir_opl_has_line_comment(const weir_opl_plan *plan);
/* Whether the source names this signal. Other signals go to the default port untouched. */
bool weir_opl_reads_signal(const weir_opl_plan *plan, weir_signal signal);

/* Where records go that reach the end of the query. Named ports are indexes into `ports`. */
#define WEIR_OPL_DEFAULT_PORT UINT32_MAX

/* The name of a port other than the default one. */
const char *weir_opl_port_name(const weir_opl_plan *plan, uint32_t port);
/* Whether the query can send records of the signals that it reads there, going by its text. */
bool weir_opl_uses_port(const weir_opl_plan *plan, uint32_t port);

/* An operator, or one arm of an `if`. They are numbered in the order of the text. */
typedef struct weir_opl_stage_info {
    weir_opl_place place;
    uint32_t depth; /* How many blocks are around it. */
    weir_str text;  /* Its source, without its blocks. It may span lines. */
} weir_opl_stage_info;

size_t weir_opl_stage_count(const weir_opl_plan *plan);
weir_opl_stage_info weir_opl_stage(const weir_opl_plan *plan, size_t stage);

/* For hosts that write queries: these append a literal that reads back as exactly the given text
 * or value, whatever it holds. A string also serves as a key, a port name or a pattern. The value
 * is null, a boolean, an integer, a double or a string. */
void weir_opl_write_string(weir_writer *writer, weir_str text);
void weir_opl_write_value(weir_writer *writer, weir_value value);

/* ---- Running ---- */

typedef struct weir_opl_output {
    uint32_t port;
    weir_batch *batch; /* Never empty. */
} weir_opl_output;

/* The only way to the ports. `route` is called once for each run, after the whole query has
 * succeeded, with all its outputs: none, if every record was dropped, and at most one for each
 * port, the default port's first. It borrows them, and its status is the run's. It may start
 * another run on the same state. */
typedef struct weir_opl_router {
    weir_status (*route)(void *context, const weir_opl_output *outputs, size_t count,
                         weir_error *err);
    void *context;
} weir_opl_router;

/* For now() and uuidv7(). It is read at most once in a run. */
typedef struct weir_opl_clock {
    uint64_t (*unix_ns)(void *context);
    void *context;
} weir_opl_clock;

/* For uuid() and uuidv7(). */
typedef struct weir_opl_randomness {
    uint64_t (*next)(void *context);
    void *context;
} weir_opl_randomness;

/* For sequence(), which gives each row that it is asked about the next number. A host may reset
 * it between runs: `where sequence() < 100` then keeps 100 records of each interval. */
typedef struct weir_opl_sequence {
    uint64_t next;
} weir_opl_sequence;

/* What a host supplies. Only the router is needed, and only by weir_opl_run. The others default
 * to the system's clock, the system's randomness and a sequence that starts at 0. */
typedef struct weir_opl_extensions {
    weir_opl_router router;
    weir_opl_clock clock;
    weir_opl_randomness randomness;
    weir_opl_sequence *sequence;
} weir_opl_extensions;

/* What one core needs to run one plan. */
typedef struct weir_opl_state weir_opl_state;

/* Borrows `plan` and `pool`. Copies `extensions`, which may be NULL. */
WEIR_NODISCARD weir_status weir_opl_state_create(const weir_opl_plan *plan,
                                                 const weir_opl_extensions *extensions,
                                                 weir_pool *pool, weir_opl_state **out,
                                                 weir_error *err);
/* Accepts NULL. */
void weir_opl_state_destroy(weir_opl_state *state);

/* Runs a query over a batch, which it borrows. A query that fails calls no router and leaves the
 * state as it was. No record can make it fail: a fault gives null and is counted. */
WEIR_NODISCARD weir_status weir_opl_run(weir_opl_state *state, weir_batch *batch, weir_error *err);

/* An expression's value for each record or point; null is WEIR_TYPE_MISSING or WEIR_TYPE_EMPTY.
 * The result points into the batch, the plan and the arena. */
WEIR_NODISCARD weir_status weir_opl_evaluate(weir_opl_state *state, weir_batch *batch,
                                             weir_arena *arena, weir_vector *out, weir_error *err);

/* True if an expression does no more than read an attribute of its own record or point, which a
 * caller may have at hand. `*key` points into the plan. */
bool weir_opl_is_own_attribute(const weir_opl_plan *plan, weir_str *key);

typedef struct weir_opl_selection {
    const uint8_t *mask; /* For weir_batch_take. It is in the arena. */
    uint32_t rows;
    uint32_t chosen;
} weir_opl_selection;

/* The records or points for which an expression is true. */
WEIR_NODISCARD weir_status weir_opl_select(weir_opl_state *state, weir_batch *batch,
                                           weir_arena *arena, weir_opl_selection *out,
                                           weir_error *err);

/* Totals over the state's runs. Inside `apply`, the rows are those that it goes through. */
typedef struct weir_opl_counters {
    uint64_t in;
    uint64_t matched; /* Rows that passed its condition, or all of them if it has none. */
    uint64_t faulted;
} weir_opl_counters;

weir_opl_counters weir_opl_stage_counters(const weir_opl_state *state, size_t stage);

/* Totals over all stages. For queries, records in + copied = records out + dropped. */
typedef struct weir_opl_totals {
    uint64_t faults;
    uint64_t copied;
    uint64_t dropped;
} weir_opl_totals;

weir_opl_totals weir_opl_state_totals(const weir_opl_state *state);

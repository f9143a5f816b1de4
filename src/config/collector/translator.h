/* What the files of this folder share.
 *
 * A *part* is a component that the service uses. Its type has a table of *rules*, which turn its
 * settings into the `config` of a native node, and may have a function for what a table cannot
 * say. Nothing here fails: a problem is noted and the work goes on, so that one error can list them
 * all. Likewise a failed allocation gives NULL, which every function accepts for a node. */
#pragma once

#include "config/config.h"
#include "pdata/fields.h"

enum { WEIR_MAX_PROBLEMS = 256 };

typedef struct weir_translator weir_translator;
typedef struct weir_part weir_part;

/* ---- Rules ---- */

typedef enum weir_rule_kind {
    WEIR_RULE_COPY,         /* The value, then `suffix`, goes to `to`. */
    WEIR_RULE_CHOICE,       /* The value is one of `choices`. */
    WEIR_RULE_MILLISECONDS, /* A duration becomes a number. */
    WEIR_RULE_BLOCK,        /* `table` reads the value into the map at `to`. */
    WEIR_RULE_FLATTEN,      /* `table` reads the value into the map that this rule writes to. */
    WEIR_RULE_SHARED,       /* It has no key: those of `table` stand among ours. */
    WEIR_RULE_CALL,         /* `call` reads the value. */
    WEIR_RULE_PASS,         /* Other code reads it, or it means nothing outside Go's runtime. */
    WEIR_RULE_WARN,   /* It has no effect, for `reason`, and neither data nor security change. */
    WEIR_RULE_REFUSE, /* It is a problem, for `reason`. */
} weir_rule_kind;

/* A table ends with {0}. If a key occurs twice the first rule wins. A value is *unset* if it is
 * null, "", [] or among `unless`; so is a map with no keys, except as a BLOCK. */
typedef struct weir_rule {
    const char *key;
    weir_rule_kind kind;
    const char *to;       /* Keys with slashes between. By default, `key`. */
    const char *fallback; /* The Collector's default, in native terms, where weir's differs. */
    const char *unless;   /* Values with spaces between. */
    bool even_if_empty;   /* Being written at all is what counts. */
    bool is_guard;        /* To leave it out lowers security, so a blank one is a problem. */
    const char *suffix;
    const char *choices; /* With spaces between, each NAME or NAME=NATIVE. */
    const struct weir_rule *table;
    void (*call)(weir_translator *t, const weir_yaml *value, weir_yaml *to);
    const char *reason; /* A clause. */
} weir_rule;

#define WEIR_CHOICE(names) .kind = WEIR_RULE_CHOICE, .choices = (names)
#define WEIR_MILLISECONDS(path) .kind = WEIR_RULE_MILLISECONDS, .to = (path)
#define WEIR_BLOCK(rules) .kind = WEIR_RULE_BLOCK, .table = (rules)
#define WEIR_FLATTEN(rules) .kind = WEIR_RULE_FLATTEN, .table = (rules)
#define WEIR_SHARED(rules) .kind = WEIR_RULE_SHARED, .table = (rules)
#define WEIR_CALL(function) .kind = WEIR_RULE_CALL, .call = (function)
#define WEIR_PASS .kind = WEIR_RULE_PASS
#define WEIR_WARN(why) .kind = WEIR_RULE_WARN, .reason = (why)
#define WEIR_REFUSE(why) .kind = WEIR_RULE_REFUSE, .reason = (why)
#define WEIR_RULES(...) ((const weir_rule[]){__VA_ARGS__, {0}})
#define WEIR_UNLESS_ZERO .unless = "0 0s 0ms 0m"

/* `block` may be NULL or null, and then only the fallbacks are written. */
void weir_apply_rules(weir_translator *t, const weir_rule *table, const weir_yaml *block,
                      weir_yaml *to);

/* Appends a map to the list `to` for each block of `list`. */
void weir_apply_rules_to_each(weir_translator *t, const weir_rule *table, const weir_yaml *list,
                              weir_yaml *to);

/* ---- Parts ---- */

/* A table of these ends with {0}. */
typedef struct weir_part_type {
    const char *name;
    const char *native; /* The node's type, or NULL if the part needs no node. */
    const weir_rule *rules;
    void (*finish)(weir_translator *t, weir_part *part); /* After the rules. Optional. */
    /* For a receiver. `signals` has a bit for each that it always takes; with none it takes just
     * those that it is used for. `waiter` says who learns the outcome, if not a sender who waits
     * for it. */
    uint32_t signals;
    const char *waiter;
} weir_part_type;

extern const weir_part_type weir_collector_receivers[], weir_collector_processors[],
    weir_collector_exporters[], weir_collector_extensions[];

struct weir_part {
    weir_part *next;
    weir_node_kind kind;
    const char *id;
    const weir_part_type *type; /* NULL if weir has none. */
    weir_yaml *settings;
    uint32_t signals; /* A bit for each signal of the pipelines that use it. */

    weir_yaml *node, *config; /* The native node, and its `config`. */
    /* Nodes in a row before and after that one, by a word for the role of each. */
    weir_yaml *before, *after;
    bool stores;       /* Its senders wait only for a disk buffer. */
    const char *entry; /* The id of its first node. */
};

struct weir_translator {
    weir_option_reader *reader;
    weir_arena *arena;
    weir_yaml *root;
    weir_part *parts;
    weir_part *part;        /* The one being translated, or NULL. */
    weir_position position; /* For the nodes that are made up. */

    weir_yaml *document;
    weir_yaml *captured; /* A map whose keys are the request headers that some part needs. */
    size_t memory_limit_mib, queue_size; /* The smallest so far, or 0. */

    struct weir_noted_problem *problems; /* In the order of the file. */
    size_t problem_count, substituted_bytes;
    bool out_of_memory;
};

/* The key of a component or a pipeline goes into ids, connections and comments. */
void weir_check_name(weir_translator *t, const weir_yaml *item);
/* Finds the part that `id` names, or adds it. NULL after noting a problem. */
weir_part *weir_use_part(weir_translator *t, weir_node_kind kind, const weir_yaml *id);
/* Translates every part. Receivers come last, as they capture the headers that others need. */
void weir_translate_parts(weir_translator *t);
/* The running extension that `id` names, or NULL after noting a problem. `types` has spaces
 * between. */
const weir_part *weir_find_extension(weir_translator *t, const weir_yaml *id, const char *types);
/* Appends a node to a part's `before` or `after`, and returns its empty config. */
weir_yaml *weir_add_stage(weir_translator *t, weir_yaml *row, const char *role, const char *type);

/* Has the receivers with `include_metadata` keep the headers in `names`, a list or one name. The
 * second also has the part send them on. */
void weir_need_headers(weir_translator *t, const weir_yaml *names, weir_yaml *to);
void weir_forward_headers(weir_translator *t, const weir_yaml *names, weir_yaml *to);
void weir_capture_needed_headers(weir_translator *t, weir_part *receiver);

/* Reads `service.pipelines`, translates the parts, and connects them. Returns `waits`. */
const char *weir_translate_pipelines(weir_translator *t, const weir_yaml *pipelines);

/* ---- Settings that several types share ---- */

extern const weir_rule weir_grpc_server_rules[], weir_http_server_rules[], weir_server_tls_rules[],
    weir_client_tls_rules[], weir_hec_metadata_rules[], weir_grpc_client_rules[],
    weir_http_client_rules[], weir_queue_and_retry_rules[], weir_kafka_receiver_rules[],
    weir_kafka_exporter_rules[], weir_telemetry_rules[];

/* Each `finish` reads the part's `tls` and `auth` into the settings of its client. */
void weir_finish_grpc_client(weir_translator *t, weir_part *part);
void weir_finish_http_client(weir_translator *t, weir_part *part, weir_yaml *client);
/* Whether a client's `tls` block turns TLS off. */
bool weir_is_plaintext(weir_translator *t, const weir_yaml *tls);
void weir_guard_server(weir_translator *t, const weir_yaml *auth, weir_yaml *server);
void weir_authenticate_client(weir_translator *t, const weir_yaml *auth, weir_yaml *client);
/* Puts the nodes for `sending_queue` and `retry_on_failure` before an exporter. One that is not
 * `remote` has no retries and no requests in flight. */
void weir_add_queue(weir_translator *t, weir_part *part, bool remote);
/* Fills the config of a processor:batch. `sizes` has `sizer`, `min_size` and maybe `max_size`. */
void weir_size_batches(weir_translator *t, const weir_yaml *timeout, weir_yaml *sizes,
                       weir_yaml *config);
void weir_finish_kafka_receiver(weir_translator *t, weir_part *part);
void weir_finish_kafka_exporter(weir_translator *t, weir_part *part);

/* ---- Problems ---- */

/* Both put the name of the part being translated before the message. It must quote no secret. */
WEIR_PRINTF(3, 4) void weir_problem(weir_translator *t, weir_position at, const char *format, ...);
WEIR_PRINTF(3, 4) void weir_caution(weir_translator *t, weir_position at, const char *format, ...);
/* Notes a message that starts with its own position. */
void weir_problem_from(weir_translator *t, weir_position at, weir_status status,
                       const weir_error *err);
WEIR_NODISCARD weir_status weir_report_problems(const weir_translator *t, weir_error *err);

/* ---- Reading the Collector's tree ---- */

/* Substitutes in every value under `node`. */
void weir_substitute(weir_translator *t, weir_yaml *node);
/* NULL, null, "" or []. */
bool weir_is_blank(const weir_yaml *value);
/* The value at `path`, which has slashes between keys, or NULL if it is blank. */
weir_yaml *weir_setting(const weir_yaml *map, const char *path);
/* The scalar at `key`, or NULL after noting a problem. */
weir_yaml *weir_require(weir_translator *t, const weir_yaml *map, const char *key);
/* Whether `value` is a scalar among `words`, which have spaces between. Case is ignored. */
bool weir_is_among(const weir_yaml *value, const char *words);
/* False if `value` is NULL, or is of another kind, which is a problem. */
bool weir_expect(weir_translator *t, const weir_yaml *value, weir_yaml_kind kind);
/* Each gives `fallback` if `value` is NULL, or cannot be read, which is a problem. */
bool weir_read_flag(weir_translator *t, const weir_yaml *value, bool fallback);
size_t weir_read_count(weir_translator *t, const weir_yaml *value, size_t fallback);
uint64_t weir_read_duration_ns(weir_translator *t, const weir_yaml *value, uint64_t fallback);

/* ---- Building the native tree ---- */

weir_yaml *weir_make(weir_translator *t, weir_yaml_kind kind);
weir_yaml *weir_make_text(weir_translator *t, const char *text);
/* Text in the arena, or "". */
WEIR_PRINTF(2, 3) const char *weir_words(weir_translator *t, const char *format, ...);
/* Moves what was written to the arena. */
const char *weir_keep_text(weir_translator *t, weir_writer *text);
/* A scalar of both texts, which keeps the placeholders of both. */
weir_yaml *weir_join(weir_translator *t, const weir_yaml *a, const weir_yaml *b);
/* A scalar that is `${file:PATH}`. */
weir_yaml *weir_file_text(weir_translator *t, const weir_yaml *path);

/* These store a copy of `value` that shares its items, and return the copy. In a map it replaces
 * what had the key. A `path` has slashes between keys, and the maps on the way are made. */
weir_yaml *weir_put_key(weir_translator *t, weir_yaml *map, const char *key,
                        const weir_yaml *value);
weir_yaml *weir_put(weir_translator *t, weir_yaml *map, const char *path, const weir_yaml *value);
weir_yaml *weir_push(weir_translator *t, weir_yaml *list, const weir_yaml *value);
/* The map or list at `path`, which is made if it is missing. */
weir_yaml *weir_open(weir_translator *t, weir_yaml *map, const char *path, weir_yaml_kind kind);
void weir_remove(weir_yaml *map, const weir_yaml *item);

static inline void weir_put_text(weir_translator *t, weir_yaml *map, const char *path,
                                 const char *text)
{
    weir_put(t, map, path, weir_make_text(t, text));
}

static inline weir_yaml *weir_first(const weir_yaml *node)
{
    return node != NULL ? node->first : NULL;
}

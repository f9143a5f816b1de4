/* A message is written the first time it is seen. Its repeats, which may differ in their digits,
 * are only counted until FOLD_SECONDS have passed. A message that finds no slot to be folded in is
 * counted with all such others, which bounds the lines that senders can cause. */
#include "base/log.h"

#include "base/json_writer.h"
#include "base/time.h"
#include "base/utf8.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

enum { MESSAGE_SIZE = 2048, FOLD_SLOTS = 128, FOLD_SECONDS = 10 };

typedef struct fold {
    uint64_t kind;
    time_t until;
    uint64_t repeats;
    weir_log_level level;
    char *source; /* With the message after its terminator. */
} fold;

static atomic_int least_level = WEIR_LOG_INFO;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Guards the rest. */
static bool as_json;
static weir_pool pool;
static fold folds[FOLD_SLOTS];
static uint64_t left_out;
static weir_log_problem problems[WEIR_LOG_PROBLEMS]; /* Newest first. */
static size_t problem_count;

static const char *const level_names[] = {"debug", "info", "warn", "error"};

/* A message may quote a sender, who must not be able to forge a line or steer a terminal. */
static void write_escaped(weir_writer *line, weir_str text)
{
    while (text.len > 0) {
        int length = weir_utf8_measure(text);
        uint8_t first = (uint8_t)text.ptr[0];
        bool c1_control = length == 2 && first == 0xc2 && (uint8_t)text.ptr[1] < 0xa0;
        if (length < 0 || first < ' ' || first == 0x7f || c1_control) {
            weir_write_format(line, "\\x%02x", first);
            length = 1;
        } else {
            weir_write(line, text.ptr, length);
        }
        text = weir_str_skip(text, length);
    }
}

static void write_member(weir_writer *line, const char *key, const char *value)
{
    weir_json_write_key(line, weir_str_of(key));
    weir_json_write_string(line, weir_str_of(value));
}

static void emit(weir_log_level level, const char *source, const char *message, uint64_t repeats)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char time_text[WEIR_TIME_SIZE];
    weir_time_format(now.tv_sec * (int64_t)WEIR_SECOND_NS, time_text);
    sprintf(strchr(time_text, 'Z'), ".%03uZ", (unsigned)(now.tv_nsec / 1000000) % 1000);

    weir_writer line = weir_writer_on(&pool);
    if (as_json) {
        weir_write_byte(&line, '{');
        write_member(&line, "time", time_text);
        write_member(&line, "level", level_names[level]);
        write_member(&line, "source", source);
        write_member(&line, "message", message);
        if (repeats > 0) weir_write_format(&line, ",\"repeats\":%" PRIu64, repeats);
        weir_write_byte(&line, '}');
    } else {
        weir_write_format(&line, "%s %-5s ", time_text, level_names[level]);
        write_escaped(&line, weir_str_of(source));
        weir_write_text(&line, ": ");
        write_escaped(&line, weir_str_of(message));
        if (repeats > 0) weir_write_format(&line, " (%" PRIu64 " more like this)", repeats);
    }
    weir_write_byte(&line, '\n');
    if (!line.failed) fwrite(line.buf->data, 1, line.len, stderr);
    weir_writer_release(&line);
}

static void close_fold(fold *f)
{
    if (f->repeats > 0) emit(f->level, f->source, f->source + strlen(f->source) + 1, f->repeats);
    weir_free(f->source);
    *f = (fold){0};
}

static void report_left_out(void)
{
    if (left_out > 0)
        emit(WEIR_LOG_WARN, "weir", "too many different messages; some were left out", left_out);
    left_out = 0;
}

/* FNV-1a over all but the digits. */
static uint64_t kind_of(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text != '\0'; text++) {
        if (*text < '0' || *text > '9') hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    }
    return hash;
}

static void emit_or_fold(weir_log_level level, const char *source, const char *message)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    uint64_t kind = kind_of(message);
    fold *vacant = NULL;
    for (fold *f = folds; f < folds + FOLD_SLOTS; f++) {
        if (f->source != NULL && now.tv_sec >= f->until) close_fold(f);
        if (f->source == NULL) {
            if (vacant == NULL) vacant = f;
        } else if (f->kind == kind && strcmp(f->source, source) == 0) {
            f->repeats++;
            return;
        }
    }
    if (vacant == NULL) {
        left_out++;
        return;
    }
    report_left_out();
    emit(level, source, message, 0);

    size_t source_size = strlen(source) + 1, message_size = strlen(message) + 1;
    char *copy = weir_alloc(&pool, source_size + message_size);
    if (copy == NULL) return;
    memcpy(copy, source, source_size);
    memcpy(copy + source_size, message, message_size);
    *vacant = (fold){kind, now.tv_sec + FOLD_SECONDS, .level = level, .source = copy};
}

static void remember(weir_log_level level, const char *source, const char *message)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    weir_log_problem latest = {level, now.tv_sec * (int64_t)WEIR_SECOND_NS + now.tv_nsec, 1};
    memcpy(latest.source, source, strnlen(source, sizeof latest.source - 1));
    memcpy(latest.message, message, strnlen(message, sizeof latest.message - 1));

    uint64_t kind = kind_of(latest.message);
    size_t at = 0;
    while (at < problem_count && (strcmp(problems[at].source, latest.source) != 0 ||
                                  kind_of(problems[at].message) != kind))
        at++;
    if (at < problem_count)
        latest.count += problems[at].count;
    else if (problem_count < WEIR_LOG_PROBLEMS)
        problem_count++;
    else
        at--;
    memmove(problems + 1, problems, at * sizeof *problems);
    problems[0] = latest;
}

WEIR_PRINTF(4, 0)
static void record(weir_log_level level, const char *source, bool folded, const char *format,
                   va_list args)
{
    char message[MESSAGE_SIZE];
    vsnprintf(message, sizeof message, format, args);
    pthread_mutex_lock(&lock);
    if (level >= WEIR_LOG_WARN) remember(level, source, message);
    if (folded)
        emit_or_fold(level, source, message);
    else
        emit(level, source, message, 0);
    pthread_mutex_unlock(&lock);
}

void weir_log(weir_log_level level, const char *source, const char *format, ...)
{
    if ((int)level < atomic_load_explicit(&least_level, memory_order_relaxed)) return;
    va_list args;
    va_start(args, format);
    record(level, source != NULL ? source : "weir", level >= WEIR_LOG_WARN, format, args);
    va_end(args);
}

void weir_log_always(weir_log_level level, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    record(level, "weir", false, format, args);
    va_end(args);
}

void weir_log_configure(weir_log_level least, bool json)
{
    atomic_store(&least_level, least);
    pthread_mutex_lock(&lock);
    as_json = json;
    pthread_mutex_unlock(&lock);
}

void weir_log_flush(void)
{
    pthread_mutex_lock(&lock);
    for (fold *f = folds; f < folds + FOLD_SLOTS; f++)
        close_fold(f);
    report_left_out();
    pthread_mutex_unlock(&lock);
}

bool weir_log_is_json(void)
{
    pthread_mutex_lock(&lock);
    bool json = as_json;
    pthread_mutex_unlock(&lock);
    return json;
}

size_t weir_log_problems(weir_log_problem out[WEIR_LOG_PROBLEMS])
{
    pthread_mutex_lock(&lock);
    size_t count = problem_count;
    memcpy(out, problems, count * sizeof *problems);
    pthread_mutex_unlock(&lock);
    return count;
}

/* Gathers what weir cannot run, to report it all at once. */
#include "config/collector/translator.h"

#include <stdarg.h>
#include <stdio.h>

typedef struct weir_noted_problem {
    struct weir_noted_problem *next;
    weir_position position;
    const char *message;
} problem;

static bool comes_after(weir_position a, weir_position b)
{
    return a.line != b.line ? a.line > b.line : a.column > b.column;
}

void weir_problem_from(weir_translator *t, weir_position at, weir_status status,
                       const weir_error *err)
{
    t->out_of_memory |= status == WEIR_NO_MEMORY;
    if (t->problem_count == WEIR_MAX_PROBLEMS) return;
    problem **link = &t->problems;
    for (; *link != NULL && !comes_after((*link)->position, at); link = &(*link)->next)
        if (strcmp((*link)->message, err->message) == 0) return;

    problem *added = WEIR_ARENA_NEW(t->arena, problem);
    t->out_of_memory |= added == NULL;
    if (added == NULL) return;
    *added = (problem){*link, at, weir_words(t, "%s", err->message)};
    *link = added;
    t->problem_count++;
}

static WEIR_PRINTF(3, 0) void describe(const weir_translator *t, weir_error *out,
                                       const char *format, va_list args)
{
    vsnprintf(out->message, sizeof out->message, format, args);
    if (t->part != NULL)
        weir_fail_within(out, WEIR_INVALID, "%s %.100s", weir_node_kind_name(t->part->kind),
                         t->part->id);
}

void weir_problem(weir_translator *t, weir_position at, const char *format, ...)
{
    weir_error text;
    va_list args;
    va_start(args, format);
    describe(t, &text, format, args);
    va_end(args);
    weir_problem_from(t, at, weir_fail_within_position(&text, WEIR_INVALID, at), &text);
}

void weir_caution(weir_translator *t, weir_position at, const char *format, ...)
{
    weir_error text;
    va_list args;
    va_start(args, format);
    describe(t, &text, format, args);
    va_end(args);
    t->out_of_memory |= weir_option_warn(t->reader, NULL, NULL, at, "%s", text.message) != WEIR_OK;
}

weir_status weir_report_problems(const weir_translator *t, weir_error *err)
{
    static const char heading[] = "cannot run this Collector configuration";
    if (t->out_of_memory) return weir_fail_memory(err);
    if (t->problems == NULL) return WEIR_OK;

    /* A caller may still put a few words in front. */
    char list[WEIR_ERROR_SIZE - 128];
    size_t len = 0;
    for (const problem *p = t->problems; p != NULL && len < sizeof list; p = p->next)
        len += snprintf(list + len, sizeof list - len, "\n  %s", p->message);
    if (len < sizeof list) return weir_fail(err, WEIR_INVALID, "%s:%s", heading, list);

    for (const problem *p = t->problems; p != NULL; p = p->next)
        weir_log_always(WEIR_LOG_ERROR, "%s", p->message);
    return weir_fail(err, WEIR_INVALID, "%s, for the %zu reasons just logged%s", heading,
                     t->problem_count,
                     t->problem_count == WEIR_MAX_PROBLEMS ? " and maybe more" : "");
}

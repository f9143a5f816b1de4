#include "admin/taps.h"

#include "admin/reply.h"
#include "admin/sample.h"
#include "admin/tap_request.h"
#include "engine/tap.h"
#include "engine/totals.h"

enum {
    MAX_SESSIONS = 8,
    BUFFER_BYTES = 512 * 1024,
    MAX_UNSENT_BYTES = 256 * 1024,
    /* A listener may use one part in this many of its core's time, after a first burst. */
    TIME_SHARE = 32,
    BURST_NS = 100 * 1000 * 1000,
};

typedef struct session {
    weir_taps *taps;
    weir_http_request *request; /* NULL once the session has ended. */
    bool begun;
    weir_tap_request wanted;
    weir_arena arena;
    weir_link listeners;
    size_t listener_count;
    weir_link link;

    pthread_mutex_t lock; /* Guards the rest. */
    size_t attached, detached;
    uint64_t second_ends_ns;
    size_t shown_this_second, shown;
    size_t text_bytes;
    char text[]; /* BUFFER_BYTES of whole lines. */
} session;

typedef struct listener {
    session *session;
    weir_thread *thread;
    weir_task attach, detach;
    weir_link link;
    weir_tap tap;     /* These two are the core's. */
    uint64_t paid_ns; /* When the time that it has used will have been earned. */
} listener;

/* ---- On a core ---- */

/* Under the lock. */
static uint32_t allowance(session *s, uint64_t now_ns)
{
    if (now_ns >= s->second_ends_ns) {
        s->second_ends_ns = now_ns + WEIR_SECOND_NS;
        s->shown_this_second = 0;
    }
    size_t left = s->wanted.rate - s->shown_this_second;
    if (s->wanted.count > 0) left = WEIR_MIN(left, s->wanted.count - s->shown);
    return s->text_bytes < BUFFER_BYTES ? (uint32_t)left : 0;
}

/* Another core may have used the allowance meanwhile. */
static void deposit(session *s, weir_str text, uint32_t records, uint64_t now_ns)
{
    pthread_mutex_lock(&s->lock);
    const char *last = memrchr(text.ptr, '\n', WEIR_MIN(text.len, BUFFER_BYTES - s->text_bytes));
    if (last != NULL && records <= allowance(s, now_ns)) {
        size_t bytes = last + 1 - text.ptr;
        memcpy(s->text + s->text_bytes, text.ptr, bytes);
        s->text_bytes += bytes;
        s->shown_this_second += records;
        s->shown += records;
        uv_async_send(&s->taps->news);
    }
    pthread_mutex_unlock(&s->lock);
}

static void see(weir_tap *tap, const weir_node *from, size_t port, const weir_node *to,
                weir_batch *batch)
{
    listener *l = WEIR_CONTAINER_OF(tap, listener, tap);
    session *s = l->session;
    if (!weir_tap_request_covers(&s->wanted, from->component, port, to->component)) return;
    uint64_t start_ns = weir_node_now(from);
    if (l->paid_ns > start_ns + (uint64_t)BURST_NS * TIME_SHARE) return;

    pthread_mutex_lock(&s->lock);
    uint32_t most = allowance(s, start_ns), written;
    pthread_mutex_unlock(&s->lock);
    if (most == 0) return;

    weir_writer text = weir_writer_on(from->pool);
    if (weir_sample_write(batch, s->wanted.filter, most, s->wanted.style, &text, &written) ==
        WEIR_OK)
        deposit(s, weir_writer_str(&text), written, start_ns);
    weir_writer_release(&text);
    l->paid_ns = WEIR_MAX(l->paid_ns, start_ns) + (weir_node_now(from) - start_ns) * TIME_SHARE;
}

/* After the last of these the session may be freed. */
static void report(session *s, size_t *count)
{
    uv_async_t *news = &s->taps->news;
    pthread_mutex_lock(&s->lock);
    ++*count;
    pthread_mutex_unlock(&s->lock);
    uv_async_send(news);
}

static void attach(weir_task *task)
{
    listener *l = WEIR_CONTAINER_OF(task, listener, attach);
    weir_tap_attach(&l->thread->host, &l->tap);
    report(l->session, &l->session->attached);
}

static void detach(weir_task *task)
{
    listener *l = WEIR_CONTAINER_OF(task, listener, detach);
    weir_tap_detach(&l->thread->host, &l->tap);
    report(l->session, &l->session->detached);
}

/* ---- On the admin thread ---- */

/* The engine only ever appends threads, so a session lacks those past its own count. */
static bool add_listeners(session *s)
{
    size_t index = 0;
    WEIR_LIST_EACH (link, &s->taps->engine->threads) {
        if (index++ < s->listener_count) continue;
        listener *l = WEIR_ARENA_NEW(&s->arena, listener);
        if (l == NULL) return false;
        *l = (listener){
            s, WEIR_CONTAINER_OF(link, weir_thread, link), {attach}, {detach}, .tap.see = see};
        weir_list_append(&s->listeners, &l->link);
        s->listener_count++;
        weir_core_post(&l->thread->core, &l->attach);
    }
    return true;
}

/* The session stays until each core has let go of it. */
static void let_go(void *context)
{
    session *s = context;
    s->request = NULL;
    WEIR_LIST_EACH (link, &s->listeners) {
        listener *l = WEIR_CONTAINER_OF(link, listener, link);
        weir_core_post(&l->thread->core, &l->detach);
    }
    uv_async_send(&s->taps->news);
}

static void destroy(session *s)
{
    weir_list_remove(&s->link);
    s->taps->session_count--;
    weir_opl_plan_destroy(s->wanted.filter);
    weir_arena_release(&s->arena);
    pthread_mutex_destroy(&s->lock);
    weir_free(s);
}

static const char *content_type_of(const session *s)
{
    return s->wanted.style == WEIR_TEXT_JSON ? "application/x-ndjson" : WEIR_TEXT_TYPE;
}

/* The answer begins once every core listens, so a client that has its head will miss nothing for
 * being early. Returns whether the session has shown all that was asked for. */
static bool flush(session *s)
{
    pthread_mutex_lock(&s->lock);
    if (!s->begun && s->attached == s->listener_count) {
        s->begun = true;
        weir_reply_begin(s->request, content_type_of(s));
    }
    if (s->begun && s->text_bytes > 0) {
        if (weir_http_unsent_bytes(s->request) < MAX_UNSENT_BYTES)
            weir_http_write(s->request, (weir_slice){.ptr = s->text, .len = s->text_bytes});
        s->text_bytes = 0;
    }
    bool complete = s->begun && s->wanted.count > 0 && s->shown >= s->wanted.count;
    pthread_mutex_unlock(&s->lock);
    return complete;
}

static void end(session *s)
{
    if (s->request == NULL) return;
    flush(s);
    if (s->begun)
        weir_http_end_response(s->request);
    else
        weir_reply_error(s->request, 503, "the tap ended before it began");
    let_go(s);
}

static bool is_unused(session *s)
{
    pthread_mutex_lock(&s->lock);
    bool unused = s->request == NULL && s->detached == s->listener_count;
    pthread_mutex_unlock(&s->lock);
    return unused;
}

static void on_news(uv_async_t *handle)
{
    WEIR_LIST_EACH (link, &WEIR_CONTAINER_OF(handle, weir_taps, news)->sessions) {
        session *s = WEIR_CONTAINER_OF(link, session, link);
        if (s->request != NULL && flush(s)) end(s);
        if (is_unused(s)) destroy(s);
    }
}

/* A body may be refused after the answer has begun. */
static void on_refused(void *context, weir_http_request *request, const weir_refusal *refusal)
{
    session *s = context;
    if (s->begun)
        weir_http_end_response(request);
    else
        weir_http_refuse(request, refusal);
    let_go(s);
}

void weir_taps_serve(weir_taps *taps, weir_http_request *request)
{
    static const weir_request_handler handler = {weir_ignore_body, on_refused, let_go};
    session *s = taps->session_count < MAX_SESSIONS
                     ? weir_alloc(taps->pool, sizeof *s + BUFFER_BYTES)
                     : NULL;
    if (s == NULL) {
        weir_reply_error(request, 503, "there is no room for another tap; close one first");
        return;
    }
    *s = (session){taps, request, .arena = weir_arena_on(taps->pool),
                   .lock = PTHREAD_MUTEX_INITIALIZER};
    weir_list_init(&s->listeners);
    weir_list_append(&taps->sessions, &s->link);
    taps->session_count++;

    weir_error err;
    weir_status status = weir_tap_request_read(request->query, weir_engine_newest(taps->engine),
                                               &s->arena, &s->wanted, &err);
    if (status != WEIR_OK) {
        weir_reply_error(request, weir_status_is_transient(status) ? 503 : 400, err.message);
        destroy(s);
    } else if (weir_str_is(request->method, "HEAD")) {
        weir_reply(request, 200, content_type_of(s), (weir_slice){0});
        destroy(s);
    } else {
        weir_http_accept(request, &handler, s);
        if (!add_listeners(s)) end(s);
    }
}

void weir_taps_follow_reload(weir_taps *taps)
{
    WEIR_LIST_EACH (link, &taps->sessions) {
        session *s = WEIR_CONTAINER_OF(link, session, link);
        if (s->request == NULL) continue;
        if (!weir_tap_request_fits(&s->wanted, taps->engine->current) || !add_listeners(s)) end(s);
    }
}

void weir_taps_end_all(weir_taps *taps)
{
    WEIR_LIST_EACH (link, &taps->sessions)
        end(WEIR_CONTAINER_OF(link, session, link));
}

void weir_taps_init(weir_taps *taps, uv_loop_t *loop, const weir_engine *engine, weir_pool *pool)
{
    *taps = (weir_taps){engine, pool};
    weir_list_init(&taps->sessions);
    uv_async_init(loop, &taps->news, on_news);
}

void weir_taps_finish(weir_taps *taps)
{
    WEIR_LIST_EACH (link, &taps->sessions)
        destroy(WEIR_CONTAINER_OF(link, session, link));
    uv_close((uv_handle_t *)&taps->news, NULL);
}

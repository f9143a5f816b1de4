/* A pairing heap: starting a timer takes constant time and stopping one logarithmic, amortised. */
#include "engine/timer.h"

static bool fires_before(const weir_timer *a, const weir_timer *b)
{
    return a->due_ns != b->due_ns ? a->due_ns < b->due_ns : a->serial < b->serial;
}

/* Joins two heaps, either of which may be empty. */
static weir_timer *meld(weir_timer *a, weir_timer *b)
{
    if (a == NULL || b == NULL) return a != NULL ? a : b;
    weir_timer *root = fires_before(a, b) ? a : b, *child = root == a ? b : a;
    child->prev = root;
    child->next = root->child;
    if (child->next != NULL) child->next->prev = child;
    root->child = child;
    return root;
}

/* Joins a list of siblings: in pairs from the left, then the pairs from the right. */
static weir_timer *meld_siblings(weir_timer *first)
{
    weir_timer *pairs = NULL;
    while (first != NULL) {
        weir_timer *a = first, *b = a->next;
        first = b != NULL ? b->next : NULL;
        weir_timer *pair = meld(a, b);
        pair->next = pairs;
        pairs = pair;
    }
    weir_timer *root = NULL;
    while (pairs != NULL) {
        weir_timer *pair = pairs;
        pairs = pair->next;
        root = meld(root, pair);
    }
    return root;
}

void weir_timers_start(weir_timers *timers, weir_timer *timer, uint64_t due_ns, weir_timer_fn *fire)
{
    weir_timer_stop(timer);
    *timer = (weir_timer){timers, fire, due_ns, .serial = timers->started++};
    timers->earliest = meld(timers->earliest, timer);
}

void weir_timer_stop(weir_timer *timer)
{
    weir_timers *timers = timer->timers;
    if (timers == NULL) return;

    if (timer == timers->earliest) {
        timers->earliest = NULL;
    } else {
        *(timer->prev->child == timer ? &timer->prev->child : &timer->prev->next) = timer->next;
        if (timer->next != NULL) timer->next->prev = timer->prev;
    }
    timers->earliest = meld(timers->earliest, meld_siblings(timer->child));
    timer->timers = NULL;
}

uint64_t weir_timers_next(const weir_timers *timers)
{
    return timers->earliest != NULL ? timers->earliest->due_ns : WEIR_NEVER;
}

bool weir_timers_run(weir_timers *timers, uint64_t now_ns)
{
    const uint64_t started_before = timers->started;
    for (bool fired = false;; fired = true) {
        weir_timer *timer = timers->earliest;
        if (timer == NULL || timer->due_ns > now_ns || timer->serial >= started_before)
            return fired;
        weir_timer_stop(timer);
        timer->fire(timer);
    }
}

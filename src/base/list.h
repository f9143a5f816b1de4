/* An intrusive, circular, doubly linked list. Its head and its members' links have one type. */
#pragma once

#include "base/macros.h"

typedef struct weir_link {
    struct weir_link *prev, *next;
} weir_link;

/* A head must be initialised and must not move. A member's link may simply be zeroed. */
static inline void weir_list_init(weir_link *head)
{
    head->prev = head->next = head;
}

static inline bool weir_list_is_empty(const weir_link *head)
{
    return head->next == head;
}

static inline bool weir_link_is_listed(const weir_link *link)
{
    return link->next != NULL;
}

/* Puts `link` before `at`: at the end of the list, when `at` is its head. */
static inline void weir_list_append(weir_link *at, weir_link *link)
{
    *link = (weir_link){.prev = at->prev, .next = at};
    at->prev->next = link;
    at->prev = link;
}

/* Does nothing if the link is in no list. */
static inline void weir_list_remove(weir_link *link)
{
    if (!weir_link_is_listed(link)) return;
    link->prev->next = link->next;
    link->next->prev = link->prev;
    *link = (weir_link){0};
}

/* Removes and returns the first link, or returns NULL. */
static inline weir_link *weir_list_pop(weir_link *head)
{
    if (weir_list_is_empty(head)) return NULL;
    weir_link *first = head->next;
    weir_list_remove(first);
    return first;
}

/* The body may remove the current link, and no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `link` is a name to declare. */
#define WEIR_LIST_EACH(link, head)                                                   \
    for (weir_link *link = (head)->next, *link##_after = link->next; link != (head); \
         link = link##_after, link##_after = link->next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* How far one partition may be committed: to the end of its unbroken run of settled messages.
 *
 * Messages are read in order and settle in any order. Only the unsettled ones are kept, linked by
 * rising offset, so the first of them is the answer. Nothing is allocated, and while reading goes
 * forward every call takes constant time. Offsets may have gaps, as compaction and transactions
 * leave them. */
#pragma once

#include "base/list.h"

#define WEIR_NO_OFFSET INT64_C(-1)

/* An unsettled message. It lives inside its owner. */
typedef struct weir_offset {
    weir_link link;
    int64_t value;
} weir_offset;

typedef struct weir_offsets {
    weir_link unsettled;
    int64_t next;    /* Where reading has got to. */
    int64_t ceiling; /* The first that was abandoned. */
} weir_offsets;

/* It must not move afterwards. */
static inline void weir_offsets_init(weir_offsets *offsets)
{
    *offsets = (weir_offsets){.next = WEIR_NO_OFFSET, .ceiling = INT64_MAX};
    weir_list_init(&offsets->unsettled);
}

static inline weir_offset *weir_offset_at(weir_link *link)
{
    return WEIR_CONTAINER_OF(link, weir_offset, link);
}

/* Reading may go back, as after the log was truncated. All from there on will then come again. */
static inline void weir_offsets_read(weir_offsets *offsets, weir_offset *offset, int64_t value)
{
    weir_link *before = &offsets->unsettled;
    while (before->prev != &offsets->unsettled && weir_offset_at(before->prev)->value > value)
        before = before->prev;
    offset->value = value;
    offsets->next = value + 1;
    weir_list_append(before, &offset->link);
}

/* There is nothing more to read before `end`. False if that was known. */
static inline bool weir_offsets_reach(weir_offsets *offsets, int64_t end)
{
    if (end <= offsets->next) return false;
    offsets->next = end;
    return true;
}

/* Does nothing the second time. */
static inline void weir_offset_settle(weir_offset *offset)
{
    weir_list_remove(&offset->link);
}

/* Forgets a message. Unless it was settled, no commit will pass it, and it is thus read again by
 * whoever has the partition next. */
static inline void weir_offsets_abandon(weir_offsets *offsets, weir_offset *offset)
{
    if (weir_link_is_listed(&offset->link))
        offsets->ceiling = WEIR_MIN(offsets->ceiling, offset->value);
    weir_list_remove(&offset->link);
}

/* The offset to start from after a crash, or WEIR_NO_OFFSET if nothing was read. */
static inline int64_t weir_offsets_position(const weir_offsets *offsets)
{
    int64_t position = WEIR_MIN(offsets->next, offsets->ceiling);
    if (weir_list_is_empty(&offsets->unsettled)) return position;
    return WEIR_MIN(position, weir_offset_at(offsets->unsettled.next)->value);
}

#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>

enum { ALIGNMENT = 16, FIRST_CHUNK_BYTES = 4000, LAST_CHUNK_BYTES = 16 * FIRST_CHUNK_BYTES };

/* Under sanitizers each allocation is its own block, so that an overrun is seen. */
#ifdef WEIR_SANITIZED
enum { MAX_SHARED_BYTES = 0 };
#else
enum { MAX_SHARED_BYTES = 8192 };
#endif

typedef struct weir_chunk {
    struct weir_chunk *older;
    _Alignas(ALIGNMENT) char bytes[];
} weir_chunk;

static char *add_chunk(weir_arena *arena, size_t bytes)
{
    weir_chunk *chunk = weir_alloc(arena->pool, sizeof *chunk + bytes);
    if (chunk == NULL) return NULL;
    chunk->older = arena->chunks;
    arena->chunks = chunk;
    return chunk->bytes;
}

void weir_arena_release(weir_arena *arena)
{
    while (arena->chunks != NULL) {
        weir_chunk *chunk = arena->chunks;
        arena->chunks = chunk->older;
        weir_free(chunk);
    }
    *arena = weir_arena_on(arena->pool);
}

void *weir_arena_alloc(weir_arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) return NULL;
    if (bytes + 1 > MAX_SHARED_BYTES) return add_chunk(arena, bytes);

    bytes = (WEIR_MAX(bytes, 1) + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (bytes > arena->room) {
        size_t doubled = WEIR_MAX(arena->chunk_bytes * 2, FIRST_CHUNK_BYTES);
        size_t chunk_bytes = WEIR_MAX(WEIR_MIN(doubled, LAST_CHUNK_BYTES), bytes);
        char *chunk = add_chunk(arena, chunk_bytes);
        if (chunk == NULL) return NULL;
        arena->next = chunk;
        arena->room = arena->chunk_bytes = chunk_bytes;
    }
    char *block = arena->next;
    arena->next += bytes;
    arena->room -= bytes;
    return block;
}

void *weir_arena_zeroed(weir_arena *arena, size_t count, size_t size)
{
    void *block = weir_arena_alloc(arena, count, size);
    return block != NULL ? memset(block, 0, count * size) : NULL;
}

char *weir_arena_copy(weir_arena *arena, weir_str text)
{
    char *copy = weir_arena_alloc(arena, text.len + 1, 1);
    if (copy == NULL) return NULL;
    if (text.len > 0) memcpy(copy, text.ptr, text.len);
    copy[text.len] = '\0';
    return copy;
}

char *weir_arena_format(weir_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);

    char *text = size > 0 ? weir_arena_alloc(arena, size, 1) : NULL;
    if (text == NULL) return NULL;
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

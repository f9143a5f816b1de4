/* Compiler attributes and the few macros that every layer uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "weir needs a little-endian CPU");

#define WEIR_NODISCARD __attribute__((warn_unused_result))
#define WEIR_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define WEIR_ALWAYS_INLINE inline __attribute__((always_inline))
#define WEIR_NOINLINE __attribute__((noinline))
#define WEIR_COLD __attribute__((cold))
#define WEIR_UNUSED __attribute__((unused))
#define WEIR_LIKELY(x) __builtin_expect(!!(x), 1)
#define WEIR_UNLIKELY(x) __builtin_expect(!!(x), 0)

#define WEIR_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define WEIR_CONTAINER_OF(pointer, type, member) \
    ((type *)((char *)(pointer) - offsetof(type, member)))

/* These evaluate an argument twice. */
#define WEIR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define WEIR_MAX(a, b) ((a) > (b) ? (a) : (b))

#define WEIR_KIB ((size_t)1024)
#define WEIR_MIB (1024 * WEIR_KIB)
#define WEIR_GIB (1024 * WEIR_MIB)
#define WEIR_MILLISECOND_NS UINT64_C(1000000)
#define WEIR_SECOND_NS (1000 * WEIR_MILLISECOND_NS)
#define WEIR_NEVER UINT64_MAX /* A time that does not come, or a duration that does not end. */

/* Checks one of our own invariants, in every build. Bad input gets an error, never this. */
#define WEIR_ASSERT(x) (WEIR_LIKELY(x) ? (void)0 : weir_assertion_failed(#x, __FILE__, __LINE__))

WEIR_COLD _Noreturn void weir_assertion_failed(const char *condition, const char *file, int line);

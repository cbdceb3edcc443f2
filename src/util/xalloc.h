/* Allocation that never returns NULL: without memory, the process exits. */
#ifndef RANKRUN_UTIL_XALLOC_H
#define RANKRUN_UTIL_XALLOC_H

#include <stdarg.h>
#include <stddef.h>

#include "src/util/macros.h"

/*
 * If set, this is called before that exit, and may longjmp away. The SPANK
 * plugin sets it, since it runs in a process of Slurm's.
 */
extern _Thread_local void (*xalloc_escape)(void);

/* Returns what a library allocated, or exits if that is NULL. */
void *xcheck(void *allocated) __attribute__((returns_nonnull));

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size)
    __attribute__((returns_nonnull));
char *xstrdup(const char *text); /* NULL gives NULL */
char *xstrndup(const char *text, size_t length);
char *xasprintf(const char *format, ...) PRINTF_LIKE(1);
char *xvasprintf(const char *format, va_list args)
    __attribute__((format(printf, 1, 0)));

#endif

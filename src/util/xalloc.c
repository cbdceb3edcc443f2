#include "src/util/xalloc.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/util/exit_codes.h"

_Thread_local void (*xalloc_escape)(void);

void *xcheck(void *allocated)
{
    if (!allocated && xalloc_escape)
        xalloc_escape();
    if (!allocated) {
        fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
        _exit(EXIT_NO_RUN);
    }
    return allocated;
}

void *xcalloc(size_t count, size_t size)
{
    return xcheck(calloc(MAX(count, 1), size));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return xcheck(reallocarray(old, MAX(count, 1), size));
}

char *xstrdup(const char *text)
{
    return text ? xcheck(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t length)
{
    return xcheck(strndup(text, length));
}

char *xvasprintf(const char *format, va_list args)
{
    char *text;

    return xcheck(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    return text;
}

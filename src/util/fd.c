#include "src/util/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/util/macros.h"

int fd_limit(void)
{
    struct rlimit limit = {.rlim_cur = INT_MAX};

    getrlimit(RLIMIT_NOFILE, &limit);
    return (int)MIN(limit.rlim_cur, INT_MAX);
}

void fd_raise_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE,
                  &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/*
 * We count from the top, since the kernel hands out the lowest numbers first.
 */
int fd_count_free(int enough)
{
    int spare = 0;

    for (int fd = fd_limit() - 1; fd >= 0 && spare < enough; fd--)
        spare += fcntl(fd, F_GETFD) < 0;
    return spare;
}

bool fd_ran_out(int reason)
{
    return reason == EMFILE || reason == ENFILE;
}

static void close_between(int first, int last)
{
#ifdef SYS_close_range
    if (first > last || syscall(SYS_close_range, first, last, 0) == 0)
        return;
#endif
    /* Linux before 5.9 has no close_range. */
    int limit = fd_limit();
    for (int fd = first; fd <= last && fd < limit; fd++)
        close(fd);
}

void fd_close_except(const int *keep, size_t count)
{
    for (int first = STDERR_FILENO + 1;;) {
        int kept = INT_MAX;

        for (size_t i = 0; i < count; i++)
            if (keep[i] >= first)
                kept = MIN(kept, keep[i]);
        close_between(first, kept - 1);
        if (kept == INT_MAX)
            return;
        first = kept + 1;
    }
}

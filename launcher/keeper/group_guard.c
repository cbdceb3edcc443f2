#include "launcher/keeper/group_guard.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "src/util/fd.h"

/* A pipe takes two, and the keeper needs the rest to read /proc. */
#define DESCRIPTORS_NEEDED 6

void group_guard_arm(struct group_guard *guard, pid_t leader)
{
    guard->armed = fd_count_free(DESCRIPTORS_NEEDED) >= DESCRIPTORS_NEEDED &&
                   pipe2(guard->ends, O_CLOEXEC) == 0;
    for (int i = 0; guard->armed && i < 2; i++)
        if (fcntl(guard->ends[i], F_SETOWN, -leader) == 0 &&
            fcntl(guard->ends[i], F_SETSIG, SIGKILL) == 0)
            fcntl(guard->ends[i], F_SETFL, O_ASYNC);
}

void group_guard_disarm(struct group_guard *guard)
{
    for (int i = 0; guard->armed && i < 2; i++)
        fcntl(guard->ends[i], F_SETFL, 0);
}

/*
 * Preloaded, it stops a keeper on its way from one sleep to the next, once the
 * file "suspend" exists. A worker's own stop wakes the keeper, so a suspension
 * often finds it there.
 */
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t waitpid(pid_t pid, int *status, int options)
{
    if (status && unlink("suspend") == 0)
        raise(SIGSTOP);
    return (pid_t)syscall(SYS_wait4, pid, status, options, NULL);
}

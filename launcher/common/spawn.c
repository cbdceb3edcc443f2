#include "launcher/common/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "launcher/common/command.h"

/*
 * A shell ignores INT in a command that it starts with &, and the workers must
 * not inherit that. HUP is left as it is, so that nohup works.
 */
void spawn_reset_signal_actions(void)
{
    for (int number = 1; number < NSIG; number++)
        if (number != SIGHUP)
            signal(number, SIG_DFL);
}

int spawn_become(const struct spawn *spawn, pid_t parent)
{
    sigset_t none;

    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        return ESRCH;
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (spawn->streams[stream] >= 0 &&
            dup2(spawn->streams[stream], STDOUT_FILENO + stream) < 0)
            return errno;
    if (spawn->descriptor && fcntl(spawn->descriptor, F_SETFD, 0) < 0)
        return errno;
    if (spawn->cpus && sched_setaffinity(0, sizeof(cpu_set_t), spawn->cpus) < 0)
        return errno;
    setrlimit(RLIMIT_NOFILE, spawn->file_limit);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    return command_exec(&spawn->argv, &spawn->env);
}

void spawn_clear(struct spawn *spawn)
{
    strv_clear(&spawn->argv);
    strv_clear(&spawn->env);
}

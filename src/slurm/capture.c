#include "src/slurm/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/util/str.h"

/* Returns 0, or the errno. */
static int spawn(pid_t *pid, char *const *argv, char *const *env, int in_fd,
                 int out_fd, bool with_stderr)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t blocked;

    /*
     * Slurm's signals to a job reach this program too, just when we need its
     * answer, so we block them. SIGALRM is left for its own timeout.
     */
    sigfillset(&blocked);
    sigdelset(&blocked, SIGALRM);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    if (in_fd >= 0)
        posix_spawn_file_actions_adddup2(&actions, in_fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out_fd, STDOUT_FILENO);
    if (with_stderr)
        posix_spawn_file_actions_adddup2(&actions, out_fd, STDERR_FILENO);
    else
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null",
                                         O_WRONLY, 0);

    int reason = posix_spawnp(pid, argv[0], &actions, &attributes, argv, env);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return reason;
}

static int open_input(const char *input)
{
    int fd = memfd_create("input", MFD_CLOEXEC);

    if (fd >= 0 && pwrite(fd, input, strlen(input), 0) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

char *capture_output(char *const *argv, char *const *env, const char *input,
                     bool with_stderr)
{
    struct strbuf output;
    char bytes[512];
    int ends[2];
    pid_t pid = -1;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return NULL;

    int in_fd = input ? open_input(input) : -1;
    int reason = input && in_fd < 0
                     ? errno
                     : spawn(&pid, argv, env, in_fd, ends[1], with_stderr);
    if (in_fd >= 0)
        close(in_fd);
    close(ends[1]);
    if (reason) {
        close(ends[0]);
        errno = reason;
        return NULL;
    }
    strbuf_open(&output);
    for (ssize_t got;
         (got = TEMP_FAILURE_RETRY(read(ends[0], bytes, sizeof(bytes)))) > 0;)
        fwrite(bytes, 1, got, output.stream);
    close(ends[0]);
    waitpid(pid, NULL, 0);
    return strbuf_close(&output);
}

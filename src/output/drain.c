#include "output/drain.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "util/descriptors.h"
#include "util/file.h"

#define CHUNK_BYTES 16384

/* Forked among threads, so it may neither allocate nor log. */
static _Noreturn void drain(int pipe_fd, int file_fd)
{
    char chunk[CHUNK_BYTES];
    ssize_t got;

    setsid();
    prctl(PR_SET_NAME, "rankrun-drain");
    /* Whoever reads the launcher's output must see it end. */
    dup2(pipe_fd, STDIN_FILENO);
    if (dup2(file_fd, STDOUT_FILENO) < 0)
        close(STDOUT_FILENO);
    close(STDERR_FILENO);
    descriptors_close_except(NULL, 0);
    fcntl(STDIN_FILENO, F_SETFL, 0);
    while ((got = read(STDIN_FILENO, chunk, sizeof(chunk))) > 0)
        file_write_all(STDOUT_FILENO, chunk, got);
    _exit(EXIT_SUCCESS);
}

int drain_start(int pipe_fd, int file_fd)
{
    sigset_t all, before;

    /* They stay blocked: a writer may have last words after a SIGTERM. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t child = fork();
    if (child == 0)
        drain(pipe_fd, file_fd);

    int reason = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = reason;
    return child < 0 ? -1 : 0;
}

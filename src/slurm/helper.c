#include "slurm/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "net/endpoint.h"
#include "util/text.h"
#include "util/xalloc.h"

#define HELPER "rankrun-slurm"

/* Beside us in a build tree, or in the same prefix if that has been moved. */
static char *find_helper(void)
{
    static const char *const places[] = {"", "/../libexec/rankrun"};
    char *own = realpath("/proc/self/exe", NULL), *path = NULL;
    const char *folder = own ? dirname(own) : NULL;

    for (size_t i = 0; folder && !path && i < COUNT_OF(places); i++) {
        path = xasprintf("%s%s/" HELPER, folder, places[i]);
        if (access(path, X_OK) != 0) {
            free(path);
            path = NULL;
        }
    }
    free(own);
    return path ? path : xstrdup(PKGLIBEXECDIR "/" HELPER);
}

int slurm_helper_require(struct error *error)
{
    char *path = find_helper();
    int result = access(path, X_OK);

    if (result < 0)
        error_set(error,
                  "needs %s: %m; it is built where Slurm's headers are, and a "
                  "container must have it too",
                  path);
    free(path);
    return result;
}

static pid_t spawn_quietly(char *const *argv, int out_fd)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t blocked;
    pid_t pid;

    /* Slurm's signals to a job reach it too, just when an answer is needed. */
    sigfillset(&blocked);
    sigdelset(&blocked, SIGALRM);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out_fd, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null",
                                     O_WRONLY, 0);
    if (posix_spawn(&pid, argv[0], &actions, &attributes, argv, environ) != 0)
        pid = -1;
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return pid;
}

char *slurm_helper_ask(const char *question, const char *subject)
{
    struct text answer;
    char bytes[512];
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return NULL;

    char *argv[] = {find_helper(), (char *)question, (char *)subject, NULL};
    pid_t pid = spawn_quietly(argv, ends[1]);
    close(ends[1]);
    text_open(&answer);
    for (ssize_t got;
         (got = TEMP_FAILURE_RETRY(read(ends[0], bytes, sizeof(bytes)))) > 0;)
        fwrite(bytes, 1, got, answer.stream);
    close(ends[0]);
    /* The launcher's loop may reap it first, so its status tells nothing. */
    if (pid > 0)
        waitpid(pid, NULL, 0);
    free(argv[0]);
    if (*text_close(&answer))
        return answer.bytes;
    free(answer.bytes);
    return NULL;
}

char *slurm_node_address(const char *node)
{
    char *answer = slurm_helper_ask("address", node);
    char *address =
        answer && host_is_valid(text_trim(answer)) ? xstrdup(answer) : NULL;

    free(answer);
    return address;
}

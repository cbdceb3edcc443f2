#include "launcher/check_worker/pytorch.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "launcher/common/embedded.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"

/* A shared file system can make the first import this slow. */
#define IMPORT_TIMEOUT_MS 40000
/* Python ends a test by itself well before this. */
#define ANSWER_TIMEOUT_MS 60000

/* A failed test's processes would print much, and its answer has the reason. */
void pytorch_start(struct pytorch *pytorch, const char *python)
{
    char *argv[] = {(char *)python, "-c", (char *)check_files[0].text, NULL};
    posix_spawn_file_actions_t actions;
    int ends[2];
    pid_t pid;

    *pytorch = (struct pytorch){-1, clock_now_ms()};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    if (!getenv("NCCL_DEBUG")) {
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null",
                                         O_WRONLY, 0);
        posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO,
                                         STDOUT_FILENO);
    }
    if (posix_spawnp(&pid, python, &actions, NULL, argv, environ) == 0)
        pytorch->socket = ends[0];
    else
        close(ends[0]);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
}

/* Returns NULL if no answer has come, and then gives the process up. */
static json_t *read_answer(struct pytorch *pytorch, int64_t deadline_ms)
{
    struct pollfd input = {pytorch->socket, POLLIN, 0};
    int timeout_ms = (int)MAX(deadline_ms - clock_now_ms(), 0);
    json_t *answer =
        pytorch->socket >= 0 && poll(&input, 1, timeout_ms) > 0
            ? json_loadfd(pytorch->socket, JSON_DISABLE_EOF_CHECK, NULL)
            : NULL;

    if (!answer && pytorch->socket >= 0) {
        close(pytorch->socket);
        pytorch->socket = -1;
    }
    return answer;
}

int pytorch_count_gpus(struct pytorch *pytorch)
{
    json_t *answer =
        read_answer(pytorch, pytorch->started_ms + IMPORT_TIMEOUT_MS);
    int gpus =
        answer ? (int)json_integer_value(json_object_get(answer, "gpus")) : -1;

    json_decref(answer);
    return gpus;
}

double pytorch_measure(struct pytorch *pytorch, json_t *order,
                       struct error *error)
{
    char *text = xcheck(json_dumps(xcheck(order), JSON_COMPACT));
    char *line = xasprintf("%s\n", text);

    send(pytorch->socket, line, strlen(line), MSG_NOSIGNAL);

    json_t *answer = read_answer(pytorch, clock_now_ms() + ANSWER_TIMEOUT_MS);
    const char *problem = json_string_value(json_object_get(answer, "problem"));
    double rate = !answer ? error_set(error, "Python has ended, or hangs")
                  : problem
                      ? error_set(error, "%s", problem)
                      : json_number_value(json_object_get(answer, "rate"));
    json_decref(answer);
    json_decref(order);
    free(line);
    free(text);
    return rate;
}

#include "src/health/check_process.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "src/health/checks.h"
#include "src/util/fd.h"
#include "src/util/process_name.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

void check_print(const char *word, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);

    char *safe = str_printable(text);
    dprintf(STDOUT_FILENO, "%s %s\n", word, safe);
    free(safe);
    free(text);
}

static void kill_own_group(int unused)
{
    kill(0, SIGKILL);
}

/*
 * The process keeps none of the parent's descriptors, since srun would wait for
 * one that is stuck with its stderr. It blocks the signals that Slurm sends to
 * a whole job, and ends only with its parent, together with the user's command.
 */
static void prepare_child(const struct check_process *process, int fd,
                          pid_t parent)
{
    sigset_t blocked;

    setsid();
    sigfillset(&blocked);
    sigdelset(&blocked, SIGRTMIN);
    signal(SIGRTMIN, kill_own_group);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    prctl(PR_SET_PDEATHSIG, SIGRTMIN);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    dup2(fd, STDIN_FILENO);
    dup2(fd, STDOUT_FILENO);
    close(STDERR_FILENO);
    fd_close_except(NULL, 0);
    open("/dev/null", O_WRONLY);
    process_name_set("rr-health", process->argv);
}

static void readable_cb(struct bufferevent *socket, void *arg)
{
    struct check_process *process = arg;

    /* The callback may kill the process, and start another. */
    for (char *line;
         process->socket &&
         (line = evbuffer_readln(bufferevent_get_input(process->socket), NULL,
                                 EVBUFFER_EOL_LF));) {
        process->line_read(line, process->arg);
        free(line);
    }
}

/* The pid may be another process's by now, so we must not kill it. */
static void closed_cb(struct bufferevent *socket, short events, void *arg)
{
    struct check_process *process = arg;

    bufferevent_free(socket);
    process->socket = NULL;
    process->line_read(NULL, process->arg);
}

bool check_process_start(struct check_process *process, void (*body)(void *),
                         void *arg)
{
    pid_t parent = getpid();
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    process->pid = fork();
    if (process->pid == 0) {
        prepare_child(process, ends[1], parent);
        body(arg);
        kill_own_group(0);
    }
    close(ends[1]);
    if (process->pid < 0) {
        close(ends[0]);
        return false;
    }
    evutil_make_socket_nonblocking(ends[0]);
    process->socket = xcheck(
        bufferevent_socket_new(process->base, ends[0], BEV_OPT_CLOSE_ON_FREE));
    bufferevent_setcb(process->socket, readable_cb, NULL, closed_cb, process);
    bufferevent_enable(process->socket, EV_READ);
    return true;
}

void check_process_ask_again(struct check_process *process)
{
    send(bufferevent_getfd(process->socket), "\n", 1, MSG_NOSIGNAL);
}

void check_process_kill(struct check_process *process)
{
    if (!process->socket)
        return;
    /* It may not have made its group yet. */
    kill(process->pid, SIGKILL);
    kill(-process->pid, SIGKILL);
    bufferevent_free(process->socket);
    process->socket = NULL;
}

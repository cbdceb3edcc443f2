#include "launcher/preload/preloader.h"

#include <errno.h>
#include <event2/event.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/common/tmpdir.h"
#include "launcher/preload/preload_command.h"
#include "launcher/preload/preload_request.h"
#include "src/util/clock.h"
#include "src/util/fd_event.h"
#include "src/util/file.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* From a cold network file system, PyTorch can take over a minute. */
#define IMPORT_TIMEOUT_MS 120000
#define FORK_TIMEOUT_MS 10000
#define FORK_TIMEOUT_PER_WORKER_MS 250
/*
 * If the launcher is killed, the attempt's keeper needs this long to clean up.
 */
#define GRACE_MS 1000
#define KEEPER_EXIT_TIMEOUT_MS 1000
#define WARNING_PREFIX "warning: "

enum preloader_state {
    PRELOADER_IMPORTING,
    PRELOADER_READY,
    PRELOADER_FAILED,
};

struct preloader {
    struct event_base *base;
    const struct node_context *node;
    enum preloader_state state;
    char *folder;
    pid_t pid; /* 0 unless it is known to run */
    struct event *messages, *keeper_socket;
    struct event *timeout;

    const struct keeper_job *job;    /* that waits for its fork, or NULL */
    struct event *new_keeper_socket; /* set once the fork has been requested */
    preloader_forked_f forked;
    void *arg;
};

void preloader_cancel(struct preloader *preloader)
{
    preloader->job = NULL;
    event_del(preloader->timeout);
    fd_event_close(&preloader->new_keeper_socket);
}

static void finish_fork(struct preloader *preloader, int keeper)
{
    bool awaited = preloader->job != NULL;

    preloader_cancel(preloader);
    if (awaited)
        preloader->forked(keeper, preloader->arg);
}

static void warn(const struct node_context *node, const char *reason)
{
    log_warning("--preload on %s: %s; workers will start in fresh interpreters",
                node->name, reason);
}

/*
 * Kills the preloader's group, which holds neither a started worker nor an
 * attempt's keeper.
 */
static void end_process(const struct preloader *preloader)
{
    if (preloader->pid && kill(-preloader->pid, SIGKILL) < 0)
        kill(preloader->pid, SIGKILL);
}

static void give_up(struct preloader *preloader, const char *reason)
{
    if (preloader->state == PRELOADER_FAILED)
        return;
    preloader->state = PRELOADER_FAILED;
    warn(preloader->node, reason);
    fd_event_close(&preloader->messages);
    end_process(preloader);
    finish_fork(preloader, -1);
}

static int64_t current_timeout_ms(const struct preloader *preloader)
{
    const struct plan *plan = preloader->node->plan;
    int64_t usual_ms = preloader->state == PRELOADER_IMPORTING
                           ? IMPORT_TIMEOUT_MS
                           : FORK_TIMEOUT_MS + (int64_t)plan->workers *
                                                   FORK_TIMEOUT_PER_WORKER_MS;

    return MIN(usual_ms, plan_number(plan, OPT_JOIN_TIMEOUT));
}

static void read_message(struct preloader *preloader);

static void new_keeper_ready_cb(evutil_socket_t fd, short events, void *arg)
{
    struct preloader *preloader = arg;

    if (!keeper_accept(fd, preloader->job)) {
        read_message(preloader);
        give_up(preloader, "the preloader could not fork them");
        return;
    }
    log_debug("the workers were forked from the preloader");
    event_free(preloader->new_keeper_socket);
    preloader->new_keeper_socket = NULL;
    finish_fork(preloader, fd);
}

static void request_fork(struct preloader *preloader)
{
    int fd = preload_request_send(event_get_fd(preloader->messages),
                                  preloader->node, preloader->job);
    struct error error;

    if (fd < 0) {
        error_set(&error, "cannot reach the preloader: %m");
        give_up(preloader, error.text);
        return;
    }
    preloader->new_keeper_socket =
        fd_event_readable(preloader->base, fd, new_keeper_ready_cb, preloader);
    timer_start(preloader->timeout, current_timeout_ms(preloader));
}

/*
 * The preloader sends its warnings, and then "ready". Any other text is why it
 * cannot go on.
 */
static void read_message(struct preloader *preloader)
{
    struct error message = {""};

    if (!preloader->messages)
        return;

    ssize_t got = recv(event_get_fd(preloader->messages), message.text,
                       sizeof(message.text) - 1, MSG_DONTWAIT);
    if (got == 0)
        event_del(preloader->messages); /* its keeper reports the exit */
    if (got <= 0)
        return;
    if (str_skip_prefix(message.text, WARNING_PREFIX)) {
        log_warning("--preload on %s: %s", preloader->node->name,
                    message.text + strlen(WARNING_PREFIX));
        return;
    }
    if (!streq(message.text, "ready")) {
        give_up(preloader, message.text);
        return;
    }
    log_debug("the preloader is ready");
    preloader->state = PRELOADER_READY;
    if (preloader->job)
        request_fork(preloader);
}

static void message_cb(evutil_socket_t fd, short events, void *preloader)
{
    read_message(preloader);
}

static void handle_exit(struct preloader *preloader, int status)
{
    struct error error;

    preloader->pid = 0;
    read_message(preloader);
    if (WIFSIGNALED(status))
        error_set(&error, "the preloader died of %s",
                  signal_label(WTERMSIG(status)).text);
    else if (status == 0)
        error_set(&error, "the interpreter skipped sitecustomize");
    else
        error_set(&error, "the preloader exited with %d", WEXITSTATUS(status));
    give_up(preloader, error.text);
}

static void keeper_event_cb(evutil_socket_t fd, short events, void *arg)
{
    struct preloader *preloader = arg;
    struct keeper_event event;
    enum keeper_read_result result = keeper_read(fd, &event);

    if (result == KEEPER_READ_NOTHING)
        return;
    if (result == KEEPER_READ_CLOSED) {
        fd_event_close(&preloader->keeper_socket);
        handle_exit(preloader, W_EXITCODE(0, SIGKILL));
    } else if (event.kind == KEEPER_STARTED) {
        preloader->pid = event.pid;
        log_debug("the preloader has pid %d", event.pid);
    } else if (event.kind == KEEPER_EXITED) {
        handle_exit(preloader, event.wait_status);
    }
}

/* Imports that are only slow may still serve the next attempt. */
static void timeout_cb(evutil_socket_t fd, short events, void *arg)
{
    struct preloader *preloader = arg;
    struct error error;

    error_set(&error, "%s taken over %s",
              preloader->state == PRELOADER_IMPORTING ? "the imports have"
                                                      : "forking has",
              duration_label(current_timeout_ms(preloader)).text);
    if (preloader->state == PRELOADER_READY) {
        give_up(preloader, error.text);
        return;
    }
    warn(preloader->node, error.text);
    finish_fork(preloader, -1);
}

void preloader_fork(struct preloader *preloader, const struct keeper_job *job,
                    preloader_forked_f forked, void *arg)
{
    preloader->job = job;
    preloader->forked = forked;
    preloader->arg = arg;
    if (preloader->state == PRELOADER_FAILED)
        finish_fork(preloader, -1);
    else if (preloader->state == PRELOADER_READY)
        request_fork(preloader);
    else
        timer_start_at(preloader->timeout, preloader->node->started_ms +
                                               current_timeout_ms(preloader));
}

static int start(struct preloader *preloader)
{
    const struct node_context *node = preloader->node;
    int ends[2];
    pid_t keeper_pid;

    preloader->folder = tmpdir_probe_folder(node->plan, NULL, preload_files);
    if (!preloader->folder ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    preloader->messages =
        fd_event_readable(preloader->base, ends[0], message_cb, preloader);

    struct spawn python = preload_interpreter(node, preloader->folder, ends[1]);
    int keeper = keeper_start(&(struct keeper_job){&python, 1, GRACE_MS,
                                                   preloader->folder,
                                                   node->plan->process->argv,
                                                   .term_before_kill = true},
                              &keeper_pid);
    int reason = errno;
    close(ends[1]);
    spawn_clear(&python);
    if (keeper >= 0)
        preloader->keeper_socket = fd_event_readable(
            preloader->base, keeper, keeper_event_cb, preloader);
    errno = reason;
    return keeper;
}

struct preloader *preloader_create(struct event_base *base,
                                   const struct node_context *node)
{
    const char *modules = plan_text(node->plan, OPT_PRELOAD);
    struct error error;

    if (!modules || !*modules || node->plan->workers == 0)
        return NULL;

    const char *unsupported = preload_unsupported_reason(node);
    if (unsupported) {
        log_warning("--preload has no effect: %s", unsupported);
        return NULL;
    }

    struct preloader *preloader = xcalloc(1, sizeof(*preloader));
    preloader->base = base;
    preloader->node = node;
    preloader->timeout = xcheck(evtimer_new(base, timeout_cb, preloader));
    if (start(preloader) < 0) {
        error_set(&error, "cannot start the preloader: %m");
        give_up(preloader, error.text);
    }
    return preloader;
}

/*
 * Waits for the keeper to exit, since it could miss the command if we closed
 * its socket first.
 */
static void end_keeper(int keeper, enum keeper_command_kind kind)
{
    struct pollfd readable = {.fd = keeper, .events = POLLIN};
    struct keeper_event event;

    keeper_send(keeper, (struct keeper_command){.kind = kind});
    while (poll(&readable, 1, KEEPER_EXIT_TIMEOUT_MS) > 0 &&
           keeper_read(keeper, &event) == KEEPER_READ_EVENT)
        continue;
}

void preloader_destroy(struct preloader *preloader, bool success)
{
    if (!preloader)
        return;
    end_process(preloader);
    if (preloader->keeper_socket)
        end_keeper(event_get_fd(preloader->keeper_socket),
                   success ? KEEPER_RELEASE : KEEPER_KILL);
    fd_event_close(&preloader->keeper_socket);
    fd_event_close(&preloader->messages);
    event_free(preloader->timeout);
    if (preloader->folder)
        dir_remove(preloader->folder);
    free(preloader->folder);
    free(preloader);
}

const char *preloader_folder(const struct preloader *preloader)
{
    return preloader ? preloader->folder : NULL;
}

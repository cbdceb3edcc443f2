#include "launcher/services/pmi/pmix_helper.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "launcher/services/pmi/pmix_variables.h"
#include "src/net/unix_socket.h"
#include "src/util/background.h"
#include "src/util/clock.h"
#include "src/util/helper_program.h"
#include "src/util/random.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* The libraries may come from a busy shared file system. */
#define START_TIMEOUT_SECS 30
#define CLOSE_TIMEOUT_MS ((HELPER_CLEANUP_TIMEOUT_SECS + 1) * 1000L)

/* The thread that starts the helper may outlive the attempt. */
struct start_job {
    struct pmix_helper *helper; /* NULL once that has been destroyed */
    int listener;
    struct strv env;
    bool verbose;
    char *path;
    pid_t pid;
    int reason; /* an errno, or 0 */
};

struct pmix_helper {
    struct event_base *base;
    const struct plan *plan;
    struct pmix_helper_handlers handlers;
    char *socket_name;
    int listener; /* until we know who starts the helper; else -1 */
    bool is_ours;
    struct start_job *start_job;
    pid_t pid; /* 0 unless we have started it */
    struct bufferevent *connection;
    bool closing;
    struct event *timer; /* limits the start, and later the close */
};

static void close_listener(struct pmix_helper *helper)
{
    if (helper->listener >= 0)
        close(helper->listener);
    helper->listener = -1;
}

static void disconnect(struct pmix_helper *helper, const char *reason)
{
    if (!helper->connection)
        return;
    bufferevent_free(helper->connection);
    helper->connection = NULL;
    evtimer_del(helper->timer);
    if (helper->closing)
        helper->handlers.closed(helper->handlers.arg);
    else
        helper->handlers.lost(reason, helper->handlers.arg);
}

/*
 * The helper has a process group of its own and blocks all signals, because MPI
 * must keep working while the workers handle a signal to the whole job.
 */
static void start_job_run(void *arg)
{
    struct start_job *job = arg;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;

    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, job->listener, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null",
                                     O_WRONLY, 0);
    /* libpmix complains of every rank that is killed. */
    if (!job->verbose)
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO,
                                         STDERR_FILENO);
    job->path = helper_program_find(PMIX_HELPER);
    job->reason = posix_spawn(&job->pid, job->path, &actions, &attributes,
                              (char *[]){job->path, PACKAGE_VERSION, NULL},
                              job->env.items);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
}

static void start_job_done_cb(void *arg)
{
    struct start_job *job = arg;
    struct pmix_helper *helper = job->helper;

    close(job->listener);
    if (helper) {
        helper->start_job = NULL;
        helper->pid = job->reason ? 0 : job->pid;
    }
    if (helper && job->reason) {
        char *reason = xasprintf("cannot be started (%s: %s)", job->path,
                                 strerror(job->reason));

        disconnect(helper, reason);
        free(reason);
    }
    strv_clear(&job->env);
    free(job->path);
    free(job);
}

static void start(struct pmix_helper *helper)
{
    struct start_job *job = xcalloc(1, sizeof(*job));

    *job = (struct start_job){.helper = helper,
                              .listener = helper->listener,
                              .env = pmix_variables_for_helper(helper->plan),
                              .verbose = plan_on(helper->plan, OPT_VERBOSE)};
    helper->listener = -1;
    helper->start_job = job;
    background_run(helper->base, start_job_run, start_job_done_cb, job);
}

static void readable_cb(struct bufferevent *connection, void *arg)
{
    struct pmix_helper *helper = arg;
    struct helper_message message;

    while (helper_message_take(bufferevent_get_input(connection), &message)) {
        if (!helper->closing) {
            evtimer_del(helper->timer);
            helper->handlers.received(&message, helper->handlers.arg);
        }
        bytes_clear(&message.body);
    }
}

static void ended_cb(struct bufferevent *connection, short events, void *helper)
{
    disconnect(helper, "has exited (--verbose shows its errors)");
}

static void hang_up(struct pmix_helper *helper)
{
    helper->closing = true;
    bufferevent_disable(helper->connection, EV_WRITE);
    shutdown(bufferevent_getfd(helper->connection), SHUT_WR);
    timer_start(helper->timer, CLOSE_TIMEOUT_MS);
}

static void timeout_cb(evutil_socket_t fd, short events, void *arg)
{
    struct pmix_helper *helper = arg;

    if (helper->closing) {
        /* The connection is still open, so the pid has not been reused. */
        if (helper->pid)
            kill(helper->pid, SIGKILL);
        disconnect(helper, NULL);
    } else {
        char *reason = xasprintf("did not start in %d s", START_TIMEOUT_SECS);

        hang_up(helper);
        helper->handlers.lost(reason, helper->handlers.arg);
        free(reason);
    }
}

struct pmix_helper *pmix_helper_create(struct event_base *base,
                                       const struct plan *plan,
                                       struct pmix_helper_handlers handlers)
{
    struct pmix_helper *helper = xcalloc(1, sizeof(*helper));
    char suffix[17];

    random_hex(suffix, sizeof(suffix));
    helper->base = base;
    helper->plan = plan;
    helper->handlers = handlers;
    helper->socket_name = xasprintf("pmix-rankrun-%s", suffix);
    /* If this fails, so does pmix_helper_connect. */
    helper->listener = unix_open_listening_socket(helper->socket_name);
    helper->timer = xcheck(evtimer_new(base, timeout_cb, helper));
    return helper;
}

void pmix_helper_destroy(struct pmix_helper *helper)
{
    if (helper->start_job)
        helper->start_job->helper = NULL;
    if (helper->connection)
        bufferevent_free(helper->connection);
    close_listener(helper);
    event_free(helper->timer);
    free(helper->socket_name);
    free(helper);
}

const char *pmix_helper_socket(const struct pmix_helper *helper)
{
    return helper->socket_name;
}

/*
 * We connect before the helper exists, so it notices our end however early that
 * comes.
 */
void pmix_helper_connect(struct pmix_helper *helper,
                         const struct pmix_host *host)
{
    if (helper->closing)
        return;

    int fd = unix_connect(host->socket);
    helper->is_ours = streq(host->socket, helper->socket_name);
    if (fd < 0 || !helper->is_ours)
        close_listener(helper);
    if (fd < 0) {
        helper->handlers.lost("cannot be reached", helper->handlers.arg);
        return;
    }
    helper->connection =
        xcheck(bufferevent_socket_new(helper->base, fd, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_setcb(helper->connection, readable_cb, NULL, ended_cb, helper);
    bufferevent_enable(helper->connection, EV_READ);
    timer_start(helper->timer, START_TIMEOUT_SECS * 1000L);
    if (helper->is_ours) {
        pmix_helper_send(
            helper, &(struct helper_message){HELPER_JOB, .body = host->job});
        start(helper);
    }
}

bool pmix_helper_is_ours(const struct pmix_helper *helper)
{
    return helper->is_ours;
}

void pmix_helper_send(struct pmix_helper *helper,
                      const struct helper_message *message)
{
    if (helper->connection && !helper->closing)
        helper_message_add(bufferevent_get_output(helper->connection), message);
}

bool pmix_helper_close(struct pmix_helper *helper)
{
    if (helper->connection && !helper->closing)
        hang_up(helper);
    helper->closing = true;
    return !helper->connection;
}

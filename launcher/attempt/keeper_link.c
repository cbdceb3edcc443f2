#include "launcher/attempt/keeper_link.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/util/fd_event.h"
#include "src/util/proc.h"
#include "src/util/xalloc.h"

#define KILL_ORPHANS_MAX_PASSES 10

struct keeper_link {
    struct event_base *base;
    struct keeper_link_handlers handlers;
    struct keeper_job job;
    struct preloader *pending_preloader;
    pid_t child; /* 0 if the keeper is the preloader's child */
    struct event *readable;
    bool done;
};

/*
 * The orphans of a killed keeper become our children. A process in our own
 * session is spared because it is no worker: it is rr-output, or belongs to a
 * wrapper script, as a tee does.
 */
static void kill_orphans(void)
{
    for (int pass = 0, killed = 1; killed && pass < KILL_ORPHANS_MAX_PASSES;
         pass++) {
        struct proc_list found;

        proc_list_descendants(&found);
        killed = 0;
        for (size_t i = 0; i < found.count; i++)
            if (found.items[i].session != getsid(0))
                killed += kill(found.items[i].pid, SIGKILL) == 0;
        free(found.items);
    }
}

static void readable_cb(evutil_socket_t fd, short events, void *arg)
{
    struct keeper_link *link = arg;
    struct keeper_event event;
    enum keeper_read_result result;

    while ((result = keeper_read(fd, &event)) == KEEPER_READ_EVENT) {
        if (event.kind == KEEPER_DONE)
            link->done = true;
        else
            link->handlers.event(&event, link->handlers.arg);
    }
    if (result == KEEPER_READ_NOTHING)
        return;
    fd_event_close(&link->readable);
    if (link->child)
        waitpid(link->child, NULL, 0);
    if (!link->done)
        kill_orphans();
    link->handlers.gone(link->done, link->handlers.arg);
}

static void forget_workers(struct keeper_job *job)
{
    for (int i = 0; job->workers && i < job->count; i++)
        spawn_clear(&job->workers[i]);
    free(job->workers);
    job->workers = NULL;
}

static void connect_cb(int preloaded, void *arg)
{
    struct keeper_link *link = arg;
    int fd =
        preloaded >= 0 ? preloaded : keeper_start(&link->job, &link->child);
    int reason = fd < 0 ? errno : 0;

    link->pending_preloader = NULL;
    forget_workers(&link->job);
    if (fd >= 0)
        link->readable = fd_event_readable(link->base, fd, readable_cb, link);
    link->handlers.started(reason, link->handlers.arg);
}

struct keeper_link *keeper_link_create(struct event_base *base,
                                       struct keeper_link_handlers handlers)
{
    struct keeper_link *link = xcalloc(1, sizeof(*link));

    link->base = base;
    link->handlers = handlers;
    return link;
}

void keeper_link_destroy(struct keeper_link *link)
{
    if (!link)
        return;
    if (link->pending_preloader)
        preloader_cancel(link->pending_preloader);
    forget_workers(&link->job);
    free(link);
}

void keeper_link_start(struct keeper_link *link, struct preloader *preloader,
                       struct keeper_job job)
{
    link->job = job;
    link->pending_preloader = preloader;
    if (preloader)
        preloader_fork(preloader, &link->job, connect_cb, link);
    else
        connect_cb(-1, link);
}

void keeper_link_send(struct keeper_link *link, struct keeper_command command)
{
    keeper_send(event_get_fd(link->readable), command);
}

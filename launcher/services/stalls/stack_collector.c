#include "launcher/services/stalls/stack_collector.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "launcher/services/stalls/python_stack.h"
#include "src/util/clock.h"
#include "src/util/proc.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "src/wire/stall_timing.h"

#define CHECK_INTERVAL_MS 50
/* faulthandler does not mark the end of a dump, so we wait for a pause. */
#define DUMP_PAUSE_MS 200

struct stack_collector {
    const struct service_context *context;
    struct probe_connections *connections;
    const pid_t *pids;
    void (*done)(int round, void *arg);
    void *arg;
    struct event *check;
    int round;
    bool may_signal, follows_failure;
    int64_t began_ms;
};

struct rank_location {
    enum stack_state state;
    char *summary, *frames;
    bool spins;
};

static enum stack_state process_state(pid_t pid)
{
    struct proc process;

    if (!proc_read(pid, &process))
        return STACK_UNKNOWN;
    if (process.state == 'T' || process.state == 't')
        return STACK_STOPPED;
    return process.state == 'D' ? STACK_UNINTERRUPTIBLE : STACK_UNKNOWN;
}

/* Describes a process that gives no stack. */
static struct rank_location locate_by_proc(pid_t pid, const char *otherwise)
{
    struct rank_location location = {.state = process_state(pid)};
    char *channel = location.state == STACK_UNINTERRUPTIBLE
                        ? proc_read_file(pid, "wchan")
                        : NULL;

    if (channel && *channel && !streq(channel, "0"))
        location.summary = xasprintf("the kernel's %.100s", channel);
    else if (location.state == STACK_UNKNOWN)
        location.summary = xstrdup(otherwise);
    free(channel);
    return location;
}

/* Describes a process whose stack only a signal would get. */
static struct rank_location
locate_without_signal(const struct probe_connection *probe)
{
    struct rank_location location = locate_by_proc(
        probe->pid, !probe->has_monitor ? "no optimizer step has been seen"
                    : probe->exiting    ? "Python is exiting"
                                        : "the interpreter lock is held");

    if (location.state == STACK_UNKNOWN)
        location.state = probe->has_monitor ? STACK_LOCKED : STACK_NO_MONITOR;
    return location;
}

static void append(char **text, char *more)
{
    char *joined = xasprintf("%s%s", *text, more);

    free(*text);
    free(more);
    *text = joined;
}

static void add_busy_child(const struct stack_collector *collector, int worker,
                           struct rank_location *location)
{
    struct probe_connection *child;
    bool found = false, unread = false;

    DL_FOREACH (collector->connections->list, child) {
        if (found || child->worker != worker || !child->forked || !child->asked)
            continue;

        struct python_stack stack =
            python_stack_read(probe_connection_dump(child));
        enum stack_state state = process_state(child->pid);

        unread |= !stack.summary && !collector->may_signal;
        found = stack.summary ? stack.is_busy_loader : state != STACK_UNKNOWN;
        if (found && stack.summary) {
            append(&location->summary,
                   xasprintf("; its loader is in %s", stack.summary));
            append(&location->frames,
                   xasprintf("in the loader's process:\n%s", stack.frames));
        } else if (found) {
            append(&location->summary,
                   xasprintf("; its loader, pid %d, is %s", child->pid,
                             stack_state_name(state)));
        }
        python_stack_clear(&stack);
    }
    if (unread && !found)
        append(&location->summary,
               xstrdup("; it waits for its loader, whose stack "
                       "only rankctl stacks reads"));
}

static struct rank_location
locate_by_stack(const struct stack_collector *collector,
                struct probe_connection *probe)
{
    const char *dump = probe_connection_dump(probe);
    struct python_stack stack = python_stack_read(dump);
    struct rank_location location = {
        .state = stack.waits_for_ranks ? STACK_WAITING : STACK_WORKING,
        .summary = stack.summary,
        .frames = stack.frames,
        .spins = str_skip_prefix(dump, MONITOR_HEADING_IF_SPINNING) != NULL};

    if (!stack.summary)
        return collector->may_signal ? locate_by_proc(probe->pid, "no answer")
                                     : locate_without_signal(probe);
    if (probe->has_monitor && !stack.waits_for_ranks &&
        !str_skip_prefix(dump, MONITOR_HEADING))
        append(&location.summary, xstrdup(", with the interpreter lock held"));
    add_busy_child(collector, probe->worker, &location);
    return location;
}

static struct rank_location locate(const struct stack_collector *collector,
                                   int worker)
{
    struct probe_connection *probe =
        probe_connections_find(collector->connections, worker);
    const char *own_call =
        worker_api_waits_in(collector->context->worker_api, worker);

    /*
     * One failure brings others, and a rank that is exiting from one is no
     * suspect.
     */
    if (collector->pids[worker] == WORKER_GONE ||
        (collector->follows_failure && probe && probe->has_failed))
        return (struct rank_location){.state = STACK_EXITED};

    struct rank_location location =
        probe ? locate_by_stack(collector, probe)
              : locate_by_proc(collector->pids[worker], NULL);
    if (own_call && location.state != STACK_STOPPED) {
        char *caller = location.frames ? location.summary : NULL;
        char *summary = xasprintf("%s%s%s", own_call, caller ? ", from " : "",
                                  caller ? caller : "");

        free(location.summary);
        location.state = STACK_WAITING;
        location.summary = summary;
    }
    return location;
}

static bool are_equal(const struct rank_location *a,
                      const struct rank_location *b)
{
    return a->state == b->state && streq(a->summary, b->summary) &&
           streq(a->frames, b->frames);
}

static void send_stacks(const struct stack_collector *collector,
                        const struct rank_location *location, int workers)
{
    const struct run_state *run = collector->context->run;
    bool *sent = xcalloc(workers + 1, sizeof(bool));
    int *ranks = xcalloc(workers + 1, sizeof(int));

    for (int first = 0; first < workers; first++) {
        size_t count = 0;
        bool spins = false;

        if (sent[first])
            continue;
        for (int i = first; i < workers; i++) {
            if (!are_equal(&location[first], &location[i]))
                continue;
            sent[i] = true;
            spins |= location[i].spins;
            ranks[count++] = run->placement.first_rank + i;
        }
        service_send(
            collector->context,
            &(struct message){.type = MESSAGE_STACK,
                              .stack = {.attempt = run->attempt,
                                        .round = collector->round,
                                        .state = location[first].state,
                                        .ranks = {ranks, count},
                                        .place = location[first].summary,
                                        .frames = location[first].frames,
                                        .spins = spins}});
    }
    free(ranks);
    free(sent);
}

static void finish(struct stack_collector *collector)
{
    int workers = collector->context->node->plan->workers;
    struct rank_location *location = xcalloc(workers + 1, sizeof(*location));
    struct probe_connection *probe;

    for (int i = 0; i < workers; i++)
        location[i] = locate(collector, i);
    send_stacks(collector, location, workers);
    for (int i = 0; i < workers; i++) {
        free(location[i].summary);
        free(location[i].frames);
    }
    free(location);
    DL_FOREACH (collector->connections->list, probe)
        probe_connection_reset(probe);
    collector->done(collector->round, collector->arg);
}

static void request_stack(struct probe_connection *probe)
{
    if (process_state(probe->pid) != STACK_STOPPED)
        probe_connection_ask(probe);
    else
        probe->asked = probe->complete = true;
}

static void request_children_stacks(const struct probe_connection *parent)
{
    struct probe_connection *child;

    DL_FOREACH (parent->all->list, child)
        if (child->worker == parent->worker && !child->asked && child->forked)
            request_stack(child);
}

/* Returns whether the probe's answer is complete, or none is to be expected. */
static bool poll_probe(const struct stack_collector *collector,
                       struct probe_connection *probe, int64_t now_ms)
{
    if (probe->received_ms && strstr(probe_connection_dump(probe), LOADER_WAIT))
        request_children_stacks(probe);
    if (probe->complete)
        return true;
    /* Before its end mark, the monitor reads PyTorch's flight recorder. */
    if (probe->received_ms)
        return !str_skip_prefix(probe_connection_dump(probe),
                                MONITOR_HEADING) &&
               now_ms - probe->received_ms >= DUMP_PAUSE_MS;
    if (!collector->may_signal)
        return !probe->has_monitor;
    if (!probe->signalled &&
        (!probe->has_monitor ||
         now_ms - collector->began_ms >= MONITOR_TIMEOUT_MS))
        probe_connection_signal(probe);
    return false;
}

static void check_cb(evutil_socket_t fd, short events, void *arg)
{
    struct stack_collector *collector = arg;
    int64_t now_ms = clock_now_ms();
    struct probe_connection *probe;
    bool all_answered = true;

    /* Parents go first, since their stacks may make us ask their children. */
    for (int forked = 0; forked <= 1; forked++)
        DL_FOREACH (collector->connections->list, probe)
            if (probe->asked && probe->forked == forked)
                all_answered &= poll_probe(collector, probe, now_ms);
    if (all_answered || now_ms - collector->began_ms >= STACK_COLLECTION_MAX_MS)
        finish(collector);
    else
        timer_start(collector->check, CHECK_INTERVAL_MS);
}

bool stack_collector_is_busy(const struct stack_collector *collector)
{
    return evtimer_pending(collector->check, NULL);
}

void stack_collector_begin(struct stack_collector *collector,
                           const struct stall_event *request)
{
    collector->round = request->round;
    collector->may_signal = request->may_signal;
    collector->follows_failure = request->follows_failure;
    if (stack_collector_is_busy(collector))
        return;
    collector->began_ms = clock_now_ms();
    for (int i = 0; i < collector->context->node->plan->workers; i++) {
        struct probe_connection *probe =
            probe_connections_find(collector->connections, i);

        if (probe)
            request_stack(probe);
    }
    timer_start(collector->check, CHECK_INTERVAL_MS);
}

struct stack_collector *
stack_collector_create(const struct service_context *context,
                       struct probe_connections *connections, const pid_t *pids,
                       void (*done)(int round, void *arg), void *arg)
{
    struct stack_collector *collector = xcalloc(1, sizeof(*collector));

    *collector = (struct stack_collector){.context = context,
                                          .connections = connections,
                                          .pids = pids,
                                          .done = done,
                                          .arg = arg};
    collector->check = xcheck(evtimer_new(context->base, check_cb, collector));
    return collector;
}

void stack_collector_destroy(struct stack_collector *collector)
{
    event_free(collector->check);
    free(collector);
}

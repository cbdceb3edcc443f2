#include "launcher/services/stalls/stack_collector.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "launcher/services/stalls/python_stack.h"
#include "src/util/clock.h"
#include "src/util/file.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "src/wire/stall_timing.h"

#define CHECK_INTERVAL_MS 50
/* faulthandler marks no end, so a pause must do. */
#define DUMP_PAUSE_MS 200
#define PROC_FILE_MAX_BYTES 4096

struct roll_call {
    const struct service_context *context;
    struct informants *informants;
    const pid_t *pids;
    void (*done)(int round, void *arg);
    void *arg;
    struct event *check;
    int round;
    bool may_signal;
    int64_t began_ms;
};

struct whereabouts {
    enum stack_state state;
    char *place, *frames;
    bool spins;
};

static char *read_proc(pid_t pid, const char *name)
{
    char *path = xasprintf("/proc/%d/%s", pid, name);
    char *text = file_read(path, PROC_FILE_MAX_BYTES, NULL);

    free(path);
    return text;
}

static enum stack_state process_state(pid_t pid)
{
    char *stat = read_proc(pid, "stat");
    const char *name_end = stat ? strrchr(stat, ')') : NULL;
    int letter = name_end && name_end[1] ? name_end[2] : '?';

    free(stat);
    if (letter == 'T' || letter == 't')
        return STACK_STOPPED;
    return letter == 'D' ? STACK_UNINTERRUPTIBLE : STACK_UNKNOWN;
}

/* For a process that gives no stack. */
static struct whereabouts observe(pid_t pid, const char *otherwise)
{
    struct whereabouts seen = {.state = process_state(pid)};
    char *channel =
        seen.state == STACK_UNINTERRUPTIBLE ? read_proc(pid, "wchan") : NULL;

    if (channel && *channel && !streq(channel, "0"))
        seen.place = xasprintf("the kernel's %.100s", channel);
    else if (seen.state == STACK_UNKNOWN)
        seen.place = xstrdup(otherwise);
    free(channel);
    return seen;
}

/* For a process whose stack only a signal would get. */
static struct whereabouts observe_unread(const struct informant *informant)
{
    struct whereabouts seen =
        observe(informant->pid,
                !informant->has_lookout ? "no optimizer step has been seen"
                : informant->exiting    ? "Python is exiting"
                                        : "the interpreter lock is held");

    if (seen.state == STACK_UNKNOWN)
        seen.state = informant->has_lookout ? STACK_LOCKED : STACK_NO_MONITOR;
    return seen;
}

static void append(char **text, char *more)
{
    char *joined = xasprintf("%s%s", *text, more);

    free(*text);
    free(more);
    *text = joined;
}

static void add_busy_child(const struct roll_call *call, int worker,
                           struct whereabouts *seen)
{
    struct informant *child;
    bool found = false, unread = false;

    DL_FOREACH (call->informants->list, child) {
        if (found || child->worker != worker || !child->forked || !child->asked)
            continue;

        struct python_stack stack = python_stack_read(informant_dump(child));
        enum stack_state state = process_state(child->pid);

        unread |= !stack.place && !call->may_signal;
        found = stack.place ? stack.is_busy_loader : state != STACK_UNKNOWN;
        if (found && stack.place) {
            append(&seen->place,
                   xasprintf("; its loader is in %s", stack.place));
            append(&seen->frames,
                   xasprintf("in the loader's process:\n%s", stack.frames));
        } else if (found) {
            append(&seen->place,
                   xasprintf("; its loader, pid %d, is %s", child->pid,
                             stack_state_name(state)));
        }
        python_stack_clear(&stack);
    }
    if (unread && !found)
        append(&seen->place, xstrdup("; it waits for its loader, whose stack "
                                     "only rankctl stacks reads"));
}

static struct whereabouts hear(const struct roll_call *call,
                               struct informant *informant)
{
    const char *dump = informant_dump(informant);
    struct python_stack stack = python_stack_read(dump);
    struct whereabouts seen = {
        .state = stack.waits_for_ranks ? STACK_WAITING : STACK_WORKING,
        .place = stack.place,
        .frames = stack.frames,
        .spins = str_skip_prefix(dump, LOOKOUT_HEADING_IF_SPINNING) != NULL};

    if (!stack.place)
        return call->may_signal ? observe(informant->pid, "no answer")
                                : observe_unread(informant);
    if (informant->has_lookout && !stack.waits_for_ranks &&
        !str_skip_prefix(dump, LOOKOUT_HEADING))
        append(&seen.place, xstrdup(", with the interpreter lock held"));
    add_busy_child(call, informant->worker, &seen);
    return seen;
}

static struct whereabouts locate(const struct roll_call *call, int worker)
{
    struct informant *informant = informants_find(call->informants, worker);
    const char *own_call =
        worker_api_waits_in(call->context->worker_api, worker);

    if (call->pids[worker] == WORKER_GONE)
        return (struct whereabouts){.state = STACK_EXITED};

    struct whereabouts seen =
        informant ? hear(call, informant) : observe(call->pids[worker], NULL);
    if (own_call && seen.state != STACK_STOPPED) {
        char *caller = seen.frames ? seen.place : NULL;
        char *place = xasprintf("%s%s%s", own_call, caller ? ", from " : "",
                                caller ? caller : "");

        free(seen.place);
        seen.state = STACK_WAITING;
        seen.place = place;
    }
    return seen;
}

static bool are_alike(const struct whereabouts *a, const struct whereabouts *b)
{
    return a->state == b->state && streq(a->place, b->place) &&
           streq(a->frames, b->frames);
}

static void send_stacks(const struct roll_call *call,
                        const struct whereabouts *seen, int workers)
{
    const struct run_state *run = call->context->run;
    bool *sent = xcalloc(workers + 1, sizeof(bool));
    int *ranks = xcalloc(workers + 1, sizeof(int));

    for (int first = 0; first < workers; first++) {
        size_t count = 0;
        bool spins = false;

        if (sent[first])
            continue;
        for (int i = first; i < workers; i++) {
            if (!are_alike(&seen[first], &seen[i]))
                continue;
            sent[i] = true;
            spins |= seen[i].spins;
            ranks[count++] = run->placement.first_rank + i;
        }
        service_send(call->context,
                     &(struct message){.type = MESSAGE_STACK,
                                       .stack = {.attempt = run->attempt,
                                                 .round = call->round,
                                                 .state = seen[first].state,
                                                 .ranks = {ranks, count},
                                                 .place = seen[first].place,
                                                 .frames = seen[first].frames,
                                                 .spins = spins}});
    }
    free(ranks);
    free(sent);
}

static void finish(struct roll_call *call)
{
    int workers = call->context->node->plan->workers;
    struct whereabouts *seen = xcalloc(workers + 1, sizeof(*seen));
    struct informant *informant;

    for (int i = 0; i < workers; i++)
        seen[i] = locate(call, i);
    send_stacks(call, seen, workers);
    for (int i = 0; i < workers; i++) {
        free(seen[i].place);
        free(seen[i].frames);
    }
    free(seen);
    DL_FOREACH (call->informants->list, informant)
        informant_forget(informant);
    call->done(call->round, call->arg);
}

static void ask(struct informant *informant)
{
    if (process_state(informant->pid) != STACK_STOPPED)
        informant_ask(informant);
    else
        informant->asked = informant->whole = true;
}

static void ask_children_of(const struct informant *parent)
{
    struct informant *child;

    DL_FOREACH (parent->all->list, child)
        if (child->worker == parent->worker && !child->asked && child->forked)
            ask(child);
}

/* Returns whether its answer is in. */
static bool follow_up(const struct roll_call *call, struct informant *informant,
                      int64_t now_ms)
{
    if (informant->heard_ms && strstr(informant_dump(informant), LOADER_WAIT))
        ask_children_of(informant);
    if (informant->whole)
        return true;
    if (informant->heard_ms)
        return now_ms - informant->heard_ms >= DUMP_PAUSE_MS;
    if (!call->may_signal)
        return !informant->has_lookout;
    if (!informant->signalled &&
        (!informant->has_lookout ||
         now_ms - call->began_ms >= MONITOR_TIMEOUT_MS))
        informant_signal(informant);
    return false;
}

static void check_cb(evutil_socket_t fd, short events, void *arg)
{
    struct roll_call *call = arg;
    int64_t now_ms = clock_now_ms();
    struct informant *informant;
    bool all_in = true;

    /* Parents first, since they may add their children. */
    for (int forked = 0; forked <= 1; forked++)
        DL_FOREACH (call->informants->list, informant)
            if (informant->asked && informant->forked == forked)
                all_in &= follow_up(call, informant, now_ms);
    if (all_in || now_ms - call->began_ms >= STACK_COLLECTION_MAX_MS)
        finish(call);
    else
        timer_start(call->check, CHECK_INTERVAL_MS);
}

void roll_call_begin(struct roll_call *call, int round, bool may_signal)
{
    call->round = round;
    call->may_signal = may_signal;
    if (evtimer_pending(call->check, NULL))
        return;
    call->began_ms = clock_now_ms();
    for (int i = 0; i < call->context->node->plan->workers; i++) {
        struct informant *informant = informants_find(call->informants, i);

        if (informant)
            ask(informant);
    }
    timer_start(call->check, CHECK_INTERVAL_MS);
}

struct roll_call *roll_call_create(const struct service_context *context,
                                   struct informants *informants,
                                   const pid_t *pids,
                                   void (*done)(int round, void *arg),
                                   void *arg)
{
    struct roll_call *call = xcalloc(1, sizeof(*call));

    *call = (struct roll_call){.context = context,
                               .informants = informants,
                               .pids = pids,
                               .done = done,
                               .arg = arg};
    call->check = xcheck(evtimer_new(context->base, check_cb, call));
    return call;
}

void roll_call_destroy(struct roll_call *call)
{
    event_free(call->check);
    free(call);
}

/* Serves the command's loops over rankrun.shards(), each on a connection. */
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "launcher/shard_worker/state.h"
#include "src/shards/calls.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"

/* If an exception has ended the loop, the command's exit will say more. */
#define EXIT_TIMEOUT_MS 2000

static void answer(struct caller *loop, struct task *task)
{
    if (!task) {
        caller_answer(loop, -1, NULL, 0);
        return;
    }

    const char *out = task->draft ? task->draft : "";
    const char *scratch = task->scratch ? task->scratch : "";
    char *body = xasprintf("%s%c%s%c%s", task->item, '\0', out, '\0', scratch);
    task->looped = true;
    task->loop = loop;
    caller_answer(loop, task->shard, body,
                  strlen(task->item) + 1 + strlen(out) + 1 + strlen(scratch));
    free(body);
}

static void remove_waiter(struct slot *slot, struct waiter *waiter)
{
    DL_DELETE(slot->waiters, waiter);
    slot->waiting--;
    free(waiter);
}

void loops_hand_out(struct slot *slot, struct task *task)
{
    answer(slot->waiters->loop, task);
    remove_waiter(slot, slot->waiters);
}

static struct task *task_of(const struct slot *slot, const struct caller *loop)
{
    struct task *task;

    DL_SEARCH_SCALAR(slot->tasks, task, loop, loop);
    return task;
}

static void take_next(struct slot *slot, struct caller *loop)
{
    struct task *last = task_of(slot, loop);

    if (last)
        task_succeed(slot, last);
    /* The command was started for a shard, which its first loop takes over. */
    if (slot->tasks && !slot->tasks->looped && !slot->stop_signal) {
        answer(loop, slot->tasks);
        return;
    }

    struct waiter *waiter = xcalloc(1, sizeof(*waiter));
    waiter->loop = loop;
    DL_APPEND(slot->waiters, waiter);
    slot->waiting++;
}

static void hung_up_cb(struct caller *loop, void *arg)
{
    struct slot *slot = arg;
    struct task *task = task_of(slot, loop);
    struct waiter *waiter;

    DL_SEARCH_SCALAR(slot->waiters, waiter, loop, loop);
    if (waiter)
        remove_waiter(slot, waiter);
    if (task) {
        task->loop = NULL;
        task->left_ms = clock_now_ms();
        timer_start(slot->left_due, 0);
    }
}

static void take_leave(struct slot *slot, const struct call *call)
{
    struct task *task = task_of(slot, call->caller);

    if (task && call->length > 0)
        task->left_at = xstrndup(call->body, call->length);
    hung_up_cb(call->caller, slot);
}

/* Its thread waits for the answer, so that the process cannot end first. */
static void take_exception(struct slot *slot, const struct call *call)
{
    struct task *task;

    DL_SEARCH_SCALAR(slot->tasks, task, shard, call->number);
    if (task && !task->exception)
        task->exception = xstrndup(call->body, call->length);
    caller_answer(call->caller, 0, NULL, 0);
}

static void called_cb(const struct call *call, void *arg)
{
    struct slot *slot = arg;

    slot_read_signals(slot);
    if (call->kind == CALL_SHARD_EXCEPTION)
        take_exception(slot, call);
    /* A loop may outlive the stop of a hung command, with half a result. */
    else if (call->kind == CALL_SHARD_NEXT && slot->child.pid && !slot->hung)
        take_next(slot, call->caller);
    else
        take_leave(slot, call);
    slot_steer(slot);
}

static void left_due_cb(evutil_socket_t fd, short events, void *arg)
{
    struct slot *slot = arg;
    struct task *task, *next;
    int64_t deadline_ms = NEVER;

    DL_FOREACH_SAFE (slot->tasks, task, next) {
        if (!task->looped || task->loop)
            continue;
        if (clock_now_ms() >= task->left_ms + EXIT_TIMEOUT_MS)
            task_abandon(slot, task);
        else
            deadline_ms = MIN(deadline_ms, task->left_ms + EXIT_TIMEOUT_MS);
    }
    timer_start_at(slot->left_due, deadline_ms);
    slot_steer(slot);
}

void loops_forget(struct slot *slot)
{
    while (slot->waiters)
        remove_waiter(slot, slot->waiters);
}

void loops_open(struct slot *slot)
{
    struct strv announced = {0};

    slot->left_due = xcheck(evtimer_new(slot->base, left_due_cb, slot));
    slot->loops = worker_api_create(
        slot->base, 1,
        (struct worker_api_handlers){called_cb, hung_up_cb, slot});
    worker_api_announce(slot->loops, 0, &announced);
    env_set(&slot->env, SLOT_VARIABLE, "%s",
            env_get(announced.items, CALL_VARIABLE));
    strv_clear(&announced);
}

void loops_close(struct slot *slot)
{
    loops_forget(slot);
    worker_api_destroy(slot->loops);
    event_free(slot->left_due);
}

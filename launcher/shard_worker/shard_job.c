/* One shard in a slot's hands, from its draft to the word of its outcome. */
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "launcher/shard_worker/state.h"
#include "src/shards/calls.h"
#include "src/shards/results.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"

/*
 * Slurm signals a job's processes one by one, and ours may come last. By then
 * a script may have lost its child, and exited 0 over half a result.
 */
#define SLURM_DOUBT_MS 250

static void conclude(struct slot *slot, struct task *task, enum shard_call kind,
                     const void *body, size_t length)
{
    /*
     * Unlock before the word that lets another slot try. After a stop, the
     * command's children may still run, and the lock ends when they do.
     */
    if (!slot->stop_signal)
        locks_release_shard(&slot->locks, task->shard);
    if (!task->beaten && !slot->stop_signal)
        call_send(&slot->line, kind, task->shard, body, length);
    results_end_draft(task->draft);
    /* NOLINTNEXTLINE(*NullDereference): it cannot know the task is listed. */
    DL_DELETE(slot->tasks, task);
    free(task->draft);
    free(task->scratch);
    free(task->item);
    free(task->left_at);
    free(task->exception);
    free(task);
}

void task_give_back(struct slot *slot, struct task *task)
{
    conclude(slot, task, CALL_SHARD_RETURN, NULL, 0);
}

void task_fail(struct slot *slot, struct task *task, int status,
               const char *reason)
{
    size_t length = sizeof(status) + strlen(reason);
    char *body = xcalloc(length + 1, 1);

    memcpy(body, &status, sizeof(status));
    memcpy(body + sizeof(status), reason, strlen(reason) + 1);
    /* A copy may fail because the winner's slot has swept its draft away. */
    if (slot->folder && results_have(slot->folder, task->shard))
        conclude(slot, task, CALL_SHARD_FOUND, NULL, 0);
    else
        conclude(slot, task, CALL_SHARD_FAILED, body, length);
    free(body);
}

void task_abandon(struct slot *slot, struct task *task)
{
    struct error error;

    error_set(&error,
              "its loop over rankrun.shards() was left%s%.100s, by a break, an "
              "exit or an exception that was caught",
              task->left_at ? " at " : "", task->left_at ? task->left_at : "");
    task_fail(slot, task, 0, task->exception ? task->exception : error.text);
}

static void publish(struct slot *slot, struct task *task)
{
    struct error error;

    if (!task->draft || task->beaten || slot->stop_signal ||
        results_publish(slot->folder, task->shard, task->draft, &error) == 0) {
        conclude(slot, task, CALL_SHARD_DONE, NULL, 0);
        return;
    }
    if (task->looped)
        error_set(&error, "when its loop asked for the next shard, %s",
                  error.text);
    task_fail(slot, task, 0, error.text);
}

static struct task *take_oldest_success(struct slot *slot)
{
    struct task *task = slot->succeeded;

    DL_DELETE(slot->succeeded, task);
    DL_APPEND(slot->tasks, task);
    return task;
}

static void trust_due_cb(evutil_socket_t fd, short events, void *arg)
{
    struct slot *slot = arg;
    int64_t now_ms = clock_now_ms();

    slot_read_signals(slot);
    while (slot->succeeded && slot->succeeded->trusted_ms <= now_ms)
        publish(slot, take_oldest_success(slot));
    if (slot->succeeded)
        timer_start_at(slot->trust_due, slot->succeeded->trusted_ms);
    slot_steer(slot);
}

void task_succeed(struct slot *slot, struct task *task)
{
    slot->has_succeeded = true;
    if (!task->draft || slot->doubt_ms == 0) {
        publish(slot, task);
        return;
    }
    task->trusted_ms = clock_now_ms() + slot->doubt_ms;
    DL_DELETE(slot->tasks, task);
    DL_APPEND(slot->succeeded, task);
    timer_start_at(slot->trust_due, slot->succeeded->trusted_ms);
}

void tasks_open(struct slot *slot)
{
    slot->doubt_ms = getenv("SLURM_JOB_ID") ? SLURM_DOUBT_MS : 0;
    slot->trust_due = xcheck(evtimer_new(slot->base, trust_due_cb, slot));
}

void tasks_close(struct slot *slot)
{
    while (slot->succeeded)
        take_oldest_success(slot);
    while (slot->tasks)
        task_give_back(slot, slot->tasks);
    event_free(slot->trust_due);
}

struct task *task_begin(struct slot *slot, int shard, int failures,
                        const char *item)
{
    struct task *task = xcalloc(1, sizeof(*task));
    struct error error;

    *task = (struct task){
        .shard = shard, .failures = failures, .item = xstrdup(item)};
    DL_APPEND(slot->tasks, task);
    if (!slot->folder)
        return task;
    /* A node may have been lost between its rename and its word of it. */
    if (results_have(slot->folder, shard)) {
        conclude(slot, task, CALL_SHARD_FOUND, NULL, 0);
        return NULL;
    }
    task->draft = results_begin_draft(slot->folder, shard);
    task->scratch = task->draft ? results_make_scratch(task->draft) : NULL;
    if (task->scratch)
        return task;
    error_set(&error, "cannot write in %s: %m", slot->folder);
    task_fail(slot, task, 0, error.text);
    return NULL;
}

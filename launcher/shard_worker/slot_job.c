/*
 * One shard in one slot: makes its staging folder, publishes its result, and
 * tells the launcher the outcome. The launcher is told nothing about a shard
 * that is superseded, or once a stop signal has come.
 */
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
 * Slurm signals a job's processes one by one, and the slot may come last. By
 * then a script may have lost its child, and exited 0 with half a result. Under
 * Slurm we therefore wait this long for a signal before we publish.
 */
#define SLURM_PUBLISH_DELAY_MS 250

static void finish_job(struct slot *slot, struct slot_job *job,
                       enum shard_call kind, const void *body, size_t length)
{
    /*
     * Unlock before the call that lets another slot try the shard. After a stop
     * signal we keep the lock: the command's children may still run, and the
     * lock ends when they do.
     */
    if (!slot->stop_signal)
        locks_release_shard(&slot->locks, job->shard);
    if (!job->superseded && !slot->stop_signal)
        call_send(&slot->launcher, kind, job->shard, body, length);
    results_end_staging(job->staging);
    /* NOLINTNEXTLINE(*NullDereference): it cannot know the task is listed. */
    DL_DELETE(slot->jobs, job);
    free(job->staging);
    free(job->scratch);
    free(job->item);
    free(job->left_at);
    free(job->exception);
    free(job);
}

void slot_job_give_back(struct slot *slot, struct slot_job *job)
{
    finish_job(slot, job, CALL_SHARD_RETURN, NULL, 0);
}

void slot_job_fail(struct slot *slot, struct slot_job *job, int status,
                   const char *reason)
{
    size_t length = sizeof(status) + strlen(reason);
    char *body = xcalloc(length + 1, 1);

    memcpy(body, &status, sizeof(status));
    memcpy(body + sizeof(status), reason, strlen(reason) + 1);
    /*
     * If the result is there, another copy of the shard has finished. Ours may
     * have failed only because that copy's slot removed our staging folder.
     */
    if (slot->folder && results_have(slot->folder, job->shard))
        finish_job(slot, job, CALL_SHARD_FOUND, NULL, 0);
    else
        finish_job(slot, job, CALL_SHARD_FAILED, body, length);
    free(body);
}

void slot_job_abandon(struct slot *slot, struct slot_job *job)
{
    struct error error;

    error_set(&error,
              "its loop over rankrun.shards() was left%s%.100s, by a break, an "
              "exit or an exception that was caught",
              job->left_at ? " at " : "", job->left_at ? job->left_at : "");
    slot_job_fail(slot, job, 0, job->exception ? job->exception : error.text);
}

static void publish(struct slot *slot, struct slot_job *job)
{
    struct error error;

    if (!job->staging || job->superseded || slot->stop_signal ||
        results_publish(slot->folder, job->shard, job->staging, &error) == 0) {
        finish_job(slot, job, CALL_SHARD_DONE, NULL, 0);
        return;
    }
    if (job->taken_by_loop)
        error_set(&error, "when its loop asked for the next shard, %s",
                  error.text);
    slot_job_fail(slot, job, 0, error.text);
}

static struct slot_job *pop_oldest_success(struct slot *slot)
{
    struct slot_job *job = slot->succeeded;

    DL_DELETE(slot->succeeded, job);
    DL_APPEND(slot->jobs, job);
    return job;
}

static void publish_timer_cb(evutil_socket_t fd, short events, void *arg)
{
    struct slot *slot = arg;
    int64_t now_ms = clock_now_ms();

    slot_read_signals(slot);
    while (slot->succeeded && slot->succeeded->publish_at_ms <= now_ms)
        publish(slot, pop_oldest_success(slot));
    if (slot->succeeded)
        timer_start_at(slot->publish_timer, slot->succeeded->publish_at_ms);
    slot_advance(slot);
}

void slot_job_succeed(struct slot *slot, struct slot_job *job)
{
    slot->has_succeeded = true;
    if (!job->staging || slot->publish_delay_ms == 0) {
        publish(slot, job);
        return;
    }
    job->publish_at_ms = clock_now_ms() + slot->publish_delay_ms;
    DL_DELETE(slot->jobs, job);
    DL_APPEND(slot->succeeded, job);
    timer_start_at(slot->publish_timer, slot->succeeded->publish_at_ms);
}

void slot_jobs_open(struct slot *slot)
{
    slot->publish_delay_ms =
        getenv("SLURM_JOB_ID") ? SLURM_PUBLISH_DELAY_MS : 0;
    slot->publish_timer =
        xcheck(evtimer_new(slot->base, publish_timer_cb, slot));
}

void slot_jobs_close(struct slot *slot)
{
    while (slot->succeeded)
        pop_oldest_success(slot);
    while (slot->jobs)
        slot_job_give_back(slot, slot->jobs);
    event_free(slot->publish_timer);
}

struct slot_job *slot_job_begin(struct slot *slot, int shard, int failures,
                                const char *item)
{
    struct slot_job *job = xcalloc(1, sizeof(*job));
    struct error error;

    *job = (struct slot_job){
        .shard = shard, .failures = failures, .item = xstrdup(item)};
    DL_APPEND(slot->jobs, job);
    if (!slot->folder)
        return job;
    /*
     * The result may be there already: a node can be lost after it has
     * published a result and before it has said so.
     */
    if (results_have(slot->folder, shard)) {
        finish_job(slot, job, CALL_SHARD_FOUND, NULL, 0);
        return NULL;
    }
    job->staging = results_begin_staging(slot->folder, shard);
    job->scratch = job->staging ? results_make_scratch(job->staging) : NULL;
    if (job->scratch)
        return job;
    error_set(&error, "cannot write in %s: %m", slot->folder);
    slot_job_fail(slot, job, 0, error.text);
    return NULL;
}

#include "launcher/slurm/requeue.h"

#include <stdlib.h>
#include <unistd.h>

#include "launcher/slurm/job_control.h"
#include "src/util/background.h"
#include "src/util/exit_codes.h"
#include "src/util/log.h"
#include "src/util/random.h"
#include "src/util/xalloc.h"

#define STATUS_TRIES 3
#define RETRY_SECONDS 1
#define MAY_SAVE_SOCKET_PREFIX "rankrun-may-save-%s-"
#define POLL_INTERVAL_MS 100
#define POLLS_PER_STATUS 20

static bool is_responsible(const struct plan *plan, const struct run_state *run)
{
    if (!plan_on(plan, OPT_REQUEUE) || run->standby || run->removed)
        return false;
    return plan->spans_step && run->placement.members > 0
               ? run->placement.index == 0
               : plan->slurm.task_id == 0;
}

static void start_thread(struct requeue_thread *helper, void *(*body)(void *),
                         struct requeue *requeue)
{
    helper->started = thread_start(&helper->thread, body, requeue) == 0;
}

static void join_thread(const struct requeue_thread *helper)
{
    if (helper->started)
        pthread_join(helper->thread, NULL);
}

static void *check_thread(void *arg)
{
    const char *job = ((struct requeue *)arg)->plan->slurm.id;
    struct job_status status;

    if (job_get_status(&status) && !status.may_requeue)
        log_warning("--requeue will fail, as Slurm does not let job %s be "
                    "requeued; submit it with sbatch --requeue",
                    job);
    return NULL;
}

void requeue_check(struct requeue *requeue, const struct run_state *run)
{
    /* A site's default also reaches jobs that nobody means to requeue. */
    if (plan_is_site_default(requeue->plan, OPT_REQUEUE))
        return;
    if (!requeue->check.started && is_responsible(requeue->plan, run))
        start_thread(&requeue->check, check_thread, requeue);
}

static void request_requeue(struct requeue *requeue, const char *reason)
{
    const char *job = requeue->plan->slurm.id;
    struct error error;

    requeue->requested = true;
    log_info("requeueing job %s %s%s", job, reason, log_time().text);
    if (job_requeue(&error) < 0)
        log_error("cannot requeue job %s: %s", job, error.text);
}

/*
 * Returns NULL unless Slurm has ended the job for a reason that calls for a
 * requeue.
 */
static const char *reason_once_ended(enum job_stage stage, bool checkpointed)
{
    if (stage == JOB_IS_PREEMPTED)
        return "after preemption";
    return stage == JOB_IS_TIMED_OUT && checkpointed ? "at its time limit"
                                                     : NULL;
}

static bool get_status_with_retries(struct job_status *status)
{
    for (int tries = 1; !job_get_status(status); tries++) {
        if (tries == STATUS_TRIES)
            return false;
        sleep(RETRY_SECONDS);
    }
    return true;
}

static void *early_thread(void *arg)
{
    struct requeue *requeue = arg;
    struct job_status status;

    if (!get_status_with_retries(&status))
        return NULL;

    const char *reason = reason_once_ended(status.stage, requeue->checkpointed);
    if (reason)
        request_requeue(requeue, reason);
    return NULL;
}

void requeue_early(struct requeue *requeue, const struct run_state *run,
                   bool checkpointed)
{
    if (requeue->early.started || !is_responsible(requeue->plan, run))
        return;
    requeue->checkpointed = checkpointed;
    start_thread(&requeue->early, early_thread, requeue);
}

/*
 * Workers that have just been restarted may not have set their handler yet, so
 * the signal kills them. In a first attempt the same death means that the
 * script has no handler, and every requeued job would end in the same way. The
 * exit code covers a death behind a shell wrapper too.
 */
static bool signal_killed_restarted_worker(const struct plan *plan,
                                           const struct run_state *verdict)
{
    return verdict->attempt > 0 &&
           verdict->cause.exit_code ==
               EXIT_SIGNAL_BASE + plan->checkpoint.signal;
}

static const char *reason_after_verdict(const struct plan *plan,
                                        enum job_stage stage,
                                        const struct run_state *verdict,
                                        bool checkpointed)
{
    /* Losing a node while the workers save is no failure of theirs. */
    bool saved = checkpointed && !verdict->signal &&
                 (verdict->cause.kind == CAUSE_NONE ||
                  verdict->cause.kind == CAUSE_NODE_LOST);

    /* The grace begins with a signal, so any end within it is Slurm's doing. */
    if (stage == JOB_IS_IN_GRACE)
        return "after preemption";
    if (stage == JOB_IS_RUNNING && saved)
        return "after the checkpoint signal";
    if (stage == JOB_IS_RUNNING && checkpointed && !verdict->signal &&
        signal_killed_restarted_worker(plan, verdict))
        return "after the checkpoint signal, which came too soon after a "
               "restart for the workers to handle it";
    return reason_once_ended(stage, checkpointed);
}

static void hang_up_cb(int fd, void *unused)
{
    close(fd);
}

struct unix_listener *requeue_block_others(struct event_base *base,
                                           const struct plan *plan)
{
    if (!plan_on(plan, OPT_REQUEUE) && !plan->checkpoint.signal)
        return NULL;

    char *name =
        xasprintf(MAY_SAVE_SOCKET_PREFIX "%u", plan->slurm.id, random_u32());
    struct unix_listener *listener = unix_listen(base, name, hang_up_cb, NULL);
    free(name);
    return listener;
}

/* Only a connection shows that a name is held by this user. */
static bool others_may_save(const char *job)
{
    char *prefix = xasprintf(MAY_SAVE_SOCKET_PREFIX, job);
    struct strv names = {0};
    int fd = -1;

    unix_list_names(prefix, &names);
    for (size_t i = 0; i < names.count && fd < 0; i++)
        fd = unix_connect(names.items[i]);
    if (fd >= 0)
        close(fd);
    strv_clear(&names);
    free(prefix);
    return fd >= 0;
}

static bool is_running(const struct job_status *status)
{
    return status->stage == JOB_IS_RUNNING || status->stage == JOB_IS_IN_GRACE;
}

/*
 * Updates the status as it waits. It stops waiting once Slurm itself ends the
 * job: a requeue then takes no time from the others, and has to come before
 * Slurm's KILL.
 */
static void wait_for_others(const char *job, struct job_status *status)
{
    int polls = 0;

    while (is_running(status) && others_may_save(job)) {
        usleep(POLL_INTERVAL_MS * 1000);
        if (++polls == POLLS_PER_STATUS)
            log_info("the requeue of job %s waits for its other launches on "
                     "this node to end",
                     job);
        if (polls % POLLS_PER_STATUS == 0)
            job_get_status(status);
    }
    if (polls > 0)
        job_get_status(status);
}

void requeue_finish(struct requeue *requeue, const struct run_state *verdict,
                    bool checkpointed)
{
    const char *job = requeue->plan->slurm.id;
    struct job_status status;

    join_thread(&requeue->check);
    join_thread(&requeue->early);
    if (requeue->requested || !is_responsible(requeue->plan, verdict))
        return;
    if (!get_status_with_retries(&status)) {
        log_error("not requeueing job %s: Slurm does not tell its state", job);
        return;
    }
    if (reason_after_verdict(requeue->plan, status.stage, verdict,
                             checkpointed))
        wait_for_others(job, &status);

    const char *reason = reason_after_verdict(requeue->plan, status.stage,
                                              verdict, checkpointed);
    if (reason)
        request_requeue(requeue, reason);
    else if (checkpointed && status.stage == JOB_IS_RUNNING)
        log_error("not requeueing job %s: %s", job,
                  verdict->signal ? "it was told to stop"
                                  : "not every worker exited 0 after the "
                                    "checkpoint signal");
}

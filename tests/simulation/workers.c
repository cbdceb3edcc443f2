/* A launcher's workers, and what attempt.c would tell the member of them. */
#include <signal.h>

#include "tests/unit/dice.h"
#include "util/exit_codes.h"
#include "world.h"

#define KILL_MS 50
#define STUCK_PATIENCE_MS 5000

static const struct failure *record(struct launcher *launcher, enum blame blame,
                                    bool final)
{
    struct failure *failure = &world.failures[world.failure_count++];

    *failure = (struct failure){launcher, launcher->attempt, blame, final,
                                world.now_ms};
    launcher->workers.failed = true;
    return failure;
}

static void tell(struct launcher *launcher, const struct failure *failure)
{
    bool induced = failure->blame == BLAME_INDUCED;
    struct cause cause = {
        .kind = induced ? CAUSE_SIGNAL : CAUSE_EXIT,
        .blame = failure->blame,
        .at_ms = failure->at_ms - world.now_ms,
        .exit_code = induced ? EXIT_SIGNAL_BASE + SIGTERM : 1,
        .rank = launcher->placement.first_rank,
        .final = failure->final,
        .node = launcher->node_name,
        .line = (int)(failure - world.failures),
    };

    member_worker_failed(launcher->member, &cause, launcher_now(launcher));
    launcher_settle(launcher);
}

static void hold_inquest(void *arg)
{
    struct launcher *launcher = arg;
    const struct failure *failure = launcher->workers.untold;

    launcher->workers.untold = NULL;
    if (failure)
        tell(launcher, failure);
}

static void exit_all(void *arg)
{
    struct launcher *launcher = arg;

    launcher->workers.running = false;
    hold_inquest(launcher);
    member_workers_exited(launcher->member, launcher_now(launcher));
    launcher_settle(launcher);
}

static void end_stop(void *arg)
{
    struct launcher *launcher = arg;
    struct workers *workers = &launcher->workers;
    bool handles_signal = !workers->stuck && dice_one_in(3);

    workers->stopped_count = workers->running ? launcher->worker_count : 0;
    if (workers->running && !handles_signal)
        tell(launcher, record(launcher, BLAME_INDUCED, false));
    if (workers->running)
        exit_all(launcher);
    workers->left_processes = workers->stuck;
    member_workers_stopped(launcher->member, workers->stopped_count,
                           !workers->stuck, launcher_now(launcher));
    launcher_settle(launcher);
}

void workers_start(struct launcher *launcher)
{
    struct workers *workers = &launcher->workers;
    int work_ms = world.scenario->work_ms;

    workers->running = workers->left_processes = true;
    workers->stopping = workers->failed = false;
    workers->stopped_count = 0;
    timer_set(&workers->end,
              world.now_ms + work_ms + dice_between(0, work_ms / 4), exit_all,
              launcher);
}

void workers_stop(struct launcher *launcher)
{
    struct workers *workers = &launcher->workers;

    world_trace("%s stops its workers", launcher->id);
    require(workers->left_processes && !workers->stopping,
            "%s stops workers that it does not have", launcher->id);
    workers->stopping = true;
    timer_set(&workers->end,
              world.now_ms + dice_between(0, world.scenario->stop_ms) +
                  (workers->stuck ? STUCK_PATIENCE_MS : 0),
              end_stop, launcher);
}

void workers_kill(struct launcher *launcher)
{
    struct workers *workers = &launcher->workers;

    require(world.impatient && workers->stopping,
            "%s kills its workers without grace", launcher->id);
    timer_set(&workers->end,
              world.now_ms + (workers->stuck ? STUCK_PATIENCE_MS : KILL_MS),
              end_stop, launcher);
}

void workers_vanish(struct launcher *launcher)
{
    struct workers *workers = &launcher->workers;

    workers->failed |= workers->running;
    workers->running = workers->left_processes = false;
    timer_cancel(&workers->end);
    timer_cancel(&workers->inquest);
}

void workers_fail(struct launcher *launcher, enum blame blame, bool final,
                  int exit_delay_ms)
{
    struct workers *workers = &launcher->workers;

    if (!workers->running || workers->stopping || workers->untold)
        return;
    workers->untold = record(launcher, blame, final);
    timer_set(&workers->inquest, world.now_ms + exit_delay_ms, hold_inquest,
              launcher);
}

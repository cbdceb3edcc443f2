/*
 * Fake workers with their keeper, in the place of launcher/attempt. The workers
 * of one launcher start, fail and stop together. The launcher learns of that
 * through timers that wait while it is frozen. The keeper is a process of its
 * own, so a lease ends on time even then.
 */
#include <signal.h>

#include "src/util/exit_codes.h"
#include "src/wire/timing.h"
#include "tests/simulation/world.h"
#include "tests/support/seeded_random.h"

#define KILL_MS 50
#define NOTICING_MS 500
#define STUCK_TIMEOUT_MS 5000
#define BAD_RANK_LIFE_MS 500

bool failure_is_true(const struct sim_failure *failure)
{
    return failure->blame != BLAME_STOPPED_BY_US && !failure->from_loss;
}

static const struct sim_failure *record_failure(struct sim_launcher *launcher,
                                                enum blame blame, bool final)
{
    struct sim_failure *failure = &world.failures[world.failure_count++];

    *failure = (struct sim_failure){launcher, launcher->attempt, blame, final,
                                    .at_ms = world.now_ms};
    launcher->workers.failed = true;
    return failure;
}

static void report_failure(struct sim_launcher *launcher,
                           const struct sim_failure *failure)
{
    bool stopped_by_us = failure->blame == BLAME_STOPPED_BY_US;
    struct cause cause = {
        .kind = stopped_by_us ? CAUSE_SIGNAL : CAUSE_EXIT,
        .blame = failure->blame,
        .age_ms = world.now_ms - failure->at_ms,
        .exit_code = stopped_by_us ? EXIT_SIGNAL_BASE + SIGTERM : 1,
        .signal = !stopped_by_us             ? 0
                  : launcher->workers.reaped ? SIGKILL
                                             : SIGTERM,
        .rank = launcher->placement.first_rank,
        .final = failure->final,
        .node_is_unfit = failure->node_is_unfit,
        .node = launcher->node_name,
        .line = (int)(failure - world.failures),
    };

    member_io_worker_failed(launcher->io, &cause);
}

static void analyze_exit(void *arg)
{
    struct sim_launcher *launcher = arg;
    const struct sim_failure *failure = launcher->workers.unreported;

    launcher->workers.unreported = NULL;
    if (failure)
        report_failure(launcher, failure);
}

static void exit_all(void *arg)
{
    struct sim_launcher *launcher = arg;

    launcher->workers.running = false;
    launcher->attempt->succeeded += !launcher->workers.failed;
    analyze_exit(launcher);
    shards_workers_exited(launcher);
    member_io_workers_exited(launcher->io);
}

static void end_stop(void *arg)
{
    struct sim_launcher *launcher = arg;
    struct sim_workers *workers = &launcher->workers;
    bool handles_signal =
        !workers->stuck && !workers->reaped && seeded_one_in(3);
    int count = workers->running ? launcher->worker_count : 0;

    launcher->attempt->stopped_workers += count;
    if (workers->running && !handles_signal)
        report_failure(launcher,
                       record_failure(launcher, BLAME_STOPPED_BY_US, false));
    if (workers->running)
        exit_all(launcher);
    sim_timer_cancel(&workers->end);
    sim_timer_cancel(&workers->lease);
    shards_stop(launcher);
    workers->left_processes = workers->stuck;
    member_io_workers_stopped(launcher->io, count, !workers->stuck);
}

void workers_exit_after(struct sim_launcher *launcher, int delay_ms)
{
    sim_timer_set(&launcher->workers.end, world.now_ms + delay_ms, exit_all,
                  launcher);
}

/* A short lack that begins after the launcher is ready goes unnoticed. */
static bool lacks_descriptors_for_good(const struct sim_launcher *launcher)
{
    return launcher->process.no_descriptors_until_ms - world.now_ms >
           scenario_join_timeout_ms(world.scenario);
}

static void fail_to_start(struct sim_launcher *launcher)
{
    workers_fail(launcher, BLAME_ROOT_CAUSE, true, 0);
    world.failures[world.failure_count - 1].node_is_unfit = true;
}

void workers_apply_lasting_faults(struct sim_launcher *launcher)
{
    /* With --shards it is the commands that fail, and the workers live on. */
    if (world.scenario->shards)
        return;
    if (world.sick_nodes[launcher->node] == SICKNESS_WORKERS_FAIL)
        workers_fail(launcher, BLAME_ROOT_CAUSE, false,
                     world.sick_worker_life_ms);
    else if (world.now_ms < world.bad_rank_until_ms &&
             launcher->placement.first_rank == 0)
        workers_fail(launcher, BLAME_ROOT_CAUSE, false, BAD_RANK_LIFE_MS);
}

void workers_start(struct sim_launcher *launcher)
{
    struct sim_workers *workers = &launcher->workers;
    int work_ms = world.scenario->work_ms;

    workers->running = workers->left_processes = true;
    workers->stopping = workers->failed = workers->reaped = false;
    workers->end.owner = workers->analysis.owner = &launcher->process;
    if (world.scenario->shards)
        shards_start(launcher);
    else
        workers_exit_after(launcher, work_ms + seeded_between(0, work_ms / 4));
    if (world.scenario->has_straggler)
        stragglers_start_reports(launcher);
    if (world.sick_nodes[launcher->node] == SICKNESS_NO_PROGRAM ||
        lacks_descriptors_for_good(launcher))
        fail_to_start(launcher);
    workers_apply_lasting_faults(launcher);
}

void workers_stop(struct sim_launcher *launcher)
{
    struct sim_workers *workers = &launcher->workers;

    world_trace("%s stops its workers", launcher->id);
    require(workers->left_processes && !workers->stopping,
            "%s stops workers that it does not have", launcher->id);
    workers->stopping = true;
    if (workers->reaped)
        return;
    sim_timer_set(&workers->end,
                  world.now_ms + seeded_between(0, world.scenario->stop_ms) +
                      (workers->stuck ? STUCK_TIMEOUT_MS : 0),
                  end_stop, launcher);
}

/* Workers that are in a collective with the lost ones may fail too. */
static void fail_peers(const struct sim_launcher *lost)
{
    if (world.scenario->shards || !lost->workers.running ||
        lost->workers.reaped || seeded_one_in(2))
        return;
    for (EACH_LAUNCHER(peer)) {
        int known = world.failure_count;

        if (peer != lost && peer->attempt == lost->attempt && seeded_one_in(2))
            workers_fail(peer, BLAME_PEER_ERROR, false,
                         seeded_between(0, NOTICING_MS));
        if (world.failure_count > known)
            world.failures[known].from_loss = true;
    }
}

static void reap(struct sim_launcher *launcher)
{
    struct sim_workers *workers = &launcher->workers;

    if (!workers->reaped)
        sim_timer_set(&workers->end,
                      world.now_ms +
                          (workers->stuck ? STUCK_TIMEOUT_MS : KILL_MS),
                      end_stop, launcher);
    fail_peers(launcher);
    workers->reaped = true;
}

void workers_kill(struct sim_launcher *launcher)
{
    const struct scenario *scenario = world.scenario;
    bool may_be_fenced = scenario_tolerates_node_loss(scenario) &&
                         (!scenario->survivable || world.loss_until_ms ||
                          world.ended_by_signal || world.unrecoverable);

    require(launcher->workers.stopping &&
                (world.force_quit || may_be_fenced || world.success_sent),
            "%s kills its workers without grace", launcher->id);
    reap(launcher);
}

static void end_lease(void *arg)
{
    struct sim_launcher *launcher = arg;

    world_trace("the keeper of %s kills its workers", launcher->id);
    world.keeper_kills += process_is_frozen(&launcher->process);
    reap(launcher);
}

void workers_lease(struct sim_launcher *launcher, int64_t left_ms)
{
    sim_timer_set(&launcher->workers.lease,
                  world.now_ms + MAX(left_ms, 0) + FENCE_MARGIN_MS / 2,
                  end_lease, launcher);
}

void workers_clear(struct sim_launcher *launcher)
{
    struct sim_workers *workers = &launcher->workers;

    fail_peers(launcher);
    workers->running = workers->left_processes = false;
    sim_timer_cancel(&workers->lease);
    sim_timer_cancel(&workers->end);
    sim_timer_cancel(&workers->analysis);
    sim_timer_cancel(&launcher->report);
    shards_stop(launcher);
}

void workers_fail(struct sim_launcher *launcher, enum blame blame, bool final,
                  int exit_delay_ms)
{
    struct sim_workers *workers = &launcher->workers;

    if (!workers->running || workers->stopping || workers->reaped ||
        workers->unreported)
        return;
    workers->unreported = record_failure(launcher, blame, final);
    sim_timer_set(&workers->analysis, world.now_ms + exit_delay_ms,
                  analyze_exit, launcher);
}

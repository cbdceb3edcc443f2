/*
 * A fake of the launcher's half of --shards, and the rules for shards. The
 * queue is the coordinator's real service. Each worker asks for a shard, runs
 * it, reports the result and asks again, until the queue says that it is over.
 *
 * A broken shard fails every time. A flaky one fails once, and so must succeed
 * on its retry. A shard may run again after it has succeeded, but only if the
 * launcher that knew of the success is gone.
 */
#include <stdio.h>

#include "tests/simulation/world.h"
#include "tests/support/seeded_random.h"

#define NO_SHARD (-1)
#define RETRIES 1
#define FLAKY_ONE_IN 8
#define WORKER_EXIT_MAX_MS 100

static uint64_t bit(int shard)
{
    return 1ULL << shard;
}

/* The broken shards are the first, so that they fail before most faults. */
static bool is_broken(int shard)
{
    return shard < world.scenario->broken_shards;
}

static bool has_live_workers(const struct sim_launcher *launcher)
{
    return launcher->workers.running && !launcher->workers.reaped;
}

static void send_op(const struct sim_launcher *launcher,
                    struct shard_message body)
{
    body.attempt = launcher->attempt->number;
    member_io_send(launcher->io,
                   &(struct message){.type = MESSAGE_SHARD, .shard = body});
}

static int rank_of(const struct sim_shard_worker *worker)
{
    return worker->launcher->placement.first_rank +
           (int)(worker - worker->launcher->shards.workers);
}

/* Says which shard the worker holds, or that it wants one. */
static void send_worker_state(const struct sim_shard_worker *worker)
{
    send_op(worker->launcher,
            (struct shard_message){.op = worker->shard == NO_SHARD ? SHARD_WANT
                                                                   : SHARD_HOLD,
                                   .rank = rank_of(worker),
                                   .shard = MAX(worker->shard, 0)});
}

static void sync_with_queue(struct sim_launcher *launcher)
{
    struct sim_shards *shards = &launcher->shards;
    char bitmap[MAX_SHARDS / 4 + 1];

    for (size_t byte = 0; byte < MAX_SHARDS / 8; byte++)
        snprintf(bitmap + 2 * byte, 3, "%02x",
                 (uint8_t)(shards->finished >> 8 * byte));
    shards->needs_sync = false;
    send_op(launcher, (struct shard_message){.op = SHARD_BEGIN,
                                             .sync_id = ++shards->sync_id,
                                             .count = world.scenario->shards});
    send_op(launcher,
            (struct shard_message){.op = SHARD_FINISHED, .text = bitmap});
    for (int i = 0; i < launcher->worker_count && !shards->over; i++)
        send_worker_state(&shards->workers[i]);
    send_op(launcher, (struct shard_message){.op = SHARD_READY});
}

void shards_start(struct sim_launcher *launcher)
{
    struct sim_shards *shards = &launcher->shards;

    shards->active = true;
    shards->over = shards->failed = false;
    shards->sync_id = 0;
    for (int i = 0; i < launcher->worker_count; i++)
        shards->workers[i] = (struct sim_shard_worker){
            launcher, NO_SHARD, .timer.owner = &launcher->process};
    sync_with_queue(launcher);
}

void shards_stop(struct sim_launcher *launcher)
{
    launcher->shards.active = false;
    for (int i = 0; i < launcher->worker_count; i++)
        sim_timer_cancel(&launcher->shards.workers[i].timer);
}

static void report_result(struct sim_shard_worker *worker,
                          struct shard_message result)
{
    result.shard = worker->shard;
    if (result.op == SHARD_DONE) {
        worker->launcher->shards.finished |= bit(worker->shard);
        world.finished_shards |= bit(worker->shard);
    }
    worker->shard = NO_SHARD;
    send_op(worker->launcher, result);
    send_worker_state(worker);
}

static bool is_on_bad_node(const struct sim_shard_worker *worker)
{
    return world.sick_nodes[worker->launcher->node] == SICKNESS_WORKERS_FAIL;
}

static void shard_ended_cb(void *arg)
{
    struct sim_shard_worker *worker = arg;
    int *failures = &world.shard_failures[worker->shard];

    if (!has_live_workers(worker->launcher) ||
        worker->launcher->workers.stopping)
        return;
    if (!is_on_bad_node(worker) && !is_broken(worker->shard) &&
        (*failures > 0 || !seeded_one_in(FLAKY_ONE_IN))) {
        report_result(worker, (struct shard_message){.op = SHARD_DONE,
                                                     .rank = rank_of(worker)});
        return;
    }
    /* A bad node's failures say nothing about the shard, and cost no retry. */
    *failures += !is_on_bad_node(worker);
    report_result(worker, (struct shard_message){.op = SHARD_FAILED,
                                                 .rank = rank_of(worker),
                                                 .retries = RETRIES,
                                                 .exit_code = EXIT_SHARD_FAILED,
                                                 .text = "it has failed"});
}

static void check_grant(const struct sim_shard_worker *worker, int shard)
{
    const struct sim_launcher *launcher = worker->launcher;

    require(worker->shard == NO_SHARD, "%s gets a shard for a busy worker",
            launcher->id);
    for (EACH_LAUNCHER(peer)) {
        if (peer->run_instance != launcher->run_instance ||
            !has_live_workers(peer))
            continue;
        require(!(peer->shards.finished & bit(shard)),
                "%s gets shard %d, which %s knows to be finished", launcher->id,
                shard, peer->id);
        for (int i = 0; i < peer->worker_count; i++)
            require(peer->shards.workers[i].shard != shard,
                    "%s gets shard %d while %s runs it", launcher->id, shard,
                    peer->id);
    }
    require(world.disturbed || world.attempt_count > 1 ||
                world.shard_failures[shard] <= 2 * RETRIES + 1,
            "shard %d is retried too often", shard);
}

static void run_shard(struct sim_shard_worker *worker, int shard)
{
    const struct scenario *scenario = world.scenario;
    /* With this mean time, the whole queue takes about work_ms. */
    int mean_ms =
        scenario->work_ms /
        MAX(scenario->shards / (scenario->nodes * scenario->tasks), 1);
    bool is_repeat = world.finished_shards & bit(shard);

    check_grant(worker, shard);
    worker->shard = shard;
    world.repeated_shards += is_repeat;
    if (is_repeat && scenario->shard_dir)
        report_result(
            worker, (struct shard_message){.op = SHARD_DONE, .rank = NO_RANK});
    else
        sim_timer_set(&worker->timer,
                      world.now_ms + (is_on_bad_node(worker)
                                          ? world.sick_worker_life_ms
                                          : seeded_between(0, 2 * mean_ms)),
                      shard_ended_cb, worker);
}

static void check_end(const struct shard_message *end)
{
    const struct scenario *scenario = world.scenario;

    require(end->failed == scenario->broken_shards &&
                end->done == scenario->shards - scenario->broken_shards,
            "the queue ends with %d shards done and %d failed", end->done,
            end->failed);
    for (int shard = 0; shard < scenario->shards; shard++)
        require(is_broken(shard) ? world.shard_failures[shard] > RETRIES
                                 : (world.finished_shards & bit(shard)) != 0,
                "the queue ends before shard %d has", shard);
}

void shards_check_success(const struct sim_launcher *launcher)
{
    for (int shard = 0; shard < world.scenario->shards; shard++)
        require(world.finished_shards & bit(shard),
                "%s exits 0, but shard %d has not succeeded", launcher->id,
                shard);
}

/* A coordinator that rebuilds the run would not know that shards had failed. */
static void repeat_failure(const struct sim_launcher *launcher)
{
    struct cause cause =
        cause_of_run(CAUSE_EXIT, launcher->node_name, "shards failed", 0);

    cause.exit_code = EXIT_SHARD_FAILED;
    if (launcher->shards.failed)
        member_io_worker_failed(launcher->io, &cause);
}

static void handle_op(struct sim_launcher *launcher,
                      const struct shard_message *body)
{
    struct sim_shards *shards = &launcher->shards;
    int index = body->rank - launcher->placement.first_rank;

    if (body->op == SHARD_OVER) {
        check_end(body);
        shards->over = true;
        shards->failed = body->failed > 0;
        launcher->attempt->ended_with_failed_shards |= shards->failed;
        workers_exit_after(launcher, seeded_between(0, WORKER_EXIT_MAX_MS));
    } else if (body->op != SHARD_GRANT && body->op != SHARD_CANCEL) {
        return;
    } else if (index < 0 || index >= launcher->worker_count) {
        require(false, "%s gets a shard for rank %d", launcher->id, body->rank);
    } else if (body->op == SHARD_GRANT) {
        run_shard(&shards->workers[index], body->shard);
    } else if (shards->workers[index].shard == body->shard) {
        sim_timer_cancel(&shards->workers[index].timer);
        shards->workers[index].shard = NO_SHARD;
        send_worker_state(&shards->workers[index]);
    }
}

void shards_receive(struct sim_launcher *launcher,
                    const struct message *message)
{
    struct sim_shards *shards = &launcher->shards;

    if (!shards->active)
        return;
    if (!message) {
        shards->needs_sync = true;
    } else if (message->type == MESSAGE_RUN_STATE) {
        const struct run_state *state = &message->run_state;

        if (shards->needs_sync && state->phase >= PHASE_RUNNING &&
            state->attempt == launcher->attempt->number)
            sync_with_queue(launcher);
        if (state->phase == PHASE_STARTING)
            repeat_failure(launcher);
    } else if (message->type == MESSAGE_SHARD && !shards->over &&
               message->shard.attempt == launcher->attempt->number &&
               message->shard.sync_id == shards->sync_id &&
               has_live_workers(launcher) && !launcher->workers.stopping) {
        handle_op(launcher, &message->shard);
    }
}

void shards_workers_exited(const struct sim_launcher *launcher)
{
    if (launcher->placement.members == 1)
        repeat_failure(launcher);
}

/*
 * There are never two worlds: a launcher may start its workers only if no
 * process of another attempt is left, on any node. That holds between the
 * attempts of one run, and also between a run and one that fresh launchers
 * begin at its endpoint.
 *
 * Fresh launchers cannot know of a run that does not reach them. So they are
 * excused if, as they began their run, every survivor of the old one had lately
 * been cut off from the endpoint or stopped. "Lately" is recovery_ms, which a
 * survivor needs to notice that an outage is over, and which is longer than the
 * time for which a fresh launcher waits for a call.
 */
#include "src/util/str.h"
#include "tests/simulation/world.h"

static bool could_call(const struct sim_process *from,
                       const struct sim_process *to)
{
    int64_t since_ms = MAX(world.now_ms - recovery_ms(world.scenario), 0);

    for (int i = 0; i < world.partition_count; i++) {
        const struct partition *partition = &world.partitions[i];

        if (partition->until_ms > since_ms &&
            ((partition->from[from->node] && partition->to[to->node]) ||
             (partition->from[to->node] && partition->to[from->node])))
            return false;
    }
    return from->frozen_until_ms <= since_ms && to->frozen_until_ms <= since_ms;
}

static const struct sim_launcher *find_caller(const struct sim_process *to)
{
    for (EACH_LAUNCHER(launcher))
        if (launcher_is_in_run(launcher) && !launcher->has_verdict &&
            could_call(&launcher->process, to))
            return launcher;
    return NULL;
}

int run_instance_of(const char *run_instance_id)
{
    for (size_t i = 0; i < world.run_instance_ids.count; i++)
        if (streq(world.run_instance_ids.items[i], run_instance_id))
            return (int)i + 1;
    strv_push(&world.run_instance_ids, run_instance_id);

    int run_instance = (int)world.run_instance_ids.count;
    require(run_instance < MAX_RUN_INSTANCES, "runs are begun for ever");
    if (run_instance < MAX_RUN_INSTANCES)
        world.unheeded_survivors[run_instance] = find_caller(current_process);
    return run_instance;
}

static bool has_live_processes(const struct sim_launcher *launcher)
{
    const struct sim_workers *workers = &launcher->workers;

    /* Nothing can be done about a lost node's process that outlives SIGKILL. */
    if (workers->stuck && !workers->running && launcher->outage_until_ms &&
        scenario_tolerates_node_loss(world.scenario))
        return false;
    return workers->left_processes && !workers->reaped;
}

/*
 * The old run may have been fenced at first, so either of the two may be last.
 */
static void check_two_runs(const struct sim_launcher *launcher,
                           const struct sim_launcher *peer)
{
    int older = MIN(launcher->run_instance, peer->run_instance);
    int newer = MAX(launcher->run_instance, peer->run_instance);
    const struct sim_launcher *survivor = world.unheeded_survivors[newer];

    if (survivor)
        require(survivor->run_instance != older,
                "two worlds: %s starts workers beside another run's on %s, "
                "although %s could reach the endpoint",
                launcher->id, peer->id, survivor->id);
}

void check_one_world(const struct sim_launcher *launcher,
                     const struct sim_attempt *attempt)
{
    for (EACH_LAUNCHER(peer)) {
        if (!has_live_processes(peer))
            continue;
        if (peer->run_instance != launcher->run_instance)
            check_two_runs(launcher, peer);
        else
            require(peer->attempt == attempt,
                    "%s starts attempt %d while %s has processes of attempt %d",
                    launcher->id, attempt->number, peer->id,
                    peer->attempt->number);
    }
}

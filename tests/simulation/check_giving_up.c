/*
 * Spares, MIN:MAX and shards only add: such a run must finish its work unless
 * something that truly happened excuses it, and so must each of its launchers.
 * survivable.c judges the outages and losses, and this file the failures.
 */
#include "src/util/clock.h"
#include "src/util/exit_codes.h"
#include "tests/simulation/world.h"

/* A newcomer has found an undisturbed run after this time. */
#define JOINING_MS 10000

/* Whether the run could surely have gone on without its sick nodes. */
static bool had_replacement(const struct sim_failure *failure, int needed)
{
    int tasks[DAEMON_NODE] = {0}, nodes = 0;

    for (EACH_LAUNCHER(launcher))
        if (launcher->run_instance == failure->attempt->run_instance &&
            launcher->joined_attempt <= failure->attempt->number &&
            launcher->outage_until_ms <= failure->at_ms &&
            !node_has_lost_a_task(launcher) &&
            !world.sick_nodes[launcher->node])
            nodes += ++tasks[launcher->node] == world.scenario->tasks;
    return scenario_is_elastic(world.scenario) && nodes >= needed;
}

/*
 * A node that always fails must be replaced by the last restart at the latest.
 */
static bool should_have_been_avoided(const struct sim_failure *last)
{
    const struct sim_failure *first = NULL;
    /* One failure is a reason to use a spare, but not to shrink the world. */
    int needed = world.scenario->max_restarts > 1 ? world.scenario->min_nodes
                                                  : world.scenario->max_nodes;

    for (int i = 0; i < world.failure_count; i++) {
        const struct sim_failure *failure = &world.failures[i];

        if (!failure_is_true(failure))
            continue;
        if (failure->launcher->node != last->launcher->node)
            return false;
        first = first ? first : failure;
    }
    return first && world.scenario->max_restarts > 0 && !world.disturbed &&
           world.sick_nodes[last->launcher->node] &&
           had_replacement(first, needed);
}

bool run_had_to_fail(void)
{
    bool failed = false, stuck = false;

    for (int i = 0; i < world.failure_count; i++) {
        const struct sim_failure *failure = &world.failures[i];

        if (!failure_is_true(failure))
            continue;
        failed = true;
        if (failure->node_is_unfit
                ? !had_replacement(failure, world.scenario->min_nodes)
                : failure->final || (failure->attempt->restarts ==
                                         world.scenario->max_restarts &&
                                     !should_have_been_avoided(failure)))
            return true;
    }
    for (EACH_LAUNCHER(peer))
        stuck |= peer->workers.stuck;
    return stuck && (failed || scenario_tolerates_node_loss(world.scenario));
}

static bool was_there_in_time(const struct sim_launcher *launcher)
{
    return launcher->started_ms + JOINING_MS <= world.verdict_ms;
}

/* A newcomer knows only the endpoint, where somebody must tell it the way. */
static bool could_find_run(const struct sim_launcher *newcomer)
{
    bool endpoint_answers = world.scenario->daemon;

    if (scenario_is_slurm_step(world.scenario) && world.disturbed)
        return false;
    /* A run of fixed size takes in no new node, even if it has --shards. */
    if (!scenario_is_elastic(world.scenario))
        return false;
    /* A run takes in only so many nodes for which it has no use. */
    if (newcomer->verdict.run_state.cause.kind == CAUSE_REFUSED &&
        world.node_count > world.scenario->max_nodes + world.scenario->spares)
        return false;
    for (EACH_LAUNCHER(launcher))
        endpoint_answers |= launcher->owns_endpoint && launcher->run_instance &&
                            !node_has_lost_a_task(launcher) &&
                            was_there_in_time(launcher);
    return endpoint_answers && was_there_in_time(newcomer);
}

/*
 * Those who have the verdict exit, and can tell nobody else. A daemon's outage
 * keeps no working launcher from the verdict of its substitute.
 */
static bool may_have_missed_verdict(const struct sim_launcher *launcher)
{
    return world.trouble.until_ms >= world.verdict_ms &&
           (world.trouble.hits_nodes || !world.verdict_from ||
            !launcher->run_instance ||
            launcher->run_state_seen.run_state.standby);
}

/* While it was away, a launcher that it had not been told of took over. */
static bool has_lost_track(const struct sim_launcher *launcher)
{
    return !world.scenario->daemon && launcher->run_instance &&
           launcher->outage_until_ms && world.verdict_from &&
           !launcher->is_candidate[world.verdict_from->index];
}

static void check_launcher(const struct sim_launcher *launcher)
{
    const struct cause *cause = &launcher->verdict.run_state.cause;

    if (cause->exit_code != EXIT_NO_RUN || node_has_lost_a_task(launcher) ||
        may_have_missed_verdict(launcher) || has_lost_track(launcher))
        return;
    if (!launcher->run_instance)
        require(!could_find_run(launcher), "%s is locked out of the run: %s",
                launcher->id, cause->message);
    else
        require(launcher->run_instance != judged_run_instance(),
                "%s gives up on a run that goes on: %s", launcher->id,
                cause->message);
}

static const char *describe_ending(void)
{
    for (EACH_LAUNCHER(launcher)) {
        const struct run_state *verdict = &launcher->verdict.run_state;

        if (!launcher->finished || node_has_lost_a_task(launcher))
            continue;
        if (verdict->signal)
            return "a signal to another launcher";
        if (verdict->cause.kind != CAUSE_NONE)
            return verdict->cause.message ? verdict->cause.message
                                          : "a worker's failure";
    }
    return "no launcher says why";
}

/* No node counts as lost when all are signalled, in whichever order. */
static void check_cancellation(void)
{
    for (EACH_LAUNCHER(launcher)) {
        const struct run_state *verdict = &launcher->verdict.run_state;

        if (launcher->finished_ms >= world.cancelled_ms &&
            launcher->run_instance == judged_run_instance() &&
            !launcher->crashed)
            require(verdict->cause.exit_code != EXIT_NO_RUN,
                    "%s takes a signal to all for a loss: %s", launcher->id,
                    verdict->cause.message);
    }
}

/* Launchers that know that shards have failed for good wait for no one. */
static bool may_have_lost_verdict_on_shards(void)
{
    for (int i = 0; i < world.attempt_count; i++)
        if (world.attempts[i]->ended_with_failed_shards)
            return !world.work_is_done && world.coordinator_died;
    return false;
}

void check_giving_up(void)
{
    if (!scenario_tolerates_node_loss(world.scenario))
        return;
    if (run_had_to_fail() || may_have_lost_verdict_on_shards())
        excuse_run(EXCUSE_FAILURE);
    else if (world.cancelled_while_steady)
        check_cancellation();
    if (world.excuse)
        return;
    require(world.work_is_done, "the run gives up without need: %s",
            describe_ending());
    for (EACH_LAUNCHER(launcher))
        if (launcher->finished && world.verdict_ms != NEVER)
            check_launcher(launcher);
}

/*
 * Decides which losses a run must survive. The rules are written out again here
 * and share no code with the coordinator, so that a mistake there cannot excuse
 * itself. Where the answer depends on a race, the run need not survive.
 */
#include "tests/simulation/world.h"

/* In this time an attempt and its failover candidates are known to all. */
#define PROPAGATION_MS 1000

static const struct sim_attempt *current_attempt(void)
{
    return world.attempt_count ? world.attempts[world.attempt_count - 1] : NULL;
}

/* Every worker of the attempt runs, and nothing is under way to stop them. */
static bool run_is_steady(void)
{
    const struct sim_attempt *attempt = current_attempt();

    if (!attempt || attempt->started < attempt->members ||
        attempt_has_straggler(attempt) ||
        world.now_ms < attempt->last_start_ms + PROPAGATION_MS)
        return false;
    for (EACH_LAUNCHER(launcher)) {
        const struct sim_workers *workers = &launcher->workers;

        /* A launcher that has yet to join could make the run grow. */
        if (!attempt->parts[launcher->index].started) {
            if (!launcher->finished && !launcher->crashed &&
                !launcher->run_state_seen.run_state.standby)
                return false;
        } else if (!workers->running || workers->stopping || workers->failed ||
                   workers->stuck || launcher->shards.over) {
            return false;
        }
    }
    return true;
}

static int count_whole_nodes(const bool *gone)
{
    int tasks[DAEMON_NODE] = {0}, count = 0;

    for (EACH_LAUNCHER(launcher))
        if (!gone[launcher->node] && launcher->io && !launcher->finished &&
            !launcher->may_be_dropped)
            count += ++tasks[launcher->node] == world.scenario->tasks;
    return count;
}

static bool would_grow(void)
{
    const bool none[DAEMON_NODE] = {0};

    return current_attempt()->nodes <
           MIN(count_whole_nodes(none), world.scenario->max_nodes);
}

bool run_can_lose(const bool *nodes, bool by_signal)
{
    const struct sim_attempt *attempt = current_attempt();
    int votes = 0;
    bool with_tie_breaker = false, coordinator_goes = false,
         has_candidate = false;

    if (!scenario_tolerates_node_loss(world.scenario) || !run_is_steady() ||
        would_grow() ||
        count_whole_nodes(nodes) <
            (world.scenario->shards ? 1 : world.scenario->min_nodes))
        return false;
    for (EACH_LAUNCHER(launcher)) {
        const struct placement *own =
            &attempt->parts[launcher->index].placement;

        coordinator_goes |=
            nodes[launcher->node] && launcher_has_server(launcher);
        if (!attempt->parts[launcher->index].started || nodes[launcher->node])
            continue;
        votes++;
        with_tie_breaker |= own->index == 0;
        has_candidate |= own->group_rank < MAX_FAILOVER_CANDIDATES;
    }
    /* A signal ends a run of fixed size, even one with --shards. */
    if (by_signal)
        return !coordinator_goes && scenario_is_elastic(world.scenario);
    /* A daemon that hears no member counts none as lost. */
    if (world.scenario->daemon)
        return votes > 0;
    return (has_candidate || !coordinator_goes) &&
           (2 * votes > attempt->members ||
            (2 * votes == attempt->members && with_tie_breaker));
}

bool run_can_lose_daemon(void)
{
    return run_is_steady() && !would_grow() &&
           (current_attempt()->nodes > 1 ||
            !scenario_tolerates_node_loss(world.scenario));
}

/*
 * Restarts a run to take in nodes that have joined or come back since the
 * attempt began. Nodes tend to come in groups, so the workers run on until the
 * run could be full, or until last_call_timeout has passed since the first
 * came.
 */
#include "src/coordinator/internal.h"

/*
 * Planning counts every node, so one tick plans for all who came since the
 * last.
 */
void growth_note_newcomer(struct coordinator *coord)
{
    coord->has_newcomers = true;
    coordinator_wake_at(coord, coord->now_ms);
}

/* A run of independent workers may have lost nodes since its ranks were set. */
static int count_working_nodes(const struct coordinator *coord)
{
    int count = 0;

    if (!coord->policy.independent_workers)
        return coord->roster.members->placement.group_world_size;
    for (EACH_NODE(node, &coord->roster))
        count += node->position != NO_POSITION;
    return count;
}

void growth_plan(struct coordinator *coord)
{
    if (coord->phase != PHASE_RUNNING || !coord->policy.tolerates_node_loss ||
        coordinator_is_substitute(coord))
        return;
    /* A restart for a node that then fails its checks would gain nothing. */
    if (coord->policy.checks_before_start && health_is_awaited(coord))
        return;

    int possible =
        MIN(nodes_count_usable(coord, false), coord->roster.max_nodes);
    if (possible <= count_working_nodes(coord))
        coord->growth_deadline_ms = NEVER;
    else if (possible == coord->roster.max_nodes)
        coord->growth_deadline_ms = coord->now_ms;
    else
        coord->growth_deadline_ms =
            MIN(coord->growth_deadline_ms,
                coord->now_ms + coord->policy.last_call_ms);
    coordinator_wake_at(coord, coord->growth_deadline_ms);
}

void growth_tick(struct coordinator *coord)
{
    if (coord->now_ms < coord->growth_deadline_ms) {
        coordinator_wake_at(coord, coord->growth_deadline_ms);
        return;
    }
    /* The new nodes may have gone again while we waited. */
    growth_plan(coord);
    if (coord->growth_deadline_ms != NEVER &&
        coordinator_may_replace_node(coord)) {
        coord->current.restart_requested = true;
        coordinator_notify(coord, false,
                           "restarting the workers, to take in new nodes");
        coordinator_stop_attempt(coord, "new nodes have joined");
    }
    coord->growth_deadline_ms = NEVER;
}

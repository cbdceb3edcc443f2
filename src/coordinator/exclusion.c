/*
 * Keeps a bad node out of the next attempts, so that a spare takes its place or
 * the run goes on with fewer. The node stays a member, and gets the verdict.
 *
 * A node on which attempts keep failing is only a suspect, since the fault may
 * be its rank's. For example, rank 0 cannot save a checkpoint. We exclude its
 * node, rank 0 then fails on the next one, and that clears the first.
 */
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/util/xalloc.h"

#define FAILURES_TO_EXCLUDE 2

/* Returns whether this attempt's failure is the fault of a rank, not a node. */
static bool follows_rank(struct coordinator *coord)
{
    struct exclusion *last = &coord->exclusion;
    int rank = coord->current.cause.rank;

    if (rank == NO_RANK || rank != last->rank)
        return false;
    if (!last->node_key)
        return true;

    struct roster_node *node = roster_find_node(&coord->roster, last->node_key);
    if (node && streq(node->key, coord->current.culprit))
        return false;
    if (node && node->excluded) {
        node->excluded = false;
        coordinator_notify(
            coord, false,
            "%s is used again: rank %d has failed on another node too",
            node->name, rank);
        bad_nodes_withdraw(coord, node->name, NODE_FAULT_FAILURES);
    }
    free(last->node_key);
    last->node_key = NULL;
    return true;
}

/* The last failure of a run may clear a node too, which matters for the record.
 */
void exclusion_note_last_failure(struct coordinator *coord)
{
    const struct exclusion *last = &coord->exclusion;
    const struct roster_node *node =
        last->node_key ? roster_find_node(&coord->roster, last->node_key)
                       : NULL;

    if (node && last->rank != NO_RANK &&
        last->rank == coord->current.cause.rank &&
        !streq(node->key, coord->current.culprit))
        bad_nodes_withdraw(coord, node->name, NODE_FAULT_FAILURES);
}

/*
 * Counts the ranks that have raised the attempt's exception. If most have, on
 * more than one node, the fault is the script's and no node is to blame.
 */
void exclusion_count_failed_ranks(struct coordinator *coord)
{
    struct cause *cause = &coord->current.cause;
    unsigned error_id = cause_error_id(cause);
    bool on_other_node = false;

    /* A node that is lost during a hold must not change the count. */
    if (!error_id || coord->current.is_held)
        return;
    cause->failed_ranks = 0;
    for (EACH_ACTIVE_MEMBER(member, &coord->roster)) {
        cause->world_size = member->placement.world_size;
        if (member->error_id != error_id)
            continue;
        cause->failed_ranks += member->failed_ranks;
        on_other_node |= !streq(member->node->key, coord->current.culprit);
    }
    if (on_other_node && cause_is_on_most_ranks(cause)) {
        free(coord->current.culprit);
        coord->current.culprit = NULL;
    }
}

static bool fails_on_most_nodes(const struct coordinator *coord)
{
    int working = 0, failed = 0;

    for (EACH_NODE(node, &coord->roster)) {
        working += node->position != NO_POSITION;
        failed += node->has_failed;
    }
    return failed > 1 && 2 * failed > working;
}

/*
 * A spare costs nothing, so the last restart uses one after a single failure.
 */
static bool should_exclude(const struct coordinator *coord,
                           const struct roster_node *node)
{
    if (node->excluded || node->failures == 0)
        return false;

    int usable = nodes_count_usable(coord, false);
    if (node->failures >= FAILURES_TO_EXCLUDE)
        return usable > coord->roster.min_nodes;
    return coord->restarts == coord->policy.max_restarts &&
           usable > coord->roster.max_nodes && nodes_have_healthy_spare(coord);
}

static void announce_exclusion(struct coordinator *coord,
                               const struct roster_node *node)
{
    char *reason =
        node->failures == 1
            ? xstrdup("the attempt failed there, and this is the last restart")
            : xasprintf("%d attempts in a row failed there", node->failures);

    coordinator_notify(coord, true, "%s is set aside: %s", node->name, reason);
    coordinator_note_bad_node(coord, node->name, NODE_FAULT_FAILURES, reason,
                              NODE_SET_ASIDE);
    free(reason);
}

/* Counts this attempt's failure against the node on which it began. */
void exclusion_count_failure(struct coordinator *coord)
{
    const struct attempt_state *current = &coord->current;
    /* What fails on most nodes at once is no fault of the first of them. */
    bool is_widespread = fails_on_most_nodes(coord);
    bool blames_node = !follows_rank(coord) && !is_widespread;

    for (EACH_NODE(node, &coord->roster)) {
        node->failures = blames_node && streq(node->key, current->culprit)
                             ? node->failures + 1
                             : 0;
        if (!should_exclude(coord, node))
            continue;
        node->excluded = true;
        free(coord->exclusion.node_key);
        coord->exclusion =
            (struct exclusion){xstrdup(node->key), current->cause.rank};
        announce_exclusion(coord, node);
    }
}

/*
 * The node cannot run the job at all, as when it lacks the program. If the
 * others are enough, replacing it uses no restart. Otherwise the run ends.
 */
void exclusion_mark_unfit(struct coordinator *coord, struct roster_node *node)
{
    node->unfit = node->excluded = true;
    coord->current.replaces_node = coord->current.has_unfit_node = true;
}

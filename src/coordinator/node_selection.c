/*
 * Chooses the nodes that get ranks in an attempt. The others stand by as
 * spares. A node keeps its position from one attempt to the next where it can,
 * so its ranks stay the same and find their checkpoints on its local disk.
 *
 * A node that is excluded, for its failures or for a straggler, stays in the
 * run. It is chosen last, and only if the run would else be too small.
 * A node that has failed a health check gives way to a healthy spare, but the
 * run does not shrink for it unless --health enforce bars it.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/util/xalloc.h"

#define FNV_PRIME 0x100000001b3

enum preference {
    NODE_HAS_RANKS,
    NODE_IS_SPARE,
    NODE_IS_EXCLUDED
};

/* An active member counts until it is lost. A spare must be connected. */
static bool is_usable(const struct roster_node *node)
{
    if (!node_is_whole(node) || node->unfit || node_is_barred(node))
        return false;
    for (int task = 0; task < node->tasks; task++) {
        const struct member_record *member = node->members_by_task[task];

        if (member->leaving_signal || (!member->active && !member->link))
            return false;
    }
    return true;
}

int nodes_count_usable(const struct coordinator *coord, bool also_excluded)
{
    int count = 0;

    for (EACH_NODE(node, &coord->roster))
        count += is_usable(node) && (also_excluded || !node->excluded);
    return count;
}

/* Once a run of independent workers has begun, one node can finish it. */
int nodes_needed(const struct coordinator *coord)
{
    return coord->policy.independent_workers ? 1 : coord->roster.min_nodes;
}

static int compare_nodes(const struct roster_node *a,
                         const struct roster_node *b)
{
    return strcmp(a->key, b->key);
}

static enum preference preference_of(const struct roster_node *node)
{
    if (node->excluded)
        return NODE_IS_EXCLUDED;
    return node->position == NO_POSITION ? NODE_IS_SPARE : NODE_HAS_RANKS;
}

static bool is_healthy_choice(const struct roster_node *node)
{
    return is_usable(node) && !node->excluded && !node_finding(node);
}

/*
 * Lists up to `size` nodes. It takes only as many with a finding as it must,
 * but in their usual place, so that a finding alone changes no node's ranks.
 */
static int choose_nodes(struct roster *roster, struct roster_node **chosen,
                        int size)
{
    int count = 0, findings_left = size;

    HASH_SORT(roster->nodes, compare_nodes);
    for (EACH_NODE(node, roster))
        findings_left -= is_healthy_choice(node);
    for (enum preference wanted = 0; wanted <= NODE_IS_EXCLUDED; wanted++)
        for (EACH_NODE(node, roster))
            if (count < size && preference_of(node) == wanted &&
                is_usable(node) && (!node_finding(node) || findings_left-- > 0))
                chosen[count++] = node;
    return count;
}

/* A node keeps its position if that still exists. The others fill the gaps. */
static void assign_positions(struct coordinator *coord)
{
    struct roster *roster = &coord->roster;
    int at_least = MIN(nodes_count_usable(coord, true), roster->min_nodes);
    int size =
        MIN(MAX(nodes_count_usable(coord, false), at_least), roster->max_nodes);
    struct roster_node **chosen = xcalloc(size, sizeof(struct roster_node *));
    bool *taken = xcalloc(size, sizeof(bool));
    int *kept = xcalloc(size, sizeof(int));
    int count = choose_nodes(roster, chosen, size), gap = 0;

    for (int i = 0; i < count; i++) {
        kept[i] =
            chosen[i]->position < size ? chosen[i]->position : NO_POSITION;
        if (kept[i] != NO_POSITION)
            taken[kept[i]] = true;
    }
    for (EACH_NODE(node, roster))
        node->position = NO_POSITION;
    for (int i = 0; i < count; i++) {
        while (kept[i] == NO_POSITION && taken[gap])
            gap++;
        chosen[i]->position = kept[i] == NO_POSITION ? gap++ : kept[i];
    }
    free(kept);
    free(taken);
    free(chosen);
}

/*
 * If the run can go on without one node, giving up on a silent node early saves
 * time. If it cannot, that would only end the run, so we wait the long timeout.
 */
static int64_t choose_node_timeout(const struct coordinator *coord)
{
    bool can_lose_one = nodes_count_usable(coord, true) > nodes_needed(coord) ||
                        (coord->attempt == 0 && coord->roster.spares > 0);
    int64_t timeout_ms = 0;

    for (EACH_MEMBER(member, &coord->roster)) {
        const struct join *join = &member->joined.join;

        timeout_ms = MAX(timeout_ms, can_lose_one ? join->short_timeout_ms
                                                  : join->node_timeout_ms);
    }
    return timeout_ms;
}

/*
 * During a partition, two coordinators may each propose an attempt with the
 * same number, and this id tells them apart. A launcher uses its id and term. A
 * daemon hashes the members' ids, so that after its restart it can put members
 * together again that it had left in different attempts with the same ranks.
 */
static char *make_membership_id(const struct coordinator *coord)
{
    uint64_t digest = 0;

    if (coord->embedding_member)
        return xasprintf("%.16s.%d", coord->embedding_member->joined.join.id,
                         coord->voters.ballot.ballot.term);
    for (EACH_ACTIVE_MEMBER(member, &coord->roster))
        for (const char *c = member->joined.join.id; *c; c++)
            digest = (digest ^ (unsigned char)*c) * FNV_PRIME;
    return xasprintf("%016" PRIx64, digest);
}

void nodes_select(struct coordinator *coord)
{
    assign_positions(coord);
    roster_assign_ranks(&coord->roster);
    coord->active_members = coord->roster.members->placement.members;
    for (EACH_MEMBER(member, &coord->roster)) {
        member->placement.rank0_runs_coordinator &= !coord->took_over;
        member->placement.coordinator_has_ranks =
            coord->embedding_member && coord->embedding_member->active;
    }
    coord->timeout_ms =
        coord->policy.tolerates_node_loss ? choose_node_timeout(coord) : 0;
    free(coord->membership_id);
    coord->membership_id = make_membership_id(coord);
}

/* Once some workers have finished, a restart would only repeat their work. */
bool coordinator_may_replace_node(const struct coordinator *coord)
{
    return coord->phase == PHASE_RUNNING && !coordinator_is_substitute(coord) &&
           coord->current.exited_members == 0;
}

bool nodes_have_healthy_spare(const struct coordinator *coord)
{
    for (EACH_NODE(node, &coord->roster))
        if (node->position == NO_POSITION && is_healthy_choice(node))
            return true;
    return false;
}

bool coordinator_replace_node(struct coordinator *coord, const char *node_key)
{
    if (!nodes_have_healthy_spare(coord))
        return false;
    roster_find_node(&coord->roster, node_key)->excluded = true;
    coord->current.replaces_node = coord->current.restart_requested = true;
    return true;
}

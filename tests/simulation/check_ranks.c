/* What must hold of the ranks with which a launcher starts its workers. */
#include "src/util/str.h"
#include "tests/simulation/world.h"

static bool overlap(int first_a, int count_a, int first_b, int count_b)
{
    return first_a < first_b + count_b && first_b < first_a + count_a;
}

static void check_pair(const struct sim_launcher *launcher,
                       const struct placement *own,
                       const struct sim_launcher *peer,
                       const struct placement *other)
{
    bool neighbours = peer->node == launcher->node &&
                      peer->generation == launcher->generation;

    require(own->world_size == other->world_size &&
                (own->members == other->members || world.scenario->shards),
            "%s and %s disagree on the size", launcher->id, peer->id);
    require(!overlap(own->first_rank, launcher->worker_count, other->first_rank,
                     peer->worker_count),
            "%s and %s share a rank", launcher->id, peer->id);
    require(!streq(launcher->role, peer->role) ||
                !overlap(own->first_role_rank, launcher->worker_count,
                         other->first_role_rank, peer->worker_count),
            "%s and %s share a role rank", launcher->id, peer->id);
    require(neighbours == (own->group_rank == other->group_rank),
            "the group ranks of %s and %s do not match their nodes",
            launcher->id, peer->id);
    require(!neighbours || own->first_rank - own->first_local_rank ==
                               other->first_rank - other->first_local_rank,
            "the local ranks of %s and %s do not follow their ranks",
            launcher->id, peer->id);
}

void check_ranks(const struct sim_launcher *launcher,
                 const struct sim_attempt *attempt, const struct placement *own)
{
    const struct scenario *scenario = world.scenario;
    /* Once a --shards run has begun, one node can finish it. */
    int fewest_nodes =
        scenario->shards && attempt->number > 0 ? 1 : scenario->min_nodes;
    int members = 1, ranks = launcher->worker_count, local_ranks = 0;

    for (EACH_LAUNCHER(peer)) {
        if (peer->node == launcher->node &&
            peer->generation == launcher->generation)
            local_ranks += peer->worker_count;
        if (!attempt->parts[peer->index].started)
            continue;
        check_pair(launcher, own, peer, &attempt->parts[peer->index].placement);
        members++;
        ranks += peer->worker_count;
    }
    require(own->first_rank + launcher->worker_count <= own->world_size &&
                (members < attempt->members || ranks == own->world_size),
            "the ranks do not fill the world size");
    require(own->first_role_rank + launcher->worker_count <=
                own->role_world_size,
            "the ranks of %s lie outside its role", launcher->id);
    /* A --shards run lowers the count of members as it loses them. */
    require(own->local_world_size == local_ranks &&
                (own->members == attempt->members ||
                 (scenario->shards && own->members < attempt->members)),
            "%s starts in a run with part of a node", launcher->id);
    require(own->group_world_size >= fewest_nodes &&
                own->group_world_size <= scenario->max_nodes,
            "the run starts with %d nodes", own->group_world_size);
    require(!scenario->numbered || scenario_tolerates_node_loss(scenario) ||
                own->group_rank == launcher->node,
            "%s is not at its node rank", launcher->id);
    if (!launcher->attempt || launcher->attempt->number != attempt->number - 1)
        return;
    /* A --shards run that is below its minimum numbers its nodes anew. */
    require(own->group_rank == launcher->placement.group_rank ||
                own->group_world_size < scenario->min_nodes ||
                launcher->placement.group_rank >= own->group_world_size ||
                launcher->may_be_dropped || launcher->stood_by ||
                !scenario->survivable,
            "%s has not kept its group rank", launcher->id);
    require(scenario_tolerates_node_loss(scenario) ||
                own->first_rank == launcher->placement.first_rank,
            "the ranks of %s have changed", launcher->id);
}

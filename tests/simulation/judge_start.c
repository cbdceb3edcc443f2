/* What must hold whenever a launcher starts its workers. */
#include "util/text.h"
#include "world.h"

static bool overlap(int first_a, int count_a, int first_b, int count_b)
{
    return first_a < first_b + count_b && first_b < first_a + count_a;
}

static void judge_pair(const struct launcher *launcher,
                       const struct placement *own, const struct launcher *peer)
{
    const struct placement *other = &peer->placement;
    bool neighbours = peer->node == launcher->node;

    require(own->world_size == other->world_size &&
                own->members == other->members,
            "%s and %s disagree on the size", launcher->id, peer->id);
    require(!overlap(own->first_rank, launcher->worker_count, other->first_rank,
                     peer->worker_count),
            "%s and %s share a rank", launcher->id, peer->id);
    require(!text_equal(launcher->role, peer->role) ||
                !overlap(own->first_role_rank, launcher->worker_count,
                         other->first_role_rank, peer->worker_count),
            "%s and %s share a role rank", launcher->id, peer->id);
    require(neighbours == (own->group_rank == other->group_rank),
            "the group ranks of %s and %s belie their nodes", launcher->id,
            peer->id);
    require(!neighbours || own->first_rank - own->first_local_rank ==
                               other->first_rank - other->first_local_rank,
            "the local ranks of %s and %s do not follow their ranks",
            launcher->id, peer->id);
}

static void judge_ranks(const struct launcher *launcher,
                        const struct placement *own)
{
    const struct scenario *scenario = world.scenario;
    int members = 1, ranks = launcher->worker_count, local_ranks = 0;

    for (EACH_LAUNCHER(peer)) {
        local_ranks += peer->node == launcher->node ? peer->worker_count : 0;
        if (peer == launcher || peer->cohort != launcher->cohort ||
            peer->attempt < 0)
            continue;
        judge_pair(launcher, own, peer);
        members++;
        ranks += peer->worker_count;
    }
    require(own->first_rank + launcher->worker_count <= own->world_size &&
                (members < own->members || ranks == own->world_size),
            "the ranks do not fill the world size");
    require(own->first_role_rank + launcher->worker_count <=
                own->role_world_size,
            "the ranks of %s lie outside its role", launcher->id);
    require(own->local_world_size == local_ranks &&
                own->members == own->group_world_size * scenario->tasks,
            "%s starts in a run with part of a node", launcher->id);
    require(own->group_world_size >= scenario->min_nodes &&
                own->group_world_size <= scenario->max_nodes,
            "the run starts with %d nodes", own->group_world_size);
    require(!scenario->numbered || own->group_rank == launcher->node,
            "%s is not at its node rank", launcher->id);
    require(launcher->attempt < 0 ||
                own->first_rank == launcher->placement.first_rank,
            "the ranks of %s have changed", launcher->id);
}

static void judge_restart(const struct launcher *launcher, int attempt)
{
    bool called_for = false;

    for (int i = 0; i < world.failure_count; i++) {
        const struct failure *failure = &world.failures[i];

        if (failure->launcher->cohort != launcher->cohort ||
            failure->attempt != attempt - 1)
            continue;
        called_for |= failure->blame != BLAME_INDUCED;
        require(!failure->final, "a restart follows a final failure");
    }
    require(called_for, "attempt %d follows no failure", attempt);
    require(attempt <= world.scenario->max_restarts, "one restart too many");
}

void judge_start(const struct launcher *launcher, const struct order *order)
{
    bool has_store = false;

    require(order->attempt > launcher->attempt, "%s repeats attempt %d",
            launcher->id, order->attempt);
    require(!launcher->signalled, "%s starts workers after a signal",
            launcher->id);
    for (EACH_LAUNCHER(peer)) {
        require(peer->cohort != launcher->cohort ||
                    !peer->workers.left_processes ||
                    peer->attempt == order->attempt,
                "%s starts attempt %d while %s has processes of attempt %d",
                launcher->id, order->attempt, peer->id, peer->attempt);
        has_store |= peer->store_port == order->store_port &&
                     peer->store_attempt >= order->attempt;
    }
    require(has_store && order->store_port, "attempt %d has no fresh store",
            order->attempt);
    judge_ranks(launcher, &order->placement);
    if (order->attempt > 0)
        judge_restart(launcher, order->attempt);
}

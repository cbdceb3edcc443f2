/*
 * Assigns ranks as torchrun does: in the order of the nodes, and within a node
 * in the order of its Slurm tasks. It also names the daemon's substitute.
 */
#include <limits.h>
#include <stdlib.h>

#include "src/coordinator/addresses.h"
#include "src/coordinator/roster.h"
#include "src/util/strv.h"
#include "src/util/xalloc.h"

struct role {
    const char *name;
    int workers;
    UT_hash_handle hh;
};

static int compare_members(const struct member_record *a,
                           const struct member_record *b)
{
    int order = b->active - a->active;

    if (order == 0)
        order = a->joined.join.rank_order - b->joined.join.rank_order;
    if (order == 0)
        order = a->active ? a->node->position - b->node->position
                          : strcmp(a->node->key, b->node->key);
    return order ? order : a->joined.join.task - b->joined.join.task;
}

void roster_sort(struct roster *roster)
{
    HASH_SORT(roster->members, compare_members);
}

static struct placement number_members(struct roster *roster)
{
    struct placement total = {.fewest_workers = INT_MAX};

    for (EACH_NODE(node, roster)) {
        node->group_rank = -1;
        node->workers = 0;
    }
    for (EACH_ACTIVE_MEMBER(member, roster)) {
        const struct join *join = &member->joined.join;
        struct roster_node *node = member->node;

        if (node->group_rank < 0)
            node->group_rank = total.group_world_size++;
        total.interleaved |= node->group_rank < total.group_world_size - 1;
        member->placement = (struct placement){
            .index = total.members++,
            .first_rank = total.world_size,
            .first_local_rank = node->workers,
            .group_rank = node->group_rank,
            .workers = join->workers,
            .gpu_share = join->gpus.share,
        };
        node->workers += join->workers;
        total.world_size += join->workers;
    }
    for (EACH_ACTIVE_MEMBER(member, roster)) {
        member->placement.local_world_size = member->node->workers;
        total.fewest_workers = MIN(total.fewest_workers, member->node->workers);
        total.most_workers = MAX(total.most_workers, member->node->workers);
    }
    return total;
}

static void number_roles(struct roster *roster)
{
    struct role *pool = xcalloc(roster_count(roster), sizeof(*pool));
    struct role *roles = NULL, *role;

    for (EACH_ACTIVE_MEMBER(member, roster)) {
        HASH_FIND_STR(roles, member->joined.join.role, role);
        if (!role) {
            role = &pool[member->placement.index];
            role->name = member->joined.join.role;
            HASH_ADD_STR(roles, name, role);
        }
        member->placement.first_role_rank = role->workers;
        role->workers += member->joined.join.workers;
    }
    for (EACH_ACTIVE_MEMBER(member, roster)) {
        HASH_FIND_STR(roles, member->joined.join.role, role);
        member->placement.role_world_size = role ? role->workers : 0;
    }
    HASH_CLEAR(hh, roles);
    free(pool);
}

void roster_assign_ranks(struct roster *roster)
{
    for (EACH_MEMBER(member, roster)) {
        member->active = member->node->position != NO_POSITION;
        member->placement = (struct placement){0};
        member->has_placement = false;
    }
    roster_divide_gpus(roster);
    roster_sort(roster);

    struct placement total = number_members(roster);

    number_roles(roster);
    for (EACH_ACTIVE_MEMBER(member, roster)) {
        struct placement *own = &member->placement;

        own->members = total.members;
        own->world_size = total.world_size;
        own->group_world_size = total.group_world_size;
        own->fewest_workers = total.fewest_workers;
        own->most_workers = total.most_workers;
        own->interleaved = total.interleaved;
        own->rank0_runs_coordinator =
            roster->members->joined.join.runs_coordinator;
    }
    addresses_assign(roster);
}

void roster_choose_substitute(struct roster *roster)
{
    const struct member_record *member =
        roster->members->node->members_by_task[0];
    struct strv *strings = &roster->substitute_strings;

    strv_clear(strings);
    roster->has_substitute = member != NULL;
    if (member)
        roster->substitute = (struct failover_candidate){
            .id = strv_push(strings, member->joined.join.id),
            .address = strv_take(
                strings, addresses_of_member(roster, &member->joined.join)),
            .port = member->listen_port};
}

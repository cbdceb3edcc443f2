/* Hands out ranks. */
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

static int compare_seats(const struct seat *a, const struct seat *b)
{
    int order = b->active - a->active;

    if (order == 0)
        order = a->joined.join.rank_order - b->joined.join.rank_order;
    if (order == 0)
        order = a->active ? a->node->slot - b->node->slot
                          : strcmp(a->node->key, b->node->key);
    return order ? order : a->joined.join.task - b->joined.join.task;
}

void roster_sort(struct roster *roster)
{
    HASH_SORT(roster->seats, compare_seats);
}

static struct placement number_seats(struct roster *roster)
{
    struct placement total = {.fewest_workers = INT_MAX};

    for (EACH_NODE(node, roster)) {
        node->group_rank = NO_SLOT;
        node->workers = 0;
    }
    for (EACH_ACTIVE(seat, roster)) {
        const struct join *join = &seat->joined.join;
        struct roster_node *node = seat->node;

        if (node->group_rank == NO_SLOT)
            node->group_rank = total.group_world_size++;
        total.interleaved |= node->group_rank < total.group_world_size - 1;
        seat->placement = (struct placement){
            .index = total.members++,
            .first_rank = total.world_size,
            .first_local_rank = node->workers,
            .group_rank = node->group_rank,
            .workers = join->workers,
            .own_gpus = join->gpus.own_gpus,
        };
        node->workers += join->workers;
        total.world_size += join->workers;
    }
    for (EACH_ACTIVE(seat, roster)) {
        seat->placement.local_world_size = seat->node->workers;
        total.fewest_workers = MIN(total.fewest_workers, seat->node->workers);
        total.most_workers = MAX(total.most_workers, seat->node->workers);
    }
    return total;
}

static void number_roles(struct roster *roster)
{
    struct role *pool = xcalloc(roster_count(roster), sizeof(*pool));
    struct role *roles = NULL, *role;

    for (EACH_ACTIVE(seat, roster)) {
        HASH_FIND_STR(roles, seat->joined.join.role, role);
        if (!role) {
            role = &pool[seat->placement.index];
            role->name = seat->joined.join.role;
            HASH_ADD_STR(roles, name, role);
        }
        seat->placement.first_role_rank = role->workers;
        role->workers += seat->joined.join.workers;
    }
    for (EACH_ACTIVE(seat, roster)) {
        HASH_FIND_STR(roles, seat->joined.join.role, role);
        seat->placement.role_world_size = role ? role->workers : 0;
    }
    HASH_CLEAR(hh, roles);
    free(pool);
}

void roster_place(struct roster *roster)
{
    for (EACH_SEAT(seat, roster)) {
        seat->active = seat->node->slot != NO_SLOT;
        seat->placement = (struct placement){0};
        seat->has_placement = false;
    }
    roster_divide_gpus(roster);
    roster_sort(roster);

    struct placement total = number_seats(roster);

    number_roles(roster);
    for (EACH_ACTIVE(seat, roster)) {
        struct placement *own = &seat->placement;

        own->members = total.members;
        own->world_size = total.world_size;
        own->group_world_size = total.group_world_size;
        own->fewest_workers = total.fewest_workers;
        own->most_workers = total.most_workers;
        own->interleaved = total.interleaved;
        own->master_hosts = roster->seats->joined.join.hosts;
    }
    addresses_assign(roster);
}

char *roster_list_successors(const struct roster *roster, int most)
{
    const struct roster_node *host = NULL;
    struct strv entries = {0};

    for (EACH_SEAT(seat, roster))
        if (seat->joined.join.hosts)
            host = seat->node;
    for (EACH_ACTIVE(seat, roster)) {
        const struct join *join = &seat->joined.join;

        if (join->task != 0 || seat->node == host || (int)entries.count >= most)
            continue;

        char *address = addresses_of_member(roster, join);
        strv_pushf(&entries, "%s %s %d", join->id, address, seat->door_port);
        free(address);
    }

    char *list = entries.count ? strv_join(&entries, " ") : NULL;
    strv_clear(&entries);
    return list;
}

/* Hands out ranks, and chooses the address at which each finds rank 0. */
#include <limits.h>
#include <stdlib.h>

#include "net/endpoint.h"
#include "rendezvous/roster.h"
#include "util/strv.h"
#include "util/text.h"
#include "util/xalloc.h"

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

#define EACH_ACTIVE(seat, roster)        \
    struct seat *seat = (roster)->seats; \
    (seat) && (seat)->active;            \
    (seat) = (seat)->hh.next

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

/* Whether other hosts could use a numeric address, which may be NULL. */
static bool is_outward(const char *address)
{
    return address && !host_is_loopback(address);
}

/* NULL for a member on the coordinator's own host. */
static const char *remote_address(const struct join *join)
{
    return is_outward(join->seen) && join->dialled &&
                   !text_equal(join->seen, join->dialled)
               ? join->seen
               : NULL;
}

/*
 * Names are not trusted, since a host's own often means 127.0.1.1. Only
 * addresses that have carried a connection are handed out.
 */
static const char *master_address(const struct join *master,
                                  const struct join *member,
                                  const struct placement *placement)
{
    if (master->advertised)
        return master->advertised;
    if (placement->group_world_size == 1)
        return "localhost";
    if (remote_address(master))
        return remote_address(master);
    if (remote_address(member) && is_outward(member->dialled))
        return member->dialled;
    return placement->hub_address ? placement->hub_address : "localhost";
}

void roster_place(struct roster *roster)
{
    for (EACH_SEAT(seat, roster)) {
        seat->active = seat->node->slot != NO_SLOT;
        seat->placement = (struct placement){0};
        seat->has_placement = false;
    }
    strv_clear(&roster->addresses);
    roster_divide_gpus(roster);
    roster_sort(roster);

    const struct join *master = &roster->seats->joined.join;
    struct placement total = number_seats(roster);

    number_roles(roster);
    for (EACH_ACTIVE(seat, roster)) {
        const struct join *join = &seat->joined.join;

        total.many_hosts |=
            !text_equal(remote_address(join), remote_address(master));
    }
    for (EACH_SEAT(seat, roster))
        if (!total.hub_address && remote_address(&seat->joined.join))
            total.hub_address =
                strv_push(&roster->addresses, seat->joined.join.dialled);
    for (EACH_ACTIVE(seat, roster)) {
        struct placement *own = &seat->placement;

        own->members = total.members;
        own->world_size = total.world_size;
        own->group_world_size = total.group_world_size;
        own->fewest_workers = total.fewest_workers;
        own->most_workers = total.most_workers;
        own->interleaved = total.interleaved;
        own->many_hosts = total.many_hosts;
        own->hub_address = total.hub_address;
        own->master_hosts = master->hosts;
        own->master_address =
            strv_push(&roster->addresses,
                      master_address(master, &seat->joined.join, own));
    }
}

char *roster_list_successors(const struct roster *roster, int most)
{
    const struct roster_node *host = NULL;
    const char *hub = "127.0.0.1";
    struct strv entries = {0};

    for (EACH_SEAT(seat, roster)) {
        if (seat->joined.join.hosts)
            host = seat->node;
        if (remote_address(&seat->joined.join))
            hub = seat->joined.join.dialled;
    }
    for (EACH_ACTIVE(seat, roster)) {
        const struct join *join = &seat->joined.join;

        if (join->task == 0 && seat->node != host && (int)entries.count < most)
            strv_pushf(&entries, "%s %s %d", join->id,
                       remote_address(join) ? remote_address(join) : hub,
                       seat->door_port);
    }

    char *list = entries.count ? strv_join(&entries, " ") : NULL;
    strv_clear(&entries);
    return list;
}

/*
 * The coordinator's half of every all-gather. It keeps one set of rounds for
 * each communicator that the members name, for the length of an attempt.
 */
#include <stdlib.h>

#include "src/coordinator/service.h"
#include "src/coordinator/services/collective/allgather_rounds.h"
#include "src/util/xalloc.h"

#define MAX_COMMUNICATORS 8

struct allgathers {
    struct coordinator *coord;
    /* By placement index, from the first message on. A lost member is NULL. */
    const struct member_record **members;
    int member_count;
    struct strv communicators;
    struct allgather_rounds *rounds[MAX_COMMUNICATORS];
    const char *communicator; /* of the message that is being handled */
};

static void send_cb(int member, const struct collective_message *body,
                    void *arg)
{
    struct allgathers *all = arg;
    struct message message = {.type = MESSAGE_COLLECTIVE, .collective = *body};

    message.collective.attempt = coordinator_attempt(all->coord);
    message.collective.communicator = all->communicator;
    if (all->members[member])
        coordinator_send(all->coord, all->members[member], &message);
}

static void list_members(struct allgathers *all)
{
    all->member_count = coordinator_active_members(all->coord);
    all->members =
        xcalloc(all->member_count + 1, sizeof(struct member_record *));
    for (EACH_MEMBER_OF(member, all->coord))
        if (member->active && member->placement.index < all->member_count)
            all->members[member->placement.index] = member;
}

static void on_message(void *state, const struct member_record *member,
                       const struct message *message)
{
    struct allgathers *all = state;
    const struct collective_message *body = &message->collective;
    const struct placement *placement = &member->placement;
    struct strv *names = &all->communicators;
    size_t index = 0;

    while (index < names->count &&
           !streq(names->items[index], body->communicator))
        index++;
    if (!member->active || !coordinator_has_workers(all->coord) ||
        body->attempt != coordinator_attempt(all->coord) ||
        index == MAX_COMMUNICATORS)
        return;
    if (!all->members)
        list_members(all);
    if (index == names->count) {
        strv_push(names, body->communicator);
        all->rounds[index] = allgather_rounds_create(
            all->member_count, placement->world_size, send_cb, all);
    }
    all->communicator = names->items[index];
    allgather_rounds_receive(
        all->rounds[index],
        (struct allgather_sender){placement->index, placement->first_rank,
                                  member->joined.join.workers},
        body);
}

static void on_member_removed(void *state, const struct member_record *member)
{
    struct allgathers *all = state;
    int index = member->placement.index;

    if (member->active && index < all->member_count &&
        all->members[index] == member)
        all->members[index] = NULL;
}

static void on_attempt_over(void *state)
{
    struct allgathers *all = state;

    for (size_t i = 0; i < all->communicators.count; i++)
        allgather_rounds_destroy(all->rounds[i]);
    strv_clear(&all->communicators);
    free(all->members);
    *all = (struct allgathers){.coord = all->coord};
}

static void *create(struct coordinator *coord)
{
    struct allgathers *all = xcalloc(1, sizeof(*all));

    all->coord = coord;
    return all;
}

const struct coordinator_service collective_coordinator_service = {
    .messages = MESSAGE_BIT(MESSAGE_COLLECTIVE),
    .create = create,
    .destroy = free,
    .on_message = on_message,
    .on_member_removed = on_member_removed,
    .on_attempt_over = on_attempt_over,
};

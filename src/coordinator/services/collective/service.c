/* Gives each lane's rounds the seats of the attempt. */
#include <stdlib.h>

#include "src/coordinator/services/collective/allgather_rounds.h"
#include "src/coordinator/state.h"
#include "src/util/xalloc.h"

#define MAX_COMMUNICATORS 8

struct allgathers {
    struct coordinator *coord;
    int member_count;
    struct member_record **members; /* by index; NULL once gone */
    struct strv communicators;
    struct allgather_rounds *rounds[MAX_COMMUNICATORS];
    const char *communicator; /* of the message at hand */
};

static void send_cb(int member, const struct collective_message *body,
                    void *arg)
{
    struct allgathers *allgathers = arg;
    struct message message = {.type = MESSAGE_COLLECTIVE, .collective = *body};

    message.collective.attempt = allgathers->coord->attempt;
    message.collective.communicator = allgathers->communicator;
    if (allgathers->members[member])
        coordinator_send(allgathers->coord, allgathers->members[member],
                         &message);
}

static struct allgathers *allgathers_create(struct coordinator *coord)
{
    struct allgathers *allgathers = xcalloc(1, sizeof(*allgathers));

    allgathers->coord = coord;
    allgathers->member_count = coord->active_members;
    allgathers->members =
        xcalloc(allgathers->member_count + 1, sizeof(struct member_record *));
    for (EACH_MEMBER(member, &coord->roster))
        if (member->active &&
            member->placement.index < allgathers->member_count)
            allgathers->members[member->placement.index] = member;
    return allgathers;
}

static void receive(struct coordinator *coord, struct member_record *member,
                    const struct message *message)
{
    const struct collective_message *body = &message->collective;
    const struct placement *placement = &member->placement;

    if (message->type != MESSAGE_COLLECTIVE || !member->active ||
        (coord->phase != PHASE_RUNNING && coord->phase != PHASE_STOPPING) ||
        body->attempt != coord->attempt)
        return;
    if (!coord->services[RUN_SERVICE_COLLECTIVE])
        coord->services[RUN_SERVICE_COLLECTIVE] = allgathers_create(coord);

    struct allgathers *allgathers = coord->services[RUN_SERVICE_COLLECTIVE];
    struct strv *names = &allgathers->communicators;
    size_t index = 0;

    while (index < names->count &&
           !streq(names->items[index], body->communicator))
        index++;
    if (index == MAX_COMMUNICATORS)
        return;
    if (index == names->count) {
        strv_push(names, body->communicator);
        allgathers->rounds[index] =
            allgather_rounds_create(allgathers->member_count,
                                    placement->world_size, send_cb, allgathers);
    }
    allgathers->communicator = names->items[index];
    allgather_rounds_receive(
        allgathers->rounds[index],
        (struct allgather_sender){placement->index, placement->first_rank,
                                  member->joined.join.workers},
        body);
}

static void member_removed(struct coordinator *coord,
                           struct member_record *member)
{
    struct allgathers *allgathers = coord->services[RUN_SERVICE_COLLECTIVE];

    for (int i = 0; i < allgathers->member_count; i++)
        if (allgathers->members[i] == member)
            allgathers->members[i] = NULL;
}

static void destroy(struct coordinator *coord)
{
    struct allgathers *allgathers = coord->services[RUN_SERVICE_COLLECTIVE];

    for (size_t i = 0; i < allgathers->communicators.count; i++)
        allgather_rounds_destroy(allgathers->rounds[i]);
    strv_clear(&allgathers->communicators);
    free(allgathers->members);
    free(allgathers);
    coord->services[RUN_SERVICE_COLLECTIVE] = NULL;
}

const struct coordinator_service collective_coordinator_service = {
    .receive = receive,
    .member_removed = member_removed,
    .attempt_over = destroy,
    .destroy = destroy};

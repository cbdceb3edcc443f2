#include "src/coordinator/state.h"

static const struct coordinator_service *const table[RUN_SERVICE_COUNT] = {
    [RUN_SERVICE_STALLS] = &stalls_coordinator_service,
    [RUN_SERVICE_COLLECTIVE] = &collective_coordinator_service,
    [RUN_SERVICE_SHARDS] = &shards_coordinator_service,
    [RUN_SERVICE_STORE] = &store_coordinator_service,
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared. */
#define EACH_WITH(hook, id, coord)                 \
    for (int id = 0; id < RUN_SERVICE_COUNT; id++) \
        if ((coord)->services[id] && table[id]->hook)
/* NOLINTEND(bugprone-macro-parentheses) */

void coordinator_services_receive(struct coordinator *coord,
                                  struct member_record *member,
                                  const struct message *message)
{
    for (int id = 0; id < RUN_SERVICE_COUNT; id++)
        table[id]->receive(coord, member, message);
}

void coordinator_services_tick(struct coordinator *coord)
{
    EACH_WITH (tick, id, coord)
        table[id]->tick(coord);
}

void coordinator_services_member_removed(struct coordinator *coord,
                                         struct member_record *member)
{
    EACH_WITH (member_removed, id, coord)
        table[id]->member_removed(coord, member);
}

void coordinator_services_attempt_over(struct coordinator *coord)
{
    EACH_WITH (attempt_over, id, coord)
        table[id]->attempt_over(coord);
}

void coordinator_services_destroy(struct coordinator *coord)
{
    EACH_WITH (destroy, id, coord)
        table[id]->destroy(coord);
}

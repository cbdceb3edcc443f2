#include "src/coordinator/state.h"

static const struct run_service *const table[RUN_SERVICE_COUNT] = {
    [RUN_SERVICE_STALLS] = &stalls_run_service,
    [RUN_SERVICE_COLLECTIVE] = &collective_run_service,
    [RUN_SERVICE_SHARDS] = &shards_run_service,
    [RUN_SERVICE_STORE] = &store_run_service,
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared. */
#define EACH_WITH(hook, id, run)                   \
    for (int id = 0; id < RUN_SERVICE_COUNT; id++) \
        if ((run)->services[id] && table[id]->hook)
/* NOLINTEND(bugprone-macro-parentheses) */

void run_services_receive(struct run *run, struct seat *seat,
                          const struct message *message)
{
    for (int id = 0; id < RUN_SERVICE_COUNT; id++)
        table[id]->receive(run, seat, message);
}

void run_services_tick(struct run *run)
{
    EACH_WITH (tick, id, run)
        table[id]->tick(run);
}

void run_services_seat_gone(struct run *run, struct seat *seat)
{
    EACH_WITH (seat_gone, id, run)
        table[id]->seat_gone(run, seat);
}

void run_services_attempt_over(struct run *run)
{
    EACH_WITH (attempt_over, id, run)
        table[id]->attempt_over(run);
}

void run_services_destroy(struct run *run)
{
    EACH_WITH (destroy, id, run)
        table[id]->destroy(run);
}

/* Gives each lane's rounds the seats of the attempt. */
#include <stdlib.h>

#include "src/coordinator/services/collective/allgather_rounds.h"
#include "src/coordinator/state.h"
#include "src/util/xalloc.h"

struct lanes {
    struct run *run;
    int members;
    struct seat **seats; /* by index; NULL once gone */
    struct rounds *rounds[COLLECTIVE_LANE_COUNT];
    int lane; /* of the message at hand */
};

static void send_cb(int member, const struct collective_message *body,
                    void *arg)
{
    struct lanes *lanes = arg;
    struct message message = {.type = MESSAGE_COLLECTIVE, .collective = *body};

    message.collective.attempt = lanes->run->attempt;
    message.collective.lane = lanes->lane;
    if (lanes->seats[member])
        run_send(lanes->run, lanes->seats[member], &message);
}

static struct lanes *lanes_create(struct run *run)
{
    struct lanes *lanes = xcalloc(1, sizeof(*lanes));

    lanes->run = run;
    lanes->members = run->active_seats;
    lanes->seats = xcalloc(lanes->members + 1, sizeof(struct seat *));
    for (EACH_SEAT(seat, &run->roster))
        if (seat->active && seat->placement.index < lanes->members)
            lanes->seats[seat->placement.index] = seat;
    return lanes;
}

static void receive(struct run *run, struct seat *seat,
                    const struct message *message)
{
    const struct collective_message *body = &message->collective;
    const struct placement *placement = &seat->placement;

    if (message->type != MESSAGE_COLLECTIVE || !seat->active ||
        (run->phase != PHASE_RUNNING && run->phase != PHASE_STOPPING) ||
        body->attempt != run->attempt || body->lane >= COLLECTIVE_LANE_COUNT)
        return;
    if (!run->services[RUN_SERVICE_COLLECTIVE])
        run->services[RUN_SERVICE_COLLECTIVE] = lanes_create(run);

    struct lanes *lanes = run->services[RUN_SERVICE_COLLECTIVE];
    struct rounds **rounds = &lanes->rounds[body->lane];

    if (!*rounds)
        *rounds = rounds_create(lanes->members, placement->world_size, send_cb,
                                lanes);
    lanes->lane = body->lane;
    rounds_receive(*rounds,
                   (struct rounds_sender){placement->index,
                                          placement->first_rank,
                                          seat->joined.join.workers},
                   body);
}

static void seat_gone(struct run *run, struct seat *seat)
{
    struct lanes *lanes = run->services[RUN_SERVICE_COLLECTIVE];

    for (int i = 0; i < lanes->members; i++)
        if (lanes->seats[i] == seat)
            lanes->seats[i] = NULL;
}

static void destroy(struct run *run)
{
    struct lanes *lanes = run->services[RUN_SERVICE_COLLECTIVE];

    for (int lane = 0; lane < COLLECTIVE_LANE_COUNT; lane++)
        rounds_destroy(lanes->rounds[lane]);
    free(lanes->seats);
    free(lanes);
    run->services[RUN_SERVICE_COLLECTIVE] = NULL;
}

const struct run_service collective_run_service = {.receive = receive,
                                                   .seat_gone = seat_gone,
                                                   .attempt_over = destroy,
                                                   .destroy = destroy};

#include "rendezvous/run_state.h"

static void receive(struct run *run, struct seat *seat,
                    const struct message *message)
{
}

const struct run_service stalls_run_service = {.receive = receive};

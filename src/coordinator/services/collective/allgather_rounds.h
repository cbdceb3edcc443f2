/*
 * The coordinator's side of a lane (see lane.h), as a pure state machine. It
 * may start empty at any time, since members that resume bring all it needs.
 */
#ifndef RANKRUN_COORDINATOR_COLLECTIVE_ALLGATHER_ROUNDS_H
#define RANKRUN_COORDINATOR_COLLECTIVE_ALLGATHER_ROUNDS_H

#include "src/wire/collective_message.h"

struct rounds;

struct rounds_sender {
    int member; /* its index in the attempt */
    int first_rank;
    int workers;
};

/* It may not call back in. */
typedef void (*rounds_send_f)(int member,
                              const struct collective_message *message,
                              void *arg);

struct rounds *rounds_create(int members, int world_size, rounds_send_f send,
                             void *arg);
void rounds_destroy(struct rounds *rounds);

void rounds_receive(struct rounds *rounds, struct rounds_sender sender,
                    const struct collective_message *message);

#endif

/*
 * The coordinator's side of one communicator's all-gathers: it collects each
 * member's part of a round, and sends all parts back. It may start empty at any
 * time, since members that reconnect send their last two parts again.
 * launcher/services/collective/allgather.h describes the exchange.
 */
#ifndef RANKRUN_COORDINATOR_COLLECTIVE_ALLGATHER_ROUNDS_H
#define RANKRUN_COORDINATOR_COLLECTIVE_ALLGATHER_ROUNDS_H

#include "src/wire/collective_message.h"

struct allgather_rounds;

struct allgather_sender {
    int member; /* its index in the attempt */
    int first_rank;
    int workers;
};

/* This function must not call back into the rounds. */
typedef void (*allgather_send_f)(int member,
                                 const struct collective_message *message,
                                 void *arg);

struct allgather_rounds *allgather_rounds_create(int members, int world_size,
                                                 allgather_send_f send,
                                                 void *arg);
void allgather_rounds_destroy(struct allgather_rounds *rounds);

void allgather_rounds_receive(struct allgather_rounds *rounds,
                              struct allgather_sender sender,
                              const struct collective_message *message);

#endif

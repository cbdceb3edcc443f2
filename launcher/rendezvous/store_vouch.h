/* Tells the store who owns a connection that has come to it from this node. */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_STORE_VOUCH_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_STORE_VOUCH_H

#include "src/wire/message.h"

/* Start each attempt with zeroes, since the store may have moved. */
struct store_vouch {
    /* The store has seen this node's own address, so there is no NAT. */
    bool calls_directly;
};

/* The answer needs message_clear. */
struct message store_vouch_answer(struct store_vouch *vouch,
                                  const struct store_check *question);

#endif

/*
 * The messages of an all-gather, between a launcher and the coordinator.
 * launcher/services/collective/allgather.h describes the exchange.
 */
#ifndef RANKRUN_WIRE_COLLECTIVE_MESSAGE_H
#define RANKRUN_WIRE_COLLECTIVE_MESSAGE_H

#include <stdbool.h>
#include <stdint.h>

/*
 * The most that one round may gather. A member that reconnects sends two rounds
 * at once, and a channel's backlog must hold both.
 */
#define COLLECTIVE_MAX_BYTES (4 << 20)

/* These numbers go over the wire: add to the end only. */
enum collective_step {
    COLLECTIVE_PART,   /* a piece of what a member's workers bring */
    COLLECTIVE_RESULT, /* a piece of what all have brought */
    COLLECTIVE_MORE,   /* asks for the result's piece at the offset */
    COLLECTIVE_RESUME, /* asks for whatever the member may have missed */
    COLLECTIVE_CLOSED, /* both ways: no round from this one on can fill */
};

struct collective_message {
    int attempt;
    /* Each service that gathers has its own name, and its own rounds. */
    const char *communicator;
    int step;
    int64_t round;
    const char *name;    /* of the call */
    const char *problem; /* that fails the round */
    int size;            /* of all the pieces together */
    int offset;
    const char *piece; /* in base64 */
};

#endif

/*
 * What a launcher has seen of mistakes that would let a job run on in silence.
 * src/coordinator/services/safeguards.c decides whether to warn of them.
 */
#ifndef RANKRUN_WIRE_SAFEGUARD_MESSAGE_H
#define RANKRUN_WIRE_SAFEGUARD_MESSAGE_H

#include <stdbool.h>

/* Each report holds all that the launcher knows of the attempt so far. */
struct safeguard_report {
    int attempt;
    bool has_group;       /* some worker has joined other ranks */
    int lone_ranks;       /* workers that take optimizer steps, if none has */
    int unhandled_signal; /* the checkpoint signal, if no worker handles it */
    const char *warning;  /* from a worker's probe, or NULL */
};

#endif

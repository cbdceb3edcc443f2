/*
 * Gives another process of this host what a child would have inherited from
 * this one: variables, open descriptors, CPUs, niceness and resource limits.
 */
#ifndef RANKRUN_LAUNCHER_SLURM_HANDOVER_H
#define RANKRUN_LAUNCHER_SLURM_HANDOVER_H

#include "src/util/strv.h"

struct handover;

/*
 * The caller frees the result. It is NULL if this process has too many
 * descriptors to pass on.
 */
struct handover *handover_create(void);

/* socket is a Unix socket. Neither of these waits. */
bool handover_send(const struct handover *handover, int socket);
bool handover_was_accepted(int socket);

/*
 * Receives the handover in the other process. This blocks, and closes the
 * socket. It fails if this process has fewer CPUs or devices, or is outside the
 * sender's container.
 */
bool handover_receive(int socket, struct strv *env);

#endif

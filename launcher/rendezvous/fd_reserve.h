/*
 * Decides whether this process has enough free descriptors to start an
 * attempt's workers. The member asks before it tells the coordinator that it is
 * ready, and the run waits for every member. So a launcher that is short of
 * descriptors for a while makes no worker on any node start in vain.
 */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_FD_RESERVE_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_FD_RESERVE_H

#include "launcher/common/node_context.h"

struct fd_reserve {
    const struct node_context *node;
    int needed;
    int attempt;        /* the last for which it had to wait, or -1 */
    int64_t give_up_ms; /* after this, that attempt may start and fail */
};

struct fd_reserve fd_reserve_make(const struct node_context *node);

/* This closes connections that have not authenticated, if that makes room. */
bool fd_reserve_may_start(struct fd_reserve *reserve, int attempt);

#endif

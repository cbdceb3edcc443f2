/* How a keeper starts fresh workers. */
#ifndef LAUNCHER_KEEPER_SPAWN_H
#define LAUNCHER_KEEPER_SPAWN_H

#include "launcher/workers/keeper.h"

/*
 * Call once, with all signals blocked. Returns the pids for keeper_watch, even
 * if an exec hangs. A worker that cannot start says so on the socket.
 */
pid_t *keeper_spawn_workers(const struct keeper_job *job, int socket);

#endif

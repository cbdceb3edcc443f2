/* How a keeper starts fresh workers. */
#ifndef RANKRUN_LAUNCHER_KEEPER_SPAWN_WORKERS_H
#define RANKRUN_LAUNCHER_KEEPER_SPAWN_WORKERS_H

#include "launcher/keeper/keeper.h"

/*
 * Call once, with all signals blocked. Returns the pids for keeper_watch, even
 * if an exec hangs. A worker that cannot start says so on the socket.
 */
pid_t *keeper_spawn_workers(const struct keeper_job *job, int socket);

#endif

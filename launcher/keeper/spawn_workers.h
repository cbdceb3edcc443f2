/* How a keeper starts workers that do not come from the preloader. */
#ifndef RANKRUN_LAUNCHER_KEEPER_SPAWN_WORKERS_H
#define RANKRUN_LAUNCHER_KEEPER_SPAWN_WORKERS_H

#include "launcher/keeper/keeper.h"

/*
 * Call this once, with all signals blocked. It returns the pids for
 * keeper_supervise, even if an exec hangs. A worker that cannot start sends
 * KEEPER_CANNOT_START on the socket.
 */
pid_t *keeper_spawn_workers(const struct keeper_job *job, int socket);

#endif

/* All that decides how one worker of an attempt starts. */
#ifndef LAUNCHER_WORKER_SPAWN_H
#define LAUNCHER_WORKER_SPAWN_H

#include "launcher/workers/spawn.h"
#include "launcher/workers/worker_env.h"
#include "launcher/workers/workspace.h"

struct spawn worker_spawn_build(const struct setup *setup,
                                const struct order *order, int index,
                                const struct workspace *workspace,
                                const struct worker_network *network);

#endif

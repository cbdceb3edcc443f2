/*
 * Builds the command, variables, streams and CPUs of one worker of an attempt.
 */
#ifndef RANKRUN_LAUNCHER_ATTEMPT_WORKER_SPAWN_H
#define RANKRUN_LAUNCHER_ATTEMPT_WORKER_SPAWN_H

#include "launcher/attempt/workspace.h"
#include "launcher/common/spawn.h"
#include "launcher/common/worker_env.h"

struct spawn worker_spawn_build(const struct node_context *node,
                                const struct run_state *run, int index,
                                const struct workspace *workspace,
                                const struct worker_network *network,
                                const struct strv *argument_values);

#endif

/* Asks the preloader for an attempt's workers and their keeper. */
#ifndef RANKRUN_LAUNCHER_PRELOAD_PRELOAD_REQUEST_H
#define RANKRUN_LAUNCHER_PRELOAD_PRELOAD_REQUEST_H

#include "launcher/common/node_context.h"
#include "launcher/keeper/keeper.h"

/* Returns our end of the keeper's socket, or -1 and errno. It never waits. */
int preload_request_send(int preloader, const struct node_context *node,
                         const struct keeper_job *job);

#endif

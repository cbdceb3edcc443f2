/* Asks the preloader for an attempt's workers and their keeper. */
#ifndef LAUNCHER_PRELOAD_REQUEST_H
#define LAUNCHER_PRELOAD_REQUEST_H

#include "launcher/setup.h"
#include "launcher/workers/keeper.h"

/* Returns our end of the keeper's socket, or -1 and errno. It never waits. */
int preload_request_send(int preloader, const struct setup *setup,
                         const struct keeper_job *job);

#endif

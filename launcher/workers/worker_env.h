/* The variables that torchrun gives its workers. */
#ifndef LAUNCHER_WORKER_ENV_H
#define LAUNCHER_WORKER_ENV_H

#include "launcher/setup.h"
#include "wire/message.h"

/* The user's own spelling where that names rank 0's host, as under torchrun. */
const char *worker_master_address(const struct plan *plan,
                                  const struct placement *placement);

/* Those that are the same for every worker and attempt. */
struct strv worker_env_shared(const struct plan *plan, int local_world_size);

/* index counts this launcher's workers. gloo_interface may be NULL. */
struct strv worker_env_build(const struct setup *setup,
                             const struct order *order, int index,
                             const char *error_file,
                             const char *gloo_interface);

#endif

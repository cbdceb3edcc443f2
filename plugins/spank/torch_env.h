/*
 * Sets PyTorch's variables for --rankrun=env. No launcher runs: each task is a
 * worker, and rank 0 serves the store.
 */
#ifndef RANKRUN_PLUGINS_SPANK_TORCH_ENV_H
#define RANKRUN_PLUGINS_SPANK_TORCH_ENV_H

#include "plugins/spank/site.h"

int torch_env_set(const struct hook_context *ctx,
                  const struct site_config *site, struct error *error);

#endif

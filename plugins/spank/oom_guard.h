/* Keeps the plugin from ending Slurm's process when memory runs out. */
#ifndef RANKRUN_PLUGINS_SPANK_OOM_GUARD_H
#define RANKRUN_PLUGINS_SPANK_OOM_GUARD_H

#include "plugins/spank/context.h"

/*
 * Runs a hook and logs its failure. The code that we share with the launcher
 * would exit when an allocation fails. Here the hook fails instead, and leaks
 * what it held.
 */
int oom_guard_run(hook_f *hook, const struct hook_context *ctx);

#endif

/*
 * The plugin's work on the nodes: it puts the launcher before each task's
 * command or, with --rankrun=env, sets PyTorch's variables.
 */
#ifndef RANKRUN_PLUGINS_SPANK_TASK_H
#define RANKRUN_PLUGINS_SPANK_TASK_H

#include "plugins/spank/context.h"

/* Runs in the task, as the user. A failure ends only that task. */
hook_f task_prepare;

#endif

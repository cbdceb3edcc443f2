/* The plugin's work on the nodes. */
#ifndef RANKRUN_PLUGINS_SPANK_TASK_H
#define RANKRUN_PLUGINS_SPANK_TASK_H

#include "plugins/spank/context.h"

/* In the task, as the user. A failure ends only that task. */
hook_f task_prepare;

#endif

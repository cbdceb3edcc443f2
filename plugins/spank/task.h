/* The plugin's work on the nodes. */
#ifndef SPANK_TASK_H
#define SPANK_TASK_H

#include "plugins/spank/call.h"

/* In the task, as the user. A failure ends only that task. */
hook_f task_prepare;

#endif

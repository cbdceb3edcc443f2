#ifndef SPANK_GUARD_H
#define SPANK_GUARD_H

#include "plugins/spank/call.h"

/*
 * Runs a hook and logs its failure. Code shared with the launcher would exit
 * when memory runs out; here the hook fails instead, and leaks what it held.
 */
int guard_run(hook_f *hook, const struct call *call);

#endif

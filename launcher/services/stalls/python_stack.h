/* Reads a stack as faulthandler prints it, and says where the process is. */
#ifndef RANKRUN_LAUNCHER_STALLS_PYTHON_STACK_H
#define RANKRUN_LAUNCHER_STALLS_PYTHON_STACK_H

#include <stdbool.h>

/* A DataLoader waits for its children in this frame. */
#define LOADER_WAIT " in _try_get_data\n"

/*
 * The strings are NULL if the dump has no frame. Otherwise the caller frees
 * them.
 */
struct python_stack {
    char *summary; /* "load_batch, data.py:40", or "all_reduce, from ..." */
    char *frames;  /* a line each, innermost first */
    bool waits_for_ranks;
    bool is_busy_loader; /* a DataLoader's child, making a batch */
};

struct python_stack python_stack_read(const char *dump);
void python_stack_clear(struct python_stack *stack);

#endif

/* Works out why a worker failed, and how much it is to blame. */
#ifndef RANKRUN_LAUNCHER_ATTEMPT_EXIT_ANALYSIS_H
#define RANKRUN_LAUNCHER_ATTEMPT_EXIT_ANALYSIS_H

#include "launcher/attempt/workspace.h"
#include "launcher/keeper/keeper.h"

struct exit_analysis {
    const struct node_context *node;
    const struct workspace *workspace;
    const struct placement *placement;
    struct keeper_event exit;
    int start_error; /* the errno, if it never ran */
    int64_t stop_ms; /* when it was told to stop, or NEVER */
    /* The result. It owns its strings, and its at_ms is on clock_now_ms(). */
    struct cause cause;
    char *error_record; /* the worker's error file, if ours may need it */
};

/* Fills in cause and error_record. It reads files, so it blocks. */
void exit_analyze(struct exit_analysis *analysis);

#endif

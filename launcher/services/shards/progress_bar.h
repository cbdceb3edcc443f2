/* The progress bar of a --shards run, which is drawn only on a terminal. */
#ifndef RANKRUN_LAUNCHER_SHARDS_PROGRESS_BAR_H
#define RANKRUN_LAUNCHER_SHARDS_PROGRESS_BAR_H

#include "src/wire/shard_message.h"

/* A bar starts zeroed. */
struct progress_bar {
    bool has_start;
    int64_t start_ms;
    int start_ended; /* shards that do not count for the rate */
    char *shown;     /* NULL if the cursor is at the start of a line */
};

bool progress_bar_is_wanted(void);
void progress_bar_draw(struct progress_bar *bar, struct shard_counts counts,
                       int64_t now_ms);

/* Leaves the last bar on its line. */
void progress_bar_end(struct progress_bar *bar);

#endif

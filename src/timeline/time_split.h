/*
 * Divides a run's time by what it was spent on. docs/summary.md has the rules.
 */
#ifndef RANKRUN_TIMELINE_TIME_SPLIT_H
#define RANKRUN_TIMELINE_TIME_SPLIT_H

#include "src/timeline/launcher_log.h"
#include "src/util/parse.h"

enum time_use {
    TIME_STARTUP,
    TIME_TRAINING,
    TIME_STALLS,
    TIME_RESTARTS,
    TIME_WAITING,
    TIME_USE_COUNT,
};

/* For people: "start-up", "training" and so on. */
extern const char *const time_use_names[TIME_USE_COUNT];

struct period {
    double began, ended;
    enum time_use use;
    bool standby; /* the run did this without the launcher */
};

/*
 * The periods follow each other without a gap, from the log's start to its end.
 */
struct periods {
    struct period *items; /* the caller frees it */
    size_t count;
};

struct periods time_split_periods(const struct launcher_log *log);

struct time_split {
    double seconds[TIME_USE_COUNT];
};

/* Adds the log's time up to that moment, which may be NOT_YET. */
void time_split_add(struct time_split *split, const struct launcher_log *log,
                    double until);
double time_split_total(const struct time_split *split);

/* Formats a duration as 0.4s, 45s, 3m20s or 2h05m. */
struct label seconds_label(double seconds);

#endif

/* The facts about a logged job that both forms of rankctl summary show. */
#ifndef RANKRUN_CMD_RANKCTL_JOB_SUMMARY_H
#define RANKRUN_CMD_RANKCTL_JOB_SUMMARY_H

#include "src/cmd/rankctl/logged_jobs.h"
#include "src/timeline/time_split.h"
#include "src/util/strv.h"

/* One bar. */
struct time_row {
    const char *name;
    int use; /* an enum time_use, or one of the two below */
    double seconds, gpu_hours;
    double share; /* of the GPU-hours if there are any, and else of the time */
};

enum {
    ROW_SPARES = TIME_USE_COUNT, /* has GPU-hours, but no time of its own */
    ROW_BETWEEN_LAUNCHES,
    ROW_COUNT
};

/* Those two rows are left out if they are empty. */
struct time_rows {
    struct time_row items[ROW_COUNT];
    int count;
    bool has_gpus;
};

struct time_rows summary_time_rows(const struct logged_job *job);
struct label time_row_time(const struct time_row *row);
struct label time_row_gpu_hours(const struct time_row *row);

/* "job 55 (train.py): 3 attempts in 2 launches, exit 0" */
char *summary_title(const struct logged_job *job);

/* "2026-03-01 14:02:11 to 2026-03-01 18:00:40 (3h58m), on 8 nodes" */
char *summary_extent(const struct logged_job *job);

/* How the attempt with that index ended, in one line. */
char *summary_describe_outcome(const struct logged_launch *launch,
                               size_t index);

/*
 * Returns an object with the last bad_node event for each node and kind, of all
 * the job's launches. Every launcher logs the same ones.
 */
json_t *summary_bad_nodes(const struct logged_job *job);

/* Formats a Unix time in the local zone, as strftime does. */
struct label time_label(const char *format, double time);

#endif

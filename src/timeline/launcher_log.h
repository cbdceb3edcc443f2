/*
 * What one launcher has seen of its run, built from the events that it writes
 * to events.jsonl. The launcher builds this for its report, and rankctl builds
 * it from the file, so the two agree. Times are Unix seconds.
 */
#ifndef RANKRUN_TIMELINE_LAUNCHER_LOG_H
#define RANKRUN_TIMELINE_LAUNCHER_LOG_H

#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* The time of something that has not happened. */
#define NOT_YET HUGE_VAL

struct logged_attempt {
    int number;
    bool standby; /* this launcher had no ranks */
    int world_size, first_rank, workers;
    json_t *node_list; /* a folded string, or NULL */
    int64_t steps;
    double began, first_step, last_step, stop_began, wait_began;
    json_t *outcome; /* the event that has its cause, or NULL */
};

struct logged_stall {
    double began, ended;
    json_t *event;
};

/* A zeroed struct is an empty log. */
struct launcher_log {
    double began, ended; /* of its first and last event */
    bool has_steps;
    bool has_verdict;
    int exit_code;
    struct logged_attempt *attempts;
    size_t attempt_count;
    struct logged_stall *stalls; /* by their start */
    size_t stall_count;
};

/* Events and fields that it does not know are ignored. */
void launcher_log_add(struct launcher_log *log, double time, json_t *event);

/* Adds what another launcher of the same run has seen. */
void launcher_log_merge(struct launcher_log *log,
                        const struct launcher_log *other);

/* Forgets the first attempt, and all the time before the second. */
void launcher_log_forget_first(struct launcher_log *log);
void launcher_log_clear(struct launcher_log *log);

/* Returns the attempt's cause as the report has it, or NULL. */
json_t *logged_attempt_cause(const struct logged_attempt *attempt);

/* When the next attempt began, or else the log ends. */
double launcher_log_end_of(const struct launcher_log *log, size_t attempt);

/* When the attempt's workers were told to stop, or else had exited. */
double launcher_log_stop_of(const struct launcher_log *log, size_t attempt);

/* These read a field of an object, and give NULL or 0 for any other value. */
const char *field_text(const json_t *object, const char *key);
double field_number(const json_t *object, const char *key);
int field_int(const json_t *object, const char *key);

#endif

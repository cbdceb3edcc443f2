/*
 * The state of the stall service. From the members' reports it finds hung ranks
 * (hangs.c), slow ranks (stragglers.c), ranks that are out of step
 * (comparison.c) and the rank that a failed one has waited for (failures.c).
 */
#ifndef RANKRUN_COORDINATOR_STALLS_STATE_H
#define RANKRUN_COORDINATOR_STALLS_STATE_H

#include "src/coordinator/service.h"
#include "src/coordinator/services/stalls/comparison.h"
#include "src/coordinator/services/stalls/diagnosis.h"
#include "src/util/clock.h"
#include "src/wire/stall_timing.h"

#define RECENT_WINDOWS 6

struct rank_timing {
    int own_us; /* in its last window, or 0 */
    int slowdown_percent[RECENT_WINDOWS];
    bool is_straggler;
};

struct member_progress {
    /* The facts borrow these copies, which outlast the member's record. */
    char *node, *node_key;
    int first_rank, workers;
    bool gone;
    bool expects_progress, only_waits;
    int answered_round;
};

/* A step_window of the whole run, while the members' parts come in. */
struct open_window {
    int64_t number;
    int ranks_in;
    int *own_us; /* by rank; NULL while the window is unused */
};

/* One request for every rank's stack, and the answers so far. */
struct stack_round {
    int number;
    bool open;
    bool has_diagnosis; /* it is open only until the comparison has caught up */
    bool may_signal;
    int64_t began_ms;
    int answers;
    struct diagnosis *diagnosis;
};

/* The options that each launcher is given, but that apply to the whole run. */
enum stall_setting {
    SETTING_HANG_WARN,    /* in ms, or NEVER */
    SETTING_HANG_TIMEOUT, /* likewise */
    SETTING_STRAGGLERS,   /* a straggler_action */
    SETTING_TIME_TO_SAVE, /* in ms, or 0 */
    SETTING_COUNT,
};

/* Each is gentler than the one before it. */
enum straggler_action {
    STRAGGLER_REPLACE,
    STRAGGLER_REPORT,
    STRAGGLER_IGNORE,
};

struct setting {
    int64_t value;
    const struct member_progress *from; /* NULL before the first report */
};

/* What is known of one attempt's progress. */
struct progress {
    struct stalls *stalls;
    struct coordinator *coord;
    int world_size, members;
    int present_members;          /* those that have not gone */
    struct rank_facts *facts;     /* by rank */
    struct rank_timing *timings;  /* by rank */
    struct rank_status *statuses; /* by rank; rankctl's answer borrows them */
    struct member_progress *by_member;
    struct setting settings[SETTING_COUNT];
    int64_t step_us;    /* from the latest report */
    int64_t stepped_ms; /* when we last heard of a new step */
    struct comparison *comparison;

    /* These belong to hangs.c. */
    int expecting_members, waiting_members;
    int64_t progress_ms; /* when any rank last made a step */
    bool warned;
    int64_t warned_ms;
    int64_t longest_pause_ms; /* that was warned of, and then ended */
    bool timed_out; /* the attempt ends when the open round of stacks does */
    struct stack_round round;

    /* These belong to failures.c. */
    int failure_rounds;
    struct cause awaited; /* names the rank that the failed one waited for */

    /* These belong to stragglers.c. */
    struct open_window windows[OPEN_WINDOWS];
    int64_t windows_compared;
    int straggler_count;
};

/* What lasts from one attempt to the next. */
struct stalls {
    struct coordinator *coord;
    struct progress *progress; /* NULL until a report or a query needs it */
    int replaced_position;     /* of the last node replaced, or NO_POSITION */
    bool has_watched;          /* for hangs, in any attempt */
    bool warned_of_unwatched;
    bool warned_of_setting[SETTING_COUNT];
};

/* state.c */
struct progress *progress_get(struct stalls *stalls);
void progress_forget(void *stalls);

/* members.c */
bool progress_covers(const struct progress *progress,
                     const struct member_record *member);
void progress_send_event(const struct progress *progress,
                         struct stall_event event);

/* settings.c */
void settings_merge(struct progress *progress,
                    const struct member_record *member,
                    const struct progress_report *report);

/* hangs.c */
void hangs_handle_report(struct progress *progress,
                         const struct member_record *member,
                         const struct progress_report *report);
void hangs_go_on_without(struct progress *progress,
                         struct member_progress *gone);
void hangs_ask_for_stacks(struct progress *progress, bool may_signal);
bool hangs_expects_progress(const struct progress *progress);
int64_t hangs_longest_usual_pause_ms(const struct progress *progress);
bool hangs_is_advancing(const struct progress *progress);

/* One line: who holds up the others, by the last round and the collectives. */
const char *hangs_finding(const struct progress *progress);
void hangs_tick(struct progress *progress);

/* failures.c */
void failures_tick(struct progress *progress);

/*
 * Replaces the attempt's cause, if that is a consequence of one that we know.
 */
void failures_explain(const struct progress *progress);

/* stragglers.c */
void stragglers_add_window(struct progress *progress,
                           const struct member_record *member,
                           const struct step_window *times);

/* status.c has these three hooks of the service. */
void stalls_on_query(void *stalls, const struct query *query,
                     struct run_status *status);
void stalls_send_stacks(void *stalls, const struct query *query,
                        struct status_sink sink);
void stalls_fill_member_status(void *stalls, const struct member_record *member,
                               struct member_status *status);

#endif

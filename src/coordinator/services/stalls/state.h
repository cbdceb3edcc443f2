/* What the files of the coordinator's half share. */
#ifndef RANKRUN_COORDINATOR_STALLS_STATE_H
#define RANKRUN_COORDINATOR_STALLS_STATE_H

#include "src/coordinator/services/stalls/diagnosis.h"
#include "src/coordinator/state.h"
#include "src/wire/stall_timing.h"

#define RECENT_WINDOWS 6

struct rank_watch {
    int own_us; /* in its last window, or 0 */
    int slowdown_percent[RECENT_WINDOWS];
    bool named;
};

struct member_watch {
    bool expects_progress;
    int round; /* the last that it has answered */
};

/* The same steps on every rank. */
struct window {
    int64_t number;
    int ranks_in;
    int *own_us; /* by rank; NULL while it is unused */
};

/* One request for all stacks, and the answers. */
struct round {
    int number;
    bool open;
    bool may_signal;
    int64_t began_ms;
    int answers;
    struct diagnosis *diagnosis;
};

struct attempt_watch {
    int world_size, members;
    struct rank_facts *facts;
    struct rank_watch *ranks;
    struct member_watch *by_member;
    struct progress_report wishes; /* the latest, without its texts */

    int expecting; /* members */
    int64_t progress_ms;
    bool warned;
    int64_t warned_ms;
    int64_t longest_pause_ms; /* that was warned of, and ended */
    bool timed_out; /* so the attempt ends once the open round is over */
    struct round round;

    struct window windows[OPEN_WINDOWS];
    int64_t windows_judged;
    int named;
    int64_t replace_deadline_ms;
};

struct run_watch {
    struct attempt_watch *attempt; /* or NULL */
    int replaced_slot;             /* last, or NO_GROUP_RANK */
    bool has_progress;             /* in any attempt */
    bool warned_of_unwatched;
};

/* coordinator.c */
struct attempt_watch *watch_find(const struct coordinator *coord); /* or NULL */
struct attempt_watch *watch_open(struct coordinator *coord);
bool watch_covers(const struct attempt_watch *watch,
                  const struct member_record *member);
void watch_tell(struct coordinator *coord, struct stall_event news);

/* hangs.c */
void hangs_take_report(struct coordinator *coord,
                       const struct member_record *member,
                       const struct progress_report *report);
void hangs_ask_for_stacks(struct coordinator *coord, bool may_signal);
bool hangs_is_advancing(const struct attempt_watch *watch, int64_t now_ms);
void hangs_tick(struct coordinator *coord);

/* stragglers.c */
void stragglers_add_window(struct coordinator *coord,
                           const struct member_record *member,
                           const struct step_window *times);
void stragglers_tick(struct coordinator *coord);

#endif

/* What the two halves of src/stalls say to each other, and to rankctl. */
#ifndef RANKRUN_WIRE_STALL_MESSAGE_H
#define RANKRUN_WIRE_STALL_MESSAGE_H

#include <stdbool.h>
#include <stdint.h>

/* From a member whose workers have made progress, or that was asked. */
struct progress_report {
    int attempt;
    int round;           /* of stacks, if this follows the last of them */
    bool expected;       /* more progress is, so its lack may be a hang */
    int64_t quiet_ms;    /* since the last progress */
    int64_t step_us;     /* what a step takes lately, or 0 */
    const char *steps;   /* of each worker, separated by blanks */
    const char *windows; /* lines: number, whole step, each worker's own; us */

    /* The member's flags. */
    int64_t warn_ms, timeout_ms;
    bool replaces;
    int64_t checkpoint_ms; /* that workers get for one, or 0 */
};

/* These numbers go over the wire. */
enum stall_event_kind {
    STALL_WANTS_STACKS,
    STALL_BEGAN,
    STALL_ENDED,
    STALL_STRAGGLER,
    STALL_WANTS_CHECKPOINT,
    /* A member sends these two, with a warning as the text. */
    STALL_NO_PROBE,
    STALL_NO_STEPS,
};

/* From the coordinator, unless the kind says otherwise. */
struct stall_event {
    int kind;
    int attempt;
    int round;
    int rank; /* or NO_RANK */
    const char *node;
    int64_t quiet_ms;
    int slowdown_percent; /* 130 for a rank that is 30% slower */
    const char *text;     /* lines for the user, or NULL */
    bool may_signal;      /* to get the stacks that are wanted */
};

enum stack_state {
    STACK_UNKNOWN, /* it offers none, or does not answer */
    STACK_WORKING,
    STACK_WAITING, /* for other ranks */
    STACK_STOPPED,
    STACK_UNINTERRUPTIBLE,
    STACK_EXITED,
    /* A signal would get these two stacks, but none may be sent. */
    STACK_LOCKED,     /* the probe's thread cannot get the interpreter lock */
    STACK_NO_MONITOR, /* the probe starts that thread at the first step */
    STACK_STATE_COUNT,
};

/* Begins the line of a frame that is not the user's own. */
#define LIBRARY_FRAME_MARK " "

/* Ranks that are in the same place: a member's, or for rankctl the run's. */
struct stack {
    int attempt;
    int round;
    int state;
    const char *ranks;  /* a member lists them; rankctl gets 0-1,3 */
    const char *place;  /* "all_reduce, from main, train.py:9"; may be NULL */
    const char *frames; /* a line each, innermost first; may be NULL */
    bool spins; /* one of them does, in a single call: as waits for a GPU do */

    /* For rankctl. */
    const char *nodes;
    const char *summary;
    bool suspect;
};

const char *stack_state_name(enum stack_state state);

struct rank_status {
    int64_t step;
    long own_us; /* 0 where it is not known */
    bool straggler;
};

/* Reads a line of a member_status, and moves on. *at may be NULL. */
bool rank_status_next(const char **at, struct rank_status *figures);

#endif

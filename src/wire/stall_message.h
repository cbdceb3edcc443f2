/*
 * The messages of the stall service, which finds hung and slow ranks. They go
 * between its halves in the launcher and the coordinator, and on to rankctl.
 */
#ifndef RANKRUN_WIRE_STALL_MESSAGE_H
#define RANKRUN_WIRE_STALL_MESSAGE_H

#include "src/wire/lists.h"

/* Mean times over a run of steps that is the same on every rank. */
struct step_window {
    int64_t number;
    int step_us;            /* of a whole step */
    struct int_list own_us; /* for each worker, without its waits for others */
};
struct step_window_list LIST_OF(struct step_window);

/* A member sends this when its workers have made steps, and after stacks. */
struct progress_report {
    int attempt;
    int round;        /* the round of stacks that this report completes, or 0 */
    bool expected;    /* more steps are expected, so a pause may be a hang */
    int64_t quiet_ms; /* since the last progress */
    int64_t step_us;  /* what a step has taken lately, or 0 */
    struct int64_list steps; /* how many each worker has made */
    struct step_window_list windows;

    /* Before the first step: all of its workers only wait for other ranks. */
    bool only_waits;
    int64_t waited_ms;

    /* The member's options. */
    int64_t warn_ms, timeout_ms;
    bool replaces;           /* --stragglers replace */
    bool ignores_stragglers; /* --stragglers off */
    int64_t checkpoint_ms;   /* the time that workers get to save, or 0 */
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
    /* From the coordinator: some ranks' collectives differ from the others'. */
    STALL_MISMATCH,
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
    bool follows_failure; /* they are wanted because a rank has failed */
};

enum stack_state {
    STACK_UNKNOWN, /* the worker has no probe, or does not answer */
    STACK_WORKING,
    STACK_WAITING, /* for other ranks */
    STACK_STOPPED,
    STACK_UNINTERRUPTIBLE,
    STACK_EXITED,
    /* A signal would get these two stacks, but none may be sent. */
    STACK_LOCKED,     /* the probe's thread cannot get the interpreter lock */
    STACK_NO_MONITOR, /* that thread starts with a process group or a step */
    STACK_STATE_COUNT,
};

/* A frame that is not in the user's own code is indented by this. */
#define LIBRARY_FRAME_MARK " "

/* Ranks whose last collective is the same. */
struct last_collective {
    const char *rank_ranges;
    const char *text;
};
struct last_collective_list LIST_OF(struct last_collective);

/* Ranks that have the same stack, among a member's ranks or the whole run's. */
struct stack {
    int attempt;
    int round;
    int state;
    struct int_list ranks; /* from a member */
    const char *place;  /* "all_reduce, from main, train.py:9"; may be NULL */
    const char *frames; /* a line each, innermost first; may be NULL */
    bool spins; /* one uses a CPU in a single call, as a wait for a GPU does */

    /* These are for rankctl. */
    const char *rank_ranges; /* "0-1,3" */
    const char *nodes;
    const char *summary;
    bool suspect;
    struct last_collective_list collectives;
};

const char *stack_state_name(enum stack_state state);

struct rank_status {
    int64_t step;
    int own_us; /* 0 where it is not known */
    bool straggler;
};
struct rank_status_list LIST_OF(struct rank_status);

#endif

/* What slot.c, which steers, shares with its parts. */
#ifndef RANKRUN_LAUNCHER_SHARD_WORKER_STATE_H
#define RANKRUN_LAUNCHER_SHARD_WORKER_STATE_H

#include <signal.h>

#include "launcher/services/worker_api.h"
#include "launcher/shard_worker/child.h"
#include "launcher/shard_worker/idle.h"
#include "src/shards/locks.h"

/* A shard that this slot has been granted. */
struct task {
    int shard, failures;
    char *item;
    char *draft;         /* NULL without --shard-dir */
    char *scratch;       /* NULL without --shard-dir */
    bool looped;         /* a loop over rankrun.shards() has taken it */
    struct caller *loop; /* NULL once that has been left */
    int64_t left_ms;
    char *left_at;      /* FILE:LINE, or NULL */
    char *exception;    /* that ended the loop's thread, or NULL */
    bool warned_of;     /* as idle */
    int64_t trusted_ms; /* when its success may be believed */
    bool beaten;        /* by another copy */
    struct task *prev, *next;
};

struct waiter {
    struct caller *loop;
    struct waiter *prev, *next;
};

struct slot {
    struct event_base *base;
    struct call_line line; /* to the launcher */
    const char *folder;    /* or NULL */
    char *const *command;
    const char *script; /* or NULL */
    struct strv env;
    struct child child;
    bool stopped_child; /* since it hung, or all its shards are beaten */
    bool has_succeeded, has_given_up;
    struct task *tasks;
    int asked; /* for shards that have not come */
    bool over;
    int status; /* of a command that failed after the queue was over */

    struct locks locks;
    int64_t lock_timeout_ms;     /* 0 if it takes no locks */
    struct locked_shard *locked; /* they still count as asked for */
    struct event *lock_retry_due, *lock_renewal_due;

    struct idleness idleness;
    int64_t hang_warn_ms, hang_timeout_ms; /* 0 for off */
    bool hung;

    struct task *succeeded; /* and not yet believed; the oldest first */
    struct event *trust_due;
    int64_t doubt_ms;

    struct worker_api *loops;
    struct waiter *waiters;
    int waiting;
    struct event *left_due;

    struct event *signalled;
    sigset_t stop_signals;
    int held_signal;
    bool must_reap;
    int stop_signal; /* once one has come, no result is trusted */
};

/* slot.c */
void slot_read_signals(struct slot *slot);
void slot_steer(struct slot *slot); /* follows every event */
void slot_take_grant(struct slot *slot, int shard, int failures,
                     const char *item);

/* slot_lock.c */
void slot_lock_open(struct slot *slot);
void slot_lock_close(struct slot *slot);
/* Calls slot_take_grant once the shard is running nowhere else. */
void slot_lock_then_take(struct slot *slot, int shard, int failures,
                         const char *item);

/* slot_command.c */
void slot_command_open(struct slot *slot);
void slot_command_close(struct slot *slot);
void slot_command_start(struct slot *slot, struct task *task);

/* task.c */
void tasks_open(struct slot *slot);
void tasks_close(struct slot *slot);
/* Returns NULL if the shard has been dealt with already. */
struct task *task_begin(struct slot *slot, int shard, int failures,
                        const char *item);
/* Each takes it away, and tells the launcher unless it counts no more. */
void task_succeed(struct slot *slot, struct task *task);
void task_fail(struct slot *slot, struct task *task, int status,
               const char *reason);
void task_give_back(struct slot *slot, struct task *task);
void task_abandon(struct slot *slot, struct task *task); /* its loop has */

/* loops.c */
void loops_open(struct slot *slot);
void loops_close(struct slot *slot);
/* To the loop that has waited longest. NULL ends that loop. */
void loops_hand_out(struct slot *slot, struct task *task);
/* The command has ended, and its loops with it. */
void loops_forget(struct slot *slot);

#endif

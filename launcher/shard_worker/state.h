/* What slot.c, which steers, shares with its parts. */
#ifndef RANKRUN_LAUNCHER_SHARD_WORKER_STATE_H
#define RANKRUN_LAUNCHER_SHARD_WORKER_STATE_H

#include <signal.h>

#include "launcher/services/worker_api.h"
#include "launcher/shard_worker/child.h"
#include "launcher/shard_worker/idle.h"
#include "src/shards/locks.h"

/* A shard that this slot has been granted. */
struct shard_job {
    int shard, failures;
    char *item;
    char *staging_path;  /* NULL without --shard-dir */
    char *scratch;       /* NULL without --shard-dir */
    bool taken_by_loop;  /* a loop over rankrun.shards() has taken it */
    struct caller *loop; /* NULL once that has been left */
    int64_t left_ms;
    char *left_at;         /* FILE:LINE, or NULL */
    char *exception;       /* that ended the loop's thread, or NULL */
    bool idle_warned;      /* as idle */
    int64_t publish_at_ms; /* when its success may be believed */
    bool superseded;       /* by another copy */
    struct shard_job *prev, *next;
};

struct waiting_loop {
    struct caller *loop;
    struct waiting_loop *prev, *next;
};

struct slot_process {
    struct event_base *base;
    struct call_line launcher; /* to the launcher */
    const char *folder;        /* or NULL */
    char *const *command;
    const char *script; /* or NULL */
    struct strv env;
    struct child child;
    bool stopped_child; /* since it hung, or all its shards are beaten */
    bool has_succeeded, failed_whole_run;
    struct shard_job *jobs;
    int requested; /* for shards that have not come */
    bool queue_finished;
    int status; /* of a command that failed after the queue was over */

    struct locks locks;
    int64_t lock_timeout_ms;     /* 0 if it takes no locks */
    struct locked_shard *locked; /* they still count as asked for */
    struct event *lock_retry_timer, *lock_renewal_timer;

    struct idle_monitor idle_monitor;
    int64_t hang_warn_ms, hang_timeout_ms; /* 0 for off */
    bool hung;

    struct shard_job *succeeded; /* and not yet believed; the oldest first */
    struct event *publish_timer;
    int64_t publish_delay_ms;

    struct worker_api *iterator_api;
    struct waiting_loop *waiting_loops;
    int waiting_count;
    struct event *left_loop_timer;

    struct event *signal_event;
    sigset_t stop_signals;
    int checkpoint_signal;
    bool must_reap;
    int stop_signal; /* once one has come, no result is trusted */
};

/* slot.c */
void slot_read_signals(struct slot_process *slot);
void slot_advance(struct slot_process *slot); /* follows every event */
void slot_begin_shard(struct slot_process *slot, int shard, int failures,
                      const char *item);

/* slot_lock.c */
void slot_lock_open(struct slot_process *slot);
void slot_lock_close(struct slot_process *slot);
/* Calls slot_take_grant once the shard is running nowhere else. */
void slot_lock_then_begin(struct slot_process *slot, int shard, int failures,
                          const char *item);

/* slot_command.c */
void slot_command_open(struct slot_process *slot);
void slot_command_close(struct slot_process *slot);
void slot_command_start(struct slot_process *slot, struct shard_job *job);

/* task.c */
void shard_jobs_open(struct slot_process *slot);
void shard_jobs_close(struct slot_process *slot);
/* Returns NULL if the shard has been dealt with already. */
struct shard_job *shard_job_begin(struct slot_process *slot, int shard,
                                  int failures, const char *item);
/* Each takes it away, and tells the launcher unless it counts no more. */
void shard_job_succeed(struct slot_process *slot, struct shard_job *job);
void shard_job_fail(struct slot_process *slot, struct shard_job *job,
                    int status, const char *reason);
void shard_job_give_back(struct slot_process *slot, struct shard_job *job);
void shard_job_abandon(struct slot_process *slot,
                       struct shard_job *job); /* its loop has */

/* loops.c */
void iterator_api_open(struct slot_process *slot);
void iterator_api_close(struct slot_process *slot);
/* To the loop that has waited longest. NULL ends that loop. */
void iterator_api_hand_out(struct slot_process *slot, struct shard_job *job);
/* The command has ended, and its loops with it. */
void iterator_api_drop_waiting(struct slot_process *slot);

#endif

/* The state of a slot, which is private to the files of this folder. */
#ifndef RANKRUN_LAUNCHER_SHARD_WORKER_STATE_H
#define RANKRUN_LAUNCHER_SHARD_WORKER_STATE_H

#include <signal.h>

#include "launcher/services/worker_api.h"
#include "launcher/shard_worker/child.h"
#include "launcher/shard_worker/idle.h"
#include "src/shards/locks.h"

/* A shard that this slot has been granted. */
struct slot_job {
    int shard, failures;
    char *item;
    /* The command writes the result here, and it is published by a move. */
    char *staging;           /* NULL without --shard-dir */
    char *scratch;           /* NULL without --shard-dir */
    bool taken_by_loop;      /* a loop over rankrun.shards() has taken it */
    struct api_client *loop; /* NULL once that loop has been left */
    int64_t left_ms;
    char *left_at;         /* the FILE:LINE at which it was left, or NULL */
    char *exception;       /* what ended the loop's thread, or NULL */
    bool idle_warned;      /* the launcher has been told that it is idle */
    int64_t publish_at_ms; /* the earliest time to publish its result */
    /* The outcome no longer matters, as when another copy has won. */
    bool superseded;
    struct slot_job *prev, *next;
};

struct waiting_loop {
    struct api_client *loop;
    struct waiting_loop *prev, *next;
};

struct slot {
    struct event_base *base;
    struct call_connection launcher;
    /* folder is --shard-dir. Both folder and script may be NULL. */
    const char *folder;
    char *const *command;
    const char *script;
    struct strv env;
    struct child child;
    /* We stopped the command, since it hung or all its jobs are superseded. */
    bool stopped_child;
    bool has_succeeded, failed_whole_run;
    struct slot_job *jobs;
    int requested; /* shards that we have asked for and not yet begun */
    bool queue_finished;
    /* The wait status of a command that ended after the queue was finished. */
    int status;

    struct locks locks;
    int64_t lock_timeout_ms;     /* 0 if the slot takes no locks */
    struct locked_shard *locked; /* these still count as requested */
    struct event *lock_retry_timer, *lock_renewal_timer;

    struct idle_monitor idle_monitor;
    int64_t hang_warn_ms, hang_timeout_ms; /* 0 turns one off */
    bool hung;

    /* Jobs that wait for their publish_at_ms, oldest first. */
    struct slot_job *succeeded;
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
    int stop_signal; /* once one has come, no result is published */
};

/* main.c */
void slot_read_signals(struct slot *slot);
void slot_advance(struct slot *slot); /* call it after every event */
void slot_begin_shard(struct slot *slot, int shard, int failures,
                      const char *item);

/* lock.c */
void slot_lock_open(struct slot *slot);
void slot_lock_close(struct slot *slot);
/* Calls slot_begin_shard once the shard is running nowhere else. */
void slot_lock_then_begin(struct slot *slot, int shard, int failures,
                          const char *item);

/* command.c */
void slot_command_open(struct slot *slot);
void slot_command_close(struct slot *slot);
void slot_command_start(struct slot *slot, struct slot_job *job);

/* slot_job.c */
void slot_jobs_open(struct slot *slot);
void slot_jobs_close(struct slot *slot);
/* Returns NULL if the result exists already, or the job has failed at once. */
struct slot_job *slot_job_begin(struct slot *slot, int shard, int failures,
                                const char *item);
/* Each of these removes the job from slot->jobs and reports its outcome. */
void slot_job_succeed(struct slot *slot, struct slot_job *job);
void slot_job_fail(struct slot *slot, struct slot_job *job, int status,
                   const char *reason);
void slot_job_give_back(struct slot *slot, struct slot_job *job);
/* Fails a job whose loop was left without asking for the next shard. */
void slot_job_abandon(struct slot *slot, struct slot_job *job);

/* iterator_api.c */
void iterator_api_open(struct slot *slot);
void iterator_api_close(struct slot *slot);
/* Gives the job to the loop that has waited longest. NULL ends that loop. */
void iterator_api_hand_out(struct slot *slot, struct slot_job *job);
/* Call this when the command has ended, since its loops have ended too. */
void iterator_api_drop_waiting(struct slot *slot);

#endif

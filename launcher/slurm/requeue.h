/*
 * --requeue. Every launcher makes these calls, and one of them acts. A signal
 * does not tell scancel from preemption, so Slurm is asked which it was.
 */
#ifndef RANKRUN_LAUNCHER_SLURM_REQUEUE_H
#define RANKRUN_LAUNCHER_SLURM_REQUEUE_H

#include <pthread.h>

#include "src/config/plan.h"
#include "src/net/unix_socket.h"
#include "src/wire/message.h"

/* Set plan, and leave the rest zeroed. */
struct requeue {
    const struct plan *plan;
    /* These let requeue_check and requeue_early return without blocking. */
    struct requeue_thread {
        pthread_t thread;
        bool started;
    } check, early;
    /* These belong to the early thread until it is joined. */
    bool checkpointed;
    bool requested;
};

/*
 * A requeue ends the whole job. A launcher with --checkpoint-signal or
 * --requeue therefore holds this listener while it may have workers, and the
 * job's other launchers on this host delay their requeue until it is closed.
 * Returns NULL without those flags.
 */
struct unix_listener *requeue_block_others(struct event_base *base,
                                           const struct plan *plan);

/* Call this as an attempt starts. It warns if Slurm would refuse a requeue. */
void requeue_check(struct requeue *requeue, const struct run_state *run);

/*
 * Call this at a stop signal. It requeues at once if Slurm has ended the job,
 * since Slurm's KILL may then come before the verdict.
 */
void requeue_early(struct requeue *requeue, const struct run_state *run,
                   bool checkpointed);

/* This blocks. Call it last, since Slurm answers by ending the job. */
void requeue_finish(struct requeue *requeue, const struct run_state *verdict,
                    bool checkpointed);

#endif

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

/* Needs only its plan to be set. */
struct requeue {
    const struct plan *plan;
    /* One for each of the first two calls below, which do not block. */
    struct requeue_thread {
        pthread_t thread;
        bool started;
    } check, early;
    /* The early thread's, until it is joined. */
    bool checkpointed;
    bool requested;
};

/*
 * A requeue ends the whole job. So a launcher with --checkpoint-signal or
 * --requeue holds this listener while it may have workers, and the job's other
 * launchers on this host put their requeue off until it is closed. NULL without
 * those flags.
 */
struct unix_listener *requeue_block_others(struct event_base *base,
                                           const struct plan *plan);

/* As an attempt starts: warns if Slurm would refuse. */
void requeue_check(struct requeue *requeue, const struct run_state *run);

/*
 * At a stop signal. If Slurm has ended the job, its KILL may precede the
 * verdict.
 */
void requeue_early(struct requeue *requeue, const struct run_state *run,
                   bool checkpointed);

/* Blocks. Call it last, since Slurm answers by ending the job. */
void requeue_finish(struct requeue *requeue, const struct run_state *verdict,
                    bool checkpointed);

#endif

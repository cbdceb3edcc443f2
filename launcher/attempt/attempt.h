/*
 * One start of this launcher's workers, from making their folders to their last
 * line of output. The attempt decides when the keeper starts, and when it is
 * safe to report that all workers have exited. It never decides to stop or
 * restart them: the member does, through attempt_command_keeper.
 *
 * Invariant: a stop is never lost. In whichever stage it comes, either the
 * keeper gets it or no worker starts. Every failed exit is reported before the
 * exited handler runs, and the closed handler is the last to be called.
 */
#ifndef RANKRUN_LAUNCHER_ATTEMPT_ATTEMPT_H
#define RANKRUN_LAUNCHER_ATTEMPT_ATTEMPT_H

#include "launcher/attempt/error_file.h"
#include "launcher/common/node_context.h"
#include "launcher/keeper/keeper.h"
#include "launcher/preload/preloader.h"
#include "launcher/services/services.h"
#include "src/wire/message.h"

struct attempt;
struct event_base;

/*
 * These are called from the event loop, and never from inside one of the
 * functions below.
 */
struct attempt_handlers {
    /* The failure's age_ms is set. */
    void (*failed)(const struct cause *failure, void *arg);
    /* Every worker has exited, and every failure has been reported. */
    void (*exited)(void *arg);
    /*
     * This follows KEEPER_STOP or KEEPER_RELEASE, once all output is written.
     * count is how many workers were stopped, and clean means that no process
     * survived. Only this handler may destroy the attempt.
     */
    void (*closed)(int count, bool clean, void *arg);
    void *arg;
};

struct attempt *
attempt_create(struct event_base *base, const struct node_context *node,
               const char *log_folder, const struct run_state *run,
               struct services *services, struct error_records *error_records,
               struct attempt_handlers handlers);
void attempt_destroy(struct attempt *attempt);

/* Call this right after attempt_create. The preloader may be NULL. */
void attempt_use_preloader(struct attempt *attempt,
                           struct preloader *preloader);

/* Lets the workers start. gloo_interface may be NULL. */
void attempt_allow_start(struct attempt *attempt, const char *master_addr,
                         const char *gloo_interface);

/* Call this when a service may have stopped delaying the close. */
void attempt_service_ready(struct attempt *attempt);

/*
 * Works in any stage. A stop, a lease or a pause that comes before the keeper
 * has started is remembered.
 */
void attempt_command_keeper(struct attempt *attempt,
                            struct keeper_command command);

/* Limits how long a stalled console or disk may delay the attempt's end. */
void attempt_limit_output_wait(struct attempt *attempt, int64_t timeout_ms);

/* Whether some workers run, and each of them has a handler for the signal. */
bool attempt_workers_catch(const struct attempt *attempt, int signal);

#endif

/*
 * One start of this launcher's workers, from their folders to their last line.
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

/* All are called from the loop. */
struct attempt_handlers {
    /* The failure's age_ms is set. */
    void (*failed)(const struct cause *failure, void *arg);
    /* Every worker has exited, and every failure has been told. */
    void (*exited)(void *arg);
    /*
     * After KEEPER_STOP or KEEPER_RELEASE: all output is out. count workers
     * were stopped; clean means that no process survived. It may destroy the
     * attempt, and nothing else may.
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

/* Call right after attempt_create, if at all. The preloader may be NULL. */
void attempt_use_preloader(struct attempt *attempt,
                           struct preloader *preloader);

/* Lets the workers start. gloo_interface may be NULL. */
void attempt_allow_start(struct attempt *attempt, const char *master_addr,
                         const char *gloo_interface);

void attempt_command_keeper(struct attempt *attempt,
                            struct keeper_command command);

/* After a signal, a stalled console or disk may hold it up only this long. */
void attempt_limit_output_wait(struct attempt *attempt, int64_t timeout_ms);

int attempt_workers_alive(const struct attempt *attempt);

#endif

/*
 * The launcher's end of an attempt's keeper. It gets a keeper from the
 * preloader or forks one, and delivers that keeper's events. If the keeper is
 * killed, the link kills the processes that it leaves, so no worker runs on
 * unsupervised.
 */
#ifndef RANKRUN_LAUNCHER_ATTEMPT_KEEPER_LINK_H
#define RANKRUN_LAUNCHER_ATTEMPT_KEEPER_LINK_H

#include "launcher/keeper/keeper.h"
#include "launcher/preload/preloader.h"

struct keeper_link;

/* No handler may destroy the link. */
struct keeper_link_handlers {
    /* reason is 0, or the errno for which there is no keeper. */
    void (*started)(int reason, void *arg);
    void (*event)(const struct keeper_event *event, void *arg);
    /*
     * The keeper has exited. If done is false it was killed, and we have now
     * killed its processes too.
     */
    void (*gone)(bool done, void *arg);
    void *arg;
};

struct keeper_link *keeper_link_create(struct event_base *base,
                                       struct keeper_link_handlers handlers);

/* Accepts NULL. If started has not been called yet, no worker will start. */
void keeper_link_destroy(struct keeper_link *link);

/*
 * Takes over the job's workers, and has the preloader fork them if there is one
 * that can. started may be called before this returns.
 */
void keeper_link_start(struct keeper_link *link, struct preloader *preloader,
                       struct keeper_job job);

/* Call this only after started and before gone. */
void keeper_link_send(struct keeper_link *link, struct keeper_command command);

#endif

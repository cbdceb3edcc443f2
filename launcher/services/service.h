/*
 * A service does something for the workers of one attempt, such as watching
 * their progress or serving PMI. Its other half, if it has one, is in the
 * coordinator: see src/coordinator/service.h.
 *
 * To add one, define a struct service in a folder of launcher/services, and
 * list it in launcher/service_table.c. Its flags go in src/config/options.c. A
 * service is created anew for each attempt. Its hooks run in the event loop, so
 * only check may block. No hook may rely on running before or after that of
 * another service.
 */
#ifndef RANKRUN_LAUNCHER_SERVICE_H
#define RANKRUN_LAUNCHER_SERVICE_H

#include "launcher/common/node_context.h"
#include "launcher/common/spawn.h"
#include "launcher/services/worker_api.h"
#include "src/wire/message.h"

/* What the launcher does for its services. */
struct service_links {
    /* Sends to the coordinator. Without a connection, the message is lost. */
    void (*send)(const struct message *message, void *arg);
    /* Hooks call service_fail instead, since this may stop the workers. */
    void (*fail)(const struct cause *cause, void *arg);
    /* Call this when delays_start or delays_close has become false. */
    void (*ready)(void *arg);
    /* The worker with the most training steps has made so many. */
    void (*stepped)(int64_t steps, void *arg);
    void *arg;
};

/* The context outlives the service. */
struct service_context {
    struct event_base *base;
    const struct node_context *node;
    const struct run_state *run; /* as it was when the attempt started */
    struct worker_api *worker_api;
    struct service_links links;
    struct services *services;
};

#define UNSERVED_CALL "this run does not serve such a call"

/*
 * Has a service handle one kind of call. Every service that lists a kind gets
 * those calls, so only one of them may answer. A kind that none lists is
 * refused.
 */
struct call_route {
    uint32_t kind;
    void (*handle)(void *state, const struct api_call *call);
};

/*
 * Only create and destroy are required, and on_message if messages is set. The
 * hooks below create get the state that it returned. A `worker` is an index in
 * this launcher, and its rank is run->placement.first_rank + worker.
 */
struct service {
    uint64_t messages; /* a MESSAGE_BIT for each type that it receives */
    const struct call_route *calls; /* {0} ends the list */

    /* Checks the flags before anything starts, also under --dry-run. */
    int (*check)(const struct plan *plan, struct error *error);
    /*
     * Amends the join, after check. The coordinator refuses a launcher whose
     * options from service_add_job_option differ from those of the others.
     */
    void (*describe_job)(const struct plan *plan, struct join *join);

    /* Returns the service's state, or NULL if this run does not need it. */
    void *(*create)(const struct service_context *context);
    void (*destroy)(void *state);

    /* No worker starts while this returns true. See links.ready. */
    bool (*delays_start)(const void *state);
    /* May add NAME=value, which then replaces ${NAME} in the arguments. */
    void (*add_argument_values)(const void *state, struct strv *values);
    /* May change a worker's command, variables and descriptors. */
    void (*amend_worker)(void *state, int worker, struct spawn *spawn);
    /* The keeper has its own copy of each descriptor now. */
    void (*on_workers_started)(void *state);
    void (*on_worker_started)(void *state, int worker, pid_t pid);
    /* status is a wait status. The worker's calls have all been delivered. */
    void (*on_worker_exited)(void *state, int worker, int status);
    /*
     * The attempt is over and has no worker left. It stays open while this
     * returns true, so that the service can clean up before the launcher exits
     * and Slurm kills what remains. The service must limit that time. See
     * links.ready.
     */
    bool (*delays_close)(void *state);

    /* The launcher is about to tell the workers to stop. */
    void (*on_stop)(void *state);
    /* The launcher is about to send the workers --checkpoint-signal. */
    void (*on_checkpoint_signal)(void *state);

    /* A worker's connection has closed. Drop every pointer to it. */
    void (*on_hang_up)(void *state, struct api_client *caller);

    /* The message may be about another attempt. */
    void (*on_message)(void *state, const struct message *message);
    /* The connection to the coordinator has ended. */
    void (*on_disconnect)(void *state);
    /*
     * The attempt runs on after a new connection, perhaps to a coordinator that
     * knows nothing. Messages may have been lost in both directions.
     */
    void (*on_reconnect)(void *state);
};

/* launcher/service_table.c defines this list, which NULL ends. */
extern const struct service *const service_table[];

/* The option's strings must last until the join has been built. */
void service_add_job_option(struct join *join, struct job_option option);

/*
 * Ends the attempt as a failed worker would. The cause is copied, and reported
 * once the hook has returned, so the attempt never changes under a hook.
 */
void service_fail(const struct service_context *context,
                  const struct cause *cause);

static inline void service_send(const struct service_context *context,
                                const struct message *message)
{
    context->links.send(message, context->links.arg);
}

#endif

/* Takes the calls of one attempt's workers. src/client/call.h has the format.
 */
#ifndef RANKRUN_LAUNCHER_WORKER_API_H
#define RANKRUN_LAUNCHER_WORKER_API_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "src/client/call.h"
#include "src/util/strv.h"

struct event_base;
struct worker_api;

/* One connection. A worker and its children may have many. */
struct caller;

struct call {
    struct caller *caller;
    uint32_t kind;
    int worker; /* a valid index */
    int64_t number;
    const char *body; /* until the handler returns; it has no NUL */
    size_t length;
};

struct worker_api_handlers {
    void (*called)(const struct call *call, void *arg);
    /* The caller must not be used again. */
    void (*hung_up)(struct caller *caller, void *arg);
    void *arg;
};

/* Without a socket, it warns and takes no calls. */
struct worker_api *worker_api_create(struct event_base *base, int workers,
                                     struct worker_api_handlers handlers);

/* Calls no handler. */
void worker_api_destroy(struct worker_api *api);

void worker_api_announce(const struct worker_api *api, int worker,
                         struct strv *env);

/* Takes all that has been sent by now, as by a worker that has just exited. */
void worker_api_drain(struct worker_api *api, int worker);

/* The label that caller_hold gave to a call of this worker's, or NULL. */
const char *worker_api_waits_in(const struct worker_api *api, int worker);

/* Neither blocks, nor calls a handler. */
void caller_answer(struct caller *caller, int64_t number, const void *body,
                   size_t length);
void caller_refuse(struct caller *caller, const char *format, ...)
    PRINTF_LIKE(2);

/* Until its answer, it waits for other ranks: in "barrier", say. A literal. */
void caller_set_waiting(struct caller *caller, const char *label);

pid_t caller_pid(const struct caller *caller);

/* From within the handler: no more frames come, and the socket is yours. */
int caller_detach_socket(struct caller *caller);

#endif

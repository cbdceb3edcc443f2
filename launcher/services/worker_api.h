/*
 * The socket on which one attempt's workers call their launcher.
 * src/client/call.h has the format. It reads without a bufferevent, because
 * worker_api_drain must get a worker's last calls before its exit is handled.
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
struct api_client;

struct api_call {
    struct api_client *caller;
    uint32_t kind;
    int worker; /* a valid index */
    int64_t number;
    const char *body; /* valid until the handler returns; not terminated */
    size_t length;
};

struct worker_api_handlers {
    void (*called)(const struct api_call *call, void *arg);
    /* The caller must not be used again. */
    void (*hung_up)(struct api_client *caller, void *arg);
    void *arg;
};

/* If it cannot open the socket, this warns, and no calls arrive. */
struct worker_api *worker_api_create(struct event_base *base, int workers,
                                     struct worker_api_handlers handlers);

/* This calls no handler. */
void worker_api_destroy(struct worker_api *api);

/* Sets the variable by which a worker finds the socket. */
void worker_api_announce(const struct worker_api *api, int worker,
                         struct strv *env);

/* Delivers every call that the worker has sent so far. Use it at an exit. */
void worker_api_drain(struct worker_api *api, int worker);

/* Returns the label of the call in which this worker waits, or NULL. */
const char *worker_api_waits_in(const struct worker_api *api, int worker);

/* Neither of these blocks, or calls a handler. */
void api_client_answer(struct api_client *caller, int64_t number,
                       const void *body, size_t length);
void api_client_refuse(struct api_client *caller, const char *format, ...)
    PRINTF_LIKE(2);

/* Sends an empty answer with a copy of fd. It must be the caller's first. */
void api_client_answer_with_fd(struct api_client *caller, int fd);

/*
 * Notes that the caller waits for other ranks until it is answered. The label,
 * such as "barrier", is not copied.
 */
void api_client_set_waiting(struct api_client *caller, const char *label);

/* Ends the connection. The handler hung_up is called later, from the loop. */
void api_client_shut_down(struct api_client *caller);

pid_t api_client_pid(const struct api_client *caller);

/*
 * Takes over the socket, on which no more calls are read. Call this only from
 * the called handler. Bytes that followed the call may have been read with it.
 * They go to *rest, which has room for a NUL more and is the caller's to free.
 */
int api_client_detach_socket(const struct api_call *call, char **rest,
                             size_t *length);

#endif

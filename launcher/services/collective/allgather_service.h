/*
 * Connects an allgather to the coordinator and to the workers' exits, for a
 * service that needs one. Each service names its own communicator, so the
 * rounds of different services never mix.
 */
#ifndef RANKRUN_LAUNCHER_COLLECTIVE_ALLGATHER_SERVICE_H
#define RANKRUN_LAUNCHER_COLLECTIVE_ALLGATHER_SERVICE_H

#include "launcher/services/collective/allgather.h"
#include "launcher/services/service.h"

struct allgather_service;

struct allgather_service *
allgather_service_create(const struct service_context *context,
                         const char *communicator, allgather_answer_f answer,
                         void *arg);
void allgather_service_destroy(struct allgather_service *service);

/* See allgather_call. */
void allgather_service_call(struct allgather_service *service, int worker,
                            const char *name, struct bytes bytes, void *caller);

/*
 * After the delay, rounds that still need this worker fail. The reason follows
 * the rank in their error, as in "has failed".
 */
void allgather_service_leave(struct allgather_service *service, int worker,
                             int64_t delay_ms, const char *reason);

/*
 * Call these from the hooks on_worker_exited, on_message and on_reconnect. The
 * service must list MESSAGE_COLLECTIVE, and pass on no other type.
 */
void allgather_service_worker_exited(struct allgather_service *service,
                                     int worker, int status);
void allgather_service_receive(struct allgather_service *service,
                               const struct message *message);
void allgather_service_reconnected(struct allgather_service *service);

#endif

/* Gives a lane to a service: its connection, and the exits of its workers. */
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

/* As allgather_call. */
void allgather_service_call(struct allgather_service *service, int worker,
                            const char *name, struct bytes bytes, void *caller);

/* After the delay, it makes no more calls, because it "has exited", say. */
void allgather_service_leave(struct allgather_service *service, int worker,
                             int64_t delay_ms, const char *reason);

/* For the service's hooks of the same names. */
void allgather_service_worker_exited(struct allgather_service *service,
                                     int worker, int status);
void allgather_service_receive(struct allgather_service *service,
                               const struct message *message);
void allgather_service_reconnected(struct allgather_service *service);

#endif

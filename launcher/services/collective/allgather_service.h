/* Gives a lane to a service: its connection, and the exits of its workers. */
#ifndef RANKRUN_LAUNCHER_COLLECTIVE_ALLGATHER_SERVICE_H
#define RANKRUN_LAUNCHER_COLLECTIVE_ALLGATHER_SERVICE_H

#include "launcher/services/collective/allgather.h"
#include "launcher/services/service.h"

struct lane_link;

struct lane_link *lane_link_create(const struct service_context *context,
                                   enum collective_lane lane,
                                   lane_answer_f answer, void *arg);
void lane_link_destroy(struct lane_link *link);

/* As lane_call. */
void lane_link_call(struct lane_link *link, int worker, const char *name,
                    struct bytes bytes, void *caller);

/* After the delay, it makes no more calls, because it "has exited", say. */
void lane_link_leave(struct lane_link *link, int worker, int64_t delay_ms,
                     const char *deed);

/* For the service's hooks of the same names. */
void lane_link_worker_exited(struct lane_link *link, int worker, int status);
void lane_link_receive(struct lane_link *link, const struct message *message);
void lane_link_reconnected(struct lane_link *link);

#endif

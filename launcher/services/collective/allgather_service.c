#include "launcher/services/collective/allgather_service.h"

#include <event2/event.h>
#include <stdlib.h>

#include "src/util/clock.h"
#include "src/util/xalloc.h"

/*
 * Ranks that wait for a failed rank get their error this much later, so that
 * they do not seem to have failed first.
 */
#define FAILURE_HEAD_START_MS 500

struct worker_exit {
    struct allgather_service *service;
    int worker;
    char *problem;
    struct event *timer;
};

struct allgather_service {
    const struct service_context *context;
    const char *communicator;
    struct allgather *allgather;
    allgather_answer_f answer;
    void *arg;
    struct worker_exit *worker_exits; /* by worker */
};

static void send_cb(const struct collective_message *body, void *arg)
{
    const struct allgather_service *service = arg;
    struct message message = {.type = MESSAGE_COLLECTIVE, .collective = *body};

    message.collective.attempt = service->context->run->attempt;
    message.collective.communicator = service->communicator;
    service_send(service->context, &message);
}

static void answer_cb(const struct allgather_answer *answer, void *arg)
{
    const struct allgather_service *service = arg;

    service->answer(answer, service->arg);
}

struct allgather_service *
allgather_service_create(const struct service_context *context,
                         const char *communicator, allgather_answer_f answer,
                         void *arg)
{
    struct allgather_service *service = xcalloc(1, sizeof(*service));
    int workers = context->node->plan->workers;

    *service = (struct allgather_service){.context = context,
                                          .communicator = communicator,
                                          .answer = answer,
                                          .arg = arg};
    service->worker_exits = xcalloc(workers + 1, sizeof(struct worker_exit));
    service->allgather = allgather_create(
        context->run->placement.first_rank, workers,
        (struct allgather_handlers){
            .send = send_cb, .answer = answer_cb, .arg = service});
    return service;
}

void allgather_service_destroy(struct allgather_service *service)
{
    for (int i = 0; i < service->context->node->plan->workers; i++) {
        if (service->worker_exits[i].timer)
            event_free(service->worker_exits[i].timer);
        free(service->worker_exits[i].problem);
    }
    allgather_destroy(service->allgather);
    free(service->worker_exits);
    free(service);
}

void allgather_service_call(struct allgather_service *service, int worker,
                            const char *name, struct bytes bytes, void *caller)
{
    allgather_call(service->allgather, worker, name, bytes, caller);
}

static void worker_exit_cb(evutil_socket_t fd, short events, void *arg)
{
    const struct worker_exit *worker_exit = arg;

    allgather_leave(worker_exit->service->allgather, worker_exit->worker,
                    worker_exit->problem);
}

void allgather_service_leave(struct allgather_service *service, int worker,
                             int64_t delay_ms, const char *reason)
{
    const struct service_context *context = service->context;
    struct worker_exit *worker_exit = &service->worker_exits[worker];

    worker_exit->service = service;
    worker_exit->worker = worker;
    free(worker_exit->problem);
    worker_exit->problem = xasprintf(
        "rank %d (%s) %s", context->run->placement.first_rank + worker,
        context->node->name, reason);
    if (!worker_exit->timer)
        worker_exit->timer =
            xcheck(evtimer_new(context->base, worker_exit_cb, worker_exit));
    timer_start(worker_exit->timer, delay_ms);
}

void allgather_service_worker_exited(struct allgather_service *service,
                                     int worker, int status)
{
    if (status == 0)
        allgather_service_leave(service, worker, 0,
                                "has exited without taking part");
    else
        allgather_service_leave(service, worker, FAILURE_HEAD_START_MS,
                                "has failed");
}

void allgather_service_receive(struct allgather_service *service,
                               const struct message *message)
{
    if (message->collective.attempt == service->context->run->attempt &&
        streq(message->collective.communicator, service->communicator))
        allgather_receive(service->allgather, &message->collective);
}

void allgather_service_reconnected(struct allgather_service *service)
{
    allgather_resume(service->allgather);
}

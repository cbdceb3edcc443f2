#include "launcher/services/collective/allgather_service.h"

#include <event2/event.h>
#include <stdlib.h>

#include "src/util/clock.h"
#include "src/util/xalloc.h"

/* Those who wait for a failed rank must not seem to have failed before it. */
#define FAILURE_HEAD_START_MS 500

struct departure {
    struct lane_link *link;
    int worker;
    char *problem;
    struct event *timer;
};

struct lane_link {
    const struct service_context *context;
    enum collective_lane id;
    struct lane *lane;
    lane_answer_f answer;
    void *arg;
    struct departure *departures; /* by worker */
};

static void send_cb(const struct collective_message *body, void *arg)
{
    const struct lane_link *link = arg;
    struct message message = {.type = MESSAGE_COLLECTIVE, .collective = *body};

    message.collective.attempt = link->context->order->attempt;
    message.collective.lane = link->id;
    service_send(link->context, &message);
}

static void answer_cb(const struct lane_answer *answer, void *arg)
{
    const struct lane_link *link = arg;

    link->answer(answer, link->arg);
}

struct lane_link *lane_link_create(const struct service_context *context,
                                   enum collective_lane lane,
                                   lane_answer_f answer, void *arg)
{
    struct lane_link *link = xcalloc(1, sizeof(*link));
    int workers = context->setup->plan->workers;

    *link = (struct lane_link){context, lane, .answer = answer, .arg = arg};
    link->departures = xcalloc(workers + 1, sizeof(struct departure));
    link->lane = lane_create(context->order->placement.first_rank, workers,
                             (struct lane_handlers){send_cb, answer_cb, link});
    return link;
}

void lane_link_destroy(struct lane_link *link)
{
    for (int i = 0; i < link->context->setup->plan->workers; i++) {
        if (link->departures[i].timer)
            event_free(link->departures[i].timer);
        free(link->departures[i].problem);
    }
    lane_destroy(link->lane);
    free(link->departures);
    free(link);
}

void lane_link_call(struct lane_link *link, int worker, const char *name,
                    struct bytes bytes, void *caller)
{
    lane_call(link->lane, worker, name, bytes, caller);
}

static void departure_cb(evutil_socket_t fd, short events, void *arg)
{
    const struct departure *departure = arg;

    lane_leave(departure->link->lane, departure->worker, departure->problem);
}

void lane_link_leave(struct lane_link *link, int worker, int64_t delay_ms,
                     const char *deed)
{
    const struct service_context *context = link->context;
    struct departure *departure = &link->departures[worker];

    departure->link = link;
    departure->worker = worker;
    free(departure->problem);
    departure->problem = xasprintf(
        "rank %d (%s) %s", context->order->placement.first_rank + worker,
        context->setup->node, deed);
    if (!departure->timer)
        departure->timer =
            xcheck(evtimer_new(context->base, departure_cb, departure));
    timer_start(departure->timer, delay_ms);
}

void lane_link_worker_exited(struct lane_link *link, int worker, int status)
{
    if (status == 0)
        lane_link_leave(link, worker, 0, "has exited without taking part");
    else
        lane_link_leave(link, worker, FAILURE_HEAD_START_MS, "has failed");
}

void lane_link_receive(struct lane_link *link, const struct message *message)
{
    if (message->type == MESSAGE_COLLECTIVE &&
        message->collective.attempt == link->context->order->attempt &&
        message->collective.lane == (int)link->id)
        lane_receive(link->lane, &message->collective);
}

void lane_link_reconnected(struct lane_link *link)
{
    lane_resume(link->lane);
}

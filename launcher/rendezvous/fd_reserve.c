#include "launcher/rendezvous/fd_reserve.h"

#include <event2/event.h>
#include <stdlib.h>

#include "launcher/common/file_limit.h"
#include "src/net/pending_connections.h"
#include "src/util/clock.h"
#include "src/util/fd.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"

#define RETRY_MS 100

struct headroom {
    const struct setup *setup;
    void (*send)(const struct message *message, void *arg);
    void *arg;
    int needed;
    struct event *retry;
    struct message held;
    int attempt;        /* the last for which it had to wait, or -1 */
    int64_t give_up_ms; /* for that one */
};

static bool make_room(const struct headroom *headroom)
{
    while (descriptors_spare(headroom->needed) < headroom->needed)
        if (!lobby_evict_oldest())
            return false;
    return true;
}

static bool must_wait(struct headroom *headroom, const struct report *report)
{
    if (report->prepared <= report->attempt || report->signal ||
        report->finished || make_room(headroom))
        return false;
    if (report->prepared != headroom->attempt) {
        int64_t patience_ms =
            plan_number(headroom->setup->plan, OPT_JOIN_TIMEOUT);

        headroom->attempt = report->prepared;
        headroom->give_up_ms = clock_now_ms() + patience_ms;
        log_warning("%s waits up to %s for %d free descriptors to start its "
                    "workers: the limit on open files is %d",
                    headroom->setup->node, duration_label(patience_ms).text,
                    headroom->needed, descriptors_limit());
    }
    return clock_now_ms() < headroom->give_up_ms;
}

static void retry_cb(evutil_socket_t fd, short events, void *arg)
{
    struct headroom *headroom = arg;

    if (must_wait(headroom, &headroom->held.report))
        timer_start(headroom->retry, RETRY_MS);
    else
        headroom->send(&headroom->held, headroom->arg);
}

void headroom_forget(struct headroom *headroom)
{
    event_del(headroom->retry);
    message_clear(&headroom->held);
}

void headroom_send_report(struct headroom *headroom,
                          const struct message *message)
{
    struct message sent = *message;

    headroom_forget(headroom);
    if (must_wait(headroom, &message->report)) {
        message_copy(&headroom->held, message);
        timer_start(headroom->retry, RETRY_MS);
        sent.report.prepared = -1;
    }
    headroom->send(&sent, headroom->arg);
}

struct headroom *
headroom_create(struct event_base *base, const struct setup *setup,
                void (*send)(const struct message *message, void *arg),
                void *arg)
{
    struct headroom *headroom = xcalloc(1, sizeof(*headroom));
    int wanted = file_limit_for_attempt(setup->plan);

    *headroom = (struct headroom){
        .setup = setup,
        .send = send,
        .arg = arg,
        /* The estimate is generous, and a low limit must not stall a job. */
        .needed = descriptors_spare(2 * wanted) / 2,
        .retry = xcheck(evtimer_new(base, retry_cb, headroom)),
        .attempt = -1,
    };
    return headroom;
}

void headroom_destroy(struct headroom *headroom)
{
    headroom_forget(headroom);
    event_free(headroom->retry);
    free(headroom);
}

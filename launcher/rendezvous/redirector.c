#include "launcher/rendezvous/redirector.h"

#include <event2/event.h>
#include <stdlib.h>

#include "src/control/dialer.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"

#define REPEAT_MS 1000

struct herald {
    struct event_base *base;
    const struct setup *setup;
    int port;
    struct event *timer;
    struct dialer *dialer;
};

static void connected_cb(const struct dial_success *success, void *arg)
{
    struct herald *herald = arg;

    channel_send(success->channel,
                 &(struct message){.type = MESSAGE_REDIRECT,
                                   .redirect.port = herald->port});
    channel_destroy(success->channel);
    dialer_destroy(herald->dialer);
    herald->dialer = NULL;
    timer_start(herald->timer, REPEAT_MS);
}

static void failed_cb(enum dial_failure failure, const char *reason, void *arg)
{
}

static void call_cb(evutil_socket_t fd, short events, void *arg)
{
    struct herald *herald = arg;
    const struct plan *plan = herald->setup->plan;

    herald->dialer = dialer_create(
        herald->base, &herald->setup->auth.applicant, plan->ports, 1,
        (struct dialer_handlers){connected_cb, failed_cb, herald});
    dialer_hurry(herald->dialer);
    dialer_add_host(herald->dialer, plan->hosts.items[0]);
}

struct herald *herald_create(struct event_base *base, const struct setup *setup,
                             int port)
{
    struct herald *herald = xcalloc(1, sizeof(*herald));

    *herald = (struct herald){.base = base, .setup = setup, .port = port};
    herald->timer = xcheck(evtimer_new(base, call_cb, herald));
    timer_start(herald->timer, 0);
    return herald;
}

void herald_destroy(struct herald *herald)
{
    if (!herald)
        return;
    dialer_destroy(herald->dialer);
    event_free(herald->timer);
    free(herald);
}

#include "launcher/rendezvous/redirector.h"

#include <event2/event.h>
#include <stdlib.h>

#include "src/control/dialer.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"

#define REPEAT_MS 1000
/* A call that gets no answer must not take up all of SURVIVORS_CALL_MS. */
#define HANDSHAKE_TIMEOUT_MS 1500

struct redirector {
    struct event_base *base;
    const struct node_context *node;
    const struct endpoint *run_at;
    struct event *timer;
    struct dialer *dialer;
};

static void connected_cb(const struct dial_success *success, void *arg)
{
    struct redirector *redirector = arg;
    const struct endpoint *run_at = redirector->run_at;

    channel_send(
        success->channel,
        &(struct message){
            .type = MESSAGE_REDIRECT,
            .redirect = {*run_at->host ? run_at->host : NULL, run_at->port}});
    channel_destroy(success->channel);
    dialer_destroy(redirector->dialer);
    redirector->dialer = NULL;
    timer_start(redirector->timer, REPEAT_MS);
}

/* The endpoint is closed most of the time, and the dialer keeps trying. */
static void failed_cb(enum dial_failure failure, const char *reason, void *arg)
{
}

static void dial_cb(evutil_socket_t fd, short events, void *arg)
{
    struct redirector *redirector = arg;
    const struct plan *plan = redirector->node->plan;

    redirector->dialer = dialer_create(
        redirector->base, &redirector->node->auth.client, plan->ports, 1,
        (struct dialer_handlers){connected_cb, failed_cb, redirector});
    dialer_set_urgent(redirector->dialer);
    dialer_set_handshake_timeout(redirector->dialer, HANDSHAKE_TIMEOUT_MS);
    dialer_add_host(redirector->dialer, plan->hosts.items[0]);
}

struct redirector *redirector_create(struct event_base *base,
                                     const struct node_context *node,
                                     const struct endpoint *run_at)
{
    struct redirector *redirector = xcalloc(1, sizeof(*redirector));

    *redirector =
        (struct redirector){.base = base, .node = node, .run_at = run_at};
    redirector->timer = xcheck(evtimer_new(base, dial_cb, redirector));
    timer_start(redirector->timer, 0);
    return redirector;
}

void redirector_destroy(struct redirector *redirector)
{
    if (!redirector)
        return;
    dialer_destroy(redirector->dialer);
    event_free(redirector->timer);
    free(redirector);
}

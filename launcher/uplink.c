#include "launcher/uplink.h"

#include <event2/event.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "launcher/finder.h"
#include "launcher/introduction.h"
#include "rendezvous/stopwatch.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/xalloc.h"

/* Keeps a coordinator that closes every connection from spinning us. */
#define REDIAL_GAP_MS 100

struct uplink {
    struct event_base *base;
    const struct setup *setup;
    struct porch *porch;
    struct member *member;
    struct stopwatch watch;

    /* One of these is at work at a time. */
    struct event *pause;
    struct finder *finder;
    struct dialer *redialer;
    struct channel *channel;

    int64_t connected_ms;
    union address coordinator; /* none if it is our own */
    union address own_address;
    bool daemon;
    enum rule rule;
    bool hung_up;
    struct uplink_listener listener;
};

static int64_t now(struct uplink *uplink)
{
    return stopwatch_read(&uplink->watch);
}

/* Follows every call into the member. */
static void settle(struct uplink *uplink)
{
    stopwatch_wake_at(&uplink->watch, member_due(uplink->member));
}

static void drop_everything(struct uplink *uplink)
{
    event_del(uplink->pause);
    finder_destroy(uplink->finder);
    dialer_destroy(uplink->redialer);
    channel_destroy(uplink->channel);
    uplink->finder = NULL;
    uplink->redialer = NULL;
    uplink->channel = NULL;
    uplink->listener.status(NULL, uplink->listener.arg);
}

static void redial(void *arg)
{
    struct uplink *uplink = arg;

    drop_everything(uplink);
    if (!uplink->hung_up)
        timer_start_at(uplink->pause, uplink->connected_ms + REDIAL_GAP_MS);
}

static void send_effect(const struct message *message, void *arg)
{
    struct uplink *uplink = arg;

    if (uplink->channel)
        channel_send(uplink->channel, message);
}

static void received_cb(const struct message *message, void *arg)
{
    struct uplink *uplink = arg;

    if (message->type >= MESSAGE_RUN_STATUS &&
        message->type <= MESSAGE_END_OF_STATUS) {
        uplink->listener.status(message, uplink->listener.arg);
        return;
    }
    if (message->type == MESSAGE_ORDER && message->order.control_port &&
        !uplink->setup->serves_store)
        address_set_port(&uplink->coordinator, message->order.control_port);
    member_receive(uplink->member, message, now(uplink));
    settle(uplink);
}

static void closed_cb(void *arg)
{
    struct uplink *uplink = arg;

    log_debug("the connection to the coordinator has closed");
    member_disconnected(uplink->member, now(uplink));
    redial(uplink);
    settle(uplink);
}

static void failed_cb(enum cause_kind kind, const char *message, void *arg)
{
    struct uplink *uplink = arg;

    drop_everything(uplink);
    member_give_up(uplink->member, kind, message, now(uplink));
    settle(uplink);
}

static void attach(struct uplink *uplink, struct channel *channel,
                   const struct contact *contact)
{
    drop_everything(uplink);
    uplink->channel = channel;
    uplink->connected_ms = clock_now_ms();
    channel_admit(channel,
                  (struct channel_handlers){received_cb, closed_cb, uplink});
    log_debug("reached the coordinator on %s", contact->node);
    member_connected(uplink->member, contact, now(uplink));
    settle(uplink);
}

static void connect_to_own(struct uplink *uplink)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0,
                   ends) < 0) {
        failed_cb(CAUSE_REFUSED, "out of file descriptors", uplink);
        return;
    }
    server_adopt_own(porch_server(uplink->porch), ends[1]);
    uplink->coordinator = uplink->own_address = (union address){0};
    uplink->rule = uplink->setup->gate.rule;
    attach(uplink,
           channel_create(uplink->base, ends[0], (struct channel_handlers){0}),
           &(struct contact){uplink->setup->node, NULL,
                             porch_port(uplink->porch), true});
}

static void found_cb(const struct dial_success *success, void *arg)
{
    struct uplink *uplink = arg;
    struct error error;

    if (!success) {
        connect_to_own(uplink);
        return;
    }
    if (!porch_port(uplink->porch) && porch_open(uplink->porch, 0) < 0) {
        error_set(&error, "%s cannot listen on any port: %m",
                  uplink->setup->node);
        channel_destroy(success->channel);
        failed_cb(CAUSE_REFUSED, error.text, uplink);
        return;
    }
    uplink->coordinator = success->address;
    uplink->own_address = address_of_socket(channel_fd(success->channel));
    uplink->daemon = success->welcome->daemon;
    uplink->rule = success->welcome->rule;
    attach(uplink, success->channel,
           &(struct contact){success->welcome->node,
                             address_label(&success->address).text,
                             porch_port(uplink->porch),
                             porch_server(uplink->porch) && !uplink->daemon});
}

/* A daemon may come back. A launcher whose port is closed or taken will not. */
static void redial_failed_cb(enum dial_failure failure, const char *reason,
                             void *arg)
{
    struct uplink *uplink = arg;

    if (uplink->daemon)
        return;
    drop_everything(uplink);
    member_coordinator_exited(uplink->member, now(uplink));
    settle(uplink);
}

static void dial_again(struct uplink *uplink)
{
    const struct plan *plan = uplink->setup->plan;
    int port = address_port(&uplink->coordinator);

    uplink->redialer = dialer_create(
        uplink->base, &uplink->setup->applicant, &port, 1,
        (struct dialer_handlers){found_cb, redial_failed_cb, uplink});
    dialer_add_host(uplink->redialer, address_label(&uplink->coordinator).text);
    if (uplink->daemon)
        dialer_add_host(uplink->redialer, plan->hosts.items[0]);
}

static void connect_cb(evutil_socket_t fd, short events, void *arg)
{
    struct uplink *uplink = arg;

    if (uplink->coordinator.any.sa_family == AF_UNSPEC &&
        porch_server(uplink->porch))
        connect_to_own(uplink);
    else if (member_is_placed(uplink->member))
        dial_again(uplink);
    else
        uplink->finder =
            finder_start(uplink->base, uplink->setup, uplink->porch,
                         member_join_due(uplink->member) - now(uplink),
                         (struct finder_handlers){found_cb, failed_cb, uplink});
}

static void due_cb(evutil_socket_t fd, short events, void *arg)
{
    struct uplink *uplink = arg;

    member_tick(uplink->member, now(uplink));
    settle(uplink);
}

struct uplink *uplink_create(struct event_base *base, const struct setup *setup,
                             struct porch *porch, struct member_effects effects,
                             struct uplink_listener listener)
{
    struct uplink *uplink = xcalloc(1, sizeof(*uplink));
    struct strv texts = {0};
    struct join join = introduction_build(setup, &texts);

    uplink->base = base;
    uplink->setup = setup;
    uplink->porch = porch;
    uplink->listener = listener;
    uplink->pause = xcheck(evtimer_new(base, connect_cb, uplink));
    stopwatch_init(&uplink->watch, base, due_cb, uplink);
    uplink->member =
        member_create(&join, (struct member_link){send_effect, redial, uplink},
                      effects, now(uplink));
    strv_clear(&texts);
    timer_start(uplink->pause, 0);
    settle(uplink);
    return uplink;
}

void uplink_hang_up(struct uplink *uplink)
{
    uplink->hung_up = true;
    drop_everything(uplink);
}

void uplink_destroy(struct uplink *uplink)
{
    drop_everything(uplink);
    member_destroy(uplink->member);
    stopwatch_clear(&uplink->watch);
    event_free(uplink->pause);
    free(uplink);
}

void uplink_signalled(struct uplink *uplink, int signal)
{
    member_signalled(uplink->member, signal, now(uplink));
    settle(uplink);
}

void uplink_worker_failed(struct uplink *uplink, const struct cause *failure)
{
    member_worker_failed(uplink->member, failure, now(uplink));
    settle(uplink);
}

void uplink_workers_exited(struct uplink *uplink)
{
    member_workers_exited(uplink->member, now(uplink));
    settle(uplink);
}

void uplink_workers_stopped(struct uplink *uplink, int count, bool clean)
{
    member_workers_stopped(uplink->member, count, clean, now(uplink));
    settle(uplink);
}

bool uplink_ask(struct uplink *uplink, const struct message *query)
{
    send_effect(query, uplink);
    return uplink->channel != NULL;
}

enum rule uplink_rule(const struct uplink *uplink)
{
    return uplink->rule;
}

union address uplink_own_address(const struct uplink *uplink)
{
    return uplink->own_address;
}

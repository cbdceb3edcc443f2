#include "launcher/rendezvous/member_io.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "launcher/rendezvous/fd_reserve.h"
#include "launcher/rendezvous/join_request.h"
#include "launcher/rendezvous/locate_coordinator.h"
#include "launcher/rendezvous/redirector.h"
#include "src/util/clock.h"
#include "src/util/fd.h"
#include "src/util/log.h"
#include "src/util/suspend_clock.h"
#include "src/util/xalloc.h"

/* Keeps a coordinator that closes every connection from spinning us. */
#define REDIAL_GAP_MS 100
#define ROUTES (MAX_SUCCESSORS + 1)

/* A route that is being tried. */
struct errand {
    struct uplink *uplink;
    struct dialer *dialer;
};

struct uplink {
    struct event_base *base;
    const struct setup *setup;
    struct porch *porch;
    struct member *member;
    struct stopwatch watch;
    struct uplink_listener listener;

    struct event *steer;   /* runs steer_cb */
    struct finder *finder; /* until it is placed */
    struct errand errands[ROUTES];
    struct endpoint elsewhere; /* where it was sent, if that has a host */
    struct herald *herald;

    struct channel *channel;
    struct headroom *headroom;
    int64_t connected_ms;
    union address peer; /* none if it is our own coordinator */
    union address own_address;
    union address home; /* likewise */
    bool home_is_own;
    bool stands_for_office; /* its porch serves a run that is not yet home */
    bool daemon;
    enum rule rule;
    char step_secret[STEP_SECRET_SIZE]; /* from the coordinator, or "" */
    bool hung_up;
};

static int64_t now(struct uplink *uplink)
{
    int64_t now_ms = stopwatch_read(&uplink->watch);

    if (uplink->member)
        member_stood_still(uplink->member, stopwatch_take_lost(&uplink->watch));
    return now_ms;
}

/* Follows every call into the member. */
static void settle(struct uplink *uplink)
{
    stopwatch_wake_at(&uplink->watch, member_due(uplink->member));
    if (!uplink->hung_up && !evtimer_pending(uplink->steer, NULL))
        timer_start_at(uplink->steer, uplink->connected_ms + REDIAL_GAP_MS);
}

static void drop_channel(void *arg)
{
    struct uplink *uplink = arg;

    channel_destroy(uplink->channel);
    uplink->channel = NULL;
    headroom_forget(uplink->headroom);
    uplink->listener.heard(NULL, uplink->listener.arg);
}

static void call_off(struct errand *errand)
{
    dialer_destroy(errand->dialer);
    errand->dialer = NULL;
}

static void stop_looking(struct uplink *uplink)
{
    finder_destroy(uplink->finder);
    uplink->finder = NULL;
    for (int i = 0; i < ROUTES; i++)
        call_off(&uplink->errands[i]);
}

static void transmit(const struct message *message, void *arg)
{
    struct uplink *uplink = arg;

    if (uplink->channel)
        channel_send(uplink->channel, message);
}

static void send_effect(const struct message *message, void *arg)
{
    struct uplink *uplink = arg;

    if (message->type == MESSAGE_REPORT)
        headroom_send_report(uplink->headroom, message);
    else
        transmit(message, uplink);
}

static void adopt_effect(void *arg)
{
    struct uplink *uplink = arg;

    stop_looking(uplink);
    uplink->home = uplink->peer;
    uplink->home_is_own = uplink->stands_for_office;
    uplink->stands_for_office = false;
    if (uplink->home_is_own && uplink->setup->plan->meeting != MEET_SLURM &&
        !uplink->herald)
        uplink->herald = herald_create(uplink->base, uplink->setup,
                                       porch_port(uplink->porch));
}

static void closed_cb(void *arg)
{
    struct uplink *uplink = arg;

    log_debug("the connection to the coordinator has closed");
    drop_channel(uplink);
    member_disconnected(uplink->member, now(uplink));
    settle(uplink);
}

static void follow(struct uplink *uplink, const struct redirect *redirect)
{
    if (member_is_placed(uplink->member) || !redirect->address)
        return;
    log_info("the run's coordinator has moved to %s", redirect->address);
    snprintf(uplink->elsewhere.host, sizeof(uplink->elsewhere.host), "%s",
             redirect->address);
    uplink->elsewhere.port = redirect->port;
    closed_cb(uplink);
}

static void received_cb(const struct message *message, void *arg)
{
    struct uplink *uplink = arg;

    uplink->listener.heard(message, uplink->listener.arg);
    if (message->type == MESSAGE_REDIRECT) {
        follow(uplink, &message->redirect);
    } else if (message->type == MESSAGE_STEP_SECRET) {
        snprintf(uplink->step_secret, sizeof(uplink->step_secret), "%s",
                 message->remark.text);
    } else {
        if (message->type == MESSAGE_ORDER && message->order.control_port &&
            !uplink->setup->serves_store && !uplink->daemon)
            address_set_port(&uplink->home, message->order.control_port);
        member_receive(uplink->member, message, now(uplink));
        settle(uplink);
    }
}

static void failed_cb(enum cause_kind kind, const char *message, void *arg)
{
    struct uplink *uplink = arg;

    stop_looking(uplink);
    member_give_up(uplink->member, kind, message, now(uplink));
    settle(uplink);
}

static void attach(struct uplink *uplink, struct channel *channel,
                   struct contact contact)
{
    drop_channel(uplink);
    uplink->channel = channel;
    uplink->connected_ms = clock_now_ms();
    channel_admit(channel,
                  (struct channel_handlers){received_cb, closed_cb, uplink});
    log_debug("reached the coordinator on %s", contact.node);
    contact.door_port = porch_port(uplink->porch);
    member_connected(uplink->member, &contact, now(uplink));
    settle(uplink);
}

/* A member that is placed has timeouts of its own. */
static void take_shortage(struct uplink *uplink, const char *deed, int reason)
{
    struct error error;

    if (member_is_placed(uplink->member) ||
        (descriptors_ran_out(reason) &&
         now(uplink) < member_join_due(uplink->member))) {
        uplink->connected_ms = clock_now_ms();
        settle(uplink);
        return;
    }
    error_set(&error, "%s cannot %s: %s", uplink->setup->node, deed,
              strerror(reason));
    failed_cb(CAUSE_REFUSED, error.text, uplink);
}

static void connect_to_own(struct uplink *uplink, int route)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0,
                   ends) < 0) {
        take_shortage(uplink, "connect to its own coordinator", errno);
        return;
    }
    if (route != ROUTE_HOME && !uplink->stands_for_office) {
        porch_take_office(uplink->porch, uplink->rule,
                          *uplink->step_secret ? uplink->step_secret : NULL);
        uplink->stands_for_office = true;
    }
    server_adopt_own(porch_server(uplink->porch), ends[1]);
    uplink->peer = uplink->own_address = (union address){0};
    attach(uplink,
           channel_create(uplink->base, ends[0], (struct channel_handlers){0}),
           (struct contact){
               .node = uplink->setup->node, .hosts = true, .route = route});
}

static void connect_to_other(struct uplink *uplink,
                             const struct dial_success *success, int route)
{
    const struct plan *plan = uplink->setup->plan;
    bool daemon = success->welcome->daemon;
    /* Its own port, reached through an address that is forwarded to it. */
    bool hosts = porch_server(uplink->porch) && !daemon &&
                 route == ROUTE_HOME && plan->hosting == HOST_IF_FREE &&
                 !*uplink->elsewhere.host && !uplink->stands_for_office &&
                 address_port(&success->address) == plan->ports[0];

    if (uplink->stands_for_office)
        porch_leave_office(uplink->porch);
    uplink->stands_for_office = false;
    uplink->peer = success->address;
    uplink->own_address = address_of_socket(channel_fd(success->channel));
    /* A call that stays on this host does not show the way to the others. */
    if (address_same_host(&uplink->own_address, &uplink->peer))
        uplink->own_address = (union address){0};
    attach(uplink, success->channel,
           (struct contact){.node = success->welcome->node,
                            .dialled = address_label(&success->address).text,
                            .dialled_port = address_port(&success->address),
                            .hosts = hosts,
                            .daemon = daemon,
                            .route = route});
}

static void found_cb(const struct dial_success *success, void *arg)
{
    struct uplink *uplink = arg;

    if (!porch_port(uplink->porch) && porch_open(uplink->porch, 0) < 0) {
        int reason = errno;

        channel_destroy(success->channel);
        stop_looking(uplink);
        take_shortage(uplink, "listen on any port", reason);
        return;
    }
    stop_looking(uplink);
    uplink->home_is_own = !success;
    uplink->daemon = success && success->welcome->daemon;
    uplink->rule =
        success ? success->welcome->rule : uplink->setup->auth.gate.rule;
    if (success) {
        uplink->home = success->address;
        connect_to_other(uplink, success, ROUTE_HOME);
    } else {
        connect_to_own(uplink, ROUTE_HOME);
    }
}

static void errand_done_cb(const struct dial_success *success, void *arg)
{
    struct errand *errand = arg;
    struct uplink *uplink = errand->uplink;
    int route = (int)(errand - uplink->errands);

    call_off(errand);
    if (member_wants_route(uplink->member, route))
        connect_to_other(uplink, success, route);
    else
        channel_destroy(success->channel);
}

/* A daemon may come back. A launcher whose port is closed or taken will not. */
static void errand_failed_cb(enum dial_failure failure, const char *reason,
                             void *arg)
{
    struct errand *errand = arg;
    struct uplink *uplink = errand->uplink;

    if (uplink->daemon || errand != &uplink->errands[ROUTE_HOME])
        return;
    /* MUNGE also refuses while a munged restarts, or while a clock is wrong. */
    if (uplink->rule == RULE_MUNGE && failure != DIAL_CLOSED_PORT)
        return;
    call_off(errand);
    member_coordinator_exited(uplink->member, now(uplink));
    settle(uplink);
}

/* The terms on which a member that has been in the run calls a coordinator. */
static struct applicant returning_applicant(const struct uplink *uplink)
{
    struct applicant applicant = uplink->setup->auth.applicant;

    /* The members of a rendezvousd or a Slurm job need not share a key. */
    applicant.uses_munge = true;
    if (uplink->rule != RULE_STEP) {
        applicant.step = NULL;
    } else if (*uplink->step_secret) {
        applicant.step_secret = uplink->step_secret;
        applicant.needs_step_secret = true;
    }
    return applicant;
}

static void try_route(struct uplink *uplink, int index)
{
    struct errand *errand = &uplink->errands[index];
    struct address_label home = address_label(&uplink->home);
    struct route route =
        index == ROUTE_HOME
            ? (struct route){home.text, address_port(&uplink->home),
                             uplink->home_is_own}
            : member_route(uplink->member, index);

    if (route.own) {
        connect_to_own(uplink, index);
        return;
    }

    struct applicant applicant = returning_applicant(uplink);
    errand->uplink = uplink;
    errand->dialer = dialer_create(
        uplink->base, &applicant, &route.port, 1,
        (struct dialer_handlers){errand_done_cb, errand_failed_cb, errand});
    dialer_hurry(errand->dialer);
    dialer_add_host(errand->dialer, route.address);
    if (uplink->daemon && index == ROUTE_HOME)
        dialer_add_host(errand->dialer, uplink->setup->plan->hosts.items[0]);
}

static void look_for_run(struct uplink *uplink)
{
    if (uplink->channel || uplink->finder)
        return;
    if (uplink->home_is_own && !*uplink->elsewhere.host)
        connect_to_own(uplink, ROUTE_HOME);
    else
        uplink->finder =
            finder_start(uplink->base, uplink->setup, uplink->porch,
                         *uplink->elsewhere.host ? &uplink->elsewhere : NULL,
                         member_join_due(uplink->member) - now(uplink),
                         (struct finder_handlers){found_cb, failed_cb, uplink});
}

/* Brings what is being tried in line with what the member wants. */
static void steer_cb(evutil_socket_t fd, short events, void *arg)
{
    struct uplink *uplink = arg;

    if (!member_is_placed(uplink->member)) {
        look_for_run(uplink);
        return;
    }
    for (int i = 0; i < ROUTES; i++) {
        if (!member_wants_route(uplink->member, i))
            call_off(&uplink->errands[i]);
        else if (!uplink->errands[i].dialer)
            try_route(uplink, i);
    }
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
    uplink->steer = xcheck(evtimer_new(base, steer_cb, uplink));
    uplink->headroom = headroom_create(base, setup, transmit, uplink);
    stopwatch_init(&uplink->watch, base, due_cb, uplink);
    uplink->member = member_create(
        &join,
        (struct member_link){send_effect, drop_channel, adopt_effect, uplink},
        effects, now(uplink));
    strv_clear(&texts);
    settle(uplink);
    return uplink;
}

void uplink_hang_up(struct uplink *uplink)
{
    uplink->hung_up = true;
    event_del(uplink->steer);
    stop_looking(uplink);
    drop_channel(uplink);
    herald_destroy(uplink->herald);
    uplink->herald = NULL;
}

void uplink_destroy(struct uplink *uplink)
{
    uplink_hang_up(uplink);
    member_destroy(uplink->member);
    headroom_destroy(uplink->headroom);
    stopwatch_clear(&uplink->watch);
    event_free(uplink->steer);
    free(uplink);
}

void uplink_signalled(struct uplink *uplink, int signal)
{
    member_signalled(uplink->member, signal, now(uplink));
    settle(uplink);
}

void uplink_checkpoint_due(struct uplink *uplink)
{
    member_checkpoint_due(uplink->member, now(uplink));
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

bool uplink_give_up_joining(struct uplink *uplink, const char *reason)
{
    if (member_is_placed(uplink->member))
        return false;
    failed_cb(CAUSE_REFUSED, reason, uplink);
    return true;
}

bool uplink_send(struct uplink *uplink, const struct message *message)
{
    transmit(message, uplink);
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

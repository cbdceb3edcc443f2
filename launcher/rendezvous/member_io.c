/*
 * The member's effects must not call back into it. So dials are never started
 * from an effect: each call into the member sets reconcile_timer, which then
 * asks the member what it wants.
 */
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
#include "src/util/str.h"
#include "src/util/suspend_clock.h"
#include "src/util/xalloc.h"

/*
 * Without this pause, a coordinator that closes every connection would spin us.
 */
#define REDIAL_INTERVAL_MS 100
/* The launcher that we were sent to gets this long, and then we ask again. */
#define REDIRECT_TIMEOUT_MS 3000
#define CANDIDATES (MAX_FAILOVER_CANDIDATES + 1)

/*
 * A candidate that is being dialed. Its index in dials is the member's index.
 */
struct dial {
    struct member_io *io;
    struct dialer *dialer;
};

struct member_io {
    struct event_base *base;
    const struct node_context *node;
    struct shared_port *shared_port;
    struct member *member;
    struct suspend_clock clock;
    struct member_io_handlers handlers;

    struct event *reconcile_timer; /* runs reconcile_dials_cb */
    struct locator *locator;       /* only until the member has its ranks */
    struct dial dials[CANDIDATES];
    struct endpoint last_redirect; /* its host is "" if there has been none */
    int64_t redirect_deadline_ms;  /* 0 unless we are following it */
    struct redirector *redirector;
    struct endpoint run_at; /* for the redirector; "" is this host */

    struct channel *channel;
    struct fd_reserve fd_reserve;
    int64_t connected_ms;
    union address peer; /* no address if it is our own coordinator */
    union address own_address;
    union address current_coordinator; /* no address if current_is_own */
    bool current_is_own;
    bool hosts_run;       /* we have a server, and it does not just redirect */
    bool has_failed_over; /* we have connected to some failover candidate */
    bool daemon;
    enum auth_method method;
    char step_secret[STEP_SECRET_SIZE]; /* from the coordinator, or "" */
    bool hung_up;
};

static int64_t now(struct member_io *io)
{
    int64_t now_ms = suspend_clock_read(&io->clock);

    if (io->member)
        member_was_suspended(io->member,
                             suspend_clock_take_suspended(&io->clock));
    return now_ms;
}

/* This must follow every call into the member. */
static void rearm_timers(struct member_io *io)
{
    suspend_clock_wake_at(&io->clock, member_deadline(io->member));
    if (!io->hung_up && !evtimer_pending(io->reconcile_timer, NULL))
        timer_start_at(io->reconcile_timer,
                       io->connected_ms + REDIAL_INTERVAL_MS);
}

static void drop_channel(void *arg)
{
    struct member_io *io = arg;

    channel_destroy(io->channel);
    io->channel = NULL;
    io->handlers.received(NULL, io->handlers.arg);
}

static void cancel_dial(struct dial *dial)
{
    dialer_destroy(dial->dialer);
    dial->dialer = NULL;
}

static void stop_dialing(struct member_io *io)
{
    locator_destroy(io->locator);
    io->locator = NULL;
    for (int i = 0; i < CANDIDATES; i++)
        cancel_dial(&io->dials[i]);
}

static void send_effect(const struct message *message, void *arg)
{
    struct member_io *io = arg;

    if (io->channel)
        channel_send(io->channel, message);
}

static bool may_start_effect(int attempt, void *arg)
{
    return fd_reserve_may_start(&((struct member_io *)arg)->fd_reserve,
                                attempt);
}

static void cancel_dials_effect(void *io)
{
    stop_dialing(io);
}

static void make_current_effect(void *arg)
{
    struct member_io *io = arg;

    stop_dialing(io);
    io->current_coordinator = io->peer;
    io->current_is_own = io->hosts_run && io->peer.any.sa_family == AF_UNSPEC;
}

static void closed_cb(void *arg)
{
    struct member_io *io = arg;

    log_debug("the connection to the coordinator has closed");
    drop_channel(io);
    member_disconnected(io->member, now(io));
    rearm_timers(io);
}

static void follow_redirect(struct member_io *io,
                            const struct redirect *redirect)
{
    if (member_is_placed(io->member) || !redirect->address)
        return;

    struct address_label sender = address_label(&io->peer);
    struct endpoint to =
        endpoint_of_host(host_is_loopback(redirect->address) && *sender.text
                             ? sender.text
                             : redirect->address);
    to.port = redirect->port;
    if (!streq(to.host, io->last_redirect.host))
        log_info("the run's coordinator is at %s", to.host);
    io->last_redirect = to;
    io->redirect_deadline_ms = clock_now_ms() + REDIRECT_TIMEOUT_MS;
    closed_cb(io);
}

/* With --no-store, rank 0's launcher moves to another port. */
static void follow_port(struct member_io *io, int control_port)
{
    if (!control_port || io->node->serves_store || io->daemon)
        return;
    address_set_port(&io->current_coordinator, control_port);
}

static void log_voters(const struct ballot *ballot)
{
    if (ballot->coordinator_id && ballot->next.size == 0)
        log_debug("the run has %d voters, and %d of them have ranks",
                  ballot->current.size, ballot->current.working);
}

static void received_cb(const struct message *message, void *arg)
{
    struct member_io *io = arg;

    io->handlers.received(message, io->handlers.arg);
    if (message->type == MESSAGE_REDIRECT) {
        follow_redirect(io, &message->redirect);
    } else if (message->type == MESSAGE_STEP_SECRET) {
        snprintf(io->step_secret, sizeof(io->step_secret), "%s",
                 message->step_secret.secret);
    } else {
        if (message->type == MESSAGE_RUN_STATE) {
            follow_port(io, message->run_state.control_port);
            if (message->run_state.phase >= PHASE_RUNNING)
                shared_port_close_old(io->shared_port);
        }
        if (message->type == MESSAGE_BALLOT)
            log_voters(&message->ballot);
        member_receive(io->member, message, now(io));
        rearm_timers(io);
    }
}

static void failed_cb(enum cause_kind kind, const char *message, void *arg)
{
    struct member_io *io = arg;

    stop_dialing(io);
    member_give_up(io->member, kind, message, now(io));
    rearm_timers(io);
}

static void attach(struct member_io *io, struct channel *channel,
                   struct coordinator_contact contact)
{
    drop_channel(io);
    io->channel = channel;
    io->has_failed_over |= contact.candidate != CURRENT_COORDINATOR;
    io->connected_ms = clock_now_ms();
    channel_admit(channel,
                  (struct channel_handlers){received_cb, closed_cb, io});
    log_debug("reached the coordinator on %s", contact.node);
    contact.listen_port = shared_port_number(io->shared_port);
    member_connected(io->member, &contact, now(io));
    rearm_timers(io);
}

/*
 * We could not open a socket. A member that has its ranks has timeouts of its
 * own, so we only try again. Before that, we try again until the join timeout
 * if descriptors ran out, and else give up.
 */
static void handle_shortage(struct member_io *io, const char *action,
                            int reason)
{
    struct error error;

    if (member_is_placed(io->member) ||
        (fd_ran_out(reason) && now(io) < member_join_deadline(io->member))) {
        io->connected_ms = clock_now_ms();
        rearm_timers(io);
        return;
    }
    error_set(&error, "%s cannot %s: %s", io->node->name, action,
              strerror(reason));
    failed_cb(CAUSE_REFUSED, error.text, io);
}

static void start_server(struct member_io *io)
{
    shared_port_become_coordinator(io->shared_port, io->method,
                                   *io->step_secret ? io->step_secret : NULL);
}

static void connect_to_own(struct member_io *io, int candidate)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0,
                   ends) < 0) {
        handle_shortage(io, "connect to its own coordinator", errno);
        return;
    }
    if (!io->hosts_run)
        start_server(io);
    io->hosts_run = true;
    server_adopt_own(shared_port_server(io->shared_port), ends[1]);
    io->peer = io->own_address = (union address){0};
    attach(io, channel_create(io->base, ends[0], (struct channel_handlers){0}),
           (struct coordinator_contact){.node = io->node->name,
                                        .runs_coordinator = true,
                                        .candidate = candidate});
}

/* If newcomers may dial our port as the run's endpoint, we send them on. */
static void stop_hosting(struct member_io *io, const union address *coordinator)
{
    const struct plan *plan = io->node->plan;

    io->hosts_run = false;
    shared_port_stop_coordinator(io->shared_port);
    if (io->daemon || plan->rdzv_mode == RDZV_MODE_SLURM ||
        shared_port_number(io->shared_port) != plan->ports[0])
        return;
    start_server(io);
    server_redirect_all(shared_port_server(io->shared_port),
                        (struct redirect){address_label(coordinator).text,
                                          address_port(coordinator)});
}

static void connect_to_other(struct member_io *io,
                             const struct dial_success *success, int candidate)
{
    const struct plan *plan = io->node->plan;
    bool daemon = success->auth->daemon;
    /*
     * We may have reached our own port, through an address that is forwarded to
     * it.
     */
    bool runs_coordinator = io->hosts_run && !daemon &&
                            candidate == CURRENT_COORDINATOR &&
                            plan->hosting == HOST_IF_FREE &&
                            !*io->last_redirect.host && !io->has_failed_over &&
                            address_port(&success->address) == plan->ports[0];

    if (!runs_coordinator)
        stop_hosting(io, &success->address);
    io->peer = success->address;
    io->own_address = address_of_socket(channel_fd(success->channel));
    /* An address that stays on this host does not show how others reach us. */
    if (address_same_host(&io->own_address, &io->peer))
        io->own_address = (union address){0};
    attach(io, success->channel,
           (struct coordinator_contact){
               .node = success->auth->node,
               .dialed_address = address_label(&success->address).text,
               .dialed_port = address_port(&success->address),
               .runs_coordinator = runs_coordinator,
               .daemon = daemon,
               .candidate = candidate,
               .served = success->auth->served});
}

static void located_cb(const struct dial_success *success, void *arg)
{
    struct member_io *io = arg;

    if (!shared_port_number(io->shared_port) &&
        shared_port_open(io->shared_port, 0) < 0) {
        int reason = errno;

        channel_destroy(success->channel);
        stop_dialing(io);
        handle_shortage(io, "listen on any port", reason);
        return;
    }
    stop_dialing(io);
    io->redirect_deadline_ms = 0;
    io->hosts_run = shared_port_server(io->shared_port) != NULL;
    io->current_is_own = !success;
    io->daemon = success && success->auth->daemon;
    io->method = success ? success->auth->method : io->node->auth.policy.method;
    if (success) {
        io->current_coordinator = success->address;
        connect_to_other(io, success, CURRENT_COORDINATOR);
    } else {
        connect_to_own(io, CURRENT_COORDINATOR);
    }
}

static void dial_connected_cb(const struct dial_success *success, void *arg)
{
    struct dial *dial = arg;
    struct member_io *io = dial->io;
    int candidate = (int)(dial - io->dials);

    cancel_dial(dial);
    /*
     * A fresh launcher at the coordinator's port proves that the old one has
     * exited. A shell loop may restart it so fast that we never find the port
     * closed.
     */
    if (candidate == CURRENT_COORDINATOR &&
        success->auth->served.is_fresh_launcher) {
        channel_destroy(success->channel);
        member_candidate_exited(io->member, candidate, now(io));
        rearm_timers(io);
        return;
    }
    /* A substitute that has given the verdict stays until all have it. */
    if (member_candidate_answered(io->member, candidate,
                                  success->auth->served) &&
        !(io->hosts_run &&
          server_has_verdict(shared_port_server(io->shared_port))))
        connect_to_other(io, success, candidate);
    else
        channel_destroy(success->channel);
}

/* If a launcher's port is closed, or answers for another run, it has exited. */
static void dial_failed_cb(enum dial_failure failure, const char *reason,
                           void *arg)
{
    struct dial *dial = arg;
    struct member_io *io = dial->io;

    /* MUNGE also refuses while a munged restarts, or while a clock is wrong. */
    if (io->method == AUTH_MUNGE && failure != DIAL_CLOSED_PORT)
        return;
    member_candidate_exited(io->member, (int)(dial - io->dials), now(io));
    rearm_timers(io);
}

/* How a member that has been in the run authenticates to a coordinator. */
static struct auth_client returning_client(const struct member_io *io)
{
    struct auth_client client = io->node->auth.client;

    /* The members of a rendezvousd or a Slurm job need not share a key. */
    client.uses_munge = true;
    if (io->method != AUTH_STEP) {
        client.step = NULL;
    } else if (*io->step_secret) {
        client.step_secret = io->step_secret;
        client.needs_step_secret = true;
    }
    return client;
}

static void dial_candidate(struct member_io *io, int index)
{
    struct dial *dial = &io->dials[index];
    struct address_label current_coordinator =
        address_label(&io->current_coordinator);
    struct candidate candidate =
        index == CURRENT_COORDINATOR
            ? (struct candidate){current_coordinator.text,
                                 address_port(&io->current_coordinator),
                                 io->current_is_own}
            : member_candidate(io->member, index);

    if (candidate.own) {
        connect_to_own(io, index);
        return;
    }

    struct auth_client client = returning_client(io);
    dial->io = io;
    dial->dialer = dialer_create(
        io->base, &client, &candidate.port, 1,
        (struct dialer_handlers){dial_connected_cb, dial_failed_cb, dial});
    dialer_set_urgent(dial->dialer);
    /*
     * The candidate was listed while the whole run was on the coordinator's
     * host.
     */
    if (host_is_loopback(candidate.address) && *current_coordinator.text)
        candidate.address = current_coordinator.text;
    dialer_add_host(dial->dialer, candidate.address);
    if (io->daemon && index == CURRENT_COORDINATOR)
        dialer_add_host(dial->dialer, io->node->plan->hosts.items[0]);
}

static void locate_run(struct member_io *io)
{
    if (io->redirect_deadline_ms &&
        clock_now_ms() >= io->redirect_deadline_ms) {
        io->redirect_deadline_ms = 0;
        stop_dialing(io);
    }
    if (io->channel || io->locator)
        return;
    if (io->current_is_own && io->hosts_run && !*io->last_redirect.host) {
        connect_to_own(io, CURRENT_COORDINATOR);
        return;
    }
    /* What our server would tell others is as stale as what we were told. */
    if (!io->redirect_deadline_ms &&
        (!io->hosts_run || *io->last_redirect.host))
        shared_port_stop_coordinator(io->shared_port);
    io->locator =
        locator_start(io->base, io->node, io->shared_port,
                      io->redirect_deadline_ms ? &io->last_redirect : NULL,
                      member_join_deadline(io->member) - now(io),
                      (struct locator_handlers){located_cb, failed_cb, io});
}

/* The tasks of a Slurm step are never started again, so it needs no calls. */
static void reconcile_redirector(struct member_io *io)
{
    bool is_elsewhere = io->channel && !io->hosts_run;

    io->run_at =
        endpoint_of_host(is_elsewhere ? address_label(&io->peer).text : "");
    io->run_at.port = is_elsewhere ? address_port(&io->peer)
                                   : shared_port_number(io->shared_port);
    if (io->node->plan->rdzv_mode == RDZV_MODE_SLURM ||
        !member_should_call_endpoint(io->member)) {
        redirector_destroy(io->redirector);
        io->redirector = NULL;
    } else if (!io->redirector) {
        io->redirector = redirector_create(io->base, io->node, &io->run_at);
    }
}

/* Starts and cancels dials, so that they match what the member wants. */
static void reconcile_dials_cb(evutil_socket_t fd, short events, void *arg)
{
    struct member_io *io = arg;

    if (!member_is_placed(io->member)) {
        locate_run(io);
        return;
    }
    for (int i = 0; i < CANDIDATES; i++) {
        if (!member_wants_candidate(io->member, i))
            cancel_dial(&io->dials[i]);
        else if (!io->dials[i].dialer)
            dial_candidate(io, i);
    }
    reconcile_redirector(io);
}

static void deadline_cb(evutil_socket_t fd, short events, void *arg)
{
    struct member_io *io = arg;

    member_tick(io->member, now(io));
    rearm_timers(io);
}

struct member_io *member_io_create(struct event_base *base,
                                   const struct node_context *node,
                                   struct shared_port *shared_port,
                                   struct member_effects effects,
                                   struct member_io_handlers handlers)
{
    struct member_io *io = xcalloc(1, sizeof(*io));
    struct message join;

    join_request_build(node, &join);
    io->base = base;
    io->node = node;
    io->shared_port = shared_port;
    io->handlers = handlers;
    io->reconcile_timer = xcheck(evtimer_new(base, reconcile_dials_cb, io));
    io->fd_reserve = fd_reserve_make(node);
    suspend_clock_init(&io->clock, base, deadline_cb, io);
    io->member = member_create(
        &join.join,
        (struct member_transport){.send = send_effect,
                                  .redial = drop_channel,
                                  .make_current = make_current_effect,
                                  .cancel_dials = cancel_dials_effect,
                                  .may_start = may_start_effect,
                                  .arg = io},
        effects, now(io));
    message_clear(&join);
    rearm_timers(io);
    return io;
}

void member_io_close(struct member_io *io)
{
    io->hung_up = true;
    event_del(io->reconcile_timer);
    stop_dialing(io);
    drop_channel(io);
    redirector_destroy(io->redirector);
    io->redirector = NULL;
}

void member_io_destroy(struct member_io *io)
{
    member_io_close(io);
    member_destroy(io->member);
    suspend_clock_clear(&io->clock);
    event_free(io->reconcile_timer);
    free(io);
}

void member_io_signalled(struct member_io *io, int signal)
{
    member_signalled(io->member, signal, now(io));
    rearm_timers(io);
}

void member_io_checkpoint_due(struct member_io *io)
{
    member_checkpoint_due(io->member, now(io));
    rearm_timers(io);
}

void member_io_health_checked(struct member_io *io,
                              const struct node_health *health)
{
    member_health_checked(io->member, health, now(io));
    rearm_timers(io);
}

void member_io_worker_failed(struct member_io *io, const struct cause *failure)
{
    member_worker_failed(io->member, failure, now(io));
    rearm_timers(io);
}

void member_io_workers_exited(struct member_io *io)
{
    member_workers_exited(io->member, now(io));
    rearm_timers(io);
}

void member_io_workers_stopped(struct member_io *io, int count, bool clean)
{
    member_workers_stopped(io->member, count, clean, now(io));
    rearm_timers(io);
}

bool member_io_give_up_joining(struct member_io *io, const char *reason)
{
    if (member_is_placed(io->member))
        return false;
    failed_cb(CAUSE_REFUSED, reason, io);
    return true;
}

bool member_io_send(struct member_io *io, const struct message *message)
{
    send_effect(message, io);
    return io->channel != NULL;
}

enum auth_method member_io_auth_method(const struct member_io *io)
{
    return io->method;
}

union address member_io_own_address(const struct member_io *io)
{
    return io->own_address;
}

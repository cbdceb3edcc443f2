/* Finds and keeps a coordinator, as the launcher's uplink and herald do. */
#include "tests/simulation/world.h"
#include "tests/support/seeded_random.h"

#define REDIAL_INTERVAL_MS 100
#define CLOSED_PORT_RETRY_MS 1000
#define URGENT_RETRY_MS 200
#define URGENT_DIAL_INTERVAL_MS 1300
#define HERALD_REPEAT_MS 1000

static void steer(void *arg);

static void tick(void *arg)
{
    struct sim_launcher *launcher = arg;

    member_tick(launcher->member, launcher_now(launcher));
    uplink_settle(launcher);
}

void uplink_settle(struct sim_launcher *launcher)
{
    struct uplink *uplink = &launcher->uplink;

    watch_wake_at(&launcher->watch, member_deadline(launcher->member), tick,
                  launcher);
    if (!launcher->finished && !uplink->steer.ticket)
        timer_set(&uplink->steer, uplink->connected_ms + REDIAL_INTERVAL_MS,
                  steer, launcher);
}

static void drop_connection(void *arg)
{
    struct uplink *uplink = &((struct sim_launcher *)arg)->uplink;

    if (uplink->connection)
        network_close(uplink->connection, TO_COORDINATOR);
    uplink->connection = NULL;
}

static void call_off(struct errand *errand)
{
    errand->port = 0;
    timer_cancel(&errand->timer);
}

static void stop_looking(struct uplink *uplink)
{
    timer_cancel(&uplink->locator);
    for (int i = 0; i < CANDIDATES; i++)
        call_off(&uplink->errands[i]);
}

static void attach(struct sim_launcher *launcher, struct server *server,
                   int candidate)
{
    struct uplink *uplink = &launcher->uplink;
    const struct sim_launcher *host = server->owner;
    bool own = host == launcher;
    struct coordinator_contact contact = {.node =
                                              host ? host->node_name : "daemon",
                                          .listen_port = launcher->listen_port,
                                          .runs_coordinator = own,
                                          .daemon = !host,
                                          .candidate = candidate};

    if (!own)
        contact.dialed_address = host ? host->address : "192.0.2.200";
    if (own && candidate != CURRENT_COORDINATOR && !uplink->stands_for_office) {
        coordinator_exit(server);
        server->open = uplink->stands_for_office = true;
        world.substitutes += world.scenario->daemon;
    } else if (!own && uplink->stands_for_office) {
        coordinator_exit(&launcher->server);
        uplink->stands_for_office = false;
    }
    drop_connection(launcher);
    uplink->peer_port = host ? host->listen_port : ENDPOINT_PORT;
    uplink->connection = network_connect(launcher, server);
    uplink->connected_ms = world.now_ms;
    member_connected(launcher->member, &contact, launcher_now(launcher));
    uplink_settle(launcher);
}

static void find_run(void *arg)
{
    struct sim_launcher *launcher = arg;
    struct uplink *uplink = &launcher->uplink;
    int port = uplink->elsewhere_port ? uplink->elsewhere_port : ENDPOINT_PORT;
    int64_t now_ms = launcher_now(launcher);
    struct server *server;
    enum answer answer = network_knock(launcher->node, port, &server);

    if (now_ms >= member_join_deadline(launcher->member)) {
        member_give_up(launcher->member, CAUSE_JOIN_TIMEOUT, "no answer",
                       now_ms);
        uplink_settle(launcher);
    } else if (answer == ANSWER_WELCOME) {
        uplink->home_port = port;
        uplink->home_is_own = server->owner == launcher;
        attach(launcher, server, CURRENT_COORDINATOR);
    } else {
        timer_set(&uplink->locator,
                  world.now_ms + seeded_between(REDIAL_INTERVAL_MS,
                                                answer == ANSWER_NONE
                                                    ? DIAL_INTERVAL_MAX_MS
                                                    : CLOSED_PORT_RETRY_MS),
                  find_run, launcher);
    }
}

static void run_errand(void *arg)
{
    struct errand *errand = arg;
    struct sim_launcher *launcher = errand->launcher;
    int candidate = (int)(errand - launcher->uplink.errands);
    struct server *server;
    enum answer answer = network_knock(launcher->node, errand->port, &server);

    if (answer == ANSWER_WELCOME) {
        call_off(errand);
        if (member_wants_candidate(launcher->member, candidate))
            attach(launcher, server, candidate);
    } else if (answer == ANSWER_REFUSED && candidate == CURRENT_COORDINATOR &&
               !world.scenario->daemon) {
        call_off(errand);
        member_coordinator_exited(launcher->member, launcher_now(launcher));
        uplink_settle(launcher);
    } else {
        timer_set(&errand->timer,
                  world.now_ms + seeded_between(REDIAL_INTERVAL_MS,
                                                answer == ANSWER_NONE
                                                    ? URGENT_DIAL_INTERVAL_MS
                                                    : URGENT_RETRY_MS),
                  run_errand, errand);
    }
}

static void try_route(struct sim_launcher *launcher, int index)
{
    struct uplink *uplink = &launcher->uplink;
    struct errand *errand = &uplink->errands[index];
    struct candidate candidate =
        index == CURRENT_COORDINATOR
            ? (struct candidate){NULL, uplink->home_port, uplink->home_is_own}
            : member_candidate(launcher->member, index);

    if (candidate.own) {
        attach(launcher, &launcher->server, index);
        return;
    }
    errand->port = candidate.port;
    timer_set(&errand->timer, world.now_ms + 3 * network_latency_ms(),
              run_errand, errand);
}

static void steer(void *arg)
{
    struct sim_launcher *launcher = arg;
    struct uplink *uplink = &launcher->uplink;

    /* It runs after each message, so only a call out can be a spin. */
    uplink->steer.firings = 0;
    if (!member_is_placed(launcher->member)) {
        if (!uplink->connection && !uplink->locator.ticket)
            find_run(launcher);
        return;
    }
    for (int i = 0; i < CANDIDATES; i++) {
        if (!member_wants_candidate(launcher->member, i))
            call_off(&uplink->errands[i]);
        else if (!uplink->errands[i].port)
            try_route(launcher, i);
    }
}

static void proclaim(void *arg)
{
    struct sim_launcher *launcher = arg;
    struct server *server;

    if (network_knock(launcher->node, ENDPOINT_PORT, &server) == ANSWER_WELCOME)
        coordinator_redirect(server, launcher->listen_port);
    timer_set(&launcher->uplink.redirector, world.now_ms + HERALD_REPEAT_MS,
              proclaim, launcher);
}

static void send_effect(const struct message *message, void *arg)
{
    struct uplink *uplink = &((struct sim_launcher *)arg)->uplink;

    if (uplink->connection)
        network_send(uplink->connection, TO_COORDINATOR, message);
}

static void adopt_effect(void *arg)
{
    struct sim_launcher *launcher = arg;
    struct uplink *uplink = &launcher->uplink;

    stop_looking(uplink);
    uplink->home_port = uplink->peer_port;
    uplink->home_is_own = uplink->stands_for_office;
    uplink->stands_for_office = false;
    world.takeovers += uplink->home_is_own;
    if (uplink->home_is_own && !world.scenario->numbered)
        timer_set(&uplink->redirector, world.now_ms, proclaim, launcher);
}

static bool may_start_cb(int attempt, void *arg)
{
    return true;
}

struct member_transport uplink_link(struct sim_launcher *launcher)
{
    struct uplink *uplink = &launcher->uplink;

    uplink->steer.owner = uplink->locator.owner = launcher;
    uplink->redirector.owner = launcher;
    for (int i = 0; i < CANDIDATES; i++)
        uplink->errands[i] = (struct errand){launcher, .timer.owner = launcher};
    return (struct member_transport){send_effect, drop_connection, adopt_effect,
                                     may_start_cb, launcher};
}

void uplink_closed(struct sim_launcher *launcher)
{
    drop_connection(launcher);
    member_disconnected(launcher->member, launcher_now(launcher));
    uplink_settle(launcher);
}

void uplink_receive(struct sim_launcher *launcher,
                    const struct message *message)
{
    if (message->type == MESSAGE_RUN_STATE) {
        run_state_update(&launcher->last_received, *message);
        check_run_state(launcher, &launcher->last_received);
    }
    if (message->type != MESSAGE_REDIRECT) {
        member_receive(launcher->member, message, launcher_now(launcher));
        uplink_settle(launcher);
    } else if (!member_is_placed(launcher->member)) {
        world.redirects++;
        launcher->uplink.elsewhere_port = message->redirect.port;
        uplink_closed(launcher);
    }
}

void uplink_hang_up(struct sim_launcher *launcher)
{
    timer_cancel(&launcher->uplink.steer);
    timer_cancel(&launcher->uplink.redirector);
    stop_looking(&launcher->uplink);
    drop_connection(launcher);
}

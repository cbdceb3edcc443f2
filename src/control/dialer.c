#include "src/control/dialer.h"

#include <errno.h>
#include <event2/event.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "src/net/endpoint.h"
#include "src/net/resolve.h"
#include "src/util/clock.h"
#include "src/util/fd_event.h"
#include "src/util/xalloc.h"

#define FIRST_RETRY_MS 10
#define RETRY_MAX_MS 1000
#define PORT_STAGGER_MS 50
#define CONNECT_TIMEOUT_MS 2500
#define HANDSHAKE_TIMEOUT_MS 15000
#define URGENT_RETRY_MAX_MS 200
#define URGENT_CONNECT_TIMEOUT_MS 1100
/* Names are looked up again, since a pod's name may appear late or move. */
#define RESOLVE_RETRY_MS 1000
#define RESOLVE_REFRESH_MS 10000
/*
 * How long a connection over IPv6 waits for IPv4 to connect and authenticate.
 */
#define IPV4_CONNECT_WAIT_MS 250
#define IPV4_HANDSHAKE_WAIT_MS 2000
#define IPV4_CHECK_MS 10
#define MAX_TARGETS 256

/* One address and port. */
struct dial_target {
    struct dialer *dialer;
    union address address;
    struct event *timer; /* the next try, or the end of this one */
    struct event *connecting;
    struct channel *channel;
    struct handshake_io *handshake_io;
    int64_t retry_ms;
    bool waits_for_ipv4; /* connected, but nothing is sent yet */
    int64_t connected_ms;
    struct dial_target *next;
};

struct dial_name {
    struct dialer *dialer;
    char *host;
    struct resolver *resolver;
    struct event *timer;
    struct dial_name *next;
};

/* How far a try got. A later stage tells the user more about what is wrong. */
enum problem_stage {
    FAILED_NOWHERE,
    FAILED_AT_NAME,
    FAILED_AT_CONNECT,
    FAILED_AT_HANDSHAKE
};

struct dialer {
    struct event_base *base;
    struct dialer_handlers handlers;
    struct auth_client client;
    int *ports;
    int port_count;
    struct dial_name *names;
    struct dial_target *targets;
    struct error problem;
    enum problem_stage stage;
    int64_t handshake_timeout_ms;
    bool urgent;
    bool has_met_daemon;
};

static void note_problem(struct dialer *dialer, enum problem_stage stage,
                         const char *subject, const char *problem)
{
    if (stage < dialer->stage)
        return;
    dialer->stage = stage;
    error_set(&dialer->problem, "%s: %s", subject, problem);
}

static void target_close(struct dial_target *target)
{
    fd_event_close(&target->connecting);
    handshake_io_cancel(target->handshake_io);
    channel_destroy(target->channel);
    target->handshake_io = NULL;
    target->channel = NULL;
    target->waits_for_ipv4 = false;
}

static void target_fail(struct dial_target *target, enum problem_stage stage,
                        const char *problem)
{
    int port = address_port(&target->address);

    /* The later ports are usually closed, so that is not worth reporting. */
    if (port == target->dialer->ports[0] || stage == FAILED_AT_HANDSHAKE)
        note_problem(
            target->dialer, stage,
            endpoint_label(address_label(&target->address).text, port).text,
            problem);
    target_close(target);
    timer_start(target->timer, target->retry_ms);
    target->retry_ms =
        MIN(target->retry_ms * 3 / 2,
            target->dialer->urgent ? URGENT_RETRY_MAX_MS : RETRY_MAX_MS);
}

static void handshake_done_cb(const struct auth_result *result, void *arg)
{
    struct dial_target *target = arg;
    struct dialer_handlers handlers = target->dialer->handlers;

    target->handshake_io = NULL;
    target->dialer->has_met_daemon |= result->daemon;
    if (result->step == HANDSHAKE_DONE) {
        struct dial_success success = {target->channel, target->address,
                                       result};

        target->channel = NULL;
        handlers.connected(&success, handlers.arg);
        return;
    }
    target_fail(target, FAILED_AT_HANDSHAKE, result->reason.text);
    if (result->step != HANDSHAKE_BROKEN)
        handlers.failed(result->step == HANDSHAKE_REFUSED ? DIAL_REFUSED
                                                          : DIAL_OTHER_RUN,
                        result->reason.text, handlers.arg);
}

static void target_fail_to_connect(struct dial_target *target, int reason)
{
    struct dialer_handlers handlers = target->dialer->handlers;

    target_fail(target, FAILED_AT_CONNECT, strerror(reason));
    if (reason == ECONNREFUSED)
        handlers.failed(DIAL_CLOSED_PORT, strerror(reason), handlers.arg);
}

static void target_start_handshake(struct dial_target *target)
{
    struct dialer *dialer = target->dialer;
    int fd = event_get_fd(target->connecting);
    int reason = channel_send_greeting(fd);

    if (reason) {
        target_fail_to_connect(target, reason);
        return;
    }
    event_free(target->connecting);
    target->connecting = NULL;
    target->waits_for_ipv4 = false;
    target->channel =
        channel_create(dialer->base, fd, (struct channel_handlers){0});
    target->handshake_io =
        handshake_io_connect(dialer->base, target->channel, &dialer->client,
                             handshake_done_cb, target);
    timer_start(target->timer, dialer->handshake_timeout_ms);
}

static bool is_ipv4_alternative(const struct dial_target *other,
                                const struct dial_target *target)
{
    return target->address.any.sa_family == AF_INET6 &&
           other->address.any.sa_family == AF_INET &&
           address_port(&other->address) == address_port(&target->address);
}

static void target_wait_for_ipv4(struct dial_target *target)
{
    int64_t waited_ms = clock_now_ms() - target->connected_ms;
    const struct dial_target *other;

    LL_FOREACH (target->dialer->targets, other) {
        if (is_ipv4_alternative(other, target) &&
            ((other->connecting && waited_ms < IPV4_CONNECT_WAIT_MS) ||
             (other->channel && waited_ms < IPV4_HANDSHAKE_WAIT_MS))) {
            target->waits_for_ipv4 = true;
            timer_start(target->timer, IPV4_CHECK_MS);
            return;
        }
    }
    target_start_handshake(target);
}

static void target_connect(struct dial_target *target);

/* The last tries over IPv4 may date from before the coordinator listened. */
static void retry_ipv4_now(const struct dial_target *target)
{
    struct dial_target *other;

    LL_FOREACH (target->dialer->targets, other) {
        if (is_ipv4_alternative(other, target) && !other->channel) {
            target_close(other);
            target_connect(other);
        }
    }
}

static void connected_cb(evutil_socket_t fd, short events, void *arg)
{
    struct dial_target *target = arg;
    int reason = connect_result(fd);

    if (reason) {
        target_fail_to_connect(target, reason);
    } else if (target->dialer->urgent) {
        target_start_handshake(target);
    } else {
        target->connected_ms = clock_now_ms();
        retry_ipv4_now(target);
        target_wait_for_ipv4(target);
    }
}

static void target_connect(struct dial_target *target)
{
    int fd = address_connect(&target->address);
    if (fd < 0) {
        /* This often means only that the host lacks the address family. */
        target_fail(target, FAILED_AT_NAME, strerror(errno));
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    target->connecting = xcheck(
        event_new(target->dialer->base, fd, EV_WRITE, connected_cb, target));
    event_add(target->connecting, NULL);
    timer_start(target->timer, target->dialer->urgent
                                   ? URGENT_CONNECT_TIMEOUT_MS
                                   : CONNECT_TIMEOUT_MS);
}

static void target_timer_cb(evutil_socket_t unused, short events, void *arg)
{
    struct dial_target *target = arg;

    if (target->waits_for_ipv4)
        target_wait_for_ipv4(target);
    else if (target->connecting || target->channel)
        target_fail(target, FAILED_AT_CONNECT,
                    "no answer; is a firewall in the way?");
    else
        target_connect(target);
}

static void add_address(struct dialer *dialer, const union address *address,
                        int64_t delay_ms)
{
    struct dial_target *target;
    int count = 0;

    LL_FOREACH (dialer->targets, target)
        if (address_same_host(&target->address, address) ||
            ++count >= MAX_TARGETS)
            return;
    for (int i = 0; i < dialer->port_count; i++) {
        target = xcalloc(1, sizeof(*target));
        target->dialer = dialer;
        target->address = *address;
        address_set_port(&target->address, dialer->ports[i]);
        target->retry_ms = FIRST_RETRY_MS + i * PORT_STAGGER_MS;
        target->timer =
            xcheck(evtimer_new(dialer->base, target_timer_cb, target));
        timer_start(target->timer, delay_ms + i * PORT_STAGGER_MS);
        LL_APPEND(dialer->targets, target);
    }
}

static void resolved_cb(const struct resolve_result *result, void *arg)
{
    struct dial_name *name = arg;

    name->resolver = NULL;
    for (int i = 0; i < result->count; i++)
        add_address(name->dialer, &result->addresses[i], i * PORT_STAGGER_MS);
    if (result->count == 0)
        note_problem(name->dialer, FAILED_AT_NAME, name->host, result->problem);
    timer_start(name->timer,
                result->count ? RESOLVE_REFRESH_MS : RESOLVE_RETRY_MS);
}

static void name_timer_cb(evutil_socket_t fd, short events, void *arg)
{
    struct dial_name *name = arg;

    name->resolver =
        resolve_start(name->dialer->base, name->host, resolved_cb, name);
}

void dialer_add_host(struct dialer *dialer, const char *host)
{
    union address address;

    if (address_parse(host, &address)) {
        add_address(dialer, &address, 0);
        return;
    }

    struct dial_name *name = xcalloc(1, sizeof(*name));
    note_problem(dialer, FAILED_NOWHERE, host,
                 "the name is still being looked up");
    name->dialer = dialer;
    name->host = xstrdup(host);
    name->timer = xcheck(evtimer_new(dialer->base, name_timer_cb, name));
    LL_APPEND(dialer->names, name);
    timer_start(name->timer, 0);
}

struct dialer *dialer_create(struct event_base *base,
                             const struct auth_client *client, const int *ports,
                             int port_count, struct dialer_handlers handlers)
{
    struct dialer *dialer = xcalloc(1, sizeof(*dialer));

    *dialer = (struct dialer){.base = base,
                              .handlers = handlers,
                              .client = *client,
                              .ports = xcalloc(port_count, sizeof(int)),
                              .port_count = port_count,
                              .handshake_timeout_ms = HANDSHAKE_TIMEOUT_MS,
                              .problem = {"no answer yet"}};
    memcpy(dialer->ports, ports, port_count * sizeof(int));
    return dialer;
}

void dialer_destroy(struct dialer *dialer)
{
    struct dial_target *target, *next_target;
    struct dial_name *name, *next_name;

    if (!dialer)
        return;
    LL_FOREACH_SAFE (dialer->targets, target, next_target) {
        target_close(target);
        event_free(target->timer);
        free(target);
    }
    LL_FOREACH_SAFE (dialer->names, name, next_name) {
        resolve_cancel(name->resolver);
        event_free(name->timer);
        free(name->host);
        free(name);
    }
    free(dialer->ports);
    free(dialer);
}

void dialer_set_urgent(struct dialer *dialer)
{
    dialer->urgent = true;
}

void dialer_set_handshake_timeout(struct dialer *dialer, int64_t timeout_ms)
{
    dialer->handshake_timeout_ms = timeout_ms;
}

bool dialer_has_met_daemon(const struct dialer *dialer)
{
    return dialer->has_met_daemon;
}

const char *dialer_problem(const struct dialer *dialer)
{
    return dialer->problem.text;
}

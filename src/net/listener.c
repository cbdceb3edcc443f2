#include "src/net/listener.h"

#include <errno.h>
#include <event2/event.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "src/net/address.h"
#include "src/net/pending_connections.h"
#include "src/util/clock.h"
#include "src/util/fd.h"
#include "src/util/fd_event.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define FAMILIES 2
#define FREE_PORT_TRIES 16
#define GREETING_TIMEOUT_SECONDS 10
#define ACCEPTS_PER_TURN 64
#define FULL_PAUSE_MS 100

/* A connection that has not yet sent a whole greeting. */
struct accepted_socket {
    struct listener *listener;
    struct event *readable;
    unsigned char greeting[LISTENER_GREETING_BYTES];
    size_t received;
    struct pending_connection pending;
    bool trusted; /* allowed to stay silent, and so not pending */
    struct accepted_socket *prev, *next;
};

struct listener {
    struct event_base *base;
    struct listener_handlers handlers;
    struct event *accept_events[FAMILIES];
    struct event *pause;
    int port;
    struct accepted_socket *accepted_sockets;
    int trusted_count;
    bool warned;
};

/* Frees the record, and returns its socket, which stays open. */
static int accepted_release(struct accepted_socket *accepted)
{
    int fd = event_get_fd(accepted->readable);

    accepted->listener->trusted_count -= accepted->trusted;
    pending_connections_remove(&accepted->pending);
    DL_DELETE(accepted->listener->accepted_sockets, accepted);
    event_free(accepted->readable);
    free(accepted);
    return fd;
}

static void accepted_close(void *accepted)
{
    close(accepted_release(accepted));
}

static void readable_cb(evutil_socket_t fd, short events, void *arg)
{
    struct accepted_socket *accepted = arg;
    ssize_t got = recv(fd, accepted->greeting + accepted->received,
                       LISTENER_GREETING_BYTES - accepted->received, 0);

    if (got < 0 && errno == EAGAIN && !(events & EV_TIMEOUT))
        return;
    if (got <= 0) {
        accepted_close(accepted);
        return;
    }
    accepted->received += got;
    if (accepted->received == LISTENER_GREETING_BYTES) {
        struct accepted_socket done = *accepted;

        accepted_release(accepted);
        done.listener->handlers.greeted(fd, done.greeting,
                                        done.listener->handlers.arg);
    }
}

static void await_greeting(struct accepted_socket start, int fd)
{
    struct listener *listener = start.listener;
    const struct listener_handlers *handlers = &listener->handlers;
    struct accepted_socket *accepted = xcalloc(1, sizeof(*accepted));
    struct timeval timeout = {.tv_sec = GREETING_TIMEOUT_SECONDS};
    bool trusted =
        handlers->is_trusted && handlers->is_trusted(fd, handlers->arg);

    *accepted = start;
    accepted->readable = xcheck(event_new(
        listener->base, fd, EV_READ | EV_PERSIST, readable_cb, accepted));
    event_add(accepted->readable, trusted ? NULL : &timeout);
    DL_APPEND(listener->accepted_sockets, accepted);
    /* An old PyTorch keeps one silent connection beside each that it uses. */
    accepted->trusted = trusted && listener->trusted_count < fd_limit() / 2;
    listener->trusted_count += accepted->trusted;
    if (!accepted->trusted)
        pending_connections_add(&accepted->pending, accepted_close, accepted);
}

/* On a busy port, the greeting has usually arrived before we accept. */
static void handle_accepted(struct listener *listener, int fd)
{
    struct accepted_socket accepted = {.listener = listener};
    ssize_t got = recv(fd, accepted.greeting, LISTENER_GREETING_BYTES, 0);

    accepted.received = MAX(got, 0);
    if (got == LISTENER_GREETING_BYTES)
        listener->handlers.greeted(fd, accepted.greeting,
                                   listener->handlers.arg);
    else
        await_greeting(accepted, fd);
}

static void set_listening(struct listener *listener, bool listening)
{
    for (int i = 0; i < FAMILIES; i++) {
        if (listener->accept_events[i] && listening)
            event_add(listener->accept_events[i], NULL);
        else if (listener->accept_events[i])
            event_del(listener->accept_events[i]);
    }
}

static void resume_cb(evutil_socket_t fd, short events, void *listener)
{
    set_listening(listener, true);
}

static void warn_of_limit(struct listener *listener)
{
    if (!listener->warned)
        log_warning(
            "port %d can take no more connections: the limit on open files "
            "is %d, and each launcher and rank that calls here needs "
            "one; raise `ulimit -Hn` (LimitNOFILE under systemd)",
            listener->port, fd_limit());
    listener->warned = true;
}

/* If we cannot accept, the port stays readable and would spin the loop. */
static void make_room_or_pause(struct listener *listener, int reason)
{
    if (pending_connections_evict_oldest())
        return;
    if (reason == EMFILE)
        warn_of_limit(listener);
    set_listening(listener, false);
    timer_start(listener->pause, FULL_PAUSE_MS);
}

static void accept_cb(evutil_socket_t listening_fd, short events, void *arg)
{
    struct listener *listener = arg;

    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd =
            accept4(listening_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (fd >= 0) {
            handle_accepted(listener, fd);
            continue;
        }
        /*
         * accept gives EMFILE even if nobody waits, so only the first one
         * counts.
         */
        if (i == 0 && errno != EAGAIN && errno != ECONNABORTED)
            make_room_or_pause(listener, errno);
        return;
    }
}

static int listen_at(const char *host, int port)
{
    union address address;

    if (!address_parse(host, &address)) {
        errno = EADDRNOTAVAIL;
        return -1;
    }
    address_set_port(&address, port);

    int fd = socket(address.any.sa_family,
                    SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    /* Accepted sockets inherit this option. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (address.any.sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){1}, sizeof(int));
    if (bind(fd, &address.any, address_size(&address)) == 0 &&
        listen(fd, INT_MAX) == 0)
        return fd;

    int reason = errno;
    close(fd);
    errno = reason;
    return -1;
}

static void stop_listening(struct listener *listener)
{
    for (int i = 0; i < FAMILIES; i++)
        fd_event_close(&listener->accept_events[i]);
}

/*
 * The host may lack an address family. But if another process has the port in
 * either family, we fail, since some of our peers would reach that process.
 */
static int listen_on_all(struct listener *listener, const char *const *hosts,
                         int port)
{
    int reason = 0;
    bool listening = false;

    listener->port = port;
    for (int i = 0; i < FAMILIES && hosts[i]; i++) {
        int fd = listen_at(hosts[i], listener->port);

        if (fd < 0 && (errno == EADDRINUSE || fd_ran_out(errno))) {
            reason = errno;
            stop_listening(listener);
            return reason;
        }
        if (fd < 0) {
            reason = reason ? reason : errno;
            continue;
        }

        union address bound = address_of_socket(fd);
        listener->port = address_port(&bound);
        listener->accept_events[i] = xcheck(event_new(
            listener->base, fd, EV_READ | EV_PERSIST, accept_cb, listener));
        listening = true;
    }
    return listening ? 0 : reason;
}

struct listener *listener_open(struct event_base *base, const char *host,
                               int port,
                               const struct listener_handlers *handlers)
{
    static const char *const everywhere[FAMILIES] = {"0.0.0.0", "::"};
    static const char *const loopback[FAMILIES] = {"127.0.0.1", "::1"};
    const char *const named[FAMILIES] = {host};
    const char *const *hosts = !host                      ? everywhere
                               : streq(host, "localhost") ? loopback
                                                          : named;
    struct listener *listener = xcalloc(1, sizeof(*listener));
    int reason = EADDRINUSE;

    listener->base = base;
    listener->handlers = *handlers;
    listener->pause = xcheck(evtimer_new(base, resume_cb, listener));
    for (int tries = port ? 1 : FREE_PORT_TRIES;
         reason == EADDRINUSE && tries--;)
        reason = listen_on_all(listener, hosts, port);
    if (reason) {
        listener_close(listener);
        errno = reason;
        return NULL;
    }
    set_listening(listener, true);
    return listener;
}

int listener_port(const struct listener *listener)
{
    return listener->port;
}

void listener_close_trusted(struct listener *listener)
{
    struct accepted_socket *accepted, *next;

    DL_FOREACH_SAFE (listener->accepted_sockets, accepted, next)
        if (accepted->trusted)
            accepted_close(accepted);
}

void listener_close(struct listener *listener)
{
    struct accepted_socket *accepted, *next;

    if (!listener)
        return;
    DL_FOREACH_SAFE (listener->accepted_sockets, accepted, next)
        accepted_close(accepted);
    stop_listening(listener);
    event_free(listener->pause);
    free(listener);
}

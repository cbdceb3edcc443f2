#include "rendezvousd/http_port.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <limits.h>
#include <stdlib.h>

#include "src/net/address.h"
#include "src/net/pending_connections.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"

#define FULL_PAUSE_MS 100

/*
 * These are static because a listener's error callback gets no argument of
 * ours.
 */
static struct evconnlistener *listener;
static struct event *resume;
static struct bufferevent *just_accepted;

static void closed_cb(struct evhttp_connection *connection, void *pending)
{
    pending_connections_remove(pending);
    free(pending);
}

static void evict(void *connection)
{
    evhttp_connection_free(connection);
}

/*
 * Adds the connection that was accepted last to the pending connections. Until
 * a client sends a request, libevent reveals its connection only as the
 * callback argument of its bufferevent.
 */
static void track_just_accepted(void)
{
    void *connection = NULL;

    if (!just_accepted)
        return;
    bufferevent_getcb(just_accepted, NULL, NULL, NULL, &connection);
    if (connection) {
        struct pending_connection *pending = xcalloc(1, sizeof(*pending));

        evhttp_connection_set_closecb(connection, closed_cb, pending);
        pending_connections_add(pending, evict, connection);
    }
    bufferevent_decref(just_accepted);
    just_accepted = NULL;
}

static void resume_cb(evutil_socket_t fd, short events, void *unused)
{
    track_just_accepted();
    evconnlistener_enable(listener);
}

/*
 * libevent creates the HTTP connection only after this returns, so we pause the
 * listener and track the connection from resume_cb.
 */
static struct bufferevent *accepted_cb(struct event_base *base, void *unused)
{
    /*
     * In libevent 2.1.8 a listener that is disabled here goes on accepting, so
     * the previous connection may not be tracked yet.
     */
    track_just_accepted();
    just_accepted =
        xcheck(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_incref(just_accepted);
    evconnlistener_disable(listener);
    event_active(resume, EV_TIMEOUT, 0);
    return just_accepted;
}

static void cannot_accept_cb(struct evconnlistener *same, void *unused)
{
    if (pending_connections_evict_oldest())
        return;
    evconnlistener_disable(listener);
    timer_start(resume, FULL_PAUSE_MS);
}

struct evhttp *http_port_open(struct event_base *base, const char *host,
                              int *port)
{
    struct evhttp *http = xcheck(evhttp_new(base));
    struct evhttp_bound_socket *bound =
        evhttp_bind_socket_with_handle(http, host, *port);

    if (!bound) {
        int reason = errno;

        evhttp_free(http);
        errno = reason;
        return NULL;
    }

    int fd = evhttp_bound_socket_get_fd(bound);
    union address address = address_of_socket(fd);
    *port = address_port(&address);
    /* libevent's own backlog is 128. */
    listen(fd, INT_MAX);
    listener = evhttp_bound_socket_get_listener(bound);
    resume = xcheck(evtimer_new(base, resume_cb, NULL));
    evconnlistener_set_error_cb(listener, cannot_accept_cb);
    evhttp_set_bevcb(http, accepted_cb, NULL);
    return http;
}

void http_port_close(struct evhttp *http)
{
    track_just_accepted();
    evhttp_free(http);
    event_free(resume);
}

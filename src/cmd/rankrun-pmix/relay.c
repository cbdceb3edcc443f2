#include "src/cmd/rankrun-pmix/relay.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdlib.h>
#include <utlist.h>

#include "src/net/unix_socket.h"
#include "src/pmix/helper_message.h"
#include "src/util/xalloc.h"

struct launcher_connection {
    struct relay *relay;
    struct bufferevent *socket;
    struct launcher_connection *prev, *next;
};

struct relay {
    struct event_base *base;
    struct unix_listener *listener;
    struct bufferevent *server;
    struct launcher_connection *launchers;
    /*
     * This is kept for launchers that connect later. It has no body at first.
     */
    struct helper_message variables;
};

static void launcher_readable_cb(struct bufferevent *socket, void *arg)
{
    const struct launcher_connection *launcher = arg;

    /* Only one launcher ever writes, so messages cannot get mixed. */
    bufferevent_write_buffer(launcher->relay->server,
                             bufferevent_get_input(socket));
}

static void launcher_ended_cb(struct bufferevent *socket, short events,
                              void *arg)
{
    struct launcher_connection *launcher = arg;
    struct relay *relay = launcher->relay;

    DL_DELETE(relay->launchers, launcher);
    free(launcher);
    if (relay->launchers)
        bufferevent_free(socket);
    else
        event_base_loopbreak(relay->base);
}

static void accepted_cb(int fd, void *arg)
{
    struct relay *relay = arg;
    struct launcher_connection *launcher = xcalloc(1, sizeof(*launcher));

    launcher->relay = relay;
    launcher->socket =
        xcheck(bufferevent_socket_new(relay->base, fd, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_setcb(launcher->socket, launcher_readable_cb, NULL,
                      launcher_ended_cb, launcher);
    bufferevent_enable(launcher->socket, EV_READ);
    DL_APPEND(relay->launchers, launcher);
    if (relay->variables.body.data)
        helper_message_add(bufferevent_get_output(launcher->socket),
                           &relay->variables);
}

static void server_readable_cb(struct bufferevent *socket, void *arg)
{
    struct relay *relay = arg;
    const struct launcher_connection *launcher;
    struct helper_message message;

    while (helper_message_take(bufferevent_get_input(socket), &message)) {
        DL_FOREACH (relay->launchers, launcher)
            helper_message_add(bufferevent_get_output(launcher->socket),
                               &message);
        if (message.kind == HELPER_VARIABLES)
            relay->variables = message;
        else
            bytes_clear(&message.body);
    }
}

static void server_ended_cb(struct bufferevent *socket, short events, void *arg)
{
    event_base_loopbreak(((struct relay *)arg)->base);
}

struct relay *relay_create(int listener_fd, int server_fd)
{
    struct relay *relay = xcalloc(1, sizeof(*relay));

    relay->base = xcheck(event_base_new());
    relay->listener =
        unix_listener_create(relay->base, listener_fd, accepted_cb, relay);
    evutil_make_socket_nonblocking(server_fd);
    relay->server = xcheck(bufferevent_socket_new(relay->base, server_fd, 0));
    bufferevent_setcb(relay->server, server_readable_cb, NULL, server_ended_cb,
                      relay);
    bufferevent_enable(relay->server, EV_READ);
    return relay;
}

void relay_run(struct relay *relay)
{
    event_base_dispatch(relay->base);
}

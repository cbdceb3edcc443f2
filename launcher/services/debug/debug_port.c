#include "launcher/services/debug/debug_port.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "src/auth/handshake_io.h"
#include "src/net/listener.h"
#include "src/net/pending_connections.h"
#include "src/net/unix_socket.h"
#include "src/util/clock.h"
#include "src/util/random.h"
#include "src/util/xalloc.h"

#define REQUEST_TIMEOUT_MS 30000

/* A connection that has not yet asked for a rank. */
struct debug_caller {
    struct debug_port *port;
    struct channel *channel;
    struct handshake_io *handshake_io;
    struct pending_connection pending; /* until it has authenticated */
    struct event *deadline;
    struct debug_caller *prev, *next;
};

struct debug_port {
    struct event_base *base;
    debug_request_f requested;
    void *arg;
    char name[48];
    struct unix_listener *local;
    struct listener *listener; /* or NULL */
    struct auth_policy policy;
    struct debug_caller *callers;
};

static void caller_destroy(void *arg)
{
    struct debug_caller *caller = arg;

    DL_DELETE(caller->port->callers, caller);
    pending_connections_remove(&caller->pending);
    handshake_io_cancel(caller->handshake_io);
    channel_destroy(caller->channel);
    event_free(caller->deadline);
    free(caller);
}

static void deadline_cb(evutil_socket_t fd, short events, void *caller)
{
    caller_destroy(caller);
}

static void received_cb(const struct message *message, void *arg)
{
    struct debug_caller *caller = arg;
    const struct debug_port *port = caller->port;

    if (message->type == MESSAGE_DEBUG) {
        port->requested(caller->channel, message->debug.rank, port->arg);
        caller->channel = NULL;
    }
    caller_destroy(caller);
}

static struct debug_caller *caller_create(struct debug_port *port, int fd)
{
    struct debug_caller *caller = xcalloc(1, sizeof(*caller));

    caller->port = port;
    caller->channel = channel_create(
        port->base, fd,
        (struct channel_handlers){received_cb, caller_destroy, caller});
    caller->deadline = xcheck(evtimer_new(port->base, deadline_cb, caller));
    timer_start(caller->deadline, REQUEST_TIMEOUT_MS);
    DL_APPEND(port->callers, caller);
    return caller;
}

static void own_user_cb(int fd, void *port)
{
    caller_create(port, fd);
}

static void handshake_cb(const struct auth_result *result, void *arg)
{
    struct debug_caller *caller = arg;

    caller->handshake_io = NULL;
    pending_connections_remove(&caller->pending);
    if (result->step == HANDSHAKE_DONE)
        channel_set_handlers(
            caller->channel,
            (struct channel_handlers){received_cb, caller_destroy, caller});
    else
        caller_destroy(caller);
}

static void greeted_cb(int fd, const unsigned char *greeting, void *arg)
{
    struct debug_port *port = arg;

    if (!channel_is_greeting(greeting)) {
        close(fd);
        return;
    }

    struct debug_caller *caller = caller_create(port, fd);
    pending_connections_add(&caller->pending, caller_destroy, caller);
    caller->handshake_io = handshake_io_accept(
        port->base, caller->channel, &port->policy, handshake_cb, caller);
}

/*
 * Under Slurm, a firewall may let through only the range of the steps' ports.
 */
static void listen_on_network(struct debug_port *port, const struct plan *plan)
{
    struct listener_handlers handlers = {greeted_cb, NULL, port};
    int numbers[STEP_PORTS_MAX + 1] = {0};
    struct error unused;
    int count =
        plan->enclosing_job.id
            ? step_ports_derive(
                  port->name, env_get(plan->process->env, STEP_PORTS_VARIABLE),
                  numbers, &unused)
            : 0;

    /* The last number is 0, which takes any free port. */
    for (int i = 0; i <= MAX(count, 0) && !port->listener; i++)
        port->listener =
            listener_open(port->base, LISTEN_ON_ALL, numbers[i], &handlers);
}

struct debug_port *debug_port_open(struct event_base *base,
                                   const struct node_context *node,
                                   debug_request_f requested, void *arg)
{
    const struct auth_policy *own = &node->auth.policy;
    struct debug_port *port = xcalloc(1, sizeof(*port));

    *port = (struct debug_port){
        .base = base,
        .requested = requested,
        .arg = arg,
        .name = "rankrun-debug-",
        .policy = {.method = own->token ? own->method : AUTH_MUNGE,
                   .token = own->token,
                   .only_run = DEBUG_RUN_KEY,
                   .node = node->name,
                   .munge = node->plan->enclosing_job.id != NULL,
                   .observers_only = true}};

    size_t length = strlen(port->name);
    random_hex(port->name + length, sizeof(port->name) - length);
    port->local = unix_listen(base, port->name, own_user_cb, port);
    if (port->policy.token || port->policy.munge)
        listen_on_network(port, node->plan);
    return port;
}

void debug_port_close(struct debug_port *port)
{
    struct debug_caller *caller, *next;

    if (!port)
        return;
    DL_FOREACH_SAFE (port->callers, caller, next)
        caller_destroy(caller);
    unix_listener_close(port->local);
    listener_close(port->listener);
    free(port);
}

void debug_port_describe(const struct debug_port *port,
                         struct breakpoints *breakpoints)
{
    breakpoints->socket = port->name;
    breakpoints->port = port->listener ? listener_port(port->listener) : 0;
}

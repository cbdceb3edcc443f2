#include "launcher/rendezvous/status_server.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "src/auth/handshake_io.h"
#include "src/net/discovery.h"
#include "src/net/listener.h"
#include "src/net/pending_connections.h"
#include "src/util/clock.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define MAX_CLIENTS 32
#define CLIENT_TIMEOUT_MS 30000

struct status_client {
    struct status_server *status_server;
    struct channel *channel;
    struct handshake_io *handshake_io;
    struct pending_connection pending; /* until it has authenticated */
    struct event *deadline;
    bool is_owner;     /* the kernel or the handshake has proved it */
    long query_number; /* 0 until it has asked */
    struct status_client *prev, *next;
};

struct status_server {
    struct event_base *base;
    const struct node_context *node;
    bool (*ask)(const struct message *query, void *arg);
    void *arg;
    struct unix_listener *discovery;
    struct listener *listener;
    struct auth_policy policy;
    char *label;
    struct status_client *clients; /* oldest first */
    int count;
    long asked, answered; /* answers come in the order of the queries */
};

static void client_destroy(void *arg)
{
    struct status_client *client = arg;

    client->status_server->count--;
    DL_DELETE(client->status_server->clients, client);
    pending_connections_remove(&client->pending);
    handshake_io_cancel(client->handshake_io);
    channel_destroy(client->channel);
    event_free(client->deadline);
    free(client);
}

static void deadline_cb(evutil_socket_t fd, short events, void *client)
{
    client_destroy(client);
}

static void answer_without_coordinator(const struct status_client *client,
                                       const struct query *query)
{
    const struct node_context *node = client->status_server->node;
    const struct plan *plan = node->plan;
    char *where = plan_describe_coordinator(plan);
    char *note = xasprintf("%s is not in touch with the coordinator at %s",
                           node->name, where);
    struct run_status status = {
        .identity = note,
        .run_id = plan_text(plan, OPT_RDZV_ID),
        .script = basename(plan->command.items[0]),
        .state = STATE_CONNECTING,
        .note = note,
        .min_nodes = plan->min_nodes,
        .max_nodes = plan->max_nodes,
        .age_ms = clock_now_ms() - node->started_ms,
    };

    if (!query->run || streq(query->run, status.run_id))
        channel_send(client->channel,
                     &(struct message){.type = MESSAGE_RUN_STATUS,
                                       .run_status = status});
    channel_send(client->channel,
                 &(struct message){.type = MESSAGE_END_OF_STATUS});
    free(note);
    free(where);
}

static void received_cb(const struct message *message, void *arg)
{
    struct status_client *client = arg;
    struct status_server *status_server = client->status_server;
    struct message passed_on = *message;

    if (message->type != MESSAGE_QUERY || client->query_number) {
        client_destroy(client);
        return;
    }
    if (!client->is_owner)
        passed_on.query.request = REQUEST_NOTHING;
    if (status_server->ask(&passed_on, status_server->arg))
        client->query_number = ++status_server->asked;
    else
        answer_without_coordinator(client, &message->query);
}

void status_server_relay(const struct message *message, void *arg)
{
    struct status_server *status_server = arg;
    struct status_client *client, *next;

    DL_FOREACH_SAFE (status_server->clients, client, next) {
        if (message && client->query_number == status_server->answered + 1)
            channel_send(client->channel, message);
        else if (!message && client->query_number > status_server->answered)
            client_destroy(client);
    }
    if (!message)
        status_server->answered = status_server->asked;
    else if (message->type == MESSAGE_END_OF_STATUS)
        status_server->answered++;
}

static struct status_client *client_create(struct status_server *status_server,
                                           int fd)
{
    struct status_client *client = xcalloc(1, sizeof(*client));

    if (status_server->count >= MAX_CLIENTS)
        client_destroy(status_server->clients);
    client->status_server = status_server;
    client->channel = channel_create(
        status_server->base, fd,
        (struct channel_handlers){received_cb, client_destroy, client});
    client->deadline =
        xcheck(evtimer_new(status_server->base, deadline_cb, client));
    timer_start(client->deadline, CLIENT_TIMEOUT_MS);
    DL_APPEND(status_server->clients, client);
    status_server->count++;
    return client;
}

static void own_user_cb(int fd, void *status_server)
{
    client_create(status_server, fd)->is_owner = true;
}

static void handshake_cb(const struct auth_result *result, void *arg)
{
    struct status_client *client = arg;

    client->handshake_io = NULL;
    pending_connections_remove(&client->pending);
    client->is_owner = result->method != AUTH_NONE;
    if (result->step == HANDSHAKE_DONE)
        channel_set_handlers(
            client->channel,
            (struct channel_handlers){received_cb, client_destroy, client});
    else
        client_destroy(client);
}

static void greeted_cb(int fd, const unsigned char *greeting, void *arg)
{
    struct status_server *status_server = arg;

    if (!channel_is_greeting(greeting)) {
        close(fd);
        return;
    }

    struct status_client *client = client_create(status_server, fd);
    pending_connections_add(&client->pending, client_destroy, client);
    client->handshake_io =
        handshake_io_accept(status_server->base, client->channel,
                            &status_server->policy, handshake_cb, client);
}

/*
 * rankctl --job looks on the first nodes of each step. With --no-store, the
 * store's port is still free, but rank 0 is about to bind it.
 */
static void open_step_port(struct status_server *status_server, int store_port)
{
    const struct plan *plan = status_server->node->plan;
    const struct slurm_job *job = &plan->enclosing_job;
    int answering = plan_tolerates_node_loss(plan) ? STEP_NODES_THAT_ANSWER : 1;
    int ports[STEP_PORTS_MAX];
    struct error unused;

    if (status_server->label || !job->id || job->node_id >= answering ||
        plan->task != 0 || plan->nested ||
        (!status_server->policy.munge && !status_server->policy.token))
        return;
    status_server->policy.only_run = status_server->label =
        slurm_job_label(job);

    int count = step_ports_derive(
        status_server->label, env_get(plan->process->env, STEP_PORTS_VARIABLE),
        ports, &unused);
    for (int i = 0; i < count && !status_server->listener; i++)
        if (ports[i] != store_port)
            status_server->listener = listener_open(
                status_server->base, LISTEN_ON_ALL, ports[i],
                &(struct listener_handlers){greeted_cb, NULL, status_server});
}

void status_server_run_started(struct status_server *status_server,
                               int store_port)
{
    const struct plan *plan = status_server->node->plan;
    bool coordinator_answers = plan->enclosing_job.node_id == 0 &&
                               plan->all_nodes > 1 &&
                               status_server->node->serves_store &&
                               !plan_given(plan, OPT_MASTER_PORT) &&
                               !plan_given(plan, OPT_RDZV_ENDPOINT);

    if (!coordinator_answers)
        open_step_port(status_server, store_port);
}

struct status_server *
status_server_create(struct event_base *base, const struct node_context *node,
                     bool (*ask)(const struct message *query, void *arg),
                     void *arg)
{
    struct status_server *status_server = xcalloc(1, sizeof(*status_server));

    *status_server = (struct status_server){.base = base,
                                            .node = node,
                                            .ask = ask,
                                            .arg = arg,
                                            .policy = node->auth.policy};
    status_server->policy.observers_only = true;
    status_server->discovery = discovery_open(base, own_user_cb, status_server);
    /* A step's own coordinator has the first pick of these ports. */
    if (node->plan->rdzv_mode != RDZV_MODE_SLURM)
        open_step_port(status_server, 0);
    return status_server;
}

void status_server_destroy(struct status_server *status_server)
{
    struct status_client *client, *next;

    DL_FOREACH_SAFE (status_server->clients, client, next)
        client_destroy(client);
    unix_listener_close(status_server->discovery);
    listener_close(status_server->listener);
    free(status_server->label);
    free(status_server);
}

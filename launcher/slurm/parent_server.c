#include "launcher/slurm/parent_server.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "launcher/slurm/job_control.h"
#include "launcher/slurm/parent_link.h"
#include "src/auth/handshake_io.h"
#include "src/net/listener.h"
#include "src/net/pending_connections.h"
#include "src/util/background.h"
#include "src/util/xalloc.h"

struct parent_client {
    struct parent_server *server;
    struct channel *channel;
    struct handshake_io *handshake_io; /* NULL once it is admitted */
    struct pending_connection pending;
    struct slurm_call *call; /* or NULL */
    struct parent_client *prev, *next;
};

/* One request to Slurm. Its thread may outlive the client. */
struct slurm_call {
    struct parent_client *client; /* NULL once it is gone */
    bool requeue;
    char *excluded; /* or NULL */
    bool succeeded;
    struct job_status status;
    struct error error;
};

struct parent_server {
    struct event_base *base;
    struct listener *listener;
    char *token;
    struct parent_client *clients;
    void (*ended)(void *arg);
    void *arg;
    struct step_result best;
    int agreeing; /* results that are equal to it */
};

static void client_destroy(void *arg)
{
    struct parent_client *client = arg;

    if (client->call)
        client->call->client = NULL;
    DL_DELETE(client->server->clients, client);
    pending_connections_remove(&client->pending);
    handshake_io_cancel(client->handshake_io);
    channel_destroy(client->channel);
    free(client);
}

static void answer(const struct parent_client *client, struct job_answer body)
{
    channel_send(client->channel, &(struct message){.type = MESSAGE_JOB_ANSWER,
                                                    .job_answer = body});
}

/*
 * Whether a result replaces the one that is kept. The run outlives the
 * launchers that leave it, so between equals the later one wins.
 */
static bool supersedes(const struct step_result *fresh,
                       const struct step_result *kept)
{
    if (kept->certainty == CERTAINTY_CERTAIN)
        return false;
    if (fresh->certainty != CERTAINTY_CERTAIN &&
        fresh->attempt != kept->attempt)
        return fresh->attempt > kept->attempt;
    return fresh->certainty >= kept->certainty;
}

static void handle_result(struct parent_server *server,
                          const struct step_result *result)
{
    struct step_result *best = &server->best;

    if (memcmp(result, best, sizeof(*best)) == 0) {
        server->agreeing++;
    } else if (supersedes(result, best)) {
        *best = *result;
        server->agreeing = 1;
    }
    /* Most nodes have a coordinator's verdict, so the rest have no quorum. */
    if (best->certainty == CERTAINTY_CERTAIN ||
        (best->certainty == CERTAINTY_LIKELY &&
         server->agreeing > best->nodes / 2))
        server->ended(server->arg);
}

static void call_slurm_job(void *arg)
{
    struct slurm_call *call = arg;

    error_set(&call->error, "Slurm does not tell the job's state");
    if (call->excluded)
        call->succeeded =
            job_requeue_excluding(call->excluded, &call->error) == 0;
    else if (call->requeue)
        call->succeeded = job_requeue(&call->error) == 0;
    else
        call->succeeded = job_get_status(&call->status);
}

static void slurm_called_cb(void *arg)
{
    struct slurm_call *call = arg;

    if (call->client) {
        call->client->call = NULL;
        answer(call->client,
               (struct job_answer){call->succeeded ? NULL : call->error.text,
                                   call->status.stage, call->status.left_ms,
                                   call->status.may_requeue});
    }
    free(call->excluded);
    free(call);
}

static void received_cb(const struct message *message, void *arg)
{
    struct parent_client *client = arg;

    if (message->type == MESSAGE_STEP_RESULT) {
        handle_result(client->server, &message->step_result);
        answer(client, (struct job_answer){0});
    } else if (message->type == MESSAGE_JOB_REQUEST && !client->call) {
        client->call = xcalloc(1, sizeof(*client->call));
        client->call->client = client;
        client->call->requeue = message->job_request.requeue;
        client->call->excluded = xstrdup(message->job_request.excluded);
        background_run(client->server->base, call_slurm_job, slurm_called_cb,
                       client->call);
    }
}

static void handshake_done_cb(const struct auth_result *result, void *arg)
{
    struct parent_client *client = arg;

    client->handshake_io = NULL;
    pending_connections_remove(&client->pending);
    if (result->step == HANDSHAKE_DONE)
        channel_admit(client->channel,
                      (struct channel_handlers){.received = received_cb,
                                                .closed = client_destroy,
                                                .arg = client});
    else
        client_destroy(client);
}

static void greeted_cb(int fd, const unsigned char *greeting, void *arg)
{
    struct parent_server *server = arg;
    struct auth_policy policy = {AUTH_TOKEN, server->token, PARENT_RUN_KEY,
                                 .node = "srun's host"};

    if (!channel_is_greeting(greeting)) {
        close(fd);
        return;
    }

    struct parent_client *client = xcalloc(1, sizeof(*client));
    client->server = server;
    client->channel =
        channel_create(server->base, fd, (struct channel_handlers){0});
    client->handshake_io = handshake_io_accept(
        server->base, client->channel, &policy, handshake_done_cb, client);
    DL_APPEND(server->clients, client);
    pending_connections_add(&client->pending, client_destroy, client);
}

struct parent_server *parent_server_create(struct event_base *base,
                                           const char *token,
                                           void (*ended)(void *arg), void *arg)
{
    struct parent_server *server = xcalloc(1, sizeof(*server));
    struct listener *listener = listener_open(
        base, LISTEN_ON_ALL, 0,
        &(struct listener_handlers){.greeted = greeted_cb, .arg = server});

    if (!listener) {
        free(server);
        return NULL;
    }
    *server = (struct parent_server){.base = base,
                                     .listener = listener,
                                     .token = xstrdup(token),
                                     .ended = ended,
                                     .arg = arg,
                                     .best.exit_code = NO_VERDICT};
    return server;
}

void parent_server_destroy(struct parent_server *server)
{
    struct parent_client *client, *next;

    DL_FOREACH_SAFE (server->clients, client, next)
        client_destroy(client);
    listener_close(server->listener);
    free(server->token);
    free(server);
}

int parent_server_port(const struct parent_server *server)
{
    return listener_port(server->listener);
}

bool parent_server_relay(struct parent_server *server,
                         struct relayed_signal signal)
{
    struct parent_client *client;
    bool sent = false;

    DL_FOREACH (server->clients, client) {
        if (client->handshake_io)
            continue;
        channel_send(client->channel, &(struct message){.type = MESSAGE_SIGNAL,
                                                        .signal = signal});
        sent = true;
    }
    return sent;
}

int parent_server_exit_code(const struct parent_server *server)
{
    return server->best.exit_code;
}

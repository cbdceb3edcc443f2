#include "src/auth/handshake_io.h"

#include <stdlib.h>
#include <utlist.h>

#include "src/net/peer_uid.h"
#include "src/util/background.h"
#include "src/util/strv.h"
#include "src/util/xalloc.h"

/* munged itself has two threads by default, and a backlog of 256. */
#define MAX_MUNGE_CALLS 8

struct handshake_io {
    struct event_base *base;
    struct channel *channel;
    handshake_done_f done; /* NULL once cancelled */
    void *arg;
    /* prev is NULL unless this waits in the queue for a call to MUNGE. */
    struct handshake_io *prev, *next;
    bool busy; /* a background thread is using the fields below */

    bool is_server;
    struct auth_policy policy;
    struct auth_client client;
    struct strv texts; /* copies, since the thread may outlive the originals */
    struct handshake_state state;
    struct message received;
};

static struct handshake_io *waiting;
static int munge_calls;

static void leave_queue(struct handshake_io *handshake_io)
{
    if (handshake_io->prev)
        DL_DELETE(waiting, handshake_io);
    handshake_io->prev = NULL;
}

static void handshake_io_free(struct handshake_io *handshake_io)
{
    leave_queue(handshake_io);
    handshake_clear(&handshake_io->state);
    message_clear(&handshake_io->received);
    strv_clear(&handshake_io->texts);
    free(handshake_io);
}

void handshake_io_cancel(struct handshake_io *handshake_io)
{
    if (handshake_io && handshake_io->busy)
        handshake_io->done = NULL;
    else if (handshake_io)
        handshake_io_free(handshake_io);
}

static void step_job(void *arg)
{
    struct handshake_io *handshake_io = arg;

    if (handshake_io->is_server)
        handshake_answer_client(&handshake_io->state, &handshake_io->policy,
                                &handshake_io->received);
    else
        handshake_answer_coordinator(&handshake_io->state,
                                     &handshake_io->client,
                                     &handshake_io->received);
    message_clear(&handshake_io->received);
}

static void conclude_step(struct handshake_io *handshake_io)
{
    struct handshake_state *state = &handshake_io->state;

    if (handshake_io->done && state->reply.type != MESSAGE_UNKNOWN)
        channel_send(handshake_io->channel, &state->reply);
    message_clear(&state->reply);
    if (handshake_io->done && state->result.step == HANDSHAKE_CONTINUE)
        return;
    if (handshake_io->done)
        handshake_io->done(&state->result, handshake_io->arg);
    handshake_io_free(handshake_io);
}

static void called_munge_cb(void *arg);

static void call_munge_in_turn(void)
{
    struct handshake_io *handshake_io = waiting;

    if (!handshake_io || munge_calls == MAX_MUNGE_CALLS)
        return;
    leave_queue(handshake_io);
    handshake_io->busy = true;
    munge_calls++;
    background_run(handshake_io->base, step_job, called_munge_cb, handshake_io);
}

static void called_munge_cb(void *arg)
{
    struct handshake_io *handshake_io = arg;

    handshake_io->busy = false;
    munge_calls--;
    conclude_step(handshake_io);
    call_munge_in_turn();
}

static void closed_cb(void *arg)
{
    struct handshake_io *handshake_io = arg;
    handshake_done_f done = handshake_io->done;

    arg = handshake_io->arg;
    handshake_io_cancel(handshake_io);
    done(
        &(struct auth_result){
            .step = HANDSHAKE_BROKEN,
            .reason = {"it hung up; is it rankrun that listens there?"}},
        arg);
}

static void received_cb(const struct message *message, void *arg)
{
    struct handshake_io *handshake_io = arg;

    if (handshake_io->busy || handshake_io->prev) {
        closed_cb(handshake_io);
        return;
    }
    message_copy(&handshake_io->received, message);
    if (handshake_may_block(&handshake_io->state, message)) {
        DL_APPEND(waiting, handshake_io);
        call_munge_in_turn();
    } else {
        step_job(handshake_io);
        conclude_step(handshake_io);
    }
}

static struct handshake_io *handshake_io_create(struct event_base *base,
                                                struct channel *channel,
                                                handshake_done_f done,
                                                void *arg)
{
    struct handshake_io *handshake_io = xcalloc(1, sizeof(*handshake_io));

    *handshake_io = (struct handshake_io){
        .base = base, .channel = channel, .done = done, .arg = arg};
    channel_set_handlers(channel, (struct channel_handlers){
                                      received_cb, closed_cb, handshake_io});
    return handshake_io;
}

static void copy_text(struct handshake_io *handshake_io, const char **text)
{
    if (*text)
        *text = strv_push(&handshake_io->texts, *text);
}

struct handshake_io *handshake_io_accept(struct event_base *base,
                                         struct channel *channel,
                                         const struct auth_policy *policy,
                                         handshake_done_f done, void *arg)
{
    struct handshake_io *handshake_io =
        handshake_io_create(base, channel, done, arg);
    int fd = channel_fd(channel);

    handshake_io->is_server = true;
    handshake_io->policy = *policy;
    copy_text(handshake_io, &handshake_io->policy.token);
    copy_text(handshake_io, &handshake_io->policy.only_run);
    copy_text(handshake_io, &handshake_io->policy.node);
    copy_text(handshake_io, &handshake_io->policy.step.label);
    copy_text(handshake_io, &handshake_io->policy.step.secret);
    handshake_io->state.is_own_user =
        (policy->method == AUTH_UID || policy->method == AUTH_KEY ||
         policy->method == AUTH_STEP) &&
        peer_is_own_user(fd);
    if (policy->method == AUTH_STEP && policy->step.origin_of)
        handshake_io->state.origin =
            policy->step.origin_of(fd, policy->step.arg);
    return handshake_io;
}

struct handshake_io *handshake_io_connect(struct event_base *base,
                                          struct channel *channel,
                                          const struct auth_client *client,
                                          handshake_done_f done, void *arg)
{
    struct handshake_io *handshake_io =
        handshake_io_create(base, channel, done, arg);

    handshake_io->client = *client;
    copy_text(handshake_io, &handshake_io->client.run);
    copy_text(handshake_io, &handshake_io->client.token);
    copy_text(handshake_io, &handshake_io->client.key);
    copy_text(handshake_io, &handshake_io->client.step);
    copy_text(handshake_io, &handshake_io->client.step_secret);
    handshake_begin(&handshake_io->state, &handshake_io->client);
    channel_send(channel, &handshake_io->state.reply);
    message_clear(&handshake_io->state.reply);
    return handshake_io;
}

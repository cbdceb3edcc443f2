#include "src/auth/handshake_io.h"

#include <stdlib.h>
#include <utlist.h>

#include "src/net/peer_uid.h"
#include "src/util/background.h"
#include "src/util/strv.h"
#include "src/util/xalloc.h"

/* munged itself has two threads by default, and a backlog of 256. */
#define MAX_MUNGE_CALLS 8

struct greeter {
    struct event_base *base;
    struct channel *channel;
    greeted_f done; /* NULL once cancelled */
    void *arg;
    struct greeter *prev, *next; /* prev is NULL unless it waits its turn */
    bool busy; /* all that follows belongs to a background thread */

    bool admits;
    struct gate gate;
    struct applicant applicant;
    struct strv texts; /* of those two, since the thread may outlive them */
    struct exchange exchange;
    struct message received;
};

static struct greeter *waiting;
static int munge_calls;

static void leave_queue(struct greeter *greeter)
{
    if (greeter->prev)
        DL_DELETE(waiting, greeter);
    greeter->prev = NULL;
}

static void greeter_free(struct greeter *greeter)
{
    leave_queue(greeter);
    exchange_clear(&greeter->exchange);
    message_clear(&greeter->received);
    strv_clear(&greeter->texts);
    free(greeter);
}

void greeter_cancel(struct greeter *greeter)
{
    if (greeter && greeter->busy)
        greeter->done = NULL;
    else if (greeter)
        greeter_free(greeter);
}

static void step_job(void *arg)
{
    struct greeter *greeter = arg;

    if (greeter->admits)
        handshake_admit(&greeter->exchange, &greeter->gate, &greeter->received);
    else
        handshake_apply(&greeter->exchange, &greeter->applicant,
                        &greeter->received);
    message_clear(&greeter->received);
}

static void conclude_step(struct greeter *greeter)
{
    struct exchange *exchange = &greeter->exchange;

    if (greeter->done && exchange->reply.type != MESSAGE_UNKNOWN)
        channel_send(greeter->channel, &exchange->reply);
    message_clear(&exchange->reply);
    if (greeter->done && exchange->outcome.step == HANDSHAKE_GOES_ON)
        return;
    if (greeter->done)
        greeter->done(&exchange->outcome, greeter->arg);
    greeter_free(greeter);
}

static void called_munge_cb(void *arg);

static void call_munge_in_turn(void)
{
    struct greeter *greeter = waiting;

    if (!greeter || munge_calls == MAX_MUNGE_CALLS)
        return;
    leave_queue(greeter);
    greeter->busy = true;
    munge_calls++;
    background_run(greeter->base, step_job, called_munge_cb, greeter);
}

static void called_munge_cb(void *arg)
{
    struct greeter *greeter = arg;

    greeter->busy = false;
    munge_calls--;
    conclude_step(greeter);
    call_munge_in_turn();
}

static void closed_cb(void *arg)
{
    struct greeter *greeter = arg;
    greeted_f done = greeter->done;

    arg = greeter->arg;
    greeter_cancel(greeter);
    done(
        &(struct outcome){
            .step = HANDSHAKE_BROKEN,
            .reason = {"it hung up; is it rankrun that listens there?"}},
        arg);
}

static void received_cb(const struct message *message, void *arg)
{
    struct greeter *greeter = arg;

    if (greeter->busy || greeter->prev) {
        closed_cb(greeter);
        return;
    }
    message_copy(&greeter->received, message);
    if (handshake_may_block(&greeter->exchange, message)) {
        DL_APPEND(waiting, greeter);
        call_munge_in_turn();
    } else {
        step_job(greeter);
        conclude_step(greeter);
    }
}

static struct greeter *greeter_create(struct event_base *base,
                                      struct channel *channel, greeted_f done,
                                      void *arg)
{
    struct greeter *greeter = xcalloc(1, sizeof(*greeter));

    *greeter = (struct greeter){
        .base = base, .channel = channel, .done = done, .arg = arg};
    channel_hand_over(
        channel, (struct channel_handlers){received_cb, closed_cb, greeter});
    return greeter;
}

static void own_text(struct greeter *greeter, const char **text)
{
    if (*text)
        *text = strv_push(&greeter->texts, *text);
}

struct greeter *greeter_admit(struct event_base *base, struct channel *channel,
                              const struct gate *gate, greeted_f done,
                              void *arg)
{
    struct greeter *greeter = greeter_create(base, channel, done, arg);
    int fd = channel_fd(channel);

    greeter->admits = true;
    greeter->gate = *gate;
    own_text(greeter, &greeter->gate.token);
    own_text(greeter, &greeter->gate.only_run);
    own_text(greeter, &greeter->gate.node);
    own_text(greeter, &greeter->gate.step.label);
    own_text(greeter, &greeter->gate.step.secret);
    greeter->exchange.is_own_user =
        (gate->rule == RULE_UID || gate->rule == RULE_KEY ||
         gate->rule == RULE_STEP) &&
        peer_is_own_user(fd);
    if (gate->rule == RULE_STEP && gate->step.origin_of)
        greeter->exchange.origin = gate->step.origin_of(fd, gate->step.arg);
    return greeter;
}

struct greeter *greeter_apply(struct event_base *base, struct channel *channel,
                              const struct applicant *applicant, greeted_f done,
                              void *arg)
{
    struct greeter *greeter = greeter_create(base, channel, done, arg);

    greeter->applicant = *applicant;
    own_text(greeter, &greeter->applicant.run);
    own_text(greeter, &greeter->applicant.token);
    own_text(greeter, &greeter->applicant.key);
    own_text(greeter, &greeter->applicant.step);
    own_text(greeter, &greeter->applicant.step_secret);
    handshake_begin(&greeter->exchange, &greeter->applicant);
    channel_send(channel, &greeter->exchange.reply);
    message_clear(&greeter->exchange.reply);
    return greeter;
}

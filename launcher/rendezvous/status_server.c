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

#define MAX_VISITORS 32
#define VISIT_PATIENCE_MS 30000

struct visitor {
    struct desk *desk;
    struct channel *channel;
    struct greeter *greeter;
    struct guest guest; /* until it has passed the gate */
    struct event *deadline;
    long ticket; /* the number of its question, or 0 */
    struct visitor *prev, *next;
};

struct desk {
    struct event_base *base;
    const struct setup *setup;
    bool (*ask)(const struct message *query, void *arg);
    void *arg;
    struct local_listener *beacon;
    struct door *door;
    struct gate gate;
    char *label;
    struct visitor *visitors; /* oldest first */
    int count;
    long asked, answered; /* answers come in the order of the questions */
};

static void dismiss(void *arg)
{
    struct visitor *visitor = arg;

    visitor->desk->count--;
    DL_DELETE(visitor->desk->visitors, visitor);
    lobby_leave(&visitor->guest);
    greeter_cancel(visitor->greeter);
    channel_destroy(visitor->channel);
    event_free(visitor->deadline);
    free(visitor);
}

static void deadline_cb(evutil_socket_t fd, short events, void *visitor)
{
    dismiss(visitor);
}

static void answer_alone(const struct visitor *visitor,
                         const struct query *query)
{
    const struct setup *setup = visitor->desk->setup;
    const struct plan *plan = setup->plan;
    char *where = plan_describe_coordinator(plan);
    char *note = xasprintf("%s is not in touch with the coordinator at %s",
                           setup->node, where);
    struct run_status status = {
        .identity = note,
        .run_id = plan_text(plan, OPT_RDZV_ID),
        .script = basename(plan->command.items[0]),
        .state = "connecting",
        .note = note,
        .min_nodes = plan->min_nodes,
        .max_nodes = plan->max_nodes,
        .age_ms = clock_now_ms() - setup->started_ms,
    };

    if (!query->run || text_equal(query->run, status.run_id))
        channel_send(visitor->channel,
                     &(struct message){.type = MESSAGE_RUN_STATUS,
                                       .run_status = status});
    channel_send(visitor->channel,
                 &(struct message){.type = MESSAGE_END_OF_STATUS});
    free(note);
    free(where);
}

static void received_cb(const struct message *message, void *arg)
{
    struct visitor *visitor = arg;
    struct desk *desk = visitor->desk;

    if (message->type != MESSAGE_QUERY || visitor->ticket)
        dismiss(visitor);
    else if (desk->ask(message, desk->arg))
        visitor->ticket = ++desk->asked;
    else
        answer_alone(visitor, &message->query);
}

void desk_relay(const struct message *message, void *arg)
{
    struct desk *desk = arg;
    struct visitor *visitor, *next;

    DL_FOREACH_SAFE (desk->visitors, visitor, next) {
        if (message && visitor->ticket == desk->answered + 1)
            channel_send(visitor->channel, message);
        else if (!message && visitor->ticket > desk->answered)
            dismiss(visitor);
    }
    if (!message)
        desk->answered = desk->asked;
    else if (message->type == MESSAGE_END_OF_STATUS)
        desk->answered++;
}

static struct visitor *receive(struct desk *desk, int fd)
{
    struct visitor *visitor = xcalloc(1, sizeof(*visitor));

    if (desk->count >= MAX_VISITORS)
        dismiss(desk->visitors);
    visitor->desk = desk;
    visitor->channel = channel_create(
        desk->base, fd,
        (struct channel_handlers){received_cb, dismiss, visitor});
    visitor->deadline = xcheck(evtimer_new(desk->base, deadline_cb, visitor));
    timer_start(visitor->deadline, VISIT_PATIENCE_MS);
    DL_APPEND(desk->visitors, visitor);
    desk->count++;
    return visitor;
}

static void own_user_cb(int fd, void *desk)
{
    receive(desk, fd);
}

static void handshake_cb(const struct outcome *outcome, void *arg)
{
    struct visitor *visitor = arg;

    visitor->greeter = NULL;
    lobby_leave(&visitor->guest);
    if (outcome->step == HANDSHAKE_DONE)
        channel_hand_over(visitor->channel, (struct channel_handlers){
                                                received_cb, dismiss, visitor});
    else
        dismiss(visitor);
}

static void greeted_cb(int fd, const unsigned char *greeting, void *arg)
{
    struct desk *desk = arg;

    if (!channel_is_greeting(greeting)) {
        close(fd);
        return;
    }

    struct visitor *visitor = receive(desk, fd);
    lobby_enter(&visitor->guest, dismiss, visitor);
    visitor->greeter = greeter_admit(desk->base, visitor->channel, &desk->gate,
                                     handshake_cb, visitor);
}

/* rankctl --job looks on the first node of each step. */
static void open_step_port(struct desk *desk)
{
    const struct plan *plan = desk->setup->plan;
    const struct slurm_job *job = &plan->enclosing_job;
    int ports[STEP_PORTS_MAX];
    struct error unused;

    if (desk->label || !job->id || job->node_id != 0 || plan->task != 0 ||
        plan->nested || (!desk->gate.munge && !desk->gate.token))
        return;
    desk->gate.only_run = desk->label = slurm_job_label(job);

    int count = step_ports_derive(
        desk->label, env_get(plan->around->env, STEP_PORTS_VARIABLE), ports,
        &unused);
    for (int i = 0; i < count && !desk->door; i++)
        desk->door = door_open(desk->base, DOOR_EVERYWHERE, ports[i],
                               &(struct door_handlers){greeted_cb, NULL, desk});
}

void desk_run_started(struct desk *desk)
{
    const struct plan *plan = desk->setup->plan;
    bool coordinator_answers = plan->all_nodes > 1 &&
                               desk->setup->serves_store &&
                               !plan_given(plan, OPT_MASTER_PORT) &&
                               !plan_given(plan, OPT_RDZV_ENDPOINT);

    if (!coordinator_answers)
        open_step_port(desk);
}

struct desk *desk_create(struct event_base *base, const struct setup *setup,
                         bool (*ask)(const struct message *query, void *arg),
                         void *arg)
{
    struct desk *desk = xcalloc(1, sizeof(*desk));

    *desk = (struct desk){.base = base,
                          .setup = setup,
                          .ask = ask,
                          .arg = arg,
                          .gate = setup->auth.gate};
    desk->gate.observers_only = true;
    desk->beacon = beacon_open(base, own_user_cb, desk);
    /* A step's own coordinator has the first pick of these ports. */
    if (setup->plan->meeting != MEET_SLURM)
        open_step_port(desk);
    return desk;
}

void desk_destroy(struct desk *desk)
{
    struct visitor *visitor, *next;

    DL_FOREACH_SAFE (desk->visitors, visitor, next)
        dismiss(visitor);
    local_listener_close(desk->beacon);
    door_close(desk->door);
    free(desk->label);
    free(desk);
}

#include "launcher/slurm/failed_start.h"

#include <event2/event.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "launcher/common/authentication.h"
#include "src/control/dialer.h"
#include "src/net/listener.h"
#include "src/net/pending_connections.h"
#include "src/slurm/lookup.h"
#include "src/util/clock.h"
#include "src/util/fd.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* Slurm starts a step's tasks together, but a container may take a while. */
#define LATE_TASKS_TIMEOUT_MS 10000
/* The coordinator has just answered, so if it no longer does, it has gone. */
#define AFTER_REFUSAL_TIMEOUT_MS 1500
#define ASK_SLURM_AFTER_MS 200

struct refused_connection {
    struct step_ending *ending;
    struct channel *channel;
    struct pending_connection pending;
    struct refused_connection *prev, *next;
};

/* The last thing that a launcher does in a step that cannot form. */
struct step_ending {
    const struct plan *plan;
    const char *reason;
    struct event_base *base;
    struct refused_connection *connections;

    /* These refuse tasks at the port where the coordinator would listen. */
    struct listener *listener;
    bool *has_connected; /* by task */
    int tasks_left;

    /* These reach the coordinator. Both are NULL once it has answered. */
    struct dialer *dialer;
    struct channel *channel;
    struct authentication auth;
};

static char *describe_failure(const struct task_failure *failure)
{
    return xasprintf(
        "task %d on %s could not start or was refused, so this step cannot "
        "form its run; the message of that task says why",
        failure->task, failure->node);
}

bool failed_tasks_add(struct failed_tasks *failed, const struct plan *plan,
                      const struct task_failure *failure)
{
    char id[16];

    snprintf(id, sizeof(id), "%d", failure->node_id);
    if (!strv_contains(&failed->nodes, id))
        strv_push(&failed->nodes, id);
    if (!plan->spans_step ||
        (int)failed->nodes.count <= plan->all_nodes - plan->min_nodes) {
        strv_pushf(&failed->gone, "%d", failure->task);
        return true;
    }
    if (!failed->reason)
        failed->reason = describe_failure(failure);
    return false;
}

void failed_tasks_clear(struct failed_tasks *failed)
{
    strv_clear(&failed->nodes);
    strv_clear(&failed->gone);
    free(failed->reason);
}

static void connection_destroy(void *arg)
{
    struct refused_connection *connection = arg;

    DL_DELETE(connection->ending->connections, connection);
    pending_connections_remove(&connection->pending);
    channel_destroy(connection->channel);
    free(connection);
}

static void note_connected(struct step_ending *ending, int task)
{
    if (task < 0 || task >= ending->plan->slurm.tasks ||
        ending->has_connected[task])
        return;
    ending->has_connected[task] = true;
    ending->tasks_left--;
}

/*
 * A task need not authenticate, since the reason is no secret and no run is
 * left.
 */
static void hello_cb(const struct message *message, void *arg)
{
    struct refused_connection *connection = arg;
    struct step_ending *ending = connection->ending;

    if (message->type == MESSAGE_HELLO &&
        streq(message->handshake.run, ending->plan->run_key)) {
        channel_send(connection->channel,
                     &(struct message){.type = MESSAGE_REFUSE,
                                       .refusal = {ending->reason, true}});
        note_connected(ending, message->handshake.task - 1);
    }
    connection_destroy(connection);
}

static void greeted_cb(int fd, const unsigned char *greeting, void *arg)
{
    struct step_ending *ending = arg;

    if (!channel_is_greeting(greeting)) {
        close(fd);
        return;
    }

    struct refused_connection *connection = xcalloc(1, sizeof(*connection));
    connection->ending = ending;
    connection->channel =
        channel_create(ending->base, fd,
                       (struct channel_handlers){.received = hello_cb,
                                                 .closed = connection_destroy,
                                                 .arg = connection});
    DL_APPEND(ending->connections, connection);
    pending_connections_add(&connection->pending, connection_destroy,
                            connection);
}

static void start_refusing(struct step_ending *ending)
{
    const struct plan *plan = ending->plan;

    fd_raise_limit();
    for (int i = 0; i < plan->port_count && !ending->listener; i++)
        ending->listener = listener_open(
            ending->base, LISTEN_ON_ALL, plan->ports[i],
            &(struct listener_handlers){.greeted = greeted_cb, .arg = ending});
}

static void stop_dialing(struct step_ending *ending)
{
    dialer_destroy(ending->dialer);
    channel_destroy(ending->channel);
    ending->dialer = NULL;
    ending->channel = NULL;
}

static void acknowledged_cb(const struct message *message, void *ending)
{
    stop_dialing(ending);
}

static void start_dialing(struct step_ending *ending);

/*
 * The coordinator has given up, and now waits for one more connection from each
 * task.
 */
static void closed_cb(void *ending)
{
    stop_dialing(ending);
    start_dialing(ending);
}

static struct task_failure own_failure(const struct plan *plan)
{
    return (struct task_failure){plan_node_name(plan), plan->slurm.task_id,
                                 MAX(plan->slurm_order, 0)};
}

static void connected_cb(const struct dial_success *success, void *arg)
{
    struct step_ending *ending = arg;

    stop_dialing(ending);
    ending->channel = success->channel;
    channel_admit(ending->channel,
                  (struct channel_handlers){.received = acknowledged_cb,
                                            .closed = closed_cb,
                                            .arg = ending});
    channel_send(ending->channel,
                 &(struct message){.type = MESSAGE_TASK_FAILURE,
                                   .task_failure = own_failure(ending->plan)});
}

static void dial_failed_cb(enum dial_failure failure, const char *reason,
                           void *ending)
{
    if (failure == DIAL_REFUSED)
        stop_dialing(ending);
}

static void start_dialing(struct step_ending *ending)
{
    const struct plan *plan = ending->plan;

    ending->dialer = dialer_create(
        ending->base, &ending->auth.client, plan->ports, plan->port_count,
        (struct dialer_handlers){.connected = connected_cb,
                                 .failed = dial_failed_cb,
                                 .arg = ending});
    for (size_t i = 0; i < plan->hosts.count; i++)
        dialer_add_host(ending->dialer, plan->hosts.items[i]);
}

/* This blocks the loop, which by now has nothing else to do. */
static void ask_slurm_cb(evutil_socket_t fd, short events, void *arg)
{
    struct step_ending *ending = arg;
    const char *node = ending->plan->first_node;
    char *address = node && ending->dialer ? slurm_node_address(node) : NULL;

    if (address)
        dialer_add_host(ending->dialer, address);
    free(address);
}

/*
 * Under c10d, every launcher opens the endpoint's port, since none knows
 * whether the endpoint is its host. The one whose own call arrives at its own
 * port is there, and stays until all tasks have called.
 */
static bool has_more_to_do(const struct step_ending *ending)
{
    return ending->dialer || ending->channel ||
           (ending->listener &&
            ending->has_connected[ending->plan->slurm.task_id] &&
            ending->tasks_left > 0);
}

static void run_until_done(struct step_ending *ending, int64_t timeout_ms)
{
    struct event *ask_slurm =
        xcheck(evtimer_new(ending->base, ask_slurm_cb, ending));
    struct refused_connection *connection, *next;

    timer_start(ask_slurm, ASK_SLURM_AFTER_MS);
    event_base_loopexit(
        ending->base,
        &(struct timeval){timeout_ms / 1000, timeout_ms % 1000 * 1000});
    while (has_more_to_do(ending) && !event_base_got_exit(ending->base))
        event_base_loop(ending->base, EVLOOP_ONCE);
    stop_dialing(ending);
    DL_FOREACH_SAFE (ending->connections, connection, next)
        connection_destroy(connection);
    listener_close(ending->listener);
    event_free(ask_slurm);
    event_base_free(ending->base);
    free(ending->has_connected);
    authentication_clear(&ending->auth);
}

static bool step_ending_init(struct step_ending *ending,
                             const struct plan *plan, const char *reason)
{
    const struct slurm_job *job = &plan->slurm;

    if (plan->action != ACTION_LAUNCH || plan_on(plan, OPT_DRY_RUN) ||
        !plan->spans_step || plan->rdzv_mode == RDZV_MODE_ALONE ||
        job->tasks < 2 || job->task_id >= job->tasks)
        return false;
    *ending = (struct step_ending){plan, reason, event_base_new(),
                                   .tasks_left = job->tasks};
    if (ending->base)
        ending->has_connected = xcalloc(job->tasks, sizeof(bool));
    return ending->base != NULL;
}

void failed_start_report(const struct plan *plan, enum failed_start how)
{
    struct task_failure failure = own_failure(plan);
    char *reason = describe_failure(&failure);
    struct step_ending ending;
    struct error unused;

    if (step_ending_init(&ending, plan, reason)) {
        if (plan->hosting != HOST_NEVER && how == FAILED_BEFORE_DIALING)
            start_refusing(&ending);
        authentication_choose_for_task(&ending.auth, plan, &unused);
        ending.auth.client.observer = true;
        if (plan->hosting == HOST_ALWAYS)
            note_connected(&ending, plan->slurm.task_id);
        else
            start_dialing(&ending);
        run_until_done(&ending, how == FAILED_BY_REFUSAL
                                    ? AFTER_REFUSAL_TIMEOUT_MS
                                    : LATE_TASKS_TIMEOUT_MS);
    }
    free(reason);
}

void failed_start_refuse_all(const struct plan *plan,
                             const struct failed_tasks *failed)
{
    struct step_ending ending;

    if (!step_ending_init(&ending, plan, failed->reason))
        return;
    for (size_t i = 0; i < failed->gone.count; i++)
        note_connected(&ending, (int)strtol(failed->gone.items[i], NULL, 10));
    start_refusing(&ending);
    note_connected(&ending, plan->slurm.task_id);
    run_until_done(&ending, LATE_TASKS_TIMEOUT_MS);
}

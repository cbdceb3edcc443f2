#include "launcher/slurm/parent_link.h"

#include <event2/event.h>
#include <stdlib.h>

#include "src/control/dialer.h"
#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"

/* A firewall may hide srun's host for good, and the run can do without it. */
#define LINK_TIMEOUT_MS 60000
#define VERDICT_TIMEOUT_MS 3000
/* The parent's own call to Slurm may take 10 s. */
#define REQUEST_TIMEOUT_MS 15000

struct parent_link {
    struct parent_address address;
    struct dialer *dialer;
    struct channel *channel;
    struct event *deadline;
    void (*signalled)(struct relayed_signal signal, void *arg);
    void *arg;

    /* Only parent_ask uses these. */
    const struct message *request;
    struct message answer;
    struct error problem;
};

bool parent_find(const struct plan *plan, struct parent_address *address)
{
    char *const *env = plan->process->env;
    const char *token = env_get(env, PARENT_TOKEN_VARIABLE);
    /* A batch script's own step has the script's variables, and its host. */
    const char *host =
        plan->slurm.in_step ? plan->slurm.launch_address : "127.0.0.1";

    if (!token || !host)
        return false;
    address->endpoint = endpoint_of_host(host);
    snprintf(address->token, sizeof(address->token), "%s", token);
    return parse_int(env_get(env, PARENT_PORT_VARIABLE), 1, MAX_PORT,
                     &address->endpoint.port);
}

static void hang_up(struct parent_link *link)
{
    dialer_destroy(link->dialer);
    channel_destroy(link->channel);
    link->dialer = NULL;
    link->channel = NULL;
    event_del(link->deadline);
}

static void give_up(struct parent_link *link, const char *problem)
{
    error_set(
        &link->problem, "the rankrun that called srun, at %s: %s",
        endpoint_label(link->address.endpoint.host, link->address.endpoint.port)
            .text,
        problem);
    log_debug("no connection to %s", link->problem.text);
    hang_up(link);
}

static void received_cb(const struct message *message, void *arg)
{
    struct parent_link *link = arg;

    if (message->type == MESSAGE_SIGNAL && link->signalled) {
        link->signalled(message->signal, link->arg);
    } else if (message->type == MESSAGE_JOB_ANSWER && link->request) {
        message_copy(&link->answer, message);
        hang_up(link);
    }
}

static void closed_cb(void *link)
{
    give_up(link, "it hung up");
}

static void connected_cb(const struct dial_success *success, void *arg)
{
    struct parent_link *link = arg;

    link->channel = success->channel;
    dialer_destroy(link->dialer);
    link->dialer = NULL;
    channel_admit(link->channel,
                  (struct channel_handlers){.received = received_cb,
                                            .closed = closed_cb,
                                            .arg = link});
    if (link->request)
        channel_send(link->channel, link->request);
    else
        event_del(link->deadline);
}

/* The parent listens before it calls srun, so to try again would not help. */
static void failed_cb(enum dial_failure failure, const char *reason, void *link)
{
    give_up(link, reason);
}

static void deadline_cb(evutil_socket_t fd, short events, void *link)
{
    give_up(link, "no answer; is a firewall in the way?");
}

static struct parent_link *dial(struct event_base *base,
                                const struct parent_address *address,
                                int64_t timeout_ms)
{
    struct parent_link *link = xcalloc(1, sizeof(*link));

    link->address = *address;
    link->deadline = xcheck(evtimer_new(base, deadline_cb, link));
    link->dialer = dialer_create(
        base,
        &(struct auth_client){.run = PARENT_RUN_KEY,
                              .token = link->address.token},
        &address->endpoint.port, 1,
        (struct dialer_handlers){
            .connected = connected_cb, .failed = failed_cb, .arg = link});
    dialer_add_host(link->dialer, address->endpoint.host);
    timer_start(link->deadline, timeout_ms);
    return link;
}

struct parent_link *
parent_link_create(struct event_base *base, const struct plan *plan,
                   void (*signalled)(struct relayed_signal signal, void *arg),
                   void *arg)
{
    struct parent_address address;

    if (!parent_find(plan, &address))
        return NULL;

    struct parent_link *link = dial(base, &address, LINK_TIMEOUT_MS);
    link->signalled = signalled;
    link->arg = arg;
    return link;
}

void parent_link_destroy(struct parent_link *link)
{
    if (!link)
        return;
    hang_up(link);
    event_free(link->deadline);
    message_clear(&link->answer);
    free(link);
}

bool parent_link_is_connected(const struct parent_link *link)
{
    return link && link->channel;
}

int parent_ask(const struct parent_address *address,
               const struct message *request, struct job_answer *answer,
               struct error *error)
{
    struct event_base *base = event_base_new();

    if (!base)
        return error_set(error, "the rankrun that called srun: %m");

    struct parent_link *link =
        dial(base, address,
             request->type == MESSAGE_STEP_RESULT ? VERDICT_TIMEOUT_MS
                                                  : REQUEST_TIMEOUT_MS);
    link->request = request;
    while (link->dialer || link->channel)
        event_base_loop(base, EVLOOP_ONCE);

    const char *problem = link->answer.type == MESSAGE_JOB_ANSWER
                              ? link->answer.job_answer.problem
                              : link->problem.text;
    int result = problem ? error_set(error, "%s", problem) : 0;
    if (result == 0 && answer)
        *answer = link->answer.job_answer;
    parent_link_destroy(link);
    event_base_free(base);
    return result;
}

static enum certainty certainty_of(const struct run_state *verdict)
{
    if (verdict->removed || verdict->placement.members == 0 ||
        (verdict->made_alone && verdict->cause.kind == CAUSE_NODE_LOST))
        return CERTAINTY_PRIVATE;
    return verdict->cause.kind == CAUSE_NONE && !verdict->signal
               ? CERTAINTY_CERTAIN
               : CERTAINTY_LIKELY;
}

/* This waits for the answer, or else srun's exit could overtake the verdict. */
void parent_send_verdict(const struct plan *plan,
                         const struct run_state *verdict)
{
    struct message message = {
        .type = MESSAGE_STEP_RESULT,
        .step_result = {verdict->cause.exit_code, MAX(verdict->attempt, 0),
                        certainty_of(verdict), plan->slurm.nodes}};
    struct parent_address address;
    struct error error;

    if (plan->slurm.local_id == 0 && parent_find(plan, &address) &&
        parent_ask(&address, &message, NULL, &error) < 0)
        log_warning("cannot tell the verdict to %s", error.text);
}

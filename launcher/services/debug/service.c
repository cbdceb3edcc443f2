/*
 * Under --hold, a worker that reaches breakpoint() waits here for rankctl
 * debug. pdb runs in the worker (_rankrun_probe/debugger.py), and this service
 * relays its input and output. No port is open until the first breakpoint.
 */
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "launcher/common/rankctl_command.h"
#include "launcher/services/debug/debug_port.h"
#include "launcher/services/service.h"
#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"

#define DEBUG_VARIABLE "RANKRUN_PROBE_DEBUG"
#define PLACE_MAX_BYTES 500
#define WRITE_MAX_BYTES 16384
#define SESSION_IS_OVER "the debugging session is over"

/*
 * A worker, or one of its children, at a breakpoint. The worker or rankctl may
 * hang up first, and the session lasts until both have.
 */
struct session {
    struct debugger *debugger;
    int rank;
    char *place;
    struct api_client *worker; /* NULL once it has gone on */
    bool worker_waits;         /* for the answer to its last call */
    bool is_over;              /* so its calls are refused */
    struct channel *user;      /* or NULL */
    struct event *deadline;
    struct session *prev, *next;
};

struct debugger {
    const struct service_context *context;
    struct debug_port *port;
    struct session *sessions; /* oldest first */
    bool is_stopping;
};

static bool is_open(const struct session *session)
{
    return session->worker && !session->is_over;
}

static void report(void *state)
{
    struct debugger *debugger = state;
    struct message message = {MESSAGE_BREAKPOINTS,
                              .breakpoints.attempt =
                                  debugger->context->run->attempt};
    int workers = debugger->context->node->plan->workers;
    int first_rank = debugger->context->run->placement.first_rank;
    const struct session *session;
    size_t count = 0;

    if (!debugger->port)
        return;

    int *ranks = xcalloc(workers + 1, sizeof(int));
    for (int rank = first_rank; rank < first_rank + workers; rank++) {
        DL_FOREACH (debugger->sessions, session)
            if (session->rank == rank && is_open(session))
                break;
        if (session)
            ranks[count++] = rank;
    }
    message.breakpoints.ranks = (struct int_list){ranks, count};
    debug_port_describe(debugger->port, &message.breakpoints);
    service_send(debugger->context, &message);
    free(ranks);
}

static void tell_user(const struct session *session, struct debug_message body)
{
    if (session->user)
        channel_send(session->user,
                     &(struct message){MESSAGE_DEBUG, .debug = body});
}

static void close_prompt(const struct session *session, const char *reason)
{
    if (session->user && !session->is_over)
        channel_send(
            session->user,
            &(struct message){MESSAGE_REFUSE, .refusal.reason = reason});
}

static void session_destroy(struct session *session)
{
    DL_DELETE(session->debugger->sessions, session);
    channel_destroy(session->user);
    event_free(session->deadline);
    free(session->place);
    free(session);
}

/*
 * Lets the worker go on. The hang limits then apply again, even if pdb is still
 * busy with a command.
 */
static void release_worker(struct session *session)
{
    if (session->worker)
        api_client_shut_down(session->worker);
    session->worker_waits = false;
    session->is_over = true;
    event_del(session->deadline);
}

static void deadline_cb(evutil_socket_t fd, short events, void *arg)
{
    struct session *session = arg;
    const struct plan *plan = session->debugger->context->node->plan;

    log_warning("nobody has debugged rank %d within %s (--hold), so it goes on "
                "and ignores breakpoint() from now on%s",
                session->rank, duration_label(plan_number(plan, OPT_HOLD)).text,
                log_time().text);
    release_worker(session);
    report(session->debugger);
}

static void user_left_cb(void *arg)
{
    struct session *session = arg;
    struct debugger *debugger = session->debugger;

    channel_destroy(session->user);
    session->user = NULL;
    release_worker(session);
    if (!session->worker)
        session_destroy(session);
    report(debugger);
}

static void user_typed_cb(const struct message *message, void *arg)
{
    struct session *session = arg;
    const char *line =
        message->type == MESSAGE_DEBUG ? message->debug.text : NULL;

    if (!line || !session->worker || !session->worker_waits)
        return;
    session->worker_waits = false;
    api_client_answer(session->worker, 0, line, strlen(line));
}

static void attach(struct session *session, struct channel *user)
{
    char *greeting = xasprintf(
        "rank %d on %s is at %s. rankrun's hang limits are paused, but the "
        "other ranks' collective timeouts are not. Type c, q or Ctrl-D to let "
        "the job go on.",
        session->rank, session->debugger->context->node->name, session->place);

    event_del(session->deadline);
    session->user = user;
    channel_admit(
        user, (struct channel_handlers){user_typed_cb, user_left_cb, session});
    channel_send(user,
                 &(struct message){MESSAGE_NOTICE, .notice.text = greeting});
    session->worker_waits = false;
    api_client_answer(session->worker, 0, "", 0);
    free(greeting);
}

static void requested_cb(struct channel *user, int rank, void *arg)
{
    struct debugger *debugger = arg;
    const char *reason = "it is not at a breakpoint";
    struct session *session;

    DL_FOREACH (debugger->sessions, session) {
        if (session->rank != rank || !is_open(session))
            continue;
        if (!session->user) {
            attach(session, user);
            return;
        }
        reason = "another rankctl debug is attached to it";
    }
    channel_send(user,
                 &(struct message){MESSAGE_REFUSE, .refusal.reason = reason});
    channel_destroy(user);
}

static struct session *find_session(const struct debugger *debugger,
                                    const struct api_client *worker)
{
    struct session *session;

    DL_SEARCH_SCALAR(debugger->sessions, session, worker, worker);
    return session;
}

static void handle_breakpoint(void *state, const struct api_call *call)
{
    struct debugger *debugger = state;
    const struct service_context *context = debugger->context;
    int64_t hold_ms = plan_number(context->node->plan, OPT_HOLD);

    if (debugger->is_stopping || find_session(debugger, call->caller)) {
        api_client_refuse(call->caller, SESSION_IS_OVER);
        return;
    }
    if (!debugger->port)
        debugger->port = debug_port_open(context->base, context->node,
                                         requested_cb, debugger);

    struct session *session = xcalloc(1, sizeof(*session));
    *session = (struct session){
        .debugger = debugger,
        .rank = context->run->placement.first_rank + call->worker,
        .place = xstrndup(call->body, MIN(call->length, PLACE_MAX_BYTES)),
        .worker = call->caller,
        .worker_waits = true,
        .deadline = xcheck(evtimer_new(context->base, deadline_cb, session))};
    timer_start(session->deadline, hold_ms);
    DL_APPEND(debugger->sessions, session);
    report(debugger);

    char *advice = advise_debug(context->node->plan, session->rank);
    log_error("rank %d waits at %s for up to %s (--hold); for a pdb prompt, %s",
              session->rank, session->place, duration_label(hold_ms).text,
              advice);
    free(advice);
}

/* Returns the caller's session, or refuses the call if no user is attached. */
static struct session *attached_session(const struct debugger *debugger,
                                        const struct api_call *call)
{
    struct session *session = find_session(debugger, call->caller);

    if (session && session->user && !session->is_over)
        return session;
    api_client_refuse(call->caller, SESSION_IS_OVER);
    return NULL;
}

static void handle_write(void *state, const struct api_call *call)
{
    const struct session *session = attached_session(state, call);

    if (!session)
        return;

    char *text = xstrndup(call->body, MIN(call->length, WRITE_MAX_BYTES));
    tell_user(session, (struct debug_message){.text = text});
    api_client_answer(call->caller, 0, "", 0);
    free(text);
}

static void handle_read(void *state, const struct api_call *call)
{
    struct session *session = attached_session(state, call);

    if (!session)
        return;
    session->worker_waits = true;
    tell_user(session, (struct debug_message){.wants_line = true});
}

static void handle_continue(void *state, const struct api_call *call)
{
    struct session *session = find_session(state, call->caller);

    if (!session || session->is_over)
        return;
    session->is_over = true;
    tell_user(session, (struct debug_message){.has_ended = true});
}

static void on_hang_up(void *state, struct api_client *caller)
{
    struct session *session = find_session(state, caller);

    if (!session)
        return;
    session->worker = NULL;
    close_prompt(session, "its process has ended");
    if (!session->user)
        session_destroy(session);
    report(state);
}

/* A worker in pdb could not save its work. */
static void release_all(void *state)
{
    struct debugger *debugger = state;
    struct session *session;

    debugger->is_stopping = true;
    DL_FOREACH (debugger->sessions, session) {
        close_prompt(session, "the workers have been told to save or to stop");
        release_worker(session);
    }
    report(debugger);
}

static void amend_worker(void *state, int worker, struct spawn *spawn)
{
    env_set(&spawn->env, DEBUG_VARIABLE, "1");
}

static void *create(const struct service_context *context)
{
    if (!plan_number(context->node->plan, OPT_HOLD))
        return NULL;

    struct debugger *debugger = xcalloc(1, sizeof(*debugger));
    debugger->context = context;
    return debugger;
}

static void destroy(void *state)
{
    struct debugger *debugger = state;
    struct session *session, *next;

    DL_FOREACH_SAFE (debugger->sessions, session, next)
        session_destroy(session);
    debug_port_close(debugger->port);
    free(debugger);
}

static const struct call_route calls[] = {
    {CALL_BREAKPOINT, handle_breakpoint},
    {CALL_DEBUG_WRITE, handle_write},
    {CALL_DEBUG_READ, handle_read},
    {CALL_DEBUG_CONTINUE, handle_continue},
    {0},
};

const struct service debug_service = {
    .calls = calls,
    .create = create,
    .destroy = destroy,
    .amend_worker = amend_worker,
    .on_stop = release_all,
    .on_checkpoint_signal = release_all,
    .on_hang_up = on_hang_up,
    .on_reconnect = report,
};

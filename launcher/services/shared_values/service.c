/*
 * Gives all workers of an attempt the same value for a name: a free port for
 * ${rankrun.free_port} or JAX, or the time in the name of Hydra's folder. An
 * allgather would not do, because not every rank may ask, and nodes may have
 * different commands.
 *
 * Rank 0's launcher chooses each value when it first hears the name, and keeps
 * it for the attempt, so a new coordinator changes nothing. The other launchers
 * ask it once for all their workers.
 */
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "launcher/services/service.h"
#include "src/config/argument_values.h"
#include "src/net/free_port.h"
#include "src/util/clock.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* A question is lost if either launcher is between two connections. */
#define ASK_INTERVAL_MS 1000
#define PORT_TRIES 4
#define MAX_VALUES 1024
#define CALL_BODY_MAX_BYTES 4096

struct value_request {
    bool is_made;
    struct api_client *caller; /* while it waits; else NULL */
};

struct shared_value {
    char *name;
    int occurrence;
    bool is_known;
    char *text; /* as in a shared_value_message */
    struct shared_value *next;
    struct value_request requests[]; /* by worker */
};

struct shared_values {
    const struct service_context *context;
    int workers;
    struct shared_value *values;
    int count;
    struct shared_value *argument_port; /* NULL unless the command names it */
    struct event *ask_timer;
};

static bool chooses_values(const struct shared_values *shared)
{
    return shared->context->run->placement.index == 0;
}

static bool is_given_out(const struct shared_values *shared, const char *text)
{
    const struct shared_value *value;

    LL_FOREACH (shared->values, value)
        if (streq(value->text, text))
            return true;
    return false;
}

/* A port that we have given out seems free until its worker binds it. */
static char *choose_port(const struct shared_values *shared)
{
    for (int i = 0; i < PORT_TRIES; i++) {
        union address any = {.any.sa_family = AF_INET};
        int port = free_port_find(&any);
        char *text = port ? xasprintf("%d", port) : NULL;

        if (text && !is_given_out(shared, text))
            return text;
        free(text);
    }
    return NULL;
}

static void send_question(struct shared_values *shared,
                          const struct shared_value *value)
{
    service_send(shared->context,
                 &(struct message){
                     MESSAGE_VALUE_QUESTION,
                     .shared_value = {.attempt = shared->context->run->attempt,
                                      .name = value->name,
                                      .occurrence = value->occurrence,
                                      .text = value->text}});
    if (!evtimer_pending(shared->ask_timer, NULL))
        timer_start(shared->ask_timer, ASK_INTERVAL_MS);
}

static void ask_again_cb(evutil_socket_t fd, short events, void *arg)
{
    struct shared_values *shared = arg;
    const struct shared_value *value;

    LL_FOREACH (shared->values, value)
        if (!value->is_known)
            send_question(shared, value);
}

static struct shared_value *find_value(const struct shared_values *shared,
                                       const char *name, int occurrence)
{
    struct shared_value *value = shared->values;

    while (value &&
           (value->occurrence != occurrence || !streq(value->name, name)))
        value = value->next;
    return value;
}

/* Chooses a new value, or asks for it. Returns NULL if there are too many. */
static struct shared_value *get_value(struct shared_values *shared,
                                      const char *name, int occurrence,
                                      const char *proposal)
{
    struct shared_value *value = find_value(shared, name, occurrence);

    if (value || shared->count == MAX_VALUES)
        return value;
    value =
        xcalloc(1, sizeof(*value) + shared->workers * sizeof(*value->requests));
    value->name = xstrdup(name);
    value->occurrence = occurrence;
    value->text = xstrdup(proposal);
    value->is_known = chooses_values(shared);
    if (value->is_known && !value->text)
        value->text = choose_port(shared);
    LL_PREPEND(shared->values, value);
    shared->count++;
    if (!value->is_known)
        send_question(shared, value);
    return value;
}

static void answer_caller(struct api_client *caller, const char *text)
{
    if (text)
        api_client_answer(caller, 0, text, strlen(text));
    else
        api_client_refuse(caller, "rank 0's launcher has no value to give");
}

static int count_requests(const struct shared_values *shared, const char *name,
                          int worker)
{
    const struct shared_value *value;
    int count = 0;

    LL_FOREACH (shared->values, value)
        count += value->requests[worker].is_made && streq(value->name, name);
    return count;
}

static void handle_call(void *state, const struct api_call *call)
{
    struct shared_values *shared = state;

    if (call->length > CALL_BODY_MAX_BYTES) {
        answer_caller(call->caller, NULL);
        return;
    }

    char *name = xstrndup(call->body, call->length);
    size_t start = MIN(strlen(name) + 1, call->length);
    char *proposal = call->kind == CALL_SHARED_TEXT
                         ? xstrndup(call->body + start, call->length - start)
                         : NULL;
    /* Messages carry only UTF-8, and the name must come back unchanged. */
    char *valid_name = str_utf8(name);
    struct shared_value *value =
        get_value(shared, valid_name,
                  count_requests(shared, valid_name, call->worker), proposal);

    if (value)
        value->requests[call->worker] =
            (struct value_request){true, value->is_known ? NULL : call->caller};
    if (!value || value->is_known)
        answer_caller(call->caller, value ? value->text : NULL);
    free(valid_name);
    free(proposal);
    free(name);
}

static void check_argument_port(const struct shared_values *shared)
{
    const struct service_context *context = shared->context;
    struct cause cause = cause_of_run(
        CAUSE_EXIT, context->node->name,
        "rank 0's host has no port to give as ${" FREE_PORT_ARGUMENT "}", 0);

    cause.final = false;
    if (shared->argument_port->is_known && !shared->argument_port->text)
        service_fail(context, &cause);
}

static void handle_question(struct shared_values *shared,
                            struct message message)
{
    struct shared_value_message *body = &message.shared_value;
    const struct shared_value *value =
        get_value(shared, body->name, body->occurrence, body->text);

    message.type = MESSAGE_VALUE_ANSWER;
    body->text = value ? value->text : NULL;
    service_send(shared->context, &message);
}

static void handle_answer(struct shared_values *shared,
                          const struct shared_value_message *answer)
{
    const struct service_links *links = &shared->context->links;
    struct shared_value *value =
        find_value(shared, answer->name, answer->occurrence);

    if (!value || value->is_known)
        return;
    free(value->text);
    value->text = xstrdup(answer->text);
    value->is_known = true;
    for (int i = 0; i < shared->workers; i++) {
        if (value->requests[i].caller)
            answer_caller(value->requests[i].caller, value->text);
        value->requests[i].caller = NULL;
    }
    if (value == shared->argument_port) {
        check_argument_port(shared);
        links->ready(links->arg);
    }
}

static void on_message(void *state, const struct message *message)
{
    struct shared_values *shared = state;

    if (message->shared_value.attempt != shared->context->run->attempt)
        return;
    if (message->type == MESSAGE_VALUE_ANSWER)
        handle_answer(shared, &message->shared_value);
    else if (chooses_values(shared))
        handle_question(shared, *message);
}

static void on_hang_up(void *state, struct api_client *caller)
{
    struct shared_values *shared = state;
    struct shared_value *value;

    LL_FOREACH (shared->values, value)
        for (int i = 0; i < shared->workers && !value->is_known; i++)
            if (value->requests[i].caller == caller)
                value->requests[i].caller = NULL;
}

static bool delays_start(const void *state)
{
    const struct shared_value *port =
        ((const struct shared_values *)state)->argument_port;

    return port && !port->text;
}

static void add_argument_values(const void *state, struct strv *values)
{
    const struct shared_value *port =
        ((const struct shared_values *)state)->argument_port;

    if (port)
        env_set(values, FREE_PORT_ARGUMENT, "%s", port->text);
}

static void *create(const struct service_context *context)
{
    struct shared_values *shared = xcalloc(1, sizeof(*shared));

    shared->context = context;
    shared->workers = context->node->plan->workers;
    shared->ask_timer =
        xcheck(evtimer_new(context->base, ask_again_cb, shared));
    if (context->node->plan->names_free_port) {
        shared->argument_port = get_value(shared, FREE_PORT_ARGUMENT, 0, NULL);
        check_argument_port(shared);
    }
    return shared;
}

static void destroy(void *state)
{
    struct shared_values *shared = state;
    struct shared_value *value, *next;

    LL_FOREACH_SAFE (shared->values, value, next) {
        free(value->text);
        free(value->name);
        free(value);
    }
    event_free(shared->ask_timer);
    free(shared);
}

static const struct call_route calls[] = {
    {CALL_SHARED_PORT, handle_call},
    {CALL_SHARED_TEXT, handle_call},
    {0},
};

const struct service shared_values_service = {
    .messages =
        MESSAGE_BIT(MESSAGE_VALUE_QUESTION) | MESSAGE_BIT(MESSAGE_VALUE_ANSWER),
    .calls = calls,
    .create = create,
    .destroy = destroy,
    .delays_start = delays_start,
    .add_argument_values = add_argument_values,
    .on_hang_up = on_hang_up,
    .on_message = on_message,
};

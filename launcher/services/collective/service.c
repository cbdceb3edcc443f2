/*
 * Serves the rank, barrier, allgather and broadcast calls of rankctl,
 * librankrun and the Python module.
 */
#include <arpa/inet.h>
#include <stdlib.h>
#include <utlist.h>

#include "launcher/services/collective/allgather_service.h"
#include "src/util/xalloc.h"

/* A call still counts if its caller hangs up, so a waiter may outlive it. */
struct collective_waiter {
    struct api_client *caller; /* NULL once it has hung up */
    struct collective_waiter *prev, *next;
};

struct collective {
    const struct service_context *context;
    struct allgather_service *allgather;
    struct collective_waiter *waiters;
};

static void answer_cb(const struct allgather_answer *answer, void *arg)
{
    struct collective *collective = arg;
    struct collective_waiter *waiter = answer->caller;

    if (waiter->caller && answer->problem)
        api_client_refuse(waiter->caller, "%s", answer->problem);
    else if (waiter->caller)
        api_client_answer(waiter->caller,
                          collective->context->run->placement.world_size,
                          answer->result->data, answer->result->size);
    DL_DELETE(collective->waiters, waiter);
    free(waiter);
}

static void *create(const struct service_context *context)
{
    struct collective *collective = xcalloc(1, sizeof(*collective));

    collective->context = context;
    collective->allgather =
        allgather_service_create(context, "user", answer_cb, collective);
    return collective;
}

static void destroy(void *state)
{
    struct collective *collective = state;
    struct collective_waiter *waiter, *next;

    allgather_service_destroy(collective->allgather);
    DL_FOREACH_SAFE (collective->waiters, waiter, next)
        free(waiter);
    free(collective);
}

static void enter(struct collective *collective, const struct api_call *call,
                  const char *label, const char *name, struct bytes bytes)
{
    struct collective_waiter *waiter = xcalloc(1, sizeof(*waiter));

    waiter->caller = call->caller;
    DL_APPEND(collective->waiters, waiter);
    api_client_set_waiting(call->caller, label);
    allgather_service_call(collective->allgather, call->worker, name, bytes,
                           waiter);
}

static void enter_allgather(struct collective *collective,
                            const struct api_call *call)
{
    uint32_t length = htonl(call->length);
    struct bytes bytes = {0};

    bytes_append(&bytes, &length, sizeof(length));
    bytes_append(&bytes, call->body, call->length);
    enter(collective, call, "allgather", "allgather", bytes);
}

static void enter_broadcast(struct collective *collective,
                            const struct api_call *call)
{
    const struct placement *placement = &collective->context->run->placement;
    struct bytes bytes = {0};

    if (call->number < 0 || call->number >= placement->world_size) {
        api_client_refuse(call->caller,
                          "the root is %lld, but the ranks are 0 to %d",
                          (long long)call->number, placement->world_size - 1);
        return;
    }
    if (call->number == placement->first_rank + call->worker)
        bytes_append(&bytes, call->body, call->length);

    char *name = xasprintf("broadcast from rank %d", (int)call->number);
    enter(collective, call, "broadcast", name, bytes);
    free(name);
}

static void handle_rank(void *state, const struct api_call *call)
{
    const struct collective *collective = state;

    api_client_answer(
        call->caller,
        collective->context->run->placement.first_rank + call->worker, NULL, 0);
}

static void handle_world_size(void *state, const struct api_call *call)
{
    const struct collective *collective = state;

    api_client_answer(call->caller,
                      collective->context->run->placement.world_size, NULL, 0);
}

static void handle_collective(void *state, const struct api_call *call)
{
    struct collective *collective = state;
    const char *option =
        plan_independent_option(collective->context->node->plan);

    /* Independent workers make different calls, so the wait would not end. */
    if (option)
        api_client_refuse(call->caller,
                          "with --%s, the ranks are no group "
                          "and cannot wait for each other",
                          option);
    else if (call->kind == CALL_ALL_GATHER)
        enter_allgather(collective, call);
    else if (call->kind == CALL_BROADCAST)
        enter_broadcast(collective, call);
    else
        enter(collective, call, "barrier", "barrier", (struct bytes){0});
}

static void on_hang_up(void *state, struct api_client *caller)
{
    struct collective_waiter *waiter;

    DL_FOREACH (((struct collective *)state)->waiters, waiter)
        if (waiter->caller == caller)
            waiter->caller = NULL;
}

static void on_worker_exited(void *state, int worker, int status)
{
    allgather_service_worker_exited(((struct collective *)state)->allgather,
                                    worker, status);
}

static void on_message(void *state, const struct message *message)
{
    allgather_service_receive(((struct collective *)state)->allgather, message);
}

static void on_reconnect(void *state)
{
    allgather_service_reconnected(((struct collective *)state)->allgather);
}

static const struct call_route calls[] = {
    {CALL_RANK, handle_rank},
    {CALL_WORLD_SIZE, handle_world_size},
    {CALL_BARRIER, handle_collective},
    {CALL_ALL_GATHER, handle_collective},
    {CALL_BROADCAST, handle_collective},
    {0},
};

const struct service collective_service = {
    .messages = MESSAGE_BIT(MESSAGE_COLLECTIVE),
    .calls = calls,
    .create = create,
    .destroy = destroy,
    .on_worker_exited = on_worker_exited,
    .on_hang_up = on_hang_up,
    .on_message = on_message,
    .on_reconnect = on_reconnect,
};

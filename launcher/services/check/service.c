/*
 * --check. The worker is this same program (see launcher/check_worker). Rank 0
 * names the bad nodes, and this file passes them on and fails the run for them.
 */
#include <stdlib.h>
#include <string.h>

#include "launcher/check_worker/main.h"
#include "launcher/common/command.h"
#include "launcher/services/service.h"
#include "src/slurm/hostlist.h"
#include "src/util/xalloc.h"

struct check {
    const struct service_context *context;
    struct strv bad_nodes;
};

static void amend_worker(void *state, int worker, struct spawn *spawn)
{
    const struct service_context *context = ((struct check *)state)->context;
    const struct plan *plan = context->node->plan;
    const char *address = context->run->placement.own_address;
    const char *command = plan_health_command(plan);

    strv_clear(&spawn->argv);
    strv_push(&spawn->argv, command_own_worker());
    strv_push(&spawn->argv, CHECK_WORKER_ARGUMENT);
    strv_push(&spawn->argv, context->node->name);
    strv_push(&spawn->argv, address ? address : "127.0.0.1");
    strv_push(&spawn->argv, context->node->program);
    strv_push(&spawn->argv, command ? command : "");
    strv_pushf(&spawn->argv, "%lld",
               (long long)plan_number(plan, OPT_HEALTH_TIMEOUT));
    strv_take(&spawn->argv, plan->rdzv_mode == RDZV_MODE_SLURM
                                ? hostlist_fold(&plan->slurm.node_names)
                                : xstrdup(""));
}

static void handle_bad_node(void *state, const struct api_call *call)
{
    struct check *check = state;
    size_t name_length = strnlen(call->body, call->length);

    if (name_length == call->length || call->number <= NODE_FAULT_NONE ||
        call->number >= NODE_FAULT_COUNT)
        return;

    char *reason =
        xstrndup(call->body + name_length + 1,
                 MIN(call->length - name_length - 1, FINDING_MAX_BYTES));
    struct bad_node entry = {strv_push(&check->bad_nodes, call->body),
                             (int)call->number, reason, NODE_ENDED_RUN,
                             check->context->run->attempt};
    service_send(check->context, &(struct message){MESSAGE_BAD_NODES,
                                                   .bad_nodes = {{&entry, 1}}});
    free(reason);
}

static void on_worker_exited(void *state, int worker, int status)
{
    const struct check *check = state;
    const struct strv *bad = &check->bad_nodes;

    if (bad->count == 0)
        return;

    char *nodes = hostlist_fold(bad);
    char *message = xasprintf("--check has found %zu bad node%s: %.1000s",
                              bad->count, str_plural((long)bad->count), nodes);
    struct cause cause =
        cause_of_run(CAUSE_UNHEALTHY, bad->items[0], message, 0);
    service_fail(check->context, &cause);
    free(message);
    free(nodes);
}

static void describe_job(const struct plan *plan, struct join *join)
{
    if (plan_on(plan, OPT_CHECK))
        service_add_job_option(
            join, (struct job_option){.flag = "--check", .value = "given"});
}

static void *create(const struct service_context *context)
{
    if (!plan_on(context->node->plan, OPT_CHECK))
        return NULL;

    struct check *check = xcalloc(1, sizeof(*check));
    check->context = context;
    return check;
}

static void destroy(void *state)
{
    strv_clear(&((struct check *)state)->bad_nodes);
    free(state);
}

static const struct call_route calls[] = {
    {CALL_BAD_NODE, handle_bad_node},
    {0},
};

const struct service check_service = {
    .calls = calls,
    .describe_job = describe_job,
    .create = create,
    .destroy = destroy,
    .amend_worker = amend_worker,
    .on_worker_exited = on_worker_exited,
};

#include "launcher/rendezvous/join_request.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/common/health_monitor.h"
#include "launcher/common/shared_output.h"
#include "launcher/common/worker_gpus.h"
#include "launcher/services/services.h"
#include "src/net/endpoint.h"
#include "src/slurm/hostlist.h"
#include "src/util/random.h"
#include "src/util/xalloc.h"

#define ID_SIZE 33
#define LAST_CALL_MS 30000
#define SHORT_TIMEOUT_MS 30000
#define SCRIPT_MAX_BYTES 200
/* These two keep a join within the size of one message. */
#define LIST_MAX_BYTES 32768
#define MAX_ADDRESSES 1024

/* Sorted as text, these keys put the nodes in order. */
static char *node_key(const struct plan *plan, const char *id)
{
    const struct slurm_job *job = &plan->slurm;
    const char *name = plan_text(plan, OPT_LOCAL_ADDR);

    if (plan->node_rank >= 0)
        return xasprintf("%08d", plan->node_rank);
    /* Steps are ordered by their first nodes, as their ids depend on timing. */
    if (plan->slurm_order >= 0 || plan->tasks > 1)
        return xasprintf("%s %s.%s %08d",
                         job->node_names.count ? job->node_names.items[0] : "",
                         job->id, job->step_id ? job->step_id : "",
                         plan->slurm_order >= 0 ? plan->slurm_order
                                                : job->node_id);
    return xasprintf("%s %010d %s", name ? name : plan->process->hostname,
                     getpid(), id);
}

static const char *advertised_address(const struct node_context *node,
                                      struct strv *texts)
{
    const char *name = plan_text(node->plan, OPT_LOCAL_ADDR);

    if (name)
        return strv_push(texts, endpoint_of_host(name).host);
    if (*node->interface.name)
        return strv_push(texts, address_label(&node->interface.address).text);
    return NULL;
}

static const char *if_short(struct strv *texts, char *list)
{
    return strlen(strv_take(texts, list)) <= LIST_MAX_BYTES ? list : NULL;
}

static int64_t short_timeout_ms(const struct plan *plan)
{
    const struct setting *timeout = &plan->settings[OPT_NODE_TIMEOUT];

    return plan_tolerates_node_loss(plan) && timeout->origin == ORIGIN_DEFAULT
               ? SHORT_TIMEOUT_MS
               : timeout->number;
}

void join_request_build(const struct node_context *node,
                        struct message *message)
{
    const struct plan *plan = node->plan;
    bool names_nodes =
        plan->rdzv_mode == RDZV_MODE_SLURM && plan->hosting == HOST_ALWAYS;
    struct strv strings = {0}, addresses = {0}, gpu_names = {0};
    struct strv *texts = &strings;
    char id[ID_SIZE];

    random_hex(id, sizeof(id));
    if (plan->rdzv_mode != RDZV_MODE_ALONE)
        interface_list_addresses(&addresses);

    char *output = output_identify(plan);
    struct join join = {
        .output = output,
        .warnings = str_list_of(&plan->warnings),
        .wants_node_list =
            plan_text(plan, OPT_REPORT) || plan_text(plan, OPT_LOG_DIR),
        .hold_ms = plan_number(plan, OPT_HOLD),
        .checkpoint_ms = plan->checkpoint.notice_ms,
        .shutdown_ms = plan_number(plan, OPT_SHUTDOWN_TIMEOUT),
        .id = id,
        .node = node->name,
        .node_key = strv_take(texts, node_key(plan, id)),
        .run_id = plan_text(plan, OPT_RDZV_ID),
        .role = plan_text(plan, OPT_ROLE),
        .script = strv_take(texts, xstrndup(basename(plan->command.items[0]),
                                            SCRIPT_MAX_BYTES)),
        .node_list =
            names_nodes
                ? if_short(texts, hostlist_fold(&plan->slurm.node_names))
                : NULL,
        .addresses = str_list_of(&addresses),
        .advertised = advertised_address(node, texts),
        .node_rank = plan->node_rank,
        .task = plan->task,
        .tasks = plan->tasks,
        .rank_order = plan->slurm.is_arbitrary && plan->spans_step &&
                              !plan_given(plan, OPT_NODE_RANK)
                          ? plan->slurm.task_id + 1
                          : 0,
        .workers = plan->workers,
        .gpus = worker_gpus_request(plan, &gpu_names),
        .min_nodes = plan->min_nodes,
        .max_nodes = plan->max_nodes,
        .max_restarts = (int)plan_number(plan, OPT_MAX_RESTARTS),
        .join_timeout_ms = plan_number(plan, OPT_JOIN_TIMEOUT),
        .last_call_ms = plan->rdzv.last_call_ms == RDZV_UNSET
                            ? LAST_CALL_MS
                            : plan->rdzv.last_call_ms,
        .node_timeout_ms = plan_number(plan, OPT_NODE_TIMEOUT),
        .short_timeout_ms = short_timeout_ms(plan),
        .restart_backoff_ms = plan_number(plan, OPT_RESTART_BACKOFF),
        .in_slurm_step = plan->rdzv_mode == RDZV_MODE_SLURM,
        .spares = plan->spares,
        .independent_workers = plan_has_independent_workers(plan),
        .default_id = plan->settings[OPT_RDZV_ID].origin == ORIGIN_DEFAULT,
    };
    join.addresses.count = MIN(join.addresses.count, MAX_ADDRESSES);
    join.wants_bad_nodes = join.wants_node_list || plan_on(plan, OPT_REQUEUE) ||
                           plan_on(plan, OPT_SYSLOG);
    health_describe_checks(plan, &join);
    services_describe_job(plan, &join);
    message_copy(message, &(struct message){MESSAGE_JOIN, .join = join});
    free((void *)join.job_options.items);
    free(output);
    strv_clear(&gpu_names);
    strv_clear(&addresses);
    strv_clear(&strings);
}

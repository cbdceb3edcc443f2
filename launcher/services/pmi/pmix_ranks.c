#include "launcher/services/pmi/pmix_ranks.h"

#include <stdlib.h>

#include "launcher/services/pmi/pmix_helper.h"
#include "launcher/services/pmi/pmix_variables.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"

/*
 * These name the rounds of the allgather. Each is also given as the caller, so
 * that its address tells what an answer is for.
 */
static const char hosts_round[] = "--pmi";
static const char connect_round[] = "PMIx_Init";
static const char fence_round[] = "PMIx_Fence";

struct pmix_rank {
    enum pmi_stage stage;
    bool exited;
};

struct pmix_ranks {
    const struct service_context *context;
    struct pmix_ranks_handlers handlers;
    struct allgather_service *allgather;
    struct pmix_helper *helper;
    struct bytes variables; /* empty until the helper has started */
    char *helper_problem;
    int count;
    struct pmix_rank by_worker[];
};

/* Every worker takes part, and the first brings the launcher's bytes. */
static void call_for_all_workers(struct pmix_ranks *ranks, const char *round,
                                 struct bytes bytes)
{
    for (int i = 0; i < ranks->count; i++)
        allgather_service_call(ranks->allgather, i, round,
                               i == 0 ? bytes : (struct bytes){0},
                               (void *)round);
}

static bool is_in_mpi(const struct pmix_ranks *ranks)
{
    for (int i = 0; i < ranks->count; i++)
        if (ranks->by_worker[i].stage == PMI_INITIALIZED &&
            !ranks->by_worker[i].exited)
            return true;
    return false;
}

static void tell_launcher_cb(void *arg)
{
    const struct service_links *links =
        &((struct pmix_ranks *)arg)->context->links;

    links->ready(links->arg);
}

static void helper_lost_cb(const char *reason, void *arg)
{
    struct pmix_ranks *ranks = arg;
    char *why =
        xasprintf(PMIX_HELPER " on %s %s", ranks->context->node->name, reason);

    log_debug("%s", why);
    if (is_in_mpi(ranks))
        ranks->handlers.give_up("MPI cannot go on", why, ranks->handlers.arg);
    free(ranks->helper_problem);
    ranks->helper_problem = why;
    tell_launcher_cb(ranks);
}

static void connect_to_helper(struct pmix_ranks *ranks,
                              const struct bytes *records)
{
    const struct placement *placement = &ranks->context->run->placement;
    struct pmix_host host;

    if (pmix_hosts_find(records, placement->first_rank, placement->world_size,
                        &host)) {
        pmix_helper_connect(ranks->helper, &host);
        pmix_host_clear(&host);
    } else {
        helper_lost_cb("has no list of the hosts", ranks);
    }
}

static void answer_cb(const struct allgather_answer *answer, void *arg)
{
    struct pmix_ranks *ranks = arg;
    const char *round = answer->caller;

    if (answer->problem && round != hosts_round) {
        if (!ranks->by_worker[answer->worker].exited)
            ranks->handlers.give_up("MPI's barrier cannot complete",
                                    answer->problem, ranks->handlers.arg);
    } else if (answer->worker > 0) {
        return;
    } else if (round == hosts_round) {
        connect_to_helper(ranks,
                          answer->result ? answer->result : &(struct bytes){0});
    } else if (round == fence_round && pmix_helper_is_ours(ranks->helper)) {
        pmix_helper_send(ranks->helper,
                         &(struct helper_message){HELPER_FENCE_RESULT,
                                                  .body = *answer->result});
    }
}

/*
 * The helper reports a fence only once all ranks of the host wait in it. If one
 * of them exits before MPI_Init, it is this round that fails. Nobody waits for
 * its result.
 */
static void note_connection(struct pmix_ranks *ranks, int worker)
{
    if (ranks->by_worker[worker].stage != PMI_INITIALIZED)
        allgather_service_call(ranks->allgather, worker, connect_round,
                               (struct bytes){0}, (void *)connect_round);
    ranks->by_worker[worker].stage = PMI_INITIALIZED;
}

static void join_fence(struct pmix_ranks *ranks, const struct bytes *of_host)
{
    struct bytes bytes = {0};

    if (pmix_helper_is_ours(ranks->helper))
        bytes_append(&bytes, of_host->data, of_host->size);
    call_for_all_workers(ranks, fence_round, bytes);
}

static void received_cb(const struct helper_message *message, void *arg)
{
    struct pmix_ranks *ranks = arg;
    int worker = message->rank - ranks->context->run->placement.first_rank;
    bool is_our_rank = worker >= 0 && worker < ranks->count;

    if (message->kind == HELPER_VARIABLES) {
        bytes_append(&ranks->variables, message->body.data, message->body.size);
        tell_launcher_cb(ranks);
    } else if (message->kind == HELPER_FENCE) {
        join_fence(ranks, &message->body);
    } else if (message->kind == HELPER_CONNECTED && is_our_rank) {
        note_connection(ranks, worker);
    } else if (message->kind == HELPER_FINALIZED && is_our_rank) {
        ranks->by_worker[worker].stage = PMI_FINALIZED;
    } else if (message->kind == HELPER_ABORT && is_our_rank) {
        ranks->handlers.abort(worker, message->code, ranks->handlers.arg);
    }
}

struct pmix_ranks *pmix_ranks_create(const struct service_context *context,
                                     struct pmix_ranks_handlers handlers)
{
    const struct plan *plan = context->node->plan;
    struct pmix_ranks *ranks =
        xcalloc(1, sizeof(*ranks) + plan->workers * sizeof(struct pmix_rank));

    ranks->context = context;
    ranks->handlers = handlers;
    ranks->count = plan->workers;
    ranks->allgather =
        allgather_service_create(context, "pmix", answer_cb, ranks);
    ranks->helper = pmix_helper_create(
        context->base, plan,
        (struct pmix_helper_handlers){.received = received_cb,
                                      .lost = helper_lost_cb,
                                      .closed = tell_launcher_cb,
                                      .arg = ranks});
    if (ranks->count > 0)
        call_for_all_workers(
            ranks, hosts_round,
            pmix_hosts_make_record(ranks->count, plan->process->hostname,
                                   pmix_helper_socket(ranks->helper)));
    return ranks;
}

void pmix_ranks_destroy(struct pmix_ranks *ranks)
{
    pmix_helper_destroy(ranks->helper);
    allgather_service_destroy(ranks->allgather);
    bytes_clear(&ranks->variables);
    free(ranks->helper_problem);
    free(ranks);
}

bool pmix_ranks_delays_start(const struct pmix_ranks *ranks)
{
    return ranks->count > 0 && ranks->variables.size == 0 &&
           !ranks->helper_problem;
}

void pmix_ranks_amend_worker(const struct pmix_ranks *ranks, int worker,
                             struct spawn *spawn)
{
    const struct placement *placement = &ranks->context->run->placement;

    pmix_variables_amend_worker(
        &spawn->env, ranks->helper_problem ? NULL : &ranks->variables,
        placement->first_rank + worker, placement->world_size);
}

void pmix_ranks_on_worker_exited(struct pmix_ranks *ranks, int worker,
                                 int status)
{
    ranks->by_worker[worker].exited = true;
    allgather_service_worker_exited(ranks->allgather, worker, status);
}

bool pmix_ranks_delays_close(struct pmix_ranks *ranks)
{
    return !pmix_helper_close(ranks->helper);
}

void pmix_ranks_on_message(struct pmix_ranks *ranks,
                           const struct message *message)
{
    allgather_service_receive(ranks->allgather, message);
}

void pmix_ranks_on_reconnect(struct pmix_ranks *ranks)
{
    allgather_service_reconnected(ranks->allgather);
}

enum pmi_stage pmix_ranks_stage(const struct pmix_ranks *ranks, int worker)
{
    return ranks->by_worker[worker].stage;
}

const char *pmix_ranks_helper_problem(const struct pmix_ranks *ranks)
{
    return pmix_helper_is_ours(ranks->helper) ? ranks->helper_problem : NULL;
}

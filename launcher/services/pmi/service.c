/*
 * --pmi. Each rank gets a socket on which MPICH speaks PMI-1. A barrier is an
 * allgather of the keys that were put since the last, so every launcher can
 * answer a get by itself.
 *
 * Open MPI speaks PMIx, which pmix_ranks.c serves. We cannot know which of the
 * two a program will use, so each rank is offered both. This file decides for
 * both when an attempt has failed.
 */
#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/common/script.h"
#include "launcher/services/collective/allgather_service.h"
#include "launcher/services/pmi/pmix_ranks.h"
#include "launcher/services/pmi/session.h"
#include "src/util/clock.h"
#include "src/util/exit_codes.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"

/*
 * A rank that dies closes its socket first. We wait this long for its exit,
 * which explains more.
 */
#define EXIT_TIMEOUT_MS 5000
/*
 * This is long enough for a program whose ranks all end without MPI_Finalize.
 */
#define UNFINALIZED_TIMEOUT_MS 3000

struct pmi_rank {
    struct pmi *pmi;
    int worker;
    struct pmi_session *session;
    int worker_fd; /* until the keeper has it; else -1 */
    bool exited;
    struct event *unfinalized_timer;
};

struct pmi {
    const struct service_context *context;
    struct allgather_service *allgather;
    struct pmi_job job;
    struct pmix_ranks *pmix;
    struct pmi_rank *ranks;
    int count, exits;
    bool stopping;
    bool warned_of_second_program;
};

static void fail(struct pmi *pmi, const struct cause *cause)
{
    pmi->stopping = true;
    service_fail(pmi->context, cause);
}

static void give_up(struct pmi *pmi, const char *what, const char *why)
{
    char *message = xasprintf("%s: %s", what, why);
    struct cause cause =
        cause_of_run(CAUSE_EXIT, pmi->context->node->name, message, 0);

    cause.final = false;
    if (!pmi->stopping)
        fail(pmi, &cause);
    free(message);
}

static bool is_unfinalized(const struct pmi_rank *rank)
{
    return pmi_session_stage(rank->session) == PMI_INITIALIZED ||
           pmix_ranks_stage(rank->pmi->pmix, rank->worker) == PMI_INITIALIZED;
}

/*
 * A rank has exited without MPI_Finalize. The other ranks would wait for it
 * inside MPI, where we cannot see them.
 */
static void unfinalized_cb(evutil_socket_t fd, short events, void *arg)
{
    const struct pmi_rank *rank = arg;
    const struct service_context *context = rank->pmi->context;

    /* The helper's report of MPI_Finalize may come after the exit. */
    if (!is_unfinalized(rank))
        return;

    char *why = xasprintf("rank %d (%s) has exited without MPI_Finalize",
                          context->run->placement.first_rank + rank->worker,
                          context->node->name);
    give_up(rank->pmi, "MPI cannot go on", why);
    free(why);
}

static void answer_cb(const struct allgather_answer *answer, void *arg)
{
    struct pmi *pmi = arg;
    const struct pmi_rank *rank = answer->caller;

    if (answer->problem) {
        if (!rank->exited)
            give_up(pmi, "MPI's barrier cannot complete", answer->problem);
        return;
    }
    if (answer->worker == 0)
        pmi_keys_unpack(&pmi->job.keys, answer->result);
    pmi_session_end_barrier(rank->session);
}

static void barrier_cb(struct bytes puts, void *arg)
{
    struct pmi_rank *rank = arg;

    allgather_service_call(rank->pmi->allgather, rank->worker, "barrier", puts,
                           rank);
}

/* As with exit, only the low byte counts; but a failure stays a failure. */
static int exit_code_of_abort(int code)
{
    return code == 0 || (code & 0xff) ? code & 0xff : EXIT_FAILURE;
}

static void abort_cb(int code, void *arg)
{
    const struct pmi_rank *rank = arg;
    const struct service_context *context = rank->pmi->context;
    const struct placement *placement = &context->run->placement;
    char *message = xasprintf("it called MPI_Abort with code %d", code);

    fail(rank->pmi,
         &(struct cause){.kind = CAUSE_EXIT,
                         .blame = rank->pmi->stopping ? BLAME_STOPPED_BY_US
                                                      : BLAME_ROOT_CAUSE,
                         .exit_code = exit_code_of_abort(code),
                         .rank = placement->first_rank + rank->worker,
                         .local_rank =
                             placement->first_local_rank + rank->worker,
                         .final = code == 0,
                         .node = context->node->name,
                         .message = message});
    free(message);
}

static void pmix_abort_cb(int worker, int code, void *pmi)
{
    abort_cb(code, &((struct pmi *)pmi)->ranks[worker]);
}

static void pmix_give_up_cb(const char *what, const char *why, void *pmi)
{
    give_up(pmi, what, why);
}

static void closed_cb(void *arg)
{
    const struct pmi_rank *rank = arg;

    if (!rank->exited)
        allgather_service_leave(rank->pmi->allgather, rank->worker,
                                EXIT_TIMEOUT_MS, "has closed PMI_FD");
}

/* Without the mapping, MPICH finds its neighbours by their host names. */
static void describe_nodes(struct pmi_job *job,
                           const struct placement *placement)
{
    if (placement->fewest_workers != placement->most_workers ||
        placement->interleaved)
        return;

    char *mapping = xasprintf("(vector,(0,%d,%d))", placement->group_world_size,
                              placement->most_workers);
    pmi_keys_put(&job->keys, "PMI_process_mapping", mapping);
    free(mapping);
}

/*
 * Refuses a binary that lacks --no-python. No rank would speak PMI, and our
 * warning would then blame MPI.
 */
static int check(const struct plan *plan, struct error *error)
{
    return plan_on(plan, OPT_PMI)
               ? script_refuse_binary(script_path(plan), error)
               : 0;
}

static void describe_job(const struct plan *plan, struct join *join)
{
    if (plan_on(plan, OPT_PMI))
        service_add_job_option(
            join, (struct job_option){.flag = "--pmi", .value = "given"});
}

static void *create(const struct service_context *context)
{
    const struct run_state *run = context->run;

    if (!plan_on(context->node->plan, OPT_PMI))
        return NULL;

    struct pmi *pmi = xcalloc(1, sizeof(*pmi));
    pmi->context = context;
    pmi->allgather = allgather_service_create(context, "pmi", answer_cb, pmi);
    pmi->count = context->node->plan->workers;
    pmi->ranks = xcalloc(pmi->count + 1, sizeof(*pmi->ranks));
    for (int i = 0; i < pmi->count; i++)
        pmi->ranks[i] = (struct pmi_rank){
            pmi, i, .worker_fd = -1,
            .unfinalized_timer = xcheck(
                evtimer_new(context->base, unfinalized_cb, &pmi->ranks[i]))};
    pmi->pmix = pmix_ranks_create(
        context, (struct pmix_ranks_handlers){.abort = pmix_abort_cb,
                                              .give_up = pmix_give_up_cb,
                                              .arg = pmi});
    pmi->job.world_size = run->placement.world_size;
    snprintf(pmi->job.name, sizeof(pmi->job.name), "rankrun_%d_%d",
             run->store_port, run->attempt);
    describe_nodes(&pmi->job, &run->placement);
    return pmi;
}

static bool delays_start(const void *state)
{
    return pmix_ranks_delays_start(((const struct pmi *)state)->pmix);
}

static void amend_worker(void *state, int worker, struct spawn *spawn)
{
    struct pmi *pmi = state;
    struct pmi_rank *rank = &pmi->ranks[worker];
    int number = pmi->context->run->placement.first_rank + worker;
    int ends[2] = {-1, -1};

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        give_up(pmi, "cannot make a socket for PMI", strerror(errno));
    else
        rank->session =
            pmi_session_create(pmi->context->base, ends[0], number, &pmi->job,
                               (struct pmi_handlers){.barrier = barrier_cb,
                                                     .abort = abort_cb,
                                                     .closed = closed_cb,
                                                     .arg = rank});
    rank->worker_fd = ends[1];
    spawn->descriptor = MAX(ends[1], 0);
    env_set(&spawn->env, "PMI_FD", "%d", ends[1]);
    env_set(&spawn->env, "PMI_RANK", "%d", number);
    env_set(&spawn->env, "PMI_SIZE", "%d", pmi->job.world_size);
    pmix_ranks_amend_worker(pmi->pmix, worker, spawn);
}

static void on_workers_started(void *state)
{
    struct pmi *pmi = state;

    for (int i = 0; i < pmi->count; i++) {
        if (pmi->ranks[i].worker_fd >= 0)
            close(pmi->ranks[i].worker_fd);
        pmi->ranks[i].worker_fd = -1;
    }
}

static void destroy(void *state)
{
    struct pmi *pmi = state;

    /* An attempt that is stopped while it starts never calls this hook. */
    on_workers_started(pmi);
    allgather_service_destroy(pmi->allgather);
    pmix_ranks_destroy(pmi->pmix);
    for (int i = 0; i < pmi->count; i++) {
        pmi_session_destroy(pmi->ranks[i].session);
        event_free(pmi->ranks[i].unfinalized_timer);
    }
    pmi_keys_clear(&pmi->job.keys);
    free(pmi->ranks);
    free(pmi);
}

/* A shell turns the signal into an exit code. */
static bool died_of_sigpipe(int status)
{
    return WIFSIGNALED(status)
               ? WTERMSIG(status) == SIGPIPE
               : WEXITSTATUS(status) == EXIT_SIGNAL_BASE + SIGPIPE;
}

static void warn_if_unused(const struct pmi *pmi)
{
    const char *helper_problem = pmix_ranks_helper_problem(pmi->pmix);

    if (pmi->job.has_request)
        return;
    for (int i = 0; i < pmi->count; i++)
        if (pmix_ranks_stage(pmi->pmix, i) != PMI_UNUSED)
            return;
    if (helper_problem)
        log_warning("--pmi: %s, and Open MPI cannot run without it. Install "
                    "the package rankrun-pmix or build rankrun with libpmix, "
                    "and have libpmix 4.2 or later on each node; or use MPICH",
                    helper_problem);
    /*
     * MPI starts on every rank or on none, so rank 0's launcher can tell. Ranks
     * that we have stopped may only have been slow to start it.
     */
    else if (pmi->context->run->placement.first_rank == 0 && !pmi->stopping)
        log_warning("--pmi: no rank on %s ever spoke PMI or PMIx. If the "
                    "program uses MPI, each rank ran as a world of one; use "
                    "MPICH or Open MPI, and pass the PMI_*, PMIX_* and OMPI_* "
                    "variables on to it",
                    pmi->context->node->name);
}

static void on_worker_exited(void *state, int worker, int status)
{
    struct pmi *pmi = state;
    const struct service_context *context = pmi->context;
    int rank = context->run->placement.first_rank + worker;
    enum pmi_stage stage = pmi_session_stage(pmi->ranks[worker].session);

    pmi->ranks[worker].exited = true;
    allgather_service_worker_exited(pmi->allgather, worker, status);
    pmix_ranks_on_worker_exited(pmi->pmix, worker, status);
    if (status == 0 && is_unfinalized(&pmi->ranks[worker]))
        timer_start(pmi->ranks[worker].unfinalized_timer,
                    UNFINALIZED_TIMEOUT_MS);
    /* MPI_Finalize shuts the socket down, for the wrapper too. */
    if (!pmi->warned_of_second_program && stage == PMI_FINALIZED &&
        died_of_sigpipe(status)) {
        pmi->warned_of_second_program = true;
        log_error("rank %d got SIGPIPE after MPI_Finalize, as a second MPI "
                  "program does; each rank can run only one, so start the next "
                  "with a rankrun of its own",
                  rank);
    }
    if (++pmi->exits == pmi->count)
        warn_if_unused(pmi);
}

static bool delays_close(void *state)
{
    return pmix_ranks_delays_close(((struct pmi *)state)->pmix);
}

static void on_message(void *state, const struct message *message)
{
    struct pmi *pmi = state;

    if (message->type == MESSAGE_RUN_STATE) {
        pmi->stopping |= message->run_state.phase > PHASE_RUNNING;
    } else {
        allgather_service_receive(pmi->allgather, message);
        pmix_ranks_on_message(pmi->pmix, message);
    }
}

static void on_reconnect(void *state)
{
    struct pmi *pmi = state;

    allgather_service_reconnected(pmi->allgather);
    pmix_ranks_on_reconnect(pmi->pmix);
}

const struct service pmi_service = {
    .messages =
        MESSAGE_BIT(MESSAGE_COLLECTIVE) | MESSAGE_BIT(MESSAGE_RUN_STATE),
    .check = check,
    .describe_job = describe_job,
    .create = create,
    .destroy = destroy,
    .delays_start = delays_start,
    .amend_worker = amend_worker,
    .on_workers_started = on_workers_started,
    .on_worker_exited = on_worker_exited,
    .delays_close = delays_close,
    .on_message = on_message,
    .on_reconnect = on_reconnect,
};

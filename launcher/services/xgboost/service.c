/*
 * --xgboost. With serve, the launcher is the tracker: each time that the
 * workers open an XGBoost context, an allgather tells each rank the address of
 * the next in the ring. With env, rank 0 runs its own tracker, and one
 * allgather before the workers start tells every launcher its address.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/common/command.h"
#include "launcher/services/collective/allgather_service.h"
#include "launcher/services/xgboost/address.h"
#include "launcher/services/xgboost/tracker.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

struct xgboost_rank {
    struct xgboost *xgboost;
    int worker;
    struct tracker *tracker;
};

struct xgboost {
    const struct service_context *context;
    struct allgather_service *allgather;
    bool serves;
    union address own;
    struct xgboost_rank *ranks;
    int count;

    struct xgboost_address
        /* For --xgboost=env. The port is 0 until the address is known. */
        tracker_address;
};

static void give_up(const struct xgboost *xgboost, const char *why)
{
    const struct service_context *context = xgboost->context;
    char *message = xasprintf("%s has no port for XGBoost's tracker: %s",
                              context->node->name, why);
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, context->node->name, message, 0);

    cause.node_is_unfit = true;
    service_fail(context, &cause);
    free(message);
}

static void started_cb(struct tracker_connection *connection, int port,
                       void *arg)
{
    const struct xgboost_rank *rank = arg;
    struct xgboost_address address = {address_label(&rank->xgboost->own), port};

    allgather_service_call(rank->xgboost->allgather, rank->worker,
                           "--xgboost=serve", xgboost_address_pack(&address),
                           connection);
}

static void ring_known_cb(const struct allgather_answer *answer, void *arg)
{
    const struct xgboost *xgboost = arg;
    const struct placement *placement = &xgboost->context->run->placement;
    int rank = placement->first_rank + answer->worker;
    struct xgboost_address next = {0};
    bool found = answer->result &&
                 xgboost_address_unpack(
                     answer->result, (rank + 1) % placement->world_size, &next);

    if (answer->problem)
        log_error("rank %d cannot open XGBoost's context: %s", rank,
                  answer->problem);
    tracker_answer(answer->caller, found ? next.host.text : NULL, next.port);
}

static void tracker_known_cb(const struct allgather_answer *answer, void *arg)
{
    struct xgboost *xgboost = arg;
    const struct service_links *links = &xgboost->context->links;

    if (answer->worker > 0)
        return;
    if (answer->problem)
        give_up(xgboost, answer->problem);
    else if (xgboost_address_unpack(answer->result, 0,
                                    &xgboost->tracker_address))
        links->ready(links->arg);
    else
        give_up(xgboost, "rank 0's launcher could not find a free one");
}

static void agree_on_tracker(struct xgboost *xgboost)
{
    struct xgboost_address address;
    bool chosen = xgboost->context->run->placement.first_rank == 0 &&
                  xgboost_address_find_free(&xgboost->own, &address);

    for (int i = 0; i < xgboost->count; i++)
        allgather_service_call(xgboost->allgather, i, "--xgboost=env",
                               i == 0 && chosen ? xgboost_address_pack(&address)
                                                : (struct bytes){0},
                               NULL);
}

static bool is_mode(const char *word)
{
    return streq(word, "env") || streq(word, "serve") || streq(word, "off");
}

/*
 * Whether env is the program, as in --no-python --xgboost env NAME=VALUE
 * ./train.
 */
static bool runs_env_itself(const struct plan *plan)
{
    char *const *words = plan->command.items;

    return !command_uses_python(plan) && streq(words[0], "env") &&
           (!words[1] || *words[1] == '-' || strchr(words[1], '='));
}

/* The mode is optional, so a word after a space is the script. */
static int check(const struct plan *plan, struct error *error)
{
    const char *script = plan->command.items[0];
    char *const *word = plan->process->argv;

    while (*word && !streq(*word, "--xgboost"))
        word++;
    if (*word && streq(word[1], script) && is_mode(script) &&
        plan->command.count > 1 && !runs_env_itself(plan))
        return error_set(error,
                         "write --xgboost=%s, with no space; if %s is what you "
                         "want to run, put -- before it",
                         script, script);
    return 0;
}

static void describe_job(const struct plan *plan, struct join *join)
{
    if (plan_on(plan, OPT_XGBOOST))
        service_add_job_option(
            join, (struct job_option){.flag = "--xgboost",
                                      .value = plan_text(plan, OPT_XGBOOST)});
}

static void *create(const struct service_context *context)
{
    const struct plan *plan = context->node->plan;

    if (!plan_on(plan, OPT_XGBOOST) || plan->workers == 0)
        return NULL;

    struct xgboost *xgboost = xcalloc(1, sizeof(*xgboost));
    *xgboost = (struct xgboost){
        .context = context,
        .serves = plan_number(plan, OPT_XGBOOST) == XGBOOST_SERVE,
        .own = xgboost_own_host(context->node, &context->run->placement),
        .ranks = xcalloc(plan->workers, sizeof(struct xgboost_rank)),
        .count = plan->workers};
    xgboost->allgather = allgather_service_create(
        context, "xgboost", xgboost->serves ? ring_known_cb : tracker_known_cb,
        xgboost);
    if (!xgboost->serves)
        agree_on_tracker(xgboost);
    return xgboost;
}

static void destroy(void *state)
{
    struct xgboost *xgboost = state;

    allgather_service_destroy(xgboost->allgather);
    for (int i = 0; i < xgboost->count; i++)
        tracker_destroy(xgboost->ranks[i].tracker);
    free(xgboost->ranks);
    free(xgboost);
}

static bool delays_start(const void *state)
{
    const struct xgboost *xgboost = state;

    return !xgboost->serves && !xgboost->tracker_address.port;
}

static struct xgboost_address open_tracker(struct xgboost *xgboost, int worker,
                                           int output_fd)
{
    const struct placement *placement = &xgboost->context->run->placement;
    struct xgboost_rank *rank = &xgboost->ranks[worker];
    struct xgboost_address address = {.host = {"127.0.0.1"}};

    if (xgboost->own.any.sa_family == AF_INET6)
        address.host = (struct address_label){"::1"};
    *rank = (struct xgboost_rank){xgboost, worker, NULL};
    rank->tracker = tracker_create(
        xgboost->context->base,
        &(struct tracker_config){.host = address.host.text,
                                 .rank = placement->first_rank + worker,
                                 .world_size = placement->world_size,
                                 .output_fd =
                                     output_fd < 0 ? STDOUT_FILENO : output_fd,
                                 .started = started_cb,
                                 .arg = rank});
    if (rank->tracker)
        address.port = tracker_port(rank->tracker);
    else
        give_up(xgboost, strerror(errno));
    return address;
}

static void amend_worker(void *state, int worker, struct spawn *spawn)
{
    struct xgboost *xgboost = state;
    const struct placement *placement = &xgboost->context->run->placement;
    struct xgboost_address address =
        xgboost->serves
            ? open_tracker(xgboost, worker, spawn->streams[STREAM_STDOUT])
            : xgboost->tracker_address;

    env_set(&spawn->env, "DMLC_TRACKER_URI", "%s", address.host.text);
    env_set(&spawn->env, "DMLC_TRACKER_PORT", "%d", address.port);
    env_set(&spawn->env, "DMLC_TASK_ID", "%d", placement->first_rank + worker);
    env_set(&spawn->env, "DMLC_NUM_WORKER", "%d", placement->world_size);
    env_set(&spawn->env, "RANKRUN_PROBE_XGBOOST", "1");
}

static void on_worker_exited(void *state, int worker, int status)
{
    struct xgboost *xgboost = state;

    if (xgboost->ranks[worker].tracker)
        tracker_close_output(xgboost->ranks[worker].tracker);
    allgather_service_worker_exited(xgboost->allgather, worker, status);
}

static void on_message(void *state, const struct message *message)
{
    allgather_service_receive(((struct xgboost *)state)->allgather, message);
}

static void on_reconnect(void *state)
{
    allgather_service_reconnected(((struct xgboost *)state)->allgather);
}

const struct service xgboost_service = {
    .messages = MESSAGE_BIT(MESSAGE_COLLECTIVE),
    .check = check,
    .describe_job = describe_job,
    .create = create,
    .destroy = destroy,
    .delays_start = delays_start,
    .amend_worker = amend_worker,
    .on_worker_exited = on_worker_exited,
    .on_message = on_message,
    .on_reconnect = on_reconnect,
};

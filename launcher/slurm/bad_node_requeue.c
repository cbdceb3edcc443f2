#include "launcher/slurm/bad_node_requeue.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "launcher/slurm/job_control.h"
#include "src/slurm/exclude_nodes.h"
#include "src/slurm/hostlist.h"
#include "src/util/log.h"

#define WAIT_FOR_REQUEUE_SECONDS 10
#define LOG_TIMEOUT_MS 1000
#define OUTPUT_DELAY_SECONDS 1

/* A run may span several jobs, and each can only exclude its own nodes. */
static struct strv list_own_bad_nodes(const struct plan *plan,
                                      const struct bad_node_list *bad_nodes)
{
    const struct strv *own = &plan->slurm.node_names;
    struct strv names = {0};

    for (size_t i = 0; i < bad_nodes->count; i++) {
        const struct bad_node *entry = &bad_nodes->items[i];

        if (node_fault_is_certain(entry->fault) &&
            (plan->spans_step || strv_contains(own, entry->node)) &&
            !strv_contains(&names, entry->node))
            strv_push(&names, entry->node);
    }
    strv_sort(&names);
    return names;
}

/*
 * Under KillOnBadExit, the first launcher to exit would get the acting one
 * killed. So the others wait for the TERM with which Slurm begins a requeue.
 */
static void wait_for_requeue(void)
{
    sigset_t stopping;

    sigemptyset(&stopping);
    sigaddset(&stopping, SIGTERM);
    sigaddset(&stopping, SIGINT);
    sigtimedwait(&stopping, NULL,
                 &(struct timespec){.tv_sec = WAIT_FOR_REQUEUE_SECONDS});
}

static bool request_requeue(const char *job, const struct strv *names)
{
    char *nodes = hostlist_fold(names);
    struct error error;

    /* The requeue kills srun, and with it any output that is still on its way.
     */
    log_error("trying to move job %s away from %s, by a requeue%s", job, nodes,
              log_time().text);
    log_flush(LOG_TIMEOUT_MS);
    sleep(OUTPUT_DELAY_SECONDS);

    bool is_done = job_requeue_excluding(nodes, &error) == 0;
    if (!is_done)
        log_error("cannot move job %s: %s", job, error.text);
    free(nodes);
    return is_done;
}

/*
 * A launcher that has lost its quorum cannot tell whether the others train on.
 * But they cannot if Slurm has left the step fewer nodes than the run needs.
 * The first of those then acts, for the nodes that Slurm has taken away.
 */
static void list_nodes_that_are_down(const struct plan *plan,
                                     struct strv *names)
{
    const struct strv *step = &plan->slurm.node_names;
    struct strv held = {0}, left = {0};

    slurm_list_job_nodes(plan->slurm.id, &held);
    for (size_t i = 0; i < step->count; i++)
        strv_push(strv_contains(&held, step->items[i]) ? &left : names,
                  step->items[i]);
    if (left.count == 0 || (int)left.count >= plan->min_nodes ||
        !streq(left.items[0], plan_node_name(plan)))
        strv_clear(names);
    strv_clear(&left);
    strv_clear(&held);
}

static void requeue_without_quorum(const struct plan *plan)
{
    struct strv names = {0};

    if (plan->slurm.local_id == 0)
        list_nodes_that_are_down(plan, &names);
    if (names.count > 0)
        request_requeue(plan->slurm.id, &names);
    strv_clear(&names);
}

void bad_node_requeue(const struct plan *plan, const struct run_state *verdict,
                      const struct bad_node_list *bad_nodes,
                      struct strv *excluded)
{
    if (!plan_on(plan, OPT_REQUEUE) || verdict->signal || verdict->removed ||
        !cause_blames_nodes(&verdict->cause))
        return;
    if (verdict->made_alone && plan->spans_step &&
        plan_tolerates_node_loss(plan)) {
        requeue_without_quorum(plan);
        return;
    }

    struct strv names = list_own_bad_nodes(plan, bad_nodes);
    bool acts = plan->spans_step ? verdict_is_to_act_on(verdict)
                                 : plan->slurm.task_id == 0;
    if (names.count > 1 && (int)names.count >= plan->slurm.nodes) {
        if (acts)
            log_error("cannot move job %s: all its nodes have a fault, so "
                      "other nodes would likely have it too",
                      plan->slurm.id);
    } else if (names.count > 0 && !acts) {
        wait_for_requeue();
    } else if (names.count > 0 && request_requeue(plan->slurm.id, &names)) {
        strv_extend(excluded, names.items);
    }
    strv_clear(&names);
}

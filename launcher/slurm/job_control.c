#include "launcher/slurm/job_control.h"

#include <limits.h>

#include "launcher/slurm/parent_link.h"
#include "src/slurm/exclude_nodes.h"
#include "src/slurm/helper.h"
#include "src/slurm/scontrol.h"
#include "src/util/log.h"
#include "src/util/parse.h"

/*
 * job_control_open tries these in turn. The parent is the last of those that
 * ask Slurm, because it dies with its shell.
 */
static enum {
    BY_NOTHING,
    BY_HELPER,
    BY_SCONTROL,
    BY_PARENT,
    BY_END_TIME,
} method;
static char job[32];
static struct parent_address parent;
static long end_time;

/* A time that has passed is from before the limit was raised. */
static bool read_end_time(char *const *env, const char *name)
{
    return parse_long(env_get(env, name), time(NULL) + 1, LONG_MAX, &end_time);
}

enum job_access job_control_open(const struct plan *plan, struct error *error)
{
    char *const *env = plan->process->env;

    snprintf(job, sizeof(job), "%s", plan->slurm.id);
    if (slurm_helper_check(error) == 0)
        method = BY_HELPER;
    else if (scontrol_runs())
        method = BY_SCONTROL;
    else if (parent_find(plan, &parent))
        method = BY_PARENT;
    else if (read_end_time(env, STEP_END_TIME_VARIABLE) ||
             read_end_time(env, "SLURM_JOB_END_TIME"))
        method = BY_END_TIME;
    if (method != BY_HELPER)
        log_debug("doing without the helper: %s", error->text);
    return method == BY_NOTHING    ? JOB_ACCESS_NONE
           : method == BY_END_TIME ? JOB_ACCESS_END_TIME
                                   : JOB_ACCESS_FULL;
}

static bool ask_parent_for_status(struct job_status *status)
{
    struct job_answer answer;
    struct error error;

    if (parent_ask(&parent, &(struct message){.type = MESSAGE_JOB_REQUEST},
                   &answer, &error) < 0)
        return false;
    *status = (struct job_status){(enum job_stage)answer.stage, answer.left_ms,
                                  answer.may_requeue};
    return true;
}

bool job_get_status(struct job_status *status)
{
    switch (method) {
    case BY_HELPER:
        return slurm_helper_job_status(job, status);
    case BY_SCONTROL:
        return scontrol_job_status(job, status);
    case BY_PARENT:
        return ask_parent_for_status(status);
    case BY_END_TIME:
        job_status_add(status, &(struct job_record){.end = end_time}, true);
        return true;
    default:
        return false;
    }
}

int job_requeue(struct error *error)
{
    struct message request = {.type = MESSAGE_JOB_REQUEST,
                              .job_request.requeue = true};

    switch (method) {
    case BY_HELPER:
        return slurm_helper_requeue(job, error);
    case BY_SCONTROL:
        return scontrol_requeue(job, error);
    case BY_PARENT:
        return parent_ask(&parent, &request, NULL, error);
    default:
        return error_set(error, "Slurm cannot be reached from here");
    }
}

int job_requeue_excluding(const char *nodes, struct error *error)
{
    struct message request = {MESSAGE_JOB_REQUEST,
                              .job_request = {true, .excluded = nodes}};

    if (method == BY_PARENT)
        return parent_ask(&parent, &request, NULL, error);
    if (!scontrol_runs())
        return error_set(error, "that needs a working scontrol on PATH");
    return slurm_requeue_excluding(job, nodes, error);
}

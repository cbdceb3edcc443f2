#include "src/slurm/job.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "src/slurm/hostlist.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/*
 * An empty variable counts as unset, because a container that is told to pass
 * on an unset variable makes it an empty one.
 */
static const char *get(char *const *env, const char *name)
{
    const char *value = env_get(env, name);

    return value && *value ? value : NULL;
}

static const char *first_set(char *const *env, const char *name,
                             const char *fallback)
{
    return get(env, name) ? name : fallback;
}

/* Leaves the value alone if the variable is unset. */
static int read_number(char *const *env, const char *name, int min, int max,
                       int *value, struct error *error)
{
    const char *text = get(env, name);

    if (text && !parse_int(text, min, max, value))
        return error_set(error, "bad value '%s' for %s: expected %d to %d",
                         text, name, min, max);
    return 0;
}

static int read_names(char *const *env, const char *name, struct strv *names,
                      struct error *error)
{
    const char *list = get(env, name);

    strv_clear(names);
    if (list && !hostlist_expand(list, names))
        return error_set(error,
                         "bad value '%.200s' for %s: expected a list such as "
                         "gpu[1-4,7], of at most %d nodes",
                         list, name, HOSTLIST_MAX_NAMES);
    return 0;
}

struct task_layout {
    long own;    /* tasks on this node; 0 if the list is bad or too short */
    long before; /* tasks on the nodes before this one */
    long total;
};

/* Reads a list such as 5,1(x2). */
static struct task_layout read_layout(const char *list, long node)
{
    struct task_layout layout = {0};

    for (char *end;; list = end + 1) {
        long count = strtol(list, &end, 10), repeats = 1;

        if (str_skip_prefix(end, "(x")) {
            repeats = strtol(end + 2, &end, 10);
            end += *end == ')';
        }
        if (count < 0 || count > SHRT_MAX || repeats < 1 ||
            repeats > HOSTLIST_MAX_NAMES || (*end && *end != ','))
            return (struct task_layout){0};
        if (node >= 0 && node < repeats) {
            layout.own = count;
            layout.before = layout.total + node * count;
        }
        node -= repeats;
        layout.total += count * repeats;
        if (!*end)
            return layout;
    }
}

static int read_tasks(struct slurm_job *job, char *const *env,
                      struct error *error)
{
    const char *list = get(env, "SLURM_STEP_TASKS_PER_NODE");

    job->tasks = job->nodes;
    job->task_id = job->node_id;
    if (!list || !get(env, "SLURM_LOCALID"))
        return 0;

    struct task_layout layout = read_layout(list, job->node_id);
    if (layout.own < 1 || layout.total > INT_MAX)
        return error_set(error,
                         "bad value '%.200s' for SLURM_STEP_TASKS_PER_NODE: "
                         "expected a list such as 5,1(x2) that covers node %d",
                         list, job->node_id);
    job->local_tasks = (int)layout.own;
    job->is_arbitrary = streq(get(env, "SLURM_DISTRIBUTION"), "arbitrary");
    if (read_number(env, "SLURM_LOCALID", 0, job->local_tasks - 1,
                    &job->local_id, error) < 0)
        return -1;
    /* A container may hide the next variables, and each task needs an id. */
    job->tasks = (int)layout.total;
    job->task_id = (int)layout.before + job->local_id;
    if (read_number(env, first_set(env, "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"),
                    1, INT_MAX, &job->tasks, error) < 0)
        return -1;
    return read_number(env, "SLURM_PROCID", 0, INT_MAX, &job->task_id, error);
}

static bool claims_step(const struct slurm_job *job)
{
    long number;

    if (!job->step_id)
        return job->launch_address != NULL;
    return parse_long(job->step_id, 0, LAST_REAL_STEP_ID, &number);
}

/*
 * Whether the step's variables are those of another job. A job that is
 * submitted from inside a step inherits that step's variables.
 */
static bool step_is_stale(const struct slurm_job *job, char *const *env)
{
    const char *step_nodes = get(env, "SLURM_STEP_NUM_NODES");
    const char *nodes = get(env, "SLURM_NNODES");

    if (step_nodes && nodes && !job->het_groups && !streq(step_nodes, nodes))
        return true;
    return job->node_name && job->node_names.count > 0 &&
           !strv_contains(&job->node_names, job->node_name);
}

/*
 * Takes node_id from the list of nodes. In a heterogeneous step SLURM_NODEID
 * follows the components, while the lists of nodes and of their tasks are
 * sorted by name.
 */
static void number_by_list(struct slurm_job *job)
{
    if (!job->het_groups || (int)job->node_names.count != job->nodes)
        return;
    for (int i = 0; i < job->nodes; i++)
        if (streq(job->node_names.items[i], job->node_name))
            job->node_id = i;
}

static int read_nodes(struct slurm_job *job, char *const *env,
                      struct error *error)
{
    if (claims_step(job)) {
        if (read_names(env, "SLURM_STEP_NODELIST", &job->node_names, error) < 0)
            return -1;
        job->in_step = !step_is_stale(job, env);
    }
    job->nodes_variable = first_set(env, "SLURM_JOB_NUM_NODES", "SLURM_NNODES");
    if (job->in_step) {
        job->nodes_variable =
            first_set(env, "SLURM_STEP_NUM_NODES",
                      first_set(env, "SLURM_NNODES", "SLURM_JOB_NUM_NODES"));
    } else {
        job->step_id = NULL;
        if (read_names(env, "SLURM_JOB_NODELIST", &job->node_names, error) < 0)
            return -1;
    }
    if (read_number(env, job->nodes_variable, 1, HOSTLIST_MAX_NAMES,
                    &job->nodes, error) < 0)
        return -1;
    if (!job->in_step)
        return 0;
    if (job->nodes > 1 && !get(env, "SLURM_NODEID"))
        return error_set(error,
                         "%s is %d but SLURM_NODEID is not set: pass it into "
                         "the container too",
                         job->nodes_variable, job->nodes);
    if (read_number(env, "SLURM_NODEID", 0, job->nodes - 1, &job->node_id,
                    error) < 0)
        return -1;
    number_by_list(job);
    return read_tasks(job, env, error);
}

/* Adds up a request such as 4, a100:4 or a100:2,v100:2, or returns -1. */
static int count_requested_gpus(const char *request)
{
    struct strv kinds = {0};
    int total = 0;

    strv_split(&kinds, request, ",");
    for (size_t i = 0; i < kinds.count && total >= 0; i++) {
        const char *colon = strrchr(kinds.items[i], ':');
        int count;

        if (parse_int(colon ? colon + 1 : kinds.items[i], 0, SHRT_MAX, &count))
            total = MIN(total + count, SHRT_MAX);
        else
            total = -1;
    }
    strv_clear(&kinds);
    return total;
}

/* As in CUDA, the list ends at an entry such as -1 or Slurm's NoDevFiles. */
static bool names_gpu(const char *entry)
{
    return isdigit((unsigned char)*entry) || str_skip_prefix(entry, "GPU-") ||
           str_skip_prefix(entry, "MIG-");
}

const char *visible_gpus_read(char *const *env, struct strv *entries)
{
    static const char *const variables[] = {
        "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
        "ZE_AFFINITY_MASK"};
    const char *variable = NULL;
    struct strv all = {0};

    /* CUDA_VISIBLE_DEVICES counts even when empty, and then hides all GPUs. */
    for (size_t i = 0; i < COUNT_OF(variables) && !variable; i++)
        if (str_skip_prefix(variables[i], "CUDA") ? env_get(env, variables[i])
                                                  : get(env, variables[i]))
            variable = variables[i];
    if (variable)
        strv_split(&all, env_get(env, variable), ",");
    for (size_t i = 0; i < all.count && names_gpu(all.items[i]); i++)
        strv_push(entries, all.items[i]);
    strv_clear(&all);
    return variable;
}

/*
 * A step without GPUs still inherits the job's SLURM_GPUS_PER_NODE. We rely on
 * that variable alone only if a container seems to hide the others.
 */
static bool step_has_no_gpus(const struct slurm_job *job, char *const *env,
                             int visible)
{
    return job->step_id && visible == 0 && !get(env, "SLURM_GPUS_ON_NODE") &&
           !get(env, "SLURM_STEP_GPUS") && get(env, "SLURM_CPUS_ON_NODE");
}

static int read_gpus(struct slurm_job *job, char *const *env,
                     struct error *error)
{
    struct strv entries = {0};

    visible_gpus_read(env, &entries);

    int visible = (int)entries.count;
    strv_clear(&entries);
    job->gpus_variable =
        first_set(env, "SLURM_GPUS_ON_NODE", "SLURM_GPUS_PER_NODE");

    const char *request = get(env, job->gpus_variable);
    job->gpus = request && !step_has_no_gpus(job, env, visible)
                    ? count_requested_gpus(request)
                    : 0;
    if (job->gpus < 0)
        return error_set(error,
                         "bad value '%s' for %s: expected a count such as 4 or "
                         "a100:4",
                         request, job->gpus_variable);
    if (job->local_tasks > 1 && visible < job->gpus)
        job->own_gpus = visible;
    return 0;
}

int slurm_job_read(struct slurm_job *job, char *const *env, struct error *error)
{
    *job = (struct slurm_job){.nodes = 1, .tasks = 1, .local_tasks = 1};
    job->id = get(env, first_set(env, "SLURM_JOB_ID", "SLURM_JOBID"));
    if (!job->id)
        return 0;
    job->step_id = get(env, first_set(env, "SLURM_STEP_ID", "SLURM_STEPID"));
    job->node_name = get(env, "SLURMD_NODENAME");
    job->launch_address = get(env, first_set(env, "SLURM_LAUNCH_NODE_IPADDR",
                                             "SLURM_SRUN_COMM_HOST"));
    if (read_number(env, "SLURM_HET_SIZE", 0, SHRT_MAX, &job->het_groups,
                    error) < 0 ||
        read_nodes(job, env, error) < 0)
        return -1;
    return read_gpus(job, env, error);
}

void slurm_job_clear(struct slurm_job *job)
{
    strv_clear(&job->node_names);
    *job = (struct slurm_job){.nodes = 1, .tasks = 1, .local_tasks = 1};
}

char *slurm_job_label(const struct slurm_job *job)
{
    if (job->step_id)
        return xasprintf("%s.%s", job->id, job->step_id);
    return xstrdup(job->id ? job->id : "");
}

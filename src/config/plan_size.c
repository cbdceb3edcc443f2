/*
 * How many nodes and workers there are, and which of them are this launcher's.
 */
#include <inttypes.h>
#include <string.h>

#include "config/plan_steps.h"
#include "util/parse.h"
#include "util/text.h"

static void derive_count(struct plan *plan, enum option_id id, int count,
                         const char *source)
{
    setting_derive(&plan->settings[id], count, source, "%d", count);
}

static bool names_other_host(const struct endpoint *address)
{
    return *address->host && !host_is_localhost(address->host);
}

/*
 * In the shell of srun --pty, no other task runs what the user types. salloc's
 * interactive step has a pty too, but srun can reach the whole job from there.
 */
static bool acts_alone(const struct plan *plan, const struct endpoint *address)
{
    return plan_on(plan, OPT_STANDALONE) || address->port == 0 ||
           (plan->around->typed_at_prompt && plan->slurm.in_step &&
            env_get(plan->around->env, "SLURM_PTY_PORT"));
}

static bool on_allocated_node(const struct plan *plan)
{
    const struct slurm_job *job = &plan->slurm;
    const char *hostname = plan->around->hostname;

    if (job->node_names.count == 0)
        return true;
    if (job->node_name)
        return strv_contains(&job->node_names, job->node_name);

    const char *rest = text_after(hostname, job->node_names.items[0]);
    return rest && (*rest == '\0' || *rest == '.');
}

/* Outside a step, only srun reaches the allocation's other nodes. */
static void consider_srun(struct plan *plan, const struct endpoint *address)
{
    const struct slurm_job *job = &plan->slurm;
    const struct setting *nodes = &plan->settings[OPT_NNODES];

    if (job->nodes == 1 && job->het_groups < 2 && on_allocated_node(plan))
        return;
    /* Alone, a launcher that counts on all the job's nodes would only wait. */
    int working = job->nodes - plan->spares;
    bool fits = nodes->upper + plan->spares > 1 && nodes->number <= working &&
                working <= nodes->upper;
    if ((!setting_given(nodes) || fits) && !plan_given(plan, OPT_NODE_RANK) &&
        !*address->host) {
        plan->action = ACTION_SRUN;
        if (!setting_given(nodes))
            derive_count(plan, OPT_NNODES, working, job->nodes_variable);
    } else if (nodes->upper > 1) {
        strv_pushf(&plan->warnings,
                   "this is one launcher, outside any step of job %s, and "
                   "nnodes is %s (from %s); put srun in front to start one on "
                   "each node",
                   job->id, nodes->text, nodes->source);
    }
}

static int match_step(struct plan *plan, const struct endpoint *address,
                      struct error *error)
{
    const struct slurm_job *job = &plan->slurm;
    struct setting *nodes = &plan->settings[OPT_NNODES];

    int working = job->nodes - plan->spares;

    if (working >= nodes->number && working <= nodes->upper) {
        /* Without an address, nobody else can come. */
        if (!*address->host && nodes->upper > working)
            nodes->upper = working;
        plan->spans_step = nodes->upper == working;
        return 0;
    }
    error_set(error, "nnodes is %s (from %s), but this step has %d node%s (%s)",
              nodes->text, nodes->source, job->nodes, text_plural(job->nodes),
              job->nodes_variable);
    if (plan->spares)
        error_set(error, "%s, %d of them spare", error->text, plan->spares);
    if (!*address->host)
        return error_set(error,
                         "%s; leave nnodes out, or change srun's --nodes",
                         error->text);
    strv_pushf(&plan->warnings, "%s; %s", error->text,
               working < nodes->number ? "waiting for other steps to join"
                                       : "not all of them can join");
    return 0;
}

static int place_in_step(struct plan *plan, const struct endpoint *address,
                         struct error *error)
{
    const struct slurm_job *job = &plan->slurm;
    const struct setting *nodes = &plan->settings[OPT_NNODES];
    const char *rank_source = "SLURM_NODEID";

    plan->tasks = job->local_tasks;
    plan->task = job->local_id;
    /* Nobody else could find a coordinator on localhost. */
    if (!setting_given(nodes) && (!*address->host || names_other_host(address)))
        derive_count(plan, OPT_NNODES, job->nodes - plan->spares,
                     job->nodes_variable);
    if (nodes->upper + plan->spares == 1) {
        plan->spans_step = job->nodes == 1;
        return 0;
    }
    if (setting_given(nodes) && nodes->upper + plan->spares == job->tasks &&
        job->tasks != job->nodes) {
        plan->tasks = 1;
        plan->task = 0;
        plan->slurm_order = job->task_id;
        plan->spans_step = true;
        rank_source = "SLURM_PROCID";
    } else {
        plan->slurm_order = job->node_id;
        if (match_step(plan, address, error) < 0)
            return -1;
    }
    if (!plan_given(plan, OPT_NODE_RANK))
        derive_count(plan, OPT_NODE_RANK, plan->slurm_order, rank_source);
    return 0;
}

static int check_spares(const struct plan *plan, const struct endpoint *address,
                        struct error *error)
{
    const struct setting *spares = &plan->settings[OPT_SPARES];
    const struct slurm_job *job = &plan->slurm;
    bool sized_by_slurm = job->id && !plan_given(plan, OPT_NNODES);
    int nodes =
        sized_by_slurm ? job->nodes : (int)plan->settings[OPT_NNODES].upper;

    if (plan->spares == 0)
        return 0;
    if (acts_alone(plan, address) ||
        (!job->id && !*address->host && address->port == NO_PORT))
        return error_set(error,
                         "spares is %s (from %s), but no other node can find "
                         "this run; give an endpoint or a master address",
                         spares->text, spares->source);
    if (sized_by_slurm ? plan->spares >= nodes : plan->spares > nodes)
        return error_set(
            error, "spares is %s (from %s), which is too many for %d node%s",
            spares->text, spares->source, nodes, text_plural(nodes));
    return 0;
}

static void warn_of_surprises(struct plan *plan, const struct endpoint *address)
{
    const struct slurm_job *job = &plan->slurm;
    bool by_localhost = address->port == 0 || host_is_localhost(address->host);

    if (!job->in_step && plan->action == ACTION_LAUNCH &&
        !on_allocated_node(plan))
        strv_pushf(&plan->warnings,
                   "the workers start on %s, which is no node of job %s; put "
                   "srun in front to use the job's nodes",
                   plan->around->hostname, job->id);
    if (job->in_step && job->nodes > 1 && job->task_id == 0 && by_localhost &&
        !plan_given(plan, OPT_NNODES))
        strv_pushf(&plan->warnings,
                   "the address is localhost or has port 0, so each of this "
                   "step's %d nodes has a run of its own; leave the address "
                   "out for one run, or give --nnodes=1",
                   job->nodes);
}

static int size_nodes(struct plan *plan, const struct endpoint *address,
                      struct error *error)
{
    const struct setting *nodes = &plan->settings[OPT_NNODES];

    plan->tasks = 1;
    plan->slurm_order = -1;
    plan->spares = (int)MIN(plan_number(plan, OPT_SPARES), MAX_NODES + 1);
    if (check_spares(plan, address, error) < 0)
        return -1;
    if (plan_on(plan, OPT_STANDALONE) || address->port == 0) {
        if (nodes->number > 1)
            return error_set(error,
                             "nnodes is %s (from %s), but no other node can "
                             "find a run with %s",
                             nodes->text, nodes->source,
                             plan_on(plan, OPT_STANDALONE) ? "--standalone"
                                                           : "port 0");
        plan->settings[OPT_NNODES].upper = 1;
    }
    if (plan->slurm.id && !acts_alone(plan, address)) {
        if (!plan->slurm.in_step)
            consider_srun(plan, address);
        else if (place_in_step(plan, address, error) < 0)
            return -1;
    }
    warn_of_surprises(plan, address);
    plan->min_nodes = (int)nodes->number;
    plan->max_nodes = (int)nodes->upper;
    plan->all_nodes = plan->max_nodes + plan->spares;
    return 0;
}

static int count_devices(struct plan *plan, struct error *error)
{
    struct setting *workers = &plan->settings[OPT_NPROC_PER_NODE];
    int (*count_of)(enum device) = plan->around->count_devices;
    enum device kind = (enum device)(-1 - workers->number);
    int count = count_of(kind == DEVICE_AUTO ? DEVICE_GPU : kind);

    if (kind == DEVICE_AUTO && count == 0)
        count = count_of(DEVICE_XPU);
    if (kind == DEVICE_AUTO && count == 0)
        count = count_of(DEVICE_CPU);
    if (count == 0)
        return error_set(error,
                         "nproc_per_node is %s (from %s), but no such device "
                         "is visible here; give a number, cpu or auto",
                         workers->text, workers->source);
    derive_count(plan, OPT_NPROC_PER_NODE, MIN(count, MAX_WORKERS_PER_NODE),
                 workers->source);
    return 0;
}

/* The part of a total that falls to the launchers before this one. */
static int share_before(int total, int index, int count)
{
    return total / count * index + MIN(index, total % count);
}

static int share_of(int total, int index, int count)
{
    return share_before(total, index + 1, count) -
           share_before(total, index, count);
}

static void take_slurm_gpus(struct plan *plan, bool alone)
{
    const struct slurm_job *job = &plan->slurm;
    int gpus = job->gpus;

    if (plan->tasks < job->local_tasks && job->own_gpus)
        gpus = job->own_gpus;
    else if (plan->tasks < job->local_tasks && !alone)
        gpus = MAX(share_of(gpus, job->local_id, job->local_tasks), 1);
    derive_count(plan, OPT_NPROC_PER_NODE, MIN(gpus, MAX_WORKERS_PER_NODE),
                 job->gpus_variable);
    if (plan->config.model_is_single && gpus > 1 && job->task_id == 0)
        strv_pushf(&plan->warnings,
                   "%s says gpu: single, but Slurm gave this node %d GPUs and "
                   "each gets a worker; set NPROC=1 for one",
                   plan->config.model_source, gpus);
}

static void take_all_gpus(struct plan *plan)
{
    int gpus = plan->around->count_devices(DEVICE_GPU);

    derive_count(plan, OPT_NPROC_PER_NODE,
                 MIN(MAX(gpus, 1), MAX_WORKERS_PER_NODE),
                 plan->config.model_source);
    if (gpus == 0)
        strv_pushf(&plan->warnings,
                   "%s says gpu: multi, but there is no num_gpus and no GPU is "
                   "visible, so there is one worker",
                   plan->config.model_source);
}

static void choose_workers(struct plan *plan, bool alone)
{
    const struct config_file *config = &plan->config;

    if (plan->slurm.gpus > 0)
        take_slurm_gpus(plan, alone);
    else if (plan->tasks > 1)
        derive_count(plan, OPT_NPROC_PER_NODE, plan->tasks,
                     "SLURM_STEP_TASKS_PER_NODE");
    else if (!plan->slurm.id && config->model_workers == MODEL_ALL_GPUS)
        take_all_gpus(plan);
    else if (!plan->slurm.id && config->model_workers > 0)
        derive_count(plan, OPT_NPROC_PER_NODE, config->model_workers,
                     config->model_source);
}

static int size_workers(struct plan *plan, bool alone, struct error *error)
{
    const struct setting *workers = &plan->settings[OPT_NPROC_PER_NODE];

    if (!setting_given(workers)) {
        choose_workers(plan, alone);
    } else if (workers->number < 0) {
        bool counts_gpus = -1 - workers->number != DEVICE_CPU;

        /* Tasks that share a node must agree, though each sees only a part. */
        if (plan->tasks > 1 && plan->slurm.own_gpus && counts_gpus)
            derive_count(plan, OPT_NPROC_PER_NODE,
                         MIN(plan->slurm.gpus, MAX_WORKERS_PER_NODE),
                         workers->source);
        else if (count_devices(plan, error) < 0)
            return -1;
    }

    int total = (int)workers->number;
    plan->first_worker = share_before(total, plan->task, plan->tasks);
    plan->workers = share_of(total, plan->task, plan->tasks);
    if (total < plan->tasks && plan->slurm.task_id == 0)
        strv_pushf(&plan->warnings,
                   "%d tasks share %d worker%s (from %s) on this node, so some "
                   "start none; --ntasks-per-node=1 is enough",
                   plan->tasks, total, text_plural(total), workers->source);
    return 0;
}

int plan_size(struct plan *plan, const struct endpoint *address,
              struct error *error)
{
    if (size_nodes(plan, address, error) < 0)
        return -1;
    if (plan->action == ACTION_SRUN)
        return 0;
    return size_workers(plan, acts_alone(plan, address), error);
}

/* How many nodes there are, and which of them is this launcher's. */
#include "src/config/plan_internal.h"
#include "src/util/str.h"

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
           (plan->process->typed_at_prompt && plan->slurm.in_step &&
            env_get(plan->process->env, "SLURM_PTY_PORT"));
}

static bool on_allocated_node(const struct plan *plan)
{
    const struct slurm_job *job = &plan->slurm;
    const char *hostname = plan->process->hostname;

    if (job->node_names.count == 0)
        return true;
    if (job->node_name)
        return strv_contains(&job->node_names, job->node_name);

    const char *rest = str_skip_prefix(hostname, job->node_names.items[0]);
    return rest && (*rest == '\0' || *rest == '.');
}

/* Outside a step, only srun reaches the allocation's other nodes. */
static void maybe_use_srun(struct plan *plan, const struct endpoint *address)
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
            plan_derive_count(plan, OPT_NNODES, working, job->nodes_variable);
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
              nodes->text, nodes->source, job->nodes, str_plural(job->nodes),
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

static int size_from_step(struct plan *plan, const struct endpoint *address,
                          struct error *error)
{
    const struct slurm_job *job = &plan->slurm;
    const struct setting *nodes = &plan->settings[OPT_NNODES];
    const char *rank_source = "SLURM_NODEID";

    plan->tasks = job->local_tasks;
    plan->task = job->local_id;
    /* Nobody else could find a coordinator on localhost. */
    if (!setting_given(nodes) && (!*address->host || names_other_host(address)))
        plan_derive_count(plan, OPT_NNODES, job->nodes - plan->spares,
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
        plan_derive_count(plan, OPT_NODE_RANK, plan->slurm_order, rank_source);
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
            spares->text, spares->source, nodes, str_plural(nodes));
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
                   plan->process->hostname, job->id);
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
            maybe_use_srun(plan, address);
        else if (size_from_step(plan, address, error) < 0)
            return -1;
    }
    warn_of_surprises(plan, address);
    plan->min_nodes = (int)nodes->number;
    plan->max_nodes = (int)nodes->upper;
    plan->all_nodes = plan->max_nodes + plan->spares;
    return 0;
}

int plan_size(struct plan *plan, const struct endpoint *address,
              struct error *error)
{
    const struct config_file *config = &plan->config;

    if (size_nodes(plan, address, error) < 0)
        return -1;
    if (plan->action == ACTION_SRUN)
        return 0;
    if (plan->slurm.task_id == 0)
        strv_extend(&plan->warnings, config->warnings.items);
    if (*config->model_error.text && !plan->slurm.id &&
        !plan_given(plan, OPT_NPROC_PER_NODE))
        return error_set(error, "%s", config->model_error.text);
    if (plan_workers(plan, error) == 0)
        return 0;
    /* An unexpanded CUDA_VISIBLE_DEVICES would hide every GPU. */
    if (*config->unset_error.text)
        *error = config->unset_error;
    return -1;
}

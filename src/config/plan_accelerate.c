/*
 * Turns the sizes and the address in Accelerate's config into our settings, as
 * "accelerate launch" turns them into torchrun's. Flags and variables win.
 */
#include <limits.h>
#include <stdlib.h>

#include "src/config/plan_internal.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

static const struct accelerate_value *value_of(const struct plan *plan,
                                               enum accelerate_key key)
{
    return &plan->config.accelerate.values[key];
}

/*
 * Leaves the count as it is if the file has none. Accelerate's -1 means that.
 */
static int read_count(const struct plan *plan, enum accelerate_key key,
                      int *count, struct error *error)
{
    const struct accelerate_value *value = value_of(plan, key);

    if (!value->text || streq(value->text, "-1") ||
        parse_int(value->text, 1, INT_MAX, count))
        return 0;
    return error_set(error,
                     "%s: bad value '%.200s' for %s: expected a number above 0",
                     value->source, value->text, accelerate_key_names[key]);
}

static int set_option(struct plan *plan, enum option_id id,
                      enum accelerate_key key, struct error *error)
{
    const struct accelerate_value *value = value_of(plan, key);

    return value->text ? settings_set(plan->settings, id, value->text,
                                      ORIGIN_FILE, value->source, error)
                       : 0;
}

static int set_address(struct plan *plan, struct error *error)
{
    const struct accelerate_value *host =
        value_of(plan, ACCELERATE_MAIN_PROCESS_IP);
    const char *port = value_of(plan, ACCELERATE_MAIN_PROCESS_PORT)->text;

    if (plan_given(plan, OPT_RDZV_ENDPOINT))
        return 0;
    if (set_option(plan, OPT_RDZV_BACKEND, ACCELERATE_RDZV_BACKEND, error) < 0)
        return -1;
    if (plan_number(plan, OPT_RDZV_BACKEND) != BACKEND_C10D) {
        if (set_option(plan, OPT_MASTER_ADDR, ACCELERATE_MAIN_PROCESS_IP,
                       error) < 0 ||
            set_option(plan, OPT_MASTER_PORT, ACCELERATE_MAIN_PROCESS_PORT,
                       error) < 0)
            return -1;
        return set_option(plan, OPT_NODE_RANK, ACCELERATE_MACHINE_RANK, error);
    }
    if (!host->text)
        return 0;

    char *endpoint = xasprintf("%s:%s", host->text, port ? port : "29500");
    int result = settings_set(plan->settings, OPT_RDZV_ENDPOINT, endpoint,
                              ORIGIN_FILE, host->source, error);
    free(endpoint);
    return result;
}

static int set_nodes(struct plan *plan, struct error *error)
{
    const struct setting *nodes = &plan->settings[OPT_NNODES];
    bool has_address = value_of(plan, ACCELERATE_MAIN_PROCESS_IP)->text ||
                       plan_given(plan, OPT_MASTER_ADDR) ||
                       plan_given(plan, OPT_RDZV_ENDPOINT);
    int machines = 1;

    if (read_count(plan, ACCELERATE_NUM_MACHINES, &machines, error) < 0)
        return -1;
    if (machines > 1 && !setting_given(nodes)) {
        /* Whoever gives a number of workers and no address wants one node. */
        if (!has_address && plan_given(plan, OPT_NPROC_PER_NODE))
            return 0;
        if (!has_address)
            return error_set(
                error,
                "%s: num_machines is %d, but there is no "
                "main_process_ip at which they could meet; add "
                "that, or give --nnodes 1 to use only this machine",
                value_of(plan, ACCELERATE_NUM_MACHINES)->source, machines);
        if (set_option(plan, OPT_NNODES, ACCELERATE_NUM_MACHINES, error) < 0)
            return -1;
    }
    return nodes->upper > 1 ? set_address(plan, error) : 0;
}

static int set_workers(struct plan *plan, struct error *error)
{
    const char *source = value_of(plan, ACCELERATE_NUM_PROCESSES)->source;
    int processes = 0, nodes = (int)plan->settings[OPT_NNODES].upper;

    if (plan_given(plan, OPT_NPROC_PER_NODE))
        return 0;
    if (read_count(plan, ACCELERATE_NUM_PROCESSES, &processes, error) < 0)
        return -1;
    if (processes == 0)
        return 0;
    if (processes % nodes != 0)
        return error_set(error,
                         "%s: num_processes is %d, which %d nodes cannot share "
                         "equally; change it, or give --nproc-per-node",
                         source, processes, nodes);

    char *workers = xasprintf("%d", processes / nodes);
    int result = settings_set(plan->settings, OPT_NPROC_PER_NODE, workers,
                              ORIGIN_FILE, source, error);
    free(workers);
    return result;
}

int plan_apply_accelerate(struct plan *plan, struct error *error)
{
    const char *independent = plan_independent_option(plan);

    if ((independent || plan_on(plan, OPT_NO_PROBE)) &&
        plan->slurm.task_id == 0)
        strv_pushf(
            &plan->warnings,
            "with --%s, Accelerate does not get the settings in %s, such "
            "as its precision",
            independent ? independent : "no-probe",
            plan_text(plan, OPT_CONFIG));
    /* One file serves allocations of any size. */
    if (plan->slurm.id || plan->nested)
        return 0;
    if (!plan_on(plan, OPT_STANDALONE) && set_nodes(plan, error) < 0)
        return -1;
    return set_workers(plan, error);
}

#include "launcher/common/node_context.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/common/command.h"
#include "launcher/common/worker_gpus.h"
#include "src/devices/devices.h"
#include "src/devices/numa.h"
#include "src/util/clock.h"
#include "src/util/file.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

static int choose_interface(struct node_context *node, struct error *error)
{
    const struct setting *choice = &node->plan->settings[OPT_INTERFACE];

    if (!choice->text || interface_find(choice->text, &node->interface))
        return 0;
    error_set(error,
              "interface is %s (from %s), but %s has no such interface that is "
              "up and has an address",
              choice->text, choice->source, node->name);
    if (!plan_is_site_default(node->plan, OPT_INTERFACE))
        return -1;
    if (node->plan->task == 0)
        log_warning("%s; going on without it", error->text);
    return 0;
}

static int choose_cpus(struct node_context *node, struct error *error)
{
    const struct plan *plan = node->plan;
    int needed = worker_gpus_needed(plan);

    if (!plan_text(plan, OPT_NUMA_BINDING) || needed == 0)
        return 0;
    node->cpu_set_count = needed;
    node->cpus = xcalloc(needed, sizeof(cpu_set_t));
    if (numa_choose_cpus((enum numa_binding)plan_number(plan, OPT_NUMA_BINDING),
                         "", plan->process->env, needed, node->cpus,
                         error) == 0)
        return 0;
    if (!plan_is_site_default(plan, OPT_NUMA_BINDING))
        return error_set(error, "--numa-binding: %s", error->text);
    /* Hosts without GPUs, such as login hosts, get the same site config. */
    log_debug("leaving out the site's numa_binding: %s", error->text);
    free(node->cpus);
    node->cpus = NULL;
    node->cpu_set_count = 0;
    return 0;
}

/* Checks --report at the start, so that a long run does not lose its report. */
static int check_report(const struct plan *plan, struct error *error)
{
    const char *path = plan_text(plan, OPT_REPORT);
    struct stat status;

    if (!path || (plan->report_has_pattern && plan_on(plan, OPT_DRY_RUN)))
        return 0;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return error_set(error, "--report needs a file, but %s is a folder",
                         path);
    if (str_skip_prefix(path, "/dev/") && access(path, W_OK) == 0)
        return 0;

    char *copy = xstrdup(path);
    const char *folder = dirname(copy);
    /* Nobody can make a folder that is named for the job before it exists. */
    int result = plan->report_has_pattern ? dir_make(folder) : 0;
    if (result == 0)
        result = access(folder, W_OK | X_OK);
    if (result < 0)
        error_set(error, "cannot write --report %s: %m", path);
    free(copy);
    return result;
}

/*
 * There is no warning if the affinity mask has all of the machine's CPUs, since
 * asking Slurm for more could not help.
 */
static void warn_of_few_cpus(const struct node_context *node)
{
    const struct plan *plan = node->plan;
    const struct setting *setting = &plan->settings[OPT_NPROC_PER_NODE];
    int workers = plan->workers, allocated;

    if (!plan->slurm.id || plan->slurm.task_id != 0 || setting->number == 1)
        return;

    int cpus = devices_count_cpus();
    if (cpus >= sysconf(_SC_NPROCESSORS_ONLN))
        return;
    /* Tasks that are not bound share one mask, which holds the allocation. */
    if (parse_int(env_get(plan->process->env, "SLURM_CPUS_ON_NODE"), 1, INT_MAX,
                  &allocated) &&
        allocated == cpus)
        workers = (int)setting->number;
    if (workers > cpus)
        log_warning("%d workers (from %s) share %d CPU%s on %s; raise "
                    "--cpus-per-task, or give srun --cpu-bind=none",
                    workers, setting->source, cpus, str_plural(cpus),
                    node->name);
}

static void warn_of_empty_filter(const struct plan *plan)
{
    const char *filter = plan_text(plan, OPT_LOCAL_RANKS_FILTER);
    int workers = (int)plan_number(plan, OPT_NPROC_PER_NODE);
    bool shown = false;

    for (int rank = 0; rank < workers && !shown; rank++)
        ranks_parse(filter, rank, &shown);
    if (!shown && plan->task == 0)
        log_warning(
            "--local-ranks-filter %s hides all output: local ranks end at %d",
            filter, workers - 1);
}

static void warn_of_missing_features(char *const *env)
{
    if (streq(env_get(env, "TORCHELASTIC_ENABLE_FILE_TIMER"), "1"))
        log_warning("TORCHELASTIC_ENABLE_FILE_TIMER has no effect: rankrun "
                    "enforces no timers that workers set");
    if (env_get(env, "TORCHELASTIC_HEALTH_CHECK_PORT"))
        log_warning("TORCHELASTIC_HEALTH_CHECK_PORT has no effect: rankrun "
                    "serves no health check");
}

int node_context_gather(struct node_context *node, const struct plan *plan,
                        struct error *error)
{
    char *const *env = plan->process->env;

    *node = (struct node_context){.plan = plan, .name = plan_node_name(plan)};
    node->serves_store =
        !plan_on(plan, OPT_NO_STORE) &&
        (plan->rdzv_mode == RDZV_MODE_STATIC ||
         !streq(env_get(env, "TORCH_DISABLE_SHARE_RDZV_TCP_STORE"), "1"));
    node->started_ms = clock_now_ms();
    getrlimit(RLIMIT_NOFILE, &node->file_limit);
    if (choose_interface(node, error) < 0 ||
        worker_gpus_check(plan, error) < 0 || choose_cpus(node, error) < 0 ||
        check_report(plan, error) < 0 ||
        authentication_choose(&node->auth, plan, error) < 0)
        return -1;
    node->program = command_find_program(plan);
    if (plan->config.accelerate.is_present)
        node->accelerate_config = realpath(plan_text(plan, OPT_CONFIG), NULL);
    worker_gpus_warn(plan);
    warn_of_few_cpus(node);
    warn_of_empty_filter(plan);
    warn_of_missing_features(env);
    return 0;
}

void node_context_clear(struct node_context *node)
{
    authentication_clear(&node->auth);
    free(node->program);
    free(node->accelerate_config);
    free(node->cpus);
}

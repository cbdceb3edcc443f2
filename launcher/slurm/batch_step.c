#include "launcher/slurm/batch_step.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/slurm/handover.h"
#include "launcher/slurm/parent_link.h"
#include "launcher/slurm/srun.h"
#include "launcher/slurm/srun_child.h"
#include "launcher/slurm/task_process.h"
#include "src/net/unix_socket.h"
#include "src/util/exit_codes.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/random.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* The name of the abstract socket at which the task finds its parent. */
#define SOCKET_VARIABLE "SLURM_RANKRUN_HANDOVER"

struct handover_offer {
    struct handover *handover;
    int task; /* the connection, or -1 */
};

/*
 * srun reads options from Slurm's and pyxis's variables, and would apply the
 * job's task layout, binding and plugin options to this step. So it gets only
 * those that it needs to find the job.
 */
static bool is_for_srun(const char *entry)
{
    if (str_skip_prefix(entry, "SLURM_CONF") ||
        str_skip_prefix(entry, "SLURM_JOB_ID="))
        return true;
    return !str_skip_prefix(entry, "SLURM") &&
           !str_skip_prefix(entry, "_SLURM_") &&
           !str_skip_prefix(entry, "SRUN_") &&
           !str_skip_prefix(entry, "PYXIS_");
}

/* With --overlap, the step neither waits for other steps nor holds them up. */
static void build_call(struct srun_call *call, const struct plan *plan)
{
    const char *gpus = env_get(plan->process->env, "SLURM_GPUS_ON_NODE");

    strv_split(&call->argv,
               "srun --nodes=1 --ntasks=1 --overlap --whole --mem=0 --mpi=none "
               "--export=ALL --input=none --immediate=30 --quiet",
               " ");
    strv_pushf(&call->argv, "--nodelist=%s", plan->slurm.node_name);
    if (gpus && plan->slurm.gpus > 0)
        strv_pushf(&call->argv, "--gres=gpu:%s", gpus);
    srun_add_launcher(&call->argv, plan);
    for (char *const *entry = plan->process->env; *entry; entry++)
        if (is_for_srun(*entry))
            strv_push(&call->env, *entry);
}

/* The step's task reads the config too, and we have already emptied a pipe. */
static bool config_can_be_read_again(const struct plan *plan)
{
    const char *config = plan_text(plan, OPT_CONFIG);
    struct stat status;

    return !config || (!str_skip_prefix(config, "/dev/") &&
                       stat(config, &status) == 0 && S_ISREG(status.st_mode));
}

static void task_connected_cb(int fd, void *arg)
{
    struct handover_offer *offer = arg;

    if (offer->task < 0 && handover_send(offer->handover, fd))
        offer->task = fd;
    else
        close(fd);
}

int batch_step_run(const struct plan *plan)
{
    if (plan->action != ACTION_LAUNCH || plan_on(plan, OPT_DRY_RUN) ||
        !runs_in_batch_script(plan) || !config_can_be_read_again(plan))
        return NO_BATCH_STEP;

    struct handover_offer offer = {handover_create(), .task = -1};
    struct srun_call call = {.base = xcheck(event_base_new())};
    char name[48] = "rankrun-handover-";

    random_hex(name + strlen(name), sizeof(name) - strlen(name));

    struct unix_listener *listener =
        offer.handover ? unix_listen(call.base, name, task_connected_cb, &offer)
                       : NULL;
    build_call(&call, plan);
    env_set(&call.env, SOCKET_VARIABLE, "%s", name);

    int status = listener ? srun_child_run(plan, &call) : NO_BATCH_STEP;
    bool has_run = offer.task >= 0 && handover_was_accepted(offer.task);
    if (!has_run && call.stop_signals == 0) {
        log_debug("no step of its own could be had for this launcher");
        status = NO_BATCH_STEP;
    } else if (!has_run) {
        log_error("stopped by %s before the workers had started",
                  signal_label(call.last_stop_signal).text);
        status = EXIT_SIGNAL_BASE + call.last_stop_signal;
    }
    if (offer.task >= 0)
        close(offer.task);
    unix_listener_close(listener);
    srun_call_clear(&call);
    free(offer.handover);
    return status;
}

enum batch_step_role batch_step_enter(void)
{
    static const char *const kept[] = {PARENT_PORT_VARIABLE,
                                       PARENT_TOKEN_VARIABLE};
    static struct strv env;
    const char *name = getenv(SOCKET_VARIABLE);

    if (!name)
        return BATCH_STEP_NONE;

    int parent = unix_connect(name);
    if (parent < 0 || !handover_receive(parent, &env))
        return BATCH_STEP_DECLINED;
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (getenv(kept[i]))
            env_set(&env, kept[i], "%s", getenv(kept[i]));
    environ = env.items;
    /* We are outside any container, or else the handover would have failed. */
    if (getenv("PYXIS_CONTAINER_IMAGE"))
        log_warning(
            "PYXIS_CONTAINER_IMAGE has no effect on a run that stays on the "
            "batch script's node; write `srun rankrun` to use the container");
    return BATCH_STEP_ENTERED;
}

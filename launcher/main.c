/*
 * The entry point of rankrun. It resolves a plan, and then launches workers,
 * calls srun or sbatch, runs the command in place or prints information. The
 * same binary also runs as a preloader's keeper, as a shard worker and as the
 * worker of --check.
 */
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/attempt/workspace.h"
#include "launcher/check_worker/main.h"
#include "launcher/common/command.h"
#include "launcher/common/shared_output.h"
#include "launcher/dry_run.h"
#include "launcher/in_place.h"
#include "launcher/keeper/keeper.h"
#include "launcher/launcher.h"
#include "launcher/preload/preload_command.h"
#include "launcher/reports/console.h"
#include "launcher/services/services.h"
#include "launcher/shard_worker/main.h"
#include "launcher/slurm/batch_step.h"
#include "launcher/slurm/failed_start.h"
#include "launcher/slurm/hidden_step.h"
#include "launcher/slurm/job_flags.h"
#include "launcher/slurm/srun.h"
#include "launcher/slurm/submit.h"
#include "launcher/slurm/task_process.h"
#include "src/config/usage.h"
#include "src/devices/devices.h"
#include "src/util/exit_codes.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/random.h"
#include "src/util/str.h"

static int count_devices(enum device kind, char *const *env)
{
    if (kind == DEVICE_CPU)
        return devices_count_cpus();
    return kind == DEVICE_XPU ? devices_count_xpus("", env)
                              : devices_count_gpus("", env);
}

struct uuid {
    char text[37];
};

static struct uuid make_uuid(void)
{
    struct uuid uuid;

    random_hex(uuid.text, sizeof(uuid.text));
    uuid.text[8] = uuid.text[13] = uuid.text[18] = uuid.text[23] = '-';
    uuid.text[14] = '4';
    uuid.text[19] = "89ab"[random_u32() % 4];
    return uuid;
}

/* Opens closed standard streams, or else a socket would take their numbers. */
static void fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            open("/", O_RDONLY);
}

static int print_info(const struct plan *plan)
{
    if (plan_on(plan, OPT_HELP))
        usage_print_help(stdout);
    else if (plan_on(plan, OPT_VERSION))
        puts("rankrun " PACKAGE_VERSION);
    else
        usage_print_completion(
            stdout, (enum shell)plan_number(plan, OPT_PRINT_COMPLETION));
    return EXIT_SUCCESS;
}

static int refuse(struct plan *plan, const struct error *error)
{
    console_print_warnings(plan);
    log_error("%s", error->text);
    failed_start_report(plan, FAILED_BEFORE_DIALING);
    return EXIT_USAGE;
}

static int launch(struct plan *plan, bool in_batch_step)
{
    struct node_context node;
    struct error error;
    char *log_folder = NULL;
    int status = EXIT_SUCCESS;
    bool is_dry_run = plan_on(plan, OPT_DRY_RUN);

    if (node_context_gather(&node, plan, &error) < 0 ||
        (!is_dry_run && log_folder_create(plan, &log_folder, &error) < 0)) {
        status = refuse(plan, &error);
    } else if (is_dry_run) {
        dry_run_print(plan, &node.auth.policy);
    } else {
        if (!in_batch_step)
            warn_if_task_dies_of_term(plan);
        status = launcher_run(&node, plan, log_folder);
    }
    free(log_folder);
    node_context_clear(&node);
    return status;
}

/*
 * Whether an unset variable in the config is an error here. A rankrun that
 * leaves the workers to a step may lack variables that the step has. A dry run
 * in a batch script stands for such a rankrun too.
 */
static bool needs_config_variables(const struct plan *plan)
{
    if (plan->action != ACTION_LAUNCH)
        return plan->action == ACTION_IN_PLACE;
    return !plan_on(plan, OPT_DRY_RUN) || !runs_in_batch_script(plan);
}

static int follow_plan(struct plan *plan, bool in_batch_step)
{
    struct error error;
    int status = in_batch_step ? NO_BATCH_STEP : batch_step_run(plan);

    if (status != NO_BATCH_STEP)
        return status;
    /* The coordinator sees to it that only one task prints each warning. */
    if (output_may_be_shared(plan))
        log_collect_warnings(&plan->warnings);
    if (*plan->config.unset_error.text && needs_config_variables(plan))
        return refuse(plan, &plan->config.unset_error);
    if (hidden_step_check(plan, &error) < 0 ||
        job_flags_check(plan, &error) < 0 || services_check(plan, &error) < 0 ||
        preload_check_modules(plan, &error) < 0)
        return refuse(plan, &error);
    if (!output_may_be_shared(plan))
        console_print_warnings(plan);
    if (plan->action == ACTION_PRINT_INFO)
        return print_info(plan);
    if (plan->action == ACTION_SUBMIT)
        return submit_run(plan);
    if (plan->action == ACTION_LAUNCH)
        return launch(plan, in_batch_step);
    if (plan_on(plan, OPT_DRY_RUN)) {
        dry_run_print(plan, NULL);
        return EXIT_SUCCESS;
    }
    return plan->action == ACTION_SRUN ? srun_run(plan) : in_place_run(plan);
}

static int run(const struct process_info *process, bool in_batch_step)
{
    struct error error;
    struct plan plan;
    int status = EXIT_USAGE;

    if (plan_resolve(&plan, process, &error) == 0) {
        log_setup("rankrun", plan_on(&plan, OPT_VERBOSE) ? LOG_VERBOSE
                             : plan_on(&plan, OPT_QUIET) ? LOG_QUIET
                                                         : LOG_NORMAL);
        status = follow_plan(&plan, in_batch_step);
    } else {
        log_error("%s", error.text);
        if (plan_resolve_rendezvous_only(&plan) == 0)
            failed_start_report(&plan, FAILED_BEFORE_DIALING);
    }
    plan_clear(&plan);
    return status;
}

int main(int argc, char **argv)
{
    char hostname[HOST_NAME_MAX + 1] = "";
    struct uuid uuid = make_uuid();

    if (argc < 1)
        return EXIT_USAGE;
    if (streq(argv[0], KEEPER_NAME))
        return keeper_adopt(argc, argv);
    if (streq(argv[1], SHARD_SLOT_ARGUMENT))
        return shard_slot_main(argv + 2);
    if (streq(argv[1], CHECK_WORKER_ARGUMENT))
        return check_worker_main(argv + 2);
#ifdef M_ARENA_MAX
    /* Our threads allocate little, and each arena makes a fork slower. */
    mallopt(M_ARENA_MAX, 1);
#endif
    fill_closed_streams();
    gethostname(hostname, sizeof(hostname) - 1);

    char *const *first_env = environ;
    enum batch_step_role role = batch_step_enter();
    if (role == BATCH_STEP_DECLINED)
        return EXIT_SUCCESS;

    struct process_info process = {
        .argv = argv,
        .env = environ,
        .hostname = hostname,
        .fresh_id = uuid.text,
        /* Only an interactive shell gives each command a group of its own. */
        .typed_at_prompt = isatty(STDIN_FILENO) && getpgrp() != getsid(0),
        .count_devices = count_devices,
        .step_env = role == BATCH_STEP_ENTERED ? first_env : NULL,
        .site_config_path = SYSCONFDIR "/rankrun.yaml",
    };
    int status = run(&process, role == BATCH_STEP_ENTERED);
    log_flush(LOG_EXIT_TIMEOUT_MS);
    return status;
}

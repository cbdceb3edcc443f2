#include "src/config/plan.h"

#include <stdlib.h>
#include <string.h>

#include "src/config/argument_values.h"
#include "src/config/command_line.h"
#include "src/config/plan_internal.h"
#include "src/config/spank_handoff.h"
#include "src/slurm/file_pattern.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define TORCHRUN_KEEP_ALIVE_MS 5000
#define TORCHRUN_KEEP_ALIVE_ATTEMPTS 3

static bool only_prints_info(const struct plan *plan)
{
    return plan_on(plan, OPT_HELP) || plan_on(plan, OPT_VERSION) ||
           plan_given(plan, OPT_PRINT_COMPLETION);
}

static int read_flags(struct plan *plan, struct error *error)
{
    char *const *argv = plan->process->argv, *const *env = plan->process->env;

    plan->wrapped = spank_handoff_read_command(argv, env, &plan->command);
    if (!plan->wrapped &&
        command_line_parse(argv + 1, plan->settings, &plan->command, error) < 0)
        return -1;
    return spank_handoff_apply_user_flags(
        plan->settings, env_get(env, USER_FLAGS_VARIABLE), error);
}

/*
 * The mark names the step and host, because a worker may start a job or a step
 * of its own, or use ssh, and those inherit the variable.
 */
static int read_slurm(struct plan *plan, struct error *error)
{
    const struct process_info *process = plan->process;

    if (slurm_job_read(&plan->slurm, process->env, error) < 0 &&
        !plan->as_torchrun && !plan_on(plan, OPT_STANDALONE))
        return -1;
    slurm_job_read(&plan->enclosing_job, process->env, error);

    char *label = slurm_job_label(&plan->slurm);
    plan->worker_mark = xasprintf("%s@%s", label, process->hostname);
    free(label);

    const char *mark = env_get(process->env, WORKER_VARIABLE);
    /*
     * A worker's container may hide Slurm's variables. Our own mark then has no
     * step, so only the hosts can be compared.
     */
    if (mark && !plan->slurm.id)
        mark = strchr(mark, '@');
    plan->nested = streq(mark, plan->worker_mark);
    if (plan->nested || plan->as_torchrun)
        slurm_job_clear(&plan->slurm);
    return 0;
}

static int read_variables(struct plan *plan, struct error *error)
{
    const char *nproc = env_get(plan->process->env, "NPROC");

    /* In a worker, these variables were meant for the launcher above us. */
    if (plan->nested)
        return 0;
    if (settings_read_variables(plan->settings, plan->process->env, error) < 0)
        return -1;
    if (!nproc || !*nproc || plan->as_torchrun ||
        plan_given(plan, OPT_NPROC_PER_NODE))
        return 0;
    return settings_set(plan->settings, OPT_NPROC_PER_NODE, nproc,
                        ORIGIN_VARIABLE, "NPROC", error);
}

/*
 * Expands a leading ~ in paths. Neither YAML nor --flag=~/x does that, and
 * nobody wants a folder that is really named ~.
 */
static void expand_home(struct plan *plan)
{
    const char *home = env_get(plan->process->env, "HOME");

    for (enum option_id id = 0; home && id < OPT_COUNT; id++) {
        struct setting *setting = &plan->settings[id];
        const char *rest =
            setting->text ? str_skip_prefix(setting->text, "~") : NULL;

        if (rest && (*rest == '/' || !*rest) &&
            (options[id].type == VALUE_FILE ||
             options[id].type == VALUE_FOLDER))
            setting_derive(setting, 0, setting->source, "%s%s", home, rest);
    }
}

/* Returns whether the path had a pattern. Outside a job, none is replaced. */
static bool expand_job_patterns(struct plan *plan, enum option_id id)
{
    struct setting *setting = &plan->settings[id];
    const char *node = plan->enclosing_job.node_name;

    if (!setting->text || !plan->enclosing_job.id)
        return false;

    char *path = file_pattern_expand(setting->text, plan->process->env,
                                     node ? node : plan->process->hostname);
    bool has_changed = !streq(path, setting->text);
    setting_derive(setting, 0, setting->source, "%s", path);
    free(path);
    return has_changed;
}

static int read_config(struct plan *plan, struct error *error)
{
    expand_home(plan);

    const char *path = plan_text(plan, OPT_CONFIG);
    if (!path)
        return 0;

    struct config_context context = {plan->process->env,
                                     plan->process->step_env,
                                     plan->command.count > 0, plan->nested};
    if (config_file_read(&plan->config, path, &context, plan->settings, error) <
        0)
        return -1;
    if (plan->config.accelerate.is_present)
        return plan_apply_accelerate(plan, error);
    if (!plan->config.has_launch && !plan->config.model_source)
        strv_pushf(&plan->warnings,
                   "%s has nothing for rankrun: no keys indented under "
                   "launch:, and no gpu or num_gpus under models:",
                   path);
    expand_home(plan);
    return 0;
}

/* srun takes the word after --rankrun for the command, not for its value. */
static void warn_of_missing_equals(struct plan *plan)
{
    const char *word =
        plan->command.count > 1 ? basename(plan->command.items[0]) : "";
    bool bare_env =
        streq(word, "env") && !strpbrk(plan->command.items[1], "=-");

    if (plan->wrapped && plan->slurm.task_id == 0 &&
        (bare_env || streq(word, "off")))
        strv_pushf(&plan->warnings,
                   "the command is %s; did you mean --rankrun=%s?", word, word);
}

static int choose_command(struct plan *plan, struct error *error)
{
    const struct setting *settings = plan->settings;
    bool no_python =
        plan_on(plan, OPT_NO_PYTHON) && !plan_on(plan, OPT_RUN_PATH);

    if (plan_on(plan, OPT_CHECK))
        return plan_choose_check_command(plan, error);
    plan->command_source = "the command line";
    if (plan->command.count == 0) {
        strv_extend(&plan->command, plan->config.command.items);
        plan->command_source = plan->config.command_source;
    }
    if (plan->command.count == 0 || !*plan->command.items[0])
        return error_set(error, "no script to run: name one after the flags, "
                                "or as launch.command in the config; see "
                                "rankrun --help");
    if (no_python && plan_on(plan, OPT_MODULE))
        return error_set(
            error, "--module needs Python, so %s and %s exclude each other",
            settings[OPT_MODULE].source, settings[OPT_NO_PYTHON].source);
    if (plan_on(plan, OPT_USE_ENV) && !plan_on(plan, OPT_LEGACY_LAUNCH))
        return error_set(error,
                         "--use-env belongs to --legacy-launch; leave it "
                         "out, since workers always get LOCAL_RANK");
    if (no_python && plan_on(plan, OPT_LEGACY_LAUNCH) &&
        !plan_on(plan, OPT_USE_ENV))
        return error_set(error,
                         "--legacy-launch with --no-python needs --use-env");
    return 0;
}

/* A command that the SPANK plugin has wrapped is run as it is. */
static int check_arguments(struct plan *plan, struct error *error)
{
    const char *independent = plan_independent_option(plan);

    if (!plan->wrapped &&
        argument_values_check(&plan->command, &plan->names_free_port, error) <
            0)
        return -1;
    if (plan->names_free_port && independent)
        return error_set(error,
                         "with --%s, the ranks are no group and share no "
                         "${" FREE_PORT_ARGUMENT "}",
                         independent);
    /*
     * Such a program serves PyTorch's store on that port, often from a child
     * that has no probe. Before 2.14, PyTorch would not bind any port if it
     * were told that we serve a store.
     */
    if (plan->names_free_port && !plan_given(plan, OPT_NO_STORE))
        setting_derive(&plan->settings[OPT_NO_STORE], 1,
                       "${" FREE_PORT_ARGUMENT "}", "true");
    return 0;
}

static void derive_duration(struct plan *plan, enum option_id id, int64_t ms)
{
    if (ms != RDZV_UNSET && !plan_given(plan, id))
        setting_derive(&plan->settings[id], ms,
                       plan->settings[OPT_RDZV_CONF].source, "%s",
                       duration_label(ms).text);
}

/*
 * torchrun turns a static run into a c10d one if it has one node and no port.
 */
static bool torchrun_would_use_c10d(const struct plan *plan)
{
    return plan_number(plan, OPT_RDZV_BACKEND) == BACKEND_C10D ||
           plan_on(plan, OPT_STANDALONE) ||
           (plan->settings[OPT_NNODES].upper == 1 &&
            !plan_text(plan, OPT_RDZV_ENDPOINT) &&
            !plan_given(plan, OPT_MASTER_PORT));
}

/* Whether a valid value would have an effect on this run. */
static bool rankrun_uses(const struct plan *plan, enum rdzv_key key)
{
    if (key == RDZV_TIMEOUT)
        return plan_number(plan, OPT_RDZV_BACKEND) == BACKEND_STATIC &&
               !plan_on(plan, OPT_STANDALONE);
    return key == RDZV_JOIN_TIMEOUT || key == RDZV_LAST_CALL_TIMEOUT ||
           key == RDZV_KEEP_ALIVE_INTERVAL ||
           key == RDZV_KEEP_ALIVE_MAX_ATTEMPT;
}

static const char *expected_value(enum rdzv_key key)
{
    switch (key) {
    case RDZV_KEEP_ALIVE_MAX_ATTEMPT:
        return "a whole number above 0";
    case RDZV_IS_HOST:
        return "true or false";
    case RDZV_STORE_TYPE:
        return "tcp";
    case RDZV_LAST_CALL_TIMEOUT:
        return "a number of seconds";
    default:
        return "a number of seconds above 0";
    }
}

struct conf_check {
    struct plan *plan;
    struct error *error;
};

/* A bad value only stops a launch where torchrun would read it too. */
static bool bad_conf_value_cb(enum rdzv_key key, const char *value, void *arg)
{
    const struct conf_check *check = arg;
    struct plan *plan = check->plan;
    const char *source = plan->settings[OPT_RDZV_CONF].source;
    struct error warning;

    /* torchrun's static backend reads only timeout, and c10d all but that. */
    bool torchrun_reads = torchrun_would_use_c10d(plan) ? key != RDZV_TIMEOUT
                                                        : key == RDZV_TIMEOUT;
    if (torchrun_reads) {
        error_set(check->error,
                  "bad value '%.200s' for %s in rdzv_conf (from %s): "
                  "expected %s",
                  value, rdzv_key_names[key], source, expected_value(key));
        return false;
    }
    error_set(&warning, "%s=%.200s (from %s) is ignored: expected %s",
              rdzv_key_names[key], value, source, expected_value(key));
    /* The site's flags make us read the same text a second time. */
    if (rankrun_uses(plan, key) &&
        !strv_contains(&plan->warnings, warning.text))
        strv_push(&plan->warnings, warning.text);
    return true;
}

static int apply_rdzv_conf(struct plan *plan, struct error *error)
{
    struct rdzv_conf *conf = &plan->rdzv;

    if (!rdzv_conf_parse(plan_text(plan, OPT_RDZV_CONF), conf,
                         bad_conf_value_cb, &(struct conf_check){plan, error}))
        return -1;
    if (conf->wants_file_store && torchrun_would_use_c10d(plan))
        return error_set(error, "store_type=file in --rdzv-conf is not "
                                "supported; use --rdzv-endpoint HOST:PORT");
    if (plan_number(plan, OPT_RDZV_BACKEND) == BACKEND_STATIC)
        derive_duration(plan, OPT_JOIN_TIMEOUT, conf->timeout_ms);
    derive_duration(plan, OPT_JOIN_TIMEOUT, conf->join_timeout_ms);

    int64_t interval_ms = conf->keep_alive_interval_ms;
    int attempts = conf->keep_alive_attempts;
    if (interval_ms != RDZV_UNSET || attempts != RDZV_UNSET) {
        int64_t product_ms =
            (interval_ms > 0 ? interval_ms : TORCHRUN_KEEP_ALIVE_MS) *
            (attempts > 0 ? attempts : TORCHRUN_KEEP_ALIVE_ATTEMPTS);

        derive_duration(plan, OPT_NODE_TIMEOUT,
                        MIN(product_ms, DURATION_MAX_MS));
    }
    return 0;
}

static bool has_size_flags(const struct plan *plan)
{
    return plan->settings[OPT_NNODES].origin == ORIGIN_FLAG ||
           plan->settings[OPT_NPROC_PER_NODE].origin == ORIGIN_FLAG;
}

/* The stronger origin wins. Between equal ones, the safe choice does. */
static void apply_no_speculate(struct plan *plan)
{
    struct setting *yes = &plan->settings[OPT_SPECULATE];
    const struct setting *no = &plan->settings[OPT_NO_SPECULATE];

    if (!no->number || no->origin < yes->origin)
        return;
    if (yes->number && yes->origin == no->origin && plan->slurm.task_id == 0)
        strv_pushf(&plan->warnings, "%s has no effect, because %s turns it off",
                   yes->source, no->source);
    setting_derive(yes, 0, no->source, "false");
}

/*
 * The site's flags in plugstack.conf come after the user's choices, so that
 * those win, and also the values that are derived from them.
 */
static int apply_site_flags(struct plan *plan, struct error *error)
{
    const char *flags = env_get(plan->process->env, SITE_FLAGS_VARIABLE);

    if (spank_handoff_apply_site_flags(plan->settings, flags, error) < 0)
        return -1;
    return flags ? apply_rdzv_conf(plan, error) : 0;
}

/*
 * Whether this rankrun is a worker, and only runs its command. Size flags ask
 * for a nested launch, except under the SPANK plugin, where an entrypoint's
 * flags were not meant for a worker.
 */
static bool runs_in_place(struct plan *plan)
{
    char *const *env = plan->process->env;

    if (plan_on(plan, OPT_CHECK))
        return false;
    if (!plan->nested || !has_size_flags(plan))
        return plan->nested;
    if (!env_get(env, WRAPPED_WORKER_VARIABLE))
        return false;
    if (streq(env_get(env, "RANK"), "0"))
        strv_push(&plan->warnings,
                  "srun --rankrun has started the workers, so this command's "
                  "flags have no effect; move them into --rankrun=\"FLAGS\", "
                  "or give --rankrun=off");
    return true;
}

static void warn_of_unused_health_check(struct plan *plan)
{
    const struct setting *settings = plan->settings;

    if (plan_given(plan, OPT_HEALTH_CHECK) &&
        !streq(plan_text(plan, OPT_HEALTH_CHECK), "off") &&
        plan_number(plan, OPT_HEALTH) == HEALTH_OFF)
        strv_pushf(&plan->warnings,
                   "health_check (from %s) does not run, because health is off "
                   "(from %s); give --health report",
                   settings[OPT_HEALTH_CHECK].source,
                   settings[OPT_HEALTH].source);
}

static int check_hold(const struct plan *plan, struct error *error)
{
    const char *independent = plan_independent_option(plan);

    if (!independent || !plan_number(plan, OPT_HOLD))
        return 0;
    return error_set(error,
                     "hold (from %s) does not work with --%s; to go on after a "
                     "failure, run the command again with --shard-dir",
                     plan->settings[OPT_HOLD].source, independent);
}

/* Without this check, a forgotten --submit would train on the login host. */
static int check_is_in_job(const struct plan *plan, struct error *error)
{
    if (!plan->config.sbatch_source || plan->enclosing_job.id || plan->nested)
        return 0;
    return error_set(error,
                     "%s: this config has launch.sbatch, so it is meant for a "
                     "Slurm job, and %s is in none; add --submit",
                     plan->config.sbatch_source, plan->process->hostname);
}

int plan_resolve(struct plan *plan, const struct process_info *process,
                 struct error *error)
{
    struct endpoint address;

    *plan = (struct plan){.process = process, .action = ACTION_PRINT_INFO};
    plan->as_torchrun = streq(basename(process->argv[0]), "torchrun");
    settings_init(plan->settings);
    if (read_flags(plan, error) < 0)
        return -1;
    if (only_prints_info(plan))
        return 0;
    if (read_slurm(plan, error) < 0 || read_variables(plan, error) < 0)
        return -1;
    if (read_config(plan, error) < 0)
        return -1;
    if (only_prints_info(plan))
        return 0;
    apply_no_speculate(plan);
    if (choose_command(plan, error) < 0 || apply_rdzv_conf(plan, error) < 0 ||
        apply_site_flags(plan, error) < 0 || check_arguments(plan, error) < 0)
        return -1;
    plan_apply_site_config(plan);
    warn_of_unused_health_check(plan);
    if (plan_on(plan, OPT_CHECK) && !plan_on(plan, OPT_SUBMIT))
        plan_apply_check(plan);
    /* These cannot fail, since each text was checked when it was set. */
    checkpoint_signal_parse(plan_text(plan, OPT_CHECKPOINT_SIGNAL),
                            &plan->checkpoint);
    signals_parse(plan_text(plan, OPT_SIGNALS_TO_HANDLE), &plan->stop_signals);
    warn_of_missing_equals(plan);
    if (check_hold(plan, error) < 0)
        return -1;
    if (plan_on(plan, OPT_SUBMIT)) {
        plan->action = ACTION_SUBMIT;
        return 0;
    }
    if (check_is_in_job(plan, error) < 0)
        return -1;
    expand_job_patterns(plan, OPT_LOG_DIR);
    plan->report_has_pattern = expand_job_patterns(plan, OPT_REPORT);
    if (runs_in_place(plan)) {
        plan->action = ACTION_IN_PLACE;
        return 0;
    }
    plan->action = ACTION_LAUNCH;
    if (plan_read_address(plan, &address, error) < 0 ||
        plan_size(plan, &address, error) < 0)
        return -1;
    plan_drop_unfit_site_defaults(plan);
    if (plan->action == ACTION_SRUN)
        return 0;
    if (plan_rendezvous(plan, &address, error) < 0)
        return -1;
    /* A node that cannot join must not keep the others from being tested. */
    if (plan_on(plan, OPT_CHECK) && plan->rdzv_mode == RDZV_MODE_SLURM)
        plan->min_nodes = 1;
    return 0;
}

static int find_step_endpoint(struct plan *plan)
{
    struct endpoint address;
    struct error unused;

    /*
     * The worker count is set aside, since this node's GPUs may be the fault.
     */
    setting_derive(&plan->settings[OPT_NPROC_PER_NODE], 1, "the default", "1");
    plan->action = ACTION_LAUNCH;
    if (plan_read_address(plan, &address, &unused) < 0 ||
        plan_size(plan, &address, &unused) < 0)
        return -1;
    return plan_rendezvous(plan, &address, &unused);
}

int plan_resolve_rendezvous_only(struct plan *plan)
{
    struct error unused;

    if (!plan->worker_mark) {
        slurm_job_clear(&plan->slurm);
        if (read_slurm(plan, &unused) < 0)
            return -1;
    }
    if (!plan->slurm.in_step || plan->run_key)
        return -1;
    if (find_step_endpoint(plan) == 0)
        return 0;
    if (plan->run_key || plan_on(plan, OPT_DRY_RUN))
        return -1;
    /* Our size or address is the fault, so the others likely give none. */
    settings_clear(plan->settings);
    settings_init(plan->settings);
    return find_step_endpoint(plan);
}

const char *plan_health_command(const struct plan *plan)
{
    const char *command = plan_text(plan, OPT_HEALTH_CHECK);
    bool is_off = plan_number(plan, OPT_HEALTH) == HEALTH_OFF;

    return is_off || !command || !*command || streq(command, "off") ? NULL
                                                                    : command;
}

const char *plan_independent_option(const struct plan *plan)
{
    for (enum option_id id = 0; id < OPT_COUNT; id++)
        if (options[id].independent_workers && plan_text(plan, id))
            return options[id].name;
    return NULL;
}

void plan_clear(struct plan *plan)
{
    settings_clear(plan->settings);
    config_file_clear(&plan->config);
    slurm_job_clear(&plan->slurm);
    slurm_job_clear(&plan->enclosing_job);
    strv_clear(&plan->gpus.entries);
    strv_clear(&plan->site_env_sources);
    strv_clear(&plan->warnings);
    strv_clear(&plan->command);
    strv_clear(&plan->hosts);
    free(plan->worker_mark);
    free(plan->coordinator_source);
    free(plan->run_key);
}

/*
 * In a container, a variable has the first of these values: that of --env, of
 * APPTAINERENV_NAME, of the image, and of the host unless --cleanenv drops it.
 *
 * Facts such as RANK are passed as APPTAINERENV_NAME. That would be wrong for
 * PYTHONPATH or OMP_NUM_THREADS, where the image's own value must stay. So we
 * bind a script into /.singularity.d/env, which Apptainer runs after it has set
 * all other values. The script sets our defaults, and puts the probe in front
 * of whatever PYTHONPATH has become. The container's command is not changed.
 *
 * Folders are bound below /.rankrun and not at their own paths, which one of
 * the user's binds could hide.
 */
#include "launcher/containers/apptainer.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/common/command.h"
#include "launcher/containers/apptainer_flags.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define SCRIPT_NAME "apptainer-env.sh"
#define SCRIPT_INSIDE "/.singularity.d/env/99-rankrun.sh"
#define PROBE_INSIDE "/.rankrun/probe"
#define LOGS_INSIDE "/.rankrun/logs"
#define ERROR_FILE_VARIABLE "TORCHELASTIC_ERROR_FILE"
#define NAME_CHARACTERS \
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"

/*
 * If an image has no /.singularity.d/env, our bind makes one. Apptainer then
 * skips the two files that it runs for such an image, so the script runs them.
 */
static const char script[] =
    "if [ ! -f /.singularity.d/env/99-base.sh ]; then\n"
    "    if [ -f /environment ]; then . /environment; fi\n"
    "    . /.inject-apptainer-env.sh\n"
    "fi\n"
    "for _rankrun in ${RANKRUN_DEFAULTS-}; do\n"
    "    eval \"export "
    "$_rankrun=\\\"\\${$_rankrun-\\$RANKRUN_DEFAULT_$_rankrun}\\\"\"\n"
    "    unset \"RANKRUN_DEFAULT_$_rankrun\"\n"
    "done\n"
    "unset _rankrun RANKRUN_DEFAULTS\n"
    "export PYTHONPATH=\"" PROBE_INSIDE "${PYTHONPATH:+:$PYTHONPATH}\"\n";

/*
 * Whatever differs from the launcher's own variables is passed. These are
 * passed even if the launcher has inherited the same value.
 */
/* clang-format off */
static const char *const always_passed[] = {
    "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE",
    "GROUP_RANK", "GROUP_WORLD_SIZE",
    "ROLE_NAME", "ROLE_RANK", "ROLE_WORLD_SIZE",
    "MASTER_ADDR", "MASTER_PORT", WORKER_VARIABLE,
    "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK", NULL};

/* The launcher sets these only where the user has not. */
static const char *const launcher_defaults[] = {
    "OMP_NUM_THREADS", "TORCH_NCCL_ASYNC_ERROR_HANDLING", "GLOO_SOCKET_IFNAME",
    NULL};

/* Apptainer keeps these from the container even without --cleanenv. */
static const char *const host_only[] = {
    "HOME", "PATH", "LD_LIBRARY_PATH", NULL};
/* clang-format on */

static bool is_listed(const char *const *names, const char *name)
{
    while (*names && !streq(*names, name))
        names++;
    return *names != NULL;
}

static char *escape_for_shell(const char *value)
{
    struct strbuf escaped;

    strbuf_open(&escaped);
    for (; *value; value++) {
        if (strchr("$`\\", *value))
            fputc('\\', escaped.stream);
        fputc(*value, escaped.stream);
        /* Apptainer's shell loses a backslash that another escape follows. */
        if (*value == '\\')
            fputs("${RANKRUN_UNSET-}", escaped.stream);
    }
    return strbuf_close(&escaped);
}

/*
 * Apptainer prints a line for each SINGULARITYENV_NAME that comes without an
 * APPTAINERENV_NAME, so the name singularity gets both.
 */
static void pass_variable(const struct apptainer_flags *flags, struct strv *env,
                          const char *name, const char *value)
{
    char *text =
        flags->evaluates_env ? escape_for_shell(value) : xstrdup(value);
    char *new_name = xasprintf("APPTAINERENV_%s", name);
    char *old_name = xasprintf("SINGULARITYENV_%s", name);

    env_set(env, new_name, "%s", text);
    if (flags->is_singularity)
        env_set(env, old_name, "%s", text);
    free(old_name);
    free(new_name);
    free(text);
}

static bool user_passes(const struct plan *plan, const char *name)
{
    char *new_name = xasprintf("APPTAINERENV_%s", name);
    char *old_name = xasprintf("SINGULARITYENV_%s", name);
    bool passes =
        command_getenv(plan, new_name) || command_getenv(plan, old_name);

    free(old_name);
    free(new_name);
    return passes;
}

static bool can_be_passed(const char *name)
{
    return !name[strspn(name, NAME_CHARACTERS)] &&
           !strchr("0123456789", *name) && !is_listed(host_only, name) &&
           !str_skip_prefix(name, "APPTAINER") &&
           !str_skip_prefix(name, "SINGULARITY");
}

static bool must_override(const struct plan *plan, const char *name,
                          const char *value)
{
    return is_listed(always_passed, name) ||
           str_skip_prefix(name, "TORCHELASTIC_") ||
           ((str_skip_prefix(name, "PMI_") || str_skip_prefix(name, "PMIX_")) &&
            plan_on(plan, OPT_PMI)) ||
           !streq(value, env_get(plan->process->env, name));
}

/* Sorts out what must reach the container, apart from PYTHONPATH. */
static void choose_variables(const struct plan *plan, const struct strv *env,
                             struct strv *overrides, struct strv *defaults)
{
    for (size_t i = 0; i < env->count; i++) {
        char *name = xstrndup(env->items[i], strcspn(env->items[i], "="));
        const char *value = env_get(env->items, name);

        if (value && can_be_passed(name) && !streq(name, "PYTHONPATH")) {
            if (is_listed(launcher_defaults, name) ||
                env_get(plan->config.env.items, name))
                strv_push(defaults, env->items[i]);
            else if (must_override(plan, name, value))
                strv_push(overrides, env->items[i]);
        }
        free(name);
    }
}

static void pass_overrides(const struct plan *plan,
                           const struct apptainer_flags *flags,
                           const struct strv *overrides, struct strv *env)
{
    for (size_t i = 0; i < overrides->count; i++) {
        const char *entry = overrides->items[i];
        char *name = xstrndup(entry, strcspn(entry, "="));

        if (!user_passes(plan, name))
            pass_variable(flags, env, name, entry + strlen(name) + 1);
        free(name);
    }
}

/* The script finds their names in RANKRUN_DEFAULTS. */
static void pass_defaults(const struct apptainer_flags *flags,
                          const struct strv *defaults, struct strv *env)
{
    struct strv names = {0};

    for (size_t i = 0; i < defaults->count; i++) {
        const char *entry = defaults->items[i];
        const char *name =
            strv_take(&names, xstrndup(entry, strcspn(entry, "=")));
        char *carrier = xasprintf("RANKRUN_DEFAULT_%s", name);

        pass_variable(flags, env, carrier, entry + strlen(name) + 1);
        free(carrier);
    }

    char *list = strv_join(&names, " ");
    pass_variable(flags, env, "RANKRUN_DEFAULTS", list);
    free(list);
    strv_clear(&names);
}

/* --bind has no way to quote its separators. */
static bool can_be_bound(const char *path)
{
    return path && *path && !strpbrk(path, ",:");
}

/*
 * Makes a variable name its file by the path inside the container. As a
 * default, that path takes effect only if the script runs, and thus not on a
 * site that ignores users' binds.
 */
static void move_file(const char *name, const char *folder_inside,
                      const struct strv *env, struct strv *overrides,
                      struct strv *defaults)
{
    const char *path = env_get(env->items, name);

    env_unset(overrides, name);
    env_set(defaults, name, "%s%s", folder_inside, strrchr(path, '/'));
}

/* Returns the flag that binds the folders and the script. */
static char *bind_folders(const char *probe_folder, const struct strv *env,
                          struct strv *overrides, struct strv *defaults)
{
    const char *error_file = env_get(env->items, ERROR_FILE_VARIABLE);
    struct strbuf flag;

    strbuf_open(&flag);
    fprintf(flag.stream,
            "--bind=%s:" PROBE_INSIDE ",%s/" SCRIPT_NAME ":" SCRIPT_INSIDE,
            probe_folder, probe_folder);
    move_file("RANKRUN_PROBE", PROBE_INSIDE, env, overrides, defaults);
    if (can_be_bound(error_file)) {
        fprintf(flag.stream, ",%.*s:" LOGS_INSIDE,
                (int)(strrchr(error_file, '/') - error_file), error_file);
        move_file(ERROR_FILE_VARIABLE, LOGS_INSIDE, env, overrides, defaults);
    }
    return strbuf_close(&flag);
}

static void insert_word(struct strv *words, size_t index, char *word)
{
    strv_take(words, word);
    memmove(&words->items[index + 1], &words->items[index],
            (words->count - 1 - index) * sizeof(char *));
    words->items[index] = word;
}

static bool read_flags(const struct plan *plan, char *const *env,
                       struct apptainer_flags *flags)
{
    return !command_uses_python(plan) &&
           apptainer_flags_read(plan->command.items, env, flags);
}

const struct embedded_file *apptainer_files(const struct plan *plan)
{
    static const struct embedded_file files[] = {{SCRIPT_NAME, script}, {0}};
    struct apptainer_flags flags;

    return read_flags(plan, plan->process->env, &flags) ? files : NULL;
}

void apptainer_amend_worker(const struct plan *plan, const char *probe_folder,
                            struct spawn *spawn)
{
    struct strv overrides = {0}, defaults = {0}, *env = &spawn->env;
    struct apptainer_flags flags;

    if (!read_flags(plan, env->items, &flags))
        return;
    /* Even without --cleanenv, a RANK in the image would beat the host's. */
    choose_variables(plan, env, &overrides, &defaults);
    if (!flags.drops_env)
        strv_clear(&defaults);
    /*
     * --no-probe is the way out where a site lets Apptainer make no mount
     * point.
     */
    if (flags.can_bind && can_be_bound(probe_folder) &&
        !plan_on(plan, OPT_NO_PROBE)) {
        const char *python_path =
            flags.drops_env ? env_get(plan->config.env.items, "PYTHONPATH")
                            : command_getenv(plan, "PYTHONPATH");
        /* Under --shards, other words come before the user's command. */
        size_t program = spawn->argv.count - plan->command.count;

        if (python_path)
            env_set(&defaults, "PYTHONPATH", "%s", python_path);
        insert_word(&spawn->argv, program + flags.first_flag,
                    bind_folders(probe_folder, env, &overrides, &defaults));
        pass_defaults(&flags, &defaults, env);
    } else {
        /* Without the script, a default can only replace the image's value. */
        pass_overrides(plan, &flags, &defaults, env);
    }
    pass_overrides(plan, &flags, &overrides, env);
    strv_clear(&defaults);
    strv_clear(&overrides);
}

void apptainer_pass_variables(char *const *command, struct strv *env,
                              const char *const *names)
{
    struct apptainer_flags flags;

    if (!apptainer_flags_read(command, env->items, &flags) || !flags.drops_env)
        return;
    for (; *names; names++)
        if (env_get(env->items, *names))
            pass_variable(&flags, env, *names, env_get(env->items, *names));
}

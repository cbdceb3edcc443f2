#include "launcher/slurm/submit.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/common/command.h"
#include "launcher/common/script.h"
#include "src/config/config_sbatch.h"
#include "src/util/exit_codes.h"
#include "src/util/file.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* sbatch reads a value of these characters as it is. */
#define PLAIN_CHARACTERS                                             \
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789" \
    "%+,-./:=@[]_"
#define ANSWER_MAX_BYTES 65536

static void add_nodes(const struct plan *plan, struct strv *entries)
{
    const struct setting *nodes = &plan->settings[OPT_NNODES];
    long long spares = plan_number(plan, OPT_SPARES);

    if (env_get(entries->items, "nodes") || !setting_given(nodes))
        return;
    if (nodes->number == nodes->upper)
        env_set(entries, "nodes", "%lld", nodes->number + spares);
    else
        env_set(entries, "nodes", "%lld-%lld", nodes->number + spares,
                nodes->upper + spares);
}

/* Adds what rankrun's flags need to the config's keys, which always win. */
static struct strv choose_options(const struct plan *plan)
{
    const struct setting *nodes = &plan->settings[OPT_NNODES];
    struct strv entries = {0};

    strv_extend(&entries, plan->config.sbatch.items);
    if (streq(env_get(entries.items, "requeue"), SBATCH_SWITCH_OFF))
        env_set_default(&entries, "no-requeue", SBATCH_SWITCH_ON);
    add_nodes(plan, &entries);
    /* Without this, Slurm ends the job when it loses a node. */
    if (plan_number(plan, OPT_SPARES) > 0 || nodes->number < nodes->upper ||
        plan_has_independent_workers(plan))
        env_set_default(&entries, "no-kill", SBATCH_SWITCH_ON);
    if (plan_on(plan, OPT_REQUEUE) &&
        !streq(env_get(entries.items, "no-requeue"), SBATCH_SWITCH_ON))
        env_set_default(&entries, "requeue", SBATCH_SWITCH_ON);
    /* Without this, a requeued job overwrites its earlier output. */
    if (streq(env_get(entries.items, "requeue"), SBATCH_SWITCH_ON))
        env_set_default(&entries, "open-mode", "append");

    char *name = str_printable(basename(plan->command.items[0]));
    env_set_default(&entries, "job-name", *name ? name : "rankrun");
    free(name);
    return entries;
}

/* sbatch has its own rules for quotes, and no shell reads these lines. */
static void print_directive(FILE *out, const char *entry)
{
    const char *value = strchr(entry, '=') + 1;

    if (streq(value, SBATCH_SWITCH_OFF))
        return;
    fprintf(out, "#SBATCH --%.*s", (int)(value - 1 - entry), entry);
    if (!value[strspn(value, PLAIN_CHARACTERS)]) {
        fprintf(out, "=%s", value);
    } else if (!streq(value, SBATCH_SWITCH_ON)) {
        fputs("=\"", out);
        for (; *value; value++)
            fprintf(out, strchr("\"\\", *value) ? "\\%c" : "%c", *value);
        fputc('"', out);
    }
    fputc('\n', out);
}

/*
 * A setting from a variable becomes a flag too, since the job may not inherit
 * the variable.
 */
static struct strv build_command(const struct plan *plan, const char *config)
{
    struct strv words = {0};

    strv_take(&words, command_own_program(plan));
    for (enum option_id id = 0; id < OPT_COUNT; id++) {
        const struct setting *setting = &plan->settings[id];

        if (setting->origin < ORIGIN_VARIABLE || !setting->text ||
            id == OPT_SUBMIT || id == OPT_DRY_RUN)
            continue;
        if (options[id].type != VALUE_SWITCH)
            strv_pushf(&words, "--%s=%s", options[id].name,
                       id == OPT_CONFIG ? config : setting->text);
        else if (setting->number)
            strv_pushf(&words, "--%s", options[id].name);
    }
    if (plan->command_source != plan->config.command_source &&
        !plan_on(plan, OPT_CHECK)) {
        strv_push(&words, "--");
        strv_extend(&words, plan->command.items);
    }
    return words;
}

/* With exec, no shell stands between Slurm's signals and rankrun. */
static char *build_script(const struct plan *plan, const char *config)
{
    struct strv entries = choose_options(plan);
    struct strv words = build_command(plan, config);
    struct strbuf script;

    strbuf_open(&script);
    fputs("#!/bin/sh\n", script.stream);
    for (size_t i = 0; i < entries.count; i++)
        print_directive(script.stream, entries.items[i]);
    fputs("exec", script.stream);
    for (size_t i = 0; i < words.count; i++) {
        char *quoted = str_shell_quote(words.items[i]);

        fprintf(script.stream, " %s", quoted);
        free(quoted);
    }
    fputc('\n', script.stream);
    strv_clear(&words);
    strv_clear(&entries);
    return strbuf_close(&script);
}

/* Returns sbatch's wait status, or -1 and errno. */
static int run_sbatch(const struct plan *plan, int script, int answer)
{
    posix_spawn_file_actions_t actions;
    pid_t pid;
    int status;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, script, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, answer, STDOUT_FILENO);
    /* If our parent ignores SIGCHLD, we could not wait. */
    signal(SIGCHLD, SIG_DFL);

    int reason = posix_spawnp(&pid, "sbatch", &actions, NULL,
                              (char *[]){"sbatch", "--parsable", NULL},
                              plan->process->env);
    posix_spawn_file_actions_destroy(&actions);
    errno = reason;
    return reason || waitpid(pid, &status, 0) < 0 ? -1 : status;
}

/* sbatch prints ID or ID;CLUSTER, or nothing under test-only. */
static void print_job_id(int answer)
{
    lseek(answer, 0, SEEK_SET);

    char *text = file_read_rest(answer, ANSWER_MAX_BYTES, NULL);
    if (text && *str_trim(text))
        printf("%.*s\n", (int)strcspn(text, ";"), text);
    free(text);
}

static int submit_script(const struct plan *plan, const char *text)
{
    int script = memfd_create("batch script", MFD_CLOEXEC);
    int answer = memfd_create("job id", MFD_CLOEXEC);
    int status = file_write_all(script, text, strlen(text)) < 0 ||
                         lseek(script, 0, SEEK_SET) < 0
                     ? -1
                     : run_sbatch(plan, script, answer);
    int exit_code = status < 0 ? command_failure_code(errno)
                    : status   ? EXIT_USAGE
                               : EXIT_SUCCESS;

    if (status < 0)
        log_error(
            "cannot run sbatch: %m; --submit needs a host of the cluster");
    else if (status)
        log_error("sbatch has refused the job; --dry-run prints its script");
    else
        print_job_id(answer);
    close(script);
    close(answer);
    return exit_code;
}

/* The path is made absolute, since the job may start in another folder. */
static char *find_config(const char *path)
{
    char *absolute = realpath(path, NULL);
    struct stat status;

    if (absolute && stat(absolute, &status) == 0 && S_ISREG(status.st_mode))
        return absolute;
    log_error("the config %s is no ordinary file, but the job must read it "
              "again; write it to a file that the nodes share",
              path);
    free(absolute);
    return NULL;
}

/* A size that does not fit would show only once the job has its nodes. */
static bool check_nodes(const struct plan *plan)
{
    const struct setting *wanted = &plan->settings[OPT_NNODES];
    int64_t spares = plan_number(plan, OPT_SPARES);
    int nodes;

    if (!parse_int(env_get(plan->config.sbatch.items, "nodes"), 1, INT_MAX,
                   &nodes) ||
        plan_given(plan, OPT_RDZV_ENDPOINT) ||
        plan_given(plan, OPT_MASTER_ADDR))
        return true;
    if (spares >= nodes)
        log_error("spares is %s (from %s), which is too many for the %d node%s "
                  "under sbatch",
                  plan_text(plan, OPT_SPARES),
                  plan->settings[OPT_SPARES].source, nodes, str_plural(nodes));
    else if (setting_given(wanted) && (nodes - spares < wanted->number ||
                                       nodes - spares > wanted->upper))
        log_error(
            "nnodes is %s (from %s), but nodes under sbatch is %d%s; leave "
            "one of the two out",
            wanted->text, wanted->source, nodes,
            spares ? ", which includes the spares" : "");
    else
        return true;
    return false;
}

/*
 * Slurm 22.05 fails a job whose output folder is missing, and then has no
 * output file in which to say why.
 */
static void warn_of_missing_folder(const struct plan *plan, const char *key)
{
    const char *path = env_get(plan->config.sbatch.items, key);
    const char *slash = path ? strrchr(path, '/') : NULL;

    if (!slash || (*path != '/' && env_get(plan->config.sbatch.items, "chdir")))
        return;

    char *folder = xstrndup(path, slash + 1 - path);
    if (!strchr(folder, '%') && access(folder, F_OK) < 0)
        log_warning("the folder %s of the job's %s is not here, and Slurm may "
                    "fail the job for that; make the folder first",
                    folder, key);
    free(folder);
}

/* These only warn, since the nodes may see other files than this host does. */
static void warn_of_likely_mistakes(const struct plan *plan)
{
    const char *script = script_path(plan);

    if (plan_text(plan, OPT_CONFIG) && !plan->config.sbatch_source)
        log_warning(
            "%s has no sbatch key indented under launch:, so the job gets "
            "Slurm's defaults",
            plan_text(plan, OPT_CONFIG));
    if (script && !streq(script, SCRIPT_WITHOUT_PATH) && !strchr(script, '$') &&
        !env_get(plan->config.sbatch.items, "chdir") &&
        !plan_on(plan, OPT_DRY_RUN) && access(script, F_OK) < 0)
        log_warning(
            "the job will fail unless its nodes have %s, which is not here",
            script);
    warn_of_missing_folder(plan, "output");
    warn_of_missing_folder(plan, "error");
}

int submit_run(const struct plan *plan)
{
    const char *path = plan_text(plan, OPT_CONFIG);
    char *config = path ? find_config(path) : NULL;
    int status = EXIT_SUCCESS;

    if ((path && !config) || !check_nodes(plan)) {
        free(config);
        return EXIT_USAGE;
    }
    warn_of_likely_mistakes(plan);

    char *script = build_script(plan, config);
    if (plan_on(plan, OPT_DRY_RUN))
        fputs(script, stdout);
    else
        status = submit_script(plan, script);
    free(script);
    free(config);
    return status;
}

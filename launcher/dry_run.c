#include "launcher/dry_run.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/common/command.h"
#include "launcher/slurm/srun.h"
#include "src/auth/key_file.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

static void print_row(const char *name, const char *value, const char *source)
{
    char *safe_value = str_printable(*value ? value : "''");
    char *safe_source = str_printable(source);

    printf("%-24s  %-20s  from %s\n", name, safe_value, safe_source);
    free(safe_source);
    free(safe_value);
}

static void print_words(const char *name, const struct strv *words,
                        const char *source)
{
    struct strv quoted = {0};

    for (size_t i = 0; i < words->count; i++)
        strv_take(&quoted, str_shell_quote(words->items[i]));

    char *line = strv_join(&quoted, " ");
    print_row(name, line, source);
    free(line);
    strv_clear(&quoted);
}

/* A default that plays no part in this run is left out, as it would mislead. */
static bool is_worth_printing(const struct plan *plan, enum option_id id)
{
    if (!plan_text(plan, id) || id == OPT_DRY_RUN)
        return false;
    if (plan->settings[id].origin != ORIGIN_DEFAULT)
        return true;
    if (plan->action != ACTION_LAUNCH)
        return false;
    if (id == OPT_NODE_RANK)
        return plan->rdzv_mode != RDZV_MODE_C10D;
    if (id == OPT_RDZV_BACKEND || id == OPT_MASTER_ADDR ||
        id == OPT_MASTER_PORT)
        return plan->rdzv_mode == RDZV_MODE_STATIC &&
               !plan_text(plan, OPT_RDZV_ENDPOINT);
    return true;
}

static void print_rendezvous(const struct plan *plan)
{
    char *where = plan->rdzv_mode == RDZV_MODE_ALONE
                      ? xstrdup("this launcher, on a free port")
                      : plan_describe_coordinator(plan);

    print_row("coordinator", where, plan->coordinator_source);
    free(where);
    if (plan->tasks > 1) {
        char *share = xasprintf("%d, from local rank %d", plan->workers,
                                plan->first_worker);

        print_row("workers_of_this_task", share, "SLURM_LOCALID");
        free(share);
    }
}

static void print_authentication(const struct plan *plan,
                                 enum auth_method method)
{
    const char *token_source = plan_text(plan, OPT_TOKEN_FILE)
                                   ? plan->settings[OPT_TOKEN_FILE].source
                                   : "the environment";
    const char *const rows[AUTH_COUNT][2] = {
        [AUTH_NONE] = {"none", plan->settings[OPT_NO_AUTH].source},
        [AUTH_UID] = {"the same user and host", "the default"},
        [AUTH_MUNGE] = {"MUNGE", "SLURM_JOB_ID"},
        [AUTH_TOKEN] = {"a token", token_source},
        [AUTH_KEY] = {KEY_FILE_LABEL, "the default"},
        [AUTH_STEP] = {"each task once", "SLURM_JOB_ID"},
    };

    print_row("authentication", rows[method][0], rows[method][1]);
}

static void print_env(const struct plan *plan)
{
    for (size_t i = 0; i < plan->config.env.count; i++) {
        const char *entry = plan->config.env.items[i];
        char *name = xstrndup(entry, strcspn(entry, "="));
        const char *site = env_get(plan->site_env_sources.items, name);

        print_row("env", entry, site ? site : plan_text(plan, OPT_CONFIG));
        free(name);
    }
}

void dry_run_print(const struct plan *plan, const struct auth_policy *policy)
{
    for (enum option_id id = 0; id < OPT_COUNT; id++)
        if (is_worth_printing(plan, id))
            print_row(option_key(id).text, plan_text(plan, id),
                      plan->settings[id].source);
    if (plan->action == ACTION_LAUNCH)
        print_rendezvous(plan);
    /*
     * Only a node's first task asks munged, so the others do not know the
     * method.
     */
    if (policy && plan->task == 0)
        print_authentication(plan, policy->method);
    if (plan->action == ACTION_IN_PLACE)
        print_row("in_place", "true", WORKER_VARIABLE);
    if (plan->action == ACTION_SRUN) {
        struct strv argv = srun_command(plan);

        print_words("launch", &argv, "SLURM_JOB_ID");
        strv_clear(&argv);
    }
    print_env(plan);
    if (command_uses_python(plan)) {
        const char *source;
        char *python = command_find_python(plan, &source);

        print_row("interpreter", python, source);
        free(python);
    }
    print_words("command", &plan->command, plan->command_source);
}

/*
 * Fills what nobody has chosen with the site config's defaults. The user has
 * not asked for these, so they never make a launch fail: a default that does
 * not fit a run is left out, and a broken file only gets a warning.
 */
#include <stdlib.h>
#include <string.h>

#include "src/config/plan_internal.h"
#include "src/config/site_config.h"
#include "src/util/xalloc.h"

static void apply_settings(struct plan *plan, const struct site_config *site)
{
    struct error unused;

    for (enum option_id id = 0; id < OPT_COUNT; id++) {
        const struct setting *value = &site->settings[id];

        /* This keeps any value that has a stronger origin. */
        if (value->text && !plan->settings[id].declined)
            settings_set(plan->settings, id, value->text, ORIGIN_SITE,
                         value->source, &unused);
    }
}

static void apply_env(struct plan *plan, const struct site_config *site)
{
    for (size_t i = 0; i < site->env.count; i++) {
        const char *entry = site->env.items[i];
        char *name = xstrndup(entry, strcspn(entry, "="));

        if (!env_get(plan->process->env, name) &&
            !env_get(plan->config.env.items, name)) {
            strv_push(&plan->config.env, entry);
            env_set(&plan->site_env_sources, name, "%s",
                    env_get(site->env_sources.items, name));
        }
        free(name);
    }
}

void plan_apply_site_config(struct plan *plan)
{
    const struct process_info *process = plan->process;
    struct site_config site;
    struct error error;

    /*
     * A worker has inherited the site's variables, and the launcher above it
     * already restarts and watches it.
     */
    if (plan->nested)
        return;
    if (site_config_read(&site, process->site_config_path, process->env,
                         process->step_env, &error) == 0) {
        apply_settings(plan, &site);
        apply_env(plan, &site);
    } else if (plan->slurm.local_id == 0) {
        /* Each node has its own copy of the file, so each one warns. */
        strv_pushf(&plan->warnings,
                   "%s (so on host %s, rankrun ignores the site's defaults; "
                   "tell your admin, or set " SITE_CONFIG_VARIABLE
                   " to another file or to off)",
                   error.text, plan_node_name(plan));
    }
    site_config_clear(&site);
}

bool plan_drop_site_default(struct plan *plan, enum option_id id)
{
    if (plan->settings[id].origin != ORIGIN_SITE)
        return false;
    settings_reset(plan->settings, id);
    if (id == OPT_CHECKPOINT_SIGNAL)
        plan->checkpoint = (struct checkpoint_signal){0};
    return true;
}

void plan_drop_unfit_site_defaults(struct plan *plan)
{
    /* Shards would stop early, with no way for the command to opt out. */
    if (!plan->slurm.id || plan_has_independent_workers(plan)) {
        plan_drop_site_default(plan, OPT_CHECKPOINT_SIGNAL);
        plan_drop_site_default(plan, OPT_REQUEUE);
    }
    if (plan_on(plan, OPT_NO_PROBE))
        plan_drop_site_default(plan, OPT_HANG_TIMEOUT);
    /*
     * Only the nodes of one step are known to share the site's network. On one
     * node, an interface would only open the run's port to other hosts.
     */
    if (plan->action == ACTION_LAUNCH &&
        (!plan->spans_step || plan->all_nodes == 1 ||
         plan_given(plan, OPT_LOCAL_ADDR) || plan_given(plan, OPT_MASTER_ADDR)))
        plan_drop_site_default(plan, OPT_INTERFACE);
}

/*
 * The plan of --check, which is a run with one worker of rankrun's own on each
 * node. It keeps the settings by which the nodes meet and report, and drops
 * those for a script. So it works with a job's own config and variables.
 */
#include "src/config/plan_internal.h"

/* The check goes on without missing nodes after half of this time. */
#define CHECK_JOIN_TIMEOUT "40s"

static bool applies_to_check(enum option_id id)
{
    switch (id) {
    case OPT_NNODES:
    case OPT_NODE_RANK:
    case OPT_STANDALONE:
    case OPT_RDZV_BACKEND:
    case OPT_RDZV_ENDPOINT:
    case OPT_RDZV_ID:
    case OPT_RDZV_CONF:
    case OPT_MASTER_ADDR:
    case OPT_MASTER_PORT:
    case OPT_LOCAL_ADDR:
    case OPT_INTERFACE:
    case OPT_TOKEN_FILE:
    case OPT_NO_AUTH:
    case OPT_JOIN_TIMEOUT:
    case OPT_NODE_TIMEOUT:
    case OPT_HEALTH:
    case OPT_HEALTH_CHECK:
    case OPT_HEALTH_TIMEOUT:
    case OPT_CHECK:
    case OPT_REQUEUE:
    case OPT_SUBMIT:
    case OPT_LOG_DIR:
    case OPT_REPORT:
    case OPT_SYSLOG:
    case OPT_QUIET:
    case OPT_VERBOSE:
    case OPT_CONFIG:
    case OPT_DRY_RUN:
        return true;
    default:
        return false;
    }
}

int plan_choose_check_command(struct plan *plan, struct error *error)
{
    if (plan->command.count > 0)
        return error_set(
            error,
            "--check runs no script, so leave out %.200s; to "
            "check the nodes and then train, give --health enforce",
            plan->command.items[0]);
    strv_push(&plan->command, "rankrun-check");
    plan->command_source = "--check";
    return 0;
}

static void set(struct plan *plan, enum option_id id, const char *text)
{
    struct error unused;

    settings_reset(plan->settings, id);
    settings_set(plan->settings, id, text, ORIGIN_FILE, "--check", &unused);
}

void plan_apply_check(struct plan *plan)
{
    struct setting *nodes = &plan->settings[OPT_NNODES];

    /* The spares are tested too. */
    if (setting_given(nodes)) {
        nodes->upper =
            MIN(nodes->upper + plan_number(plan, OPT_SPARES), MAX_NODES);
        if (plan_number(plan, OPT_SPARES) > 0)
            plan_derive_count(plan, OPT_NNODES, (int)nodes->upper,
                              nodes->source);
    }
    for (enum option_id id = 0; id < OPT_COUNT; id++)
        if (!applies_to_check(id))
            settings_reset(plan->settings, id);
    if (!plan_given(plan, OPT_JOIN_TIMEOUT))
        set(plan, OPT_JOIN_TIMEOUT, CHECK_JOIN_TIMEOUT);
    if (plan->rdzv.last_call_ms == RDZV_UNSET)
        plan->rdzv.last_call_ms = plan_number(plan, OPT_JOIN_TIMEOUT) / 2;
    set(plan, OPT_NPROC_PER_NODE, "1");
    set(plan, OPT_NO_PROBE, "true");
    set(plan, OPT_HANG_WARN, "off");
}

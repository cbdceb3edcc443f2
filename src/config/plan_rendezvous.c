/* Where the coordinator is, who serves it, and what the run is called. */
#include <stdlib.h>
#include <string.h>

#include "src/config/plan_internal.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define C10D_PORT 29400

static bool is_c10d(const struct plan *plan)
{
    return plan_number(plan, OPT_RDZV_BACKEND) == BACKEND_C10D;
}

int plan_read_address(const struct plan *plan, struct endpoint *address,
                      struct error *error)
{
    const struct setting *endpoint = &plan->settings[OPT_RDZV_ENDPOINT];

    *address = (struct endpoint){.port = NO_PORT};
    if (plan_on(plan, OPT_STANDALONE))
        return 0;
    if (endpoint->text) {
        if (!endpoint_parse_list(endpoint->text, address, NULL))
            return error_set(error,
                             "bad value '%s' for rdzv_endpoint (from %s): "
                             "expected HOST or HOST:PORT",
                             endpoint->text, endpoint->source);
        if (strchr(endpoint->text, ',') && !is_c10d(plan))
            return error_set(error,
                             "the endpoint '%s' (from %s) names several hosts, "
                             "which needs --rdzv-backend c10d",
                             endpoint->text, endpoint->source);
        if (address->port == NO_PORT && !is_c10d(plan))
            return error_set(error,
                             "the endpoint '%s' (from %s) needs a port, as in "
                             "HOST:29500, or else --rdzv-backend c10d",
                             endpoint->text, endpoint->source);
        return 0;
    }
    if (is_c10d(plan))
        return 0;
    if (plan_given(plan, OPT_MASTER_ADDR))
        *address = endpoint_of_host(plan_text(plan, OPT_MASTER_ADDR));
    if (plan_given(plan, OPT_MASTER_PORT))
        address->port = (int)plan_number(plan, OPT_MASTER_PORT);
    return 0;
}

static void add_host(struct plan *plan, const char *host)
{
    if (host && *host && !strv_contains(&plan->hosts, host))
        strv_push(&plan->hosts, host);
}

static void use_port(struct plan *plan, int port)
{
    plan->ports[0] = port;
    plan->port_count = 1;
}

static void find_first_node(struct plan *plan, const struct endpoint *address)
{
    const struct slurm_job *job = &plan->slurm;

    if (plan->all_nodes == 1 || job->nodes == 1) {
        add_host(plan, "localhost");
    } else if (*address->host) {
        add_host(plan, address->host);
    } else {
        plan->first_node =
            job->node_names.count ? job->node_names.items[0] : NULL;
        add_host(plan, env_get(plan->process->env, STEP_ADDRESS_VARIABLE));
        add_host(plan, plan->first_node);
        add_host(plan, job->launch_address);
    }
}

static int rendezvous_in_step(struct plan *plan, const struct endpoint *address,
                              struct error *error)
{
    const struct slurm_job *job = &plan->slurm;
    bool on_first_node = plan->all_nodes == 1 || job->node_id == 0;

    plan->rdzv_mode = RDZV_MODE_SLURM;
    plan->hosting =
        on_first_node && job->local_id == 0 ? HOST_ALWAYS : HOST_NEVER;
    plan->coordinator_source = xstrdup("the Slurm step");
    plan->run_key = slurm_job_label(job);
    find_first_node(plan, address);
    if (plan->hosts.count == 0)
        return error_set(error,
                         "cannot find the step's first node: pass "
                         "SLURM_STEP_NODELIST or SLURM_LAUNCH_NODE_IPADDR into "
                         "the container, or give --rdzv-endpoint");
    if (address->port != NO_PORT) {
        use_port(plan, address->port);
        return 0;
    }
    plan->port_count = step_ports_derive(
        plan->run_key, env_get(plan->process->env, STEP_PORTS_VARIABLE),
        plan->ports, error);
    return plan->port_count < 0 ? -1 : 0;
}

static void rendezvous_alone(struct plan *plan)
{
    plan->rdzv_mode = RDZV_MODE_ALONE;
    plan->hosting = HOST_ALWAYS;
    plan->coordinator_source = xstrdup(
        plan_on(plan, OPT_STANDALONE) ? plan->settings[OPT_STANDALONE].source
                                      : "the default");
    add_host(plan, "localhost");
    use_port(plan, 0);
}

static void rendezvous_at_address(struct plan *plan,
                                  const struct endpoint *address)
{
    enum option_id named =
        plan_text(plan, OPT_RDZV_ENDPOINT)  ? OPT_RDZV_ENDPOINT
        : plan_given(plan, OPT_MASTER_ADDR) ? OPT_MASTER_ADDR
                                            : OPT_MASTER_PORT;

    plan->coordinator_source = xstrdup(plan->settings[named].source);
    add_host(plan, address->host);
    if (is_c10d(plan)) {
        struct endpoint first;

        if (plan_text(plan, OPT_RDZV_ENDPOINT))
            endpoint_parse_list(plan_text(plan, OPT_RDZV_ENDPOINT), &first,
                                &plan->hosts);
        /*
         * Nodes that list the hosts in different orders must agree on the
         * first.
         */
        if (plan->hosts.count > 1)
            strv_sort(&plan->hosts);
        plan->rdzv_mode = RDZV_MODE_C10D;
        plan->hosting = plan->rdzv.is_host == RDZV_UNSET ? HOST_IF_OWNER
                        : plan->rdzv.is_host             ? HOST_IF_FREE
                                                         : HOST_NEVER;
        if (plan->hosts.count == 0)
            add_host(plan, "localhost");
        use_port(plan, address->port == NO_PORT ? C10D_PORT : address->port);
    } else {
        plan->rdzv_mode = RDZV_MODE_STATIC;
        plan->hosting =
            plan->node_rank == 0 && plan->task == 0 ? HOST_IF_FREE : HOST_NEVER;
        if (plan->hosts.count == 0)
            add_host(plan, options[OPT_MASTER_ADDR].default_value);
        use_port(plan, address->port == NO_PORT
                           ? (int)plan_number(plan, OPT_MASTER_PORT)
                           : address->port);
    }
}

static int choose_node_rank(struct plan *plan, bool by_name,
                            struct error *error)
{
    const struct setting *rank = &plan->settings[OPT_NODE_RANK];
    const struct setting *nodes = &plan->settings[OPT_NNODES];

    if (by_name) {
        plan->node_rank = -1;
        if (setting_given(rank) && rank->number != 0 &&
            rank->number != plan->slurm_order)
            strv_pushf(&plan->warnings,
                       "node_rank (from %s) has no effect under c10d, which "
                       "orders the nodes itself",
                       rank->source);
        return 0;
    }
    if (rank->number >= plan->all_nodes)
        return error_set(error,
                         "node_rank is %s (from %s), but must be below "
                         "nnodes%s, which is %d (from %s)",
                         rank->text, rank->source,
                         plan->spares ? " plus spares" : "", plan->all_nodes,
                         nodes->source);
    plan->node_rank = (int)rank->number;
    return 0;
}

static void name_run(struct plan *plan)
{
    struct setting *id = &plan->settings[OPT_RDZV_ID];
    const char *fresh = plan->process->fresh_id;

    if (plan_on(plan, OPT_STANDALONE)) {
        setting_derive(id, 0, plan->settings[OPT_STANDALONE].source, "%s",
                       fresh);
    } else if (!*id->text) {
        setting_derive(id, 0, id->source, "%lu", strtoul(fresh, NULL, 16));
    } else if (!setting_given(id) && plan->slurm.id &&
               (plan->spans_step || plan->all_nodes == 1)) {
        char *label = slurm_job_label(&plan->slurm);

        setting_derive(id, 0, "SLURM_JOB_ID", "%s", label);
        free(label);
    } else if (!setting_given(id) && plan->rdzv_mode == RDZV_MODE_ALONE) {
        setting_derive(id, 0, "the default", "%s", fresh);
    }
    if (!plan->run_key)
        plan->run_key = str_utf8(id->text);
}

int plan_rendezvous(struct plan *plan, const struct endpoint *address,
                    struct error *error)
{
    bool has_endpoint = plan_text(plan, OPT_RDZV_ENDPOINT) && *address->host;
    bool single = plan->all_nodes == 1 && plan->tasks == 1;
    bool alone = plan_on(plan, OPT_STANDALONE) || address->port == 0 ||
                 (single && !has_endpoint && address->port == NO_PORT);
    bool in_step = !alone && !has_endpoint && plan->slurm.in_step &&
                   (plan->spans_step || plan->all_nodes == 1) &&
                   (!*address->host || address->port == NO_PORT);
    bool by_name = is_c10d(plan) && !in_step;

    /* A named master may be any node, if the user numbers the nodes too. */
    if (in_step && *address->host && plan_given(plan, OPT_NODE_RANK))
        in_step = false;
    if (choose_node_rank(plan, by_name || plan_on(plan, OPT_STANDALONE),
                         error) < 0)
        return -1;
    if (alone)
        rendezvous_alone(plan);
    else if (!in_step)
        rendezvous_at_address(plan, address);
    else if (rendezvous_in_step(plan, address, error) < 0)
        return -1;
    /* As under torchrun, a static run waits for all its nodes. */
    if (plan->rdzv_mode == RDZV_MODE_STATIC ||
        plan->rdzv_mode == RDZV_MODE_ALONE)
        plan->min_nodes = plan->max_nodes;
    name_run(plan);
    return 0;
}

char *plan_describe_coordinator(const struct plan *plan)
{
    struct strbuf description;

    if (plan->hosts.count == 1 && plan->port_count == 1)
        return xstrdup(
            endpoint_label(plan->hosts.items[0], plan->ports[0]).text);
    strbuf_open(&description);
    for (size_t i = 0; i < plan->hosts.count; i++)
        fprintf(description.stream, "%s%s", i ? " or " : "",
                plan->hosts.items[i]);
    fprintf(description.stream, ", port%s", str_plural(plan->port_count));
    for (int i = 0; i < plan->port_count; i++)
        fprintf(description.stream, " %d", plan->ports[i]);
    return strbuf_close(&description);
}

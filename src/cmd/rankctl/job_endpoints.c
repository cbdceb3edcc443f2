#include "src/cmd/rankctl/job_endpoints.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "src/slurm/hostlist.h"
#include "src/slurm/job.h"
#include "src/slurm/lookup.h"
#include "src/slurm/ports.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define DIGITS "0123456789"
/* Slurm takes higher numbers to mean any job. */
#define LAST_JOB_ID 0xfffffff0LL

bool job_is_valid(const char *job)
{
    const char *rest = job + strspn(job, DIGITS);
    long long id = strtoll(job, NULL, 10);

    if (rest == job || id < 1 || id > LAST_JOB_ID)
        return false;
    if (*rest && strchr("_+", *rest) && strspn(rest + 1, DIGITS) > 0)
        rest += 1 + strspn(rest + 1, DIGITS);
    return !*rest ||
           (*rest == '.' && rest[1] && !rest[1 + strspn(rest + 1, DIGITS)]);
}

static void add_endpoint(struct job_endpoints *endpoints, const char *host,
                         const char *label)
{
    for (size_t i = 0; i < endpoints->hosts.count; i++)
        if (streq(endpoints->hosts.items[i], host) &&
            streq(endpoints->labels.items[i], label))
            return;
    strv_push(&endpoints->hosts, host);
    strv_push(&endpoints->labels, label);
}

/*
 * Adds a step's first nodes under two labels, JOB.STEP and JOB. A launcher uses
 * the second outside a step, and in a container that hides the step's id.
 */
static void add_step(struct job_endpoints *endpoints, const char *id,
                     const char *step, const char *node_list)
{
    struct strv nodes = {0};
    long number;

    hostlist_expand(node_list, &nodes);
    for (size_t i = 0; i < nodes.count && i < STEP_NODES_THAT_ANSWER; i++) {
        char *address = slurm_node_address(nodes.items[i]);
        const char *host = address ? address : nodes.items[i];
        char *label = xasprintf("%s.%s", id, step);

        if (parse_long(step, 0, LAST_REAL_STEP_ID, &number))
            add_endpoint(endpoints, host, label);
        add_endpoint(endpoints, host, id);
        free(label);
        free(address);
    }
    strv_clear(&nodes);
}

static void find_ranges(struct strv *ranges)
{
    char *of_site = slurm_plugin_ports();
    const char *of_user = getenv(STEP_PORTS_VARIABLE);

    strv_push(ranges, "");
    strv_split(ranges, of_site ? of_site : "", "\n");
    if (of_user && !strv_contains(ranges, of_user))
        strv_push(ranges, of_user);
    free(of_site);
}

/*
 * Slurm lists the steps of a heterogeneous job under its components, but their
 * tasks may see the id of the first component, which is the leader.
 */
static void add_job(struct job_endpoints *endpoints, const char *id,
                    const char *leader, const char *only_step,
                    struct strv *steps)
{
    char *answer = slurm_job_steps(id);
    struct strv lines = {0};

    strv_split(&lines, answer ? answer : "", "\n");
    for (size_t i = 0; i < lines.count; i++) {
        char *nodes = lines.items[i];
        const char *step = strsep(&nodes, " ");

        if (!nodes || (only_step && !streq(step, only_step)))
            continue;
        add_step(endpoints, id, step, nodes);
        if (!streq(id, leader))
            add_step(endpoints, leader, step, nodes);
        if (steps)
            strv_push(steps, step);
    }
    strv_clear(&lines);
    free(answer);
}

/* A step over several components may answer on the nodes of any of them. */
static void add_other_components(struct job_endpoints *endpoints,
                                 const char *leader, const struct strv *steps)
{
    char *answer = steps->count > 0 ? slurm_job_ids(leader) : NULL;
    struct strv ids = {0};

    strv_split(&ids, answer ? answer : "", "\n");
    for (size_t i = 0; i < ids.count; i++)
        for (size_t j = 0; j < steps->count; j++)
            add_job(endpoints, ids.items[i], leader, steps->items[j], NULL);
    strv_clear(&ids);
    free(answer);
}

int job_endpoints_find(struct job_endpoints *endpoints, const char *job,
                       struct error *error)
{
    const char *dot = strchr(job, '.');
    char *name = xstrndup(job, strcspn(job, "."));
    char *leader = xstrndup(job, strcspn(job, ".+"));
    char *answer = slurm_job_ids(name);
    struct strv ids = {0}, steps = {0};

    strv_split(&ids, answer ? answer : strpbrk(name, "_+") ? "" : name, "\n");
    for (size_t i = 0; i < ids.count; i++)
        add_job(endpoints, ids.items[i],
                strchr(name, '_') ? ids.items[i] : leader, dot ? dot + 1 : NULL,
                &steps);
    if (strchr(name, '+'))
        add_other_components(endpoints, leader, &steps);
    strv_clear(&steps);
    strv_clear(&ids);
    free(answer);
    free(leader);
    free(name);
    if (endpoints->hosts.count == 0 && slurm_lookup_check(error) < 0)
        return error_set(error,
                         "--job cannot ask Slurm from here; put a working "
                         "scontrol on PATH, run rankctl outside the container, "
                         "or give --endpoint; %s",
                         error->text);
    if (endpoints->hosts.count == 0)
        return error_set(error,
                         "Slurm shows no running step of job %s: it is "
                         "pending, has ended or is unknown; see squeue",
                         job);
    find_ranges(&endpoints->ranges);
    return 0;
}

void job_endpoints_add_to(const struct job_endpoints *endpoints,
                          struct status_query *query)
{
    for (size_t i = 0; i < endpoints->hosts.count; i++) {
        for (size_t j = 0; j < endpoints->ranges.count; j++) {
            const char *label = endpoints->labels.items[i];
            int ports[STEP_PORTS_MAX];
            struct error unused;
            int count = step_ports_derive(label, endpoints->ranges.items[j],
                                          ports, &unused);

            query_add_ports(query, endpoints->hosts.items[i], ports, count,
                            label);
        }
    }
}

void job_endpoints_clear(struct job_endpoints *endpoints)
{
    strv_clear(&endpoints->hosts);
    strv_clear(&endpoints->labels);
    strv_clear(&endpoints->ranges);
}

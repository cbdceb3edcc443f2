/*
 * Slurm lets the owner set ExcNodeList only while the job is pending, so the
 * requeue must come first. Slurm then kills this process, perhaps at once. So
 * all checks come before, and one scontrol makes both changes back to back. If
 * the second is lost, the job only meets the node again.
 */
#include "src/slurm/exclude_nodes.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "src/slurm/hostlist.h"
#include "src/slurm/scontrol.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define COUNT_PREFIX "rankrun-requeues-for-bad-nodes:"

/* Each record of scontrol's answer, as a list of NAME=value. */
struct records {
    struct strv *items;
    size_t count;
};

/* name may be NULL, for all of that kind. */
static struct records show(const char *kind, const char *name)
{
    char *output =
        scontrol_run((char *[]){"scontrol", "--oneliner", "--all", "show",
                                (char *)kind, (char *)name, NULL},
                     NULL, false);
    struct strv lines = {0};

    strv_split(&lines, output ? output : "", "\n");

    struct records records = {xcalloc(lines.count + 1, sizeof(struct strv)),
                              lines.count};
    for (size_t i = 0; i < lines.count; i++)
        strv_split(&records.items[i], lines.items[i], " ");
    strv_clear(&lines);
    free(output);
    return records;
}

static void records_clear(struct records *records)
{
    for (size_t i = 0; i < records->count; i++)
        strv_clear(&records->items[i]);
    free(records->items);
}

/* Returns NULL for a field that is missing or unset. */
static const char *text_of(const struct strv *record, const char *name)
{
    const char *text = env_get(record->items, name);

    return streq(text, "(null)") ? NULL : text;
}

static long number_of(const struct strv *record, const char *name)
{
    long number;

    return parse_long(text_of(record, name), 0, LONG_MAX, &number) ? number : 0;
}

static void add_hosts(struct strv *names, const struct strv *record,
                      const char *name)
{
    if (text_of(record, name))
        hostlist_expand(text_of(record, name), names);
}

/* A heterogeneous job has a record for each component. */
static bool is_part_of(const struct strv *record, const char *job)
{
    return streq(text_of(record, "JobId"), job) ||
           streq(text_of(record, "HetJobId"), job);
}

/* Adds the hosts in that field of each of the job's parts. */
static void add_nodes_of(struct strv *names, const struct records *parts,
                         const char *job, const char *field)
{
    for (size_t i = 0; i < parts->count; i++)
        if (is_part_of(&parts->items[i], job))
            add_hosts(names, &parts->items[i], field);
}

static const struct strv *find_record(const struct records *records,
                                      const char *key, const char *value)
{
    for (size_t i = 0; i < records->count; i++)
        if (streq(text_of(&records->items[i], key), value))
            return &records->items[i];
    return NULL;
}

/* A state is like IDLE or MIXED+DRAIN. */
static bool is_in_service(const struct strv *node)
{
    const char *state = text_of(node, "State");

    return state && !strstr(state, "DRAIN") && !strstr(state, "FAIL") &&
           !str_skip_prefix(state, "DOWN");
}

/*
 * Slurm cannot be asked whether a running job could start elsewhere. But a node
 * that has all that the bad one has will do for whatever the job asks.
 */
static bool can_replace(const struct strv *node, const struct strv *bad,
                        const struct strv *part)
{
    const char *names = text_of(node, "Partitions");
    struct strv partitions = {0};

    strv_split(&partitions, names ? names : "", ",");

    bool is_in_partition =
        strv_contains(&partitions, text_of(part, "Partition"));
    strv_clear(&partitions);
    return is_in_partition && is_in_service(node) &&
           streq(text_of(node, "Gres"), text_of(bad, "Gres")) &&
           number_of(node, "CPUTot") >= number_of(bad, "CPUTot") &&
           number_of(node, "RealMemory") >= number_of(bad, "RealMemory") &&
           (!text_of(part, "Features") ||
            streq(text_of(node, "AvailableFeatures"),
                  text_of(bad, "AvailableFeatures")));
}

/* What is known while the requeue is prepared. */
struct exclusion {
    struct strv bad;
    struct records nodes;
    struct strv taken; /* the job's nodes, and the replacements so far */
    struct strbuf commands;
};

static bool take_replacement(struct exclusion *exclusion, const char *bad_name,
                             const struct strv *part,
                             const struct strv *excluded)
{
    const struct strv *bad =
        find_record(&exclusion->nodes, "NodeName", bad_name);
    const char *reservation = text_of(part, "Reservation");
    struct strv reserved = {0};
    bool is_found = false;

    if (reservation) {
        struct records answer = show("reservation", reservation);

        add_hosts(&reserved, &answer.items[0], "Nodes");
        records_clear(&answer);
    }
    for (size_t i = 0; bad && !is_found && i < exclusion->nodes.count; i++) {
        const struct strv *node = &exclusion->nodes.items[i];
        const char *name = text_of(node, "NodeName");

        is_found = name && can_replace(node, bad, part) &&
                   !strv_contains(&exclusion->taken, name) &&
                   !strv_contains(excluded, name) &&
                   (!reservation || strv_contains(&reserved, name));
        if (is_found)
            strv_push(&exclusion->taken, name);
    }
    strv_clear(&reserved);
    return is_found;
}

/* The new value replaces the old, so it holds the user's own --exclude too. */
static int add_update(struct exclusion *exclusion, const struct strv *part,
                      struct error *error)
{
    struct strv held = {0}, required = {0}, excluded = {0};
    int result = 0;

    add_hosts(&held, part, "NodeList");
    add_hosts(&required, part, "ReqNodeList");
    add_hosts(&excluded, part, "ExcNodeList");
    for (size_t i = 0; i < exclusion->bad.count && result == 0; i++) {
        const char *name = exclusion->bad.items[i];

        bool is_held = strv_contains(&held, name);
        /* Slurm takes a node that is down away from a job with --no-kill. */
        bool is_down = !strv_contains(&exclusion->taken, name);
        bool is_required = strv_contains(&required, name);

        if (!is_held && !is_down)
            continue;
        if (!is_required && take_replacement(exclusion, name, part, &excluded))
            strv_push(&excluded, name);
        else if (is_down)
            continue; /* The job can only wait for that node's return. */
        else if (is_required)
            result = error_set(error, "it asks for %s by --nodelist", name);
        else
            result = error_set(error,
                               "it could not start again, since no other node "
                               "that it may use is like %s",
                               name);
    }
    strv_sort(&excluded);

    char *list = hostlist_fold(&excluded);
    char *name = scontrol_name_of_job(text_of(part, "JobId"));
    if (*list)
        fprintf(exclusion->commands.stream, "update JobId=%s ExcNodeList=%s\n",
                name, list);
    free(name);
    free(list);
    strv_clear(&held);
    strv_clear(&required);
    strv_clear(&excluded);
    return result;
}

static bool set_count(const char *name, int count)
{
    char *id = xasprintf("JobId=%s", name);
    char *comment = xasprintf("Comment=" COUNT_PREFIX "%d", count);
    char *complaint = scontrol_run(
        (char *[]){"scontrol", "update", id, comment, NULL}, NULL, true);
    bool is_set = complaint && !*str_trim(complaint);

    free(complaint);
    free(comment);
    free(id);
    return is_set;
}

/*
 * The count is kept in the job's Comment, which outlasts a requeue. A comment
 * of the user's or the site's stays as it is, and then all requeues count.
 */
static int count_requeue(const struct strv *leader, const char *name,
                         struct error *error)
{
    const char *comment = text_of(leader, "Comment");
    int count = 0;
    bool is_ours = !comment || parse_int(str_skip_prefix(comment, COUNT_PREFIX),
                                         0, INT_MAX, &count);

    if (count >= MAX_REQUEUES_FOR_BAD_NODES)
        return error_set(error,
                         "it has been requeued for bad nodes %d times, which "
                         "is the limit",
                         count);
    if ((is_ours && set_count(name, count + 1)) ||
        number_of(leader, "Restarts") < MAX_REQUEUES_FOR_BAD_NODES)
        return 0;
    return error_set(error,
                     "it has been requeued %ld times, and rankrun cannot use "
                     "its Comment to count those for bad nodes",
                     number_of(leader, "Restarts"));
}

/* scontrol gives no exit status for one command of several, so we look. */
static int run_commands(const struct exclusion *exclusion, const char *job,
                        const char *commands, struct error *error)
{
    char *output = scontrol_run((char *[]){"scontrol", NULL}, commands, true);
    const char *said = output ? str_trim(output) : "";
    struct records after = show("job", job);
    const struct strv *leader = find_record(&after, "JobId", job);
    struct strv excluded = {0};
    int result = 0;

    if (leader && streq(text_of(leader, "JobState"), "RUNNING"))
        result = error_set(error, "Slurm has refused: %.400s", said);
    add_nodes_of(&excluded, &after, job, "ExcNodeList");
    for (size_t i = 0; i < exclusion->bad.count && result == 0; i++)
        if (!strv_contains(&excluded, exclusion->bad.items[i]))
            result = error_set(error, "it is requeued, but does not exclude %s",
                               exclusion->bad.items[i]);
    strv_clear(&excluded);
    records_clear(&after);
    free(output);
    return result;
}

static int prepare(struct exclusion *exclusion, const struct records *parts,
                   const char *job, struct error *error)
{
    const struct strv *leader = find_record(parts, "JobId", job);

    if (!leader || !streq(text_of(leader, "JobState"), "RUNNING"))
        return error_set(error, leader ? "Slurm is ending it already"
                                       : "scontrol does not tell its state");
    if (!number_of(leader, "BatchFlag") || !number_of(leader, "Requeue"))
        return error_set(error, "Slurm does not allow it; submit the job with "
                                "sbatch --requeue");

    char *name = scontrol_name_of_job(job);
    int result = 0;
    fprintf(exclusion->commands.stream, "requeue %s\n", name);
    add_nodes_of(&exclusion->taken, parts, job, "NodeList");
    for (size_t i = 0; i < parts->count && result == 0; i++)
        if (is_part_of(&parts->items[i], job))
            result = add_update(exclusion, &parts->items[i], error);
    if (result == 0)
        result = count_requeue(leader, name, error);
    free(name);
    return result;
}

int slurm_requeue_excluding(const char *job, const char *nodes,
                            struct error *error)
{
    struct exclusion exclusion = {.nodes = show("node", NULL)};
    struct records parts = show("job", job);

    hostlist_expand(nodes, &exclusion.bad);
    strbuf_open(&exclusion.commands);

    int result = prepare(&exclusion, &parts, job, error);
    char *commands = strbuf_close(&exclusion.commands);
    if (result == 0)
        result = run_commands(&exclusion, job, commands, error);
    free(commands);
    records_clear(&parts);
    records_clear(&exclusion.nodes);
    strv_clear(&exclusion.taken);
    strv_clear(&exclusion.bad);
    return result;
}

void slurm_list_job_nodes(const char *job, struct strv *names)
{
    struct records parts = show("job", job);

    add_nodes_of(names, &parts, job, "NodeList");
    records_clear(&parts);
}

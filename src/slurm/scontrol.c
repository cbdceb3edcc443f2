#include "src/slurm/scontrol.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/slurm/capture.h"
#include "src/slurm/plugstack.h"
#include "src/util/str.h"
#include "src/util/strv.h"
#include "src/util/xalloc.h"

char *scontrol_run(char *const *argv, const char *input, bool with_stderr)
{
    struct strv env = {0};

    strv_extend(&env, environ);
    env_set(&env, "SLURM_TIME_FORMAT", "%%s");
    env_unset(&env, "SLURM_JSON");
    env_unset(&env, "SLURM_YAML");

    char *output = capture_output(argv, env.items, input, with_stderr);
    strv_clear(&env);
    return output;
}

static char *run(char *const *argv, bool with_stderr)
{
    return scontrol_run(argv, NULL, with_stderr);
}

bool scontrol_runs(void)
{
    char *output =
        run((char *[]){"scontrol", "show", "hostnames", "n[1]", NULL}, false);
    bool runs = streq(output, "n1\n");

    free(output);
    return runs;
}

/* Returns 0 for a field that is missing, or that says None or Unknown. */
static long number_of(char *const *fields, const char *name)
{
    const char *value = env_get(fields, name);

    return value ? strtol(value, NULL, 10) : 0;
}

/*
 * While Slurm ends a job's processes, scontrol shows COMPLETING in place of the
 * state that says why. We then infer the reason from other fields.
 */
static enum job_stage stage_of(char *const *fields,
                               const struct job_record *record)
{
    const char *state = env_get(fields, "JobState");

    if (streq(state, "RUNNING"))
        return JOB_IS_RUNNING;
    if (streq(state, "SUSPENDED"))
        return JOB_IS_SUSPENDED;
    if (!streq(state, "COMPLETING") || record->start == 0)
        return JOB_IS_OTHER;
    if (job_record_is_preempted(record))
        return JOB_IS_PREEMPTED;
    return streq(env_get(fields, "Reason"), "TimeLimit") ? JOB_IS_TIMED_OUT
                                                         : JOB_IS_OTHER;
}

/* The answer for one job may hold the other elements of its array too. */
static bool read_record(const char *line, const char *job,
                        struct job_record *record)
{
    struct strv words = {0};

    strv_split(&words, line, " ");

    char *const *fields = words.items;
    bool is_ours = streq(env_get(fields, "JobId"), job) ||
                   streq(env_get(fields, "HetJobId"), job);
    *record = (struct job_record){
        .start = number_of(fields, "StartTime"),
        .end = number_of(fields, "EndTime"),
        .preempted = number_of(fields, "PreemptTime"),
        .suspended = number_of(fields, "SuspendTime"),
        .may_requeue =
            number_of(fields, "BatchFlag") && number_of(fields, "Requeue"),
    };
    /* A job without a time limit has no end time on some releases. */
    if (record->end == 0)
        record->end = INT64_MAX;
    record->stage = stage_of(fields, record);
    strv_clear(&words);
    return is_ours;
}

bool scontrol_job_status(const char *job, struct job_status *status)
{
    char *output = run((char *[]){"scontrol", "--oneliner", "--all", "show",
                                  "job", (char *)job, NULL},
                       false);
    struct strv lines = {0};
    bool found = false;

    strv_split(&lines, output ? output : "", "\n");
    for (size_t i = 0; i < lines.count; i++) {
        struct job_record record;

        if (!read_record(lines.items[i], job, &record))
            continue;
        job_status_add(status, &record, !found);
        found = true;
    }
    strv_clear(&lines);
    free(output);
    return found;
}

/*
 * scontrol takes the id of an array's last element for the whole array, so an
 * element is named by its index.
 */
char *scontrol_name_of_job(const char *job)
{
    const char *array = getenv("SLURM_ARRAY_JOB_ID");
    const char *index = getenv("SLURM_ARRAY_TASK_ID");

    return streq(array, job) && index ? xasprintf("%s_%s", array, index)
                                      : xstrdup(job);
}

int scontrol_requeue(const char *job, struct error *error)
{
    char *name = scontrol_name_of_job(job);
    char *complaint = run((char *[]){"scontrol", "requeue", name, NULL}, true);
    int result = !complaint ? error_set(error, "cannot run scontrol: %m")
                 : *str_trim(complaint) ? error_set(error, "%s", complaint)
                                        : 0;

    free(complaint);
    free(name);
    return result;
}

char *scontrol_node_address(const char *node)
{
    char *output = run((char *[]){"scontrol", "--oneliner", "--all", "show",
                                  "node", (char *)node, NULL},
                       false);
    struct strv fields = {0};

    strv_split(&fields, output ? output : "", " ");

    char *address = xstrdup(env_get(fields.items, "NodeAddr"));
    strv_clear(&fields);
    free(output);
    return address;
}

static bool is_joined(const char *name, const char *id, char separator,
                      const char *index)
{
    const char *rest = id && index ? str_skip_prefix(name, id) : NULL;

    return rest && *rest == separator && streq(rest + 1, index);
}

char *scontrol_job_ids(const char *name)
{
    char *output = run((char *[]){"scontrol", "--oneliner", "--all", "show",
                                  "job", (char *)name, NULL},
                       false);
    struct strbuf ids;

    strbuf_open(&ids);
    for (char *rest = output; rest;) {
        struct strv words = {0};

        strv_split(&words, strsep(&rest, "\n"), " ");

        char *const *fields = words.items;
        const char *id = env_get(fields, "JobId");
        const char *leader = env_get(fields, "HetJobId");
        if (id &&
            (streq(name, id) || streq(name, leader) ||
             is_joined(name, leader, '+', env_get(fields, "HetJobOffset")) ||
             is_joined(name, env_get(fields, "ArrayJobId"), '_',
                       env_get(fields, "ArrayTaskId"))))
            fprintf(ids.stream, "%s\n", id);
        strv_clear(&words);
    }
    free(output);
    return strbuf_close(&ids);
}

/* A step's id is like 12.0 or 12.batch, or 11_3.0 in an array. */
static void print_step(FILE *stream, const char *line)
{
    struct strv fields = {0};

    strv_split(&fields, line, " ");

    const char *id = env_get(fields.items, "StepId");
    const char *nodes = env_get(fields.items, "NodeList");
    const char *dot = id ? strchr(id, '.') : NULL;
    /* A part of a heterogeneous step has + and its number at the end. */
    if (dot && nodes)
        fprintf(stream, "%.*s %s\n", (int)strcspn(dot + 1, "+"), dot + 1,
                nodes);
    strv_clear(&fields);
}

char *scontrol_job_steps(const char *job)
{
    char *output = run((char *[]){"scontrol", "--oneliner", "--all", "show",
                                  "step", (char *)job, NULL},
                       false);
    struct strbuf steps;

    strbuf_open(&steps);
    for (char *rest = output; rest;)
        print_step(steps.stream, strsep(&rest, "\n"));
    free(output);
    return strbuf_close(&steps);
}

char *scontrol_job_script(const char *job)
{
    return run(
        (char *[]){"scontrol", "write", "batch_script", (char *)job, "-", NULL},
        false);
}

/* Turns the lines "Name   = value" of Slurm's config into Name=value. */
static void read_config(struct strv *settings)
{
    char *output = run((char *[]){"scontrol", "show", "config", NULL}, false);

    for (char *rest = output; rest;) {
        char *value = strsep(&rest, "\n"), *name = strsep(&value, "=");

        if (value && !streq(str_trim(value), "(null)"))
            strv_pushf(settings, "%s=%s", str_trim(name), str_trim(value));
    }
    free(output);
}

char *scontrol_plugin_ports(const char *unused)
{
    struct strv settings = {0}, ranges = {0};

    read_config(&settings);

    const char *slurm_conf = env_get(settings.items, "SLURM_CONF");
    if (slurm_conf)
        plugstack_find_ports(
            slurm_conf, env_get(settings.items, "PlugStackConfig"), &ranges);

    char *lines = strv_join(&ranges, "\n");
    strv_clear(&ranges);
    strv_clear(&settings);
    return lines;
}

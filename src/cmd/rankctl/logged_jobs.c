#include "src/cmd/rankctl/logged_jobs.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "src/cmd/rankctl/event_files.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

struct job_reader {
    struct logged_jobs *jobs;
    const struct arguments *arguments;
};

static void launcher_clear(struct logged_launcher *launcher)
{
    launcher_log_clear(&launcher->log);
    json_decref(launcher->events);
    free(launcher->samples);
    free(launcher->folder);
}

/* Under Slurm, a run's id is JOB.STEP unless the user has chosen one. */
static bool is_of_job(const struct logged_launcher *launcher,
                      const char *wanted)
{
    const char *step = strchr(wanted, '.');
    const char *own_step = strchr(launcher->run_id, '.');
    char *id = xstrndup(wanted, strcspn(wanted, ".+"));
    char *own = launcher->job ? xstrdup(launcher->job)
                              : xstrndup(launcher->run_id,
                                         strcspn(launcher->run_id, "."));
    const char *rest =
        launcher->job_label ? str_skip_prefix(launcher->job_label, id) : NULL;
    /* An array's id stands for all of its elements. */
    bool matches = (streq(id, own) || (rest && (!*rest || *rest == '_'))) &&
                   (!step || streq(step, own_step));

    free(own);
    free(id);
    return matches;
}

static bool is_chosen(const struct logged_launcher *launcher,
                      const struct arguments *arguments)
{
    const char *job = arguments->given[FLAG_JOB],
               *run = arguments->given[FLAG_RUN];

    return (!job || is_of_job(launcher, job)) &&
           (!run || streq(run, launcher->run_id));
}

static void add_events(struct logged_launcher *launcher, json_t *events)
{
    json_t *event;
    size_t i;

    launcher->samples =
        xcalloc(json_array_size(events), sizeof(*launcher->samples));
    json_array_foreach (events, i, event) {
        launcher_log_add(&launcher->log,
                         MIN(MAX(field_number(event, "time"), 1), 1e11), event);
        if (!streq(field_text(event, "event"), "steps"))
            json_array_append(launcher->events, event);
        else
            launcher->samples[launcher->sample_count++] = (struct logged_steps){
                field_int(event, "attempt"),
                launcher->log.ended - field_number(event, "last_step_age"),
                field_number(event, "steps")};
    }
}

static void add_file(const char *path, json_t *events, void *arg)
{
    const struct job_reader *reader = arg;
    struct logged_jobs *jobs = reader->jobs;
    json_t *first = json_array_get(events, 0);
    const char *run_id = field_text(first, "run_id");
    const char *element = field_text(first, "array_element");
    struct logged_launcher launcher = {
        .node = field_text(first, "node"),
        .run_id = run_id ? run_id : "none",
        .job = field_text(first, "job"),
        .job_label = element ? element : field_text(first, "job"),
        .script = field_text(first, "script"),
        .task = field_int(first, "task"),
        .gpus = MAX(field_int(first, "gpus"), 0)};

    if (!is_chosen(&launcher, reader->arguments))
        return;

    char *copy = xstrdup(path);
    launcher.folder = xstrdup(dirname(copy));
    free(copy);
    /* The strings above are in the first event, whatever its kind is. */
    launcher.events = xcheck(json_array());
    if (streq(field_text(first, "event"), "steps"))
        json_array_append(launcher.events, first);
    add_events(&launcher, events);
    jobs->launchers = xreallocarray(jobs->launchers, jobs->launcher_count + 1,
                                    sizeof(launcher));
    jobs->launchers[jobs->launcher_count++] = launcher;
}

static int compare_times(double a, double b)
{
    return (a > b) - (a < b);
}

static int compare_jobs_of(const struct logged_launcher *a,
                           const struct logged_launcher *b)
{
    if (!a->job != !b->job)
        return a->job ? 1 : -1;
    return a->job ? strcmp(a->job, b->job) : strcmp(a->run_id, b->run_id);
}

static int compare_launchers(const void *one, const void *other)
{
    const struct logged_launcher *a = one, *b = other;
    int order = compare_jobs_of(a, b);

    order = order ? order : strcmp(a->run_id, b->run_id);
    order = order ? order : compare_times(a->log.began, b->log.began);
    return order ? order : strcmp(a->folder, b->folder);
}

static int compare_launches(const void *a, const void *b)
{
    return compare_times(((const struct logged_launch *)a)->log.began,
                         ((const struct logged_launch *)b)->log.began);
}

static int compare_jobs(const void *a, const void *b)
{
    return compare_times(((const struct logged_job *)a)->began,
                         ((const struct logged_job *)b)->began);
}

static struct logged_job *add_job(struct logged_jobs *jobs,
                                  const struct logged_launcher *first)
{
    struct logged_job *job = &jobs->items[jobs->count++];

    job->name = first->job ? xasprintf("job %s", first->job_label)
                           : xasprintf("run %s", first->run_id);
    job->began = NOT_YET;
    return job;
}

/* The launchers of one launch have one run id, and their times overlap. */
static void add_to_job(struct logged_job *job,
                       const struct logged_launcher *launcher)
{
    struct logged_launch *launch =
        job->count ? &job->launches[job->count - 1] : NULL;

    if (!launch || !streq(launch->launchers->run_id, launcher->run_id) ||
        launcher->log.began > launch->log.ended) {
        job->launches =
            xreallocarray(job->launches, job->count + 1, sizeof(*launch));
        launch = &job->launches[job->count++];
        *launch = (struct logged_launch){.launchers = launcher};
    }
    launch->count++;
    launcher_log_merge(&launch->log, &launcher->log);
    job->began = MIN(job->began, launcher->log.began);
    job->ended = MAX(job->ended, launcher->log.ended);
}

bool logged_jobs_read(struct logged_jobs *jobs,
                      const struct arguments *arguments, bool warn_of_bad_lines)
{
    struct logged_job *job = NULL;

    *jobs = (struct logged_jobs){0};

    bool good = event_files_read(arguments->paths, warn_of_bad_lines, add_file,
                                 &(struct job_reader){jobs, arguments});
    if (jobs->launcher_count == 0)
        return good;
    qsort(jobs->launchers, jobs->launcher_count, sizeof(*jobs->launchers),
          compare_launchers);
    jobs->items = xcalloc(jobs->launcher_count, sizeof(*jobs->items));
    for (size_t i = 0; i < jobs->launcher_count; i++) {
        const struct logged_launcher *launcher = &jobs->launchers[i];

        if (!job || compare_jobs_of(launcher - 1, launcher) != 0)
            job = add_job(jobs, launcher);
        add_to_job(job, launcher);
    }
    for (size_t i = 0; i < jobs->count; i++)
        qsort(jobs->items[i].launches, jobs->items[i].count,
              sizeof(struct logged_launch), compare_launches);
    qsort(jobs->items, jobs->count, sizeof(*jobs->items), compare_jobs);
    return good;
}

void logged_jobs_explain_none(const struct arguments *arguments)
{
    const char *job = arguments->given[FLAG_JOB],
               *run = arguments->given[FLAG_RUN];

    if (job || run)
        log_error("found no events of %s %s there", run ? "run" : "job",
                  run ? run : job);
    else
        log_error(NO_EVENTS_TEXT);
}

void logged_jobs_clear(struct logged_jobs *jobs)
{
    for (size_t i = 0; i < jobs->count; i++) {
        for (size_t j = 0; j < jobs->items[i].count; j++)
            launcher_log_clear(&jobs->items[i].launches[j].log);
        free(jobs->items[i].launches);
        free(jobs->items[i].name);
    }
    for (size_t i = 0; i < jobs->launcher_count; i++)
        launcher_clear(&jobs->launchers[i]);
    free(jobs->launchers);
    free(jobs->items);
}

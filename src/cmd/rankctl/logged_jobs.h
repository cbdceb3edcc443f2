/*
 * The jobs in a --log-dir. A job is a Slurm job, or else all runs with one id.
 * It has a launch for each time that its launchers were started, as after a
 * requeue.
 */
#ifndef RANKRUN_CMD_RANKCTL_LOGGED_JOBS_H
#define RANKRUN_CMD_RANKCTL_LOGGED_JOBS_H

#include "src/cmd/rankctl/arguments.h"
#include "src/timeline/launcher_log.h"

struct logged_steps {
    int attempt;
    double time, steps;
};

struct logged_launcher {
    char *folder;
    json_t *events; /* all but those of steps */
    const char *node, *run_id;
    const char *job, *job_label, *script; /* each may be NULL */
    int task, gpus;
    struct launcher_log log;
    struct logged_steps *samples;
    size_t sample_count;
};

struct logged_launch {
    const struct logged_launcher *launchers; /* by their start */
    size_t count;
    struct launcher_log log; /* of them all, merged */
};

struct logged_job {
    char *name;                     /* such as "job 55_0" or "run none" */
    struct logged_launch *launches; /* by their start */
    size_t count;
    double began, ended;
};

struct logged_jobs {
    struct logged_job *items; /* by their start */
    size_t count;
    struct logged_launcher *launchers;
    size_t launcher_count;
};

/*
 * Reads the paths, and keeps what --job and --run choose. Returns false after
 * it has printed why a path cannot be read. The result needs logged_jobs_clear.
 */
bool logged_jobs_read(struct logged_jobs *jobs,
                      const struct arguments *arguments,
                      bool warn_of_bad_lines);
void logged_jobs_explain_none(const struct arguments *arguments);
void logged_jobs_clear(struct logged_jobs *jobs);

#endif

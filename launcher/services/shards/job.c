#include "launcher/services/shards/job.h"

#include "src/shards/command_record.h"
#include "src/shards/results.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

static struct shard_job the_job;

struct shard_job *shard_job_get(void)
{
    return the_job.finished ? &the_job : NULL;
}

void shard_job_note_finished(struct shard_job *job, int shard)
{
    job->finished[shard / 8] |= 1 << shard % 8;
}

static void found_cb(int shard, void *job)
{
    shard_job_note_finished(job, shard);
    ((struct shard_job *)job)->has_old_results = true;
}

/* A warning about the flags or the list is the same on every task of a step. */
static bool warns_for_run(const struct plan *plan)
{
    return plan->action == ACTION_LAUNCH &&
           plan_prints_for_run(plan, plan->slurm.task_id);
}

static int check_speculation(const struct plan *plan, struct error *error)
{
    if (!plan_on(plan, OPT_SPECULATE))
        return 0;
    if (!plan_text(plan, OPT_SHARD_DIR))
        return error_set(error,
                         "--speculate (from %s) needs --shards and "
                         "--shard-dir, which keeps the result of only one copy",
                         plan->settings[OPT_SPECULATE].source);
    if (warns_for_run(plan) && plan->max_nodes == 1 &&
        plan_number(plan, OPT_NPROC_PER_NODE) == 1)
        log_warning("--speculate has no effect with one worker, since a second "
                    "copy needs a second slot; raise --nproc-per-node");
    return 0;
}

static int check_conflicts(const struct plan *plan, struct error *error)
{
    if (plan_on(plan, OPT_PMI) || plan_on(plan, OPT_XGBOOST))
        return error_set(error,
                         "--shards cannot go with --%s, as its commands run "
                         "one by one and not as a group",
                         plan_on(plan, OPT_PMI) ? "pmi" : "xgboost");
    if (plan_text(plan, OPT_PRELOAD))
        return error_set(error, "--shards cannot go with --preload; to import "
                                "only once, loop over rankrun.shards()");
    if (plan_given(plan, OPT_STRAGGLERS) && plan_on(plan, OPT_STRAGGLERS) &&
        warns_for_run(plan))
        log_warning("--stragglers has no effect with --shards, where a slow "
                    "slot simply takes fewer");
    return 0;
}

int shard_job_open(const struct plan *plan, struct error *error)
{
    const char *source = plan_text(plan, OPT_SHARDS);
    const char *folder = plan_text(plan, OPT_SHARD_DIR);
    struct shard_job *job = &the_job;

    if (check_speculation(plan, error) < 0)
        return -1;
    if (plan_on(plan, OPT_ALLOW_NEW_COMMAND) && !folder)
        return error_set(error, "--allow-new-command needs --shard-dir");
    if (!source)
        return folder ? error_set(error, "--shard-dir needs --shards") : 0;
    if (check_conflicts(plan, error) < 0)
        return -1;
    /* The files may exist only on the nodes, where this check runs again. */
    if (plan->action == ACTION_SRUN)
        return 0;
    if (shard_list_read(&job->list, source, error) < 0)
        return -1;
    if (job->list.padded_items > 0 && warns_for_run(plan))
        log_warning("%s:%ld: the item begins or ends in white space, which the "
                    "command gets as part of it (%d such item%s in the list)",
                    shard_list_label(source), job->list.first_padded_line,
                    job->list.padded_items, str_plural(job->list.padded_items));
    job->finished = xcalloc(shard_job_bitmap_bytes(job), 1);
    if (!folder || plan_on(plan, OPT_DRY_RUN))
        return 0;
    job->folder = results_open(folder, &job->list, found_cb, job, error);
    if (!job->folder ||
        command_record_check(plan, job->has_old_results, error) < 0)
        return -1;
    job->folder_stamp = results_folder_id(job->folder);
    return 0;
}

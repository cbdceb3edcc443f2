#include "launcher/attempt/exit_analysis.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/attempt/error_file.h"
#include "launcher/common/command.h"
#include "launcher/common/script.h"
#include "src/postmortem/postmortem.h"
#include "src/util/clock.h"
#include "src/util/exit_codes.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

static const char *item_or_null(const struct strv *list, int index)
{
    return index < (int)list->count ? list->items[index] : NULL;
}

static char *shorten_path(const char *path)
{
    char *here = getcwd(NULL, 0);
    const char *rest = path && here ? str_skip_prefix(path, here) : NULL;
    char *shortened = xstrdup(rest && *rest == '/' ? rest + 1 : path);

    free(here);
    return shortened;
}

static void read_status(struct cause *cause, int status)
{
    cause->kind = WIFSIGNALED(status) ? CAUSE_SIGNAL : CAUSE_EXIT;
    cause->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    cause->exit_code = WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + cause->signal
                                           : WEXITSTATUS(status);
}

/* Behind a shell wrapper, the kill shows only as exit code 137. */
static bool ran_out_of_memory(const struct exit_analysis *analysis)
{
    long before = analysis->workspace->oom_kills;

    return analysis->cause.exit_code == EXIT_SIGNAL_BASE + SIGKILL &&
           !analysis->exit.killed && before >= 0 &&
           postmortem_count_oom_kills("") > before;
}

/*
 * Python takes a while to exit after an exception. Meanwhile our stop may kill
 * it, or a library may abort it because a peer has gone, as JAX does. Neither
 * is why the worker failed, and both depend on a race.
 */
static bool was_killed_while_exiting(const struct exit_analysis *analysis)
{
    return analysis->cause.kind == CAUSE_SIGNAL &&
           (analysis->exit.after_stop || analysis->cause.signal == SIGABRT);
}

/*
 * Dates the failure by its exception. A worker that raised one before our stop
 * is to blame, even if it was still running at the stop.
 */
static void apply_exception(struct exit_analysis *analysis,
                            const struct postmortem *found)
{
    struct cause *cause = &analysis->cause;

    int64_t raised_ms = clock_now_ms() - found->age_ms;

    /* A script may write any timestamp into its error file. */
    if (found->age_ms > 0 && raised_ms >= analysis->node->started_ms)
        cause->at_ms = MIN(cause->at_ms, raised_ms);
    if (analysis->exit.after_stop && cause->at_ms >= analysis->stop_ms)
        return;
    cause->blame = found->peer_error ? BLAME_PEER_ERROR : BLAME_ROOT_CAUSE;
    if (was_killed_while_exiting(analysis))
        read_status(cause, W_EXITCODE(EXIT_FAILURE, 0));
}

static void read_postmortem(struct exit_analysis *analysis)
{
    const struct workspace *workspace = analysis->workspace;
    struct cause *cause = &analysis->cause;
    int worker = analysis->exit.worker;
    bool was_killed = cause->kind == CAUSE_SIGNAL;
    struct postmortem found;

    postmortem_read(&found, item_or_null(&workspace->probe_stems, worker),
                    item_or_null(&workspace->error_files, worker));
    if (found.message)
        apply_exception(analysis, &found);
    cause->message = script_explain_failure(script_path(analysis->node->plan),
                                            cause->exit_code, &found);
    if (!cause->message) {
        cause->message = xstrdup(found.message);
        cause->file = shorten_path(found.file);
        cause->line = found.line;
        cause->is_exception = found.message != NULL;
        cause->in_collective = found.in_collective;
    }
    cause->traceback = xstrdup(found.traceback);
    /* Python prints an exception's traceback itself, if it gets that far. */
    cause->traceback_is_shown = found.message &&
                                !workspace->stderr_hidden[worker] &&
                                !(found.is_caught && was_killed);
    postmortem_clear(&found);
}

static char *explain_kill(const struct exit_analysis *analysis)
{
    int64_t grace_ms = plan_number(analysis->node->plan, OPT_SHUTDOWN_TIMEOUT);

    if (analysis->exit.at_ms - grace_ms < analysis->stop_ms)
        return xstrdup("rankrun killed it without waiting");
    return xasprintf("it was still running after it was told to stop "
                     "(--shutdown-timeout is %s)",
                     duration_label(grace_ms).text);
}

static char *point_to_log(const struct exit_analysis *analysis)
{
    int worker = analysis->exit.worker;

    if (!analysis->workspace->stderr_hidden[worker] ||
        analysis->cause.traceback)
        return NULL;

    char *path = workspace_keep_stderr(analysis->workspace,
                                       analysis->node->plan, worker);
    char *message = path ? xasprintf("see %s", path) : NULL;
    free(path);
    return message;
}

void exit_analyze(struct exit_analysis *analysis)
{
    const struct plan *plan = analysis->node->plan;
    const struct keeper_event *exit = &analysis->exit;
    struct cause *cause = &analysis->cause;

    *cause = (struct cause){
        .blame = exit->after_stop ? BLAME_STOPPED_BY_US : BLAME_ROOT_CAUSE,
        .at_ms = exit->at_ms,
        .rank = analysis->placement->first_rank + exit->worker,
        .local_rank = analysis->placement->first_local_rank + exit->worker,
        .node = xstrdup(analysis->node->name),
    };
    read_status(cause, exit->wait_status);
    if (analysis->start_error) {
        cause->final = cause->node_is_unfit = true;
        cause->message = command_explain_failure(plan, analysis->node->program,
                                                 analysis->start_error);
    } else if (ran_out_of_memory(analysis)) {
        cause->kind = CAUSE_OOM;
        cause->message =
            xasprintf("the kernel killed it for lack of memory%s",
                      plan->slurm.id ? "; raise the job's --mem" : "");
    } else {
        read_postmortem(analysis);
    }
    if (!cause->message && exit->killed && cause->signal == SIGKILL)
        cause->message = explain_kill(analysis);
    if (!cause->message && !exit->after_stop)
        cause->message = point_to_log(analysis);
    if (error_file_path(plan))
        analysis->error_record = postmortem_load_error_file(
            item_or_null(&analysis->workspace->error_files, exit->worker));
}

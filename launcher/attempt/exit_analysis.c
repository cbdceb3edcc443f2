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
    const char *rest = path && here ? text_after(path, here) : NULL;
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
static bool ran_out_of_memory(const struct inquest *inquest)
{
    long before = inquest->workspace->oom_kills;

    return inquest->cause.exit_code == EXIT_SIGNAL_BASE + SIGKILL &&
           !inquest->exit.killed && before >= 0 &&
           postmortem_count_oom_kills("") > before;
}

/* Python may still be winding down from an exception when we stop it. */
static void weigh_exception(struct inquest *inquest,
                            const struct postmortem *found)
{
    struct cause *cause = &inquest->cause;

    int64_t raised_ms = clock_now_ms() - found->age_ms;

    /* A script may write any timestamp into its error file. */
    if (found->age_ms > 0 && raised_ms >= inquest->setup->started_ms)
        cause->at_ms = MIN(cause->at_ms, raised_ms);
    if (inquest->exit.after_stop && cause->at_ms >= inquest->stop_ms)
        return;
    cause->blame = found->collateral ? BLAME_COLLATERAL : BLAME_PRIMARY;
    if (inquest->exit.after_stop && cause->kind == CAUSE_SIGNAL)
        read_status(cause, W_EXITCODE(EXIT_FAILURE, 0));
}

static void examine(struct inquest *inquest)
{
    const struct workspace *workspace = inquest->workspace;
    struct cause *cause = &inquest->cause;
    int worker = inquest->exit.worker;
    struct postmortem found;

    postmortem_read(&found, item_or_null(&workspace->probe_stems, worker),
                    item_or_null(&workspace->error_files, worker));
    if (found.message)
        weigh_exception(inquest, &found);
    cause->message = script_explain_failure(script_path(inquest->setup->plan),
                                            cause->exit_code, &found);
    if (!cause->message) {
        cause->message = xstrdup(found.message);
        cause->file = shorten_path(found.file);
        cause->line = found.line;
    }
    /* Python has printed an exception's traceback itself. */
    if (!found.message || workspace->stderr_hidden[worker])
        cause->traceback = xstrdup(found.traceback);
    postmortem_clear(&found);
}

static char *explain_kill(const struct inquest *inquest)
{
    int64_t grace_ms = plan_number(inquest->setup->plan, OPT_SHUTDOWN_TIMEOUT);

    if (inquest->exit.at_ms - grace_ms < inquest->stop_ms)
        return xstrdup("rankrun killed it without waiting");
    return xasprintf("it was still running after it was told to stop "
                     "(--shutdown-timeout is %s)",
                     duration_label(grace_ms).text);
}

static char *point_to_log(const struct inquest *inquest)
{
    int worker = inquest->exit.worker;

    if (!inquest->workspace->stderr_hidden[worker] || inquest->cause.traceback)
        return NULL;

    char *path =
        workspace_keep_stderr(inquest->workspace, inquest->setup->plan, worker);
    char *message = path ? xasprintf("see %s", path) : NULL;
    free(path);
    return message;
}

void inquest_hold(struct inquest *inquest)
{
    const struct plan *plan = inquest->setup->plan;
    const struct keeper_news *exit = &inquest->exit;
    struct cause *cause = &inquest->cause;

    *cause = (struct cause){
        .blame = exit->after_stop ? BLAME_INDUCED : BLAME_PRIMARY,
        .at_ms = exit->at_ms,
        .rank = inquest->placement->first_rank + exit->worker,
        .local_rank = inquest->placement->first_local_rank + exit->worker,
        .node = xstrdup(inquest->setup->node),
    };
    read_status(cause, exit->value);
    if (inquest->start_error) {
        cause->final = true;
        cause->message = command_explain_failure(plan, inquest->setup->program,
                                                 inquest->start_error);
    } else if (ran_out_of_memory(inquest)) {
        cause->kind = CAUSE_OOM;
        cause->message =
            xasprintf("the kernel killed it for lack of memory%s",
                      plan->slurm.id ? "; raise the job's --mem" : "");
    } else {
        examine(inquest);
    }
    if (!cause->message && exit->killed && cause->signal == SIGKILL)
        cause->message = explain_kill(inquest);
    if (!cause->message && !exit->after_stop)
        cause->message = point_to_log(inquest);
    if (error_file_path(plan))
        inquest->error_record = postmortem_load_error_file(
            item_or_null(&inquest->workspace->error_files, exit->worker));
}

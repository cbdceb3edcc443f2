/* Runs the command for a slot, and judges its shards by how it ends. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/common/script.h"
#include "launcher/containers/apptainer.h"
#include "launcher/shard_worker/state.h"
#include "src/shards/calls.h"
#include "src/util/exit_codes.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* From plugins/python/rankrun/_shards.py. */
#define MISUSED_LOOP "ShardLoopError: "

/* No other shard would fare better. The stop that follows ends the slot. */
static void give_up(struct slot *slot, enum shard_call kind, int number,
                    const char *text)
{
    call_send(&slot->line, kind, number, text, strlen(text));
    slot->has_given_up = true;
    while (slot->tasks) {
        slot->tasks->beaten = true;
        task_give_back(slot, slot->tasks);
    }
}

static void fail_all(struct slot *slot, int status, const char *reason)
{
    while (slot->tasks)
        task_fail(slot, slot->tasks, status,
                  slot->tasks->exception ? slot->tasks->exception : reason);
}

static void remove_beside(const char *stem, const char *suffix)
{
    char *path = xasprintf("%s.%s", stem, suffix);

    unlink(path);
    free(path);
}

/* The next command must not find these files. */
static void take_postmortem(const struct slot *slot, struct postmortem *found)
{
    const char *stem = env_get(slot->env.items, "RANKRUN_PROBE");
    const char *error_file =
        env_get(slot->env.items, "TORCHELASTIC_ERROR_FILE");

    postmortem_read(found, stem, error_file);
    if (stem) {
        remove_beside(stem, "exception");
        remove_beside(stem, "crash");
    }
    if (error_file)
        unlink(error_file);
}

static char *describe_failure(int status, const char *message)
{
    char *ending =
        WIFSIGNALED(status)
            ? xasprintf("killed by %s", signal_label(WTERMSIG(status)).text)
            : xasprintf("exit %d", WEXITSTATUS(status));
    char *text = message ? xasprintf("%s: %.*s", ending,
                                     (int)strcspn(message, "\n"), message)
                         : xstrdup(ending);

    free(ending);
    return text;
}

/* After a success it may be passing, as when the script is being saved. */
static char *find_common_fault(const struct slot *slot, int status,
                               const struct postmortem *found)
{
    if (slot->has_succeeded || !WIFEXITED(status))
        return NULL;

    char *text =
        script_explain_failure(slot->script, WEXITSTATUS(status), found);
    if (!text &&
        ((slot->script && script_was_rejected(found)) ||
         (found->message && str_skip_prefix(found->message, MISUSED_LOOP))))
        text = xstrdup(found->message);
    return text;
}

static void take_failure(struct slot *slot, int status)
{
    bool disturbed = slot->stop_signal || slot->stopped_child;
    struct postmortem found;

    take_postmortem(slot, &found);

    char *reason = describe_failure(status, found.message);
    char *fault = disturbed ? NULL : find_common_fault(slot, status, &found);
    if (fault)
        give_up(slot, CALL_SHARD_HOPELESS, WEXITSTATUS(status), fault);
    else if (!slot->tasks && !disturbed)
        log_warning("rank %s failed between two shards: %s", getenv("RANK"),
                    reason);
    fail_all(slot, status, reason);
    postmortem_clear(&found);
    free(fault);
    free(reason);
}

static void take_hang(struct slot *slot)
{
    struct postmortem found;
    struct error error;

    take_postmortem(slot, &found);
    postmortem_clear(&found);
    error_set(&error, "no progress for %s, which is the --hang-timeout",
              duration_label(slot->hang_timeout_ms).text);
    fail_all(slot, W_EXITCODE(EXIT_HANG, 0), error.text);
}

static void take_success(struct slot *slot, struct task *task)
{
    struct error error;

    if (task->looped) {
        task_abandon(slot, task);
    } else if (slot->child.writer && task->draft) {
        error_set(&error,
                  "it left %s running, so its result may not be whole; wait "
                  "for that process, or stop it",
                  slot->child.writer);
        task_fail(slot, task, 0, error.text);
    } else {
        /* Without a result to judge by, it may as well have been a monitor. */
        if (slot->child.writer)
            call_send(&slot->line, CALL_SHARD_LEFTOVER, task->shard,
                      slot->child.writer, strlen(slot->child.writer));
        task_succeed(slot, task);
    }
}

static void ended_cb(int status, void *arg)
{
    struct slot *slot = arg;

    slot_read_signals(slot);
    loops_forget(slot);
    /* The launcher then explains it, as for any worker. */
    if (slot->over && !slot->stopped_child)
        slot->status = status;
    else if (slot->hung)
        take_hang(slot);
    else if (status)
        take_failure(slot, status);
    else
        while (slot->tasks)
            take_success(slot, slot->tasks);
    slot->stopped_child = slot->hung = false;
    slot_steer(slot);
}

static void idle_cb(int64_t idle_ms, void *arg)
{
    struct slot *slot = arg;

    if (!slot->tasks || slot->child.exited || slot->stopped_child ||
        slot->stop_signal)
        return;
    if (slot->hang_timeout_ms && idle_ms >= slot->hang_timeout_ms) {
        slot->hung = slot->stopped_child = true;
        child_stop(&slot->child);
    } else if (slot->hang_warn_ms && idle_ms >= slot->hang_warn_ms) {
        for (struct task *task = slot->tasks; task; task = task->next) {
            if (!task->warned_of)
                call_send(&slot->line, CALL_SHARD_IDLE, task->shard, NULL, 0);
            task->warned_of = true;
        }
    }
}

void slot_command_start(struct slot *slot, struct task *task)
{
    static const char *const shard_variables[] = {"RANKRUN_SHARD",
                                                  "RANKRUN_SHARD_ITEM",
                                                  "RANKRUN_SHARD_OUT",
                                                  "RANKRUN_SHARD_SCRATCH",
                                                  "TORCHELASTIC_RESTART_COUNT",
                                                  NULL};
    struct strv *env = &slot->env;
    struct error error;

    env_set(env, "RANKRUN_SHARD", "%d", task->shard);
    env_set(env, "RANKRUN_SHARD_ITEM", "%s", task->item);
    env_set(env, "TORCHELASTIC_RESTART_COUNT", "%d", task->failures);
    if (task->draft) {
        env_set(env, "RANKRUN_SHARD_OUT", "%s", task->draft);
        env_set(env, "RANKRUN_SHARD_SCRATCH", "%s", task->scratch);
    }
    apptainer_pass_variables(slot->command, env, shard_variables);

    int reason = child_start(&slot->child, slot->command, env, task->draft);
    /* A stop that came just now may have missed the new process. */
    slot_read_signals(slot);
    if (slot->stop_signal)
        child_signal(&slot->child, slot->stop_signal);
    if (reason == EAGAIN || reason == ENOMEM) {
        error_set(&error, "cannot start a process: %s", strerror(reason));
        task_fail(slot, task, W_EXITCODE(EXIT_CANNOT_RUN, 0), error.text);
    } else if (reason) {
        give_up(slot, CALL_SHARD_CANNOT_RUN, reason, "");
    }
}

void slot_command_open(struct slot *slot)
{
    int64_t warn_ms = slot->hang_warn_ms, timeout_ms = slot->hang_timeout_ms;

    strv_extend(&slot->env, environ);
    env_unset(&slot->env, "RANKRUN_SHARD_OUT");
    env_unset(&slot->env, "RANKRUN_SHARD_SCRATCH");
    child_init(&slot->child, slot->base, ended_cb, slot);
    idleness_init(&slot->idleness, slot->base,
                  warn_ms && timeout_ms ? MIN(warn_ms, timeout_ms)
                                        : MAX(warn_ms, timeout_ms),
                  idle_cb, slot);
}

void slot_command_close(struct slot *slot)
{
    idleness_clear(&slot->idleness);
    child_clear(&slot->child);
    strv_clear(&slot->env);
}

/*
 * Starts the user's command for a slot. When the command ends or hangs, this
 * file decides which of its shards have succeeded and which have failed.
 */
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

/* The name of an exception in plugins/python/rankrun/_shards.py. */
#define MISUSED_LOOP "ShardLoopError: "

/*
 * Reports an error that every other shard would meet too. The launcher then
 * stops its workers, and that ends this slot.
 */
static void fail_whole_run(struct slot *slot, enum shard_call kind, int number,
                           const char *text)
{
    call_send(&slot->launcher, kind, number, text, strlen(text));
    slot->failed_whole_run = true;
    while (slot->jobs) {
        slot->jobs->superseded = true;
        slot_job_give_back(slot, slot->jobs);
    }
}

static void fail_all(struct slot *slot, int status, const char *reason)
{
    while (slot->jobs)
        slot_job_fail(slot, slot->jobs, status,
                      slot->jobs->exception ? slot->jobs->exception : reason);
}

static void remove_probe_file(const char *stem, const char *suffix)
{
    char *path = xasprintf("%s.%s", stem, suffix);

    unlink(path);
    free(path);
}

/*
 * Reads the files in which the command recorded its failure, and removes them,
 * so that they are not taken for the next command's.
 */
static void consume_postmortem(const struct slot *slot,
                               struct postmortem *found)
{
    const char *stem = env_get(slot->env.items, "RANKRUN_PROBE");
    const char *error_file =
        env_get(slot->env.items, "TORCHELASTIC_ERROR_FILE");

    postmortem_read(found, stem, error_file);
    if (stem) {
        remove_probe_file(stem, "exception");
        remove_probe_file(stem, "crash");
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

/*
 * Returns the error if it would make every shard fail, as a syntax error does.
 * Once a shard has succeeded we assume that no error is of that kind: it may be
 * temporary, as when an editor is saving the script.
 */
static char *find_error_common_to_all_shards(const struct slot *slot,
                                             int status,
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

static void handle_failure(struct slot *slot, int status)
{
    bool was_stopped = slot->stop_signal || slot->stopped_child;
    struct postmortem found;

    consume_postmortem(slot, &found);

    char *reason = describe_failure(status, found.message);
    char *common_error =
        was_stopped ? NULL
                    : find_error_common_to_all_shards(slot, status, &found);
    if (common_error)
        fail_whole_run(slot, CALL_SHARD_FAILS_ALL, WEXITSTATUS(status),
                       common_error);
    else if (!slot->jobs && !was_stopped)
        log_warning("rank %s failed between two shards: %s", getenv("RANK"),
                    reason);
    fail_all(slot, status, reason);
    postmortem_clear(&found);
    free(common_error);
    free(reason);
}

static void handle_hang(struct slot *slot)
{
    struct postmortem found;
    struct error error;

    consume_postmortem(slot, &found);
    postmortem_clear(&found);
    error_set(&error, "no progress for %s, which is the --hang-timeout",
              duration_label(slot->hang_timeout_ms).text);
    fail_all(slot, W_EXITCODE(EXIT_HANG, 0), error.text);
}

static void handle_success(struct slot *slot, struct slot_job *job)
{
    struct error error;

    if (job->taken_by_loop) {
        slot_job_abandon(slot, job);
    } else if (slot->child.writer && job->staging) {
        error_set(&error,
                  "it left %s running, so its result may not be whole; wait "
                  "for that process, or stop it",
                  slot->child.writer);
        slot_job_fail(slot, job, 0, error.text);
    } else {
        /*
         * Without --shard-dir there is no result to spoil, and the leftover
         * process may have been a mere monitor. The launcher is told of it, but
         * the shard succeeds.
         */
        if (slot->child.writer)
            call_send(&slot->launcher, CALL_SHARD_LEFTOVER, job->shard,
                      slot->child.writer, strlen(slot->child.writer));
        slot_job_succeed(slot, job);
    }
}

static void ended_cb(int status, void *arg)
{
    struct slot *slot = arg;

    slot_read_signals(slot);
    iterator_api_drop_waiting(slot);
    /*
     * If the queue is finished, the slot exits as the command did, and the
     * launcher explains a failure as it does for any worker.
     */
    if (slot->queue_finished && !slot->stopped_child)
        slot->status = status;
    else if (slot->hung)
        handle_hang(slot);
    else if (status)
        handle_failure(slot, status);
    else
        while (slot->jobs)
            handle_success(slot, slot->jobs);
    slot->stopped_child = slot->hung = false;
    slot_advance(slot);
}

static void idle_cb(int64_t idle_ms, void *arg)
{
    struct slot *slot = arg;

    if (!slot->jobs || slot->child.exited || slot->stopped_child ||
        slot->stop_signal)
        return;
    if (slot->hang_timeout_ms && idle_ms >= slot->hang_timeout_ms) {
        slot->hung = slot->stopped_child = true;
        child_stop(&slot->child);
    } else if (slot->hang_warn_ms && idle_ms >= slot->hang_warn_ms) {
        for (struct slot_job *job = slot->jobs; job; job = job->next) {
            if (!job->idle_warned)
                call_send(&slot->launcher, CALL_SHARD_IDLE, job->shard, NULL,
                          0);
            job->idle_warned = true;
        }
    }
}

void slot_command_start(struct slot *slot, struct slot_job *job)
{
    static const char *const shard_variables[] = {"RANKRUN_SHARD",
                                                  "RANKRUN_SHARD_ITEM",
                                                  "RANKRUN_SHARD_OUT",
                                                  "RANKRUN_SHARD_SCRATCH",
                                                  "TORCHELASTIC_RESTART_COUNT",
                                                  NULL};
    struct strv *env = &slot->env;
    struct error error;

    env_set(env, "RANKRUN_SHARD", "%d", job->shard);
    env_set(env, "RANKRUN_SHARD_ITEM", "%s", job->item);
    env_set(env, "TORCHELASTIC_RESTART_COUNT", "%d", job->failures);
    if (job->staging) {
        env_set(env, "RANKRUN_SHARD_OUT", "%s", job->staging);
        env_set(env, "RANKRUN_SHARD_SCRATCH", "%s", job->scratch);
    }
    apptainer_pass_variables(slot->command, env, shard_variables);

    int reason = child_start(&slot->child, slot->command, env, job->staging);
    /* A stop signal that came just now may have missed the new process. */
    slot_read_signals(slot);
    if (slot->stop_signal)
        child_signal(&slot->child, slot->stop_signal);
    if (reason == EAGAIN || reason == ENOMEM) {
        error_set(&error, "cannot start a process: %s", strerror(reason));
        slot_job_fail(slot, job, W_EXITCODE(EXIT_CANNOT_RUN, 0), error.text);
    } else if (reason) {
        fail_whole_run(slot, CALL_SHARD_CANNOT_RUN, reason, "");
    }
}

void slot_command_open(struct slot *slot)
{
    int64_t warn_ms = slot->hang_warn_ms, timeout_ms = slot->hang_timeout_ms;

    strv_extend(&slot->env, environ);
    env_unset(&slot->env, "RANKRUN_SHARD_OUT");
    env_unset(&slot->env, "RANKRUN_SHARD_SCRATCH");
    child_init(&slot->child, slot->base, ended_cb, slot);
    idle_monitor_init(&slot->idle_monitor, slot->base,
                      warn_ms && timeout_ms ? MIN(warn_ms, timeout_ms)
                                            : MAX(warn_ms, timeout_ms),
                      idle_cb, slot);
}

void slot_command_close(struct slot *slot)
{
    idle_monitor_clear(&slot->idle_monitor);
    child_clear(&slot->child);
    strv_clear(&slot->env);
}

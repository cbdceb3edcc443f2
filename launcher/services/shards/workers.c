/* The launcher's side of its slots: how they start, and the calls they make. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

#include "launcher/common/command.h"
#include "launcher/common/script.h"
#include "launcher/services/shards/state.h"
#include "launcher/shard_worker/main.h"
#include "src/util/clock.h"
#include "src/util/exit_codes.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"

#define ITEM_SHOWN_BYTES 100
#define PROGRESS_INTERVAL_MS 50
#define LOCK_TIMEOUT_MAX_MS 30000

static int64_t lock_timeout_ms(const struct plan *plan)
{
    return plan_on(plan, OPT_SPECULATE)
               ? 0
               : MIN(plan_number(plan, OPT_NODE_TIMEOUT), LOCK_TIMEOUT_MAX_MS);
}

void shard_workers_amend(void *state, int worker, struct spawn *spawn)
{
    struct launcher_shards *shards = state;
    const struct plan *plan = shards->plan;
    const char *script = script_path(plan);
    struct strv argv = {0};

    strv_push(&argv, command_own_worker());
    strv_push(&argv, SHARD_SLOT_ARGUMENT);
    strv_push(&argv, shards->job->folder ? shards->job->folder : "");
    strv_push(&argv, plan_text(plan, OPT_SIGNALS_TO_HANDLE));
    strv_pushf(&argv, "%d", plan->checkpoint.signal);
    strv_push(&argv, script ? script : "");
    strv_pushf(&argv, "%lld", (long long)plan_number(plan, OPT_HANG_WARN));
    strv_pushf(&argv, "%lld", (long long)plan_number(plan, OPT_HANG_TIMEOUT));
    strv_pushf(&argv, "%lld", (long long)lock_timeout_ms(plan));
    strv_extend(&argv, spawn->argv.items);
    strv_clear(&spawn->argv);
    spawn->argv = argv;
    env_set(&spawn->env, "TORCHELASTIC_MAX_RESTARTS", "%s",
            plan_text(plan, OPT_MAX_RESTARTS));
}

void slot_send_command(const struct slot_link *slot,
                       struct slot_command command, int shard, const char *item)
{
    size_t length = sizeof(command) + strlen(item);
    char *body = xcalloc(length + 1, 1);

    memcpy(body, &command, sizeof(command));
    memcpy(body + sizeof(command), item, strlen(item) + 1);
    if (slot->caller)
        api_client_answer(slot->caller, shard, body, length);
    free(body);
}

/* Returns how often the shard had failed before. */
int slot_release_shard(struct slot_link *slot, int shard)
{
    struct assigned_shard *assigned;

    DL_SEARCH_SCALAR(slot->assigned, assigned, shard, shard);
    if (!assigned)
        return 0;

    int failures = assigned->failures;
    DL_DELETE(slot->assigned, assigned);
    free(assigned);
    return failures;
}

/* Returns a text such as "shard 4 (e.csv) on node1". */
static char *describe_shard(const struct launcher_shards *shards, int shard)
{
    const char *node = shards->context->node->name;
    char *item = shard_list_item(&shards->job->list, shard);
    char *name = shards->job->list.items
                     ? xasprintf("shard %d (%.*s) on %s", shard,
                                 ITEM_SHOWN_BYTES, item, node)
                     : xasprintf("shard %d on %s", shard, node);

    free(item);
    return name;
}

void slot_grant_shard(struct launcher_shards *shards, struct slot_link *slot,
                      const struct shard_message *body)
{
    struct assigned_shard *assigned = xcalloc(1, sizeof(*assigned));
    char *item = shard_list_item(&shards->job->list, body->shard);

    if (body->is_copy) {
        char *name = describe_shard(shards, body->shard);

        log_info("starting another copy of %s, because it is slow "
                 "(--speculate)",
                 name);
        free(name);
    }
    *assigned =
        (struct assigned_shard){.shard = body->shard, .failures = body->failed};
    DL_APPEND(slot->assigned, assigned);
    slot->wants--;
    slot_send_command(slot, (struct slot_command){SHARD_GRANT, body->failed},
                      body->shard, item);
    free(item);
}

static void handle_failure(struct launcher_shards *shards,
                           struct slot_link *slot, int shard,
                           const struct api_call *call)
{
    int retries = (int)plan_number(shards->plan, OPT_MAX_RESTARTS), status;
    int failures = slot_release_shard(slot, shard);
    char *name = describe_shard(shards, shard);

    memcpy(&status, call->body, sizeof(status));

    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    char *text =
        xasprintf("%s: %.*s", name, (int)(call->length - sizeof(status)),
                  call->body + sizeof(status));
    if (retries > 0)
        log_warning("%s (try %d of %ld)", text, failures + 1, retries + 1L);
    else
        log_warning("%s", text);
    shards_send(shards, (struct shard_message){
                            .op = SHARD_FAILED,
                            .rank = shards_rank_of(shards, slot),
                            .shard = shard,
                            .retries = retries,
                            .exit_code = signal ? EXIT_SIGNAL_BASE + signal
                                                : WEXITSTATUS(status),
                            .signal = signal,
                            .text = text});
    free(text);
    free(name);
}

static void handle_want(void *state, const struct api_call *call)
{
    struct launcher_shards *shards = state;
    struct slot_link *slot = &shards->slots[call->worker];

    slot->caller = call->caller;
    if (shards->over_message.type == MESSAGE_SHARD) {
        slot_send_command(slot, (struct slot_command){.op = SHARD_OVER}, 0, "");
        return;
    }
    slot->wants++;
    shards_send_for_slot(shards, slot, SHARD_WANT, 0);
}

static void handle_result(struct launcher_shards *shards,
                          struct slot_link *slot, int shard, bool was_found)
{
    slot_release_shard(slot, shard);
    shard_job_note_finished(shards->job, shard);
    /*
     * A result that was only found gets no rank, since its time says nothing of
     * how long a shard takes.
     */
    shards_send(shards,
                (struct shard_message){
                    .op = SHARD_DONE,
                    .rank = was_found ? NO_RANK : shards_rank_of(shards, slot),
                    .shard = shard});
}

static void warn_of_idleness(const struct launcher_shards *shards, int shard)
{
    char *name = describe_shard(shards, shard);

    log_warning("%s: no progress for %s", name,
                duration_label(plan_number(shards->plan, OPT_HANG_WARN)).text);
    free(name);
}

static void warn_of_lock(const struct launcher_shards *shards, int shard,
                         bool is_stale)
{
    char *name = describe_shard(shards, shard);

    if (is_stale)
        log_warning("%s starts although it is locked, because the holder of "
                    "the lock has been silent for %s; if a suspended or killed "
                    "run still has processes at this shard, end them",
                    name, duration_label(lock_timeout_ms(shards->plan)).text);
    else if (!shards->job->warned_of_lock)
        log_warning("%s waits, because it is still running elsewhere; another "
                    "run may be using --shard-dir %s",
                    name, plan_text(shards->plan, OPT_SHARD_DIR));
    shards->job->warned_of_lock = true;
    free(name);
}

static void warn_of_leftover(const struct launcher_shards *shards,
                             const struct api_call *call)
{
    char *name = describe_shard(shards, (int)call->number);

    if (!shards->job->warned_of_leftover)
        log_warning("%s left %.*s running, which was stopped; if that process "
                    "does part of the work, make the command wait for it",
                    name, (int)call->length, call->body);
    shards->job->warned_of_leftover = true;
    free(name);
}

/* Handles the calls whose number is a shard. */
static void handle_shard_call(void *state, const struct api_call *call)
{
    struct launcher_shards *shards = state;
    struct slot_link *slot = &shards->slots[call->worker];
    int shard = (int)call->number;

    if (call->number < 0 || call->number >= shards->job->list.count) {
        api_client_refuse(call->caller, UNSERVED_CALL);
        return;
    }
    if (call->kind == CALL_SHARD_DONE || call->kind == CALL_SHARD_FOUND) {
        handle_result(shards, slot, shard, call->kind == CALL_SHARD_FOUND);
    } else if (call->kind == CALL_SHARD_FAILED && call->length >= sizeof(int)) {
        handle_failure(shards, slot, shard, call);
    } else if (call->kind == CALL_SHARD_RETURN) {
        slot_release_shard(slot, shard);
        shards_send_for_slot(shards, slot, SHARD_RETURN, shard);
    } else if (call->kind == CALL_SHARD_IDLE) {
        warn_of_idleness(shards, shard);
    } else if (call->kind == CALL_SHARD_LEFTOVER && call->length > 0) {
        warn_of_leftover(shards, call);
    } else if (call->kind == CALL_SHARD_LOCKED ||
               call->kind == CALL_SHARD_STALE_LOCK) {
        warn_of_lock(shards, shard, call->kind == CALL_SHARD_STALE_LOCK);
    } else {
        api_client_refuse(call->caller, UNSERVED_CALL);
    }
}

static void handle_fatal_error(void *state, const struct api_call *call)
{
    const struct launcher_shards *shards = state;
    bool has_run = call->kind == CALL_SHARD_FAILS_ALL;
    int number = (int)call->number;
    char *text =
        has_run ? xstrndup(call->body, call->length)
                : command_explain_failure(
                      shards->plan, shards->context->node->program, number);

    shards_fail_run(shards, &shards->slots[call->worker],
                    has_run ? number & UINT8_MAX : command_failure_code(number),
                    text, !has_run);
    free(text);
}

static void forward_progress(void *state, const struct api_call *call)
{
    struct slot_link *slot =
        &((struct launcher_shards *)state)->slots[call->worker];

    if (clock_now_ms() < slot->progress_ms + PROGRESS_INTERVAL_MS)
        return;
    slot->progress_ms = clock_now_ms();
    slot_send_command(slot, (struct slot_command){.op = SLOT_PROGRESS}, 0, "");
}

const struct call_route shard_workers_calls[] = {
    {CALL_PROGRESS, forward_progress},
    {CALL_SHARD_WANT, handle_want},
    {CALL_SHARD_CANNOT_RUN, handle_fatal_error},
    {CALL_SHARD_FAILS_ALL, handle_fatal_error},
    {CALL_SHARD_DONE, handle_shard_call},
    {CALL_SHARD_FOUND, handle_shard_call},
    {CALL_SHARD_FAILED, handle_shard_call},
    {CALL_SHARD_RETURN, handle_shard_call},
    {CALL_SHARD_IDLE, handle_shard_call},
    {CALL_SHARD_LOCKED, handle_shard_call},
    {CALL_SHARD_STALE_LOCK, handle_shard_call},
    {CALL_SHARD_LEFTOVER, handle_shard_call},
    {0},
};

void shard_workers_on_hang_up(void *state, struct api_client *caller)
{
    struct launcher_shards *shards = state;

    for (int i = 0; i < shards->plan->workers; i++)
        if (shards->slots[i].caller == caller)
            shards->slots[i].caller = NULL;
}
